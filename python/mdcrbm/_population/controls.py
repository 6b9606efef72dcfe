"""Control totals as the user gives them, and as one list over the zones of the first table."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats, Indices, sum_by
from .._base.checks import number_between
from .._base.errors import InputError, listing, nearest, require_columns, warn
from .._choice.formulas import Formula
from .._columns.zone_ids import ABSENT, ZoneIds
from .._frames.arrow import all_match, as_text, is_empty, plain
from .._frames.frame import Frame
from .._frames.notation import Notation
from .._io.opening import Table, open_frame
from .survey import HOUSEHOLDS, PERSONS

MOST_HOUSEHOLDS = 2**31 - 1
MOST_CONTROLS = 2000
WHOLE = r"^(0|[1-9]\d{0,14})(\.0+)?$"  # exact as a float, and with no leading zero to lose


class Control(NamedTuple):
    name: str
    table: str  # whose rows it counts
    formula: Formula
    importance: float
    targets: Floats  # by area; NaN where there is none


class Controls:
    """Counts that a population must meet, from a table with a row for each area.

    Args:
        table: A frame or a path.
        by: The column that names the areas. Without it, the one row is for the whole region.
        total: The column that holds the number of households.
        households, persons: For a column of counts, the formula that says who counts in it, such
            as `{"hh_size_1": "size == 1"}`. A formula for persons may read their household too.
        importance: For some of these columns, how many times as much a miss weighs as the usual.
    """

    def __init__(
        self,
        table: Table,
        *,
        by: str | None = None,
        total: str | None = None,
        households: Mapping[str, str] | None = None,
        persons: Mapping[str, str] | None = None,
        importance: Mapping[str, float] | None = None,
    ) -> None:
        self.table, self.by, self.total = open_frame(table, "controls"), by, total
        for role, name in (("by", by), ("total", total)):
            if not isinstance(name, str | None):
                raise InputError(f"{role} must name one column, not {name!r}.")
            require_columns([] if name is None else [name], self.table.names, role)
        self.areas = self._read_areas()
        asked = [] if total is None else [(total, HOUSEHOLDS, "1")]
        for role, formulas in ((HOUSEHOLDS, households), (PERSONS, persons)):
            require_columns(_mapping(formulas, role), self.table.names, role)
            asked += [(name, role, text) for name, text in _mapping(formulas, role).items()]
        names = [name for name, *_ in asked]
        if not names:
            raise InputError("Controls need at least one of total, households and persons.")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Column {repeated[0]!r} is given as two controls. Keep one.")
        weights = _mapping(importance, "importance")
        for name in weights.keys() - set(names):
            raise InputError(f"importance: there is no control {name!r}. {nearest(name, names)}")
        self.controls = [
            Control(
                name,
                role,
                Formula(text, f"the control {name!r}"),
                number_between(weights.get(name, 1), f"The importance of {name!r}", 1e-9, 1e12),
                self._read_counts(name),
            )
            for name, role, text in asked
        ]

    def __repr__(self) -> str:
        where = "the region" if self.by is None else f"{len(self.areas):,} of {self.by!r}"
        return f"<Controls: {len(self.controls)} for {where}>"

    def place(self, area: int | np.integer) -> str:
        return "the region" if self.by is None else f"{self.by} {self.areas[area]}"

    def _read_areas(self) -> list[str]:
        if self.table.rows == 0:
            raise InputError("The table of controls has no rows.")
        if self.by is None:
            if self.table.rows > 1:
                raise InputError(
                    f"The table of controls has {self.table.rows:,} rows. "
                    "Give by the column that names their areas."
                )
            return [""]
        column = self.table.column(self.by)
        if (empty := is_empty(column).to_numpy(zero_copy_only=False)).any():
            raise InputError(f"Row {empty.argmax() + 1:,} of the controls has no {self.by!r}.")
        areas = [text.strip() for text in as_text(column).to_pylist()]
        distinct, counts = np.unique(areas, return_counts=True)
        if (counts > 1).any():
            raise InputError(
                f"The controls repeat {listing(distinct[counts > 1].tolist())} in {self.by!r}. "
                "Keep one row for each area."
            )
        return areas

    def _read_counts(self, name: str) -> Floats:
        counts = Notation(name).read(self.table.column(name))
        if len(wrong := np.flatnonzero((counts < 0) | np.isinf(counts))):
            raise InputError(
                f"The control {name!r} is {counts[wrong[0]]:g} for {self.place(wrong[0])}. "
                "Give a count, or leave the cell empty if it is not known."
            )
        return counts


def _mapping(value: object, role: str) -> Mapping[str, str]:
    if not isinstance(value, Mapping | None):
        raise InputError(f"{role} must be a dict by the names of columns, not {value!r}.")
    return value or {}


class Goal(NamedTuple):
    control: Control
    level: Controls
    area_of: Indices  # each zone

    def by_area(self, of_zones: Floats) -> Floats:
        return sum_by(self.area_of, of_zones, len(self.level.areas))


@dataclasses.dataclass(frozen=True)
class Demand:
    """The first goal is the zones' number of households, and their other goals follow it."""

    zones: Controls
    households: Indices  # of each zone
    places: pa.Table  # the `by` columns, for each zone
    goals: list[Goal]

    @classmethod
    def of(cls, controls: Controls | Iterable[Controls]) -> Self:
        levels = list(controls) if isinstance(controls, Iterable) else [controls]
        if not levels or not all(isinstance(level, Controls) for level in levels):
            raise InputError("controls must be a list of mdcrbm.Controls, the finest areas first.")
        zones = levels[0]
        if zones.total is None:
            raise InputError(
                "The first controls need total, the column with each zone's number of households."
            )
        goals = []
        for level in sorted(levels, key=lambda level: level.by != zones.by):
            area_of = _nest(zones, level)
            goals += [Goal(control, level, area_of) for control in level.controls]
        if len(goals) > MOST_CONTROLS:
            raise InputError(f"There are {len(goals):,} controls. The limit is {MOST_CONTROLS:,}.")
        households = _whole_households(zones)
        if gaps := [g.control.name for g in goals if np.isnan(g.control.targets).any()]:
            warn(f"The controls {listing(gaps)} have empty cells. Those are left free, not 0.")
        names = dict.fromkeys(level.by for level in levels if level.by is not None)
        places = pa.table({name: _area_ids(zones.table, name) for name in names})
        return cls(zones, households, places, goals)


def _area_ids(table: Frame, name: str) -> pa.Array:
    """A text file's plain whole numbers are integers, as its readers will take them too."""
    ids = plain(table.column(name))
    if table.untyped and all_match(ids, WHOLE):
        return ids.cast(pa.float64()).cast(pa.int64())
    return ids


def _whole_households(zones: Controls) -> Indices:
    """Fractions, as forecasts have them, are rounded so that the region keeps its sum."""
    exact = zones.controls[0].targets
    if len(empty := np.flatnonzero(np.isnan(exact))):
        raise InputError(f"{zones.total!r} is empty for {zones.place(empty[0])}. Give 0 for none.")
    if not 1 <= exact.sum().round() <= MOST_HOUSEHOLDS:
        raise InputError(
            f"{zones.total!r} adds up to {exact.sum():,.0f} households. "
            f"That must be from 1 to {MOST_HOUSEHOLDS:,}."
        )
    whole = np.floor(exact).astype(np.int64)
    whole[np.argsort(whole - exact, kind="stable")[: round((exact - whole).sum())]] += 1
    return whole


def _nest(zones: Controls, level: Controls) -> Indices:
    if level.by is None:
        return np.zeros(len(zones.areas), np.int64)
    if level.by not in zones.table:
        raise InputError(
            f"The first controls have no column {level.by!r} to say where their zones lie. "
            f"Add it, and put the finest areas first. {nearest(level.by, zones.table.names)}"
        )
    column = zones.table.column(level.by)
    area_of = ZoneIds(level.areas).of_column(column)
    if len(lost := np.flatnonzero(area_of == ABSENT)):
        raise InputError(
            f"The controls by {level.by!r} have no row for {column[lost[0]].as_py()!r}, which the "
            f"first controls have for {zones.place(lost[0])}."
        )
    return area_of
