"""What each column is to a trip: its origin, mode, distance and so on."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .._base.errors import InputError
from . import names
from .labels import Labels
from .types import ZONE_ROLES, ColumnType, Cyclic, Modelled, Ordinal, Real
from .variable import Variable

MOST_MODES = 100


class Roles(NamedTuple):
    """The column that has each role, if one does."""

    origin: str | None = None
    destination: str | None = None
    home: str | None = None
    work: str | None = None
    school: str | None = None
    mode: str | None = None
    purpose: str | None = None
    distance: str | None = None
    duration: str | None = None
    departure: str | None = None
    arrival: str | None = None
    zones: tuple[str, ...] = ()  # all columns of places, those above among them


def declared_roles(schema: Mapping[str, ColumnType]) -> dict[str, str]:
    """The column of each role, but for "zone", which any number of columns may have."""
    columns: dict[str, str] = {}
    for name, kind in schema.items():
        role = getattr(kind, "role", None)
        if role and role != "zone" and (other := columns.setdefault(role, name)) != name:
            raise InputError(f"schema: {other!r} and {name!r} both have the role {role!r}.")
    return columns


def roles_of(variables: Iterable[Variable]) -> Roles:
    """The roles that are declared, and a guess at the rest."""
    columns = {variable.name: variable for variable in variables}
    found = declared_roles({name: column.kind for name, column in columns.items()})
    guess = _Guesser(columns, found)
    guess.ends()
    zones = guess.zones()
    for role, pattern in names.PLACES.items():
        guess.by_name(role, [pattern], lambda column: column.name in zones)
    guess.by_name("mode", [names.MODE], _is_label)
    guess.first("mode", [name for name in guess.open if _lists_modes(columns[name])])
    guess.by_name("purpose", names.PURPOSE, _is_label, last=names.FIRST_END)
    guess.by_name("distance", names.DISTANCE, _could_be_distance)
    guess.by_name(
        "duration", names.DURATION, lambda c: isinstance(c.kind, Real) and not _is_time(c)
    )
    guess.by_name("arrival", [names.ARRIVAL], _is_time)
    guess.by_name("departure", [names.DEPARTURE], _is_time)
    guess.first("departure", [name for name in guess.open if _is_time(columns[name])])
    return Roles(**found, zones=zones)


class _Guesser:
    """Adds to `found` the roles that it lacks, from the columns that have none."""

    def __init__(self, columns: dict[str, Variable], found: dict[str, str]) -> None:
        self.columns, self.found = columns, found

    @property
    def open(self) -> list[str]:
        taken = self.found.values()
        return [n for n, c in self.columns.items() if n not in taken and _role(c) in (None, "zone")]

    def first(self, role: str, candidates: Sequence[str]) -> None:
        if candidates:
            self.found.setdefault(role, candidates[0])

    def by_name(
        self,
        role: str,
        patterns: Iterable[re.Pattern[str]],
        suits: Callable[[Variable], bool],
        last: re.Pattern[str] | None = None,
    ) -> None:
        """The shortest name wins, as `mode` does over `access_mode`."""
        words = {name: names.words_of(name) for name in self.open if suits(self.columns[name])}
        ranked = sorted(words, key=lambda n: (bool(last and last.search(words[n])), len(n)))
        for pattern in patterns:
            self.first(role, [name for name in ranked if pattern.search(words[name])])

    def ends(self) -> None:
        """Of zones and their districts, the zones."""
        origin, destination = self.found.get("origin"), self.found.get("destination")
        places = [self.columns[name] for name in (origin, destination) if name] + [
            column for name in self.open if _could_be_place(column := self.columns[name])
        ]
        pairs = []
        for one, other in itertools.permutations(places, 2):
            if origin in (None, one.name) and destination in (None, other.name):
                named = names.are_two_ends(one.name, other.name) and _overlap(one, other)
                anchored = any(_says(p, c) for p in names.PLACES.values() for c in (one, other))
                if named or (_share_labels(one, other) and not anchored):
                    order = _says(names.FIRST_END, one) - _says(names.FIRST_END, other)
                    pairs.append(((named, len(_labels(one) | _labels(other)), order), one, other))
        if pairs:
            _, one, other = max(pairs, key=lambda pair: pair[0])
            self.found |= {"origin": one.name, "destination": other.name}

    def zones(self) -> tuple[str, ...]:
        ends = [self.found.get(role) for role in ZONE_ROLES]
        places = [c for c in self.columns.values() if c.name in ends or _could_be_place(c)]
        zones = [c for c in places if c.name in ends or _role(c) or _says(names.ZONE, c)]
        for zone in zones:  # which grows
            zones += [c for c in places if c not in zones and _share_labels(c, zone)]
        return tuple(column.name for column in places if column in zones)


def _role(column: Variable) -> str | None:
    return column.kind.role if isinstance(column.kind, Modelled) else None


def _says(pattern: re.Pattern[str], column: Variable) -> bool:
    return bool(pattern.search(names.words_of(column.name)))


def _labels(column: Variable) -> set[str]:
    return set(column.labels if isinstance(column, Labels) else ())


def _is_label(column: Variable) -> bool:
    return isinstance(column, Labels) and column.states > 1 and _role(column) is None


def _is_time(column: Variable) -> bool:
    return isinstance(column.kind, Cyclic) or (
        isinstance(column.kind, Real) and column.storage.arrow.startswith("timestamp")
    )


def _could_be_place(column: Variable) -> bool:
    if _role(column) is not None:
        return _role(column) in ZONE_ROLES
    plain = _is_label(column) and not isinstance(column.kind, Ordinal)
    return plain and not _says(names.NOT_PLACE, column) and not _lists_modes(column)


def _could_be_distance(column: Variable) -> bool:
    plain = isinstance(column.kind, Real) and column.storage.measure == "numbers"
    return plain and not _is_time(column) and not _says(names.NOT_DISTANCE, column)


def _lists_modes(column: Variable) -> bool:
    labels = _labels(column)
    if _role(column) is not None or len(labels) > MOST_MODES:
        return False
    modes = sum(bool(names.MODE_LABEL.search(names.words_of(label))) for label in labels)
    return modes > max(len(labels) / 3, 1)


def _overlap(one: Variable, other: Variable) -> bool:
    return not _labels(one).isdisjoint(_labels(other))


def _share_labels(one: Variable, other: Variable) -> bool:
    """Directly, or through a third column."""
    a, b = ({c.name, getattr(c.kind, "same_labels_as", None) or c.name} for c in (one, other))
    return not a.isdisjoint(b)
