"""pandas, polars and Arrow frames: Arrow arrays out of them, and the same kind of frame back."""

import importlib.util
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._base.errors import InputError
from .arrow import Storage, plain
from .libraries import LIBRARIES, is_instance, library_of

NativeFrame = Any


class Values(NamedTuple):
    """A column on its way out. Without a storage it takes the library's usual type."""

    array: pa.Array
    storage: Storage | None = None


def is_dask_frame(source: object) -> bool:
    return is_instance(source, "dask.dataframe", "DataFrame")


def arrow_frame(table: pa.Table, *, untyped: bool = False) -> "Frame":
    return Frame(table, untyped=untyped)


class Frame:
    def __init__(
        self, native: NativeFrame, role: str = "the table", *, untyped: bool = False, first: int = 0
    ) -> None:
        if (library := library_of(native)) is None:
            raise InputError(
                f"{role} must be a pandas, polars or Arrow frame, or a path, "
                f"not {type(native).__name__}."
            )
        self.native = native
        self.kind = library.kind
        self.names: list[str] = list(map(str, library.names(native)))
        self._positions = {name: i for i, name in enumerate(self.names)}
        if len(self._positions) < len(self.names):
            repeated = Counter(self.names).most_common(1)[0][0]
            raise InputError(f"{role} has several columns named {repeated!r}. Rename them.")
        self.rows = len(native)
        self.untyped = untyped  # read from a text file, so that every column is text
        self.first = first  # of a batch: how many rows of its table come before it

    @classmethod
    def of(cls, source: object, role: str = "the table") -> "Frame":
        if isinstance(source, Frame):
            return source
        if is_dask_frame(source):
            raise InputError(
                f"{role} is a Dask frame, which only fit, partial_fit and the queries of "
                "model.batches() take. Use those, or compute it first."
            )
        if is_instance(source, "polars", "LazyFrame"):
            source = source.collect()  # type: ignore[attr-defined]
        return cls(source, role)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def as_kind(self, kind: str) -> "Frame":
        """A file's table as a user expects it back: text as text, in their frame library."""
        table = self.native
        if self.untyped:
            table = pa.table([plain(self.column(name)) for name in self.names], names=self.names)
        frame = LIBRARIES[kind].from_arrow(table)
        if kind == "pandas":
            frame.index += self.first
        return Frame(frame, untyped=self.untyped, first=self.first)

    def to_arrow(self, names: Sequence[str]) -> pa.Table:
        return pa.table([self.column(name) for name in names], names=list(names))

    def column(self, name: str) -> pa.Array:
        array = LIBRARIES[self.kind].column(self.native, self._positions[name])
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        if isinstance(array, pa.DictionaryArray) and array.dictionary.null_count:
            return plain(array).dictionary_encode()  # null is an empty cell, and never a category
        return array.cast(pa.large_string()) if isinstance(array, pa.StringViewArray) else array

    def storage(self, name: str, array: pa.Array) -> Storage:
        return Storage.of(array, LIBRARIES[self.kind].dtype(self.native, self._positions[name]))

    def take(self, positions: np.ndarray | slice) -> "Frame":
        return Frame(LIBRARIES[self.kind].take(self.native, positions), untyped=self.untyped)

    def select(self, names: Sequence[str]) -> "Frame":
        positions = [self._positions[name] for name in names]
        return Frame(LIBRARIES[self.kind].select(self.native, positions))

    def with_columns(self, columns: Mapping[str, Values]) -> "Frame":
        """Replace or add columns."""
        if columns and not self.names:
            return Frame(self.beside(columns))
        return Frame(LIBRARIES[self.kind].with_columns(self.native, self._positions, columns))

    def beside(self, columns: Mapping[Any, Values]) -> NativeFrame:
        """A frame of other columns for the same rows."""
        return LIBRARIES[self.kind].build(columns, self.native)

    def beside_matrix(self, matrix: np.ndarray, names: list[Any]) -> NativeFrame:
        return LIBRARIES[self.kind].from_matrix(matrix, names, self.native)


def installed_kind(kind: str) -> str:
    usable = kind == "pyarrow" or (kind == "polars" and importlib.util.find_spec(kind))
    return kind if usable else "pandas"


def build(columns: Mapping[str, Values], kind: str) -> NativeFrame:
    return LIBRARIES[kind].build(columns)


def table_of(columns: Mapping[Any, Any], kind: str) -> NativeFrame:
    def as_values(column: Any) -> Values:
        if isinstance(column, Values):
            return column
        return Values(pa.array(column, pa.string() if isinstance(column, list) else None))

    return build({name: as_values(column) for name, column in columns.items()}, kind)
