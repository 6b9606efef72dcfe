"""The core's gradient and optimiser, on each back end."""

import numpy as np

from mdcrbm._columns.basis import Basis
from reference import UNKNOWN, Reference, assert_follows, cells, flat, make_trainer

SIZES = (2, 5, 30)
HIDDEN = 19
BASES = [
    Basis.separate(2),
    Basis.separate(5),
    Basis.smooth([np.arange(30)], np.arange(30) == 7, cyclic=True),
]
BASIS = Basis.stacked(BASES)
COLUMN_WEIGHTS = np.array([2.0, 1.0, 0.5])
EXACT = 1000

rng = np.random.default_rng(0)
ROWS = rng.integers(0, SIZES, (75, 3))
ROW_WEIGHTS = rng.uniform(0.2, 3, len(ROWS))
START = tuple(
    rng.normal(0, 0.4, shape).astype(np.float32)
    for shape in [(BASIS.coefficients, HIDDEN), sum(SIZES), HIDDEN]
)
EVERY_ROW = np.arange(len(ROWS))
# The last column is a number, whose last three states are codes.
PLACES = np.zeros((sum(SIZES), 3))
PLACES[7:34] = np.c_[rng.normal(size=(27, 2)), np.ones(27)]


def reference_at(variables):
    coefficients, visible_bias, hidden_bias = (array.astype(float) for array in variables)
    return Reference(SIZES, BASIS.expand(coefficients), visible_bias, hidden_bias)


def objective(variables):
    by_row = reference_at(variables).log_pseudo_likelihood(ROWS) @ COLUMN_WEIGHTS
    return np.average(by_row, weights=ROW_WEIGHTS)


def trainer(backend, contrasts=EXACT, rows=ROWS, row_weights=ROW_WEIGHTS, penalty=0.0):
    return make_trainer(
        backend,
        reference_at(START).columns,
        BASES,
        START,
        states=cells(rows),
        row_weights=row_weights,
        column_weights=COLUMN_WEIGHTS,
        places=PLACES,
        state_shares=1 / np.repeat(SIZES, SIZES),
        penalty=np.full(BASIS.coefficients, penalty),
        contrasts=contrasts,
    )


def test_the_scores_are_those_of_the_exact_conditionals(backend):
    reference = reference_at(START)
    losses, hits, errors = trainer(backend).score(EVERY_ROW, 0, 0, 1)
    np.testing.assert_allclose(losses, -ROW_WEIGHTS @ reference.log_pseudo_likelihood(ROWS), 1e-5)
    right = [reference.conditional(ROWS, i).argmax(axis=1) == ROWS[:, i] for i in range(3)]
    np.testing.assert_allclose(hits, right @ ROW_WEIGHTS, 1e-5)
    sums, own = reference.conditional(ROWS, 2) @ PLACES[7:], PLACES[7 + ROWS[:, 2]]
    squares = ((sums[:, :2] / sums[:, 2:] - own[:, :2]) ** 2).sum(axis=1) * own[:, 2]
    np.testing.assert_allclose(errors, [0, 0, squares @ ROW_WEIGHTS], 1e-5)


def test_the_gradient_matches_finite_differences(backend):
    point = [array.astype(float) for array in START]
    differences = []
    for array in point:
        for index in np.ndindex(array.shape):
            ends = []
            for step in (1e-5, -2e-5):
                array[index] += step
                ends.append(objective(point))
            array[index] += 1e-5
            differences.append((ends[0] - ends[1]) / 2e-5)
    found = flat(trainer(backend).gradient(EVERY_ROW, 0, 2))
    np.testing.assert_allclose(found, differences, atol=3e-6, rtol=1e-4)


def test_sampled_contrasts_are_unbiased(backend, afford):
    exact = flat(trainer(backend).gradient(EVERY_ROW, 0, 1))
    sampling = trainer(backend, contrasts=2)
    draws = np.array(
        [flat(sampling.gradient(EVERY_ROW, seed, 1)) for seed in range(afford(2000, least=400))]
    )
    errors = draws.std(axis=0) / np.sqrt(len(draws))
    assert errors.max() > 1e-5
    # A state too unlikely to be drawn at all shows no spread, so allow for a few draws of one.
    one_draw = ROW_WEIGHTS.max() / ROW_WEIGHTS.sum() / len(draws)
    assert (abs(draws.mean(axis=0) - exact) <= 5 * errors + 2 * one_draw).all()


def test_a_weight_of_two_is_a_repeated_row(backend):
    doubled = trainer(backend, row_weights=np.where(EVERY_ROW < 20, 2, 1))
    repeated = trainer(backend, rows=np.vstack([ROWS, ROWS[:20]]), row_weights=np.ones(95))
    np.testing.assert_allclose(
        flat(doubled.gradient(EVERY_ROW, 0, 1)),
        flat(repeated.gradient(np.arange(95), 0, 1)),
        atol=2e-6,
    )


def descend(trainer, steps, threads=1):
    for step, rate in enumerate(np.linspace(0.05, 0, steps)):
        trainer.train(EVERY_ROW, len(ROWS), [rate], [1], 0, step, threads)
    return trainer.read()


def test_steps_raise_the_objective_and_keep_weights_on_the_basis(backend):
    variables, weights = descend(trainer(backend), 50)
    assert objective(variables) > objective(START) + 1
    np.testing.assert_allclose(weights, reference_at(variables).weights, atol=1e-5)


def test_a_heavy_penalty_leaves_independent_columns(backend):
    variables, weights = descend(trainer(backend, penalty=5), 500)
    assert not weights.any()
    shares = np.bincount(ROWS[:, 1], ROW_WEIGHTS) / ROW_WEIGHTS.sum()
    np.testing.assert_allclose(reference_at(variables).conditional(ROWS, 1)[0], shares, atol=1e-3)


def test_training_does_not_depend_on_threads(backend):
    rows = np.where(np.random.default_rng(1).random(ROWS.shape) < 0.2, UNKNOWN, ROWS)
    one, three = (descend(trainer(backend, 2, rows), 30, threads)[0] for threads in (1, 3))
    np.testing.assert_array_equal(flat(one), flat(three))


def test_empty_cells_are_drawn_from_their_conditional(backend, afford):
    rows = np.tile([1, UNKNOWN, 9], (afford(20_000), 1))
    drawing = trainer(backend, rows=rows, row_weights=np.ones(len(rows)))
    assert drawing.score(np.arange(len(rows)), 0, 0, 2)[0, 1] == 0
    assert_follows(drawing.table()[1], reference_at(START).conditional(np.array([[1, 0, 9]]), 1))


def test_a_cell_that_names_a_set_is_drawn_from_it_and_teaches_it(backend, afford):
    allowed = np.array([False, True, False, True, True])
    rows = np.tile([1, SIZES[1], 9], (afford(20_000), 1))
    masked = make_trainer(
        backend,
        reference_at(START).columns,
        BASES,
        START,
        states=cells(rows),
        masks=[[], np.where(allowed, 0, -1e4), []],
    )
    found = masked.gradient(np.arange(len(rows)), 0, 1)[1][2:7]
    chances = reference_at(START).conditional(np.array([[1, 0, 9]]), 1)[0]
    within = chances * allowed / chances[allowed].sum()
    assert_follows(masked.table()[1], within)
    # The gradient of log P(set) by the biases.
    np.testing.assert_allclose(found, within - chances, atol=4 * 0.5 / np.sqrt(len(rows)))


def test_weights_stay_where_the_kernels_are_exact(backend):
    runaway = trainer(backend)
    runaway.train(EVERY_ROW, len(ROWS), [100], [1], 0, 0, 2)
    assert abs(runaway.read()[1]).max() == 30
