"""Answers to questions that leave out many columns, where the model must sum over them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Indices
from .._frames.frame import Frame
from . import metrics
from .samples import FEWEST_TEST_GROUPS, Samples, read_columns
from .sampling_error import BEYOND_CHANCE, FEWEST_GROUPS, MARGIN, SPREAD, Design
from .units import LabelColumn
from .wording import series

# The work of one question, in rows times states, sets how many rows are asked.
WORK = 400_000
ROWS = (400, 1200)
DRAWS_PER_ROW = 8
TARGETS = 3
CONDITIONS = 3
MOST_LABELS = 25
# Where more cells are empty, the rows that have one may be a biased sample.
MOST_EMPTY = 0.02
TELLING = 1 / 7  # of the columns, which one question leaves out
PRIOR_ROWS = 5


class Answer(NamedTuple):
    """The probabilities of a column's labels, when only some other columns are known."""

    column: str
    question: str
    rows: int
    error: float  # log-loss
    lookup: str  # the known column that says most about it
    lookup_error: float  # of a table of the two, made from other test rows
    error_margin: float
    label: str  # whose mean probability is furthest from its share
    real: float | None
    synthetic: float
    margin: float


class Agreement(NamedTuple):
    """Rows drawn given one column against free rows, in the column where they differ most."""

    given: str
    column: str
    tv: float
    tv_floor: float
    tv_chance: float


def ask_questions(samples: Samples) -> list[Answer]:
    """Each target is asked twice: as when a block of questions went unanswered, and as a
    simulator would, which knows a few things about a trip."""
    answers = []
    for target, telling in _targets(samples):
        dropped = max(round(TELLING * len(telling)), min(2, len(telling) - 1))
        untied = telling[dropped:]
        richest = max(telling, key=lambda name: len(samples.bands[name].names))
        few = [name for name in telling if name == richest or name in untied[:2]]
        questions = {f"without {series(telling[:dropped])}": untied}
        if len(few) < len(untied):
            questions[f"from {series(few)} alone"] = few
        answers += [a for question in questions.items() for a in _ask(samples, target, *question)]
    return answers


def compare_conditionals(samples: Samples) -> list[Agreement]:
    """Given the values of free rows, conditional draws must reproduce the free distribution."""
    count = min(DRAWS_PER_ROW * _row_limit(samples), len(samples.drawn) // 2)
    rows = []
    for given in _conditions(samples):
        drawn = samples.model.sample_given(samples.drawn.select([given])[:count], samples.seed + 3)
        values = read_columns(samples.columns, Frame.of(drawn))
        codes = {
            name: np.append(bands.of(values[name]), samples.synthetic_codes[name][: 2 * count])
            for name, bands in samples.bands.items()
        }
        found = []
        for name in codes.keys() - {given}:
            cells, size = metrics.cross([codes[given], codes[name]])
            # The second free sample is independent of both the others.
            conditional, free, other = (metrics.shares(part, size) for part in np.split(cells, 3))
            gap, floor = (metrics.total_variation(side, other) for side in (conditional, free))
            found.append(
                Agreement(given, name, gap, floor, BEYOND_CHANCE * SPREAD * 2 / count**0.5)
            )
        rows.append(max(found, key=lambda row: (row.tv - row.tv_floor, row.column)))
    return rows


def _conditions(samples: Samples) -> list[str]:
    """The columns that users are likeliest to give. An empty cell would give nothing."""
    if len(samples.columns) < 2:
        return []
    full = [name for name, values in samples.synthetic.items() if not np.isnan(values).any()]
    likely = [name for name in (samples.roles.mode, samples.roles.origin, *full) if name in full]
    labels = [name for name in likely if _count_labels(samples, name) > 1]
    return list(dict.fromkeys(labels or full[:1]))[:CONDITIONS]


def _targets(samples: Samples) -> list[tuple[str, list[str]]]:
    """The mode, and the labels that other columns say most about. With each come the others, the
    most telling first."""
    rows = samples.real.size
    information = {
        name: {
            other: metrics.information(codes, other_codes)
            for other, other_codes in samples.real_codes.items()
            if other != name
        }
        for name, codes in samples.real_codes.items()
        if 1 < _count_labels(samples, name) <= MOST_LABELS
        and np.isnan(samples.observed[name]).sum() <= MOST_EMPTY * rows
    }
    ranked = {name: sorted(of, key=of.__getitem__)[::-1] for name, of in information.items()}
    chosen: list[tuple[str, list[str]]] = []
    for name in sorted(
        (name for name, others in ranked.items() if len(others) > 1),
        key=lambda name: (name != samples.roles.mode, -information[name][ranked[name][0]]),
    ):
        # Two of one block of tied columns would test the same thing.
        if not any(name in others[: round(TELLING * len(others))] for _, others in chosen):
            chosen.append((name, ranked[name]))
    return chosen[:TARGETS]


def _ask(samples: Samples, target: str, question: str, known: list[str]) -> Iterator[Answer]:
    column, values = samples.columns[target], samples.observed[target]
    assert isinstance(column, LabelColumn)
    usable = samples.answerable[samples.kept] & (values < len(column.labels))
    rows = samples.rng().permutation(np.flatnonzero(usable))[: _row_limit(samples)]
    design, truth = samples.real.design.take(rows), values[rows].astype(int)
    if design.group_count < FEWEST_TEST_GROUPS:
        return
    given = samples.table.select(known).take(samples.kept[rows])
    stated = samples.model.probabilities(given, column.variable)

    lookup = samples.bands[known[0]].of(samples.observed[known[0]])
    looked_up = np.empty(len(values))
    looked_up[usable] = _look_up(
        lookup[usable], values[usable].astype(int), samples.real.design.take(usable)
    )
    errors = (
        metrics.surprise(stated[np.arange(len(rows)), truth]),
        metrics.surprise(looked_up[rows]),
    )
    error, lookup_error = (design.mean(each)[0] for each in errors)
    error_margin = MARGIN * design.mean(errors[0] - errors[1])[1]

    gaps = [design.mean(chances - (truth == k)) for k, chances in enumerate(stated.T)]
    worst = int(np.argmax([abs(gap) - MARGIN * spread for gap, spread in gaps]))
    (gap, spread), chances = gaps[worst], stated[:, worst]
    mean = design.mean(chances)[0]
    # A label that the asked rows happen to lack shows too little variance. All labels together
    # show what the groups add to that of independent rows.
    squares = (design.weights / design.weights.sum()) ** 2
    residuals = stated - np.eye(stated.shape[1])[truth]
    effect = sum(own**2 for _, own in gaps) / max((squares @ residuals**2).sum(), 1e-12)
    variance = max(spread**2, max(effect, 1) * float(squares @ (chances * (1 - chances))))
    variance *= 1 + len(rows) / samples.model.fitted.notes.rows
    is_shown = not 0 < design.take(truth == worst).group_count < FEWEST_GROUPS
    yield Answer(
        *(target, question, len(rows), error, known[0], lookup_error, error_margin),
        label=column.labels[worst],
        real=max(mean - gap, 0) if is_shown else None,
        synthetic=mean,
        margin=MARGIN * variance**0.5,
    )


def _look_up(known: Indices, truth: Indices, design: Design) -> Floats:
    """The share of each row's label among the rows that have its known value, in the half of the
    groups that it is not in."""
    half = design.groups % 2
    counts = np.zeros((2, known.max() + 1, truth.max() + 1))
    np.add.at(counts, (1 - half, known, truth), design.weights)
    overall = counts.sum(axis=1, keepdims=True) + 0.5
    counts += PRIOR_ROWS * overall / overall.sum(axis=2, keepdims=True)
    return (counts / counts.sum(axis=2, keepdims=True))[half, known, truth]


def _row_limit(samples: Samples) -> int:
    fitted = samples.model.fitted
    return int(np.clip(WORK / sum(fitted[name].states for name in fitted.index), *ROWS))


def _count_labels(samples: Samples, name: str) -> int:
    column = samples.columns[name]
    return len(column.labels) if isinstance(column, LabelColumn) else 0
