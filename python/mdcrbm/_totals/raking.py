"""Totals that the biases can meet: each adds one number to those of the states that it counts."""

import numpy as np
from scipy import sparse

from .._base.arrays import Floats, sum_by
from .._model.fitted import Fitted
from . import tilting

TOLERANCE = 1e-4
RIDGE = 1e-6
NONE_WANTED = -40
SWEEPS = 100
ROUNDING = 0.002


class Raking:
    def __init__(self, fitted: Fitted, margins: list[sparse.csr_array], threads: int) -> None:
        """Each margin is totals x free states."""
        self.margins, self.threads = margins, threads
        self.parts = sparse.csr_array(sparse.vstack(margins))
        self.margin = np.repeat(np.arange(len(margins)), [each.shape[0] for each in margins])
        self.column = np.repeat(np.arange(len(fitted.free)), [v.states for v in fitted.free])
        self.state_shares = self._state_shares(fitted)
        self.before = self.parts @ self.state_shares
        self.multipliers = np.zeros(len(self.before))

    def shares(self, fitted: Fitted) -> Floats:
        return np.asarray(self.parts @ self._state_shares(fitted))

    def _state_shares(self, fitted: Fitted) -> Floats:
        weights, totals = fitted.engine.shift_pool(np.zeros(len(self.column)), self.threads)
        return np.asarray(totals / weights.sum())

    def agreed(self, aims: Floats) -> Floats:
        """Zones and districts are one free column, on which totals can only be met if they agree.

        This rakes that column alone, and takes the mean of the shares that each margin leaves.
        """
        aims, columns = aims.copy(), [{*self.column[each.indices]} for each in self.margins]
        for column in range(self.column[-1] + 1):
            if len(margins := [i for i, each in enumerate(columns) if each == {column}]) < 2:
                continue
            shares, left = self.state_shares * (self.column == column), []
            for i in margins * SWEEPS:
                parts, wanted = self.margins[i], aims[self.margin == i]
                rest = max(1 - wanted.sum(), 0) / max(1 - (parts @ shares).sum(), 1e-12)
                ratios = wanted / np.maximum(parts @ shares, 1e-300)
                shares = shares * (ratios @ parts + rest * (1 - parts.sum(axis=0)).clip(0))
                left.append(shares := shares / shares.sum())
            shared = np.isin(self.margin, margins)
            aims[shared] = (self.parts @ np.mean(left[-len(margins) :], axis=0))[shared]
        return aims

    def applied(self, fitted: Fitted, aims: Floats) -> Fitted:
        """Each call starts from the multipliers of the last."""

        def tilt(change: Floats) -> tuple[Floats, Floats]:
            weights, totals = fitted.engine.shift_pool((start + change) @ self.parts, self.threads)
            return weights, self.parts @ totals

        start = self.multipliers
        if not start.any():  # each total's own ratio, which spares rare labels many small steps
            start = np.log(np.maximum(aims, 1e-12) / np.maximum(self.before, 1e-12))
            start[(aims == 0) & (self.before > 1e-12)] = NONE_WANTED
        point = tilting.solve(tilt, aims, aims, RIDGE, TOLERANCE)
        self.multipliers = start + point.multipliers
        bias = fitted.model.visible_bias + self.multipliers @ self.parts
        return fitted.but(visible_bias=bias, pool_weights=point.member_weights)

    def strain(self, aims: Floats) -> Floats:
        """How far a total's bias rose over its margin's mean, or the uncounted labels' did."""
        multipliers, margin = np.where(aims > 0, self.multipliers, np.nan), self.margin
        typical = sum_by(margin, np.nan_to_num(multipliers) * self.before)
        covered = sum_by(margin, self.before * (aims > 0))
        lifts = np.nan_to_num(multipliers - typical[margin])
        rest = np.where(sum_by(margin, aims) < 1 - ROUNDING, -typical, 0) * (covered > 0)
        return np.maximum(lifts, np.where(lifts < 0, rest[margin], 0))
