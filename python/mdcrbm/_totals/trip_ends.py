"""Balances the zones' pulls, so that drawing within rings leaves each zone its share of trips."""

import numpy as np

from .. import _core
from .._columns.geography import changed
from .._model.fitted import Fitted

# Of each round: its part of the rows, and how far it moves. The last ones average out their noise.
ROUNDS = ((0.05, 1.2), (0.1, 1.2), (0.15, 1), (0.3, 0.7), (0.4, 0.5))
PRIOR_ROWS = 10
MOST_STEP = 2.5
MOST_PULL = 1e6
MOST_WORK = 150_000  # a row costs in proportion to the zones, so a large map gets fewer


def balanced(fitted: Fitted, rows_per_zone: int, threads: int) -> Fitted:
    if not any(each.edges for each in fitted.model.geography.separations):
        return fitted
    zones_in_all = len(fitted.model.geography.ids)
    rows = rows_per_zone * min(zones_in_all, MOST_WORK // zones_in_all)
    first = np.cumsum([0, *(variable.states for variable in fitted.free)])
    weights, totals = fitted.engine.shift_pool(np.zeros(first[-1]), threads)
    for number, (part, step) in enumerate(ROUNDS):
        count, columns = max(int(part * rows), 1), []
        drawn = fitted.queries.sample(count, number, threads)[0]
        for zones in fitted.model.geography.columns:
            i = zones.column
            wanted = count * totals[first[i] : first[i + 1]] / weights.sum()
            found = np.bincount(drawn[i], minlength=len(wanted))[: len(wanted)]
            ratio = ((wanted + PRIOR_ROWS) / (found + PRIOR_ROWS)).clip(1 / MOST_STEP, MOST_STEP)
            pull = (zones.pull * ratio**step).clip(MOST_PULL**-2, MOST_PULL)
            columns.append(_core.ZoneColumn(i, zones.places, pull))
        fitted = fitted.but(geography=changed(fitted.model.geography, columns=columns))
    return fitted
