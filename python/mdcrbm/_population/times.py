"""Clock times as the survey writes them, and as minutes through a travel day."""

import dataclasses
from typing import Annotated, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .. import _core
from .._base.arrays import Floats, Indices, sum_by
from .._base.records import Key
from .._columns.numbers import Numbers
from .._frames.arrow import DAY as SECONDS
from .survey import places_within

DAY, DAWN = 1440, _core.population.DAWN
DUSK = DAY + DAWN
BLUR = 20  # minutes
DOUBT = 8  # trips at one minute, for it to depart half way from what is expected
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
    """`count` rows x minutes."""
    expected, heaps = _heaped(minutes, rows, (count, DUSK), weights)
    return np.maximum(expected * heaps / (expected * heaps).sum(axis=1, keepdims=True), 1e-10)


def arrival_heaps(minutes: Floats, rows: Floats, count: int, weights: Floats) -> Floats:
    """`count` rows x minutes: how far each that is a multiple of 5 stands out from the others."""
    expected, heaps = (each[:, ::5] for each in _heaped(minutes % DAY, rows, (count, DAY), weights))
    result = np.ones((count, DAY))
    result[:, ::5] = expected * heaps / gaussian_filter1d(expected * heaps, 2 * BLUR / 5, axis=1)
    return result


def start_lifts(minutes: Floats, rows: Floats, count: int, weights: Floats) -> Floats:
    return _lifts(minutes // 30, rows, (count, DUSK // 30), weights)


def stay_lifts(minutes: Floats, rows: Floats, count: int, weights: Floats) -> Floats:
    edges = _core.population.STAYS
    bands = np.where(minutes >= 0, np.searchsorted(edges, minutes, "right") - 1, np.nan)
    return _lifts(bands, rows, (count, len(edges)), weights)


def _counts(columns: Floats, rows: Floats, shape: tuple[int, int], weights: Floats) -> Floats:
    known = np.isfinite(columns) & (rows < shape[0])
    cells = (rows[known] * shape[1] + columns[known]).astype(np.int64)
    return sum_by(cells, weights[known], shape[0] * shape[1]).reshape(shape)


def _lifts(bands: Floats, rows: Floats, shape: tuple[int, int], weights: Floats) -> Floats:
    """How much commoner each band is in each row than in all together."""
    counts = _counts(bands, rows, shape, weights)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    seen, expected = (gaussian_filter1d(each, 1, axis=1) + 1 for each in (counts, expected))
    return (seen / expected).clip(1e-2, 1e2)


def _heaped(
    minutes: Floats, rows: Floats, shape: tuple[int, int], weights: Floats
) -> tuple[Floats, Floats]:
    """A smooth curve times the pattern of an hour, and by what factor the counts depart from it."""
    counts = _counts(minutes, rows, shape, weights)
    overall = gaussian_filter1d(counts.sum(axis=0), 4 * BLUR) + 1 / shape[1]
    curves = gaussian_filter1d(counts, BLUR, axis=1) + BORROWED * overall / overall.sum()
    pattern = counts.reshape(-1, 60).sum(axis=0) + 1e-3
    expected = curves * np.tile(pattern / pattern.mean(), shape[1] // 60)
    return expected, (counts + DOUBT) / (expected + DOUBT)
