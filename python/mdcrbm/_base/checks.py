"""Checks on plain arguments."""

import math
import numbers
import secrets
from collections.abc import Iterable

from .errors import InputError

type Names = str | Iterable[str]


def whole_number(value: object, name: str, low: int, high: int | None = None) -> int:
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if number.is_integer() and low <= number and (high is None or number <= high):
            return int(value)  # type: ignore[call-overload]
    bounds = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")


def number_between(value: object, name: str, low: float, high: float = math.inf) -> float:
    """Both bounds are excluded."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if real and low < (number := float(value)) < high:  # type: ignore[arg-type]
        return number
    bounds = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
    raise InputError(f"{name} must be a number {bounds}, not {value!r}.")


def seed_of(seed: int | None) -> int:
    return secrets.randbits(63) if seed is None else whole_number(seed, "seed", 0) % 2**64


def names_of(names: Names | None) -> list[str]:
    if names is None:
        return []
    # A frame's columns are named as text, even where pandas calls them 0 and 1.
    return list(dict.fromkeys(map(str, [names] if isinstance(names, str | int) else names)))
