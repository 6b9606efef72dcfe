"""Totals over two free columns, which no bias can meet. They take further latent units.

A unit that only one class of the first column can switch on multiplies that class's trips by
1 + exp(its weight from the second column's state), and other trips by 1. So one unit for each class
gives every cell a factor of its own, and the model stays an RBM whose queries all agree.
"""

import dataclasses

import numpy as np
from scipy import sparse

from .._base.arrays import Flags, Floats, Indices
from .._model.fitted import Fitted
from .tilting import LEAST_WEIGHT

MOST_UNITS = 64
NEVER = -30.0  # the least weight that a model may have
FEW = 1e-5  # a share too small to be worth a factor
LEAST_FACTOR, MOST_FACTOR = np.log(1e-3), np.log(100)


@dataclasses.dataclass
class Crossing:
    first: sparse.csr_array  # classes x free states
    second: sparse.csr_array
    columns: tuple[Flags, Flags]  # the states of each one's column
    cells: tuple[Indices, Indices]
    threads: int

    def __post_init__(self) -> None:
        parts = self.first.toarray()
        self.only = _logarithm(parts) * self.columns[0]
        # A state that a band cuts goes with its larger part, so that no two units are on together.
        largest = np.vstack([parts, 1 - parts.sum(axis=0)]).argmax(axis=0)
        self.switches = largest == np.arange(len(parts))[:, None]
        self.factors = np.zeros((self.first.shape[0], self.second.shape[0]))  # their logarithms

    def shares(self, fitted: Fitted) -> Floats:
        sums = [fitted.engine.shift_pool(shift, self.threads)[1] for shift in self.only]
        table = np.array(sums) @ self.second.T / fitted.model.pool_weights.sum(dtype=float)
        return np.asarray(table[self.cells])

    def rake(self, aims: Floats, shares: Floats) -> None:
        rest = (max(1 - aims.sum(), 0) + FEW) / (max(1 - shares.sum(), 0) + FEW)
        factors = self.factors[self.cells] + np.log((aims + FEW) / (shares + FEW) / rest)
        typical = factors @ aims
        self.factors[self.cells] = typical + (factors - typical).clip(LEAST_FACTOR, MOST_FACTOR)

    def applied(self, fitted: Fitted) -> Fitted:
        factors = self.factors @ self.second
        least = factors[:, self.columns[1]].min(axis=1)
        shift = least @ self.switches
        units = _logarithm(self.switches) * self.columns[0]
        units += _logarithm(np.expm1(factors - least[:, None])) * self.columns[1]

        # A member weighs as much as all its ways to switch on one unit or none, and draws one.
        model, hidden = fitted.model, len(fitted.model.hidden_bias)
        weights = fitted.engine.shift_pool(shift, self.threads)[0]
        rng, chosen = np.random.default_rng(hidden), np.full(len(weights), -1)
        for i, unit in enumerate(units):
            on = fitted.engine.shift_pool(shift + unit, self.threads)[0]
            weights = weights + on
            chosen[rng.random(len(on)) * weights < on] = i
        bits = np.unpackbits(model.pool_bits.reshape(len(weights), -1), 1, hidden, "little")
        bits = np.column_stack([bits, chosen[:, None] == np.arange(len(units))])
        recipe = fitted.notes.recipe | {"hidden": bits.shape[1]}
        return fitted.but(
            notes=dataclasses.replace(fitted.notes, recipe=recipe),
            weights=np.column_stack([model.weights.reshape(-1, hidden), units.T]),
            visible_bias=model.visible_bias + shift,
            hidden_bias=np.append(model.hidden_bias, np.zeros(len(units))),
            pool_bits=np.packbits(bits, 1, "little"),
            pool_weights=np.maximum(weights / weights.mean(), LEAST_WEIGHT),
        )


def _logarithm(factors: Floats | Flags) -> Floats:
    return np.asarray(np.log(np.maximum(factors, 1e-300, dtype=float)).clip(NEVER, -NEVER))
