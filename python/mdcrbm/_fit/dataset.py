"""The cells that training sees."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Flags, Floats, Indices, sum_by
from .._columns.labels import Labels
from .._columns.schema import Schema
from .._columns.variable import States, Variable
from .._discovery.table_codec import Coding, left_out


def is_drawn(variables: Sequence[Variable], states: States) -> Flags:
    """The cells that are empty, or only partly known."""
    return states >= np.array([variable.states for variable in variables])[:, None]


def totals(variables: Sequence[Variable], states: States, weights: Floats) -> list[Floats]:
    """For each column, the weight of the known cells in each state."""
    return [
        sum_by(np.minimum(cells, variable.states), weights, variable.states + 1)[:-1]
        for variable, cells in zip(variables, states, strict=True)
    ]


def design_effect(cells: NDArray[np.integer], groups: Indices, shares: Floats) -> float:
    """The variance of the state counts with whole groups drawn, over that with rows drawn."""
    sizes = np.bincount(groups)
    if sizes.max(initial=0) <= 1:
        return 1
    purity = (shares**2).sum()
    repeats = np.unique(groups * len(shares) + cells, return_counts=True)[1]
    clustered = (
        (repeats**2).sum() - 2 * (sizes[groups] * shares[cells]).sum() + purity * (sizes**2).sum()
    )
    return max(float(clustered / (len(cells) * max(1 - purity, 1e-9))), 1)


class Census(NamedTuple):
    """Of every row of the table."""

    rows: int
    counts: list[Floats]  # for each free column, the rows in each state
    totals: list[Floats]  # and their weight
    checksum: int


@dataclasses.dataclass(frozen=True)
class Dataset:
    """All rows of a table or, if they are too many to hold, an even sample."""

    schema: Schema  # with the columns that were left out
    coding: Coding
    states: States  # as in `Coded`
    leans: NDArray[np.float32] | None  # likewise, for real-valued units alone
    weights: Floats  # with mean 1
    groups: Indices
    held: Flags  # the rows that validate
    census: Census
    total_weight: float
    roles: dict[str, str | None]  # the names of the weight and group columns

    @property
    def variables(self) -> list[Variable]:
        """The free ones, which the energy covers."""
        return self.coding.free

    @property
    def geography(self) -> _core.Geography:
        return self.coding.geography

    @property
    def reasons(self) -> dict[str, str]:
        return self.coding.reasons

    @property
    def rows(self) -> int:
        return len(self.weights)

    @functools.cached_property
    def columns(self) -> list[_core.Column]:
        return [variable.column for variable in self.variables]

    @functools.cached_property
    def shares(self) -> list[Floats]:
        """For each column, the share of its known cells in each state. None is quite zero."""
        totals = [total + 1e-3 for total in self.census.totals]
        return [total / total.sum() for total in totals]

    @property
    def finite(self) -> bool:
        return self.leans is None

    @functools.cached_property
    def independent_bias(self) -> Floats:
        pairs = zip(self.variables, self.shares, strict=True)
        return np.concatenate([variable.independent_bias(shares) for variable, shares in pairs])

    @functools.cached_property
    def design_effects(self) -> Floats:
        """For each column, how many of its cells count as one."""
        known = ~is_drawn(self.variables, self.states)
        columns = zip(self.states, known, self.shares, strict=True)
        return np.array([design_effect(c[k], self.groups[k], shares) for c, k, shares in columns])

    @functools.cached_property
    def label_pairs(self) -> list[tuple[int, int]]:
        """Columns with the same labels, such as the zones of origin and destination."""
        labels = {i: v for i, v in enumerate(self.variables) if isinstance(v, Labels)}
        return [
            (i, j)
            for (i, one), (j, other) in itertools.permutations(labels.items(), 2)
            if other.kind.same_labels_as == one.name and one.labels == other.labels
        ]

    def totals(self, states: States, weights: Floats) -> list[Floats]:
        return totals(self.variables, states, weights)

    def left_out(self) -> str:
        return left_out(self.schema, self.reasons)
