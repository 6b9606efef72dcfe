"""CD-1 with momentum in JAX and PyTorch, and scikit-learn's RBM.

Each returns a function that trains, and has compiled or warmed up before it is timed. All labels
are drawn at once from their inverse CDFs, with one uniform number each: sums within columns are
products with a block matrix, which is faster here than a softmax per column or Gumbel noise.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from experiment import BATCH, MOMENTUM, RATE, Encoded, Parameters

type Train = Callable[[Parameters, int, int], Parameters | None]  # from a start, epochs and a seed


def _label_matrices(data: Encoded) -> tuple[np.ndarray, np.ndarray]:
    """Which column each label belongs to, and which labels precede it there or are it."""
    member = block_diag(*(np.ones((size, 1)) for size in data.sizes))
    return np.float32(member), np.float32(np.triu(member @ member.T))


def with_jax(data: Encoded, hidden: int) -> Train:
    import jax
    import jax.numpy as jnp

    member, upto = _label_matrices(data)
    labels, columns = member.shape
    reals, positive = data.training.shape[1] - labels, data.spans[-2]
    column_of, is_first = member.argmax(axis=1), upto.sum(axis=0) == 1
    steps = len(data.training) // BATCH

    def step(state: Any, batch: Any) -> Any:
        (weights, visible_bias, hidden_bias), velocity = state
        rows, uniforms, normals = batch
        on = jax.nn.sigmoid(rows @ weights + hidden_bias)
        inputs = (uniforms[:, :hidden] < on).astype(jnp.float32) @ weights.T + visible_bias
        masses = jnp.exp(inputs[:, :labels])
        passed = masses @ upto > (uniforms[:, hidden:] * (masses @ member))[:, column_of]
        chosen = passed & (is_first | ~jnp.roll(passed, 1, axis=1))
        noise = normals[:, : reals // 2] * jax.nn.sigmoid(inputs[:, positive])
        drawn = jnp.hstack(
            [
                chosen,
                jax.nn.softplus(inputs[:, positive] + noise),
                inputs[:, positive.stop :] + normals[:, reals // 2 :],
            ]
        )
        on_again = jax.nn.sigmoid(drawn @ weights + hidden_bias)
        gradient = (
            rows.T @ on - drawn.T @ on_again,
            (rows - drawn).sum(axis=0),
            (on - on_again).sum(axis=0),
        )
        velocity = jax.tree.map(lambda v, g: MOMENTUM * v + RATE / BATCH * g, velocity, gradient)
        return (jax.tree.map(jnp.add, state[0], velocity), velocity), None

    @jax.jit
    def epoch(state: Any, table: Any, order: Any, uniforms: Any, normals: Any) -> Any:
        return jax.lax.scan(step, state, (table[order], uniforms, normals))[0]

    def train(start: Parameters, epochs: int, seed: int) -> Parameters:
        # NumPy makes random numbers faster than JAX does on a CPU.
        rng, table = np.random.Generator(np.random.SFC64(seed)), jnp.asarray(data.training)
        state = tuple(start), tuple(map(np.zeros_like, start))
        for _ in range(epochs):
            order = rng.permutation(len(table))[: steps * BATCH].reshape(steps, BATCH)
            uniforms = rng.random((steps, BATCH, hidden + columns), np.float32)
            normals = rng.standard_normal((steps, BATCH, reals), np.float32)
            state = jax.block_until_ready(epoch(state, table, order, uniforms, normals))
        return Parameters(*map(np.asarray, state[0]))

    train(data.start(hidden, 0), 2, 0)
    return train


def with_torch(data: Encoded, hidden: int) -> Train:
    import torch

    torch.set_num_threads(1)
    member, upto = map(torch.from_numpy, _label_matrices(data))
    labels, columns = member.shape
    reals, positive = data.training.shape[1] - labels, data.spans[-2]
    table = torch.from_numpy(data.training)

    @torch.inference_mode()
    def train(start: Parameters, epochs: int, seed: int) -> Parameters:
        rng = np.random.Generator(np.random.SFC64(seed))
        parameters = weights, visible_bias, hidden_bias = list(map(torch.tensor, start))
        velocity = list(map(torch.zeros_like, parameters))
        for _ in range(epochs):
            shuffled = table[torch.from_numpy(rng.permutation(len(table)))]
            noises = (
                rng.random((len(table), hidden), np.float32),
                rng.random((len(table), columns), np.float32),
                rng.standard_normal((len(table), reals), np.float32),
            )
            batches = (x.split(BATCH) for x in (shuffled, *map(torch.from_numpy, noises)))
            for rows, for_latents, for_labels, normals in zip(*batches, strict=True):
                on = torch.addmm(hidden_bias, rows, weights).sigmoid_()
                inputs = torch.addmm(visible_bias, for_latents.lt_(on), weights.T)
                masses = inputs[:, :labels].exp()
                excess = torch.addmm(
                    masses @ upto, for_labels * (masses @ member), member.T, alpha=-1
                )
                inputs[:, :labels] = (excess > 0) & (excess <= masses)
                normals[:, : reals // 2] *= inputs[:, positive].sigmoid()
                inputs[:, labels:] += normals
                inputs[:, positive] = torch.nn.functional.softplus(inputs[:, positive])
                on_again = torch.addmm(hidden_bias, inputs, weights).sigmoid_()
                rate = RATE / len(rows)
                velocity[0].addmm_(rows.T, on, beta=MOMENTUM, alpha=rate)
                velocity[0].addmm_(inputs.T, on_again, alpha=-rate)
                velocity[1].mul_(MOMENTUM).add_((rows - inputs).sum(0), alpha=rate)
                velocity[2].mul_(MOMENTUM).add_((on - on_again).sum(0), alpha=rate)
                torch._foreach_add_(parameters, velocity)
        return Parameters(*(array.numpy() for array in parameters))

    train(data.start(hidden, 0), 1, 0)
    return train


def with_sklearn(data: Encoded, hidden: int) -> Train:
    """It has only binary units, and persistent chains without momentum, so it is only timed."""
    from sklearn.neural_network import BernoulliRBM

    binary = np.float32(data.training > data.training.mean(axis=0))

    def train(start: Parameters, epochs: int, seed: int) -> None:
        settings = {"learning_rate": RATE, "batch_size": BATCH, "n_iter": epochs}
        BernoulliRBM(hidden, random_state=seed, **settings).fit(binary)

    return train


PEERS = {"JAX": with_jax, "PyTorch": with_torch, "scikit-learn": with_sklearn}
