"""Whether synthetic rows are copies of the training rows, or lie suspiciously near them.

Test rows from another year or place would make any model look like a copier. So each floor also
rests on how training rows of different groups resemble each other.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import Indices
from . import metrics
from .samples import FEWEST_TEST_GROUPS, Rows, Samples
from .sampling_error import MARGIN
from .units import LabelColumn

COMPARISONS = 1_000_000_000  # of cells, in one search for nearest rows
PROBES = (1000, 4000)
FINE_BANDS = 100
MOST_CONTROLS = 0.25  # of the training rows


class Copying(NamedTuple):
    check: str
    value: float
    floor: float
    margin: float | None


def check_copying(samples: Samples) -> list[Copying]:
    recall = samples.model.fitted.notes.mixing.get("recall")
    checks = [] if recall is None else [Copying("recall", recall, 0.0, None)]
    # With one column, every label is a copy.
    if (train := samples.train) is None or len(samples.columns) < 2:
        return checks
    if train.design.group_count < FEWEST_TEST_GROUPS:
        return [_copies(samples, train), *checks]
    return [_copies(samples, train), _closer(samples, train), *checks]


def _copies(samples: Samples, train: Rows) -> Copying:
    real, parts = samples.real, (train.values, samples.real.values, samples.synthetic)
    kinds, size = metrics.identify([np.concatenate([p[n] for p in parts]) for n in samples.columns])
    trained, tested, made = np.split(kinds, [train.size, train.size + real.size])
    groups = train.design.tally(trained, size).groups
    floors = [train.design.mean(groups[trained] > 1)]
    # The model draws only labels that it saw, so only such test rows are a fair comparison.
    familiar = np.ones(real.size, bool)
    for name, column in samples.columns.items():
        if isinstance(column, LabelColumn):
            familiar &= real.values[name] != len(column.labels)
    if familiar.any():
        floors.append(real.design.take(familiar).mean(groups[tested[familiar]] > 0))
    (floor, error), copied = max(floors), groups[made] > 0
    margin = MARGIN * math.sqrt(error**2 + copied.var() / len(copied))
    return Copying("copies", float(copied.mean()), floor, margin)


def _closer(samples: Samples, train: Rows) -> Copying:
    rng, test = samples.rng(), samples.test

    def by_group(rows: Rows) -> Indices:
        """Shuffled, with each group in one piece. More households would make a part nearer."""
        groups = rows.design.groups
        return np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")

    work = min(train.size, test.size) * len(samples.columns)
    probes = min(int(np.clip(COMPARISONS / work, *PROBES)), len(samples.drawn))
    order, groups = by_group(train), train.design.groups
    controls = order[: min(probes, int(MOST_CONTROLS * train.size))]
    spared = int(groups[order][-1])  # so that some rows are left
    is_other = groups[controls] != spared
    controls = controls[is_other]
    rest = order[~np.isin(groups[order], groups[controls])]
    size = min(len(rest), test.size)
    trained, tested = np.append(controls, rest[:size]), by_group(test)[:size]

    codes = []
    for name, column in samples.columns.items():
        real = np.append(train.values[name][trained], test.values[name][tested])
        bands, drawn = column.bands(real, FINE_BANDS), samples.synthetic[name][:probes]
        found = bands.of(np.append(drawn, real))
        # Where samples have no empty cell, those of the controls must match nothing either.
        own = found[probes : probes + len(controls)]
        own += (own == bands.empty) & ~np.isnan(drawn).any()
        codes.append(found)
    ends = np.cumsum([probes, len(controls), size])
    made, control, near, far = np.split(np.array(codes), ends, axis=1)
    floor, error = train.design.take(controls).mean(metrics.closer(control, near, far))
    value = metrics.closer(made, near, far)
    margin = MARGIN * math.sqrt(error**2 + value.var() / probes)
    return Copying("closer", float(value.mean()), floor, margin)
