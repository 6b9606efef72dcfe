"""Moves the alternatives' constants until the expected shares are the observed ones."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, listing
from .._base.records import to_stored
from .._base.threads import serial_blas
from .._core import choice as core
from .._frames.frame import Frame
from .arguments import finite
from .blocks import Blocks
from .design import Design, constants_of
from .fitted import CALIBRATED, FittedChoice
from .maximising import Problem, maximise
from .observations import engine_of
from .reading import Reading

NEVER = -50.0  # the constant of an alternative whose share is to be 0
TOLERANCE, MET = 1e-7, 1e-4


def calibrate(
    fitted: FittedChoice,
    frame: Frame,
    shares: Mapping[Any, float] | None,
    weights: Floats,
    threads: int,
) -> FittedChoice:
    design = fitted.design
    reading, weights = fitted.read_weighted(frame, weights)
    weights = weights / weights.sum()
    if shares is None:
        goal = np.bincount(reading.cases.chosen(), weights, design.outcome.states).astype(float)
    else:
        goal = _read_shares(design, shares)
    with serial_blas():
        constants = _solve(fitted, reading, weights, goal, threads)

    named = _named_constants(design)
    unnamed = [k for k in np.flatnonzero(goal) if k not in named]
    constants -= constants[unnamed[0]] if named and unnamed else goal @ constants
    parameters, remarks = fitted.parameters.copy(), dict(fitted.remarks)
    for k, (name, factor) in named.items():
        parameters[design.coefficients.index(name)] += constants[k] / factor
        constants[k], remarks[name] = 0, CALIBRATED
    notes = dataclasses.replace(fitted.notes, remarks=list(remarks.values()), calibrated=True)
    model, content = fitted.model, json.dumps(to_stored(notes), allow_nan=False)
    structure = _with_constants(fitted, constants)
    model = core.Model(structure, parameters, model.covariance, content, model.points, model.tables)
    return FittedChoice(model, design)


def _read_shares(design: Design, shares: Any) -> Floats:
    if not hasattr(shares, "items"):
        raise InputError("shares must be a mapping from alternatives to shares, or to counts.")
    goal = np.full(design.outcome.states, np.nan)
    for label, share in shares.items():
        goal[design.position(label, "shares")] = finite(share, f"shares: {label!r}")
    if absent := [design.outcome.labels[k] for k in np.flatnonzero(np.isnan(goal))]:
        raise InputError(f"shares has none for {listing(absent)}. Give each alternative one, or 0.")
    if goal.min() < 0 or not goal.any():
        raise InputError("shares must not be negative, or all 0.")
    return goal / goal.sum()


def _with_constants(fitted: FittedChoice, constants: Floats) -> core.Structure:
    return fitted.design.structure(fitted.description["indicators"], constants.tolist())


def _solve(
    fitted: FittedChoice, reading: Reading, weights: Floats, goal: Floats, threads: int
) -> Floats:
    """The shares are the gradient of the mean logsum, which is convex in the constants."""
    blocks, parameters = Blocks(len(weights), threads), fitted.parameters

    def totals(constants: Floats, with_products: bool) -> Floats:
        def of_block(block: slice) -> Floats:
            features = reading.features(block)
            probabilities = engine.probabilities(parameters, features)
            if with_products:
                roots = np.sqrt(weights[block, None]) * probabilities
                return roots.T @ roots
            return weights[block] @ np.hstack(
                [engine.logsums(parameters, features, -1), probabilities]
            )

        engine = engine_of(_with_constants(fitted, constants), fitted.points)
        return blocks.sum(of_block, fitted.work)

    def objective(constants: Floats) -> tuple[float, Floats]:
        found = totals(constants, False)
        return float(goal @ constants - found[0]), goal - found[1:]

    def curvature(constants: Floats) -> Floats:
        products = totals(constants, True)
        return np.diag(products.sum(axis=1)) - products

    start = np.array(constants_of(fitted.description))
    shares = totals(start, False)[1:]
    wanted = goal > 0
    start[wanted] += np.log(goal[wanted] / shares[wanted].clip(1e-30))
    start[~wanted] = NEVER
    lower, upper = np.where(wanted, -np.inf, NEVER), np.where(wanted, np.inf, NEVER)
    problem = Problem(objective, curvature, lower, upper, np.full(len(goal), 1e-14), TOLERANCE)
    constants = maximise(problem, start).parameters
    if np.abs(misses := objective(constants)[1]).max() > MET:
        k = int(misses.argmax())
        raise InputError(
            f"No constants give {fitted.alternatives[k]!r} a share of {goal[k]:.2%}: it stays at "
            f"{goal[k] - misses[k]:.2%}. Check where it, and the others, are available."
        )
    return constants


def _named_constants(design: Design) -> dict[int, tuple[str, float]]:
    """By alternative, a coefficient that only adds to its utility, and what that multiplies."""
    uses: dict[str, list[tuple[Any, float]]] = defaultdict(list)
    for _, program, k, name in (design.features[i] for i in design.terms):
        varies = any(isinstance(step, dict) for step in program)
        factor = np.nan if varies else core.values(json.dumps(program), [], 1).item()
        uses[str(name)] += [(k, factor)] if factor else []
    return {
        own[0][0]: (name, own[0][1])
        for name, own in reversed(uses.items())
        if len(own) == 1 and np.isfinite(own[0][1]) and design.tastes.get(name) != "lognormal"
    }
