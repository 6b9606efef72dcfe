"""A panel mixed logit, from a table with a row per alternative.

    python examples/electricity.py electricity.csv

361 people each chose up to 12 times among four suppliers. The survey is Kenneth Train's, and the
file comes with xlogit.
"""

import sys

import mdcrbm

# Price, contract length, a local or a well-known company, and time-of-day or seasonal rates.
ATTRIBUTES = ["pf", "cl", "loc", "wk", "tod", "seas"]


def declare() -> mdcrbm.ChoiceModel:
    return mdcrbm.ChoiceModel(
        "choice",
        {name: name for name in ATTRIBUTES},
        case="chid",
        alternative="alt",
        random=dict.fromkeys(ATTRIBUTES, "normal"),
        draws=600,
    )


def main(path: str) -> None:
    model = declare().fit(path, group="id")
    print(model.summary(), end="\n\n")
    print(model.elasticities(path, "pf[1]").round(3))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
