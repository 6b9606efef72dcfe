"""Score the default model on the real tables, as means over seeds."""

import argparse
import functools
import runpy
from collections.abc import Callable

import pandas as pd

import mdcrbm
import tables

Detect = Callable[[pd.DataFrame], float]


def conditional_scores(model: mdcrbm.RBM, train: pd.DataFrame, detect: Detect) -> dict[str, float]:
    """The given values are redrawn from the training rows."""
    rows = train.sample(len(train), replace=True, random_state=0, ignore_index=True)
    cases = {"two columns": list(train.columns[:2]), "the origin": ["origin"]}
    return {
        f"detection, given {case}": detect(model.sample(given=rows[names], seed=0))
        for case, names in cases.items()
        if names[0] in train
    }


def noise_scores(
    model: mdcrbm.RBM, train: pd.DataFrame, test: pd.DataFrame, detection: Callable[..., float]
) -> dict[str, float]:
    """What the sampling noise of so many training rows gives away by itself."""
    seen, unseen = (model.sample(len(rows), seed=100 + i) for i, rows in enumerate((train, test)))
    refitted = mdcrbm.RBM().fit(seen).sample(len(test), seed=0)
    redrawn = train[list(seen)].sample(len(test), replace=True, random_state=0)
    return {
        "detection, of a known truth": detection(unseen, refitted, list(seen)),
        "detection, of one redrawn column": max(detection(test, redrawn, [c]) for c in seen),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorecard", help="a Python file that defines score, floors and log_loss")
    parser.add_argument("--tables", nargs="+", default=tables.NAMES)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    scorecard = runpy.run_path(arguments.scorecard)

    results = {}
    for name in arguments.tables:
        train, test, group = tables.load(name)
        runs = []
        for seed in range(arguments.seeds):
            model = mdcrbm.RBM(seed=seed).fit(train, group=group)
            scores = scorecard["score"](train, test, model.sample(len(train), seed=seed))
            probabilities = model.predict_proba(test, train.columns[0], unseen="missing")
            scores["log-loss"] = scorecard["log_loss"](test, probabilities)
            names = list(train.columns.drop(group or []))
            detect = functools.partial(scorecard["detection"], test, columns=names)
            scores |= conditional_scores(model, train, detect)
            runs.append(scores | noise_scores(model, train, test, scorecard["detection"]))
        results[name, "mdcrbm"] = pd.DataFrame(runs).mean()
        results[name, "floor"] = pd.Series(scorecard["floors"](train, test))
    print(pd.DataFrame(results).round(4).to_string())


if __name__ == "__main__":
    main()
