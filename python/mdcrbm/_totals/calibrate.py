"""`calibrate`: the nearest model whose samples meet control totals.

Each total adds one number to the biases of the states that it counts. As in raking a survey's
weights, that leaves every odds ratio between columns as it was.
"""

import dataclasses

import numpy as np

from .._base.arrays import Floats, sum_by
from .._base.errors import InputError
from .._columns.variable import require_finite
from .._model.fitted import Fitted
from .._queries.drawing import Simulation
from . import tilting
from .targets import Control, Targets, read_controls, share_of

# Formulas, rules and a thin pool's sweep move shares a little, so samples then have the last word.
CHECKED_ROWS = 1_000_000
ROWS_AT_ONCE = 250_000
ROUNDS = 4
GOOD_ENOUGH = 0.0012
MOST_RESIDUAL = 0.002
TOLERANCE = 1e-4
RIDGE = 1e-6
NONE_WANTED = -40
# Past these limits, samples would rest on what the model only guesses, or on a few latent states.
MOST_SHIFT = np.log(100)
FEWEST_MEMBERS = 300
MOST_NAMED = 4


def calibrate(fitted: Fitted, targets: Targets, threads: int) -> Fitted:
    require_finite(fitted.free, "calibrate")
    controls, total = read_controls(fitted, targets)
    raking = Raking(fitted, controls, threads)
    goals = aims = np.array([control.goal for control in controls])
    for seed in range(ROUNDS):
        model = raking.model(aims)
        shares = _sampled_shares(model, controls, seed, threads)
        if np.abs(shares - goals).max() <= GOOD_ENOUGH:
            break
        aims = raking.corrected(aims, goals, shares)
    if (missed := np.abs(shares - goals) - MOST_RESIDUAL).max() > 0:
        raise raking.refusal(missed, "Samples still miss them.")
    residuals = [
        (control.column, control.label, control.goal, before, after)
        for control, before, after in zip(controls, raking.before, shares, strict=True)
    ]
    return model.but(
        notes=dataclasses.replace(fitted.notes, total_weight=total, controls=residuals)
    )


class Raking:
    def __init__(self, fitted: Fitted, controls: list[Control], threads: int) -> None:
        self.fitted, self.controls, self.threads = fitted, controls, threads
        first = np.cumsum([0, *(variable.states for variable in fitted.free)])
        self.states = int(first[-1])
        # A sparse matrix of controls x states.
        self.control = np.array([i for i, c in enumerate(controls) for _ in c.counted], int)
        self.state = np.array([first[c.free_column] + k for c in controls for k in c.counted], int)
        self.part = np.array([part for c in controls for part in c.counted.values()])
        self.column = np.unique([c.column for c in controls], return_inverse=True)[1]
        weights, sums = self._tilt(np.zeros(len(controls)))
        self.before = sums / weights.sum()

    def _shift(self, multipliers: Floats) -> Floats:
        return sum_by(self.state, self.part * multipliers[self.control], self.states)

    def _tilt(self, multipliers: Floats) -> tuple[Floats, Floats]:
        weights, totals = self.fitted.engine.shift_pool(self._shift(multipliers), self.threads)
        return weights, sum_by(self.control, self.part * totals[self.state], len(self.controls))

    def model(self, aims: Floats) -> Fitted:
        # Starting from each total's own ratio spares rare labels many small steps.
        ratios = np.log(np.maximum(aims, 1e-12) / np.maximum(self.before, 1e-12))
        if (excess := ratios - MOST_SHIFT).max() > 0:
            raise self.refusal(excess, "The model has too few such trips.")
        start = np.where(aims > 0, ratios, NONE_WANTED)
        point = tilting.solve(
            lambda change: self._tilt(start + change), aims, aims, RIDGE, TOLERANCE
        )
        multipliers = start + point.multipliers
        strain = self._strain(np.where(aims > 0, multipliers, np.nan), aims)
        members = len(point.member_weights) / (point.member_weights**2).mean()
        if strain.max() > MOST_SHIFT or members < FEWEST_MEMBERS:
            reason = "They would need trips that the model hardly saw."
            raise self.refusal(strain - min(MOST_SHIFT, strain.max()) / 2, reason)
        bias = self.fitted.model.visible_bias + self._shift(multipliers)
        return self.fitted.but(visible_bias=bias, pool_weights=point.member_weights)

    def _strain(self, multipliers: Floats, aims: Floats) -> Floats:
        """How far a total's bias rose over its column's mean, or the uncounted labels' did."""
        typical = sum_by(self.column, np.nan_to_num(multipliers) * self.before)
        covered = sum_by(self.column, self.before * (aims > 0))
        lifts = np.nan_to_num(multipliers - typical[self.column])
        rest = np.where(sum_by(self.column, aims) < 1 - MOST_RESIDUAL, -typical, 0) * (covered > 0)
        return np.maximum(lifts, np.where(lifts < 0, rest[self.column], 0))

    def corrected(self, aims: Floats, goals: Floats, shares: Floats) -> Floats:
        """Aim off by what samples clearly miss, and keep each column's sum within one."""
        clear = np.abs(goals - shares) > 2 * np.sqrt(goals * (1 - goals) / CHECKED_ROWS)
        aims = np.where(clear & (shares > 0), aims * goals / np.maximum(shares, 1e-12), aims)
        sums, wanted = sum_by(self.column, aims), sum_by(self.column, goals)
        return aims / np.where(wanted > 1 - 1e-9, sums, np.maximum(sums, 1))[self.column]

    def refusal(self, blame: Floats, reason: str) -> InputError:
        """Names the totals with positive blame, and the worst of each column first."""
        order = [int(i) for i in np.argsort(-blame) if blame[i] > 0]
        worst = list({self.column[i]: i for i in reversed(order)}.values())
        named = sorted(order, key=lambda i: i not in worst)[:MOST_NAMED]
        listed = "; ".join(
            f"{self.controls[i]} ({self.controls[i].goal:.2%}, from {self.before[i]:.2%})"
            for i in named
        )
        problem = "conflict" if len(worst) > 1 else "cannot be supported by the data"
        return InputError(f"These targets {problem}: {listed}. {reason}")


def _sampled_shares(fitted: Fitted, controls: list[Control], seed: int, threads: int) -> Floats:
    if fitted.queries.follows_pool:
        return Raking(fitted, controls, threads).before
    shares, names = [], list({control.column for control in controls})
    for part in range(parts := CHECKED_ROWS // ROWS_AT_ONCE):
        simulation = Simulation(fitted, parts * seed + part, False, threads)
        trips = simulation.sample(ROWS_AT_ONCE, {}, names=names)
        drawn = {name: fitted[name].encode(trips[name].array) for name in names}
        counts = {n: np.bincount(drawn[n].states, minlength=fitted[n].states) for n in drawn}
        shares.append([share_of(c, drawn[c.column], counts[c.column]) for c in controls])
    return np.mean(shares, axis=0)
