"""What modellers check first: trips by hour, mode by distance, and origin by destination."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Indices
from .._columns.names import are_two_ends, words_of
from .samples import Gap, Samples
from .sampling_error import FEWEST_GROUPS, MARGIN
from .units import (
    CODE,
    DATE,
    HOUR_OF_DAY,
    HOUR_OF_WEEK,
    LabelColumn,
    NumberColumn,
    magnitudes,
    round_up,
)

# Patterns are searched in a name's lower-case words.
MODE = re.compile(r"mode\b|\bmodo|trptrans|transport|verkehrsmittel|\bhvm\b|vervoer")
MODE_LABEL = re.compile(
    r"\b(walk|foot|bike|bicycle|cycl|car\b|driv|auto|bus|rail|train|metro|transit|taxi|vélo|pied)"
)
DISTANCE = (r"dist(?!rict)|length|longueur|laenge|länge", r"(km|miles?|met(re|er)s)\b")
NOT_DISTANCE = re.compile(r"speed|\bper\b|\bkm h\b|cost|price|fare")
NOT_PLACE = re.compile(r"purp|why|activ|motiv|mode|type|day|hour|time|month")
FIRST_END = re.compile(r"\b(o|pu|start|pickup)\b|orig|from")
MOST_CLOCKS = 2
MOST_MODES = 6
MOST_ZONES = 20
DISTANCE_BANDS = 8


class Hour(NamedTuple):
    column: str
    hour: int
    real: float | None
    synthetic: float
    margin: float


class ModeShare(NamedTuple):
    distance: str
    mode: str
    real: float | None
    synthetic: float
    margin: float


class MeanDistance(NamedTuple):
    mode: str
    real: float
    synthetic: float
    margin: float


class ModeByDistance(NamedTuple):
    mode: str
    distance: str
    shares: list[ModeShare]
    means: list[MeanDistance]


class Flow(NamedTuple):
    origin: str
    destination: str
    real: float | None
    synthetic: float
    margin: float


class Flows(NamedTuple):
    origin: str
    destination: str
    zone_count: int
    busiest: list[str]
    flows: list[Flow]  # between those, row by row
    within: Gap  # the share of trips that stay in their zone


def trips_by_hour(samples: Samples) -> list[Hour]:
    clocks = [
        column
        for column in samples.columns.values()
        if isinstance(column, NumberColumn)
        and column.unit in (HOUR_OF_DAY, HOUR_OF_WEEK, DATE)
        and column.variable.day
    ]
    hours = []
    for column in clocks[:MOST_CLOCKS]:
        cells = (
            np.where(values < CODE, values * (24 if column.unit == DATE else 1) % 24, -1).astype(
                int
            )
            for values in _both(samples, column.name)
        )
        gaps = samples.compare(*cells, 24)  # type: ignore[call-arg, arg-type]
        hours += [Hour(column.name, hour, *gap) for hour, gap in enumerate(gaps)]
    return hours


def mode_by_distance(samples: Samples) -> ModeByDistance | None:
    mode, distance = mode_column(samples), _distance_column(samples)
    if mode is None or distance is None:
        return None
    modes = [values.astype(int) for values in _both(samples, mode.name)]
    lengths = _both(samples, distance.name)
    if len(known := magnitudes(lengths[0])) < DISTANCE_BANDS * FEWEST_GROUPS:
        return None
    labels = mode.variable.labels
    totals = np.bincount(modes[0], samples.real.design.weights, len(labels))[: len(labels)]
    ranked = np.argsort(-totals, kind="stable").tolist()

    edges = np.quantile(known, np.linspace(0, 1, DISTANCE_BANDS + 1)[1:-1])
    bands = distance.bands_at(np.unique([_round(edge) for edge in edges if edge > known.min()]))
    in_band, shares = [bands.of(values) for values in lengths], []
    for band in np.unique(in_band[0][lengths[0] < CODE]):
        real, made = (np.where(b == band, m, -1) for b, m in zip(in_band, modes, strict=True))
        gaps = samples.compare(real, made, len(labels) + 1)
        shares += [ModeShare(bands.names[band], labels[k], *gaps[k]) for k in ranked[:MOST_MODES]]

    # The model leaves out the most extreme values, and one absurd distance would own a mean.
    limits = distance.convert(distance.variable.limits)
    real, made = (np.where(values < CODE, values.clip(*limits), np.nan) for values in lengths)
    means = []
    for k in ranked[: 2 * MOST_MODES]:
        rows, drawn = (modes[0] == k) & ~np.isnan(real), made[(modes[1] == k) & ~np.isnan(made)]
        design = samples.real.design.take(rows)
        if min(design.group_count, len(drawn)) >= FEWEST_GROUPS:
            mean, error = design.mean(real[rows])
            variance = max(error**2, drawn.var() / design.effective_rows)
            variance = variance * (1 + samples.training_share) + drawn.var() / len(drawn)
            means.append(MeanDistance(labels[k], mean, drawn.mean(), MARGIN * variance**0.5))
    return ModeByDistance(mode.name, distance.name, shares, means)


def origin_by_destination(samples: Samples) -> Flows | None:
    if (ends := end_columns(samples)) is None:
        return None
    zones = list(dict.fromkeys(label for end in ends for label in end.variable.labels))
    place = {zone: i for i, zone in enumerate(zones)}
    sides: list[list[Indices]] = [[], []]  # real and synthetic, each origins and destinations
    for end in ends:
        places = np.array([*map(place.get, end.variable.labels), -1])
        for side, values in zip(sides, _both(samples, end.name), strict=True):
            side.append(places[values.astype(int)])

    visits = np.bincount(np.concatenate(sides[1]), minlength=len(zones))
    busiest = np.argsort(-visits, kind="stable")[:MOST_ZONES]
    count = len(busiest)
    rank = np.full(len(zones) + 1, -1)
    rank[busiest] = np.arange(count)
    pairs = [
        np.where((rank[o] < 0) | (rank[d] < 0), count**2, rank[o] * count + rank[d])
        for o, d in sides
    ]
    gaps = samples.compare(pairs[0], pairs[1], count**2 + 1)
    names = [zones[i] for i in busiest]
    flows = [Flow(o, d, *gaps[i]) for i, (o, d) in enumerate(itertools.product(names, names))]
    stays = [np.where((o < 0) | (d < 0), -1, o == d) for o, d in sides]
    within = samples.compare(stays[0], stays[1], 2)[1]
    return Flows(ends[0].name, ends[1].name, len(zones), names, flows, within)


def mode_column(samples: Samples) -> LabelColumn | None:
    """By its name, or else by labels such as walk and bus."""
    columns = _label_columns(samples)
    named = [column for column in columns if MODE.search(words_of(column.name))]
    if named:
        return min(named, key=lambda column: len(column.name))
    for column in columns:
        labels = column.variable.labels
        if sum(bool(MODE_LABEL.search(words_of(label))) for label in labels) > max(
            len(labels) / 3, 1
        ):
            return column
    return None


def end_columns(samples: Samples) -> tuple[LabelColumn, LabelColumn] | None:
    """Origin and destination. Of zones and their districts, the districts."""
    places = [c for c in _label_columns(samples) if not NOT_PLACE.search(words_of(c.name))]
    pairs = [
        (second, first) if FIRST_END.search(words_of(second.name)) else (first, second)
        for first, second in itertools.combinations(places, 2)
        if are_two_ends(first.name, second.name)
        or first.variable.kind.same_labels_as == second.name
        or second.variable.kind.same_labels_as == first.name
        if set(first.variable.labels) & set(second.variable.labels)
    ]
    return min(pairs, key=lambda pair: pair[0].variable.states, default=None)


def _distance_column(samples: Samples) -> NumberColumn | None:
    for pattern, column in itertools.product(DISTANCE, samples.columns.values()):
        words = words_of(column.name)
        plain = isinstance(column, NumberColumn) and not column.unit
        if plain and re.search(pattern, words) and not NOT_DISTANCE.search(words):
            return column  # type: ignore[return-value]
    return None


def _label_columns(samples: Samples) -> list[LabelColumn]:
    columns = samples.columns.values()
    return [c for c in columns if isinstance(c, LabelColumn) and c.variable.states > 1]


def _both(samples: Samples, name: str) -> list[Floats]:
    return [samples.real.values[name], samples.synthetic[name]]


def _round(value: float) -> float:
    step = round_up(abs(value) / 10) if value else 1
    return float(f"{round(value / step) * step:.3g}")
