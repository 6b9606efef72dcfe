"""Boosted trees that learn to tell synthetic rows from real ones, and so find what no fixed check
looks for. They are examined on rows that they never saw, so a perfect model leaves them guessing.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Indices
from . import metrics
from .samples import FEWEST_TEST_GROUPS, Samples
from .sampling_error import BEYOND_CHANCE, MARGIN, Design
from .units import LabelColumn

TREES = {
    "objective": "binary",
    "num_iterations": 100,
    "learning_rate": 0.2,
    "num_leaves": 24,
    # Greedy splits miss a wrong relation between columns whose shares are right.
    "extra_trees": True,
    "min_data_in_leaf": 30,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}
# The work of learning, in real rows times columns, sets how many rows are used.
WORK = 300_000
ROWS = (2000, 20_000)
LEAST_AUC = 0.57  # that is worth explaining
EXPLAINED_ROWS = 800  # of each kind
MANY_LABELS = 24
MOST_SPARSE_COLUMNS = 4


class Clue(NamedTuple):
    """How much more a column raises the trees' log-odds of "synthetic" on synthetic rows than on
    real ones. The margin is of that difference."""

    column: str
    evidence: float
    margin: float


class Detection(NamedTuple):
    auc: float
    margin: float
    clues: list[Clue]  # the strongest first, and none if the trees found next to nothing


def detect(samples: Samples) -> Detection | None:
    """None if the test rows are too few."""
    import lightgbm

    limit = int(np.clip(WORK / len(samples.columns), *ROWS))
    # With more rows, the trees would learn which households the training table happened to have.
    training_groups = samples.real.design.group_count / samples.training_share
    taught = samples.teaching[: min(limit, math.ceil(training_groups))]
    asked = samples.examining[:limit]
    design = samples.real.design.take(asked)
    if design.group_count < FEWEST_TEST_GROUPS:
        return None
    real_rows = np.append(taught, asked)
    features, sources = _features(samples, real_rows, len(taught))
    real, made = np.split(features, 2)
    weights = samples.real.design.weights[taught]
    lesson = lightgbm.Dataset(
        np.vstack([real[: len(taught)], made[: len(taught)]]),
        label=np.repeat([0, 1], len(taught)),
        weight=np.append(weights / weights.mean(), np.ones(len(taught))),
        categorical_feature=[
            i
            for i, column in enumerate(samples.columns.values())
            if isinstance(column, LabelColumn)
        ],
    )
    trees = lightgbm.train(TREES, lesson)

    def predict(rows: Floats, **options: bool) -> Floats:
        return np.asarray(trees.predict(rows, num_threads=1, **options))

    exams = real[len(taught) :], made[len(taught) :]
    auc, error = _auc(predict(exams[0]), predict(exams[1]), design)
    if auc < max(LEAST_AUC, 0.5 + BEYOND_CHANCE * error):
        return Detection(auc, MARGIN * error, [])
    real_parts, made_parts = (
        predict(rows[:EXPLAINED_ROWS], pred_contrib=True)[:, :-1] @ sources for rows in exams
    )
    explained = design.take(np.arange(len(real_parts)))
    clues = [
        _clue(name, real_parts[:, i], made_parts[:, i], explained)
        for i, name in enumerate(samples.columns)
    ]
    return Detection(auc, MARGIN * error, sorted(clues, key=lambda clue: -clue.evidence))


def _clue(name: str, real: Floats, made: Floats, design: Design) -> Clue:
    mean, error = design.mean(real)
    return Clue(name, made.mean() - mean, MARGIN * (error**2 + made.var() / len(made)) ** 0.5)


def _auc(real: Floats, made: Floats, design: Design) -> tuple[float, float]:
    """With DeLong's standard error, where the real rows come in weighted groups."""

    def placed(scores: Floats, among: Floats) -> Floats:
        ordered = np.sort(among)
        below, up_to = (ordered.searchsorted(scores, side) for side in ("left", "right"))
        return (below + up_to) / (2 * len(among))

    auc, error = design.mean(1 - placed(real, made))
    return auc, float(np.sqrt(error**2 + placed(made, real).var() / len(made)))


def _features(samples: Samples, rows: Indices, taught: int) -> tuple[Floats, Floats]:
    """Those real rows and then as many synthetic ones, by features. And features x columns, which
    says how much of each feature is owed to each column."""
    values = {
        name: np.append(samples.real.values[name][rows], samples.synthetic[name][: len(rows)])
        for name in samples.columns
    }
    features = [
        # Codes are too large for LightGBM, and trees need only the order.
        column if isinstance(samples.columns[name], LabelColumn) else _ranks(column)
        for name, column in values.items()
    ]
    sources = dict(zip(values, np.eye(len(values)), strict=True))
    sizes = {n: len(c.labels) for n, c in samples.columns.items() if isinstance(c, LabelColumn)}
    sparse = [n for n in sorted(sizes, key=lambda n: -sizes[n]) if sizes[n] >= MANY_LABELS]
    pairs = list(itertools.combinations(sparse[:MOST_SPARSE_COLUMNS], 2))
    halves = np.tile(samples.real.design.groups[rows] % 2, 2)
    for pair in pairs:
        first, second = (samples.bands[name].of(values[name]) for name in pair)
        features.append(_familiarity(first, second, halves, taught))
    shared = [(sources[first] + sources[second]) / 2 for first, second in pairs]
    return np.column_stack(features), np.array([*sources.values(), *shared])


def _ranks(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, np.unique(values, return_inverse=True)[1])


def _familiarity(first: Indices, second: Indices, halves: Indices, taught: int) -> Floats:
    """How much commoner than by chance each row's pair of labels is, among those of the first
    `taught` rows that are in the other half. Trees alone cannot learn which zones trade trips."""
    cells, _ = metrics.cross([first, second])
    ratios = np.empty(len(cells))
    for half in (0, 1):
        others, own = np.flatnonzero(halves[:taught] != half), halves == half
        both, of_first, of_second = (
            np.bincount(codes[others], minlength=codes.max() + 1)[codes[own]]
            for codes in (cells, first, second)
        )
        ratios[own] = (both + 0.5) / (of_first * of_second / max(len(others), 1) + 0.5)
    return ratios
