"""Time reading and encoding a large CSV file, beside DuckDB scanning it as text."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import duckdb
import pyarrow.csv

import mdcrbm
from mdcrbm._columns.schema import read_declarations
from mdcrbm._fit.passes import Preparation
from mdcrbm._io.opening import open_table
from mdcrbm._io.workers import Workers


def encode(path: Path) -> None:
    preparation = Preparation(read_declarations(None, True, []), None, None, None, None)
    with Workers() as workers:
        preparation.run(open_table(path, preparation.is_used, workers), workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trips.csv"
        pyarrow.csv.write_csv(mdcrbm.datasets.simulated_city(arguments.rows, kind="pyarrow"), path)
        text = f"read_csv('{path}', all_varchar = true)"
        calls = {
            "mdcrbm, to cells": lambda: encode(path),
            "DuckDB, counting every column": lambda: duckdb.sql(
                f"select count(columns(*)) from {text}"
            ).fetchall(),
            "DuckDB, into a table": lambda: duckdb.sql(f"create or replace table t as from {text}"),
        }
        seconds: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(arguments.repeats):
            for name, call in calls.items():
                start = time.perf_counter()
                call()
                seconds[name].append(time.perf_counter() - start)
    for name, runs in seconds.items():
        print(f"{statistics.median(runs):.2f} s  {name}")


if __name__ == "__main__":
    main()
