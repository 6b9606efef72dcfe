"""Reads control totals, as shares, percentages or numbers of trips, and makes them all shares."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.arrays import sum_by
from .._base.errors import InputError, require_columns
from .._model.fitted import Fitted
from .._model.notes import LENGTH
from .margins import Margin, read_margin
from .tables import Totals, read_tables
from .trips import Trips

ROUNDING = 0.002  # by which numbers of trips may fail to add up
ROUNDED_SHARES = 0.03  # and shares, which are published with few digits
NEARLY_PERCENT = 0.2
EMPTY_CELLS = 0.02  # of all trips, in the cells that a cross table may leave out as empty
PERCENT = 100
CHECKED_ROWS = 20_000  # totals that count each of so many trips cover all


def read_targets(
    fitted: Fitted, targets: Any, threads: int, *, may_be_none: bool
) -> tuple[list[Margin], float]:
    """With those that the model already meets. Also returns the number of trips they imply."""
    if targets is None or isinstance(targets, Mapping):
        given = _by_columns(fitted, targets or {})
    else:
        given = read_tables(fitted, targets, threads)
    if not (given or may_be_none):
        raise InputError("targets must map columns to their totals, as in {'mode': {'bus': 0.2}}.")
    margins = {names: _margin(fitted, names, totals) for names, totals in given.items()}
    trips = Trips(fitted, 0, threads, CHECKED_ROWS)
    total = _make_shares(list(margins.values()), trips, fitted.notes.total_weight)
    for names, totals in _earlier(fitted).items():
        if names not in margins and names[::-1] in margins:
            names, totals = names[::-1], {key[::-1]: goal for key, goal in totals.items()}
        margins[names] = _joined(fitted, names, margins.get(names), totals)
    return list(margins.values()), total


def _by_columns(fitted: Fitted, targets: Mapping[Any, Any]) -> Totals:
    given: Totals = {}
    for name, totals in targets.items():
        names = name if isinstance(name, tuple) else (name,)
        require_columns(names, fitted.index, "targets")
        if len(names) == 2 and hasattr(totals, "columns"):  # as pandas.crosstab gives it
            totals = totals.T.to_dict()
        if not hasattr(totals, "items") or len(totals) == 0:
            raise InputError(f"targets: {name!r} needs a mapping from its labels to their totals.")
        given[names] = {}
        for key, goal in totals.items():
            if len(names) == 2 and hasattr(goal, "items"):
                given[names] |= {(key, other): n for other, n in goal.items() if n == n}
            else:
                given[names][(key,) if len(names) == 1 else key] = goal
    return given


def _margin(fitted: Fitted, names: tuple[str, ...], totals: Mapping[Any, Any]) -> Margin:
    name = names[0] if len(names) == 1 else names
    if not 1 <= len(set(names)) == len(names) <= 2:
        raise InputError(f"targets: totals are by one column or by two, and not by {name!r}.")
    for key, goal in totals.items():
        if not isinstance(key, tuple) or len(key) != len(names):
            raise InputError(f"targets: {name!r} takes pairs of labels, and not {key!r}.")
        if not (isinstance(goal, numbers.Real) and 0 <= float(goal) < math.inf):
            raise InputError(
                f"targets: {name!r} has the total {goal!r} for {', '.join(map(repr, key))}."
            )
    return read_margin([fitted[name] for name in names], totals)


def _make_shares(margins: list[Margin], trips: Trips, total: float) -> float:
    covered = [_covered(margin, trips) for margin in margins]
    # Counting a survey by two columns gives no row for a cell that is empty.
    spare = [EMPTY_CELLS if margin.goals.sum() > 1 else 1e-9 for margin in margins]
    whole = [part > 1 - most for part, most in zip(covered, spare, strict=True)]
    sums: dict[str, float] = {}
    for margin, is_whole in zip(margins, whole, strict=True):
        _refuse_shares_by_row(margin)
        _refuse_shares_of_answers(margin, trips.fitted)
        off = abs(margin.goals.sum() / PERCENT - 1)
        if is_whole and margin.goals.max() > 1 and off > ROUNDED_SHARES:
            if off < NEARLY_PERCENT and total > 10 * PERCENT:
                raise _conflict(margin, margin.goals.sum() / PERCENT)
            sums[_title(margin)] = margin.goals.sum()
    total = float(np.mean(list(sums.values()))) if sums else total
    if any(abs(each - total) > max(ROUNDING * total, 1) for each in sums.values()):
        found = ", ".join(f"{title} to {each:,.10g}" for title, each in sums.items())
        raise InputError(f"The targets conflict, since they add up differently: {found}.")

    for margin, part, is_whole in zip(margins, covered, whole, strict=True):
        given, counted = margin.goals.sum(), margin.goals.max() > 1
        if counted and not is_whole and given <= PERCENT * (1 + ROUNDED_SHARES) < total / 10:
            raise InputError(
                f"targets: {_title(margin)} could be in percent or in trips. "
                "Give shares of at most 1."
            )
        share = given / ((given if is_whole else total) if counted else 1)
        if counted and part > 0.5 and not (is_whole or sums) and abs(share - 1) > ROUNDING:
            raise InputError(
                f"targets: {_title(margin)} leave out cells that hold {1 - part:.0%} of the "
                "model's trips. Give those a total, which may be 0, or give shares of all trips."
            )
        if abs(share - 1) > ROUNDED_SHARES if is_whole else share > 1 + ROUNDING:
            raise _conflict(margin, share)
        margin.goals /= given if is_whole or share > 1 else total if counted else 1
    return total


def _covered(margin: Margin, trips: Trips) -> float:
    """The share of trips that the totals count, if they name every label or band; else 0."""
    classes = [(axis.classify(trips[axis.variable.name]), len(axis.labels)) for axis in margin.axes]
    in_classes = all((each < count).all() for each, count in classes)
    return float(margin.shares(trips).sum()) if in_classes else 0


def _refuse_shares_by_row(margin: Margin) -> None:
    for name, classes in zip(margin.names, margin.cells, strict=True):
        sums = sum_by(classes, margin.goals)
        are_whole = any((abs(sums / one - 1) <= ROUNDED_SHARES).all() for one in (1, PERCENT))
        if are_whole and len(margin.axes) == 2 and len(sums) > 1:
            raise InputError(
                f"targets: {_title(margin)} add up to 100% within each {name!r}. Give shares of "
                "all trips, or numbers of trips."
            )


def _refuse_shares_of_answers(margin: Margin, fitted: Fitted) -> None:
    """To meet them would remove every trip that skips the question."""
    is_whole = any(abs(margin.goals.sum() / one - 1) <= 1e-6 for one in (1, PERCENT))
    for name in filter(fitted.skips, margin.names if is_whole else ()):
        raise InputError(
            f"targets: {_title(margin)} add up to 100%, but {fitted.notes.skips[name]}. Give "
            "shares of all trips, which add up to less, or numbers of trips."
        )


def _title(margin: Margin) -> str:
    return " by ".join(map(repr, margin.names))


def _conflict(margin: Margin, share: float) -> InputError:
    return InputError(
        f"The targets for {_title(margin)} conflict: they add up to {share:.1%} of all trips."
    )


def _earlier(fitted: Fitted) -> Totals:
    totals: Totals = {}
    for names, labels, goal, *_ in fitted.notes.controls:
        if names == LENGTH:
            continue
        names, labels = ((each,) if isinstance(each, str) else each for each in (names, labels))
        totals.setdefault(tuple(names), {})[tuple(labels)] = goal
    return totals


def _joined(
    fitted: Fitted, names: tuple[str, ...], new: Margin | None, earlier: Mapping[Any, float]
) -> Margin:
    """Earlier totals of the same columns stay where the new ones leave room for them."""
    totals = {} if new is None else {tuple(new.labels(i)): g for i, g in enumerate(new.goals)}
    kept = {key: goal for key, goal in earlier.items() if key not in totals}
    if new is not None and max(new.goals.sum(), sum(earlier.values())) > 1 - 1e-9:
        return new
    try:
        margin = _margin(fitted, names, totals | kept)
    except InputError:  # their bands overlap
        if new is None:
            raise
        return new
    if margin.goals.sum() > 1 + ROUNDING:
        conflict = _conflict(margin, margin.goals.sum())
        raise InputError(f"{conflict} Some are from an earlier calibrate.")
    margin.earlier = len(kept)
    return margin
