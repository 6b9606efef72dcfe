"""Some rows of a table of any size."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .._base.arrays import Flags
from .._base.errors import InputError
from .._frames.frame import Frame
from .parts import Job, Part, Source
from .workers import Workers

type Test = Callable[[Frame], Flags]


@dataclasses.dataclass(frozen=True)
class Selection:
    """It opens as a table does. Its test may depend on the whole table, so it is made then."""

    table: object
    meaning: str  # what its rows are, for messages
    columns: list[str]  # those that the test reads
    make_test: Callable[[Source, Workers], Test]

    def of(self, source: Source, workers: Workers) -> Source:
        test = self.make_test(source, workers)
        if source.frame is not None:
            kept = Source.of(source.frame.take(np.flatnonzero(test(source.frame))), source.kind)
        else:
            kept = self._by_parts(source, test, workers)
        if kept.rows == 0:
            raise InputError(f"None of the table's {source.rows:,} rows is {self.meaning}.")
        return kept

    def _by_parts(self, source: Source, test: Test, workers: Workers) -> Source:
        jobs = source.jobs(test, self.columns or source.names[:1])
        sizes = workers.finish((job, _count) for job in jobs)
        parts: list[tuple[Part, int]] = [
            (_Passing(job), size) for job, size in zip(jobs, sizes, strict=True) if size
        ]
        return dataclasses.replace(source, parts=parts)


def _count(job: Job) -> int:
    return sum(int(passed.sum()) for passed in job.run())


@dataclasses.dataclass(frozen=True)
class _Passing:
    job: Job

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        def passing(frame: Frame) -> Frame:
            return frame.take(np.flatnonzero(self.job.work(frame)))

        read = list(dict.fromkeys([*names, *self.job.names]))
        frames = self.job._replace(work=passing, names=read, batch=rows).run()
        return (frame for frame in frames if frame.rows)
