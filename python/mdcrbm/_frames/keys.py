"""Random numbers for rows and groups, which do not depend on how a table is cut into batches."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _core
from .arrow import Floats, as_text, is_empty

Hashes = NDArray[np.uint64]


def scramble(keys: NDArray[np.integer], seed: int = 0) -> Hashes:
    return _core.scramble(keys, seed)


def uniform(keys: NDArray[np.integer], seed: int = 0) -> Floats:
    """In [0, 1)."""
    return (scramble(keys, seed) >> np.uint64(11)).view(np.int64).astype(np.float64) / 2**53


def hash_text(array: pa.Array) -> Hashes:
    """Values are hashed as text, so that 17 in a frame and "17" in a file are alike."""
    if len(array) == 0:
        return np.zeros(0, np.uint64)
    text = as_text(array).fill_null("")
    _, offsets, content = text.buffers()
    ends = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return _core.keys_of(ends, np.frombuffer(content or b"", np.uint8))


def group_keys(array: pa.Array | None, positions: NDArray[np.int64]) -> Hashes:
    """A row with an empty cell, or without such a column, is a group of its own."""
    own = positions.astype(np.uint64)
    return (
        own if array is None else np.where(is_empty(array).to_numpy(False), own, hash_text(array))
    )
