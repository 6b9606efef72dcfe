"""Finds numbers that another nearly fixes, and numbers that another bounds."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._columns.numbers import Numbers
from .draft import Draft, spread_rows
from .formulas import FEWEST_ROWS, SEARCHED_ROWS, is_dated, magnitudes
from .types import FEW

# The spread of a ratio or a difference, over that of the number itself.
MOST_SPREAD = 0.45
MOST_HEAPED = 0.1
NEAR = 0.1  # of the larger number, or of the usual gap between two dates
FEWEST_NEAR = 0.01


class Follower(NamedTuple):
    column: str
    base: str
    kind: Literal["sum", "product"]
    spread: float


def spread_of(values: Floats) -> Floats:
    """Of each row, as between its tenth and its ninetieth percentile. NaN if few are known."""
    ordered = np.sort(values, axis=-1)
    known = np.isfinite(ordered).sum(axis=-1, keepdims=True)
    low, high = (np.take_along_axis(ordered, known * tenths // 10, -1) for tenths in (1, 9))
    return np.where(known >= FEWEST_ROWS, high - low, np.nan)[..., 0]


def is_smooth(draft: Draft) -> bool:
    """Whether it has no heaps, which computing it from another would lose."""
    variable = draft.variable
    assert isinstance(variable, Numbers)
    if variable.column.units:
        return False
    states = draft.states[(draft.states >= 0) & (draft.states < variable.magnitudes)]
    heaped = (states >= variable.codec.ladder).mean() > MOST_HEAPED
    return is_dated(draft) or (
        variable.codec.low.size > FEW / 2 and not heaped and not _is_coarse(draft)
    )


def _is_coarse(draft: Draft) -> bool:
    return len(np.unique(draft.numbers[: 10 * SEARCHED_ROWS])) <= FEW


def _searched(drafts: Sequence[Draft], rows: int = 2 * SEARCHED_ROWS) -> Floats:
    chosen = spread_rows(len(drafts[0].numbers), rows)
    return np.array([magnitudes(draft)[chosen] for draft in drafts])


def followers(drafts: Sequence[Draft], in_links: Collection[str]) -> Iterator[Follower]:
    """Those of the best base come first, and of those the closest.

    The best is in no other link, and has the most followers.
    """
    if len(drafts := [draft for draft in drafts if is_smooth(draft)]) < 2:
        return
    values, dated = _searched(drafts), np.array([is_dated(draft) for draft in drafts])
    logs = np.log(np.where((values > 0) & ~dated[:, None], values, np.nan))
    positive = np.array([not (magnitudes(draft) <= 0).mean() > 0.002 for draft in drafts])
    unsigned = np.array([not (magnitudes(draft) < 0).any() for draft in drafts])
    with np.errstate(invalid="ignore", divide="ignore"):
        # By base and then follower.
        differences, ratios = (
            np.nan_to_num([spread_of(each - row) / spread_of(each) for row in each], nan=np.inf)
            for each in (values, logs)
        )
    differences[dated[:, None] != dated] = np.inf
    ratios[~positive[:, None] | ~unsigned] = np.inf
    # A gap that grows with the numbers looks smaller beside a long tail than it is.
    spreads = np.minimum(2 * differences, ratios) + np.diag(np.full(len(drafts), np.inf))
    spreads[np.ix_(dated, dated)] /= 2
    close = spreads <= MOST_SPREAD
    totals = np.where(close, spreads, 0).sum(axis=1).round(1)
    means = np.where(
        dated, np.nan_to_num(values).sum(axis=1) / np.isfinite(values).sum(axis=1).clip(1), 0
    )  # an end follows its start
    for base in np.lexsort(
        (totals, means, -close.sum(axis=1), np.array([d.name in in_links for d in drafts]))
    ).tolist():
        for other in np.argsort(spreads[base])[: close[base].sum()].tolist():
            kind: Literal["sum", "product"]
            kind = "product" if ratios[base, other] <= spreads[base, other] else "sum"
            yield Follower(drafts[other].name, drafts[base].name, kind, spreads[base, other])


def bounded(drafts: Sequence[Draft]) -> Iterator[tuple[str, str]]:
    """Pairs of which the first is never above the second, though it often comes near."""
    values = _searched(drafts, SEARCHED_ROWS) if drafts else np.zeros(0)
    for lower, row in zip(drafts, values, strict=True):
        never = ~(row > values).any(axis=1)
        by_chance = (np.roll(row, len(row) // 2) > values).sum(axis=1) >= FEWEST_ROWS
        for upper in (drafts[i] for i in np.flatnonzero(never & by_chance).tolist()):
            low, high = magnitudes(lower), magnitudes(upper)
            gaps = high - low
            if not (gaps > 0).any() or (gaps < 0).any() or is_dated(lower) != is_dated(upper):
                continue
            scale = np.nanmean(gaps) if is_dated(lower) else np.abs(high)
            if (gaps < NEAR * scale).sum() >= FEWEST_NEAR * np.isfinite(gaps).sum():
                yield lower.name, upper.name
