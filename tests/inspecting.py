"""What a table's columns are taken for, without a fit."""

import warnings

import pyarrow as pa

from mdcrbm import Ignore
from mdcrbm._discovery.inspection import inspect
from mdcrbm._frames.frame import Frame


def inspected(table, weight=None, group=None):
    frame = Frame(pa.table(table) if isinstance(table, dict) else table)
    names = [name for name in frame.names if name not in (weight, group)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Among numbers")
        return inspect(frame, names, {}, weight=weight, group=group, threads=1)


def kinds(table, **roles):
    return {name: guess.kind for name, guess in inspected(table, **roles).guesses.items()}


def left_out(table, **roles):
    return {name for name, kind in kinds(table, **roles).items() if kind == Ignore()}
