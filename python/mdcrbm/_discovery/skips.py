"""Finds skipped questions: cells that are empty because of what another column holds."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._base.arrays import Flags, Indices, distinct
from .._base.errors import listing
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .draft import Draft

MOST_STATES = 1024  # of a gate
MOST_ANSWERS = 0.01  # where a question is skipped
SURE = 5  # minus the logarithm of the chance that a state is empty by accident
FEWEST_SPARED = 15  # answers that the skipped rows would otherwise have had
LEAST_EXPLAINED = 0.1  # of the empty cells


@dataclasses.dataclass(frozen=True)
class Skip:
    column: str
    rows: Flags  # the studied ones that skip it
    gates: tuple[str, ...]
    reason: str

    def __str__(self) -> str:
        return f"{self.column} is skipped {self.reason} ({self.rows.sum():,} rows)"


class Gate(NamedTuple):
    draft: Draft  # with its bins cut where the question starts
    closed: Flags  # by state
    explained: float  # empty cells, beyond chance

    def describe(self) -> str:
        variable = self.draft.variable
        if isinstance(variable, Labels):
            labels, fewer = np.array(variable.labels, object), self.closed.mean() <= 0.5
            named = listing(labels[self.closed == fewer], 4)
            return f"{variable.name} is {named if fewer else f'not {named}'}"
        assert isinstance(variable, Numbers)
        values = self.draft.numbers[np.append(self.closed, False)[self.draft.states]]
        ends = dict.fromkeys(
            variable.spell(
                variable.codec.round(np.quantile(values, [0.001, 0.999], method="nearest"))
            )
        )
        between = (self.draft.numbers >= values.min()) & (self.draft.numbers <= values.max())
        some = "one of some values from " if between.sum() > len(values) else ""
        return f"{variable.name} is {some}{' to '.join(ends)}"


def find_skips(drafts: dict[str, Draft], names: Sequence[str], gates: Sequence[str]) -> list[Skip]:
    """Cuts the bins of the `gates` that are numbers, in `drafts`."""
    emptied = [
        name
        for name in names
        if getattr(drafts[name].kind, "empty", None) != "unknown"
        and (drafts[name].states < 0).any()
        and not drafts[name].variable.column.units
    ]
    gates = [name for name in gates if emptied and 1 < drafts[name].variable.states <= MOST_STATES]
    earlier: dict[str, tuple[str, ...]] = {}
    twins: dict[bytes, str] = {}
    for series in find_series([drafts[name] for name in names], lambda draft, last: -1):
        for i, (draft, _) in enumerate(series):
            twin = twins.setdefault((draft.states < 0).tobytes(), draft.name)
            earlier[draft.name] = (*(before.name for before, _ in series[max(i - 1, 0) : i]), twin)
    found = []
    for name in emptied:
        empty = drafts[name].states < 0
        skip = _by_gates(name, drafts, [gate for gate in gates if gate != name])
        if name in earlier and (skip is None or (skip.rows != empty).any()):
            tied = (*(skip.gates if skip else ()), *earlier[name])
            skip = Skip(name, empty, tied, "after the last of its series")
        if getattr(drafts[name].kind, "empty", None) == "skipped":
            skip = Skip(name, empty, skip.gates if skip else (), "wherever it is empty")
        found += [skip] if skip else []
    return found


def find_series(
    drafts: Sequence[Draft], none_of: Callable[[Draft, Draft], int]
) -> Iterator[list[tuple[Draft, int]]]:
    """Columns such as a trip's later legs, each filled only where the one before is.

    Each comes with the state in which it is not filled, which `none_of` gives from it and the last.
    """
    numbered: dict[str, dict[int, Draft]] = {}
    for draft in drafts:
        if match := re.fullmatch(r"(.*?)(\d+)(\D*)", draft.name):
            numbered.setdefault(f"{match[1]} {match[3]}", {})[int(match[2])] = draft
    for series in numbered.values():
        columns = [series[n] for n in itertools.takewhile(series.__contains__, itertools.count(1))]
        if len(columns) < 3:
            continue
        later = [(draft, none_of(draft, columns[-1])) for draft in columns[1:]]
        filled = np.array([draft.states != none for draft, none in later])
        nested = (filled[1:] & ~filled[:-1]).sum() <= MOST_ANSWERS * filled[1:].sum()
        if nested and filled[-1].mean() < filled[0].mean() / 2 and not filled[0].all():
            yield later


def _by_gates(name: str, drafts: dict[str, Draft], names: Sequence[str]) -> Skip | None:
    """Takes the gate that explains the most empty cells, and then looks among the other rows."""
    empty = drafts[name].states < 0
    asked = np.ones(len(empty), bool)
    chosen: list[Gate] = []
    while (empty & asked).sum() >= max(LEAST_EXPLAINED * empty.sum() * bool(not chosen), 1):
        unused = [drafts[other] for other in names if all(g.draft.name != other for g in chosen)]
        gates = filter(
            None, (_gate(draft, empty, asked) for draft in _promising(unused, empty, asked))
        )
        # Of gates that explain as much, the plainest is the likeliest cause.
        gate = max(gates, key=lambda g: (g.explained, -g.draft.variable.states), default=None)
        if gate is None or gate.explained < LEAST_EXPLAINED * (empty & asked).sum():
            break
        chosen.append(gate)
        asked &= ~np.append(gate.closed, False)[gate.draft.states]
    if not chosen:
        return None
    drafts.update({gate.draft.name: gate.draft for gate in chosen})
    reason = "where " + ", or ".join(gate.describe() for gate in chosen)
    return Skip(name, empty & ~asked, tuple(gate.draft.name for gate in chosen), reason)


def _promising(drafts: Sequence[Draft], empty: Flags, asked: Flags) -> Iterator[Draft]:
    """Those with states that a few answered rows lack, and that enough empty ones have."""
    answered, unanswered = (np.flatnonzero(asked & side) for side in (~empty, empty))
    answered, unanswered = (rows[:: len(rows) // 300 + 1] for rows in (answered, unanswered))
    for draft in drafts:
        counts = np.bincount(draft.states[answered] + 1, minlength=draft.variable.states + 1)
        closed = np.append(False, counts[1:] <= 0.02 * len(answered))
        if closed[draft.states[unanswered] + 1].mean() >= LEAST_EXPLAINED / 2:
            yield draft


def _gate(draft: Draft, empty: Flags, asked: Flags) -> Gate | None:
    is_binned = isinstance(draft.variable, Numbers) and draft.variable.outcomes() is None
    if is_binned:
        draft = _cut_around(draft, ~empty)
    rows = asked & (draft.states >= 0)
    states: Indices = draft.states[rows]
    size = draft.variable.states
    counts, answers = np.bincount(states, minlength=size), np.bincount(states, ~empty[rows], size)
    closed = (counts > 0) & (answers <= MOST_ANSWERS * counts)
    if not closed.any() or not answers[~closed].any():
        return None
    # The rows of a group that agree count once.
    reports = distinct((draft.study.groups[rows] * size + states) * 2 + empty[rows])
    reporting = np.bincount(reports // 2 % size, minlength=size)
    rate = answers[~closed].sum() / (counts[~closed].sum() + 0.5)
    by_chance = (counts * empty[rows].mean() ** reporting).sum()
    closed &= reporting * -np.log1p(-rate) >= SURE
    explained = (counts - answers)[closed].sum()
    # Answers that merely thin out along a number leave some of its bins empty too.
    if reporting[closed].sum() * rate < FEWEST_SPARED or (is_binned and rate < 0.5):
        return None
    return Gate(draft, closed, explained - by_chance)


def _cut_around(draft: Draft, answered: Flags) -> Draft:
    """At the ends of the values that the answered rows have, if many rows lie beyond."""
    assert isinstance(draft.variable, Numbers)
    values = np.where(draft.states < draft.variable.magnitudes, draft.numbers, np.nan)
    if draft.variable.codec.period or not len(inside := values[answered & ~np.isnan(values)]):
        return draft
    low, high = inside.min(), np.nextafter(inside.max(), np.inf)
    cuts = [
        cut
        for cut, beyond in [(low, values < low), (high, values >= high)]
        if beyond.sum() >= 2 * FEWEST_SPARED
    ]
    return draft.but(cuts=[*draft.cuts, *cuts]) if cuts else draft
