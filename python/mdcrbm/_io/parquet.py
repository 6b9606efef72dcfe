"""Parquet files and folders, by row groups."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from .._frames.frame import Frame, arrow_frame
from .parts import Part, Source, batch_rows
from .reading import blaming, stack, without_index

READ_BYTES = 2**20  # at once for each column, so that a huge row group is never held whole


@dataclasses.dataclass(frozen=True)
class RowGroups:
    path: Path
    groups: list[int]
    schema: pa.Schema  # of the whole table
    constants: dict[str, pa.Scalar]  # the columns that folders such as mode=bus stand for

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        stored = [name for name in names if name not in self.constants]
        with (
            blaming(self.path),
            pyarrow.parquet.ParquetFile(
                self.path, buffer_size=READ_BYTES, pre_buffer=False
            ) as file,
        ):
            # Batches are evened out, so that none is a small remainder.
            size = sum(file.metadata.row_group(group).num_rows for group in self.groups)
            even = -(-size // -(-size // rows))
            for batch in file.iter_batches(even, self.groups, stored):
                columns = [self._column(batch, name) for name in names]
                yield arrow_frame(pa.table(columns, names=list(names)))

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        kind = self.schema.field(name).type
        if name in self.constants:
            return pa.repeat(self.constants[name], batch.num_rows).dictionary_encode().cast(kind)
        return batch[name].cast(kind) if name in batch.schema.names else pa.nulls(len(batch), kind)


def open_parquet(paths: list[Path]) -> Source:
    datasets = []
    for path in paths:
        with blaming(path):
            datasets.append(pyarrow.parquet.ParquetDataset(path.resolve()))
    empty = stack([without_index(each.schema.empty_table()) for each in datasets], paths)
    names = Frame.of(empty, str(paths[0])).names
    parts: list[tuple[Part, int]] = []
    for path, dataset in zip(paths, datasets, strict=True):
        with blaming(path):
            for fragment in dataset.fragments:
                keys = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
                constants = {
                    name: pa.scalar(value, dataset.schema.field(name).type.value_type)
                    for name, value in keys.items()
                }
                parts += [
                    (RowGroups(Path(fragment.path), groups, empty.schema, constants), size)
                    for groups, size in _runs(fragment.metadata, batch_rows(len(names)))
                ]
    return Source(names, parts)


def _runs(metadata: pyarrow.parquet.FileMetaData, rows: int) -> Iterator[tuple[list[int], int]]:
    """Neighbouring row groups that make up about a batch."""
    groups, size = [], 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        size += metadata.row_group(group).num_rows
        if size and (2 * size >= rows or group + 1 == metadata.num_row_groups):
            yield groups, size
            groups, size = [], 0
