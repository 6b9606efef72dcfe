"""The three tables of a survey, checked and put in order by their keys."""

import contextlib
import dataclasses
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._base.arrays import Flags, Indices
from .._base.errors import InputError, require_columns
from .._frames.arrow import as_text, is_empty, is_number, is_text, plain
from .._frames.frame import Frame
from .._frames.keys import Hashes, hash_text
from .._frames.notation import Notation
from .._io.opening import Table, open_frame

TABLES = HOUSEHOLDS, PERSONS, TRIPS = "households", "persons", "trips"


class KeyNames(NamedTuple):
    household: str
    person: str | None
    order: str | None


@dataclasses.dataclass(frozen=True)
class Survey:
    """Members follow each other by their key, and trips by their order."""

    frames: dict[str, Frame]  # as they were given
    rows: dict[str, Indices]  # of each frame, household by household
    members: Indices  # of each household
    trips_of: Indices | None  # each person
    names: KeyNames

    @classmethod
    def read(
        cls,
        households: Table,
        persons: Table,
        trips: Table | None,
        names: KeyNames,
        threads: int | None = None,
    ) -> Self:
        given = zip(TABLES, (households, persons, trips), strict=True)
        frames = {
            name: open_frame(table, name, threads=threads)
            for name, table in given
            if table is not None
        }
        if missing := [name for name in TABLES[:2] if name not in frames]:
            raise InputError(f"{missing[0]} must be a frame or a path, not None.")
        keys = _Keys(frames)
        keys.require_unique(HOUSEHOLDS, [names.household])
        home = keys.find(PERSONS, HOUSEHOLDS, [names.household])
        rank = np.arange(len(home))
        if names.person is not None:
            keys.require_unique(PERSONS, [names.household, names.person])
            rank = _ranks(keys.column(PERSONS, names.person))
        rows = {HOUSEHOLDS: np.arange(frames[HOUSEHOLDS].rows), PERSONS: np.lexsort((rank, home))}
        members = np.bincount(home, minlength=frames[HOUSEHOLDS].rows)
        _require_at_most(members, _core.population.MAX_MEMBERS, rows, HOUSEHOLDS, "members")
        trips_of = None
        if TRIPS in frames:
            traveller = np.argsort(rows[PERSONS])[keys.travellers(names)]
            rows[TRIPS] = _in_order(frames[TRIPS], traveller, names.order)
            trips_of = np.bincount(traveller, minlength=len(home))
            _require_at_most(trips_of, _core.population.MAX_TRIPS, rows, PERSONS, "trips")
        return cls(frames, rows, members, trips_of, names)

    def column(self, table: str, name: str) -> pa.Array:
        return self.frames[table].column(name).take(self.rows[table])

    @property
    def keys(self) -> Hashes:
        return hash_text(_key_values(self.column(HOUSEHOLDS, self.names.household)))

    def owners(self, table: str, owner: str = HOUSEHOLDS) -> Indices:
        return owners(self.members, self.trips_of, table, owner)

    def only(self, kept: Flags) -> Self:
        """Of these households."""
        rows = {table: own[kept[self.owners(table)]] for table, own in self.rows.items()}
        trips_of = None if self.trips_of is None else self.trips_of[kept[self.owners(PERSONS)]]
        return dataclasses.replace(self, rows=rows, members=self.members[kept], trips_of=trips_of)


def owners(members: Indices, trips_of: Indices | None, table: str, owner: str) -> Indices:
    """For each row of a table in order, the row that it belongs to in that table or one above."""
    counts = [members, np.zeros(members.sum(), np.int64) if trips_of is None else trips_of]
    sizes = [len(members), *(int(each.sum()) for each in counts)]
    rows = np.arange(sizes[TABLES.index(owner)])
    for each in counts[TABLES.index(owner) : TABLES.index(table)]:
        rows = rows.repeat(each)
    return rows


def places_within(counts: Indices) -> Indices:
    """0, 1, 2 and so on, anew for each count."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def _key_values(array: pa.Array) -> pa.Array:
    """Whole numbers that a spreadsheet made floats are whole again."""
    array = plain(array)
    if pa.types.is_floating(array.type):
        with contextlib.suppress(pa.ArrowInvalid):
            return array.cast(pa.int64())
    return pc.utf8_trim_whitespace(array) if is_text(array.type) else array


def _as_whole(array: pa.Array) -> pa.Array:
    with contextlib.suppress(pa.ArrowInvalid):
        return array.cast(pa.int64()) if is_text(array.type) else array
    return array


def _ranks(keys: pa.Array) -> Indices:
    return pc.rank(_as_whole(keys), tiebreaker="first").to_numpy().astype(np.int64)


class _Keys:
    def __init__(self, frames: dict[str, Frame]) -> None:
        self.frames = frames

    def column(self, table: str, name: str) -> pa.Array:
        require_columns([name], self.frames[table].names, table)
        array = self.frames[table].column(name)
        if len(empty := np.flatnonzero(is_empty(array).to_numpy(zero_copy_only=False))):
            raise InputError(f"Row {empty[0] + 1:,} of the {table} has no {name!r}.")
        return _key_values(array)

    def _codes(self, tables: list[str], names: list[str]) -> list[Indices]:
        """A number for each row, which is the same where the keys are."""
        sizes = [self.frames[table].rows for table in tables]
        codes = np.zeros(sum(sizes), np.int64)
        for name in names:
            arrays = [self.column(table, name) for table in tables]
            if any(is_number(array.type) for array in arrays):  # so that 007 in a file finds 7
                arrays = list(map(_as_whole, arrays))
            own = pa.concat_arrays(list(map(as_text, arrays))).dictionary_encode()
            codes = codes * len(own.dictionary) + own.indices.to_numpy()
        return np.split(codes, np.cumsum(sizes)[:-1])

    def _spell(self, table: str, names: list[str], row: int | np.integer) -> str:
        return " and ".join(f"{name} {self.column(table, name)[row].as_py()!r}" for name in names)

    def require_unique(self, table: str, names: list[str], remedy: str = "") -> None:
        [codes] = self._codes([table], names)
        order = np.argsort(codes, kind="stable")
        if len(repeats := np.flatnonzero(np.diff(codes[order]) == 0)):
            first, second = order[repeats[0] : repeats[0] + 2]
            raise InputError(
                f"Rows {first + 1:,} and {second + 1:,} of the {table} both have "
                f"{self._spell(table, names, first)}. {remedy or 'Each needs a key of its own.'}"
            )

    def find(self, table: str, owner: str, names: list[str]) -> Indices:
        """The owner's row for each of the table's."""
        codes, owners = self._codes([table, owner], names)
        found = pc.index_in(codes, pa.array(owners)).fill_null(-1).to_numpy().astype(np.int64)
        if len(lost := np.flatnonzero(found < 0)):
            raise InputError(
                f"Row {lost[0] + 1:,} of the {table} has {self._spell(table, names, lost[0])}, "
                f"which is not among the {owner}. In all, {len(lost):,} row(s) have no match."
            )
        return found

    def travellers(self, names: KeyNames) -> Indices:
        if names.person is None:
            raise InputError("With trips, person must name the column that says whose they are.")
        if names.household in self.frames[TRIPS]:
            return self.find(TRIPS, PERSONS, [names.household, names.person])
        remedy = f"The trips then need the column {names.household!r} too."
        self.require_unique(PERSONS, [names.person], remedy)
        return self.find(TRIPS, PERSONS, [names.person])


def _in_order(trips: Frame, traveller: Indices, name: str | None) -> Indices:
    if name is None:
        return np.argsort(traveller, kind="stable")
    order = Notation(name).read(_Keys({TRIPS: trips}).column(TRIPS, name))
    rows = np.lexsort((order, traveller))
    if len(ties := np.flatnonzero((np.diff(traveller[rows]) == 0) & (np.diff(order[rows]) == 0))):
        first, second = rows[ties[0] : ties[0] + 2]
        raise InputError(
            f"Rows {first + 1:,} and {second + 1:,} of the trips are both {name} "
            f"{order[first]:.15g} of one person. Each needs a place of its own in the day."
        )
    return rows


def _require_at_most(
    counts: Indices, most: int, rows: dict[str, Indices], table: str, what: str
) -> None:
    if len(over := np.flatnonzero(counts > most)):
        raise InputError(
            f"Row {rows[table][over[0]] + 1:,} of the {table} has {counts[over[0]]:,} {what}, and "
            f"the limit is {most}. Check the keys."
        )
