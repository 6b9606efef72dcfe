"""Each column predicted from the others: its error against a naive guess, and its calibration."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats, Indices
from .._model.fitted import Fitted
from .metrics import surprise
from .samples import FEWEST_TEST_GROUPS, Samples
from .sampling_error import BEYOND_CHANCE, FEWEST_GROUPS, MARGIN, by_chance
from .units import CODE, LabelColumn, NumberColumn

LEVELS = np.arange(1, 20) / 20
PROBABILITY_BANDS = 10
# The work of predicting all columns, in rows times states, sets how many rows are predicted.
WORK = 10_000_000
CHAINS_COST = 60  # of a row with empty cells, in complete rows
ROWS = (400, 10_000)


class Accuracy(NamedTuple):
    column: str
    rows: int
    measure: str
    error: float
    naive_error: float
    margin: float  # of their difference
    skill: float | None  # the share of the naive error that the model removes
    calibration_error: float
    calibration_chance: float  # the most that chance would give


class Calibration(NamedTuple):
    column: str
    stated: float
    observed: float


class _Outcome(NamedTuple):
    errors: Floats
    naive_errors: Floats
    curve: list[tuple[float, float]]
    calibration_error: float
    calibration_chance: float


def predict_columns(samples: Samples) -> tuple[list[Accuracy], list[Calibration]]:
    derived, starts = samples.model.fitted.notes.links, _starts(samples.model.fitted)
    # A derived column would give its parts away.
    names = [name for name in samples.columns if name not in derived or name in starts]
    order = samples.rng().permutation(np.flatnonzero(samples.answerable))
    limit = _row_limit(samples, names)
    accuracies, curves = [], []
    for name in names if len(names) > 1 else []:
        column, values = samples.columns[name], samples.test.values[name]
        known = values < (len(column.labels) if isinstance(column, LabelColumn) else CODE)
        rows = order[known[order]][:limit]
        design = samples.test.design.take(rows)
        if design.group_count < FEWEST_TEST_GROUPS:
            continue
        others = [other for other in names if name not in (other, starts.get(other))]
        given = samples.table.select([name, *others]).take(rows)
        # The naive guess for a row comes from the half of the groups that it is not in.
        half = samples.test.design.groups % 2
        guides = [
            (values[r], samples.test.design.weights[r])
            for r in (known & (half != h) for h in (0, 1))
        ]
        if not all(len(guide) for guide, _ in guides):
            continue
        if isinstance(column, LabelColumn):
            measure, outcome = "log-loss", _labels(samples, column, given, rows, guides)
        else:
            measure, outcome = "CRPS", _numbers(samples, column, given, rows, guides)
        error, naive = (design.mean(errors)[0] for errors in outcome[:2])
        margin = MARGIN * design.mean(outcome.errors - outcome.naive_errors)[1]
        skill = 1 - error / naive if naive > 0 else None
        accuracies.append(
            Accuracy(name, len(rows), measure, error, naive, margin, skill, *outcome[3:])
        )
        curves += [Calibration(name, *point) for point in outcome.curve]
    return accuracies, curves


def _starts(fitted: Fitted) -> dict[str, str]:
    """Of each end time whose duration has no column, so that the end must speak for it."""
    names = [variable.name for variable in fitted.variables]
    return {
        names[formula["column"]]: names[formula["parts"][0]]
        for formula in json.loads(fitted.model.links or "{}").get("formulas", [])
        if any(names[part] not in fitted.index for part in formula["parts"])
    }


def _row_limit(samples: Samples, names: list[str]) -> int:
    fitted = samples.model.fitted
    incomplete = np.mean(np.any([np.isnan(samples.test.values[name]) for name in names], axis=0))
    if len(samples.columns) < len(fitted.index):
        incomplete = np.float64(1)
    states = sum(fitted[name].states + len(names) for name in names)
    return int(np.clip(WORK / max(states, 1) / (1 + CHAINS_COST * incomplete), *ROWS))


def _labels(
    samples: Samples,
    column: LabelColumn,
    given: pa.Table,
    rows: Indices,
    guides: list[tuple[Floats, Floats]],
) -> _Outcome:
    design, truth = (
        samples.test.design.take(rows),
        samples.test.values[column.name][rows].astype(int),
    )
    stated = samples.model.probabilities(given, column.variable)
    of_truth = stated[np.arange(len(rows)), truth]
    counts = np.array([np.bincount(v.astype(int), w, stated.shape[1]) + 0.5 for v, w in guides])
    naive = (counts / counts.sum(axis=1, keepdims=True))[design.groups % 2, truth]

    bands = np.minimum(stated * PROBABILITY_BANDS, PROBABILITY_BANDS - 1).astype(np.uint8)
    true_band = bands[np.arange(len(rows)), truth]
    curve, gaps, errors = [], [], []
    for band in range(PROBABILITY_BANDS):
        inside = bands == band
        expected, claims = (stated * inside).sum(axis=1, dtype=float), inside.sum(axis=1)
        gap, error = design.mean((true_band == band) - expected)
        gaps.append(abs(gap))
        errors.append(error)
        if design.take(claims > 0).group_count >= 4 * FEWEST_GROUPS:
            total, mean = design.mean(claims)[0], design.mean(expected)[0]
            curve.append((mean / total, max(mean + gap, 0) / total))
    _, chance = by_chance(np.array(errors))
    return _Outcome(surprise(of_truth), surprise(naive), curve, sum(gaps) / 2, chance)


def _numbers(
    samples: Samples,
    column: NumberColumn,
    given: pa.Table,
    rows: Indices,
    guides: list[tuple[Floats, Floats]],
) -> _Outcome:
    design, truth = samples.test.design.take(rows), samples.test.values[column.name][rows]
    answer = samples.model.mean_and_quantiles(given, column.name, LEVELS.tolist())
    stated = np.column_stack([column.read(array.combine_chunks()) for array in answer.columns])
    naive = np.array([_mean_and_quantiles(*guide, column.period) for guide in guides])
    naive = naive[design.groups % 2]
    # Where the model takes the question for skipped, it says nothing of the answer.
    stated = np.where(np.isnan(stated), naive, stated)
    misses = [_misses(truth, guess, column.period) for guess in (stated, naive)]
    errors = [2 * np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean(axis=1) for miss in misses]

    # With ties, a quantile is right if its level lies between the shares below and up to it.
    tie = column.grid / 2
    curve, error = [], 0.0
    for level, miss in zip(LEVELS.tolist(), misses[0].T, strict=True):
        (below, _), (up_to, spread) = design.mean(miss < -tie), design.mean(miss <= tie)
        curve.append((level, min(max(level, below), up_to)))
        error = max(error, spread, 0.5 / design.effective_rows**0.5)
    worst = max(abs(level - observed) for level, observed in curve)
    return _Outcome(errors[0], errors[1], curve, worst, BEYOND_CHANCE * error)


def _mean_and_quantiles(values: Floats, weights: Floats, period: float) -> Floats:
    """On a cycle, as the model has them: quantiles count from the point opposite the mean."""
    mean = 0.0
    if period:
        turn = 2 * np.pi / period
        mean = float(np.angle((weights * np.exp(1j * turn * values)).sum())) / turn
        values = mean + _centred(values - mean, period)
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return np.append(mean, values[order][np.searchsorted(cumulative, LEVELS * cumulative[-1])])


def _misses(truth: Floats, guesses: Floats, period: float) -> Floats:
    """How far the truth lies above each quantile. `guesses` has the mean, and then those."""
    mean, quantiles = guesses[:, :1], guesses[:, 1:]
    if not period:
        return truth[:, None] - quantiles
    return _centred(truth[:, None] - mean, period) - _centred(quantiles - mean, period)


def _centred(differences: Floats, period: float) -> Floats:
    return (differences + period / 2) % period - period / 2
