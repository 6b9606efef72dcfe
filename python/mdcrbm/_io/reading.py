"""A file as users name it: its settings, the paths that it stands for, and its errors."""

import contextlib
import dataclasses
import glob
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeGuard

import pyarrow as pa

from .._base.errors import InputError
from .._frames.dates import ORDERS


@dataclasses.dataclass(frozen=True)
class File:
    """A path or a glob pattern, with the settings that a file may not settle by itself.

    `decimal` is the decimal mark, "." or ",". `dates` is "dmy" if 01/02/2024 is in February, and
    "mdy" if it is in January. `sheet` names a sheet of a workbook. `encoding` is that of the text,
    such as "cp1250".
    """

    path: str | os.PathLike[str]
    _: dataclasses.KW_ONLY
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"path must be a path or a pattern, not {type(self.path).__name__}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, *ORDERS):
            raise InputError(f"dates must be 'dmy' or 'mdy', not {self.dates!r}.")
        if not isinstance(self.sheet, str | None):
            raise InputError(f"sheet must be the name of a sheet, not {self.sheet!r}.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError):
            raise InputError(
                f"encoding must be a name such as 'utf-8' or 'cp1250', not {self.encoding!r}."
            ) from None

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


def is_file(source: object) -> TypeGuard[str | os.PathLike[str] | File]:
    return isinstance(source, str | os.PathLike | File)


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None
    except UnicodeError:
        raise InputError(
            f"Cannot read {path}. It is not text, or not in the encoding that it was taken for. "
            "Name that with File(path, encoding=...) or --encoding, or save it as CSV in UTF-8."
        ) from None
    except (pa.ArrowException, OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
