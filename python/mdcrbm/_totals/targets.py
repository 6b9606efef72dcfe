"""Reads control totals: which states each one counts, and the share that it asks for."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.errors import InputError, listing, require_columns
from .._columns import rules
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.variable import Encoded
from .._model.fitted import Fitted

ROUNDING = 0.002  # by which published shares and totals may fail to add up
DRAWS = 2**19  # over a column's states, to find the part of each that lies in a band
PERCENT = 100

Targets = Mapping[str, Any]


@dataclasses.dataclass
class Control:
    column: str
    label: str
    goal: float
    free_column: int  # the column itself, or the one that fixes it
    counted: dict[int, float]  # the part of each of that column's states that it covers
    state: int | None = None
    band: tuple[float, float] | None = None

    def __str__(self) -> str:
        return f"{self.column} = {self.label}"


def share_of(control: Control, drawn: Encoded, counts: Indices) -> float:
    """`counts` has the drawn rows in each state."""
    if control.band is None:
        return float(counts[control.state] / len(drawn.states))
    assert drawn.numbers is not None
    return float(_within(drawn.numbers, control.band).mean())


def read_controls(fitted: Fitted, targets: Targets) -> tuple[list[Control], float]:
    """Goals are shares. Also returns the number of trips that the targets imply."""
    if not isinstance(targets, Mapping) or not targets:
        raise InputError("targets must map columns to their totals, as in {'mode': {'bus': 0.2}}.")
    if crossed := [name for name in targets if isinstance(name, tuple)]:
        raise InputError(
            f"targets: {crossed[0]!r} crosses columns. Give the totals of each, or fit a model on "
            "a table that has their combination as a column."
        )
    require_columns(targets, fitted.index, "targets")
    columns = {name: _read_column(fitted, name, totals) for name, totals in targets.items()}
    sums = {name: sum(control.goal for control in each) for name, each in columns.items()}
    whole = [name for name, controls in columns.items() if _cover_all(fitted, controls)]
    counted = [name for name, each in columns.items() if max(c.goal for c in each) > 1]
    totals = {n: sums[n] for n in whole if n in counted and abs(sums[n] / PERCENT - 1) > ROUNDING}
    total = float(np.mean(list(totals.values()))) if totals else fitted.notes.total_weight
    if any(abs(each / total - 1) > ROUNDING for each in totals.values()):
        found = ", ".join(f"{name!r} to {each:,.10g}" for name, each in totals.items())
        raise InputError(f"The targets conflict, since they add up differently: {found}.")

    for name, controls in columns.items():
        if name in counted and name not in whole and sums[name] <= PERCENT < total / 10:
            raise InputError(
                f"targets: {name!r} could be in percent or in trips. Give shares of at most 1."
            )
        scale = (sums[name] if name in whole else total) if name in counted else 1
        if sums[name] / scale > 1 + ROUNDING or (
            name in whole and sums[name] / scale < 1 - ROUNDING
        ):
            raise InputError(
                f"The targets for {name!r} conflict: they add up to {sums[name] / scale:.1%} of "
                "all trips."
            )
        for control in controls:
            control.goal /= sums[name] if name in whole else scale
    return [control for controls in columns.values() for control in controls], total


def _read_column(fitted: Fitted, name: str, totals: Any) -> list[Control]:
    if not hasattr(totals, "items") or len(totals) == 0:
        raise InputError(f"targets: {name!r} needs a mapping from its labels to their totals.")
    variable, controls = fitted[name], []
    free_column, labels = _source(fitted, name)
    if isinstance(variable, Numbers):
        states = np.arange(variable.states, dtype=np.uint16).repeat(DRAWS // variable.states)
        draws = variable.codec.decode(states, 0, None, 0).reshape(variable.states, -1)
    for label, goal in totals.items():
        if not (isinstance(goal, int | float | np.number) and 0 <= float(goal) < math.inf):
            raise InputError(f"targets: {name!r} has the total {goal!r} for {label!r}.")
        if isinstance(variable, Numbers):
            controls.append(_band_control(variable, free_column, label, float(goal), draws))
            continue
        assert isinstance(variable, Labels)
        state = int(variable.encode(pa.array([label]), allow_unseen=True).states[0])
        if state == _core.UNKNOWN and goal > 0:
            raise InputError(
                f"The data cannot support the target {name} = {label!r}: the model never saw "
                f"that label. It knows {listing(variable.labels)}."
            )
        if state != _core.UNKNOWN:
            counted = dict.fromkeys(np.flatnonzero(labels == state).tolist(), 1.0)
            controls.append(Control(name, str(label), float(goal), free_column, counted, state))
    if not controls or _coverage(fitted, controls).max() > 1 + 1e-9:
        raise InputError(f"targets: the entries of {name!r} must cover some trips, each only once.")
    return controls


def _source(fitted: Fitted, name: str) -> tuple[int, np.ndarray]:
    """The free column behind this one, and this one's label for each of its states."""
    column = fitted.index[name]
    if column < len(fitted.free):
        return column, np.arange(fitted[name].states)
    if column not in fitted.lookups:
        raise InputError(
            f"targets: {name!r} follows from other columns. Give totals for those, or fit with "
            f"links={{{name!r}: False}}."
        )
    return fitted.lookups[column]


def _band_control(
    variable: Numbers, column: int, label: object, goal: float, draws: Floats
) -> Control:
    bounds, text = label, str(label)
    if isinstance(label, tuple) and len(label) == 2:
        ends = zip(("at_least", "below"), label, strict=True)
        bounds = {key: end for key, end in ends if end not in (None, math.inf, -math.inf)}
        text = " and ".join(f"{key.replace('_', ' ')} {end}" for key, end in bounds.items())
    elif not isinstance(label, numbers.Real | str):
        raise InputError(
            f"targets: {variable.name!r} holds numbers, so give single values, or bands such as "
            f"(0, 5), not {label!r}."
        )
    condition = rules.condition(variable, bounds)
    band = condition["low"], condition["high"]
    parts = _within(draws, band).mean(axis=1)
    counted = {int(state): parts[state] for state in np.flatnonzero(parts)}
    return Control(variable.name, text, goal, column, counted, band=band)


def _within(values: Floats, band: tuple[float, float]) -> np.ndarray:
    """A band that ends before it starts runs through midnight."""
    low, high = band
    return (values >= low) & (values < high) if low < high else (values >= low) | (values < high)


def _coverage(fitted: Fitted, controls: list[Control]) -> Floats:
    coverage = np.zeros(fitted.free[controls[0].free_column].states)
    for control in controls:
        coverage[list(control.counted)] += list(control.counted.values())
    return coverage


def _cover_all(fitted: Fitted, controls: list[Control]) -> bool:
    seen = np.array(fitted.notes.support[controls[0].free_column]) > 0
    return bool((_coverage(fitted, controls)[seen] > 1 - 1e-9).all())
