"""Clock times as the survey writes them, and as minutes through a travel day."""

import dataclasses
from typing import Annotated, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.records import Key
from .._columns.numbers import Numbers
from .._frames.arrow import DAY as SECONDS
from .survey import places_within

DAY, DAWN = 1440, _core.population.DAWN
DUSK = DAY + DAWN
BLUR = 15  # minutes
BORROWED = 30  # departures that each activity takes from all together


@dataclasses.dataclass(frozen=True)
class Dial:
    """How a column's numbers stand for minutes."""

    name: Annotated[str, Key("name")]
    per_minute: Annotated[float, Key("per_minute")]
    wraps: Annotated[bool, Key("wraps")] = False  # at midnight, where others write 25:30
    midnight: Annotated[float, Key("midnight")] = 0  # of the date that is written, if there is one
    decimals: Annotated[int, Key("decimals")] = 9

    @classmethod
    def of_clock(cls, variable: Numbers, numbers: Floats) -> Self:
        high, middle = np.nanquantile(numbers, [0.999, 0.5])
        if variable.storage.measure == "dates":
            return cls(variable.name, 60, midnight=float(middle - middle % SECONDS))
        day = variable.day or next(d for d in (24, DAY, SECONDS) if high < 2 * d or d == SECONDS)
        return cls(variable.name, day / DAY, wraps=bool(np.nanmax(numbers) <= day))

    @classmethod
    def of_span(cls, variable: Numbers, numbers: Floats) -> Self:
        """In whichever of hours, minutes and seconds makes the usual trip nearest 20 minutes."""
        if variable.storage.measure != "numbers":
            return cls(variable.name, 60)
        usual = max(float(np.nanmedian(numbers)), 1e-9) / 20
        return cls(variable.name, min((1 / 60, 1, 60), key=lambda unit: abs(np.log(usual / unit))))

    def read(self, variable: Numbers, numbers: Floats) -> Floats:
        minutes = np.rint(numbers / self.per_minute)
        return np.where(np.isin(numbers, variable.kind.not_applicable), np.nan, minutes)

    def write(self, minutes: Floats) -> Floats:
        numbers = (minutes % DAY if self.wraps else minutes) * self.per_minute
        return self.midnight + numbers.round(self.decimals)


def through_the_day(clock: Floats, trips_of: Indices) -> Floats:
    """Departures before dawn end the day, but for a first one that later trips follow by day."""
    clock = clock % DAY
    first = places_within(trips_of) == 0
    next_by_night = np.append((clock[1:] < DAWN) & ~first[1:], False)
    person = np.arange(len(trips_of)).repeat(trips_of)
    by_day = np.bincount(person, clock >= DAWN, len(trips_of))[person] > 0
    starts_early = first & (by_day | ~next_by_night)
    return np.where((clock < DAWN) & ~starts_early, clock + DAY, clock)


def departure_shares(minutes: Floats, rows: Floats, count: int, weights: Floats) -> Floats:
    """`count` rows x minutes: a smooth curve, times how common each minute of an hour is."""
    known = np.isfinite(minutes) & np.isfinite(rows)
    minute, row = minutes[known].astype(int), rows[known].astype(int)
    counts = np.bincount(row * DUSK + minute, weights[known], count * DUSK).reshape(count, DUSK)
    curves = gaussian_filter1d(counts, BLUR, axis=1)
    overall = gaussian_filter1d(counts.sum(axis=0), 4 * BLUR) + 1 / DUSK
    heaping = np.bincount(minute % 60, weights[known], 60) + 1e-3
    shares = (curves + BORROWED * overall / overall.sum()) * np.tile(heaping, DUSK // 60)
    return np.maximum(shares / shares.sum(axis=1, keepdims=True), 1e-10)
