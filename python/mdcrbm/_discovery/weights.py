"""Finds the survey weights that were not given as `weight`."""

from collections.abc import Iterable

import numpy as np

from .._columns import names
from .profile import Profile, glance

FEWEST_VALUES = 5
# Correlations of the logarithms: of a household's weight with a trip's, and of a rescaled copy.
RELATED, COPIED = 0.9, 0.995


def spare_weights(columns: Iterable[Profile], given: Profile | None) -> dict[Profile, str]:
    """With the reason for each."""
    columns = [c for c in columns if not c.is_text and np.nanmin(c.numbers, initial=0) >= 0]
    found = {
        column: "looks like a survey weight (to use it, give it as weight= or --weight)"
        for column in columns
        if column.is_named(names.WEIGHT) and not column.is_named(names.MASS)
    }
    if weight := given or next(iter(found), None):
        for column in columns:
            if column not in found and _follows(column, weight):
                found[column] = f"goes with the weight {weight.name!r}, like a copy of it"
    return found


def _follows(column: Profile, weight: Profile) -> bool:
    rows = glance(len(column.cells), 5000)
    pair = np.array([np.append(c.numbers, 0)[c.cells[rows]] for c in (column, weight)])
    logs = np.log(pair[:, (pair > 0).all(axis=0)])
    if logs.shape[1] < 4 * FEWEST_VALUES or not np.ptp(logs, axis=1).all():
        return False
    if min(len(np.unique(each)) for each in logs) < FEWEST_VALUES:
        # So few values are a stratum that sets the weight, unless they are the weight's own.
        return bool(np.ptp(logs[0] - logs[1]) < 1e-9 and not column.is_whole)
    could_measure = column.is_whole or column.is_named(names.MAGNITUDE)
    return bool(np.corrcoef(logs)[0, 1] > (COPIED if could_measure else RELATED))
