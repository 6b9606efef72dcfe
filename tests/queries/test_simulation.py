"""`sample` and `impute`."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm.datasets import MODES, PURPOSES
from reference import assert_share


def test_free_samples_keep_the_shares_and_the_behaviour(model, city):
    drawn = model.sample(50_000, seed=0)
    pd.testing.assert_series_equal(drawn.dtypes, city.dtypes)
    for column in ("mode", "purpose", "origin"):
        for label, share in city[column].value_counts(normalize=True).items():
            assert_share(drawn[column] == label, share)
    real, synthetic = (t.groupby("mode")["speed"].median() for t in (city, drawn))
    np.testing.assert_allclose(synthetic, real, rtol=0.1)
    real, synthetic = ((t["origin"] == t["destination"]).mean() for t in (city, drawn))
    assert real > 0.14  # against 0.04 if destinations ignored their origins
    assert synthetic == pytest.approx(real, abs=0.04)


def test_purpose_and_mode_give_length_age_and_times(model, city):
    drawn = model.sample(5000, given={"purpose": "work", "mode": "walk"}, seed=0)
    real = city.query("purpose == 'work' and mode == 'walk'")
    assert list(drawn) == list(city)
    assert set(zip(drawn["purpose"], drawn["mode"], strict=True)) == {("work", "walk")}
    for column in ("length", "age", "departure", "arrival"):
        assert 0.38 < (real[column] < drawn[column].median()).mean() < 0.62
    assert drawn["departure"].median() == pytest.approx(PURPOSES["work"].peak, abs=0.25)
    assert drawn["speed"].median() == pytest.approx(MODES["walk"].speed, rel=0.1)


def test_a_given_number_is_returned_as_given(model):
    drawn = model.sample(3, given={"length": 3.14159, "age": "40"})
    assert drawn[["length", "age"]].drop_duplicates().to_numpy().tolist() == [[3.14159, 40]]
    assert drawn["age"].dtype == np.int64
    assert model.sample(1, given={"age": 40.5})["age"][0] == 40.5


def test_identical_rows_draw_differently_and_the_call_repeats(model):
    query = pd.DataFrame({"purpose": ["work"] * 1000})
    drawn = model.sample(given=query, seed=1)
    assert not drawn.duplicated().any()
    pd.testing.assert_frame_equal(model.sample(given=query, seed=1), drawn)
    assert not model.sample(given=query, seed=2).equals(drawn)
    assert not model.sample(given=query).equals(model.sample(given=query))


@pytest.fixture
def holed(new_trips):
    table = new_trips.mask(np.random.default_rng(0).random(new_trips.shape) < 0.2)
    return table.drop(columns="speed").assign(trip=np.arange(len(table)) * 7)


def test_a_key_fixes_its_draw(model, holed, tmp_path):
    expected = model.sample(given=holed, key="trip", seed=1)
    model.save(tmp_path / "model.safetensors")
    for threads in (1, 2):
        loaded = mdcrbm.load(tmp_path / "model.safetensors", threads=threads)
        shuffled = holed.sample(frac=1, random_state=0)
        chunks = [shuffled[:1], shuffled[1:700], shuffled[700:]]
        drawn = pd.concat(loaded.sample(given=chunk, key="trip", seed=1) for chunk in chunks)
        pd.testing.assert_frame_equal(drawn.sort_index(), expected)
    as_text = model.sample(given=holed.astype({"trip": str}), key="trip", seed=1)
    pd.testing.assert_frame_equal(as_text.drop(columns="trip"), expected.drop(columns="trip"))


@pytest.mark.parametrize("key", ["trip", None])
def test_other_rows_keep_their_draws_when_some_change(model, holed, new_trips, key):
    changed = holed.copy()
    changed.loc[:99] = changed[:100].fillna(new_trips)
    before, after = (model.impute(table, key=key, seed=1) for table in (holed, changed))
    pd.testing.assert_frame_equal(before[100:], after[100:])


def test_free_samples_do_not_depend_on_threads_or_on_their_number(model, monkeypatch):
    drawn = model.sample(30_000, seed=5)
    monkeypatch.setattr(model, "threads", 1)
    pd.testing.assert_frame_equal(model.sample(25_001, seed=5), drawn[:25_001])


def test_impute_fills_only_empty_cells_and_adds_no_column(model, holed):
    filled = model.impute(holed, seed=0)
    assert list(filled) == list(holed)
    assert filled.notna().all().all()
    pd.testing.assert_frame_equal(filled.mask(holed.isna()), holed)
    only_mode = model.impute(holed, columns="mode", seed=0)
    pd.testing.assert_frame_equal(only_mode, holed.assign(mode=filled["mode"]))


def test_several_draws_are_stacked(model, holed):
    stacked = model.impute(holed, draws=3, key="trip", seed=0)
    assert stacked["draw"].tolist() == np.repeat([0, 1, 2], len(holed)).tolist()
    first, second, _ = (part.drop(columns="draw") for _, part in stacked.groupby("draw"))
    pd.testing.assert_frame_equal(first, model.impute(holed, key="trip", seed=0))
    pd.testing.assert_frame_equal(second.mask(holed.isna()), holed)
    assert (first["age"] != second["age"])[holed["age"].isna()].mean() > 0.9


def test_a_column_of_integers_widens_for_fractions(model):
    filled = model.impute(pd.DataFrame({"length": pd.array([3] + [None] * 20, "Int64")}), seed=0)
    assert filled["length"][0] == 3
    assert (filled["length"] % 1).any()


def test_a_categorical_gains_the_labels_that_are_drawn(model):
    query = pd.DataFrame({"mode": pd.Categorical(["walk"] + [None] * 200)})
    filled = model.impute(query, seed=0)["mode"]
    assert filled.dtype == "category"
    assert {"walk", "car", "transit"} <= set(filled)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, t: m.sample(5, given={"mod": "car"}), "'mod'. Did you mean 'mode'"),
        (lambda m, t: m.sample(5, given={"length": [1.5, 2.5]}), "so give bounds"),
        (lambda m, t: m.sample(5, given={"age": "old"}), "'age' must hold numbers"),
        (lambda m, t: m.sample(), "n must be a whole number"),
        (lambda m, t: m.sample(-1), "n must be a whole number"),
        (lambda m, t: m.sample(5, given=t), "Leave out n"),
        (lambda m, t: m.sample(5, key="trip"), "there is no table"),
        (lambda m, t: m.sample(given=t.rename(columns={"mode": "Mode"})), "Did you mean 'mode'"),
        (lambda m, t: m.sample(given=t, key="trips"), "Did you mean 'trip'"),
        (lambda m, t: m.sample(given=t.assign(trip=1), key="trip"), "value 1 on several rows"),
        (lambda m, t: m.sample(given=t, key="age"), "has empty cells"),
        (lambda m, t: m.impute(t, columns="speed"), "use sample"),
        (lambda m, t: m.impute(t.assign(draw=0), draws=2), "Rename"),
        (lambda m, t: m.impute(t, unseen="ignore"), "unseen must be one of"),
    ],
)
def test_mistakes_are_named(model, holed, call, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        call(model, holed)


@pytest.mark.parametrize("empty", [["duration"], ["duration", "length"]])
def test_a_part_of_two_links_is_filled_to_suit_both(model, city, empty):
    filled = model.impute(city.assign(**dict.fromkeys(empty, np.nan)), seed=0)
    assert (filled["duration"] - city["duration"]).abs().max() < 0.7
    speed = 60 * filled["length"] / filled["duration"]
    assert ((speed - city["speed"]).abs() < 0.051).mean() > 0.95
    minutes = (filled["arrival"] - filled["departure"]) % 24 * 60
    assert (minutes - filled["duration"]).abs().max() < 0.7


def test_two_links_that_disagree_on_a_part_are_refused(model, city):
    query = city[:1].drop(columns="duration").assign(speed=2 * city["speed"][0])
    with pytest.raises(mdcrbm.InputError, match="Row 1 contradicts the link speed"):
        model.predict(query, "duration")
