"""Reading CSV and its relatives as text, with every line accounted for."""

import codecs
import contextlib
import csv
import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._base.errors import InputError
from .._base.threads import map_columns
from .parts import arrow_may_thread
from .text_columns import TEXT, columns_of, matching
from .titles import MARGIN_ROWS, Row, Sheet, find_footer, find_header

BLOCK_BYTES = 1 << 23
SAMPLE_BYTES = 1 << 16
SEPARATORS = [",", ";", "\t", "|"]
LONG_RUN = re.compile(r'([^,;\t|"\n]{80})[^,;\t|"\n]+')
SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t ]*(\r\n?|\n)', re.IGNORECASE)


class Record(NamedTuple):
    cells: Row
    line: int  # the line on which it starts
    size: int  # in bytes


@contextlib.contextmanager
def long_cells_allowed() -> Iterator[None]:
    """The geometry of a route can pass the limit of the csv module."""
    usual = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


class Head(NamedTuple):
    """What the top of a file says about its other lines."""

    separator: str
    names: Row
    width: int  # of the first row of data
    size: int  # in bytes, down to that row
    line: int  # on which that row starts
    skipped: list[Row]

    @long_cells_allowed()
    def without_footer(self, body: pa.Buffer) -> tuple[pa.Buffer, list[Row]]:
        footer = _footer(body, self.separator, self.names)
        size = body.size - sum(record.size for record in footer)
        return body[:size], [record.cells for record in footer]

    @long_cells_allowed()
    def parse(self, body: pa.Buffer, line: int, threads: int) -> Sheet:
        """Whole rows of data, which start on `line`."""
        names, separator = self.names, self.separator
        columns = _parse_regular(body, separator, names, max(self.width, len(names)), threads)
        if columns is None:
            columns = columns_of(_checked(_records(body, separator, line), names), len(names))
        return Sheet(names, columns, self.skipped, comma_separated=separator == ",")


@long_cells_allowed()
def read_head(text: pa.Buffer) -> Head:
    size = len(codecs.BOM_UTF8) if text[:3].to_pybytes() == codecs.BOM_UTF8 else 0
    if declared := SEPARATOR_LINE.match(text[size:][:SAMPLE_BYTES].to_pybytes()):
        size += declared.end()
    text = text[size:]
    separator = declared[1].decode() if declared else _find_separator(text)

    top = list(itertools.islice(_records(text, separator, 2 if declared else 1), MARGIN_ROWS))
    rows = [record.cells for record in top]
    if not any(map(any, rows)):
        raise InputError("It is empty.")
    header, start = find_header(rows)
    if any("\0" in name for name in rows[header]):
        raise UnicodeError
    width, line = (len(rows[start]), top[start].line) if start < len(rows) else (0, 0)
    size += sum(record.size for record in top[:start])
    skipped = rows[:header] + rows[header + 1 : start]
    return Head(separator, rows[header], width, size, line, skipped)


def _lines(text: pa.Buffer) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.BufferReader(text), "utf-8", newline="")


def _find_separator(text: pa.Buffer) -> str:
    """A comma if none is found, as in a file of one column."""
    lines = (line.rstrip("\r\n") for line in _lines(text).readlines(SAMPLE_BYTES)[:MARGIN_ROWS])
    sample = "\n".join(line for line in lines if line.strip()).replace("\0", "")
    sample = LONG_RUN.sub(r"\1", sample)  # its patterns take quadratic time on a long cell
    if (present := [each for each in SEPARATORS if each in sample]) in ([], [","]):
        return ","
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _records(text: pa.Buffer, separator: str, line: int) -> Iterator[Record]:
    taken: list[str] = []

    def take() -> Iterator[str]:
        for next_line in _lines(text):
            taken.append(next_line)
            yield next_line

    def split(lines: Iterable[str], *, strict: bool) -> Iterator[Row]:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    try:
        for cells in split(take(), strict=False):
            if len(taken) > 1:  # a stray quote would swallow the lines after it
                next(split(taken, strict=True))
            yield Record([cell.strip() for cell in cells], line, len("".join(taken).encode()))
            line += len(taken)
            taken.clear()
    except csv.Error:
        raise InputError(f"A quote on line {line} is not closed. Correct that line.") from None


def _footer(body: pa.Buffer, separator: str, names: Row) -> list[Record]:
    tail = body[max(0, body.size - SAMPLE_BYTES) :].to_pybytes().splitlines(keepends=True)
    if body.size > SAMPLE_BYTES:
        # Start on a whole line, and outside any quoted cell.
        tail = tail[1:][-MARGIN_ROWS:]
        quotes = sum(line.count(b'"') for line in tail)
        while quotes % 2:
            quotes -= tail.pop(0).count(b'"')
    try:
        records = list(_records(pa.py_buffer(b"".join(tail)), separator, 1))[-MARGIN_ROWS:]
    except InputError:
        return []  # reading the body will name the line
    return records[find_footer([record.cells for record in records], names) :]


def _parse_regular(
    body: pa.Buffer, separator: str, names: Row, width: int, threads: int
) -> list[pa.DictionaryArray] | None:
    """None if some line needs a closer look."""
    positions = [str(position) for position in range(width)]
    blocks = (body[start:][:BLOCK_BYTES] for start in range(0, body.size, BLOCK_BYTES))
    quoted = any(b'"' in block.to_pybytes() for block in blocks)
    threaded = arrow_may_thread(threads)
    size = BLOCK_BYTES if threaded else body.size + 1  # each block has its own dictionaries
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=positions, block_size=size, use_threads=threaded),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(positions, TEXT), check_utf8=False
            ),
        )
        columns = map_columns(_checked_text, table.columns, len(table), threads)
    except pa.ArrowInvalid:
        return None
    if any(len(matching(column.dictionary, r"\S")) for column in columns[len(names) :]):
        return None
    is_misquoted = functools.partial(_is_misquoted, separator, width)
    if quoted and any(map_columns(is_misquoted, columns, len(table), threads)):
        return None
    return columns[: len(names)]


def _checked_text(chunks: pa.ChunkedArray) -> pa.DictionaryArray:
    column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    column.dictionary.validate(full=True)  # as UTF-8
    return column


def _is_misquoted(separator: str, width: int, column: pa.DictionaryArray) -> bool:
    """Whether a quote follows a space, which Arrow takes as text, or a cell may hold whole rows."""
    cells = matching(column.dictionary, r'[\r\n"]')
    separators = pc.count_substring(matching(cells, r"[\r\n]"), separator)
    holds_rows = pc.any(pc.greater_equal(separators, width - 1)).as_py()
    return bool(holds_rows or len(matching(cells, r'^ +"')))


def _checked(records: Iterable[Record], names: Row) -> Iterator[Row]:
    named = max(position for position, name in enumerate(names, 1) if name)
    for cells, line, _ in records:
        if any(cells) and (len(cells) < named or any(cells[len(names) :])):
            raise InputError(
                f"The header has {len(names)} cells, but line {line} has {len(cells)}. "
                "Correct or remove that line."
            )
        yield cells
