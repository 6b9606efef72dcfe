"""How a column's weights are tied together across its states."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats

FEWEST_STATES_FOR_SPLINES = 4
STATES_PER_INTERVAL = 6
MOST_INTERVALS = 48
COARSE_INTERVALS = 3


@dataclasses.dataclass(frozen=True)
class Basis:
    """A sparse matrix of states x coefficient rows, with its entries in order of state."""

    states: int
    state: NDArray[np.int64]
    coefficient: NDArray[np.int64]
    factor: Floats
    leads: Floats  # by coefficient row: 0 if it only departs from splines, and else 1

    @property
    def coefficients(self) -> int:
        return len(self.leads)

    @classmethod
    def separate(cls, states: int) -> Self:
        """Each state has weights of its own."""
        return cls(states, np.arange(states), np.arange(states), np.ones(states), np.ones(states))

    @classmethod
    def linear(cls, factors: Floats) -> Self:
        """One row of weights, times each state's factor."""
        states = len(factors)
        return cls(states, np.arange(states), np.zeros(states, np.int64), factors, np.ones(1))

    @classmethod
    def smooth(
        cls, ranks: Sequence[NDArray[np.int64]], own: NDArray[np.bool_], *, cyclic: bool
    ) -> Self:
        """Fine and coarse splines over the states' ranks, and separate weights for those in `own`.

        With both, the sparsity penalty pays for a broad trend once, and not at every knot.
        A week has two rankings: through the week, and by time of day.
        """
        states = len(own)
        if states < FEWEST_STATES_FOR_SPLINES:
            return cls.separate(states)
        fine = min(states // STATES_PER_INTERVAL, MOST_INTERVALS)
        levels = [COARSE_INTERVALS, *([fine] if fine > COARSE_INTERVALS else [])]
        splines = np.hstack(
            [_splines(rank, intervals, cyclic) for rank in ranks for intervals in levels]
        )
        return cls.summed([cls.shared(splines), cls._departures(own)])

    @classmethod
    def shared(cls, factors: NDArray[Any]) -> Self:
        """From a dense matrix."""
        (state, row), (states, rows) = np.nonzero(factors), factors.shape
        return cls(states, state, row, factors[state, row].astype(float), np.ones(rows))

    @classmethod
    def _departures(cls, own: NDArray[np.bool_]) -> Self:
        """Separate weights for the states in `own`, and none for the others."""
        ones = np.ones(own.sum())
        return cls(len(own), np.flatnonzero(own), np.arange(len(ones)), ones, 0 * ones)

    @classmethod
    def summed(cls, bases: Sequence["Basis"]) -> Self:
        """Several for the same states, whose weights add up."""
        states, apart = bases[0].states, cls.stacked(bases)
        order = np.argsort(apart.state % states, kind="stable")
        return cls(
            states,
            apart.state[order] % states,
            apart.coefficient[order],
            apart.factor[order],
            apart.leads,
        )

    @classmethod
    def stacked(cls, bases: Sequence["Basis"]) -> Self:
        """The block-diagonal matrix of several columns."""
        first_state = np.cumsum([0, *(basis.states for basis in bases)])
        first_coefficient = np.cumsum([0, *(basis.coefficients for basis in bases)])
        return cls(
            int(first_state[-1]),
            np.concatenate([b.state + first_state[i] for i, b in enumerate(bases)]),
            np.concatenate([b.coefficient + first_coefficient[i] for i, b in enumerate(bases)]),
            np.concatenate([basis.factor for basis in bases]),
            np.concatenate([basis.leads for basis in bases]),
        )

    def of_states(self, states: NDArray[np.int64]) -> "Basis":
        """Its rows for these states, in their order."""
        first = self._first_terms()
        counts = np.diff(first)[states]
        state = np.arange(len(states)).repeat(counts)
        terms = first[states][state] + np.arange(len(state)) - (counts.cumsum() - counts)[state]
        return Basis(len(states), state, self.coefficient[terms], self.factor[terms], self.leads)

    def arrays(self) -> tuple[Any, ...]:
        """As the core takes it."""
        return self.coefficients, self._first_terms(), self.coefficient, self.factor

    def _first_terms(self) -> NDArray[np.int64]:
        return np.searchsorted(self.state, np.arange(self.states + 1))

    def expand(self, coefficients: Floats) -> Floats:
        terms = coefficients[self.coefficient] * self.factor[:, None]
        return np.add.reduceat(terms, self._first_terms()[:-1])

    def variances(self, state_shares: Floats) -> Floats:
        """Of the factor that each coefficient row has."""
        mean, square = (
            np.bincount(
                self.coefficient, state_shares[self.state] * self.factor**power, self.coefficients
            )
            for power in (1, 2)
        )
        return np.maximum(square - mean**2, 0)


def _splines(rank: NDArray[np.int64], intervals: int, cyclic: bool) -> Floats:
    """Cubic B-splines on equal intervals, scaled to a height of 1."""
    intervals += cyclic  # a spline is four intervals wide, and must not overlap itself
    position = (rank[:, None] + 0.5) / len(rank) * intervals
    if cyclic:
        offset = position - np.arange(intervals)
        distance = np.abs((offset + intervals / 2) % intervals - intervals / 2)
    else:
        distance = np.abs(position - np.arange(-1, intervals + 2))
    values: Floats = np.maximum(2 - distance, 0) ** 3 / 4 - np.maximum(1 - distance, 0) ** 3
    return values
