"""Sampling noise in weighted rows that come in groups, such as households.

Variances are those of survey statistics: each group's weighted residuals are summed, then squared.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Indices, sum_by

# A real figure is shown only if this many groups, or none, are behind it.
FEWEST_GROUPS = 5
MARGIN = 1.96  # standard errors that are shown
# Standard errors that make a finding. A report makes thousands of comparisons.
BEYOND_CHANCE = 4.5
# The size of a standard normal error has this mean. Total variation is half a sum of such sizes,
# so its standard error is SPREAD times the root of the sum of the cells' variances.
MEAN_NORMAL_ERROR = math.sqrt(2 / math.pi)
SPREAD = math.sqrt(1 - 2 / math.pi) / 2


class Tally(NamedTuple):
    shares: Floats
    variances: Floats
    groups: Indices


class Design(NamedTuple):
    weights: Floats
    groups: Indices

    def take(self, rows: np.ndarray) -> "Design":
        return Design(self.weights[rows], self.groups[rows])

    @property
    def group_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.groups)))

    @property
    def effective_rows(self) -> float:
        """Kish's measure, which allows for the weights alone."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    def mean(self, values: np.ndarray) -> tuple[float, float]:
        """With its standard error."""
        weights = self.weights / self.weights.sum()
        mean = float((weights * values).sum())
        return mean, float(np.linalg.norm(np.bincount(self.groups, weights * (values - mean))))

    def tally(self, cells: Indices, size: int) -> Tally:
        from scipy.sparse import csr_array

        weights = self.weights / self.weights.sum()
        totals = np.bincount(self.groups, weights)
        table = csr_array((weights, (self.groups, cells)), (len(totals), size))
        shares = sum_by(cells, weights, size)
        squares = np.bincount(table.indices, table.data**2, size)
        variances = squares - 2 * shares * (totals @ table) + shares**2 * (totals**2).sum()
        return Tally(shares, variances.clip(0), np.bincount(table.indices, minlength=size))


def by_chance(errors: Floats) -> tuple[float, float]:
    """The total variation that cells with these standard errors give: on average, and at most."""
    floor = float(MEAN_NORMAL_ERROR * errors.sum() / 2)
    # With two cells, one's gain is the other's loss, which doubles the variance.
    spread = SPREAD * math.sqrt(2 * (errors**2).sum())
    return floor, floor + BEYOND_CHANCE * spread


def above_floor(floor: float, error: float) -> float:
    """How far chance can take a total variation above its mean. With few cells its upper tail is
    long, and its power 2/3 is nearer to normal (Wilson and Hilferty)."""
    floor = max(floor, error)  # as it is, unless one cell has nearly every row
    return floor * ((1 + 2 / 3 * BEYOND_CHANCE * error / floor) ** 1.5 - 1)
