"""Reweights the pool until its samples have the training table's shares and means.

One-way shares are met by a shift of the visible biases, which reweights the members exactly. Some
two-way moments are then met by weighting each member by what it expects of them. That leaves the
energy alone: a shift solved together with those weights can grow large by cancelling them in the
pool, and it then distorts every conditional.
"""

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._base.devices import Compute
from .._base.threads import serial_blas
from .._columns.variable import States
from .._totals import tilting
from .dataset import Dataset
from .moments import Moment, Scores, given_members, list_moments, list_shares
from .objective import Parameters
from .pool import Pool, engine_of
from .thin_zones import smoothed

TOLERANCE = 0.4  # in standard errors of a pool-sized sample
CLEAR = 1  # standard errors of the table's own figure
MOST_MOMENTS = 64
MOMENT_RIDGE = 0.003
# Members, over their effective number.
RENEWED_ABOVE, MOST_CONCENTRATION = 1.2, 1.5
RENEWAL_SWEEPS = 2
# How much of the correction is tried, until the weights are even enough.
CORRECTIONS = (1, 0.7, 0.4, 0.2)
MOST_SCORES = 2**21  # held at once while the moments are searched


class Calibration:
    def __init__(
        self, data: Dataset, completed: States, parameters: Parameters, pool: Pool, compute: Compute
    ) -> None:
        self.data, self.completed, self.parameters, self.pool = data, completed, parameters, pool
        self.backend, self.threads = compute
        self.members = len(pool.bits)
        self.weights = np.ones(self.members)
        self.tolerance = TOLERANCE / np.sqrt(self.members)

    def run(self, seed: int) -> tuple[Parameters, Pool, Floats]:
        """Return the shifted parameters, and the pool with the weight of each member."""
        self._meet_shares()
        if (self.weights**2).mean() > RENEWED_ABOVE:
            self._renew(seed)
            self._meet_shares()
        with serial_blas():
            if moments := self._worst(list_moments(self.data, self.completed)):
                self._meet_moments(moments + list_shares(self.data, self.completed))
                self._meet_shares()  # those weights hold only some of them
        return self.parameters, self.pool, self.weights

    def _engine(self, members: slice = slice(None)) -> _core.Engine:
        bits, weights = self.pool.bits[members], self.weights[members]
        return engine_of(self.backend, self.data, self.parameters, bits, weights)

    def _meet_shares(self) -> None:
        engine, weights = self._engine(), self.data.weights
        totals = smoothed(self.data, self.data.totals(self.completed, weights))
        shares = np.concatenate(totals) / weights.sum()
        # The pool cannot tell shares apart below one member, and must not chase its noise there.
        point = tilting.solve(
            lambda shift: engine.shift_pool(shift, self.threads),
            shares,
            shares,
            1 / self.members,
            self.tolerance,
        )
        bias = self.parameters.visible_bias + point.multipliers.astype(np.float32)
        self.parameters = self.parameters._replace(visible_bias=bias)
        self.weights = point.member_weights

    def _renew(self, seed: int) -> None:
        """Replace uneven members by new ones of equal weight, from the shifted model."""
        engine, collapsed = self._engine(), _core.Sweep.COLLAPSED
        starts = engine.sample(self.members, seed, self.threads)
        bits = engine.draw_latents(starts, collapsed, RENEWAL_SWEEPS, seed, 1, self.threads)
        self.pool, self.weights = self.pool._replace(bits=bits), np.ones(self.members)

    def _worst(self, moments: list[Moment]) -> list[Moment]:
        """Empty if all are close. Otherwise close ones are listed too, or they would give way."""
        if not moments:
            return []
        sums, step = np.zeros(len(moments)), MOST_SCORES // len(moments)
        for members in (slice(first, first + step) for first in range(0, self.members, step)):
            scores = given_members(moments, self._engine(members), self.data, self.threads)
            sums += _weighted(scores, self.weights[members])
        errors = np.abs(sums) / self.members * np.sqrt(min(self.data.rows, self.members))
        worst = np.argsort(-errors, kind="stable")[:MOST_MOMENTS]
        return [moments[i] for i in worst] if errors.max() > CLEAR else []

    def _meet_moments(self, moments: list[Moment]) -> None:
        scores = given_members(moments, self._engine(), self.data, self.threads)

        def weights_for(multipliers: Floats) -> Floats:
            exponents = multipliers.astype(np.float32) @ scores
            return self.weights * np.exp(exponents.clip(-20, 20), dtype=float)

        def tilt(multipliers: Floats) -> tuple[Floats, Floats]:
            weights = weights_for(multipliers)
            return weights, _weighted(scores, weights)

        goal, variance = np.zeros(len(scores)), (scores @ scores.T).astype(float) / self.members
        point = tilting.solve(tilt, goal, variance, MOMENT_RIDGE, self.tolerance)
        before = np.linalg.norm(_weighted(scores, self.weights))
        for correction in CORRECTIONS:
            weights = weights_for(correction * point.multipliers)
            weights /= weights.mean()
            # Moments that no weights can meet give multipliers that may do harm.
            helps = np.linalg.norm(_weighted(scores, weights)) < before
            if helps and (weights**2).mean() <= MOST_CONCENTRATION:
                self.weights = np.maximum(weights, tilting.LEAST_WEIGHT)
                return


def _weighted(scores: Scores, weights: Floats) -> Floats:
    return (scores @ weights.astype(np.float32)).astype(float)
