"""Writing files."""

import contextlib
import gzip
import itertools
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._base.errors import InputError
from .._frames.arrow import NUMBER, is_text, plain

type FilePath = str | os.PathLike[str]
type Write = Callable[[pa.Table], None]

PARQUET_SUFFIXES = (".parquet", ".pq")
TEXT_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
# A spreadsheet would run a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"


def check_destination(path: FilePath) -> Path:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it exists, and is not an ordinary file.")
    if target.exists():
        try:
            target.replace(target)  # changes nothing, but fails on Windows if the file is open
        except PermissionError:
            raise InputError(
                f"Cannot write {path}: it is protected, or another program has it open."
            ) from None
    return target


def _partial(target: Path) -> Path:
    return target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    target = check_destination(path)
    partial = _partial(target)
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def unguard(text: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")


def _guard(array: pa.Array) -> pa.Array:
    if not is_text(array.type):
        return array
    distinct = pc.unique(array)
    risky = distinct.filter(pc.match_substring_regex(distinct, f"^{FORMULA}"))
    risky = risky.filter(pc.invert(pc.match_substring_regex(risky, NUMBER)))
    if len(risky) == 0:
        return array
    guarded = pc.utf8_replace_slice(array, 0, 0, "'")
    return pc.if_else(pc.is_in(array, risky), guarded, array)


def check_table_suffix(path: FilePath) -> None:
    if not Path(path).name.lower().endswith(TEXT_SUFFIXES + PARQUET_SUFFIXES):
        raise InputError(
            f"Cannot write {path}: its name must end in .csv or .parquet, "
            "or in .tsv, .csv.gz or .tsv.gz, or in a slash for a folder of parts."
        )


def write_table(table: pa.Table, path: FilePath | None) -> None:
    write_tables([table], path)


def write_tables(tables: Iterable[pa.Table], path: FilePath | None) -> None:
    with table_writer(path) as write:
        for table in tables:
            write(table)


@contextlib.contextmanager
def table_writer(path: FilePath | None) -> Iterator[Write]:
    """Of Parquet, CSV or TSV according to the suffix, or of CSV to standard output."""
    if path is None:
        yield _text_writer(sys.stdout.buffer, ",")
    elif (name := Path(path).name.lower()).endswith(PARQUET_SUFFIXES):
        with replacing(path) as file, _parquet_writer(file) as write:
            yield write
    else:
        with packing(path) as text:
            yield _text_writer(text, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",")


@contextlib.contextmanager
def packing(path: FilePath) -> Iterator[BinaryIO | gzip.GzipFile]:
    """`replacing`, through gzip if the name ends in .gz."""
    with replacing(path) as file:
        if not Path(path).name.lower().endswith(".gz"):
            yield file
            return
        # Without a name or a time in it, the same content gives the same bytes.
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed:
            yield compressed


@contextlib.contextmanager
def _parquet_writer(file: BinaryIO) -> Iterator[Write]:
    import pyarrow.parquet

    writer: Any = None
    writing: list[Future[None]] = []

    def write(table: pa.Table) -> None:
        nonlocal writer
        if writer is None:
            writer = held.enter_context(pyarrow.parquet.ParquetWriter(file, table.schema))
        else:
            writing.pop().result()
        writing.append(pool.submit(writer.write_table, _cast(table, writer.schema)))

    # Arrow writes on one thread, so the next table is made meanwhile.
    with contextlib.ExitStack() as held, ThreadPoolExecutor(1) as pool:
        yield write
        writing.pop().result()


def _cast(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    try:
        return table.cast(schema)
    except pa.ArrowException as error:
        raise InputError(f"The partitions of the table differ in type: {error}") from None


def _text_writer(file: BinaryIO | gzip.GzipFile, separator: str) -> Write:
    written = itertools.count()

    def write(table: pa.Table) -> None:
        names = _guard(pa.array(table.column_names, pa.string())).to_pylist()
        columns = [_guard(plain(column.combine_chunks())) for column in table.columns]
        options = pyarrow.csv.WriteOptions(include_header=next(written) == 0, delimiter=separator)
        pyarrow.csv.write_csv(pa.table(columns, names=names), file, options)

    return write


def names_folder(path: FilePath) -> bool:
    return os.fspath(path).endswith(("/", os.sep)) or Path(path).is_dir()


def check_folder(path: FilePath) -> Path:
    """No rename swaps two folders at once, so an earlier output is never replaced."""
    target = Path(path).resolve()
    if not target.exists():
        return check_destination(target)
    if not target.is_dir() or any(target.iterdir()):
        raise InputError(f"Cannot write parts to {path}: it exists, and is not an empty folder.")
    return target


@contextlib.contextmanager
def new_folder(path: FilePath) -> Iterator[Path]:
    """A hidden folder, which takes the name `path` once it is whole."""
    target = check_folder(path)
    partial = _partial(target)
    partial.mkdir()
    try:
        yield partial
        if target.exists():
            target.rmdir()  # Windows renames onto no folder, not even an empty one
        partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
