"""Dates and timestamps in the spellings that people use."""

import re
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .arrow import DAY, all_match

type Integers = NDArray[np.int64]

ORDERS = ("dmy", "mdy")
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
LAST_SHORT_YEAR = 68  # as in POSIX, 68 is 2068 and 69 is 1969

ISO = r"^\d{4}-\d\d-\d\d"
ZONE = r"Z|UTC|GMT|[-+]\d\d(?::?\d\d)?"
MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
# With points or hyphens alone, three short numbers are as likely to be a code.
LAYOUT = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-.]\d\d?[-.]\d{{4}}|"
    rf"(\d\d?/\d\d?/|(\d\d?[-/. ]+{MONTH}|{MONTH}[-/. ]+\d\d?)[-/., ]+)(\d\d|\d{{4}}))($|[T, ])"
)
PARTS = (
    r"(?i)^(?P<first>\w+)[-/. ]+(?P<second>\w+)[-/., ]+(?P<third>\d+)"
    r"(?:[T, ]+(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?[\s\pZ]*(?P<half>[ap]m)?"
    rf" ?(?P<zone>{ZONE})?)?$"
)


class Dates:
    """Text that looks like dates, before it is known whether the day or the month is first."""

    def __init__(self, text: pa.Array, parts: dict[str, pa.Array]) -> None:
        self._text, self._parts = text, parts
        self._readings = self._read_both_ways()

    @classmethod
    def split(cls, text: pa.Array) -> Self | None:
        """None unless all of the text has the layout of dates."""
        if not all_match(text, LAYOUT):
            return None
        if (found := pc.extract_regex(text.cast(pa.string()), PARTS)).null_count:
            return None
        return cls(text, {field.name: found.field(field.name) for field in found.type})

    @classmethod
    def parse(cls, text: pa.Array) -> Self | None:
        if (dates := cls.split(text)) is None:
            return None
        # Codes such as 45-67-1234 have the layout too.
        return dates if 2 * max(map(dates._possible, ORDERS)) >= len(text) else None

    def likeliest_orders(self) -> set[str]:
        most = max(map(self._possible, ORDERS))
        return {order for order in ORDERS if self._possible(order) == most}

    def doubtful(self) -> str | None:
        """A value that depends on the order."""
        return self._first(self._readings["dmy"] != self._readings["mdy"])

    def impossible(self, order: str) -> str | None:
        return self._first(np.isnat(self._readings[order]))

    def timed(self) -> str | None:
        """A value with a time of day."""
        return self._first(_is(self._parts["hour"], "."))

    def iso(self, order: str, *, timed: bool) -> pa.Array:
        days, parts = self._readings[order], self._parts
        if not timed:
            return pa.array(days).cast(pa.string())
        hour, minute, second = (_whole(parts[name]) for name in ("hour", "minute", "seconds"))
        hour = np.where(_is(parts["half"], "."), hour % 12 + 12 * _is(parts["half"], "[pP]"), hour)
        seconds = days.astype(np.int64) * DAY + (hour * 60 + minute) * 60 + second
        text = pa.array(seconds, pa.timestamp("s")).cast(pa.string())
        fraction = pc.utf8_rtrim(parts["fraction"], "0")
        with_fraction = pc.binary_join_element_wise(text, fraction, ".")
        text = pc.if_else(pc.equal(fraction, ""), text, with_fraction)
        return pc.binary_join_element_wise(text, pc.ascii_upper(parts["zone"]), "")

    def layout(self, order: str) -> str:
        """Of the first value, for strftime, without its zone. A month's name becomes a number."""
        parts = {name: cells[0].as_py() for name, cells in self._parts.items()}
        text = self._text[0].as_py()
        mark = next((each for each in "/.-" if each in text[:6]), "/")
        fields = ["%d", "%m"] if order == "dmy" else ["%m", "%d"]
        fields = ["%Y", "%m", "%d"] if re.match(r"\d{4}", text) else [*fields, "%Y"]
        time = f"{'T' if text[10:11] == 'T' else ' '}%H:%M{':%S' if parts['seconds'] else ''}"
        return mark.join(fields) + (time if parts["hour"] else "")

    def zone(self) -> str:
        """Of the first value, as it is written."""
        return str(self._parts["zone"][0].as_py())

    def _read_both_ways(self) -> dict[str, NDArray[np.datetime64]]:
        texts = [self._parts[name] for name in ("first", "second", "third")]
        first, second, third = map(_whole, texts)
        year_first = _is(texts[0], r"^\d{4}$")
        century = np.where(third > LAST_SHORT_YEAR, 1900, 2000) * _is(texts[2], r"^\d\d$")
        year = np.where(year_first, first, century + third)
        first, second = np.where(year_first, second, first), np.where(year_first, third, second)
        month_first, month_second = year_first | _is(texts[0], r"^\D"), _is(texts[1], r"^\D")
        day_first = {"dmy": ~month_first, "mdy": month_second}
        return {
            order: _days(year, np.where(swap, second, first), np.where(swap, first, second))
            for order, swap in day_first.items()
        }

    def _possible(self, order: str) -> int:
        return int(np.count_nonzero(~np.isnat(self._readings[order])))

    def _first(self, where: NDArray[np.bool_]) -> str | None:
        return str(self._text[int(where.argmax())].as_py()) if where.any() else None


def _is(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    encoded = text.dictionary_encode()
    matches = pc.match_substring_regex(encoded.dictionary, pattern)
    return np.asarray(matches.take(encoded.indices))


def _whole(text: pa.Array) -> Integers:
    """A month's name gives its number, and an absent part gives 0."""
    encoded = text.dictionary_encode()
    numbers = [
        MONTHS.index(part[:3].casefold()) + 1 if part.isalpha() else int(part or 0)
        for part in encoded.dictionary.to_pylist()
    ]
    return np.asarray(pa.array(numbers, pa.int64()).take(encoded.indices))


def _days(year: Integers, month: Integers, day: Integers) -> NDArray[np.datetime64]:
    """NaT where the calendar has no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(exists, days, np.datetime64("NaT", "D"))
