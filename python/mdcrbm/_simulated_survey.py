"""The rules of a simulated household travel survey. Nothing here is survey data."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ._base.arrays import Flags, Floats, Indices

type Columns = dict[str, pa.Array]

PURPOSES = "home", "work", "school", "shopping", "leisure"
HOME, WORK, SCHOOL, SHOPPING, LEISURE = range(len(PURPOSES))
MODES = "walk", "transit", "car driver", "car passenger"
WALK, TRANSIT, DRIVER, PASSENGER = range(len(MODES))
SPEEDS, WAITS = np.array([5, 18, 32, 32]), np.array([0, 8, 2, 2])  # km/h, minutes
DRIVING_AGE = 18
OUTING = 0.25  # the share of households that go out together in the evening


def draw_survey(
    n: int, rng: np.random.Generator, zones: Sequence[str], centres: Floats, jobs: Floats
) -> list[Columns]:
    """Households, persons and trips. `centres` are in km."""
    city = _City(rng, zones, centres, jobs)
    people = _People(city, n)
    days = _Days(city, people)
    days.main_tours()
    days.outings()
    return [people.households(), people.persons(), days.trips()]


class _City:
    def __init__(
        self, rng: np.random.Generator, zones: Sequence[str], centres: Floats, jobs: Floats
    ) -> None:
        self.rng, self.zones, self.jobs = rng, pa.array(zones), jobs
        self.km = np.maximum(np.linalg.norm(centres[:, None] - centres, axis=2), 0.8)

    def near(self, origins: Indices, decay: float) -> Indices:
        """Zones by their jobs, less `decay` for each km."""
        pull = np.cumsum(self.jobs * np.exp(-decay * self.km), axis=1)
        return (pull[origins] < self.rng.random((len(origins), 1)) * pull[origins, -1:]).sum(axis=1)

    def names(self, zones: Indices) -> pa.Array:
        return self.zones.take(pa.array(zones, mask=zones < 0))


class _People:
    def __init__(self, city: _City, n: int) -> None:
        self.city, rng = city, city.rng
        self.zone = rng.integers(len(city.zones), size=n)
        head, couple = rng.integers(22, 86, n), rng.random(n) < 0.6
        children = rng.binomial(3, np.where(abs(head - 40) < 12, 0.15 + 0.35 * couple, 0))
        self.size = 1 + couple + children
        self.home = np.arange(n).repeat(self.size)
        rank = np.arange(len(self.home)) - (self.size.cumsum() - self.size)[self.home]
        is_adult = rank <= couple[self.home]
        self.relation = np.where(is_adult, rank, 2)
        count, head = len(rank), head[self.home]
        partner = np.maximum(head + rng.integers(-4, 5, count), DRIVING_AGE)
        child = (head - rng.integers(24, 36, count)).clip(1, DRIVING_AGE - 1)
        self.age = np.choose(self.relation, [head, partner, child])
        self.adult = self.age >= DRIVING_AGE
        self.works = self.adult & (rng.random(count) < np.where(self.age < 65, 0.75, 0.05))
        self.licence = self.adult & (rng.random(count) < 0.8)
        self.cars = rng.binomial(self.total(self.licence), 0.8 - 0.4 * city.jobs[self.zone])
        self.work_zone = np.where(self.works, city.near(self.zone[self.home], 0.15), -1)
        school = city.near(self.zone, 0.9)[self.home]
        self.school_zone = np.where(~self.adult & (self.age >= 6), school, -1)

    def total(self, marked: Flags) -> Indices:
        return np.bincount(self.home[marked], minlength=len(self.size))

    def households(self) -> Columns:
        workers = self.total(self.works)
        income = (workers + self.city.rng.normal(0, 0.6, len(workers))).round().clip(0, 2)
        return {
            "household": pa.array(np.arange(len(workers)) + 1),
            "zone": self.city.names(self.zone),
            "size": pa.array(self.size),
            "workers": pa.array(workers),
            "cars": pa.array(self.cars),
            "income": pa.array(["low", "middle", "high"]).take(income.astype(np.int64)),
        }

    def persons(self) -> Columns:
        return {
            "household": pa.array(self.home + 1),
            "person": pa.array(np.arange(len(self.home)) + 1),
            "relation": pa.array(["head", "partner", "child"]).take(self.relation),
            "age": pa.array(self.age),
            "worker": pa.array(np.where(self.works, "yes", "no")),
            "licence": pa.array(np.where(self.licence, "yes", "no"), mask=~self.adult),
            "work_zone": self.city.names(self.work_zone),
            "school_zone": self.city.names(self.school_zone),
        }


class _Days:
    """Every array has a cell for each person, and `who` says whom it is for."""

    def __init__(self, city: _City, people: _People) -> None:
        self.city, self.people, self.rng = city, people, city.rng
        self.count = len(people.home)
        self.homes = people.zone[people.home]
        self.place, self.activity = self.homes.copy(), np.full(self.count, HOME)
        self.now = np.zeros(self.count, np.int64)
        self.legs: list[list[Indices]] = []

    def chance(self, share: float) -> Flags:
        return self.rng.random(self.count) < share

    def minutes(self, mean: Floats | float, spread: Floats | float) -> Indices:
        """People report quarters of an hour."""
        return 15 * np.rint(self.rng.normal(mean, spread, self.count) / 15).astype(np.int64)

    def go(self, who: Flags, purpose: Indices, to: Indices, after: Indices, mode: Indices) -> None:
        km = self.city.km[self.place, to]
        departure = np.maximum(after, self.now + 5)
        arrival = departure + 5 * np.ceil((WAITS[mode] + 60 * km / SPEEDS[mode]) / 5).astype(int)
        leg = [np.arange(self.count), departure, arrival, self.activity, purpose, mode]
        self.legs.append([each[who] for each in (*leg, self.place, to)])
        self.place[who], self.activity[who], self.now[who] = to[who], purpose[who], arrival[who]

    def main_tours(self) -> None:
        people, pupil = self.people, self.people.school_zone >= 0
        purpose = np.where(people.works, WORK, np.where(pupil, SCHOOL, SHOPPING))
        who = np.where(purpose == SHOPPING, people.adult & self.chance(0.5), self.chance(0.9))
        shops = self.city.near(self.homes, 0.5)
        to = np.choose(purpose - WORK, [people.work_zone, people.school_zone, shops])
        drives = people.licence & (people.cars[people.home] > 0) & self.chance(0.75)
        mode = np.where(self.city.km[self.homes, to] < 1, WALK, np.where(drives, DRIVER, TRANSIT))
        start = self.minutes(np.take([0, 465, 450, 660], purpose), np.take([0, 45, 0, 90], purpose))
        self.go(who, purpose, to, start, mode)
        stay = self.minutes(np.take([0, 510, 0, 60], purpose), np.take([0, 45, 0, 20], purpose))
        end = np.where(pupil, 15 * 60, -(-(self.now + stay) // 15) * 15)
        stops = who & people.works & (mode != WALK) & self.chance(0.25)
        self.go(stops, np.full(self.count, SHOPPING), shops, end, mode)
        end = np.where(stops, self.now + 30, end)
        self.go(who, np.full(self.count, HOME), self.homes, end, mode)

    def outings(self) -> None:
        home, households = self.people.home, len(self.people.size)
        start = 15 * self.rng.integers(4 * 19, 4 * 22, households)[home]
        who = (self.rng.random(households) < OUTING)[home] & (self.now + 5 <= start)
        who &= (self.people.total(who & self.people.adult) > 0)[home]
        to = self.city.near(self.people.zone, 0.3)[home]
        may_drive = who & self.people.licence & (self.people.cars[home] > 0)
        driver = np.full(households, -1)
        driver[home[may_drive][::-1]] = np.flatnonzero(may_drive)[::-1]
        seat = np.where(driver[home] == np.arange(self.count), DRIVER, PASSENGER)
        mode = np.where(driver[home] < 0, TRANSIT, seat)
        self.go(who, np.full(self.count, LEISURE), to, start, mode)
        end = start + 30 * self.rng.integers(4, 8, households)[home]
        self.go(who, np.full(self.count, HOME), self.homes, end, mode)

    def trips(self) -> Columns:
        columns = np.concatenate([np.array(leg, np.int64) for leg in self.legs], axis=1)
        columns = columns[:, np.argsort(columns[0], kind="stable")]
        person, departure, arrival, activity, purpose, mode, origin, destination = columns
        return {
            "household": pa.array(self.people.home[person] + 1),
            "person": pa.array(person + 1),
            "trip": pa.array(np.arange(len(person)) - np.searchsorted(person, person) + 1),
            "departure": pa.array(departure % 1440),
            "arrival": pa.array(arrival % 1440),
            "origin_purpose": pa.array(PURPOSES).take(activity),
            "purpose": pa.array(PURPOSES).take(purpose),
            "mode": pa.array(MODES).take(mode),
            "origin": self.city.names(origin),
            "destination": self.city.names(destination),
            "distance_km": pa.array(self.city.km[origin, destination].round(1)),
        }
