"""Names for the kinds of NumPy array that every layer passes."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

type Flags = NDArray[np.bool_]
type Indices = NDArray[np.int64]


def sum_by(index: NDArray[np.integer], weights: Floats | Flags, size: int = 0) -> Floats:
    return np.asarray(np.bincount(index, weights, size), np.float64)
