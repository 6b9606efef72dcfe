"""Rules: combinations of two columns that cannot occur."""

import math
import sys
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.errors import InputError, nearest
from .numbers import Numbers
from .variable import Variable

type Rule = Mapping[str, object]
Broken = Literal["error", "drop"]  # what a fit does with rows that break a rule

BOUNDS = ("below", "at_most", "above", "at_least")


def read_rule(entry: object) -> Rule:
    if not isinstance(entry, Mapping) or len(entry) != 2:
        raise InputError(
            "A rule names two columns and the values that never go together, as in "
            f"{{'mode': 'driver', 'age': {{'below': 17}}}}, not {entry!r}."
        )
    return dict(entry)


def describe(rule: Rule) -> str:
    def side(name: str, test: object) -> str:
        if isinstance(test, Mapping):
            bounds = " and ".join(f"{key.replace('_', ' ')} {value}" for key, value in test.items())
            return f"{name} {bounds}"
        return f"{name} {'in' if isinstance(test, list | tuple) else '='} {test!r}"

    return "never " + " with ".join(side(*item) for item in rule.items())


def condition(variable: Variable, test: object, role: str = "rules") -> dict[str, Any]:
    """A test of one column, as the core takes it: some states, or the numbers in [low, high)."""
    result = {"column": variable.name, "labels": [], "low": 0.0, "high": 0.0}
    listed = isinstance(test, list | tuple | set)
    if isinstance(variable, Numbers) and not listed:
        return result | _range(
            variable,
            test if isinstance(test, Mapping) else {"at_least": test, "at_most": test},
            role,
        )
    if isinstance(test, Mapping):
        raise InputError(f"{role}: {variable.name!r} holds labels, so list those it is about.")
    values = list(test) if isinstance(test, list | tuple | set) else [test]
    states = {int(variable.encode(pa.array([value])).states[0]) for value in values} - {
        _core.UNKNOWN
    }
    if isinstance(variable, Numbers):
        outcomes = variable.outcomes() if role == "given" else None
        if (
            outcomes is None
            or not np.isin(variable.read(pa.array(values)), variable.read(outcomes)).all()
        ):
            raise InputError(
                f"{role}: {variable.name!r} holds numbers, so give bounds such as 'below'."
            )
    if not states:
        raise InputError(f"{role}: the list for {variable.name!r} is empty.")
    return result | {"labels": sorted(states)}


def _range(variable: Numbers, bounds: Mapping[str, object], role: str) -> dict[str, float]:
    low, high = -sys.float_info.max, sys.float_info.max
    period, origin = variable.codec.period, variable.codec.origin
    for key, bound in bounds.items():
        if key not in BOUNDS:
            raise InputError(f"{role}: {key!r} is not a bound. {nearest(key, BOUNDS)}")
        value = float(variable.read(pa.array([bound]))[0])
        if math.isnan(value):
            raise InputError(f"{role}: the bound {key!r} of {variable.name!r} is empty.")
        if period and not origin <= value <= origin + period:
            value = origin + (value - origin) % period
        value = math.nextafter(value, math.inf) if key in ("at_most", "above") else value
        low, high = (low, value) if key in ("below", "at_most") else (value, high)
    # On a clock, such a range runs through midnight.
    if low >= high and not variable.day and not period:
        raise InputError(f"{role}: no value of {variable.name!r} lies within {dict(bounds)}.")
    return {"low": low, "high": high}
