"""What modellers check first: trips by hour, mode by distance, and origin by destination."""

import itertools
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Indices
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
    roles = samples.roles
    clocks.sort(key=lambda column: (column.name != roles.departure, column.name != roles.arrival))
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
    mode = _column(samples, samples.roles.mode, LabelColumn)
    distance = _column(samples, samples.roles.distance, NumberColumn)
    if mode is None or distance is None:
        return None
    modes = [samples.real_codes[mode.name], samples.synthetic_codes[mode.name]]
    lengths = _both(samples, distance.name)
    if len(known := magnitudes(lengths[0])) < DISTANCE_BANDS * FEWEST_GROUPS:
        return None
    labels = mode.labels
    totals = np.bincount(modes[0], samples.real.design.weights, len(labels))[: len(labels)]
    ranked = np.argsort(-totals, kind="stable").tolist()

    edges = np.quantile(known, np.linspace(0, 1, DISTANCE_BANDS + 1)[1:-1])
    bands = distance.bands_at(np.unique([_round(edge) for edge in edges if edge > known.min()]))
    in_band, shares = [bands.of(values) for values in lengths], []
    for band in np.unique(in_band[0][lengths[0] < CODE]):
        theirs, ours = (np.where(b == band, m, -1) for b, m in zip(in_band, modes, strict=True))
        gaps = samples.compare(theirs, ours, len(labels) + 2)
        shares += [ModeShare(bands.names[band], labels[k], *gaps[k]) for k in ranked[:MOST_MODES]]

    # The model leaves out the most extreme values, and one absurd distance would own a mean.
    limits = distance.convert(distance.variable.limits)
    real, made = (np.where(values < CODE, values.clip(*limits), np.nan) for values in lengths)
    means = []
    for k in ranked[: 2 * MOST_MODES]:
        own = (np.where(m == k, each, np.nan) for m, each in zip(modes, (real, made), strict=True))
        if gap := compare_means(samples, *own):
            means.append(MeanDistance(labels[k], *gap))
    return ModeByDistance(mode.name, distance.name, shares, means)


def compare_means(
    samples: Samples, real: Floats, synthetic: Floats
) -> tuple[float, float, float] | None:
    """Both means of what is not NaN, and the margin. None if too few groups are behind them."""
    rows, drawn = ~np.isnan(real), synthetic[~np.isnan(synthetic)]
    design = samples.real.design.take(rows)
    if min(design.group_count, len(drawn)) < FEWEST_GROUPS:
        return None
    mean, error = design.mean(real[rows])
    variance = max(error**2, drawn.var() / design.effective_rows)
    variance = variance * (1 + samples.training_share) + drawn.var() / len(drawn)
    return mean, drawn.mean(), MARGIN * variance**0.5


def origin_by_destination(samples: Samples) -> Flows | None:
    roles = samples.roles
    ends = [c for n in (roles.origin, roles.destination) if (c := _column(samples, n, LabelColumn))]
    if len(ends) < 2:
        return None
    zones = list(dict.fromkeys(label for end in ends for label in end.labels))
    place = {zone: i for i, zone in enumerate(zones)}
    sides: list[list[Indices]] = [[], []]  # real and synthetic, each origins and destinations
    for end in ends:
        places = np.array([*map(place.get, end.labels), -1, -1])  # new labels, empty cells
        for side, codes in zip(sides, (samples.real_codes, samples.synthetic_codes), strict=True):
            side.append(places[codes[end.name]])

    visits = np.bincount(np.concatenate(sides[1]) + 1, minlength=len(zones) + 1)[1:]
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


def _column[Kind: (LabelColumn, NumberColumn)](
    samples: Samples, name: str | None, kind: type[Kind]
) -> Kind | None:
    column = samples.columns.get(name or "")
    return column if isinstance(column, kind) else None


def _both(samples: Samples, name: str) -> list[Floats]:
    return [samples.real.values[name], samples.synthetic[name]]


def _round(value: float) -> float:
    step = round_up(abs(value) / 10) if value else 1
    return float(f"{round(value / step) * step:.3g}")
