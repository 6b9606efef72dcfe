"""Totals over two columns, from files, rounded, and one after another."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm._cli.main import main

ROWS = 400_000


@pytest.fixture(scope="module")
def trips(city):
    trips = city[["mode", "purpose", "origin", "age"]].query("mode in ['car', 'transit', 'walk']")
    return trips.assign(side=np.where(trips["origin"] < "C", "north", "south"))


@pytest.fixture(scope="module")
def base(trips):
    return mdcrbm.RBM(12, epochs=6).fit(trips)


@pytest.fixture(scope="module")
def counts(trips):
    """With transit twice as common in the north."""
    counts = trips.groupby(["side", "mode"]).size()
    counts["north", "transit"] *= 2
    return counts


@pytest.fixture(scope="module")
def crossed(base, counts):
    return base.calibrate({("side", "mode"): counts, "purpose": {"work": 0.35}})


def assert_shares(drawn, expected):
    shares = drawn.value_counts(list(expected.index.names), normalize=True)[expected.index]
    np.testing.assert_allclose(
        shares, expected / expected.sum(), atol=0.002 + 1 / len(drawn) ** 0.5
    )


def test_samples_and_predictions_meet_totals_over_two_columns(crossed, counts):
    drawn = crossed.sample(ROWS, seed=1)
    assert_shares(drawn, counts)
    assert (drawn["purpose"] == "work").mean() == pytest.approx(0.35, abs=0.003)
    assert crossed.total_weight == counts.sum()
    assert_shares(crossed.sample(50_000, given={"side": "north"}, seed=1), counts["north"])
    predicted = crossed.predict_proba(pd.DataFrame({"side": ["north"]}), "mode").iloc[0]
    np.testing.assert_allclose(predicted, counts["north"] / counts["north"].sum(), atol=0.005)
    assert crossed.residuals.iloc[1][["column", "label"]].tolist() == [
        "side, mode",
        "north, transit",
    ]


def test_each_cell_gets_one_factor_whatever_the_other_columns_hold(base, crossed, trips):
    before, after = (model.predict_proba(trips[:300], "mode") for model in (base, crossed))
    change = (after["transit"] / after["car"]) / (before["transit"] / before["car"])
    by_side = np.log(change).groupby(trips["side"][:300])
    assert by_side.std().max() < 1e-3
    assert by_side.mean()["north"] - by_side.mean()["south"] == pytest.approx(np.log(2), abs=0.15)


def test_two_cross_tables_with_a_band_hold_together(base, counts):
    model = base.calibrate(
        {("side", "mode"): counts.unstack(), ("age", "mode"): {((None, 30), "walk"): 0.08}}
    )
    drawn = model.sample(ROWS, seed=1)
    assert_shares(drawn, counts)
    assert ((drawn["age"] < 30) & (drawn["mode"] == "walk")).mean() == pytest.approx(
        0.08, abs=0.003
    )


def test_percentages_may_add_up_to_101(base):
    model = base.calibrate({"mode": {"car": 51, "transit": 30, "walk": 20}})
    assert model.total_weight == base.total_weight
    np.testing.assert_allclose(model.residuals["after"], np.array([51, 30, 20]) / 101, atol=1e-4)


def test_zone_and_district_totals_may_be_a_trip_apart(base, trips):
    few = trips[:2000]
    zones, sides = few["origin"].value_counts(), few["side"].value_counts().sort_index()
    residuals = base.calibrate({"origin": zones, "side": sides + [1, -1]}).residuals  # noqa: RUF005
    assert 1e-4 < residuals["residual"].abs().max() < 1.1 / 2000


def test_a_second_calibrate_keeps_the_first_totals(base, tmp_path):
    first = base.calibrate({"mode": {"walk": 0.3}, "age": {(None, 30): 0.4}})
    first.save(tmp_path / "first")
    second = mdcrbm.load(tmp_path / "first").calibrate(
        {"purpose": {"work": 0.5}, "mode": {"car": 0.4}}
    )
    drawn = second.sample(ROWS, seed=1)
    flags = drawn["mode"] == "walk", drawn["mode"] == "car", drawn["age"] < 30
    np.testing.assert_allclose([each.mean() for each in flags], [0.3, 0.4, 0.4], atol=0.003)
    assert (drawn["purpose"] == "work").mean() == pytest.approx(0.5, abs=0.003)
    replaced = second.calibrate({"mode": {"walk": 0.2}}).residuals.set_index("label")["after"]
    assert replaced[["walk", "car"]].tolist() == pytest.approx([0.2, 0.4], abs=1e-3)


@pytest.mark.parametrize(
    ("bands", "labels"),
    [
        (["20-29", "30-39"], ["at least 20 and at most 29", "at least 30 and at most 39"]),
        (["20-30", "30-40"], ["at least 20 and below 30", "at least 30 and below 40"]),
        (["(19, 29]", "60+"], ["above 19 and at most 29", "at least 60"]),
    ],
)
def test_bands_as_people_write_them(base, bands, labels):
    model = base.calibrate({"age": dict.fromkeys(bands, 0.2)})
    assert model.residuals["label"].tolist() == labels
    assert model.sample(100_000, seed=0)["age"].between(20, 29).mean() == pytest.approx(
        0.2, abs=0.01
    )


@pytest.fixture
def command(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base.save("base")
    return lambda *files: main(["calibrate", "base", *files, "-o", "new"])


def test_the_command_takes_long_and_wide_tables(command, counts, crossed, tmp_path, capsys):
    counts.unstack().to_csv("wide.csv")
    (tmp_path / "work.csv").write_text("purpose;share\nwork;35%\n")
    rows = [f"{side},{mode},,{n}\n" for (side, mode), n in counts.items()]
    (tmp_path / "long.csv").write_text("".join(["side,mode,purpose,trips\n", *rows, ",,work,0.35"]))
    expected = crossed.residuals.set_index("label")["after"]
    for files in (["wide.csv", "work.csv"], ["long.csv"]):
        assert command(*files) == 0
        assert "mode, side  transit, north" in capsys.readouterr().out
        after = mdcrbm.load("new").residuals["after"]
        np.testing.assert_allclose(sorted(after), sorted(expected), atol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Mode,trips\ncar,5\n", "Did you mean 'mode'"),
        ("mode,trips\ncar,0.2\ncar,0.3\n", "a second total"),
        ("mode,trips,source\ncar,0.2,census\n", "Keep one column of totals"),
        ("mode,trips\ncar,0.2\n,0.3\n", "row 2 has no label"),
        ("mode,trips\ncar,many\n", "'many'"),
    ],
)
def test_a_wrong_file_of_totals_is_named(command, tmp_path, capsys, text, message):
    (tmp_path / "totals.csv").write_text(text)
    assert command("totals.csv") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_cells_that_a_cross_table_leaves_empty_get_no_trips(base, trips):
    counts = trips.groupby(["origin", "mode"]).size()
    counts.iloc[::4] = 0
    drawn = base.calibrate({("origin", "mode"): counts}).sample(ROWS, seed=1)
    assert_shares(drawn, counts[counts > 0])
    assert drawn.value_counts(["origin", "mode"])[counts.index[counts > 0]].sum() > 0.998 * ROWS


def test_a_stored_model_with_a_cross_table_still_meets_it():
    model = mdcrbm.load(Path(__file__).parents[1] / "stored" / "version_2_crossed.safetensors")
    drawn = model.calibrate({"purpose": {"work": 0.3}}).sample(100_000, seed=0)
    cell = (drawn["mode"] == "bike") & (drawn["purpose"] == "work")
    assert cell.mean() == pytest.approx(0.06, abs=0.004)
    assert model.residuals["column"].tolist() == ["mode, purpose"]


def test_numbers_of_trips_that_leave_out_a_large_cell_are_ambiguous(base, counts):
    with pytest.raises(mdcrbm.InputError, match="leave out cells that hold"):
        base.calibrate({("side", "mode"): counts.drop(("south", "walk")) // 2})
