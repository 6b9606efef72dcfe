"""Whether whole numbers are magnitudes or codes, by the shape of their histogram.

A magnitude's histogram is smooth but for heaps on round numbers, and thins out in a tail. Among
codes, such as zones, a value says nothing of its neighbour, and the last are as common as any.
"""

from functools import cached_property

import numpy as np

from .._base.arrays import Floats, Indices

OLDEST = 120  # ages are the commonest magnitude that has little tail
FEWEST_IN_TAIL = 12
FEWEST_CLIFFS = 5
LONG = 10**7


class Histogram:
    def __init__(self, values: Floats, counts: Indices) -> None:
        """Distinct values in order, and how many respondents report each."""
        self.values, self.counts = values, counts.astype(float)

    @property
    def is_gapless(self) -> bool:
        return bool(self.values[-1] - self.values[0] + 1 == len(self.values))

    @cached_property
    def is_heaped(self) -> bool:
        """Zero is left aside, since it is common for reasons of its own."""
        counts = self.counts * (self.values != 0)
        is_round = self.values % 5 == 0
        others = counts.sum() - counts[~is_round].max(initial=0)
        typical = np.sqrt(counts)  # so that one large zone decides nothing
        return bool(
            counts[is_round].sum() > 0.35 * others
            and typical[is_round].sum() > 0.25 * typical.sum()
        )

    @cached_property
    def has_tail(self) -> bool:
        """Whether the top quarter of the values is seldom repeated."""
        repeats = self.counts - 1
        return bool(repeats[-(len(repeats) // 4 or 1) :].sum() <= 0.06 * repeats.sum())

    @cached_property
    def thins_out(self) -> bool:
        """Whether the gaps between values grow with the values, as those between prices do."""
        gaps = np.log(np.diff(self.values))
        return bool(gaps.std() > 0 and np.corrcoef(gaps, np.arange(len(gaps)))[0, 1] > 0.5)

    @cached_property
    def is_lumpy(self) -> bool:
        """Whether neighbours differ in frequency by much, and by more than chance."""
        values, counts = self.values, self.counts.copy()
        counts[counts.argmax()] = np.median(counts)  # a spike, such as 0
        gaps = np.diff(values)
        step = np.gcd.reduce(gaps.clip(max=2**53).astype(np.int64))
        cliffs = (gaps > 3 * step) & (np.minimum(counts[:-1], counts[1:]) > 4)
        if cliffs.sum() >= FEWEST_CLIFFS:  # as between 112 and 201, where districts have hundreds
            return True
        beside = counts[:-1] * counts[1:] @ (gaps == step)
        same = counts @ (counts - 1)
        excess = (same - beside) / counts.sum()  # which is 0 where counts are Poisson
        limit = 0.9 if values[-1] > OLDEST else 0.7
        return bool(beside < limit * same and excess > 0.3 + 6 / np.sqrt(len(values)))

    @cached_property
    def is_flat(self) -> bool:
        """Whether the distinct values are spread evenly, as serial numbers are."""
        low, high = np.quantile(self.values, [0.25, 0.75])
        return bool(high - low > 0.38 * (self.values[-1] - self.values[0]))

    @cached_property
    def is_level(self) -> bool:
        """Whether low, middle and high values are about as common."""
        thirds = [part.mean() for part in np.array_split(self.counts, 3)]
        return bool(1.5 < min(thirds) > 0.6 * max(thirds))

    @property
    def is_long(self) -> bool:
        """Many digits, and about as many in each value."""
        return bool(self.values[0] >= LONG and self.values[-1] < 10 * self.values[0])

    def is_count(self, *, among_codes: bool) -> bool:
        """For a few values: whether they count something, or else measure it roughly."""
        values = self.values
        if len(values) < FEWEST_IN_TAIL:
            if len(values) < 3 or values[0] > 0 or values[2] - values[0] > 2:
                return False
            if among_codes:  # which more often go with the answers to a question
                return bool(self.counts.argmax() == 0 and self._falls)
            return self.is_gapless or self._falls
        if values[0] > 2 or values[3] - values[0] > 5:
            return False
        is_rounded = self.is_heaped and np.count_nonzero(values % 5) > len(values) / 3
        from_zero = values[0] <= 0 and self.is_gapless
        return bool(
            from_zero or is_rounded or (self.has_tail and self._falls and values[-1] <= OLDEST)
        )

    @property
    def _falls(self) -> bool:
        """From its peak on, but for noise."""
        roots = np.sqrt(self.counts[self.counts.argmax() :])
        return bool((roots - np.minimum.accumulate(roots) < 2 + 0.1 * roots).all())

    @property
    def is_ordinal_number(self) -> bool:
        """First, second, third: each is rarer than the one before."""
        starts = len(self.values) > 1 and self.values[0] == 1 and self.values[1] == 2
        return bool(starts and self.counts.argmax() == 0 and self._falls)
