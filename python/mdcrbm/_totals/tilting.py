"""Exponential tilting: the least change to a pool that gives some statistics their goals.

The multipliers minimise a convex function whose gradient is each statistic less its goal. They are
found by L-BFGS, with one pass over the pool per step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats

MOST_PASSES = 40
LEAST_WEIGHT = 1e-20

# From multipliers to the members' weights, and the statistics summed with those weights.
type Tilt = Callable[[Floats], tuple[Floats, Floats]]


class Point(NamedTuple):
    multipliers: Floats
    member_weights: Floats  # with mean 1
    loss: float
    gradient: Floats


def solve(tilt: Tilt, goal: Floats, variance: Floats, ridge: float, tolerance: float) -> Point:
    """Stop when every statistic is within `tolerance` of its goal, in standard deviations.

    `variance` has one entry per statistic, or is their whole covariance, which saves many passes.
    """

    def evaluate(multipliers: Floats) -> Point:
        weights, sums = tilt(multipliers)
        loss = np.log(weights.mean()) + (multipliers * (ridge * multipliers / 2 - goal)).sum()
        relative = np.maximum(weights / weights.mean(), LEAST_WEIGHT)
        return Point(multipliers, relative, loss, sums / weights.sum() - goal + ridge * multipliers)

    inverse = np.linalg.inv(variance + ridge * np.eye(len(goal))) if variance.ndim == 2 else None
    variance = (variance if inverse is None else variance.diagonal()) + ridge

    def rescaled(gradient: Floats) -> Floats:
        return gradient / variance if inverse is None else inverse @ gradient

    point = evaluate(np.zeros_like(goal))
    changes: list[tuple[Floats, Floats]] = []
    caution = 1.0
    for _ in range(MOST_PASSES):
        if (point.gradient**2 <= tolerance**2 * variance).all():
            break
        step = -_newton_direction(point.gradient, rescaled, changes)
        trial = evaluate(point.multipliers + caution * step / max(np.abs(step).max(), 1))
        moved, turned = trial.multipliers - point.multipliers, trial.gradient - point.gradient
        if (moved * turned).sum() > 0:
            changes.append((moved, turned))
        point, caution = (trial, 1.0) if trial.loss < point.loss else (point, caution / 2)
    return point


def _newton_direction(
    gradient: Floats, rescaled: Callable[[Floats], Floats], changes: list[tuple[Floats, Floats]]
) -> Floats:
    """The two-loop recursion."""
    direction = gradient.copy()
    parts = []
    for moved, turned in reversed(changes):
        parts.append((moved * direction).sum() / (moved * turned).sum())
        direction -= parts[-1] * turned
    direction = rescaled(direction)
    if changes:
        moved, turned = changes[-1]
        direction *= (moved * turned).sum() / (turned * rescaled(turned)).sum()
    else:
        direction /= 2
    for moved, turned in changes:
        direction += moved * (parts.pop() - (turned * direction).sum() / (moved * turned).sum())
    return direction
