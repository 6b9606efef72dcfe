"""From what a user passes to a source of batches, and the workers that will read it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from .._frames.frame import Frame, NativeFrame, is_dask_frame
from .delimited import is_compressed
from .parts import Source, batch_rows
from .reading import FOREIGN_SUFFIXES, WORKBOOK_SUFFIXES, File, are_parquet, is_file, read_table
from .workers import Workers
from .writing import FilePath

SMALL_TEXT_BYTES = 2**26
USUAL_COMPRESSION = 8


def workers_for(table: object, client: Any) -> Workers:
    """A Dask frame goes to the current client, if there is one."""
    if client is None and not is_dask_frame(table):
        return Workers()
    from .dask import connect

    return connect(client)


def open_frame(
    table: object, role: str = "the table", *, used: Callable[[str], bool] = lambda name: True
) -> Frame:
    """A whole table in memory. Only the `used` columns of a file are interpreted."""
    if not is_file(table):
        return Frame.of(table, role)
    content, untyped = read_table(table, used)
    return Frame(content, str(table), untyped=untyped)


def open_table(table: object, used: Callable[[str], bool], workers: Workers) -> Source:
    """Only the `used` columns of a text file are interpreted."""
    if is_dask_frame(table):
        from .dask import open_dask_frame

        return open_dask_frame(table, workers)
    if not is_file(table):
        frame = Frame.of(table)
        return Source.of(frame, frame.kind)
    file = table if isinstance(table, File) else File(table)
    paths = file.paths()
    if are_parquet(paths, file):
        from .parquet import open_parquet

        source = open_parquet(paths)
        if source.rows > (0 if workers.remote else batch_rows(len(source.names))):
            return source
    elif all(map(_is_text, paths)) and (workers.remote or _text_bytes(paths) > SMALL_TEXT_BYTES):
        from .text_blocks import open_text

        if (source := open_text(paths, file, used, workers)).rows:
            return source
    return Source.of(open_frame(table, used=used), None)


def _is_text(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() not in WORKBOOK_SUFFIXES + FOREIGN_SUFFIXES


def _text_bytes(paths: list[Path]) -> int:
    return sum(p.stat().st_size * (USUAL_COMPRESSION if is_compressed(p) else 1) for p in paths)


Table: TypeAlias = NativeFrame | FilePath | File
