"""The real-valued units and their block Gibbs engine against exact answers."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from mdcrbm import _core
from mixed_reference import (
    CLOCK_MEAN,
    CLOCK_SPREAD,
    GRID,
    HOURS,
    LATENTS,
    Mixed,
    grid_masses,
    hour_masses,
    real_column,
)
from reference import UNKNOWN, assert_follows, assert_pair_follows, cells

U = UNKNOWN
DRAWS = 60_000
POSITIVE = np.linspace(0, 6, 121)


def softplus_masses(inputs):
    def cdf(edges):
        return stats.norm.cdf(np.log(np.expm1(edges)), inputs[0], expit(inputs[0]))

    return grid_masses(POSITIVE, cdf)


def morning_masses(inputs):
    """A grid from 05:00 to 11:00, whose ends share the rest of the day at 20:00."""
    hours = hour_masses(inputs)
    early, late = hours[21:].sum() + hours[:6].sum(), hours[11:20].sum()
    return np.r_[early + hours[20] / 2, hours[6:11], late + hours[20] / 2]


UNITS = {
    "gaussian": (
        real_column("x", "gaussian", 3 + GRID / 2, [3], [0.5]),
        lambda inputs: grid_masses(GRID, stats.norm(inputs[0]).cdf),
    ),
    "softplus": (real_column("x", "softplus", 7 * POSITIVE, [0], [7]), softplus_masses),
    "circle": (real_column("x", "circle", HOURS, CLOCK_MEAN, CLOCK_SPREAD, 24), hour_masses),
    "arc": (real_column("x", "circle", HOURS[5:12], CLOCK_MEAN, CLOCK_SPREAD, 24), morning_masses),
}


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("bias", [-2.0, 0.9])
def test_each_unit_has_its_stated_distribution(backend, unit, bias, afford):
    column, masses = UNITS[unit]
    weights = np.array([[0.5, 3], [-0.4, 1]])[: len(column.units.mean)]
    # These biases hold the first latent unit on, and the second off.
    model = _core.Model([column], weights, np.full(len(weights), bias), [90, -90], [1], [1])
    engine, expected = _core.Engine(backend, model), masses(bias + weights[:, 0])
    assert_follows(engine.sample(afford(DRAWS), 1, 2)[0], expected)
    found = engine.probabilities(cells([[U]]), None, 0, 1)[0]
    np.testing.assert_allclose(found, expected, atol=2e-3 if unit == "arc" else 2e-4)


@pytest.fixture(scope="module")
def mixed():
    return Mixed()


@pytest.fixture(scope="module")
def given_latents(mixed):
    return [mixed.given_latents(column) for column in range(4)]


@pytest.fixture
def engine(mixed, backend):
    return _core.Engine(backend, mixed.model())


@pytest.mark.parametrize("row", [(U, U, U, U), (2, U, U, U), (U, 33, U, 1), (U, U, 7, U)])
def test_draws_follow_the_joint_distribution(engine, mixed, given_latents, row, afford):
    unknown = [column for column in range(4) if row[column] == U]
    given = cells([row] * afford(DRAWS))
    drawn = engine.complete(given, None, 1, None, 0, 2)
    assert ((drawn == given) | (given == U)).all()
    for states in [drawn, engine.sample(afford(DRAWS), 1, 2)] if len(unknown) == 4 else [drawn]:
        for a, b in itertools.pairwise(unknown):
            pair = np.einsum(
                "h,hk,hl->kl", mixed.posterior(row), given_latents[a], given_latents[b]
            )
            assert_pair_follows(states, a, b, pair)


def test_chains_reach_the_model_from_any_row(engine, mixed, afford):
    start = cells([[0, 40, 3, 0]] * afford(DRAWS))
    bits = engine.draw_latents(start, _core.Sweep.BLOCK, 60, 1, 0, 2)
    places = np.packbits(LATENTS, axis=1, bitorder="little")[:, 0]
    assert_follows(bits[:, 0], mixed.posterior()[places.argsort()])


def test_probabilities_are_exact_with_all_else_known_and_near_otherwise(
    engine, mixed, given_latents
):
    def errors(row, column):
        found = engine.probabilities(cells([row]), None, column, 1)[0]
        return np.abs(found - mixed.posterior(row) @ given_latents[column]).sum() / 2

    assert errors((U, 31, 17, 2), 0) < 1e-5
    # An average over 512 states of chains has a standard error of at most 0.022.
    for row, column in [((U, 31, U, U), 0), ((1, U, 17, 2), 1), ((1, 25, U, U), 2)]:
        assert errors(row, column) < 0.06
    for row, tolerance in [((1, 31, 17, 2), 1e-6), ((U, 31, U, 2), 0.08)]:
        found = engine.activations(cells([row]), None, 1)[0]
        np.testing.assert_allclose(found, mixed.posterior(row) @ LATENTS, atol=tolerance)


def test_a_number_between_states_acts_through_its_exact_value(engine, mixed):
    states, leans = cells([[1, 31, 17, 2]]), np.float32([[0], [-0.3], [0], [0]])
    visible = np.hstack([mixed.units(*cell) for cell in enumerate(states[:, 0])])
    visible[3] -= 0.3 * (GRID[1] - GRID[0])
    expected = expit(mixed.hidden_bias + visible @ mixed.weights)
    np.testing.assert_allclose(engine.activations(states, leans, 1)[0], expected, atol=1e-6)


def test_a_row_draws_alike_in_any_company(engine):
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((300, 4)) < 0.5, U, rng.integers(0, [3, 57, 24, 4], (300, 4)))
    keys = np.arange(300, dtype=np.uint64)
    whole = engine.complete(cells(rows), None, 1, keys, 0, 1)
    part = engine.complete(cells(rows[::-7]), None, 1, keys[::-7], 0, 2)
    np.testing.assert_array_equal(part, whole[:, ::-7])
