"""The settings of a fit, and how those that the user leaves open follow from the table."""

import dataclasses
import math
from typing import Annotated

from .. import _core
from .._base.checks import number_between, whole_number
from .._base.errors import InputError, listing
from .._base.records import Key
from .penalty import default_strength

METHODS = ("pseudo", "cd", "pcd")
CLASSIC_POOL = 8192
# Enough members that a sample needs no Gibbs sweep to hide their noise.
LEAST_POOL, MOST_POOL = 2**16, 2**17
FEWEST_VALIDATION_GROUPS = 4
MOST_VALIDATION_ROWS = 10_000


@dataclasses.dataclass(frozen=True)
class Settings:
    """What the user chose. None leaves the choice to `plan`."""

    hidden: Annotated[int | None, Key("hidden")] = None
    epochs: Annotated[int | None, Key("epochs")] = None
    batch_size: Annotated[int | None, Key("batch_size")] = None
    learning_rate: Annotated[float | None, Key("learning_rate")] = None
    penalty: Annotated[float | None, Key("penalty")] = None
    validation: Annotated[float, Key("validation")] = 0.1
    seed: Annotated[int, Key("seed")] = 0
    method: Annotated[str, Key("method")] = "pseudo"
    gibbs_steps: Annotated[int, Key("gibbs_steps")] = 1
    momentum: Annotated[float | None, Key("momentum")] = None  # makes it the published recipe

    @property
    def classic(self) -> bool:
        return self.momentum is not None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {listing(METHODS)}, not {self.method!r}.")
        if self.method == "pseudo" and self.gibbs_steps != 1:
            raise InputError("gibbs_steps goes with the methods 'cd' and 'pcd'.")
        checked: dict[str, float] = {}
        for name, most in [
            ("hidden", _core.MAX_HIDDEN),
            ("epochs", 10**6),
            ("batch_size", 10**6),
            ("gibbs_steps", 10**4),
        ]:
            if (value := getattr(self, name)) is not None:
                checked[name] = whole_number(value, name, 1, most)
        for name, limit in [
            ("learning_rate", 1e9),
            ("penalty", 1e9),
            ("validation", 1),
            ("momentum", 1),
        ]:
            value = getattr(self, name)
            may_be_zero = name != "learning_rate"
            if value is not None:
                checked[name] = (
                    0 if may_be_zero and value == 0 else number_between(value, name, 0, limit)
                )
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclasses.dataclass(frozen=True)
class Recipe:
    hidden: Annotated[int, Key("hidden")]
    epochs: Annotated[int, Key("epochs")]
    batch_size: Annotated[int, Key("batch_size")]
    learning_rate: Annotated[float, Key("learning_rate")]
    penalty: Annotated[float, Key("penalty")]
    method: Annotated[str, Key("method")]
    gibbs_steps: Annotated[int, Key("gibbs_steps")]
    momentum: Annotated[float | None, Key("momentum")]
    pool_size: Annotated[int, Key("pool_size")]

    @property
    def classic(self) -> bool:
        return self.momentum is not None


def _clip(value: float, low: float, high: float) -> int:
    return round(min(max(value, low), high))


def rows_to_visit(rows: int) -> float:
    """A larger table needs more steps, but fewer passes."""
    return min(360 * max(rows, 1000) ** 0.72, 6e6)


def plan(settings: Settings, rows: int, columns: int) -> Recipe:
    batch_size = settings.batch_size or 2 ** _clip(math.log2(2 * math.sqrt(rows)), 5, 10)
    return Recipe(
        hidden=settings.hidden or 16 * _clip(math.sqrt(rows * columns) / 48, 3, 8),
        epochs=settings.epochs or _clip(rows_to_visit(rows) / max(rows, batch_size), 2, 200),
        batch_size=batch_size,
        learning_rate=settings.learning_rate or 0.05 * math.sqrt(_clip(batch_size, 64, 1024) / 256),
        penalty=default_strength(columns) if settings.penalty is None else settings.penalty,
        method=settings.method,
        gibbs_steps=settings.gibbs_steps,
        momentum=settings.momentum,
        pool_size=CLASSIC_POOL if settings.classic else _clip(rows * 3, LEAST_POOL, MOST_POOL),
    )
