"""Random numbers for rows and groups, which do not depend on how a table is cut into batches."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.errors import InputError, require_columns
from .arrow import as_text, by_distinct, is_empty
from .frame import Frame

type Hashes = NDArray[np.uint64]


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


def group_keys(frame: Frame, name: str | None, positions: Indices) -> Hashes:
    """A row with an empty cell, or without such a column, is a group of its own."""
    own = positions.astype(np.uint64)
    if name is None:
        return own
    array = frame.column(name)
    return np.where(is_empty(array).to_numpy(False), own, by_distinct(array, hash_text, 0))


def numbered(keys: Hashes) -> Indices:
    """In order of appearance."""
    numbers: Indices = pa.array(keys).dictionary_encode().indices.to_numpy().astype(np.int64)
    return numbers


type Keys = NDArray[np.uint64] | None


def read_keys(frame: Frame, name: str | None) -> Keys:
    """Keys are matched as text, so that 17 in a frame and "17" in a file draw alike."""
    if name is None:
        return None
    require_columns([name], frame.names, "key")
    array = frame.column(name)
    if pc.any(is_empty(array)).as_py():
        raise InputError(f"The key {name!r} has empty cells. Every row needs a key of its own.")
    if frame.rows == 0:
        return None
    keys = hash_text(array)
    if (repeated := find_repeat(keys)) is not None:
        raise repeated_key(name, array[int((keys == repeated).argmax())].as_py())
    return keys


def find_repeat(keys: Hashes) -> np.uint64 | None:
    ordered = np.sort(keys)
    return next(iter(ordered[1:][ordered[1:] == ordered[:-1]]), None)


def repeated_key(name: str, value: object) -> InputError:
    return InputError(
        f"The key {name!r} has the value {value!r} on several rows, which would share their "
        "random numbers. Every row needs a key of its own."
    )
