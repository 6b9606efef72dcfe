"""Large text files, in blocks of whole rows.

A first pass finds the blocks, checks every line, and keeps the cells that tell how each column is
spelled. So a block is read as it would be as a part of the whole file.
"""

import codecs
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .._frames.frame import Frame, arrow_frame
from .delimited import (
    SAMPLE_BYTES,
    Head,
    is_compressed,
    long_cells_allowed,
    other_encoding,
    read_head,
)
from .parts import InMemory, Part, Source
from .reading import File, blaming, kept_columns, name_skipped_lines, stack, tidy
from .spelling import Speller, Spelling, telling_cells
from .text_columns import in_parallel
from .titles import Row, Sheet
from .workers import Workers, overlapped

BLOCK_BYTES = 2**24
KEPT_BYTES = 2**28  # of parsed blocks, which later passes then need not parse again
LONGEST_ROW = 2**27  # bytes, beyond which a quote must have been left open


class Block(NamedTuple):
    start: int  # in the text as UTF-8
    size: int
    line: int
    rows: int
    parsed: Sheet | None


Parsed = tuple[Block, Sheet, list[pa.DictionaryArray]]  # with its telling cells


class Text(NamedTuple):
    path: Path
    encoding: str

    def open(self) -> pa.NativeFile:
        stream = pa.input_stream(str(self.path), "gzip" if is_compressed(self.path) else None)
        return pa.transcoding_input_stream(stream, self.encoding, "utf-8")

    @property
    def seekable(self) -> bool:
        return self.encoding == "utf-8" and not is_compressed(self.path)


class Scan(NamedTuple):
    text: Text
    head: Head
    blocks: list[Block]
    telling: Sheet


@dataclasses.dataclass(frozen=True)
class Blocks:
    text: Text
    head: Head
    blocks: list[Block]
    columns: dict[str, tuple[int, Spelling | None]]  # with their positions

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        with blaming(self.text.path):
            for sheet in self._sheets():
                columns = in_parallel(functools.partial(self._column, sheet), names)
                table = pa.table(columns, names=list(names))
                yield from InMemory(arrow_frame(table, untyped=True)).read(names, rows)

    def _sheets(self) -> Iterator[Sheet]:
        with self.text.open() as stream:
            position = 0
            for block in self.blocks:
                if block.parsed is not None:
                    yield block.parsed
                    continue
                if self.text.seekable:
                    position = stream.seek(block.start)
                for skipped in range(position, block.start, BLOCK_BYTES):
                    stream.read_buffer(min(BLOCK_BYTES, block.start - skipped))
                yield tidy(self.head.parse(stream.read_buffer(block.size), block.line))
                position = block.start + block.size

    def _column(self, sheet: Sheet, name: str) -> pa.DictionaryArray:
        position, spelling = self.columns[name]
        column = sheet.columns[position]
        return column if spelling is None else spelling.apply(column)


def open_text(
    paths: list[Path], file: File, used: Callable[[str], bool], workers: Workers
) -> Source:
    room = 0 if workers.remote else KEPT_BYTES // len(paths)
    scans = list(
        workers.call(functools.partial(scan, p.resolve(), BLOCK_BYTES, room) for p in paths)
    )
    sheets = [each.telling for each in scans]
    speller = Speller(sheets, file.decimal, file.dates)
    parts: list[tuple[Part, int]] = []
    headers = []
    for number, (text, head, blocks, sheet) in enumerate(scans):
        kept = kept_columns(sheet)
        headers.append(pa.table([pa.nulls(0)] * len(kept), [sheet.names[at] for at in kept]))
        with blaming(paths[number]):
            columns = {
                name: (at, speller.judge(number, at)[0] if used(name) else None)
                for at, name in zip(kept, headers[-1].column_names, strict=True)
            }
        for run in [[block] for block in blocks] if text.seekable else [blocks]:
            if size := sum(block.rows for block in run):
                parts.append((Blocks(text, head, run, columns), size))
    names = Frame.of(stack(headers, paths), str(file.path)).names
    name_skipped_lines(paths, sheets)
    return Source(names, parts, untyped=True)


def scan(path: Path, block_bytes: int, room: int) -> Scan:
    # The limit is global, so it must stay lifted until the threads of the scan have ended.
    with blaming(path), long_cells_allowed():
        text = Text(path, _encoding(path))
        with text.open() as stream:
            return _scan(text, stream, block_bytes, room)


def _encoding(path: Path) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")()
    with Text(path, "utf-8").open() as stream:
        opening = chunk = stream.read(SAMPLE_BYTES)
        try:
            while chunk:
                decoder.decode(chunk)
                chunk = stream.read(2**20)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return other_encoding(opening)
    return "utf-8"


def _scan(text: Text, stream: pa.NativeFile, block_bytes: int, room: int) -> Scan:
    pending = stream.read(max(block_bytes, 4 * SAMPLE_BYTES))
    head = read_head(pa.py_buffer(pending))
    footer: list[Row] = []

    def parse(body: pa.Buffer, start: int, line: int) -> Parsed:
        sheet = tidy(head.parse(body, line))
        block = Block(start, body.size, line, len(sheet.columns[0]), None)
        return block, sheet, in_parallel(telling_cells, sheet.columns)

    def cut(pending: bytes) -> Iterator[Callable[[], Parsed]]:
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
    for block, last, cells in overlapped(cut(pending[head.size :])):
        room -= sum(column.nbytes for column in last.columns)
        blocks.append(block._replace(parsed=last) if room > 0 else block)
        telling.append(cells)
    columns = [pa.chunked_array(cells).combine_chunks() for cells in zip(*telling, strict=True)]
    sheet = dataclasses.replace(last, columns=columns, skipped=head.skipped + footer)
    return Scan(text, head, blocks, sheet)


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
        offsets = pa.array([0, end], pa.int32()).buffers()[1]
        rows = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(text)])
        if pc.match_substring_regex(rows, rf"^(?:{cell}[{ends}])*$")[0].as_py():
            break
        end = _end_of_line(text, quote + 1)
    return end


def _count_lines(text: bytes, end: int) -> int:
    feeds = text.count(b"\n", 0, end)
    if b"\r" not in text:
        return feeds
    return feeds + text.count(b"\r", 0, end) - text.count(b"\r\n", 0, end)
