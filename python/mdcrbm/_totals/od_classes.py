"""The classes by which `od_matrix` splits trips, and a model for the trips of each."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError, warn
from .._columns.labels import Labels
from .._columns.links import INNER
from .._columns.numbers import Numbers
from .._columns.variable import Cells
from .._model.fitted import Fitted
from .._model.notes import SKIPPED
from .margins import Axis, read_margin
from .tilting import LEAST_WEIGHT

type Matrix = NDArray[np.float32]

FEWEST_TRIPS = 1e-9  # as a share of all; a class with fewer has an empty matrix
EXCLUDED = -60.0


class Given(NamedTuple):
    """A model for some of the trips."""

    fitted: Fitted
    states: dict[int, int]
    share: float

    def probabilities(self, column: int, threads: int, rows: int = 1, **more: Any) -> Matrix:
        """`more` has the states of further columns, by name."""
        shape = (len(self.fitted.variables), rows)
        states = np.full(shape, _core.UNKNOWN, np.uint16)
        for i, state in self.states.items():
            states[i] = state
        for name, own in more.items():
            states[self.fitted.index[name]] = own
        numbers = np.full((len(self.fitted.tracked), rows), np.nan)
        cells = Cells(states, np.zeros(shape, np.float32), numbers)
        return self.fitted.queries.probabilities(cells, True, column, threads)

    def at(self, column: int, state: int, threads: int) -> "Given":
        share = self.share * float(self.probabilities(column, threads)[0, state])
        return Given(self.fitted, self.states | {column: state}, share)

    def within(self, factors: Floats, threads: int) -> "Given":
        """`factors` says how much of each free state is kept. It must come before any `at`."""
        model, shift = self.fitted.model, np.log(factors + np.exp(EXCLUDED))
        weights = self.fitted.engine.shift_pool(shift, threads)[0]
        share = self.share * weights.sum() / model.pool_weights.sum(dtype=float)
        if share <= FEWEST_TRIPS:
            return self._replace(share=0)
        weights = np.maximum(weights / weights.mean(), LEAST_WEIGHT)
        fitted = self.fitted.but(visible_bias=model.visible_bias + shift, pool_weights=weights)
        return Given(fitted, {}, share)


class Classes:
    """Of one column. By default they are all its values, and last its skipped cells."""

    def __init__(self, fitted: Fitted, name: str, labels: Iterable[Any] | None) -> None:
        self.name, self.column, variable = name, fitted.index[name], fitted[name]
        skipped = int(labels is None and fitted.skips(name))
        axis = _axis(fitted, name, labels)
        self.labels = axis.labels + [SKIPPED] * skipped
        self.values = _values(axis).take(pa.array([*range(len(axis.labels)), *[None] * skipped]))
        self.states = axis.states + [variable.states] * skipped
        self.bands: list[list[Floats]] = []
        if axis.bands:
            parts = [np.append(part, 0) for part in axis.parts_of_states().toarray()]
            if empty := [band for band, p in zip(axis.labels, parts, strict=True) if not p.any()]:
                assert isinstance(variable, Numbers)
                warn(
                    f"by: no trip has {name!r} {empty[0]}. It runs from "
                    f"{variable.describe_range()}, so check the unit."
                )
            parts += [np.append(np.zeros(variable.states), 1)] * skipped
            self.bands = [_ways(fitted, self.column, part, name) for part in parts]

    def narrowed(self, givens: list[Given], place: int, threads: int) -> list[Given]:
        if self.bands:
            givens = [each.within(way, threads) for each in givens for way in self.bands[place]]
        else:
            givens = [each.at(self.column, self.states[place], threads) for each in givens]
        return [each for each in givens if each.share > FEWEST_TRIPS]


def _axis(fitted: Fitted, name: str, labels: Iterable[Any] | None) -> Axis:
    variable = fitted[name]
    if labels is None:
        if isinstance(variable, Numbers) and variable.outcome_names is None:
            raise InputError(
                f"by: {name!r} holds numbers, so give its bands, as in "
                f"{{{name!r}: [(0, 5), (5, None)]}}."
            )
        labels = variable.labels if isinstance(variable, Labels) else variable.outcome_names
    labels = [labels] if isinstance(labels, str) else labels or []
    try:
        return read_margin([variable], {(label,): 1 for label in labels}).axes[0]
    except InputError as error:
        raise InputError(str(error).replace("targets:", "by:")) from None


def _ways(fitted: Fitted, column: int, parts: Floats, name: str) -> list[Floats]:
    """The ways for a column to lie in a band, each as factors for all free states.

    `parts` has that of each of its states, and of a skipped cell. A tied number has two ways: its
    block says the value, or leaves it to the inner column.
    """
    if column < len(fitted.free):
        sizes = [variable.states for variable in fitted.free]
        factors, first = np.ones(sum(sizes)), sum(sizes[:column])
        factors[first : first + sizes[column]] = parts[: sizes[column]]
        return [factors]
    link = next((each for each in fitted.links["lookups"] if each["column"] == column), None)
    if link is None or min(link["labels"]) < INNER:
        raise InputError(
            f"by: {name!r} follows from several other columns, so it has no bands of its own. "
            "Split by one of those, which model.links names, or count the trips of a sample."
        )
    entries = np.array(link["labels"])
    ways = _ways(fitted, link["source"], np.append(parts[entries] * (entries >= 0), 0), name)
    if (entries == INNER).any():
        blocks = _ways(fitted, link["source"], np.append(entries == INNER, 0.0), name)
        values = _ways(fitted, link["inner"], np.append(parts[:-1], 0), name)
        ways += [block * value for block in blocks for value in values]
    return ways


def _values(axis: Axis) -> pa.Array:
    """Of its classes, in the column's own type where each is one value."""
    if isinstance(axis.variable, Labels):
        return axis.variable.values.take(axis.states)
    lows, highs = np.array(axis.bands).T
    if (np.nextafter(lows, np.inf) == highs).all() and isinstance(axis.variable, Numbers):
        return axis.variable.values(lows).array
    return pa.array(axis.labels)
