"""The likelihood of zones that are drawn within rings, from that of the energy alone."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices
from .._columns.variable import States
from .._model.fitted import Fitted
from .prediction import PROBABILITIES_AT_ONCE


def chances_in_parts(
    engine: _core.Engine, states: States, column: int, size: int, rows: Indices, threads: int
) -> Iterator[tuple[Indices, NDArray[np.float32]]]:
    """Some of the rows at a time, with their probabilities of a column that has `size` states."""
    for part in np.array_split(rows, 1 + len(rows) * size // PROBABILITIES_AT_ONCE):
        yield part, engine.probabilities(states[:, part], None, column, threads)


def log_chances(
    engine: _core.Engine, states: States, column: int, size: int, rows: Indices, threads: int
) -> Floats:
    """Of these rows' own states in a column that has `size`, given their other cells."""
    scores = []
    for part, chances in chances_in_parts(engine, states, column, size, rows, threads):
        own = chances[np.arange(len(part)), states[column, part]]
        scores.append(np.log(np.maximum(own, np.finfo(own.dtype).tiny)))
    return np.concatenate(scores, dtype=float)


def ring_correction(fitted: Fitted, states: States, threads: int) -> Floats:
    """From the last zone column to the first, the chain rule takes out what the energy gives the
    zone and its separations, and puts in the zone's chance on the map."""
    geography, states = fitted.model.geography, states.copy()
    scores = np.zeros(states.shape[1])

    def add(sign: int, engine: _core.Engine, column: int, rows: Indices) -> None:
        size = fitted.free[column].states
        scores[rows] += sign * log_chances(engine, states, column, size, rows, threads)

    for end, zones in reversed(list(enumerate(geography.columns))):
        own = [each.column for each in geography.separations if end in (each.start, each.end)]
        bound = (states[own] != _core.UNKNOWN).any(axis=0)
        add(1, fitted.zoned_engine, zones.column, np.flatnonzero(bound))
        for column in (zones.column, *own):
            rows = np.flatnonzero(bound & (states[column] != _core.UNKNOWN))
            add(-1, fitted.engine, column, rows)
            states[column, rows] = _core.UNKNOWN
    return scores
