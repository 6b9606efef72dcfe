"""Finds columns that another fixes, as a zone does its district, and an age its band."""

from collections.abc import Iterator, Sequence

import numpy as np

from .. import _core
from .._base.arrays import Floats, Indices, distinct
from .._columns.links import Link
from .._columns.numbers import Numbers
from .._frames.arrow import DAY
from .draft import Draft, spread_rows

SCREENED_ROWS = 2000
GROUPS_PER_LABEL = 5
# Against guessing the commonest label. A column that is nearly constant is fixed by nothing.
LEAST_GAIN = 10
FEWEST_ROWS_OF_A_REAL_LABEL = 5
MOST_UNSOURCED = 0.05


def lookup(derived: Draft, source: Draft) -> Link:
    """Each label of the source takes the derived label that it most often has."""
    sources, labels = _known_pairs(derived, source)
    size = derived.variable.states
    if source.variable.states * size <= 10**7:
        counts = np.bincount(sources * size + labels)
        pairs = np.flatnonzero(counts)
        counts = counts[pairs]
    else:
        pairs, counts = np.unique(sources * size + labels, return_counts=True)
    table = np.full(source.variable.states, np.bincount(labels, minlength=1).argmax())
    rising = np.argsort(counts, kind="stable")
    table[pairs[rising] // size] = pairs[rising] % size
    wrong = int((table[sources] != labels).sum())
    return Link(
        derived.name,
        "fixed_by",
        (source.name,),
        labels=tuple(table.tolist()),
        rows=len(labels),
        exceptions=wrong,
        doubt=wrong / (len(labels) + 1),
    )


def _known_pairs(derived: Draft, source: Draft) -> tuple[Indices, Indices]:
    """A hidden column has only the studied rows."""
    sources, labels = source.encoded.states, derived.encoded.states
    if len(sources) != len(labels):
        labels = labels[derived.study.rows]
    known = (sources != _core.UNKNOWN) & (labels != _core.UNKNOWN)
    return sources[known].astype(np.int64), labels[known].astype(np.int64)


def screened(drafts: Sequence[Draft]) -> Indices:
    """Columns x a few rows, for the quick tests that most pairs fail."""
    return np.array([_few_rows(draft.states) for draft in drafts])


def _few_rows(cells: np.ndarray) -> np.ndarray:
    return cells[spread_rows(len(cells), SCREENED_ROWS)]


def may_be_fixed(source: Draft, cells: Indices) -> Indices:
    """The screened columns that nearly always agree where the source does."""
    own = _few_rows(source.states)
    order = np.argsort(own, kind="stable")
    alike = (np.diff(own[order]) == 0) & (own[order][1:] >= 0)
    first, second = cells[:, order[:-1][alike]], cells[:, order[1:][alike]]
    known = (first >= 0) & (second >= 0)
    return np.flatnonzero(((first != second) & known).sum(axis=1) <= 0.1 * known.sum(axis=1))


def with_own_values(draft: Draft, most: int) -> Draft | None:
    """A number with a state for each of its values, unless those are more than `most`."""
    variable = draft.variable
    if not isinstance(variable, Numbers) or variable.codec.period or variable.column.units:
        return None
    if len(np.unique(_few_rows(draft.numbers))) > most + 1:
        return None
    values = np.unique(draft.numbers[~np.isnan(draft.numbers)])
    return draft.but(exact=values) if len(values) <= most else None


def with_used_values(link: Link, derived: Draft) -> Draft:
    """Without the values that only exceptions have."""
    assert isinstance(derived.variable, Numbers)
    codec = derived.variable.codec
    values = np.append(codec.centres, codec.codes)
    return derived.but(exact=np.unique(values[[*link.labels, min(*link.labels, codec.states - 1)]]))


def steps_of(
    number: Draft, others: Sequence[Draft], cells: Indices
) -> Iterator[tuple[Draft, list[float]]]:
    """The columns that change only at a few values of a number, and those values."""
    variable = number.variable
    assert isinstance(variable, Numbers)
    codec, values = variable.codec, number.numbers
    if codec.period:
        values = codec.origin + (values - codec.origin) % codec.period
    # What only a code or a zero tells is a tie.
    values = np.where((values == 0) | np.isin(number.numbers, codec.codes), np.nan, values)
    few = _few_rows(values)
    ordered = cells[:, np.argsort(few)[: np.isfinite(few).sum()]]
    known = (ordered[:, 1:] >= 0) & (ordered[:, :-1] >= 0)
    changes = ((ordered[:, 1:] != ordered[:, :-1]) & known).sum(axis=1)
    for other, count in zip(others, changes, strict=True):
        most = 2 * other.variable.states
        is_likely = 0 < count <= most + 0.02 * len(few) and other.name != number.name
        if is_likely and 0 < len(cuts := _changes(values, other.states, variable)) <= most:
            yield other, cuts


def _changes(values: Floats, states: Indices, variable: Numbers) -> list[float]:
    from scipy.ndimage import median_filter

    rows = np.flatnonzero(~np.isnan(values) & (states >= 0))
    rows = rows[np.argsort(values[rows], kind="stable")]
    # The filter passes over lone exceptions.
    values, smooth = values[rows], median_filter(states[rows], 3, mode="nearest")
    at = np.flatnonzero((np.diff(smooth) != 0) & (np.diff(values) > 0))
    if (smooth != states[rows]).mean() > 0.01 or LEAST_GAIN * len(at) > len(rows):
        return []
    # Kinds of trip that merely differ much have few rows where they meet, and a band has many.
    edges = values[
        (at[:, None] + np.array([-3, -1, 1, 3]) * max(len(rows) // 100, 3)).clip(0, len(rows) - 1)
    ]
    below, across, above = np.diff(edges).T
    if (across > 2 * np.minimum(below, above) + 2 * variable.codec.grid).sum() > len(at) / 2:
        return []
    steps = [scale * 10.0**power for power in range(9, -10, -1) for scale in (5, 1)]
    steps = [DAY, 3600, 60, *steps] if variable.day == DAY else steps
    # The roundest value between two rows is the likeliest bound, and is neither's own.
    rounded = np.floor(values[at + 1, None] / steps + 1e-9) * steps
    between = np.append(rounded > values[at, None], np.ones((len(at), 1), bool), axis=1)
    rounded = np.append(np.minimum(rounded, values[at + 1, None]), values[at + 1, None], axis=1)
    return rounded[np.arange(len(at)), between.argmax(axis=1)].tolist()


def is_convincing(link: Link, derived: Draft, source: Draft) -> bool:
    """Whether a lookup that holds is more than an accident, and loses nothing."""
    sources, labels = _known_pairs(derived, source)
    counts = np.bincount(labels, minlength=derived.variable.states)
    study = source.study
    reports = len(distinct(study.groups * 2**16 + source.states))
    unsourced = ((derived.states >= 0) & (source.states < 0)).sum()
    unmapped = np.bincount(sources, minlength=source.variable.states) == 0
    return bool(
        reports >= GROUPS_PER_LABEL * source.variable.states
        and LEAST_GAIN * (link.exceptions + 2) < link.rows - counts.max()
        and set(np.flatnonzero(counts >= FEWEST_ROWS_OF_A_REAL_LABEL)) <= set(link.labels)
        and unsourced <= MOST_UNSOURCED * link.rows
        and not np.isin(np.flatnonzero(unmapped), source.encoded.states).any()
    )
