import io

import numpy as np
import pandas as pd
import pytest

from choice_reference import AVAILABLE, ICLV, MODES, UTILITIES, iclv, joint, logit, simulate
from mdcrbm import ChoiceModel, DataWarning, InputError


@pytest.fixture(scope="module")
def trips():
    weights = np.random.default_rng(0).uniform(1, 9, 2000)
    return simulate(2000, 1, ICLV).assign(weight=weights)


@pytest.fixture(scope="module")
def curved(trips):
    """Uses every operation that has a slope, and has a step and a kink on common values."""
    utilities = {
        "bus": {"time": "log(1 + bus_time) * 20", "cost": "fare / sqrt(age)", "dear": "fare > 2"},
        "car": {"asc_car": 1, "time": "car_time - exp(-fuel)", "cost": "fuel ** (1 + age / 99)"},
        "walk": {"asc_walk": 1, "time": "min(walk_time, 40)", "far": "max(fare, 2) * C(purpose)"},
    }
    traits = ["age", "C(purpose)"]
    model = ChoiceModel("mode", utilities, available=AVAILABLE, traits=traits, hidden=2, starts=1)
    return model.fit(trips, weight="weight")


@pytest.fixture(scope="module")
def fitted(trips):
    return iclv(starts=1).fit(trips, weight="weight")


def times(trips, column, factor):
    return trips.assign(**{column: trips[column] * factor})


def mean(probabilities, trips):
    return np.average(probabilities, axis=0, weights=trips["weight"])


@pytest.mark.parametrize("column", ["bus_time", "fuel", "walk_time", "age", "fare"])
@pytest.mark.parametrize("change", [None, -0.2])
def test_elasticities_match_finite_differences(curved, trips, column, change):
    # A point elasticity is that of the smooth part, so the difference must not cross the step.
    trips = trips[trips["fare"] != 2] if column == "fare" and change is None else trips
    factor = 1 + (change or 1e-7)
    before, after = (curved.predict_proba(times(trips, column, f)) for f in (1, factor))
    by_row = curved.elasticities(trips, column, change=change, by_row=True)
    np.testing.assert_allclose(by_row[MODES], np.log(after / before) / np.log(factor), atol=1e-5)
    assert by_row["car"].isna().equals(trips["has_car"] == 0)
    total = curved.elasticities(trips, column, change=change)
    expected = np.log(mean(after, trips) / mean(before, trips)) / np.log(factor)
    np.testing.assert_allclose(total["elasticity"], expected, atol=1e-5)
    np.testing.assert_allclose(total["share"], mean(before, trips))


def test_a_step_adds_nothing_and_a_kink_takes_the_rising_side(curved, trips):
    on_it = trips[trips["fare"] == 2]
    values = [
        curved.elasticities(times(on_it, "fare", factor), "fare", by_row=True, level=None)
        for factor in (1, 1 - 1e-9)
    ]
    assert np.nanmax(np.abs(values[0])) < 10
    first_label = on_it["purpose"] == "school"
    np.testing.assert_allclose(values[0][first_label], values[1][first_label], atol=1e-6)
    assert (values[0] - values[1])["walk"][~first_label].abs().min() > 1e-5


def test_the_logit_has_its_textbook_elasticities_in_any_unit(trips):
    model = logit().fit(trips)
    bus, pull = model.predict_proba(trips)["bus"], model.estimates["cost"] * trips["fare"]
    found = model.elasticities(trips, "fare", by_row=True)
    np.testing.assert_allclose(found["bus"], pull * (1 - bus), atol=1e-8)
    np.testing.assert_allclose(found["walk"], -pull * bus, atol=1e-8)
    in_pence = ChoiceModel(
        "mode", UTILITIES | {"bus": {"time": "bus_time", "cost": "fare / 100"}}, available=AVAILABLE
    ).fit(pence := times(trips, "fare", 100))
    total = model.elasticities(trips, ["fare", "car_time"])
    pd.testing.assert_frame_equal(in_pence.elasticities(pence, ["fare", "car_time"]), total)
    assert list(total["kind"]) == ["direct", "cross", "cross", "cross", "direct", "cross"]


def test_intervals_match_the_delta_method_by_differences(fitted, trips):
    def effects(values):
        before, after = (joint(times(trips, "fare", f), values).sum(axis=2) for f in (1, 1.1))
        first_row = np.log(after[0, 0] / before[0, 0]) / np.log(1.1)
        before, after = mean(before, trips), mean(after, trips)
        return np.r_[np.log(after / before) / np.log(1.1), after - before, first_row]

    values, places = fitted.estimates, fitted._fitted.notes.positions
    slopes = np.array(
        [effects(values | {n: v + 1e-7}) - effects(values) for n, v in values.items()]
    )
    variances = slopes.T @ fitted._fitted.covariance[np.ix_(places, places)] @ slopes / 1e-14
    arcs = fitted.elasticities(trips, "fare", change=0.1, level=0.9)
    shares = fitted.scenario(trips, {"fare": "fare * 1.1"}, level=0.9).table
    row = fitted.elasticities(trips, "fare", change=0.1, level=0.9, by_row=True).iloc[0]
    widths = np.r_[
        arcs["high"] - arcs["low"], shares["high"] - shares["low"], row["bus_high"] - row["bus_low"]
    ]
    np.testing.assert_allclose(widths, 2 * 1.644854 * np.sqrt(np.diag(variances)), 1e-3)
    point, small = (fitted.elasticities(trips, "fare", change=change) for change in (None, 1e-4))
    np.testing.assert_allclose(point["low"], small["low"], 1e-3)


def test_a_scenario_changes_inputs_together_and_leaves_the_table_alone(curved, trips):
    original = trips.copy()
    changes = {"fuel": "fuel + 2 * female * fare", "fare": 1, "purpose": "work", "has_car": 1}
    scenario = curved.scenario(trips, changes)
    fuel = trips["fuel"] + 2 * trips["female"] * trips["fare"]
    expected = trips.assign(**changes | {"fuel": fuel})
    pd.testing.assert_frame_equal(trips, original)
    pd.testing.assert_frame_equal(scenario.trips, expected, check_dtype=False)
    np.testing.assert_allclose(scenario.table["base"], mean(curved.predict_proba(trips), trips))
    np.testing.assert_allclose(
        scenario.table["scenario"], mean(curved.predict_proba(expected), trips)
    )
    pd.testing.assert_frame_equal(curved.scenario(trips, expected).table, scenario.table)


def test_switches_are_those_of_two_samples_with_one_seed(fitted, trips):
    people = trips.drop(columns="mode")
    scenario = fitted.scenario(people, {"fare": "fare / 2"})
    flows = scenario.switches(key="trip", seed=4).set_index("from")
    before, after = (
        fitted.sample(given=t, key="trip", seed=4)["mode"] for t in (people, scenario.trips)
    )
    expected = pd.crosstab(before, after, trips["weight"], aggfunc="sum").fillna(0)
    np.testing.assert_allclose(flows, expected)
    assert flows.loc["car", "bus"] > 0 == flows.loc["bus", "car"] == flows.loc["car", "walk"]


def test_the_plot_and_the_text_show_the_shares(fitted, trips):
    scenario = fitted.scenario(trips, {"has_car": 0})
    figure = scenario.plot()
    figure.savefig(io.BytesIO())
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    np.testing.assert_allclose(
        widths, 100 * scenario.table[["base", "scenario"]].T.to_numpy().ravel()
    )
    assert f"{scenario.table['base'][1]:.2%}     0.00%" in str(scenario)


def test_an_effect_through_collinear_terms_is_flagged(trips):
    with pytest.warns(DataWarning):
        model = ChoiceModel("mode", UTILITIES | {"walk": {"a": "walk_time", "b": "km"}}).fit(
            trips := trips.assign(km=trips["walk_time"] / 12)
        )
    with pytest.warns(DataWarning, match="'km' acts through 'b'"):
        model.elasticities(trips, "km")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model, trips: model.elasticities(trips, "faer"), "Did you mean 'fare'"),
        (lambda model, trips: model.elasticities(trips, "purpose"), "holds labels"),
        (lambda model, trips: model.elasticities(trips, "fare", change=0), "must not be 0"),
        (lambda model, trips: model.elasticities(trips, "fare", level=95), "between 0 and 1"),
        (
            lambda model, trips: model.elasticities(trips, ["fare", "age"], by_row=True),
            "one column",
        ),
        (lambda model, trips: model.elasticities(trips.head(0), "fare"), "no rows"),
        (lambda model, trips: model.scenario(trips, {"female": 1}), "does not read"),
        (lambda model, trips: model.scenario(trips, {"fare": "+10%"}), "Cannot use"),
        (lambda model, trips: model.scenario(trips, {"purpose": "gym"}), "holds 'gym'"),
        (lambda model, trips: model.scenario(trips, trips.head()), "same trips"),
    ],
)
def test_a_faulty_question_is_explained(curved, trips, ask, message):
    with pytest.raises(InputError, match=message):
        ask(curved, trips)
