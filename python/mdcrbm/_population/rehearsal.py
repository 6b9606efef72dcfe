"""Corrects the steps of a day by what they choose once they run on their own.

A step is trained on real days so far, but is later asked about drawn ones, and small errors add up.
A drawn trip suits another member a little less well than a real one, so that too few are shared.
Shared trips are short, so the rest of the day comes out too long.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._base.arrays import Floats, Indices, sum_by
from .._columns.variable import States
from .fields import Cells
from .fitted import FittedPopulation
from .lifts import DOUBT, Lift
from .steps import MOST_ROWS, Trained
from .survey import HOUSEHOLDS, TRIPS, owners

PERSONS = 25_000  # who get a day in one round
MOST_REPEATS = 2  # of a small survey's households
# For each round, how many times over a miss is made up for. Most choices are clear, so shares move
# less than their odds do. The last round cannot overshoot.
GAINS = 2, 2, 1.5, 1
BANDS = _core.population.BANDS
TRIPS_OF_A_TOUR = 2  # that are alike, so that they count as one, and follow one choice
MOST_TILT = 0.5  # in one round
FEWEST_TRIPS = 1000  # for their mean length, which has a long tail, to be worth meeting


def rehearse(
    build: Callable[[], FittedPopulation],
    steps: Sequence[Trained],
    survey: Cells,
    weights: Floats,
    rng: np.random.Generator,
    threads: int,
) -> None:
    """Draws days for the survey's own people, and changes the steps that `build` puts together."""
    count = round(len(weights) * min(PERSONS / max(len(survey.persons), 1), MOST_REPEATS))
    for gain in GAINS:
        fitted, rows = build(), np.resize(rng.permutation(len(weights)), count)
        real, slots = survey.take(rows), len(fitted.model.slots)
        people = real._replace(trips_of=None, trips=real.trips[:0])
        keys, seed = np.arange(count, dtype=np.uint64), int(rng.integers(2**63))
        drawn = fitted.draw(people, keys, seed, True, threads)
        recorded = fitted.model.record(drawn, MOST_ROWS)
        join = steps[[step.name for step in fitted.model.steps].index("(together)")]
        for step, (boards, chosen, _, homes) in zip(steps, recorded, strict=True):
            of_days = boards.shape[1] == slots
            if of_days and step.yardstick and len(chosen) and step is not join:
                step.yardstick.correct(boards.T, chosen, weights[rows][homes])
        if len(join.bias):
            wanted, made = (_shared(fitted, own) @ weights[rows] + DOUBT for own in (real, drawn))
            join.bias[1] += gain * np.log(wanted / made)
        if (destination := fitted.plan["destination"]) >= 0 and fitted.plan["dimensions"]:
            sides = [_Ways.of(fitted, own, weights[rows]) for own in (real, drawn)]
            if all(side.lengths.any() for side in sides):
                _tilt(fitted, steps, _Tilts(*sides), recorded[destination][1], gain)


def _tilt(
    fitted: FittedPopulation, steps: Sequence[Trained], tilts: "_Tilts", chosen: States, gain: float
) -> None:
    """`chosen` are the drawn states of the destinations' step."""
    if len(bias := steps[fitted.plan["destination"]].bias):
        bias[:BANDS] += tilts.of_bands(chosen)
    if (mode := fitted.plan["mode"]) >= 0 and (states := len(steps[mode].bias)):
        table = np.ones((BANDS + 2, states))  # the last row is for no way at all
        table[:-1] = np.exp([tilts.of_mode(state, gain) for state in range(states)]).T
        ways, slot = np.arange(len(table)), [slot.name for slot in fitted.model.slots].index("way")
        steps[mode].lifts.append(Lift((slot, slot), (ways, 0 * ways), table))


def _shared(fitted: FittedPopulation, cells: Cells) -> Floats:
    """For each household, how many trips have both the times of an earlier one."""
    assert cells.members is not None
    homes = owners(cells.members, cells.trips_of, TRIPS, HOUSEHOLDS)
    leaves, takes = (fitted.of_trips(cells.trips, role) for role in ("departure", "duration"))
    order = np.lexsort((takes, leaves, homes))
    repeats = (np.diff([homes[order], leaves[order], takes[order]]) == 0).all(axis=0)
    return sum_by(homes[1:], repeats, len(cells.members))


class _Ways(NamedTuple):
    """The trips that have both their zones."""

    lengths: Floats
    ways: Indices  # as on the board: 0 within a zone, and then by band
    modes: Floats
    weights: Floats

    @classmethod
    def of(cls, fitted: FittedPopulation, cells: Cells, weights: Floats) -> Self:
        assert cells.members is not None
        ends = np.array([fitted.of_trips(cells.trips, role) for role in ("origin", "destination")])
        known = np.isfinite(ends).all(axis=0)
        start, end = ends[:, known].astype(np.int64)
        points = fitted.model.points.reshape(-1, fitted.plan["dimensions"]).astype(float)
        lengths = np.linalg.norm(points[start] - points[end], axis=1)
        ways = (start != end) * (1 + np.searchsorted(fitted.plan["band_edges"], lengths, "right"))
        has_modes = fitted.plan["mode"] >= 0
        modes = fitted.of_trips(cells.trips, "mode")[known] if has_modes else 0 * lengths
        homes = owners(cells.members, cells.trips_of, TRIPS, HOUSEHOLDS)[known]
        return cls(lengths, ways, modes, weights[homes])

    def by(self, mode: int) -> Self:
        own = self.modes == mode
        return type(self)(self.lengths[own], self.ways[own], self.modes[own], self.weights[own])

    @property
    def mean(self) -> float:
        return float(np.average(self.lengths, weights=self.weights))

    @property
    def variance(self) -> float:
        """Of the mean."""
        shares = self.weights / self.weights.sum()
        return TRIPS_OF_A_TOUR * float(shares**2 @ (self.lengths - self.mean) ** 2)


class _Tilts:
    """Log-odds by way, which make drawn trips as long as real ones."""

    def __init__(self, real: _Ways, drawn: _Ways) -> None:
        self.real, self.drawn = real, drawn
        counts = np.bincount(drawn.ways, minlength=BANDS + 1).clip(min=1)
        self.lengths = np.maximum.accumulate(sum_by(drawn.ways, drawn.lengths, BANDS + 1) / counts)
        self.scores = np.log1p(self.lengths / drawn.mean)  # or only the longest trips would move

    def of_bands(self, destinations: States) -> Floats:
        """Trips to a zone that has no name, and back from it, make up for all."""
        free = destinations[destinations < BANDS].astype(np.int64) + 1
        share = TRIPS_OF_A_TOUR * len(free) / len(self.drawn.ways)
        return self._tilt(free, self._gap(self.real, self.drawn) / max(share, 1e-9))[1:]

    def of_mode(self, mode: int, gain: float) -> Floats:
        """Modes only trade trips, so they leave what all lack together to the bands."""
        real, drawn = self.real.by(mode), self.drawn.by(mode)
        gap = self._gap(real, drawn, self.drawn.mean / self.real.mean)
        return self._tilt(drawn.ways, gain * gap)

    @staticmethod
    def _gap(real: _Ways, drawn: _Ways, scale: float = 1) -> float:
        """Less of it, the more it could be chance."""
        if min(len(real.ways), len(drawn.ways)) < FEWEST_TRIPS:
            return 0
        gap = real.mean * scale - drawn.mean
        return gap and gap**3 / (gap**2 + real.variance + drawn.variance)

    def _tilt(self, ways: Indices, gap: float) -> Floats:
        """That with which the mean length of these ways moves by about `gap`."""
        if len(np.unique(self.lengths[ways])) < 2:
            return np.zeros(BANDS + 1)
        centred = self.scores - self.scores[ways].mean()
        slope = centred[ways] @ self.lengths[ways] / len(ways)
        tilt: Floats = centred * min(max(gap / slope, -MOST_TILT), MOST_TILT)
        return tilt - float(np.log(np.exp(tilt[ways]).mean()))  # so that their share stays
