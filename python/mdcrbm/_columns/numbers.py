"""A fitted column of numbers, dates or clock times."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Flags, Floats, Indices
from .._base.errors import InputError
from .._frames import clock
from .._frames.arrow import DAY, Storage, is_text, number_text, plain
from .._frames.frame import Values
from .._frames.notation import Notation, from_numbers, without_bounds
from . import classic_units
from .basis import Basis
from .binning import Summary, build_codec
from .types import ColumnType, Count, Cyclic, Real
from .variable import Draws, Encoded, States, Variable

FAR_OUTSIDE = 2  # widths of the fitted range, which leaves out the most extreme values
WEEK = 7 * DAY
FIRST_MONDAY = 4 * DAY  # 5 January 1970
HHMM_PERIOD = 2400
# A day or a week, in hours, minutes or seconds.
SECONDS_IN_PERIOD = {span / unit: span for span in (DAY, WEEK) for unit in (3600, 60, 1)}
SECONDS_IN_PERIOD[HHMM_PERIOD] = DAY
FEW_STATES = 12
ROUNDINGS = (1, 5, 10, 15, 30, 60)  # in steps of the column's grid
FEWEST_IN_HEAP = 3
LARGEST = 1e100  # so that sums of squares stay finite


def storage_for(kind: Real, array: pa.Array, storage: Storage) -> Storage:
    """Add to a column's storage how its numbers are spelled."""
    if storage.categories is not None:
        storage = Storage.of(plain(array[:0]))
    is_hhmm = isinstance(kind, Cyclic) and kind.period == HHMM_PERIOD
    if (kind.written or is_hhmm) and storage.measure == "numbers":
        return dataclasses.replace(storage, clock=kind.written or clock.DIGITS)
    if not is_text(storage.type):
        return storage
    text = number_text(plain(array.unique()), [*kind.missing, *kind.not_applicable])
    if layout := clock.layout_of(text):
        return dataclasses.replace(storage, clock=layout)
    try:
        without_bounds(text).cast(pa.int64())
    except pa.ArrowInvalid:
        return Storage("double")
    return Storage("int64")


def notation_of(name: str, kind: Real, storage: Storage) -> Notation:
    day = kind.period if isinstance(kind, Cyclic) and kind.period in (24, 1440, DAY) else None
    digits = storage.clock if storage.clock in clock.EXAMPLES else None
    day = day if storage.measure == "numbers" else None
    return Notation(
        name,
        storage.measure,
        kind.missing,
        kind.not_applicable,
        digits,
        day,
        storage.clock_zone,
        storage.date_order,
        has_type=True,
    )


class Numbers(Variable):
    kind: Real

    @classmethod
    def fit(
        cls,
        name: str,
        kind: Real,
        storage: Storage,
        numbers: Floats,
        *,
        weights: Floats,
        groups: Indices,
        bins: int,
        wrap: bool = True,
        cuts: Sequence[float] = (),
    ) -> Self:
        codes: Floats | list[float] = (
            np.intersect1d(np.array(kind.not_applicable, float), numbers)
            if kind.not_applicable
            else []
        )
        known = ~np.isnan(numbers) & ~np.isin(numbers, codes)
        numbers = numbers[known]
        if len(numbers) == 0:
            raise InputError(f"Column {name!r} holds no {storage.measure}. Make it Categorical.")
        if abs(largest := numbers[abs(numbers).argmax()]) > LARGEST:
            raise InputError(
                f"Column {name!r} holds {largest:g}, and the limit is {LARGEST:g}. Use a larger "
                "unit, or declare that value as missing."
            )
        if isinstance(kind, Count) and (wrong := (numbers < 0) | (numbers % 1 != 0)).any():
            raise InputError(
                f"Column {name!r} is a Count, but holds {numbers[wrong][0]:g}. Make it Real, or "
                "declare that value as a code."
            )
        period, origin = _cycle(name, kind, storage, numbers) if wrap else (0.0, 0.0)
        if period:
            numbers = numbers - period * np.floor((numbers - origin) / period)
        bins = kind.bins or (2 * bins if period == WEEK else bins)
        summary = Summary.of(numbers, weights[known], groups[known])
        codec = build_codec(summary, bins, period, origin, cuts=cuts, codes=codes)
        if kind.unit is not None:
            return cls(
                classic_units.column_of(name, kind.unit, codec, numbers, weights[known]),
                kind,
                storage,
            )
        return cls(_core.Column(name, numbers=codec), kind, storage)

    def __init__(self, column: _core.Column, kind: ColumnType, storage: Storage) -> None:
        super().__init__(column, kind, storage)
        self._notation = notation_of(self.name, self.kind, storage)
        self._codes = self.codec.codes
        self.magnitudes = len(self.codec.centres)
        if self.codec.period:
            self.scale = self.codec.period / (2 * np.pi)
        else:
            self.scale = (
                column.units.spread[0] if column.units else float(self.codec.centres.std()) or 1
            )

    @functools.cached_property
    def codec(self) -> _core.NumberCodec:
        codec = self.column.numbers
        assert codec is not None
        return codec

    @functools.cached_property
    def limits(self) -> Floats:
        return np.array([self.codec.low[0], self.codec.high[-1]])

    @property
    def day(self) -> float | None:
        """The length of a day in the column's unit, if it holds clock times or timestamps."""
        measure = self.storage.measure
        if not isinstance(self.kind, Cyclic):
            return DAY if measure == "dates" and self.codec.grid < DAY else None
        if measure != "numbers":
            return DAY
        return self.kind.period if self.kind.period in (24, 1440, DAY) else None

    def spell(self, numbers: Floats) -> list[str]:
        values = self.values(numbers).array.to_pylist()
        return [f"{value:.6g}" if isinstance(value, float) else str(value) for value in values]

    def describe_range(self) -> str:
        limits, grid = self.limits, self.codec.grid
        return " to ".join(self.spell(np.rint(limits / grid) * grid if grid else limits))

    def read(self, array: pa.Array) -> Floats:
        """NaN where a cell is empty or has a code for missing. Other codes keep their value."""
        return self._notation.read(array)

    def empty_cells(self, array: pa.Array) -> np.ndarray:
        return np.isnan(self.read(array))

    def encode(self, array: pa.Array, *, allow_unseen: bool = False) -> Encoded:
        numbers = self.read(array)
        states, leans = self.codec.encode(numbers)
        return Encoded(states, leans, numbers, self._remark_on_range(array, numbers))

    @functools.cached_property
    def _plausible(self) -> tuple[float, float]:
        low, high = self.limits
        period = self.codec.period
        if self.storage.measure == "dates" and isinstance(self.kind, Cyclic):
            return -np.inf, np.inf
        # A cyclic value may run into the next turn, as 25:30 does.
        margin = period or FAR_OUTSIDE * (high - low)
        return max(low - margin, 0) if low >= 0 and not period else low - margin, high + margin

    def _remark_on_range(self, array: pa.Array, numbers: Floats) -> str | None:
        floor, ceiling = self._plausible
        outside = (numbers < floor) | (numbers > ceiling)
        if not np.count_nonzero(outside):
            return None
        if not (outside := outside & ~np.isin(numbers, self._codes)).any():
            return None
        period = self.codec.period
        treatment = f"wrapped to the period {period:g}" if period else "treated as the nearest end"
        return (
            f"Column {self.name!r}: {outside.sum():,} value(s), such as "
            f"{array[int(outside.argmax())].as_py()}, lie far outside the fitted range "
            f"{self.describe_range()}, and were {treatment}. Check the units."
        )

    def values(self, numbers: Floats) -> Values:
        return Values(from_numbers(numbers, self.storage, self._codes), self.storage)

    def means(self, numbers: Floats) -> Values:
        if self.storage.measure == "numbers":
            return Values(pa.array(numbers, from_pandas=True))
        # On the data's own grid, so that a mean just before midnight is not written as 24:00.
        wraps = self.codec.period and self.storage.measure != "dates"
        return self.values(self.codec.round(numbers) if wraps else numbers)

    def decode(self, states: States, draws: Draws) -> Values:
        return self.values(self.codec.decode(states, *draws))

    def basis(self, *, smooth: bool) -> Basis:
        centres = self.codec.centres
        if units := self.column.units:
            return Basis.separate(len(units.mean))
        if self.kind.unit == "binomial":
            # With a long count, a step on unscaled weights would be too large.
            return Basis.linear(
                np.arange(self.states) / max(self.states / classic_units.UNSCALED_COUNT, 1)
            )
        if not smooth:
            return Basis.separate(self.states)
        orders = [centres, centres % DAY] if self.codec.period == WEEK else [centres]
        own = (np.arange(len(centres)) >= self.codec.ladder) | (len(centres) <= FEW_STATES)
        ranks = [order.argsort(kind="stable").argsort() for order in orders]
        splines = Basis.smooth(ranks, own, cyclic=self.codec.period > 0)
        magnitudes = Basis.summed([splines, Basis.shared(self._heaps())])
        return Basis.stacked([magnitudes, Basis.separate(len(self.codec.codes))])

    def _heaps(self) -> Flags:
        """States x sets of spikes that go together: all, and those that are equally round."""
        codec = self.codec
        spike = np.arange(self.magnitudes) >= codec.ladder
        steps = np.rint(codec.centres / (codec.grid or np.inf))
        sets = np.unique([spike & (steps % unit == 0) for unit in ROUNDINGS], axis=0)
        return sets[sets.sum(axis=1) >= FEWEST_IN_HEAP].T

    def typical(self, shares: Floats) -> Floats:
        return classic_units.mean_values(self.column, shares) if self.column.units else shares

    def independent_bias(self, shares: Floats) -> Floats:
        if self.column.units:
            return classic_units.real_bias(self.column, shares)
        return (
            classic_units.binomial_bias(shares) if self.kind.unit == "binomial" else np.log(shares)
        )

    def places(self) -> Floats:
        if units := self.column.units:
            return np.zeros((len(units.mean), 3))
        centres, places = self.codec.centres, super().places()
        along = (centres - centres.mean()) / self.scale
        plane = (np.sin(along), np.cos(along)) if self.codec.period else (along, 0 * along)
        places[: self.magnitudes] = np.transpose([*plane, np.ones_like(along)])
        return places

    def outcomes(self) -> pa.Array | None:
        codec = self.codec
        if len(codec.low) > len(codec.centres) or (codec.low != codec.high).any():
            return None
        return self.values(np.append(codec.centres, codec.codes)).array


def _cycle(name: str, kind: Real, storage: Storage, numbers: Floats) -> tuple[float, float]:
    """The period, or 0, and where the turn that sampled values fall in begins."""
    if not isinstance(kind, Cyclic):
        return 0, 0
    period = kind.period
    if storage.measure != "numbers":
        if period not in SECONDS_IN_PERIOD:
            raise InputError(
                f"Column {name!r} holds {storage.measure}, so its period must be 24 (a day) "
                f"or 168 (a week), not {period:g}."
            )
        period = SECONDS_IN_PERIOD[period]
    low, high = float(numbers.min()), float(numbers.max())
    if storage.measure == "dates" and high - low >= period:
        # The calendar day or week in the middle of the data, if all of it was observed.
        middle = np.median(numbers)
        return period, float(np.clip(middle - (middle - FIRST_MONDAY) % period, low, high - period))
    if high - low < period:
        return period, 0 if low >= 0 and high < period else low
    # A travel day with both 01:30 and 25:30 tells its start from its end, and must not be wrapped.
    if period < high - low and low >= 0 and high < 2 * period:
        return 0, 0
    return period, low if low < 0 else low - low % period
