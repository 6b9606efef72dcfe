"""The hidden columns through which tied columns enter the energy."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Flags, Indices
from .._frames.arrow import Storage
from .._frames.frame import Values
from .basis import Basis
from .types import Categorical
from .variable import CODEC_FIELDS, Draws, Encoded, States, Variable

NEUTRAL_NUMBER = -sys.float_info.max


class Hidden(Variable):
    """States that no table holds, and that mean nothing outside the core."""

    def __init__(self, name: str, states: int) -> None:
        column = _core.Column(name, labels=list(map(str, range(states))))
        super().__init__(column, Categorical(), Storage("string"))

    def encode(self, array: pa.Array, *, allow_unseen: bool = False) -> Encoded:
        raise TypeError("A hidden column has no values.")

    def decode(self, states: States, draws: Draws) -> Values:
        raise TypeError("A hidden column has no values.")

    def empty_cells(self, array: pa.Array) -> Flags:
        raise TypeError("A hidden column has no values.")

    def outcomes(self) -> None:
        return None


class Joint(Hidden):
    """A state for each combination of some tied columns, whose weights are the sum of theirs."""

    def __init__(
        self, name: str, members: Sequence[tuple[Variable, Indices]], rows: Indices
    ) -> None:
        """Each member comes with its lookup's entries. `rows` counts those of each state."""
        super().__init__(name, len(rows))
        self.members, self.rows = members, rows

    def __reduce__(self) -> tuple[object, ...]:
        return Joint, (self.name, self.members, self.rows)

    def member_bases(self) -> list[tuple[Basis, Indices]]:
        """Each with the member's class in every state."""
        bases = []
        for variable, entries in self.members:
            present, classes = np.unique(entries, return_inverse=True)
            if present[0] < 0 or present[-1] == variable.states:
                bases.append((Basis.separate(len(present)).of_states(classes), classes))
            else:
                bases.append((variable.basis(smooth=True).of_states(entries), classes))
        return bases

    def basis(self, *, smooth: bool) -> Basis:
        return Basis.summed([basis for basis, _ in self.member_bases()])


def inner_of(variable: Variable, name: str) -> Variable:
    """The same states under another name."""
    column = variable.column
    renamed = _core.Column(name, column.labels, column.numbers, column.units)
    return type(variable)(renamed, variable.kind, variable.storage)


def with_neutral(column: _core.Column) -> _core.Column:
    """With one more state, which stands where an inner column is not in use."""
    if column.numbers is None:
        return _core.Column(column.name, labels=[*column.labels, ""])
    fields: dict[str, Any] = {field: getattr(column.numbers, field) for field in CODEC_FIELDS}
    fields["codes"] = np.append(fields["codes"], NEUTRAL_NUMBER)
    return _core.Column(column.name, numbers=_core.NumberCodec(**fields))
