"""Log-loss with other columns absent, beside that of very long chains on the same model."""

import argparse

import numpy as np
import pandas as pd

import mdcrbm
import tables
from mdcrbm import _core
from mdcrbm._frames.frame import Frame
from mdcrbm._queries.given import encode

BURN_IN = 200


def long_chains(
    model: mdcrbm.RBM, query: pd.DataFrame, target: str, sweeps: int, chains: int = 8
) -> np.ndarray:
    """Collapsed Gibbs sampling, a column at a time, from starts that owe nothing to the pool."""
    fitted = model._fitted
    cells = encode(fitted, Frame.of(query), lenient=False, threads=1)
    states, leans = (np.tile(array, chains) for array in cells[:2])
    engine = fitted.engine
    unknown = [i for name, i in fitted.index.items() if name not in query]
    rng = np.random.default_rng(0)
    for i in unknown:
        states[i] = rng.integers(0, fitted.variables[i].states, states.shape[1])
    total = np.zeros(1)
    for sweep in range(-BURN_IN, sweeps):
        for i in unknown:
            states[i] = _core.UNKNOWN
            step = (sweep + BURN_IN) * len(states) + i
            states = engine.complete(states, leans, 0, None, step, 0)
        if sweep >= 0:
            total = total + engine.probabilities(states, leans, fitted.index[target], 0)
    return total.reshape(chains, len(query), -1).mean(axis=0) / sweeps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", default="london")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--sweeps", type=int, default=400)
    arguments = parser.parse_args()
    train, test, group = tables.load(arguments.table)
    model = mdcrbm.RBM(links=False).fit(train, group=group)
    target, *others = model.schema
    test = test.sample(arguments.rows, random_state=0)

    rng = np.random.default_rng(0)
    # The last columns are numbers that depend strongly on the mode, and the hardest to do without.
    choices = [others[-count:] for count in (1, 3, 6)]
    choices += [rng.choice(others, count, replace=False).tolist() for count in (1, 3, 6)]
    for absent in choices:
        query = test[others].drop(columns=absent)
        ours = model.predict_proba(query, target)
        chosen = np.arange(len(test)), ours.columns.get_indexer(test[target])
        reference = long_chains(model, query, target, arguments.sweeps)
        found, expected = (-np.log(p[chosen]).mean() for p in (ours.to_numpy(), reference))
        print(f"{found:.4f}  long chains {expected:.4f}  {found - expected:+.4f}  without {absent}")


if __name__ == "__main__":
    main()
