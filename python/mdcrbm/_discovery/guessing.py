"""What one column is. Its values decide, and its name settles what they leave open."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Indices
from .._columns import names
from .._columns.types import Binary, Categorical, Count, Cyclic, Ignore, Ordinal, Real
from .._frames import clock
from .._frames.arrow import DAY, all_match, is_number, measure_of, number_text
from .._frames.notation import Notation
from .codes import NEGATIVE_CODES
from .free_text import CONTACT, share_matching
from .profile import Guess, Profile
from .times import guess_time
from .types import FEW
from .whole_numbers import Histogram

MOST_WORDS = 10  # in a column of numbers
LONGEST_WORD = 40
MANY_ZONES = 100


def plain_guess(column: Profile) -> Guess | None:
    """For columns that no other has a bearing on: times, dates, and magnitudes with fractions."""
    if column.size == 0:
        return Guess(Ignore(), "is empty")
    if measure_of(column.values.type) != "numbers":
        return _guess_temporal(column)
    if pa.types.is_dictionary(column.type) and column.type.ordered:
        return Guess(Ordinal(), "is an ordered categorical")
    if column.is_text and (guess := _guess_spelled(column)):
        return guess
    if not _holds_numbers(column) or (pa.types.is_dictionary(column.type) and not column.is_text):
        return None
    histogram = column.histogram
    is_whole = not (histogram.values % 1).any()
    if guess := guess_time(column, histogram.values, histogram.counts):
        return _with_words(column, guess, codes=True)
    if is_whole or (column.is_text and column.size <= FEW):
        return None
    return _with_words(column, Guess(Real(), "holds fractions"))


def labels(column: Profile, reason: str) -> Guess:
    return Guess(Binary() if column.size == 2 else Categorical(), reason)


def is_open(column: Profile) -> bool:
    """Whether it holds whole numbers, which may be codes or magnitudes.

    Text that is all digits was kept as text for a reason, unless a word made it so.
    """
    if not column.is_text:
        return column.is_whole and _holds_numbers(column)
    is_padded = share_matching(column.values, r"^0\d") > 0
    return column.size > FEW and _holds_numbers(column) and not is_padded and _is_mixed(column)


def guess_whole(column: Profile, holders: Indices) -> Guess:
    if column.is_named(names.LABEL) and not column.is_named(names.NOT_LABEL):
        return labels(column, "is named like a code")
    histogram = column.histogram_by(holders)
    if not column.is_named(names.MAGNITUDE):
        if column.size <= FEW and not histogram.is_count(among_codes=len(column.codes) > 0):
            return labels(column, "holds a few whole numbers")
        if column.size > FEW and _are_codes(histogram):
            return labels(column, "holds whole numbers that behave like codes")
    if histogram.values[0] >= 0 and histogram.values[-1] <= FEW:
        return _with_words(column, Guess(Count(), "holds small whole numbers"))
    return _with_words(column, Guess(Real(), "holds whole numbers"))


def _are_codes(histogram: Histogram) -> bool:
    values = histogram.values
    if values[0] < 0 or histogram.has_tail or histogram.is_heaped or histogram.thins_out:
        return False
    is_listed = 1 <= values[0] <= 3 and len(values) >= max(MANY_ZONES, 0.6 * values[-1])
    return histogram.is_lumpy or bool(is_listed and histogram.is_level)


def _words_in(column: Profile) -> list[str]:
    """The values that are no numbers, apart from the usual spellings of an empty cell."""
    odd = column.values.filter(np.isnan(column.numbers))
    text = number_text(odd if column.is_text else odd.cast(pa.string()))
    return sorted(pc.unique(text).drop_null().to_pylist())


def _is_mixed(column: Profile) -> bool:
    return not all_match(number_text(column.values), r"^-?\d+$")


def _holds_numbers(column: Profile) -> bool:
    if not column.is_text:
        return is_number(column.values.type) and not np.isnan(column.numbers).all()
    if column.size > 2 * MOST_WORDS and share_matching(column.values, r"^[^\pL]*\d$") < 0.5:
        return False
    odd = np.count_nonzero(np.isnan(column.numbers))
    if odd > min(2 * MOST_WORDS, column.size / 3):
        return False
    words = _words_in(column)
    is_short = all(len(word) <= LONGEST_WORD for word in words)
    return is_short and len(words) <= MOST_WORDS and not share_matching(pa.array(words), CONTACT)


def _with_words(column: Profile, guess: Guess, *, codes: bool = False) -> Guess:
    """Codes are otherwise found later, but a time cannot be read without them."""
    kind = guess.kind
    assert isinstance(kind, Real)
    found = [int(code) for code in column.codes] if codes else []
    return guess._replace(
        kind=dataclasses.replace(kind, missing=_words_in(column), not_applicable=found)
    )


def _guess_spelled(column: Profile) -> Guess | None:
    """Clock times as text, perhaps with some codes and words among them."""
    if share_matching(column.values, clock.PATTERN) == 0:
        return None
    text = pc.unique(number_text(column.values)).drop_null()
    is_time = pc.match_substring_regex(text, clock.PATTERN)
    rest = sorted(text.filter(pc.invert(is_time)).to_pylist())
    usual = {str(code) for code in [*NEGATIVE_CODES, 9998, 9999]}
    words = [each for each in rest if each not in usual]
    times = len(text) - len(rest)
    if times < 2 or len(words) > min(MOST_WORDS, times / 5):
        return None
    codes = sorted(int(each) for each in rest if each in usual)
    if column.is_named(names.NOT_CLOCK):
        return Guess(Real(missing=words, not_applicable=codes), "holds hours and minutes")
    return Guess(Cyclic(24, missing=words, not_applicable=codes), "holds clock times")


def _guess_temporal(column: Profile) -> Guess:
    kind = column.values.type
    if pa.types.is_time(kind):
        return Guess(Cyclic(period=24), "holds clock times")
    seconds = Notation(column.name, measure_of(kind)).read(column.values)
    if pa.types.is_timestamp(kind) and np.ptp(seconds) >= 7 * DAY and (seconds % DAY).any():
        return Guess(Cyclic(period=168), "holds timestamps over more than a week")
    return Guess(Real(), f"holds {measure_of(kind)}")
