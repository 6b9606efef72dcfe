"""A model's columns in the units that a reader thinks in, and their division into bands."""

import dataclasses
import itertools
import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats, Indices
from .._columns.bands import band_edges
from .._columns.labels import Labels
from .._columns.numbers import FEW_STATES, FIRST_MONDAY, SECONDS_IN_PERIOD, WEEK, Numbers
from .._columns.types import Cyclic
from .._columns.variable import Variable
from .._frames.arrow import DAY

# The n-th code for "not applicable" is held as n times this, above every magnitude.
CODE = 1e300
NEW_LABELS, EMPTY = "(new labels)", "(empty)"
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
HOUR_OF_DAY, HOUR_OF_WEEK, DATE, MINUTES = "hour of day", "hour of week", "date", "minutes"
STEPS = (1, 2, 5, 10)
DIGITS = 8
ROUGH_DIGITS = 4  # of a quantile, which is some respondent's own value


class Bands(NamedTuple):
    """The last is for empty cells."""

    names: list[str]
    edges: Floats  # between the others

    @property
    def empty(self) -> int:
        return len(self.names) - 1

    def of(self, values: Floats) -> Indices:
        return np.where(np.isnan(values), self.empty, self.edges.searchsorted(values, "right"))


@dataclasses.dataclass(frozen=True)
class LabelColumn:
    variable: Labels

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def labels(self) -> list[str]:
        return self.variable.labels

    def read(self, array: pa.Array) -> Floats:
        """States, NaN where empty, and one more state for all labels that the model never saw."""
        states = self.variable.encode(array, allow_unseen=True).states
        values = np.minimum(states, len(self.labels)).astype(float)
        values[self.variable.empty_cells(array)] = np.nan
        return values

    def bands(self, values: Floats | None = None, count: int = 0) -> Bands:
        return Bands(
            [*self.labels, NEW_LABELS, EMPTY], np.arange(len(self.labels), dtype=float) + 1
        )


@dataclasses.dataclass(frozen=True)
class NumberColumn:
    variable: Numbers
    unit: str = ""
    size: float = 1  # of that unit, in the model's numbers
    period: float = 0
    origin: float = 0

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def grid(self) -> float:
        return self.variable.codec.grid / self.size

    def read(self, array: pa.Array) -> Floats:
        numbers = self.variable.read(array)
        values = self.convert(numbers)
        for place, code in enumerate(self.variable.codec.codes, 1):
            values[numbers == code] = place * CODE
        return values

    def convert(self, numbers: Floats) -> Floats:
        values = (numbers - self.origin) / self.size
        return values % self.period if self.period else values

    def spell(self, value: float, digits: int = DIGITS) -> str:
        if self.unit == DATE:
            moment = np.datetime64(round(value * DAY), "s")
            return np.datetime_as_string(moment, "D" if self.grid >= 1 else "m").replace("T", " ")
        if self.unit in (HOUR_OF_DAY, HOUR_OF_WEEK):
            hours, minutes = divmod(round(60 * value), 60)
            if self.unit == HOUR_OF_DAY:
                return f"{hours:02}:{minutes:02}"
            return f"{WEEKDAYS[hours // 24 % 7]} {hours % 24:02}:{minutes:02}"
        # The rounding hides the step from zero to the edge just above it.
        return f"{float(f'{round(value, 300):.{digits}g}'):.15g}"

    def bands(self, values: Floats, count: int = 10) -> Bands:
        return self.bands_at(band_edges(magnitudes(values), count), ROUGH_DIGITS)

    def even_bands(self, low: float, high: float, count: int) -> Bands:
        """About that many, at round numbers."""
        if self.unit == HOUR_OF_DAY:
            step, low, high = max(self.grid, 0.5), 0, max(high, 24)
        elif self.unit == HOUR_OF_WEEK:
            step, low, high = 3.0, 0, 168
        else:
            step = round_up(max((high - low) / count, self.grid) or 1)
        steps = np.arange(math.floor(low / step), math.ceil(high / step) + 1)
        return self.bands_at(np.round(step * steps, 12 - math.floor(math.log10(step))))

    def value_bands(self) -> Bands | None:
        """One around each value, if the model draws only a few."""
        if self.variable.states > FEW_STATES or self.variable.outcomes() is None:
            return None
        values = np.unique(self.convert(self.variable.codec.centres))
        names, edges = self.bands_at((values[1:] + values[:-1]) / 2)
        return Bands([*map(self.spell, values.tolist()), *names[len(values) :]], edges)

    def bands_at(self, edges: Floats, digits: int = DIGITS) -> Bands:
        ends = [-math.inf, *edges.tolist(), math.inf]
        names = [self._name(low, high, digits) for low, high in itertools.pairwise(ends)]
        codes = self.variable.codec.codes
        return Bands(
            [*names, *(f"code {code:g}" for code in codes), EMPTY],
            np.append(edges, CODE * (1 + np.arange(len(codes)))),
        )

    def _name(self, low: float, high: float, digits: int) -> str:
        if low == -np.inf:
            return "any" if high == np.inf else f"under {self.spell(high, digits)}"
        if high == np.inf:
            return f"{self.spell(low, digits)} and over"
        if high == np.nextafter(low, np.inf) or (not self.unit and high - low == self.grid == 1):
            return self.spell(low)
        return f"{self.spell(low, digits)} to {self.spell(high, digits)}"


type Column = LabelColumn | NumberColumn


def column_of(variable: Variable) -> Column:
    if isinstance(variable, Labels):
        return LabelColumn(variable)
    assert isinstance(variable, Numbers)
    measure, period = variable.storage.measure, variable.codec.period
    if not isinstance(variable.kind, Cyclic):
        unit, size = {"numbers": ("", 1), "dates": (DATE, DAY)}.get(measure, (MINUTES, 60))
        return NumberColumn(variable, unit, size)
    if measure != "numbers" and SECONDS_IN_PERIOD[variable.kind.period] == WEEK:
        return NumberColumn(variable, HOUR_OF_WEEK, 3600, 168, FIRST_MONDAY * (measure == "dates"))
    if variable.day:
        wraps = period or measure == "dates"  # a travel day that runs past 24:00 does not
        return NumberColumn(variable, HOUR_OF_DAY, variable.day / 24, 24 if wraps else 0)
    return NumberColumn(variable, period=period)


def magnitudes(values: Floats) -> Floats:
    """Without empty cells and codes."""
    return values[values < CODE]


def round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in STEPS if step * power >= value * (1 - 1e-9))
