"""Columns of Arrow values: what they hold, which cells are empty, and how they are stored."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.records import Key

DAY = 86_400
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# What R, spreadsheets and databases write for an absent number. Among labels these stay labels.
ABSENT_NUMBERS = ["NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "n/a", "#DIV/0!", "."]
TEXT_TYPES = {pa.string().id, pa.large_string().id, pa.string_view().id}
# Up to this many cells, finding the distinct ones costs more than it saves.
FEW_CELLS = 8
GLANCE = 50  # cells that mostly show what a long column is not


def is_text(kind: pa.DataType) -> bool:
    return kind.id in TEXT_TYPES


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def plain(array: pa.Array) -> pa.Array:
    """The values of a categorical, or the array itself."""
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def cast(array: pa.Array, kind: pa.DataType, *, safe: bool = True) -> pa.Array:
    """Arrow takes microseconds even where there is nothing to do."""
    return array if array.type == kind else array.cast(kind, safe=safe)


def by_distinct(
    array: pa.Array, convert: Callable[[pa.Array], np.ndarray], null: float
) -> np.ndarray:
    """`convert(plain(array))`, with each value converted once. It must turn a null into `null`."""
    if len(array) <= FEW_CELLS:
        return convert(plain(array))
    array = array.dictionary_encode()
    if len(array) < len(array.dictionary):  # a few rows of a categorical with many labels
        array = plain(array).dictionary_encode()
    converted, codes = convert(array.dictionary), array.indices
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(converted))
        converted = np.append(converted, np.array(null, converted.dtype))
    return converted.take(codes.to_numpy())


def is_empty(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return is_empty(array.dictionary).take(array.indices).fill_null(True)
    empty = pc.is_null(array, nan_is_null=True)
    if is_text(array.type):
        empty = pc.or_kleene(empty, pc.equal(pc.utf8_trim_whitespace(array), ""))
    return empty


def blank(array: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, array.type), array)


def number_text(array: pa.Array, codes: Sequence[object] = ()) -> pa.Array:
    """Trimmed text, with null for every spelling of an absent number and for the `codes`."""
    text = pc.utf8_trim_whitespace(array)
    absent = ["", *ABSENT_NUMBERS, *map(str, codes)]
    return blank(text, pc.is_in(text, pa.array(absent, text.type)))


def all_match(text: pa.Array, pattern: str) -> bool:
    """Whether there is some text, and all of it matches."""
    if (
        len(text) > GLANCE
        and text[:GLANCE].null_count == 0
        and not all_match(text[:GLANCE], pattern)
    ):
        return False
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def as_text(array: pa.Array) -> pa.Array:
    """The spelling under which a label or a key is matched."""
    return cast(plain(array), pa.large_string())


def from_text(labels: Sequence[str], kind: pa.DataType) -> pa.Array:
    """The inverse of `as_text`."""
    if pa.types.is_time(kind):
        return (
            pa.array([f"1970-01-01 {label}" for label in labels])
            .cast(pa.timestamp("ns"))
            .cast(kind)
        )
    text = pa.array(labels, pa.string())
    return (text.cast(pa.int64()) if pa.types.is_duration(kind) else text).cast(kind)


@dataclasses.dataclass(frozen=True)
class Storage:
    """How a column's values were held, so that they come back the same way."""

    arrow: Annotated[str, Key("arrow")]
    zone: Annotated[str | None, Key("zone")] = None
    decimal: Annotated[tuple[int, int] | None, Key("decimal")] = None
    # The layout of clock times written as text or as HHMM.
    clock: Annotated[str | None, Key("clock")] = None
    pandas: Annotated[str | None, Key("pandas")] = None
    categories: Annotated[list[str] | None, Key("categories")] = None
    # The integer type that indexes the categories.
    codes: Annotated[str | None, Key("codes")] = None
    ordered: Annotated[bool, Key("ordered")] = False
    # The zone on whose clock it is modelled, if that is not its own.
    local: Annotated[str | None, Key("local")] = None
    # "dmy" or "mdy", of dates that a frame held as text in another layout than ISO.
    date_order: Annotated[str | None, Key("date_order")] = None

    @classmethod
    def of(cls, array: pa.Array, pandas: str | None = None) -> Self:
        kind = array.type
        rest: dict[str, Any] = {"pandas": pandas}
        if pa.types.is_dictionary(kind):
            categories = as_text(array.dictionary).to_pylist()
            rest |= {
                "categories": categories,
                "codes": str(kind.index_type),
                "ordered": kind.ordered,
            }
            kind = kind.value_type
        if pa.types.is_timestamp(kind):
            return cls(f"timestamp[{kind.unit}]", zone=kind.tz, **rest)
        if pa.types.is_decimal(kind):
            return cls("decimal", decimal=(kind.precision, kind.scale), **rest)
        return cls(str(kind), **rest)

    @functools.cached_property
    def type(self) -> pa.DataType:
        if self.decimal is not None:
            return pa.decimal128(*self.decimal)
        kind = pa.type_for_alias(self.arrow)
        return kind if self.zone is None else pa.timestamp(kind.unit, self.zone)

    @property
    def clock_zone(self) -> str | None:
        return self.local or self.zone

    def categorise(self, array: pa.Array) -> pa.Array:
        """Make values a categorical again, if they were one."""
        if self.categories is None or pa.types.is_dictionary(array.type):
            return array
        categories = pa.array(self.categories, pa.large_string())
        codes = pc.index_in(as_text(array), categories)
        if len(categories) <= np.iinfo(str(self.codes)).max:
            codes = codes.cast(self.codes)
        return pa.DictionaryArray.from_arrays(
            codes, from_text(self.categories, array.type), ordered=self.ordered
        )

    @functools.cached_property
    def measure(self) -> str:
        if self.clock == "YYYYMMDD":
            return "dates"
        return "clock times" if self.clock else measure_of(self.type)


def is_supported(kind: pa.DataType) -> bool:
    if is_text(kind) or is_number(kind) or kind in (pa.bool_(), pa.null()):
        return True
    if pa.types.is_dictionary(kind):
        return is_supported(kind.value_type)
    return bool(pa.types.is_temporal(kind) and not pa.types.is_interval(kind))


def measure_of(kind: pa.DataType) -> str:
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "dates"
    if pa.types.is_time(kind):
        return "clock times"
    return "durations" if pa.types.is_duration(kind) else "numbers"
