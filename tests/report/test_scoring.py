"""Scores of synthetic tables, against tables worked by hand and against an outside scorecard."""

import math
import runpy

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mdcrbm
from mdcrbm._report import floors, log_loss, score


def test_distances_of_a_table_worked_by_hand():
    real = pd.DataFrame({"a": list("xxyy"), "b": list("ppqq")})
    scores = score(real, real, real.assign(b=list("pqpq")))
    # Shares of (1/2, 0, 0, 1/2) against 1/4 each: every cell is off by its mean.
    assert (scores["tv1"], scores["tv2"], scores["srmse2"]) == (0, 0.5, 1)
    assert scores["copies"] == 0.5
    assert "tv3" not in scores


def test_a_weight_equals_repeated_rows(city, new_trips):
    train, synthetic = city[:500].assign(w=1), city[500:1500]
    counts = 1 + new_trips.index % 3
    weighted = score(train, new_trips.assign(w=counts), synthetic, weight="w")
    repeated = score(
        train.drop(columns="w"), new_trips.loc[new_trips.index.repeat(counts)], synthetic
    )
    for name in ("tv1", "tv3", "srmse2"):
        assert weighted[name] == pytest.approx(repeated[name])


def test_copies_and_near_copies_are_told_from_new_rows(city):
    train, test, fresh = (pl.from_pandas(city[i : i + 1000]) for i in (0, 1000, 2000))
    assert score(train, test, train)["copies"] == 1
    blurred = score(train, test, train.with_columns(pl.col("length") + 0.001))
    assert blurred["copies"] == 0
    assert blurred["closer"] > 0.95
    assert score(train, test, fresh)["closer"] == pytest.approx(0.5, abs=5 * math.sqrt(0.5 / 1000))


def test_tails_count_values_beyond_the_training_range():
    train = pd.DataFrame({"km": np.arange(10_001.0)})
    assert score(train, train, pd.DataFrame({"km": [5, 50, 500, 9999]}))["tails"] == 0.5


def test_log_loss_matches_columns_by_label():
    test = pd.DataFrame({"cars": [0, 1, 7]})
    stated = pd.DataFrame({1: [0.5, 0.25, 0.5], 0: [0.5, 0.75, 0.5]})
    assert log_loss(test, "cars", stated) == pytest.approx(-np.log([0.5, 0.25, 1e-9]).mean())


def test_an_absent_column_is_named(new_trips):
    with pytest.raises(mdcrbm.InputError, match="synthetic: there is no column 'age'"):
        score(new_trips, new_trips, new_trips.drop(columns="age"))


def test_scores_agree_with_the_outside_scorecard(data_folder):
    pytest.importorskip("lightgbm")
    pytest.importorskip("sklearn")
    if not (path := data_folder.parent / "scorecard.py").exists():
        pytest.skip("there is no scorecard beside the real data")
    card = runpy.run_path(str(path))
    train, test = card["load"]("montreal")
    model = mdcrbm.RBM(16, epochs=3).fit(train)
    synthetic = model.sample(len(train), seed=0)
    synthetic[:1500] = train[:1500]
    for ours, theirs in [
        (score(train, test, synthetic), card["score"](train, test, synthetic)),
        (floors(train, test), card["floors"](train, test)),
    ]:
        redrawn = theirs["closer"] == 0.5
        for name in ("tv1", "tv2", "tv3"):
            noise = 5 * 0.3 / math.sqrt(5 * len(train)) if redrawn else 1e-12
            assert ours[name] == pytest.approx(theirs[name], abs=noise)
        assert ours["closer"] == pytest.approx(theirs["closer"], abs=5 * math.sqrt(0.5 / 4000))
        assert (ours["copies"], ours["tails"]) == pytest.approx((theirs["copies"], theirs["tails"]))
    stated = model.predict_proba(test, "mode", unseen="missing")
    assert log_loss(test, "mode", stated) == pytest.approx(card["log_loss"](test, stated), rel=1e-5)
