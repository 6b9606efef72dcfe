"""A fitted population model: from tables to the core's cells, through the core, and back."""

import dataclasses
import functools
import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from .. import _core
from .._base import devices
from .._base.arrays import Floats, Indices
from .._base.errors import InputError
from .._base.records import Key, from_stored, to_stored
from .._base.threads import map_lazily
from .._columns.names import words_of
from .._columns.numbers import Numbers
from .._frames.frame import Frame, Values
from .._frames.keys import Hashes
from .._model.stored import Stored
from .diaries import travel_times
from .fields import Cells, Entry, Field
from .survey import HOUSEHOLDS, PERSONS, TABLES, TRIPS, KeyNames, Survey, owners, places_within
from .times import Dial

BLOCK = 2048  # households that a thread takes at a time

type Columns = dict[str, Values]


@dataclasses.dataclass(frozen=True)
class Notes:
    """What the core stores for us without reading it."""

    entries: Annotated[list[dict[str, Any]], Key("entries")]
    dials: Annotated[dict[str, dict[str, Any]], Key("dials")]  # by role
    names: Annotated[dict[str, list[str]], Key("names")]  # of each table's columns, with its keys
    roles: Annotated[dict[str, str | None], Key("roles")]  # the keys and the weight
    numbered_anew: Annotated[bool, Key("numbered_anew")]  # whether each household has a person 1
    faults: Annotated[dict[str, int], Key("faults")]
    frame_kind: Annotated[str, Key("frame_kind")]
    settings: Annotated[dict[str, Any], Key("settings")]
    total_weight: Annotated[float, Key("total_weight")]
    n_parameters: Annotated[int, Key("n_parameters")] = 0

    def to_json(self) -> str:
        return json.dumps(to_stored(self), allow_nan=False)


class FittedPopulation(Stored):
    model: _core.population.Model
    notes: Notes

    def __init__(self, model: _core.population.Model) -> None:
        super().__init__(model)
        self.notes = from_stored(Notes, json.loads(model.notes))
        self.plan: dict[str, Any] = json.loads(model.plan)
        columns = model.columns
        ends = [0, self.plan["first_person"], self.plan["first_trip"], len(columns)]
        self.spans = {table: range(*ends[i : i + 2]) for i, table in enumerate(TABLES)}
        self.fields: dict[str, dict[str, Field]] = {table: {} for table in self.notes.names}
        for entry in (from_stored(Entry, each) for each in self.notes.entries):
            self.fields[entry.table][entry.name] = Field(entry, columns[entry.column])
        self.dials = {role: from_stored(Dial, each) for role, each in self.notes.dials.items()}
        roles = self.notes.roles
        self.key_names = KeyNames(str(roles["household"]), roles["person"], roles["order"])
        self.columns = {name for names in self.notes.names.values() for name in names}
        self.has_days = TRIPS in self.fields

    @functools.cached_property
    def simulator(self) -> _core.population.Simulator:
        return _core.population.Simulator(devices.cpu_backend, self.model)

    def name_of(self, role: str) -> str | None:
        """The survey's column for a part of the plan, such as "home" or "mode"."""
        if role in ("departure", "arrival", "duration"):
            return self.dials[role].name if role in self.dials else None
        fields = (field for table in self.fields.values() for field in table.values())
        return next((f.name for f in fields if f.entry.column == self.plan[role]), None)

    def place(self, field: Field) -> tuple[str, int]:
        """The table of cells that holds a field, and its column there."""
        column = field.entry.column
        return next((t, column - span.start) for t, span in self.spans.items() if column in span)

    def unknown(self, table: str, rows: int) -> Floats:
        return np.full((rows, len(self.spans[table])), np.nan)

    def read_table(self, table: str, frame: Frame, lenient: bool) -> Floats:
        """The cells of a frame's rows. Columns that it lacks are not known, and nor are times."""
        fields, cells = self.fields[table], self.unknown(table, frame.rows)
        absent = {words_of(name): name for name in fields if name not in frame}
        for name in frame.names:
            if name not in self.columns and (meant := absent.get(words_of(str(name)))):
                raise InputError(f"The model's {table} have no {name!r}. Did you mean {meant!r}?")
        timed = {dial.name for dial in self.dials.values() if table == TRIPS}
        for name, field in fields.items():
            owner, column = self.place(field)
            if name in frame and name not in timed and owner == table:
                cells[:, column] = field.read(frame.column(name), lenient)
        return cells

    def read(self, survey: Survey, lenient: bool) -> Cells:
        tables = {table: self.unknown(table, 0) for table in TABLES}
        for table, frame in survey.frames.items():
            tables[table] = self.read_table(table, frame, lenient)[survey.rows[table]]
        if survey.trips_of is not None:
            unknown = np.full(len(tables[TRIPS]), np.nan)
            clock, arrival, stated = (
                self._minutes(survey, role) for role in ("departure", "arrival", "duration")
            )
            times = travel_times(
                unknown if clock is None else clock, arrival, stated, survey.trips_of
            )
            for role, minutes in zip(("departure", "duration"), times, strict=True):
                self.of_trips(tables[TRIPS], role)[:] = minutes
            self._join_ends(tables[TRIPS], survey.trips_of)
        households, persons, trips = tables.values()
        return Cells(households, survey.members, persons, survey.trips_of, trips)

    def _join_ends(self, trips: Floats, trips_of: Indices) -> None:
        """Where a trip's end is not known, it is the start of the next."""
        later = np.flatnonzero(places_within(trips_of) > 0)
        for start, column in enumerate(self.plan["follows"]):
            if column >= 0:
                ends = trips[:, column - self.spans[TRIPS].start]
                lacking = later[np.isnan(ends[later - 1]) & np.isfinite(trips[later, start])]
                ends[lacking - 1] = trips[lacking, start]

    def _minutes(self, survey: Survey, role: str) -> Floats | None:
        if role not in self.dials or (dial := self.dials[role]).name not in survey.frames[TRIPS]:
            return None
        variable = self.fields[TRIPS][dial.name].variable
        assert isinstance(variable, Numbers)
        return dial.read(variable, variable.read(survey.column(TRIPS, dial.name)))

    def of_trips(self, trips: Floats, role: str) -> Floats:
        return trips[:, self.plan[role] - self.spans[TRIPS].start]

    def draw_blocks(
        self, given: Cells, keys: Hashes, seed: int, days: bool, threads: int
    ) -> Iterator[Cells]:
        """Every cell that is not known, and with `days` the trips."""
        simulator, blocks = self.simulator, given.blocks(BLOCK)

        def draw(i: int) -> Cells:
            return Cells(*simulator.draw(blocks[i], keys[i * BLOCK : (i + 1) * BLOCK], seed, days))

        return map_lazily(draw, range(len(blocks)), min(threads, len(blocks)))

    def draw(self, given: Cells, keys: Hashes, seed: int, days: bool, threads: int) -> Cells:
        parts = zip(*self.draw_blocks(given, keys, seed, days, threads), strict=True)
        return Cells(*map(np.concatenate, parts))

    def blank(self, households: Floats) -> Cells:
        """Households of which no more is known than these cells."""
        return Cells(households, None, self.unknown(PERSONS, 0), None, self.unknown(TRIPS, 0))

    def write(self, table: str, cells: Cells, keys: Mapping[str, Values]) -> Columns:
        """The survey's columns of one table, in its order. `keys` has those that are keys."""
        assert cells.members is not None
        tables = {HOUSEHOLDS: cells.households, PERSONS: cells.persons, TRIPS: cells.trips}
        dials = {dial.name: role for role, dial in self.dials.items() if table == TRIPS}
        columns = dict(keys)
        for name, field in self.fields[table].items():
            owner, column = self.place(field)
            own = tables[owner][:, column]
            if owner != table:
                own = own[owners(cells.members, cells.trips_of, table, owner)]
            elif role := dials.get(name):
                late = self.of_trips(cells.trips, "duration") if role == "arrival" else 0
                own = self.dials[role].write(own + late)
            columns[name] = field.write(own)
        return {name: columns[name] for name in self.notes.names[table] if name in columns}

    def write_all(
        self, cells: Cells, first_household: int = 1, first_person: int = 1
    ) -> dict[str, Columns]:
        """All tables, with keys that count on from these."""
        members, trips_of = cells.members, cells.trips_of
        assert members is not None
        persons = first_person + np.arange(members.sum())
        numbers = {
            HOUSEHOLDS: first_household + np.arange(len(members)),
            PERSONS: places_within(members) + 1 if self.notes.numbered_anew else persons,
            TRIPS: persons[:0] if trips_of is None else places_within(trips_of) + 1,
        }
        tables = {}
        for table in self.fields:
            above = zip(self.key_names, TABLES[: TABLES.index(table) + 1], strict=False)
            keys = {
                name: Values(pa.array(numbers[owner][owners(members, trips_of, table, owner)]))
                for name, owner in above
                if name is not None
            }
            tables[table] = self.write(table, cells, keys)
        return tables
