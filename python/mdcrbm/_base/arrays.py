"""Names for the kinds of NumPy array that every layer passes."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

type Flags = NDArray[np.bool_]
type Indices = NDArray[np.int64]


def sum_by(index: NDArray[np.integer], weights: Floats | Flags, size: int = 0) -> Floats:
    return np.asarray(np.bincount(index, weights, size), np.float64)


def distinct[T: np.integer](keys: NDArray[T]) -> NDArray[T]:
    """As `np.unique`, whose hash table is ten times as slow where most keys differ."""
    ordered = np.sort(keys)
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_new]
