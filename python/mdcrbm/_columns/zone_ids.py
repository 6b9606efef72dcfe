"""Finding zones by their ids, however a table spells them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa

from .._base.arrays import Indices
from .._frames.arrow import as_text, by_distinct

ABSENT = -1


class ZoneIds:
    """An id matches to the letter, or else as a number, so that `007`, `7` and `7.0` are one."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._by_text = {text: place for place, text in enumerate(ids)}
        numbers = [_number(text) for text in ids]
        counts = Counter(numbers)
        self._by_number = {
            n: place for place, n in enumerate(numbers) if n is not None and counts[n] == 1
        }

    def of_texts(self, texts: Iterable[str | None]) -> Indices:
        return np.array([ABSENT if t is None else self._place(t.strip()) for t in texts], np.int64)

    def of_column(self, column: pa.Array) -> Indices:
        return by_distinct(column, lambda each: self.of_texts(as_text(each).to_pylist()), ABSENT)

    def _place(self, text: str) -> int:
        if text in self._by_text:
            return self._by_text[text]
        number = _number(text)
        return ABSENT if number is None else self._by_number.get(number, ABSENT)


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None
