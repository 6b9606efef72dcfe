"""Joins the cells that a user gave with those that were drawn, and changes none of the former."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._frames.arrow import Storage, as_text, cast, is_number, is_text, measure_of, plain
from .._frames.frame import Frame, Values
from .._frames.notation import Notation
from .._frames.timestamps import as_instants, written_like
from .labels import Labels
from .numbers import Numbers
from .variable import Draws, States, Variable


def in_fitted_form(variable: Variable, array: pa.Array) -> Values:
    """Given values in the fitted column's type, unless that would lose something."""
    return _fitted_form(variable, array) or _as_given(array)


def labels_or_empty(variable: Labels, states: States) -> Values:
    """Empty beyond the last label."""
    known = pa.array(states, mask=states >= variable.states)
    return Values(variable.values.take(known), variable.storage)


def _as_given(array: pa.Array) -> Values:
    return Values(plain(array), Storage.of(plain(array)))


def _fitted_form(variable: Variable, array: pa.Array) -> Values | None:
    if isinstance(variable, Labels):
        states = variable.encode(array, allow_unseen=True).states
        unknown = states == _core.UNKNOWN
        if unknown.sum() > array.null_count:
            return None
        if not array.null_count:
            return variable.decode(states)
        return labels_or_empty(variable, states)

    assert isinstance(variable, Numbers)
    numbers = variable.read(array)
    if (instants := as_instants(array, variable.storage)) is not None:
        return instants  # the clock shows some times twice, so its numbers would lose the offset
    if variable.kind.missing and np.isnan(numbers).sum() > array.null_count:
        if variable.storage.measure != "numbers" or not _are_numbers(variable.kind.missing):
            return None
        numbers = Notation(variable.name).read(array)
    converted = variable.values(numbers)
    back = variable.read(converted.array)
    if ((back == numbers) | np.isnan(back)).all():
        return converted
    if variable.storage.measure == "numbers":
        return Values(pa.array(numbers, from_pandas=True), Storage("double"))
    return None


def _are_numbers(codes: Iterable[object]) -> bool:
    return not any(isinstance(code, str) for code in codes)


class Form(NamedTuple):
    """How a given column comes back. All batches of a table must agree on it."""

    type: pa.DataType | None  # None if no cell is given, which leaves it to the model
    as_typed: bool = False  # a text file's cells, which the fitted type cannot hold

    @classmethod
    def of(cls, variable: Variable, frame: Frame, empty: np.ndarray | None) -> Self:
        """`empty` marks the cells that will be drawn."""
        array = frame.column(variable.name)
        if frame.untyped:
            if (converted := _fitted_form(variable, array)) is None:
                return cls(pa.string(), as_typed=True)
            array = converted.array
        elif empty is not None and empty.all():
            return cls(None)
        kind = plain(array[:0]).type
        return cls(kind if empty is None or not empty.any() else _holding(kind, _some(variable)))

    def join(self, other: "Form", variable: Variable) -> "Form":
        if self.as_typed or other.as_typed:
            return Form(pa.string(), as_typed=True)
        if self.type is None or other.type is None:
            kind = self.type or other.type
            return Form(kind and _holding(kind, _some(variable)))
        return self if self.type == other.type else Form(_wider(self.type, other.type))


def given_values(variable: Variable, frame: Frame, form: Form | None) -> Values:
    array = frame.column(variable.name)
    if not frame.untyped:
        given = Values(array, frame.storage(variable.name, array))
    else:
        given = _as_given(array) if form and form.as_typed else in_fitted_form(variable, array)
    if form is None or form.type is None or plain(given.array[:0]).type == form.type:
        return given
    array = plain(given.array)
    if form.type == pa.float64():
        array = pa.array(Notation(variable.name).read(array), from_pandas=True)
    return Values(array.cast(form.type), Storage.of(pa.array([], form.type)))


def _some(variable: Variable) -> pa.Array:
    """A value from each state."""
    states = np.arange(variable.states, dtype=np.uint16)
    return plain(variable.decode(states, Draws(0, None, 0)).array)


def _wider(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    return pa.float64() if is_number(first) and not is_text(second) else pa.large_string()


def _holding(kind: pa.DataType, fresh: pa.Array) -> pa.DataType:
    """As for fractions in a column of integers, the type widens so that nothing is rounded."""
    try:
        cast(fresh, kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return _wider(kind, fresh.type)
    return kind


def merge(given: Values, empty: np.ndarray, drawn: Values, rows: np.ndarray) -> Values:
    """Put the values drawn for `rows` into the cells of `given` that are `empty`."""
    known, storage = plain(given.array), given.storage
    fresh = plain(drawn.array).filter(empty[rows])
    if drawn.storage and measure_of(fresh.type) == "dates":
        fresh = written_like(fresh, known, drawn.storage)
    if (kind := _holding(known.type, fresh)) != known.type:
        known, storage = known.cast(kind), Storage(str(kind))
    fresh = cast(fresh, kind)
    if storage is not None and storage.categories is not None:
        categories = dict.fromkeys(
            [*storage.categories, *pc.unique(as_text(fresh)).drop_null().to_pylist()]
        )
        storage = dataclasses.replace(storage, categories=list(categories))
    source = np.where(empty, len(empty) + np.cumsum(empty) - 1, np.arange(len(empty)))
    return Values(pa.concat_arrays([known, fresh]).take(source), storage)
