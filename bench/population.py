"""Synthetic households and days against real ones that the model never saw.

    MDCRBM_DATA=... python bench/population.py [nhts_2022] [saopaulo_1997] [--acteval|--households]

Two thirds of each survey's households are fitted, with default settings and no weights, on one
thread. The hot deck gives each person the day of a similar training person, as eqasim does.
"""

import argparse
import os
import time
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import mdcrbm
import scoring

DAWN, DAY = 240, 1440
DONORS = 20
FOLDS = 4
MAIN_MODE = 0.05
HIDDEN_MODES = 0.2


class Survey(NamedTuple):
    households: pd.DataFrame
    persons: pd.DataFrame
    trips: pd.DataFrame

    @property
    def people(self) -> pd.DataFrame:
        both = self.persons.merge(self.households, on="household", suffixes=("", "_of_household"))
        return both.set_index("person")


def split(folder: Path, name: str) -> list[Survey]:
    tables = [pd.read_parquet(folder / f"{name}_{part}.parquet") for part in Survey._fields]
    ids = np.random.default_rng(0).permutation(tables[0].household.to_numpy())
    return [
        Survey(*(t[t.household.isin(part)].drop(columns="weight") for t in tables))
        for part in np.split(ids, [2 * len(ids) // 3])
    ]


def zones_of(folder: Path, name: str) -> mdcrbm.Zones | None:
    return mdcrbm.Zones(path) if (path := folder / f"{name}_zones.parquet").exists() else None


def hot_deck(train: Survey, test: Survey) -> pd.DataFrame:
    """Traits are dropped from the end until enough donors match."""

    def traits(people: pd.DataFrame) -> pd.DataFrame:
        stated = people.filter(["away_all_day", "starts_at_home", "worker", "activity", "student"])
        return stated.assign(
            age=np.searchsorted([7, 15, 18, 30, 45, 60, 75], people.age, "right"),
            weekend=people.weekday.str.startswith("S"),
            car=people.filter(["cars", "vehicles"]).sum(axis=1) > 0,
            sex=people.sex,
        ).map(str)

    rng, donors, takers = np.random.default_rng(0), traits(train.people), traits(test.people)
    chosen = pd.Series(-1, takers.index, name="donor")
    for depth in range(donors.shape[1], -1, -1):
        pools, open_ = (t.iloc[:, :depth].sum(axis=1) for t in (donors, takers[chosen < 0]))
        pools = pools.groupby(pools).groups
        for key, asking in open_.groupby(open_).groups.items():
            if len(pools.get(key, [])) >= DONORS:
                chosen[asking] = rng.choice(pools[key], len(asking))
    days = train.trips.drop(columns="household").rename(columns={"person": "donor"})
    return chosen.reset_index().merge(days).merge(test.persons[["person", "household"]])


def timed(trips: pd.DataFrame) -> pd.DataFrame:
    """In minutes from dawn."""
    trips = trips.sort_values(["person", "trip"], ignore_index=True)
    trips["step"] = trips.groupby("person").cumcount()
    start = ((trips.departure - DAWN) % DAY).astype(float)
    trips["start"] = start - DAY * ((trips.step == 0) & (start >= DAY - DAWN))
    trips["minutes"] = ((trips.arrival - trips.departure) % DAY).astype(float)
    trips["end"] = trips.start + trips.minutes
    trips["stay"] = trips.start - trips.groupby("person").end.shift()
    return trips


def schedules(survey: Survey, trips: pd.DataFrame) -> pd.DataFrame:
    """For acteval: each activity lasts until the next begins, and they fill the day."""
    trips = timed(trips)
    trips = trips[trips.end.notna().groupby(trips.person).transform("all")]
    firsts = trips[trips.step == 0].set_index("person").origin_purpose
    firsts = firsts.reindex(survey.persons.person).fillna("home")
    rows = pd.concat(
        [
            pd.DataFrame({"pid": firsts.index, "act": firsts.to_numpy(), "start": 0.0}),
            pd.DataFrame({"pid": trips.person, "act": trips.purpose, "start": trips.end}),
        ]
    ).sort_values("pid", kind="stable", ignore_index=True)
    rows["start"] = rows.start.clip(0, DAY).groupby(rows.pid).cummax()
    rows["end"] = rows.groupby("pid").start.shift(-1, fill_value=DAY)
    return rows.assign(duration=rows.end - rows.start).query("duration > 0")


def detection(real: pd.DataFrame, drawn: pd.DataFrame, households: pd.Series) -> float:
    """The AUC of boosted trees on households that they did not learn from."""
    both = pd.concat([real, drawn], ignore_index=True)
    numeric = both.dtypes.map(pd.api.types.is_numeric_dtype)
    both = both.astype(numeric.map({True: float, False: "category"}).to_dict())
    both.columns = [f"x{i}" for i in range(both.shape[1])]
    is_real = np.arange(len(both)) < len(real)
    fold = np.tile(households.factorize()[0] % FOLDS, 2)
    settings = {"objective": "binary", "min_data_in_leaf": 50, "num_threads": 1, "verbose": -1}
    areas = []
    for held in (fold == k for k in range(FOLDS)):
        trees = lightgbm.train(settings, lightgbm.Dataset(both[~held], is_real[~held]), 100)
        scores, truth = trees.predict(both[held]), is_real[held]
        wins = mannwhitneyu(scores[truth], scores[~truth]).statistic
        areas.append(wins / truth.sum() / (~truth).sum())
    return float(np.mean(areas))


def day_table(people: pd.DataFrame, trips: pd.DataFrame) -> pd.DataFrame:
    """A row for each person: their traits, their first four trips, and the day's totals."""
    cells = ["purpose", "mode", "start", "minutes", "stay", "distance_km"]
    steps = [trips[trips.step == k].set_index("person")[cells].add_suffix(k) for k in range(4)]
    back = {c: steps[1][f"{c}1"] / (steps[0][f"{c}0"] + 1e-3) for c in ("minutes", "distance_km")}
    by = trips.assign(rounded=trips.start % 30 == 0).groupby("person")
    totals = by.agg(
        count=("step", "size"),
        last=("end", "max"),
        modes=("mode", "nunique"),
        rounded=("rounded", "mean"),
        ends=("purpose", "last"),
    )
    stays = trips.pivot_table("stay", "person", "origin_purpose", "sum").add_prefix("stay at ")
    traits = people.drop(columns=people.filter(regex="zone|^household$").columns)
    return traits.join([*steps, pd.DataFrame(back), totals, stays])


def household_table(people: pd.DataFrame, trips: pd.DataFrame) -> pd.DataFrame:
    shared = trips.duplicated(["household", "start", "end"], keep=False)
    totals = (
        trips.assign(shared=shared)
        .groupby("household")
        .agg({"person": "nunique", "step": "size", "shared": "mean", "mode": "nunique"})
    )
    ages = people.groupby("household").age.agg(["size", "min", "max"])
    return ages[ages["size"] > 1].join(totals)


def day_scores(train: Survey, test: Survey, drawn: pd.DataFrame) -> dict[str, float]:
    people, (seen, real, drawn) = test.people, map(timed, (train.trips, test.trips, drawn))

    def spelled(trips: pd.DataFrame, cells: list[str]) -> pd.Series:
        return (trips[cells].map(str).sum(axis=1) + ";").groupby(trips.person).sum()

    real_chains, chains = (
        spelled(t, ["purpose"]).reindex(people.index, fill_value="").value_counts(normalize=True)
        for t in (real, drawn)
    )
    known, made = (spelled(t, ["purpose", "mode", "start", "end"]) for t in (seen, drawn))
    shared = ["household", "start", "end"]
    homes = [household_table(people, trips) for trips in (real, drawn)]
    return {
        "day told from real": detection(
            *(day_table(people, trips) for trips in (real, drawn)), people.household
        ),
        "household told from real": detection(*homes, homes[0].index),
        "chains": real_chains.sub(chains, fill_value=0).abs().sum() / 2,
        "days that overlap": (drawn.stay < 0).groupby(drawn.person).any().mean(),
        "copied days": made[made.str.count(";") >= 3].isin(set(known)).mean(),
        "shared trips": drawn.duplicated(shared, keep=False).mean(),
        "real shared trips": real.duplicated(shared, keep=False).mean(),
        "trips per person, over real": len(drawn) / len(real),
    }


def distances_by_mode(zones: mdcrbm.Zones, real: pd.DataFrame, drawn: pd.DataFrame) -> pd.DataFrame:
    def mean_km(trips: pd.DataFrame) -> pd.Series:
        km = zones.km(zones.positions(trips.origin), zones.positions(trips.destination))
        km[(trips.origin == trips.destination).to_numpy(bool)] = 0
        return trips.assign(km=km).groupby("mode").km.mean()

    main = real["mode"].value_counts(normalize=True) >= MAIN_MODE
    return pd.DataFrame({"real km": mean_km(real), "synthetic km": mean_km(drawn)}).loc[main]


def flattened(households: pd.DataFrame, persons: pd.DataFrame) -> pd.DataFrame:
    """A row for each household, with its first three members."""
    rank, members = persons.groupby("household").cumcount(), persons.drop(columns="person")
    firsts = [members[rank == k].set_index("household").add_suffix(f" {k}") for k in range(3)]
    return households.set_index("household").join(firsts).reset_index(drop=True)


def household_scores(folder: Path, name: str) -> dict[str, float]:
    train, test = split(folder, name)
    model = mdcrbm.PopulationModel(zones=zones_of(folder, name), threads=1)
    model.fit(train.households, train.persons, person="person")
    population = model.sample(len(train.households) + len(test.households), seed=1)
    tables = [flattened(own.households, own.persons) for own in (train, test, population)]
    # A column that only one side has empty must not differ in its type.
    numbers = tables[0].select_dtypes("number").columns
    tables = [table.astype(dict.fromkeys(numbers, float)) for table in tables]
    scores = {own.__name__: own(*tables) for own in (scoring.flaws, scoring.closer)}
    # A value is drawn where the survey got no answer, and that alone gives real rows away.
    scores["flaws without disability"] = scoring.flaws(
        *(table.drop(columns=table.filter(like="disability").columns) for table in tables)
    )
    return {measure: round(value, 3) for measure, value in scores.items()}


def imputed_modes(model: mdcrbm.PopulationModel, test: Survey) -> dict[str, float]:
    """The share right, of the hidden modes of people who have another trip to copy from."""
    homes = test.households.household[:2000]
    households, persons, trips = (table[table.household.isin(homes)] for table in test)
    hidden = np.random.default_rng(0).random(len(trips)) < HIDDEN_MODES
    holed = trips.assign(mode=trips["mode"].mask(hidden))
    filled = model.impute(households, persons, holed, seed=1, unseen="missing")["mode"]
    copied = holed.groupby("person")["mode"].ffill().fillna(holed.groupby("person")["mode"].bfill())
    asked = hidden & copied.notna()
    guesses = {"imputed": filled, "copied": copied}
    return {
        name: round(float((own == trips["mode"])[asked].mean()), 3) for name, own in guesses.items()
    }


def run(folder: Path, name: str, with_acteval: bool) -> None:
    train, test = split(folder, name)
    zones = zones_of(folder, name)
    start = time.process_time()
    model = mdcrbm.PopulationModel(zones=zones, threads=1).fit(
        *train, person="person", order="trip"
    )
    fitted = time.process_time()
    drawn = model.sample_days(test.households, test.persons, seed=1, unseen="missing")
    rate = len(test.persons) / (time.process_time() - fitted)
    print(f"{name}: fit in {fitted - start:.1f} s of CPU; days for {rate:,.0f} persons a second")
    days = {"mdcrbm": drawn, "hot deck": hot_deck(train, test)}
    print(pd.DataFrame({who: day_scores(train, test, own) for who, own in days.items()}).round(3))
    if zones is not None:
        print(distances_by_mode(zones, test.trips, drawn).round(2))
    print("modes:", imputed_modes(model, test))
    if with_acteval:
        import acteval

        synthetic = {who: schedules(test, own) for who, own in days.items()}
        print(acteval.compare(schedules(test, test.trips), synthetic).summary().round(4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("surveys", nargs="*", default=["nhts_2022", "saopaulo_1997"])
    parser.add_argument("--acteval", action="store_true", help="also its distances; pip install it")
    parser.add_argument("--households", action="store_true", help="score those, and no days")
    arguments, folder = parser.parse_args(), Path(os.environ["MDCRBM_DATA"]) / "diaries"
    for name in arguments.surveys:
        if arguments.households:
            print(name, household_scores(folder, name))
        else:
            run(folder, name, arguments.acteval)


if __name__ == "__main__":
    main()
