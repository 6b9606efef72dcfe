"""Decides what a column is from its name and its values."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Floats
from .._base.errors import InputError
from .._columns.names import (
    CLOCK,
    ID,
    LABEL,
    MAGNITUDE,
    MASS,
    NOT_CLOCK,
    ROW_LABEL,
    UNIT_NAME,
    WEIGHT,
    words_of,
)
from .._columns.types import Binary, Categorical, ColumnType, Count, Cyclic, Ignore, Ordinal, Real
from .._frames import clock
from .._frames.arrow import (
    DAY,
    NUMBER,
    Storage,
    all_match,
    is_empty,
    is_supported,
    is_text,
    measure_of,
    number_text,
    plain,
)
from .._frames.notation import Notation

NEGATIVE_CODES = [*range(-9, 0), -77, -88, -97, -98, -99, -999, -9999]
LARGE_CODES = [10**digits - less for digits in range(2, 10) for less in (1, 2, 3)]
CODE_GAP = 2  # times the largest magnitude
FEW = 30  # distinct values that are more likely codes than measurements
ID_ROWS = 10  # in a shorter table, any column may be distinct by chance


class Guess(NamedTuple):
    kind: ColumnType
    reason: str


def give_type(text: pa.Array) -> pa.Array:
    """Turn a text file's column into numbers or dates, if nothing is lost by it."""
    text = text.dictionary_encode()
    distinct = number_text(text.dictionary)
    if all_match(distinct, r"^-?(0|[1-9]\d{0,17})$"):
        return distinct.cast(pa.int64()).take(text.indices)
    is_code = pc.any(pc.match_substring_regex(distinct, r"^([+-]?0\d|\d{19,}$)")).as_py()
    if all_match(distinct, NUMBER) and not is_code:
        return distinct.cast(pa.float64()).take(text.indices)
    time = r"[ T]\d\d:\d\d(:\d\d)?"
    for pattern, kind in [
        ("", pa.date32()),
        (f"({time})?", pa.timestamp("s")),
        (rf"{time}(\.\d{{1,6}})?", pa.timestamp("us")),
    ]:
        if all_match(distinct, rf"^\d{{4}}-\d\d-\d\d{pattern}$"):
            try:
                return distinct.cast(kind).take(text.indices)
            except pa.ArrowInvalid:
                break
    return text


def take_type(name: str, text: pa.DictionaryArray, kind: pa.DataType) -> pa.Array:
    """Give a batch the type that `give_type` gave the summary of the whole column."""
    if pa.types.is_dictionary(kind):
        return text
    try:
        return number_text(text.dictionary).cast(kind).take(text.indices)
    except pa.ArrowInvalid as error:
        raise InputError(f"Column {name!r}: {error}. Correct that cell.") from None


def find_codes(numbers: Floats, kind: Real, storage: Storage) -> list[int]:
    """Values such as -9 and 9999, where they stand apart from the magnitudes."""
    if storage.measure in ("dates", "durations"):
        return []
    return _codes_among(numbers[~np.isnan(numbers) & ~np.isin(numbers, kind.not_applicable)])


def _codes_among(numbers: Floats) -> list[int]:
    suspect = np.isin(numbers, [*NEGATIVE_CODES, *LARGE_CODES])
    rest = numbers[~suspect]
    if len(rest) == 0 or not suspect.any():
        return []
    found = np.unique(numbers[suspect])
    # Negative values are magnitudes if there are others, or if they run on from zero as -1, -2, -3.
    negatives = found[found < 0]
    signed = rest.min() < 0 or (np.isin([-1, -2], negatives).all() and -3 in negatives)
    apart = (found > CODE_GAP * rest.max()) & (found > 0)
    if signed:
        apart |= found < CODE_GAP * min(rest.min(), -10)
    return [int(code) for code in found[apart if signed else apart | (found < 0)]]


def infer(name: str, array: pa.Array) -> Guess:
    if not is_supported(array.type):
        return Guess(Ignore(), f"holds values of type {array.type}")
    present = array.filter(pc.invert(is_empty(array)))
    if len(present) == 0:
        return Guess(Ignore(), "is empty")
    words, distinct = words_of(name), plain(pc.unique(present))
    if measure_of(distinct.type) != "numbers":
        return _infer_time(Notation(name, measure_of(distinct.type)).read(distinct), distinct.type)
    if _named_as_id(words, len(distinct), len(present)):
        return Guess(Ignore(), "looks like an id")
    if pa.types.is_dictionary(array.type) and array.type.ordered:
        return Guess(Ordinal(), "is an ordered categorical")
    if is_text(distinct.type) and (guess := _infer_spelled(words, number_text(distinct))):
        return guess
    if is_text(distinct.type) and len(present) >= ID_ROWS and len(distinct) > 0.9 * len(present):
        return Guess(Ignore(), "has another text on nearly every row, like an id")
    if is_text(array.type) or array.type == pa.bool_() or pa.types.is_dictionary(array.type):
        return Guess(Binary() if len(distinct) == 2 else Categorical(), "holds labels")
    return _infer_number(words, Notation(name).read(present), len(distinct))


def _infer_spelled(words: str, text: pa.Array) -> Guess | None:
    """Clock times as text, perhaps with some codes among them."""
    coded = pc.is_in(text, pa.array(map(str, [*NEGATIVE_CODES, 9998, 9999]), text.type))
    codes = sorted(map(int, text.filter(coded).to_pylist()))
    times = text.filter(pc.invert(coded)).drop_null()
    if len(times) > 1 and clock.layout_of(times):
        if NOT_CLOCK.search(words):
            return Guess(Real(not_applicable=codes), "holds hours and minutes")
        return Guess(Cyclic(24, not_applicable=codes), "holds clock times")
    if _named_as_clock(words) and all_match(times, r"^[0-2]?\d[0-5]\d$"):
        return Guess(Cyclic(2400, not_applicable=codes), "is named like a clock time, in HHMM")
    return None


def _named_as_clock(words: str) -> bool:
    return bool(CLOCK.search(words)) and not NOT_CLOCK.search(words)


def _infer_clock(numbers: Floats, codes: list[int]) -> Guess | None:
    high = numbers.max()
    # Minutes after midnight would have a 6 to 9 in the tens somewhere, unless they are few.
    many = len(np.unique(numbers)) >= 20 or high > 1.25 * 1440
    if 600 < high < 3000 and many and clock.are_digits(numbers).all():
        return Guess(Cyclic(2400, not_applicable=codes), "is named like a clock time, in HHMM")
    for period, unit in [(24, "hours"), (1440, "minutes"), (DAY, "seconds")]:
        if numbers.min() >= 0 and period / 3 < high <= period * 1.5:
            return Guess(Cyclic(period), f"is named like a clock time, in {unit}")
    return None


def _named_as_id(words: str, distinct: int, rows: int) -> bool:
    if ROW_LABEL.match(words):
        return distinct > FEW or distinct == rows >= ID_ROWS
    if not ID.search(words) or LABEL.search(words):
        return False
    # An id of something else, such as `vendor_id`, is a label if it has few values.
    return bool(UNIT_NAME.search(words)) or distinct > min(FEW, rows / 2)


def _infer_time(seconds: Floats, kind: pa.DataType) -> Guess:
    if pa.types.is_time(kind):
        return Guess(Cyclic(period=24), "holds clock times")
    if pa.types.is_timestamp(kind) and np.ptp(seconds) >= 7 * DAY and (seconds % DAY).any():
        return Guess(Cyclic(period=168), "holds timestamps over more than a week")
    return Guess(Real(), f"holds {measure_of(kind)}")


def _infer_number(words: str, numbers: Floats, distinct: int) -> Guess:
    low, high = numbers.min(), numbers.max()
    whole = not (numbers % 1).any()
    if WEIGHT.search(words) and not MASS.search(words) and low >= 0:
        return Guess(
            Ignore(), "looks like a survey weight (to use it, give it as weight= or --weight)"
        )
    if whole and LABEL.search(words) and not re.search(r"\b(per|n|num|dist\w*|time) ", words):
        return Guess(Binary() if distinct == 2 else Categorical(), "is named like a code")
    codes = _codes_among(numbers)
    if _named_as_clock(words) and (guess := _infer_clock(numbers[~np.isin(numbers, codes)], codes)):
        return guess
    if not whole:
        return Guess(Real(), "holds fractions")
    if not MAGNITUDE.search(words):
        in_sequence = high - low < 2 * distinct or (np.diff(numbers) > 0).all()
        if distinct == len(numbers) >= ID_ROWS and in_sequence:
            return Guess(Ignore(), "numbers the rows, like an id")
        if distinct <= FEW and not (low == 0 and high == distinct - 1 and distinct > 2):
            return Guess(Binary() if distinct == 2 else Categorical(), "holds a few whole numbers")
    magnitudes = numbers[~np.isin(numbers, codes)]
    if magnitudes.min() >= 0 and magnitudes.max() <= FEW:
        return Guess(Count(), "holds small whole numbers")
    return Guess(Real(), "holds whole numbers")
