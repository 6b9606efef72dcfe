"""Where work on a table is done: here, in turn. `cluster.Cluster` does the same on Dask."""

import contextlib
import contextvars
import functools
import io
import operator
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from .._frames.frame import Frame, arrow_frame
from .parts import Job, Source, concatenate, is_lazy

type Records = NDArray[Any]


class Dealt(NamedTuple):
    """Records in order of shard, and where each shard starts."""

    records: Records
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, records: Records, shard: NDArray[np.integer], shards: int) -> Self:
        order = np.argsort(shard.astype(np.min_scalar_type(shards)), kind="stable")
        return cls(records.take(order), np.append(0, np.bincount(shard, minlength=shards).cumsum()))


class Shards(Protocol):
    """Each holds its records in the order of the table, however that was cut into batches."""

    remote: bool

    def visit[Result](
        self, calls: Iterable[tuple[int, Callable[[Records], Result]]]
    ) -> Iterator[Result]:
        """Call each function on the records of its shard, where those are."""


class Workers(contextlib.AbstractContextManager["Workers"]):
    """Results come in order. Leaving the context frees the shards."""

    remote = False

    def __init__(self) -> None:
        self.held = contextlib.ExitStack()

    def __exit__(self, *error: object) -> None:
        self.held.close()

    @property
    def lanes(self) -> int:
        """How many calls run at once."""
        return 1

    def temporary_file(self) -> IO[bytes]:
        """It has no name, and so is gone even after a kill."""
        return self.held.enter_context(tempfile.TemporaryFile(buffering=0))

    def persist(self, lazy: list[Any]) -> list[Any]:
        """Dask's delayed values, computed once for all passes where workers can hold them."""
        return lazy

    def call[Result](self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        return (call() for call in calls)

    def finish[Result](
        self, jobs: Iterable[tuple[Job, Callable[[Job], Result]]]
    ) -> Iterator[Result]:
        """Hand each job to its function, where the job's part can be read."""
        return (function(_here(job)) for job, function in jobs)

    def run(self, jobs: Iterable[Job]) -> Iterator[Any]:
        """The result of each batch."""
        for job in jobs:
            yield from _here(job).run()

    def gather(self, source: Source, names: Sequence[str] | None = None) -> Frame:
        """All rows, with at least the named columns."""
        if source.frame is not None:
            return source.frame
        names = source.names if names is None else names
        tables = list(self.run(source.jobs(operator.methodcaller("to_arrow", names), names)))
        return arrow_frame(concatenate(tables), untyped=source.untyped)

    def run_overlapped(self, jobs: Iterable[Job], threads: int) -> Iterator[Any]:
        """`run`, for work that may be done on two batches at once. Much of it uses one core."""
        if self.remote:
            return self.run(jobs)
        deferred = (
            job._replace(work=functools.partial(functools.partial, job.work)) for job in jobs
        )
        return overlapped(self.run(deferred), threads)

    def deal(
        self, jobs: Sequence[Job], receive: Callable[[Any], None], shards: int, threads: int = 1
    ) -> Shards:
        """For work that returns a pair: something for `receive`, and `Dealt` records."""
        spool = Spool(self.temporary_file() if shards else io.BytesIO())
        for result, dealt in self.run_overlapped(jobs, threads):
            receive(result)
            spool.add(dealt)
        return spool


def overlapped[Result](calls: Iterable[Callable[[], Result]], threads: int) -> Iterator[Result]:
    """The results in order. Each call starts while the one before it is still running."""
    if threads == 1:
        yield from (call() for call in calls)
        return
    with ThreadPoolExecutor(2) as pool:
        running: list[Future[Result]] = []
        for call in calls:
            running.append(pool.submit(contextvars.copy_context().run, call))
            if len(running) == 2:
                yield running.pop(0).result()
        yield from (future.result() for future in running)


def _here(job: Job) -> Job:
    part: Any = job.part
    return job._replace(part=part.compute(scheduler="synchronous")) if is_lazy(job) else job


def append(file: IO[bytes], content: bytes | memoryview) -> int:
    """Write at the end of a temporary file, and return where that was."""
    start, content = file.seek(0, io.SEEK_END), memoryview(content)
    try:
        while len(content):
            content = content[file.write(content) :]
    except OSError as error:
        raise OSError(
            error.errno,
            f"{error.strerror} for temporary files in {tempfile.gettempdir()}. "
            "Set TMPDIR to a folder with more room",
        ) from None
    return start


class Spool:
    """Shards in one file, as a piece from every batch."""

    remote = False

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.starts: list[NDArray[np.int64]] = []
        self.dtype = np.dtype(np.uint8)

    def add(self, dealt: Dealt) -> None:
        self.dtype = dealt.records.dtype
        start = append(self.file, dealt.records.view(np.uint8).data)
        self.starts.append(start + dealt.starts * self.dtype.itemsize)

    def visit[Result](
        self, calls: Iterable[tuple[int, Callable[[Records], Result]]]
    ) -> Iterator[Result]:
        for shard, function in calls:
            pieces = []
            for starts in self.starts:
                self.file.seek(starts[shard])
                pieces.append(self.file.read(starts[shard + 1] - starts[shard]))
            yield function(np.frombuffer(b"".join(pieces), self.dtype))
