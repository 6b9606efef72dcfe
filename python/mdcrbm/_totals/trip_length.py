"""The lever that gives a model a mean trip length: a slope in the biases of its bands."""

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError
from .._columns.geography import distances, places_of
from .._columns.roles import roles_of
from .._model.fitted import Fitted
from . import tilting

TOLERANCE = 1e-4
MOST_CHANGE = 2  # as a factor
ROWS = 500_000


class TripLength:
    def __init__(self, fitted: Fitted, goal: float, threads: int) -> None:
        geography, roles = fitted.model.geography, roles_of(fitted[name] for name in fitted.index)
        first = geography.separations[0] if geography.separations else None
        ends = [geography.columns[i].column for i in (first.start, first.end)] if first else []
        wanted = [fitted.index.get(name or "") for name in (roles.origin, roles.destination)]
        if first is None or not first.edges or not geography.measure or ends != wanted:
            raise InputError(
                "trip_length needs a model of origins and destinations that was fitted with zones=."
            )
        self.separation, self.goal, self.aim, self.threads = first, goal, goal, threads
        self.unit = geography.measure
        # By free state. Scaled, so that a slope of 1 is a large one.
        self.lengths = np.concatenate(
            [
                variable.column.numbers.centres / goal  # type: ignore[union-attr]
                if i == first.column
                else np.zeros(variable.states)
                for i, variable in enumerate(fitted.free)
            ]
        )
        self.before = self.sampled(fitted, 0)
        if not 1 / MOST_CHANGE <= goal / self.before <= MOST_CHANGE:
            raise InputError(
                f"The data cannot support a trip_length of {goal:g}: the model's is "
                f"{self.before:.3g} ({self.unit}). Check the unit."
            )
        self.aim *= self.expected(fitted) / self.before
        self.slope = 0.0

    def expected(self, fitted: Fitted) -> float:
        """From the mean of each band."""
        weights, sums = self._tilt(fitted, 0)
        return float(self.goal * sums[0] / weights.sum())

    def sampled(self, fitted: Fitted, seed: int) -> float:
        geography, states = (
            fitted.model.geography,
            fitted.queries.sample(ROWS, seed, self.threads)[0],
        )
        ends = (geography.columns[i] for i in (self.separation.start, self.separation.end))
        return float(
            np.nanmean(distances(geography, *(places_of(e, states[e.column]) for e in ends)))
        )

    def _tilt(self, fitted: Fitted, slope: float) -> tuple[Floats, Floats]:
        weights, totals = fitted.engine.shift_pool(slope * self.lengths, self.threads)
        return weights, np.array([totals @ self.lengths])

    def rake(self, fitted: Fitted) -> None:
        """Add to the slope what this model, which has it already, still lacks."""
        aim = np.array([self.aim / self.goal])
        point = tilting.solve(lambda x: self._tilt(fitted, x[0]), aim, np.ones(1), 1e-9, TOLERANCE)
        self.slope += float(point.multipliers[0])

    def applied(self, fitted: Fitted) -> Fitted:
        weights = self._tilt(fitted, self.slope)[0]
        return fitted.but(
            visible_bias=fitted.model.visible_bias + self.slope * self.lengths,
            pool_weights=np.maximum(weights / weights.mean(), tilting.LEAST_WEIGHT),
        )
