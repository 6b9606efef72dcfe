"""From what a user passes to a source of batches, and the workers that will read it."""

from collections.abc import Callable
from typing import Any

from .._base.errors import InputError
from .._frames.frame import Frame, NativeFrame, is_dask_frame
from .parts import Source
from .reading import File, is_file
from .selection import Selection
from .sheets import open_sheets
from .stats_files import READERS, open_stats_files
from .workers import Workers
from .writing import PARQUET_SUFFIXES, FilePath

type Table = NativeFrame | FilePath | File
type Used = Callable[[str], bool]


def workers_for(table: object, client: Any) -> Workers:
    """A Dask frame goes to the current client, if there is one."""
    if client is None and not is_dask_frame(table):
        return Workers()
    from .cluster import connect

    return connect(client)


def open_frame(
    table: object,
    role: str = "the table",
    *,
    used: Used = lambda name: True,
    threads: int | None = None,
) -> Frame:
    """`open_table`, for a table that is wanted whole in memory."""
    if not is_file(table) and not isinstance(table, Selection):
        return Frame.of(table, role)
    with Workers() as workers:
        return workers.gather(open_table(table, used, workers, threads))


def open_table(table: object, used: Used, workers: Workers, threads: int | None = None) -> Source:
    """Only the `used` columns of a text file are interpreted."""
    if isinstance(table, Selection):
        tested = table.columns
        source = open_table(table.table, lambda n: used(n) or n in tested, workers, threads)
        return table.of(source, workers)
    if is_dask_frame(table):
        from .dask_frames import open_dask_frame

        return open_dask_frame(table, workers)
    if not is_file(table):
        frame = Frame.of(table)
        return Source.of(frame, frame.kind)
    file = table if isinstance(table, File) else File(table)
    paths = file.paths()
    suffixes = {path.suffix.lower() for path in paths}
    if suffixes <= {*PARQUET_SUFFIXES} or (paths[0].is_dir() and any(paths[0].rglob("*.parquet"))):
        from .parquet import open_parquet

        return open_parquet(paths, file, threads)
    if suffixes <= {*READERS}:
        return open_stats_files(paths, file)
    if typed := suffixes & {*PARQUET_SUFFIXES, *READERS}:
        raise InputError(f"{file.path} matches {min(typed)} and other files. Narrow the pattern.")
    return open_sheets(paths, file, used, workers, threads)
