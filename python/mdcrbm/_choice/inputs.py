"""The columns that formulas read, as the plain numbers that the core takes."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError, nearest, require_columns
from .._columns.labels import Labels
from .._columns.types import Categorical, Modelled
from .._core import choice as core
from .._frames.arrow import Storage, all_match, as_text, is_empty, is_supported, is_text, plain
from .._frames.frame import Frame
from .._frames.notation import Notation
from .formulas import Formula

# A column's labels, or None if it holds numbers.
type Inputs = Mapping[str, Labels | None]

SEEN = "a label that the model saw"
INFINITY = r"(?i)^\s*[-+]?inf(inity)?\s*$"


class Rows(NamedTuple):
    """Some rows of a user's table, which messages must call by their original numbers."""

    frame: Frame
    positions: np.ndarray | None = None

    def name(self, row: int) -> str:
        return f"row {(row if self.positions is None else self.positions[row]) + 1:,}"

    def where(self, kept: np.ndarray) -> "Rows":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.frame.take(rows), rows if self.positions is None else self.positions[rows])

    def column(self, name: str) -> pa.Array:
        array = self.frame.column(name)
        if not is_supported(array.type):
            raise InputError(f"Column {name!r} holds values of type {array.type}.")
        return array


def find_inputs(formulas: Iterable[Formula], rows: Rows, settled: Inputs | None = None) -> Inputs:
    """The `settled` columns have their labels already, and need not be in the table."""
    inputs: dict[str, Labels | None] = {}
    for formula in formulas:
        for name in formula.columns:
            if settled and name in settled:
                inputs[name] = settled[name]
                continue
            require_columns([name], rows.frame.names, str(formula))
            if inputs.setdefault(name, None) is None and name in formula.labelled:
                inputs[name] = find_labels(name, Categorical(), rows.column(name))
    return inputs


def find_labels(name: str, kind: Modelled, array: pa.Array) -> Labels:
    if pc.all(is_empty(array)).as_py():
        raise InputError(f"Column {name!r} is empty on every row. Leave it out of the model.")
    return Labels.fit(name, kind, array, Storage.of(array), ())


def read_inputs(
    inputs: Inputs, rows: Rows, known_as: Mapping[str, str] | None = None
) -> list[Floats]:
    """Labels become their positions, and empty or infinite cells NaN."""
    require_columns(inputs, rows.frame.names, "The model's inputs")
    return [
        read_labels(labels, rows, (known_as or {}).get(name, SEEN))
        if labels
        else read_numbers(name, rows)
        for name, labels in inputs.items()
    ]


def read_labels(labels: Labels, rows: Rows, known_as: str = SEEN) -> Floats:
    """`known_as` says in a message what the labels are."""
    array = rows.column(labels.name)
    states = labels.encode(array, allow_unseen=True).states
    unknown = states == _core.UNKNOWN
    if unknown.any() and (unseen := unknown & ~labels.empty_cells(array)).any():
        row = int(unseen.argmax())
        label = as_text(array.slice(row, 1))[0].as_py()
        raise InputError(
            f"Column {labels.name!r} holds {label!r} on {rows.name(row)}, which is not {known_as}. "
            f"{nearest(label, labels.labels)} Recode such rows, or drop them."
        )
    return np.where(unknown, np.nan, states)


def read_numbers(name: str, rows: Rows) -> Floats:
    if rows.frame.kind == "pandas":
        # On a small table, the way through Arrow would take longer than the model does.
        values = rows.frame.native[name].values
        if isinstance(values, np.ndarray) and (values.dtype == float or values.dtype.kind in "biu"):
            numbers = np.ascontiguousarray(values, float)
            endless = np.isinf(numbers)
            return np.where(endless, np.nan, numbers) if endless.any() else numbers
    return _convert(name, rows.column(name))


def _convert(name: str, array: pa.Array) -> Floats:
    try:
        return np.ascontiguousarray(Notation(name).read(_without_infinities(array)))
    except InputError as error:
        if not (is_text(array.type) or pa.types.is_dictionary(array.type)):
            raise
        if all_match(text := as_text(array), "(?i)^(true|false)$"):
            return _convert(name, text.cast(pa.bool_()))
        raise InputError(
            f"{str(error).partition('. Correct')[0]}. Correct that cell, or if these are labels, "
            f"write C({name}) or compare it with one."
        ) from None


def _without_infinities(array: pa.Array) -> pa.Array:
    """Skims give an infinite time where there is no route."""
    if is_text((array := plain(array)).type):
        return pc.if_else(pc.match_substring_regex(array, INFINITY), None, array)
    if array.type in (pa.float32(), pa.float64()):
        return pc.if_else(pc.is_inf(array), None, array)
    return array


def evaluate(formula: Formula, frame: Frame) -> Floats:
    rows = Rows(frame)
    inputs = find_inputs([formula], rows)
    program = json.dumps(formula.program(inputs))
    return core.values(program, read_inputs(inputs, rows), frame.rows)[:, 0]
