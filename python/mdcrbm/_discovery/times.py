"""Clock times and dates that are written as numbers."""

import numpy as np

from .._base.arrays import Floats
from .._columns import names
from .._columns.types import Cyclic, Real
from .._frames import clock
from .._frames.arrow import DAY
from .profile import Guess, Profile

UNITS = {24: "hours", 1440: "minutes", DAY: "seconds"}
MIDDAY = (0.33, 0.8)  # the part of the day in which the median trip falls
FEWEST_TIMES = 12


def is_named_as_clock(column: Profile) -> bool:
    return column.is_named(names.CLOCK) and not column.is_named(names.NOT_CLOCK)


def guess_time(column: Profile, values: Floats, counts: Floats) -> Guess | None:
    """`values` are the column's distinct numbers, in order and without codes."""
    if len(values) > 2 and clock.are_numbers(values, clock.DATE):
        return Guess(Real(written=clock.DATE), "holds dates, as YYYYMMDD")
    if values[0] < 0:
        return None
    named = is_named_as_clock(column)
    if _are_digits(values, counts, named):
        return Guess(Cyclic(2400), "holds clock times, as HHMM")
    if (values % 1).any() and _are_digits(np.round(100 * values, 3), counts, named):
        return Guess(Cyclic(24, written=clock.POINT), "holds clock times, as HH.MM")
    for period, unit in UNITS.items():
        if named and period / 3 < values[-1] <= period * 1.5:
            return Guess(Cyclic(period), f"is named like a clock time, in {unit}")
        if not column.is_named(names.MAGNITUDE) and _fill_a_day(24 * values / period, counts):
            return Guess(Cyclic(period), f"holds clock times, in {unit}")
    return None


def follows_clock(column: Profile, other: Profile, period: float) -> bool:
    """Whether it stays near a clock time in the same unit, as an arrival does."""
    if other.is_text or column.size < FEWEST_TIMES:
        return False
    both = (column.cells >= 0) & (other.cells >= 0)
    gaps = column.numbers[column.cells[both]] - other.numbers[other.cells[both]]
    return len(gaps) > 0 and np.mean(np.abs(gaps) <= period / 12) > 0.9


def _is_by_day(shares_of_day: Floats, counts: Floats) -> bool:
    median = shares_of_day[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    return bool(MIDDAY[0] <= median <= MIDDAY[1])


def _are_digits(values: Floats, counts: Floats, named: bool) -> bool:
    """Other numbers would have a 6 to 9 in the tens somewhere, unless they are few or round."""
    if not 600 < values[-1] < 3000 or not clock.are_numbers(values, clock.DIGITS):
        return False
    minutes = values % 100
    # Zones numbered within districts, such as 1207, have no 00 and seldom run so far.
    on_the_clock = 0 in minutes and 30 in minutes and len(values) >= FEWEST_TIMES
    if named:
        return bool(on_the_clock or len(values) >= 20 or values[-1] > 1.25 * 1440)
    return on_the_clock and _is_by_day(values / 2400, counts)


def _fill_a_day(hours: Floats, counts: Floats) -> bool:
    if len(hours) < FEWEST_TIMES or not 21 <= hours[-1] < 30 or not _is_by_day(hours / 24, counts):
        return False
    minutes = np.round(60 * hours, 2)
    if (minutes % 60).any():
        # People report half hours, and devices fill the day to its last minutes.
        halves, tens = (counts[minutes % step == 0].sum() for step in (30, 10))
        is_heaped = tens > counts.sum() / 4 and halves > 0.45 * tens + 2 * np.sqrt(tens)
        in_sixtieths = (minutes % 10 == 0).sum() > 1.5 * (minutes % 30 == 0).sum()
        return bool((is_heaped and in_sixtieths) or (hours[0] < 0.2 and 23.8 < hours[-1] <= 24))
    by_hour = np.bincount(hours.astype(int), counts, 24)
    peaks = min(by_hour[6:10].max(), by_hour[15:20].max())
    return bool(by_hour[2:5].max() < peaks / 4 and by_hour[9:15].min() < 0.8 * peaks)
