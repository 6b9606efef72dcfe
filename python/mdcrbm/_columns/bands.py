"""Cuts numbers into a few bands of about equal shares."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Floats, Indices


def band_edges(values: Floats, count: int, alone: ArrayLike = ()) -> Floats:
    """Where each band but the first starts. Equal values stay together.

    A value that would fill a band, such as a zero fare, gets one to itself, as do those in `alone`.
    """
    distinct, repeats = np.unique(values[~np.isnan(values)], return_counts=True)
    total = max(int(repeats.sum()), 1)
    apart = np.isin(distinct, alone) | (count * repeats >= total)
    band = count * (np.cumsum(repeats) - repeats / 2) // total
    starts = distinct[1:][(np.diff(band) > 0) & ~apart[:-1]]
    return np.unique([*starts, *distinct[apart], *np.nextafter(distinct[apart], np.inf)])


def bands_of(values: Floats, count: int, alone: ArrayLike = ()) -> Indices:
    """The band of each value, numbered from 0 with none left out. NaN has the last."""
    edges = np.append(band_edges(values, count, alone), np.inf)
    bands = np.searchsorted(edges, values, side="right")
    return np.cumsum(np.bincount(bands) > 0)[bands] - 1
