"""The units of the published recipe for numbers: Gaussian, softplus, binomial and the circle.

Their values enter and leave the core on an even grid over the fitted range.
"""

import dataclasses
import math

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError
from .types import Count, Cyclic, Real

MOST_STATES = 512
UNSCALED_COUNT = 8
LEAST_SPREAD = 1e-3  # of a sine or cosine


def classic_type(kind: Real, numbers: Floats) -> Real:
    """Give a number its unit, unless it was given bins, or has codes that only bins can hold."""
    if kind.unit or kind.bins or kind.not_applicable:
        return kind
    if isinstance(kind, Cyclic):
        return dataclasses.replace(kind, unit="circle")
    if isinstance(kind, Count) and not (numbers >= MOST_STATES).any():
        return dataclasses.replace(kind, unit="binomial")
    return dataclasses.replace(kind, unit="gaussian" if (numbers < 0).any() else "softplus")


def column_of(
    name: str, unit: str, binned: _core.NumberCodec, numbers: Floats, weights: Floats
) -> _core.Column:
    """`binned` is the column's ordinary codec, whose range leaves out the most extreme groups."""
    ends = np.array([binned.low[0], binned.high[-1]])
    low, high = np.rint(ends / binned.grid) * binned.grid if binned.grid else ends
    if len(binned.codes):
        raise InputError(
            f"Column {name!r} has the code {binned.codes[0]:g}, which a {unit} unit cannot hold. "
            "Leave out its unit, or list the code under missing."
        )
    if unit == "softplus" and low < 0:
        raise InputError(f"Column {name!r} is negative in places. Give it the unit 'gaussian'.")
    if unit == "binomial" and high - low >= MOST_STATES:
        raise InputError(
            f"Column {name!r} counts up to {high:g}, and a binomial unit only up to "
            f"{MOST_STATES - 1}. Give it the unit 'softplus'."
        )
    if low == high:
        return _core.Column(name, numbers=binned)
    if unit == "binomial":
        return _core.Column(name, numbers=_even_codec(binned, low, high, 1))

    # Times that run past a whole turn are not wrapped, and so lie on a line.
    unit = "gaussian" if unit == "circle" and not binned.period else unit
    values = numbers.clip(low, high)[None]
    least = (high - low) / MOST_STATES
    if unit == "circle":
        angles = 2 * np.pi * values[0] / binned.period
        values, least = np.array([np.sin(angles), np.cos(angles)]), LEAST_SPREAD
    mean = np.average(values, 1, weights)
    spread = np.sqrt(np.average((values - mean[:, None]) ** 2, 1, weights)).clip(min=least)
    units = _core.RealUnits(
        getattr(_core.Family, unit), [0] if unit == "softplus" else list(mean), list(spread)
    )
    return _core.Column(name, numbers=_even_codec(binned, low, high, binned.grid), units=units)


def mean_values(column: _core.Column, shares: Floats) -> Floats:
    """Of a column's real-valued units. All but softplus are standardised to zero."""
    assert column.units is not None
    assert column.numbers is not None
    if column.units.family != _core.Family.softplus:
        return np.zeros(len(column.units.mean))
    return (shares * column.numbers.centres).sum() / np.array(column.units.spread)


def real_bias(column: _core.Column, shares: Floats) -> Floats:
    mean = mean_values(column, shares)
    return mean + np.log(-np.expm1(-mean)) if mean.any() else mean


def binomial_bias(shares: Floats) -> Floats:
    trials, counts = len(shares) - 1, np.arange(len(shares))
    chance = np.clip(np.average(counts, weights=shares) / max(trials, 1), 1e-6, 1 - 1e-6)
    ways = np.array([math.log(math.comb(trials, count)) for count in range(trials + 1)])
    return ways + counts * np.log(chance / (1 - chance))


def _even_codec(like: _core.NumberCodec, low: float, high: float, grid: float) -> _core.NumberCodec:
    each_value = grid > 0 and round((high - low) / grid) < MOST_STATES
    states = round((high - low) / grid) + 1 if each_value else MOST_STATES
    lower = upper = np.linspace(low, high, states)
    if each_value:
        lower = upper = like.round(lower)
    else:
        # The two ends are exact values, which take the draws that fall beyond them.
        edges = (lower[1:] + lower[:-1]) / 2
        lower, upper = np.r_[low, edges[:-1], high], np.r_[low, edges[1:], high]
    return _core.NumberCodec(
        states=states,
        ladder=states,
        period=like.period,
        origin=like.origin,
        scale=like.scale,
        step=like.step,
        low=lower,
        high=upper,
        share=np.ones(states),
        state=np.arange(states),
    )
