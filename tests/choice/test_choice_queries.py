import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import safetensors.numpy

import mdcrbm
from choice_reference import ICLV, MODES, STATES, UTILITIES, iclv, joint, logit, simulate
from mdcrbm import ChoiceModel, DataWarning, InputError, ModelFileError


@pytest.fixture(scope="module")
def survey():
    return simulate(2000, 1, ICLV)


@pytest.fixture(scope="module")
def fitted(survey):
    return iclv(starts=1).fit(survey, group="household")


@pytest.fixture(scope="module")
def people():
    return simulate(30_000, 2).drop(columns="mode")


def test_predictions_match_enumeration_and_need_no_indicators(fitted, people):
    exact = joint(people, fitted.estimates)
    np.testing.assert_allclose(fitted.predict_proba(people), exact.sum(axis=2), atol=1e-13)
    np.testing.assert_allclose(fitted.transform(people), exact.sum(axis=1) @ STATES, atol=1e-13)
    assert list(fitted.predict(people)["mode"]) == list(np.take(MODES, exact.sum(2).argmax(1)))
    alone = fitted.predict_proba(people.iloc[[77]], "mode")
    pd.testing.assert_frame_equal(alone, fitted.predict_proba(people).iloc[[77]], check_exact=True)


def test_log_loss_uses_the_weights(fitted, survey):
    losses = -np.log((fitted.predict_proba(survey) * pd.get_dummies(survey["mode"])).sum(axis=1))
    assert fitted.log_loss(survey) == pytest.approx(losses.mean())
    weighted = np.average(losses, weights=survey["female"])
    assert fitted.log_loss(survey, weight="female") == pytest.approx(weighted)


def test_extreme_inputs_give_finite_answers_and_a_warning(fitted, people):
    with pytest.warns(DataWarning, match="'age' reaches 1e"):
        shares = fitted.predict_proba(people.head(2).assign(age=[1e9, -1e9]))
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_draws_follow_the_probabilities(fitted, people):
    expected = fitted.predict_proba(people)
    drawn = pd.get_dummies(fitted.sample(given=people, seed=1)["mode"])
    assert not drawn["car"][people["has_car"] == 0].any()
    for rows in (expected["car"] > 0.5, expected["car"] <= 0.5):
        error = np.sqrt((expected * (1 - expected))[rows].sum())
        assert ((drawn - expected)[rows].sum().abs() < 4 * error).all()


def test_when_only_the_bus_fare_falls_people_move_only_to_the_bus(fitted, people):
    before, after = (
        fitted.sample(given=people.assign(fare=people["fare"] * factor), key="trip", seed=3)["mode"]
        for factor in (1, 0.5)
    )
    assert set(after[before != after]) == {"bus"}
    assert set(before[before != after]) == {"car", "walk"}


@pytest.mark.parametrize("kind", ["choice", "rbm"])
def test_other_rows_keep_their_draws_when_some_inputs_change(kind, request, people, new_trips):
    if kind == "choice":
        model, base, column = request.getfixturevalue("fitted"), people, "bus_time"
    else:
        model, column = request.getfixturevalue("model"), "length"
        base = new_trips[["purpose", "age", column]].assign(trip=new_trips.index + 1000)
    changed = base["trip"] % 4 == 0
    other = base.assign(**{column: base[column].mask(changed, base[column] / 3)})
    before = model.sample(given=base, key="trip", seed=5)
    after = model.sample(
        given=other.sample(frac=1, random_state=0), key="trip", seed=5
    ).sort_index()
    pd.testing.assert_frame_equal(after[~changed], before[~changed])
    assert (after["mode"] != before["mode"])[changed].any()


def test_draws_depend_on_seed_key_and_label_but_not_on_threads_or_order(survey, people):
    model = logit(threads=1).fit(survey)
    drawn = model.sample(given=people, key="trip", seed=1)
    reordered = ChoiceModel(
        "mode", dict(reversed(UTILITIES.items())), available={"car": "has_car"}, threads=2,
        fixed=model.estimates,
    ).fit(survey)  # fmt: skip
    pd.testing.assert_frame_equal(reordered.sample(given=people, key="trip", seed=1), drawn)
    pd.testing.assert_frame_equal(model.sample(given=people[9:99], key="trip", seed=1), drawn[9:99])
    assert not model.sample(given=people, key="trip", seed=2).equals(drawn)
    assert model.sample(given=people.iloc[[0] * 200], seed=1)["mode"].nunique() > 1


def test_known_choices_are_kept(fitted, survey):
    known = survey["trip"] % 2 == 0
    gaps = survey.assign(mode=survey["mode"].where(known), fare=survey["fare"].mask(known))
    fresh = fitted.sample(given=survey.drop(columns="mode"), seed=1)["mode"]
    filled = fitted.sample(given=gaps, seed=1)["mode"]
    assert list(filled) == list(survey["mode"].where(known, fresh))
    with pytest.warns(DataWarning, match="none was drawn"):
        pd.testing.assert_frame_equal(fitted.sample(given=survey), survey)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_frames_come_back_in_kind(fitted, survey, convert):
    frame, unknown = convert(survey), convert(survey.drop(columns="mode"))
    model = iclv(starts=1).fit(frame, group="household")
    assert model.estimates == fitted.estimates
    scenario = model.scenario(frame, {"fare": 0})
    answers = [
        model.predict(frame), model.predict_proba(frame), model.summary().table,
        model.sample(given=unknown, seed=1), model.elasticities(frame, "fare"),
        model.elasticities(frame, "fare", by_row=True), scenario.table, scenario.switches(),
    ]  # fmt: skip
    assert {type(answer) for answer in answers} == {type(frame)}


def test_a_file_gives_what_its_frame_gives(survey, tmp_path):
    codes = survey["mode"].map({"bus": 1, "car": 2, "walk": 3})
    survey = survey.assign(mode=codes, has_car=survey["has_car"] == 1)
    survey.to_csv(tmp_path / "trips.csv", index=False)
    survey.drop(columns="mode").to_csv(tmp_path / "people.csv", index=False)
    model = ChoiceModel("mode", dict(enumerate(UTILITIES.values(), 1)), available={2: "has_car"})
    expected = model.fit(survey).sample(given=survey.drop(columns="mode"), key="trip", seed=1)
    drawn = model.fit(tmp_path / "trips.csv").sample(
        given=tmp_path / "people.csv", key="trip", seed=1
    )
    pd.testing.assert_series_equal(drawn["mode"], expected["mode"])
    assert list(model.predict_proba(tmp_path / "people.csv")) == [1, 2, 3]


def test_the_index_and_the_type_of_the_choice_are_kept(survey):
    typed = survey.astype({"mode": "category"}).set_index("trip")
    model = logit().fit(typed)
    assert model.predict(typed).dtypes["mode"] == typed.dtypes["mode"]
    assert model.predict_proba(typed).index.equals(typed.index)
    assert model.predict_proba(typed.head(0)).shape == (0, 3)
    assert len(model.sample(given=typed.head(0))) == 0
    with pytest.raises(InputError, match="no column 'fare'"):
        model.predict(typed.drop(columns="fare"))
    with pytest.raises(InputError, match="predicts only 'mode'"):
        model.predict(typed, "fare")


def test_a_saved_or_pickled_model_is_the_same(fitted, survey, people, tmp_path):
    fitted.save(path := tmp_path / "model.safetensors")
    for copy in (mdcrbm.load(path), pickle.loads(pickle.dumps(fitted))):
        assert str(copy.summary()) == str(fitted.summary())
        assert copy.sample(given=people, seed=1).equals(fitted.sample(given=people, seed=1))
        assert copy.elasticities(survey, "fare").equals(fitted.elasticities(survey, "fare"))
        assert copy.fit(survey, group="household").estimates == fitted.estimates
    assert safetensors.numpy.load_file(path)["parameters"][0] == fitted.estimates["time"]


def test_a_file_of_format_version_1_still_gives_its_probabilities_and_draws():
    stored = Path(__file__).parents[1] / "stored"
    model = mdcrbm.load(stored / "choice_version_1.safetensors")
    expected = pd.read_json(stored / "choice_version_1.json", precise_float=True)
    np.testing.assert_allclose(model.predict_proba(expected), expected[MODES], atol=1e-9)
    drawn = model.sample(given=expected.drop(columns="mode"), key="trip", seed=1)
    assert list(drawn["mode"]) == list(expected["mode"])
    assert "keen -> car" in str(model.summary())


def test_a_file_cut_short_is_refused(fitted, tmp_path):
    (tmp_path / "model").write_bytes(fitted._fitted.model.serialise()[:-100])
    with pytest.raises(ModelFileError, match="cut short"):
        mdcrbm.load(tmp_path / "model")


def test_importing_the_package_loads_no_slow_library():
    check = "import sys, mdcrbm; print({'scipy', 'matplotlib', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
