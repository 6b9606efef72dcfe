"""Trip lengths, destinations and speed with a map, with a learnt one, and with none.

zones.py [--households N] [CASE ...]   São Paulo; the cases are map, learnt, none and home
zones.py --city ZONES                  a simulated city with 8 trips for each zone
"""

import argparse
import resource
import time
import warnings

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import mdcrbm
import scoring
import tables
from zoned_city import DECAY, city

COLUMNS = ["mode", "purpose", "origin_purpose", "sex", "cars", "age", "departure", "duration"]
ENDS = ["origin", "destination"]
MORE = {"map": [], "none": [], "learnt": ["distance_km"], "home": ["home_zone"]}
TEST_HOUSEHOLDS = slice(4000, 8000)
SAMPLED, PREDICTED = 60_000, 3000


def sao_paulo() -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """The trips between zones that have centroids, the zones, and the households shuffled."""
    trips, persons, households, zones = (
        pd.read_parquet(tables.folder() / "diaries" / f"saopaulo_1997_{name}.parquet")
        for name in ("trips", "persons", "households", "zones")
    )
    trips = trips.merge(persons[["household", "person", "age", "sex"]]).merge(
        households[["household", "zone", "cars"]].rename(columns={"zone": "home_zone"})
    )
    trips["duration"] = (trips["arrival"] - trips["departure"]) % 1440
    places = [*ENDS, "home_zone"]
    trips = trips[trips[places].isin(set(zones["zone"])).all(axis=1)].dropna(subset=COLUMNS)
    trips = trips.astype(dict.fromkeys([*places, "cars", "age", "departure", "duration"], int))
    return trips, zones, np.random.default_rng(0).permutation(households["household"])


def km_by_id(zones: pd.DataFrame) -> np.ndarray:
    places = zones.set_index("zone").reindex(range(zones["zone"].max() + 1))
    longitude, latitude = np.radians(places[["longitude", "latitude"]].to_numpy()).T
    east = (longitude[:, None] - longitude) * np.cos((latitude[:, None] + latitude) / 2)
    return 6371 * np.hypot(east, latitude[:, None] - latitude)


def logit_loss(train: pd.DataFrame, test: pd.DataFrame, km: np.ndarray) -> float:
    """Each mode has terms for the zone's trip ends, the distance, its logarithm, and staying."""
    size = np.log(np.bincount(train["destination"], minlength=len(km)) + 0.5)
    apart = np.nan_to_num(km, nan=500)
    terms = np.stack([size + 0 * apart, apart / 10, np.log(apart + 0.5), np.eye(len(km))], axis=2)
    losses = []
    for mode, asked in test.groupby("mode"):
        flows, own = np.zeros(km.shape), train[train["mode"] == mode]
        np.add.at(flows, (own["origin"], own["destination"]), 1)

        def loss(slopes: np.ndarray, flows: np.ndarray = flows) -> tuple[float, np.ndarray]:
            chances = log_softmax(terms @ slopes, axis=1)
            surplus = np.exp(chances) * flows.sum(axis=1, keepdims=True) - flows
            gradient = np.tensordot(surplus, terms) + slopes
            return slopes @ slopes / 2 - (flows * chances).sum(), gradient

        chances = log_softmax(terms @ minimize(loss, np.zeros(4), jac=True).x, axis=1)
        losses += list(-chances[asked["origin"], asked["destination"]])
    return float(np.mean(losses))


def survey(households: int | None, cases: list[str]) -> None:
    trips, zones, order = sao_paulo()
    rest = np.r_[order[TEST_HOUSEHOLDS.stop :], order[: TEST_HOUSEHOLDS.start]][:households]
    train, test = (trips[trips["household"].isin(own)] for own in (rest, order[TEST_HOUSEHOLDS]))
    # A model without a map cannot answer for a zone that it never saw.
    asked = test[test[ENDS].isin(set(train["destination"])).all(axis=1)]
    asked = asked.sample(PREDICTED, random_state=0)
    km, modes = km_by_id(zones), train["mode"].value_counts().index[:4]
    print(f"{len(train):,} trips; the destination logit has {logit_loss(train, asked, km):.3f}")
    for case in cases:
        names = [*COLUMNS, *ENDS, *MORE[case]]
        mapped = {"zones": mdcrbm.Zones(zones)} if case in ("map", "home") else {}
        start = time.process_time()
        model = mdcrbm.RBM(threads=1, **mapped).fit(train[["household", *names]], group="household")
        fitted = time.process_time()
        drawn = model.sample(SAMPLED, seed=1)
        figures = {
            "fit, s": fitted - start,
            "sample, µs": 1e6 * (time.process_time() - fitted) / SAMPLED,
        }
        real, held, made = (
            each[names].assign(km=km[each["origin"], each["destination"]])
            for each in (train, test, drawn)
        )
        figures["km, all"] = made["km"].mean() / real["km"].mean()
        means = made.groupby("mode")["km"].mean() / real.groupby("mode")["km"].mean()
        figures |= {f"km, {mode}": means[mode] for mode in modes}
        if case == "home":
            figures["ends at home"] = (
                made.query("purpose == 'home'").eval("destination == home_zone").mean()
            )
        chances = model.predict_proba(asked[names], "destination", unseen="missing")
        own = chances.to_numpy()[
            np.arange(len(asked)), chances.columns.get_indexer(asked["destination"])
        ]
        figures["log-loss"] = -np.log(own.clip(1e-9)).mean()
        labels = [name for name in names if name in (*ENDS, "home_zone")]
        real, held, made = (
            each.drop(columns="distance_km", errors="ignore").astype(dict.fromkeys(labels, str))
            for each in (real, held, made)
        )
        figures |= {
            "flaws": scoring.flaws(real, held, made),
            "closer": scoring.closer(real, held, made),
        }
        print(f"{case}: " + "; ".join(f"{name} {value:.3f}" for name, value in figures.items()))


def decays(trips: pd.DataFrame, zones: pd.DataFrame) -> dict[str, float]:
    """By mode, of the gravity model that has the trips' mean length."""
    points, size = zones[["x", "y"]].to_numpy() / 1000, np.log(zones["jobs"].to_numpy())
    found = {}
    for mode, own in trips.groupby("mode"):
        origins, ends = (points[own[name] - 1] for name in ENDS)
        apart = np.hypot(*(origins[:1000, None] - points).transpose(2, 0, 1))
        decay, mean = DECAY[str(mode)], np.hypot(*(origins - ends).T).mean()
        for _ in range(8):
            decay *= (softmax(size - decay * apart, axis=1) * apart).sum(axis=1).mean() / mean
        found[str(mode)] = round(float(decay), 3)
    return found


def large_city(count: int) -> None:
    zones, trips = city(count, 8 * count)
    start = time.process_time()
    model = mdcrbm.RBM(zones=mdcrbm.Zones(zones, size="jobs"), threads=1).fit(trips)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{count:,} zones: fit {seconds:.0f} s, peak {peak / 2**20:.2f} GB")
    print(f"decay: true {DECAY}, sampled {decays(model.sample(40_000, seed=1), zones)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(MORE))
    parser.add_argument("--households", type=int)
    parser.add_argument("--city", type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", mdcrbm.DataWarning)
    if arguments.city:
        large_city(arguments.city)
    else:
        survey(arguments.households, arguments.cases)


if __name__ == "__main__":
    main()
