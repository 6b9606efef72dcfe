"""Rules: combinations of two columns that cannot occur."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from .. import _core
from .._base.errors import InputError, nearest
from .numbers import Numbers
from .variable import Variable

Rule = Mapping[str, object]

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


def condition(variable: Variable, test: object) -> dict[str, Any]:
    """One side of a rule, as the core takes it: some states, or the numbers in [low, high)."""
    result = {"column": variable.name, "labels": [], "low": 0.0, "high": 0.0}
    if not isinstance(variable, Numbers):
        if isinstance(test, Mapping):
            raise InputError(f"rules: {variable.name!r} holds labels, so list those it is about.")
        labels = test if isinstance(test, list | tuple | set) else [test]
        states = {int(variable.encode(pa.array([label])).states[0]) for label in labels}
        return result | {"labels": sorted(states - {_core.UNKNOWN})}

    if isinstance(test, list | tuple | set):
        raise InputError(f"rules: {variable.name!r} holds numbers, so give bounds such as 'below'.")
    low, high = -sys.float_info.max, sys.float_info.max
    bounds = test if isinstance(test, Mapping) else {"at_least": test, "at_most": test}
    for key, bound in bounds.items():
        if key not in BOUNDS:
            raise InputError(f"rules: {key!r} is not a bound. {nearest(key, BOUNDS)}")
        value = float(variable.read(pa.array([bound]))[0])
        if math.isnan(value):
            raise InputError(f"rules: the bound {key!r} of {variable.name!r} is empty.")
        value = math.nextafter(value, math.inf) if key in ("at_most", "above") else value
        low, high = (low, value) if key in ("below", "at_most") else (value, high)
    return result | {"low": low, "high": high}
