"""Distances between tables. They know nothing of the model that made one."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats, Indices

MOST_DENSE_CELLS = 200_000
COMPARISONS_AT_ONCE = 2**19  # stays in the cache


def combinations(
    names: list[str], order: int, most: float, rng: np.random.Generator
) -> Iterator[tuple[str, ...]]:
    """All of them, or a random choice if they are too many."""
    if math.comb(len(names), order) <= most:
        yield from itertools.combinations(names, order)
        return
    chosen: set[tuple[int, ...]] = set()
    while len(chosen) < most:
        chosen.add(tuple(sorted(rng.choice(len(names), order, replace=False))))
    yield from (tuple(names[i] for i in places) for places in sorted(chosen))


def cross(columns: Sequence[Indices]) -> tuple[Indices, int]:
    """Each row's cell in the table of these columns of codes, and a bound on the cells."""
    cells, size = np.zeros(len(columns[0]), np.int64), 1
    for codes in columns:
        width = int(codes.max()) + 1
        cells, size = cells * width + codes, size * width
        if size > MOST_DENSE_CELLS:
            occupied = pa.array(cells).dictionary_encode()
            cells, size = occupied.indices.to_numpy().astype(np.int64), len(occupied.dictionary)
    return cells, size


def shares(cells: Indices, size: int, weights: Floats | None = None) -> Floats:
    totals = np.bincount(cells, weights, size)
    return totals / totals.sum()


def total_variation(first: Floats, second: Floats) -> float:
    """The share of rows that must change cell to turn one table of shares into the other."""
    return float(np.abs(first - second).sum() / 2)


def srmse(squared_errors: Floats, levels: Sequence[int]) -> float:
    """The root mean square error of a table's shares, over the mean share of its cells."""
    return math.sqrt(math.prod(levels) * squared_errors.sum())


def count_levels(codes: Indices) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def information(first: Indices, second: Indices) -> float:
    """Mutual information in nats, less what sparse cells give by chance (Miller and Madow)."""

    def entropy(codes: Indices) -> float:
        counts = np.bincount(codes)
        filled = counts[counts > 0] / len(codes)
        return float(len(filled) / (2 * len(codes)) - filled @ np.log(filled))

    return entropy(first) + entropy(second) - entropy(cross([first, second])[0])


def identify(columns: Sequence[Floats]) -> tuple[Indices, int]:
    """A number for each row that only identical rows share, and a bound on those numbers."""
    arrays = (pa.array(values + 0.0, from_pandas=True) for values in columns)  # -0 becomes 0
    return cross([a.dictionary_encode(null_encoding="encode").indices.to_numpy() for a in arrays])


def closer(rows: Indices, first: Indices, second: Indices) -> Floats:
    """For each row, 1 if it differs in fewer columns from some row of `first` than from any of
    `second`, 0 if the other way round, and a half for a tie. All are codes, as columns x rows."""
    return (1 + np.sign(_nearest(rows, second) - _nearest(rows, first))) / 2


def _nearest(rows: Indices, others: Indices) -> Indices:
    types = [np.min_scalar_type(top) for top in np.maximum(rows.max(axis=1), others.max(axis=1))]
    columns = [(a.astype(t), b.astype(t)) for a, b, t in zip(rows, others, types, strict=True)]
    step = math.ceil(COMPARISONS_AT_ONCE / others.shape[1])
    distances = np.empty(rows.shape[1], np.int64)
    for first in range(0, len(distances), step):
        chunk = slice(first, first + step)
        differing = np.zeros(
            (len(distances[chunk]), others.shape[1]), np.min_scalar_type(len(rows))
        )
        for own, other in columns:
            differing += (own[chunk, None] != other).view(np.uint8)
        distances[chunk] = differing.min(axis=1)
    return distances


def surprise(probabilities: Floats) -> Floats:
    """The log-loss of outcomes that were given these probabilities. It is never infinite."""
    return -np.log(np.maximum(probabilities, 1e-9))
