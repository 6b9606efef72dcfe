"""Puts the same questions about two tiny models to two back ends, and compares the answers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core

type Array = NDArray[Any]
# A name, the answer, and the variance of its noise.
type Answer = tuple[str, Array, Array | float]

# The latent units and the last column each overrun a warp's 32 lanes.
SIZES = (3, 2, 35)
HIDDEN = 37
ROWS = 26  # shared unevenly among warps, so that they depend on each other
MEMBERS = 64
DRAWS = 4000
ROUNDING = 1e-3
STANDARD_ERRORS = 6


def disagreements(backend: _core.Backend, trusted: _core.Backend) -> list[str]:
    wrong = []
    for (name, found, noise), (_, expected, other_noise) in zip(
        _answers(backend), _answers(trusted), strict=True
    ):
        allowed = ROUNDING * (1 + abs(expected)) + STANDARD_ERRORS * np.sqrt(noise + other_noise)
        if not (abs(found - expected) <= allowed).all():
            wrong.append(name)
    return wrong


def _answers(backend: _core.Backend) -> Iterator[Answer]:
    rng = np.random.default_rng(0)
    labels = [
        _core.Column(f"c{i}", labels=list(map(str, range(size)))) for i, size in enumerate(SIZES)
    ]
    rows = rng.integers(0, SIZES, (ROWS, len(SIZES))).T.astype(np.uint16)

    model = _random_model(labels, sum(SIZES), rng)
    engine = _core.Engine(backend, model)
    yield "conditionals", engine.probabilities(rows, None, 2, 1), 0
    yield "activations", engine.activations(rows, None, 1), 0
    weights, totals = engine.shift_pool(rng.normal(0, 0.3, sum(SIZES)), 1)
    expected = engine.expect([(0, np.arange(SIZES[0])), (2, 2)], 1)
    yield "calibration", _flat((weights, totals, expected)), 0
    masses = _core.log_masses(backend, model, rows, None, 0, np.ones(sum(SIZES)), 0, None, 1)
    yield "free energies", masses, 0
    yield "samples", *_shares(engine.sample(DRAWS, 0, 1))
    partial = np.repeat(rows[:, :1], DRAWS, axis=1)
    partial[1:] = _core.UNKNOWN
    yield "completions", *_shares(engine.complete(partial, None, 0, None, 0, 1))

    trainer = _trainer(backend, model, rows, _core.Method.pseudo)
    yield "gradients", _flat(trainer.gradient(np.arange(ROWS), 0, 1)), 0
    scores = trainer.train(np.arange(ROWS), ROWS // 2, [0.05, 0.05], [1, 1], 0, 0, 1)
    # Adam magnifies the rounding of a gradient near zero, so its steps are judged by their effect.
    yield "training", np.append(scores[0], trainer.score(np.arange(ROWS), 0, 0, 1)[0]), 0

    model = _random_model([*labels[:2], _gaussian_column()], sum(SIZES[:2]) + 1, rng)
    yield "real-valued units", *_shares(_core.Engine(backend, model).sample(DRAWS, 0, 1))
    trainer = _trainer(backend, model, rows, _core.Method.cd)
    found = np.array([_flat(trainer.gradient(np.arange(ROWS), seed, 1)) for seed in range(30)])
    yield "contrastive gradients", found.mean(axis=0), found.var(axis=0, ddof=1) / len(found)


def _random_model(columns: list[_core.Column], units: int, rng: np.random.Generator) -> _core.Model:
    weights = rng.normal(0, 0.3, (units, HIDDEN))
    biases = rng.normal(0, 0.5, units) - weights.sum(axis=1) / 2, rng.normal(0, 0.5, HIDDEN)
    bits = np.packbits(rng.random((MEMBERS, HIDDEN)) < 0.5, axis=1, bitorder="little")
    return _core.Model(columns, weights, *biases, bits, rng.uniform(0.5, 2, MEMBERS))


def _gaussian_column() -> _core.Column:
    states = SIZES[-1]
    grid = np.linspace(-4, 4, states)
    codec = _core.NumberCodec(
        states=states, ladder=states, period=0, origin=0, scale=0, step=0,
        low=grid, high=grid, share=np.ones(states), state=np.arange(states),
    )  # fmt: skip
    return _core.Column("x", numbers=codec, units=_core.RealUnits(_core.Family.gaussian, [0], [1]))


def _trainer(
    backend: _core.Backend, model: _core.Model, rows: Array, method: _core.Method
) -> _core.Trainer:
    units = len(model.visible_bias)
    counting = np.arange(units + 1)
    return _core.Trainer(
        backend,
        model.columns,
        hidden=HIDDEN,
        basis=(units, counting, counting[:-1], np.ones(units)),
        states=rows,
        leans=None,
        method=method,
        gibbs_steps=1,
        contrasts=max(SIZES),
        row_weights=np.linspace(0.5, 2, ROWS),
        column_weights=np.ones(len(SIZES)),
        places=np.zeros((units, 3)),
        momentum=None,
        state_shares=np.full(units, 0.1),
        penalty=np.full(units, 0.01),
        penalty_taper=5,
        start=(model.weights, model.visible_bias, model.hidden_bias),
    )


def _shares(states: Array) -> tuple[Array, Array]:
    """The share of the draws in each state and up to it, with variances that are never zero."""
    each = [np.bincount(column, minlength=size) for column, size in zip(states, SIZES, strict=True)]
    counts = np.concatenate([*each, *map(np.cumsum, each)])
    return counts / DRAWS, (counts + 1) * (DRAWS + 1 - counts) / DRAWS**3


def _flat(arrays: tuple[Array, ...]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])
