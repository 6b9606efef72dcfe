"""Links and rules by column name, and their translation for the core."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from .._base.errors import InputError

type LinkKind = Literal["sum", "ratio", "product", "fixed_by"]

# Entries of a lookup that name the column which holds the value.
INNER, EQUAL = -1, -2


@dataclasses.dataclass(frozen=True)
class Link:
    """A column that the model computes from others. The file format explains the fields."""

    column: str
    kind: LinkKind
    parts: tuple[str, ...]
    soft: bool = False
    rows: int = 0  # on which it was checked
    exceptions: int = 0
    # Of a formula.
    factors: tuple[float, ...] = ()
    slack: tuple[float, ...] = ()
    constant: float = 0
    dated: bool = False
    typical: float | None = None
    # Of a lookup.
    labels: tuple[int, ...] = ()
    inner: str | None = None
    equal: str | None = None
    neutral: bool = False
    doubt: float = 0
    unanswered: float = 0

    @property
    def inputs(self) -> list[str]:
        return [*self.parts, *(name for name in (self.inner, self.equal) if name is not None)]

    def renamed(self, old: str, new: str) -> "Link":
        def name(each: Any) -> Any:
            return new if each == old else each

        return dataclasses.replace(
            self,
            column=name(self.column),
            parts=tuple(map(name, self.parts)),
            inner=name(self.inner),
            equal=name(self.equal),
        )

    def __str__(self) -> str:
        if self.kind == "fixed_by":
            formula = f"is fixed by {self.parts[0]}"
        elif self.kind == "sum":
            terms = [f"{self.constant:.12g}"] * (self.constant != 0)
            for part, factor in zip(self.parts, self.factors, strict=True):
                terms.append(("- " if factor < 0 else "+ ") + _scaled(part, abs(factor)))
            formula = "= " + " ".join(terms).removeprefix("+ ")
        else:
            sign = "/" if self.kind == "ratio" else "*"
            formula = f"= {_scaled(self.parts[0], self.factors[0])} {sign} {self.parts[1]}"
        exceptions = f"{self.exceptions:,} exception{'' if self.exceptions == 1 else 's'}"
        return f"{self.column} {formula} ({exceptions} in {self.rows:,} rows)"


class Ceiling(NamedTuple):
    """A number is not drawn above `top` where the column `by` is in the state `label`."""

    column: str
    by: str
    label: int
    top: float


class Findings(NamedTuple):
    """What was found among the columns, in words."""

    links: list[Link]
    ties: list[str]
    skips: dict[str, str]


def _scaled(name: str, factor: float) -> str:
    if factor == 1:
        return name
    divisor = Fraction(1 / factor).limit_denominator(1000)
    return (
        f"{name} / {divisor}" if divisor.denominator == 1 and divisor else f"{factor:.6g} * {name}"
    )


@dataclasses.dataclass(frozen=True)
class Declared:
    """A link as the user names it. Its units are found from the data."""

    kind: LinkKind
    parts: tuple[str, ...]


def read_link(column: str, entry: object) -> Declared | None:
    """None means that the column must not be derived."""
    if entry is None or entry is False:
        return None
    if isinstance(entry, Mapping) and len(entry) == 1:
        ((kind, parts),) = entry.items()
        parts = tuple(parts) if isinstance(parts, list | tuple) else (parts,)
        counts = {"sum": max(len(parts), 1), "ratio": 2, "fixed_by": 1}
        if counts.get(kind) == len({*map(str, parts)} - {column}) == len(parts):
            return Declared(kind, parts)
    raise InputError(
        f"links: {column!r} must be a sum of other columns, a ratio of two, fixed_by one, or "
        f"false, as in {{'sum': ['departure', 'duration']}}, not {entry!r}."
    )


def to_json(
    links: Sequence[Link],
    names: Sequence[str],
    rules: Sequence[dict[str, Any]] = (),
    orders: Sequence[tuple[str, str]] = (),
    joints: Sequence[tuple[str, list[int]]] = (),
    ceilings: Sequence[Ceiling] = (),
) -> str:
    """Columns become their positions in `names`."""
    index: dict[str | None, int] = {None: -1} | {name: i for i, name in enumerate(names)}
    formulas = [
        {
            "column": index[link.column],
            "is_ratio": link.kind == "ratio",
            "is_product": link.kind == "product",
            "dated": link.dated,
            "parts": [index[part] for part in link.parts],
            "factors": link.factors,
            "slack": link.slack,
            "constant": link.constant,
            "soft": link.soft,
            "narrow": link.typical is not None,
            "typical": link.typical or 0,
        }
        for link in links
        if link.kind != "fixed_by"
    ]
    lookups = [
        {
            "column": index[link.column],
            "source": index[link.parts[0]],
            "labels": link.labels,
            "inner": index[link.inner],
            "equal": index[link.equal],
            "neutral": link.neutral,
            "soft": link.soft,
            "doubt": link.doubt,
            "unanswered": link.unanswered,
        }
        for link in links
        if link.kind == "fixed_by"
    ]
    placed = [
        {side: {**test, "column": index[test["column"]]} for side, test in rule.items()}
        for rule in rules
    ]
    pairs = [{"lower": index[lower], "upper": index[upper]} for lower, upper in orders]
    counted = [{"column": index[name], "rows": rows} for name, rows in joints]
    return json.dumps(
        {
            "formulas": formulas,
            "lookups": lookups,
            "joints": counted,
            "orders": pairs,
            "ceilings": [
                each._asdict() | {"column": index[each.column], "by": index[each.by]}
                for each in ceilings
            ],
            "rules": placed,
        }
    )
