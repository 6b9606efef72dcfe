"""Real against synthetic: the shares of each column, and tables of one to three columns."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Indices
from . import metrics
from .samples import Gap, Samples
from .sampling_error import FEWEST_GROUPS, SPREAD, above_floor, by_chance
from .units import Bands, Column, LabelColumn, NumberColumn, magnitudes

HISTOGRAM_BANDS = 40
MOST_TABLES = {1: math.inf, 2: 2000, 3: 300}
MOST_REPLICATES = 5
WELL_FILLED = 10  # effective rows in a cell
# Independent rows only approximate households in a sparse table, by about this share of the floor.
DRAWN_FLOOR_ERROR = 0.15


class Share(NamedTuple):
    column: str
    value: str
    real: float | None
    synthetic: float
    margin: float


class Distribution(NamedTuple):
    shares: list[Share]
    edges: Floats | None  # between the bands of a histogram, which codes and empty cells follow


class CrossTable(NamedTuple):
    columns: tuple[str, ...]
    tv: float
    tv_floor: float
    tv_chance: float  # how far above its floor chance can take it
    srmse: float
    srmse_floor: float
    cell: str  # the one that is furthest off, if enough groups are in it
    gap: Gap

    @property
    def excess(self) -> float:
        return self.tv - self.tv_floor


class Score(NamedTuple):
    order: int
    tables: int
    tv: float
    tv_floor: float
    srmse: float
    srmse_floor: float


def distribution(samples: Samples, name: str) -> Distribution:
    column = samples.columns[name]
    real, synthetic = samples.real.values[name], samples.synthetic[name]
    separate = column.bands() if isinstance(column, LabelColumn) else column.value_bands()
    bands = separate or _histogram_bands(column, real, synthetic)
    gaps = samples.compare(bands.of(real), bands.of(synthetic), len(bands.names))
    shares = [Share(name, value, *gap) for value, gap in zip(bands.names, gaps, strict=True)]
    return Distribution(shares, None if separate else magnitudes(bands.edges))


def _histogram_bands(column: Column, real: Floats, synthetic: Floats) -> Bands:
    """The ends come from synthetic rows, which are nobody's, unless the real bulk lies beyond."""
    assert isinstance(column, NumberColumn)
    ends = [
        np.quantile(known, [tail, 1 - tail])
        for values, tail in [(synthetic, 0.01), (real, 0.1)]
        if len(known := magnitudes(values)) >= FEWEST_GROUPS / tail
    ] or [column.convert(column.variable.limits)]
    return column.even_bands(np.min(ends), np.max(ends), HISTOGRAM_BANDS)


def cross_tables(samples: Samples) -> list[CrossTable]:
    codes = {
        name: np.append(real, samples.synthetic_codes[name])
        for name, real in samples.real_codes.items()
    }
    levels = {name: metrics.count_levels(column) for name, column in codes.items()}
    return [
        _cross_table(samples, {name: codes[name] for name in names}, [levels[n] for n in names])
        for order, most in MOST_TABLES.items()
        for names in metrics.combinations(list(codes), order, most, samples.rng())
    ]


def mean_scores(tables: list[CrossTable]) -> list[Score]:
    scores = []
    for order, found in itertools.groupby(tables, lambda table: len(table.columns)):
        figures = [(table.tv, table.tv_floor, table.srmse, table.srmse_floor) for table in found]
        scores.append(Score(order, len(figures), *np.mean(figures, axis=0).tolist()))
    return scores


def training_gap(samples: Samples, names: tuple[str, ...]) -> float | None:
    """The total variation between the test rows and the training rows themselves."""
    real, train = samples.real, samples.train
    if train is None:
        return None
    filled = [name for name in names if not np.isnan(real.values[name]).any()]
    known = np.all([np.ones(train.size), *(~np.isnan(train.values[n]) for n in filled)], axis=0)
    if not known.any():
        return None
    cells, size = metrics.cross(
        [samples.bands[n].of(np.append(real.values[n], train.values[n][known])) for n in names]
    )
    return metrics.total_variation(
        metrics.shares(cells[: real.size], size, real.design.weights),
        metrics.shares(cells[real.size :], size, train.design.weights[known]),
    )


def _cross_table(samples: Samples, codes: dict[str, Indices], levels: list[int]) -> CrossTable:
    """`codes` has the real rows and then the synthetic ones."""
    rows = samples.real.size
    cells, size = metrics.cross(list(codes.values()))
    real = samples.real.design.tally(cells[:rows], size)
    # As many synthetic rows as there are real ones are kept back, to stand in for them.
    compared = len(cells) - 2 * rows
    made = metrics.shares(cells[-compared:], size)
    variances = real.variances * (1 + samples.training_share) + made * (1 - made) / compared

    # The independent rows that would be as noisy as the test rows, and as the model's sample.
    spread, noise = np.sqrt(real.shares * (1 - real.shares).clip(0)), np.sqrt(real.variances).sum()
    test_size = min(rows, (spread.sum() / noise) ** 2) if noise > 1e-6 else rows
    model_size = 1 / (1 / compared + samples.training_share / test_size)
    # A well-filled cell has a normal error. The others' noise is found by drawing.
    sparse = made * test_size < WELL_FILLED
    floor, _ = by_chance(np.sqrt(variances[~sparse]))
    drawn = _drawn_floor(cells[rows:], sparse, math.ceil(test_size), math.ceil(model_size))
    error = SPREAD * math.sqrt((1 / test_size + 1 / model_size) * (1 + made[sparse].sum()))

    shown = (real.groups == 0) | (real.groups >= FEWEST_GROUPS)
    surplus = (np.abs(made - real.shares) - 2 * np.sqrt(variances)) * shown
    worst = int(surplus.argmax())
    row = int((cells == worst).argmax())
    cell = samples.spell_cell({name: column[row] for name, column in codes.items()})
    return CrossTable(
        columns=tuple(codes),
        tv=metrics.total_variation(real.shares, made),
        tv_floor=float(floor + drawn),
        tv_chance=above_floor(floor + drawn, error) + DRAWN_FLOOR_ERROR * drawn,
        srmse=metrics.srmse((real.shares - made) ** 2, levels),
        srmse_floor=metrics.srmse(variances, levels),
        cell=cell if surplus[worst] > 0 else "",
        gap=Gap(float(real.shares[worst]), float(made[worst]), math.nan),
    )


def _drawn_floor(cells: Indices, counted: np.ndarray, first: int, second: int) -> float:
    """The part of the total variation between two of the model's samples that some cells have."""
    count = min(len(cells) // (first + second), MOST_REPLICATES)
    distances = []
    for run in cells[: count * (first + second)].reshape(count, -1):
        sides = (metrics.shares(side, len(counted))[counted] for side in (run[:first], run[first:]))
        distances.append(metrics.total_variation(*sides))
    return float(np.mean(distances))
