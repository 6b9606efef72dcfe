"""The benchmarks' scores, against tables worked by hand and against an outside scorecard."""

import importlib
import math

import numpy as np
import pandas as pd
import pytest

import mdcrbm
import questions
import scoring


def test_distances_of_a_table_worked_by_hand():
    real = pd.DataFrame({"a": list("xxyy"), "b": list("ppqq")})
    scores = scoring.score(real, real, real.assign(b=list("pqpq")))
    # Shares of (1/2, 0, 0, 1/2) against 1/4 each: every cell is off by its mean.
    assert (scores["tv1"], scores["tv2"], scores["srmse2"]) == (0, 0.5, 1)
    assert scores["copies"] == 0.5
    assert "tv3" not in scores


def test_a_pair_is_impossible_only_if_chance_would_often_give_it():
    real = pd.DataFrame({"a": list("xxyy"), "b": list("ppqq")})
    mixed = real.assign(b=list("pqqq"))
    assert scoring.impossible(pd.concat([real] * 20), mixed) == 0.25
    assert scoring.impossible(pd.concat([real] * 19), mixed) == 0


def test_copies_and_near_copies_are_told_from_new_rows(city):
    train, test, fresh = (city[i : i + 1000] for i in (0, 1000, 2000))
    blurred = train.assign(length=train["length"] + 0.001)
    assert (scoring.copies(train, train), scoring.copies(train, blurred)) == (1, 0)
    assert scoring.closer(train, test, blurred) > 0.95
    assert scoring.closer(train, test, fresh) == pytest.approx(0.5, abs=5 * math.sqrt(0.5 / 1000))


def test_tails_count_values_beyond_the_training_range():
    train = pd.DataFrame({"km": np.arange(10_001.0)})
    assert scoring.tails(train, pd.DataFrame({"km": [5, 50, 500, 9999]})) == 0.5


def test_log_loss_matches_columns_by_label():
    test = pd.DataFrame({"cars": [0, 1, 7]})
    stated = pd.DataFrame({1: [0.5, 0.25, 0.5], 0: [0.5, 0.75, 0.5]})
    expected = -np.log([0.5, 0.25, 1e-9]).mean()
    assert scoring.log_loss(test, "cars", stated) == pytest.approx(expected)


@pytest.fixture(scope="module")
def outside(data_folder):
    """Its scores of tables and of answers."""
    if not (data_folder.parent / "scorecard.py").exists():
        pytest.skip("there is no scorecard beside the real data")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(data_folder.parent)
        patch.setattr("sys.dont_write_bytecode", True)
        return [importlib.import_module(name) for name in ("scorecard", "scorecard_queries")]


@pytest.fixture(scope="module")
def survey(outside):
    """Training rows, test rows, and a rough model."""
    names = ["drvr_flg", "trippurp", "whytrp1s", "numontrp", "dweltime", "trpmiles", "household"]
    train, test = (table[names][:2000] for table in outside[0].load("nhts"))
    return train, test, mdcrbm.RBM(4, epochs=2, links=False).fit(train, group="household")


def test_scores_agree_with_the_outside_scorecard(outside, survey):
    (card, _), (train, test, model) = outside, survey
    many = model.sample(scoring.ROWS_FOR_FLAWS, seed=0)
    drawn = pd.concat([train[:200], many[200 : len(train)]])[many.columns]
    ours = scoring.score(train, test, drawn, "household") | {
        "detection": scoring.detection(test, drawn, "household"),
        "flaws": scoring.flaws(train, test, many, "household"),
    }
    theirs = card.score(train, test, drawn) | {
        "flaws": card.flaws(train, test, many),
        "impossible": card.impossible(train, drawn),
    }
    assert min(theirs.values()) > 0
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs)


def test_floors_agree_with_the_outside_scorecard(outside, survey):
    train, test, _ = survey
    ours, theirs = scoring.floors(train, test, "household"), outside[0].floors(train, test)
    for name in ("tv1", "tv2", "tv3"):
        assert ours[name] == pytest.approx(theirs[name], abs=5 * 0.3 / math.sqrt(5 * len(train)))
    assert (ours["copies"], ours["tails"]) == pytest.approx((theirs["copies"], theirs["tails"]))


def test_questions_and_answers_agree_with_the_outside_scorecard(outside, survey):
    (_, card), (train, test, model) = outside, survey
    chosen = questions.choose(train.drop(columns="household"))
    assert chosen == list(card.questions(train, 0))
    question, own = chosen[0], model.sample(500, seed=0)
    assert questions.rival_loss(train, test, "household", question) == pytest.approx(
        card.trees_loss(train, test, *question[1:])
    )
    ours = questions.answer(model, test, own, question)
    assert list(ours.values()) == pytest.approx(card.answer(model, test, own, *question[1:]), 1e-4)
