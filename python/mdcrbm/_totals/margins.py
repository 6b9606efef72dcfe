"""Totals by one column or by two: which trips each one counts."""

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.errors import InputError, listing, nearest
from .._columns import rules
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import Cyclic
from .._columns.variable import Encoded, Variable
from .._frames.arrow import DAY

# Bands as people write them, as pandas does, and last as `residuals` does.
SPAN = re.compile(r"(?P<at_least>.+?)\s*(?:-|\u2013|\.\.| to )\s*(?P<below>.+)")
SPELLINGS = [
    r"\[(?P<at_least>.+),(?P<below>.+)\)",
    r"\[(?P<at_least>.+),(?P<at_most>.+)\]",
    r"\((?P<above>.+),(?P<at_most>.+)\]",
    r"(?:>=|\u2265)(?P<at_least>.+)|(?:<=|\u2264)(?P<at_most>.+)|>(?P<above>.+)|<(?P<below>.+)",
    r"(?P<at_least>.+)\+",
    r"(?:at least (?P<at_least>.+?)|above (?P<above>.+?))?(?: and )?"
    r"(?:below (?P<below>.+)|at most (?P<at_most>.+))?",
]
ENDLESS = (None, math.inf, -math.inf, "inf", "-inf")
DRAWS = 2**19  # over a column's states, to find the part of each that lies in a band


class Axis(NamedTuple):
    """The labels or bands of one column that have totals. Each is a class."""

    variable: Variable
    labels: list[str]
    states: list[int]  # of labels
    bands: list[tuple[float, float]]  # of numbers
    daily: bool = False  # whether those are times of day, in a column of timestamps

    def classify(self, cells: Encoded) -> Indices:
        """The number of classes stands for none of them."""
        if not self.bands:
            classes = np.full(_core.UNKNOWN + 1, len(self.labels))
            classes[self.states] = np.arange(len(self.labels))
            return classes[cells.states]
        assert cells.numbers is not None
        classes = np.full(len(cells.numbers), len(self.labels))
        numbers = cells.numbers % DAY if self.daily else cells.numbers
        for i, band in enumerate(self.bands):
            classes[_within(numbers, band)] = i
        return classes

    def members(self, cells: Encoded) -> sparse.csr_array:
        """Cells x classes."""
        return marks(self.classify(cells), len(self.labels) + 1)[:, :-1]

    def parts_of_states(self) -> sparse.csr_array:
        """Classes x the column's states."""
        variable = self.variable
        each = DRAWS // variable.states if isinstance(variable, Numbers) else 1
        states = np.arange(variable.states, dtype=np.uint16).repeat(each)
        cells = Encoded(states)
        if isinstance(variable, Numbers):
            cells = Encoded(states, numbers=variable.codec.decode(states, 0, None, 0))
        return sparse.csr_array(self.members(cells).T @ marks(states, variable.states) / each)


def marks(places: np.ndarray, width: int) -> sparse.csr_array:
    rows = len(places)
    return sparse.csr_array((np.ones(rows), places, np.arange(rows + 1)), (rows, width))


@dataclasses.dataclass
class Margin:
    axes: list[Axis]
    cells: Indices  # axes x totals: the classes that each total counts
    goals: Floats
    earlier: int = 0  # how many of the last totals an earlier `calibrate` was given

    @property
    def names(self) -> list[str]:
        return [axis.variable.name for axis in self.axes]

    def labels(self, total: int) -> list[str]:
        return [axis.labels[i] for axis, i in zip(self.axes, self.cells[:, total], strict=True)]

    def describe(self, total: int) -> str:
        text = " and ".join(map("{} = {}".format, self.names, self.labels(total)))
        return text + ", from an earlier calibrate" * (total >= len(self.goals) - self.earlier)

    def shares(self, trips: Mapping[str, Encoded]) -> Floats:
        shape = [len(axis.labels) + 1 for axis in self.axes]
        classes = [axis.classify(trips[axis.variable.name]) for axis in self.axes]
        counts = np.bincount(np.ravel_multi_index(classes, shape), minlength=math.prod(shape))
        return np.asarray(counts.reshape(shape)[tuple(self.cells)] / len(classes[0]))


def read_margin(variables: Sequence[Variable], totals: Mapping[tuple[Any, ...], float]) -> Margin:
    """A label that the model never saw may have the total 0, which is then left out."""
    axes, classes = [], []
    for i, variable in enumerate(variables):
        labels = list(dict.fromkeys(key[i] for key in totals))
        wanted = {key[i] for key, goal in totals.items() if goal > 0}
        if isinstance(variable, Numbers):
            axes.append(_bands(variable, labels))
        else:
            assert isinstance(variable, Labels)
            states = {label: _state(variable, label, label in wanted) for label in labels}
            labels = [label for label in labels if states[label] != _core.UNKNOWN]
            axes.append(Axis(variable, list(map(str, labels)), [states[k] for k in labels], []))
        if not labels or _overlaps(axes[-1]):
            raise InputError(
                f"targets: the entries of {variable.name!r} must cover some trips, each only once."
            )
        places = {label: place for place, label in enumerate(labels)}
        classes.append([places.get(key[i], -1) for key in totals])
    known = (np.array(classes) >= 0).all(axis=0)
    return Margin(axes, np.array(classes)[:, known], np.array([*totals.values()], float)[known])


def _state(variable: Labels, label: object, is_wanted: bool) -> int:
    spelt = str(label).lower() if pa.types.is_boolean(variable.values.type) else label
    state = int(variable.encode(pa.array([spelt]), allow_unseen=True).states[0])
    if state == _core.UNKNOWN and is_wanted:
        raise InputError(
            f"The data cannot support the target {variable.name} = {label!r}: the model never saw "
            f"that label. {nearest(label, variable.labels)}"
        )
    return state


def _bands(variable: Numbers, labels: list[Any]) -> Axis:
    bounds = [_bounds(variable, label) for label in labels]
    # Of whole numbers, 18-24 beside 25-34 includes its end, and 0-5 beside 5-10 does not.
    starts = {each.get("at_least") for each in bounds}
    if _is_whole(variable) and not any(each.get("below", "") in starts for each in bounds):
        for label, each in zip(labels, bounds, strict=True):
            if isinstance(label, str) and _spelt(label) is None and "below" in each:
                each["at_most"] = each.pop("below")
    times = [{key: rules.time_of_day(variable, end) for key, end in b.items()} for b in bounds]
    axis = Axis(variable, [], [], [], all(each and None not in each.values() for each in times))
    for each, seconds in zip(bounds, times, strict=True):
        words = " and ".join(f"{key.replace('_', ' ')} {end}" for key, end in each.items())
        is_value = each.get("at_least", "") == each.get("at_most")
        axis.labels.append(str(each["at_least"]) if is_value else words)
        if axis.daily:
            axis.bands.append(rules.ends_of(seconds))
        else:
            condition = rules.condition(variable, each, "targets")
            axis.bands.append((condition["low"], condition["high"]))
    return axis


def _is_whole(variable: Numbers) -> bool:
    is_plain = variable.storage.measure == "numbers" and not isinstance(variable.kind, Cyclic)
    return is_plain and variable.codec.step >= variable.codec.scale > 0


def _bounds(variable: Numbers, label: object) -> dict[str, Any]:
    ends: Mapping[str, Any] | None
    if isinstance(label, tuple) and len(label) == 2:
        ends = dict(zip(("at_least", "below"), label, strict=True))
    elif isinstance(label, numbers.Real):
        ends = {"at_least": label, "at_most": label}
    elif (ends := _spelt(text := str(label))) is None:
        try:
            variable.read(pa.array([text]))
            ends = {"at_least": text, "at_most": text}
        except InputError:
            if (span := SPAN.fullmatch(text)) is None:
                raise InputError(
                    f"targets: {variable.name!r} holds numbers, so give single values, or bands "
                    f"such as {listing([(0, 5), '5-10', '10+'])}, not {label!r}."
                ) from None
            ends = span.groupdict()
    return {key: end for key, end in ends.items() if end not in ENDLESS}


def _spelt(text: str) -> dict[str, str] | None:
    for match in filter(None, (re.fullmatch(pattern, text.strip()) for pattern in SPELLINGS)):
        return {key: end.strip() for key, end in match.groupdict().items() if end}
    return None


def _overlaps(axis: Axis) -> bool:
    starts = np.array([low for low, _ in axis.bands])
    shared = (_within(starts, band).sum() > 1 for band in axis.bands)
    return len(set(axis.states)) < len(axis.states) or any(shared)


def _within(values: Floats, band: tuple[float, float]) -> np.ndarray:
    """A band that ends before it starts runs through midnight."""
    low, high = band
    return (values >= low) & (values < high) if low < high else (values >= low) | (values < high)
