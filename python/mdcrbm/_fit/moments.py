"""Two-way statistics that modellers check first, for calibration to keep.

They are the mean of each number by each common label, such as duration by mode, and the share of
trips that end in the zone where they began. Each has mean 0 and variance 1 in the data.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices, sum_by
from .._columns.joint import Joint
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.variable import States
from .dataset import Dataset

type Scores = NDArray[np.float32]

MOST_LABELS = 16
MOST_MODES = 24  # labels of a column by which means are kept
FEWEST_ROWS = 200
MOST_PAIRS = 200
BANDS = 5
LEAST_SHARE = 0.005
MOST_ROWS = 200_000


class Moment(NamedTuple):
    column: int
    scores: Floats | int  # by state, or the column with which to agree
    where: tuple[int, tuple[int, ...]] | None = None  # a column and its states that score at all
    mean: float = 0
    spread: float = 1


def given_members(
    moments: list[Moment], engine: _core.Engine, data: Dataset, threads: int
) -> Scores:
    """Moments x members. Given a member, the columns are independent."""
    labels = list(dict.fromkeys(moment.where for moment in moments if moment.where))
    marks = [(i, np.isin(np.arange(data.variables[i].states), own)) for i, own in labels]
    sums = engine.expect([*(moment[:2] for moment in moments), *marks], threads)
    chances = dict(zip(labels, sums[len(moments) :], strict=True))
    for moment, row in zip(moments, sums, strict=False):
        row -= np.float32(moment.mean)
        row *= (chances[moment.where] if moment.where else 1) / np.float32(moment.spread)
    return sums[: len(moments)]


def _of_share(column: int, scores: Floats | int, share: float) -> Moment:
    return Moment(column, scores, None, share, np.sqrt(share - share**2))


def list_shares(data: Dataset, completed: States) -> list[Moment]:
    """Of each label where they are few, and of each fifth of a number.

    They must not give way while the two-way moments are met.
    """
    listed = []
    for i, totals in enumerate(data.totals(completed, data.weights)):
        variable, shares, band = data.variables[i], totals / totals.sum(), np.arange(len(totals))
        if isinstance(variable, Numbers) and len(shares) > MOST_LABELS:
            order = variable.codec.centres.argsort()
            band[order] = BANDS * (np.cumsum(shares[order]) - shares[order] / 2)
        elif len(shares) > MOST_LABELS:
            continue
        for label, share in enumerate(sum_by(band, shares)):
            if LEAST_SHARE < share < 1 - LEAST_SHARE:
                listed.append(_of_share(i, 1.0 * (band == label), share))
    return listed[:MOST_PAIRS]


def list_moments(data: Dataset, completed: States) -> list[Moment]:
    step = -(-data.rows // MOST_ROWS)
    states, weights = completed[:, ::step], data.weights[::step] / data.weights[::step].sum()
    numbers = {
        i: v for i, v in enumerate(data.variables) if isinstance(v, Numbers) and not v.codec.period
    }
    moments = []
    separated = {zones.column for zones in data.geography.columns if data.geography.separations}
    for i, j in (pair for pair in data.label_pairs if not separated.issuperset(pair)):
        same = states[i] == states[j]
        if min(same.sum(), (~same).sum()) >= FEWEST_ROWS:
            moments.append(_of_share(i, j, weights[same].sum()))

    pairs = itertools.product(_common_labels(data), numbers)
    for (i, classes), j in itertools.islice(pairs, MOST_PAIRS):
        size, own = numbers[j].states, classes[states[i]]
        shares = sum_by(own * size + states[j], weights, int(classes.max() + 1) * size)
        for label in np.flatnonzero(np.bincount(own) >= FEWEST_ROWS):
            if (scores := _standardised(numbers[j], shares.reshape(-1, size)[label])) is not None:
                moments.append(Moment(j, scores, (i, tuple(np.flatnonzero(classes == label)))))
    return moments


def _common_labels(data: Dataset) -> Iterator[tuple[int, Indices]]:
    """Each column of few labels, tied or not, as a free column and the label in each state."""
    for i, variable in enumerate(data.variables):
        alone = [(variable, np.arange(variable.states))]
        for member, entries in variable.members if isinstance(variable, Joint) else alone:
            classes = np.unique(entries, return_inverse=True)[1]
            if isinstance(member, Labels) and 0 < classes.max() < MOST_MODES:
                yield i, classes


def _standardised(variable: Numbers, shares: Floats) -> Floats | None:
    """Codes score nothing. The outermost bins are held near the others, as they may be absurd."""
    values = variable.codec.centres
    if len(values) > MOST_LABELS:
        low, high = np.sort(values)[[1, -2]]
        values = values.clip(low - (high - low), high + (high - low))
    shares = shares[: len(values)]
    if len(np.unique(values[shares > 0])) < 2:
        return None
    values = values - (shares * values).sum() / shares.sum()
    scores = values / np.sqrt((shares * values**2).sum())
    return np.append(scores, np.zeros(len(variable.codec.codes)))
