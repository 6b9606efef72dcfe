"""The answers that measure attitudes, and the parameters that each kind of answer has."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, warn
from .._columns.types import Real
from .._core import choice as core
from .._frames.notation import Notation
from .cases import Cases
from .declaration import Declaration
from .inputs import find_labels, read_labels


class Indicator(NamedTuple):
    name: str
    levels: list[str]  # none for a real number
    units: list[int]
    answers: Floats  # a level's position or a number; NaN where there is none

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "levels": len(self.levels), "units": self.units}

    @property
    def given(self) -> Floats:
        return self.answers[~np.isnan(self.answers)]

    @property
    def scale(self) -> float:
        """The size of a loading that matters."""
        return 1.0 if self.levels else float(self.given.std())

    def names(self) -> list[str]:
        """Of the parameters after the loadings. All but the first are positive."""
        if not self.levels:
            return ["mean", "spread"]
        widths = [f"width of {level}" for level in self.levels[1:-1]]
        return [f"threshold {self.levels[0]}|{self.levels[1]}", *widths]

    def start(self, mean_lift: float) -> Floats:
        """Values for those parameters that roughly match the answers' distribution."""
        if not self.levels:
            return np.array([self.given.mean() - mean_lift, self.scale])
        below = np.bincount(self.given.astype(int)).cumsum()[:-1] / len(self.given)
        return np.diff(np.log(below / (1 - below)) + mean_lift, prepend=0)

    def agrees_with(self, other: "Indicator") -> bool:
        mine, theirs = (item.answers - item.given.mean() for item in (self, other))
        return bool(np.nansum(mine * theirs) >= 0)


def read_indicators(declared: Declaration, cases: Cases) -> Iterator[Indicator]:
    rows = cases.rows
    for name, declared_kind in declared.indicators.items():
        codes = (*declared_kind.missing, *declared_kind.not_applicable)
        kind = dataclasses.replace(declared_kind, missing=codes, not_applicable=())
        if isinstance(kind, Real):
            levels, answers = [], Notation(name, missing=codes).read(rows.column(name))
        else:
            labels = find_labels(name, kind, rows.column(name))
            levels, answers = labels.labels, read_labels(labels, rows)
        units = [j for j, names in enumerate(declared.attitudes.values()) if name in names]
        indicator = Indicator(
            name, levels, units, cases.of_cases(answers, f"The indicator {name!r}")
        )
        _check(indicator)
        yield indicator


def _check(indicator: Indicator) -> None:
    name, levels = indicator.name, indicator.levels
    if len(indicator.given) == 0 or np.ptp(indicator.given) == 0:
        raise InputError(f"The indicator {name!r} has under two distinct answers. Leave it out.")
    if not levels and len(np.unique(indicator.given)) == 2:
        raise InputError(f"The indicator {name!r} has only two values. Make it Ordinal.")
    if len(levels) > core.MAX_LEVELS:
        raise InputError(f"The indicator {name!r} has {len(levels):,} levels. Make it Real.")
    if levels and levels[0].startswith("-") and "0" not in levels and "1" in levels:
        warn(
            f"The indicator {name!r} has the level {levels[0]}. If that is a code for no answer, "
            "list it under missing=."
        )
