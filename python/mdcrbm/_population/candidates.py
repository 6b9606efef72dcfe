"""The households that the search may choose from.

Only what each adds to the controls is kept. One that is chosen is drawn again from its key.
"""

import dataclasses
import functools
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from .._base.arrays import Floats, Indices, sum_by
from .._base.errors import InputError, collecting, listing, require_columns
from .._base.progress import progress_bar
from .._choice.formulas import Formula
from .._choice.inputs import Rows, find_inputs, read_inputs
from .._columns.labels import Labels
from .._core import choice as core
from .._frames.frame import Frame, build
from .._io.workers import Workers, overlapped
from .controls import Demand
from .fields import Cells
from .fitted import FittedPopulation
from .survey import HOUSEHOLDS, PERSONS, owners

BLOCK = 8192  # households in one piece of work
PER_HOUSEHOLD = 1.0
MOST = 1_500_000  # beyond which households repeat, each with days of its own
# A lone pool gets at least this many, and each of several the more the fewer they are.
FEWEST = 20_000
DRAWS_PER_AREA = 10  # times the fewest, where an area cannot be asked for and must be waited for


class Crew(NamedTuple):
    """Who does the work, and whether anyone watches."""

    workers: Workers
    threads: int
    progress: bool | None

    def run[Result](
        self, job: Callable[[slice], Callable[[int], Result]], size: int, task: str
    ) -> Iterator[Result]:
        """`job(rows)(threads)` for each block of `size` households. The second call travels."""
        blocks = [slice(first, min(first + BLOCK, size)) for first in range(0, size, BLOCK)]
        threads = 1 if self.workers.remote else self.threads
        calls = (functools.partial(job(rows), threads) for rows in blocks)
        results = self.workers.call(calls) if self.workers.remote else overlapped(calls, threads)
        with progress_bar(self.progress, desc=task, total=size, unit=" households") as bar:
            for result, rows in zip(results, blocks, strict=True):
                bar.update(rows.stop - rows.start)
                yield result


@dataclasses.dataclass(frozen=True)
class Source:
    """Draws the household that has a key."""

    fitted: FittedPopulation
    known: Floats  # what the households of each run of keys are given
    ends: Indices  # of those runs
    seed: int

    def draw(self, keys: Indices, threads: int) -> Cells:
        given = self.fitted.blank(self.known[np.searchsorted(self.ends, keys, side="right")])
        return self.fitted.draw(given, keys.astype(np.uint64), self.seed, False, threads)


class Candidates(NamedTuple):
    """Pool by pool. A pool holds those that may live in the same zones."""

    source: Source
    keys: Indices
    members: Indices
    amounts: Any  # a sparse array of candidates x goals
    pools: Indices  # where each starts, and where the last ends
    pool_of: Indices  # each zone


def draw_candidates(fitted: FittedPopulation, demand: Demand, seed: int, crew: Crew) -> Candidates:
    formulas = [(goal.control.table, goal.control.formula) for goal in demand.goals]
    for table, formula in formulas:
        _check(fitted, table, formula)
    settled = np.flatnonzero(demand.households)
    known, columns, is_given = _known_of_zones(fitted, demand, settled)
    _, examples, pool = np.unique(known[:, columns], True, True, axis=0)
    known, pool = known[examples], pool.ravel()
    wanted = sum_by(pool, demand.households[settled].astype(float), len(known))
    wanted *= min(PER_HOUSEHOLD, MOST / wanted.sum())
    sizes = np.maximum(wanted, FEWEST / np.sqrt(len(wanted))).astype(np.int64)
    if is_given:
        source = Source(fitted, known, sizes.cumsum(), seed)
    else:
        count = max(sizes.sum(), FEWEST * min(len(sizes), DRAWS_PER_AREA))
        source = Source(fitted, fitted.unknown(HOUSEHOLDS, 1), np.array([count]), seed)
    job = functools.partial(functools.partial, _measure, source, formulas, columns)
    measured = list(crew.run(job, int(source.ends[-1]), "Drawing candidates"))

    both = np.concatenate([known[:, columns], *(each.cells for each in measured)])
    kinds = np.unique(both, axis=0, return_inverse=True)[1].ravel()
    pool_of_kind = np.full(kinds.max() + 1, len(known))
    pool_of_kind[kinds[: len(known)]] = np.arange(len(known))
    drawn = pool_of_kind[kinds[len(known) :]]
    sizes = np.bincount(drawn, minlength=len(known) + 1)[:-1]
    if len(bare := settled[sizes[pool] == 0]):
        raise InputError(
            f"The model drew no household for {listing(map(demand.zones.place, bare), 5)}. "
            "The survey has too few there, so merge such areas with their neighbours."
        )
    keys = np.argsort(drawn, kind="stable")[: sizes.sum()]
    pool_of = np.zeros(len(demand.households), np.int64)
    pool_of[settled] = pool
    amounts = scipy.sparse.vstack([each.amounts for each in measured], format="csr")[keys]
    amounts.sort_indices()
    members = np.concatenate([each.members for each in measured])[keys]
    return Candidates(source, keys, members, amounts, np.append(0, sizes.cumsum()), pool_of)


def _check(fitted: FittedPopulation, table: str, formula: Formula) -> None:
    names = [*fitted.fields[HOUSEHOLDS], *(fitted.fields[PERSONS] if table == PERSONS else ())]
    for name in formula.columns:
        if name not in names and name in fitted.fields[PERSONS]:
            raise InputError(f"{formula} counts households, but {name!r} is a column of persons.")
    require_columns(formula.columns, names, str(formula))


def _known_of_zones(
    fitted: FittedPopulation, demand: Demand, settled: Indices
) -> tuple[Floats, list[int], bool]:
    """The cells that the zones fix, their columns, and whether a draw can be given them.

    The home zone is drawn first, and so can be. Any other area is found by waiting for it.
    """
    home, fields, table = fitted.name_of("home"), fitted.fields[HOUSEHOLDS], demand.zones.table
    names = [name for name in fields if name in demand.places.column_names]
    is_given = home is not None and home in table
    if is_given:
        names = list(dict.fromkeys([str(home), *names]))
    elif home is not None and demand.zones.by is not None and not names:
        raise InputError(
            f"The model's households live in a {home!r}, and the controls by {demand.zones.by!r} "
            f"do not say in which. Add a column {home!r} to their table, or rename one."
        )
    known = fitted.unknown(HOUSEHOLDS, len(settled))
    columns = [fitted.place(fields[name])[1] for name in names]
    for name, column in zip(names, columns, strict=True):
        areas = table.column(name).take(settled)
        with collecting():  # the message below is the one that helps
            known[:, column] = fields[name].read(areas, lenient=True)
        if len(lost := np.flatnonzero(~np.isfinite(known[:, column]))):
            remedy = "Fit it with zones, a map that has them all." if name == home else ""
            strange = listing(areas.take(lost).unique().to_pylist(), 5)
            raise InputError(f"The model knows no {name!r} such as {strange}. {remedy}".strip())
    return known, columns, is_given


class _Measured(NamedTuple):
    amounts: Any
    cells: Floats  # in the columns that the zones fix
    members: Indices


def _measure(
    source: Source, formulas: list[tuple[str, Formula]], kept: list[int], block: slice, threads: int
) -> _Measured:
    keys = np.arange(block.start, block.stop)
    fitted, cells = source.fitted, source.draw(keys, threads)
    assert cells.members is not None
    homes = owners(cells.members, None, PERSONS, HOUSEHOLDS)
    columns = {table: fitted.write(table, cells, {}) for table in (HOUSEHOLDS, PERSONS)}
    shared = {n: v._replace(array=v.array.take(homes)) for n, v in columns[HOUSEHOLDS].items()}
    columns[PERSONS] = shared | columns[PERSONS]
    frames = {table: Frame(build(own, "pyarrow")) for table, own in columns.items()}
    amounts = np.empty((len(keys), len(formulas)), np.float32)
    for i, (table, formula) in enumerate(formulas):
        owner = homes if table == PERSONS else np.arange(len(keys))
        fields, rows = fitted.fields[HOUSEHOLDS] | fitted.fields[table], Rows(frames[table])
        # A block may lack a label that the model has.
        variables = {name: fields[name].variable for name in formula.labelled}
        labels = {name: each for name, each in variables.items() if isinstance(each, Labels)}
        inputs = find_inputs([formula], rows, labels)
        program = json.dumps(formula.program(inputs))
        values = core.values(program, read_inputs(inputs, rows), len(owner))[:, 0]
        amounts[:, i] = np.bincount(owner, np.where(np.isfinite(values), values, 0), len(keys))
    return _Measured(scipy.sparse.csr_array(amounts), cells.households[:, kept], cells.members)
