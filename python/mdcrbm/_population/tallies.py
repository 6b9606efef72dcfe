"""Finds the columns of a household that its members add up to, such as its size or its workers."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.arrays import Floats, Indices, sum_by
from .._columns.types import Count
from .._frames.arrow import is_number
from .sheets import MOST_EXACT, Sheet
from .survey import PERSONS, places_within

SLIPS = 0.04  # of the households that a guess would miss, which may be wrong in the survey
BEYOND_CHANCE = 0.4


@dataclasses.dataclass(frozen=True)
class Tally:
    """As the core's, with columns by name."""

    source: str | None = None
    values: tuple[float, ...] = ()
    range: tuple[float, ...] = ()
    first_only: bool = False
    plus: str | None = None
    most: float = 0
    always: bool = False


def find_tallies(households: Sheet, persons: Sheet, zones: set[str]) -> dict[str, Tally]:
    numbers = {n: y for n in households.drafts if (y := _numbers(households, n)) is not None}
    sources = [_Source(persons, name) for name in persons.drafts if name not in zones]
    members = households.survey.members.astype(float)
    found: dict[str, Tally] = {}
    for name, own in numbers.items():
        known = np.isfinite(own)
        if name in zones or np.ptp(own[known]) == 0:
            continue
        candidates = [(Tally(), members)]
        for other in numbers:
            if other != name and not households.labels(other) and other not in found:
                candidates.append((Tally(plus=other), members + np.nan_to_num(numbers[other])))
        candidates += [pair for source in sources for pair in source.candidates(own)]
        top = own[known].max()
        agreements = [np.isclose(np.minimum(x, top), own)[known].mean() for _, x in candidates]
        agreement, (tally, sums) = max(agreements), candidates[int(np.argmax(agreements))]
        chance = np.unique(own[known], return_counts=True)[1].max() / known.sum()
        always = 1 - agreement <= SLIPS * (1 - chance)
        is_added = any(each.plus == name for each in found.values())
        if agreement - chance < BEYOND_CHANCE * (1 - chance) or (is_added and tally.plus):
            continue
        if households.labels(name):
            if not always or name in households.declared:
                continue
            households.retype(name, Count())
        most = float(top) if (sums > top)[known].any() else 0
        found[name] = dataclasses.replace(tally, most=most, always=bool(always))
    return found


def drawing_order(names: list[str], tallies: dict[str, Tally]) -> list[str]:
    """What follows from the members comes first, since the rest may then depend on it."""
    added = {tally.plus for tally in tallies.values()}

    def place(name: str) -> int:
        if name in tallies and tallies[name].always and not tallies[name].plus:
            return 0
        return 1 if name in added else 2 if name in tallies else 3

    return sorted(names, key=place)


def to_core(
    name: str, tally: Tally, households: dict[str, int], persons: dict[str, int]
) -> dict[str, Any]:
    return dataclasses.asdict(tally) | {
        "column": households[name],
        "source": -1 if tally.source is None else persons[tally.source],
        "plus": -1 if tally.plus is None else households[tally.plus],
    }


def _numbers(sheet: Sheet, name: str) -> Floats | None:
    """Also of small counts that were taken for labels."""
    cells, labels = sheet.cells(name), sheet.labels(name)
    if not labels:
        return cells
    if not is_number(sheet.drafts[name].storage.type) or not all(map(str.isdigit, labels)):
        return None
    return np.append(np.array(labels, float), np.nan)[np.nan_to_num(cells, nan=-1).astype(int)]


class _Source:
    def __init__(self, persons: Sheet, name: str) -> None:
        self.name, self.labels = name, persons.labels(name)
        members, cells = persons.survey.members, persons.cells(name)
        self.size, known = len(members), np.isfinite(cells)
        self.homes: Indices = persons.survey.owners(PERSONS)[known]
        self.cells, self.first = cells[known], places_within(members)[known] == 0
        self.values = np.arange(len(self.labels)) if self.labels else np.unique(self.cells)

    def _sum(self, amounts: Floats) -> Floats:
        return sum_by(self.homes, amounts, self.size)

    def _counts(self) -> Floats:
        """Households x values."""
        width = len(self.values)
        cells = self.homes * width + np.searchsorted(self.values, self.cells)
        return np.bincount(cells, minlength=self.size * width).reshape(-1, width).astype(float)

    def candidates(self, own: Floats) -> Iterator[tuple[Tally, Floats]]:
        if not self.labels:
            yield Tally(self.name), self._sum(self.cells)
            yield Tally(self.name, first_only=True), self._sum(self.cells * self.first)
        known = np.isfinite(own)
        if not 0 < len(self.values) <= MOST_EXACT or own[known].max() > MOST_EXACT / 2:
            return
        counts = self._counts()
        if self.labels:
            gram, moments = counts[known].T @ counts[known], own[known] @ counts[known]
            counted = (np.linalg.lstsq(gram, moments, rcond=None)[0] > 0.5).astype(float)
            yield Tally(self.name, values=tuple(counted.tolist())), counts @ counted
            return
        up_to, largest = counts.cumsum(axis=1), float(np.finfo(np.float32).max)
        for sums, upward in [(up_to, False), (up_to[:, -1:] - up_to + counts, True)]:
            best = int((sums == own[:, None]).sum(axis=0).argmax())
            bound = float(self.values[best])
            ends = (bound, largest) if upward else (-largest, bound)
            yield Tally(self.name, range=ends), sums[:, best]
