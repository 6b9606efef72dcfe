"""Links and rules by column name, and their translation for the core."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

from .._base.errors import InputError

LinkKind = Literal["sum", "ratio", "fixed_by"]


@dataclasses.dataclass(frozen=True)
class Link:
    """A column that the model computes from others."""

    column: str
    kind: LinkKind
    parts: tuple[str, ...]
    factors: tuple[float, ...] = ()
    slack: tuple[float, ...] = ()
    dated: bool = False
    labels: tuple[int, ...] = ()
    rows: int = 0  # on which it was checked
    exceptions: int = 0

    def __str__(self) -> str:
        if self.kind == "fixed_by":
            formula = f"is fixed by {self.parts[0]}"
        elif self.kind == "ratio":
            formula = f"= {_scaled(self.parts[0], self.factors[0])} / {self.parts[1]}"
        else:
            formula = "= " + " + ".join(map(_scaled, self.parts, self.factors))
        exceptions = f"{self.exceptions:,} exception{'' if self.exceptions == 1 else 's'}"
        return f"{self.column} {formula} ({exceptions} in {self.rows:,} rows)"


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


def to_json(links: Sequence[Link], rules: Sequence[dict[str, Any]], names: Sequence[str]) -> str:
    """Columns become their positions in `names`."""
    index = {name: i for i, name in enumerate(names)}
    formulas = [
        {
            "column": index[link.column],
            "is_ratio": link.kind == "ratio",
            "dated": link.dated,
            "parts": [index[part] for part in link.parts],
            "factors": link.factors,
            "slack": link.slack,
        }
        for link in links
        if link.kind != "fixed_by"
    ]
    lookups = [
        {"column": index[link.column], "source": index[link.parts[0]], "labels": link.labels}
        for link in links
        if link.kind == "fixed_by"
    ]
    placed = [
        {
            side: {**condition, "column": index[condition["column"]]}
            for side, condition in rule.items()
        }
        for rule in rules
    ]
    return json.dumps({"formulas": formulas, "lookups": lookups, "rules": placed})
