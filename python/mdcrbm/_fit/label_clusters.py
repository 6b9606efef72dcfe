"""Finds which of a column's many labels behave alike, so that they can share weights.

Zones have no order for splines to follow. Neighbours on the map are clustered or, without one,
those that occur with the same other values. A rare zone then borrows from its clusters.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._base.arrays import Floats, Indices, sum_by
from .._base.threads import serial_blas
from .._columns.bands import bands_of
from .._columns.basis import Basis
from .._columns.embedding import plane
from .._columns.geography import NOWHERE, distances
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
SOFTNESS = 0.01  # of the squared distances, beside a cluster's usual one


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

    stacked = sparse.hstack(marks, format="csr")
    owner = np.arange(len(marks)).repeat([own.shape[1] for own in marks])

    def company(column: int) -> Any:
        return (marks[column].T @ stacked).tocsc()[:, owner != column].sqrt()

    # Both ends of a trip say where a zone lies.
    partners = dict(data.label_pairs) | {j: i for i, j in data.label_pairs}
    found: dict[int, Basis] = {}
    with serial_blas():
        mapped = on_map(data.geography)
        for i in columns:
            if i in mapped:
                found[i] = _basis(mapped[i], data.shares[i], rng)
                continue
            partner = partners.get(i, i)
            if partner in found and partner not in mapped:
                found[i] = found[partner]
                continue
            counts = sparse.hstack([company(j) for j in sorted({i, partner})], format="csr")
            found[i] = _basis(_directions(counts, rng), data.shares[i], rng)
    return found


def on_map(geography: _core.Geography) -> dict[int, Floats]:
    """For each column on the map, where its labels lie."""
    everywhere = np.arange(len(geography.ids), dtype=np.int32)
    points = geography.points.reshape(-1, 2).astype(float)
    if len(points) == 0 and len(geography.skim):
        served = np.isfinite(geography.skim.reshape(len(everywhere), -1)).sum(axis=1)
        start = int(served.argmax())
        points = plane(lambda i: distances(geography, everywhere[i : i + 1], everywhere), start)
    if len(points) == 0:
        return {}
    return {
        zones.column: np.where(zones.places[:, None] == NOWHERE, np.nan, points[zones.places])
        for zones in geography.columns
    }


def _basis(points: Floats, shares: Floats, rng: np.random.Generator) -> Basis:
    return Basis.summed([Basis.separate(len(points)), *_clusters(points, shares, rng)])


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


def _clusters(points: Floats, shares: Floats, rng: np.random.Generator) -> Iterator[Basis]:
    """Coarse and fine k-means, with each label that has a point spread over its nearest ones."""
    from scipy.spatial.distance import cdist

    labels, placed = len(points), np.flatnonzero(~np.isnan(points[:, 0]))
    points, weights = points[placed], np.sqrt(shares[placed]) / np.sqrt(shares[placed]).sum()
    for size, most in LEVELS:
        count = min(len(points) // size, most)
        if count <= NEAREST:
            continue
        centres = points[rng.choice(len(points), count, replace=False, p=weights)]
        for _ in range(ROUNDS):
            own, sums = cdist(points, centres, "sqeuclidean").argmin(axis=1), 1e-9 * centres
            np.add.at(sums, own, weights[:, None] * points)
            centres = sums / (sum_by(own, weights, count) + 1e-9)[:, None]
        squares = cdist(points, centres, "sqeuclidean")
        nearest = squares.argpartition(NEAREST, axis=1)[:, :NEAREST]
        squares = np.take_along_axis(squares, nearest, axis=1)
        factors = (squares + SOFTNESS * squares.mean() + 1e-12) ** -2
        factors /= factors.sum(axis=1, keepdims=True)
        yield Basis(
            labels, placed.repeat(NEAREST), nearest.ravel(), factors.ravel(), np.ones(count)
        )
