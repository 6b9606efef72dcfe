"""Changes one input, and measures how a prediction responds."""

import math
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, require_columns
from .._columns.filling import labels_or_empty
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import Cyclic
from .._columns.variable import Variable
from .._frames.changes import DEFAULT_CHANGE, arc, factor_of, scaled, set_to
from .._frames.frame import Frame, NativeFrame, table_of
from .._model.notes import SKIPPED
from .prediction import Prediction


def sensitivity(
    prediction: Prediction,
    frame: Frame,
    target: str,
    column: str,
    change: float | None,
    to: object,
    weights: Floats | None,
) -> NativeFrame:
    """Without weights, each row's own difference."""
    fitted = prediction.fitted
    require_columns([target], fitted.index, "target")
    require_columns([column], fitted.index, "column")
    if target == column:
        raise InputError(f"column and target are both {target!r}. Vary another column.")
    require_columns([column], frame.names, "column")
    if to is not None and change is not None:
        raise InputError("Give either change or to.")
    factor = factor_of(DEFAULT_CHANGE if change is None else change)
    if to is None:
        variable = _magnitude(fitted[column], "so it has no relative change. Give to=")
        numbers = variable.read(frame.column(column))
        is_code = np.isin(numbers, variable.kind.not_applicable)
        changed = scaled(frame, column, numbers, np.where(is_code, 1, factor))
    else:
        changed = frame.with_columns({column: set_to(to, frame.rows)})

    outcome, sides = fitted[target], (frame, changed)
    if isinstance(outcome, Labels):
        names = outcome.values.to_pylist() + [SKIPPED] * fitted.skips(target)
        labels: Any = labels_or_empty(outcome, np.arange(len(names), dtype=np.uint16))
        answers = [prediction.probabilities(side, target) for side in sides]
    else:
        _magnitude(outcome, "so its predictions have no plain mean. Compare two calls of predict")
        names, labels = [target], ["mean"]
        answers = [prediction.predict(side, names, []) for side in sides]
    before, after = (np.array(answer, float) for answer in answers)
    if weights is None:
        return frame.beside_matrix(after - before, names)
    # A skipped question has no mean, so only rows that are asked on both sides compare.
    asked = ~np.isnan(before + after).any(axis=1)
    if not weights[asked].any():
        raise InputError(f"{target!r} is skipped on every row, before or after the change.")
    before, after = (np.average(side[asked], 0, weights[asked]) for side in (before, after))
    columns = {target: labels, "base": before, "changed": after, "difference": after - before}
    if to is None:
        columns["association"] = arc(before, after, math.log(factor))
    return table_of(columns, frame.kind)


def _magnitude(variable: Variable, remedy: str) -> Numbers:
    is_plain = variable.storage.measure == "numbers" and not isinstance(variable.kind, Cyclic)
    if not (isinstance(variable, Numbers) and is_plain):
        raise InputError(f"{variable.name!r} is not a plain magnitude, {remedy}.")
    return variable
