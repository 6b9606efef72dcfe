"""The ordinary ways in which columns follow from each other, none of which refuses a query."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm

ROWS = 3000


def fit(table, **settings):
    return mdcrbm.RBM(**({"epochs": 10} | settings)).fit(table)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_label_fixes_numbers(rng):
    stations = pd.DataFrame(
        {
            "station": [f"stop {chr(65 + i // 26)}{chr(65 + i % 26)}" for i in range(40)],
            "number": rng.choice(9000, 40, replace=False),
            "latitude": rng.normal(45, 0.1, 40).round(5),
            "longitude": rng.normal(-73, 0.1, 40).round(5),
        }
    )
    table = stations.iloc[rng.integers(40, size=ROWS)].assign(minutes=rng.integers(2, 90, ROWS))
    model = fit(table)
    for drawn in (model.sample(2000, seed=0), model.sample(given=table[["latitude"]], seed=0)):
        assert len(drawn.merge(stations)) == len(drawn)
    assert model.sample(5, given={"station": "stop AA", "latitude": 45.5}).notna().all().all()


def test_a_number_fixes_its_band(rng):
    age = rng.integers(5, 95, ROWS)
    table = pd.DataFrame(
        {"age": age, "band": np.array(["child", "adult", "senior"])[np.digitize(age, [18, 65])]}
    )
    model = fit(table.assign(km=rng.lognormal(age / 50, 1).round(2)))
    for drawn in (model.sample(5000, seed=0), model.sample(given=table[["band"]], seed=0)):
        assert len(drawn.merge(table.drop_duplicates())) == len(drawn)


def test_percentages_add_up_to_a_hundred(rng):
    shares = (100 * rng.dirichlet([3, 2, 4], ROWS)).round(1)
    table = pd.DataFrame(
        {
            "walk": shares[:, 0],
            "bus": shares[:, 1],
            "drive": (100 - shares[:, :2].sum(axis=1)).round(1),
        }
    )
    model = fit(table, epochs=None)
    for drawn in (model.sample(5000, seed=0), model.sample(given=table[["drive"]][:300], seed=0)):
        np.testing.assert_allclose(drawn.sum(axis=1), 100, atol=1e-9)
        assert (drawn >= 0).all().all()
    assert model.sample(3, given={"walk": 60.0, "bus": 60.0, "drive": 5.0}).shape == (3, 3)


@pytest.mark.parametrize("parts", [4, 20])
def test_a_total_of_many_parts(rng, parts):
    table = pd.DataFrame(rng.gamma(3, 2, (ROWS, parts)).round(2)).add_prefix("cost_")
    drawn = fit(table.assign(total=table.sum(axis=1).round(2)), epochs=2).sample(2000, seed=0)
    np.testing.assert_allclose(drawn.pop("total"), drawn.sum(axis=1), atol=1e-9)


def test_parts_that_are_often_zero_stay_so_given_their_total(rng):
    minutes = rng.gamma(2, 60, (ROWS, 3)).round() * (rng.random((ROWS, 3)) < [0.5, 0.6, 0.9])
    table = pd.DataFrame(minutes).add_prefix("minutes_")
    model = fit(table.assign(total=minutes.sum(axis=1)))
    own = model.sample(1500, seed=0)
    drawn = model.sample(given=own[["total"]], seed=1)
    np.testing.assert_allclose((drawn[list(own)] == 0).mean(), (own == 0).mean(), atol=0.05)


def test_no_search_stops_at_the_first_columns(rng):
    table = pd.DataFrame(rng.gamma(3, 2, (700, 120)).round(2)).add_prefix("cost_")
    table["total"] = (table["cost_118"] + table["cost_119"]).round(2)
    assert list(fit(table, hidden=8, epochs=1).links) == ["total"]


def test_a_total_with_a_charge_of_two_values_is_answered_alone(rng):
    fuel, charge = rng.lognormal(-0.7, 0.9, ROWS).round(2), 10.5 * (rng.random(ROWS) < 0.1)
    table = pd.DataFrame({"total": (fuel + charge).round(2), "fuel": fuel, "charge": charge})
    model = fit(table.assign(mode=np.where(rng.random(ROWS) < 0.2 + charge / 20, "bus", "car")))
    own = model.sample(3000, seed=0)
    drawn = model.sample(given=own[["total"]], seed=1)
    np.testing.assert_allclose(drawn["total"], drawn["fuel"] + drawn["charge"], atol=1e-9)
    buses = model.predict_proba(own[["total"]], "mode")["bus"]
    assert buses[own["charge"] > 0].mean() == pytest.approx(0.725, abs=0.1)


@pytest.mark.parametrize(
    "detour", [lambda rng: rng.uniform(1, 1.5, ROWS), lambda rng: 1 / rng.uniform(0.05, 1, ROWS)]
)
def test_a_straight_line_is_never_above_the_route(rng, detour):
    straight = rng.lognormal(1, 0.8, ROWS).round(2)
    table = pd.DataFrame({"straight_km": straight, "route_km": (straight * detour(rng)).round(2)})
    model = fit(table, epochs=None)
    queries = [table[[]], table[["straight_km"]], table[["route_km"]]]
    for drawn in (model.sample(given=query, seed=0) for query in queries):
        assert (drawn["straight_km"] <= drawn["route_km"]).all()
        np.testing.assert_allclose(drawn[list(table)].median(), table.median(), rtol=0.08)
    assert len(model.sample(2, given={"straight_km": 9.0, "route_km": 3.0})) == 2


def test_a_number_that_another_nearly_fixes_stays_near_it(rng):
    km = rng.lognormal(1, 1, ROWS).round(3)
    table = pd.DataFrame({"km": km, "walk_min": (12 * km * rng.lognormal(0, 0.05, ROWS)).round(2)})
    model = fit(
        table.assign(mode=np.where(rng.logistic(size=ROWS) > 2 * np.log(km), "walk", "car")),
        epochs=None,
    )
    for given in ([], ["km"], ["walk_min"]):
        drawn = model.sample(given=table[given], seed=0)
        assert np.log(drawn["walk_min"] / drawn["km"]).std() == pytest.approx(0.05, rel=0.15)
    for name, other in [("km", "walk_min"), ("walk_min", "km")]:
        walks = model.predict_proba(table[[name]], "mode")["walk"]
        assert np.abs(walks - 1 / (1 + km**2)).mean() < 0.03
        predicted = model.predict(table[[other]][:100], name)[name]
        assert np.abs(np.log(predicted / table[name][:100])).median() < 0.06


def test_a_span_of_days_and_a_weekday(rng):
    start = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(365, size=ROWS), "D")
    table = pd.DataFrame(
        {
            "end": start + pd.to_timedelta(rng.integers(8, size=ROWS), "D"),
            "start": start,
            "weekday": start.day_name(),
        }
    )
    model = fit(table)
    for given in ([], ["start"], ["end"], ["weekday"]):
        drawn = model.sample(given=table[given][:400], seed=0)
        assert (drawn["end"] - drawn["start"]).dt.days.between(0, 7).all()
        assert (drawn["weekday"] == drawn["start"].dt.day_name()).all()
    later = pd.DataFrame({"start": [pd.Timestamp("2024-03-05")]})
    assert model.predict(later, "weekday")["weekday"][0] == "Tuesday"


def test_the_weekday_of_a_timestamp(rng):
    start = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(90 * 1440, size=ROWS), "min")
    model = fit(pd.DataFrame({"start": start, "weekday": start.day_name()}))
    drawn = model.sample(100_000, seed=0)  # enough for some to be within a minute of midnight
    assert (drawn["weekday"] == drawn["start"].dt.day_name()).all()
