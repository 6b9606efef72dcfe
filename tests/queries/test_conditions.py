"""Ranges and sets in a condition, held to a large free sample that is filtered by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mdcrbm


@pytest.fixture(scope="module")
def fitted():
    rng, rows = np.random.default_rng(0), 5000
    mode = rng.choice(["walk", "bus", "rail", "car"], rows)
    start = np.where(
        rng.random(rows) < 0.3 + 0.4 * (mode == "rail"),
        rng.normal(480, 60, rows),
        rng.uniform(0, 1440, rows),
    ).astype(int)
    minutes = rng.gamma(3, np.where(mode == "walk", 4, 10)).astype(int) + 1
    table = pd.DataFrame(
        {"mode": mode, "minutes": minutes, "cars": rng.poisson(0.5 + (mode == "car")).clip(max=3)}
    )
    for name, times in [("departure", start), ("arrival", start + minutes)]:
        table[name] = [f"{time // 60 % 24:02}:{time % 60:02}" for time in times]
    table["fare"] = np.where(np.isin(mode, ["bus", "rail"]), rng.gamma(4, 0.6, rows).round(2), 0)
    model = mdcrbm.RBM().fit(table)
    return model, model.sample(200_000, seed=1)


@pytest.mark.parametrize(
    ("given", "test"),
    [
        (
            {"departure": {"at_least": "07:00", "below": "09:00"}, "mode": ["bus", "rail"]},
            "'07:00' <= departure < '09:00' and mode in ['bus', 'rail']",
        ),
        (
            {"departure": {"at_least": "22:00", "at_most": "02:00"}},
            "departure >= '22:00' or departure <= '02:00'",
        ),
        (
            {"arrival": {"above": "08:00", "below": "08:30"}, "cars": 1},
            "'08:00' < arrival < '08:30' and cars == 1",
        ),
        ({"fare": {"below": 2}, "cars": {0, 2}}, "fare < 2 and cars in [0, 2]"),
        ({"fare": {"at_least": 2.51, "at_most": 2.53}}, "2.51 <= fare <= 2.53"),
    ],
)
def test_a_condition_gives_the_rows_that_meet_it(fitted, given, test):
    model, free = fitted
    drawn, matching = model.sample(1500, given=given, seed=0), free.query(test)
    assert len(drawn.query(test)) == 1500
    counts = pd.concat([drawn["mode"].value_counts(), matching["mode"].value_counts()], axis=1)
    assert stats.chi2_contingency(counts.fillna(0)).pvalue > 1e-4
    assert stats.ks_2samp(drawn["minutes"], matching["minutes"]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"minutes": {"above": 10**6}}, "The condition: no trip that the model knows"),
        ({"minutes": {"above": 30, "below": 20}}, "no value of 'minutes'"),
        ({"mode": []}, "is empty"),
        ({"mode": ["bus", "tram"]}, "never saw the label 'tram'"),
        ({"mode": {"below": 3}}, "holds labels"),
    ],
)
def test_a_condition_that_cannot_be_met_is_an_error(fitted, given, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        fitted[0].sample(3, given=given)


@pytest.fixture(scope="module")
def stamped():
    rng, rows = np.random.default_rng(0), 1500
    start = pd.Timestamp("2024-03-04") + pd.to_timedelta(rng.integers(0, 28 * 1440, rows), "min")
    table = pd.DataFrame({"mode": rng.choice(["walk", "bus"], rows), "start": start})
    return table.assign(end=start + pd.to_timedelta(rng.integers(5, 40, rows), "min"))


@pytest.fixture(scope="module")
def weekly(stamped):
    return mdcrbm.RBM(hidden=4, epochs=2, schema={"start": mdcrbm.Cyclic(168, bins=84)}).fit(
        stamped
    )


@pytest.mark.parametrize("name", ["start", "end"])
def test_a_range_of_timestamps_may_lie_in_any_week(weekly, name):
    def draw(**bounds):
        return weekly.sample(300, given={name: bounds}, seed=0)[name].dt

    tuesday = draw(at_least="2025-01-07 07:00", below="2025-01-07 09:00")
    assert (set(tuesday.day_of_week), set(tuesday.hour)) == ({1}, {7, 8})
    assert draw(at_least="2024-03-01", below="2024-04-01").day_of_week.nunique() == 7
    with pytest.raises(mdcrbm.InputError, match="needs both its ends"):
        draw(at_least="2025-01-07")
    with pytest.raises(mdcrbm.InputError, match=r"fit it as Cyclic\(24\)"):
        draw(at_least="07:00", below="09:00")


def test_timestamps_of_one_day_take_times_of_day(stamped):
    daily = {"start": mdcrbm.Cyclic(24), "end": mdcrbm.Cyclic(24)}
    model = mdcrbm.RBM(hidden=4, epochs=2, schema=daily).fit(stamped)
    for name in daily:
        drawn = model.sample(300, given={name: {"at_least": "22:00", "below": "26:00"}}, seed=0)
        assert set(drawn[name].dt.hour) == {22, 23, 0, 1}


def test_totals_by_time_of_day_count_every_day_of_the_week(weekly):
    drawn = weekly.calibrate({"start": {"06:00-12:00": 0.4}}).sample(20_000, seed=0)["start"].dt
    assert drawn.hour.between(6, 11).mean() == pytest.approx(0.4, abs=0.015)
    before = weekly.sample(20_000, seed=0)["start"].dt
    shares = [day.hour.between(6, 11).groupby(day.day_of_week).mean() for day in (before, drawn)]
    assert (shares[1] / shares[0]).min() > 1.3
