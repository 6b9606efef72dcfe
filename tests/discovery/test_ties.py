"""Columns that fix each other in part: their joint shares, and combinations that no row had."""

import itertools

import numpy as np
import pandas as pd
import pytest

import mdcrbm

MODES, SHARES = np.array(["walk", "bus", "car"]), np.array([0.15, 0.35, 0.5])


def trips_by_mode(rows, seed=0):
    rng = np.random.default_rng(seed)
    mode = rng.choice(3, rows, p=SHARES)
    km = rng.lognormal(np.array([0, 1.2, 1.6])[mode], 0.7).round(2)
    return rng, mode, pd.DataFrame({"km": km, "sex": rng.choice(["f", "m"], rows)})


def assert_near(drawn, expected, rows):
    """Within four standard errors of the table's own share and of the draw's."""
    error = np.sqrt(np.multiply(expected, np.subtract(1, expected)) * 2 / rows)
    assert (np.abs(np.asarray(drawn) - expected) <= 4 * error + 1e-3).all(), (drawn, expected)


def test_a_mode_in_three_columns_keeps_its_shares():
    _, mode, table = trips_by_mode(20_000)
    table[list(MODES)] = np.eye(3, dtype=int)[mode]
    model = mdcrbm.RBM(epochs=8).fit(table)
    filled = model.impute(table.assign(walk=None, bus=None, car=None), seed=0)[list(MODES)]
    assert (filled.sum(axis=1) == 1).all()
    assert_near(filled.mean(), SHARES, len(table))


def test_a_flat_fare_keeps_the_shares_of_the_modes():
    _, mode, table = trips_by_mode(3000)
    table = table.assign(mode=MODES[mode], fare=np.array([0, 2.5, 6.1])[mode])
    drawn = mdcrbm.RBM().fit(table).sample(given=table[["km", "sex"]], seed=0)
    assert drawn.groupby("mode")["fare"].unique().map(list).to_dict() == {
        "walk": [0],
        "bus": [2.5],
        "car": [6.1],
    }
    assert_near(drawn["mode"].value_counts(normalize=True)[MODES], SHARES, 3000)


@pytest.fixture(scope="module")
def driving():
    rng, mode, table = trips_by_mode(4000)
    role = np.where(mode == 2, rng.choice(["driver", "passenger"], 4000, p=[0.7, 0.3]), "none")
    table = table.assign(
        mode=MODES[mode],
        role=role,
        vehicle=np.where(
            mode == 2, rng.choice(["own", "hired", "shared"], 4000), rng.choice(["-", "n/k"], 4000)
        ),
        vehicle_km=np.where(role == "driver", table["km"], -1),
    )
    return table, mdcrbm.RBM().fit(table)


def test_a_number_equals_another_where_it_does_in_the_survey(driving):
    table, model = driving
    for drawn in (model.sample(5000, seed=0), model.sample(given=table[["vehicle_km"]], seed=0)):
        drives = drawn["role"] == "driver"
        assert (drawn["vehicle_km"] == drawn["km"].where(drives, -1)).all()
        assert_near(drives.mean(), 0.35, 4000)
    assert model.predict(table[["km", "role"]][:50], "vehicle_km")[
        "vehicle_km"
    ].tolist() == pytest.approx(table["vehicle_km"][:50].tolist())


def test_a_combination_that_no_row_had_can_be_asked_about(driving):
    _, model = driving
    odd = pd.DataFrame({"mode": ["walk"], "role": "driver", "km": 2.0, "vehicle_km": 7.0})
    drawn = model.sample(given=odd, seed=0)
    pd.testing.assert_frame_equal(drawn[list(odd)], odd)
    assert drawn.notna().all().all()
    assert model.predict_proba(odd, "sex").sum(axis=1)[0] == pytest.approx(1)
    roles = model.predict_proba(odd[["mode"]], "role").iloc[0]
    assert 0 < roles["driver"] < 0.002
    usual = drawn.assign(mode="car", vehicle="own", vehicle_km=2.0)
    energies = model.free_energy(pd.concat([usual, drawn]))["free_energy"].tolist()
    assert energies[1] > energies[0] + 5


def test_a_tied_label_that_is_rare_is_not_ruled_out_by_a_new_combination():
    rng = np.random.default_rng(0)
    mode = rng.choice(["walk", "car", "van", "moped"], 6000, p=[0.3, 0.5, 0.195, 0.005])
    seat = np.where(mode == "moped", "front", rng.choice(["front", "back"], 6000))
    vehicle = np.where(mode == "walk", "none", np.char.add("own ", mode))
    vehicle[(mode == "car") & (rng.random(6000) < 0.2)] = "hired"
    table = pd.DataFrame(
        {"mode": mode, "vehicle": vehicle, "seat": np.where(mode == "walk", "none", seat)}
    )
    table.loc[(mode == "van") & (rng.random(6000) < 0.2), "vehicle"] = "hired"
    model = mdcrbm.RBM(epochs=5).fit(table)
    asked = pd.DataFrame({"vehicle": ["own moped", "own car"], "seat": "back"})
    chances = model.predict_proba(asked, "mode")
    assert chances["moped"][0] > 0.2
    assert 0 < chances["moped"][1] < 1e-3


def test_likelihoods_sum_to_one_over_tied_columns_and_their_parts(driving):
    table = driving[0][["mode", "vehicle", "sex"]]
    model = mdcrbm.RBM(6).fit(table)
    assert model.ties
    cells = pd.DataFrame(
        itertools.product(*(table[name].unique() for name in table)), columns=table.columns
    )
    chances = np.exp(model.log_likelihood(cells)["log_likelihood"])
    assert chances.sum() == pytest.approx(1, abs=2e-3)
    margins = chances.groupby(cells["vehicle"]).sum()
    alone = model.log_likelihood(pd.DataFrame({"vehicle": margins.index}))["log_likelihood"]
    np.testing.assert_allclose(np.exp(alone), margins, atol=2e-3)


def test_a_tied_column_that_is_mostly_empty_is_learnt_from_its_known_cells(driving):
    table = driving[0][["km", "role", "vehicle"]]
    rng = np.random.default_rng(1)
    holed = table.assign(
        role=table["role"].mask(rng.random(len(table)) < np.where(table["km"] > 4, 0.85, 0.5))
    )
    model = mdcrbm.RBM().fit(holed)
    assert model.ties
    drawn = model.sample(20_000, seed=0)
    assert_near((drawn["role"] == "driver").mean(), 0.35, 1200)
    assert_near((drawn["vehicle"] == "own").mean(), 1 / 6, 4000)


def test_totals_are_met_on_tied_columns(driving):
    calibrated = driving[1].calibrate({"role": {"passenger": 0.25}})
    assert_near((calibrated.sample(40_000, seed=0)["role"] == "passenger").mean(), 0.25, 40_000)


@pytest.mark.parametrize(
    "price", [lambda t, z: 1.1 * t + 0.73 * z * (t + 1), lambda t, z: (t + z) % 4]
)
def test_two_columns_fix_a_third(price):
    rng = np.random.default_rng(0)
    ticket, zones = rng.integers(4, size=3000), rng.integers(1, 9, 3000)
    table = pd.DataFrame({"ticket": np.array(list("abcd"))[ticket], "zones_crossed": zones})
    table["price"] = price(ticket, zones).round(2)
    drawn = mdcrbm.RBM(epochs=10).fit(table).sample(5000, seed=0)
    assert len(drawn.merge(table.drop_duplicates())) == 5000


def planted(rng, rows):
    """A table whose labels follow a known joint distribution, with a tie, a skip and a sum."""
    sizes = rng.integers(2, 5, 4)
    joint = rng.dirichlet(np.full(sizes[:2].prod(), 4)).reshape(sizes[:2])
    joint[0, 1:] = joint[1:, 0] = 0
    joint = joint[:, :, None] * rng.dirichlet(np.full(sizes[2], 2), sizes[1])
    joint = joint[..., None] * rng.dirichlet(np.full(sizes[3], 2), (sizes[0], 1, sizes[2]))
    joint /= joint.sum()
    cells = np.unravel_index(rng.choice(joint.size, rows, p=joint.ravel()), joint.shape)
    table = pd.DataFrame(
        {name: np.array(list("pqrs"))[own] for name, own in zip("abcd", cells, strict=True)}
    )
    table["asked"] = pd.Series(rng.choice(["yes", "no"], rows)).where(cells[2] > 0)
    table["x"], table["y"] = rng.gamma(4, 1 + cells[0]).round(2), rng.gamma(3, 2, rows).round(2)
    table["total"] = (table["x"] + table["y"]).round(2)
    return table, joint


@pytest.mark.parametrize("seed", range(5))
def test_planted_ties_skips_and_sums_give_the_true_answers(seed):
    rng = np.random.default_rng(seed)
    table, joint = planted(rng, 6000)
    model = mdcrbm.RBM(epochs=25).fit(table)
    drawn = model.sample(5000, seed=0)
    assert (drawn["asked"].isna() == (drawn["c"] == "p")).all()
    assert ((drawn["a"] == "p") == (drawn["b"] == "p")).all()
    np.testing.assert_allclose(drawn["total"], drawn["x"] + drawn["y"], atol=1e-9)
    for _ in range(6):
        target, *others = rng.permutation(4)
        known = others[: rng.integers(1, 4)]
        names = ["abcd"[i] for i in known]
        margin = np.einsum(joint, range(4), [*known, target])
        cells = tuple(table[name][:300].map("pqrs".index) for name in names)
        truth = margin[cells] / margin[cells].sum(axis=1, keepdims=True)
        answer = model.predict_proba(table[names][:300], "abcd"[target]).to_numpy()
        # The standard error of a share among the rows that have the same known cells.
        error = 0.5 / np.sqrt(6000 * margin[cells].sum(axis=1))
        assert (np.abs(answer - truth).max(axis=1) / error).mean() < 2.5


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_found_among_independent_columns(seed):
    rng, rows = np.random.default_rng(seed), [300, 1500, 6000][seed]
    table = pd.DataFrame(
        {
            f"label{k}_{i}": rng.choice(list("abcdefghijkl")[:k], rows, p=rng.dirichlet(np.ones(k)))
            for k in (2, 4, 12)
            for i in "xyz"
        }
    )
    for i in "xyz":
        table[f"km_{i}"] = rng.lognormal(1, 1, rows).round(2)
        table[f"fare_{i}"] = rng.gamma(2, 2, rows).round(1) * (rng.random(rows) < 0.4)
        table[f"cars_{i}"] = rng.poisson(1, rows)
    table = table.mask(
        rng.random(table.shape) < rng.choice([0, 0.1, 0.8], table.shape[1], p=[0.6, 0.3, 0.1])
    )
    model = mdcrbm.RBM(epochs=1).fit(table)
    assert (model.links, model.ties, model.skips) == ({}, [], {})
