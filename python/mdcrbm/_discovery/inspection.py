"""Looks at a table's columns together, and settles the type of each and which is the group."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .._base.threads import map_columns
from .._columns.schema import Schema
from .._columns.types import Real
from .._frames.arrow import Storage, is_empty, is_supported
from .._frames.frame import Frame
from .._frames.timestamps import find_times, local_times
from .._io.text_columns import without_unused
from .types import Guess, give_type, infer

DECLARED = "is declared"


class Inspection(NamedTuple):
    arrays: dict[str, pa.Array]  # with text files' cells as numbers and dates
    dated: dict[str, Storage]  # of the columns whose arrays were put on the local clock
    guesses: dict[str, Guess]
    group: str | None


def possible_groups(names: Iterable[str], declared: Schema) -> list[str]:
    """Of columns that are not to be modelled, those that may still tell respondents apart."""
    return [name for name in names if getattr(declared.get(name), "role", None) == "group"]


def inspect(
    frame: Frame,
    names: list[str],
    declared: Schema,
    *,
    weight: str | None,
    group: str | None,
    threads: int,
) -> Inspection:
    """`frame` has the named columns, the weight, and the group or the possible groups."""
    dated = find_times(frame, [n for n in names if isinstance(declared.get(n, Real()), Real)])
    times = local_times(frame, dated)

    def read(name: str) -> pa.Array:
        if name in times:
            return times[name]
        array = frame.column(name)
        return give_type(without_unused(array)) if frame.untyped else array

    def guess(name: str) -> Guess:
        array = arrays[name]
        if name in declared and is_supported(array.type) and not pc.all(is_empty(array)).as_py():
            return Guess(declared[name], DECLARED)
        return infer(name, array)

    arrays = dict(zip(names, map_columns(read, names, frame.rows, threads), strict=True))
    guesses = dict(zip(names, map_columns(guess, names, frame.rows, threads), strict=True))
    group = group or next(iter(possible_groups(frame.names, declared)), None)
    return Inspection(arrays, dated, guesses, group)
