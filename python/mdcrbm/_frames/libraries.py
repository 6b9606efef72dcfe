"""The few operations that we need of each frame library.

A query on one row is mostly these, so each takes its library's shortest way.
"""

import abc
import functools
import importlib
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .arrow import Storage, is_supported, is_text

NativeFrame = Any
type Columns = Mapping[Any, tuple[pa.Array, Storage | None]]

PANDAS_MASKED = ("Int", "UInt", "Float", "boolean")
TRANSPOSED_ROWS = 1024  # at once: NumPy would read a whole matrix from memory for each column
PANDAS_MIXED = ("mixed", "mixed-integer")
PLAIN_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?$"


def is_instance(source: object, module: str, name: str) -> bool:
    """A library that nobody has imported cannot have made it."""
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


class Library(abc.ABC):
    kind: str  # the name of its module
    frame_class = "DataFrame"

    @functools.cached_property
    def module(self) -> Any:
        return importlib.import_module(self.kind)

    @abc.abstractmethod
    def names(self, frame: NativeFrame) -> list[Any]: ...

    @abc.abstractmethod
    def column(self, frame: NativeFrame, position: int) -> pa.Array | pa.ChunkedArray: ...

    def dtype(self, frame: NativeFrame, position: int) -> str | None:
        """The name of a column's type, if its Arrow type does not tell all."""
        return None

    @abc.abstractmethod
    def take(self, frame: NativeFrame, rows: np.ndarray | slice) -> NativeFrame: ...

    @abc.abstractmethod
    def select(self, frame: NativeFrame, positions: list[int]) -> NativeFrame: ...

    @abc.abstractmethod
    def from_arrow(self, table: pa.Table) -> NativeFrame: ...

    @abc.abstractmethod
    def build(self, columns: Columns, like: NativeFrame = None) -> NativeFrame:
        """Its rows are labelled `like` those of another frame."""

    @abc.abstractmethod
    def with_columns(
        self, frame: NativeFrame, positions: Mapping[Any, int], columns: Columns
    ) -> NativeFrame:
        """A new frame, with columns replaced or added. `positions` are those of the old one."""

    def from_matrix(self, matrix: np.ndarray, names: list[Any], like: NativeFrame) -> NativeFrame:
        by_column = np.empty(matrix.shape[::-1], matrix.dtype)
        for first in range(0, len(matrix), TRANSPOSED_ROWS):
            rows = slice(first, first + TRANSPOSED_ROWS)
            by_column[:, rows] = matrix[rows].T
        columns = zip(names, by_column, strict=True)
        return self.build({name: (pa.array(column), None) for name, column in columns})


def _categorised(array: pa.Array, storage: Storage | None) -> pa.Array:
    return array if storage is None else storage.categorise(array)


def _take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """Arrow cannot take from views of text."""
    if column.type == pa.string_view():
        return column.cast(pa.large_string()).take(rows).cast(column.type)
    return column.take(rows)


class Arrow(Library):
    kind = "pyarrow"
    frame_class = "Table"

    def names(self, frame: pa.Table) -> list[Any]:
        return frame.schema.names

    def column(self, frame: pa.Table, position: int) -> pa.ChunkedArray:
        return frame.column(position)

    def take(self, frame: pa.Table, rows: np.ndarray | slice) -> pa.Table:
        if isinstance(rows, slice):
            return frame[rows]
        return pa.table([_take(column, rows) for column in frame.columns], schema=frame.schema)

    def select(self, frame: pa.Table, positions: list[int]) -> pa.Table:
        return frame.select(positions)

    def from_arrow(self, table: pa.Table) -> pa.Table:
        return table

    def build(self, columns: Columns, like: NativeFrame = None) -> pa.Table:
        return pa.table({str(name): _categorised(*values) for name, values in columns.items()})

    def with_columns(
        self, frame: pa.Table, positions: Mapping[Any, int], columns: Columns
    ) -> pa.Table:
        for name, values in columns.items():
            if name in positions:
                frame = frame.set_column(positions[name], name, _categorised(*values))
            else:
                frame = frame.append_column(str(name), _categorised(*values))
        return frame


class Polars(Library):
    kind = "polars"

    def names(self, frame: NativeFrame) -> list[Any]:
        return frame.columns

    def column(self, frame: NativeFrame, position: int) -> pa.Array:
        series = frame.to_series(position)
        try:
            return series.to_arrow()
        except pa.ArrowInvalid:
            # Integers of 128 bits, as which polars reads long identifiers.
            narrow = series.cast(self.module.Int64, strict=False)
            fits = narrow.null_count() == series.null_count()
            return (narrow if fits else series.cast(self.module.String)).to_arrow()

    def take(self, frame: NativeFrame, rows: np.ndarray | slice) -> NativeFrame:
        return frame[rows]

    def select(self, frame: NativeFrame, positions: list[int]) -> NativeFrame:
        return frame[:, positions]

    def from_arrow(self, table: pa.Table) -> NativeFrame:
        return self.module.DataFrame(table)

    def build(self, columns: Columns, like: NativeFrame = None) -> NativeFrame:
        return self.module.DataFrame(self._series(columns))

    def with_columns(
        self, frame: NativeFrame, positions: Mapping[Any, int], columns: Columns
    ) -> NativeFrame:
        # Its own `with_columns` would plan a query first.
        frame = frame.clone()
        for series in self._series(columns):
            if series.name in positions:
                frame.replace_column(positions[series.name], series)
            else:
                frame.hstack([series], in_place=True)
        return frame

    def _series(self, columns: Columns) -> list[Any]:
        polars, made = self.module, []
        for name, (array, storage) in columns.items():
            series = polars.Series(str(name), _categorised(array, storage))
            if storage and storage.ordered and storage.categories is not None:
                series = series.cast(polars.String).cast(polars.Enum(storage.categories))
            made.append(series)
        return made


class Pandas(Library):
    """A `Series` costs more than a query's own work on a cell, so this handles bare arrays."""

    kind = "pandas"

    def names(self, frame: NativeFrame) -> list[Any]:
        header = frame.columns
        if isinstance(header.dtype, self.module.StringDtype):
            return header.array.__arrow_array__().to_pylist()
        return header.tolist()

    def column(self, frame: NativeFrame, position: int) -> pa.Array | pa.ChunkedArray:
        values = self._held(frame, position)
        try:
            if hasattr(values, "__arrow_array__"):
                array = values.__arrow_array__()
            else:
                is_plain = isinstance(values, np.ndarray)
                array = pa.array(values if is_plain else frame.iloc[:, position], from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            # A column that mixes numbers and text, or holds identifiers too long for an integer.
            return pa.array(frame.iloc[:, position].astype("string"))
        if isinstance(values, self.module.Categorical) and not is_supported(array.type):
            # Such as the intervals that `pandas.cut` makes.
            return pa.array(frame.iloc[:, position].cat.rename_categories(str))
        return array

    def dtype(self, frame: NativeFrame, position: int) -> str:
        return str(self._held(frame, position).dtype)

    def take(self, frame: NativeFrame, rows: np.ndarray | slice) -> NativeFrame:
        return frame.iloc[rows]

    def select(self, frame: NativeFrame, positions: list[int]) -> NativeFrame:
        return frame.iloc[:, positions]

    def from_arrow(self, table: pa.Table) -> NativeFrame:
        return table.to_pandas(use_threads=False)

    def build(self, columns: Columns, like: NativeFrame = None) -> NativeFrame:
        arrays = [self._array(*values) for values in columns.values()]
        rows = (
            self.module.RangeIndex(len(arrays[0]) if arrays else 0) if like is None else like.index
        )
        return self._assemble(arrays, rows, self._header(list(columns)))

    def with_columns(
        self, frame: NativeFrame, positions: Mapping[Any, int], columns: Columns
    ) -> NativeFrame:
        names = list({**positions, **columns})
        arrays = [
            self._array(*columns[name]) if name in columns else self._held(frame, i).copy()
            for i, name in enumerate(names)
        ]
        for i in (positions[name] for name in columns if name in positions):
            if arrays[i].dtype.kind == "O" and self._is_mixed(old := self._held(frame, i)):
                arrays[i] = self._mixed_again(np.array(arrays[i], object), old)
        header = frame.columns.view()
        if len(names) > len(positions):
            header = self._header([*self.names(frame), *names[len(positions) :]], header.name)
        made = self._assemble(arrays, frame.index, header)
        if type(frame) is not type(made):  # such as a GeoDataFrame
            made = frame._constructor(made)
        return made.__finalize__(frame)

    def from_matrix(self, matrix: np.ndarray, names: list[Any], like: NativeFrame) -> NativeFrame:
        """Only pandas can name a column by a number or a boolean; the others get its text."""
        return self.module.DataFrame(matrix, like.index.view(), self._header(names), copy=False)

    def _held(self, frame: NativeFrame, position: int) -> Any:
        """A column's own NumPy or extension array, which must not be changed."""
        if hasattr(frame, "_get_column_array"):
            return frame._get_column_array(position)
        return self._bare(frame.iloc[:, position])

    def _is_mixed(self, values: Any) -> bool:
        return values.dtype == object and self.module.api.types.infer_dtype(values) in PANDAS_MIXED

    def _mixed_again(self, text: np.ndarray, old: np.ndarray) -> np.ndarray:
        """Arrow holds 0, 1 and "3+" as text. Each becomes the object that it was, or a number."""
        for row, cell in enumerate(text):
            if cell == str(old[row]):
                text[row] = old[row]
            elif isinstance(cell, str) and re.match(PLAIN_NUMBER, cell):
                text[row] = float(cell) if "." in cell else int(cell)
        return text

    def _bare(self, series: Any) -> Any:
        is_wrapped = type(series.array) is self.module.arrays.NumpyExtensionArray
        return series.to_numpy() if is_wrapped else series.array

    def _array(self, array: pa.Array, storage: Storage | None) -> Any:
        """Arrow's own conversions give read-only views, which users could not edit in place."""
        array = _categorised(array, storage)
        kind, dtype = array.type, (storage and storage.pandas) or ""
        if dtype.endswith("[pyarrow]"):
            return self.module.arrays.ArrowExtensionArray(array)
        if dtype.startswith((*PANDAS_MASKED, "string")):
            return self.module.api.types.pandas_dtype(dtype).__from_arrow__(array)
        if dtype == "object":
            return array.to_pandas().astype(object).to_numpy(copy=True)
        if is_text(kind) and hasattr(self._text_dtype, "__from_arrow__"):
            return self._text_dtype.__from_arrow__(array)
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            return array.to_numpy(zero_copy_only=False, writable=True)
        return self._bare(array.to_pandas()).copy()

    @functools.cached_property
    def _text_dtype(self) -> Any:
        return pa.array([""]).to_pandas().dtype

    def _header(self, names: list[Any], title: object = None) -> Any:
        # Other names can be equal and yet differ, as 1 and True do.
        if set(map(type, names)) != {str}:
            return self.module.Index(names, name=title)
        # Text is slow to index, and an index is read-only.
        return _text_index(self.module, tuple(names), title).view()

    def _assemble(self, arrays: Sequence[Any], rows: Any, header: Any) -> NativeFrame:
        places = np.arange(len(arrays)).reshape(-1, 1)
        blocks = [each[None] if isinstance(each, np.ndarray) else each for each in arrays]
        return self._from_blocks(list(zip(blocks, places, strict=True)), rows.view(), header)

    @functools.cached_property
    def _from_blocks(self) -> Any:
        return importlib.import_module("pandas.api.internals").create_dataframe_from_blocks


@functools.lru_cache(maxsize=64)
def _text_index(pandas: Any, names: tuple[str, ...], title: object) -> Any:
    return pandas.Index(list(names), name=title)


LIBRARIES = {library.kind: library for library in (Pandas(), Polars(), Arrow())}


def library_of(source: object) -> Library | None:
    for library in LIBRARIES.values():
        if is_instance(source, library.kind, library.frame_class):
            return library
    return None
