"""Nests and random coefficients."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

from choice_kinds import (
    MIXED,
    NESTED,
    NESTS,
    RANDOM,
    assert_coverage,
    assert_maximum_and_errors,
    derivatives,
    given_tastes,
    margin,
    mixed,
    nested,
    panel,
    probabilities,
    table,
)
from choice_reference import ATTITUDES, MODES, TRAITS, logit, simulate
from mdcrbm import DataWarning, InputError, _core
from mdcrbm._base import devices
from mdcrbm._choice import draws, observations
from mdcrbm._choice.inputs import Rows
from mdcrbm._frames.frame import Frame
from mdcrbm._frames.keys import group_keys


@pytest.fixture(scope="module")
def survey():
    return panel(200, 1)


@pytest.fixture(scope="module")
def people():
    return panel(4000, 2).drop(columns="mode")


@pytest.fixture(scope="module", params=["nested", "mixed"])
def fitted(request, survey):
    return (nested if request.param == "nested" else mixed)().fit(survey, group="person")


def log_likelihoods(trips, values, groups, normals):
    """Of each group, on its own draws."""
    chosen = trips["mode"].map(MODES.index).to_numpy(int)
    logs = np.log(given_tastes(trips, values, normals[groups])[0][np.arange(len(trips)), chosen])
    return logsumexp(pd.DataFrame(logs).groupby(groups).sum(), axis=1, b=1 / normals.shape[2])


def test_a_nested_maximum_and_its_errors_match_numpy():
    trips = panel(150, 3, NESTED)
    rows, normals = np.arange(len(trips)), np.zeros((len(trips), 2, 1))
    model = nested().fit(trips)
    assert_maximum_and_errors(model, lambda values: log_likelihoods(trips, values, rows, normals))
    scale = table(model).loc["slow: scale"]
    assert scale["t"] == pytest.approx((scale["estimate"] - 1) / scale["robust_error"])


def test_a_panel_s_maximum_and_its_errors_match_numpy(survey):
    trips = survey[survey["trip"] % 5 > 0].sample(frac=1, random_state=0)
    model = mixed(draws=10).fit(trips, group="person")
    keys = group_keys(Frame(trips), "person", np.arange(len(trips)))
    groups, normals = (
        np.unique(keys, return_inverse=True)[1],
        draws.for_groups(model._fitted.design, 200),
    )
    assert_maximum_and_errors(model, lambda values: log_likelihoods(trips, values, groups, normals))
    in_order = mixed(draws=10).fit(trips.sort_index(), group="person")
    assert in_order.estimates == pytest.approx(model.estimates, rel=1e-3)


@pytest.mark.parametrize("instruction_set", _core.usable_instruction_sets())
def test_each_instruction_set_has_the_likelihood_and_its_gradient(
    survey, instruction_set, monkeypatch
):
    """With a group too long for a plain product, and draws that fill no whole packet."""
    monkeypatch.setattr(observations, "cpu_backend", devices.load_backend(instruction_set))
    trips, starts = survey.head(900), np.array([0, 1, 20, 900])
    fitted = mixed(fixed=MIXED).fit(trips)._fitted
    features = fitted.read(fitted.design.cases(Rows(Frame(trips)))).features(slice(0, 900))
    normals, weights = np.random.default_rng(0).normal(size=(3, 2, 37)), np.array([1, 2, 0.5])
    chosen = trips["mode"].map(MODES.index).to_numpy(np.int32)
    value, gradient = fitted.engine.group_likelihood(
        fitted.parameters, features, chosen, starts, normals, 0, weights, False
    )

    def exact(values):
        return weights @ log_likelihoods(
            trips, values, np.arange(3).repeat(np.diff(starts)), normals
        )

    assert value == pytest.approx(exact(MIXED), rel=1e-12)
    slopes = derivatives(exact, MIXED, dict.fromkeys(fitted.estimates, 1e-6))
    np.testing.assert_allclose(gradient[0], slopes, rtol=1e-6, atol=1e-5)


def test_nested_intervals_cover_the_truth():
    assert_coverage((nested().fit(panel(400, seed, NESTED)) for seed in range(30)), NESTED)


@pytest.mark.slow
def test_mixed_intervals_cover_the_truth():
    assert_coverage((mixed().fit(panel(400, seed), group="person") for seed in range(25)), MIXED)


def test_probabilities_match_quadrature_alone_and_in_a_batch(fitted, people):
    found = fitted.predict_proba(people.head(300))
    tolerance = 3e-3 if "cost: spread" in fitted.estimates else 1e-13
    np.testing.assert_allclose(
        found, probabilities(people.head(300), fitted.estimates), atol=tolerance
    )
    pd.testing.assert_frame_equal(
        fitted.predict_proba(people.iloc[[77]]), found.iloc[[77]], check_exact=True
    )


def assert_draws_follow(model, people):
    expected = probabilities(people.head(1500), model.estimates)[np.arange(len(people)) % 1500]
    people = people.iloc[np.arange(len(people)) % 1500].drop(columns="person")
    drawn = pd.get_dummies(model.sample(given=people, seed=1)["mode"]).to_numpy()
    for rows in (expected[:, 2] > 0.3, expected[:, 2] <= 0.3):
        error = np.sqrt((expected * (1 - expected))[rows].sum(axis=0))
        assert (np.abs((drawn - expected)[rows].sum(axis=0)) < 4 * error).all()


def test_draws_follow_the_probabilities(fitted, people):
    assert_draws_follow(fitted, people)


def test_a_cheaper_bus_moves_people_only_to_the_bus(fitted, people):
    switches = fitted.scenario(people.head(6000), {"fare": "fare / 2"}).switches(key="trip", seed=3)
    moved = switches.set_index("from").to_numpy() * (1 - np.eye(3))
    assert moved[1:, 0].min() > 10
    assert not moved[:, 1:].any()


def test_a_person_keeps_their_tastes_in_samples(survey, people):
    model = mixed(fixed=MIXED).fit(survey, group="person")

    def likeness(trips):
        residuals = (trips["mode"] == "car") - probabilities(people.head(3000), MIXED)[:, 1]
        return np.mean(residuals.to_numpy()[::6] * residuals.to_numpy()[1::6])

    truth, error = likeness(panel(4000, 2).head(3000)), 0.15 / np.sqrt(500)
    drawn = model.sample(given=people.head(3000), key="trip", seed=1)
    assert likeness(drawn) == pytest.approx(truth, abs=4 * error)
    strangers = model.sample(given=people.head(3000), key="trip", group="trip", seed=1)
    assert abs(likeness(strangers)) < 3 * error < truth
    shuffled = people.head(3000).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        model.sample(given=shuffled, key="trip", seed=1).sort_index(), drawn
    )


def test_elasticities_and_their_intervals_match_quadrature(fitted, survey):
    trips = survey.head(100)

    def exact(values):
        up, down = (
            probabilities(trips.assign(fare=trips["fare"] * np.exp(h)), values)
            for h in (1e-3, -1e-3)
        )
        return np.log(up.sum(axis=0) / down.sum(axis=0)) / 2e-3

    found = fitted.elasticities(trips, "fare")
    np.testing.assert_allclose(found["elasticity"], exact(fitted.estimates), rtol=0.01)
    np.testing.assert_allclose(
        found["high"] - found["elasticity"], margin(fitted, exact), rtol=0.05
    )
    by_row, shares = fitted.elasticities(trips, "fare", by_row=True), fitted.predict_proba(trips)
    np.testing.assert_allclose(
        (by_row[MODES] * shares).sum() / shares.sum(), found["elasticity"], 1e-6
    )
    assert (by_row["bus_low"] < by_row["bus"]).all()


def test_a_scale_below_one_is_pointed_out_and_still_draws_its_probabilities(people):
    with pytest.warns(
        DataWarning, match="'slow' has the scale 0.[456].* not consistent with random"
    ):
        model = nested().fit(panel(500, 4, NESTED | {"slow: scale": 0.5}))
    assert_draws_follow(model, people)


def test_a_nest_with_no_available_member_is_passed_over(survey):
    model = nested(fixed=NESTED).fit(survey)
    model.set_params(available={"car": "has_car", "bus": "age < 200", "walk": "age < 200"})
    aged = survey[survey["has_car"] == 1].head(5).assign(age=201)
    np.testing.assert_allclose(model.fit(survey).predict_proba(aged), [[0, 1, 0]] * 5)


def test_tastes_that_do_not_vary_get_a_small_spread_and_no_warning():
    found = table(
        logit(random={"time": "normal"}, draws=64).fit(
            panel(200, 5, NESTED | {"slow: scale": 1}), group="person"
        )
    )
    assert 0 <= found.loc["time: spread", "estimate"] < 0.02


def test_memory_does_not_grow_with_rows_times_draws(monkeypatch):
    monkeypatch.setattr(draws, "MOST_NUMBERS", 2**14)
    trips, model = simulate(2000, 6), logit(random={"time": "normal"}, draws=512)
    model.fit(trips.head(200))
    tracemalloc.start()
    model.fit(trips)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 512 * 8 / 4


def test_threads_change_nothing_and_the_seed_little(survey):
    one, two = (mixed(draws=700, nests={}, threads=n).fit(survey, group="person") for n in (1, 2))
    assert one.estimates == two.estimates
    other = table(mixed(draws=700, nests={}, seed=1).fit(survey, group="person"))
    shifts = (other["estimate"] - table(one)["estimate"]) / other["robust_error"]
    assert 0 < shifts.abs().median() < 0.2


def test_a_panel_of_weight_two_counts_twice(survey):
    weighted = survey.assign(weight=1 + survey["person"] % 2)
    no_spread = {"asc_car: spread": 0, "cost: spread": 0}
    found = mixed(fixed=no_spread).fit(weighted, weight="weight", group="person")
    expected = nested().fit(weighted, weight="weight", group="person")
    pd.testing.assert_series_equal(table(found)["t"].dropna(), table(expected)["t"], atol=0.01)
    with pytest.warns(DataWarning, match="weight differs within a group"):
        mixed().fit(survey, weight="age", group="person")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nests": NESTS, "traits": TRAITS, "hidden": 2}, "nests= and hidden= cannot be combined"),
        ({"random": RANDOM, "attitudes": ATTITUDES}, "random= and attitudes= cannot be combined"),
        ({"nests": {"a": ["bus", "car"], "b": ["car", "walk"]}}, "Cross-nested"),
        ({"nests": {"a": {"b": ["bus", "car"]}}}, "Nests within nests"),
        ({"nests": {"a": ["bus", "Car"]}}, "Did you mean 'car'"),
        ({"nests": {"all": MODES}}, "holds every alternative"),
        ({"random": {"tim": "normal"}}, "no coefficient 'tim'. Did you mean 'time'"),
        ({"random": {"time": "triangular"}}, "'normal' or 'lognormal', not 'triangular'"),
        ({"draws": 100}, "Add random="),
        ({"random": RANDOM, "draws": 10**9}, "draws must be a whole number"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(survey, settings, message):
    with pytest.raises(InputError, match=message):
        logit(**settings).fit(survey)


def test_a_nest_of_one_is_no_nest(survey):
    assert (
        logit(nests=NESTS | {"own": ["car"]}).fit(survey).estimates
        == nested().fit(survey).estimates
    )
