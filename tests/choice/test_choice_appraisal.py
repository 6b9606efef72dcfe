"""Logsums, consumer surplus, the likelihood-ratio test, calibration, and groups."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, kstest

from choice_kinds import (
    NESTS,
    destinations,
    given_tastes,
    journeys,
    lengthened,
    margin,
    mixed,
    nested,
    panel,
    quadrature,
    table,
    tastes,
)
from choice_reference import AVAILABLE, ICLV, MODES, TRAITS, UTILITIES, iclv, logit, simulate
from mdcrbm import ChoiceModel, InputError

SHARES = {"bus": 0.5, "car": 0.1, "walk": 0.4}


@pytest.fixture(scope="module")
def survey():
    return panel(200, 1)


@pytest.fixture(scope="module", params=[logit, nested, mixed])
def fitted(request, survey):
    return request.param().fit(survey, group="person")


def test_logsums_and_the_surplus_with_its_interval_match_quadrature(fitted, survey):
    trips = survey.head(100).assign(weight=np.arange(100))

    def logsums(trips, values):
        return given_tastes(trips, {"slow: scale": 1} | values, quadrature(values)[0])[1]

    def surplus(values):
        normals, weights = quadrature(values)
        gains = logsums(trips.assign(bus_time=trips["bus_time"] - 5), values) - logsums(
            trips, values
        )
        return np.average(gains / -tastes(values, normals)[1] @ weights, weights=trips["weight"])

    expected = logsums(trips, fitted.estimates) @ quadrature(fitted.estimates)[1]
    simulated = "cost: spread" in fitted.estimates
    np.testing.assert_allclose(
        fitted.logsum(trips)["logsum"], expected, atol=0.01 if simulated else 1e-12
    )
    scenario = fitted.scenario(trips, {"bus_time": "bus_time - 5"}, weight="weight")
    value, _, high = scenario.consumer_surplus()
    assert value == pytest.approx(surplus(fitted.estimates), 0.01 if simulated else 1e-9)
    assert high - value == pytest.approx(margin(fitted, surplus), 0.1 if simulated else 1e-3)
    assert scenario.consumer_surplus(total=True, scale=100).value == pytest.approx(495_000 * value)


def test_a_small_cut_in_the_fare_is_worth_itself_to_each_rider(fitted):
    trips = simulate(1500, 2, ICLV)
    for model in (fitted, iclv(starts=1).fit(trips)):
        scenario = model.scenario(trips.head(200), {"fare": "fare - 0.01"})
        riders = scenario.table.loc[0, ["base", "scenario"]].mean()
        assert scenario.consumer_surplus().value == pytest.approx(0.01 * riders, 1e-4)


def test_money_must_have_one_sign_and_a_straight_line(survey):
    curved = ChoiceModel("mode", UTILITIES | {"bus": {"cost": "log(fare)"}}, available=AVAILABLE)
    for model, message in [
        (logit(random={"cost": "normal"}, draws=16), "Make it lognormal"),
        (logit(fixed={"cost": 0.1}), "'cost' is positive"),
        (curved, "is not linear"),
    ]:
        with pytest.raises(InputError, match=f"no consumer surplus.*{message}"):
            model.fit(survey).scenario(survey.head(), {"fare": 1}).consumer_surplus()


def test_the_likelihood_ratio_is_the_textbook_s_for_independent_rows(survey):
    plain, richer = logit(fixed={"asc_car": 0}).fit(survey), nested().fit(survey)
    statistic = 2 * (richer.summary().log_likelihood - plain.summary().log_likelihood)
    assert plain.likelihood_ratio(richer) == richer.likelihood_ratio(plain)
    assert plain.likelihood_ratio(richer) == pytest.approx((statistic, 2, chi2.sf(statistic, 2), 1))


def test_repeated_rows_give_no_false_discoveries_once_their_group_is_given():
    larger = ChoiceModel(
        "mode", UTILITIES | {"bus": UTILITIES["bus"] | {"age": "age"}}, available=AVAILABLE
    )
    surveys = (simulate(300, seed).loc[np.arange(300).repeat(4)] for seed in range(40))
    tests = [
        larger.fit(t, group="trip").likelihood_ratio(logit().fit(t, group="trip")) for t in surveys
    ]
    assert np.mean([test.design_effect for test in tests]) == pytest.approx(4, abs=0.3)
    assert kstest([test.p for test in tests], "uniform").pvalue > 0.01


def test_fits_that_cannot_be_compared_are_refused(survey):
    plain = logit().fit(survey)
    for other, message in [
        (plain, "as many parameters"),
        (nested().fit(survey[1:]), "same choices"),
        (nested().fit(survey, weight="age"), "same weights"),
        (nested().fit(survey).calibrate(survey, SHARES), "calibrated"),
        (logit(traits=TRAITS, hidden=1, starts=1).fit(survey), "penalised"),
    ]:
        with pytest.raises(InputError, match=message):
            plain.likelihood_ratio(other)


def test_calibrate_moves_only_the_constants_of_a_copy(fitted, survey):
    before = fitted.estimates
    calibrated = fitted.calibrate(
        survey, {mode: 100 * SHARES[mode] for mode in MODES}, weight="age"
    )
    shares = np.average(calibrated.predict_proba(survey), axis=0, weights=survey["age"])
    np.testing.assert_allclose(shares, list(SHARES.values()), atol=1e-6)
    moved = [name for name, value in calibrated.estimates.items() if value != before[name]]
    assert (
        moved
        == list(table(calibrated).query("remark == 'calibrated'").index)
        == ["asc_car", "asc_walk"]
    )
    assert fitted.estimates == before


def test_alternatives_without_a_named_constant_get_one(survey):
    long = lengthened(survey)
    terms = {"time": "time", "car": "2 * (option == 'car')"}
    model = ChoiceModel(
        "chosen", terms, case="trip", alternative="option", nests=NESTS, fixed={"slow: scale": 3}
    ).fit(long)
    twice = model.calibrate(long).calibrate(long, SHARES)
    shares = twice.predict_proba(long)["probability"].groupby(long["option"]).sum() / len(survey)
    assert shares.to_dict() == pytest.approx(SHARES, abs=1e-6)
    assert twice.estimates["car"] < model.estimates["car"]


def test_each_zone_can_be_calibrated_to_its_arrivals():
    trips = journeys(600, 1).query("to != 100")
    expected = destinations().fit(trips).calibrate(trips).predict_proba(trips).sum()
    arrivals = trips["to"].value_counts().reindex(expected.index, fill_value=0)
    np.testing.assert_allclose(expected, arrivals, atol=1e-2)


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        (
            {"bus": 0.05, "car": 0.9, "walk": 0.05},
            r"No constants give 'car' a share of 90.00%: it stays at [78]",
        ),
        ({"bus": 0.5, "car": 0.5}, "none for 'walk'"),
        (SHARES | {"tram": 0}, "no alternative 'tram'"),
        (SHARES | {"bus": -1}, "must not be negative"),
    ],
)
def test_shares_that_cannot_be_met_are_refused(survey, shares, message):
    with pytest.raises(InputError, match=message):
        logit().fit(survey).calibrate(survey, shares)


def test_hidden_units_and_aic_do_not_take_repeated_answers_for_more_people():
    def answers(people, seed):
        """People differ in a taste that their traits say nothing of."""
        truth = {"time": -0.06, "cost": -0.4, "asc_car": 0.3, "asc_walk": 0.8, "slow: scale": 1}
        trips = panel(people, seed, truth | {"asc_car: spread": 4}, 12)
        traits = np.random.default_rng(seed).normal(size=(people, 6))[trips["person"]]
        return trips.assign(**pd.DataFrame(traits).add_prefix("trait"))

    train, test = answers(120, 1), answers(1000, 2)
    plain = logit().fit(train, group="person")
    model = logit(traits=[f"trait{i}" for i in range(6)], hidden=8, starts=1)
    loss_as_strangers = model.fit(train).log_loss(test)
    assert model.summary().aic < logit().fit(train).summary().aic
    model.fit(train, group="person")
    assert model.summary().aic > plain.summary().aic
    assert (
        model.log_loss(test) - plain.log_loss(test) < (loss_as_strangers - plain.log_loss(test)) / 2
    )


@pytest.mark.parametrize("suffix", ["", ".csv", ".parquet"])
def test_an_infinite_time_is_an_empty_cell(survey, suffix, tmp_path):
    source = survey.assign(car_time=survey["car_time"].where(survey["has_car"] == 1, np.inf))
    if suffix:
        getattr(source, f"to_{suffix[1:]}")(source := tmp_path / f"trips{suffix}", index=False)
    model = logit().set_params(available={"car": "known(car_time)"}).fit(source)
    assert model.estimates == pytest.approx(logit().fit(survey).estimates)
