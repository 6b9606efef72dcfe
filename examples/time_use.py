"""An MDCEV model of how people divide their free time.

    python examples/time_use.py time_use.csv

The file is from the American Time Use Survey 2019, and comes with Biogeme's examples (Michel
Bierlaire, EPFL), whose estimates this reproduces.
"""

import math
import sys

import numpy as np
import pandas as pd

import mdcrbm

TERMS = {
    "shopping": ["1", "metro", "male", "age15_40", "spousepr", "employed"],
    "socialising": ["1", "hhsize", "male", "age41_60", "bachigher", "Sunday"],
    "recreation": ["1", "hhsize", "male", "age15_40", "spousepr"],
    "personal": ["age41_60", "bachigher", "white", "Sunday"],
}


def read(path: str) -> pd.DataFrame:
    people = pd.read_csv(path)
    hours = people[["t1", "t2", "t3", "t4"]].set_axis(list(TERMS), axis=1) / 60
    return people.assign(**hours, hours=hours.sum(axis=1))


def declare() -> mdcrbm.MDCEV:
    utilities = {
        good: {f"{good}_{'constant' if term == '1' else term}": term for term in terms}
        for good, terms in TERMS.items()
    }
    return mdcrbm.MDCEV(utilities, budget="hours")


def biogemes_constant(people: pd.DataFrame) -> float:
    """Biogeme leaves log (M - 1)! out of the likelihood of a person with M activities."""
    counts = np.count_nonzero(people[list(TERMS)], axis=1)
    return len(people) * np.average([math.lgamma(m) for m in counts], weights=people["weight"])


def main(path: str) -> None:
    people = read(path)
    model = declare().fit(people, weight="weight")
    print(summary := model.summary())
    print(f"As Biogeme counts it: {summary.log_likelihood - biogemes_constant(people):.3f}\n")
    print("With an hour more:", model.scenario(people, {"hours": "hours + 1"}), "", sep="\n")
    print(model.sample(given=people.drop(columns=list(TERMS)), seed=1)[list(TERMS)].head().round(2))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
