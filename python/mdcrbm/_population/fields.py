"""The survey's columns, and the cells in which the core holds them."""

import dataclasses
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.errors import InputError, warn
from .._base.records import Key
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import column_type
from .._columns.variable import Variable
from .._frames.arrow import Storage, from_text, is_empty
from .._frames.frame import Values

SKIPPED = -np.inf  # an empty cell that should be; one that is not known is NaN


class Cells(NamedTuple):
    """Tables of rows x columns, household by household. Counts that are None are not known."""

    households: Floats
    members: Indices | None
    persons: Floats
    trips_of: Indices | None
    trips: Floats

    def take(self, rows: Indices) -> Self:
        """These households, in this order and as often as they are named."""
        members, people = _within(self.members, rows)
        trips_of, trips = _within(self.trips_of, people)
        return type(self)(
            self.households[rows], members, self.persons[people], trips_of, self.trips[trips]
        )

    def blocks(self, size: int) -> list[Self]:
        """Of `size` households each, without a copy."""
        ends = [np.append(np.arange(0, len(self.households) or 1, size), len(self.households))]
        for counts in (self.members, self.trips_of):
            ends.append(0 * ends[0] if counts is None else np.append(0, counts.cumsum())[ends[-1]])
        parts = zip(self, (0, 0, 1, 1, 2), strict=True)
        cut = [
            [None] * (len(ends[0]) - 1) if part is None else np.split(part, ends[level][1:-1])
            for part, level in parts
        ]
        return [type(self)(*block) for block in zip(*cut, strict=True)]


def _within(counts: Indices | None, rows: Indices) -> tuple[Indices | None, Indices]:
    """The counts of these rows, and the rows that they own in the next table."""
    if counts is None:
        return None, rows[:0]
    own = counts[rows]
    shift = (counts.cumsum() - counts)[rows] - (own.cumsum() - own)
    return own, np.arange(own.sum()) + shift.repeat(own)


@dataclasses.dataclass(frozen=True)
class Entry:
    """What a model file keeps of a column."""

    table: Annotated[str, Key("table")]
    name: Annotated[str, Key("name")]
    # The core's, which is another table's if this one only repeats it.
    column: Annotated[int, Key("column")]
    kind: Annotated[dict[str, Any], Key("kind")]
    storage: Annotated[dict[str, Any], Key("storage")]
    skips: Annotated[bool, Key("skips")]  # whether its empty cells are meant to be
    none: Annotated[str | None, Key("none")] = None  # the label that stands for those


class Field:
    def __init__(self, entry: Entry, column: _core.Column) -> None:
        self.entry, self.name = entry, entry.name
        own = _core.Column(entry.name, labels=column.labels, numbers=column.numbers)
        self.variable: Variable = (Labels if column.numbers is None else Numbers)(
            own, column_type(entry.name, entry.kind), Storage(**entry.storage)
        )

    def read(self, array: pa.Array, lenient: bool) -> Floats:
        try:
            encoded = self.variable.encode(array, allow_unseen=lenient)
        except InputError as error:
            raise InputError(f"{self.entry.table}: {error}") from None
        if encoded.remark:
            warn(encoded.remark, topic=self.name)
        cells = encoded.numbers
        if cells is None:
            cells = np.where(encoded.states == _core.UNKNOWN, np.nan, encoded.states)
        if not self.entry.skips:
            return cells
        if self.entry.none is not None:
            return np.where(self.variable.empty_cells(array), SKIPPED, cells)
        return np.where(is_empty(array).to_numpy(zero_copy_only=False), SKIPPED, cells)

    def write(self, cells: Floats) -> Values:
        variable, filled = self.variable, np.isfinite(cells)
        if isinstance(variable, Numbers):
            return variable.values(np.where(filled, cells, np.nan))
        assert isinstance(variable, Labels)
        array = variable.values.take(
            pa.array(np.where(filled, cells, 0).astype(np.int32), mask=~filled)
        )
        if self.entry.none is not None:
            array = array.fill_null(from_text([self.entry.none], array.type)[0])
        return Values(array, variable.storage)
