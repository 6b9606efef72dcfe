"""The epoch loop: validation, the learning-rate schedule and stopping."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.devices import Compute
from .._base.errors import TrainingError
from .._columns.variable import States, Variable
from .checkpoint import Arrays, Checkpoint
from .dataset import Dataset, is_drawn
from .history import History, coverage, record
from .objective import Parameters, trainer_arguments
from .penalty import RAMP
from .settings import Recipe

type OnEpoch = Callable[[float], None]  # takes the cost
# From how far through a pass each step lies, to its rate and its share of the penalty.
type Schedule = Callable[[Floats], tuple[Floats, Floats]]

# Threads meet twice per step. On a busy machine that can cost far more than a small step takes.
LEAST_SHARED_WORK = 3e6
WARM_UP = 0.03
COOL_DOWN = 0.7  # the share of all steps over which the rate falls to zero
FINISH = 0.25  # the closing steps on all rows, as a share of the steps before them
PATIENCE = 0.3  # epochs without a better validation loss, as a share of those planned
LEAST_PATIENCE = 4
NOISE = 0.05  # nats per row by which the validation loss may rise and still count as its best
CHECKED_ROWS = 2000
# Losses, over that of independent columns, that count as divergence: in an epoch, and at the end.
RUNAWAY_LOSS = 5
USELESS_LOSS = 1.25


@dataclasses.dataclass(frozen=True)
class Trained:
    parameters: Parameters
    completed: States  # the table, with empty cells drawn from the model
    coefficient_rows: int
    history: History


@dataclasses.dataclass
class Progress:
    """With the trainer's arrays, all that a fit needs to go on exactly."""

    calls: int = 0
    epochs: int = 0
    kept: int | None = None  # epochs, once they have ended
    closing: int = 0  # passes after them
    best_epoch: int = 0
    best_loss: float | None = None
    history: History = dataclasses.field(default_factory=dict)
    rounds: int = 0  # of a table that is trained in rounds
    pass_start: int = 0  # the round at which this pass began
    sums: list[list[float]] | None = None  # of this pass so far


def positions(rows: int, batch_size: int) -> Floats:
    """How far through a pass over `rows` each of its steps lies."""
    steps = math.ceil(rows / batch_size)
    return (np.arange(steps) + 0.5) / steps


def closing_length(epochs: int) -> float:
    return max(FINISH * epochs, min(epochs / 2, 1))


class Training:
    """On a table in memory. `rounds.RoundTraining` replaces the passes, and nothing else."""

    def __init__(
        self,
        data: Dataset,
        recipe: Recipe,
        column_weights: Floats,
        rng: np.random.Generator,
        compute: Compute,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.data, self.recipe, self.rng, self.checkpoint = data, recipe, rng, checkpoint
        work = recipe.batch_size * recipe.hidden * len(data.independent_bias)
        self.threads = compute.threads if work >= LEAST_SHARED_WORK else 1
        self.column_weights = column_weights
        self.training, self.held = np.flatnonzero(~data.held), np.flatnonzero(data.held)
        self.arguments = trainer_arguments(data, self.training, recipe, column_weights, rng)
        self.trainer = _core.Trainer(
            compute.backend,
            states=data.states,
            leans=data.leans,
            row_weights=data.weights,
            **self.arguments,
        )
        self.seed = int(rng.integers(2**63))
        self.progress = Progress()
        self.best = self.trainer.read()[0]
        self.empty = is_drawn(data.variables, data.states)

    def run(self, origin: dict[str, object], on_epoch: OnEpoch) -> Trained:
        """`origin` is what a checkpoint must have in common with this fit."""
        if self.checkpoint and (found := self.checkpoint.resume(origin)):
            self._restore(*found)
        for cost in self.progress.history.get("training", []):
            on_epoch(cost or 0)
        if self.progress.kept is None:
            self.progress.kept = self._run_epochs(on_epoch)
        if not self.recipe.classic:
            self._finish(self.progress.kept)
        self._rest(save=True)
        checked = self.rng.permutation(self.data.rows)[:CHECKED_ROWS]
        self._check(self._mean(self._score(checked)[0], checked), USELESS_LOSS)
        if len(incomplete := np.flatnonzero(self.empty.any(axis=0))):
            self._redraw(incomplete)
        variables, weights = self.trainer.read()
        parameters = Parameters(weights, *variables[1:])
        return Trained(parameters, self.trainer.table(), len(variables[0]), self.progress.history)

    def _run_epochs(self, on_epoch: OnEpoch) -> int:
        """Train until the plan ends or validation stops improving. Return the epochs kept."""
        planned, now = self.recipe.epochs, self.progress
        # How well rows are reconstructed says too little about the model to stop by.
        may_stop = self._validates() and self.recipe.method == "pseudo" and not self.recipe.classic
        patience = max(PATIENCE * planned, LEAST_PATIENCE)
        if may_stop and now.best_loss is None:
            self._has_worsened(self._validate())  # one epoch can learn repeated rows by heart

        def schedule(positions: Floats) -> tuple[Floats, Floats]:
            done = now.epochs + positions
            return self._rate(done), (done / (RAMP * planned)).clip(max=1)

        while now.epochs < planned:
            cost = self._record("training", self._epoch(schedule), now.history) or 0
            self._check(cost, RUNAWAY_LOSS)
            sums = self._validate()
            cost = self._record("validation", sums, now.history) or cost
            now.epochs += 1
            waited = now.epochs - max(now.best_epoch, RAMP * planned)
            if may_stop and self._has_worsened(sums) and waited >= patience:
                break
            self._rest()
            on_epoch(cost)
        if not may_stop or now.best_epoch == planned:
            return planned
        self.trainer.write(self.best)
        return now.best_epoch

    def _has_worsened(self, sums: Floats) -> bool:
        """Otherwise the parameters are kept as the best.

        A column that is constant within a group counts once a group. Its loss may rise from the
        start, and must not stop the others from being learnt.
        """
        now, weights = self.progress, self.column_weights / self.data.design_effects
        loss = float(sums[0] @ weights / sums[3, 0])
        now.best_loss = loss if now.best_loss is None else min(now.best_loss, loss)
        if loss > now.best_loss + NOISE * self.column_weights.mean():
            return True
        now.best_epoch, self.best = now.epochs, self.trainer.read()[0]
        return False

    def _finish(self, epochs: int) -> None:
        """Bring the rate to zero on all rows, so that none is lost to validation."""
        length, now = closing_length(epochs), self.progress
        start = min(self._rate(np.array(epochs)), self._rate(np.array(self.recipe.epochs)))

        def schedule(positions: Floats) -> tuple[Floats, Floats]:
            return start * (1 - (now.closing + part * positions) / length), np.ones(len(positions))

        while now.closing < length:
            part = min(length - now.closing, 1)
            self._closing_pass(part, schedule)
            now.closing += 1
            self._rest()

    def _validates(self) -> bool:
        """Whether the held-out rows can tell when to stop."""
        return len(self.held) > 0

    @functools.cached_property
    def _covers(self) -> list[Floats]:
        """Of the training rows, and of the held-out ones."""
        data, parts = self.data, (self.training, self.held)
        return [
            coverage(data.variables, data.states[:, rows], data.weights[rows]) for rows in parts
        ]

    def _epoch(self, schedule: Schedule) -> Floats:
        scores = self._train(self.rng.permutation(self.training), schedule)
        return np.vstack([scores, self._covers[0]])

    def _validate(self) -> Floats:
        return np.vstack([self._score(self.held), self._covers[1]])

    def _closing_pass(self, part: float, schedule: Schedule) -> None:
        rows = self.data.rows
        self._train(self.rng.permutation(rows)[: math.ceil(part * rows)], schedule)

    def _redraw(self, incomplete: Indices) -> None:
        """The empty cells, from the final model."""
        self._score(incomplete)

    def _record(self, name: str, sums: Floats, history: History) -> float | None:
        return record(name, sums, self.data.variables, self.column_weights, history)

    def _rest(self, *, save: bool = False) -> None:
        """A point from which a fit can go on."""
        self._round_values()
        if self.checkpoint and (save or self.checkpoint.is_due):
            variables = dict(enumerate([*self.trainer.read()[0], *self.best]))
            self.checkpoint.save(
                vars(self.progress) | {"rng": self.rng.bit_generator.state},
                {f"variables{i}": array for i, array in variables.items()}
                | {"memory": self.trainer.read_memory(), "drawn": self.trainer.table()[self.empty]},
            )

    def _round_values(self) -> None:
        """A checkpoint has drawn values on their grid, so an unbroken fit puts them there too."""
        if not self.data.finite and self.empty.any():
            self._write_table(self.trainer.table())

    def _restore(self, progress: dict[str, Any], arrays: Arrays) -> None:
        self.rng.bit_generator.state = progress.pop("rng")
        self.progress = Progress(**progress)
        self.trainer.write((arrays["variables0"], arrays["variables1"], arrays["variables2"]))
        self.best = arrays["variables3"], arrays["variables4"], arrays["variables5"]
        table = self.data.states.copy()
        table[self.empty] = arrays["drawn"]
        self._write_table(table)
        self.trainer.write_memory(arrays["memory"])

    def _write_table(self, drawn: States) -> None:
        self.trainer.write_table(self.data.states, self.data.leans, self.data.weights, drawn)

    def _rate(self, epochs_done: NDArray[np.number]) -> Floats:
        if self.recipe.classic:
            return np.full(epochs_done.shape, self.recipe.learning_rate)
        progress = epochs_done / (self.recipe.epochs * (1 + FINISH))
        factor = np.minimum(progress / WARM_UP, (1 - progress) / COOL_DOWN).clip(max=1)
        rate: Floats = self.recipe.learning_rate * factor
        return rate

    def _train(self, rows: Indices, schedule: Schedule) -> Floats:
        batch = self.recipe.batch_size
        steps = schedule(positions(len(rows), batch))
        return self.trainer.train(rows, batch, *steps, self.seed, self._next_call(), self.threads)

    def _score(self, rows: Indices) -> Floats:
        return self.trainer.score(rows, self.seed, self._next_call(), self.threads)

    def _next_call(self) -> int:
        self.progress.calls += 1
        return self.progress.calls

    def _mean(self, losses: Floats, rows: Indices) -> float:
        return float((losses * self.column_weights).sum() / self.data.weights[rows].sum())

    @functools.cached_property
    def _independent_loss(self) -> float:
        def loss(variable: Variable, totals: Floats) -> float:
            if units := variable.column.units:
                return totals.sum() * len(units.mean) / 2
            bias = variable.independent_bias(totals + 1e-3)
            return -(totals * (bias - np.logaddexp.reduce(bias))).sum()

        totals = self.data.totals(self.data.states, self.data.weights)
        losses = list(map(loss, self.data.variables, totals))
        return self._mean(np.array(losses), np.arange(self.data.rows))

    def _check(self, loss: float, most: float) -> None:
        if not 0 <= loss + 1e-3 <= most * (self._independent_loss + 1):
            raise TrainingError(
                f"Training diverged at the learning rate {self.recipe.learning_rate:g}, and left "
                "no model. Lower learning_rate, or leave it out."
            )
