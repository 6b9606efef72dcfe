"""A column's distinct values and where they occur, from which its type is guessed."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Flags, Floats, Indices
from .._columns.names import words_of
from .._columns.types import ColumnType
from .._frames.arrow import (
    NUMBER,
    as_text,
    blank,
    is_empty,
    is_number,
    is_text,
    measure_of,
    number_text,
)
from .._frames.notation import Notation, without_bounds
from .._io.text_columns import without_unused
from .codes import are_codes
from .whole_numbers import Histogram

GLANCE = 500  # values, or pairs of rows, that tell enough
NEARLY_ALL = 0.98
BEYOND_CHANCE = 10  # events that chance would have brought, and did not, or the reverse
LEAST_OVERLAP = 0.8


class Guess(NamedTuple):
    kind: ColumnType
    reason: str


def glance(count: int, most: int = GLANCE) -> Indices:
    """Some positions, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)


class Profile:
    def __init__(self, name: str, array: pa.Array) -> None:
        self.name, self.type = name, array.type
        if array.type in (pa.float16(), pa.null()):
            array = array.cast(pa.float32())
        is_coded = pa.types.is_dictionary(array.type)
        encoded = without_unused(array) if is_coded else array.dictionary_encode()
        filled = ~is_empty(encoded.dictionary).to_numpy(False)
        self.values: pa.Array = encoded.dictionary.filter(filled)
        self.size = len(self.values)
        places = np.append(np.where(filled, filled.cumsum() - 1, -1), -1).astype(np.int32)
        # For each row, the position of its value, or -1.
        self.cells = places[encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()]
        self.counts: Indices = np.bincount(self.cells + 1, minlength=self.size + 1)[1:]
        self.filled = int(self.counts.sum())
        self.is_text = is_text(self.values.type)
        self.is_plain = measure_of(self.values.type) == "numbers"  # neither times nor dates

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(words_of(self.name)))

    @cached_property
    def numbers(self) -> Floats:
        """The number that each value is or spells, or NaN."""
        if is_number(self.values.type):
            return Notation(self.name, missing=("inf", "-inf")).read(self.values)
        if not self.is_text:
            return np.full(self.size, np.nan)
        text = without_bounds(number_text(self.values))
        text = blank(text, pc.invert(pc.match_substring_regex(text, NUMBER)))
        numbers: Floats = text.cast(pa.float64()).to_numpy(False)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers, and not text."""
        return (
            is_number(self.type)
            and not (self.numbers % 1 > 0).any()
            and not np.isnan(self.numbers).all()
        )

    @cached_property
    def _magnitudes(self) -> Indices:
        """The positions of the numbers that are no codes, in rising order."""
        order = np.argsort(self.numbers)[: np.count_nonzero(~np.isnan(self.numbers))]
        return order[~are_codes(self.numbers[order], self.counts[order])]

    @property
    def codes(self) -> Floats:
        others = np.delete(self.numbers, self._magnitudes)
        return np.unique(others[~np.isnan(others)])

    @cached_property
    def histogram(self) -> Histogram:
        return self.histogram_by(self.counts)

    def histogram_by(self, counts: Indices) -> Histogram:
        return Histogram(self.numbers[self._magnitudes], counts[self._magnitudes])

    @cached_property
    def spans(self) -> tuple[Indices, Indices]:
        """The first and the last row of each value."""
        first, last = np.zeros((2, self.size + 1), np.int64)
        rows = np.arange(len(self.cells))
        first[self.cells[::-1]], last[self.cells] = rows[::-1], rows
        return first[:-1], last[:-1]

    @cached_property
    def is_unbroken(self) -> Flags:
        """For each value, whether its rows follow each other."""
        first, last = self.spans
        return last - first + 1 == self.counts

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """Some pairs of rows that hold the same value."""
        repeated = np.flatnonzero(self.counts > 1)
        chosen = repeated[glance(len(repeated))]
        return self.spans[0][chosen], self.spans[1][chosen]

    @cached_property
    def crowd(self) -> float:
        """How many rows hold the value of a typical row."""
        return float(self.counts @ self.counts.astype(float)) / max(self.filled, 1)

    def holders(self, groups: Indices) -> Indices:
        """How many groups report each value."""
        reports = pc.unique(pa.array((groups + 1) * (self.size + 1) + self.cells + 1)).to_numpy()
        return np.bincount(reports % (self.size + 1), minlength=self.size + 1)[1:]

    def fixes(self, other: "Profile", pairs: tuple[Indices, Indices] | None = None) -> bool:
        """Whether rows that agree here agree in the other column too, and not by chance."""
        if pairs is None and self._parts_at_once(other.cells):
            return False
        one, two = (other.cells[rows] for rows in pairs or self.pairs)
        known = np.count_nonzero(filled := (one >= 0) & (two >= 0))
        expected = known * (1 - other.crowd / max(other.filled, 1))
        found = np.count_nonzero(filled & (one != two))
        return bool(expected >= BEYOND_CHANCE and found <= (1 - NEARLY_ALL) * expected)

    @cached_property
    def _first_pairs(self) -> list[list[int]]:
        pairs: list[list[int]] = np.transpose(self.pairs)[glance(len(self.pairs[0]), 8)].tolist()
        return pairs

    def _parts_at_once(self, cells: Indices) -> bool:
        """Most columns fail on the first pairs, and a wide table has many to try."""
        cell, misses = cells.item, 0
        for one, two in self._first_pairs:
            misses += 0 <= cell(one) != cell(two) >= 0
            if misses == 3:
                return True
        return False

    def scatters(self, other: "Profile") -> bool:
        """Whether a column that it fixes is more than bands of it, as age groups are of age."""
        rows = self.spans[0]
        fixed = other.cells[np.sort(rows) if self.is_text else rows[np.argsort(self.numbers)]]
        return bool(np.count_nonzero(np.diff(fixed[fixed >= 0])) > other.size + 2)

    @cached_property
    def labels(self) -> pa.Array:
        return as_text(self.values)


class Likeness(NamedTuple):
    """How far two columns draw on the same values."""

    nested: bool = False  # most values of one are in the other
    same: bool = False  # most values of either are in the other
    meet: bool = False  # they are equal on far more rows than by chance, as origin and destination

    @classmethod
    def of(cls, one: Profile, other: Profile) -> "Likeness":
        places = pc.index_in(one.labels, other.labels).fill_null(-2).to_numpy()
        shared = places >= 0
        if shared.sum() < LEAST_OVERLAP * min(one.size, other.size) / 2:
            return cls()
        both = (one.cells >= 0) & (other.cells >= 0)
        left, right = places[one.cells[both]], other.cells[both]
        shares = np.bincount(right, minlength=other.size) / max(len(right), 1)
        chance, equal = shares[left[left >= 0]].sum(), np.count_nonzero(left == right)
        return cls(
            shared.sum() >= LEAST_OVERLAP * min(one.size, other.size),
            shared.sum() >= LEAST_OVERLAP * max(one.size, other.size),
            bool(2 * chance + BEYOND_CHANCE < equal < NEARLY_ALL * len(right)),
        )
