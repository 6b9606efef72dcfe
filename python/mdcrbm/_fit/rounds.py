"""Training on a table that is too large to hold, one shard at a time.

In a round, each lane takes the same parameters through a shard of its own, and their results are
averaged. One process has one lane, which makes that plain stochastic descent.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base import devices
from .._base.arrays import Floats, Indices
from .._base.threads import thread_count
from .._columns.variable import Variable
from .._io.workers import Records, Shards
from .dataset import is_drawn
from .history import coverage
from .settings import Settings, plan, rows_to_visit
from .shards import Plan, cells_of
from .training import Schedule, Training, closing_length, positions

SHARD_ROWS = 2**17
FEWEST_STEPS_IN_SHARD = 8
EPOCHS = 12  # by default a stretch of rounds, and not a whole pass, lies between validations
REDRAWS = 2  # of a shard's empty cells, which start afresh each time that it is loaded

type Singles = NDArray[np.float32]
type Variables = tuple[Singles, Singles, Singles]


class Course(NamedTuple):
    plan: Plan
    shards: Shards
    held: Records  # the validation rows


def plan_rounds(settings: Settings, rows: int, columns: int, lanes: int) -> Plan:
    recipe = plan(settings, rows, columns)
    size = max(SHARD_ROWS, FEWEST_STEPS_IN_SHARD * recipe.batch_size)
    lanes = min(lanes, math.ceil(rows / size))
    in_pass = rounds = math.ceil(rows / size / lanes)
    if settings.epochs is None:
        recipe = dataclasses.replace(recipe, epochs=EPOCHS)
        # Many lanes visit more rows than one, because each epoch still takes a round.
        rounds = math.ceil(rows_to_visit(rows) / rows * in_pass / EPOCHS)
    reached = min(rounds * (recipe.epochs + math.ceil(closing_length(recipe.epochs))), in_pass)
    shards, stored = in_pass * lanes, reached * lanes
    return Plan(recipe, settings.seed, settings.validation, lanes, shards, stored, rounds)


class State(NamedTuple):
    variables: Variables
    memory: Singles


@dataclasses.dataclass(frozen=True)
class Lane:
    """The core's trainer as a pure function of a state and some records."""

    arguments: dict[str, Any]
    variables: list[Variable]
    batch_size: int
    seed: int
    threads: int | None
    backend: _core.Backend | None  # a worker has its own

    def train(
        self, state: State, steps: Floats, call: int, closing: bool, records: Records
    ) -> tuple[State, Floats]:
        """`steps` holds the rates and the penalties at even intervals through the round."""
        records = records if closing else records[~records["held"]]
        trainer, cover = self._load(state, call, records)
        order = np.random.default_rng([self.seed, call]).permutation(len(records))
        at, known = positions(len(records), self.batch_size), positions(steps.shape[1], 1)
        rates, penalties = (np.interp(at, known, each) for each in steps)
        scores = trainer.train(
            order, self.batch_size, rates, penalties, self.seed, call, self._threads
        )
        return State(trainer.read()[0], trainer.read_memory()), np.vstack([scores, cover])

    def score(self, state: State, call: int, records: Records) -> Floats:
        trainer, cover = self._load(state, call, records)
        scores = trainer.score(np.arange(len(records)), self.seed, call, self._threads)
        return np.vstack([scores, cover])

    @property
    def _threads(self) -> int:
        return self.threads or thread_count(None)

    def _load(self, state: State, call: int, records: Records) -> tuple[_core.Trainer, Floats]:
        states, leans, weights = cells_of(records)
        trainer = _core.Trainer(
            self.backend or devices.backend,
            states=states,
            leans=leans,
            row_weights=weights,
            start=state.variables,
            **self.arguments,
        )
        trainer.write_memory(state.memory)
        incomplete = np.flatnonzero(is_drawn(self.variables, states).any(axis=0))
        for again in range(REDRAWS):
            trainer.score(incomplete, self.seed + 1 + again, call, self._threads)
        return trainer, coverage(self.variables, states, weights)


class RoundTraining(Training):
    """Its own trainer holds the state between rounds, and the sample that the pool starts from."""

    def follow(self, course: Course, backend: _core.Backend, threads: int | None) -> None:
        """`threads` is what the user asked for, which a cluster's workers obey."""
        self.course = course
        arguments = {name: value for name, value in self.arguments.items() if name != "start"}
        batch = self.recipe.batch_size
        self.here = Lane(arguments, self.data.variables, batch, self.seed, self.threads, backend)
        there = dataclasses.replace(self.here, threads=threads, backend=None)
        self.lane = there if course.shards.remote else self.here

    def _validates(self) -> bool:
        plan = self.course.plan
        # Rows that are seen once cannot be overfitted, so a worse loss would only be noise.
        return (
            len(self.course.held) > 0
            and plan.recipe.epochs * plan.rounds * plan.lanes > plan.shards
        )

    def _epoch(self, schedule: Schedule) -> Floats:
        return self._pass(self.course.plan.rounds, schedule, closing=False)

    def _closing_pass(self, part: float, schedule: Schedule) -> None:
        self._pass(math.ceil(part * self.course.plan.rounds), schedule, closing=True)

    def _validate(self) -> Floats:
        return self.here.score(self._state(), self._next_call(), self.course.held)

    def _redraw(self, incomplete: Indices) -> None:
        for _ in range(1 + 2 * REDRAWS):
            self._score(incomplete)

    def _round_values(self) -> None:
        """Lanes keep no drawn cells between rounds."""

    def _state(self) -> State:
        return State(self.trainer.read()[0], self.trainer.read_memory())

    def _pass(self, rounds: int, schedule: Schedule, *, closing: bool) -> Floats:
        now = self.progress
        while (done := now.rounds - now.pass_start) < rounds:
            steps = np.array(schedule((done + positions(SHARD_ROWS, 2**10)) / rounds))
            sums = self._round(steps, closing) + np.array(now.sums or 0)
            now.rounds, now.sums = now.rounds + 1, sums.tolist()
            self._rest()
        sums, now.sums, now.pass_start = np.array(now.sums), None, now.rounds
        return sums

    def _round(self, steps: Floats, closing: bool) -> Floats:
        plan, state = self.course.plan, self._state()
        sets = plan.stored // plan.lanes
        cycle, place = divmod(self.progress.rounds, sets)
        first = plan.lanes * int(np.random.default_rng([self.seed, cycle]).permutation(sets)[place])
        calls = [
            (shard, functools.partial(self.lane.train, state, steps, self._next_call(), closing))
            for shard in range(first, first + plan.lanes)
        ]
        states, sums = zip(*self.course.shards.visit(calls), strict=True)
        coefficients, visible, hidden = (
            np.mean(arrays, axis=0) for arrays in zip(*(s.variables for s in states), strict=True)
        )
        self.trainer.write((coefficients, visible, hidden))
        # The memory may hold persistent chains, which cannot be averaged.
        self.trainer.write_memory(states[0].memory)
        return np.sum(sums, axis=0)
