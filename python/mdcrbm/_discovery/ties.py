"""Finds columns that fix each other in part, and gathers them into blocks.

Their rows lie on islands, which a change of one column cannot leave. So a block is modelled as
one column of its joint states.
"""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._base.arrays import Flags, Floats, Indices, distinct
from .._columns.links import EQUAL, INNER
from .._columns.numbers import Numbers
from .draft import Draft, spread_rows

UNKNOWN = -3  # among a member's entries

MOST_LABELS = 32  # of a column that enters whole, unless a link needs it to
COMMON = 0.05  # a value of a number that may be tied by itself
SEARCHED_ROWS = 30_000
SEARCHED_PRODUCTS = 2e10
# A cell is void if it has this share of the rows that independent columns would give it, or less.
VOID = 0.03
FEWEST_EXPECTED = 10
LEAST_VOID = 0.04  # the share of rows that independent columns would put in void cells
SURE = 4  # standard errors
ISLAND = 0.8
ISLAND_PRIORITY = 0.3
WORTH = 0.015  # the rows whose combination may go unlisted, for each that is kept out of a void
MOST_STATES = 400
MOST_UNSEEN = 0.01  # the share of rows whose combination no other group has


@dataclasses.dataclass(frozen=True, eq=False)
class Member:
    """A column as a block sees it. Some of its states may be left to an inner column."""

    draft: Draft
    listed: Flags  # by state
    skipped: Flags | None = None  # by studied row
    equal: Draft | None = None
    is_source: bool = False  # of a lookup, which then needs all its states

    @property
    def name(self) -> str:
        return self.draft.name

    @functools.cached_property
    def entries(self) -> Indices:
        """By studied row, as in a lookup."""
        states = self.draft.states
        entries = np.where(self.listed[states], states, INNER)
        if self.equal is not None:
            entries[(entries == INNER) & (self.draft.numbers == self.equal.numbers)] = EQUAL
        entries[states < 0] = UNKNOWN
        return (
            entries if self.skipped is None else np.where(self.skipped, len(self.listed), entries)
        )

    @functools.cached_property
    def classes(self) -> Indices:
        """The entries numbered from 0, and -1 where unknown."""
        shifted = self.entries - UNKNOWN
        present = np.bincount(shifted) > 0
        present[0] = True
        return (present.cumsum() - 2)[shifted]

    def by_state(self, state: int) -> "Member":
        return dataclasses.replace(self, listed=np.arange(len(self.listed)) == state)

    def whole(self) -> "Member":
        return dataclasses.replace(self, listed=np.ones_like(self.listed), equal=None)


def member_of(draft: Draft, others: Sequence[Draft]) -> Member:
    """Few labels or values enter whole. Of a number with more, only codes and common values do."""
    variable = draft.variable
    if not isinstance(variable, Numbers):
        is_zone = variable.states > 21 and bool(draft.other_labels)
        return Member(
            draft, np.full(variable.states, variable.states <= MOST_LABELS and not is_zone)
        )
    codec = variable.codec
    if variable.outcomes() is not None and variable.states <= MOST_LABELS / 2:
        return Member(draft, np.ones(variable.states, bool))
    is_value = (np.bincount(codec.state) == 1) & (
        np.bincount(codec.state, codec.high > codec.low) == 0
    )
    shares = (
        np.bincount(draft.states + 1, minlength=variable.states + 1)[1:] / (draft.states >= 0).sum()
    )
    listed = np.append(
        is_value & (shares[: variable.magnitudes] >= COMMON), np.ones(len(codec.codes), bool)
    )
    if (equal := _often_equal(draft, listed, others)) is not None:
        listed[: variable.magnitudes] &= codec.centres == 0
    return Member(draft, listed, equal=equal)


def _often_equal(draft: Draft, listed: Flags, others: Sequence[Draft]) -> Draft | None:
    """Of two such numbers, the one with more listed values or empty cells copies the other."""

    def plainness(each: Draft) -> float:
        assert isinstance(each.variable, Numbers)
        special = (
            (each.states < 0) | (each.states >= each.variable.magnitudes) | (each.numbers == 0)
        )
        return 1 - special.mean()

    rows = np.flatnonzero(~listed[draft.states] & (draft.states >= 0))
    rows = rows[:: len(rows) // 1000 + 1]
    own, after = draft.numbers[rows], False
    for other in others if len(rows) >= 2 * FEWEST_EXPECTED else ():
        after |= other is draft
        theirs = other.numbers[rows]
        by_chance = (own == np.roll(theirs, len(rows) // 2)).mean()
        is_often = other is not draft and (own == theirs).mean() >= COMMON + 5 * by_chance
        if is_often and (plainness(other), not after) > (plainness(draft), after):
            return other
    return None


def combined(columns: Iterable[Indices]) -> Indices:
    """Numbers the combinations from 0. A row with an unknown cell has -1."""
    first, *others = columns
    for classes in others:
        joint = np.where((first < 0) | (classes < 0), -1, first * (classes.max() + 1) + classes)
        first = np.unique(np.append(joint, -1), return_inverse=True)[1][:-1] - 1
    return first


def reporting(combinations: Indices, groups: Indices) -> Indices:
    """How many groups have each combination."""
    size = int(combinations.max()) + 1
    pairs = distinct((groups * size + combinations)[combinations >= 0])
    return np.bincount(pairs % max(size, 1), minlength=size)


class Tying:
    """`members` may be replaced by other views of the same columns."""

    def __init__(self, members: dict[str, Member], groups: Indices) -> None:
        self.members = members
        self.block_of = {name: [name] for name in members}
        # With so few groups no combination could be shared widely, so rows stand in for them.
        self.groups = groups if len(distinct(groups)) >= 20 else np.arange(len(groups))

    @property
    def blocks(self) -> list[list[Member]]:
        unique = {id(block): block for block in self.block_of.values()}.values()
        return [
            [member for name, member in self.members.items() if name in block] for block in unique
        ]

    def join(self, names: Iterable[str]) -> None:
        block = list(dict.fromkeys(other for name in names for other in self.block_of[name]))
        self.block_of.update(dict.fromkeys(block, block))

    def _size(self, members: Iterable[Member]) -> tuple[float, float]:
        """The combinations that would be listed, and the share of rows that have another."""
        joint = combined(member.classes for member in members)
        groups, known = reporting(joint, self.groups), joint[joint >= 0]
        return int((groups > 1).sum()), (groups[known] == 1).mean() if len(known) else np.inf

    def join_if_compact(self, *members: Member, strength: float = 1) -> bool:
        """Only if few combinations would be listed, and few that occur would be lost by it."""
        names = dict.fromkeys(name for member in members for name in self.block_of[member.name])
        changed = {member.name: member for member in members}
        states, unseen = self._size((self.members | changed)[name] for name in names)
        blocks = ([self.members[name] for name in self.block_of[m.name]] for m in members)
        before = np.max(
            [(0, 0), *(self._size(block) for block in blocks if len(block) > 1)], axis=0
        )
        # A block that skipped questions have made large may still take what adds nothing.
        most_states, most_unseen = np.maximum(1.1 * before, (MOST_STATES, MOST_UNSEEN))
        if states > most_states or unseen > min(
            most_unseen, before[1] + WORTH * (strength + LEAST_VOID)
        ):
            return False
        self.members |= changed
        self.join(names)
        return True

    def find(self) -> None:
        members = [member for member in self.members.values() if member.classes.max() > 0]
        for names, entries, strength in _tied_pairs(members, self.groups):
            pair = [self.members[name] for name in names]
            if self.block_of[names[0]] is not self.block_of[names[1]]:
                views = [pair, *self._split(pair, entries), *self._split(pair[::-1], entries[::-1])]
                any(self.join_if_compact(*view, strength=strength) for view in views)

    def _split(self, pair: Sequence[Member], entries: Sequence[int]) -> Iterator[list[Member]]:
        """A column that is tied by one label, such as "not asked", may enter by that alone."""
        alone, other = pair
        is_whole = alone.listed.all() and alone.skipped is None and alone.classes.max() > 1
        if is_whole and len(self.block_of[alone.name]) == 1 and not alone.is_source:
            yield [alone.by_state(entries[0]), other]


def _tied_pairs(
    members: Sequence[Member], groups: Indices
) -> Iterator[tuple[tuple[str, str], tuple[int, int], float]]:
    """The most tightly tied first, each with the entry by which either is tied most."""
    if len(members) < 2:
        return
    sizes = np.array([member.classes.max() + 1 for member in members])
    first, column = np.cumsum(sizes) - sizes, np.arange(len(members)).repeat(sizes)
    wanted = np.clip(SEARCHED_PRODUCTS / sizes.sum() ** 2, 1000, SEARCHED_ROWS)
    rows = spread_rows(len(groups), int(wanted))
    marks = np.zeros((len(rows), sizes.sum()), np.float32)
    repeats = np.ones(len(members))  # rows for each group that has a class
    for i, member in enumerate(members):
        classes = member.classes[rows]
        marks[np.flatnonzero(classes >= 0), first[i] + classes[classes >= 0]] = 1
        repeats[i] = (classes >= 0).sum() / max(int(reporting(classes, groups[rows]).sum()), 1)
    counts = marks.T @ marks
    margins = np.add.reduceat(counts, first, axis=1)  # among the rows that the other column has
    totals = np.add.reduceat(margins, first).clip(1)
    expected = margins[:, column] * margins[:, column].T / totals[np.ix_(column, column)]
    alike = np.minimum.outer(repeats, repeats)

    def by_pair(cells: Floats) -> Floats:
        return np.add.reduceat(np.add.reduceat(cells, first, axis=1), first)

    chance = np.exp(-expected / alike[np.ix_(column, column)])  # that a cell is empty
    void = expected * ((counts <= VOID * expected) - chance)
    excess, noise = by_pair(void), np.sqrt(by_pair(expected**2 * chance * (1 - chance)))
    # The squared canonical correlations. One near 1 is an island, however few its rows.
    islands = by_pair(counts**2 / expected.clip(1e-9)) / totals - 1 >= ISLAND
    strength = excess / totals
    is_sure = excess >= FEWEST_EXPECTED * alike + SURE * noise
    pairs = np.argwhere(np.triu(is_sure & ((strength >= LEAST_VOID) | islands), 1))

    def entry(own: int, other: int) -> int:
        chosen = void[np.ix_(column == own, column == other)].sum(axis=1).argmax()
        return int(members[own].entries[(members[own].classes == chosen).argmax()])

    priority = strength + ISLAND_PRIORITY * islands
    for i, j in pairs[np.argsort(-priority[tuple(pairs.T)], kind="stable")]:
        yield (members[i].name, members[j].name), (entry(i, j), entry(j, i)), strength[i, j]


def fixed_by_two(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, Draft, Draft]]:
    """Columns that two others fix and neither does alone, after those two."""
    if len(drafts) < 3:
        return
    cells = np.array([draft.states for draft in drafts])
    # Pairs of rows that agree in two columns and not in a third rule the three out.
    pairs = int(np.clip(SEARCHED_PRODUCTS / len(drafts) ** 3, 1000, 20_000))
    one, other = (
        cells[:, rows]
        for rows in np.random.default_rng(0).integers(cells.shape[1], size=(2, pairs))
    )
    agree: Floats = ((one == other) & (one >= 0)).astype(np.float32)
    for third, draft in enumerate(drafts):
        known = (one[third] >= 0) & (other[third] >= 0)
        differs = known & (one[third] != other[third])
        against, both = (agree[:, rows] @ agree[:, rows].T for rows in (differs, known))
        expected = both * differs.sum() / max(known.sum(), 1)
        fixes = (expected >= FEWEST_EXPECTED) & (against <= VOID * expected)
        fixes &= ~np.logical_or.outer(fixes.diagonal(), fixes.diagonal())
        fixes[third] = fixes[:, third] = False
        for i, j in np.argwhere(np.triu(fixes, 1))[:1].tolist():
            yield drafts[i], drafts[j], draft
