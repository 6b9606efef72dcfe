"""Every sampler and query of the core against exact sums, on each back end."""

import contextlib
import itertools

import numpy as np
import pytest
from scipy.special import softmax

from mdcrbm import _core
from reference import UNKNOWN, Reference, assert_follows, assert_pair_follows, cells

U = UNKNOWN
# The wide columns make some patterns too large to enumerate, so that chains answer them.
SIZES = (3, 2, 41, 37, 9, 33)
POOL = 32_768
ROUNDING = 3e-4  # of a logit that is summed from 16-bit weights, in models as small as these
DRAWS = 40_000


@pytest.fixture(scope="module")
def reference():
    reference = Reference.random(SIZES, hidden=9, spread=0.9)
    reference.visible_bias[2] -= 9  # state 2 of column 0 is rare evidence
    return reference


@pytest.fixture
def engine(reference, backend, afford):
    return reference.engine(backend, reference.draw_latents(afford(POOL, least=8192)))


def random_rows(sizes, count):
    return np.random.default_rng(0).integers(0, sizes, (count, len(sizes)))


@pytest.mark.parametrize(
    ("hidden", "spread"), [(1, 1), (7, 1), (37, 1), (128, 0.5), (300, 0.3), (70, 4), (45, 14)]
)
def test_conditionals_and_activations_are_exact(backend, hidden, spread):
    sizes = (1, 2, 5, 7, 8, 19, 70)
    reference = Reference.random(sizes, hidden, spread)
    engine, rows = reference.engine(backend), random_rows(sizes, 53)
    # Logits are sums of single-precision terms, so their error grows with the weights.
    tolerance = 2e-6 * (1 + hidden * spread)
    for column in range(len(sizes)):
        found = engine.probabilities(cells(rows), None, column, 1)
        expected = reference.conditional(rows, column)
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=1e-12)
    found = engine.activations(cells(rows), None, 1)
    np.testing.assert_allclose(found, reference.activations(rows), atol=tolerance)


def test_a_lean_mixes_the_weights_of_neighbouring_bins(backend):
    reference = Reference.random((3, 4), hidden=6)
    edges = np.arange(5.0)
    codec = _core.NumberCodec(
        states=4, ladder=4, period=4, origin=0, scale=0, step=0,
        low=edges[:-1], high=edges[1:], share=np.ones(4), state=np.arange(4),
    )  # fmt: skip
    reference.columns[1] = _core.Column("clock", numbers=codec)
    states, leans = codec.encode(np.array([1.75, 3.9]))
    found = reference.engine(backend).activations(
        np.array([[0, 0], states], np.uint16), np.array([[0, 0], leans]), 1
    )
    mixes = np.array([[1, 0, 0, 0, 0.75, 0.25, 0], [1, 0, 0, 0.4, 0, 0, 0.6]])
    expected = 1 / (1 + np.exp(-reference.hidden_bias - mixes @ reference.weights))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("row", [[U, U, 5, 6, 1, 7], [2, U, U, 6, 1, 7], [U, U, 5, 6, U, 7]])
def test_few_unknowns_are_summed_exactly(reference, engine, row):
    for column in np.flatnonzero(np.equal(row, U)):
        found = engine.probabilities(cells([row]), None, column, 1)[0]
        np.testing.assert_allclose(found, reference.marginal(row, column), rtol=1e-4)
    expected = reference.latent_posterior(row) @ reference.latent_states
    np.testing.assert_allclose(engine.activations(cells([row]), None, 1)[0], expected, atol=1e-5)


def test_many_unknowns_are_estimated_without_bias(reference, backend):
    rows = [[U, U, U, U, 1, U], [2, U, U, U, U, U], [0, U, U, U, 3, U]]
    # An answer is a function of the pool, so pools drawn afresh give independent estimates.
    found, activations = [], []
    for seed in range(30):
        members = np.random.default_rng(seed).choice(reference.draw_latents(POOL), 2048)
        engine = reference.engine(backend, members)
        found.append(engine.probabilities(cells(rows), None, 1, 1))
        activations.append(engine.activations(cells(rows), None, 1))
    marginals = [reference.marginal(row, 1) for row in rows]
    posteriors = [reference.latent_posterior(row) @ reference.latent_states for row in rows]
    for estimates, exact in [(found, marginals), (activations, posteriors)]:
        spread = np.std(estimates, axis=0, ddof=1)
        assert (spread > 0).all()
        assert (spread < 0.5 / np.sqrt(32)).all()
        assert (abs(np.mean(estimates, axis=0) - exact) < 5 * spread / np.sqrt(30)).all()


@pytest.mark.parametrize(
    "row",
    [
        pytest.param([0, 1, U, 6, 1, 7], id="one unknown"),
        pytest.param([U, U, 5, 6, U, 7], id="enumerated"),
        pytest.param([1, U, U, U, 4, U], id="chains"),
        pytest.param([2, 0, U, U, U, U], id="rare evidence"),
        pytest.param([U] * 6, id="nothing known"),
    ],
)
def test_completions_follow_the_conditional(reference, engine, row, afford):
    drawn = engine.complete(cells([row] * afford(DRAWS)), None, 1, None, 0, 2)
    unknown = np.flatnonzero(np.equal(row, U))
    assert (np.delete(row, unknown) == np.delete(drawn, unknown, axis=0).T).all()
    for column in unknown:
        assert_follows(drawn[column], reference.marginal(row, column))
    for a, b in itertools.combinations(unknown, 2):
        assert_pair_follows(drawn, a, b, reference.pair(reference.latent_posterior(row), a, b))


@pytest.mark.parametrize("backend", ["baseline", "avx2", "avx512"], indirect=True)
def test_a_row_that_many_members_suit_is_drawn_from_those_members(reference, backend):
    # This pool does not follow the energy, so any sweep would show.
    members = np.random.default_rng(0).choice([3, 77, 200, 405], POOL)
    weights = 1 + members % 3
    engine, row = reference.engine(backend, members, weights), [1, U, U, U, U, U]
    posterior = np.bincount(members, weights, 512) * softmax(reference.logits(0), axis=1)[:, 1]
    posterior /= posterior.sum()
    drawn = engine.complete(cells([row] * DRAWS), None, 1, None, 0, 2)
    assert_pair_follows(drawn, 1, 4, reference.pair(posterior, 1, 4))
    found = engine.probabilities(cells([row]), None, 4, 1)[0]
    np.testing.assert_allclose(found, posterior @ softmax(reference.logits(4), axis=1), rtol=0.02)


def test_the_rare_evidence_is_rare_and_matters(reference):
    assert reference.marginal(reference.nothing_known(), 0)[2] < 1 / 2000
    given, free = (reference.marginal([state, U, U, U, U, U], 2) for state in (2, U))
    assert abs(given - free).sum() > 0.2


def assert_follows_the_model(states, reference):
    prior = reference.latent_posterior(reference.nothing_known())
    for a, b in itertools.combinations(range(len(SIZES)), 2):
        assert_pair_follows(states, a, b, reference.pair(prior, a, b))


def test_free_samples_follow_a_weighted_pool(reference, backend, afford):
    prior = reference.latent_posterior(reference.nothing_known())
    engine = reference.engine(backend, np.arange(len(prior)), prior)
    assert_follows_the_model(engine.sample(afford(DRAWS, least=10_000), 1, 2), reference)


@pytest.mark.parametrize(("heaviest", "thin"), [(1, False), (100, True)])
def test_only_a_thin_pool_is_left_by_a_sweep(reference, backend, afford, heaviest, thin):
    weights = np.where(np.arange(50_000) % 10, 1, heaviest)
    engine = reference.engine(backend, np.full(len(weights), 77), weights)
    drawn = engine.sample(afford(DRAWS, least=4000), 1, 2)
    with pytest.raises(AssertionError) if thin else contextlib.nullcontext():
        assert_pair_follows(drawn, 1, 4, reference.pair(np.arange(512) == 77, 1, 4))


@pytest.mark.parametrize("kind", [_core.Sweep.BLOCK, _core.Sweep.COLLAPSED])
def test_chains_from_one_point_reach_the_model(reference, engine, kind, afford):
    start = cells([[2, 0, 0, 0, 0, 0]] * afford(20_000))
    assert_follows_the_model(engine.sweep(start, kind, 50, 1, 0, 2), reference)
    with pytest.raises(AssertionError):
        assert_follows_the_model(engine.sweep(start, kind, 1, 1, 0, 2), reference)


def test_latent_draws_are_independent_with_the_right_means(reference, engine, afford):
    row = [1, 0, 3, 4, 5, 6]
    bits = engine.draw_latents(cells([row] * afford(DRAWS)), _core.Sweep.BLOCK, 0, 1, 0, 2)
    units = np.unpackbits(bits, axis=1, count=9, bitorder="little")
    assert_follows(units @ 2 ** np.arange(9)[::-1], reference.latent_posterior(row))


def test_a_shift_reweights_the_pool_as_new_biases_would(reference, backend):
    prior = reference.latent_posterior(reference.nothing_known())
    members = np.arange(len(prior))[:-3]  # not a whole number of blocks
    shift = np.random.default_rng(0).normal(0, 0.5, sum(SIZES))
    weights, totals = reference.engine(backend, members, prior[members]).shift_pool(shift, 2)

    shifted = Reference(
        SIZES, reference.weights, reference.visible_bias + shift, reference.hidden_bias
    )
    expected = shifted.latent_posterior(shifted.nothing_known())[members]
    expected /= expected.sum()
    np.testing.assert_allclose(weights / weights.sum(), expected, rtol=ROUNDING)
    shares = [expected @ softmax(shifted.logits(i), axis=1)[members] for i in range(len(SIZES))]
    np.testing.assert_allclose(totals / weights.sum(), np.concatenate(shares), rtol=ROUNDING)


def test_statistics_given_each_member_are_exact(backend):
    reference, members = Reference.random((35, 3, 35), hidden=6), np.arange(53)
    engine, scores = reference.engine(backend, members), np.linspace(-2, 5, 35)
    first, second, third = (softmax(reference.logits(i), axis=1)[members] for i in range(3))
    found = engine.expect([(2, scores), (0, 2), (1, [0, 1, 0])], 2)
    expected = [third @ scores, (first * third).sum(axis=1), second[:, 1]]
    np.testing.assert_allclose(found, expected, atol=ROUNDING)
    for statistic in [(0, 1), (1, scores), (3, 0), (0, -1)]:
        with pytest.raises(ValueError, match=r"a score for each state|no such column"):
            engine.expect([statistic], 1)


def test_the_largest_sums_of_rounded_weights_do_not_overflow(backend):
    # Most members have no unit on, so the last two depart from them in every unit, or in half.
    hidden, rng = 2048, np.random.default_rng(0)
    bits = np.zeros((8, hidden), bool)
    bits[-1], bits[-2, ::2] = True, True
    weights = np.repeat([[1], [-1]], 20, axis=0) * rng.uniform(0.004, 0.006, (40, hidden))
    bias = -weights.sum(axis=1)
    column = _core.Column("c", labels=list(map(str, range(40))))
    packed = np.packbits(bits, axis=1, bitorder="little")
    model = _core.Model([column], weights, bias, np.zeros(hidden), packed, np.ones(8))
    found = _core.Engine(backend, model).expect([(0, own) for own in np.eye(40)], 1)
    np.testing.assert_allclose(found.T, softmax(bias + bits @ weights.T, axis=1), rtol=0.02)


def test_a_row_does_not_depend_on_threads_or_neighbours(engine, afford):
    count = afford(700)
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((count, 6)) < 0.5, U, random_rows(SIZES, count))
    keys = rng.integers(0, 2**63, len(rows)).astype(np.uint64)
    some = rng.permutation(len(rows))[: count * 10 // 21]
    queries = [
        lambda at, threads: engine.complete(cells(rows[at]), None, 1, keys[at], 0, threads).T,
        lambda at, threads: engine.probabilities(cells(rows[at]), None, 4, threads),
        lambda at, threads: engine.activations(cells(rows[at]), None, threads),
    ]
    for query in queries:
        everything = query(np.arange(len(rows)), 1)
        np.testing.assert_array_equal(query(some, 3), everything[some])
        np.testing.assert_array_equal(query(some[:1], 1), everything[some[:1]])


def test_cells_outside_their_column_are_refused(engine):
    with pytest.raises(ValueError, match="not a state"):
        engine.probabilities(cells([[3, 0, 0, 0, 0, 0]]), None, 1, 1)
    with pytest.raises(ValueError, match="not a state"):
        engine.sweep(cells([[U, 0, 0, 0, 0, 0]]), _core.Sweep.BLOCK, 1, 0, 0, 1)
