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


def encode(path: Path, threads: int | None) -> None:
    preparation = Preparation(read_declarations(None, True, []), None, None, None, threads)
    with Workers() as workers:
        preparation.run(open_table(path, preparation.is_used, workers, threads), workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    if arguments.threads:
        duckdb.sql(f"set threads = {arguments.threads}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trips.csv"
        pyarrow.csv.write_csv(mdcrbm.datasets.simulated_city(arguments.rows, kind="pyarrow"), path)
        text = f"read_csv('{path}', all_varchar = true)"
        calls = {
            "mdcrbm, to cells": lambda: encode(path, arguments.threads),
            "DuckDB, counting every column": lambda: duckdb.sql(
                f"select count(columns(*)) from {text}"
            ).fetchall(),
            "DuckDB, into a table": lambda: duckdb.sql(f"create or replace table t as from {text}"),
        }
        seconds: dict[str, list[tuple[float, float]]] = {name: [] for name in calls}
        for _ in range(arguments.repeats):
            for name, call in calls.items():
                wall, cpu = time.perf_counter(), time.process_time()
                call()
                seconds[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    for name, runs in seconds.items():
        wall, cpu = map(statistics.median, zip(*runs, strict=True))
        print(f"{wall:.2f} s, {cpu:.2f} s of CPU  {name}")


if __name__ == "__main__":
    main()
