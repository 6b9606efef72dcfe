"""A simulated city, for examples and for tests against a known truth.

Nothing here is survey data. The columns have the shape of Montreal's MTL Trajet survey, but every
trip is drawn from the rules in this file.
"""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ._base.arrays import Floats
from ._base.checks import seed_of, whole_number
from ._base.errors import InputError
from ._frames.frame import NativeFrame, Values, build
from ._simulated_survey import draw_survey

__all__ = [
    "DISTRICTS",
    "MODES",
    "PURPOSES",
    "simulated_city",
    "simulated_survey",
    "simulated_zones",
]

Kind = Literal["pandas", "polars", "pyarrow"]


class Mode(NamedTuple):
    speed: float  # km/h
    wait: float  # minutes
    constant: float  # of its utility
    per_log_km: float
    per_decade_of_age: float
    downtown: float


class Purpose(NamedTuple):
    weekday_share: float
    weekend_share: float
    peak: float  # hour of departure
    spread: float  # hours
    decay: float  # of a destination's pull, per km
    age: float  # the mean


MODES = {
    "walk": Mode(4.8, 0, 1.9, -2.4, 0.0, 0.5),
    "bike": Mode(15, 1, -0.2, -0.5, -0.3, 0.4),
    "transit": Mode(20, 8, -0.7, 0.6, -0.2, 1.2),
    "car": Mode(34, 3, 0.0, 0.6, 0.15, -0.8),
    "car_and_transit": Mode(26, 12, -4.6, 1.4, 0.0, 1.2),
    "other": Mode(28, 5, -2.6, 0.3, 0.1, 0.3),
}
PURPOSES = {
    "work": Purpose(0.26, 0.05, 8.0, 0.9, 0.12, 41),
    "school": Purpose(0.07, 0.01, 8.3, 0.7, 0.2, 22),
    "home": Purpose(0.33, 0.33, 17.5, 1.9, 0.16, 39),
    "shopping": Purpose(0.10, 0.21, 14.5, 2.6, 0.45, 46),
    "leisure": Purpose(0.08, 0.22, 20.0, 2.6, 0.25, 35),
    "meal": Purpose(0.06, 0.09, 12.3, 0.9, 0.6, 37),
    "escort": Purpose(0.05, 0.03, 16.2, 1.2, 0.4, 40),
    "health": Purpose(0.02, 0.01, 10.5, 1.8, 0.22, 58),
    "other": Purpose(0.03, 0.05, 13.5, 4.0, 0.25, 42),
}
# A grid of 7 by 5 districts, with downtown in the middle.
DISTRICTS = [f"{row}{column}" for row in "ABCDE" for column in range(1, 8)]
DISTRICT_KM = 2.5
JOBS_PER_SIZE = 40_000
WEEKDAY_SHARE = 0.77
DETOUR = 1.25


def simulated_city(
    n: int = 60_000,
    *,
    seed: int | None = 0,
    kind: Kind = "pandas",
) -> NativeFrame:
    """Draw `n` simulated trips.

    Destinations lose their pull with distance, each purpose has its own peak hour, and each mode
    its own speed: see `PURPOSES` and `MODES`. `length` is in km, `duration` in minutes, `speed` in
    km/h, and `departure` and `arrival` in decimal hours.
    """
    n = whole_number(n, "n", 0)
    rng = np.random.default_rng(seed_of(seed))
    modes = Mode(*np.array(list(MODES.values())).T)
    purposes = Purpose(*np.array(list(PURPOSES.values())).T)

    weekday = rng.random(n) < WEEKDAY_SHARE
    shares = np.array([purposes.weekend_share, purposes.weekday_share])
    purpose = _choose(rng, shares, weekday.astype(np.int64))
    trip = Purpose(*np.array(purposes)[:, purpose])
    age = np.rint(16 + rng.gamma(5, (trip.age - 16) / 5)).clip(max=95)
    departure = np.round(rng.normal(trip.peak + 0.8 * ~weekday, trip.spread), 2) % 24

    centres, downtown, size = _districts()
    between = np.linalg.norm(centres[:, None] - centres, axis=2)
    origin = _choose(rng, size[None], np.zeros(n, np.int64))
    pull = size * np.exp(-np.reshape(purposes.decay, (-1, 1, 1)) * between)
    destination = _choose(rng, pull.reshape(-1, len(DISTRICTS)), purpose * len(DISTRICTS) + origin)
    offset = centres[destination] - centres[origin] + rng.triangular(-1, 0, 1, (n, 2)) * DISTRICT_KM
    length = np.round(0.1 + DETOUR * np.linalg.norm(offset, axis=1), 2)

    utility = rng.gumbel(size=(n, len(MODES))) + modes.constant
    utility += np.outer(np.log(length), modes.per_log_km)
    utility += np.outer((age - 40) / 10, modes.per_decade_of_age)
    utility += np.outer(downtown[destination], modes.downtown)
    mode = utility.argmax(axis=1)
    moving = 60 * length / np.take(modes.speed, mode) * rng.lognormal(0, 0.2, n)
    duration = np.round(np.take(modes.wait, mode) + moving, 1)

    columns = {
        "mode": pa.array(list(MODES)).take(mode),
        "purpose": pa.array(list(PURPOSES)).take(purpose),
        "origin": pa.array(DISTRICTS).take(origin),
        "destination": pa.array(DISTRICTS).take(destination),
        "day": pa.array(["weekend", "weekday"]).take(weekday.astype(np.int64)),
        "age": age.astype(np.int64),
        "length": length,
        "duration": duration,
        "speed": np.round(60 * length / duration, 1),
        "departure": np.round(departure, 2),
        "arrival": np.round(np.round(departure + duration / 60, 2) % 24, 2),
    }
    return _frame(columns, kind)


def simulated_survey(
    n: int = 10_000, *, seed: int | None = 0, kind: Kind = "pandas"
) -> tuple[NativeFrame, NativeFrame, NativeFrame]:
    """Draw `n` simulated households in the same districts, their persons, and a day of trips.

    The keys are `household`, `person` and `trip`. Times are minutes after midnight.
    """
    centres, _, size = _districts()
    rng = np.random.default_rng(seed_of(seed))
    tables = draw_survey(whole_number(n, "n", 1), rng, DISTRICTS, centres, size)
    households, persons, trips = (_frame(columns, kind) for columns in tables)
    return households, persons, trips


def simulated_zones(*, kind: Kind = "pandas") -> NativeFrame:
    """The districts of `simulated_city`, for `Zones`: centroids in metres, and jobs."""
    centres, _, size = _districts()
    south, east = 1000 * centres.T
    columns = {"zone": DISTRICTS, "x": east, "y": south.max() - south}
    return _frame(columns | {"jobs": np.rint(JOBS_PER_SIZE * size).astype(np.int64)}, kind)


def _districts() -> tuple[Floats, Floats, Floats]:
    """Their centres in km, how near each is to downtown, and its pull."""
    centres = np.array(np.divmod(np.arange(len(DISTRICTS)), 7)).T * DISTRICT_KM
    downtown = np.exp(-np.linalg.norm(centres - centres[len(DISTRICTS) // 2], axis=1) / 3)
    return centres, downtown, 0.15 + downtown


def _frame(columns: dict[str, Any], kind: Kind) -> NativeFrame:
    if kind not in get_args(Kind):
        raise InputError(f"kind must be 'pandas', 'polars' or 'pyarrow', not {kind!r}.")
    return build({name: Values(pa.array(column)) for name, column in columns.items()}, kind)


def _choose(rng: np.random.Generator, weights: Floats, row: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each entry of `row`, a column drawn in proportion to that row of `weights`."""
    cumulative = np.cumsum(weights / weights.sum(axis=1, keepdims=True))
    found = np.searchsorted(cumulative, row + rng.random(len(row))) - row * weights.shape[1]
    return found.clip(0, weights.shape[1] - 1)
