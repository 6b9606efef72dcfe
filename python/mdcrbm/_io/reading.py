"""From the name of a file, or a pattern for several, to one table."""

import contextlib
import dataclasses
import functools
import glob
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeGuard

import pyarrow as pa

from .._base.errors import InputError, listing, warn
from .dates import ORDERS
from .delimited import read_delimited
from .spelling import Speller
from .text_columns import compose_accents, in_parallel, trim, without_empty_rows
from .titles import Sheet
from .workbook import read_workbook
from .writing import PARQUET_SUFFIXES, unguard

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
FOREIGN_SUFFIXES = (".xls", ".xlsb", ".ods", ".sav", ".dta", ".sas7bdat", ".zip", ".json")
QUOTED_LENGTH = 60


@dataclasses.dataclass(frozen=True)
class File:
    """A path or a glob pattern, with the settings that a file may not settle by itself.

    `decimal` is the decimal mark, "." or ",". `dates` is "dmy" if 01/02/2024 is in February, and
    "mdy" if it is in January. `sheet` names a sheet of a workbook.
    """

    path: str | os.PathLike[str]
    _: dataclasses.KW_ONLY
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"path must be a path or a pattern, not {type(self.path).__name__}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, *ORDERS):
            raise InputError(f"dates must be 'dmy' or 'mdy', not {self.dates!r}.")
        if not isinstance(self.sheet, str | None):
            raise InputError(f"sheet must be the name of a sheet, not {self.sheet!r}.")

    def paths(self) -> list[Path]:
        """The files that it names, in the order of their names."""
        name = os.fspath(self.path)
        if Path(name).exists():
            return [Path(name)]
        # Path.glob takes no absolute pattern, and would match hidden files.
        matches = sorted(map(Path, glob.glob(name, recursive=True)))  # noqa: PTH207
        if files := [path for path in matches if path.is_file()]:
            return files
        raise InputError(f"There is no file {name}.")


def read_table(
    source: File | str | os.PathLike[str], used: Callable[[str], bool] = lambda name: True
) -> tuple[pa.Table, bool]:
    """Return the table, and whether it is untyped, so that every column is a dictionary of text.

    Numbers and dates get their plain spelling in the columns that are `used`.
    """
    file = source if isinstance(source, File) else File(source)
    paths = file.paths()
    if are_parquet(paths, file):
        return stack([_read_parquet(path) for path in paths], paths), False
    return stack(_read_untyped(paths, file, used), paths).combine_chunks(), True


def are_parquet(paths: list[Path], file: File) -> bool:
    """A folder counts if it holds Parquet parts."""
    typed = [
        path.suffix.lower() in PARQUET_SUFFIXES or (path.is_dir() and any(path.rglob("*.parquet")))
        for path in paths
    ]
    if any(typed) and not all(typed):
        raise InputError(f"{file.path} matches both Parquet and other files. Narrow the pattern.")
    return all(typed)


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None
    except UnicodeError:
        raise InputError(
            f"Cannot read {path}. It is not text in UTF-8, UTF-16 or cp1252. "
            "Save it as CSV in UTF-8."
        ) from None
    except (pa.ArrowException, OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def _read_parquet(path: Path) -> pa.Table:
    import pyarrow.parquet

    with blaming(path):
        return without_index(pyarrow.parquet.read_table(path))


def without_index(table: pa.Table) -> pa.Table:
    unnamed_index = [name for name in table.column_names if name.startswith("__index_level_")]
    return table.drop_columns(unnamed_index).replace_schema_metadata()


def _read_untyped(paths: list[Path], file: File, used: Callable[[str], bool]) -> list[pa.Table]:
    sheets = [_read_sheet(path, file.sheet) for path in paths]
    speller = Speller(sheets, file.decimal, file.dates)
    tables = []
    for part, (path, sheet) in enumerate(zip(paths, sheets, strict=True)):
        kept = kept_columns(sheet)
        wanted = [at for at in kept if used(sheet.names[at])]
        with blaming(path):
            plain = in_parallel(functools.partial(speller.normalise, part), wanted)
        columns = dict(enumerate(sheet.columns)) | dict(zip(wanted, plain, strict=True))
        tables.append(pa.table([columns[at] for at in kept], [sheet.names[at] for at in kept]))
    name_skipped_lines(paths, sheets)
    return tables


def kept_columns(sheet: Sheet) -> list[int]:
    return [at for at, name in enumerate(sheet.names) if name or len(sheet.columns[at].dictionary)]


def _read_sheet(path: Path, title: str | None) -> Sheet:
    suffix = path.suffix.lower()
    with blaming(path):
        if path.is_dir():
            raise InputError(f"It is a folder. Name its files with a pattern: {path / '*.csv'}")
        if suffix in FOREIGN_SUFFIXES:
            raise InputError("Save it as CSV, Parquet or xlsx.")
        sheet = read_workbook(path, title) if suffix in WORKBOOK_SUFFIXES else read_delimited(path)
    return tidy(sheet)


def tidy(sheet: Sheet) -> Sheet:
    names = compose_accents(unguard(pa.array(sheet.names, pa.string()))).to_pylist()
    columns = without_empty_rows(in_parallel(trim, sheet.columns))
    return dataclasses.replace(sheet, names=names, columns=columns)


def name_skipped_lines(paths: list[Path], sheets: list[Sheet]) -> None:
    sentences = []
    for path, sheet in zip(paths, sheets, strict=True):
        lines = [" | ".join(filter(None, row)) for row in sheet.skipped if any(row)]
        if lines:
            openings = listing((line[:QUOTED_LENGTH] for line in lines), most=len(lines))
            sentences.append(f"Skipped titles, units or notes in {path}: {openings}.")
    if sentences:
        warn(" ".join(sentences))


def stack(tables: list[pa.Table], paths: list[Path]) -> pa.Table:
    """The rows of all the tables, with the columns in the order of the first."""
    names = tables[0].column_names
    aligned = []
    for table, path in zip(tables, paths, strict=True):
        own = table.column_names
        odd = (Counter(names) - Counter(own)) + (Counter(own) - Counter(names))
        if odd:
            raise InputError(
                f"{paths[0]} and {path} must have the same columns, but differ in {listing(odd)}."
            )
        positions = dict(zip(_ranking(names), _ranking(own), strict=True))
        aligned.append(table.select([positions[position] for position in range(len(names))]))
    if all(table.schema == aligned[0].schema for table in aligned):
        return pa.concat_tables(aligned)
    try:
        return pa.concat_tables(aligned, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"{paths[0]} and the files after it differ in type: {error}") from None


def _ranking(names: list[str]) -> list[int]:
    return sorted(range(len(names)), key=names.__getitem__)


def is_file(source: object) -> TypeGuard[str | os.PathLike[str] | File]:
    return isinstance(source, str | os.PathLike | File)
