"""What the columns of the trips are to a day, and which days do not hold together."""

import dataclasses
import itertools

import numpy as np
import pyarrow as pa

from .._base.arrays import Flags, Floats
from .._base.errors import InputError, listing
from .._columns import names
from .._columns.numbers import Numbers
from .._columns.roles import declared_roles, roles_of
from .._columns.types import Real
from .._discovery.draft import Draft
from .._frames.arrow import is_number
from . import times
from .sheets import BINS, Sheet
from .survey import PERSONS, TRIPS, places_within
from .times import DAY, Dial, through_the_day

FOLLOWS = 0.8
CONSTANT = 0.995
MOST_PURPOSES = 100
COMPARED = 4000  # pairs of trips
DURATION = "(duration)"


class Diaries:
    """It replaces the sheet's times by a departure and a duration in minutes."""

    def __init__(self, trips: Sheet) -> None:
        assert trips.survey.trips_of is not None
        self.trips, self.counts = trips, trips.survey.trips_of
        self.first: Flags = places_within(self.counts) == 0
        self.last: Flags = np.append(self.first[1:], True)
        self.declared = declared_roles(trips.declared)
        for name, draft in trips.drafts.items():  # rounded minutes have so few values
            timed = names.DURATION[0].search(names.words_of(name)) and name not in trips.declared
            if timed and is_number(draft.storage.type) and trips.labels(name):
                trips.retype(name, Real())
        guessed = roles_of(draft.variable for draft in trips.drafts.values())._asdict()
        self.roles = {role: name for role, name in guessed.items() if isinstance(name, str)}
        self.follows = self._find_followers()
        self._settle_purposes()
        self._settle_zones()
        self.clocks: dict[str, tuple[Dial, Draft]] = {}  # by role, as the survey has them
        self._settle_times()
        drawn = "purpose origin_purpose origin destination distance mode departure duration"
        self.roles = {role: self.roles[role] for role in drawn.split() if role in self.roles}
        trips.needed |= {
            name
            for role, name in self.roles.items()
            if role not in ("distance", "mode") or not getattr(trips.drafts[name].kind, "empty", 0)
        }
        purposes = trips.cells(self.roles["purpose"])
        ends = purposes[self.last & np.isfinite(purposes)].astype(int)
        self.home_purpose = int(np.bincount(ends, minlength=1).argmax())

    def _find_followers(self) -> dict[str, str]:
        """The columns that repeat one of the trip before, as an origin does its destination."""
        later = np.flatnonzero(~self.first)
        later = later[:: len(later) // COMPARED + 1]
        timed = {self.roles.get(role) for role in ("departure", "arrival", "duration")}
        cells = {name: self.trips.hashes(name) for name in self.trips.drafts if name not in timed}
        found: dict[str, tuple[float, str]] = {}
        for (name, own), (other, theirs) in itertools.product(cells.items(), repeat=2):
            rows = later[(own[later] != 0) & (theirs[later - 1] != 0)]
            if len(rows) == 0 or bool(self.trips.labels(name)) != bool(self.trips.labels(other)):
                continue
            share = float((own[rows] == theirs[rows - 1]).mean())
            if name == other:
                holds = float((own[later] == own[later - 1]).mean()) >= CONSTANT
            else:
                holds = (
                    share >= FOLLOWS and 1 - share < float((own[rows] != theirs[rows]).mean()) / 2
                )
            if holds:
                found[name] = max(found.get(name, (0, "")), (share, other))
        return {name: other for name, (_, other) in found.items()}

    def _pairs(self) -> list[tuple[str, str]]:
        """Of labels at the start and at the end of a trip."""
        return [(a, b) for a, b in self.follows.items() if a != b and self.trips.may_be_labels(b)]

    def _distinct(self, name: str) -> int:
        return len(np.unique(self.trips.hashes(name)))

    def _ends_at_home(self, name: str) -> bool:
        counts = np.unique(self.trips.hashes(name)[self.last], return_counts=True)[1]
        during = np.unique(self.trips.hashes(name)[self.first], return_counts=True)[1]
        return bool(counts.max() > max(counts.sum() / 2, during.max()))

    def _settle_purposes(self) -> None:
        guess = self.roles.get("purpose")
        if "purpose" not in self.declared:
            ends = [end for _, end in self._pairs() if self._distinct(end) <= MOST_PURPOSES]
            ends = list(filter(self._ends_at_home, ends))
            guess = guess if guess in ends or not ends else max(ends, key=self._distinct)
        if guess is None:
            raise self._lacking("purpose", "Categorical(role='purpose')")
        self.roles = {role: name for role, name in self.roles.items() if name != guess}
        self.roles["purpose"] = guess
        start = next((start for start, end in self._pairs() if end == guess), None)
        self.trips.as_labels(guess)
        if start is not None:
            self.roles = {role: name for role, name in self.roles.items() if name != start}
            self.roles["origin_purpose"] = start
        for start, end in self._pairs():
            if self.trips.labels(end):
                labels = list(dict.fromkeys(self.trips.labels(end) + self.trips.as_labels(start)))
                for name in (start, end):
                    self.trips.relabel(name, labels)
        # One that shares its labels with a third column no longer has the same as the second.
        for start, end in self._pairs():
            if self.trips.labels(start) != self.trips.labels(end):
                del self.follows[start]

    def _settle_zones(self) -> None:
        if {"origin", "destination"} <= self.roles.keys():
            return
        purposes = self._distinct(self.roles["purpose"])
        pairs = [pair for pair in self._pairs() if self._distinct(pair[1]) > 2 * purposes]
        self.roles = {
            r: name for r, name in self.roles.items() if r not in ("origin", "destination")
        }
        if pairs:
            pair = max(pairs, key=lambda pair: self._distinct(pair[1]))
            self.roles |= dict(zip(("origin", "destination"), pair, strict=True))

    def _lacking(self, what: str, kind: str) -> InputError:
        return InputError(
            f"No column of the trips seems to hold their {what}. Say which of "
            f"{listing(self.trips.drafts)} does, with {kind} in the schema."
        )

    def _minutes(self, role: str) -> Floats | None:
        if role not in self.roles:
            return None
        draft = self.trips.drafts[self.roles[role]]
        variable, numbers = draft.variable, self.trips.cells(draft.name)
        assert isinstance(variable, Numbers)
        dial = (Dial.of_span if role == "duration" else Dial.of_clock)(variable, numbers)
        if variable.storage.measure == "numbers" and variable.codec.scale:
            dial = dataclasses.replace(dial, decimals=round(np.log10(variable.codec.scale)))
        self.clocks[role] = dial, draft
        return dial.read(variable, numbers)

    def _settle_times(self) -> None:
        clock, arrival, stated = map(self._minutes, ("departure", "arrival", "duration"))
        if clock is None:
            raise self._lacking("departure", "Cyclic(period=1440, role='departure')")
        if arrival is None and stated is None:
            raise self._lacking("arrival or duration", "Real(role='duration')")
        departure, duration = travel_times(clock, arrival, stated, self.counts)
        if (
            arrival is not None
            and stated is not None
            and np.mean(abs(stated - duration) <= 1) < 0.8
        ):
            del self.clocks["duration"], self.roles["duration"]  # it measures something else
        if arrival is not None:
            del self.trips.drafts[self.roles["arrival"]]
        self.roles.setdefault("duration", DURATION)
        for role, minutes in [("departure", departure), ("duration", duration)]:
            self.trips.add(self.roles[role], Real(bins=BINS), pa.array(minutes, from_pandas=True))

    def cells(self, role: str) -> Floats:
        return self.trips.cells(self.roles[role])

    def timetables(self) -> list[Floats]:
        """The core's departures, arrivals, starts and stays."""
        count, weights = len(self.trips.labels(self.roles["purpose"])), self.trips.study.weights
        purposes, departure = self.cells("purpose"), self.cells("departure")
        arrival = departure + self.cells("duration")
        activities = np.where(self.first, count, np.roll(purposes, 1))
        return [
            times.departure_shares(departure, activities, count + 1, weights),
            times.arrival_heaps(arrival, purposes, count, weights),
            times.start_lifts(departure, purposes, count, weights),
            times.stay_lifts(departure - np.roll(arrival, 1), activities, count, weights),
        ]

    def faults(self) -> dict[str, int]:
        """How many days there are, and how many have each fault."""
        departure, arrival = (
            self.cells("departure"),
            self.cells("departure") + self.cells("duration"),
        )
        breaks = np.zeros(len(departure), bool)
        for start, end in [("origin_purpose", "purpose"), ("origin", "destination")]:
            if start in self.roles:
                breaks |= abs(self.cells(start) - np.roll(self.cells(end), 1)) > 0
        marks = {
            "days": self.first,
            "lack a time": np.isnan(arrival),
            "overlap": ~self.first & (departure < np.roll(arrival, 1)),
            "break between trips": ~self.first & breaks,
        }
        person = self.trips.survey.owners(TRIPS, PERSONS)
        return {name: len(np.unique(person[marked])) for name, marked in marks.items()}


def travel_times(
    clock: Floats, arrival: Floats | None, stated: Floats | None, counts: np.ndarray
) -> tuple[Floats, Floats]:
    """Departures through the day, and durations. An arrival just before its departure is a slip."""
    duration = np.full(len(clock), np.nan) if arrival is None else (arrival - clock) % DAY
    duration = np.where(duration > DAY - 120, np.nan, duration)
    if arrival is None and stated is not None:
        duration = np.where((stated >= 0) & (stated < DAY), stated, np.nan)
    return through_the_day(clock, counts), duration
