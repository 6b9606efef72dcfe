"""A nested and a mixed logit on the Swissmetro survey, each tested against the plain logit.

    python examples/swissmetro_nested_mixed.py swissmetro.dat

The file comes with Biogeme (Michel Bierlaire, EPFL), whose estimates this reproduces.
"""

import sys

from swissmetro import declare, read

NESTED = {"nests": {"existing": ["train", "car"]}}
MIXED = {"random": {"time": "normal"}}


def main(path: str) -> None:
    trips = read(path)
    plain = declare().fit(trips)
    for settings in (NESTED, MIXED):
        model = declare().set_params(**settings).fit(trips)
        print(model.summary(scale=60), model.likelihood_ratio(plain), sep="\n")

        faster = model.scenario(trips, {"TRAIN_TT": "TRAIN_TT * 0.8"})
        gain, low, high = faster.consumer_surplus(scale=100)
        print(f"Trains 20% faster are worth {gain:.2f} francs a trip ({low:.2f} to {high:.2f}).\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
