"""The pool of latent states that every sample starts from.

Chains start at training rows, so that clusters which they cross slowly keep their shares. They
run until they cannot be traced back to those rows, and only their latent states are kept.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base.arrays import Indices
from .._base.devices import Compute
from .._columns.variable import States
from .._model.notes import MOST_RECALL
from .dataset import Dataset
from .objective import Parameters

# Sweeps and the inverse temperature before them, from the least mixing to the most. Chains drift
# from the data where the model is imperfect, so they stop once they have lost their start.
MIXINGS = ((6, 1), *((12, heat) for heat in (1, 0.85, 0.7, 0.55, 0.4, 0.2, 0)))
BLOCK_SWEEPS = 4  # for each collapsed one, where real-valued units allow none
CHAINS = (8192, 65536)  # one per row, within these limits
PROBES = 2048


class Pool(NamedTuple):
    bits: NDArray[np.uint8]
    recall: float
    heat: float


def engine_of(
    backend: _core.Backend,
    data: Dataset,
    parameters: Parameters,
    bits: ArrayLike = (),
    weights: ArrayLike = (),
) -> _core.Engine:
    model = _core.Model(data.columns, *parameters, bits, weights)
    return _core.Engine(backend, model)


def recall(starts: States, ends: States, groups: Indices) -> float:
    """The share of chains that are nearer to their own start than to that of any other group,
    less what it would be by chance."""
    distance = np.zeros((len(groups), len(groups)), np.uint16)
    for start, end in zip(starts, ends, strict=True):
        distance += end[:, None] != start

    def nearest_is(own: Indices) -> float:
        others = np.where(groups[own, None] == groups, len(starts), distance)
        return float((distance[np.arange(len(own)), own] < others.min(axis=1)).mean())

    chains = np.arange(len(groups))
    return nearest_is(chains) - nearest_is(np.roll(chains, 1))


def grow(
    data: Dataset,
    completed: States,
    parameters: Parameters,
    size: int,
    rng: np.random.Generator,
    compute: Compute,
) -> Pool:
    backend, threads = compute
    cumulative = np.cumsum(data.weights)
    branches = max(round(size / np.clip(data.rows, *CHAINS)), 1)
    chains = size // branches
    positions = (np.arange(chains) + rng.random()) / chains * cumulative[-1]
    rows = rng.permutation(np.searchsorted(cumulative[:-1], positions))
    starts = completed[:, rows]
    engine = engine_of(backend, data, parameters)
    seed = int(rng.integers(2**63))

    def mix(states: States, sweeps: int, heat: float) -> States:
        steps, collapsed = math.ceil((1 - heat) * 40), _core.Sweep.COLLAPSED
        for step, inverse_temperature in enumerate(np.linspace(heat, 1, steps, endpoint=False)):
            warm = engine_of(backend, data, _tempered(data, parameters, inverse_temperature))
            states = warm.sweep(states, collapsed, 2, seed, 2 + step, threads)
        sweeps *= 1 if data.finite else BLOCK_SWEEPS
        return engine.sweep(states, collapsed, sweeps, seed, 0, threads)

    # A few chains find the least mixing that is enough. Chains are keyed by position, so the same
    # ones then lead the whole pool.
    probes = starts[:, :PROBES]
    for sweeps, heat in MIXINGS:
        remembered = recall(probes, mix(probes, sweeps, heat), data.groups[rows[:PROBES]])
        if remembered <= MOST_RECALL:
            break
    # Each chain branches into several members, which one more sweep sets apart.
    ends = np.tile(mix(starts, sweeps, heat), branches)
    bits = engine.draw_latents(ends, _core.Sweep.BLOCK, 1, seed, 1, threads)
    return Pool(bits, remembered, heat)


def _tempered(data: Dataset, parameters: Parameters, inverse_temperature: float) -> Parameters:
    """A model on the way from independent columns, at 0, to the fitted one, at 1."""
    weights, visible_bias, hidden_bias = (inverse_temperature * array for array in parameters)
    independent = (1 - inverse_temperature) * data.independent_bias
    return Parameters(weights, (visible_bias + independent).astype(np.float32), hidden_bias)
