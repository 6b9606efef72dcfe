"""Tables that correct a step where its RBM misses the counts of one input, or of two crossed.

The penalty leaves an RBM a little unsure of everything. Over the steps of a day that adds up to
pupils who leave school after ten minutes, and these tables take it back.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._base.arrays import Floats, Indices, sum_by
from .._columns.variable import States
from .features import Shape

MOST_LIFTS = 12
MOST_CROSSED = 10  # of the inputs
MOST_CELLS = 4096
SEARCHED_ROWS = 30_000
BANDS = 10
DOUBT = 2  # rows that are added to both counts of a cell
LEAST_GAIN = 1  # nats


class Lifts(NamedTuple):
    """As the core takes them."""

    crossed: list[int]
    codes: Indices
    lifts: Floats


def bands_of(shape: Shape, cells: States) -> Indices:
    """For each state. Magnitudes are pooled, and so are states without rows."""
    counts = np.bincount(cells, minlength=shape.states)
    bands = np.where(counts > 0, np.arange(shape.states) + BANDS, -1)
    if len(order := np.argsort(shape.magnitudes, kind="stable")) > BANDS:
        ranks = (counts[order].cumsum() - counts[order] / 2) / max(float(counts[order].sum()), 1)
        # Finer at the ends, which is where the odd choices are.
        bands[order] = np.minimum(np.arcsin(np.sqrt(ranks)) * 2 / np.pi * BANDS, BANDS - 1)
    return np.unique(bands, return_inverse=True)[1]


def find_lifts(
    boards: States,
    slots: dict[int, Shape],
    chosen: States,
    target: Shape,
    chances: NDArray[np.float32],
    weights: Floats,
    households: Indices,
) -> Lifts:
    """`slots` has the weightiest first, and `chances` is rows x states."""
    bands = {slot: bands_of(shape, boards[slot]) for slot, shape in slots.items()}
    pools = bands_of(target, chosen)
    pooled = chances @ sparse.eye_array(pools.max() + 1, dtype=np.float32).tocsr()[pools]
    rows = _Rows(pools[chosen], np.ascontiguousarray(pooled), weights, households % 2)
    cells = {slot: own[boards[slot]] for slot, own in bands.items()}
    sizes = {slot: int(own.max()) + 1 for slot, own in bands.items()}

    def cross(pair: Sequence[int], count: int | None = None) -> tuple[Indices, int]:
        first, second = pair
        width = 1 if first == second else sizes[second]
        return cells[first][:count] * width + cells[second][:count] % width, sizes[first] * width

    pairs = itertools.combinations(list(slots)[:MOST_CROSSED], 2)
    candidates = [(slot, slot) for slot in slots]
    candidates += [pair for pair in pairs if sizes[pair[0]] * sizes[pair[1]] <= MOST_CELLS]
    gains = {pair: rows.table(*cross(pair, SEARCHED_ROWS))[0] for pair in candidates}
    crossed: list[int] = []
    codes, tables = [np.zeros(0, np.int64)], [np.zeros((0, target.states))]
    for first, second in sorted(gains, key=lambda pair: -gains[pair])[:MOST_LIFTS]:
        own, size = cross((first, second))
        gain, table = rows.table(own, size)
        if gain > LEAST_GAIN:
            rows.lift(table[own])
            width = size // sizes[first]
            crossed += [first, second]
            codes += [sum(map(len, tables)) + bands[first] * width, bands[second] % width]
            tables.append(table[:, pools].astype(float))
    return Lifts(crossed, np.concatenate(codes), np.concatenate(tables))


class _Rows:
    def __init__(
        self, chosen: Indices, chances: NDArray[np.float32], weights: Floats, halves: Indices
    ) -> None:
        self.chosen, self.chances, self.halves = chosen, chances, halves
        # So that a count is as sure as that many rows without weights.
        self.weights = (weights * weights.sum() / (weights**2).sum()).astype(np.float32)

    def table(self, cells: Indices, size: int) -> tuple[float, NDArray[np.float32]]:
        """What the table of each half gains on the other, and the table of all the first rows."""
        count, states = len(cells), self.chances.shape[1]
        cells, weights = cells + size * self.halves[:count], self.weights[:count]
        members = sparse.csc_array((weights, cells, np.arange(count + 1)), (2 * size, count))
        expected = (members @ self.chances[:count]).reshape(2, size, states)
        seen = sum_by(cells * states + self.chosen[:count], weights.astype(float), expected.size)
        seen = seen.reshape(expected.shape)
        halves, whole = _ratios(seen, expected)[::-1], _ratios(seen.sum(0), expected.sum(0))
        gain = (seen * np.log(halves) - expected * (halves - 1)).sum()
        return float(gain), whole.astype(np.float32)

    def lift(self, factors: NDArray[np.float32]) -> None:
        self.chances *= factors
        self.chances /= self.chances.sum(axis=1, keepdims=True)


def _ratios(seen: Floats, expected: Floats) -> Floats:
    """Nearer to 1, the more the gap could be chance."""
    gap = (seen - expected) ** 2
    trust = gap / (gap + seen + expected + 1)
    return (((seen + DOUBT) / (expected + DOUBT)) ** trust).clip(1e-2, 1e2)
