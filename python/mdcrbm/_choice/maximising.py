"""Maximises a likelihood with L-BFGS-B, in coordinates that make its curvature the identity.

So the units of the terms do not matter, and a gradient reads as a distance in standard errors.
The plain logit is solved first, and a richer model starts from there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from .._base.arrays import Floats, Indices
from .._base.errors import TrainingError, warn
from .declaration import DEFAULT_DRAWS, Declaration
from .fitted import agreeing
from .observations import Observations, Observed
from .parameters import Parameters

# An eigenvalue below this, of a curvature scaled to a unit diagonal, counts as zero.
FLAT = 1e-10
MOST_ROUNDS = 40
STEPS_IN_A_ROUND = 60
# Distances from the maximum, in standard errors.
TOLERANCE, LOOSE_TOLERANCE, CONVERGED = 1e-4, 0.02, 0.05
SIMULATED_TOLERANCE, PILOT_TOLERANCE = 2e-3, 0.1
DEFAULT_STARTS = 4
# A mixed logit starts from the estimates on about this many draws.
PILOT_DRAWS = 64
# A logit on this many rows starts from the estimates on every THINNING-th.
MANY_ROWS, THINNING = 50_000, 23


class Problem(NamedTuple):
    objective: Callable[[Floats], tuple[float, Floats]]  # to be maximised, with its gradient
    curvature: Callable[[Floats], Floats]  # like minus its Hessian, and never indefinite
    lower: Floats
    upper: Floats
    noise: Floats  # a parameter with less curvature than this has no effect
    tolerance: float  # in standard errors
    damping: Floats | float = 0  # added to the curvature to choose a step


class Optimum(NamedTuple):
    parameters: Floats
    value: float
    curvature: Floats
    held: np.ndarray  # fixed, or pressed against a bound
    distance: float  # from the maximum, in standard errors


def inverse_root(curvature: Floats, noise: Floats) -> tuple[Floats, np.ndarray]:
    """R such that R R' inverts the curvature where it is not flat, and who lies in a flat part."""
    diagonal = np.diag(curvature)
    alive = diagonal > noise
    scale = np.where(alive, 1 / np.sqrt(np.where(alive, diagonal, 1)), 0)
    values, vectors = np.linalg.eigh(curvature * np.outer(scale, scale))
    kept = values > FLAT
    flat = np.sum(vectors[:, ~kept] ** 2, axis=1) > 1e-6
    return scale[:, None] * vectors[:, kept] / np.sqrt(values[kept]), flat


def maximise(problem: Problem, start: Floats, guess: Floats | None = None) -> Optimum:
    """`guess` stands in for the curvature at the start."""
    point, (value, gradient) = start, problem.objective(start)
    curvature = problem.curvature(start) if guess is None else guess
    rounds, stalled = 0, False
    while True:
        held = (problem.lower == problem.upper) | np.where(
            gradient > 0, point >= problem.upper, (point <= problem.lower) & (gradient < 0)
        )
        axes, bounded = _axes(problem, curvature + problem.damping, ~held)
        distance = float(np.abs(gradient @ axes).max(initial=0))
        # Rounding hides an improvement of less than this from the line search.
        tolerance = max(problem.tolerance, np.sqrt(1e-13 * abs(value)))
        if curvature is not guess and (distance < tolerance or stalled or rounds == MOST_ROUNDS):
            return Optimum(point, value, curvature, held, distance)
        before, rounds = value, rounds + 1
        if distance > 0:
            point, value, gradient = _climb(
                problem, point, value, gradient, axes, bounded, tolerance
            )
        stalled = not value > before and curvature is not guess
        curvature = problem.curvature(point)


def _axes(problem: Problem, curvature: Floats, moving: np.ndarray) -> tuple[Floats, np.ndarray]:
    """Directions of unit curvature. Each bounded parameter moves along just one, which leads."""
    has_bound = np.isfinite(problem.lower) | np.isfinite(problem.upper)
    bounded = np.flatnonzero(moving & has_bound & (np.diag(curvature) > problem.noise))
    free = np.flatnonzero(moving & ~has_bound)
    root, _ = inverse_root(curvature[np.ix_(free, free)], problem.noise[free])
    coupling = root.T @ curvature[np.ix_(free, bounded)]
    own = curvature[bounded, bounded]
    scale = 1 / np.sqrt(np.maximum(own - np.sum(coupling**2, axis=0), FLAT * own))
    axes = np.zeros((len(moving), len(bounded) + root.shape[1]))
    axes[bounded, np.arange(len(bounded))] = scale
    axes[free] = np.hstack([-root @ coupling * scale, root])
    return axes, bounded


def _climb(
    problem: Problem,
    origin: Floats,
    value: float,
    gradient: Floats,
    axes: Floats,
    bounded: np.ndarray,
    tolerance: float,
) -> tuple[Floats, float, Floats]:
    # L-BFGS-B tries a step of length 1 first, which this makes Newton's step.
    length = float(np.linalg.norm(gradient @ axes))
    axes = axes * length
    count = len(bounded)
    low, high = np.full((2, axes.shape[1]), [[-np.inf], [np.inf]])
    low[:count] = (problem.lower - origin)[bounded] / axes[bounded, np.arange(count)]
    high[:count] = (problem.upper - origin)[bounded] / axes[bounded, np.arange(count)]
    best = last = origin, value, gradient

    def loss(step: Floats) -> tuple[float, Floats]:
        nonlocal best, last
        point = origin + axes @ step
        point = np.where(_among(bounded, step <= low, len(point)), problem.lower, point)
        point = np.where(_among(bounded, step >= high, len(point)), problem.upper, point)
        if step.any():
            last = point, *problem.objective(point)
        if not (np.isfinite(last[1]) and np.isfinite(last[2]).all()):
            return 1e6, np.zeros_like(step)
        if last[1] >= best[1]:
            best = last
        return (value - last[1]) / length**2, -(last[2] @ axes) / length**2

    options = {"maxiter": STEPS_IN_A_ROUND, "maxcor": 30, "ftol": 0, "gtol": tolerance / length / 3}
    first = np.zeros(axes.shape[1])
    minimize(loss, first, jac=True, method="L-BFGS-B", bounds=Bounds(low, high), options=options)
    return best


def _among(bounded: np.ndarray, reached: np.ndarray, count: int) -> np.ndarray:
    """The parameters whose bound is reached, which rounding must not leave just short of it."""
    mask = np.zeros(count, bool)
    mask[bounded] = reached[: len(bounded)]
    return mask


def find_optima(
    declared: Declaration, observed: Observed, space: Parameters, groups: Indices | None
) -> list[Optimum]:
    """One for each start, with the best first. It may raise the penalty of `space`."""
    if declared.budget:
        optima = _solve_richer(declared, observed, space, np.zeros(space.coefficients.stop))
    elif declared.is_logit and not declared.units:
        optima = [_solve_logit(observed, space)]
    else:
        coefficients = _solve_logit(plain := observed.plain(), space).parameters
        if declared.hidden and not declared.penalty and groups is not None:
            assert isinstance(plain, Observations)
            space.penalty *= plain.repetition(coefficients, groups, space.traits)
        optima = _solve_richer(declared, observed, space, coefficients)
    if not (distance := optima[0].distance) < CONVERGED:
        raise TrainingError(
            f"The estimation stopped {distance:.2g} standard errors short of a maximum, and left "
            "no model. Look for extreme values in the terms, or simplify the model."
        )
    # Hidden units have many maxima that predict alike, but an attitude is there to be read.
    if not declared.hidden and len(optima) > agreeing([found.value for found in optima]) == 1:
        warn(
            f"Only 1 of {len(optima)} starts reached the best maximum, so there may be a better "
            "one. Raise starts=."
        )
    return optima


def _problem(
    observed: Observed,
    information: Callable[[Floats], Floats],
    penalty: Floats,
    space: Parameters,
    tolerance: float,
) -> Problem:
    """For as many of the parameters as the penalty covers."""

    def objective(point: Floats) -> tuple[float, Floats]:
        value, gradient = observed.likelihood(point)
        pull = penalty @ point
        return value - float(point @ pull) / 2, gradient - pull

    lower, upper, noise = (part[: len(penalty)] for part in (space.lower, space.upper, space.noise))
    return Problem(objective, lambda at: information(at) + penalty, lower, upper, noise, tolerance)


def _solve_logit(observed: Observed, space: Parameters) -> Optimum:
    ridge = np.diag(space.typical[space.coefficients] ** 2)
    problem = _problem(observed, observed.information, 0 * ridge, space, TOLERANCE)
    start = np.zeros(len(ridge)).clip(problem.lower, problem.upper)
    if len(observed.weights) < MANY_ROWS:
        return maximise(problem, start)
    # The ridge keeps finite what only the thinning leaves undetermined.
    few = observed.thinned(THINNING)
    pilot = maximise(_problem(few, few.information, ridge / 10, space, LOOSE_TOLERANCE), start)
    return maximise(problem, pilot.parameters, THINNING * pilot.curvature)


def _solve_richer(
    declared: Declaration, observed: Observed, space: Parameters, coefficients: Floats
) -> list[Optimum]:
    # A flat direction is no reason for a long step, least of all far from a maximum.
    ridge = np.diag(space.typical**2)

    def problem_of(own: Observed, tolerance: float) -> Problem:
        problem = _problem(
            own, lambda at: own.score_products(at, 1), space.penalty, space, tolerance
        )
        return problem._replace(damping=1e-6 * ridge)

    def solve(problem: Problem, start: Floats) -> Optimum:
        return maximise(problem, start, problem.curvature(start) + ridge)

    rng = np.random.default_rng(declared.seed)
    count = declared.starts or (DEFAULT_STARTS if declared.units else 1)
    starts = [space.start(coefficients, rng) for _ in range(count)]
    if declared.random:
        draws = declared.draws or DEFAULT_DRAWS
        pilot = problem_of(observed.thinned(max(draws // PILOT_DRAWS, 1)), PILOT_TOLERANCE)
        # A spread's sign means nothing, so the pilot may cross 0 and need not stop there.
        spreads = space.spreads[space.lower[space.spreads] == 0]
        lower = space.lower.copy()
        lower[spreads] = -space.upper[spreads]
        starts = [solve(pilot._replace(lower=lower), start).parameters for start in starts]
        for start in starts:
            least = np.minimum(0.1 / space.typical[spreads], space.upper[spreads])
            sizes = np.abs(start[spreads])
            start[spreads] = sizes.clip(least)
    tolerance = (
        LOOSE_TOLERANCE
        if declared.hidden
        else SIMULATED_TOLERANCE
        if declared.random
        else TOLERANCE
    )
    optima = [solve(problem_of(observed, tolerance), start) for start in starts]
    return sorted(optima, key=lambda found: (found.distance >= CONVERGED, -found.value))
