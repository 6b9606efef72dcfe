"""Choosing the households that meet the controls, and drawing them with their days."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.sparse

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.errors import warn
from .._base.progress import progress_bar
from .._frames.frame import Values
from .candidates import Candidates, Crew, Source, draw_candidates
from .conflicts import find_conflicts
from .controls import Demand
from .fitted import Columns, FittedPopulation
from .survey import HOUSEHOLDS

type Tables = dict[str, Columns]

DAYS = 1 << 40  # sets the keys of days apart from those of candidates
MOST_WARNED = 5


@dataclasses.dataclass(frozen=True)
class Synthesis:
    """A population as a few numbers for each household, from which any part can be drawn."""

    source: Source
    keys: Indices  # of each household's candidate, zone by zone
    members: Indices
    demand: Demand
    residuals: pa.Table
    conflicts: list[str]

    @classmethod
    def of(cls, fitted: FittedPopulation, demand: Demand, seed: int, crew: Crew) -> Self:
        candidates = draw_candidates(fitted, demand, seed, crew)
        chosen = _search(candidates, demand, seed, crew.progress)
        by_zone = np.append(0, demand.households.cumsum())
        shape = len(demand.households), len(candidates.keys)
        living = scipy.sparse.csr_array((np.ones(len(chosen)), chosen, by_zone), shape)
        totals = (living @ candidates.amounts).toarray()
        reached = [goal.by_area(totals[:, i]) for i, goal in enumerate(demand.goals)]
        conflicts = find_conflicts(demand, candidates.amounts, reached)
        if conflicts:
            rest = len(conflicts) - MOST_WARNED
            more = [f"The conflicts hold {rest} more."] if rest > 0 else []
            warn(" ".join([*conflicts[:MOST_WARNED], *more]))
        keys, members = candidates.keys[chosen], candidates.members[chosen]
        return cls(candidates.source, keys, members, demand, _residuals(demand, reached), conflicts)

    def blocks[Result](self, crew: Crew, finish: Callable[[Tables], Result]) -> Iterator[Result]:
        """`finish` for each block of households, in order, and where that block is drawn."""
        ends, persons = self.demand.households.cumsum(), self.members.cumsum()
        fields = self.source.fitted.fields[HOUSEHOLDS]
        places = {
            n: self.demand.places[n].combine_chunks() for n in self.demand.places.column_names
        }

        def job(rows: slice) -> Callable[[int], Result]:
            zones = np.searchsorted(ends, np.arange(rows.start, rows.stop), side="right")
            added = {name: each.take(zones) for name, each in places.items() if name not in fields}
            before = rows.start, int(persons[rows.start] - self.members[rows.start])
            return functools.partial(_draw, self.source, self.keys[rows], before, added, finish)

        return crew.run(job, len(self.keys), "Drawing the population")


def _search(candidates: Candidates, demand: Demand, seed: int, progress: bool | None) -> Indices:
    goals, amounts = demand.goals[1:], candidates.amounts[:, 1:]
    # A sum of incomes must not outweigh a count, so a control's unit is one of its small amounts.
    columns = amounts.tocsc()
    sizes = np.split(np.abs(columns.data), columns.indptr[1:])[:-1]
    units = np.array([np.quantile(each, 0.1) if len(each) else 1 for each in sizes], float)
    targets = [goal.control.targets / unit for goal, unit in zip(goals, units, strict=True)]
    firsts = np.cumsum([0, *map(len, targets)])
    places = np.array([first + goal.area_of for first, goal in zip(firsts, goals, strict=False)])
    importance = np.array([goal.control.importance for goal in goals])
    shown = {"desc": "Meeting the controls", "bar_format": "{l_bar}{bar}| [{elapsed}<{remaining}]"}
    with progress_bar(progress, total=1, **shown) as bar:
        return _core.select_households(
            amounts.indptr,
            amounts.indices,
            amounts.data / units.astype(np.float32)[amounts.indices],
            candidates.pools,
            demand.households,
            candidates.pool_of,
            places.T,
            np.concatenate([[], *targets]),
            importance / importance.min(initial=np.inf),
            sum(goal.level.by == demand.zones.by for goal in goals),
            seed,
            lambda done: bar.update(done - bar.n),
        )


def _residuals(demand: Demand, reached: list[Floats]) -> pa.Table:
    goals = demand.goals
    rows = np.arange(len(goals)).repeat([len(each) for each in reached])
    target = np.concatenate([goal.control.targets for goal in goals])
    synthetic = np.concatenate(reached)
    columns = {
        "level": pa.array([goal.level.by or "region" for goal in goals]).take(rows),
        "area": pa.array([area for goal in goals for area in goal.level.areas]),
        "control": pa.array([goal.control.name for goal in goals]).take(rows),
        "target": target,
        "synthetic": synthetic,
        "miss": synthetic - target,
    }
    return pa.table(columns).filter(~np.isnan(target))


def _draw[Result](
    source: Source,
    keys: Indices,
    before: tuple[int, int],
    added: dict[str, pa.Array],
    finish: Callable[[Tables], Result],
    threads: int,
) -> Result:
    """`before` counts the households and the persons of earlier blocks."""
    fitted = source.fitted
    distinct, repeats = np.unique(keys, return_inverse=True)
    cells = source.draw(distinct, threads).take(repeats)
    if fitted.has_days:
        own = (DAYS + before[0] + np.arange(len(keys))).astype(np.uint64)
        cells = fitted.draw(cells._replace(trips_of=None), own, source.seed, True, threads)
    tables = fitted.write_all(cells, before[0] + 1, before[1] + 1)
    tables[HOUSEHOLDS] |= {name: Values(array) for name, array in added.items()}
    return finish(tables)


def joined(blocks: list[Tables]) -> Tables:
    return {
        table: {
            name: first._replace(array=pa.concat_arrays([b[table][name].array for b in blocks]))
            for name, first in columns.items()
        }
        for table, columns in blocks[0].items()
    }
