"""What a query's frame says about each row: its cells and its key."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Set
from typing import Literal

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.errors import InputError, closest, listing, require_columns, warn
from .._base.threads import map_columns
from .._columns import rules
from .._columns.names import words_of
from .._columns.numbers import Numbers
from .._columns.types import Cyclic
from .._columns.variable import Cells
from .._frames.arrow import is_supported
from .._frames.frame import Frame
from .._frames.timestamps import local_times
from .._model.fitted import Fitted

type Unseen = Literal["error", "missing"]

UNSEEN_CHOICES = ("error", "missing")
BROKEN_LINK, BROKEN_RULE = range(2)


def is_lenient(unseen: str) -> bool:
    if unseen not in UNSEEN_CHOICES:
        raise InputError(f"unseen must be one of {listing(UNSEEN_CHOICES)}, not {unseen!r}.")
    return unseen == "missing"


def encode(
    fitted: Fitted,
    frame: Frame,
    *,
    lenient: bool,
    threads: int,
    ignore: Collection[str] = (),
) -> Cells:
    _check_names(fitted, frame)
    shape = (len(fitted.variables), frame.rows)
    cells = Cells(
        np.full(shape, _core.UNKNOWN, np.uint16),
        np.zeros(shape, np.float32),
        np.full((len(fitted.tracked), frame.rows), np.nan),
    )

    def encode_column(name: str) -> str | None:
        array, i = times[name] if name in times else frame.column(name), fitted.index[name]
        if not is_supported(array.type):
            raise InputError(f"Column {name!r} holds values of type {array.type}.")
        encoded = fitted.variables[i].encode(array, allow_unseen=lenient)
        cells.states[i] = encoded.states
        if encoded.leans is not None:
            cells.leans[i] = encoded.leans
        # A column that was blanked out has no type, and says no more than an absent one.
        if fitted.skips(name) and not pa.types.is_null(array.type):
            cells.states[i, fitted.variables[i].empty_cells(array)] = fitted.variables[i].states
        if i in fitted.tracked:
            cells.numbers[fitted.tracked[i]] = encoded.numbers
        return encoded.remark

    given = [name for name in fitted.index if name in frame and name not in ignore]
    times = local_times(frame, {n: s for n, s in fitted.dated.items() if n not in ignore})
    remarks = map_columns(encode_column, given, frame.rows, threads)
    for name, remark in zip(given, remarks, strict=True):
        if remark:
            warn(remark, topic=name)
    return cells


@contextlib.contextmanager
def naming_contradictions(fitted: Fitted, positions: np.ndarray | int | None = 0) -> Iterator[None]:
    """`positions` gives the user's row for each one that the core sees, or for the first.

    It is None where the user gave one condition, and no rows.
    """
    try:
        yield
    except _core.Contradiction as error:
        kind, index, row = error.args
        where = "The condition"
        if positions is not None:
            where = (
                f"Row {(positions + row if isinstance(positions, int) else positions[row]) + 1:,}"
            )
        if kind == BROKEN_RULE:
            raise InputError(f'{where} breaks the rule "{fitted.notes.rules[index]}".') from None
        if kind != BROKEN_LINK:
            raise InputError(
                f"{where}: no trip that the model knows meets these values, links and rules."
            ) from None
        outer = {each["inner"]: each["column"] for each in fitted.links["lookups"]}
        name = fitted.variables[outer.get(index, index)].name
        raise InputError(
            f"{where} contradicts the link {fitted.notes.links[name]}. Leave {name!r} out, or pass "
            'unseen="missing" to disregard it where it does not fit.'
        ) from None


def _check_names(fitted: Fitted, frame: Frame) -> None:
    """Extra columns are allowed, so a misspelt one would otherwise be dropped in silence."""
    extra = [name for name in frame.names if name not in fitted.schema]
    if not extra:
        return
    absent = {words_of(name): name for name in fitted.index if name not in frame}
    for name in extra:
        if (meant := absent.get(words_of(str(name)))) is not None:
            raise InputError(f"The model has no column {name!r}. Did you mean {meant!r}?")
    if len(absent) == len(fitted.index):
        for name in extra:
            if meant := closest(name, fitted.index):
                warn(f"The table has none of the model's columns. Should {name!r} be {meant!r}?")


def is_range_or_set(value: object) -> bool:
    return isinstance(value, Mapping | Set) or np.ndim(value) > 0  # type: ignore[arg-type]


def read_condition(
    fitted: Fitted, condition: Mapping[str, object]
) -> tuple[Frame, list[_core.Condition]]:
    """A row of the single values, and the limits that the ranges and sets make."""
    require_columns(condition, fitted.index, "given")
    values, limits = {}, []
    for name, value in condition.items():
        if is_range_or_set(value):
            tests = value if isinstance(value, Mapping) else list(value)  # type: ignore[call-overload]
            side = rules.condition(fitted[name], tests, "given", _cycle_of(fitted, name))
            limits.append(
                _core.Condition(fitted.index[name], side["labels"], side["low"], side["high"])
            )
        else:
            values[name] = pa.array([value], from_pandas=True)
    return Frame.of(pa.table(values or {"": pa.nulls(1)})), limits


def _cycle_of(fitted: Fitted, name: str) -> Numbers | None:
    """A timestamp that a link gives has no cycle of its own, and follows that of its start."""
    if name not in fitted.dated or not isinstance(fitted[name].kind, Cyclic):
        return None
    stamps = (fitted[each] for each in (name, *fitted.dated))
    return next((each for each in stamps if isinstance(each, Numbers) and each.codec.period), None)
