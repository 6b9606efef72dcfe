"""Rules for impossible combinations."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm

RULES = [{"mode": "driver", "age": {"below": 17}}, {"mode": ["driver"], "district": "old town"}]


@pytest.fixture(scope="module")
def trips():
    rng = np.random.default_rng(0)
    age, zone = rng.uniform(5, 80, 1500).round(1), rng.integers(1, 9, 1500)
    drives = (age >= 17) & (zone > 2) & (rng.random(1500) < 0.7)
    return pd.DataFrame(
        {
            "mode": np.where(drives, "driver", rng.choice(["walk", "bus"], 1500)),
            "age": age,
            "zone": zone,
            "district": np.where(zone <= 2, "old town", "suburb"),
        }
    )


@pytest.fixture(scope="module")
def ruled(trips, tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "model.safetensors"
    mdcrbm.RBM(rules=RULES).fit(trips).save(path)
    return mdcrbm.load(path)


def breaking(trips):
    return ((trips["mode"] == "driver") & ((trips["age"] < 17) | (trips["zone"] <= 2))).sum()


def test_what_a_plain_model_samples_a_rule_prevents(trips, ruled):
    assert breaking(mdcrbm.RBM().fit(trips).sample(50_000, seed=0)) > 0
    assert breaking(ruled.sample(50_000, seed=0)) == 0
    assert breaking(ruled.sample(5000, given={"mode": "driver"}, seed=0)) == 0
    assert breaking(ruled.impute(trips.assign(mode=None), draws=10, seed=0)) == 0


def test_a_loaded_model_keeps_its_rules_when_refitted(trips, ruled):
    with pytest.raises(mdcrbm.InputError, match="break the rule"):
        ruled.fit(trips.assign(age=trips["age"] - 5))


def test_a_forbidden_value_has_no_probability(ruled):
    query = pd.DataFrame({"age": [16.9, 17.0, 40], "district": ["suburb", "suburb", "old town"]})
    probabilities = ruled.predict_proba(query, "mode")
    assert (probabilities["driver"] > 0).tolist() == [False, True, False]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    driver = pd.DataFrame({"mode": ["driver"]})
    assert ruled.predict(driver, "age", quantiles=1e-6).iloc[0, 1] >= 17
    assert ruled.predict_proba(driver, "district")["old town"][0] == 0


def test_a_query_that_breaks_a_rule_is_an_error(ruled):
    with pytest.raises(mdcrbm.InputError, match="never mode = 'driver' with age below 17"):
        ruled.sample(1, given={"mode": "driver", "age": 12})


def test_training_rows_that_break_a_rule_are_counted(trips):
    count = ((trips["mode"] == "driver") & (trips["age"] <= 20)).sum()
    with pytest.raises(mdcrbm.InputError, match=rf"^{count} training row\(s\) break the rule"):
        mdcrbm.RBM(rules=[{"mode": "driver", "age": {"at_most": 20}}]).fit(trips)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"mode": "driver"}, "names two columns"),
        ({"mode": "driver", "aeg": 5}, "Did you mean 'age'"),
        ({"mode": "drivr", "age": 5}, "Did you mean 'driver'"),
        ({"mode": "driver", "age": {"belwo": 5}}, "Did you mean 'below'"),
        ({"mode": {"below": 5}, "age": 5}, "holds labels"),
    ],
)
def test_mistakes_are_named(trips, rule, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        mdcrbm.RBM(rules=[rule]).fit(trips)


@pytest.mark.parametrize("studied", [200_000, 400])
def test_rows_that_break_a_rule_can_be_dropped(trips, studied, monkeypatch):
    monkeypatch.setattr("mdcrbm._fit.passes.STUDIED_ROWS", studied)
    weights = np.random.default_rng(0).uniform(1, 3, len(trips))
    broken = (trips["mode"] == "driver") & (trips["age"] <= 30)
    model = mdcrbm.RBM(rules=[{"mode": "driver", "age": {"at_most": 30}}], epochs=5)
    with pytest.warns(mdcrbm.DataWarning, match=rf"^{broken.sum()} training row.*were dropped"):
        model.fit(trips.assign(w=weights), weight="w", broken="drop")
    assert model.total_weight == pytest.approx(weights[~broken].sum())
    drawn = model.sample(20_000, seed=0)
    assert drawn["age"][drawn["mode"] == "driver"].min() > 30
