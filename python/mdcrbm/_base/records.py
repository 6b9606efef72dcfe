"""Dataclasses as files hold them.

Each field spells out its key, as in `rows: Annotated[int, Key("rows")]`, so that a new name in the
code changes no file. A key that earlier files lack needs a default.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple


class Key(NamedTuple):
    text: str


def fields_by_key(kind: Any) -> dict[str, str]:
    fields: tuple[Any, ...] = dataclasses.fields(kind)
    return {field.type.__metadata__[0].text: field.name for field in fields}


def to_stored(record: Any) -> dict[str, Any]:
    return {key: getattr(record, name) for key, name in fields_by_key(record).items()}


def from_stored[Record](kind: type[Record], entry: Mapping[str, Any]) -> Record:
    names = fields_by_key(kind)
    return kind(**{names[key]: entry[key] for key in entry})
