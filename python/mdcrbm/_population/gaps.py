"""Tables by how far a member's number lies from another's, as partners' ages do.

An RBM would need a latent unit for each value to learn so narrow a ridge.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Indices, sum_by
from .._columns.variable import States
from .features import Shape
from .lifts import BANDS, LEAST_GAIN, MOST_CROSSED, Lift, Misses, bands_of

# Where each band of the gap begins, in states. They are mirrored for numbers that lie below.
GAPS = np.array([1, 2, 3, 5, 7, 10, 14, 18, 22, 26, 30, 35, 40, 50])
UNORDERED = 2 * len(GAPS) + 1  # the band where either has no magnitude
BANDED = Shape.of_labels(UNORDERED + 1)


def gap_lifts(
    boards: States,
    slots: dict[int, Shape],
    chosen: States,
    target: Shape,
    chances: NDArray[np.float32],
    weights: Floats,
    households: Indices,
) -> Iterator[Lift]:
    """Each is crossed with the input that suits it best. `chances` are lifted in place."""
    if len(target.magnitudes) <= BANDS:
        return
    rows = np.arange(len(chosen))
    bands = {slot: bands_of(slots[slot], boards[slot]) for slot in list(slots)[:MOST_CROSSED]}
    for slot, shape in slots.items():
        if not np.array_equal(shape.magnitudes, target.magnitudes):
            continue
        gaps = _gaps(target, shape.states)
        cells = gaps[boards[slot]] + BANDED.states * rows[:, None]
        pooled = sum_by(cells.ravel(), chances.ravel().astype(float), BANDED.states * len(rows))
        by_band = pooled.reshape(len(rows), -1).astype(np.float32)
        seen = gaps[boards[slot], chosen].astype(np.uint16)
        misses = Misses(seen, BANDED, by_band, weights, households)
        tables = {i: misses.table(own[boards[i]], int(own.max()) + 1) for i, own in bands.items()}
        other = max(tables, key=lambda i: tables[i][0])
        if tables[other][0] > LEAST_GAIN:
            table = tables[other][1][:, misses.pools[gaps]].reshape(-1, target.states)
            codes = bands[other] * shape.states, np.arange(shape.states)
            chances *= table[codes[0][boards[other]] + boards[slot]]
            chances /= chances.sum(axis=1, keepdims=True)
            yield Lift((other, slot), codes, table.astype(float))


def _gaps(target: Shape, states: int) -> Indices:
    """The band for each of a slot's `states`, and each of the choice's."""
    ranks = target.magnitudes.argsort().argsort()
    apart = ranks - ranks[:, None]
    gaps = np.full((states, target.states), UNORDERED)
    sizes = np.searchsorted(GAPS, abs(apart), "right")
    gaps[: len(ranks), : len(ranks)] = len(GAPS) + np.sign(apart) * sizes
    return gaps
