"""The two columns that describe a survey's design, and are not modelled: weights and groups."""

import numpy as np

from .._base.arrays import Floats, Indices
from .._base.errors import InputError, require_columns
from .frame import Frame
from .keys import group_keys, numbered
from .notation import Notation


def read_weights(frame: Frame, name: str) -> Floats:
    weights = _read_weights(frame, name)
    require_weight(name, int(weights.any()))
    return weights


def require_weight(name: str | None, weighted_rows: int) -> None:
    if weighted_rows == 0:
        raise InputError(f"The weight {name!r} is 0 on every row.")


def weighted_rows(frame: Frame, name: str | None) -> tuple[Frame, Indices, Floats]:
    """The rows of a batch whose weight is not 0, their positions in the table, and the weights."""
    positions = np.arange(frame.first, frame.first + frame.rows)
    weights = np.ones(frame.rows) if name is None else _read_weights(frame, name)
    if weights.all():
        return frame, positions, weights
    rows = np.flatnonzero(weights)
    return frame.take(rows), positions[rows], weights[rows]


def relative(weights: Floats, mean: float) -> Floats:
    """Single precision hides the rounding by which rescaled weights would differ."""
    return np.maximum(weights / mean, 1e-12).astype(np.float32).astype(float)


def _read_weights(frame: Frame, name: str) -> Floats:
    weights = Notation(name).read(frame.column(name))
    if (wrong := ~(weights >= 0)).any():
        row = int(wrong.argmax())
        value = "empty" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise InputError(
            f"The weight {name!r} is {value} on row {frame.first + row + 1:,}, and is negative or "
            f"empty on {wrong.sum():,} row(s) up to row {frame.first + frame.rows:,}. "
            "Give a row the weight 0 to leave it out."
        )
    return weights


def read_groups(frame: Frame, name: str) -> Indices:
    return numbered(group_keys(frame, name, np.arange(frame.rows)))


def query_weights(frame: Frame, weight: str | None, fitted_weight: str | None) -> Floats:
    """By default, the column that the model was fitted with, if the table has it."""
    if frame.rows == 0:
        raise InputError("The table has no rows.")
    if weight is None and fitted_weight in frame.names:
        weight = fitted_weight
    if weight is None:
        return np.ones(frame.rows)
    require_columns([weight], frame.names, "weight")
    return read_weights(frame, weight)
