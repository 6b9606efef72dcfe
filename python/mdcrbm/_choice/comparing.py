"""The likelihood-ratio test between two fits."""

import math
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .fitted import FIXED, SAME_MAXIMUM, UNIDENTIFIED, FittedChoice


class LikelihoodRatio(NamedTuple):
    """`p` is that of `statistic / design_effect` under chi squared with `degrees` of freedom."""

    statistic: float
    degrees: int
    p: float
    design_effect: float


def likelihood_ratio(one: FittedChoice, other: FittedChoice) -> LikelihoodRatio:
    from scipy.special import chdtrc

    restricted, general = sorted([one, other], key=lambda fitted: fitted.notes.n_parameters)
    _require_comparable(restricted, general)
    if not (degrees := general.notes.n_parameters - restricted.notes.n_parameters):
        raise InputError(
            "The models have as many parameters, so neither restricts the other. Use AIC."
        )
    gain = general.notes.log_likelihood - restricted.notes.log_likelihood
    if gain < -SAME_MAXIMUM and not general.design.tastes:
        raise InputError(
            "The larger model fits worse, so the other is no restriction of it. Use AIC."
        )
    statistic, effect = max(2 * gain, 0), _design_effect(restricted, general)
    return LikelihoodRatio(statistic, degrees, float(chdtrc(degrees, statistic / effect)), effect)


def _require_comparable(*models: FittedChoice) -> None:
    for fitted in models:
        if fitted.design.declared.hidden:
            raise InputError(
                "Hidden units are penalised, and allow no such test. Use AIC or log_loss."
            )
        if fitted.notes.calibrated:
            raise InputError("A calibrated model is not at its maximum. Test it before calibrate.")
        if any(remark in UNIDENTIFIED for remark in fitted.notes.remarks):
            raise InputError("A model has parameters that are not identified. Drop or fix those.")
    one, other = (fitted.notes for fitted in models)
    explained = {
        frozenset([*f.design.declared.outcomes, *f.design.declared.indicators]) for f in models
    }
    # A file of 0.2.0 has no shares.
    shares = zip(sorted(one.shares), sorted(other.shares), strict=False)
    if not (
        len(explained) == 1
        and one.rows == other.rows
        and math.isclose(one.null_log_likelihood, other.null_log_likelihood)
        and all(math.isclose(*pair) for pair in shares)
    ):
        raise InputError(
            "The models must be fitted on the same choices, with the same weights, available "
            "alternatives and indicators."
        )


def _design_effect(restricted: FittedChoice, general: FittedChoice) -> float:
    """Rao and Scott's first-order correction, from the errors of the parameters that are tested."""
    notes = general.notes
    if not notes.roles["weight"] and (not notes.roles["group"] or general.design.tastes):
        return 1.0
    classical, reliable = notes.errors[0][1], notes.errors[-1][1]
    ratios = [
        (reliable[i] / classical[i]) ** 2
        for i, name in enumerate(notes.names)
        if classical[i] > 0 and restricted.remarks.get(name, FIXED) == FIXED
    ]
    return float(np.mean(ratios)) if ratios else 1.0
