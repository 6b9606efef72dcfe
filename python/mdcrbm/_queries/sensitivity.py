"""Changes one input, and measures how a prediction responds. Both kinds of model use this."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.errors import InputError, require_columns
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import Cyclic
from .._columns.variable import Variable
from .._frames.changes import DEFAULT_CHANGE, arc, factor_of, scaled, set_to
from .._frames.frame import NativeFrame, table_of
from .._frames.roles import query_weights
from .._io.opening import open_frame
from .._io.reading import is_file

if TYPE_CHECKING:
    from .._io.opening import Table
    from .._rbm import RBM
    from .given import Unseen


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
    frame = open_frame(trips, used=used.__contains__)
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
