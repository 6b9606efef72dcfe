"""`PopulationModel.evaluate`: the model against households that it never saw."""

import functools

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats
from .._frames.frame import NativeFrame, Values, build
from .._frames.roles import query_weights
from .._io.writing import FilePath, replacing
from .._report.evaluation import framed
from .comparing import Days, Figure, Side, Timelines, compare_columns, compare_days, labels_of
from .fitted import FittedPopulation
from .survey import HOUSEHOLDS, PERSONS, Survey
from .times import DAWN, DUSK

FEWEST_DRAWN = 5000
TIMELINES = 30
SLOT = 15  # minutes
# A gap counts if it is twice its margin, since there are many, and is not small.
SURE, LEAST_SHARE, LEAST_GAP = 2, 0.1, 0.01


class PopulationEvaluation:
    """Tables of `real` against `synthetic` figures, with the `margin` that chance may give.

    A real figure that rests on too few households is empty. Tables of days are empty without trips.
    """

    def __init__(
        self, tables: dict[str, list[Figure]], timelines: Timelines | None, about: str, kind: str
    ) -> None:
        self._tables, self._timelines, self._about, self._kind = tables, timelines, about, kind
        gaps = [figure for table in tables.values() for figure in table if _excess(figure) > SURE]
        self._gaps = sorted(gaps, key=lambda figure: -_excess(figure))

    @property
    def verdict(self) -> str:
        count = sum(figure.real is not None for table in self._tables.values() for figure in table)
        return f"{len(self._gaps):,} of {count:,} figures are clearly off, on {self._about}."

    @property
    def findings(self) -> NativeFrame:
        """The figures that are clearly off, the worst first."""
        return self._frame(self._gaps)

    @property
    def summary(self) -> NativeFrame:
        """Such as trips per person, and the share of trips that members make together."""
        return self._table("summary")

    @property
    def trips_per_person(self) -> NativeFrame:
        return self._table("trips_per_person")

    @property
    def chains(self) -> NativeFrame:
        """The commonest sequences of purposes."""
        return self._table("chains")

    @property
    def activities_by_hour(self) -> NativeFrame:
        """The share of persons at each activity."""
        return self._table("activities_by_hour")

    @property
    def shares(self) -> NativeFrame:
        """Of the trips' purposes and modes, and of each column of the households and persons."""
        return self._table("trip_shares", "columns")

    def save(self, path: FilePath) -> None:
        """Write the page. An earlier file is replaced only once the new one is whole."""
        with replacing(path) as file:
            file.write(self._page.encode())

    def __repr__(self) -> str:
        lines = (
            f"  {f.topic}, {f.value}: {f.real:.3g} real, {f.synthetic:.3g}" for f in self._gaps
        )
        return "\n".join([self.verdict, *(f"{line} synthetic" for line in list(lines)[:8])])

    def _repr_html_(self) -> str:
        return framed(self._page)

    @functools.cached_property
    def _page(self) -> str:
        from .days_page import render

        return render(self._tables, self._gaps, self._timelines, self.verdict)

    def _table(self, *names: str) -> NativeFrame:
        return self._frame([figure for name in names for figure in self._tables.get(name, [])])

    def _frame(self, figures: list[Figure]) -> NativeFrame:
        kinds = [pa.string()] * 2 + [pa.float64()] * 3
        columns = {
            name: Values(pa.array([getattr(figure, name) for figure in figures], kind))
            for name, kind in zip(Figure._fields, kinds, strict=True)
        }
        return build(columns, self._kind)


def _excess(figure: Figure) -> float:
    """The gap in margins, or 0 if it is small."""
    if figure.real is None:
        return 0
    gap = abs(figure.real - figure.synthetic)
    return gap / max(figure.margin, 1e-9) if gap > max(LEAST_SHARE * figure.real, LEAST_GAP) else 0


def evaluate(
    fitted: FittedPopulation, survey: Survey, weight: str | None, seed: int, threads: int, kind: str
) -> PopulationEvaluation:
    weights = query_weights(survey.frames[HOUSEHOLDS], weight, fitted.notes.roles["weight"])
    cells = fitted.read(survey, lenient=True)
    count = max(len(weights), FEWEST_DRAWN)
    blank, keys = fitted.blank(fitted.unknown(HOUSEHOLDS, count)), np.arange(count, dtype=np.uint64)
    free = Side(fitted, fitted.draw(blank, keys, seed, False, threads), np.ones(count))
    tables, timelines = {"columns": list(compare_columns(Side(fitted, cells, weights), free))}, None
    if survey.trips_of is not None:
        people = cells._replace(trips_of=None, trips=cells.trips[:0])
        drawn = fitted.draw(people, survey.keys, seed, True, threads)
        sides = Days(fitted, cells, weights), Days(fitted, drawn, weights)
        tables = compare_days(*sides) | tables
        timelines = Timelines(labels_of(fitted, "purpose"), *(_timelines(s, seed) for s in sides))
    about = f"{len(weights):,} households with {len(survey.rows[PERSONS]):,} persons"
    return PopulationEvaluation(tables, timelines, about, kind)


def _timelines(days: Days, seed: int) -> Floats:
    """Of some who travel, by when they first leave."""
    travellers = np.random.default_rng(seed).permutation(np.flatnonzero(days.counts))[:TIMELINES]
    leaving = days.departure[(days.counts.cumsum() - days.counts)[travellers]]
    chosen = travellers[np.argsort(leaving, kind="stable")]
    return np.transpose([days.activities(t)[chosen] for t in range(DAWN + SLOT // 2, DUSK, SLOT)])
