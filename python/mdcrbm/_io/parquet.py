"""Parquet files and folders, by row groups.

Folders are listed here, since what Arrow makes of them changes with its release.
"""

import dataclasses
import glob
import itertools
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from .._base.errors import InputError
from .._base.threads import thread_count
from .._frames.arrow import all_match
from .._frames.frame import Frame, arrow_frame
from .parts import Part, Source, arrow_may_thread, batch_rows, require_same_columns
from .reading import File, blaming

READ_BYTES = 2**20  # at once for each column, so that a huge row group is never held whole
NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


@dataclasses.dataclass(frozen=True)
class RowGroups:
    path: Path
    groups: list[int]
    schema: pa.Schema  # of the whole table
    keys: dict[str, pa.Array]  # one cell of each column that folders such as mode=bus stand for
    threads: int | None

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        threaded = arrow_may_thread(thread_count(self.threads))
        with (
            blaming(self.path),
            pyarrow.parquet.ParquetFile(
                self.path, buffer_size=READ_BYTES, pre_buffer=False
            ) as file,
        ):
            # Batches are evened out, so that none is a small remainder.
            size = sum(file.metadata.row_group(group).num_rows for group in self.groups)
            even = -(-size // -(-size // rows))
            for batch in file.iter_batches(even, self.groups, names, use_threads=threaded):
                columns = [self._column(batch, name) for name in names]
                yield arrow_frame(pa.table(columns, names=list(names)))

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        kind = self.schema.field(name).type
        if name in batch.schema.names:
            return batch[name].cast(kind)
        if name in self.keys:
            return self.keys[name].take(pa.repeat(0, len(batch))).cast(kind)
        return pa.nulls(len(batch), kind)


def open_parquet(paths: list[Path], file: File, threads: int | None) -> Source:
    root = Path(*itertools.takewhile(lambda step: not glob.has_magic(step), Path(file.path).parts))
    if is_folder := paths[0].is_dir():
        root, paths = paths[0], _files_in(paths[0])
    footers, schemas = [], []
    for path in paths:
        with blaming(path):
            footers.append(pyarrow.parquet.read_metadata(path))
            fields = footers[-1].schema.to_arrow_schema()
        schemas.append(pa.schema(f for f in fields if not f.name.startswith("__index_level_")))
    headers = [Frame(s.empty_table(), str(p)).names for s, p in zip(schemas, paths, strict=True)]
    if not is_folder and len(set().union(*headers)) > max(map(len, headers)):
        require_same_columns(headers, paths)  # a pattern may have caught another table
    keys, schema = _keys(paths, root), _unified(schemas, paths)
    for name in keys.keys() - {*schema.names}:
        keys[name] = keys[name].dictionary_encode()
    schema = pa.schema([*schema, *((n, k.type) for n, k in keys.items() if n not in schema.names)])
    parts: list[tuple[Part, int]] = []
    for at, (path, footer) in enumerate(zip(paths, footers, strict=True)):
        own = {name: cells.take([at]) for name, cells in keys.items()}
        parts += [
            (RowGroups(path.absolute(), groups, schema, own, threads), size)
            for groups, size in _runs(footer, batch_rows(len(schema)))
        ]
    return Source(schema.names, parts) if parts else Source.of(Frame(schema.empty_table()), None)


def _files_in(folder: Path) -> list[Path]:
    """Writers keep their own notes under names such as _SUCCESS and .part-0.crc."""
    steps = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = [s for s in steps if not any(p[0] in "._" and "=" not in p for p in s.parts)]
    if not shown:
        raise InputError(f"Cannot read {folder}. It holds only hidden files.")
    return [folder / step for step in sorted(shown, key=Path.as_posix)]


def _keys(paths: list[Path], root: Path) -> dict[str, pa.Array]:
    """What the folders below `root` say, with a cell for each file."""
    columns: dict[str, list[str | None]] = {}
    for at, path in enumerate(paths):
        for step in path.parent.parts[len(root.parts) :]:
            name, is_key, value = map(urllib.parse.unquote, step.partition("="))
            if is_key:
                cells = columns.setdefault(name, [None] * len(paths))
                cells[at] = None if value == NULL_KEY else value
    texts = {name: pa.array(cells, pa.string()) for name, cells in columns.items()}
    return {
        name: text.cast(pa.int32()) if all_match(text, r"^(0|-?[1-9]\d{0,8})$") else text
        for name, text in texts.items()
    }


def _unified(schemas: list[pa.Schema], paths: list[Path]) -> pa.Schema:
    """Every column of every part. One that is a categorical in only some becomes plain."""
    kinds: dict[str, dict[pa.DataType, None]] = {}
    for field in itertools.chain(*schemas):
        kinds.setdefault(field.name, {})[field.type] = None
    fields = []
    for name, own in kinds.items():
        found = [kind for kind in own if kind != pa.null()] or [pa.null()]
        if not all(map(pa.types.is_dictionary, found)):
            found = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in found]
        try:
            each = [pa.schema([(name, kind)]) for kind in found]
            fields += pa.unify_schemas(each, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"{paths[0]} and the files after it differ in type: {error}") from None
    return pa.schema(fields)


def _runs(metadata: pyarrow.parquet.FileMetaData, rows: int) -> Iterator[tuple[list[int], int]]:
    """Neighbouring row groups that make up about a batch."""
    groups, size = [], 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        size += metadata.row_group(group).num_rows
        if size and (2 * size >= rows or group + 1 == metadata.num_row_groups):
            yield groups, size
            groups, size = [], 0
