"""A fitted column of labels."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._base.errors import InputError, listing, nearest
from .._frames.arrow import Storage, as_text, by_distinct, cast, from_text, is_empty, is_text
from .._frames.frame import Values
from .basis import Basis
from .types import Binary, Categorical, ColumnType, Ordinal
from .variable import Draws, Encoded, States, Variable

UNSEEN = _core.STRAY
TRUTH = {"true": Decimal(1), "false": Decimal(0)}


def _value_of(text: str) -> Decimal | None:
    """The number that a label spells, so that `01`, `1` and `1.0` can be matched."""
    try:
        value = TRUTH[text.lower()] if text.lower() in TRUTH else Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() else None


def _spelling(labels: Iterable[object]) -> list[str]:
    return [as_text(pa.array([label]))[0].as_py() for label in labels]


def _matcher(codes: Iterable[object]) -> Callable[[str], bool]:
    """Whether a label is one of the codes. The code -9 also finds `-09` and `-9.0`."""
    texts = {code for code in codes if isinstance(code, str)}
    values = {_value_of(str(code)) for code in codes if not isinstance(code, str)}
    return lambda label: label in texts or (bool(values) and _value_of(label) in values)


class Labels(Variable):
    kind: Categorical

    @classmethod
    def fit(
        cls, name: str, kind: ColumnType, array: pa.Array, storage: Storage, others: Iterable[str]
    ) -> Self:
        """`others` are labels that the column may take although it does not hold them."""
        assert isinstance(kind, Categorical)
        distinct = pc.unique(array)
        held = as_text(distinct.filter(pc.invert(is_empty(distinct)))).to_pylist()
        is_missing = _matcher(kind.missing)
        labels = [label for label in dict.fromkeys([*held, *others]) if not is_missing(label)]
        if not labels:
            raise InputError(f"Column {name!r} holds only codes for missing. Leave it out.")
        if storage.categories is not None:
            categories = dict.fromkeys([*storage.categories, *labels])
            storage = dataclasses.replace(storage, categories=list(categories))
        is_code = _matcher(kind.not_applicable)
        codes = sorted(filter(is_code, labels))
        labels = [label for label in labels if not is_code(label)]
        if len(labels) > _core.MAX_LABELS:
            raise InputError(
                f"Column {name!r} has {len(labels):,} labels, and the limit is "
                f"{_core.MAX_LABELS:,}. Merge some, or leave the column out."
            )
        if isinstance(kind, Binary) and len(labels) > 2:
            raise InputError(
                f"Column {name!r} is Binary, but holds {listing(labels)}. Make it Categorical."
            )
        if isinstance(kind, Ordinal) and kind.order is not None:
            kind = dataclasses.replace(kind, order=_spelling(kind.order))
        labels = _sorted(name, kind, labels, storage) + codes
        return cls(_core.Column(name, labels=labels), kind, storage)

    @functools.cached_property
    def labels(self) -> list[str]:
        return self.column.labels

    @functools.cached_property
    def values(self) -> pa.Array:
        return self.storage.categorise(from_text(self.labels, self.storage.type))

    @functools.cached_property
    def _by_text(self) -> dict[str, int]:
        return {label: state for state, label in enumerate(self.labels)}

    @functools.cached_property
    def _by_value(self) -> dict[Decimal | None, list[int]]:
        states: dict[Decimal | None, list[int]] = defaultdict(list)
        for state, label in enumerate(self.labels):
            if (value := _value_of(label)) is not None:
                states[value].append(state)
        return dict(states)

    @functools.cached_property
    def _codec(self) -> _core.LabelCodec:
        return _core.LabelCodec(self.labels)

    def _state_of(self, text: str | None, typed: bool) -> int:
        """For a cell that is not a label to the letter.

        `typed` says that the query held a number, which has no spelling of its own.
        """
        if text is None or not text.strip() or (typed and text == "nan"):
            return _core.UNKNOWN
        text = text.strip()
        if self.kind.missing and _matcher(self.kind.missing)(text):
            return _core.UNKNOWN
        # Zone 02116 is not zone 2116, but code 1 can only be code 01.
        padded = text[0] == "0" and text[1:2].isdigit() and is_text(self.storage.type)
        matches = [] if padded else self._by_value.get(_value_of(text), [])
        if len(matches) > 1:
            raise InputError(
                f"Column {self.name!r}: {text} could be any of the labels "
                f"{listing(self.labels[state] for state in matches)}. Give it as that text."
            )
        return matches[0] if matches else self._by_text.get(text, UNSEEN)

    def _interpret(self, array: pa.Array) -> States:
        typed = not is_text(array.type)
        texts = as_text(array).to_pylist()
        return np.array([self._state_of(text, typed) for text in texts], np.uint16)

    def _look_up(self, array: pa.Array) -> tuple[States, bool]:
        """Also returns whether some states may be `UNSEEN`."""
        if not is_text(array.type):
            return by_distinct(array, self._look_up_distinct, _core.UNKNOWN), True
        if isinstance(array, pa.StringViewArray):
            array = as_text(array)
        is_large = isinstance(array, pa.LargeStringArray)
        states, strays = self._codec.encode(array.buffers(), is_large, array.offset, len(array))
        if strays:
            rows = np.flatnonzero(states == UNSEEN)
            states[rows] = by_distinct(array.take(rows), self._interpret, _core.UNKNOWN)
        return states, strays > 0

    def _look_up_distinct(self, array: pa.Array) -> States:
        return self._look_up(array)[0] if is_text(array.type) else self._interpret(array)

    def empty_cells(self, array: pa.Array) -> np.ndarray:
        empty: np.ndarray = self._look_up(array)[0] == _core.UNKNOWN
        return empty

    def encode(self, array: pa.Array, *, allow_unseen: bool = False) -> Encoded:
        states, doubtful = self._look_up(array)
        if doubtful and np.count_nonzero(unseen := states == UNSEEN):
            if not allow_unseen and self.kind.other in self._by_text:
                states[unseen] = self._by_text[str(self.kind.other)]
                return Encoded(states)
            if not allow_unseen:
                raise self._refusal(as_text(array.slice(int(unseen.argmax()), 1))[0].as_py())
            states[unseen] = _core.UNKNOWN
        return Encoded(states)

    def _refusal(self, label: str) -> InputError:
        return InputError(
            f"Column {self.name!r}: the model never saw the label {label!r}. "
            f'{nearest(label, self.labels)} To treat it as unknown, pass unseen="missing".'
        )

    def decode(self, states: States, draws: Draws | None = None) -> Values:
        if not is_text(self.storage.type) or self.storage.categories is not None:
            return Values(self.values.take(states), self.storage)
        buffers = self._codec.decode(states, pa.allocate_buffer)
        text = pa.Array.from_buffers(pa.large_string(), len(states), [None, *buffers])
        return Values(cast(text, self.storage.type), self.storage)

    @functools.cached_property
    def ranked(self) -> int:
        """How many states precede the codes for not applicable."""
        return self.states - sum(map(_matcher(self.kind.not_applicable), self.labels))

    def basis(self, *, smooth: bool) -> Basis:
        if not smooth and isinstance(self.kind, Binary) and self.states == 2:
            return Basis.linear(np.arange(2.0))
        if not smooth or not isinstance(self.kind, Ordinal):
            return Basis.separate(self.states)
        splines = Basis.smooth([np.arange(self.ranked)], np.ones(self.ranked, bool), cyclic=False)
        return Basis.stacked([splines, Basis.separate(self.states - self.ranked)])

    def outcomes(self) -> pa.Array:
        return self.values

    def quantile(self, probabilities: np.ndarray, level: float) -> np.ndarray:
        cumulative = probabilities[:, : max(self.ranked, 1)].cumsum(axis=1)
        states: np.ndarray = (cumulative[:, :-1] < level * cumulative[:, -1:]).sum(axis=1)
        return states


def _sorted(name: str, kind: ColumnType, labels: list[str], storage: Storage) -> list[str]:
    order = storage.categories if storage.ordered or not isinstance(kind, Ordinal) else None
    if isinstance(kind, Ordinal) and kind.order is not None:
        order = [str(label) for label in kind.order]
    if order is not None:
        places: dict[object, int] = {_value_of(label): i for i, label in enumerate(order)}
        places.pop(None, None)
        places |= {label: i for i, label in enumerate(order)}
        place = {label: places.get(label, places.get(_value_of(label), -1)) for label in labels}
        if stray := [label for label in labels if place[label] < 0]:
            raise InputError(f"Column {name!r} holds {listing(stray)}. Add that to its order.")
        return sorted(labels, key=place.__getitem__)
    if all(_value_of(label) is not None for label in labels):
        return sorted(labels, key=lambda label: (_value_of(label), label))
    if isinstance(kind, Ordinal) and is_text(storage.type):
        raise InputError(f"Column {name!r} is Ordinal and holds text. Give Ordinal(order=[...]).")
    return sorted(labels)
