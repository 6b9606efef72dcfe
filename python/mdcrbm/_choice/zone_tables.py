"""What formulas read of the zones: a number for each, or for each pair of an origin and a zone."""

import json
from collections.abc import Iterable, Mapping

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, listing, require_columns
from .._columns.labels import Labels
from .._columns.types import Categorical
from .._columns.zones import Zones
from .._core import choice as core
from .declaration import Declaration
from .formulas import Formula
from .inputs import Inputs, Rows, find_labels, read_labels, read_numbers

ZONE, PAIR = "zone", "pair"
KM, SIZE = "km", "size"

type Tables = Mapping[str, Floats]


def _offered(zones: Zones) -> dict[str, str]:
    """The scope of each name. A later one hides an earlier one."""
    return (
        dict.fromkeys(zones.table.names, ZONE)
        | ({} if zones.size is None else {SIZE: ZONE})
        | ({} if zones.points is None else {KM: PAIR})
        | dict.fromkeys(zones.skims, PAIR)
    )


def find_tables(declared: Declaration, zones: Zones, rows: Rows) -> tuple[dict[str, str], Inputs]:
    """The scope of each table that the formulas read, and its labels."""
    offered = _offered(zones) | {declared.choice: ZONE}
    offered.pop(str(declared.origin), None)
    scopes: dict[str, str] = {}
    inputs: dict[str, Labels | None] = {}
    for formula in declared.formulas:
        require_columns(formula.columns, [*offered, *rows.frame.names], str(formula))
        for name in filter(offered.__contains__, formula.columns):
            scopes[name] = offered[name]
            if name == declared.choice:
                continue
            # A trip's own distance is that to its destination, and so is never what is meant.
            if scopes[name] == ZONE and name in rows.frame:
                raise InputError(
                    f"Cannot use {formula}. Both the trips and the zones have {name!r}. Rename one."
                )
            if inputs.setdefault(name, None) is None and name in formula.labelled:
                if scopes[name] == PAIR or name not in zones.table:
                    raise InputError(f"Cannot use {formula}. {name!r} holds numbers, not labels.")
                inputs[name] = find_labels(name, Categorical(), zones.table.column(name))
    return scopes, inputs


def read_tables(zones: Zones, scopes: Mapping[str, str], inputs: Inputs, outcome: Labels) -> Tables:
    """Flat, and with the zones in the order of the alternatives."""
    order, offered = zones.positions(outcome.labels), _offered(zones)
    if absent := [outcome.labels[k] for k in np.flatnonzero(order < 0)]:
        raise InputError(f"These zones lack {listing(absent)}, which the model has.")

    def read(name: str) -> Floats:
        if name == outcome.name:
            return np.arange(len(order), dtype=float)
        require_columns([name], [n for n in offered if offered[n] == scopes[name]], "zones")
        if scopes[name] == PAIR:
            skim = zones.skims.get(name)
            pairs = zones.km(order[:, None], order) if skim is None else skim[np.ix_(order, order)]
            return np.where(np.isinf(pairs), np.nan, pairs).astype(float).ravel()
        if name == SIZE and zones.size is not None:
            return zones.size[order]
        labels, rows = inputs[name], Rows(zones.table)
        return (read_numbers(name, rows) if labels is None else read_labels(labels, rows))[order]

    return {name: read(name) for name in scopes}


def changed_table(
    formula: Formula, scope: str, tables: Tables, inputs: Inputs, outcome: Labels, origin: str
) -> Floats:
    """The formula may read the zone, the tables of its scope and, for pairs, the origin."""
    count = outcome.states
    zones = np.arange(count, dtype=float)
    columns = {n: table for n, table in tables.items() if scope == PAIR or len(table) == count}
    columns[outcome.name] = zones
    if scope == PAIR:
        columns[origin] = zones.repeat(count)
    require_columns(formula.columns, columns, str(formula))
    places = (outcome.name, origin)
    labels = {name: outcome if name in places else inputs[name] for name in formula.columns}
    size = count**2 if scope == PAIR else count
    program = json.dumps(formula.program(labels, identified=places))
    return core.values(program, [np.resize(columns[name], size) for name in labels], size)[:, 0]


def joined(tables: Iterable[Floats]) -> Floats:
    return np.concatenate([np.empty(0), *tables])


def parted(numbers: Floats, scopes: Mapping[str, str], count: int) -> Tables:
    ends = np.cumsum([count**2 if scope == PAIR else count for scope in scopes.values()], dtype=int)
    return dict(zip(scopes, np.split(numbers, ends), strict=False))
