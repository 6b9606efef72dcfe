"""The sparsity penalty on the weights: each of its terms, and the reason for it.

A row of weights is pulled towards 0 in proportion to the standard error of its gradient, so that
a rare zone and a common mode are judged alike.
"""

import math

import numpy as np

from .._base.arrays import Floats, sum_by
from .._columns.basis import Basis
from .._columns.joint import Joint
from .dataset import Dataset, design_effect

STRENGTH = 0.2  # in standard errors
# The more columns, the better they single out a row, and the sooner a fit learns it by heart.
WIDE = 14
# A feature that few rows have counts as if so many more had it, or it would learn them by heart.
ADDED_ROWS = 200
MOST_ADDED = 0.5  # to a variance
# A state that splines already cover needs more evidence to depart from them.
DEPARTURE = 2
# On labels that are clustered with no map, the full penalty would blur which zones trade trips.
CLUSTERED = 0.75
# A column of few labels has few weights, which a large table can afford to shrink less.
FEW_LABELS, SMALL_TABLE, MOST_RELIEF = 16, 2000, 0.3
# A unit whose weights all reach zero never recovers, so the penalty waits for them to find work.
RAMP = 0.15  # of the epochs
# It fades out at this weight, so that a rule without exceptions can become sharp.
TAPER = 5


def default_strength(columns: int) -> float:
    return STRENGTH * math.sqrt(max(columns / WIDE, 1))


def for_more_rows(strength: float, data: Dataset, rows: float) -> float:
    """Training that reaches more rows than those in hand has less sampling noise."""
    return strength * math.sqrt(data.rows / rows)


def beside_targets(emphasis: Floats) -> Floats:
    """A target's noise reaches every weight, so the penalty must count for more beside it."""
    return emphasis / max(np.sqrt(emphasis.max()), emphasis.mean())


def slopes(data: Dataset, column: int, basis: Basis, means: Floats, clustered: bool) -> Floats:
    """For each of a column's rows of weights. Tied columns are judged one by one."""
    variable, shares = data.variables[column], data.shares[column]
    known = data.states[column] < variable.states
    cells, groups = data.states[column, known], data.groups[known]
    variance = (data.weights[known] ** 2).sum() / data.weights.sum() ** 2
    parts = [(basis, np.arange(variable.states))]
    if isinstance(variable, Joint):
        parts = variable.member_bases()

    def slope(own: Basis, classes: np.ndarray) -> Floats:
        # A group whose rows agree counts once.
        effect = design_effect(classes[cells], groups, sum_by(classes, shares))
        added = min(ADDED_ROWS / data.census.rows, MOST_ADDED)
        error = np.sqrt((own.variances(means) + added) * variance * effect)
        is_few = own.coefficients == classes.max() + 1 <= FEW_LABELS
        relief = np.clip(np.sqrt(SMALL_TABLE / data.rows), MOST_RELIEF, 1) if is_few else 1
        return error * relief * np.where(own.leads, 1, DEPARTURE) * (CLUSTERED if clustered else 1)

    return np.concatenate([slope(*part) for part in parts])
