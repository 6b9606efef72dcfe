"""The covariance of the estimates, and which of them the data do not determine."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats
from .declaration import Declaration
from .fitted import AT_BOUND, COLLINEAR, FIXED, UNBOUNDED, UNMEASURED
from .maximising import Optimum, inverse_root
from .observations import Observed
from .parameters import Parameters

# An estimate has run away if its error is this large in units of utility, and has also grown this
# many times from that at 0. The first alone would catch the constant beside a calendar year.
RUNAWAY = 100.0
STEP = 1e-5


class Uncertainty(NamedTuple):
    covariances: dict[str, Floats]  # the last is the one to rely on
    remarks: list[str | None]
    effective_parameters: float


def _hessian(observed: Observed, space: Parameters, point: Floats) -> Floats:
    """Minus the Hessian, from the exact gradient."""
    rows = np.zeros((len(point),) * 2)
    for i in np.flatnonzero(space.lower < space.upper):
        step = np.zeros(len(point))
        step[i] = STEP / space.typical[i]
        below, above = (observed.likelihood(point + sign * step)[1] for sign in (-1, 1))
        rows[i] = (below - above) / (2 * step[i])
    return (rows + rows.T) / 2


def assess(
    declared: Declaration,
    observed: Observed,
    space: Parameters,
    optimum: Optimum,
    groups: np.ndarray | None,
) -> Uncertainty:
    point, moving = optimum.parameters, ~optimum.held
    inverse, flat = _invert(curvature := optimum.curvature, space.noise, moving)
    if len(point) > space.coefficients.stop:
        only_hidden = declared.hidden and not declared.attitudes
        curvature = space.penalty + (
            observed.information(point) if only_hidden else _hessian(observed, space, point)
        )
        # Differences blur a flat direction that the search's own curvature shows exactly.
        inverse, also_flat = _invert(curvature, space.noise, moving)
        flat |= also_flat
    errors = np.sqrt(np.diag(inverse))
    collinear, runaway = np.zeros_like(flat), errors * space.typical > RUNAWAY
    if (flat | runaway)[part := space.coefficients].any():
        at_zero = observed.plain().information(np.zeros(part.stop))
        first_inverse, collinear[part] = _invert(at_zero, space.noise[part], moving[part])
        runaway[part] &= errors[part] > RUNAWAY * np.sqrt(np.diag(first_inverse))

    products = {"robust": observed.score_products(point, 2)}
    if groups is not None:
        scores = observed.group_scores(point, groups)
        scores -= scores.mean(axis=0)
        products["clustered"] = scores.T @ scores * len(scores) / (len(scores) - 1)
    covariances = {"classical": inverse} | {
        name: inverse @ (product + space.penalty) @ inverse for name, product in products.items()
    }
    lost = flat | runaway
    unmeasured = declared.units and lost[part.stop :].any()
    remarks = np.select(
        [space.lower == space.upper, optimum.held, collinear, lost],
        [FIXED, AT_BOUND, COLLINEAR, UNMEASURED if unmeasured else UNBOUNDED],
        "",
    )
    # Rows of a group repeat each other, and then a parameter fits more of their noise. This is
    # Takeuchi's count. A panel's likelihood allows for its groups already.
    noise = (
        products["clustered"]
        if groups is not None and not declared.random
        else curvature - space.penalty
    )
    effective = float(np.sum(inverse * noise))
    return Uncertainty(covariances, [remark or None for remark in remarks.tolist()], effective)


def _invert(curvature: Floats, noise: Floats, moving: np.ndarray) -> tuple[Floats, np.ndarray]:
    root, flat = inverse_root(curvature * np.outer(moving, moving), noise)
    return root @ root.T, flat & moving
