import pyarrow as pa
import pyarrow.parquet
import pytest

from mdcrbm import RBM, InputError
from mdcrbm._io.opening import open_frame, open_table
from mdcrbm._io.workers import Workers


def write(folder, parts):
    for name, columns in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pa.table(columns), folder / name)


def labels(*cells):
    return pa.array(cells).dictionary_encode()


CASES = {
    "a null partition": (
        {"m=__HIVE_DEFAULT_PARTITION__": {"km": [1]}, "m=on%20foot": {"km": [2]}},
        {"km": [1, 2], "m": [None, "on foot"]},
    ),
    "the key also in the files": (
        {"year=2020": {"year": [2020], "km": [1]}, "year=2021": {"km": [2]}},
        {"year": [2020, 2021], "km": [1, 2]},
    ),
    "a column only in later parts": (
        {"wave=1": {"km": [1]}, "wave=2": {"fare": [2.5], "km": [2]}},
        {"km": [1, 2], "fare": [None, 2.5], "wave": [1, 2]},
    ),
    "whole numbers, then fractions": ({"a": {"km": [1]}, "b": {"km": [2.5]}}, {"km": [1.0, 2.5]}),
    "leading zeros": (
        {"zip=02116": {"km": [1]}, "zip=2116": {"km": [2]}},
        {"km": [1, 2], "zip": ["02116", "2116"]},
    ),
    "empty, categorical and plain text": (
        {"a": {"m": [None]}, "b": {"m": labels("bus")}, "c": {"m": ["car"]}},
        {"m": [None, "bus", "car"]},
    ),
    "categoricals of their own": (
        {"a": {"m": labels("car")}, "b": {"m": labels("bus")}, "c": {"m": [None]}},
        {"m": ["car", "bus", None]},
    ),
}


@pytest.mark.parametrize("pattern", ["", "*/*.parquet", "**/*.parquet"])
@pytest.mark.parametrize("case", CASES)
def test_a_folder_is_one_table(tmp_path, case, pattern):
    parts, expected = CASES[case]
    folder = tmp_path / "city=Lyon" / "hive"
    write(folder, {f"{name}/0.parquet": columns for name, columns in parts.items()})
    (folder / "_SUCCESS").touch()
    assert list(open_frame(folder / pattern).native.to_pydict().items()) == list(expected.items())


def test_a_key_alone_can_be_read(tmp_path):
    write(tmp_path, {"m=bus/0.parquet": {"km": [1, 2]}, "m=car/0.parquet": {"km": [3]}})
    frame = Workers().gather(open_table(tmp_path, bool, Workers()), ["m"])
    assert frame.native.to_pydict() == {"m": ["bus", "bus", "car"]}


def test_a_null_partition_is_fitted_and_filled(tmp_path):
    # A length of their own would mark the empty cells as a skipped question.
    lengths = {"bus": [1.5] * 40, "car": [9.5] * 40, "__HIVE_DEFAULT_PARTITION__": [1.5, 9.5] * 20}
    write(tmp_path, {f"m={m}/0.parquet": {"km": km} for m, km in lengths.items()})
    model = RBM(hidden=4, epochs=2, threads=1).fit(tmp_path)
    assert set(model.impute(tmp_path, seed=0)["m"]) == {"bus", "car"}


def test_a_pattern_does_not_join_different_tables(tmp_path):
    write(tmp_path, {"a.parquet": {"id": [1], "km": [1]}, "b.parquet": {"id": [1], "age": [1]}})
    with pytest.raises(InputError, match="differ in 'age', 'km'"):
        open_frame(tmp_path / "*.parquet")


def test_parts_without_rows_keep_their_columns(tmp_path):
    write(tmp_path, {"a.parquet": {"km": pa.array([], pa.int8())}})
    assert open_frame(tmp_path).native.schema == pa.schema({"km": pa.int8()})
