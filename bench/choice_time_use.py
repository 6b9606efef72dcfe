"""MDCEV beside the RBM, on held-out people of the time-use survey.

    python bench/choice_time_use.py

Each model is told a person's traits and their total free time, and nothing of how it is divided.
Five folds of people are held out in turn, and every score is weighted. The second MDCEV model has
each trait that the RBM has in each utility.
"""

import runpy
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import wasserstein_distance

import mdcrbm
from tables import folder

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "time_use.py"))
GOODS = list(EXAMPLE["TERMS"])
TRAITS = sorted({term for terms in EXAMPLE["TERMS"].values() for term in terms} - {"1"})
FOLDS, DRAWS = 5, 50


def full_mdcev() -> mdcrbm.MDCEV:
    terms = ["1", *TRAITS, "log(minutes)"]
    utilities = {good: {f"{good} {term}": term for term in terms} for good in GOODS[:-1]}
    return mdcrbm.MDCEV(utilities | {GOODS[-1]: {}}, budget="minutes")


def drawn(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """As people x draws x goods."""
    model.fit(train, weight="weight")
    given = test[[*TRAITS, "minutes"]].iloc[np.arange(len(test)).repeat(DRAWS)]
    return model.sample(given=given, seed=1)[GOODS].to_numpy(float).reshape(len(test), DRAWS, -1)


def scores(people: pd.DataFrame, draws: np.ndarray) -> dict[str, float]:
    real, weights = people[GOODS].to_numpy(float), people["weight"].to_numpy()

    def mean(values: np.ndarray) -> float:
        return float(np.average(values, axis=0, weights=weights).mean())

    def lengths_gap(good: int) -> float:
        ours, theirs = draws[..., good].ravel(), real[:, good]
        return wasserstein_distance(
            ours[ours > 0], theirs[theirs > 0], weights.repeat(DRAWS)[ours > 0], weights[theirs > 0]
        )

    chances = (np.count_nonzero(draws, axis=1) + 0.5) / (DRAWS + 1)
    spread = np.abs(draws - np.roll(draws, 1, axis=1)).mean(axis=1)
    rate_gaps = np.average((draws > 0).mean(axis=1) - (real > 0), axis=0, weights=weights)
    return {
        "takes part: log-loss": mean(-np.log(np.where(real > 0, chances, 1 - chances))),
        "takes part: gap in rate, points": 100 * np.abs(rate_gaps).mean(),
        "minutes: CRPS": mean(np.abs(draws - real[:, None]).mean(axis=1) - spread / 2),
        "minutes: RMSE of the mean": np.sqrt(mean((draws.mean(axis=1) - real) ** 2)),
        "minutes of those who do: Wasserstein": np.mean(list(map(lengths_gap, range(len(GOODS))))),
        "days that miss the budget, %": 100
        * mean(np.abs(draws.sum(axis=2) - real.sum(axis=1)[:, None]) > 1),
    }


def main() -> None:
    people = EXAMPLE["read"](folder() / "choice" / "time_use.csv")
    people[GOODS] = (60 * people[GOODS]).round().astype(int)
    people = people[[*TRAITS, *GOODS, "weight"]].assign(minutes=people[GOODS].sum(axis=1))
    fold = np.random.default_rng(0).permutation(len(people)) % FOLDS
    models = {
        "MDCEV": EXAMPLE["declare"]().set_params(budget="minutes"),
        "MDCEV, all traits": full_mdcev(),
        "RBM": mdcrbm.RBM(schema={"hhsize": "real"}, seed=0, progress=False),
    }
    results = {}
    for name, model in models.items():
        draws, started = np.empty((len(people), DRAWS, len(GOODS))), time.process_time()
        for held in (fold == k for k in range(FOLDS)):
            draws[held] = drawn(model, people[~held], people[held])
        seconds = (time.process_time() - started) / FOLDS
        results[name] = scores(people, draws) | {"CPU seconds a fold": seconds}
    print(pd.DataFrame(results).round(3).to_string())


if __name__ == "__main__":
    main()
