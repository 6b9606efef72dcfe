"""The work that `scaling.py` times on maps, populations and choice models.

Each suite yields its calls in order, and makes what the next one needs off the clock.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import mdcrbm
from mdcrbm._simulated_survey import draw_survey
from scaling_clock import Call, command, process
from zoned_city import city

type Calls = Iterator[tuple[str, Call]]


class Place(NamedTuple):
    folder: Path
    epochs: int
    agents: Path | None  # the program `bench_many_agents`

    def table(self, name: str, frame: pd.DataFrame) -> Path:
        frame.to_parquet(path := self.folder / f"{name}.parquet")
        return path

    def saved(self, model: Any) -> Path:
        model.save(path := self.folder / "model.safetensors")
        return path

    def one_by_one(self, name: str, *arguments: object) -> Calls:
        if self.agents:
            yield f"C++ {name}", process(self.agents, *arguments)


def on_a_map(place: Place, rows: int, zones: int) -> Calls:
    table, trips = city(zones, rows)
    mapped = mdcrbm.Zones(table, size="jobs")
    model = mdcrbm.RBM(zones=mapped, epochs=place.epochs, threads=1, progress=False)
    yield "fit", lambda: model.fit(trips)
    yield "sample", lambda: model.sample(rows)
    yield "sample given rows", lambda: model.sample(given=trips[["mode", "origin"]])
    yield "predict a zone", lambda: model.predict(trips, "destination")
    yield "log_likelihood pseudo", lambda: model.log_likelihood(trips, method="pseudo")
    yield "od_matrix", model.od_matrix
    path, out = place.saved(model), place.folder / "out.parquet"
    yield "mdcrbm sample", command("sample", path, "-n", rows, "-o", out)
    yield from place.one_by_one("sample", "trips", path, rows)


def population(place: Place, surveyed: int, drawn: int, zones: int) -> Calls:
    table = city(zones, 1)[0].astype({"zone": str})
    centres, jobs = (
        table[["x", "y"]].to_numpy() / 1000,
        table["jobs"].to_numpy() / table["jobs"].max(),
    )
    columns = draw_survey(surveyed, np.random.default_rng(0), list(table["zone"]), centres, jobs)
    survey = [pa.table(each).to_pandas() for each in columns]
    model = mdcrbm.PopulationModel(zones=mdcrbm.Zones(table), threads=1, progress=False)
    keys = {"household": "household", "person": "person", "order": "trip"}
    yield "fit", lambda: model.fit(*survey, **keys)
    yield "sample", lambda: model.sample(drawn, seed=1)
    people = model.sample(drawn, seed=1)
    yield "sample_days", lambda: model.sample_days(people.households, people.persons, seed=2)
    holed = survey[2].assign(mode=survey[2]["mode"].mask(np.arange(len(survey[2])) % 10 == 0))
    yield "impute", lambda: model.impute(*survey[:2], holed, seed=1)
    yield "evaluate", lambda: model.evaluate(*survey, seed=1)

    homes = people.households.assign(alone=lambda h: h["size"] == 1, carless=lambda h: h.cars == 0)
    counts = homes.groupby("zone", as_index=False).agg(
        total=("size", "size"), alone=("alone", "sum"), carless=("carless", "sum")
    )
    tests = {"alone": "size == 1", "carless": "cars == 0"}
    controls = mdcrbm.Controls(counts, by="zone", total="total", households=tests)
    yield "synthesize", lambda: model.synthesize([controls], seed=1)
    yield "to_matsim", lambda: people.to_matsim(place.folder / "plans.xml.gz")
    path = place.saved(model)
    files = place.table("households", people.households), place.table("persons", people.persons)
    out = place.folder / "days.parquet"
    yield "mdcrbm population days", command("population", "days", path, *files, "-o", out)
    yield from place.one_by_one("households", "households", path, drawn)


def choices(place: Place, rows: int, alternatives: int) -> Calls:
    """Five choices a person, by a logit of time and cost."""
    rng = np.random.default_rng(0)
    names = [f"a{number}" for number in range(alternatives)]
    time, cost = rng.random((2, rows, alternatives))
    person, taste = np.arange(rows) // 5, rng.normal(2, 1, rows)
    utility = rng.gumbel(size=time.shape) - 2 * time - cost * taste[person, None]
    pull = np.exp(utility - utility.max(axis=1, keepdims=True))
    amounts = np.maximum(5 * pull - 2, 0)
    trips = pd.concat(
        [
            pd.DataFrame(time, columns=[f"time_{name}" for name in names]),
            pd.DataFrame(cost, columns=[f"cost_{name}" for name in names]),
            pd.DataFrame(amounts, columns=names),
        ],
        axis=1,
    ).assign(mode=np.array(names)[utility.argmax(axis=1)], person=person, hours=amounts.sum(axis=1))
    utilities = {name: {"time": f"time_{name}", "cost": f"cost_{name}"} for name in names}
    nests = {"first": names[: alternatives // 2]}
    models = {
        "nested": mdcrbm.ChoiceModel("mode", utilities, nests=nests, threads=1),
        "mixed": mdcrbm.ChoiceModel("mode", utilities, random={"cost": "normal"}, threads=1),
        "MDCEV": mdcrbm.MDCEV(utilities, budget="hours", threads=1),
    }
    given = trips.drop(columns=["mode", *names])
    for kind, model in models.items():
        yield f"{kind} fit", lambda m=model: m.fit(trips, group="person")
        yield f"{kind} predict_proba", lambda m=model: m.predict_proba(given)
        yield f"{kind} sample", lambda m=model: m.sample(given=given, seed=1)
        yield f"{kind} scenario", lambda m=model: m.scenario(trips, {"cost_a0": "2 * cost_a0"})
    path, out = place.saved(models["mixed"]), place.folder / "out.parquet"
    yield "mdcrbm sample, mixed", command("sample", path, place.table("given", given), "-o", out)
    yield from place.one_by_one("sample, mixed", "choices", path, rows)


def destinations(place: Place, rows: int, zones: int) -> Calls:
    table, trips = city(zones, rows)
    trips = trips.drop(columns="km")
    terms = {"km": "km", "km_walk": "km * (mode == 'walk')", "size": "log(size)"}
    mapped = mdcrbm.Zones(table, size="jobs")
    model = mdcrbm.ChoiceModel("destination", terms, zones=mapped, origin="origin", threads=1)
    given = trips.drop(columns="destination")
    yield "fit", lambda: model.fit(trips)
    yield "sample", lambda: model.sample(given=given, seed=1)
    yield "logsum", lambda: model.logsum(given)
    path, out = place.saved(model), place.folder / "out.parquet"
    yield "mdcrbm sample", command("sample", path, place.table("given", given), "-o", out)


class Suite(NamedTuple):
    calls: Callable[..., Calls]
    base: dict[str, int]
    larger: dict[str, int]  # each is tried alone


SUITES = {
    "map": Suite(on_a_map, {"rows": 7000, "zones": 130}, {"rows": 70_000, "zones": 1300}),
    "population": Suite(
        population,
        {"surveyed": 700, "drawn": 3000, "zones": 70},
        {"surveyed": 7000, "drawn": 30_000, "zones": 700},
    ),
    "choices": Suite(
        choices, {"rows": 1000, "alternatives": 3}, {"rows": 10_000, "alternatives": 30}
    ),
    "destinations": Suite(
        destinations, {"rows": 3000, "zones": 170}, {"rows": 30_000, "zones": 1700}
    ),
}
