"""Turns the trainer's sums into the figures of `model.history`."""

from collections.abc import Sequence

import numpy as np

from .._base.arrays import Floats
from .._columns.numbers import Numbers
from .._columns.variable import States, Variable
from .dataset import totals

DIGITS = 6

type History = dict[str, list[float | None]]


def coverage(variables: Sequence[Variable], states: States, weights: Floats) -> Floats:
    """For each column, the weight of all rows, of its known cells, and of its magnitudes."""
    pairs = zip(variables, totals(variables, states, weights), strict=True)
    return np.transpose([(weights.sum(), t.sum(), t[: v.magnitudes].sum()) for v, t in pairs])


def record(
    name: str, sums: Floats, variables: Sequence[Variable], column_weights: Floats, history: History
) -> float | None:
    """Add an epoch, and return its cost. Without rows, its figures are None.

    `sums` holds the trainer's scores, and below them the `coverage` of the same rows.
    """

    def add(suffix: str, total: float, weight: float) -> float | None:
        figure = float(f"{total / weight:.{DIGITS}g}") if weight else None
        history.setdefault(name + suffix, []).append(figure)
        return figure

    losses, hits, errors, weight, known, magnitudes = sums
    cost = add("", (losses * column_weights).sum(), weight[0])
    for i, variable in enumerate(variables):
        if not isinstance(variable, Numbers):
            add(f"_accuracy_{variable.name}", hits[i], known[i])
        else:
            add(f"_mse_{variable.name}", errors[i] * variable.scale**2, magnitudes[i])
        if variable.column.units is None:
            add(f"_cross_entropy_{variable.name}", losses[i], known[i])
    return cost
