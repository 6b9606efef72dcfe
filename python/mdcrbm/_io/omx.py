"""Open Matrix files: matrices of zones by zones, and the zones' ids."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import InputError
from .writing import FilePath, replacing

OMX_SUFFIX = ".omx"


def is_omx(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == OMX_SUFFIX


def _library() -> Any:
    try:
        import openmatrix
    except ImportError:
        raise InputError("OMX files need openmatrix. Run pip install '.[omx]'.") from None
    return openmatrix


@contextlib.contextmanager
def _reading(path: FilePath) -> Iterator[Any]:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with _library().open_file(path) as file:
            yield file
    except (OSError, LookupError) as error:
        raise InputError(f"Cannot read {path} as an OMX file: {error}") from None


def read_contents(path: FilePath) -> tuple[dict[str, tuple[int, ...]], dict[str, list[str]]]:
    """The shape of each matrix, and the entries of each lookup as text."""
    with _reading(path) as file:
        shapes = {name: tuple(file[name].shape) for name in file.list_matrices()}
        lookups = {name: file.map_entries(name) for name in file.list_mappings()}
    return shapes, {name: list(map(_text, entries)) for name, entries in lookups.items()}


def _text(entry: object) -> str:
    return entry.decode(errors="replace").strip() if isinstance(entry, bytes) else str(entry)


def read_matrix(path: FilePath, name: str) -> np.ndarray:
    """NaN where a cell holds the value that the matrix declares for none."""
    with _reading(path) as file:
        stored = file[name]
        matrix: np.ndarray = stored[...].astype(np.float32)
        with contextlib.suppress(KeyError, ValueError):
            matrix[matrix == np.float32(stored.attrs["NA"])] = np.nan
    return matrix


def write_omx(
    path: FilePath, ids: Sequence[str], matrices: Iterable[tuple[str, np.ndarray]]
) -> None:
    """The ids are integers, which is all that some programs take, if that changes none of them."""
    library = _library()
    whole = all(each.isdecimal() and each == str(int(each) % 2**31) for each in ids)
    entries = np.array([int(each) if whole else each.encode() for each in ids])
    shape, names = (len(ids), len(ids)), set()
    with replacing(path) as partial, library.open_file(partial.name, "w", shape=shape) as file:
        file.create_mapping("zone", entries.astype(np.int32) if whole else entries)
        for label, matrix in matrices:
            # A slash would start a folder, and other programs take only names like those of code.
            name = re.sub(r"\W+", "_", label).strip("_") or "_"
            while name in names:
                name += "_"
            names.add(name)
            file.create_matrix(name, obj=matrix, title=label)
