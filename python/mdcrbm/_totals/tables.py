"""Control totals from files or frames, which have a column of totals beside their labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError, listing, nearest
from .._columns.labels import Labels
from .._frames.arrow import as_text, is_empty
from .._frames.frame import Frame
from .._frames.notation import Notation
from .._io.opening import open_frame
from .._io.reading import is_file
from .._model.fitted import Fitted

# By columns, and then by a label of each.
type Totals = dict[tuple[str, ...], dict[tuple[Any, ...], float]]


def read_tables(fitted: Fitted, tables: object, threads: int) -> Totals:
    totals: Totals = {}
    for table in tables if isinstance(tables, list | tuple) else [tables]:
        frame = open_frame(table, "targets, unless it is a mapping,", threads=threads)
        source = str(getattr(table, "path", table)) if is_file(table) else "targets"
        for cells, goal in _entries(fitted, frame, source):
            names = tuple(name for name in fitted.index if name in cells)
            entries = totals.setdefault(names, {})
            if (key := tuple(map(cells.get, names))) in entries:
                raise InputError(f"{source} has a second total for {cells}.")
            entries[key] = goal
    return totals


def _entries(fitted: Fitted, frame: Frame, source: str) -> Iterator[tuple[dict[str, Any], float]]:
    """A row's empty cells leave those columns out, so one table may hold several margins."""
    keys = [name for name in frame.names if name in fitted.index]
    values = [name for name in frame.names if name not in keys] or keys[-1:]
    if not (keys := [name for name in keys if name not in values]):
        raise InputError(
            f"{source} needs a column of the model and a column of totals, and has "
            f"{listing(frame.names)}. {nearest(frame.names[0], fitted.index)}"
        )
    across = None if len(values) == 1 else _column_across(fitted, keys, values, source)
    columns = {name: frame.column(name) for name in keys}
    labels = {name: as_text(array).to_pylist() for name, array in columns.items()}
    empty = {name: is_empty(array).to_pylist() for name, array in columns.items()}
    for value in values:
        goals = _numbers(frame, value)
        for row in np.flatnonzero(~np.isnan(goals)):
            cells = {name: labels[name][row].strip() for name in keys if not empty[name][row]}
            if not (cells := cells | ({across: value} if across else {})):
                raise InputError(f"{source}: the total on row {row + 1} has no label.")
            yield cells, float(goals[row])


def _column_across(fitted: Fitted, keys: list[str], headings: list[str], source: str) -> str:
    """The column whose labels head those of a cross table."""
    texts = pa.array(list(map(str, headings)))
    found = [
        name
        for name in fitted.index
        if name not in keys
        and isinstance(fitted[name], Labels)
        and (fitted[name].encode(texts, allow_unseen=True).states != _core.UNKNOWN).all()
    ]
    if len(found) != 1:
        raise InputError(
            f"{source}: {listing(headings)} are no columns of the model, and the labels of "
            f"{listing(found) or 'none'}. Keep one column of totals, with a row for each. "
            f"{nearest(headings[0], fitted.index)}"
        )
    return found[0]


def _numbers(frame: Frame, name: str) -> Floats:
    text = pc.utf8_trim_whitespace(as_text(frame.column(name)))
    percent = pc.ends_with(text, "%").fill_null(False).to_numpy(False)
    return Notation(name).read(pc.utf8_rtrim(text, "% ")) / np.where(percent, 100, 1)
