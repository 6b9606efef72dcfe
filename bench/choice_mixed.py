"""Time the electricity panel mixed logit against xlogit and jaxlogit, on one core.

    python bench/choice_mixed.py

All three get the same 600 draws for each person, and all give standard errors. Times are CPU
seconds, without imports. jaxlogit's include compilation, and it is left out if it is absent.
"""

import importlib.util
import os
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import xlogit
from threadpoolctl import threadpool_limits

from mdcrbm._choice import draws
from mdcrbm._frames.frame import Frame
from mdcrbm._frames.keys import hash_text
from tables import folder

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "electricity.py"))
NAMES = EXAMPLE["ATTRIBUTES"]


def timed(fit: Callable[[], float]) -> tuple[float, float]:
    started = time.process_time()
    log_likelihood = fit()
    return time.process_time() - started, log_likelihood


def arguments(rows: pd.DataFrame) -> dict[str, Any]:
    columns = {"X": rows[NAMES], "y": rows["choice"], "alts": rows["alt"], "ids": rows["chid"]}
    return columns | {"varnames": NAMES, "randvars": dict.fromkeys(NAMES, "n")}


def fit_xlogit(rows: pd.DataFrame, normals: np.ndarray) -> float:
    model = xlogit.MixedLogit()
    with mock.patch.object(model, "_generate_draws", return_value=normals):
        model.fit(**arguments(rows), panels=rows["id"], n_draws=normals.shape[2], verbose=0)
    return float(model.loglikelihood)


def jaxlogit_fitter(rows: pd.DataFrame, normals: np.ndarray) -> Callable[[], float]:
    import jax
    from jaxlogit import mixed_logit

    jax.config.update("jax_enable_x64", True)

    def fit() -> float:
        model = mixed_logit.MixedLogit()
        config = mixed_logit.ConfigData(panels=rows["id"], n_draws=normals.shape[2])
        with mock.patch.object(mixed_logit, "generate_draws", return_value=normals):
            model.fit(**arguments(rows), config=config, verbose=0)
        return float(model.loglikelihood)

    return fit


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rows = pd.read_csv(folder() / "choice" / "electricity.csv")
    model = EXAMPLE["declare"]().set_params(threads=1).fit(rows, group="id")
    keys = hash_text(Frame(rows.drop_duplicates("id")).column("id"))
    normals = draws.for_groups(model._fitted.design, len(keys))[keys.argsort().argsort()]
    fitters = {
        "mdcrbm": lambda: model.fit(rows, group="id").summary().log_likelihood,
        "xlogit": lambda: fit_xlogit(rows, normals),
    }
    if importlib.util.find_spec("jaxlogit"):
        fitters["jaxlogit"] = jaxlogit_fitter(rows, normals)
    with threadpool_limits(1):
        results = {name: timed(fit) for name, fit in fitters.items()}
    for name, (seconds, log_likelihood) in results.items():
        ratio = seconds / results["mdcrbm"][0]
        print(f"{name:10}{seconds:8.2f} s{ratio:7.1f} times{log_likelihood:12.3f}")


if __name__ == "__main__":
    main()
