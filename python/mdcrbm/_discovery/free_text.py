"""Text that people wrote or that tells who they are, as against labels from a list."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Flags, Indices
from .._columns import names
from .._columns.binning import SHARED_BY
from .profile import Profile, glance

CONTACT = r"\S@\S+\.\pL|https?://|^\+\d[\d ().-]{7,}$"
PHONE = r"^\(?\d{2,5}\)?([ ./-]\d{2,8}){1,4}$|^0\d{8,11}$"
ADDRESS = r"^\d+\pL?,? \pL\S* \S*\pL|\pL \d+\pL?, "
FEWEST_ANSWERS = 10
SENTENCE = 5  # words


def share_matching(text: pa.Array, pattern: str) -> float:
    some = text.take(glance(len(text)))
    return float(_matching(some, pattern).mean()) if len(some) else 0


def is_worded(text: pa.Array) -> bool:
    """Whether these are names, addresses, sentences or phone numbers, and not codes such as Z12."""
    some = text.take(glance(len(text)))
    stems = pc.unique(pc.replace_substring_regex(some, r"\d+", ""))
    if len(stems) > len(some) / 10 + 1 and share_matching(some, r"\pL{3}|\p{Han}") > 0.5:
        return True
    stem = names.words_of(stems[0].as_py())
    return bool(
        (np.median(_words(some)) >= 2 and not names.LABEL.search(stem))
        or names.RESPONDENT.search(stem)
        or share_matching(some, f"{CONTACT}|{PHONE}") > 0.5
    )


def are_sentences(text: pa.Array) -> bool:
    return bool(np.median(_words(text.take(glance(len(text))))) >= SENTENCE)


def free_answers(column: Profile, holders: Indices) -> Flags:
    """Which values of a column of labels were written in, and not chosen from a list.

    The rare end of a list, such as the thin zones, has about as many labels with two or three
    holders as with one, and they look like the common ones.
    """
    rare, lone = holders < SHARED_BY, holders == 1
    if not lone.any():
        return lone
    words, common = _words(column.values), int((~rare).sum())
    seldom = int((~lone & rare).sum())
    if lone.sum() >= max(FEWEST_ANSWERS, 5 * seldom, 2 * common):
        if common <= 1 and not rare.all():
            return rare
        if is_worded(column.values.filter(lone)):
            # Among sentences, one word is more likely a rare label, such as ferry.
            is_label = (words == 1) & (common > 2) & (np.median(words[lone]) >= 3)
            return rare & ~(is_label & _matching(column.values, r"^\pL+$"))
    longest = 3 if common <= 1 else max(SENTENCE, 2 * int(words[~rare].max()))
    is_sentence = (words >= longest) & (common > 0 or words >= SENTENCE)
    answers: Flags = (holders <= 2) & (is_sentence | _matching(column.values, CONTACT))
    return answers


def _matching(text: pa.Array, pattern: str) -> Flags:
    matches: Flags = pc.match_substring_regex(text, pattern).to_numpy(False)
    return matches


def _words(text: pa.Array) -> Indices:
    """Scripts without spaces have about two signs to a word."""
    word = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,3}|\S*\pL\S*"
    counts: Indices = pc.count_substring_regex(text, word).to_numpy(False)
    return counts
