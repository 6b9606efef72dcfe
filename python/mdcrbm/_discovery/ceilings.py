"""Finds labels whose rows stay far below the long tail of a number, as walks do in distance.

The energy gives no state a chance of zero. One walk in 10,000 would be as long as a flight, and
those few would add a fifth to the mean.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .._base.arrays import Floats, sum_by
from .._columns.links import Ceiling
from .._columns.numbers import Numbers
from .draft import Draft
from .formulas import magnitudes

MOST_LABELS = 24
FEWEST_ROWS = 200
HEADROOM = 1.5  # over a label's largest value
MISSED_ROWS = 5  # of a label, that chance would have put above its largest value
FAR_BELOW = 10  # a higher ceiling would mostly thin the tail of the whole column
LEAST_HARM = 0.05  # that one stray among a label's rows would do to its mean
MOST_CEILINGS = 32
MOST_CELLS = 5 * 10**7  # of pairs of columns times rows


def find_ceilings(numbers: Sequence[Draft], labels: Sequence[Draft]) -> list[Ceiling]:
    labels = [draft for draft in labels if draft.variable.states <= MOST_LABELS]
    if not numbers or not labels:
        return []
    found: list[tuple[float, Ceiling]] = []
    most = max(MOST_CELLS // (len(labels) * len(labels[0].states)), 1)
    for number in itertools.islice(sorted(numbers, key=_tail, reverse=True), most):
        found += _of_number(number, labels)
    return [ceiling for _, ceiling in sorted(found, reverse=True)[:MOST_CEILINGS]]


def _tail(number: Draft) -> float:
    """The largest value that can be drawn over a usual one, or 0 if some are negative."""
    variable = number.variable
    assert isinstance(variable, Numbers)
    usual = float(np.median(variable.codec.centres))
    return float(variable.codec.high[-1]) / usual if variable.codec.low[0] >= 0 < usual else 0


def _of_number(number: Draft, labels: Sequence[Draft]) -> Iterator[tuple[float, Ceiling]]:
    variable, values = number.variable, magnitudes(number)
    assert isinstance(variable, Numbers)
    if _tail(number) == 0:
        return
    known = ~np.isnan(values)
    values = values[known].clip(0, variable.codec.high[-1])
    rising = np.sort(values)
    sums_of_last = np.append(0, rising[::-1].cumsum())
    for draft in labels:
        cells, size = draft.states[known] + 1, draft.variable.states + 1
        highest = np.zeros(size)
        np.maximum.at(highest, cells, values)
        counts, sums = np.bincount(cells, minlength=size), sum_by(cells, values, size)
        for cell in (1 + np.flatnonzero((counts >= FEWEST_ROWS)[1:] & (sums[1:] > 0))).tolist():
            top = _rounded_up(HEADROOM * highest[cell])
            if FAR_BELOW * top > rising[-1]:
                continue
            passing, above = len(rising) - np.searchsorted(rising, [highest[cell], top], "right")
            harm = sums_of_last[above] / above / sums[cell]
            if harm >= LEAST_HARM and passing * counts[cell] >= MISSED_ROWS * len(rising):
                yield float(harm), Ceiling(number.name, draft.name, cell - 1, top)


def _rounded_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten, which gives away nobody's own value."""
    steps: Floats = 10.0 ** np.floor(np.log10(value)) * np.array([1, 2, 5, 10])
    return float(f"{steps[np.searchsorted(steps[:-1], value)]:.1g}")
