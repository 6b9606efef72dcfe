"""Finds columns of labels that another fixes, as a zone does its district."""

import numpy as np

from .. import _core
from .._columns.links import Link
from .draft import Draft

SCREENED_ROWS = 2000
GROUPS_PER_LABEL = 5
# Against guessing the commonest label. A column that is nearly constant is fixed by nothing.
LEAST_GAIN = 10
FEWEST_ROWS_OF_A_REAL_LABEL = 5
MOST_UNSOURCED = 0.05


def lookup(derived: Draft, source: Draft) -> Link:
    """Each label of the source takes the derived label that it most often has."""
    sources, labels = _known_pairs(derived, source, slice(None))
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
    )


def _known_pairs(derived: Draft, source: Draft, rows: slice) -> tuple[np.ndarray, np.ndarray]:
    sources, labels = source.encoded.states[rows], derived.encoded.states[rows]
    known = (sources != _core.UNKNOWN) & (labels != _core.UNKNOWN)
    return sources[known].astype(np.int64), labels[known]


def may_fix(source: Draft, derived: Draft) -> bool:
    """A quick test on a few rows, which most pairs fail."""
    if not 2 <= derived.variable.states <= source.variable.states:
        return False
    rows = slice(None, None, max(len(source.array) // SCREENED_ROWS, 1))
    sources, labels = _known_pairs(derived, source, rows)
    table = np.zeros(source.variable.states, np.uint16)
    table[sources] = labels
    return len(labels) > 0 and bool((table[sources] == labels).mean() > 0.8)


def is_convincing(link: Link, derived: Draft, source: Draft) -> bool:
    """Whether a lookup that holds is more than an accident, and loses nothing."""
    sources, labels = _known_pairs(derived, source, slice(None))
    counts = np.bincount(labels, minlength=derived.variable.states)
    study = source.study
    reports = len(np.unique(study.groups * 2**16 + source.encoded.states[study.rows]))
    unsourced = (derived.encoded.states != _core.UNKNOWN).sum() - link.rows
    unmapped = np.bincount(sources, minlength=source.variable.states) == 0
    return bool(
        reports >= GROUPS_PER_LABEL * source.variable.states
        and LEAST_GAIN * (link.exceptions + 2) < link.rows - counts.max()
        and set(np.flatnonzero(counts >= FEWEST_ROWS_OF_A_REAL_LABEL)) <= set(link.labels)
        and unsourced <= MOST_UNSOURCED * link.rows
        and not np.isin(np.flatnonzero(unmapped), source.encoded.states).any()
    )
