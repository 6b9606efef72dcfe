"""What only the CUDA back end has to get right. The `backend` fixture holds it to all the rest."""

import copy
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import mdcrbm
import test_contrastive
import test_trainer
from mdcrbm import _core
from mdcrbm._base import devices
from mdcrbm._columns.basis import Basis
from mixed_reference import Mixed
from reference import UNKNOWN, Reference, assert_follows, cells, flat, make_trainer

U = UNKNOWN
CPU = devices.cpu_backend


def ask_everything(backend, model, sizes, method):
    rng = np.random.default_rng(0)
    full = cells(rng.integers(0, sizes, (13, len(sizes))))
    holed = np.where(rng.random(full.shape) < np.linspace(0, 1.1, 13), U, full)
    engine, units = _core.Engine(backend, model), len(model.visible_bias)
    yield engine.sample(50, 1, 1)
    yield engine.complete(holed, None, 1, None, 0, 1)
    yield engine.activations(holed[:, ::6], None, 1)
    for column in range(1, len(sizes)):
        yield engine.probabilities(holed[:, ::12], None, column, 1)
    for kind in (_core.Sweep.BLOCK, _core.Sweep.COLLAPSED):
        yield engine.sweep(full, kind, 2, 1, 0, 1)
        yield engine.draw_latents(full, kind, 2, 1, 0, 1)
    for steps in (0, 3):
        yield _core.log_masses(
            backend, model, holed[:, ::6], None, steps, [0.1] * units, 0, None, 1
        )
    if method == "pseudo":
        yield engine.expect([(1, rng.normal(size=sizes[1])), (3, 3)], 1)
        yield flat(engine.shift_pool(rng.normal(size=units), 1))
    bases = [Basis.separate(len(c.units.mean) if c.units else c.states) for c in model.columns]
    start = model.weights, model.visible_bias, model.hidden_bias
    for momentum in (None, 0.9):
        trainer = make_trainer(
            backend, model.columns, bases, start,
            states=holed, method=getattr(_core.Method, method), contrasts=4, momentum=momentum,
        )  # fmt: skip
        yield trainer.train(np.arange(13), 5, [0.05] * 3, [1] * 3, 0, 0, 1)
        yield flat((*trainer.read()[0], trainer.table(), trainer.read_memory()))


@pytest.mark.parametrize("method", ["pseudo", "pcd"])
def test_every_kernel_repeats_exactly_whatever_the_schedule(gpu, method):
    model, sizes = Mixed().model(), (3, 57, 24, 4)
    if method == "pseudo":
        sizes = (3, 33, 1, 70, 31)
        model = Reference.random(sizes, hidden=7).model(np.arange(600) % 128)
    for one, other in zip(
        *(ask_everything(gpu, model, sizes, method) for _ in range(2)), strict=True
    ):
        assert np.isfinite(one).all()
        np.testing.assert_array_equal(one, other)


def test_adam_takes_the_steps_that_it_takes_on_the_cpu(gpu):
    results = []
    for backend in (gpu, CPU):
        trainer = test_trainer.trainer(backend, penalty=0.01)
        scores = trainer.train(test_trainer.EVERY_ROW, 20, np.full(4, 0.03), np.ones(4), 0, 0, 1)
        variables, weights = trainer.read()
        results.append(np.append(flat((*variables, weights)), scores))
    np.testing.assert_allclose(*results, rtol=1e-4, atol=3e-4)
    assert np.median(abs(flat(variables) - flat(test_trainer.START))) > 0.02


@pytest.mark.parametrize("method", ["pseudo", "pcd"])
def test_a_streamed_table_trains_as_a_resident_one(gpu, monkeypatch, method):
    source = test_trainer if method == "pseudo" else test_contrastive
    rows = np.where(np.random.default_rng(0).random(source.ROWS.shape) < 0.2, U, source.ROWS)
    order = np.random.default_rng(1).permutation(len(rows))[:70]
    results = []
    for megabytes in ("100", "0"):
        monkeypatch.setenv("MDCRBM_CUDA_TABLE_MB", megabytes)
        trainer = source.trainer(gpu, 2 if method == "pseudo" else method, rows)
        for step in range(2):
            scores = trainer.train(order, 30, np.full(3, 0.05), np.ones(3), 0, step, 1)
        results.append(flat((*trainer.read()[0], scores, trainer.table())))
        assert (trainer.table()[:, order] != U).all()
    np.testing.assert_array_equal(*results)


def test_a_pass_of_several_launches_is_its_batches_one_after_another(gpu):
    count = 4100
    trainers = [test_contrastive.trainer(gpu, momentum=0.5) for _ in range(2)]
    order, rates = np.resize(test_contrastive.EVERY_ROW, count), np.linspace(0.002, 0.001, count)
    whole = trainers[0].train(order, 1, rates, np.ones(count), 0, 0, 1)
    halves = sum(
        trainers[1].train(order[at], 1, rates[at], np.ones(len(at)), 0, 0, 1)
        for at in np.split(np.arange(count), 2)
    )
    np.testing.assert_array_equal(whole, halves)
    np.testing.assert_array_equal(*(flat(trainer.read()[0]) for trainer in trainers))


@pytest.mark.parametrize(("sizes", "hidden"), [((2, 4000), 9), ((3, 5), 2048), ((2,) * 70, 65)])
def test_models_that_outgrow_a_warp_or_shared_memory(gpu, sizes, hidden):
    reference = Reference.random(sizes, hidden, spread=0.1)
    engine = reference.engine(gpu)
    rows = np.random.default_rng(0).integers(0, sizes, (40, len(sizes)))
    last = len(sizes) - 1
    found = engine.probabilities(cells(rows), None, last, 1)
    np.testing.assert_allclose(found, reference.conditional(rows, last), rtol=1e-3)
    bits = engine.draw_latents(cells(rows), _core.Sweep.BLOCK, 0, 1, 0, 1)
    means = reference.activations(rows)
    errors = np.unpackbits(bits, axis=1, count=hidden, bitorder="little") - means
    assert abs((errors * (means - 0.5)).sum()) < 5 * np.sqrt(
        (means * (1 - means) * (means - 0.5) ** 2).sum()
    )


def test_an_enumeration_that_warps_share(gpu):
    reference = Reference.random((3, 4), hidden=12)
    model = reference.model()
    found = _core.log_masses(gpu, model, cells([[U, U], [1, U]]), None, 0, np.ones(7), 0, None, 1)
    rest = reference.latent_states @ reference.hidden_bias + logsumexp(reference.logits(1), axis=1)
    first = logsumexp(reference.logits(0), axis=1), reference.logits(0)[:, 1]
    np.testing.assert_allclose(found[:, 0], logsumexp(rest + np.array(first), axis=1), atol=1e-4)


def test_chains_correct_a_pool_that_says_little(gpu):
    reference = Reference.random((3, 2, 41, 37, 33), hidden=9, spread=0.5)
    row = [2, U, U, U, U]
    exact = reference.marginal(row, 1), reference.latent_posterior(row) @ reference.latent_states
    estimates = {gpu: [], CPU: []}
    for backend, seed in itertools.product(estimates, range(12)):
        # A chain's noise is fixed by its member's place, so the 100 that count are scattered.
        rng = np.random.default_rng(seed)
        weights = np.where(rng.permutation(2000) < 100, 1, 1e-20)
        engine, given = reference.engine(backend, rng.integers(0, 512, 2000), weights), cells([row])
        answers = engine.probabilities(given, None, 1, 1), engine.activations(given, None, 1)
        estimates[backend].append(flat(answers))
    differences = np.subtract(*estimates.values())
    assert (abs(differences.mean(axis=0)) < 7 * stats.sem(differences)).all()
    # The pool alone has every latent unit on half the time.
    errors = abs(np.mean(estimates[gpu], axis=0) - flat(exact))[2:]
    assert errors.mean() < abs(0.5 - exact[1]).mean() / 2


def test_a_query_that_needs_a_pool_says_so(gpu):
    engine = Reference.random((40, 40, 40), hidden=4).engine(gpu)
    rows = cells([[0, 0, U], [U, U, U]])
    for query in (
        lambda: engine.sample(3, 0, 1),
        lambda: engine.complete(rows, None, 0, None, 0, 1),
        lambda: engine.activations(rows, None, 1),
    ):
        with pytest.raises(RuntimeError, match="needs a pool"):
            query()


def test_threads_may_share_an_engine(gpu):
    reference = Reference.random((3, 41, 37), hidden=9)
    engine, rows = reference.engine(gpu, reference.draw_latents(600)), cells([[1, U, U]] * 60)
    with ThreadPoolExecutor(3) as threads:
        drawn = list(threads.map(lambda _: engine.complete(rows, None, 1, None, 0, 1), range(6)))
    assert (np.array(drawn) == drawn[0]).all()


@pytest.mark.parametrize("others", [{}, {"a": "0", "b": "1"}, {"a": "0", "b": "1", "mode": "walk"}])
def test_a_given_district_masks_the_zones(gpu, afford, zoned, others):
    exact = zoned.predict_proba(pd.DataFrame([others | {"district": "B"}]), "zone").iloc[0]
    model = copy.copy(zoned)
    model.device = "cuda"
    drawn = model.sample(afford(20_000), given=others | {"district": "B"}, seed=1)
    assert set(drawn["zone"]) == {f"z{i}" for i in range(6, 12)}
    assert_follows(exact.index.get_indexer(drawn["zone"]), exact.to_numpy())
    given = pd.DataFrame([others | {"district": "B"}])
    found, expected = (each.predict_proba(given, "mode") for each in (model, zoned))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)


@pytest.fixture(scope="module")
def zoned():
    rng = np.random.default_rng(0)
    zone = rng.integers(0, 24, 2000)
    trips = pd.DataFrame(
        {
            "zone": [f"z{i}" for i in zone],
            "district": np.array(list("ABCD"))[zone // 6],
            "mode": np.where(rng.random(2000) < 0.2 + zone % 2 / 2, "walk", "car"),
            "a": rng.integers(0, 20, 2000).astype(str),
            "b": rng.integers(0, 20, 2000).astype(str),
        }
    )
    schema = {"a": "categorical", "b": "categorical"}
    return mdcrbm.RBM(16, schema=schema, epochs=20, device="cpu").fit(trips)
