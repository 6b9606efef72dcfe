"""Which maximisations a model needs: the plain logit first, then its latent units from there."""

from collections.abc import Callable

import numpy as np

from .._base.arrays import Floats
from .._base.errors import TrainingError, warn
from .declaration import Declaration
from .observations import Observations
from .parameters import Parameters
from .search import Optimum, Problem, maximise

# Distances from the maximum, in standard errors.
TOLERANCE, LOOSE_TOLERANCE, CONVERGED = 1e-4, 0.02, 0.05
DEFAULT_STARTS = 4
SAME_MAXIMUM = 0.1  # in log-likelihood
# A logit on this many rows starts from the estimates on every THINNING-th.
MANY_ROWS, THINNING = 50_000, 23


def find_optima(declared: Declaration, observed: Observations, space: Parameters) -> list[Optimum]:
    """One for each start, with the best first."""
    if declared.units:
        coefficients = _solve_logit(observed.without_units(), space).parameters
        optima = _solve_latent(declared, observed, space, coefficients)
    else:
        optima = [_solve_logit(observed, space)]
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


def agreeing(values: list[float]) -> int:
    """How many starts ended where the first did."""
    return sum(abs(value - values[0]) < SAME_MAXIMUM for value in values)


def _problem(
    observed: Observations,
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


def _solve_logit(observed: Observations, space: Parameters) -> Optimum:
    ridge = np.diag(space.typical[space.coefficients] ** 2)
    problem = _problem(observed, observed.information, 0 * ridge, space, TOLERANCE)
    start = np.zeros(len(ridge)).clip(problem.lower, problem.upper)
    if observed.blocks.rows < MANY_ROWS:
        return maximise(problem, start)
    # The ridge keeps finite what only the thinning leaves undetermined.
    few = observed.thinned(THINNING)
    pilot = maximise(_problem(few, few.information, ridge / 10, space, LOOSE_TOLERANCE), start)
    return maximise(problem, pilot.parameters, THINNING * pilot.curvature)


def _solve_latent(
    declared: Declaration, observed: Observations, space: Parameters, coefficients: Floats
) -> list[Optimum]:
    tolerance = LOOSE_TOLERANCE if declared.hidden else TOLERANCE
    problem = _problem(
        observed, lambda point: observed.score_products(point, 1), space.penalty, space, tolerance
    )
    rng = np.random.default_rng(declared.seed)
    starts = [space.start(coefficients, rng) for _ in range(declared.starts or DEFAULT_STARTS)]
    # A flat direction is no reason for a long step, least of all far from a maximum.
    ridge = np.diag(space.typical**2)
    problem = problem._replace(damping=1e-6 * ridge)
    optima = [maximise(problem, start, problem.curvature(start) + ridge) for start in starts]
    return sorted(optima, key=lambda found: (found.distance >= CONVERGED, -found.value))
