"""Between a column's values and the plain numbers that the model works on.

Dates, clock times and durations are seconds, on the local clock.
"""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from .._base.arrays import Floats
from .._base.errors import InputError
from . import clock
from .arrow import (
    DAY,
    NUMBER,
    Storage,
    all_match,
    blank,
    by_distinct,
    cast,
    is_supported,
    is_text,
    measure_of,
    number_text,
)
from .timestamps import in_zone, read_times

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
BOUND = r"^[<>≤≥]=? ?([-.\d]+)$|^([.\d]+) ?\+$"  # as in <0.1 and 85+


@dataclasses.dataclass(frozen=True)
class Notation:
    """How one column's cells are to be read."""

    name: str
    measure: str = "numbers"
    missing: Sequence[str | float] = ()
    not_applicable: Sequence[str | float] = ()
    digits: str | None = None  # the layout, if a number such as 730 spells a time
    day: float | None = None  # its length, in a column of numbers that also takes clock times
    zone: str | None = None  # on whose clock instants are read; without one, each on its own
    order: str | None = None  # of the days and months in text that is not ISO
    has_type: bool = False  # whether a schema can give the column codes or another type

    def read(self, array: pa.Array) -> Floats:
        """NaN where a cell is empty or missing. A code for not applicable keeps its value."""
        if not (is_text(array.type) or pa.types.is_dictionary(array.type)):
            return self._without_missing(self._convert(array))
        return by_distinct(array, self._read_distinct, np.nan)

    def _read_distinct(self, array: pa.Array) -> Floats:
        return self._without_missing((self._parse if is_text(array.type) else self._convert)(array))

    def _without_missing(self, numbers: Floats) -> Floats:
        return np.where(_among(numbers, self.missing), np.nan, numbers) if self.missing else numbers

    def _is_code(self, numbers: Floats) -> np.ndarray:
        return _among(numbers, [*self.missing, *self.not_applicable])

    def _convert(self, array: pa.Array) -> Floats:
        if array.null_count == len(array):
            return np.full(len(array), np.nan)
        held = measure_of(array.type)
        if self.day and held == "clock times":
            return self._finite(array) * self.day / DAY
        if self.digits and held == "numbers":
            return self._from_digits(self._finite(array))
        if not is_supported(array.type) or held != self.measure:
            raise InputError(
                f"Column {self.name!r} must hold {self.measure}, not values of type {array.type}."
            )
        if getattr(array.type, "tz", None):
            array = read_times(array, self.zone).clock
        return self._finite(array)

    def _parse(self, text: pa.Array) -> Floats:
        text = number_text(text, self.missing)
        if self.measure == "dates" and not (self.digits and all_match(text, NUMBER)):
            try:
                return self._finite(read_times(text, self.zone, self.order).clock)
            except pa.ArrowInvalid as error:
                raise InputError(f"Column {self.name!r} must hold ISO dates: {error}") from None
        numbers = self._finite(_matching(without_bounds(text), NUMBER).cast(pa.float64()))
        if self.digits:
            numbers = self._from_digits(numbers)
        elif self.measure == "clock times":
            numbers = np.where(self._is_code(numbers), numbers, np.nan)
        if self.measure != "numbers" or self.day:
            times = clock.parse(_matching(text, clock.PATTERN))
            numbers = np.where(np.isnan(times), numbers, times * (self.day or DAY) / DAY)
        if (wrong := np.isnan(numbers) & text.is_valid().to_numpy(False)).any():
            raise self._refusal(self.measure, text[int(wrong.argmax())].as_py())
        return numbers

    def _finite(self, array: pa.Array) -> Floats:
        numbers = _as_floats(array)
        if np.count_nonzero(endless := np.isinf(numbers)):
            if not _among(numbers[endless], self.missing).all():
                raise InputError(
                    f"Column {self.name!r} holds an infinite value. Make that cell empty, or "
                    "declare it with missing=[inf]."
                )
            return np.where(endless, np.nan, numbers)
        return numbers

    def _from_digits(self, numbers: Floats) -> Floats:
        kept = np.isnan(numbers) | self._is_code(numbers)
        layout = str(self.digits)
        seconds = clock.from_numbers(numbers, layout)
        if (wrong := ~kept & np.isnan(seconds)).any():
            raise self._refusal(clock.EXAMPLES[layout], f"{numbers[wrong][0]:.12g}")
        return np.where(kept, numbers, seconds)

    def _refusal(self, wanted: str, value: object) -> InputError:
        others = ", declare it as a code, or make the column Categorical" * self.has_type
        return InputError(
            f"Column {self.name!r} must hold {wanted}, but holds {value!r}. "
            f"Correct that cell{others}."
        )


def without_bounds(text: pa.Array) -> pa.Array:
    """A bound is nearer to the truth than an empty cell would be."""
    bounded = pc.any(pc.match_substring_regex(text, BOUND)).as_py()
    return pc.replace_substring_regex(text, BOUND, r"\1\2") if bounded else text


def _among(numbers: Floats, codes: Sequence[str | float]) -> np.ndarray:
    spelled = (code for code in codes if re.match(f"{NUMBER}|-?inf$", str(code)))
    return np.isin(numbers, list(map(float, spelled)))


def _matching(text: pa.Array, pattern: str) -> pa.Array:
    return blank(text, pc.invert(pc.match_substring_regex(text, pattern)))


def _as_floats(array: pa.Array) -> Floats:
    kind, ticks = array.type, 1
    if pa.types.is_float64(kind) or pa.types.is_integer(kind):
        return array.to_numpy(zero_copy_only=False).astype(float, copy=False)
    if pa.types.is_date(kind):
        array = array.cast(pa.timestamp("s"))
    elif kind in (pa.float16(), pa.float32()) or pa.types.is_decimal(kind):
        array = array.cast(pa.string())  # so that 0.1 stays 0.1, and is not 0.10000000149
    if pa.types.is_temporal(kind):
        ticks = TICKS_PER_SECOND[array.type.unit]
        array = array.cast(pa.int32() if array.type.bit_width == 32 else pa.int64())
    numbers = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers if ticks == 1 else numbers / ticks


def from_numbers(numbers: Floats, storage: Storage, codes: ArrayLike = ()) -> pa.Array:
    """The inverse of `Notation.read`, to the precision that the storage has."""
    kind = storage.type
    if np.count_nonzero(empty := np.isnan(numbers)):
        return blank(from_numbers(np.where(empty, 0, numbers), storage, codes), pa.array(empty))
    if storage.clock:
        coded = np.isin(numbers, codes)
        times = clock.write(np.where(coded, 0, numbers), storage.clock, kind)
        return (
            pc.if_else(coded, pa.array(numbers).cast(kind, safe=False), times)
            if coded.any()
            else times
        )
    if pa.types.is_date(kind):
        return pa.array(np.rint(numbers / DAY).astype(np.int32)).cast(pa.date32()).cast(kind)
    if storage.clock_zone:
        local = _from_seconds(numbers, pa.timestamp(kind.unit))
        return in_zone(local, storage.clock_zone).cast(kind)
    if pa.types.is_temporal(kind):
        return _from_seconds(numbers, kind)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        numbers = np.rint(numbers)
    return cast(pa.array(numbers), kind, safe=False)


def _from_seconds(seconds: Floats, kind: pa.DataType) -> pa.Array:
    # Whole seconds are scaled apart: in nanoseconds, a date has more digits than a float.
    whole = np.floor(seconds)
    per_second = TICKS_PER_SECOND[kind.unit]
    fraction = np.rint(np.round(seconds - whole, 6) * per_second)
    ticks = whole.astype(np.int64) * per_second + fraction.astype(np.int64)
    if pa.types.is_time(kind):
        ticks = (ticks % (DAY * per_second)).astype(f"int{kind.bit_width}")
    return pa.array(ticks).cast(kind)
