"""Finds the columns that tell households, people or rows apart, whatever they are called.

A *key* has a value for each respondent. Its rows lie together or share the respondent's traits,
and where a table has several, they nest. A zone may do one of these things too, but it has many
rows, and turns up in other columns.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from .._base.arrays import Indices
from .._columns import names
from .._columns.binning import SHARED_BY
from .._frames.arrow import is_number
from .free_text import ADDRESS, CONTACT, are_sentences, is_worded, share_matching
from .profile import NEARLY_ALL, Likeness, Profile, glance
from .types import FEW

ID_ROWS = 10  # in a shorter table, any column may be distinct by chance
FEWEST_KEYS = 20
DIARY = 40  # rows of one respondent; more need more evidence
MOST = 0.9
UNIX_TIME = (1e9, 2e9)


def is_named_as_id(column: Profile) -> bool:
    if is_number(column.type) and not column.is_whole:
        return False
    if column.is_named(names.ROW_LABEL):
        return column.size > FEW or column.size == column.filled >= ID_ROWS
    if column.is_text and column.size > FEW and column.is_named(names.PERSONAL):
        return True
    if not column.is_named(names.ID) or column.is_named(names.LABEL):
        return False
    # An id of something else, such as `vendor_id`, is a label if it has few values.
    return column.is_named(names.UNIT_NAME) or column.size > min(FEW, column.filled / 2)


class Respondents:
    def __init__(
        self, columns: list[Profile], suspects: list[Profile], given: Profile | None
    ) -> None:
        """`suspects` are those of the columns that are not yet known to be something else."""
        self.columns, self.suspects, self.given = columns, suspects, given
        many = [column for column in suspects if _has_groups(column)]
        self.keys = [c for c in many if is_named_as_id(c) and c.is_named(names.RESPONDENT)]
        many = [c for c in many if c not in self.keys and (c.is_text or _could_number(c))]
        self.keys += [column for column in many if self._is_key_in_order(column)]
        sure = [*self.keys, *filter(None, [given])]
        # Where respondents' rows lie together, a column whose rows do not is no key.
        if not any(_is_in_order(key) for key in sure):
            self.keys += [c for c in many if c not in self.keys and self._is_key_apart(c, sure)]

    @cached_property
    def group(self) -> Profile | None:
        """The household rather than the person. A home's coordinates will do, if nothing else."""
        if self.given is not None:
            return self.given
        rows = max((column.filled for column in self.columns), default=0)
        keys = [key for key in self.keys if key.filled > rows / 2] or [
            column for column in self.columns if self._is_trait(column) and column.filled > rows / 2
        ]
        return min(keys, key=lambda key: (key.size, key.is_text), default=None)

    @cached_property
    def owners(self) -> Indices | None:
        """For each row, its group."""
        if self.group is None:
            return None
        cells = self.group.cells
        return np.where(cells < 0, self.group.size + np.arange(len(cells)), cells)

    def holders(self, column: Profile) -> Indices:
        """How many respondents report each value."""
        if self.owners is not None and self.group is not None and self.group.size >= FEWEST_KEYS:
            return column.holders(self.owners)
        # Beside a placeholder, a short run of rows is what one respondent said on each trip.
        rows = len(column.cells)
        if column.is_text and max(int(column.counts.max()), rows - column.filled) > max(
            rows / 4, DIARY
        ):
            return np.where(column.is_unbroken & (column.counts <= DIARY), 1, column.counts)
        return column.counts

    def objection(self, column: Profile) -> str | None:
        """Why it must not be modelled, if it identifies."""
        if is_named_as_id(column) or column in self.keys:
            return "looks like an id"
        if column.is_text:
            if column.filled >= ID_ROWS and column.size > MOST * column.filled:
                return "has another text on nearly every row, like an id"
            return "tells respondents apart, like a name" if self._is_personal(column) else None
        if not column.is_whole or column.size < 2 or column.is_named(names.LABEL):
            return None
        if _numbers_rows(column):
            return "numbers the rows, like an id"
        if column.size >= FEWEST_KEYS and column.histogram.is_long and _could_number(column):
            is_lone = np.mean(self.holders(column) == 1) > MOST
            low, high = column.histogram.values[[0, -1]]
            if is_lone and not UNIX_TIME[0] <= low <= high < UNIX_TIME[1]:
                return "tells respondents apart, like an id"
        return None

    def counters(self, ids: list[Profile], others: Iterable[Profile]) -> list[Profile]:
        """Those that number the people of a household, or that a longer id spells out."""
        spelled = [column for column in ids if column.size >= FEWEST_KEYS]
        return [
            column
            for column in others
            if _is_ordinal_number(column)
            and not column.is_named(names.MAGNITUDE)
            and not (self.group and self.group.fixes(column))
            and (self._numbers_members(column) or any(_spells(key, column) for key in spelled))
        ]

    def _is_key_in_order(self, column: Profile) -> bool:
        if not _is_in_order(column) or column.is_named(names.LABEL):
            return False
        if column.crowd <= DIARY:
            is_plain = column.is_text or column.histogram.is_long or _is_even(column)
            found = is_plain or self._traits(column) > 0
        else:
            found = (
                float(np.mean(column.counts == np.median(column.counts))) > MOST
                or self._traits(column) > 2
            )
        return found and not self._has_partner(column)

    def _is_key_apart(self, column: Profile, keys: list[Profile]) -> bool:
        """In a table that is sorted by something else."""
        if column.is_named(names.LABEL) or not _is_even(column):
            return False
        if not all(column.fixes(key) or key.fixes(column) for key in keys):
            return False
        is_plain = is_worded(column.values) if column.is_text else column.histogram.is_long
        if column.crowd <= DIARY:
            found = (is_plain and column.size > 2 * FEW) or self._traits(column) > 1
        else:
            found = self._traits(column) > 2 - is_plain
        return found and not self._has_partner(column)

    def _is_trait(self, column: Profile) -> bool:
        """A number that each respondent has, and hardly shares."""
        if not is_number(column.type) or column.size <= FEW or not _has_groups(column):
            return False
        if column.crowd > DIARY:
            return False
        if _is_in_order(column):
            steps = np.diff(column.numbers)
            found = bool(steps.min() < 0 < steps.max())  # or else the table is sorted by it
        else:
            found = not column.is_whole and self._traits(column) > 1
        # A zone's coordinates belong to the zone.
        return found and not any(
            zone.size >= column.size and zone.fixes(column) and self._has_partner(zone)
            for zone in self.columns
        )

    def _is_personal(self, column: Profile) -> bool:
        if column.size < 2:
            return False
        if share_matching(column.values, CONTACT) > 0.5:
            return True
        has_list = np.count_nonzero(column.counts > DIARY) > 1  # beside which answers were written
        if (column.size >= FEWEST_KEYS and share_matching(column.values, ADDRESS) > 0.5) or (
            column.size > 2 * FEW and not has_list and are_sentences(column.values)
        ):
            if self.group is None and not self._has_partner(column):
                return _is_even(column) or np.median(column.counts).item() < DIARY
            return bool(np.median(self.holders(column)) < SHARED_BY)
        keys = [*self.keys, *filter(None, [self.given])]
        keys += [c for c in self.suspects if c.size >= 5 and c.is_named(names.RESPONDENT)]
        is_place = column.is_named(names.LABEL)
        for key in keys:
            if column is not key and max(5, key.size / 3) <= column.size and _is_of(column, key):
                worded, own = is_worded(column.values), column.size > MOST * key.size
                if (worded and own) or (
                    (own or (worded and column.size >= FEWEST_KEYS))
                    and not is_place
                    and not self._has_partner(column)
                ):
                    return True
        return False

    def _traits(self, column: Profile) -> int:
        """How many coarse columns it fixes, apart from those that nest as districts do."""
        fixed = [c for c in self.columns if 1 < c.size <= column.size / 4 and column.fixes(c)]
        traits: list[Profile] = []
        for other in sorted(fixed, key=lambda other: -other.size):
            if column.scatters(other) and not any(_nests(other, trait) for trait in traits):
                traits.append(other)
            if len(traits) > 2:
                break
        return len(traits)

    def _has_partner(self, column: Profile) -> bool:
        """As an origin has in the destination."""
        for other in self.columns:
            if column.size / 3 < other.size < 3 * column.size and not _is_in_order(other):
                likeness = Likeness.of(column, other)
                if (likeness.same or likeness.meet) and not column.fixes(other):
                    return True
        return False

    def _numbers_members(self, column: Profile) -> bool:
        """It starts low in each household, and stays for some rows before it rises."""
        if self.group is None or not _is_in_order(self.group):
            return False
        numbers = np.append(column.numbers, np.nan)[column.cells]
        steps = np.diff(numbers)[np.diff(self.group.cells) == 0]
        rises, stays = np.count_nonzero(steps > 0), np.count_nonzero(steps == 0)
        return bool(FEWEST_KEYS <= rises <= stays and rises + stays == len(steps))


def _has_groups(column: Profile) -> bool:
    """Many values, some of which repeat. One may be a placeholder."""
    if column.size < FEWEST_KEYS or np.count_nonzero(column.counts > 1) < ID_ROWS:
        return False
    return bool(column.counts.max() < max(column.filled / 5, 2) or is_named_as_id(column)) and bool(
        np.sort(column.counts)[-2] < column.filled / 8
    )


def _is_in_order(column: Profile) -> bool:
    repeated = column.counts > 1
    return bool(repeated.any() and column.is_unbroken[repeated].mean() > MOST)


def _is_even(column: Profile) -> bool:
    """Zones differ in size far more than diaries do."""
    return column.crowd < 2 * column.filled / column.size


def _could_number(column: Profile) -> bool:
    if not column.is_whole or column.is_named(names.MAGNITUDE) or column.is_named(names.POSITION):
        return False
    histogram = column.histogram
    return histogram.is_long or (histogram.is_flat and not histogram.is_heaped)


def _numbers_rows(column: Profile) -> bool:
    if not column.size == column.filled >= ID_ROWS or column.is_named(names.MAGNITUDE):
        return False
    values = column.histogram.values
    in_sequence = np.ptp(values) < 2 * len(values) or (np.diff(column.numbers) > 0).all()
    # Measurements that lay so close together would repeat.
    is_dense = np.count_nonzero(np.diff(values) == 1) > 5 * ID_ROWS and column.histogram.is_flat
    return bool(in_sequence or is_dense)


def _is_of(column: Profile, key: Profile) -> bool:
    """Whether each respondent has one value."""
    first, last = key.pairs
    return len(first) > 2 and bool(np.mean(column.cells[first] == column.cells[last]) > MOST)


def _nests(coarse: Profile, fine: Profile) -> bool:
    rows = glance(len(fine.cells))
    rows = rows[fine.cells[rows] >= 0]
    return fine.fixes(coarse, (fine.spans[0][fine.cells[rows]], rows))


def _is_ordinal_number(column: Profile) -> bool:
    if not 1 < column.size <= 2 * FEW or np.isnan(column.numbers).any():
        return False
    return not (column.numbers % 1).any() and column.histogram.is_ordinal_number


def _spells(key: Profile, column: Profile) -> bool:
    """Whether some digits near the end of the key are the column's number."""
    rows = np.flatnonzero(key.cells >= 0)
    rows = rows[np.append(column.numbers, 0)[column.cells[rows]] > 0]
    rows = rows[glance(len(rows))]
    numbers = column.numbers[column.cells[rows]]
    if np.count_nonzero(numbers > 1) < ID_ROWS:
        return False
    text = key.values.take(key.cells[rows]).cast("string")
    digits = (numbers % 10).astype(int).astype(str)
    for place in range(1, 8):
        found = pc.utf8_slice_codeunits(pc.utf8_reverse(text), place - 1, place).to_numpy(False)
        if np.mean(found == digits) > NEARLY_ALL:
            return True
    return False
