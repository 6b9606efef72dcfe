"""Which groups are held out for validation, in a table of any size."""

from typing import NamedTuple, Self

import numpy as np

from .._base.arrays import Flags
from .._frames.keys import Hashes, uniform
from .settings import FEWEST_VALIDATION_GROUPS, MOST_VALIDATION_ROWS


class Holdout(NamedTuple):
    """Each group has a random number, and those of the lowest are held. No batch matters."""

    seed: int = 0
    below: float = 0
    scored: float = 0  # the share of the held rows that are scored, where groups are huge

    @classmethod
    def of(cls, groups: Hashes, rows: int, share: float, seed: int) -> Self:
        """`groups` has the key of each row in an even sample of all `rows`."""
        draws = uniform(groups, seed)
        distinct = np.unique(draws)
        if len(distinct) * share < FEWEST_VALIDATION_GROUPS:
            return cls(seed)
        count = max(int(len(distinct) * min(share, MOST_VALIDATION_ROWS / rows)), 1)
        below = float(distinct[count])
        return cls(seed, below, float(MOST_VALIDATION_ROWS / (rows * (draws < below).mean())))

    def holds(self, groups: Hashes) -> Flags:
        return uniform(groups, self.seed) < self.below
