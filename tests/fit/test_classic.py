"""The published recipe and the training methods, as users call them."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm import RBM, Count, Cyclic, Real
from reference import assert_share

TALK = {"day": "categorical", "age": "real"}


@pytest.fixture(scope="module")
def classic(city):
    return RBM.classic(25, schema=TALK).fit(city)


@pytest.mark.parametrize(("hidden", "parameters"), [(5, 575), (25, 2495), (100, 9695)])
def test_the_talks_schema_has_the_talks_size(city, hidden, parameters):
    model = RBM.classic(hidden, epochs=1, schema=TALK).fit(city)
    assert model.n_parameters == parameters
    assert len(model._fitted.model.visible_bias) == 95


def test_each_type_gets_its_unit(city):
    rng = np.random.default_rng(0)
    trips = city[["day", "length", "departure"]].assign(
        legs=1 + rng.binomial(4, 0.3, len(city)),
        delay=rng.normal(size=len(city)),
        fare=np.where(rng.random(len(city)) < 0.2, -9, rng.integers(1, 4, len(city)) * 1.5),
    )
    model = RBM.classic(3, 5, schema={"legs": "count", "fare": Real(not_applicable=-9)}).fit(trips)
    units = {name: getattr(kind, "unit", None) for name, kind in model.schema.items()}
    assert list(units.values()) == [None, "softplus", "circle", "binomial", "gaussian", None]
    visible = 1 + 1 + 2 + 1 + 1 + 4
    assert model.n_parameters == visible * 3 + visible + 3

    # Less the binomial coefficients, a count's biases and weights are linear in it.
    core = model._fitted.model
    biases = core.visible_bias[5:10] - np.log([math.comb(4, k) for k in range(5)])
    for values in (biases, core.weights.reshape(-1, 3)[5:10]):
        np.testing.assert_allclose(np.diff(values, 2, axis=0), 0, atol=1e-3)
    drawn = model.sample(20_000, seed=0)
    assert drawn["legs"].mean() == pytest.approx(trips["legs"].mean(), abs=0.1)
    assert set(drawn["fare"]) == set(trips["fare"])


def test_it_runs_all_its_epochs_and_records_each_column(classic, city):
    history = classic.history
    assert history["epoch"].tolist() == list(range(1, 101))
    first, last = history.iloc[0], history.iloc[-1]
    for rows in ("training", "validation"):
        assert last[rows] < 0.9 * first[rows]
        assert last[f"{rows}_accuracy_mode"] > first[f"{rows}_accuracy_mode"]
        assert last[f"{rows}_cross_entropy_mode"] < first[f"{rows}_cross_entropy_mode"]
        # It starts from the means, so the first error is the variance, in the user's units.
        assert first[f"{rows}_mse_age"] == pytest.approx(city["age"].var(), rel=0.15)


def test_the_default_history_has_the_errors_of_predictions(city, new_trips):
    names = ["mode", "length", "departure"]
    model = RBM().fit(city[names])
    last = model.history.iloc[-1]
    predicted = pd.concat([model.predict(new_trips, name) for name in names], axis=1)
    assert_share(predicted["mode"] == new_trips["mode"], last["validation_accuracy_mode"], 2000)
    squares = (predicted["length"] - new_trips["length"]) ** 2
    assert last["validation_mse_length"] == pytest.approx(squares.mean(), abs=7 * squares.sem())
    entropies = [last[f"validation_cross_entropy_{name}"] for name in names]
    assert last["validation"] == pytest.approx(sum(entropies), rel=1e-4)


def test_samples_have_the_users_types_and_ranges_and_the_main_associations(classic, city):
    drawn = classic.sample(30_000, seed=0)
    pd.testing.assert_series_equal(drawn.dtypes, city.dtypes)
    for name in city.select_dtypes("number"):
        assert drawn[name].between(city[name].min(), city[name].max()).all()
    assert (drawn["length"] == drawn["length"].round(2)).all()
    assert drawn["length"].corr(drawn["duration"]) > 0.5 * city["length"].corr(city["duration"])
    speeds = drawn.groupby("mode")["speed"].mean()
    assert speeds["walk"] < speeds["transit"] < speeds["car"]


def test_every_query_works(classic, new_trips):
    trips = new_trips[:300]
    known = trips[["length", "purpose", "mode", "departure"]]
    arrival = classic.predict(known, "arrival", quantiles=[0.1, 0.9])
    assert ((arrival["arrival"] - trips["arrival"] + 12) % 24 - 12).abs().median() < 2
    drawn = classic.sample(2000, given={"purpose": "work", "mode": "walk"}, seed=0)
    assert drawn["length"].mean() < 0.7 * new_trips["length"].mean()
    accuracy = (classic.predict_proba(trips, "mode").idxmax(axis=1) == trips["mode"]).mean()
    assert accuracy > 0.15 + trips["mode"].value_counts(normalize=True).max()
    holed = trips.mask(np.random.default_rng(0).random(trips.shape) < 0.3)
    filled = classic.impute(holed, seed=0)
    assert filled.notna().all().all()
    pd.testing.assert_frame_equal(filled.mask(holed.isna()), holed)
    assert classic.transform(holed).shape == (300, 25)


def test_a_file_keeps_the_model_and_its_recipe(classic, new_trips, tmp_path):
    classic.save(tmp_path / "model.safetensors")
    loaded = mdcrbm.load(tmp_path / "model.safetensors")
    for copy in (loaded, pickle.loads(pickle.dumps(classic))):
        pd.testing.assert_frame_equal(copy.sample(200, seed=1), classic.sample(200, seed=1))
    again = RBM.classic(25, schema=TALK).fit(new_trips)
    pd.testing.assert_frame_equal(loaded.fit(new_trips).history, again.history)


def test_weights_empty_cells_links_and_rules_all_apply(city):
    trips = city[["mode", "age", "length", "duration", "speed"]].query("age > 24 or mode != 'car'")
    trips = trips.assign(w=np.where(trips["mode"] == "bike", 6, 1))
    trips["age"] = trips["age"].mask(np.arange(len(trips)) % 3 == 0)
    rule = {"mode": "car", "age": {"at_most": 24}}
    model = RBM.classic(10, 30, links=True, rules=[rule]).fit(trips, weight="w")
    drawn = model.sample(20_000, seed=0)
    bikes = np.average(trips["mode"] == "bike", weights=trips["w"])
    assert (drawn["mode"] == "bike").mean() == pytest.approx(bikes, abs=0.1)
    assert drawn.loc[drawn["mode"] == "car", "age"].min() > 24
    np.testing.assert_allclose(drawn["speed"], 60 * drawn["length"] / drawn["duration"], atol=0.051)


@pytest.mark.parametrize(
    "make", [lambda **kw: RBM(16, **kw), lambda **kw: RBM.classic(16, 60, **kw)]
)
@pytest.mark.parametrize("method", ["pseudo", "cd", "pcd"])
def test_every_method_learns_finite_columns(city, new_trips, make, method):
    names = ["mode", "length", "purpose"]
    model = make(method=method, schema={"length": Real(bins=10)}).fit(city[names])
    truth = pd.get_dummies(new_trips["mode"], dtype=float)
    loss = -np.log((model.predict_proba(new_trips, "mode") * truth).sum(axis=1)).mean()
    assert loss < -np.log(truth @ truth.mean()).mean() - 0.1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RBM.classic(3, method="pseudo"), "needs finite-state columns, and 'age'"),
        (lambda: RBM(schema={"age": Real(unit="gaussian")}), "Use the method 'cd' or 'pcd'"),
        (lambda: RBM(method="CD-1"), "method must be one of"),
        (lambda: RBM(gibbs_steps=5), "gibbs_steps goes with"),
        (lambda: RBM.classic(None), "none may be None"),
        (lambda: RBM.classic(3, momentum=1), "momentum must be"),
        (lambda: RBM.classic(3, schema={"age": Cyclic(unit="gaussian")}), "unit must be one of"),
        (lambda: RBM.classic(3, schema={"gain": Real(unit="softplus")}), "'gain' is negative"),
        (lambda: RBM.classic(3, schema={"metres": Count(unit="binomial")}), "only up to 511"),
        (lambda: RBM.classic(20, 5, learning_rate=50), "diverged"),
    ],
)
def test_what_cannot_be_fitted_says_why(new_trips, make, message):
    trips = new_trips[["mode", "age"]].assign(
        gain=new_trips["speed"] - 9, metres=(1000 * new_trips["length"]).round()
    )
    with pytest.raises(mdcrbm.InputError, match=message):
        make().fit(trips)


def test_a_target_needs_pseudo_likelihood(new_trips):
    with pytest.raises(mdcrbm.InputError, match="target needs the method 'pseudo'"):
        RBM.classic(3).fit(new_trips, target="mode")
