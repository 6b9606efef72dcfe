"""The column types that a schema is made of."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np

from .._base.checks import number_between, whole_number
from .._base.errors import InputError, listing, nearest
from .._base.records import Key, fields_by_key, from_stored, to_stored

MOST_BINS = 1024
ZONE_ROLES = ("origin", "destination", "home", "work", "school", "zone")
LABEL_ROLES = (*ZONE_ROLES, "mode", "purpose")
NUMBER_ROLES = ("distance", "duration", "departure", "arrival")
EMPTINESS = ("skipped", "unknown")


@dataclasses.dataclass(frozen=True, repr=False)
class ColumnType:
    def _set(self, field: str, value: object) -> None:
        object.__setattr__(self, field, value)

    def __repr__(self) -> str:
        settings = (f"{key}={value!r}" for key, value in self.to_dict().items() if key != "type")
        return f"{type(self).__name__}({', '.join(settings)})"

    def to_dict(self) -> dict[str, Any]:
        """The type's name and the settings that were given, as a schema takes them."""
        settings = {key: value for key, value in to_stored(self).items() if value not in (None, ())}
        return {"type": next(key for key in TYPES if type(self) is TYPES[key]), **settings}

    def _require_among(self, field: str, choices: Sequence[str]) -> None:
        if (value := getattr(self, field)) is not None and value not in choices:
            wanted = f"one of {listing(choices)}" if choices else "left out"
            raise InputError(f"{type(self).__name__}: {field} must be {wanted}, not {value!r}.")


@dataclasses.dataclass(frozen=True, repr=False)
class Ignore(ColumnType):
    """Left out of the model. With the role "group" it stands in for `group` of `fit`."""

    role: Annotated[str | None, Key("role")] = dataclasses.field(
        default=None, kw_only=True, compare=False
    )

    def __post_init__(self) -> None:
        self._require_among("role", ["group"])


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Modelled(ColumnType):
    """`missing` lists codes that count as empty, and `not_applicable` codes that are a state.

    `empty` says whether an empty cell is a question that was "skipped" or an answer that is
    "unknown". `role` says what the column is to a trip, such as "origin" or "distance". Both are
    otherwise found from the table.
    """

    ROLES: ClassVar[tuple[str, ...]] = ()

    missing: Annotated[Sequence[str | float], Key("missing")] = ()
    not_applicable: Annotated[Sequence[str | float], Key("not_applicable")] = ()
    empty: Annotated[str | None, Key("empty")] = None
    role: Annotated[str | None, Key("role")] = None

    def __post_init__(self) -> None:
        self._require_among("empty", EMPTINESS)
        self._require_among("role", self.ROLES)
        for field in ("missing", "not_applicable"):
            codes = np.ravel(np.array(getattr(self, field), object)).tolist()
            codes = [code.item() if isinstance(code, np.generic) else code for code in codes]
            if not all(isinstance(code, str | int | float) and code == code for code in codes):
                raise InputError(f"{field} must list numbers or texts, not {codes!r}.")
            # JSON has no infinity.
            self._set(field, tuple(str(c) if c in (np.inf, -np.inf) else c for c in codes))


@dataclasses.dataclass(frozen=True, repr=False)
class Categorical(Modelled):
    """Labels with no order, such as modes or zones.

    `other` is a label for the answers that respondents wrote in, and for any that is new.
    """

    ROLES = LABEL_ROLES

    same_labels_as: Annotated[str | None, Key("same_labels_as")] = dataclasses.field(
        default=None, kw_only=True, compare=False
    )
    other: Annotated[str | None, Key("other")] = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.other is not None and not (isinstance(self.other, str) and self.other.strip()):
            raise InputError(f"other must be a text, not {self.other!r}.")


@dataclasses.dataclass(frozen=True, repr=False)
class Binary(Categorical):
    """At most two labels."""


@dataclasses.dataclass(frozen=True, repr=False)
class Ordinal(Categorical):
    """Labels in an order, where neighbours behave alike.

    `order` may be left out for numbers and for ordered categoricals.
    """

    order: Annotated[Sequence[object] | None, Key("order")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.order, str):
            raise InputError(f"Ordinal: order must be a list of labels, not {self.order!r}.")
        if self.order is not None:
            self._set("order", tuple(self.order))


@dataclasses.dataclass(frozen=True, repr=False)
class Real(Modelled):
    """A magnitude, such as a distance or a fare. `bins` is its resolution.

    A `unit` replaces the bins by one of the units of the published recipe.
    `written="YYYYMMDD"` says that 20231104 is a date.
    """

    ROLES = NUMBER_ROLES
    UNITS: ClassVar[tuple[str, ...]] = ("gaussian", "softplus")
    SPELLINGS: ClassVar[tuple[str, ...]] = ("YYYYMMDD",)

    bins: Annotated[int | None, Key("bins")] = dataclasses.field(default=None, kw_only=True)
    unit: Annotated[str | None, Key("unit")] = dataclasses.field(default=None, kw_only=True)
    written: Annotated[str | None, Key("written")] = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_among("written", self.SPELLINGS)
        if any(isinstance(code, str) for code in self.not_applicable):
            raise InputError("not_applicable must list numbers here. List a text under missing.")
        if self.bins is not None:
            self._set("bins", whole_number(self.bins, "bins", 2, MOST_BINS))
        if self.unit is not None and (self.unit not in self.UNITS or self.bins is not None):
            raise InputError(
                f"unit must be one of {listing(self.UNITS)}, and without bins, not {self.unit!r}."
            )


@dataclasses.dataclass(frozen=True, repr=False)
class Count(Real):
    """Whole numbers from zero up."""

    UNITS = ("binomial", *Real.UNITS)
    SPELLINGS = ()


@dataclasses.dataclass(frozen=True, repr=False)
class Cyclic(Real):
    """A number that wraps round after `period`: 24 for decimal hours, 1440 for minutes.

    A period of 2400 means hours and minutes written as one number, such as 730 for 07:30.
    `written="HH.MM"` says that 7.30 is 07:30.
    """

    UNITS = ("circle",)
    SPELLINGS = ("HH.MM", "YYYYMMDD")

    period: Annotated[float, Key("period")] = 24

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("period", number_between(self.period, "period", 0))


TYPES: dict[str, type[ColumnType]] = {
    "binary": Binary,
    "categorical": Categorical,
    "ordinal": Ordinal,
    "count": Count,
    "real": Real,
    "cyclic": Cyclic,
    "ignore": Ignore,
}


def column_type(name: str, description: object) -> ColumnType:
    """Accept a type, its class, its name, or a mapping of its name and settings."""
    if isinstance(description, ColumnType):
        return description
    if isinstance(description, type):
        description = description.__name__
    settings: dict[str, Any]
    settings = dict(description) if isinstance(description, Mapping) else {"type": description}
    kind = str(settings.pop("type", None)).lower()
    if kind not in TYPES:
        raise InputError(f"schema: {name!r} has the unknown type {kind!r}. {nearest(kind, TYPES)}")
    known = fields_by_key(TYPES[kind])
    for setting in settings:
        if setting not in known:
            hint = nearest(setting, known)
            raise InputError(f"schema: {name!r} has the unknown setting {setting!r}. {hint}")
    try:
        return from_stored(TYPES[kind], settings)
    except InputError as error:
        raise InputError(f"schema: column {name!r}: {error}") from None
