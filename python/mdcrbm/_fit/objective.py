"""Sets up the core's trainer: the basis, the penalty and the starting point."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices
from .._columns.basis import Basis
from . import label_clusters, penalty
from .dataset import Dataset
from .settings import Recipe

CONTRASTS = 4
START_SPREAD = 0.2
CLASSIC_SPREAD = 0.01
# Units that are mostly off fit as well, and are several times cheaper to sample from.
START_ACTIVATION = 0.075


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
) -> dict[str, Any]:
    """Those that hold for any rows."""
    clustered = {} if recipe.classic else label_clusters.bases(data, training, rng)
    bases = [
        clustered.get(i) or variable.basis(smooth=not recipe.classic)
        for i, variable in enumerate(data.variables)
    ]
    basis = Basis.stacked(bases)
    means = [v.typical(shares) for v, shares in zip(data.variables, data.shares, strict=True)]
    typical = np.concatenate(means)
    if recipe.classic:
        slope = np.zeros(basis.coefficients)
        coefficients = rng.normal(0, CLASSIC_SPREAD, (basis.coefficients, recipe.hidden))
        visible_bias, hidden_bias = data.independent_bias, np.zeros(recipe.hidden)
    else:
        guessed = clustered.keys() - label_clusters.on_map(data.geography).keys()
        slopes = [
            penalty.slopes(data, i, bases[i], means[i], i in guessed) for i in range(len(bases))
        ]
        slope = recipe.penalty * np.concatenate(slopes)
        coefficients = rng.normal(0, START_SPREAD, (basis.coefficients, recipe.hidden))
        weights = basis.expand(coefficients)
        visible_bias = data.independent_bias - START_ACTIVATION * weights.sum(axis=1)
        hidden_bias = np.log(START_ACTIVATION / (1 - START_ACTIVATION)) - (
            typical[:, None] * weights
        ).sum(0)
    return dict(  # noqa: C408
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
        penalty=slope,
        penalty_taper=penalty.TAPER,
        masks=[np.frombuffer(b"".join(own), np.float32) for own in data.coding.masks],
        start=(coefficients, visible_bias, hidden_bias),
    )
