"""Real households and days beside drawn ones. Every figure is a ratio of sums over households."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._base.arrays import Flags, Floats, Indices, sum_by
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._frames.keys import scramble
from .._report.sampling_error import FEWEST_GROUPS
from .fields import Cells
from .fitted import FittedPopulation
from .survey import HOUSEHOLDS, PERSONS, TRIPS, owners, places_within
from .times import DAWN, DAY, DUSK

MARGIN = 2  # standard errors
MOST_TRIPS = 8
MOST_CHAINS = 15
MOST_LABELS = 12
BANDS = 6


class Figure(NamedTuple):
    """`real` is None where too few households have it. `margin` is what chance may give."""

    topic: str
    value: str
    real: float | None
    synthetic: float
    margin: float


class Timelines(NamedTuple):
    """Persons x slots of the day: a purpose, -1 for travel, or NaN."""

    purposes: list[str]
    real: Floats
    synthetic: Floats


class Part(NamedTuple):
    """Rows of one side: each has a household, belongs to one figure or -1, and an amount."""

    homes: Indices
    figure: Indices
    amount: Floats | None = None  # without one, the figures are shares of all rows


class Side:
    """Some households, with their weights."""

    def __init__(self, fitted: FittedPopulation, cells: Cells, weights: Floats) -> None:
        assert cells.members is not None
        self.fitted, self.cells, self.weights, self.members = fitted, cells, weights, cells.members

    def owners(self, table: str, owner: str = HOUSEHOLDS) -> Indices:
        return owners(self.members, self.cells.trips_of, table, owner)

    def estimate(self, part: Part, size: int) -> tuple[Floats, Floats, Indices]:
        """Each figure, its variance, and how many households it rests on."""
        count, counted = len(self.weights), part.figure >= 0
        homes, weights = part.homes[counted], self.weights[part.homes[counted]]
        pairs = homes * size + part.figure[counted]
        rows = sum_by(pairs, weights, count * size).reshape(count, size)
        if part.amount is None:
            above, below = rows, sum_by(part.homes, self.weights[part.homes], count)[:, None]
        else:
            above = sum_by(pairs, weights * part.amount[counted], count * size).reshape(count, size)
            below = rows
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = above.sum(axis=0) / below.sum(axis=0)
            variance = ((above - ratio * below) ** 2).sum(axis=0) / below.sum(axis=0) ** 2
        return ratio, variance, np.count_nonzero(rows, axis=0)


class Days(Side):
    def __init__(self, fitted: FittedPopulation, cells: Cells, weights: Floats) -> None:
        super().__init__(fitted, cells, weights)
        assert cells.trips_of is not None
        self.counts, self.person = cells.trips_of, self.owners(TRIPS, PERSONS)
        self.homes, self.step = self.owners(TRIPS), places_within(self.counts)
        self.first, self.last = self.step == 0, self.step == self.counts[self.person] - 1
        self.purpose, self.departure = self.column("purpose"), self.column("departure")
        self.arrival = self.departure + self.column("duration")
        self.home = fitted.plan["home_purpose"]

    def column(self, role: str) -> Floats:
        return self.fitted.of_trips(self.cells.trips, role)

    def has(self, role: str) -> bool:
        return bool(self.fitted.plan[role] >= 0)

    def chains(self) -> np.ndarray:
        """A number for each person's sequence of purposes."""
        codes = scramble(
            self.step * 2**20 + np.nan_to_num(self.purpose, nan=-1).astype(np.int64), 1
        )
        return np.diff(np.append(np.uint64(0), codes).cumsum()[np.append(0, self.counts.cumsum())])

    def together(self) -> Flags:
        times = np.nan_to_num([self.homes, self.departure, self.arrival], nan=-1)
        _, group, sizes = np.unique(times, axis=1, return_inverse=True, return_counts=True)
        return (sizes[group.ravel()] > 1) & np.isfinite(self.arrival)

    def starts(self) -> Floats:
        """Where each person is before any trip, as a purpose."""
        starts = np.full(len(self.counts), float(self.home))
        if self.has("origin_purpose"):
            starts[self.person[self.first]] = self.column("origin_purpose")[self.first]
        return starts

    def activities(self, minute: int) -> Floats:
        """Each person's purpose at this time, or -1 while travelling."""
        begun = np.bincount(self.person[self.departure <= minute], minlength=len(self.counts))
        trip = self.counts.cumsum() - self.counts + begun - 1
        doing = np.append(np.where(self.arrival > minute, -1, self.purpose), 0)
        return np.where(begun > 0, doing[trip], self.starts())

    def measures(self) -> dict[str, tuple[Indices, Floats]]:
        people, known = self.owners(PERSONS), np.isfinite(self.arrival)
        measures: dict[str, tuple[Indices, Floats | Flags | Indices]] = {
            "trips per person": (people, self.counts),
            "share of persons who make no trip": (people, self.counts == 0),
            "share of days that end at home": (
                self.homes[self.last],
                self.purpose[self.last] == self.home,
            ),
            "share of days that pass midnight": (
                self.homes[self.last],
                self.arrival[self.last] > DAY,
            ),
            "share of trips shared with a member": (self.homes, self.together()),
            "share of departures on a half hour": (
                self.homes[known],
                self.departure[known] % 30 == 0,
            ),
            "minutes per trip": (self.homes, self.column("duration")),
        }
        if self.has("distance"):
            measures["distance per trip"] = self.homes, _magnitudes(self, "distance")
        if self.has("mode"):
            mode, start = self.column("mode"), self.first | (np.roll(self.purpose, 1) == self.home)
            left_by = mode[np.maximum.accumulate(np.where(start, np.arange(len(mode)), 0))]
            back = (self.purpose == self.home) & ~start & np.isfinite(mode + left_by)
            measures["share of tours that return by the same mode"] = (
                self.homes[back],
                (mode == left_by)[back],
            )
        return {name: (homes, amount.astype(float)) for name, (homes, amount) in measures.items()}


def _magnitudes(days: Days, role: str) -> Floats:
    variable = days.fitted.fields[TRIPS][str(days.fitted.name_of(role))].variable
    assert isinstance(variable, Numbers)
    return np.where(np.isin(days.column(role), variable.codec.codes), np.nan, days.column(role))


def labels_of(fitted: FittedPopulation, role: str) -> list[str]:
    return fitted.model.columns[fitted.plan[role]].labels


def _compare(
    topic: str, values: Sequence[str], sides: Sequence[Side], parts: Sequence[Part]
) -> Iterator[Figure]:
    pairs = zip(sides, parts, strict=True)
    (real, own, support), (drawn, other, _) = (side.estimate(p, len(values)) for side, p in pairs)
    for i, value in enumerate(values):
        if np.isfinite(drawn[i]) and (drawn[i] or support[i]):
            shown = float(real[i]) if support[i] >= FEWEST_GROUPS else None
            margin = MARGIN * np.sqrt(np.nansum([own[i], other[i]]))
            yield Figure(topic, value, shown, float(drawn[i]), float(margin))


def _mean(homes: Indices, amount: Floats, figure: Indices | int = 0) -> Part:
    return Part(homes, np.where(np.isfinite(amount), figure, -1), amount)


def _states(homes: Indices, cells: Floats, figures: Indices) -> Part:
    """`figures` has the figure of each label. Cells that are not known do not count."""
    known = np.isfinite(cells)
    return Part(homes[known], figures[cells[known].astype(np.int64)])


def _commonest(labels: list[str], cells: Floats) -> tuple[list[str], Indices]:
    """Those labels, and the place of each label among them or -1."""
    counts = np.bincount(cells[np.isfinite(cells)].astype(np.int64), minlength=len(labels))
    chosen = np.argsort(-counts, kind="stable")[:MOST_LABELS]
    figures = np.full(len(labels), -1)
    figures[chosen] = np.arange(len(chosen))
    return [labels[i] for i in chosen], figures


def compare_days(real: Days, drawn: Days) -> dict[str, list[Figure]]:
    sides, fitted = (real, drawn), real.fitted
    measures = [side.measures() for side in sides]
    summary = [
        figure
        for name in measures[0]
        for figure in _compare("days", [name], sides, [_mean(*each[name]) for each in measures])
    ]
    counts = [Part(s.owners(PERSONS), np.minimum(s.counts, MOST_TRIPS)) for s in sides]
    names = [*map(str, range(MOST_TRIPS)), f"{MOST_TRIPS} or more"]
    shares: list[Figure] = []
    for role in filter(real.has, ("purpose", "mode")):
        if labels := labels_of(fitted, role):
            values, figures = _commonest(labels, drawn.column(role))
            parts = [_states(side.homes, side.column(role), figures) for side in sides]
            shares += _compare(str(fitted.name_of(role)), values, sides, parts)
    return {
        "summary": summary,
        "trips_per_person": list(_compare("trips", names, sides, counts)),
        "chains": list(_chains(real, drawn)),
        "activities_by_hour": list(_activities(real, drawn)),
        "trip_shares": shares,
    }


def _chains(real: Days, drawn: Days) -> Iterator[Figure]:
    """They are chosen by the drawn days, so that none is named for being some real person's."""
    sides, labels = (real, drawn), labels_of(real.fitted, "purpose")
    codes, examples, counts = np.unique(drawn.chains(), return_index=True, return_counts=True)
    chosen = np.argsort(-counts, kind="stable")[:MOST_CHAINS]
    names = [
        " > ".join(labels[int(each)] for each in drawn.purpose[drawn.person == person]) or "no trip"
        for person in examples[chosen]
    ]
    matches = (side.chains()[:, None] == codes[chosen] for side in sides)
    parts = [
        Part(side.owners(PERSONS), np.where(match.any(axis=1), match.argmax(axis=1), -1))
        for side, match in zip(sides, matches, strict=True)
    ]
    return _compare("purposes", names, sides, parts)


def _activities(real: Days, drawn: Days) -> Iterator[Figure]:
    sides = real, drawn
    names, figures = _commonest(labels_of(real.fitted, "purpose"), drawn.purpose)
    names, figures = [*names, "(travelling)"], np.append(figures, len(names))
    for minute in range(DAWN + 30, DUSK, 60):
        parts = [_states(side.owners(PERSONS), side.activities(minute), figures) for side in sides]
        for figure in _compare(f"{minute // 60 % 24:02}:30", names, sides, parts):
            yield figure._replace(topic=figure.value, value=figure.topic)


def compare_columns(real: Side, drawn: Side) -> Iterator[Figure]:
    """The commonest labels, or bands, of every column of the households and the persons."""
    fitted, sides = real.fitted, (real, drawn)
    for table in (HOUSEHOLDS, PERSONS):
        for name, field in fitted.fields[table].items():
            owner, column = fitted.place(field)
            cells = [getattr(side.cells, owner)[:, column] for side in sides]
            if owner != table or not all(np.isfinite(each).any() for each in cells):
                continue
            if isinstance(field.variable, Labels):
                values, figures = _commonest(field.variable.labels, cells[1])
            else:
                assert isinstance(field.variable, Numbers)
                levels, known = np.arange(1, BANDS) / BANDS, cells[1][np.isfinite(cells[1])]
                edges = np.unique(np.quantile(known, levels, method="lower"))
                ends = field.variable.spell(edges)
                values = [*(f"up to {end}" for end in ends), f"over {ends[-1]}"]
                cells = [np.where(np.isfinite(c), np.searchsorted(edges, c), np.nan) for c in cells]
                figures = np.arange(len(values))
            pairs = zip(sides, cells, strict=True)
            parts = [_states(side.owners(table), own, figures) for side, own in pairs]
            yield from _compare(f"{table}: {name}", values, sides, parts)
