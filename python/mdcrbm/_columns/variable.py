"""What every fitted column offers, whatever its type."""

import abc
import copyreg
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError
from .._frames.arrow import Storage
from .._frames.frame import Values
from .._frames.keys import Keys
from .basis import Basis
from .types import ColumnType

type States = NDArray[np.uint16]

CODEC_FIELDS = (
    *("states", "ladder", "period", "origin", "scale", "step"),
    *("low", "high", "share", "state", "codes"),
)


class Encoded(NamedTuple):
    states: States
    leans: NDArray[np.float32] | None = None
    numbers: NDArray[np.float64] | None = None
    remark: str | None = None  # for a query to warn about


class Cells(NamedTuple):
    """Columns x rows, as the core takes them. `numbers` has the columns that links track."""

    states: States
    leans: NDArray[np.float32]
    numbers: NDArray[np.float64]

    def rows(self, which: slice | NDArray[np.int64]) -> "Cells":
        return Cells(self.states[:, which], self.leans[:, which], self.numbers[:, which])


class Draws(NamedTuple):
    """Names a stream of random numbers for each row. Without keys, a row's position is its key."""

    seed: int
    keys: Keys
    step: int


class Variable(abc.ABC):
    magnitudes = 0  # how many of the first states are numbers
    scale = 1.0  # the unit of `places`

    def __init__(self, column: _core.Column, kind: ColumnType, storage: Storage) -> None:
        self.column = column
        self.kind = kind
        self.storage = storage
        self.name = column.name
        self.states = column.states

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.column, self.kind, self.storage)

    @abc.abstractmethod
    def encode(self, array: pa.Array, *, allow_unseen: bool = False) -> Encoded: ...

    @abc.abstractmethod
    def decode(self, states: States, draws: Draws) -> Values: ...

    @abc.abstractmethod
    def basis(self, *, smooth: bool) -> Basis:
        """The published recipe ties no weights by splines."""

    def typical(self, shares: Floats) -> Floats:
        """The mean of each visible unit, given the share of each state."""
        return shares

    def independent_bias(self, shares: Floats) -> Floats:
        """The biases that give these shares, as nearly as they can, where all weights are zero."""
        return np.log(shares)

    def places(self) -> Floats:
        """Where each state lies, as the trainer takes it for the squared error."""
        return np.zeros((self.states, 3))

    @abc.abstractmethod
    def outcomes(self) -> pa.Array | None:
        """The one value of each state, or None if some states are ranges."""

    @functools.cached_property
    def outcome_names(self) -> list[Any] | None:
        outcomes = self.outcomes()
        return None if outcomes is None else outcomes.to_pylist()

    @abc.abstractmethod
    def empty_cells(self, array: pa.Array) -> NDArray[np.bool_]:
        """Those that hold nothing, or a code for missing."""


def by_fields(make: Callable[..., object], *fields: str) -> Callable[[object], Any]:
    return lambda each: (functools.partial(make, **{f: getattr(each, f) for f in fields}), ())


# Columns travel to the workers of a cluster.
copyreg.pickle(_core.Column, by_fields(_core.Column, "name", "labels", "numbers", "units"))
copyreg.pickle(_core.RealUnits, lambda each: (type(each), (each.family, each.mean, each.spread)))
copyreg.pickle(_core.NumberCodec, by_fields(_core.NumberCodec, *CODEC_FIELDS))


def require_finite(variables: Iterable[Variable], needer: str, remedy: str = "") -> None:
    for variable in variables:
        if units := variable.column.units:
            raise InputError(
                f"{needer} needs finite-state columns, and {variable.name!r} is a real-valued "
                f"{units.family.name} unit. {remedy}To give a number finite states, give its type "
                "bins and no unit."
            )
