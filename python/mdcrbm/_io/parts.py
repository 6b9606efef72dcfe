"""A table as parts, which one process can read in turn or several at once."""

import dataclasses
import functools
import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from .._base.errors import InputError, listing
from .._frames.arrow import Storage
from .._frames.frame import Frame, NativeFrame, arrow_frame

BATCH_CELLS = 2**22


def batch_rows(columns: int) -> int:
    return max(BATCH_CELLS // max(columns, 4), 1)


def arrow_may_thread(threads: int) -> bool:
    """Its pool belongs to the whole process, so a call that has fewer threads does without."""
    return threads >= max(pa.cpu_count(), 2)


class Part(Protocol):
    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        """Frames of at most `rows`, with at least the named columns."""


@dataclasses.dataclass(frozen=True)
class InMemory:
    frame: Frame

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        for start in range(0, max(self.frame.rows, 1), rows):
            yield self.frame.take(slice(start, start + rows))

    def __reduce__(self) -> tuple[object, ...]:
        """A pickled slice would take the buffers of its whole table along."""
        frame = self.frame.take(np.arange(self.frame.rows))
        return _unpickle, (frame.native, frame.untyped)


def _unpickle(native: NativeFrame, untyped: bool) -> InMemory:
    return InMemory(Frame(native, untyped=untyped))


class Job(NamedTuple):
    """Work to do on each batch of one part."""

    work: Callable[[Frame], Any]
    part: Part
    first: int
    size: int
    names: Sequence[str]
    batch: int

    def run(self) -> Iterator[Any]:
        first = self.first
        for frame in self.part.read(self.names, self.batch):
            frame.first = first
            first += frame.rows
            yield self.work(frame)
        if first != self.first + self.size:
            raise InputError("The table changed while it was being read.")


def is_lazy(job: Job) -> bool:
    """Whether its part is a partition of a Dask frame."""
    return hasattr(job.part, "__dask_graph__")


@dataclasses.dataclass(frozen=True)
class Mapped:
    job: Job
    part: Part

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        return self.job._replace(part=self.part, batch=rows).run()


@dataclasses.dataclass(frozen=True)
class Source:
    names: list[str]
    parts: list[tuple[Part, int]]  # with their numbers of rows
    untyped: bool = False
    kind: str | None = None  # the library of its frames; a file has none
    dtypes: Mapping[str, str] = dataclasses.field(default_factory=dict)  # of pandas
    storages: Mapping[str, Storage] = dataclasses.field(default_factory=dict)  # if known already
    frame: Frame | None = None  # all of it, if that is in memory

    @classmethod
    def of(cls, frame: Frame, kind: str | None) -> "Source":
        rows = batch_rows(len(frame.names))
        parts: list[tuple[Part, int]] = [
            (InMemory(each), each.rows) for each in InMemory(frame).read(frame.names, rows)
        ]
        dtypes = pandas_dtypes(frame.native) if kind == "pandas" else {}
        return cls(frame.names, parts, frame.untyped, kind, dtypes, frame=frame)

    @property
    def rows(self) -> int:
        return sum(size for _, size in self.parts)

    def jobs(
        self, work: Callable[[Frame], Any], names: Sequence[str], batch: int | None = None
    ) -> list[Job]:
        jobs, first = [], 0
        for part, size in self.parts:
            jobs.append(Job(work, part, first, size, names, batch or batch_rows(len(names))))
            first += size
        return jobs

    def in_arrow(self, names: Sequence[str]) -> "Source":
        """Slices of a pandas column of objects could each take another type."""
        if self.frame is None or self.frame.kind != "pandas" or not names:
            return self
        converted = Source.of(arrow_frame(self.frame.to_arrow(names)), None)
        return dataclasses.replace(converted, kind=self.kind, dtypes=self.dtypes)

    def mapped(self, change: Callable[[Frame], Frame], names: Sequence[str]) -> "Source":
        """With each batch of the named columns changed as it is read."""
        parts: list[tuple[Part, int]] = []
        for job in self.jobs(change, names):
            wrap: Any = functools.partial(Mapped, job._replace(part=None))  # type: ignore[arg-type]
            if is_lazy(job):
                wrap = importlib.import_module("dask").delayed(wrap, traverse=False, pure=False)
            parts.append((wrap(job.part), job.size))
        return Source(self.names, parts)

    def storage(self, name: str, array: pa.Array) -> Storage:
        return self.storages.get(name) or Storage.of(array, self.dtypes.get(name))


def pandas_dtypes(frame: Any) -> dict[str, str]:
    return {str(name): str(dtype) for name, dtype in frame.dtypes.items()}


def require_same_columns(headers: list[list[str]], paths: list[Path]) -> None:
    for names, path in zip(headers, paths, strict=True):
        if odd := sorted({*names} ^ {*headers[0]}):
            raise InputError(
                f"{paths[0]} and {path} must have the same columns, but differ in {listing(odd)}."
            )


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
    except pa.ArrowException as error:
        raise InputError(f"The partitions of the table differ in type: {error}") from None
