"""Text files of any size, in blocks of whole rows.

A first pass finds the blocks, checks every line, and keeps the cells that tell how each column is
spelled. So a block is read as it would be as a part of the whole file.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.threads import map_columns
from .decoding import Text
from .delimited import SAMPLE_BYTES, Head, long_cells_allowed, read_head
from .spelling import telling_cells
from .text_columns import tidy
from .titles import Row, Sheet
from .workers import overlapped

BLOCK_BYTES = 2**24
KEPT_BYTES = 2**28  # of parsed blocks, which later passes then need not parse again
LONGEST_ROW = 2**27  # bytes, beyond which a quote must have been left open


class Block(NamedTuple):
    start: int  # in the text as UTF-8
    size: int
    line: int
    rows: int
    parsed: Sheet | None


class Run(NamedTuple):
    """Blocks that are read in turn. A workbook has no text to read again."""

    blocks: list[Block]
    origin: tuple[Text, Head] | None = None

    @property
    def rows(self) -> int:
        return sum(block.rows for block in self.blocks)

    def sheets(self, threads: int) -> Iterator[Sheet]:
        yield from (block.parsed for block in self.blocks if block.parsed)
        if not (later := [block for block in self.blocks if not block.parsed]):
            return
        assert self.origin is not None
        text, head = self.origin
        with text.open() as stream:
            position = stream.seek(later[0].start) if text.seekable else 0
            for skipped in range(position, later[0].start, BLOCK_BYTES):
                stream.read_buffer(min(BLOCK_BYTES, later[0].start - skipped))
            for block in later:
                yield tidy(head.parse(stream.read_buffer(block.size), block.line, threads), threads)


class Scan(NamedTuple):
    runs: list[Run]
    telling: Sheet  # with only the cells that tell how each column is spelled
    text: Text | None = None

    @classmethod
    def of(cls, sheet: Sheet, threads: int, start: int = 0, size: int = 0, line: int = 0) -> Self:
        """Of one block."""
        sheet = tidy(sheet, threads)
        telling = map_columns(telling_cells, sheet.columns, sheet.rows, threads)
        block = Block(start, size, line, sheet.rows, sheet)
        return cls([Run([block])], dataclasses.replace(sheet, columns=telling))


# The limit is global, so it must stay lifted until the threads of the scan have ended.
@long_cells_allowed()
def scan(path: Path, encoding: str | None, block_bytes: int, room: int, threads: int) -> Scan:
    """The first blocks stay parsed, while they fit in `room` bytes."""
    text = Text.of(path, encoding)
    with text.open() as stream:
        return _scan(text, stream, block_bytes, room, threads)


def _scan(text: Text, stream: pa.NativeFile, block_bytes: int, room: int, threads: int) -> Scan:
    pending = stream.read(max(block_bytes, 4 * SAMPLE_BYTES))
    head = read_head(pa.py_buffer(pending))
    footer: list[Row] = []

    def parse(body: pa.Buffer, start: int, line: int) -> Scan:
        return Scan.of(head.parse(body, line, threads), threads, start, body.size, line)

    def cut(pending: bytes) -> Iterator[Callable[[], Scan]]:
        start, line = head.size, head.line
        while more := stream.read(block_bytes):
            # Enough is held back for the footer to lie in the last block.
            limit = min(len(pending), len(pending) + len(more) - 2 * SAMPLE_BYTES)
            end = _end_of_rows(pending, limit, head.separator)
            if end == 0 and len(pending) > LONGEST_ROW:
                end = _end_of_line(pending, limit)  # parsing this names the line
            if end:
                yield functools.partial(parse, pa.py_buffer(pending)[:end], start, line)
                start, line = start + end, line + _count_lines(pending, end)
            pending = pending[end:] + more
        body, footer[:] = head.without_footer(pa.py_buffer(pending))
        yield functools.partial(parse, body, start, line)

    blocks, telling = [], []
    for (run,), last, _ in overlapped(cut(pending[head.size :]), threads):
        (block,) = run.blocks
        room -= sum(column.nbytes for column in block.parsed.columns) if block.parsed else 0
        blocks.append(block if room > 0 else block._replace(parsed=None))
        telling.append(last.columns)
    columns = [pa.chunked_array(cells).combine_chunks() for cells in zip(*telling, strict=True)]
    sheet = dataclasses.replace(last, columns=columns, skipped=head.skipped + footer)
    runs = [[block] for block in blocks] if text.seekable else [blocks]
    return Scan([Run(each, (text, head)) for each in runs], sheet, text)


def _end_of_line(text: bytes, limit: int) -> int:
    """The last one before `limit`, or 0. It never parts a carriage return from its line feed."""
    if limit < 1:
        return 0
    return text.rfind(b"\n", 0, limit) + 1 or text.rfind(b"\r", 0, limit - 1) + 1


def _end_of_rows(text: bytes, limit: int, separator: str) -> int:
    """The last end of a line that lies in no quoted cell."""
    ends = rf"{re.escape(separator)}\r\n"
    cell = rf' *(?:"(?:[^"]|"")*"(?:[^"{ends}][^{ends}]*)?|[^" {ends}][^{ends}]*)?'
    end = _end_of_line(text, limit)
    while (quote := text.rfind(b'"', 0, end)) >= 0:
        if quote and chr(text[quote - 1]) not in f'{separator}\r\n "':
            break  # the last quote opens no cell, and is not the second of a pair
        offsets = pa.array([0, end], pa.int32()).buffers()[1]
        rows = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(text)])
        if pc.match_substring_regex(rows, rf"^(?:{cell}[{ends}])*$")[0].as_py():
            break
        end = _end_of_line(text, quote + 1)
    return end


def _count_lines(text: bytes, end: int) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(text, np.uint8, end) == ord("\n")))
    if b"\r" not in text:
        return feeds
    return feeds + text.count(b"\r", 0, end) - text.count(b"\r\n", 0, end)
