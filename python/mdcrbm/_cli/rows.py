"""The rows that a subcommand works on: a file, those that `--where` keeps, and those held out."""

import argparse
import json
from functools import partial

import numpy as np
import pyarrow as pa

from .._base.arrays import Flags
from .._base.errors import require_columns
from .._choice.formulas import Formula
from .._choice.inputs import Inputs, Rows, find_labels, read_inputs
from .._columns.labels import Labels
from .._columns.types import Categorical
from .._core import choice as core
from .._frames.arrow import plain
from .._frames.frame import Frame
from .._frames.keys import group_keys, uniform
from .._io.parts import Source
from .._io.reading import File
from .._io.selection import Selection, Test
from .._io.workers import Workers

Arguments = argparse.Namespace

HELD_SHARE = 0.2
MOST_HELD_ROWS = 100_000


def file_of(arguments: Arguments, path: str | None = None) -> File:
    settings = {
        name: getattr(arguments, name) for name in ("decimal", "dates", "sheet", "encoding")
    }
    return File(path or arguments.table, **settings)


def rows_of(arguments: Arguments, path: str | None = None) -> File | Selection:
    file = file_of(arguments, path)
    if arguments.where is None:
        return file
    formula = Formula(arguments.where, "--where")
    return Selection(file, f"kept by {formula}", formula.columns, partial(_compile, formula))


def _compile(formula: Formula, source: Source, workers: Workers) -> Test:
    """A label is sought in the whole table, since a batch may lack it."""
    require_columns(formula.columns, source.names, str(formula))
    inputs: dict[str, Labels | None] = dict.fromkeys(formula.columns)
    for name in formula.labelled:
        batches = workers.run(source.jobs(partial(_distinct, name), [name]))
        inputs[name] = find_labels(name, Categorical(), pa.concat_arrays(list(batches)))
    return partial(_is_true, json.dumps(formula.program(inputs)), inputs)


def _distinct(name: str, frame: Frame) -> pa.Array:
    return plain(frame.column(name).unique())


def _is_true(program: str, inputs: Inputs, frame: Frame) -> Flags:
    """A formula that meets an empty cell is not true."""
    rows = Rows(frame, _positions(frame))
    return np.abs(core.values(program, read_inputs(inputs, rows), frame.rows)[:, 0]) > 0


def split(table: object, group: str | None, rows: int, seed: int) -> tuple[Selection, Selection]:
    """The rows to fit, and the whole groups to test on."""
    share = min(HELD_SHARE, MOST_HELD_ROWS / rows)

    def side(held: bool) -> Selection:
        # With the fit's own seed, these would be the very groups that it validates on.
        test = partial(_is_on_side, group, share, seed ^ 1, held)
        meaning = "in a group that is held out" if held else "left to fit"
        return Selection(table, meaning, [] if group is None else [group], lambda *_: test)

    return side(False), side(True)


def _is_on_side(group: str | None, share: float, seed: int, held: bool, frame: Frame) -> Flags:
    return np.equal(uniform(group_keys(frame, group, _positions(frame)), seed) < share, held)


def _positions(frame: Frame) -> np.ndarray:
    return np.arange(frame.first, frame.first + frame.rows)
