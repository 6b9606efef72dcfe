"""Errors and warnings."""

import contextlib
import contextvars
import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path


class InputError(ValueError):
    """A table, schema or argument cannot be used. The message gives the remedy."""


class ModelFileError(InputError):
    """A model file is damaged, foreign or from a newer release."""


class NotFittedError(InputError):
    """A query came before `fit`."""


class TrainingError(InputError):
    """Training diverged, and left no model."""


class DataWarning(UserWarning):
    """The call went ahead, but something about the data bears on its result."""


type Remarks = dict[str, str]  # by topic

_collected: contextvars.ContextVar[Remarks | None] = contextvars.ContextVar("remarks", default=None)


@contextlib.contextmanager
def collecting() -> Iterator[Remarks]:
    """Hold warnings back, so that a worker can send them home and batches do not repeat them."""
    remarks: Remarks = {}
    token = _collected.set(remarks)
    try:
        yield remarks
    finally:
        _collected.reset(token)


def warn(message: str, topic: str | None = None) -> None:
    """Issue a `DataWarning` that points at the user's own call."""
    if (remarks := _collected.get()) is not None:
        remarks.setdefault(topic or message, message)
        return
    package = Path(__file__).parents[1]
    level, frame = 1, inspect.currentframe()
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)


def listing(names: Iterable[object], most: int = 12) -> str:
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def closest(name: object, options: Collection[str]) -> str | None:
    folded = {str(option).casefold(): option for option in options}
    close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    return folded[close[0]] if close else None


def nearest(name: object, options: Collection[str]) -> str:
    """A sentence that offers the closest option, or else lists them."""
    meant = closest(name, options)
    return f"Did you mean {meant!r}?" if meant else f"The choices are {listing(options)}."


def require_columns(names: Iterable[object], options: Collection[str], role: str) -> None:
    for name in names:
        if name not in options:
            raise InputError(f"{role}: there is no column {name!r}. {nearest(name, options)}")
