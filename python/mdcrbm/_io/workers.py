"""Where work on a table is done: here, in turn. `cluster.Cluster` does the same on Dask."""

import contextlib
import contextvars
import functools
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from .parts import Job, is_lazy

Records = NDArray[Any]
Result = TypeVar("Result")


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

    def visit(self, calls: Iterable[tuple[int, Callable[[Records], Result]]]) -> Iterator[Result]:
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

    def call(self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        return (call() for call in calls)

    def finish(self, jobs: Iterable[tuple[Job, Callable[[Job], Result]]]) -> Iterator[Result]:
        """Hand each job to its function, where the job's part can be read."""
        return (function(_here(job)) for job, function in jobs)

    def run(self, jobs: Iterable[Job]) -> Iterator[Any]:
        """The result of each batch."""
        for job in jobs:
            yield from _here(job).run()

    def run_overlapped(self, jobs: Iterable[Job], threads: int) -> Iterator[Any]:
        """`run`, for work that may be done on two batches at once. Much of it uses one core."""
        if self.remote or threads == 1:
            return self.run(jobs)
        deferred = (
            job._replace(work=functools.partial(functools.partial, job.work)) for job in jobs
        )
        return overlapped(self.run(deferred))

    def deal(
        self, jobs: Sequence[Job], receive: Callable[[Any], None], shards: int, threads: int = 1
    ) -> Shards:
        """For work that returns a pair: something for `receive`, and `Dealt` records."""
        # A file without a name is gone even after a kill.
        file = tempfile.TemporaryFile(buffering=0) if shards else io.BytesIO()  # noqa: SIM115
        spool = Spool(self.held.enter_context(file))
        for result, dealt in self.run_overlapped(jobs, threads):
            receive(result)
            spool.add(dealt)
        return spool


def overlapped(calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """The results in order. Each call starts while the one before it is still running."""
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


class Spool:
    """Shards in one file, as a piece from every batch."""

    remote = False

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.size = file, 0
        self.starts: list[NDArray[np.int64]] = []
        self.dtype = np.dtype(np.uint8)

    def add(self, dealt: Dealt) -> None:
        self.dtype = dealt.records.dtype
        self.starts.append(self.size + dealt.starts * self.dtype.itemsize)
        content = dealt.records.view(np.uint8)
        self.size += len(content)
        try:
            while len(content):
                content = content[self.file.write(content.data) :]
        except OSError as error:
            raise OSError(
                error.errno,
                f"{error.strerror} for temporary files in {tempfile.gettempdir()}. "
                "Set TMPDIR to a folder with more room",
            ) from None

    def visit(self, calls: Iterable[tuple[int, Callable[[Records], Result]]]) -> Iterator[Result]:
        for shard, function in calls:
            pieces = []
            for starts in self.starts:
                self.file.seek(starts[shard])
                pieces.append(self.file.read(starts[shard + 1] - starts[shard]))
            yield function(np.frombuffer(b"".join(pieces), self.dtype))
