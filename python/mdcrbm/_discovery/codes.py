"""Numbers such as -9 and 9999 that stand for "not asked" or "refused" among magnitudes."""

import numpy as np

from .._base.arrays import Flags, Floats, Indices

NEGATIVE_CODES = [*range(-9, 0), -77, -88, -97, -98, -99, -999, -9999]
LARGE_CODES = [10**digits - less for digits in range(2, 10) for less in (1, 2, 3)]
CODE_GAP = 2  # times the largest magnitude
STEEPEST = 4  # the ratio of the counts of two neighbours in a smooth histogram


def find_codes(numbers: Floats) -> list[int]:
    """Among the cells of a column."""
    numbers = numbers[~np.isnan(numbers)]
    if not np.isin(numbers, [*NEGATIVE_CODES, *LARGE_CODES]).any():
        return []
    values, counts = np.unique(numbers, return_counts=True)
    return [int(code) for code in values[are_codes(values, counts)]]


def are_codes(values: Floats, counts: Indices) -> Flags:
    """Of the usual codes, those that stand apart from the other distinct values."""
    suspect = np.isin(values, [*NEGATIVE_CODES, *LARGE_CODES])
    if suspect.all() or not suspect.any():
        return np.zeros(len(values), bool)
    low, high = values[~suspect].min(), values[~suspect].max()
    floor = CODE_GAP * min(low, -10) if low < 0 else _lowest_in_run(values, counts)
    apart: Flags = (values < floor) | (values > max(CODE_GAP * high, 0))
    return suspect & apart


def _lowest_in_run(values: Floats, counts: Indices) -> int:
    """Where the histogram ends, if it runs on through zero as that of a delay does, or else 0."""
    near = np.abs(values) < 10
    count = dict(zip(values[near].tolist(), counts[near].tolist(), strict=True))
    beside = [count.get(0, 0), count.get(1, 0)]
    if not 0 < min(beside) <= STEEPEST * count.get(-1, 0) <= STEEPEST**2 * max(beside):
        return 0
    lowest = -1
    while lowest - 1 in count:
        lowest -= 1
    # A lone -1 is the commonest code of all. In a long tail, a value may be absent by chance.
    return 0 if lowest == -1 else lowest if lowest > -6 else -9
