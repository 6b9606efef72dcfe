"""Whether the model's chains mix, and whether that shows in the answers to queries."""

import itertools
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.arrays import Indices
from .._columns.numbers import Numbers
from .._columns.variable import States, Variable
from .._frames.frame import Frame
from . import metrics, travel
from .samples import Samples, read_columns
from .sampling_error import BEYOND_CHANCE, SPREAD, by_chance
from .units import CODE, LabelColumn

SWEEPS = (1, 2, 4, 8, 16, 32)
# The work of one sweep, in chains times states, sets how many chains run.
WORK = 2_000_000
CHAINS = (800, 4000)
REAL_UNIT_STATES = 32  # which cost about as much
DRAWS_PER_CHAIN = 3
NUMBER_BANDS = 5
MOST_LABELS = 12
CONDITIONS = 3


class Mixing(NamedTuple):
    column: str
    sweeps: int
    memory: float  # Cohen's kappa between start and now: 1 if no chain moved, 0 if all forgot
    drift: float  # total variation between the shares at the start and now
    drift_floor: float
    drift_chance: float  # the most that chance would give


class Agreement(NamedTuple):
    """Rows drawn given one column against free rows, in the column where they differ most."""

    given: str
    column: str
    tv: float
    tv_floor: float
    tv_chance: float


def run_chains(samples: Samples) -> list[Mixing]:
    fitted, threads = samples.model.fitted, samples.model.threads
    engine = fitted.engine
    chains = _chain_count(samples)
    states = engine.sample(chains, samples.seed, threads)
    free = fitted.free
    coarse = [_coarsening(variable, cells) for variable, cells in zip(free, states, strict=True)]
    starts = [bands[cells] for bands, cells in zip(coarse, states, strict=True)]
    rows = []
    for done, sweeps in itertools.pairwise([0, *SWEEPS]):
        states = engine.sweep(
            states, _core.Sweep.COLLAPSED, sweeps - done, samples.seed + 2, sweeps, threads
        )
        for variable, bands, start, cells in zip(free, coarse, starts, states, strict=True):
            now, size = bands[cells], bands.max() + 1
            before, after = metrics.shares(start, size), metrics.shares(now, size)
            moved, chance = start != now, 1 - float(before @ after)
            memory = 1 - moved.mean() / chance if chance > 1e-9 else 0.0
            errors = np.sqrt(np.bincount(np.append(start[moved], now[moved]))) / chains
            drift = metrics.total_variation(before, after)
            rows.append(Mixing(variable.name, sweeps, float(memory), drift, *by_chance(errors)))
    return rows


def compare_conditionals(samples: Samples) -> list[Agreement]:
    """Given the values of free rows, conditional draws must reproduce the free distribution."""
    count = min(DRAWS_PER_CHAIN * _chain_count(samples), len(samples.drawn) // 2)
    rows = []
    for given in _conditions(samples):
        drawn = samples.model.sample_given(samples.drawn.select([given])[:count], samples.seed + 3)
        values = read_columns(samples.columns, Frame.of(drawn))
        codes = {
            name: bands.of(np.append(values[name], samples.synthetic[name][: 2 * count]))
            for name, bands in samples.bands.items()
        }
        found = []
        for name in codes.keys() - {given}:
            cells, size = metrics.cross([codes[given], codes[name]])
            # The second free sample is independent of both the others.
            conditional, free, other = (metrics.shares(part, size) for part in np.split(cells, 3))
            gap, floor = (metrics.total_variation(side, other) for side in (conditional, free))
            found.append(
                Agreement(given, name, gap, floor, BEYOND_CHANCE * SPREAD * 2 / count**0.5)
            )
        rows.append(max(found, key=lambda row: (row.tv - row.tv_floor, row.column)))
    return rows


def _conditions(samples: Samples) -> list[str]:
    """The columns that users are likeliest to give."""
    if len(samples.columns) < 2:
        return []
    likely = [travel.mode_column(samples), *(travel.end_columns(samples) or [])[:1]]
    labels = [c for c in (*likely, *samples.columns.values()) if isinstance(c, LabelColumn)]
    names = [column.name for column in labels if column.variable.states > 1]
    return list(dict.fromkeys(names or list(samples.columns)[:1]))[:CONDITIONS]


def _chain_count(samples: Samples) -> int:
    free = samples.model.fitted.free
    states = sum(REAL_UNIT_STATES if v.column.units else v.states for v in free)
    return int(np.clip(WORK / states, *CHAINS))


def _coarsening(variable: Variable, cells: States) -> Indices:
    """A band for each state, so that columns of many states are judged like those of few."""
    if isinstance(variable, Numbers):
        values = np.append(variable.codec.centres, np.full(len(variable.codec.codes), CODE))
        return metrics.bin_numbers(values, metrics.quantile_edges(values[cells], NUMBER_BANDS))
    counts = np.bincount(cells, minlength=variable.states)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    # Labels are dealt out in turn, so that each of thousands of zones still counts.
    return ranks % MOST_LABELS
