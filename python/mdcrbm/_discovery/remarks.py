"""Warns of cells that were taken one way, and may have been meant in another."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow.compute as pc

from .._base.errors import listing, warn
from .._columns.types import Categorical, ColumnType, Real
from .._frames.notation import BOUND
from .free_text import share_matching
from .profile import NEARLY_ALL, Profile
from .types import FEW

AMOUNT = r"^\s*(\p{Sc} ?[\d.,]+|-?[\d.,]+ ?[\p{Sc}\pL%/]+)\s*$"
STRAY = 0.01  # of the cells; a word in more is likelier a label of its own, such as "other"


def warn_of_doubts(guessed: Mapping[Profile, ColumnType]) -> None:
    numbers = [
        remark
        for column, kind in guessed.items()
        if isinstance(kind, Real)
        for remark in _among_numbers(column, kind)
    ]
    if numbers:
        warn(f"Among numbers, {'; '.join(numbers)}. A type in the schema overrides this.")
    labels = [
        remark
        for column, kind in guessed.items()
        if isinstance(kind, Categorical) and column.is_text
        for remark in _among_labels(column)
    ]
    if labels:
        warn(f"{'; '.join(labels)}. Correct those cells, or declare the labels in the schema.")


def _among_numbers(column: Profile, kind: Real) -> Iterator[str]:
    if kind.missing:
        yield f"{listing(kind.missing)} in {column.name!r} counts as empty"
    if column.is_text:
        bounds = column.values.filter(pc.match_substring_regex(column.values, BOUND))
        if len(bounds):
            yield f"{listing(bounds.to_pylist(), 3)} in {column.name!r} counts as that number"


def _among_labels(column: Profile) -> Iterator[str]:
    spellings: dict[str, set[str]] = defaultdict(set)
    for label in column.labels.to_pylist():
        spellings[label.strip().casefold()].add(label.strip())
    if twins := next((each for each in spellings.values() if len(each) > 1), None):
        yield f"{listing(sorted(twins))} in {column.name!r} differ only in case, and stay apart"
    if column.size <= FEW:
        is_word = np.isnan(column.numbers)
        is_stray = 0 < column.counts[is_word].sum() <= STRAY * column.filled
        if is_stray and is_word.mean() <= 1 / 3:
            words = listing(column.values.filter(is_word).to_pylist(), 3)
            yield f"{words} in {column.name!r} makes labels of its numbers"
    elif share_matching(column.values, AMOUNT) >= NEARLY_ALL:
        # Lines such as 12A and 14B differ in their letters too.
        units = pc.unique(pc.replace_substring_regex(column.labels, r"[-\d.,\s]", ""))
        if len(units) == 1:
            yield f"{units[0].as_py()!r} in {column.name!r} makes labels of its numbers"
