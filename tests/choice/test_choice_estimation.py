import numpy as np
import pandas as pd
import pytest

from choice_kinds import assert_coverage, derivatives, table
from choice_reference import (
    AVAILABLE,
    ICLV,
    LOGIT,
    TRAITS,
    UTILITIES,
    iclv,
    log_likelihoods,
    logit,
    simulate,
)
from mdcrbm import ChoiceModel, DataWarning, InputError, Ordinal, TrainingError
from mdcrbm._choice import maximising


@pytest.fixture(scope="module")
def trips():
    return simulate(3000, seed=1)


def with_terms(**terms):
    utilities = {mode: own | terms.get(mode, {}) for mode, own in UTILITIES.items()}
    return ChoiceModel("mode", utilities, available=AVAILABLE)


@pytest.mark.parametrize(("declare", "truth"), [(logit, LOGIT), (iclv, ICLV)])
def test_the_maximum_and_all_three_errors_match_plain_enumeration(declare, truth):
    trips = simulate(600, 2, truth).assign(weight=np.random.default_rng(0).uniform(1, 5, 600))
    model = declare().fit(trips, weight="weight", group="household")
    found, weights = table(model), (trips["weight"] / trips["weight"].mean()).to_numpy()
    steps = (1e-3 * found["classical_error"]).to_dict()

    def scores(values):
        return derivatives(lambda at: weights * log_likelihoods(trips, at), values, steps)

    by_row = scores(model.estimates)
    total = weights @ log_likelihoods(trips, model.estimates)
    assert model.summary().log_likelihood == pytest.approx(total, abs=1e-8)
    assert np.abs(by_row.sum(axis=0) * found["classical_error"]).max() < 0.01

    # One product with the Hessian for each parameter would be slow, so a few stand for all.
    covariance = model._fitted.covariance[np.ix_(*[model._fitted.notes.positions] * 2)]
    by_group = pd.DataFrame(by_row).groupby(trips["household"]).sum().to_numpy()
    meat = by_group.T @ by_group * len(by_group) / (len(by_group) - 1)
    some = dict(list(steps.items())[:: 1 + len(steps) // 6])
    hessian = derivatives(lambda at: scores(at).sum(axis=0), model.estimates, some)
    places = [list(steps).index(name) for name in some]
    np.testing.assert_allclose(
        np.diag(hessian.T @ covariance @ hessian), np.diag(meat)[places], 1e-3
    )
    if len(some) == len(steps):
        bread = np.linalg.inv(-hessian)
        np.testing.assert_allclose(found["classical_error"] ** 2, np.diag(bread), 1e-4)
        robust = bread @ by_row.T @ by_row @ bread
        np.testing.assert_allclose(found["robust_error"] ** 2, np.diag(robust), 1e-4)


@pytest.mark.slow
def test_iclv_intervals_cover_the_truth():
    assert_coverage((iclv(starts=1).fit(simulate(1500, s, ICLV)) for s in range(30)), ICLV)


def test_hidden_units_find_tastes_that_the_logit_misses():
    truth = ICLV | {"keen -> car": 4, "keen: female": -6, "keen: age": 0.15, "keen: constant": -6}
    train, test = simulate(4000, 3, truth), simulate(20_000, 4, truth)
    plain = logit().fit(train).log_loss(test)
    model = logit(traits=TRAITS, hidden=3, starts=2).fit(train)
    best = -log_likelihoods(test, {k: v for k, v in truth.items() if "likes" not in k}).mean()
    assert best < model.log_loss(test) < best + 0.1 * (plain - best)
    assert list(model.estimates) == list(LOGIT)
    assert len(LOGIT) < model._fitted.notes.effective_parameters < model.n_parameters

    def in_months(trips):
        return trips.assign(age=12 * (trips["age"] - 2000))

    other = logit(traits=TRAITS, hidden=3, starts=2).fit(in_months(train))
    assert other.log_loss(in_months(test)) == pytest.approx(model.log_loss(test), abs=1e-3)


def test_attitudes_and_hidden_units_combine():
    trips = simulate(1500, 5, ICLV)
    model = iclv(hidden=1, starts=1).fit(trips)
    assert list(model.transform(trips)) == ["keen", "green", "h0"]
    keen = table(model).loc["score: keen"]
    assert abs(keen["estimate"] - ICLV["score: keen"]) < 4 * keen["robust_error"]


def test_measures_of_fit(trips):
    summary = logit().fit(trips).summary()
    null = -np.log(2 + trips["has_car"]).sum()
    assert summary.null_log_likelihood == pytest.approx(null)
    assert summary.rho_squared == pytest.approx(1 - summary.log_likelihood / null)
    assert summary.aic == pytest.approx(8 - 2 * summary.log_likelihood)
    assert summary.bic == pytest.approx(4 * np.log(3000) - 2 * summary.log_likelihood)
    assert "Value of time, time / cost" in str(summary)


def test_a_value_of_time_at_the_end_of_its_interval_is_just_rejected(trips):
    model = logit().fit(trips)
    value, low, high = model.value_of_time(scale=60)
    time, cost = model.estimates["time"], model.estimates["cost"]
    assert low < value == pytest.approx(60 * time / cost)
    for end in (low, high):
        contrast = np.array([60, -end, 0, 0])
        error = np.sqrt(contrast @ model._fitted.covariance @ contrast)
        assert abs(60 * time - end * cost) / error == pytest.approx(1.959964)
    assert model.value_of_time(level=1 - 1e-15, time="time", cost="asc_car")[1:] == (
        -np.inf,
        np.inf,
    )


def test_a_curved_term_has_no_value_of_time(trips):
    model = with_terms(bus={"cost": "log(fare)"}).fit(trips)
    assert model.summary().values_of_time == {}
    with pytest.raises(InputError, match=r"log\(fare\).* is not linear"):
        model.value_of_time()


def test_weights_are_relative_and_two_is_a_repeated_row(trips):
    weighted = trips.assign(weight=1 + (trips["trip"] % 3 == 0))
    model = logit().fit(weighted, weight="weight", group="household")
    scaled = weighted.assign(weight=weighted["weight"] * 1000)
    pd.testing.assert_frame_equal(
        table(model), table(logit().fit(scaled, weight="weight", group="household"))
    )
    repeated = table(
        logit().fit(weighted.loc[trips.index.repeat(weighted["weight"])], group="household")
    )
    for column in ("estimate", "clustered_error"):
        np.testing.assert_allclose(table(model)[column], repeated[column], 1e-4)


def test_a_row_of_weight_zero_is_absent_even_if_it_is_broken(trips):
    broken = trips.head(5).assign(weight=0, fare=np.nan, mode="ferry")
    both = pd.concat([broken, trips.assign(weight=1)], ignore_index=True)
    pd.testing.assert_frame_equal(
        table(logit().fit(both, weight="weight")), table(logit().fit(trips))
    )
    both.loc[11, "fare"] = np.nan
    with pytest.raises(InputError, match="'fare' is empty on row 12,"):
        logit().fit(both, weight="weight")


def test_units_and_offsets_of_terms_do_not_matter(trips):
    rescaled = trips.assign(fare=trips["fare"] * 1e6, fuel=trips["fuel"] * 1e6)
    rescaled = rescaled.assign(year=2012 + trips["female"])
    found = table(with_terms(car={"trend": "year"}).fit(rescaled))
    plain = table(with_terms(car={"trend": "female"}).fit(trips))
    assert found["remark"].isna().all()
    names = ["time", "cost", "trend"]
    np.testing.assert_allclose(found.loc[names, "t"], plain.loc[names, "t"], atol=1e-3)


def test_a_huge_time_for_no_route_acts_like_no_availability(trips):
    coded = trips.assign(car_time=trips["car_time"].where(trips["has_car"] == 1, 999_999))
    found, plain = table(ChoiceModel("mode", UTILITIES).fit(coded)), table(logit().fit(trips))
    np.testing.assert_allclose(found["t"], plain["t"], atol=1e-2)


def test_such_a_time_on_a_chosen_route_is_pointed_out(trips):
    row = (trips["mode"] == "bus").idxmax()
    with pytest.warns(DataWarning, match=f"'bus_time' is 99999 on row {row + 1},"):
        logit().fit(trips.assign(bus_time=trips["bus_time"].mask(trips.index == row, 99_999)))


def test_threads_and_the_pilot_on_many_rows_change_nothing(monkeypatch):
    many = simulate(maximising.MANY_ROWS, 6)
    many["rare"] = many.index.isin(many.groupby("mode").head(4).index) & (many.index % 23 > 0)
    model = with_terms(bus={"rare": "rare"})
    model.threads = 1
    one = table(model.fit(many))
    model.threads = 2
    pd.testing.assert_frame_equal(table(model.fit(many)), one, check_exact=True)
    monkeypatch.setattr(maximising, "MANY_ROWS", 10**9)
    np.testing.assert_allclose(table(model.fit(many))["t"], one["t"], atol=1e-2)


@pytest.mark.parametrize(
    ("terms", "lost"),
    [
        ({"bus": {"asc_bus": 1}}, {"asc_bus", "asc_car", "asc_walk"}),
        ({"bus": {"pence": "100 * fare", "pounds": "fare"}}, {"pence", "pounds"}),
        ({mode: {"age": "age / 7"} for mode in UTILITIES}, {"age"}),
        ({"car": {"never": "age > 200"}}, {"never"}),
    ],
)
def test_collinear_terms_are_named_and_the_rest_keep_their_errors(trips, terms, lost):
    with pytest.warns(DataWarning, match="do not identify .* collinear"):
        model = with_terms(**terms).fit(trips)
    found = table(model)
    assert set(model.summary().unidentified) == lost
    assert found.loc[list(lost), ["t", "p", "robust_error"]].isna().all().all()
    plain = with_terms(bus={"pounds": "fare"}) if "pence" in lost else logit()
    assert found.loc["time", "t"] == pytest.approx(table(plain.fit(trips)).loc["time", "t"], 1e-4)


@pytest.mark.parametrize(
    ("tell", "lost"),
    [
        (lambda trips: (trips["mode"] == "walk") & (trips["age"] > 75), {"tell"}),
        (lambda trips: trips.index == (trips["mode"] == "bus").idxmax(), {"tell"}),
        (lambda trips: (trips["mode"] == "walk") | (trips["age"] > 40), {"tell", "asc_walk"}),
        (lambda trips: (trips["mode"] == "walk") * 100 + trips["age"], {"tell", "asc_walk"}),
    ],
)
def test_a_term_that_predicts_perfectly_is_named(trips, tell, lost):
    with pytest.warns(DataWarning, match="no finite estimate"):
        model = with_terms(walk={"tell": "tell"}).fit(trips.assign(tell=tell(trips)))
    assert set(model.summary().unidentified) == lost
    assert "not identified" in str(model.summary())


def test_an_alternative_that_nobody_chose_is_named(trips):
    with pytest.warns(DataWarning, match="'asc_walk'.*never chosen"):
        model = logit().fit(trips[trips["mode"] != "walk"])
    assert model.predict_proba(trips)["walk"].max() < 1e-6


def test_an_attitude_that_one_yes_or_no_cannot_measure_is_named(trips):
    answered = trips.assign(agrees=trips["trip"] % 2)
    with pytest.warns(DataWarning, match="do not identify .*'agrees: keen'"):
        model = logit(attitudes={"keen": {"agrees": Ordinal()}}).fit(answered)
    assert table(model).loc[["time", "cost"], "t"].notna().all()


def test_fixed_and_bounded_parameters(trips):
    fixed = table(logit(fixed={"cost": -0.9}).fit(trips))
    bounded = table(logit(bounds={"cost": (None, -0.9), "time": (None, 0)}).fit(trips))
    assert (fixed.loc["cost", "remark"], bounded.loc["cost", "remark"]) == ("fixed", "at its bound")
    assert bounded.loc["cost", "estimate"] == -0.9
    np.testing.assert_allclose(bounded["t"], fixed["t"], atol=1e-3)
    given = logit(fixed=LOGIT).fit(trips)
    assert given.summary().log_likelihood == pytest.approx(log_likelihoods(trips, LOGIT).sum())


def test_an_estimation_that_stops_short_leaves_the_model_as_it_was(trips, monkeypatch):
    model = logit().fit(trips)
    before = model.estimates
    monkeypatch.setattr(maximising, "MOST_ROUNDS", 1)
    monkeypatch.setattr(maximising, "STEPS_IN_A_ROUND", 1)
    with pytest.raises(TrainingError, match="short of a maximum"):
        model.fit(trips.head(1000))
    assert model.estimates == before


def test_a_maximum_that_only_one_start_reached_is_pointed_out(monkeypatch):
    drops = iter([0, 0, 5, 9])  # the first is the plain logit's
    maximise = maximising.maximise

    def ever_worse(*arguments):
        optimum = maximise(*arguments)
        return optimum._replace(value=optimum.value - next(drops))

    monkeypatch.setattr(maximising, "maximise", ever_worse)
    with pytest.warns(DataWarning, match="Only 1 of 3 starts"):
        iclv(starts=3).fit(simulate(1500, 8, ICLV))


def test_a_mode_s_cost_among_the_traits_is_pointed_out(trips):
    with pytest.warns(DataWarning, match="'fare' is among the traits"):
        logit(traits=["age", "fare"], hidden=1, starts=1).fit(trips)


def test_an_undeclared_code_in_an_indicator_is_pointed_out():
    attitudes = {"keen": {"likes": Ordinal(), "score": "real"}}
    with pytest.warns(DataWarning, match="'likes' has the level -1"):
        logit(traits=TRAITS, attitudes=attitudes, starts=1).fit(simulate(1500, 7, ICLV))
