"""Skims: matrices of zones by zones, in the order of the table of zones."""

import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Indices
from .._base.errors import InputError, listing
from .._frames.arrow import as_text
from .._frames.notation import Notation
from .._io import omx
from .._io.opening import open_frame
from . import names
from .zone_ids import ABSENT, ZoneIds

type Matrix = NDArray[np.float32]
type Reader = Callable[[], Matrix]


class Skims(Mapping[str, Matrix]):
    """Each is read when it is first needed, since a file may hold hundreds."""

    def __init__(self, source: Any, ids: list[str]) -> None:
        self._read: dict[str, Matrix] = {}
        self._readers: dict[str, Reader] = {}
        if isinstance(source, Mapping):
            self._read = {str(name): _checked(name, source[name], len(ids)) for name in source}
        elif omx.is_omx(source):
            self._readers = _open_omx(Path(source).absolute(), ids)
        elif source is not None:
            self._read = _from_long_table(source, ids)
        self._names = dict.fromkeys([*self._read, *self._readers])

    def __getitem__(self, name: str) -> Matrix:
        if name not in self._read:
            self._read[name] = self._readers[name]()
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _checked(name: str, values: Any, zones: int) -> Matrix:
    try:
        matrix = np.asarray(values, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"skims: {name!r} must be a matrix of numbers.") from None
    _require_shape(name, matrix.shape, zones)
    return matrix


def _require_shape(name: str, shape: tuple[int, ...], zones: int) -> None:
    if shape != (zones, zones):
        raise InputError(
            f"skims: {name!r} is {' by '.join(map(str, shape)) or 'one number'}, but there are "
            f"{zones} zones. It needs a row and a column for each."
        )


def _open_omx(path: Path, ids: list[str]) -> dict[str, Reader]:
    """Without a lookup, rows are zones 1, 2, 3 and so on, or else in the order of the table."""
    shapes, lookups = omx.read_contents(path)
    if not shapes:
        raise InputError(f"skims: {path} holds no matrix.")
    if lookups:
        places = {name: ZoneIds(entries).of_texts(ids) for name, entries in lookups.items()}
        lookup = max(places, key=lambda name: np.count_nonzero(places[name] != ABSENT))
        order, size = places[lookup], len(lookups[lookup])
        if len(lacking := np.flatnonzero(order == ABSENT)):
            raise InputError(
                f"skims: the lookup {lookup!r} of {path} lacks {len(lacking):,} of the "
                f"{len(ids):,} zones: {listing(ids[i] for i in lacking)}."
            )
    else:
        size = len(ids)
        order = ZoneIds([str(number + 1) for number in range(size)]).of_texts(ids)
        order = np.arange(size) if ABSENT in order else order
    for name, shape in shapes.items():
        _require_shape(name, shape, size)
    return {name: functools.partial(_read_omx, path, name, order) for name in shapes}


def _read_omx(path: Path, name: str, order: Indices) -> Matrix:
    return omx.read_matrix(path, name)[np.ix_(order, order)]


def _from_long_table(source: Any, ids: list[str]) -> dict[str, Matrix]:
    """A row for each pair. Pairs that have none are NaN, and zones off the map are passed over."""
    table = open_frame(source, "skims")
    if len(table.names) < 3:
        raise InputError(
            "skims: a table needs a column for the origin, one for the destination and one for "
            f"each skim, but this has {listing(table.names)}."
        )
    pairs = [(a, b) for a in table.names for b in table.names if names.are_two_ends(str(a), str(b))]
    ends = sorted(
        pairs[0] if pairs else table.names[:2],
        key=lambda name: not names.FIRST_END.search(names.words_of(str(name))),
    )
    index = ZoneIds(ids)
    origin, destination = (index.of_column(table.column(name)) for name in ends)
    for name, places in zip(ends, (origin, destination), strict=True):
        if (places == ABSENT).all():
            held = as_text(table.column(name)[:3]).to_pylist()
            raise InputError(
                f"skims: column {name!r} should hold zones such as {ids[0]!r}, but holds "
                f"{listing(held)}. A table of skims has a row for each origin and destination."
            )
    rows = np.flatnonzero((origin != ABSENT) & (destination != ABSENT))
    cells = origin[rows] * len(ids) + destination[rows]
    if (counts := np.bincount(cells, minlength=1)).max() > 1:
        start, end = divmod(int(counts.argmax()), len(ids))
        raise InputError(
            f"skims: there are {counts.max()} rows from zone {ids[start]!r} to {ids[end]!r}. "
            "Keep one row for each pair, with a column for each mode or period."
        )
    skims = {}
    for name in table.names:
        if name not in ends:
            matrix = np.full((len(ids), len(ids)), np.nan, np.float32)
            matrix.flat[cells] = Notation(name).read(table.column(name))[rows]
            skims[str(name)] = matrix
    return skims
