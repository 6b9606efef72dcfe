from collections import Counter

import pandas as pd
import pytest

from mdcrbm._io.opening import open_table
from mdcrbm._io.workers import Workers

dd = pytest.importorskip("dask.dataframe")


def partition(number, log):
    with log.open("a") as file:
        print(number, file=file)
    return pd.DataFrame({"person": range(number, 120, 12), "km": float(number)})


def logged_trips(log):
    meta = pd.DataFrame({"person": [0], "km": [0.0]})[:0]
    return dd.from_map(partition, range(12), log=log, meta=meta)


def merged_trips(log):
    people = dd.from_pandas(pd.DataFrame({"person": range(120), "age": range(120)}), 12)
    return logged_trips(log).merge(people, on="person", broadcast=False)


def read_twice(table, workers, log):
    """How often an input was computed at most."""
    with workers:
        source = open_table(table, bool, workers)
        first, second = (workers.gather(source).native for _ in range(2))
    assert first == second
    assert sorted(first["person"].to_pylist()) == list(range(120))
    return max(Counter(log.read_text().split()).values())


def test_the_inputs_of_a_merge_are_computed_once(tmp_path):
    assert read_twice(merged_trips(tmp_path / "log"), Workers(), tmp_path / "log") == 1


def test_independent_partitions_are_computed_on_each_pass_and_never_stored(tmp_path):
    trips = logged_trips(tmp_path / "log")
    assert read_twice(trips.assign(m=trips["km"] * 1000), Workers(), tmp_path / "log") == 3
