"""Names for the kinds of NumPy array that every layer passes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]


def sum_by(index: NDArray[np.integer], weights: Floats, size: int = 0) -> Floats:
    return np.asarray(np.bincount(index, weights, size), np.float64)
