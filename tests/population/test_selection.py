"""The search itself, on candidates whose right answer is known."""

import numpy as np
import pytest
import scipy.sparse
import scipy.stats

from mdcrbm import _core


def select(amounts, households, targets, importance=None, local=None, seed=1):
    """One pool, and every zone with totals of its own."""
    sparse, targets = scipy.sparse.csr_array(amounts.astype(float)), np.array(targets, float)
    return _core.select_households(
        *(sparse.indptr, sparse.indices, sparse.data, [0, len(amounts)]),
        *(households, np.zeros(len(households)), np.arange(targets.size), targets),
        np.ones(amounts.shape[1]) if importance is None else importance,
        *(amounts.shape[1] if local is None else local, seed, lambda done: None),
    )


def test_what_the_margins_leave_open_follows_the_exact_conditional_distribution():
    counts = [600, 100, 100, 200]  # of neither, a, b and both: an odds ratio of 12
    amounts = np.repeat([[0, 0], [1, 0], [0, 1], [1, 1]], counts, axis=0)
    zones, size, a, b = 300, 30, 20, 12
    chosen = amounts[select(amounts, [size] * zones, [[a, b]] * zones)].reshape(zones, size, 2)
    assert (chosen.sum(axis=1) == [a, b]).all()
    exact = scipy.stats.nchypergeom_fisher(size, a, b, 12)
    both = chosen.all(axis=2).sum(axis=1)
    assert abs(both.mean() - exact.mean()) < 4 * exact.std() / np.sqrt(zones)


def test_a_large_zone_far_from_the_candidates_is_met_and_keeps_their_odds_ratio():
    amounts = np.repeat([[0, 0], [1, 0], [0, 1], [1, 1]], [600, 100, 100, 200], axis=0)
    chosen = amounts[select(amounts, [20_000], [[16_000, 8_000]])]
    assert chosen.sum(axis=0).tolist() == [16_000, 8_000]
    table = np.bincount(chosen @ [1, 2])
    assert abs(np.log(table) @ [1, -1, -1, 1] - np.log(12)) < 4 * np.sqrt((1 / table).sum())


@pytest.mark.parametrize(("importance", "met"), [([3, 1], 10), ([1, 3], 30)])
def test_the_more_important_of_two_contradictions_is_met(importance, met):
    amounts = np.repeat([[0, 0], [1, 1]], 50, axis=0)
    assert amounts[select(amounts, [50], [[10, 30]], importance), 0].sum() == met


def test_zones_without_candidates_and_stray_positions_are_refused():
    with pytest.raises(ValueError, match="no candidates"):
        select(np.zeros((0, 1)), [3], [[1]])
    with pytest.raises(ValueError, match="do not fit"):
        select(np.ones((5, 2)), [3, 3], [[1, 1]])


def test_zones_share_alike_in_what_a_wider_total_asks():
    sparse, zones, size = scipy.sparse.csr_array(np.repeat([[0.0], [1]], [80, 20], axis=0)), 8, 4000
    none = np.zeros(zones)
    chosen = _core.select_households(
        *(sparse.indptr, sparse.indices, sparse.data, [0, 100], none + size, none, none),
        *([zones * size / 2], [1], 0, 1, lambda done: None),
    )
    shares = (chosen >= 80).reshape(zones, size).mean(axis=1)
    assert shares.mean() == 0.5
    assert abs(shares - 0.5).max() < 4 * np.sqrt(0.25 / size)
