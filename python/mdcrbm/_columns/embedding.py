"""Points on a plane whose distances are close to given ones."""

from collections.abc import Callable

import numpy as np

from .._base.arrays import Floats

LANDMARKS = 64


def plane(distances_from: Callable[[int], Floats], start: int) -> Floats:
    """Classical scaling of some landmarks, from which all the other points are then located.

    Memory grows only with the number of points. One that some landmark cannot reach is NaN.
    """
    landmarks, rows = [start], [distances_from(start)]
    reached = np.isfinite(rows[0])
    candidates = np.flatnonzero(reached)
    for landmark in candidates[:: -(-len(candidates) // LANDMARKS)].tolist():
        landmarks.append(landmark)
        rows.append(distances_from(landmark))
    squares = np.array(rows) ** 2
    typical = np.median(squares[np.isfinite(squares)])
    squares = np.where(np.isfinite(squares), squares, typical)
    among = (squares[:, landmarks] + squares[:, landmarks].T) / 2
    centred = among - among.mean(axis=0) - among.mean(axis=1, keepdims=True) + among.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    least = 1e-6 * float(values[-1]) + 1e-30
    variances = np.maximum(values[-2:], least)
    axes = vectors[:, -2:] / np.sqrt(variances)
    points = (among.mean(axis=0) - squares.T) @ axes / 2
    return np.where(reached[:, None], points, np.nan)
