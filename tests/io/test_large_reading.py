import gzip
import threading

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from large import parquet, shrink
from mdcrbm import DataWarning, InputError
from mdcrbm._io import text_blocks
from mdcrbm._io.opening import open_frame, open_table
from mdcrbm._io.workers import Workers
from mdcrbm._io.writing import write_table

ROWS = 14_000


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    shrink(monkeypatch)


def in_batches(path):
    source = open_table(path, lambda name: True, Workers())
    batches = list(Workers().run(source.jobs(lambda frame: frame.native, source.names)))
    assert source.frame is None
    assert len(batches) > 2
    return pa.concat_tables(batches).to_pydict()


def lines(separator=";"):
    """Only the last rows show the decimal mark, the order of dates, and that they have times."""
    rows = [f"Vélo {i % 7};1,{100 + i % 900};0{1 + i % 9}/02/2024;a note;" for i in range(ROWS)]
    rows = ["mode;km;day;note;", *rows, "bus;2,5;13/02/2024 08:30;x;"]
    return [row.replace(";", separator) for row in rows]


@pytest.mark.parametrize(
    ("name", "encoding", "ending"),
    [
        ("a.csv", "utf-8-sig", "\r\n"),
        ("a.csv", "cp1252", "\r"),
        ("a.csv", "utf-16", "\n"),
        ("a.csv.gz", "utf-8", "\n"),
    ],
)
def test_blocks_read_as_the_whole_file_does(tmp_path, monkeypatch, name, encoding, ending):
    text = ending.join(["Trips of 2024", "", *lines(), "", "Source: the city"]).encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    with pytest.warns(DataWarning, match="Trips of 2024.*Source: the city"):
        batched = in_batches(tmp_path / name)
    monkeypatch.undo()
    with pytest.warns(DataWarning, match="Trips of 2024.*Source: the city"):
        whole = open_frame(tmp_path / name).native.to_pydict()
    assert batched == whole
    first = {name: cells[0] for name, cells in batched.items()}
    assert first == {
        "mode": "Vélo 0",
        "km": "1.100",
        "day": "2024-02-01 00:00:00",
        "note": "a note",
    }


def test_blocks_never_end_inside_a_quoted_cell(tmp_path):
    rows = [f'{i},27" wheel,"one\n""two""\nthree",{i % 5}' for i in range(ROWS)]
    (tmp_path / "a.csv").write_text("\n".join(["n,bike,note,zone", *rows]))
    read = in_batches(tmp_path / "a.csv")
    assert read["n"] == list(map(str, range(ROWS)))
    assert set(read["note"]) == {'one\n"two"\nthree'}


def test_one_late_word_leaves_numbers_and_keeps_dates_as_typed(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join([*lines(), "bus;far;soon;x;"]))
    read = in_batches(tmp_path / "a.csv")
    assert (read["km"][0], read["km"][-1], read["day"][0]) == ("1.100", "far", "01/02/2024")


@pytest.mark.parametrize(
    ("line", "message"), [("bus;1,5", "line 9001 has 2"), ('"bus;1;2;3;', "quote on line 9001")]
)
def test_a_late_bad_line_is_named(tmp_path, line, message):
    rows = lines()
    rows[9000] = line
    (tmp_path / "a.csv").write_text("\r\n".join(rows), newline="")
    with pytest.raises(InputError, match=message):
        in_batches(tmp_path / "a.csv")


def test_parquet_parts_and_folders_read_as_whole(tmp_path, city):
    table = pa.Table.from_pandas(city[:6000])
    pyarrow.parquet.write_to_dataset(table, tmp_path / "trips", ["mode"])
    assert (
        in_batches(tmp_path / "trips") == pyarrow.parquet.read_table(tmp_path / "trips").to_pydict()
    )
    parquet(city[:3000], tmp_path / "a.parquet", rows=3000)
    parquet(city[3000:6000].astype({"age": float}).iloc[:, ::-1], tmp_path / "b.parquet", rows=100)
    assert in_batches(tmp_path / "*.parquet") == table.to_pydict()


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_one_thread_reads_alone(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 300_000)
    table = pa.table({"n": range(100_000), "mode": ["bus", "car"] * 50_000})
    write_table(table, tmp_path / name)
    used = []
    start, read_csv = threading.Thread.start, pyarrow.csv.read_csv
    iter_batches = pyarrow.parquet.ParquetFile.iter_batches

    def starting(thread):
        used.append(True)
        start(thread)

    def parsing(text, options, *others):
        used.append(options.use_threads)
        return read_csv(text, options, *others)

    def decoding(*arguments, use_threads=True):
        used.append(use_threads)
        return iter_batches(*arguments, use_threads=use_threads)

    monkeypatch.setattr(threading.Thread, "start", starting)
    monkeypatch.setattr(pyarrow.csv, "read_csv", parsing)
    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "iter_batches", decoding)
    assert open_frame(tmp_path / name, threads=1).rows == 100_000
    assert set(used) == {False}


def test_a_file_that_changes_between_passes_is_an_error(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join(lines()))
    source = open_table(tmp_path / "a.csv", lambda name: True, Workers())
    (tmp_path / "a.csv").write_text("\n".join(lines()[:-1]))
    with pytest.raises(InputError, match="changed while"):
        list(Workers().run(source.jobs(repr, source.names)))
