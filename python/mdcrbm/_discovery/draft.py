"""A column between the user's table and the model, which links may still have refitted."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats, Indices
from .._base.threads import cached
from .._columns.binning import default_bins
from .._columns.labels import Labels
from .._columns.numbers import Numbers, notation_of, storage_for
from .._columns.types import ColumnType, Real
from .._columns.variable import Encoded, Variable
from .._frames.arrow import Storage


class Study(NamedTuple):
    """The rows on which types, bins and formulas are found. Labels come from all."""

    rows: Indices | slice
    weights: Floats
    groups: Indices

    def take(self, array: pa.Array) -> pa.Array:
        return array if isinstance(self.rows, slice) else array.take(self.rows)


@dataclasses.dataclass(frozen=True, eq=False)
class Draft:
    name: str
    kind: ColumnType
    array: pa.Array
    storage: Storage
    study: Study
    filled: int  # cells in the whole table, of which `array` may hold only some
    keeps_codes: bool = False  # the user declared them, so no link may turn them into gaps
    wrap: bool = True
    cuts: Sequence[float] = ()
    other_labels: Sequence[str] = ()

    @cached
    def numbers(self) -> Floats:
        """On the studied rows."""
        assert isinstance(self.kind, Real)
        return notation_of(self.name, self.kind, self._spelling).read(self.study.take(self.array))

    @cached
    def _spelling(self) -> Storage:
        assert isinstance(self.kind, Real)
        return storage_for(self.kind, self.array, self.storage)

    @cached
    def variable(self) -> Variable:
        if not isinstance(self.kind, Real):
            return Labels.fit(self.name, self.kind, self.array, self.storage, self.other_labels)
        return Numbers.fit(
            self.name,
            self.kind,
            self._spelling,
            self.numbers,
            weights=self.study.weights,
            groups=self.study.groups,
            bins=default_bins(self.filled),
            wrap=self.wrap,
            cuts=self.cuts,
        )

    @cached
    def encoded(self) -> Encoded:
        return self.variable.encode(self.array)

    def on(self, array: pa.Array) -> "Draft":
        """The column as it was fitted, for other rows."""
        other = self.but(array=array, study=Study(slice(0), np.zeros(0), np.zeros(0, np.int64)))
        vars(other)["variable"] = self.variable
        return other

    def but(self, **changes: object) -> "Draft":
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]
