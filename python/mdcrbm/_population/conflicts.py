"""Naming the controls that cannot all be met, and why."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Flags, Floats
from .._base.errors import listing
from .controls import Controls, Demand, Goal

EXACT = 1e-7  # the share of a control that others may leave unexplained and still add up to it
ROUNDING = 0.5  # what each published count may be off by
# A control is named, though no reason is found, if its misses add up to this share of it.
FAR = 0.05

type Reason = tuple[Sequence[int], str]  # the goals that it accounts for, and a sentence


def find_conflicts(demand: Demand, amounts: Any, reached: list[Floats]) -> list[str]:
    """`amounts` is what each candidate adds to each goal. Rounding is no conflict."""
    goals, amounts = demand.goals, amounts.astype(np.float64).tocsc()
    products = (amounts.T @ amounts).toarray()
    reasons = list(_beyond_reach(demand, amounts))
    named = {i for own, _ in reasons for i in own}
    rest = [i for i in range(len(goals)) if i not in named and products[i, i] > 0]
    reasons += _broken_sums(goals, products, rest)
    reasons += _parts_above_wholes(goals, amounts, products, rest[1:])
    named = {i for own, _ in reasons for i in own}
    far = [
        goal.control.name
        for i, goal in enumerate(goals)
        if i not in named and _is_far(goal.control.targets, reached[i])
    ]
    if far:
        reasons.append(((), f"{listing(far)} could not be met together with the other controls."))
    return [sentence for _, sentence in reasons]


def _is_far(targets: Floats, reached: Floats) -> bool:
    return bool(np.nansum(np.maximum(abs(reached - targets) - 1, 0)) > FAR * np.nansum(targets))


def _beyond_reach(demand: Demand, amounts: Any) -> Iterator[Reason]:
    most = amounts.max(axis=0).toarray().ravel()
    for i, goal in enumerate(demand.goals[1:], 1):
        name, targets = goal.control.name, goal.control.targets
        households = goal.by_area(demand.households.astype(float))
        slack = 2 * ROUNDING if most[i] > 0 else 0
        if not (over := targets > most[i] * households + slack).any():
            continue
        if most[i] <= 0:
            formula = goal.control.formula.text
            yield [i], f"No household can meet {name!r}: the model draws none with {formula!r}."
        else:
            area, where = _worst(goal.level, over, targets - most[i] * households)
            figures = f"{targets[area]:,.0f} from {households[area]:,.0f} households"
            yield [i], f"{name!r} asks for more than the households can hold: {figures} {where}."


class _Terms(NamedTuple):
    """Several goals' targets, added up to areas in which all of theirs lie."""

    level: Controls | None  # None for the region
    targets: Floats  # goals x areas
    slack: Floats  # by area, for rounding


def _together(goals: list[Goal]) -> _Terms:
    widest = min(goals, key=lambda goal: len(goal.level.areas))
    level: Controls | None = widest.level
    parents = [np.full(len(goal.level.areas), -1) for goal in goals]
    for goal, parent in zip(goals, parents, strict=True):
        parent[goal.area_of] = widest.area_of
        if (parent[goal.area_of] != widest.area_of).any():
            level = None
    areas = 1 if level is None else len(level.areas)
    targets, cells = np.zeros((len(goals), areas)), np.zeros(areas)
    for row, goal, parent in zip(targets, goals, parents, strict=True):
        into = parent[parent >= 0] * (level is not None)
        row += np.bincount(into, goal.control.targets[parent >= 0], areas)
        cells += np.bincount(into, minlength=areas)
    # Errors of rounding mostly cancel, so many cells do not earn half a unit each.
    return _Terms(level, targets, ROUNDING * np.minimum(cells, 3 * np.sqrt(cells)))


def _broken_sums(goals: list[Goal], products: Floats, usable: list[int]) -> Iterator[Reason]:
    """Where every household makes some controls add up to another, and the targets do not."""
    scale = np.sqrt(np.diag(products).clip(1e-30))
    cosines = products / np.outer(scale, scale)
    basis: list[int] = []
    inverse = np.zeros((0, 0))  # of the basis's cosines
    for i in usable:
        factors = inverse @ cosines[basis, i]
        if (left := 1 - factors @ cosines[basis, i]) > EXACT:
            edge = np.append(-factors, 1)
            inverse = np.pad(inverse, (0, 1)) + np.outer(edge, edge) / left
            basis.append(i)
            continue
        factors = np.append(-factors * scale[i] / scale[basis], 1).round(4)
        own, factors = np.array([*basis, i])[factors != 0].tolist(), factors[factors != 0]
        terms = _together([goals[j] for j in own])
        gap = np.abs(factors @ terms.targets)
        if (broken := gap > terms.slack * np.abs(factors).max()).any():
            area, where = _worst(terms.level, broken, gap)
            names = [goals[j].control.name for j in own]
            (more, high), (less, low) = (
                (_sum_of(names, side), side @ terms.targets[:, area])
                for side in (factors.clip(0), (-factors).clip(0))
            )
            yield own, f"{more} must equal {less}, but is {high:,.0f} against {low:,.0f} {where}."


def _sum_of(names: list[str], factors: Floats) -> str:
    terms = zip(names, factors, strict=True)
    return " + ".join(name if f == 1 else f"{f:g} * {name}" for name, f in terms if f) or "0"


def _parts_above_wholes(
    goals: list[Goal], amounts: Any, products: Floats, usable: list[int]
) -> Iterator[Reason]:
    own = np.diag(products)[usable]
    shared = products[np.ix_(usable, usable)]
    # No household adds more to a part than to its whole, which these products can rule out.
    for part, whole in np.array(usable)[
        np.argwhere((shared >= own[:, None]) & (own[:, None] < own))
    ]:
        terms = _together([goals[part], goals[whole]])
        gap = terms.targets[0] - terms.targets[1]
        if (broken := gap > terms.slack).any() and (
            amounts[:, [part]] - amounts[:, [whole]]
        ).max() <= 0:
            area, where = _worst(terms.level, broken, gap)
            figures = " against ".join(f"{each:,.0f}" for each in terms.targets[:, area])
            names = " cannot exceed ".join(goals[i].control.name for i in (part, whole))
            yield (int(part), int(whole)), f"{names}, but is {figures} {where}."


def _worst(level: Controls | None, broken: Flags, gap: Floats) -> tuple[int, str]:
    area, others = int(np.where(broken, gap, 0).argmax()), broken.sum() - 1
    place = "the region" if level is None else level.place(area)
    return area, f"in {place}" + (f", and likewise in {others:,} more" if others else "")
