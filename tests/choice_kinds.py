"""A known population for each kind of choice model, and its likelihood in plain NumPy."""

import functools
import math

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

import mdcrbm
from choice_reference import LOGIT, MODES, UTILITIES, logit, simulate

NESTS = {"slow": ["bus", "walk"]}
RANDOM = {"asc_car": "normal", "cost": "lognormal"}
NESTED = LOGIT | {"slow: scale": 2.0}
MIXED = NESTED | {"asc_car: spread": 1.5, "cost: spread": 0.6}


def nested(**settings):
    return logit(nests=NESTS, **settings)


def mixed(**settings):
    return logit(**{"nests": NESTS, "random": RANDOM, "draws": 100} | settings)


def tastes(values, normals):
    """`normals` are rows x 2 x draws."""
    car = values["asc_car"] + values.get("asc_car: spread", 0) * normals[:, 0]
    return car, values["cost"] * np.exp(values.get("cost: spread", 0) * normals[:, 1])


def given_tastes(trips, values, normals):
    """The probabilities as rows x modes x draws, and the logsums as rows x draws."""
    car, cost = tastes(values, normals)

    def column(name):
        return trips[[name]].to_numpy()

    bus = values["time"] * column("bus_time") + cost * column("fare")
    car = car + values["time"] * column("car_time") + cost * column("fuel")
    car = np.where(column("has_car") == 1, car, -np.inf)
    walk = values["asc_walk"] + values["time"] * column("walk_time") + 0 * cost
    within = values["slow: scale"] * np.stack([bus, walk])
    upper = np.stack([logsumexp(within, axis=0) / values["slow: scale"], car])
    (slow, by_car), (by_bus, on_foot) = softmax(upper, axis=0), softmax(within, axis=0)
    return np.stack([slow * by_bus, by_car, slow * on_foot], axis=1), logsumexp(upper, axis=0)


def quadrature(values, order=24):
    """Normals for one row, and their weights."""
    if "cost: spread" not in values:
        return np.zeros((1, 2, 1)), np.ones(1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    grid = np.stack(np.meshgrid(nodes, nodes)).reshape(1, 2, -1)
    return grid, np.outer(weights, weights).ravel() / weights.sum() ** 2


def probabilities(trips, values):
    normals, weights = quadrature(values)
    return given_tastes(trips, values, normals)[0] @ weights


def panel(people, seed, values=MIXED, trips_each=6):
    trips = simulate(people * trips_each, seed).assign(person=np.arange(people).repeat(trips_each))
    rng = np.random.default_rng([seed, 1])
    normals = rng.normal(size=(people, 2, 1))[trips["person"]]
    cumulative = given_tastes(trips, values, normals)[0][..., 0].cumsum(axis=1)
    return trips.assign(mode=np.take(MODES, (cumulative < rng.random((len(trips), 1))).sum(axis=1)))


def lengthened(trips):
    """A row for each mode that a trip has."""
    columns = {"bus": ("bus_time", "fare"), "car": ("car_time", "fuel"), "walk": ("walk_time", "")}
    kept = trips.filter(["trip", "person", "household", "age", "female", "weight"])
    parts = [
        kept.assign(
            option=mode, time=trips[time], cost=trips.get(cost, 0), chosen=trips["mode"] == mode
        )[(trips["has_car"] == 1) | (mode != "car")]
        for mode, (time, cost) in columns.items()
    ]
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True).astype({"chosen": int})


def long_logit(**settings):
    utilities = {
        mode: {name: name if name in ("time", "cost") else 1 for name in terms}
        for mode, terms in UTILITIES.items()
    }
    return mdcrbm.ChoiceModel("chosen", utilities, case="trip", alternative="option", **settings)


ZONE_TRUTH = {"minutes": -0.08, "minutes_car": 0.03, "jobs": 0.9, "stays": 0.7, "far": -0.5}
ZONE_TERMS = {
    "minutes": "minutes",
    "minutes_car": "minutes * has_car",
    "jobs": "log(size)",
    "stays": "to == start",
    "far": "log(km)",
}


@functools.cache
def town(count=37):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, 12_000, (count, 2)), columns=["x", "y"])
    table = table.assign(zone=np.arange(count) * 3 + 100, jobs=rng.lognormal(5, 1, count))
    table.loc[5, "jobs"] = 0
    table["belt"] = np.where(table["x"] < 6000, "west", "east")
    apart = np.hypot(*(np.subtract.outer(*[table[axis].to_numpy()] * 2) for axis in "xy"))
    minutes = (3 + apart / 300 * rng.lognormal(0, 0.3, apart.shape)).astype(np.float32)
    return mdcrbm.Zones(table, id="zone", xy=("x", "y"), size="jobs", skims={"minutes": minutes})


def destinations(terms=ZONE_TERMS, **settings):
    settings = {"zones": town(), "origin": "start", "available": "size > 0"} | settings
    return mdcrbm.ChoiceModel("to", terms, **settings)


def zone_utilities(trips, values, faster=1):
    zones = town()
    start, ends = zones.positions(trips["start"])[:, None], np.arange(len(zones))
    minutes = faster * zones.skims["minutes"][start, ends].astype(float)
    slope = values["minutes"] + values["minutes_car"] * trips[["has_car"]].to_numpy()
    utility = slope * minutes + values["stays"] * (start == ends)
    utility += values["far"] * np.log(zones.km(start, ends))
    return np.where(
        zones.size > 0, utility + values["jobs"] * np.log(zones.size.clip(1e-9)), -np.inf
    )


def journeys(rows, seed):
    rng, ids = np.random.default_rng(seed), np.array(town().ids, int)
    trips = pd.DataFrame({"trip": np.arange(rows) + 1000, "start": rng.choice(ids, rows)})
    trips["has_car"] = rng.integers(0, 2, rows)
    noise = rng.gumbel(size=(rows, len(ids)))
    return trips.assign(to=ids[(zone_utilities(trips, ZONE_TRUTH) + noise).argmax(axis=1)])


GOODS = ["shop", "sport", "visit"]
DAY_TRUTH = {"asc_shop": -2.6, "asc_sport": -2.4, "age": -0.2, "travel": -0.02, "scale": 2.0}
DAY_TRUTH |= {"asc_visit": -2.5, "shop: gamma": 1.0, "sport: gamma": 2.0, "visit: gamma": 4.0}


def mdcev(outside="home", **settings):
    utilities = {
        "shop": {"asc_shop": 1, "travel": "to_shop"},
        "sport": {"asc_sport": 1, "age": "age / 40"},
        "visit": {"asc_visit": 1} if outside else {},
    }
    available = {"sport": "able"}
    return mdcrbm.MDCEV(utilities, budget="hours", outside=outside, available=available, **settings)


def good_utilities(days, values):
    shop = values["asc_shop"] + values["travel"] * days["to_shop"]
    sport = (values["asc_sport"] + values["age"] * days["age"] / 40).where(
        days["able"] == 1, -np.inf
    )
    return np.column_stack([shop, sport, np.full(len(days), values.get("asc_visit", 0))])


def diaries(rows, seed, outside=True):
    """Each day's amounts come from a root of its budget in the marginal worth of an hour."""
    rng = np.random.default_rng(seed)
    days = pd.DataFrame({"trip": np.arange(rows) + 1000, "age": rng.integers(18, 80, rows)})
    days = days.assign(to_shop=rng.uniform(2, 40, rows), hours=rng.uniform(8, 16, rows))
    days["able"] = (rng.random(rows) < 0.8).astype(int)
    utilities = np.column_stack(
        [good_utilities(days, DAY_TRUTH), np.full(rows, 0 if outside else -np.inf)]
    )
    worths = np.exp(utilities + rng.gumbel(size=utilities.shape) / DAY_TRUTH["scale"])
    gammas = np.array([DAY_TRUTH[f"{good}: gamma"] for good in GOODS])

    def spent(worth, price):
        return np.append(gammas * np.maximum(worth[:3] / price - 1, 0), worth[3] / price)

    def solve(worth, hours):
        return spent(
            worth, brentq(lambda price: spent(worth, price).sum() - hours, 1e-6, 1e3, xtol=1e-14)
        )

    amounts = np.array(list(map(solve, worths, days["hours"])))
    return days.assign(**dict(zip(GOODS, amounts.T, strict=False)))


def log_densities(days, values, outside=True):
    """Equation 19 of Bhat (2008), with every alpha at 0 and every price at 1."""
    amounts, gammas = days[GOODS].to_numpy(), np.array([values[f"{g}: gamma"] for g in GOODS])
    margins, spans = good_utilities(days, values) - np.log1p(amounts / gammas), amounts + gammas
    if outside:
        home = days["hours"] - amounts.sum(axis=1)
        amounts, spans = np.column_stack([amounts, home]), np.column_stack([spans, home])
        margins = np.column_stack([margins, -np.log(home)])
    taken = amounts > 0
    count = taken.sum(axis=1)
    products = np.prod(softmax(values["scale"] * margins, axis=1) / spans, axis=1, where=taken)
    orders = np.array([math.factorial(m - 1) for m in count]) * values["scale"] ** (count - 1)
    return np.log(orders * products * spans.sum(axis=1, where=taken))


def derivatives(function, values, steps):
    def moved(name, step):
        return function(values | {name: values[name] + step})

    slopes = [(moved(name, step) - moved(name, -step)) / (2 * step) for name, step in steps.items()]
    return np.stack(slopes, axis=-1)


def table(model):
    return model.summary().table.set_index("parameter")


def margin(model, function):
    """Of a 95% interval for a function of the estimates, by the delta method."""
    slopes = derivatives(function, model.estimates, dict.fromkeys(model.estimates, 1e-5))
    covariance = model._fitted.covariance[np.ix_(*[model._fitted.notes.positions] * 2)]
    return 1.959964 * np.sqrt(np.sum(slopes @ covariance * slopes, axis=-1))


def assert_maximum_and_errors(model, log_likelihoods):
    """`log_likelihoods(values)` has one for each independent unit."""
    found = table(model)
    steps = (1e-3 * found["classical_error"]).to_dict()
    scores = derivatives(log_likelihoods, model.estimates, steps)
    hessian = derivatives(
        lambda at: derivatives(lambda v: log_likelihoods(v).sum(), at, steps),
        model.estimates,
        steps,
    )
    bread = np.linalg.inv(-hessian)
    assert abs(model.summary().log_likelihood - log_likelihoods(model.estimates).sum()) < 1e-8
    assert np.abs(bread @ scores.sum(axis=0) / found["classical_error"]).max() < 0.02
    np.testing.assert_allclose(found["classical_error"] ** 2, np.diag(bread), 2e-3)
    np.testing.assert_allclose(
        found["robust_error"] ** 2, np.diag(bread @ scores.T @ scores @ bread), 2e-3
    )


def assert_coverage(models, truth):
    fits = list(map(table, models))
    truth = pd.Series(truth)[fits[0].index]
    z = np.array([(fit["estimate"] - truth) / fit["robust_error"] for fit in fits])
    covered = (np.abs(z) < 1.96).mean(axis=1)
    assert abs(covered.mean() - 0.95) < 4 * max(covered.std(), 0.05) / np.sqrt(len(fits))
    assert np.abs(z.mean(axis=0)).max() < 4.5 / np.sqrt(len(fits))
