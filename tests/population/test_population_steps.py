"""How a step gets its inputs, and how it is corrected by what it draws."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mdcrbm._population.features import Shape
from mdcrbm._population.gaps import gap_lifts
from mdcrbm._population.lifts import Misses, Yardstick

COIN = Shape.of_labels(2)
ROWS = 8000


def test_a_weak_input_is_chosen_and_copies_of_a_strong_one_are_not():
    rng = np.random.default_rng(0)
    strong, weak, idle = rng.integers(2, size=(3, ROWS), dtype=np.uint16)
    chosen = (rng.random(ROWS) < 0.1 + 0.6 * strong + 0.1 * weak).astype(np.uint16)
    even = np.full((ROWS, 2), 0.5, np.float32)
    misses = Misses(chosen, COIN, even, np.ones(ROWS), np.arange(ROWS))
    boards = np.array([strong, strong, idle, strong, weak])
    first, *rest = misses.telling(boards, dict.fromkeys(range(5), COIN))
    assert first in (0, 1, 3)
    assert rest == [4]


def test_a_yardstick_corrects_a_miss_and_leaves_chance_alone():
    rng, weights = np.random.default_rng(0), np.ones(ROWS)
    boards = rng.integers(2, size=(2, ROWS), dtype=np.uint16)

    def choices(slope):
        return (rng.random(ROWS) < 0.2 + slope * boards[1]).astype(np.uint16)

    yardstick = Yardstick(boards, {0: COIN, 1: COIN}, choices(0.4), COIN, weights)
    yardstick.correct(boards, choices(0.4), weights)
    assert not yardstick.lifts
    yardstick.correct(boards, choices(0.2), weights)
    odds = np.divide(*yardstick.lifts[1].table.T[::-1])
    assert odds[0] == pytest.approx(1, abs=0.1)
    assert odds[1] > 2  # 0.6 against 0.4 is 2.25


def test_a_rare_choice_that_was_not_drawn_is_not_made_common():
    boards, weights = np.zeros((1, ROWS), np.uint16), np.ones(ROWS)
    yardstick = Yardstick(
        boards, {0: COIN}, (np.arange(ROWS) < 40).astype(np.uint16), COIN, weights
    )
    yardstick.correct(boards, np.zeros(ROWS, np.uint16), weights)
    assert 1 < yardstick.lifts[0].table.max() <= 2


def test_a_gap_table_finds_a_ridge_that_only_partners_have():
    rng, ages = np.random.default_rng(0), Shape.of_labels(60)._replace(magnitudes=np.arange(60.0))
    head, stranger = rng.integers(60, size=(2, ROWS), dtype=np.uint16)
    partner = rng.integers(2, size=ROWS, dtype=np.uint16)
    chosen = np.where(partner & (rng.random(ROWS) < 0.5), head, stranger)
    chances = np.full((ROWS, 60), 1 / 60, np.float32)
    rows = chosen, ages, chances, np.ones(ROWS), np.arange(ROWS)
    (lift,) = gap_lifts(np.array([head, partner]), {0: ages, 1: COIN}, *rows)
    assert lift.slots == (1, 0)
    alike = chances[np.arange(ROWS), head]
    assert alike[partner == 1].mean() == pytest.approx(0.5 + 0.5 / 60, abs=0.04)
    assert alike[partner == 0].mean() == pytest.approx(1 / 60, abs=0.008)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mdcrbm.DataWarning")
def test_real_households_share_trips_as_often_as_they_do(quick):
    folder = Path(os.environ.get("MDCRBM_DATA", "")) / "diaries"
    if not folder.is_dir():
        pytest.skip("needs MDCRBM_DATA")
    names = "households", "persons", "trips"
    tables = [
        pd.read_parquet(folder / f"nhts_2022_{n}.parquet").drop(columns="weight") for n in names
    ]
    tables = [table[table.household.isin(tables[0].household[:2500])] for table in tables]
    real, drawn = (
        trips.duplicated(["household", "departure", "arrival"], keep=False).mean()
        for trips in (tables[2], quick(*tables).sample_days(*tables[:2], seed=1))
    )
    assert drawn == pytest.approx(real, abs=0.04)  # its standard error is 0.013
