"""Sets up the core's trainer: the basis, the penalty and the starting point."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices
from .._columns.basis import Basis
from .._columns.variable import States
from . import label_clusters
from .dataset import Dataset
from .settings import Recipe

CONTRASTS = 4
# The penalty fades out at this weight, so that a rule without exceptions can become sharp.
PENALTY_TAPER = 5
START_SPREAD = 0.2
CLASSIC_SPREAD = 0.01
# Units that are mostly off fit as well, and are several times cheaper to sample from.
START_ACTIVATION = 0.075
MOST_DESIGN_EFFECT = 10
FEW_LABELS = 16
SMALL_TABLE = 2000
MOST_RELIEF = 0.3


class Parameters(NamedTuple):
    weights: NDArray[np.float32]
    visible_bias: NDArray[np.float32]
    hidden_bias: NDArray[np.float32]

    def without_idle_units(self) -> "Parameters":
        """Those that the penalty left with no weight change no probability, but cost time."""
        working = np.count_nonzero(self.weights, axis=0) > 0
        working[working.argmax()] = True  # a model needs one
        return Parameters(self.weights[:, working], self.visible_bias, self.hidden_bias[working])


def trainer_arguments(
    data: Dataset,
    training: Indices,
    recipe: Recipe,
    column_weights: Floats,
    rng: np.random.Generator,
) -> tuple[dict[str, Any], int]:
    """Those that hold for any rows. Also returns the number of parameters."""
    clustered = {} if recipe.classic else label_clusters.bases(data, training, rng)
    bases = [
        clustered.get(i) or variable.basis(smooth=not recipe.classic)
        for i, variable in enumerate(data.variables)
    ]
    basis = Basis.stacked(bases)
    means = [v.typical(shares) for v, shares in zip(data.variables, data.shares, strict=True)]
    typical = np.concatenate(means)
    if recipe.classic:
        penalty = np.zeros(basis.coefficients)
        coefficients = rng.normal(0, CLASSIC_SPREAD, (basis.coefficients, recipe.hidden))
        visible_bias, hidden_bias = data.independent_bias, np.zeros(recipe.hidden)
    else:
        penalty = recipe.penalty * np.concatenate(
            [
                each.penalty(means[i], data.census.rows)
                * _sampling_noise(data, i)
                * _relief(data, each)
                for i, each in enumerate(bases)
            ]
        )
        coefficients = rng.normal(0, START_SPREAD, (basis.coefficients, recipe.hidden))
        weights = basis.expand(coefficients)
        visible_bias = data.independent_bias - START_ACTIVATION * weights.sum(axis=1)
        hidden_bias = np.log(START_ACTIVATION / (1 - START_ACTIVATION)) - (
            typical[:, None] * weights
        ).sum(0)
    arguments = dict(  # noqa: C408
        columns=data.columns,
        hidden=recipe.hidden,
        basis=basis.arrays(),
        method=getattr(_core.Method, recipe.method),
        gibbs_steps=recipe.gibbs_steps,
        contrasts=CONTRASTS,
        column_weights=column_weights,
        places=np.concatenate([variable.places() for variable in data.variables]),
        momentum=recipe.momentum,
        state_shares=typical,
        penalty=penalty,
        penalty_taper=PENALTY_TAPER,
        masks=[np.frombuffer(b"".join(own), np.float32) for own in data.coding.masks],
        start=(coefficients, visible_bias, hidden_bias),
    )
    biases = basis.coefficients if recipe.classic else basis.states
    return arguments, coefficients.size + biases + recipe.hidden


def _relief(data: Dataset, basis: Basis) -> float:
    """A column of few labels has few weights, which a large table can afford to shrink less."""
    if basis.states > FEW_LABELS or basis.coefficients != basis.states:
        return 1
    return float(np.clip(np.sqrt(SMALL_TABLE / data.rows), MOST_RELIEF, 1))


def _sampling_noise(data: Dataset, column: int) -> float:
    """The standard error of the column's part in a mean over rows, given weights and groups."""
    known = data.states[column] < data.variables[column].states
    variance = (data.weights[known] ** 2).sum() / data.weights.sum() ** 2
    if known.any() and data.groups.max() + 1 < data.rows:
        effect = _design_effect(data.states[column, known], data.groups[known], data.shares[column])
        variance *= np.clip(effect, 1, MOST_DESIGN_EFFECT)
    return float(np.sqrt(variance))


def _design_effect(states: States, groups: NDArray[np.int64], shares: Floats) -> float:
    """The variance of the state counts with whole groups drawn, over that with rows drawn."""
    purity = (shares**2).sum()
    repeats = np.unique(groups * len(shares) + states, return_counts=True)[1]
    sizes = np.bincount(groups)
    clustered = (
        (repeats**2).sum() - 2 * (sizes[groups] * shares[states]).sum() + purity * (sizes**2).sum()
    )
    return float(clustered / (len(states) * max(1 - purity, 1e-9)))
