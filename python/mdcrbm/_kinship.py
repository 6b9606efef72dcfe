"""Finds which of a column's many labels behave alike, so that they can share weights.

Zones have no order for splines to follow. Those that occur with the same other values, as
neighbours do, are clustered, and a rare zone then borrows from its clusters.
"""

from typing import Any

import numpy as np

from . import _core
from ._basis import Basis
from ._binning import Indices
from ._columns import Ordinal
from ._dataset import Dataset
from ._labels import Labels
from ._numbers import Numbers
from ._runtime import serial_blas
from ._values import Floats
from ._variable import Variable

FEWEST_LABELS = 24
MOST_ROWS = 200_000
BANDS = 8  # of a number
DIMENSIONS = 24
LEVELS = ((4, 512), (16, 128))  # labels per cluster, and the most clusters
NEAREST = 3
ROUNDS = 6


def bases(data: Dataset, training: Indices, rng: np.random.Generator) -> dict[int, Basis]:
    """For the columns of many unordered labels, by position.

    Only the `training` rows are read, or validation would be flattered.
    """
    columns = [
        i
        for i, variable in enumerate(data.variables)
        if isinstance(variable, Labels)
        and not isinstance(variable.kind, Ordinal)
        and variable.states >= FEWEST_LABELS
    ]
    if not columns or len(data.variables) == 1:
        return {}
    from scipy import sparse

    rows = training[:: -(-len(training) // MOST_ROWS)]
    marks = [_marks(v, states[rows]) for v, states in zip(data.variables, data.states, strict=True)]

    def company(column: int) -> Any:
        others = sparse.hstack(marks[:column] + marks[column + 1 :], format="csr")
        return (marks[column].T @ others).sqrt()

    # Both ends of a trip say where a zone lies.
    partners = dict(data.label_pairs) | {j: i for i, j in data.label_pairs}
    found: dict[int, Basis] = {}
    with serial_blas():
        for i in columns:
            partner = partners.get(i, i)
            if partner not in found:
                counts = sparse.hstack([company(j) for j in sorted({i, partner})], format="csr")
                found[i] = _clustered(_directions(counts, rng), data.shares[i], rng)
            else:
                found[i] = found[partner]
    return found


def _marks(variable: Variable, states: np.ndarray) -> Any:
    """Rows x states, with a number's states merged into bands."""
    from scipy import sparse

    band = np.arange(variable.states)
    if isinstance(variable, Numbers) and (size := variable.magnitudes) > BANDS:
        band[:size] = variable.codec.centres.argsort().argsort() * BANDS // size
    known = np.flatnonzero(states != _core.UNKNOWN)
    entries = np.ones(len(known)), (known, band[states[known]])
    return sparse.csr_array(entries, shape=(len(states), band.max() + 1))


def _directions(counts: Any, rng: np.random.Generator) -> Floats:
    """Each label's place among the leading singular vectors. The first tells only its size."""
    space = rng.normal(size=(counts.shape[1], DIMENSIONS))
    for _ in range(3):
        space = np.linalg.qr(counts.T @ (counts @ space))[0]
    vectors, values, _ = np.linalg.svd(counts @ space, full_matrices=False)
    return _normalised((vectors * values)[:, 1:])


def _normalised(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def _clustered(directions: Floats, shares: Floats, rng: np.random.Generator) -> Basis:
    """Coarse and fine k-means, with each label spread over its nearest clusters."""
    labels, weights = len(directions), np.sqrt(shares) / np.sqrt(shares).sum()
    parts = [Basis.separate(labels)]
    for size, most in LEVELS:
        count = min(labels // size, most)
        if count <= NEAREST:
            continue
        centres = directions[rng.choice(labels, count, replace=False, p=weights)]
        for _ in range(ROUNDS):
            sums = 1e-9 * centres
            np.add.at(sums, (directions @ centres.T).argmax(axis=1), weights[:, None] * directions)
            centres = _normalised(sums)
        distances = 1 - directions @ centres.T
        nearest = distances.argpartition(NEAREST, axis=1)[:, :NEAREST]
        factors = (np.take_along_axis(distances, nearest, axis=1) + 1e-3) ** -2
        factors /= factors.sum(axis=1, keepdims=True)
        state = np.arange(labels).repeat(NEAREST)
        parts.append(Basis(labels, state, nearest.ravel(), factors.ravel(), np.ones(count)))
    return Basis.summed(parts)
