"""A column's values decide its type, in any language."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from inspecting import kinds
from large import shrink
from mdcrbm import Categorical, Count, Cyclic, Real

ROWS = 3000
QUICK = {"hidden": 4, "epochs": 1}


def minutes_of_day(rng):
    peaks = rng.normal(rng.choice([480, 780, 1050], ROWS, p=[0.4, 0.15, 0.45]), 110)
    step = rng.choice([5, 15, 30], ROWS)
    return (np.rint(peaks / step) * step).astype(int) % 1440


def hhmm(minutes):
    return minutes // 60 * 100 + minutes % 60


def drawn_from(rng, values, spread=1):
    sizes = rng.lognormal(0, spread, len(values))
    return rng.choice(values, ROWS, p=sizes / sizes.sum())


def within_districts(districts, zones):
    return [100 * d + z for d in range(1, districts + 1) for z in range(1, zones + 1)]


CASES = {
    "zones": (lambda r: drawn_from(r, np.arange(1, 375)), Categorical()),
    "equal zones": (lambda r: r.integers(1, 375, ROWS), Categorical()),
    "zones with gaps": (lambda r: r.choice(1000 + r.permutation(250)[:200], ROWS), Categorical()),
    "zones in districts": (lambda r: drawn_from(r, within_districts(22, 12), 0), Categorical()),
    "tracts": (lambda r: drawn_from(r, r.integers(6037 * 10**6, 6038 * 10**6, 300)), Categorical()),
    "metres": (lambda r: r.lognormal(8, 1, ROWS).astype(int), Real()),
    "metres there and back": (lambda r: r.lognormal(8, 1, 1500).astype(int).repeat(2), Real()),
    "metres from miles": (lambda r: np.rint(1609.34 * np.ceil(r.gamma(1, 9, ROWS))), Real()),
    "rounded minutes": (lambda r: 5 * np.ceil(r.gamma(1.5, 5, ROWS)).astype(int), Real()),
    "ages": (lambda r: r.integers(18, 80, 600).repeat(5), Real()),
    "incomes": (lambda r: r.lognormal(10, 0.6, 600).round(-3).repeat(5), Real()),
    "rents": (lambda r: r.normal(800, 200, ROWS).astype(int), Real()),
    "speeds": (lambda r: r.normal(13, 3, ROWS).round(1), Real()),
    "cars": (lambda r: r.poisson(1, ROWS), Count()),
    "HHMM": (lambda r: hhmm(minutes_of_day(r)), Cyclic(2400)),
    "any HHMM": (lambda r: hhmm(r.integers(0, 1440, ROWS)), Cyclic(2400)),
    "0730": (lambda r: [f"{t:04}" for t in hhmm(minutes_of_day(r))], Cyclic(2400)),
    "HH.MM": (lambda r: hhmm(minutes_of_day(r)) / 100, Cyclic(24, written="HH.MM")),
    "minutes": (minutes_of_day, Cyclic(1440)),
    "hours": (lambda r: minutes_of_day(r) / 60, Cyclic(24)),
    "whole hours": (lambda r: minutes_of_day(r) // 60, Cyclic(24)),
    "dates": (lambda r: 20231101 + r.integers(0, 30, ROWS), Real(written="YYYYMMDD")),
    "a word among times": (
        lambda r: ["k.A.", *(f"{t // 60}:{t % 60:02}" for t in minutes_of_day(r))],
        Cyclic(24, missing="k.A."),
    ),
    "a word among zones": (
        lambda r: ["extern", *drawn_from(r, np.arange(1, 375)).astype(str)],
        Categorical(),
    ),
    "a top class": (lambda r: r.choice(["0", "1", "2", "3+"], ROWS), Categorical()),
}


@pytest.mark.parametrize("case", CASES)
def test_type_without_a_name(case):
    make, expected = CASES[case]
    for seed in range(10):
        assert kinds({"c1": make(np.random.default_rng(seed))})["c1"] == expected, seed


@pytest.mark.parametrize(
    "name", ["codsegorigen", "codsegproposito", "dest_lsoa", "PUMA", "from_node"]
)
def test_round_zone_numbers_are_settled_by_their_name(name):
    zones = 100 * np.random.default_rng(0).integers(1, 60, ROWS)
    assert kinds({name: zones})[name] == Categorical()


def test_all_columns_of_zones_share_their_labels():
    rng = np.random.default_rng(0)
    zones = drawn_from(rng, np.arange(1, 121))
    table = pd.DataFrame({"a": zones, "ages": rng.integers(1, 100, ROWS)})
    for name in "bcd":
        table[name] = np.where(rng.random(ROWS) < 0.3, zones, rng.permutation(zones))
    table.loc[0, "d"] = 121
    with pytest.warns(mdcrbm.DataWarning, match="does not tell where its 119 zones lie"):
        model = mdcrbm.RBM(**QUICK).fit(table)
    assert [model.schema[name].same_labels_as for name in "bcd"] == ["a"] * 3
    assert model.schema["ages"] == Real()
    with pytest.warns(mdcrbm.DataWarning, match="Few rows support b"):
        assert len(model.sample(5, given={"b": 121}, seed=0)) == 5


@pytest.mark.parametrize("cell", ["-", "?", "refused", "verweigert", "<0.1", "inf"])
@pytest.mark.parametrize("large", [False, True])
def test_a_word_leaves_a_distance_a_number(cell, large, tmp_path, monkeypatch):
    shrink(monkeypatch)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"km": rng.gamma(2, 2, ROWS if large else 1500).round(2).astype(object)})
    table.loc[7, "km"] = cell
    table.to_csv(tmp_path / "trips.csv", index=False)
    with pytest.warns(mdcrbm.DataWarning) as caught:
        model = mdcrbm.RBM(**QUICK).fit(tmp_path / "trips.csv")
    assert f"{cell!r} in 'km'" in str(caught[0].message)
    assert model.sample(5000, seed=0)["km"].mean() == pytest.approx(4, rel=0.1)


def test_an_infinite_number_counts_as_empty():
    table = pd.DataFrame({"km": [np.inf, *np.random.default_rng(0).gamma(2, 2, 300)]})
    with pytest.warns(mdcrbm.DataWarning, match="'inf' in 'km'"):
        model = mdcrbm.RBM(**QUICK).fit(table)
    assert np.isfinite(model.impute(table, seed=0)["km"]).all()


@pytest.mark.parametrize("divisor", [1, 100])
def test_times_as_one_number_are_sampled_as_times(divisor, tmp_path):
    rng = np.random.default_rng(0)
    start = minutes_of_day(rng).clip(240, 1300)
    end = start + rng.integers(5, 60, ROWS)
    table = pd.DataFrame({"Abfahrt": hhmm(start) / divisor, "c2": hhmm(end) / divisor})
    mdcrbm.RBM(**QUICK).fit(table).save(tmp_path / "model.safetensors")
    model = mdcrbm.load(tmp_path / "model.safetensors")
    drawn = (divisor * model.sample(5000, seed=0)).round()
    assert (drawn % 100 < 60).all(axis=None)
    assert (drawn["c2"] > drawn["Abfahrt"]).all()
    for time in (730 / divisor, "07:30"):
        ends = (divisor * model.sample(200, given={"Abfahrt": time}, seed=0)["c2"]).round()
        assert ends.between(735, 830).all()


def test_dates_as_one_number_are_sampled_as_dates(tmp_path):
    days = pd.Timestamp("2023-10-20") + pd.to_timedelta(np.arange(ROWS) % 90, "D")
    table = pd.DataFrame({"Datum": days.strftime("%Y%m%d").astype(int), "x": np.arange(ROWS) % 2})
    table.to_csv(tmp_path / "trips.csv", index=False)
    for source in (table, tmp_path / "trips.csv"):
        model = mdcrbm.RBM(**QUICK).fit(source)
        drawn = model.sample(2000, seed=0)["Datum"]
        assert drawn.dtype == np.int64
        assert drawn.isin(table["Datum"]).all()
    assert model.impute(table, seed=0).equals(table)
    assert model.predict(table[:1], "Datum").iloc[0, 0] in set(table["Datum"])
    with pytest.raises(mdcrbm.InputError, match="dates such as 20231104, but holds '20231194'"):
        model.sample(1, given={"Datum": 20231194})


def test_a_delay_has_no_codes_and_an_income_has_five():
    rng = np.random.default_rng(0)
    codes = [-9, -8, -3, -2, -1]
    coded = rng.random(ROWS) < 0.2
    table = pd.DataFrame(
        {
            "c1": rng.integers(-2, 6, ROWS),
            "c2": np.where(coded, rng.choice(codes, ROWS), rng.lognormal(10, 0.5, ROWS).round()),
        }
    )
    model = mdcrbm.RBM(**QUICK).fit(table)
    assert model.schema == {"c1": Real(), "c2": Real(not_applicable=codes)}
    means = [model.predict(pd.DataFrame(index=[0]), name).iloc[0, 0] for name in table]
    assert means == pytest.approx([table["c1"].mean(), table["c2"][~coded].mean()], rel=0.05)
