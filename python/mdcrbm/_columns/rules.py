"""Rules: combinations of two columns that cannot occur."""

import datetime
import math
import re
import sys
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.errors import InputError, nearest
from .._frames import clock
from .._frames.arrow import DAY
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


def condition(
    variable: Variable, test: object, role: str = "rules", cycle: Numbers | None = None
) -> dict[str, Any]:
    """A test of one column, as the core takes it: some states, or the numbers in [low, high).

    `cycle` is the column within whose week or day this one is drawn, if that is another.
    """
    result = {"column": variable.name, "labels": [], "low": 0.0, "high": 0.0}
    listed = isinstance(test, list | tuple | set)
    if isinstance(variable, Numbers) and not listed:
        return result | _range(
            variable,
            cycle or variable,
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


def time_of_day(variable: Numbers, bound: object) -> float | None:
    """In seconds, if the bound is one such as 07:00 and the column holds timestamps."""
    is_clock = isinstance(bound, str | datetime.time) and re.match(clock.PATTERN, str(bound))
    if not (is_clock and variable.storage.measure == "dates" and variable.day):
        return None
    seconds = float(clock.parse(pa.array([str(bound)]))[0])
    return seconds - DAY * (seconds > DAY)  # 25:00 is 01:00, but 24:00 ends the day


def ends_of(bounds: Mapping[str, Any]) -> tuple[float, float]:
    """Bounds that are numbers, as [low, high)."""
    low, high = -sys.float_info.max, sys.float_info.max
    for key, value in bounds.items():
        value = math.nextafter(value, math.inf) if key in ("at_most", "above") else value
        low, high = (low, value) if key in ("below", "at_most") else (value, high)
    return low, high


def _range(
    variable: Numbers, cycle: Numbers, bounds: Mapping[str, object], role: str
) -> dict[str, float]:
    values = {key: _bound(variable, cycle, key, bound, role) for key, bound in bounds.items()}
    period, origin = cycle.codec.period, cycle.codec.origin
    if period and variable.storage.measure == "dates":
        ends = sorted(values.values())
        if len(ends) == 1 and not origin <= ends[0] <= origin + period:
            raise InputError(
                f"{role}: the model draws {variable.name!r} only from {cycle.describe_range()}, "
                "so a range outside that needs both its ends."
            )
        if ends and ends[-1] - ends[0] >= period:
            values = {}
    for key, value in values.items():
        if period and not origin <= value <= origin + period:
            values[key] = origin + (value - origin) % period
    low, high = ends_of(values)
    # On a clock, such a range runs through midnight.
    if low >= high and not variable.day and not period:
        raise InputError(f"{role}: no value of {variable.name!r} lies within {dict(bounds)}.")
    return {"low": low, "high": high}


def _bound(variable: Numbers, cycle: Numbers, key: str, bound: object, role: str) -> float:
    if key not in BOUNDS:
        raise InputError(f"{role}: {key!r} is not a bound. {nearest(key, BOUNDS)}")
    if (seconds := time_of_day(variable, bound)) is not None:
        if cycle.codec.period == DAY:
            return cycle.codec.origin + (seconds - cycle.codec.origin) % DAY
        raise InputError(
            f"{role}: {variable.name!r} keeps the day as well as the time, so its bounds need "
            f"both, as in {cycle.spell(cycle.limits // 60 * 60)[0]!r}. For the time of day alone, "
            "fit it as Cyclic(24)."
        )
    value = float(variable.read(pa.array([bound]))[0])
    if math.isnan(value):
        raise InputError(f"{role}: the bound {key!r} of {variable.name!r} is empty.")
    return value
