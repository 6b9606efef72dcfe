"""What the user wrote to declare a choice model, checked before any table is seen."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base.checks import number_between, whole_number
from .._base.errors import InputError, nearest
from .._columns.types import Binary, Cyclic, Ordinal, Real, column_type
from .._core import choice as core
from .formulas import Formula

Label = str | int | float | bool
Expression = str | float
Bounds = tuple[float | None, float | None]

MOST_STARTS = 1000

# For each key of a model file: its argument, and how many levels of mappings it holds as pairs,
# because JSON objects lose their order and the type of their keys.
STORED = {
    "choice": ("choice", 0),
    "utilities": ("utilities", 2),
    "available": ("available", 1),
    "traits": ("traits", 0),
    "hidden": ("hidden", 0),
    "attitudes": ("attitudes", 2),
    "fixed": ("fixed", 0),
    "bounds": ("bounds", 0),
    "penalty": ("penalty", 0),
    "starts": ("starts", 0),
    "seed": ("seed", 0),
}


class Declaration:
    def __init__(
        self,
        choice: str,
        utilities: Mapping[Any, Mapping[str, Expression]],
        available: Mapping[Any, Expression],
        traits: Iterable[str],
        hidden: int,
        attitudes: Mapping[str, Mapping[str, object]],
        fixed: Mapping[str, float],
        bounds: Mapping[str, Bounds],
        penalty: float | None,
        starts: int | None,
        seed: int,
    ) -> None:
        if not isinstance(choice, str):
            raise InputError("The first argument must be the name of the column that is chosen.")
        self.choice = choice
        self.utilities = _read_utilities(utilities)
        self.available = _read_availability(available, list(self.utilities))
        self.traits = [Formula(trait, "traits") for trait in _listed(traits)]
        self.attitudes = {
            name: _read_indicators(name, indicators)
            for name, indicators in _named(attitudes, "attitudes", "their indicators").items()
        }
        if len(self.attitudes) > core.MAX_ATTITUDES:
            raise InputError(f"A model has at most {core.MAX_ATTITUDES} attitudes.")
        self.hidden = whole_number(hidden, "hidden", 0, core.MAX_UNITS - len(attitudes))
        self.units = len(self.attitudes) + self.hidden
        self.fixed = {
            name: _finite(value, f"fixed: {name!r}")
            for name, value in _named(fixed, "fixed", "values").items()
        }
        self.bounds = {
            name: _read_bounds(name, pair)
            for name, pair in _named(bounds, "bounds", "pairs").items()
        }
        self.penalty = None if penalty is None else number_between(penalty, "penalty", 0)
        self.starts = None if starts is None else whole_number(starts, "starts", 1, MOST_STARTS)
        self.seed = seed
        self.indicators = _collect_indicators(self.attitudes)
        self._check_roles()

    @property
    def formulas(self) -> list[Formula]:
        terms = [formula for terms in self.utilities.values() for formula in terms.values()]
        return [*terms, *self.available.values(), *self.traits]

    @property
    def columns(self) -> set[str]:
        read = [name for formula in self.formulas for name in formula.columns]
        return {self.choice, *self.indicators, *read}

    def _check_roles(self) -> None:
        if self.traits and not self.units:
            raise InputError("traits act through latent units. Add hidden= or attitudes=.")
        if self.hidden and not self.traits:
            raise InputError(
                "Latent units need traits=, which describe the traveller and the trip."
            )
        if self.penalty and not self.hidden:
            raise InputError("penalty applies only to hidden units. Leave it out, or add hidden=.")
        if not self.units and not any(self.utilities.values()):
            raise InputError("The utilities have no terms. Give at least one a constant.")
        for formula in self.formulas:
            for name in formula.columns:
                if name == self.choice or name in self.indicators:
                    raise InputError(
                        f"Cannot use {formula}. The model explains {name!r}, so it is no input."
                    )

    def arguments(self) -> dict[str, Any]:
        """Those of the public class, with none of the package's classes among them."""
        return {
            "choice": self.choice,
            "utilities": {label: _texts(terms) for label, terms in self.utilities.items()},
            "available": _texts(self.available),
            "traits": [formula.text for formula in self.traits],
            "hidden": self.hidden,
            "attitudes": {
                attitude: {name: kind.to_dict() for name, kind in indicators.items()}
                for attitude, indicators in self.attitudes.items()
            },
            "fixed": self.fixed,
            "bounds": self.bounds,
            "penalty": self.penalty,
            "starts": self.starts,
            "seed": self.seed,
        }

    def to_json(self) -> dict[str, Any]:
        arguments = self.arguments()
        return {key: _paired(arguments[name], depth) for key, (name, depth) in STORED.items()}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Declaration":
        return cls(**{STORED[key][0]: _unpaired(entry[key], STORED[key][1]) for key in entry})


def _texts(formulas: Mapping[Any, Formula]) -> dict[Any, str]:
    return {key: formula.text for key, formula in formulas.items()}


def _paired(value: Any, depth: int) -> Any:
    return [(key, _paired(item, depth - 1)) for key, item in value.items()] if depth else value


def _unpaired(value: Any, depth: int) -> Any:
    return {key: _unpaired(item, depth - 1) for key, item in value} if depth else value


def _listed(traits: Iterable[str]) -> list[str]:
    if not isinstance(traits, Iterable):
        raise InputError(f"traits must list columns or formulas, not {traits!r}.")
    return [traits] if isinstance(traits, str) else list(dict.fromkeys(traits))


def _named(mapping: Any, role: str, values: str) -> Mapping[str, Any]:
    if not isinstance(mapping, Mapping) or not all(isinstance(name, str) for name in mapping):
        raise InputError(f"{role} must be a mapping from names to {values}, not {mapping!r}.")
    return mapping


def _finite(value: object, role: str) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{role} must be a finite number, not {value!r}.")
    return float(value)


def _read_utilities(utilities: object) -> dict[Label, dict[str, Formula]]:
    most = core.MAX_ALTERNATIVES
    if not isinstance(utilities, Mapping) or not 2 <= len(utilities) <= most:
        raise InputError(
            f"utilities must be a mapping from 2 to {most:,} alternatives to their terms, such as "
            "{'bus': {'time': 'bus_time'}, 'car': {'asc_car': 1, 'time': 'car_time'}}."
        )
    labels = [label.item() if isinstance(label, np.generic) else label for label in utilities]
    if len(set(map(type, labels))) > 1 or not isinstance(labels[0], Label):
        raise InputError(f"The alternatives must be all texts or all integers, not {labels!r}.")
    return {
        label: {
            name: Formula(term, f"the utility of {label!r}")
            for name, term in _named(terms, f"The utility of {label!r}", "formulas").items()
        }
        for label, terms in zip(labels, utilities.values(), strict=True)
    }


def _read_availability(available: object, labels: list[Label]) -> dict[Label, Formula]:
    if not isinstance(available, Mapping):
        raise InputError("available must be a mapping from alternatives to formulas.")
    for label in available:
        if label not in labels:
            hint = nearest(label, list(map(str, labels)))
            raise InputError(f"available: there is no alternative {label!r}. {hint}")
    return {
        label: Formula(available.get(label, 1), f"the availability of {label!r}")
        for label in labels
    }


def _read_indicators(attitude: str, indicators: object) -> dict[str, Ordinal | Binary | Real]:
    role = f"The attitude {attitude!r}"
    kinds: dict[str, Ordinal | Binary | Real] = {}
    for name, description in _named(indicators, role, "Ordinal() or Real()").items():
        kind = column_type(name, description)
        if not isinstance(kind, Ordinal | Binary | Real) or isinstance(kind, Cyclic):
            raise InputError(f"{role}: {name!r} must be Ordinal, Binary or Real, not {kind!r}.")
        kinds[name] = kind
    if not kinds:
        raise InputError(f"{role} has no indicators. For a unit without any, use hidden=.")
    return kinds


def _collect_indicators(
    attitudes: Mapping[str, Mapping[str, Ordinal | Binary | Real]],
) -> dict[str, Ordinal | Binary | Real]:
    kinds: dict[str, Ordinal | Binary | Real] = {}
    for indicators in attitudes.values():
        for name, kind in indicators.items():
            if kinds.setdefault(name, kind) != kind:
                raise InputError(f"attitudes: {name!r} is both {kinds[name]!r} and {kind!r}.")
    return kinds


def _read_bounds(name: str, pair: object) -> Bounds:
    role = f"bounds: {name!r}"
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{role} takes a pair such as (None, 0), not {pair!r}.")
    low, high = (
        None if end in (None, open_end) else _finite(end, role)
        for end, open_end in zip(pair, (-math.inf, math.inf), strict=True)
    )
    if low is not None and high is not None and low > high:
        raise InputError(f"{role} has its lower bound above its upper one.")
    return low, high
