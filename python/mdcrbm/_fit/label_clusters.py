"""Finds which of a column's many labels behave alike, so that they can share weights.

Zones have no order for splines to follow. Those that occur with the same other values, as
neighbours do, are clustered, and a rare zone then borrows from its clusters.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.arrays import Floats, Indices
from .._base.threads import serial_blas
from .._columns.bands import bands_of
from .._columns.basis import Basis
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import Ordinal
from .._columns.variable import Variable
from .dataset import Dataset

FEWEST_LABELS = 24
MOST_CELLS = 2_500_000
BANDS = 8  # of a number
DIMENSIONS = 24
ADDED_SIZE = 0.2
POWERS = 12
LEVELS = ((3, 768), (12, 192), (48, 48))  # labels per cluster, and the most clusters
NEAREST = 3
ROUNDS = 6
STRICTNESS = 0.75  # of the penalty; more would blur which zones trade trips
LOTS = 16  # into which zones are dealt at random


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

    rows = training[:: -(-len(training) * len(data.variables) // MOST_CELLS)]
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
            if partner in found:
                found[i] = found[partner]
                continue
            counts = sparse.hstack([company(j) for j in sorted({i, partner})], format="csr")
            labels = counts.shape[0]
            parts = [
                Basis.separate(labels),
                *_clusters(_directions(counts, rng), data.shares[i], rng),
            ]
            if partner != i and labels >= 4 * LOTS:
                # To keep a trip in its zone, a few units need only keep it in its cluster and lot.
                parts.append(Basis.shared(rng.permutation(labels)[:, None] % LOTS == range(LOTS)))
            whole = Basis.summed(parts)
            found[i] = dataclasses.replace(whole, strictness=STRICTNESS * whole.strictness)
    return found


def _marks(variable: Variable, states: np.ndarray) -> Any:
    """Rows x states, with a number's states merged into bands."""
    from scipy import sparse

    band = np.arange(variable.states)
    if isinstance(variable, Numbers) and (size := variable.magnitudes) > BANDS:
        band[:size] = bands_of(variable.codec.centres, BANDS)
    known = np.flatnonzero(states < variable.states)
    entries = np.ones(len(known)), (known, band[states[known]])
    return sparse.csr_array(entries, shape=(len(states), band.max() + 1))


def _directions(counts: Any, rng: np.random.Generator) -> Floats:
    """Each label's place in a correspondence analysis. The first axis tells only its size."""
    from scipy import sparse

    # The added size keeps the rarest labels from getting axes of their own.
    rows, columns = (
        sparse.diags_array((sizes + ADDED_SIZE * np.median(sizes) + 1e-9) ** -0.5)
        for sizes in (counts.sum(axis=1), counts.sum(axis=0))
    )
    counts = rows @ counts @ columns
    space = rng.normal(size=(counts.shape[0], DIMENSIONS))
    for _ in range(POWERS):
        space = np.linalg.qr(counts @ (counts.T @ space))[0]
    _, values, turn = np.linalg.svd(counts.T @ space, full_matrices=False)
    return _normalised((space @ turn.T * values**2)[:, 1:])


def _normalised(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def _clusters(directions: Floats, shares: Floats, rng: np.random.Generator) -> Iterator[Basis]:
    """Coarse and fine k-means, with each label spread over its nearest clusters."""
    labels, weights = len(directions), np.sqrt(shares) / np.sqrt(shares).sum()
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
        yield Basis(labels, state, nearest.ravel(), factors.ravel(), np.ones(count))
