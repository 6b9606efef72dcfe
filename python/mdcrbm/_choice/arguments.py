"""Reads and checks each argument of a choice model on its own."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base.errors import InputError, nearest
from .._columns.types import Binary, Cyclic, Ordinal, Real, column_type
from .._core import choice as core
from .formulas import Formula

Label = str | int | float | bool
Expression = str | int | float
type Bounds = tuple[float | None, float | None]
type Terms = dict[str, Formula]


def listed(traits: Iterable[str]) -> list[str]:
    if not isinstance(traits, Iterable):
        raise InputError(f"traits must list columns or formulas, not {traits!r}.")
    return [traits] if isinstance(traits, str) else list(dict.fromkeys(traits))


def named(mapping: Any, role: str, values: str) -> Mapping[str, Any]:
    if not isinstance(mapping, Mapping) or not all(isinstance(name, str) for name in mapping):
        raise InputError(f"{role} must be a mapping from names to {values}, not {mapping!r}.")
    return mapping


def finite(value: object, role: str) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{role} must be a finite number, not {value!r}.")
    return float(value)


def column_name(name: object, role: str) -> str | None:
    if name is not None and not isinstance(name, str):
        raise InputError(f"{role} must be the name of a column, not {name!r}.")
    return name


def is_one_utility(utilities: object) -> bool:
    """Whether it holds terms for all alternatives, and not a utility for each."""
    return (
        isinstance(utilities, Mapping)
        and len(utilities) > 0
        and all(
            isinstance(name, str) and isinstance(utilities[name], Expression) for name in utilities
        )
    )


def read_terms(terms: object, role: str) -> Terms:
    formulas = named(terms, role[0].upper() + role[1:], "formulas")
    return {name: Formula(term, role) for name, term in formulas.items()}


def read_utilities(utilities: object) -> dict[Label, Terms]:
    most = core.MAX_ALTERNATIVES
    if not isinstance(utilities, Mapping) or not 2 <= len(utilities) <= most:
        raise InputError(
            f"utilities must be a mapping from 2 to {most:,} alternatives to their terms, such as "
            "{'bus': {'time': 'bus_time'}, 'car': {'asc_car': 1, 'time': 'car_time'}}."
        )
    labels = list(map(_plain, utilities))
    if len(set(map(type, labels))) > 1 or not isinstance(labels[0], Label):
        raise InputError(f"The alternatives must be all texts or all integers, not {labels!r}.")
    return {
        label: read_terms(terms, f"the utility of {label!r}")
        for label, terms in zip(labels, utilities.values(), strict=True)
    }


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _require_alternative(label: object, labels: list[Label], role: str) -> None:
    if label not in labels:
        hint = nearest(label, list(map(str, labels)))
        raise InputError(f"{role}: there is no alternative {label!r}. {hint}")


def read_availability(available: object, labels: list[Label]) -> dict[Label, Formula]:
    if not isinstance(available, Mapping):
        raise InputError("available must be a mapping from alternatives to formulas.")
    for label in available:
        _require_alternative(label, labels, "available")
    return {
        label: Formula(available.get(label, 1), f"the availability of {label!r}")
        for label in labels
    }


def read_nests(nests: object, labels: list[Label]) -> dict[str, list[Label]]:
    """A nest of one alternative has no scale, and is left out. `labels` may not be known yet."""
    found: dict[str, list[Label]] = {}
    homes: dict[Label, str] = {}
    for name, members in named(nests, "nests", "lists of alternatives").items():
        if isinstance(members, str | Mapping) or not isinstance(members, Iterable):
            raise InputError(
                f"nests: {name!r} must list alternatives, not {members!r}. Nests within nests "
                "are not supported."
            )
        found[name] = list(map(_plain, members))
        for label in found[name]:
            if not isinstance(label, Label):
                raise InputError(f"nests: {name!r} holds {label!r}, which is no alternative.")
            if labels:
                _require_alternative(label, labels, f"nests: {name!r}")
            if homes.setdefault(label, name) != name:
                raise InputError(
                    f"nests: {label!r} is in both {homes[label]!r} and {name!r}. Cross-nested "
                    "models are not supported."
                )
    return {name: list(dict.fromkeys(own)) for name, own in found.items() if len(set(own)) > 1}


def read_random(random: object) -> dict[str, str]:
    distributions = dict(named(random, "random", "'normal' or 'lognormal'"))
    for name, kind in distributions.items():
        if kind not in ("normal", "lognormal"):
            raise InputError(f"random: {name!r} must be 'normal' or 'lognormal', not {kind!r}.")
    return distributions


def read_indicators(attitude: str, indicators: object) -> dict[str, Ordinal | Binary | Real]:
    role = f"The attitude {attitude!r}"
    kinds: dict[str, Ordinal | Binary | Real] = {}
    for name, description in named(indicators, role, "Ordinal() or Real()").items():
        kind = column_type(name, description)
        if not isinstance(kind, Ordinal | Binary | Real) or isinstance(kind, Cyclic):
            raise InputError(f"{role}: {name!r} must be Ordinal, Binary or Real, not {kind!r}.")
        kinds[name] = kind
    if not kinds:
        raise InputError(f"{role} has no indicators. For a unit without any, use hidden=.")
    return kinds


def collect_indicators(
    attitudes: Mapping[str, Mapping[str, Ordinal | Binary | Real]],
) -> dict[str, Ordinal | Binary | Real]:
    kinds: dict[str, Ordinal | Binary | Real] = {}
    for indicators in attitudes.values():
        for name, kind in indicators.items():
            if kinds.setdefault(name, kind) != kind:
                raise InputError(f"attitudes: {name!r} is both {kinds[name]!r} and {kind!r}.")
    return kinds


def read_bounds(name: str, pair: object) -> Bounds:
    role = f"bounds: {name!r}"
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{role} takes a pair such as (None, 0), not {pair!r}.")
    low, high = (
        None if end in (None, open_end) else finite(end, role)
        for end, open_end in zip(pair, (-math.inf, math.inf), strict=True)
    )
    if low is not None and high is not None and low > high:
        raise InputError(f"{role} has its lower bound above its upper one.")
    return low, high
