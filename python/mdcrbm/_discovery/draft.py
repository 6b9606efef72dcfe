"""A column between the user's table and the model, which links may still have refitted."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats, Indices, distinct
from .._columns.binning import default_bins, exact_codec
from .._columns.labels import Labels
from .._columns.numbers import Numbers, notation_of, storage_for
from .._columns.types import ColumnType, Real
from .._columns.variable import Encoded, Variable
from .._frames.arrow import Storage


def spread_rows(rows: int, most: int) -> Indices:
    """Some of the rows, in order. Unlike a stride, they miss no part of a repeating pattern."""
    return np.sort(np.random.default_rng(0).choice(rows, min(most, rows), replace=False))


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
    exact: Floats | None = None  # the values of a number that gets a state for each

    @cached_property
    def numbers(self) -> Floats:
        """On the studied rows."""
        assert isinstance(self.kind, Real)
        return notation_of(self.name, self.kind, self._spelling).read(self.study.take(self.array))

    @cached_property
    def _spelling(self) -> Storage:
        assert isinstance(self.kind, Real)
        return storage_for(self.kind, self.array, self.storage)

    @cached_property
    def variable(self) -> Variable:
        if not isinstance(self.kind, Real):
            return Labels.fit(self.name, self.kind, self.array, self.storage, self.other_labels)
        if self.exact is not None:
            is_code = np.isin(self.exact, self.kind.not_applicable)
            codec = exact_codec(self.exact[~is_code], self.exact[is_code])
            return Numbers(_core.Column(self.name, numbers=codec), self.kind, self._spelling)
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

    @cached_property
    def encoded(self) -> Encoded:
        return self.variable.encode(self.array)

    @cached_property
    def states(self) -> Indices:
        """On the studied rows, and -1 where they are empty."""
        states = self.encoded.states[self.study.rows]
        return np.where(states == _core.UNKNOWN, -1, states.astype(np.int64))

    @property
    def worth(self) -> float:
        """How many independent cells its filled ones equal, given their weights and groups."""
        known = self.states >= 0
        if not known.any():
            return 0
        weights, groups = self.study.weights[known], self.study.groups[known]
        reports = len(distinct(groups * self.variable.states + self.states[known]))
        scale = max(self.filled / (len(self.array) - self.array.null_count), 1)
        return float(scale * weights.sum() ** 2 / (weights**2).sum() * reports / known.sum())

    def beside(self, name: str, numbers: Floats) -> "Draft":
        """A hidden column, from its values on the studied rows."""
        array, study = pa.array(numbers, from_pandas=True), self.study._replace(rows=slice(None))
        return Draft(
            name,
            Real(),
            array,
            Storage("double"),
            study,
            round(self.filled * np.isfinite(numbers).sum() / max(int((self.states >= 0).sum()), 1)),
        )

    def on(self, array: pa.Array) -> "Draft":
        """The column as it was fitted, for other rows."""
        other = self.but(array=array, study=Study(slice(0), np.zeros(0), np.zeros(0, np.int64)))
        vars(other)["variable"] = self.variable
        return other

    def but(self, **changes: object) -> "Draft":
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]
