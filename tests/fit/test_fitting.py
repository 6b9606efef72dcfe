"""`fit`: weights, groups, empty cells, stopping and small tables."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm._fit.holdout import Holdout
from mdcrbm._model.notes import MOST_RECALL
from mdcrbm.datasets import simulated_city
from reference import assert_share


def parameters(model):
    core = model._fitted.model
    return np.concatenate([core.weights, core.visible_bias, core.hidden_bias, core.pool_weights])


def log_loss(model, trips, target):
    probabilities = model.predict_proba(trips, target)
    chosen = probabilities.columns.get_indexer(trips[target])
    return -np.log(probabilities.to_numpy()[np.arange(len(trips)), chosen]).mean()


def test_strict_pairs_are_kept():
    table = pd.DataFrame({"x": [1.0, 2.0, 3.0] * 150, "y": ["a", "b", "c"] * 150})
    drawn = mdcrbm.RBM().fit(table).sample(50_000, seed=0)
    assert (drawn["x"].map({1: "a", 2: "b", 3: "c"}) == drawn["y"]).mean() >= 0.999
    for label in "abc":
        assert_share(drawn["y"] == label, 1 / 3)


def test_weights_set_the_shares():
    table = pd.DataFrame({"mode": ["car", "bus"] * 300, "w": [9, 1] * 300})
    model = mdcrbm.RBM().fit(table, weight="w")
    drawn = model.sample(50_000, seed=0)
    assert list(drawn) == ["mode"]
    assert_share(drawn["mode"] == "car", 0.9)
    assert model.total_weight == 3000


def test_the_scale_of_weights_and_rows_without_weight_do_not_matter(new_trips):
    table = new_trips.assign(w=np.random.default_rng(0).uniform(0.5, 4, len(new_trips)))
    ghosts = table[:50].assign(w=0.0, mode="ferry", length=500.0)
    variants = [table, table.assign(w=table["w"] * 1000), pd.concat([ghosts, table])]
    first, *others = (mdcrbm.RBM(epochs=3).fit(variant, weight="w") for variant in variants)
    for other in others:
        np.testing.assert_array_equal(parameters(other), parameters(first))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -2, 1], "is -2 on row 2"), ([1, 1, None], "is empty on row 3"), ([0] * 3, "every row")],
)
def test_impossible_weights_are_refused(weights, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        mdcrbm.RBM().fit(pd.DataFrame({"x": list("aba"), "w": weights}), weight="w")


def test_kilometres_and_metres_give_the_same_probabilities(new_trips):
    metres = new_trips.assign(length=new_trips["length"] * 1000)
    found = [mdcrbm.RBM(epochs=5).fit(t).predict_proba(t, "mode") for t in (new_trips, metres)]
    pd.testing.assert_frame_equal(*found, atol=1e-5)


def test_the_seed_alone_decides_the_model(new_trips):
    holed = new_trips.mask(np.random.default_rng(0).random(new_trips.shape) < 0.1)
    one, two, other = (
        parameters(mdcrbm.RBM(64, epochs=3, batch_size=256, seed=seed, threads=threads).fit(holed))
        for seed, threads in [(4, 1), (4, 2), (5, 2)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_validation_keeps_groups_whole():
    groups = np.random.default_rng(0).integers(0, 500, 4000)
    keys = groups.astype(np.uint64)
    held = Holdout.of(keys, len(keys), 0.1, seed=0).holds(keys)
    assert len(set(groups[held])) == 50
    assert not set(groups[held]) & set(groups[~held])


def test_training_stops_once_it_only_memorises():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.integers(0, 20, (600, 4)).astype(str), columns=list("abcd"))
    history = mdcrbm.RBM(epochs=200, penalty=0).fit(noise).history
    assert list(history)[:3] == ["epoch", "training", "validation"]
    assert len(history) < 120
    assert history["validation"].iloc[-1] > history["validation"].min()


def test_a_target_is_predicted_better_by_a_small_model(city, new_trips):
    plain, favouring = (mdcrbm.RBM(8).fit(city, target=target) for target in (None, "mode"))
    assert log_loss(favouring, new_trips, "mode") < log_loss(plain, new_trips, "mode") - 0.03


def test_a_rare_zone_borrows_from_those_like_it(monkeypatch):
    rng = np.random.default_rng(0)
    zone = rng.integers(0, 600, 8000)
    district = zone % 6
    table = pd.DataFrame({"zone": zone.astype(str)})
    for name in "abcd":
        table[name] = np.where(rng.random(8000) < 0.4, district, rng.integers(0, 6, 8000)).astype(
            str
        )
    train, test = table[:4000], table[4000:]
    test = test[test["zone"].isin(train["zone"])]

    def loss():
        model = mdcrbm.RBM().fit(train)
        return np.mean([log_loss(model, test, name) for name in "abcd"])

    clustered = loss()
    monkeypatch.setattr("mdcrbm._fit.label_clusters.FEWEST_LABELS", 1000)
    truth = -(0.5 * np.log(0.5) + 0.5 * np.log(0.1))
    assert clustered - truth < 0.7 * (loss() - truth)


def test_sparse_zones_keep_their_neighbours_and_their_own_trips():
    rng, zones, rows = np.random.default_rng(0), 600, 5000
    origin = rng.integers(0, zones, rows)
    step = rng.integers(-10, 11, rows) * (rng.random(rows) > 0.25)
    table = pd.DataFrame({"origin": origin, "destination": (origin + step) % zones}).astype(str)
    with pytest.warns(mdcrbm.DataWarning, match="Give a map"):
        drawn = mdcrbm.RBM().fit(table.assign(blocks=abs(step))).sample(50_000, seed=0)
    apart = (drawn["origin"].astype(int) - drawn["destination"].astype(int)) % zones
    assert_share(step == 0, (apart == 0).mean())
    assert (np.minimum(apart, zones - apart) <= 15).mean() > 0.9  # 5% by chance


def test_idle_units_are_dropped_unless_their_number_was_asked_for(new_trips):
    trips = new_trips[["mode", "day"]]
    lean, whole = mdcrbm.RBM().fit(trips), mdcrbm.RBM(48).fit(trips)
    kept = lean.transform(trips).shape[1]
    assert 0 < kept < whole.transform(trips).shape[1] == 48
    assert f"{kept} latent units" in repr(lean)
    assert lean.n_parameters == (8 + 1) * kept + 8
    np.testing.assert_allclose(
        lean.predict_proba(trips, "mode"), whole.predict_proba(trips, "mode"), atol=0.003
    )


def test_calibration_keeps_the_mean_of_each_mode(city, monkeypatch):
    trips = city[["mode", "length", "duration", "age"]]
    real = trips.groupby("mode")

    def worst_error():
        drawn = mdcrbm.RBM(epochs=2).fit(trips).sample(10**6, seed=0)
        errors = (drawn.groupby("mode").mean() - real.mean()) / real.sem()
        return errors[real.size() >= 500].abs().max(axis=None)

    assert worst_error() < 1.2
    monkeypatch.setattr("mdcrbm._fit.balancing.MOST_MOMENTS", 0)
    assert worst_error() > 2


def test_columns_limits_the_model(new_trips):
    model = mdcrbm.RBM(epochs=1).fit(new_trips, columns=["length", "age"], target="mode")
    assert list(model.sample(2)) == ["length", "age", "mode"]


def test_shares_are_recovered_when_short_trips_lack_their_labels():
    truth = simulated_city(40_000, seed=3)
    short = truth["length"] < truth["length"].median()
    empty = np.random.default_rng(0).random(len(truth)) < np.where(short, 0.93, 0.67)
    table = truth.copy()
    table.loc[empty, ["mode", "purpose"]] = None
    model = mdcrbm.RBM().fit(table)

    def error(trips, column):
        shares = (t[column].value_counts(normalize=True) for t in (trips, truth))
        return abs(next(shares) - next(shares)).max()

    # The short half of the trips has 1,400 labels, which leaves a standard error of up to 0.007.
    for trips in (model.sample(200_000, seed=0), model.impute(table, seed=0)):
        assert error(trips, "mode") < 3 * 0.007
        assert error(trips, "purpose") < 3 * 0.007
    assert error(table.dropna(), "mode") > 0.06
    assert error(table.dropna(), "purpose") > 0.035


def test_a_wide_table_is_not_copied():
    # Each of 300 households repeats one row of 40 unrelated columns, which a model can memorise.
    rng = np.random.default_rng(0)
    seen, unseen = rng.integers(0, 3, (2, 300, 40))
    table = pd.DataFrame(seen.repeat(10, axis=0).astype(str)).add_prefix("q")
    model = mdcrbm.RBM().fit(table.assign(hh=table.index // 10), group="hh")
    drawn = model.sample(2000, seed=0).to_numpy().astype(int)
    near, far = ((drawn[:, None] != rows).sum(axis=2).min(axis=1) for rows in (seen, unseen))
    assert near.min() > 8
    assert np.mean((near < far) + (near == far) / 2) < 0.58
    assert model._fitted.notes.mixing["recall"] <= MOST_RECALL


def test_chains_that_cannot_leave_their_rows_are_heated():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (60, 40)).astype(str))
    model = mdcrbm.RBM(penalty=0, validation=0, links=False).fit(table.add_prefix("q"))
    mixing = model._fitted.notes.mixing
    assert mixing["heat"] < 1
    assert mixing["recall"] <= MOST_RECALL


@pytest.mark.parametrize(
    "columns",
    [
        {"mode": ["car", None, "bus", None] * 2, "km": [None, 2.5, None, 4, None, 1, None, 9]},
        {"km": [1.5, 2.5, 4.0]},
        {"mode": ["car"], "km": [2.0]},
    ],
)
def test_tiny_tables_give_a_model(columns):
    table = pd.DataFrame(columns)
    drawn = mdcrbm.RBM().fit(table).sample(200, seed=0)
    assert drawn.notna().all().all()
    assert drawn["km"].between(table["km"].min(), table["km"].max()).all()


def test_nothing_to_learn_from_is_a_plain_message(new_trips):
    with pytest.raises(mdcrbm.InputError, match="no rows"):
        mdcrbm.RBM().fit(new_trips[:0])
    with pytest.raises(mdcrbm.InputError, match="No column is left to model: 'x' is empty"):
        mdcrbm.RBM().fit(pd.DataFrame({"x": [None, None]}))


@pytest.mark.parametrize("argument", ["weight", "group", "columns", "target", "schema"])
def test_a_mistyped_name_gets_the_nearest(new_trips, argument):
    settings = {"schema": {"lenght": mdcrbm.Real()}} if argument == "schema" else {}
    arguments = {} if settings else {argument: "lenght"}
    with pytest.raises(mdcrbm.InputError, match=f"{argument}: .*'lenght'. Did you mean 'length'"):
        mdcrbm.RBM(**settings).fit(new_trips, **arguments)


@pytest.mark.parametrize("rate", [20, 1e3, 1e8])
def test_a_rate_far_too_high_stops_and_leaves_nothing_to_save(new_trips, tmp_path, rate):
    model = mdcrbm.RBM(learning_rate=rate)
    with pytest.raises(mdcrbm.TrainingError, match="Lower learning_rate"):
        model.fit(new_trips)
    with pytest.raises(mdcrbm.NotFittedError):
        model.save(tmp_path / "model.safetensors")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden": 0},
        {"hidden": 10**6},
        {"epochs": 2.5},
        {"batch_size": "big"},
        {"learning_rate": float("nan")},
        {"penalty": -1},
        {"validation": 1},
        {"seed": -1},
        {"threads": 0},
    ],
)
def test_impossible_settings_are_named(setting):
    with pytest.raises(mdcrbm.InputError, match=f"^{next(iter(setting))} must be"):
        mdcrbm.RBM(**setting)


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (None, False)])
def test_the_progress_bar_stays_out_of_logs(new_trips, capsys, progress, shown):
    mdcrbm.RBM(epochs=2, progress=progress).fit(new_trips)
    assert ("2/2" in capsys.readouterr().err) == shown
