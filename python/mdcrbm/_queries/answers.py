"""The answer to a query on a large table, which is computed as it is read."""

import contextlib
import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from .._base.errors import InputError, Remarks, collecting, warn
from .._frames.frame import Frame, NativeFrame
from .._io.opening import workers_for
from .._io.parts import Job
from .._io.workers import Workers
from .._io.writing import FilePath, check_table_suffix, names_folder, new_folder, write_tables
from .drawing import Counts, Tallies

type Query = Callable[[Frame], tuple[NativeFrame, Tallies]]
# Takes whether the answers must be Arrow tables, and returns jobs whose work is a `Query`.
type Planner = Callable[[Workers, bool], list[Job]]


class Answer(NamedTuple):
    frame: NativeFrame
    counts: Tallies
    remarks: Remarks


class Batches:
    """Iterate over it for frames, or `save` it. Either computes the same rows afresh.

    Attributes:
        counts: After `impute` has run, the number of cells filled by column.
    """

    def __init__(self, planner: Planner, table: object, client: Any) -> None:
        self._planner, self._table, self._client = planner, table, client
        self.counts = Counts()

    def __iter__(self) -> Iterator[NativeFrame]:
        with workers_for(self._table, self._client) as workers:
            jobs = self._jobs(workers, for_file=False)
            yield from self._frames(workers.run(jobs))

    def save(self, path: FilePath | None) -> None:
        """Write one file, or for a name that ends in a slash a new folder of Parquet parts.

        The output appears only once it is whole. None writes CSV to standard output.
        """
        if path is not None and not names_folder(path):
            check_table_suffix(path)
        with workers_for(self._table, self._client) as workers:
            if path is not None and names_folder(path):
                self._save_parts(path, workers)
                return
            with contextlib.closing(self._tables(workers)) as tables:
                write_tables(tables, path)

    def _tables(self, workers: Workers) -> Generator[pa.Table, None, None]:
        yield from self._frames(workers.run(self._jobs(workers, for_file=True)))

    def _save_parts(self, path: FilePath, workers: Workers) -> None:
        with new_folder(path) as folder:
            jobs = self._jobs(workers, for_file=True)
            digits = max(len(str(len(jobs))), 5)
            paths = [folder / f"part-{number:0{digits}}.parquet" for number in range(len(jobs))]
            writers = [functools.partial(_write_part, each) for each in paths]
            for _ in self._frames(workers.finish(zip(jobs, writers, strict=True))):
                pass
            # A worker that was killed leaves its unfinished part behind.
            for unfinished in folder.glob(".*"):
                unfinished.unlink(missing_ok=True)

    def _jobs(self, workers: Workers, *, for_file: bool) -> list[Job]:
        jobs = self._planner(workers, for_file)
        several = jobs[-1].first > 0 or jobs[0].size > jobs[0].batch
        # Categories may outgrow a narrow index in any later answer.
        widen = for_file and (several or len(jobs) > 1)
        return [job._replace(work=_Answering(job.work, several, widen)) for job in jobs]

    def _frames(self, answers: Iterable[Answer]) -> Iterator[NativeFrame]:
        counts, told = Counter[tuple[str, bool]](), set[str]()
        for answer in answers:
            counts.update(answer.counts)
            self.counts = Counts(counts)
            for topic in answer.remarks.keys() - told:
                warn(answer.remarks[topic])
            told.update(answer.remarks)
            yield answer.frame


@dataclasses.dataclass(frozen=True)
class _Answering:
    query: Query
    one_of_several: bool
    widen: bool

    def __call__(self, frame: Frame) -> Answer:
        with collecting() as remarks:
            result, counts = self.query(frame)
        if self.one_of_several:
            place = f"Rows {frame.first + 1:,} to {frame.first + frame.rows:,}"
            remarks = {topic: f"{place}: {remark}" for topic, remark in remarks.items()}
        return Answer(_widened(result) if self.widen else result, counts, remarks)


def _widened(table: pa.Table) -> pa.Table:
    fields = [
        field.with_type(pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered))
        if pa.types.is_dictionary(field.type)
        else field
        for field in table.schema
    ]
    return table.cast(pa.schema(fields))


def _write_part(path: Path, job: Job) -> Answer:
    if not path.parent.is_dir():
        raise InputError(
            f"A worker cannot see {path.parent.parent}. Write parts to a shared file system."
        )
    counts = Counter[tuple[str, bool]]()
    remarks: Remarks = {}

    def tables() -> Iterator[pa.Table]:
        for answer in job.run():
            counts.update(answer.counts)
            remarks.update(answer.remarks | remarks)
            yield answer.frame

    write_tables(tables(), path)
    return Answer(None, counts, remarks)
