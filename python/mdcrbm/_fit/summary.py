"""A few rows that stand for a large table when its columns are fitted.

They are an even sample, and *witnesses* for what a sample could miss: some rows for every label,
for the lowest and highest values, and for every way in which a text is written. Each row has a
fixed random rank, and those of lowest rank are chosen. So summaries merge, and the result does not
depend on the batches. A small table is its own summary.
"""

import dataclasses
from collections.abc import Callable, Collection
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.threads import map_columns, thread_count
from .._columns.binning import SHARED_BY
from .._frames.arrow import NUMBER, blank, is_supported, is_text
from .._frames.frame import Frame
from .._frames.keys import uniform
from .._frames.roles import weighted_rows
from .._io.parts import Source, concatenate
from .._io.text_columns import without_unused
from .._io.workers import Workers

EXTREMES = 16  # values at each end
MOST_SHAPES = 1000
# The lowest ranks among a value's n rows lie below this over n, but for a chance of 1e-12.
RANK_BOUND = 40


class Rows(NamedTuple):
    table: pa.Table
    positions: Indices
    weights: Floats

    @classmethod
    def joined(cls, parts: list["Rows"]) -> "Rows":
        tables, positions, weights = zip(*parts, strict=True)
        return cls(concatenate(tables), np.concatenate(positions), np.concatenate(weights))

    def take(self, chosen: NDArray[np.bool_]) -> "Rows":
        rows = np.flatnonzero(chosen)
        return Rows(self.table.take(rows), self.positions[rows], self.weights[rows])


class Summary(NamedTuple):
    rows: Rows
    sampled: NDArray[np.bool_]
    extreme: NDArray[np.bool_]
    crowded: frozenset[str]  # the columns that cannot be labels, and lack witnesses for some
    size: int  # the table's rows that have a weight
    total_weight: Fraction  # exact, so that the order of the sum does not show
    filled: dict[str, int]  # cells, by column


@dataclasses.dataclass(frozen=True)
class Summariser:
    names: list[str]
    roles: list[str]
    weight: str | None
    labelled: Collection[str]  # the columns that are declared to be labels
    threads: int | None
    share: float = 1

    def whole(self, frame: Frame) -> Summary:
        frame, positions, weights = weighted_rows(frame, self.weight)
        table = frame.to_arrow(self.read)
        return Summary(
            Rows(table, positions, weights),
            np.ones(len(weights), bool),
            np.zeros(len(weights), bool),
            frozenset(),
            len(weights),
            _exact_sum(weights),
            {name: len(table) - table[name].null_count for name in self.names},
        )

    @property
    def read(self) -> list[str]:
        return [*self.names, *self.roles]

    def __call__(self, frame: Frame) -> Summary:
        whole = self.whole(frame)
        chosen, sampled, extreme, crowded = self._select(whole.rows, frozenset())
        table = chosen.table
        columns = [_compact(column.combine_chunks(), frame.untyped) for column in table.columns]
        chosen = chosen._replace(table=pa.table(columns, names=table.column_names))
        return whole._replace(rows=chosen, sampled=sampled, extreme=extreme, crowded=crowded)

    def merge(self, parts: list[Summary]) -> Summary:
        crowded = frozenset().union(*(part.crowded for part in parts))
        return Summary(
            *self._select(Rows.joined([part.rows for part in parts]), crowded),
            sum(part.size for part in parts),
            sum((part.total_weight for part in parts), Fraction()),
            {name: sum(part.filled[name] for part in parts) for name in self.names},
        )

    def _select(
        self, rows: Rows, crowded: frozenset[str]
    ) -> tuple[Rows, NDArray[np.bool_], NDArray[np.bool_], frozenset[str]]:
        ranks = uniform(rows.positions)
        sampled = ranks < self.share
        kept, extreme = sampled.copy(), np.zeros(len(ranks), bool)

        def mark(name: str) -> bool:
            array = rows.table[name].combine_chunks()
            if not is_supported(array.type) or array.null_count == len(array):
                return name in crowded
            values, codes = _distinct(array)
            is_crowded = name in crowded or self._is_crowded(name, values)
            ends = np.isin(np.arange(len(values) + 1), _extremes(values))
            found = _lowest(
                codes, ranks, ends if is_crowded else np.arange(len(ends)) < len(values)
            )
            kept[found] = extreme[found[ends[codes[found]]]] = True
            if is_crowded and is_text(values.type):
                shapes = _shapes(values)
                kept[_lowest(shapes[codes], ranks, np.arange(len(ends)) < MOST_SHAPES)] = True
            return is_crowded

        marked = map_columns(mark, self.names, len(ranks), thread_count(self.threads))
        crowded = frozenset(name for name, flag in zip(self.names, marked, strict=True) if flag)
        return rows.take(kept), sampled[kept], extreme[kept], crowded

    def _is_crowded(self, name: str, values: pa.Array) -> bool:
        if pa.types.is_floating(values.type) and name not in self.labelled:
            numbers = values.to_numpy(False)
            if (np.floor(numbers) < numbers).any():
                return True
        return len(values) > _core.MAX_LABELS + EXTREMES  # some may be codes for missing


def summarise(
    source: Source,
    summariser: Summariser,
    workers: Workers,
    size: int,
    on_rows: Callable[[int], object],
) -> Summary:
    """With about `size` rows in the sample."""
    count = source.rows
    if count <= size:
        return summariser.whole(workers.gather(source, summariser.read))
    while True:
        summariser = dataclasses.replace(summariser, share=size / count)
        parts: list[Summary] = []
        jobs = source.jobs(summariser, summariser.read)
        for part in workers.run_overlapped(jobs, thread_count(summariser.threads)):
            parts.append(part)
            on_rows(part.size)
            if sum(len(each.sampled) for each in parts[1:]) > size:
                parts = [summariser.merge(parts)]
        summary = summariser.merge(parts)
        # Where most weights are zero, the sample is too thin, and is drawn again.
        if not 0 < 2 * summary.size < count:
            return summary
        count = summary.size


def _exact_sum(weights: Floats) -> Fraction:
    """Each round takes as many of the leading bits as can be added without rounding."""
    total = Fraction()
    while weights.any():
        unit = max(2.0 ** (np.frexp(weights.max())[1] - 30), np.finfo(float).smallest_subnormal)
        steps = np.floor(weights / unit)
        total += int(steps.astype(np.int64).sum()) * Fraction(unit)
        weights = weights - steps * unit
    return total


def _distinct(array: pa.Array) -> tuple[pa.Array, Indices]:
    """The values that occur, and each row's position among them. Empty cells come last."""
    if array.type == pa.float16():
        array = array.cast(pa.float32())
    encoded = (
        without_unused(array) if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    )
    values = encoded.dictionary
    return values, encoded.indices.cast(pa.int64()).fill_null(len(values)).to_numpy()


def _extremes(values: pa.Array) -> Indices:
    """Texts that spell numbers are ordered as numbers, and the others, such as dates, as text."""
    readings = [values]
    if is_text(values.type):
        numeric = pc.match_substring_regex(values, NUMBER)
        readings = [blank(values, numeric), blank(values, pc.invert(numeric)).cast(pa.float64())]
    ends = []
    for reading in readings:
        known = np.flatnonzero(pc.invert(pc.is_null(reading, nan_is_null=True)).to_numpy(False))
        for order in ("ascending", "descending") if len(known) else ():
            found = pc.select_k_unstable(reading.take(known), EXTREMES, [("", order)])
            ends += known[found.to_numpy()].tolist()
    return np.array(ends, np.int64)


def _shapes(text: pa.Array) -> Indices:
    """Numbers the texts by how they are written, so that 12 and 34 differ from 1.2 and 012."""
    padded = pc.replace_substring_regex(text, r"^([-+]?)0(\d)", r"\1o\2")
    shapes = pc.replace_substring_regex(padded, r"\d", "9").dictionary_encode()
    return np.append(shapes.indices.fill_null(len(text)).to_numpy(), [len(text)])


def _lowest(codes: Indices, ranks: Floats, wanted: NDArray[np.bool_]) -> Indices:
    """For each wanted code, its few rows of lowest rank."""
    bounds = np.where(wanted, RANK_BOUND / np.bincount(codes, minlength=len(wanted)).clip(1), 0)
    rows = np.flatnonzero(ranks < bounds[codes])
    rows = rows[np.argsort(codes[rows] + ranks[rows])]
    first = np.ones(len(rows), bool)
    first[SHARED_BY:] = codes[rows[SHARED_BY:]] != codes[rows[:-SHARED_BY]]
    return rows[first]


def _compact(array: pa.Array, untyped: bool) -> pa.Array:
    """Chosen rows keep their batch's whole dictionary, which matters only for real categories."""
    if pa.types.is_dictionary(array.type) and (untyped or len(array.dictionary) > _core.MAX_LABELS):
        return without_unused(array)
    return array
