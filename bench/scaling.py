"""Time small work, and every method and subcommand as the rows, columns and zones grow.

The cases named after other kinds of model grow each of their sizes tenfold, one at a time.
"""

import argparse
import copy
import functools
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import mdcrbm
from mdcrbm._io.writing import write_table
from mdcrbm.datasets import simulated_city
from scaling_clock import Call, command, python, seconds
from scaling_models import SUITES, Place, Suite


class Case(NamedTuple):
    rows: int = 20_000
    columns: int = 8
    zones: int = 30


CASES = {
    "base": Case(),
    "few-rows": Case(rows=1_000),
    "many-rows": Case(rows=1_000_000),
    "columns": Case(columns=60),
    "zones": Case(zones=5_000),
}
# These anneal or run chains for each row with unknown cells, so they get only the first rows.
MOST_ROWS = {"log_likelihood with holes": 200, "free_energy with holes": 200}
MOST_ROWS |= dict.fromkeys(
    ["sample given values", "sample given rows", "impute", "batches impute"], 200_000
)
MOST_ROWS |= dict.fromkeys(["mdcrbm impute", "mdcrbm sample TABLE"], 200_000)
CITY_COLUMNS = [
    "mode",
    "purpose",
    "origin",
    "destination",
    "age",
    "length",
    "duration",
    "departure",
]
EMPTY_SHARE = 0.1


def simulate(case: Case) -> pd.DataFrame:
    """The city, cut into other zones, and with further columns that follow its own loosely."""
    trips, rng = simulated_city(case.rows)[CITY_COLUMNS], np.random.default_rng(0)
    names = np.array([f"zone {number}" for number in range(case.zones)])
    for end in ("origin", "destination"):
        codes, districts = pd.factorize(trips[end], sort=True)
        place = (codes + rng.random(case.rows)) / len(districts)
        trips[end] = names[(place * case.zones).astype(int)]
    for number in range(len(CITY_COLUMNS), case.columns):
        source = trips[CITY_COLUMNS[-1 - number % 3]]
        noisy = 5 * (source.rank(pct=True).to_numpy() + rng.random(case.rows))
        trips[f"x{number}"] = (
            noisy.round(2) if number % 2 else np.array(list("abcdef"))[noisy.astype(int) // 2]
        )
    return trips


def with_holes(trips: pd.DataFrame) -> pd.DataFrame:
    return trips.mask(np.random.default_rng(1).random(trips.shape) < EMPTY_SHARE)


def small_work(folder: Path) -> None:
    trips, path = simulate(Case(rows=1_000)), folder / "small.safetensors"
    model = mdcrbm.RBM(threads=1, progress=False)
    figures = {"fit 1,000 rows": seconds(lambda: model.fit(trips), 3)}
    model.save(path)
    processes = {
        "start Python": python("-c", "pass"),
        "and import mdcrbm": python("-c", "import mdcrbm"),
        "and load a model": python("-c", f"import mdcrbm; mdcrbm.load({str(path)!r})"),
        "mdcrbm sample -n 1000": command("sample", path, "-n", 1000, "-o", folder / "small.csv"),
    }
    figures |= {name: seconds(call, 3) for name, call in processes.items()}
    print("Small work, in CPU seconds")
    print(pd.Series(figures).to_string(float_format="{:.3f}".format), end="\n\n")

    row = trips[:1]
    queries = {
        "predict_proba": (row, lambda frame: model.predict_proba(frame, "mode")),
        "predict": (row, lambda frame: model.predict(frame, "duration")),
        "sample given": (
            row.drop(columns=["mode", "age"]),
            lambda frame: model.sample(given=frame),
        ),
        "impute": (row.assign(length=np.nan), model.impute),
    }
    kinds = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "Arrow": pa.table}
    by_kind = {
        kind: {
            name: 1e3 * seconds(functools.partial(query, convert(frame)), 10, 50)
            for name, (frame, query) in queries.items()
        }
        for kind, convert in kinds.items()
    }
    print(f"A query on one row of {row.shape[1]} columns, in CPU milliseconds")
    print(pd.DataFrame(by_kind).to_string(float_format="{:.3f}".format), end="\n\n", flush=True)


class Workload:
    """A case's tables, files and model. Each is made when a call first needs it, off the clock."""

    def __init__(self, case: Case, epochs: int, folder: Path) -> None:
        self.case, self.epochs, self.folder = case, epochs, folder

    @functools.cached_property
    def trips(self) -> pd.DataFrame:
        return simulate(self.case)

    @functools.cached_property
    def model(self) -> mdcrbm.RBM:
        return mdcrbm.RBM(epochs=self.epochs, threads=1, progress=False).fit(self.trips)

    def file(self, trips: pd.DataFrame, suffix: str = "parquet") -> Path:
        write_table(pa.table(trips), path := self.folder / f"trips.{suffix}")
        return path

    def prepare(self, name: str) -> Call:
        trips = self.trips[: MOST_ROWS.get(name)]
        return CALLS[name](self, trips)

    def ask(self, method: str, /, *arguments: object, **options: object) -> Call:
        return functools.partial(getattr(self.model, method), *arguments, **options)

    def ask_in_batches(self, method: str, *arguments: object) -> Call:
        answer = getattr(self.model.batches(), method)(*arguments)
        return lambda: sum(map(len, answer))

    @property
    def model_file(self) -> Path:
        self.model.save(path := self.folder / "model.safetensors")
        return path

    def run(self, subcommand: str, *arguments: object, suffix: str = "parquet") -> Call:
        return command(subcommand, *arguments, "-o", self.folder / f"out.{suffix}")

    def query(self, subcommand: str, *arguments: object, suffix: str = "parquet") -> Call:
        return self.run(subcommand, self.model_file, *arguments, suffix=suffix)


CALLS: dict[str, Callable[[Workload, pd.DataFrame], Call]] = {
    "fit": lambda w, _: lambda: w.model,
    "partial_fit": lambda w, t: functools.partial(copy.copy(w.model).partial_fit, t),
    "save": lambda w, _: w.ask("save", w.model_file),
    "load": lambda w, _: functools.partial(mdcrbm.load, w.model_file),
    "sample": lambda w, t: w.ask("sample", len(t)),
    "sample given values": lambda w, t: w.ask("sample", len(t), given={"mode": "bike"}),
    "sample given rows": lambda w, t: w.ask("sample", given=t[["purpose", "origin"]]),
    "impute": lambda w, t: w.ask("impute", with_holes(t)),
    "predict_proba": lambda w, t: w.ask("predict_proba", t, "mode"),
    "predict a zone": lambda w, t: w.ask("predict", t, "destination"),
    "predict quantiles": lambda w, t: w.ask("predict", t, "duration", quantiles=[0.1, 0.9]),
    "transform": lambda w, t: w.ask("transform", t),
    "sensitivity": lambda w, t: w.ask("sensitivity", t, "mode", "length"),
    "log_likelihood": lambda w, t: w.ask("log_likelihood", t),
    "log_likelihood pseudo": lambda w, t: w.ask("log_likelihood", t, method="pseudo"),
    "log_likelihood with holes": lambda w, t: w.ask("log_likelihood", with_holes(t)),
    "free_energy": lambda w, t: w.ask("free_energy", t),
    "free_energy with holes": lambda w, t: w.ask("free_energy", with_holes(t)),
    "calibrate": lambda w, _: w.ask("calibrate", {"mode": {"bike": 0.2}, "length": {(0, 5): 0.5}}),
    "latent_units": lambda w, _: w.ask("latent_units"),
    "evaluate": lambda w, t: w.ask("evaluate", t[::5], train=t),
    "batches sample": lambda w, t: w.ask_in_batches("sample", len(t)),
    "batches impute": lambda w, t: w.ask_in_batches("impute", with_holes(t)),
    "batches predict_proba": lambda w, t: w.ask_in_batches("predict_proba", t, "mode"),
    "mdcrbm schema": lambda w, t: w.run("schema", w.file(t, "csv"), suffix="toml"),
    "mdcrbm fit": lambda w, t: w.run("fit", w.file(t), "--epochs", w.epochs, suffix="safetensors"),
    "mdcrbm update": lambda w, t: w.query("update", w.file(t), suffix="safetensors"),
    "mdcrbm sample": lambda w, t: w.query("sample", "-n", len(t), suffix="csv"),
    "mdcrbm sample TABLE": lambda w, t: w.query("sample", w.file(t[["purpose", "origin"]])),
    "mdcrbm impute": lambda w, t: w.query("impute", w.file(with_holes(t))),
    "mdcrbm predict": lambda w, t: w.query("predict", w.file(t), "--target", "mode", "--proba"),
    "mdcrbm report": lambda w, t: w.query("report", w.file(t[::5]), suffix="html"),
    "mdcrbm info": lambda w, _: command("info", w.model_file),
}


def measure(title: str, work: Workload, names: list[str]) -> dict[str, str]:
    figures = {}
    for name in names:
        capped = work.case.rows > MOST_ROWS.get(name, work.case.rows)
        figures[name] = f"{seconds(work.prepare(name)):.3f}{'*' if capped else ' '}"
        print(f"{title}, {name}: {figures[name]}", file=sys.stderr, flush=True)
    return figures


def grow(title: str, suite: Suite, place: Place) -> None:
    figures = {}
    for name, change in {"base": {}, **{k: {k: v} for k, v in suite.larger.items()}}.items():
        sizes = suite.base | change
        figures[name] = {field: f"{size:,}" for field, size in sizes.items()}
        for method, call in suite.calls(place, **sizes):
            figures[name][method] = f"{seconds(call):.3f}"
            print(f"{title}, {name}, {method}: {figures[name][method]}", file=sys.stderr)
    print(f"{title}, in CPU seconds on one thread")
    print(pd.DataFrame(figures).to_string(), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    titles = ["small", *CASES, *SUITES]
    parser.add_argument("--cases", nargs="*", choices=titles, default=titles)
    parser.add_argument("--cpp", type=Path, metavar="PROGRAM", help="bench_many_agents, if built")
    parser.add_argument("--methods", nargs="+", choices=CALLS, default=list(CALLS), metavar="NAME")
    parser.add_argument("--epochs", type=int, default=1, help="of the fits that grow; default: 1")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", mdcrbm.DataWarning)
    names = [name for name in CALLS if name in arguments.methods]
    cases = {title: case for title, case in CASES.items() if title in arguments.cases}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "small" in arguments.cases:
            small_work(folder)
            print(f"mdcrbm demo: {seconds(command('demo', '-o', folder / 'demo.html')):.1f} s\n")
        for title in filter(SUITES.__contains__, arguments.cases):
            grow(title, SUITES[title], Place(folder, arguments.epochs, arguments.cpp))
        figures = {
            title: {field: f"{size:,} " for field, size in case._asdict().items()}
            | measure(title, Workload(case, arguments.epochs, folder), names)
            for title, case in cases.items()
        }
    if figures:
        print(f"CPU seconds on one thread, with epochs={arguments.epochs}")
        print(pd.DataFrame(figures).to_string())
        for name in filter(MOST_ROWS.__contains__, names):
            print(f"* {name}: at most {MOST_ROWS[name]:,} rows")


if __name__ == "__main__":
    main()
