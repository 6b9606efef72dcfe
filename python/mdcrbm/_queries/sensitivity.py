"""Changes one input, and measures how a prediction responds. Both kinds of model use this."""

import math
import statistics
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from .._base.checks import number_between
from .._base.errors import InputError, require_columns
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import Cyclic
from .._columns.variable import Variable
from .._frames.arrow import Floats
from .._frames.frame import Frame, NativeFrame, Values, build, is_file
from .._frames.roles import read_weights

if TYPE_CHECKING:
    from .._rbm import RBM, Table
    from .given import Unseen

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


def normal_quantile(level: float) -> float:
    return statistics.NormalDist().inv_cdf((1 + number_between(level, "level", 0, 1)) / 2)


def table_of(columns: Mapping[Any, Any], kind: str) -> NativeFrame:
    def as_values(column: Any) -> Values:
        if isinstance(column, Values):
            return column
        return Values(pa.array(column, pa.string() if isinstance(column, list) else None))

    return build({name: as_values(column) for name, column in columns.items()}, kind)


def sensitivity(
    model: "RBM",
    trips: "Table",
    target: str,
    column: str,
    *,
    change: float | None,
    to: object,
    weight: str | None,
    by_row: bool,
    unseen: "Unseen",
) -> NativeFrame:
    fitted = model._fitted
    require_columns([target], fitted.index, "target")
    require_columns([column], fitted.index, "column")
    if target == column:
        raise InputError(f"column and target are both {target!r}. Vary another column.")
    used = {*fitted.index, weight or fitted.notes.roles["weight"]}
    frame = Frame.of(trips, used=used.__contains__)
    frame = frame.as_kind(model._kind) if is_file(trips) else frame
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

    outcome = fitted[target]
    if isinstance(outcome, Labels):
        names, predict = outcome.values.to_pylist(), model.predict_proba
        labels: Any = outcome.decode(np.arange(outcome.states, dtype=np.uint16))
    else:
        _magnitude(outcome, "so its predictions have no plain mean. Compare two calls of predict")
        names, predict, labels = [target], model.predict, ["mean"]
    before, after = (
        np.array(predict(side, target, unseen=unseen), float) for side in (frame, changed)
    )
    if by_row:
        return frame.beside_matrix(after - before, names)
    weights = query_weights(frame, weight, fitted.notes.roles["weight"])
    before, after = (np.average(side, axis=0, weights=weights) for side in (before, after))
    columns = {target: labels, "base": before, "changed": after, "difference": after - before}
    if to is None:
        columns["association"] = arc(before, after, math.log(factor))
    return table_of(columns, frame.kind)


def _magnitude(variable: Variable, remedy: str) -> Numbers:
    is_plain = variable.storage.measure == "numbers" and not isinstance(variable.kind, Cyclic)
    if not (isinstance(variable, Numbers) and is_plain):
        raise InputError(f"{variable.name!r} is not a plain magnitude, {remedy}.")
    return variable
