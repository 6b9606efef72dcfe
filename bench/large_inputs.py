"""The simulated city as files of any size, which later runs can use again."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mdcrbm._io.writing import write_tables
from mdcrbm.datasets import MODES, simulated_city

CHUNK_ROWS = 500_000


@contextlib.contextmanager
def workplace(folder: Path | None) -> Iterator[tuple[Path, Path]]:
    """A folder for inputs, which is kept if it was named, and one for outputs."""
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        yield folder or Path(scratch), Path(scratch)


def city_file(folder: Path, rows: int, *, by_mode: bool = False, suffix: str = "parquet") -> Path:
    def chunks() -> Iterator[pa.Table]:
        for number, start in enumerate(range(0, rows, CHUNK_ROWS), 1):
            yield simulated_city(min(CHUNK_ROWS, rows - start), seed=number, kind="pyarrow")

    def sorted_chunks() -> Iterator[pa.Table]:
        return (chunk.filter(pc.field("mode") == mode) for mode in MODES for chunk in chunks())

    path = folder / f"city_{rows}{'_by_mode' * by_mode}.{suffix}"
    if not path.exists():
        write_tables(sorted_chunks() if by_mode else chunks(), path)
    return path
