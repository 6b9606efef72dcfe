"""Fit surveys as they come, and compare samples with what modellers check first."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mdcrbm
import scoring
import tables


def sao_paulo() -> None:
    path = tables.folder() / "surveys" / "saopaulo_1997.csv.gz"
    real = pd.read_csv(path)
    drawn = mdcrbm.RBM().fit(path, weight="weight", group="household_id").sample(10**6, seed=0)
    within = np.average(real["origin_zone"] == real["dest_zone"], weights=real["weight"])
    same = (drawn["origin_zone"] == drawn["dest_zone"]).mean()
    print(f"São Paulo, trips within one zone: {same:.1%} against {within:.1%}")
    totals = real.groupby("mode")["weight"].sum()
    means = (real["duration_min"] * real["weight"]).groupby(real["mode"]).sum() / totals
    errors = {
        "rows": real["mode"].value_counts(),
        "share, points": 100 * (drawn["mode"].value_counts(normalize=True) - totals / totals.sum()),
        "mean duration, %": 100 * (drawn.groupby("mode")["duration_min"].mean() / means - 1),
    }
    print(pd.DataFrame(errors).sort_values("rows").round(2).to_string())


def nhts() -> None:
    real = pd.read_csv(tables.folder() / "surveys" / "nhts_2022.csv.gz", dtype=str)
    seen = pd.factorize(real["houseid"])[0] % 2 == 0
    with tempfile.TemporaryDirectory() as folder:
        real[seen].to_csv(Path(folder) / "half.csv", index=False)
        drawn = mdcrbm.RBM().fit(Path(folder) / "half.csv").sample(seen.sum(), seed=0)
    times = drawn.select_dtypes("datetime").columns
    real = real[drawn.columns].astype(drawn.dtypes.replace({np.dtype(int): float}))
    real, drawn = (table.astype(dict.fromkeys(times, "int64")) for table in (real, drawn))
    train, test = real[seen], real[~seen]
    print(
        f"NHTS, {drawn.shape[1]} columns: closer {scoring.closer(train, test, drawn):.3f}, copies "
        f"{scoring.copies(train, drawn):.4f}, detection {scoring.detection(test, drawn):.2f}"
    )


def main() -> None:
    warnings.simplefilter("ignore", mdcrbm.DataWarning)
    sao_paulo()
    nhts()


if __name__ == "__main__":
    main()
