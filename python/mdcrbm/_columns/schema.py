"""What the user declares about a table, in Python or in a TOML file."""

import dataclasses
import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import InputError
from .links import Declared, Findings, read_link
from .roles import declared_roles
from .rules import Rule, read_rule
from .types import ColumnType, column_type
from .zones import Zones, read_zones

type Schema = dict[str, ColumnType]
type SchemaSource = Mapping[str, object] | str | os.PathLike[str] | None
type ZonesSource = Zones | str | os.PathLike[str] | None


@dataclasses.dataclass(frozen=True)
class Declarations:
    columns: Schema
    links: dict[str, Declared | None]
    find_links: bool
    rules: list[Rule]
    zones: Zones | None = None

    def arguments(self) -> dict[str, Any]:
        """The links and rules as `RBM` takes them, in JSON's types."""
        links = {name: link and {link.kind: link.parts} for name, link in self.links.items()}
        plain = json.dumps(
            {"links": links if self.find_links else False, "rules": self.rules}, default=_plain
        )
        return json.loads(plain)


def _plain(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.item() if isinstance(value, np.generic) else str(value)


def read_declarations(
    schema: SchemaSource,
    links: Mapping[str, object] | bool,
    rules: Iterable[Rule],
    zones: ZonesSource = None,
) -> Declarations:
    """Links and rules given in Python add to those of a TOML file, and zones replace its own."""
    if isinstance(schema, str | os.PathLike):
        document = _read_toml(Path(schema))
        if zones is None and "zones" in document:
            zones = read_zones(document["zones"], Path(schema).parent)
    elif schema is None or isinstance(schema, Mapping):
        document = {"columns": schema or {}}
    else:
        raise InputError(f"schema must be a mapping or the path of a TOML file, not {schema!r}.")
    if not isinstance(links, Mapping | bool):
        raise InputError(f"links must be True, False or a mapping by column, not {links!r}.")
    entries = {**document.get("links", {}), **(links if isinstance(links, Mapping) else {})}
    rules = [rules] if isinstance(rules, Mapping) else rules
    columns = {name: column_type(name, kind) for name, kind in document.get("columns", {}).items()}
    declared_roles(columns)
    return Declarations(
        columns,
        {name: read_link(name, entry) for name, entry in entries.items()},
        links is not False,
        [read_rule(entry) for entry in [*document.get("rules", []), *rules]],
        zones if zones is None or isinstance(zones, Zones) else Zones(zones),
    )


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    document = read_toml(path)
    sections = {"columns": dict, "links": dict, "rules": list, "zones": dict}
    for key, value in document.items():
        if type(value) is not sections.get(key):
            raise InputError(
                f"{path}: {key!r} must stand under the heading [columns], [links], [zones] "
                "or [[rules]]."
            )
    return document


def to_toml(
    schema: Schema, reasons: Mapping[str, str], findings: Findings, rules: Sequence[Rule]
) -> str:
    lines = ["# Edit this, and pass it to `mdcrbm fit` with --schema.", "", "[columns]"]
    for name, kind in schema.items():
        entry = kind.to_dict()
        lines.append(f"{_key(name)} = {_value(entry if len(entry) > 1 else entry['type'])}")
        lines[-1] += f"  # {reasons[name]}" if reasons[name] else ""
    lines += ["", "# To model a column freely, set its link to false.", "[links]"]
    for link in findings.links:
        parts = link.parts[0] if link.kind == "fixed_by" else link.parts
        note = " ".join(str(link).splitlines())
        if (
            not link.soft
            and min(link.factors, default=1) > 0
            and all(part in schema for part in link.parts)
        ):
            lines.append(f"{_key(link.column)} = {_value({link.kind: parts})}  # {note}")
        else:
            lines.append(f"# {note}")
    if findings.ties or findings.skips:
        lines.append('# Also found. A column\'s type takes empty = "unknown" or "skipped".')
    lines += (
        f"# {' '.join(text.splitlines())}" for text in [*findings.ties, *findings.skips.values()]
    )
    for rule in rules:
        lines += ["", "[[rules]]", *(f"{_key(key)} = {_value(test)}" for key, test in rule.items())]
    return "\n".join(lines) + "\n"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(k)} = {_value(v)}" for k, v in value.items()) + " }"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # JSON spells strings, numbers and lists of them as TOML does.
    return json.dumps(value, ensure_ascii=False, default=_plain)
