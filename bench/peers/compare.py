"""Run mdcrbm and its peers on the same tables and one core, and print fidelity and speed.

Each program does the tasks that it can. In a table of your own, no cell may be empty, labels must
be text, and the column to predict comes first.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
sys.path.append(str(Path(__file__).parent.parent))

import numpy as np
import pandas as pd

import scoring
import tables
from programs import LEVELS, PROGRAMS
from tasks import Results, perform

PREDICTED_ROWS = 20_000


def score(
    results: Results, train: pd.DataFrame, test: pd.DataFrame, group: str | None
) -> dict[str, float]:
    answers, scores = results.answers, {}
    if "sample" in answers:
        found = scoring.score(train, test, answers["sample"], group=group)
        scores["detection"] = scoring.detection(test, answers["sample"], group)
        scores |= {name: found[name] for name in ("tv2", "closer", "copies", "tails", "impossible")}
    if "predict_proba" in answers:
        scores["log-loss"] = scoring.log_loss(test, test.columns[0], answers["predict_proba"])
    # Rows are completed from one half of the test groups, and compared with the other half.
    half = scoring.group_numbers(test, group) % 2 == 0
    for task in ("sample_given", "impute"):
        if task in answers:
            made = answers[task].assign(
                **({group: test[group].to_numpy()[: len(answers[task])]} if group else {})
            )
            real = test[: len(made)][~half[: len(made)]]
            scores[f"detection, {task}"] = scoring.detection(real, made[half[: len(made)]], group)
    return scores | {f"speed, {task}": speed for task, speed in results.speeds.items()}


def column_losses(program: Any, test: pd.DataFrame) -> dict[str, float]:
    """Of each column given all others. The CRPS of a number is twice its mean pinball loss."""
    losses, test = {}, test[:PREDICTED_ROWS]
    for name, column in test.items():
        answer = program.distribution(test, name)
        if pd.api.types.is_numeric_dtype(column):
            errors = column.to_numpy()[:, None] - np.sort(answer.to_numpy(float))
            losses[f"CRPS, {name}"] = 2 * (errors * (np.array(LEVELS) - (errors < 0))).mean()
        else:
            losses[f"log-loss, {name}"] = scoring.log_loss(test, name, answer)
    return losses


def run_tabular_argn(
    python: str, train: pd.DataFrame, test: pd.DataFrame, group: str | None
) -> Results:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.to_parquet(folder / "train.parquet")
        test.to_parquet(folder / "test.parquet")
        script = Path(__file__).with_name("tabular_argn.py")
        subprocess.run([python, script, folder, group or ""], stdout=sys.stderr, check=True)
        speeds = json.loads((folder / "speeds.json").read_text())
        return Results(
            speeds, {t: pd.read_parquet(folder / f"{t}.parquet") for t in speeds if t != "fit"}
        )


def compare(
    train: pd.DataFrame, test: pd.DataFrame, group: str | None, arguments: argparse.Namespace
) -> pd.DataFrame:
    columns = {}
    for name in ["mdcrbm", *arguments.peers]:
        seeds = range(arguments.seeds if name == "mdcrbm" else 1)
        runs = []
        for seed in seeds:
            program = PROGRAMS[name](seed)
            runs.append(score(perform(program, train, test, group), train, test, group))
            if arguments.columns and hasattr(program, "distribution"):
                runs[-1] |= column_losses(program, test.drop(columns=group or []))
        columns[name] = pd.DataFrame(runs).mean()
    if arguments.argn:
        columns["TabularARGN"] = score(
            run_tabular_argn(arguments.argn, train, test, group), train, test, group
        )
    columns["floor"] = scoring.floors(train, test, group=group) | {
        "detection": scoring.detection(test, train, group)
    }
    return pd.DataFrame(columns).loc[columns["mdcrbm"].index]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=tables.NAMES)
    parser.add_argument("--own", nargs=2, metavar=("TRAIN", "TEST"), help="your own Parquet files")
    parser.add_argument("--group", help="their column of households")
    parser.add_argument(
        "--peers", nargs="*", choices=list(PROGRAMS)[1:], default=list(PROGRAMS)[1:]
    )
    parser.add_argument("--argn", metavar="PYTHON", help="an interpreter with mostlyai-engine")
    parser.add_argument("--columns", action="store_true", help="also predict each column; slow")
    parser.add_argument("--seeds", type=int, default=3, help="of mdcrbm; a peer runs once")
    arguments = parser.parse_args()
    for name in ["your table"] if arguments.own else arguments.tables:
        data = (
            (*map(pd.read_parquet, arguments.own), arguments.group)
            if arguments.own
            else tables.load(name)
        )
        result = compare(*data, arguments)
        print(f"{name}: the speed of fit is in seconds, and the others are in rows per second")
        print(
            result.to_string(
                na_rep="", float_format=lambda x: f"{x:,.0f}" if x > 100 else f"{x:.4g}"
            ),
            flush=True,
        )


if __name__ == "__main__":
    main()
