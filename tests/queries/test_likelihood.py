"""Likelihoods and free energies against exact sums."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import mdcrbm
from mdcrbm import _core
from mixed_reference import Mixed
from reference import UNKNOWN, cells

U = UNKNOWN
ROWS = [(1, 31, 17, 2), (U, 31, 17, 2), (0, U, U, 3), (U, U, U, U), (2, 20, 0, 0)]
TYPICAL = np.r_[np.full(3, 1 / 3), np.zeros(3), np.full(4, 1 / 4)]


def test_enumeration_gives_the_exact_masses(backend):
    mixed = Mixed(spread=1)
    found = _core.log_masses(backend, mixed.model(), cells(ROWS), None, 0, TYPICAL, 0, None, 1)
    expected = [[logsumexp(mixed.log_terms(row)), 0] for row in ROWS]
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("row", ROWS[1:4])
def test_annealing_is_unbiased_and_knows_its_error(backend, row, afford):
    mixed = Mixed(spread=1)
    rows = cells([row] * afford(400, least=120))
    steps = afford(100, least=20)
    found, errors = _core.log_masses(
        backend, mixed.model(), rows, None, steps, TYPICAL, 0, None, 2
    ).T
    ratios = np.exp(found - logsumexp(mixed.log_terms(row)))
    assert abs(ratios.mean() - 1) < 5 * stats.sem(ratios)
    assert np.sqrt((errors**2).mean()) == pytest.approx(found.std(), rel=0.25)


@pytest.fixture(scope="module")
def small(city):
    return city[["mode", "day", "age"]].assign(age=city["age"].clip(25, 60))[:4000]


@pytest.fixture(scope="module")
def every_row(small):
    return pd.DataFrame(
        itertools.product(*(small[name].unique() for name in small)), columns=small.columns
    )


def test_exact_likelihoods_sum_to_one_and_to_their_margins(small, every_row):
    model = mdcrbm.RBM(8, schema={"age": mdcrbm.Real(bins=9)}).fit(small)
    scores = model.log_likelihood(every_row)
    assert (scores["kind"] == "exact").all()
    assert (scores["standard_error"] == 0).all()
    masses = np.exp(scores["log_likelihood"])
    assert masses.sum() == pytest.approx(1, abs=1e-4)
    margins = masses.groupby(every_row["mode"]).sum()
    found = model.log_likelihood(pd.DataFrame({"mode": margins.index}))["log_likelihood"]
    np.testing.assert_allclose(np.exp(found), margins, rtol=1e-4)


def test_a_lone_unknown_cell_is_summed_exactly(small, every_row):
    model = mdcrbm.RBM(14, schema={"age": mdcrbm.Real(bins=9)}).fit(small)
    masses = np.exp(model.log_likelihood(every_row)["log_likelihood"])
    margins = masses.groupby([every_row["day"], every_row["age"]]).sum()
    rows = margins.index.to_frame(index=False)
    scores = model.log_likelihood(rows)
    assert (scores["kind"] == "exact").all()
    np.testing.assert_allclose(np.exp(scores["log_likelihood"]), margins, rtol=1e-4)
    whole = np.exp(-model.free_energy(every_row)["free_energy"]).sum()
    assert np.exp(-model.free_energy(rows)["free_energy"]).sum() == pytest.approx(whole, rel=1e-4)


def test_an_estimate_covers_the_exact_likelihood(city, new_trips):
    model = mdcrbm.RBM(14, epochs=8).fit(city[:5000])
    trips = new_trips[:60].drop(columns=["speed", "arrival"])
    trips.loc[40:, ["mode", "length"]] = None
    exact, estimated = (model.log_likelihood(trips, method=m) for m in ("exact", "estimated"))
    assert (exact["kind"] == "exact").all()
    assert (estimated["kind"] == "estimated").all()
    errors = (estimated["log_likelihood"] - exact["log_likelihood"]) / estimated["standard_error"]
    assert errors.abs().max() < 6
    assert 0 < estimated["standard_error"].max() < 0.3
    assert model.log_likelihood(trips)["kind"].tolist() == ["exact"] * 40 + ["estimated"] * 20
    pd.testing.assert_frame_equal(
        model.log_likelihood(trips[::-3], method="estimated"), estimated[::-3]
    )


def test_a_gaussian_density_integrates_to_one_in_the_users_units():
    rng = np.random.default_rng(0)
    trips = pd.DataFrame({"mode": rng.choice(["a", "b"], 3000), "x": rng.standard_t(3, 3000) * 40})
    trips["x"] += 60 * (trips["mode"] == "a")
    model = mdcrbm.RBM.classic(4, 20, schema={"x": mdcrbm.Real(unit="gaussian")}).fit(trips)
    grid = pd.DataFrame(itertools.product("ab", range(-250, 310, 2)), columns=["mode", "x"])
    assert 2 * np.exp(model.log_likelihood(grid)["log_likelihood"]).sum() == pytest.approx(
        1, abs=0.01
    )


def test_a_pseudo_likelihood_sums_the_conditionals(city):
    trips = city[["mode", "purpose", "day"]][:3000]
    model = mdcrbm.RBM().fit(trips)
    scores = model.log_likelihood(trips, method="pseudo")
    each = [(model.predict_proba(trips, n) * pd.get_dummies(trips[n])).sum(axis=1) for n in trips]
    np.testing.assert_allclose(scores["log_likelihood"], np.log(each).sum(axis=0), rtol=1e-4)
    assert (scores["kind"] == "pseudo").all()


def test_free_energy_finds_odd_trips(model, new_trips):
    trips = new_trips.drop(columns=["speed", "arrival"])
    odd = trips[(trips["mode"] == "car") & (trips["length"] > 8)].assign(mode="walk")
    usual = model.free_energy(trips)["free_energy"]
    found = model.free_energy(odd)["free_energy"]
    assert found.index.equals(odd.index)
    assert found.median() > usual.quantile(0.99)


def test_scores_that_a_model_cannot_give_say_why(small, model):
    softplus = mdcrbm.RBM.classic(3, 1, schema={"age": "real"}).fit(small)
    with pytest.raises(
        mdcrbm.InputError, match="'age' is a softplus unit, which has no exact energy"
    ):
        softplus.log_likelihood(small)
    with pytest.raises(mdcrbm.InputError, match="needs finite-state columns, and 'age'"):
        softplus.log_likelihood(small, method="pseudo")
    assert np.isfinite(softplus.free_energy(small)["free_energy"]).all()
    with pytest.raises(mdcrbm.InputError, match="at most 26 latent units"):
        model.log_likelihood(small, method="exact")
    with pytest.raises(mdcrbm.InputError, match="method must be one of"):
        model.log_likelihood(small, method="ais")
