"""Columns that draw on one list of labels, as the zones of home, origin and destination do."""

import itertools
from collections.abc import Callable

import numpy as np

from .._columns import names
from .profile import Likeness, Profile
from .types import FEW

FEWEST_NAMES = 10  # that two columns would not have in common by chance


def disguised_zones(
    numbered: list[Profile], labelled: list[Profile], columns: list[Profile]
) -> dict[Profile, str]:
    """Of the columns whose own histogram is that of a magnitude, those that others give away."""
    numbered = [
        column
        for column in numbered
        if column.size >= FEWEST_NAMES
        and not column.histogram.is_heaped
        and column.histogram.values[0] >= 0
    ]
    found = {}
    for column in numbered:
        if other := next((c for c in columns if _fixes_as_a_code(column, c)), None):
            found[column] = f"fixes {other.name!r} as a code would"
    for one, other in itertools.combinations(
        [c for c in numbered if c.size > FEW and c.histogram.is_level], 2
    ):
        likeness = Likeness.of(one, other)
        if likeness.meet or (likeness.same and one.histogram.values[0] == 1):
            found |= {
                a: f"holds the same codes as {b.name!r}" for a, b in [(one, other), (other, one)]
            }
    zones = [column for column in labelled if column.size > FEW] + list(found)
    for zone in zones:  # which grows
        for column in [column for column in numbered if column not in found]:
            if _are_as_wide(column, zone) and Likeness.of(column, zone).meet:
                found[column] = f"holds the same codes as {zone.name!r}"
            elif _is_dense(column, 3) and column.size < zone.size and zone.fixes(column):
                found[column] = f"numbers the districts of {zone.name!r}"
            zones += [column] * (column in found)
    return found


def _is_dense(column: Profile, spread: float) -> bool:
    return bool(np.ptp(column.histogram.values) < spread * column.size)


def _fixes_as_a_code(column: Profile, other: Profile) -> bool:
    if column.size <= FEW or not (
        2 < other.size < column.size and column.fixes(other) and column.scatters(other)
    ):
        return False
    # A respondent's own number, such as an income, fixes all their traits.
    return _is_dense(column, 10) and float(column.is_unbroken[column.counts > 1].mean()) < 0.7


def _are_as_wide(one: Profile, other: Profile) -> bool:
    """Zones 1 to 400 are not districts 1 to 60."""
    if np.isnan(one.numbers).mean() > 0.5 or np.isnan(other.numbers).mean() > 0.5:
        return False
    low, high = sorted(column.histogram.values[-1] for column in (one, other))
    return bool(high <= 1.5 * low)


def shared_labels(columns: list[Profile], is_free: Callable[[Profile], bool]) -> dict[str, str]:
    """For each free column that shares labels, the one column that its whole family names."""
    roots: dict[Profile, Profile] = {}
    pairs = [
        pair
        for pair in itertools.combinations(columns, 2)
        if pair[0].values.type == pair[1].values.type and is_free(pair[1])
    ]
    # Origin and destination come first, so that one names the other.
    for one, other in sorted(pairs, key=lambda pair: not _are_ends(*pair)):
        joining, root = (other, one) if one in roots or other not in roots else (one, other)
        if joining not in roots and is_free(joining) and _are_alike(one, other):
            roots[joining] = roots.setdefault(root, root)
    return {column.name: root.name for column, root in roots.items() if column is not root}


def _are_ends(one: Profile, other: Profile) -> bool:
    return names.are_two_ends(one.name, other.name)


def _are_alike(one: Profile, other: Profile) -> bool:
    smaller, larger = sorted([one.size, other.size])
    if larger > 2 and _are_ends(one, other):
        return Likeness.of(one, other).nested
    if smaller < FEWEST_NAMES:
        return False
    if np.isnan(one.numbers).mean() > 0.5:
        return Likeness.of(one, other).nested
    if smaller <= FEW or not _are_as_wide(one, other):
        return False
    likeness = Likeness.of(one, other)
    return likeness.same or likeness.meet
