"""The simulated city behaves as its rules say."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mdcrbm.datasets import DISTRICTS, MODES, PURPOSES, simulated_city
from reference import assert_share


def test_it_has_the_shape_of_the_montreal_survey(city):
    labels = city[["mode", "purpose", "origin", "destination", "day"]].nunique()
    assert labels.tolist() == [6, 9, 35, 35, 2]
    assert city.notna().all().all()
    assert city[["departure", "arrival"]].stack().between(0, 24, inclusive="left").all()


def test_it_repeats_at_any_size_and_in_any_kind():
    pd.testing.assert_frame_equal(simulated_city(7, seed=3), simulated_city(7, seed=3))
    assert not simulated_city(7, seed=3).equals(simulated_city(7, seed=4))
    assert len(simulated_city(0)) == 0
    assert isinstance(simulated_city(1, kind="polars"), pl.DataFrame)


def test_purposes_have_their_shares_and_peaks(city):
    weekdays = city[city["day"] == "weekday"]
    for name, purpose in PURPOSES.items():
        chosen = weekdays["purpose"] == name
        assert_share(chosen, purpose.weekday_share)
        early = (purpose.peak - weekdays["departure"][chosen]) % 24 < 12
        assert_share(early, 0.5)


def test_modes_have_their_speeds(city):
    for name, trips in city.groupby("mode"):
        moving = 60 * trips["length"] / (trips["duration"] - MODES[name].wait)
        assert moving.median() == pytest.approx(MODES[name].speed, rel=0.05)


def test_destinations_lose_their_pull_with_distance(city):
    rows, columns = (
        np.divmod(pd.Index(DISTRICTS).get_indexer(city[end]), 7)
        for end in ("origin", "destination")
    )
    apart = pd.Series(np.hypot(*np.subtract(rows, columns))).groupby(city["purpose"]).mean()
    assert apart["meal"] < apart["shopping"] < apart["leisure"] < apart["home"] < apart["work"]
