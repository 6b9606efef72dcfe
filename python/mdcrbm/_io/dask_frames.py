"""A Dask frame as a source, with a part for each partition."""

import dataclasses
import functools
import pickle
from collections.abc import Iterator, Sequence
from typing import IO, Any

import dask
from dask.core import get_dependencies

from .._frames.frame import Frame
from .parts import InMemory, Job, Part, Source, pandas_dtypes
from .workers import Workers, append


def open_dask_frame(table: Any, workers: Workers) -> Source:
    """Partitions are computed singly on each pass, unless they share work, as after a merge."""
    empty, partitions = Frame.of(table._meta), table.to_delayed()
    if (shared := _share_work(partitions)) and not workers.remote:
        spill = functools.partial(_spill, workers.temporary_file())
        parts = dask.compute(*map(dask.delayed(spill), partitions), scheduler="synchronous")
    else:
        lazy = [dask.delayed(_as_part)(partition) for partition in partitions]
        lazy = workers.persist(lazy) if shared else lazy
        unsized = Source(empty.names, [(part, 0) for part in lazy])
        sizes = workers.finish((job, _count_rows) for job in unsized.jobs(repr, empty.names))
        parts = zip(lazy, sizes, strict=True)
    if filled := [(part, size) for part, size in parts if size]:
        return Source(empty.names, filled, kind="pandas", dtypes=pandas_dtypes(table))
    return Source.of(empty, "pandas")


def _share_work(partitions: list[Any]) -> bool:
    graph, owners = dict(partitions[0].__dask_graph__()), dict[Any, int]()
    for number, partition in enumerate(partitions):
        waiting = [partition.key]
        while waiting:
            if (key := waiting.pop()) not in owners:
                waiting += get_dependencies(graph, key)
            if owners.setdefault(key, number) != number:
                return True
    return False


@dataclasses.dataclass(frozen=True)
class _Spilled:
    file: IO[bytes]
    start: int
    size: int

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        self.file.seek(self.start)
        return _as_part(pickle.loads(self.file.read(self.size))).read(names, rows)


def _spill(file: IO[bytes], partition: Any) -> tuple[Part, int]:
    content = pickle.dumps(partition)
    return _Spilled(file, append(file, content), len(content)), len(partition)


def _as_part(partition: Any) -> InMemory:
    return InMemory(Frame.of(partition))


def _count_rows(job: Job) -> int:
    assert isinstance(job.part, InMemory)
    return job.part.frame.rows
