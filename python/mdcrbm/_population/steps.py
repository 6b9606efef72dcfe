"""Trains one step: an RBM over what is on the board and what was chosen, for the latter alone."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base import devices
from .._base.arrays import Flags, Floats, Indices, sum_by
from .._columns.variable import States
from .._discovery.table_codec import Coding
from .._fit.dataset import Census, Dataset, totals
from .._fit.objective import Parameters
from .._fit.settings import Settings, plan
from .._fit.training import Training
from .features import Feature, Shape
from .gaps import gap_lifts
from .lifts import SEARCHED_ROWS, Lift, Misses, Yardstick, for_core

MOST_ROWS = 200_000
MOST_INPUTS = 48
# Inputs that add nothing alone, but may with another. A day has too many steps to take them all.
SPARE_INPUTS = 14
IDLE = 0.003  # of the inputs' effect is given up, since each input costs time in every draw
HIDDEN = 32
PENALTY = 0.1
EPOCHS = 0.5  # of those for a whole table
NEVER = -400  # the bias of a state that the survey does not have
RULED_OUT = -60
EXPECTED = 20  # rows that a pair would have by chance, for none to rule it out
ROWS_PER_STATE = 4  # for an input to count as fixing the choice
BIAS_ROUNDS, BIAS_ROWS = 4, 5000
BALANCE_ROUNDS = 20


class Examples(NamedTuple):
    boards: States  # rows x slots
    chosen: States
    sizes: NDArray[np.float32]  # rows x states, or x 0 if they are all 1
    households: Indices


@dataclasses.dataclass(frozen=True)
class Trained:
    """A rehearsal may still change its bias and its lifts."""

    parameters: int
    bias: Floats
    guards: list[int]
    ruled_out: NDArray[np.uint8]
    inputs: Sequence[int] = ()
    weights: ArrayLike = ()
    hidden_bias: ArrayLike = ()
    lifts: list[Lift] = dataclasses.field(default_factory=list)
    yardstick: Yardstick | None = None

    def machine(self) -> _core.population.Machine:
        rehearsed = self.yardstick.lifts.values() if self.yardstick else ()
        return _core.population.Machine(
            list(self.inputs),
            self.weights,
            self.bias,
            self.hidden_bias,
            self.guards,
            self.ruled_out,
            *for_core([*self.lifts, *rehearsed]),
        )


def train(
    examples: Examples,
    target: Shape,
    slots: Sequence[Shape],
    weights: Floats,
    settings: Settings,
    rng: np.random.Generator,
    of_members: bool,
) -> Trained:
    """`weights` are the households'."""
    if len(examples.chosen) == 0:
        return Trained(0, np.zeros(0), [], np.zeros(0, np.uint8))
    step = _Step(examples, target, slots, weights[examples.households], rng)
    pairs = zip(step.boards, slots, strict=False)  # members do not see the slots of days
    ties = [_Tie(cells, slot.states, examples.chosen, target.states) for cells, slot in pairs]
    guards = [i for i, tie in enumerate(ties) if tie.ruled_out.any()]
    bits = [np.packbits(ties[i].ruled_out, axis=1, bitorder="little").ravel() for i in guards]
    rules = guards, np.concatenate([np.zeros(0, np.uint8), *bits])
    seen = np.bincount(examples.chosen, minlength=target.states) > 0

    ranked = sorted(range(len(ties)), key=lambda i: -ties[i].evidence)
    ranked = [i for i in ranked if ties[i].evidence > 0]
    spare = MOST_INPUTS if of_members else SPARE_INPUTS
    inputs = [i for i in ranked if ties[i].fixes][:1] or step.choose_inputs(ranked, spare)
    if not inputs:
        return Trained(int(seen.sum()), np.where(seen, step.bias, NEVER), *rules)
    rbm = step.fit(inputs, settings)
    used = rbm.prune()
    shapes = {i: slots[i] for i in used}
    chances = step.balance(rbm)
    lifts: list[Lift] = []
    if of_members:  # a trip has its own ways to be like an earlier one
        rows = step.chosen, target, chances, step.weights, step.households
        lifts += gap_lifts(step.boards, shapes, *rows)
    lifts += step.misses(chances).lifts(step.boards, shapes)
    coefficients, bias, hidden_bias = rbm.parameters
    count = np.count_nonzero(coefficients) + seen.sum() + len(hidden_bias)
    return Trained(
        int(count) + sum(len(np.unique(lift.table)) for lift in lifts),
        np.where(seen, bias[-target.states :], NEVER),
        *rules,
        used,
        np.vstack([*(rbm.blocks[i] for i in used), coefficients[-target.states :]]),
        hidden_bias,
        lifts,
        Yardstick(step.boards, shapes, step.chosen, target, step.weights),
    )


class _Rbm(NamedTuple):
    data: Dataset
    parameters: Parameters
    blocks: dict[int, NDArray[np.float32]]  # of the weights, by slot

    def prune(self) -> list[int]:
        """Clears the inputs that hardly move the choice. Returns the rest, the weightiest first."""
        own = self.parameters.weights[-self.data.variables[-1].states :]
        pairs = list(zip([*self.blocks.values(), own], self.data.shares, strict=True))
        *spreads, reach = (shares @ (block - shares @ block) ** 2 for block, shares in pairs)
        effects = np.array(spreads) @ reach
        order = np.argsort(effects, kind="stable")
        idle = min(
            np.count_nonzero(effects[order].cumsum() <= IDLE * effects.sum()), len(order) - 1
        )
        for block, shares in (pairs[i] for i in order[:idle]):
            self.parameters.hidden_bias[:] += shares @ block
            block[:] = 0
        return [list(self.blocks)[i] for i in order[idle:][::-1]]


class _Step:
    def __init__(
        self,
        examples: Examples,
        target: Shape,
        slots: Sequence[Shape],
        weights: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.boards = np.ascontiguousarray(examples.boards.T)
        self.chosen, self.sizes, self.target = examples.chosen, examples.sizes, target
        self.slots, self.weights, self.rng = slots, weights / weights.mean(), rng
        self.households, self.bias = examples.households, self._bias()

    def _bias(self) -> Floats:
        """That which gives each state its share, with no inputs."""
        shares = (sum_by(self.chosen, self.weights, self.target.states) + 1e-3) / len(self.chosen)
        sizes, weights = self.sizes[:BIAS_ROWS].astype(float), self.weights[:BIAS_ROWS]
        odds = shares
        for _ in range(BIAS_ROUNDS if sizes.size else 0):
            exposure = (weights / weights.sum() / (sizes @ odds)) @ sizes
            odds = shares / np.where(exposure > 0, exposure, 1)
        return np.log(odds)

    def misses(self, chances: NDArray[np.float32]) -> Misses:
        """Of as many rows as have chances."""
        rows = slice(len(chances))
        own = self.chosen[rows], self.target, chances, self.weights[rows], self.households[rows]
        return Misses(*own)

    def choose_inputs(self, ranked: list[int], spare: int) -> list[int]:
        """By its own tie to the choice, a slot that repeats another would crowd out a new one."""
        boards = self.boards[:, :SEARCHED_ROWS]
        chances = np.tile(np.exp(self.bias).astype(np.float32), (boards.shape[1], 1))
        if self.sizes.size:
            chances *= self.sizes[:SEARCHED_ROWS]
        misses = self.misses(chances / chances.sum(axis=1, keepdims=True))
        telling = list(misses.telling(boards, {i: self.slots[i] for i in ranked}))
        return (telling + [i for i in ranked if i not in telling][:spare])[:MOST_INPUTS]

    def fit(self, inputs: list[int], settings: Settings) -> _Rbm:
        """The penalty alone holds it back, so no row is spent on validation."""
        features = [Feature(str(i), self.slots[i]) for i in inputs]
        features.append(Feature("chosen", self.target, self.bias))
        states = np.vstack([self.boards[inputs], self.chosen])
        data = _dataset(features, states, self.weights)
        recipe = plan(settings, data.rows, 1)
        recipe = dataclasses.replace(
            recipe,
            hidden=settings.hidden or HIDDEN,
            epochs=settings.epochs or max(round(recipe.epochs * EPOCHS), 2),
            penalty=PENALTY if settings.penalty is None else settings.penalty,
        )
        column_weights = np.append(np.zeros(len(inputs)), 1)
        compute = devices.Compute(devices.cpu_backend, 1)
        training = Training(data, recipe, column_weights, self.rng, compute, None)
        if self.sizes.size:
            with np.errstate(divide="ignore"):
                training.trainer.write_offsets(np.maximum(np.log(self.sizes), RULED_OUT))
        parameters = training.run({}, lambda cost: None).parameters.without_idle_units()
        blocks = np.split(parameters.weights, np.cumsum([self.slots[i].states for i in inputs]))
        return _Rbm(data, parameters, dict(zip(inputs, blocks, strict=False)))

    def balance(self, rbm: _Rbm) -> NDArray[np.float32]:
        """Shifts the biases until each state has its share. Returns the rows' chances."""
        model = _core.Model(rbm.data.columns, *rbm.parameters, np.zeros(0, np.uint8), np.zeros(0))
        engine = _core.Engine(devices.cpu_backend, model)
        chances = engine.probabilities(rbm.data.states, None, len(rbm.blocks), 1) + 1e-20
        if self.sizes.size:
            chances *= self.sizes
        states, weights = self.target.states, self.weights.astype(np.float32)
        seen, odds = sum_by(self.chosen, self.weights, states), np.ones(states, np.float32)
        for _ in range(BALANCE_ROUNDS):
            expected = odds * ((weights / (chances @ odds)) @ chances)
            odds *= ((seen + 1) / (expected + 1)).astype(np.float32)
        rbm.parameters.visible_bias[-states:] += np.log(odds)
        chances *= odds
        return chances / chances.sum(axis=1, keepdims=True)


class _Tie:
    """How one slot goes with the choice."""

    def __init__(self, cells: States, size: int, chosen: States, states: int) -> None:
        self.evidence, self.fixes = 0.0, False
        self.ruled_out: Flags = np.zeros((size, states), bool)
        if cells.min() == cells.max():
            return
        pairs = cells.astype(np.int64) * states + chosen
        counts = np.bincount(pairs, minlength=size * states).reshape(size, states)
        rows, columns = counts.sum(axis=1), counts.sum(axis=0)
        expected, held = np.outer(rows, columns) / len(cells), counts > 0
        present = np.count_nonzero(rows)
        freedom = (present - 1) * (np.count_nonzero(columns) - 1)
        gain = 2 * (counts[held] * np.log(counts[held] / expected[held])).sum()
        # Less what chance alone would gain, which is less where cells are sparse.
        self.evidence = float(gain - min(freedom, held.sum())) if freedom else 0
        self.fixes = bool(held.sum() == present and len(cells) >= ROWS_PER_STATE * present)
        # A state that always has one choice rules out the others together, however rare each is.
        lacking = (expected * ~held).sum(axis=1) * (held.sum(axis=1) == 1)
        settled = rows > 0 if self.fixes else lacking >= EXPECTED
        self.ruled_out = ~held & (columns > 0) & (settled[:, None] | (expected >= EXPECTED))


def _dataset(features: list[Feature], states: States, weights: Floats) -> Dataset:
    rows = len(weights)
    counts, sums = (totals(features, states, each) for each in (np.ones(rows), weights))
    return Dataset(
        schema={},
        coding=Coding(list(features)),
        states=states,
        leans=None,
        weights=weights,
        groups=np.arange(rows),  # a choice is hardly clustered, given its inputs
        held=np.zeros(rows, bool),
        census=Census(rows, counts, sums, 0),
        total_weight=float(weights.sum()),
        roles={},
    )
