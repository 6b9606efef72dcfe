"""What real rows never do and synthetic ones might: pair two values, or answer a skipped question.

What never happens is learnt from some real rows and counted on others. A rare case that the first
lack by chance is then as common in those others as in a right model's samples.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.arrays import Flags, Floats, Indices
from . import metrics
from .samples import Gap, Rows, Samples
from .wording import crossed, series

# A case never happens if chance would give this many, and the rows hold this share of that at most.
LEAST_EXPECTED = 20
EXCEPTIONS = 0.01
MOST_PAIRS = 5000
MOST_BANDS = 255
MOST_ROWS = 50_000
LISTED_PAIRS = 10
ANY_PAIR = "any pair"


class ImpossiblePair(NamedTuple):
    """The share of rows that hold an impossible pair of these columns' values."""

    table: str
    example: str  # the commonest in synthetic rows
    real: float | None
    synthetic: float
    margin: float


class EmptyCells(NamedTuple):
    """Shares of all rows. `real` and `synthetic` are of those that answer where it is skipped."""

    column: str
    real_empty: float | None
    synthetic_empty: float
    skipped_where: str  # blank if no column says when it is empty
    real: float | None
    synthetic: float
    margin: float


def find_pairs(samples: Samples) -> list[ImpossiblePair]:
    """Any pair, and then the worst ones."""
    guide, exam = _guide_and_exam(samples)
    made_rows = min(len(samples.drawn), MOST_ROWS // 2)
    columns = {}
    for name, bands in samples.bands.items():
        known = bands.of(guide.values[name])
        common = np.argsort(-np.bincount(known, minlength=bands.empty + 1), kind="stable")
        common = common[np.isin(common, known) & (common != bands.empty)][:MOST_BANDS]
        # The last place is for empty cells and rare labels, of which nothing can be said.
        place = np.full(bands.empty + 1, len(common))
        place[common] = np.arange(len(common))
        asked = np.append(samples.real_codes[name][exam], samples.synthetic_codes[name][:made_rows])
        columns[name] = common, place[known], place[asked]

    broken_somewhere, found = np.zeros(len(exam) + made_rows, bool), []
    for names in metrics.combinations(list(columns), 2, MOST_PAIRS, samples.rng()):
        (common_a, known_a, asked_a), (common_b, known_b, asked_b) = (columns[n] for n in names)
        shape = len(common_a) + 1, len(common_b) + 1
        flat = np.bincount(known_a * shape[1] + known_b, minlength=shape[0] * shape[1])
        counts = flat.reshape(shape)[:-1, :-1]
        never = _never(counts, np.outer(counts.sum(1), counts.sum(0)) / max(int(counts.sum()), 1))
        if not never.any():
            continue
        cells = asked_a * shape[1] + asked_b
        broken = np.pad(never, (0, 1)).ravel()[cells]
        broken_somewhere |= broken
        if len(made := cells[len(exam) :][broken[len(exam) :]]):
            a, b = divmod(int(np.bincount(made).argmax()), shape[1])
            example = samples.spell_cell({names[0]: int(common_a[a]), names[1]: int(common_b[b])})
            surplus = len(made) / made_rows - broken[: len(exam)].mean()
            found.append((surplus, crossed(names), example, np.flatnonzero(broken)))

    def compare(rows: Indices) -> Gap:
        flags = np.isin(np.arange(len(broken_somewhere)), rows)
        return _compare(samples, exam, *np.split(flags, [len(exam)]))

    worst = sorted(found, key=lambda pair: -pair[0])[:LISTED_PAIRS]
    pairs = [ImpossiblePair(table, example, *compare(rows)) for _, table, example, rows in worst]
    overall = ImpossiblePair(ANY_PAIR, "", *compare(np.flatnonzero(broken_somewhere)))
    return [overall, *pairs] if len(columns) > 1 else []


def check_empty_cells(samples: Samples) -> list[EmptyCells]:
    """For each column that has any. It reads the test cells as they came, with none filled."""
    names = [
        name
        for name in samples.columns
        if np.isnan(samples.observed[name]).any() or np.isnan(samples.synthetic[name]).any()
    ]
    guide, exam = _guide_and_exam(samples)
    known = {n: bands.of(guide.values[n]) for n, bands in samples.bands.items() if names}
    # Counted in groups, since a household that withholds an answer does so on all its trips.
    groups = {n: guide.design.tally(known[n], samples.bands[n].empty + 1).groups for n in known}
    rows = []
    for name in names:
        real, made = (~np.isnan(table[name]) for table in (samples.observed, samples.synthetic))
        skips = _skips(samples, name, ~np.isnan(guide.values[name]), known, groups)
        _, other, never = max(skips, key=lambda skip: skip[0], default=(0, "", None))
        empty = samples.compare(1 - real, 1 - made, 2)[1]
        if never is None:
            rows.append(EmptyCells(name, empty.real, empty.synthetic, "", 0.0, 0.0, 0.0))
            continue
        bands = samples.bands[other]
        where = f"{other} is {series([bands.names[b] for b in np.flatnonzero(never)], 4, 'or')}"
        real &= never[bands.of(samples.observed[other])]
        gap = _compare(samples, exam, real[exam], made & never[samples.synthetic_codes[other]])
        rows.append(EmptyCells(name, empty.real, empty.synthetic, where, *gap))
    return rows


def _skips(
    samples: Samples,
    name: str,
    answered: Flags,
    known: dict[str, Indices],
    groups: dict[str, Indices],
) -> Iterator[tuple[int, str, Flags]]:
    """Each other column with bands in which `name` is never answered: how many rows those hold,
    the column, and a mark on each such band."""
    for other in (other for other in known if other != name):
        size = len(groups[other])
        rows, answers = (np.bincount(known[other], w, size) for w in (None, answered))
        never = _never(
            groups[other] * answers / np.maximum(rows, 1), groups[other] * answered.mean()
        )
        # Two answers that are lost together are no skip, unless the model leaves the other empty.
        never[-1] &= np.isnan(samples.synthetic[other]).any()
        if never.any():
            yield int(rows[never].sum()), other, never


def _never(seen: np.ndarray, expected: Floats) -> Flags:
    return (expected >= LEAST_EXPECTED) & (seen <= EXCEPTIONS * expected)


def _guide_and_exam(samples: Samples) -> tuple[Rows, Indices]:
    """The rows that say what never happens, and the test rows that it is then counted on."""
    if (train := samples.train) is None:
        rows, exam = samples.teaching[:MOST_ROWS], samples.examining
        return Rows(samples.observed, samples.real.design).take(rows), exam
    rows = samples.rng().permutation(train.size)[:MOST_ROWS]
    return train.take(rows), np.append(samples.examining, samples.teaching)[: MOST_ROWS // 2]


def _compare(samples: Samples, exam: Indices, real: Flags, synthetic: Flags) -> Gap:
    cells = np.full(samples.real.size, -1)
    cells[exam] = real
    return samples.compare(cells, synthetic.astype(int), 2)[1]
