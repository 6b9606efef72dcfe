"""Quasi-random points for the tastes of a mixed logit, and for the noise of an MDCEV model."""

import numpy as np

from .._base.arrays import Floats
from .declaration import DEFAULT_DRAWS
from .design import Design

# Groups have draws of their own until these are used up, and then share them in turn.
MOST_NUMBERS = 2**22


def _uniforms(count: int, dimensions: int, seed: int) -> Floats:
    from scipy.stats import qmc  # slow to import, and most models do without

    engine = qmc.Sobol(dimensions, seed=np.random.default_rng(seed))
    # Half a step keeps them away from 0.
    return engine.random_base2((count - 1).bit_length())[:count] + 2.0 ** -(engine.bits + 1)


def _normals(count: int, dimensions: int, seed: int) -> Floats:
    from scipy.special import ndtri

    return ndtri(_uniforms(count, dimensions, seed))


def for_groups(design: Design, groups: int) -> Floats:
    """Standard normals, as sets x tastes x draws."""
    if not (tastes := len(design.tastes)):
        return np.empty((1, 0, 1))
    draws = design.declared.draws or DEFAULT_DRAWS
    sets = int(np.clip(MOST_NUMBERS // (draws * tastes), 1, groups))
    normals = _normals(sets * draws, tastes, design.declared.seed)
    return np.ascontiguousarray(normals.reshape(sets, draws, tastes).transpose(0, 2, 1))


def for_queries(design: Design) -> Floats:
    """The same for every row, so that a row's answer does not depend on the others."""
    declared = design.declared
    if declared.budget:
        uniforms = _uniforms(DEFAULT_DRAWS, design.outcome.states, declared.seed)
        return -np.log(-np.log(uniforms)).T
    if design.tastes:
        count = 2 ** (max(declared.draws or 0, DEFAULT_DRAWS) - 1).bit_length()
        return _normals(min(count, 2**16), len(design.tastes), declared.seed).T
    return np.empty((0, 0))
