"""Skipped questions stay empty, and missing answers are filled."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm

ROWS = 3000


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    mode = rng.choice(["walk", "car", "transit"], ROWS, p=[0.3, 0.45, 0.25])
    age = rng.integers(6, 85, ROWS)
    return pd.DataFrame(
        {
            "mode": mode,
            "age": age,
            "fee": pd.Series(rng.gamma(3, 1.5, ROWS).round(2)).where(
                (mode == "car") & (rng.random(ROWS) < 0.9)
            ),
            "line": pd.Series(rng.choice(list("ABCDE"), ROWS)).where(mode == "transit"),
            "licence": pd.Series(rng.choice(["yes", "no"], ROWS)).where(age >= 17),
        }
    )


@pytest.fixture(scope="module")
def model(survey):
    return mdcrbm.RBM().fit(survey)


def test_samples_are_empty_where_the_survey_is(model, survey):
    assert set(model.skips) == {"fee", "line", "licence"}
    assert model.skips["fee"].startswith("fee is skipped where mode is not 'car'")
    drawn = model.sample(30_000, seed=0)
    pd.testing.assert_series_equal(drawn.dtypes, survey.dtypes)
    assert (drawn["fee"].notna() == (drawn["mode"] == "car")).all()
    assert (drawn["line"].notna() == (drawn["mode"] == "transit")).all()
    assert (drawn["licence"].notna() == (drawn["age"] >= 17)).all()
    assert drawn["fee"].mean() == pytest.approx(survey["fee"].mean(), abs=4 * 2.6 / 1200**0.5)


def test_impute_fills_a_drivers_fee_and_counts_both(model, survey):
    filled, counts = model.impute(survey, seed=0, return_counts=True)
    drives = survey["mode"] == "car"
    assert (filled["fee"].notna() == drives).all()
    pd.testing.assert_frame_equal(filled.drop(columns="fee"), survey.drop(columns="fee"))
    assert counts["fee"] == (drives & survey["fee"].isna()).sum()
    assert counts.skipped["fee"] == (~drives).sum()
    in_batches = model.batches(1000).impute(survey, seed=0)
    pd.testing.assert_frame_equal(pd.concat(in_batches), filled)
    assert (in_batches.counts, in_batches.counts.skipped) == (counts, counts.skipped)


def test_an_answer_and_its_absence_both_tell_the_mode(model, survey):
    chances = model.predict_proba(pd.DataFrame({"line": ["B", None]}), "mode")
    assert chances["transit"].tolist() == pytest.approx([1, 0], abs=2e-3)
    blanked = model.predict_proba(survey[["age"]][:500].assign(line=None), "mode")
    assert blanked["transit"].mean() == pytest.approx(0.25, abs=0.03)
    # A tenth of the drivers gave no fee.
    no_fee = model.predict_proba(pd.DataFrame({"fee": [np.nan]}), "mode")
    assert no_fee["car"][0] == pytest.approx(0.045 / 0.595, abs=0.02)


def test_predictions_are_empty_where_the_question_is_skipped(model):
    query = pd.DataFrame({"mode": ["walk", "transit", "car"]})
    predicted = model.predict(query, ["fee", "line"])
    assert predicted.notna().to_numpy().tolist() == [[False, False], [False, True], [True, False]]
    chances = model.predict_proba(query, "line")
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(chances["(skipped)"], [1, 0, 1], atol=2e-3)


def test_the_history_has_a_skipped_question_by_its_own_name(model):
    assert {"validation_mse_fee", "validation_accuracy_line"} <= set(model.history)


def test_a_new_wave_keeps_the_skips_and_says_which_rows_it_counts(survey):
    table = survey[["mode", "line"]]
    model = mdcrbm.RBM(hidden=4, epochs=1).fit(table).partial_fit(table[:500])
    assert model.skips["line"].endswith("real and synthetic rows)")
    drawn = model.sample(2000, seed=0)
    assert drawn["line"].notna().equals(drawn["mode"] == "transit")


def test_a_skipped_question_is_a_trait_of_latent_units(model, survey):
    overall = model.latent_units().profiles.groupby(["column", "value"])["overall"].first()
    assert overall["line", "(skipped)"] == pytest.approx(survey["line"].isna().mean(), abs=0.02)
    assert overall["fee", "(skipped)"] == pytest.approx((survey["mode"] != "car").mean(), abs=0.02)


def test_sensitivity_of_a_skipped_question(model, survey):
    rows = survey[["mode", "age"]][:300]
    lines = model.sensitivity(rows, "line", "mode", to="transit")
    assert lines["line"].isna().tolist() == [False] * 5 + [True]
    skipped = [(rows["mode"] != "transit").mean(), 0]
    assert lines[["base", "changed"]].iloc[-1].tolist() == pytest.approx(skipped, abs=0.01)
    assert model.sensitivity(rows, "fee", "age")["base"][0] == pytest.approx(4.5, abs=0.4)
    with pytest.raises(mdcrbm.InputError, match="skipped on every row"):
        model.sensitivity(rows, "fee", "mode", to="walk")


@pytest.mark.parametrize("totals", [{"yes": 0.6, "no": 0.4}, {"yes": 60, "no": 40}])
def test_shares_of_the_answers_do_not_remove_those_who_skip(model, totals):
    with pytest.raises(mdcrbm.InputError, match="100%, but licence is skipped where age"):
        model.calibrate({"licence": totals})


def test_the_schema_can_declare_either(survey):
    table = survey[["mode", "fee"]].assign(
        tip=survey["fee"].sample(frac=1, random_state=0).to_numpy()
    )
    schema = {"fee": mdcrbm.Real(empty="unknown"), "tip": mdcrbm.Real(empty="skipped")}
    model = mdcrbm.RBM(schema=schema, epochs=5).fit(table)
    filled = model.impute(table, seed=0)
    assert filled["fee"].notna().all()
    assert filled["tip"].equals(table["tip"])
    assert model.sample(20_000, seed=0)["tip"].isna().mean() == pytest.approx(
        table["tip"].isna().mean(), abs=0.015
    )


@pytest.mark.parametrize("steepness", [0.5, 3])
def test_emptiness_that_nothing_fixes_is_filled(steepness):
    rng = np.random.default_rng(0)
    km = rng.lognormal(1, 1, ROWS).round(2)
    unlabelled = rng.logistic(size=ROWS) > steepness * (np.log(km) - 1) - 1.5 * max(
        steepness / 1.5, 1
    )
    table = pd.DataFrame(
        {
            "km": km,
            "mode": np.where(km < 2, "walk", "car"),
            "purpose": rng.choice(["work", "shop"], ROWS),
        }
    )
    table.loc[unlabelled, ["mode", "purpose"]] = None
    assert mdcrbm.RBM(epochs=2).fit(table).impute(table, seed=0).notna().all().all()


def test_a_question_that_two_columns_lead_to():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"mode": rng.choice(["walk", "car"], ROWS), "purpose": rng.choice(["work", "shop"], ROWS)}
    )
    table["paid_by"] = pd.Series(rng.choice(["self", "firm"], ROWS)).where(
        (table["mode"] == "car") & (table["purpose"] == "work")
    )
    table["refund"] = pd.Series(rng.gamma(3, 2, ROWS).round(2)).where(table["paid_by"] == "firm")
    drawn = mdcrbm.RBM(epochs=5).fit(table).sample(5000, seed=0)
    assert (
        drawn["paid_by"].notna() == (drawn["mode"] == "car") & (drawn["purpose"] == "work")
    ).all()
    assert (drawn["refund"].notna() == (drawn["paid_by"] == "firm")).all()


def test_a_link_holds_among_the_answers():
    rng = np.random.default_rng(0)
    travels = rng.random(ROWS) < 0.6
    fare, toll = (pd.Series(rng.gamma(4, 1, ROWS).round(2)).where(travels) for _ in range(2))
    table = pd.DataFrame(
        {"travels": travels, "fare": fare, "toll": toll, "total": (fare + toll).round(2)}
    )
    model = mdcrbm.RBM(epochs=5).fit(table)
    for drawn in (model.sample(2000, seed=0), model.sample(given=table[["total"]][:300], seed=0)):
        assert (drawn.notna().all(axis=1) == drawn["travels"]).all()
        np.testing.assert_allclose(drawn["total"], drawn["fare"] + drawn["toll"], atol=1e-9)
    np.testing.assert_allclose(model.predict(table[:50], "total")["total"], table["total"][:50])


def assert_legs_end(drawn, names):
    filled = drawn[names].notna().to_numpy()
    assert not (filled[:, 1:] & ~filled[:, :-1]).any()
    return filled.sum(axis=1)


def test_legs_are_empty_after_the_last():
    rng = np.random.default_rng(0)
    legs = np.minimum(rng.geometric(0.6, ROWS), 4)
    table = pd.DataFrame(
        {
            f"mode{i}": pd.Series(rng.choice(["walk", "bus", "rail"], ROWS)).where(legs >= i)
            for i in range(1, 5)
        }
    )
    drawn = mdcrbm.RBM().fit(table).sample(20_000, seed=0)
    assert assert_legs_end(drawn, list(table)).mean() == pytest.approx(legs.mean(), abs=0.03)


@pytest.mark.filterwarnings("ignore::mdcrbm.DataWarning")
def test_the_legs_of_a_real_survey(data_folder):
    path = data_folder / "agency_files" / "victoria_2012.csv"
    drawn = mdcrbm.RBM().fit(path).sample(5000, seed=0).replace("N/A", None)
    real = pd.read_csv(path)
    for stem in ("MODE", "DIST", "TIME"):
        names = [f"{stem}{i}" for i in range(1, 10) if f"{stem}{i}" in drawn]
        assert assert_legs_end(drawn, names).mean() == pytest.approx(
            real[names].notna().sum(axis=1).mean(), abs=0.05
        )
