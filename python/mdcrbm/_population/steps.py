"""Trains one step: an RBM over what is on the board and what was chosen, for the latter alone."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base import devices
from .._base.arrays import Flags, Floats, Indices, sum_by
from .._columns.basis import Basis
from .._columns.joint import Hidden
from .._columns.variable import States
from .._discovery.table_codec import Coding
from .._fit.dataset import Census, Dataset, totals
from .._fit.holdout import Holdout
from .._fit.settings import Recipe, Settings, plan
from .._fit.training import Training
from .._frames.keys import Hashes, numbered

MOST_INPUTS = 48
HIDDEN = 32
PENALTY = 0.2
EPOCHS, RATE = 0.5, 0.5  # as shares of those for a whole table
NEVER = -400  # the bias of a state that the survey does not have
RULED_OUT = -60
EXPECTED = 20  # rows that a pair would have by chance, for none to rule it out
ROWS_PER_STATE = 4  # for an input to count as fixing the choice
BIAS_ROUNDS = 4
BIAS_ROWS = 5000


class Examples(NamedTuple):
    boards: States  # rows x slots
    chosen: States
    sizes: NDArray[np.float32]  # rows x states, or x 0 if they are all 1
    households: Indices


class Trained(NamedTuple):
    machine: _core.population.Machine
    parameters: int = 0
    loss: float | None = None  # on held-out households


class Feature(Hidden):
    def __init__(self, name: str, basis: Basis, bias: Floats | None = None) -> None:
        super().__init__(name, basis.states)
        self._basis, self._bias = basis, bias

    def basis(self, *, smooth: bool) -> Basis:
        return self._basis

    def independent_bias(self, shares: Floats) -> Floats:
        return np.log(shares) if self._bias is None else self._bias


def basis_of(shape: _core.population.Slot | _core.population.Step, own: Sequence[Basis]) -> Basis:
    """`own` has the basis of each of the model's columns."""
    if shape.column >= 0:
        first = own[shape.column]
    else:
        first = Basis.smooth([np.arange(shape.ordered)], np.ones(shape.ordered, bool), cyclic=False)
    return Basis.stacked([first, Basis.separate(shape.states - first.states)])


def zone_basis(points: Floats) -> Basis:
    """Zones share weights with their neighbours, in areas of about 6 and 24 zones and so on."""
    bases, areas = [Basis.separate(len(points))], [np.arange(len(points))]
    while points.size and len(areas[0]) > 8:
        for _ in range(2):
            along = [a[np.argsort(points[a, np.ptp(points[a], axis=0).argmax()])] for a in areas]
            areas = [half for area in along for half in np.array_split(area, 2)]
        area_of = np.repeat(np.arange(len(areas)), list(map(len, areas)))
        area_of = area_of[np.argsort(np.concatenate(areas))]
        ones = np.ones(len(points))
        bases.append(Basis(len(points), np.arange(len(points)), area_of, ones, ones[: len(areas)]))
    return Basis.summed(bases)


def train(
    examples: Examples,
    target: Basis,
    slots: Sequence[Basis],
    weights: Floats,
    settings: Settings,
    rng: np.random.Generator,
) -> Trained:
    """`weights` are the households'."""
    chosen, states = examples.chosen, target.states
    if len(chosen) == 0:
        return Trained(_core.population.Machine([], [], [], [], [], []))
    weights = weights[examples.households] / weights[examples.households].mean()
    boards = np.ascontiguousarray(examples.boards.T)
    ties = [
        _Tie(cells, slot.states, chosen, states) for cells, slot in zip(boards, slots, strict=False)
    ]
    guards = [i for i, tie in enumerate(ties) if tie.ruled_out.any()]
    bits = [np.packbits(ties[i].ruled_out, axis=1, bitorder="little").ravel() for i in guards]
    ruled_out = np.concatenate([np.zeros(0, np.uint8), *bits])
    bias, seen = _bias(examples, weights, states), np.bincount(chosen, minlength=states) > 0

    ranked = sorted(range(len(ties)), key=lambda i: -ties[i].evidence)
    inputs = [i for i in ranked if ties[i].evidence > 0][:MOST_INPUTS]
    inputs = sorted([i for i in inputs if ties[i].fixes][:1] or inputs)
    if not inputs:
        bias = np.where(seen, bias, NEVER)
        return Trained(_core.population.Machine([], [], bias, [], guards, ruled_out), seen.sum())

    groups = examples.households.astype(np.uint64)
    features = [*(Feature(str(i), slots[i]) for i in inputs), Feature("chosen", target, bias)]
    data = _dataset(features, np.vstack([boards[inputs], chosen]), weights, groups, settings)
    column_weights = np.append(np.zeros(len(inputs)), 1)
    compute = devices.Compute(devices.cpu_backend, 1)
    recipe = _recipe(settings, data.rows)
    training = Training(data, recipe, column_weights, rng, compute, None)
    if examples.sizes.size:
        with np.errstate(divide="ignore"):
            training.trainer.write_offsets(np.maximum(np.log(examples.sizes), RULED_OUT))
    trained = training.run({}, lambda cost: None)

    parameters = trained.parameters.without_idle_units()
    *blocks, own = np.split(parameters.weights, np.cumsum([slots[i].states for i in inputs]))
    used = [i for i, block in enumerate(blocks) if block.any()] or [0]
    machine = _core.population.Machine(
        [inputs[i] for i in used],
        np.vstack([*(blocks[i] for i in used), own]),
        np.where(seen, parameters.visible_bias[-states:], NEVER),
        parameters.hidden_bias,
        guards,
        ruled_out,
    )
    losses = [loss for loss in trained.history.get("validation", []) if loss is not None]
    count = np.count_nonzero(parameters.weights) + seen.sum() + len(parameters.hidden_bias)
    return Trained(machine, int(count), min(losses, default=None))


def _recipe(settings: Settings, rows: int) -> Recipe:
    recipe = plan(settings, rows, 1)
    return dataclasses.replace(
        recipe,
        hidden=settings.hidden or HIDDEN,
        epochs=settings.epochs or max(round(recipe.epochs * EPOCHS), 2),
        penalty=PENALTY if settings.penalty is None else settings.penalty,
        learning_rate=recipe.learning_rate * RATE,
    )


class _Tie:
    """How one slot goes with the choice."""

    def __init__(self, cells: States, size: int, chosen: States, states: int) -> None:
        pairs = cells.astype(np.int64) * states + chosen
        counts = np.bincount(pairs, minlength=size * states).reshape(size, states)
        rows, columns = counts.sum(axis=1), counts.sum(axis=0)
        expected, held = np.outer(rows, columns) / len(cells), counts > 0
        present = np.count_nonzero(rows)
        freedom = (present - 1) * (np.count_nonzero(columns) - 1)
        gain = 2 * (counts[held] * np.log(counts[held] / expected[held])).sum()
        # What chance alone would gain, which is less where cells are sparse.
        self.evidence = float(gain - min(freedom, held.sum())) if freedom else 0
        self.fixes = bool(held.sum() == present > 1 and len(cells) >= ROWS_PER_STATE * present)
        self.ruled_out: Flags = ~held & (expected > 0 if self.fixes else expected >= EXPECTED)


def _bias(examples: Examples, weights: Floats, states: int) -> Floats:
    """That which gives each state its share, with no inputs."""
    shares = (sum_by(examples.chosen, weights, states) + 1e-3) / weights.sum()
    odds = shares
    rows = slice(None, None, len(weights) // BIAS_ROWS + 1)
    sizes, weights = examples.sizes[rows].astype(float), weights[rows] / weights[rows].sum()
    for _ in range(BIAS_ROUNDS if sizes.size else 0):
        exposure = (weights / (sizes @ odds)) @ sizes
        odds = shares / np.where(exposure > 0, exposure, 1)
    return np.log(odds)


def _dataset(
    features: list[Feature], states: States, weights: Floats, groups: Hashes, settings: Settings
) -> Dataset:
    counts, sums = (totals(features, states, w) for w in (np.ones(len(weights)), weights))
    return Dataset(
        schema={},
        coding=Coding(list(features)),
        states=states,
        leans=None,
        weights=weights,
        groups=numbered(groups),
        held=Holdout.of(groups, len(groups), settings.validation, settings.seed).holds(groups),
        census=Census(len(weights), counts, sums, 0),
        total_weight=float(weights.sum()),
        roles={},
    )
