"""Changing one column of a frame, and measuring the response."""

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats
from .._base.checks import number_between
from .._base.errors import InputError
from .frame import Frame, Values

DEFAULT_CHANGE = 0.1


def factor_of(change: object) -> float:
    factor = 1 + number_between(change, "change", -1)
    if factor == 1:
        raise InputError("change must not be 0. For a rise of 10%, give 0.1.")
    return factor


def scaled(frame: Frame, column: str, numbers: Floats, factor: float | Floats) -> Frame:
    return frame.with_columns({column: Values(pa.array(numbers * factor, from_pandas=True))})


def set_to(value: object, rows: int) -> Values:
    if not isinstance(value, str) and not np.isscalar(value) and not hasattr(value, "isoformat"):
        raise InputError(f"A column can be set to one value, not to {value!r}.")
    return Values(pa.array([value]).take(np.zeros(rows, np.int64)))


def arc(before: Floats, after: Floats, step: float) -> Floats:
    """The change in the logarithm of an answer, per `step` in that of the input."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(after / before) / step
