"""Contrastive divergence and plain gradient steps, on each back end."""

import numpy as np
import pytest

from mdcrbm import _core
from mdcrbm._columns.basis import Basis
from mixed_reference import GRID, Mixed
from reference import UNKNOWN, Reference, assert_follows, cells, flat, make_trainer

BASES = [Basis.separate(size) for size in (3, 1, 2, 4)]
rng = np.random.default_rng(0)
ROWS = rng.integers([0, 30, 0, 0], [2, 36, 9, 4], (250, 4))
ROW_WEIGHTS = rng.uniform(0.2, 3, len(ROWS))
EVERY_ROW = np.arange(len(ROWS))
MIXED = Mixed(spread=0.7)


def trainer(backend, method="cd", rows=ROWS, **changes):
    settings = {
        "method": getattr(_core.Method, method),
        "row_weights": np.resize(ROW_WEIGHTS, len(rows)),
    }
    return make_trainer(
        backend, MIXED.columns, BASES, MIXED.parameters, states=cells(rows), **settings | changes
    )


def gradient_errors(fitting, repeats=120, burn_in=0):
    """In standard errors, which come from groups of repeats because persistent chains are slow."""
    found = [flat(fitting.gradient(EVERY_ROW, seed, 1)) for seed in range(burn_in + repeats)]
    groups = np.reshape(found[burn_in:], (20, -1, len(found[0]))).mean(axis=1)
    errors = groups.mean(axis=0) - flat(MIXED.exact_gradient(ROWS, ROW_WEIGHTS))
    return np.abs(errors) / (groups.std(axis=0, ddof=1) / np.sqrt(len(groups)))


def test_the_gradient_approaches_the_exact_one_as_chains_lengthen(backend, afford):
    lengths, repeats = (1, 2, afford(60, least=25)), afford(120, least=40)
    one, two, many = (gradient_errors(trainer(backend, gibbs_steps=k), repeats) for k in lengths)
    assert one.mean() > 1.5 * two.mean() > 3 * many.mean()
    assert many.max() < 7  # of 65 figures from Student's t with 19 degrees of freedom


def test_persistent_chains_give_the_exact_gradient_with_one_step(backend, afford):
    assert gradient_errors(trainer(backend, "pcd"), afford(600, least=200), burn_in=60).max() < 7


def test_a_reconstruction_is_scored_by_its_expected_errors(backend, afford):
    row, count = (1, 33, 7, 2), afford(40_000)
    fitting = trainer(backend, rows=[row] * count, row_weights=np.ones(count))
    losses, hits, errors = fitting.score(np.arange(count), 0, 0, 1) / count
    posterior, labels = MIXED.posterior(row), MIXED.given_latents(0)
    squares = (MIXED.inputs[:, 3] - GRID[33]) ** 2
    for found, by_latents in [
        (losses[0], -np.log(labels[:, 1])),
        (hits[0], labels.argmax(axis=1) == 1),
        (losses[1], squares / 2),
        (errors[1], squares),
    ]:
        mean = posterior @ by_latents
        assert abs(found - mean) < 5 * np.sqrt(posterior @ (by_latents - mean) ** 2 / count) + 1e-5


def test_empty_cells_are_redrawn_from_the_model(backend, afford):
    row, count = (UNKNOWN, UNKNOWN, 7, 2), afford(20_000)
    fitting = trainer(backend, rows=[row] * count)
    for step in range(20):
        assert not fitting.score(np.arange(count), 0, step, 2)[:, :2].any()
    for column in (0, 1):
        assert_follows(fitting.table()[column], MIXED.posterior(row) @ MIXED.given_latents(column))
    assert (row[2:] == fitting.table()[2:].T).all()


@pytest.mark.parametrize("method", ["cd", "pcd"])
@pytest.mark.parametrize("momentum", [None, 0.9])
def test_training_does_not_depend_on_threads(backend, method, momentum):
    results = []
    for threads in (1, 2):
        fitting = trainer(backend, method, momentum=momentum)
        scores = fitting.train(EVERY_ROW, 70, np.full(4, 0.05), np.ones(4), 1, 0, threads)
        results.append(np.append(scores, flat(fitting.read()[0])))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("momentum", [None, 0.9])
def test_a_new_trainer_goes_on_exactly_from_what_the_old_one_held(backend, momentum):
    def train(fitting, step):
        fitting.train(EVERY_ROW, 70, np.full(4, 0.05), np.ones(4), 1, step, 1)
        return flat(fitting.read()[0])

    rows = np.where(np.arange(ROWS.size).reshape(ROWS.shape) % 12 == 0, UNKNOWN, ROWS)
    old = trainer(backend, "pcd", rows, momentum=momentum)
    train(old, 0)
    new = trainer(backend, "pcd", ROWS[:5], momentum=momentum)
    new.write(old.read()[0])
    new.write_table(cells(rows), None, ROW_WEIGHTS, old.table())
    new.write_memory(old.read_memory())
    np.testing.assert_array_equal(train(new, 1), train(old, 1))
    with pytest.raises(ValueError, match="another trainer"):
        new.write_memory(old.read_memory()[:-1])


def test_plain_steps_follow_the_momentum_rule_and_keep_tied_biases(backend):
    counts = np.arange(5.0)
    bases = [Basis.separate(3), Basis.linear(counts)]
    start = rng.normal(0, 0.3, (4, 19)), rng.normal(0, 0.3, 8), rng.normal(0, 0.3, 19)
    columns, states = Reference.random((3, 5), 19).columns, cells(rng.integers(0, (3, 5), (40, 2)))
    fitting = make_trainer(backend, columns, bases, start, states=states, momentum=0.8)
    velocity, expected = 0, flat(start)
    for _ in range(3):
        weights, visible, hidden = fitting.gradient(np.arange(40), 0, 1)
        visible[3:] = counts * (counts @ visible[3:])
        velocity = 0.8 * velocity + flat((weights, visible, hidden))
        expected = expected + 0.02 * velocity
        fitting.train(np.arange(40), 40, [0.02], [1], 0, 0, 1)
    variables, weights = fitting.read()
    np.testing.assert_allclose(flat(variables), expected, atol=1e-5)
    np.testing.assert_allclose(weights[3:], np.outer(counts, variables[0][3]), atol=1e-6)
