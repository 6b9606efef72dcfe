"""`calibrate`: the nearest model whose samples meet control totals.

As in raking a survey's weights, each total gives the trips that it counts one factor. That leaves
every odds ratio as it was, but those between two columns that have totals together.
"""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from .. import _core
from .._base.arrays import Floats, sum_by
from .._base.errors import InputError
from .._columns.variable import require_finite
from .._model.fitted import Fitted
from .._model.notes import LENGTH
from .crossing import MOST_UNITS, Crossing
from .margins import Margin
from .raking import Raking
from .targets import read_targets
from .trip_ends import balanced
from .trip_length import TripLength
from .trips import ROWS, Trips

# Formulas, rules and a thin pool's sweep move shares a little, so samples then have the last word.
SAMPLES = 4
ROUNDS = 8
GOOD_ENOUGH = 0.0012
MOST_RESIDUAL = 0.002
SWEEPS = 20  # between the crossings and the biases
SETTLED = 3e-4
# Past these limits, samples would rest on what the model only guesses, or on a few latent states.
MOST_SHIFT = np.log(100)
FEWEST_MEMBERS = 300
MOST_NAMED = 4
LENGTH_TOLERANCE = 0.005
ROWS_PER_ZONE = 5000


def calibrate(fitted: Fitted, targets: object, trip_length: float | None, threads: int) -> Fitted:
    require_finite(fitted.free, "calibrate")
    margins, total = read_targets(fitted, targets, threads, may_be_none=trip_length is not None)
    if trip_length is None:
        trip_length = next((c[2] for c in fitted.notes.controls if c[0] == LENGTH), None)
    length = None if trip_length is None else TripLength(fitted, trip_length, threads)
    problem = Problem(fitted, margins, length, threads)
    goals = aims = problem.goals
    for attempt in range(ROUNDS):
        model = balanced(problem.solved(aims), ROWS_PER_ZONE, threads)
        shares = problem.sampled_shares(model, attempt)
        stretch = length.sampled(model, attempt + 1) / length.goal if length else 1
        is_long_enough = abs(stretch - 1) <= LENGTH_TOLERANCE
        if np.abs(shares - goals).max(initial=0) <= GOOD_ENOUGH and is_long_enough:
            break
        aims = problem.corrected(aims, shares)
        if length:
            length.aim /= stretch
    if (missed := np.abs(shares - goals) - MOST_RESIDUAL).max(initial=0) > 0:
        raise problem.refusal(missed, "Samples still miss them.")
    if abs(stretch - 1) > 2 * LENGTH_TOLERANCE:
        raise InputError(f"A trip_length of {trip_length:g} conflicts with the other targets.")
    controls: list[Any] = [
        (_one_or_both(margin.names), _one_or_both(margin.labels(i)), *figures)
        for (margin, i), *figures in zip(problem.totals, goals, problem.before, shares, strict=True)
    ]
    if length:
        controls.append((LENGTH, length.unit, length.goal, length.before, stretch * length.goal))
    return model.but(notes=dataclasses.replace(model.notes, total_weight=total, controls=controls))


def _one_or_both(texts: list[str]) -> str | list[str]:
    return texts[0] if len(texts) == 1 else texts


class Problem:
    """Its vectors have an entry for each total, margin after margin."""

    def __init__(
        self, fitted: Fitted, margins: list[Margin], length: TripLength | None, threads: int
    ) -> None:
        self.fitted, self.margins, self.length, self.threads = fitted, margins, length, threads
        self.totals = [(margin, i) for margin in margins for i in range(len(margin.goals))]
        self.margin = np.repeat(np.arange(len(margins)), [len(each.goals) for each in margins])
        self.goals = np.concatenate([[], *(margin.goals for margin in margins)])
        self.crossings: dict[int, Crossing] = {}
        biased, trips = [], Trips(fitted, 0, threads)
        for i, margin in enumerate(margins):
            if isinstance(lever := _lever(margin, trips, threads), Crossing):
                self.crossings[i] = lever
            else:
                biased.append(lever)
        units = sum(len(crossing.only) for crossing in self.crossings.values())
        if len(fitted.model.hidden_bias) + units > _core.MAX_HIDDEN:
            raise InputError(f"These totals need {units} more latent units than there is room for.")
        self.biased = ~np.isin(self.margin, list(self.crossings))
        self.raking = Raking(fitted, biased, threads) if biased else None
        self.before = np.empty(len(self.goals))
        self.before[self.biased] = self.raking.before if self.raking else []
        self.exact = trips.all_exact
        for i, crossing in self.crossings.items():
            # A crossing sees only one part of a column that is a formula.
            shares = crossing.shares(fitted) if self.exact else margins[i].shares(trips)
            self.before[self.margin == i] = shares

    def solved(self, aims: Floats) -> Fitted:
        aims, biased = aims.copy(), self.biased
        ratios = np.log(np.maximum(aims, 1e-12) / np.maximum(self.before, 1e-12))
        matters = biased | (aims > MOST_RESIDUAL)
        if (excess := ratios * matters - MOST_SHIFT).max(initial=0) > 0:
            raise self.refusal(excess, "The model has too few such trips.")
        if self.raking:
            aims[biased] = self.raking.agreed(aims[biased])
        for _ in range(SWEEPS):
            model = self.length.applied(self.fitted) if self.length else self.fitted
            for crossing in self.crossings.values():
                model = crossing.applied(model)
            model = self.raking.applied(model, aims[biased]) if self.raking else model
            self._check(model, aims)
            if self.length and abs(self.length.expected(model) / self.length.aim - 1) > 3 * SETTLED:
                self.length.rake(model)
                continue
            # One at a time, since two that share a column would each correct it.
            shares = {i: crossing.shares(model) for i, crossing in self.crossings.items()}
            gaps = {i: np.abs(each - aims[self.margin == i]).max() for i, each in shares.items()}
            if max(gaps.values(), default=0) <= SETTLED:
                break
            worst = max(gaps, key=gaps.__getitem__)
            self.crossings[worst].rake(aims[self.margin == worst], shares[worst])
        return model

    def _check(self, model: Fitted, aims: Floats) -> None:
        if not self.margins:
            return
        strain = np.abs(np.log((aims + MOST_RESIDUAL) / (self.before + MOST_RESIDUAL)))
        strain = strain.clip(max=MOST_SHIFT)
        if self.raking:
            strain[self.biased] = self.raking.strain(aims[self.biased])
        weights = model.model.pool_weights.astype(float)
        if strain.max() > MOST_SHIFT or weights.sum() ** 2 / (weights**2).sum() < FEWEST_MEMBERS:
            reason = "They would need trips that the model hardly saw."
            raise self.refusal(strain - min(MOST_SHIFT, strain.max()) / 2, reason)

    def _pool_shares(self, model: Fitted) -> Floats:
        shares = np.empty(len(self.goals))
        if self.raking:
            shares[self.biased] = self.raking.shares(model)
        for i, crossing in self.crossings.items():
            shares[self.margin == i] = crossing.shares(model)
        return shares

    def sampled_shares(self, model: Fitted, attempt: int) -> Floats:
        if not self.margins or (self.exact and model.queries.follows_pool):
            return self._pool_shares(model)
        shares = []
        for seed in range(SAMPLES * attempt, SAMPLES * (attempt + 1)):
            trips = Trips(model, seed, self.threads)
            trips.draw(list({name for margin in self.margins for name in margin.names}))
            shares.append(np.concatenate([margin.shares(trips) for margin in self.margins]))
        return np.asarray(np.mean(shares, axis=0))

    def corrected(self, aims: Floats, shares: Floats) -> Floats:
        """Aim off by what samples clearly miss, and keep each margin's sum within one."""
        goals = self.goals
        clear = np.abs(goals - shares) > 2 * np.sqrt(goals * (1 - goals) / (SAMPLES * ROWS))
        aims = np.where(clear & (shares > 0), aims * goals / np.maximum(shares, 1e-12), aims)
        sums, wanted = sum_by(self.margin, aims), sum_by(self.margin, goals)
        return aims / np.where(wanted > 1 - 1e-9, sums, np.maximum(sums, 1))[self.margin]

    def refusal(self, blame: Floats, reason: str) -> InputError:
        """Names the totals with positive blame, and the worst of each margin first."""
        order = [int(i) for i in np.argsort(-blame) if blame[i] > 0]
        worst = list({self.margin[i]: i for i in reversed(order)}.values())
        listed = "; ".join(
            f"{Margin.describe(*self.totals[i])} ({self.goals[i]:.2%}, from {self.before[i]:.2%})"
            for i in sorted(order, key=lambda i: i not in worst)[:MOST_NAMED]
        )
        problem = "conflict" if len(worst) > 1 else "cannot be supported by the data"
        return InputError(f"These targets {problem}: {listed}. {reason}")


def _lever(margin: Margin, trips: Trips, threads: int) -> sparse.csr_array | Crossing:
    """What moves a margin: the biases, by totals x free states, or else further latent units."""
    if len(axes := margin.axes) == 1:
        sources = trips.sources(trips.fitted.index[axes[0].variable.name])
        return trips.parts(axes[0], sources)[margin.cells[0]]
    sources = [trips.best_source(axis) for axis in axes]
    parts = [trips.parts(axis, [source]) for axis, source in zip(axes, sources, strict=True)]
    if sources[0] == sources[1]:
        return parts[0][margin.cells[0]] * parts[1][margin.cells[1]]
    if min(len(axis.labels) for axis in axes) > MOST_UNITS:
        raise InputError(
            f"targets: one of {' and '.join(map(repr, margin.names))} must have totals for at most "
            f"{MOST_UNITS} labels or bands. Give them by larger groups, such as districts."
        )
    # A given number blends the weights of two states, which would blur the edge of a unit's band.
    costs = [(len(a.labels) > MOST_UNITS, bool(a.bands), len(a.labels)) for a in axes]
    i, j = (0, 1) if costs[0] <= costs[1] else (1, 0)
    columns = trips.marks(sources[i]), trips.marks(sources[j])
    return Crossing(parts[i], parts[j], columns, (margin.cells[i], margin.cells[j]), threads)
