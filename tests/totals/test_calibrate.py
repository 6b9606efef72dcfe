"""Control totals: met, with the other associations kept, or refused by name."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm

ROWS = 600_000
MODES = {"walk": 0.1, "bike": 0.2, "transit": 0.3, "car": 0.38, "car_and_transit": 0.02, "other": 0}
TARGETS = {
    "mode": MODES,
    "purpose": {"work": 0.3},
    "side": {"north": 0.55},
    "departure": {(7, 9): 0.25, (22, 5): 0.02},
}


@pytest.fixture(scope="module")
def base(city):
    trips = city[["mode", "purpose", "origin", "length", "duration", "speed", "departure"]]
    return mdcrbm.RBM(32).fit(trips.assign(side=np.where(city["origin"] < "C", "north", "south")))


@pytest.fixture(scope="module")
def calibrated(base):
    return base.calibrate(TARGETS)


@pytest.fixture(scope="module")
def drawn(calibrated):
    return calibrated.sample(ROWS, seed=99)


def assert_near(flags, goal):
    assert abs(flags.mean() - goal) <= 0.002 + 2 * np.sqrt(goal * (1 - goal) / len(flags))


def test_samples_meet_totals_on_labels_bands_and_fixed_columns(drawn):
    for mode, share in MODES.items():
        assert_near(drawn["mode"] == mode, share)
    assert "other" not in set(drawn["mode"])
    assert_near(drawn["purpose"] == "work", 0.3)
    assert_near(drawn["side"] == "north", 0.55)
    assert_near(drawn["departure"].between(7, 9, inclusive="left"), 0.25)
    assert_near(~drawn["departure"].between(5, 22, inclusive="left"), 0.02)


def test_residuals_are_reported_and_saved(base, calibrated, tmp_path):
    residuals = calibrated.residuals
    assert residuals["target"].tolist() == pytest.approx([*MODES.values(), 0.3, 0.55, 0.25, 0.02])
    assert residuals["residual"].abs().max() <= 0.002
    bikes = (base.sample(100_000, seed=0)["mode"] == "bike").mean()
    assert residuals.set_index("label")["before"]["bike"] == pytest.approx(bikes, abs=0.01)
    calibrated.save(tmp_path / "model.safetensors")
    pd.testing.assert_frame_equal(mdcrbm.load(tmp_path / "model.safetensors").residuals, residuals)
    with pytest.raises(mdcrbm.InputError, match="calibrate"):
        _ = base.residuals


def test_odds_ratios_and_conditional_means_are_kept(base, calibrated, drawn, new_trips):
    trips = new_trips.query("mode != 'other'")[:50].drop(columns="speed")
    before, after = (model.predict_proba(trips, "mode") for model in (base, calibrated))
    change = np.log(after["bike"] / after["car"]) - np.log(before["bike"] / before["car"])
    np.testing.assert_allclose(change, change.mean(), atol=1e-3)
    speeds = (trips.groupby("mode")["speed"].mean() for trips in (drawn, base.sample(ROWS, seed=0)))
    assert (next(speeds) / next(speeds)).dropna().between(0.95, 1.05).all()


def test_counts_set_the_total_weight(base, city):
    model = base.calibrate(
        {"purpose": city["purpose"].value_counts() * 7, "mode": {"bike": 21_000}}
    )
    assert model.total_weight == 7 * len(city)
    assert model.residuals["target"].iloc[-1] == pytest.approx(0.15)
    assert base.total_weight == len(city)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (
            {"mode": {"walk": 0.7}, "length": {(8, None): 0.7}},
            r"conflict: .*(walk.*length|length.*walk)",
        ),
        ({"side": {"north": 0.1}, "origin": {"A1": 0.3}}, r"conflict: .*(north.*A1|A1.*north)"),
        ({"mode": {"walk": 0.7, "car": 0.6}}, "'mode' conflict: they add up to 130"),
        ({"side": {"north": 0.3, "south": 0.3}}, "'side' conflict: they add up to 60"),
        ({"side": {"north": 500, "south": 500}, "length": {(0, None): 900}}, "add up differently"),
        ({"mode": {"ferry": 0.1}}, "cannot support the target mode = 'ferry'"),
        ({"length": {(500, None): 0.1}}, "cannot be supported by the data: length = at least 500"),
        ({"mode": {"bike": 12}}, "percent or in trips"),
        ({"length": {(0, 5): 0.3, (3, 9): 0.3}}, "each only once"),
        ({"length": {(9, 3): 0.3}}, "targets: no value of 'length' lies within"),
        ({"length": {"short": 0.3}}, "holds numbers"),
        ({"side": {"north": 55, "south": 55}}, "they add up to 110"),
        ({"mode": {"bike": -1}}, "has the total -1"),
        ({"mode": 0.3}, "needs a mapping"),
        ({"Mode": {"bike": 0.1}}, "Did you mean 'mode'"),
        ({("mode", "purpose"): {"bike": 0.1}}, "takes pairs of labels"),
        ({("mode", "purpose", "side"): {("bike", "work", "north"): 0.1}}, "one column or by two"),
        ({("side", "mode"): {"north": {"car": 1}, "south": {"car": 1}}}, "within each 'side'"),
        ({("mode", "length"): {("walk", (20, None)): 0.1}}, "mode = walk and length = at least 20"),
    ],
)
def test_targets_that_cannot_be_met_are_named(base, targets, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        base.calibrate(targets)


def test_without_links_the_pool_gives_the_shares_of_samples(city):
    model = mdcrbm.RBM(32, epochs=4).fit(city[["mode", "purpose", "length"]])
    bikes, short = (city["mode"] == "bike").mean(), (city["length"] < 3.33).mean()
    goals = {"mode": {"bike": bikes + 0.02}, "length": {(0, 3.33): short + 0.02}}
    calibrated = model.calibrate(goals)
    assert calibrated.residuals["residual"].abs().max() < 1e-4
    drawn = calibrated.sample(ROWS, seed=0)
    assert_near(drawn["mode"] == "bike", bikes + 0.02)
    assert_near(drawn["length"] < 3.33, short + 0.02)


def test_a_column_that_is_a_ratio_takes_totals(city):
    model = mdcrbm.RBM(12, epochs=4).fit(city[["length", "duration", "speed"]])
    assert "speed" in model.links
    drawn = model.calibrate({"speed": {"<6": 0.2, "25+": 0.3}}).sample(ROWS // 2, seed=99)
    assert_near(drawn["speed"] < 6, 0.2)
    assert_near(drawn["speed"] >= 25, 0.3)
