"""A label that stays far below a number's tail is not drawn in it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdcrbm

ROWS = 6000


@pytest.fixture(scope="module")
def trips():
    rng = np.random.default_rng(0)
    mode = rng.choice(3, ROWS, p=[0.1, 0.87, 0.03])
    km = rng.lognormal(np.take([-0.3, 2, 7], mode), np.take([0.6, 1.2, 0.4], mode)).round(1)
    return pd.DataFrame(
        {"mode": np.take(["walk", "car", "air"], mode), "km": km, "day": rng.choice([*"ab"], ROWS)}
    )


@pytest.fixture(scope="module")
def model(trips):
    return mdcrbm.RBM(16).fit(trips)


def walked(table):
    return table["km"][table["mode"] == "walk"]


def test_no_walk_is_as_long_as_a_flight(trips, model):
    assert "km is never above 10 where mode is walk" in model.ties
    assert not [tie for tie in model.ties if "day" in tie]
    real = walked(trips)
    for given in (None, {"mode": "walk"}):
        drawn = walked(model.sample(300_000, given=given, seed=0))
        assert drawn.max() <= 10
        assert drawn.mean() == pytest.approx(real.mean(), abs=3 * real.sem())


def test_a_freed_column_has_no_ceiling(trips):
    model = mdcrbm.RBM(16, links={"km": False}).fit(trips)
    assert not model.ties
    assert walked(model.sample(300_000, seed=0)).max() > 100


def test_a_row_above_its_ceiling_is_answered(model):
    given = pd.DataFrame({"mode": ["walk"], "km": [900.0]})
    assert model.sample(given=given, seed=0)["km"].tolist() == [900]
    assert model.predict_proba(given, "day").to_numpy().sum() == pytest.approx(1)
    far = model.sample(20, given={"mode": "walk", "km": {"at_least": 20}}, seed=0)
    assert far["km"].min() >= 20


def test_a_stored_ceiling_still_binds():
    model = mdcrbm.load(Path(__file__).parents[1] / "stored" / "version_2_ceiling.safetensors")
    assert walked(model.sample(300_000, seed=0)).max() <= 10
