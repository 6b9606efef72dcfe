"""Tables that correct a step where it misses the counts of one input, or of two crossed.

The penalty leaves an RBM a little unsure of everything. Over the steps of a day that adds up to
pupils who leave school after ten minutes, and these tables take it back.
"""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._base.arrays import Floats, Indices, sum_by
from .._columns.variable import States
from .features import Shape

MOST_LIFTS = 12
MOST_CROSSED = 10  # of the inputs
MOST_CELLS = 4096
SEARCHED_ROWS = 30_000
BANDS = 10
MOST_UNPOOLED = 48  # of a choice's magnitudes: stays and starts have sharp peaks
DOUBT = 2  # rows that are added to both counts of a cell
CAUTION = 4  # a gap of the root of this many standard errors is half believed
LEAST_GAIN = 1  # nats
# Days hold several rows that are alike, so chance gives a cell's squared gap this many variances.
CHANCE = 2.5
OVERSHOOT = 1.6  # since rows that are sure of their choice do not follow a table
MOST_LIFT = 100
MOST_CORRECTION = 2  # at a time: a rare choice may just not have been drawn


class Lift(NamedTuple):
    """The codes of the two slots' states add up to a row of the table."""

    slots: tuple[int, int]
    codes: tuple[Indices, Indices]
    table: Floats  # rows x the step's states


def bands_of(shape: Shape, cells: States, most: int = BANDS) -> Indices:
    """For each state. More than `most` magnitudes are pooled, and so are states without rows."""
    counts = np.bincount(cells, minlength=shape.states)
    bands = np.where(counts > 0, np.arange(shape.states) + BANDS, -1)
    if len(order := np.argsort(shape.magnitudes, kind="stable")) > most:
        ranks = (counts[order].cumsum() - counts[order] / 2) / max(int(counts[order].sum()), 1)
        # Finer at the ends, which is where the odd choices are.
        bands[order] = np.minimum(np.arcsin(np.sqrt(ranks)) * 2 / np.pi * BANDS, BANDS - 1)
    return np.unique(bands, return_inverse=True)[1]


def as_sure(weights: Floats) -> Floats:
    """Scaled so that a count is as sure as that many rows without weights."""
    scaled: Floats = weights * weights.sum() / (weights**2).sum()
    return scaled


def ratios(seen: Floats, expected: Floats, noise: float = 1) -> Floats:
    """Nearer to 1, the more the gap could be chance. `noise` multiplies its variance."""
    gap = (seen - expected) ** 2
    trust = gap / (gap + CAUTION * noise * (seen + expected + 1))
    return (((seen + DOUBT) / (expected + DOUBT)) ** trust).clip(1 / MOST_LIFT, MOST_LIFT)


class Misses:
    """What a step's rows chose, against their chances, which are rows x states."""

    def __init__(
        self,
        chosen: States,
        target: Shape,
        chances: NDArray[np.float32],
        weights: Floats,
        households: Indices,
    ) -> None:
        self.pools = bands_of(target, chosen, MOST_UNPOOLED)
        pooling = sparse.eye_array(self.pools.max() + 1, dtype=np.float32).tocsr()[self.pools]
        self.chosen, self.chances = self.pools[chosen], np.ascontiguousarray(chances @ pooling)
        self.halves, self.weights = households % 2, as_sure(weights).astype(np.float32)

    def telling(self, boards: States, slots: dict[int, Shape]) -> Iterator[int]:
        """Each slot that explains the most of what those before it have left."""
        cells = {slot: bands_of(shape, boards[slot])[boards[slot]] for slot, shape in slots.items()}
        # A gain seldom grows, so only the slot that was best is measured again.
        queue = [(-np.inf, slot) for slot in sorted(slots)]
        while queue:
            own = cells[slot := heapq.heappop(queue)[1]]
            gain, table = self.table(own, own.max() + 1)
            if queue and gain < -queue[0][0]:
                heapq.heappush(queue, (-gain, slot))
            elif gain > LEAST_GAIN:
                self._lift(table[own])
                yield slot
            else:
                return

    def lifts(self, boards: States, slots: dict[int, Shape]) -> Iterator[Lift]:
        """`slots` has the weightiest first."""
        bands = {slot: bands_of(shape, boards[slot]) for slot, shape in slots.items()}
        cells = {slot: own[boards[slot]] for slot, own in bands.items()}
        sizes = {slot: int(own.max()) + 1 for slot, own in bands.items()}

        def cross(pair: Sequence[int], count: int | None = None) -> tuple[Indices, int]:
            first, second = pair
            width = 1 if first == second else sizes[second]
            own = cells[first][:count] * width + cells[second][:count] % width
            return own, sizes[first] * width

        pairs = itertools.combinations(list(slots)[:MOST_CROSSED], 2)
        candidates = [(slot, slot) for slot in slots]
        candidates += [pair for pair in pairs if sizes[pair[0]] * sizes[pair[1]] <= MOST_CELLS]
        gains = {pair: self.table(*cross(pair, SEARCHED_ROWS))[0] for pair in candidates}
        for first, second in sorted(gains, key=lambda pair: -gains[pair])[:MOST_LIFTS]:
            own, size = cross((first, second))
            gain, table = self.table(own, size)
            if gain > LEAST_GAIN:
                self._lift(table[own])
                width = size // sizes[first]
                codes = bands[first] * width, bands[second] % width
                yield Lift((first, second), codes, table[:, self.pools].astype(float))

    def table(self, cells: Indices, size: int) -> tuple[float, NDArray[np.float32]]:
        """What the table of each half gains on the other, and the table of all the first rows."""
        count, states = len(cells), self.chances.shape[1]
        cells, weights = cells + size * self.halves[:count], self.weights[:count]
        members = sparse.csc_array((weights, cells, np.arange(count + 1)), (2 * size, count))
        expected = (members @ self.chances[:count]).reshape(2, size, states)
        seen = sum_by(cells * states + self.chosen[:count], weights.astype(float), expected.size)
        seen = seen.reshape(expected.shape)
        halves, whole = ratios(seen, expected)[::-1], ratios(seen.sum(0), expected.sum(0))
        gain = (seen * np.log(halves) - expected * (halves - 1)).sum()
        return float(gain), whole.astype(np.float32)

    def _lift(self, factors: NDArray[np.float32]) -> None:
        self.chances *= factors
        self.chances /= self.chances.sum(axis=1, keepdims=True)


class Yardstick:
    """How often the survey makes each choice of one step, by each of its inputs."""

    def __init__(
        self,
        boards: States,
        slots: dict[int, Shape],
        chosen: States,
        target: Shape,
        weights: Floats,
    ) -> None:
        self.pools = bands_of(target, chosen)
        self.bands = {slot: bands_of(shape, boards[slot]) for slot, shape in slots.items()}
        self.seen = self._counts(boards, chosen, weights)
        self.lifts: dict[int, Lift] = {}

    def _counts(self, boards: States, chosen: States, weights: Floats) -> dict[int, Floats]:
        pooled, width, weights = self.pools[chosen], self.pools.max() + 1, as_sure(weights)
        return {
            slot: sum_by(
                (bands * width)[boards[slot]] + pooled, weights, int((bands.max() + 1) * width)
            ).reshape(-1, width)
            for slot, bands in self.bands.items()
        }

    def correct(self, boards: States, chosen: States, weights: Floats) -> None:
        """Lifts the table of the input by which these drawn rows miss the survey most clearly."""
        best, highest = None, 0.0
        for slot, drawn in self._counts(boards, chosen, weights).items():
            seen = self.seen[slot]
            rows, drawn_rows = (each.sum(axis=1, keepdims=True) for each in (seen, drawn))
            expected = np.where(drawn_rows > 0, rows * drawn / drawn_rows.clip(min=1e-9), seen)
            noise, both = (1 + rows.sum() / drawn_rows.sum()) / 2, seen + expected
            score = ((seen - expected) ** 2 / (noise * both + 1) - CHANCE * (both > 1)).sum()
            if score > highest:
                best, highest = (slot, ratios(seen, expected, noise)), score
        if best is not None:
            slot, table = best[0], best[1][:, self.pools] ** OVERSHOOT
            table = table.clip(1 / MOST_CORRECTION, MOST_CORRECTION)
            table *= self.lifts[slot].table if slot in self.lifts else 1
            codes = self.bands[slot], 0 * self.bands[slot]
            self.lifts[slot] = Lift((slot, slot), codes, table)


def for_core(lifts: Iterable[Lift]) -> tuple[list[int], Indices, Floats]:
    """The slots, the codes and the rows of all tables, one after another."""
    crossed: list[int] = []
    codes, tables, rows = [np.zeros(0, np.int64)], [np.zeros(0)], 0
    for slots, (first, second), table in lifts:
        crossed += slots
        codes += [rows + first, second]
        tables.append(table.ravel())
        rows += len(table)
    return crossed, np.concatenate(codes), np.concatenate(tables)
