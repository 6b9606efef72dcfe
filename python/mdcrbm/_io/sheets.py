"""Text files and workbooks as a source of text, with numbers and dates in their plain spelling."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from .._base.errors import InputError, listing, warn
from .._base.threads import map_columns, thread_count
from .._frames.frame import Frame, arrow_frame
from . import text_blocks
from .parts import InMemory, Part, Source, require_same_columns
from .reading import File, blaming
from .spelling import Speller, Spelling
from .text_blocks import Run, Scan
from .titles import Sheet
from .workbook import read_workbook
from .workers import Workers

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
FOREIGN_SUFFIXES = (".xls", ".xlsb", ".ods", ".zip", ".json")
QUOTED_LENGTH = 60


@dataclasses.dataclass(frozen=True)
class Spelled:
    path: Path
    run: Run
    columns: dict[str, tuple[int, Spelling | None]]  # with their positions
    threads: int | None

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        threads = thread_count(self.threads)
        with blaming(self.path):
            for sheet in self.run.sheets(threads):
                spell = functools.partial(self._column, sheet)
                table = pa.table(map_columns(spell, names, sheet.rows, threads), list(names))
                yield from InMemory(arrow_frame(table, untyped=True)).read(names, rows)

    def _column(self, sheet: Sheet, name: str) -> pa.DictionaryArray:
        position, spelling = self.columns[name]
        column = sheet.columns[position]
        return column if spelling is None else spelling.apply(column)


def open_sheets(
    paths: list[Path],
    file: File,
    used: Callable[[str], bool],
    workers: Workers,
    threads: int | None,
) -> Source:
    """Only the `used` columns are respelled."""
    room = 0 if workers.remote else text_blocks.KEPT_BYTES // len(paths)
    scan = functools.partial(_scan, file, text_blocks.BLOCK_BYTES, room, threads)
    scans = list(workers.call(functools.partial(scan, path.absolute()) for path in paths))
    sheets = [each.telling for each in scans]
    speller = Speller(sheets, file.decimal, file.dates)
    parts: list[tuple[Part, int]] = []
    headers = []
    for number, (path, (runs, sheet, _)) in enumerate(zip(paths, scans, strict=True)):
        kept = [at for at, name in enumerate(sheet.names) if name or len(sheet.columns[at])]
        names = [sheet.names[at] for at in kept]
        headers.append(Frame(pa.table([pa.nulls(0)] * len(kept), names), str(path)).names)
        with blaming(path):
            columns = {
                name: (at, speller.judge(number, at) if used(name) else None)
                for at, name in zip(kept, names, strict=True)
            }
        parts += [(Spelled(path, run, columns, threads), run.rows) for run in runs]
    require_same_columns(headers, paths)
    _tell_of_guesses(paths, scans)
    return Source(headers[0], [part for part in parts if part[1]] or parts[:1], untyped=True)


def _scan(file: File, block_bytes: int, room: int, threads: int | None, path: Path) -> Scan:
    suffix = path.suffix.lower()
    with blaming(path):
        if path.is_dir():
            raise InputError(f"It is a folder. Name its files with a pattern: {path / '*.csv'}")
        if suffix in FOREIGN_SUFFIXES:
            raise InputError("Save it as CSV, Parquet or xlsx.")
        if suffix in WORKBOOK_SUFFIXES:
            return Scan.of(read_workbook(path, file.sheet), thread_count(threads))
        return text_blocks.scan(path, file.encoding, block_bytes, room, thread_count(threads))


def _tell_of_guesses(paths: list[Path], scans: list[Scan]) -> None:
    sentences = []
    for path, (_, sheet, text) in zip(paths, scans, strict=True):
        if lines := [" | ".join(filter(None, row)) for row in sheet.skipped if any(row)]:
            openings = listing((line[:QUOTED_LENGTH] for line in lines), most=len(lines))
            sentences.append(f"Skipped titles, units or notes in {path}: {openings}.")
        if text and text.doubtful:
            sentences.append(
                f"{path} is not in UTF-8, and seems to be in {text.encoding}. Confirm or correct "
                f"that with File(path, encoding={text.encoding!r}) or --encoding."
            )
    if sentences:
        warn(" ".join(sentences))
