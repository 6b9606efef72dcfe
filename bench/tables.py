"""The real tables that the benchmarks run on, found through MDCRBM_DATA."""

import os
import sys
from pathlib import Path

import pandas as pd

NAMES = ["london", "montreal", "taxi", "saopaulo", "nhts", "lpmc"]


def folder() -> Path:
    if "MDCRBM_DATA" not in os.environ:
        sys.exit("Set MDCRBM_DATA to the folder of real data. See docs/benchmarks.md.")
    return Path(os.environ["MDCRBM_DATA"])


def path_of(name: str, part: str) -> Path:
    return folder() / "tables" / f"{name}_{part}.parquet"


def load(name: str) -> tuple[pd.DataFrame, pd.DataFrame, str | None]:
    """The training rows, the test rows, and the name of the group column."""
    train, test = (pd.read_parquet(path_of(name, part)) for part in ("train", "test"))
    return train, test, "household" if "household" in train else None
