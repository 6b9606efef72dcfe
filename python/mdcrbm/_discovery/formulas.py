"""Proposes sums and ratios among numeric columns. The core then checks each on all studied rows."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats
from .._columns.links import Link
from .._columns.numbers import Numbers
from .._frames.arrow import DAY
from .draft import Draft
from .types import FEW

SEARCHED_ROWS = 400
FEWEST_ROWS = 20
# A column is searched for a formula if the others leave less than this of its variance.
MOST_UNEXPLAINED = 0.1
_TIME = [1, 60, 3600]
_LENGTH = [1, 100, 1000, 1609.344, 1.609344]
# Between seconds, minutes and hours; cents and units; metres, kilometres and miles.
UNIT_FACTORS = np.unique(
    [t**i * d**j for t, d, i, j in itertools.product(_TIME, _LENGTH, (-1, 1), (-1, 1))]
).astype(float)


def magnitudes(draft: Draft) -> Floats:
    variable = draft.variable
    assert isinstance(variable, Numbers)
    return np.where(np.isin(draft.numbers, variable.codec.codes), np.nan, draft.numbers)


def day_of(draft: Draft) -> float | None:
    return draft.variable.day if isinstance(draft.variable, Numbers) else None


def is_dated(draft: Draft) -> bool:
    return draft.variable.storage.measure == "dates"


def _unit(estimate: float, options: Sequence[float] | Floats, within: float) -> float | None:
    best = min(options, key=lambda option: abs(estimate - option) / option)
    return float(best) if abs(estimate / best - 1) < within else None


def elapsed(end: Draft, start: Draft, ends: Floats, starts: Floats) -> Floats:
    """From the start to the end, in the end's unit."""
    day = day_of(end) or DAY
    difference = ends - starts * (day / (day_of(start) or DAY))
    if is_dated(end):
        return np.round(difference, 6)
    difference = np.round(difference, 9)
    return np.round(difference % day, 9)


def _is_hourly(draft: Draft) -> bool:
    variable = draft.variable
    return isinstance(variable, Numbers) and variable.codec.grid >= (variable.day or DAY) / 24


def clock_pairs(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, Draft]]:
    """Ends and starts, with earlier columns tried as the end first."""
    clocks = [draft for draft in drafts if day_of(draft)]
    for end, start in itertools.permutations(clocks, 2):
        if is_dated(end) == is_dated(start) and _is_hourly(end) == _is_hourly(start):
            yield end, start


def clock_sum(end: Draft, start: Draft, duration: Draft) -> Link | None:
    """end = start + duration, in whichever unit of time the duration seems to have."""
    day = day_of(end) or DAY
    gaps, lengths = elapsed(end, start, magnitudes(end), magnitudes(start)), magnitudes(duration)
    usable = np.flatnonzero((lengths > 0) & ~np.isnan(gaps))[:SEARCHED_ROWS]
    if len(usable) == 0:
        return None
    estimate = float(np.median(gaps[usable] / lengths[usable]))
    if (factor := _unit(estimate, [day / 24, day / 1440, day / DAY], 0.2)) is None:
        return None
    factors = (day / (day_of(start) or DAY), factor)
    return Link(end.name, "sum", (start.name, duration.name), factors=factors, dated=is_dated(end))


def follows_closely(end: Draft, start: Draft) -> bool:
    """Whether two times look like the two ends of one trip or activity."""
    gaps = elapsed(end, start, magnitudes(end), magnitudes(start))
    gaps = gaps[~np.isnan(gaps)] / (day_of(end) or DAY)
    if len(gaps) < FEWEST_ROWS or not gaps.any():
        return False
    return bool(np.median(gaps) < 1 / 6 and ((gaps >= 0) & (gaps < 1 / 2)).mean() >= 0.95)


def unexplained(columns: Floats) -> Floats:
    """The share of each column's variance that the others leave, without the oddest rows."""
    count, rows = columns.shape
    if rows < 2 * count:
        return np.zeros(count)
    for _ in range(3):
        scaled = columns - columns.mean(axis=1, keepdims=True)
        scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-300
        precision = np.linalg.inv(scaled @ scaled.T + 1e-9 * np.eye(count))
        oddness = ((precision @ scaled) * scaled).sum(axis=0)
        columns = columns[:, oddness <= np.quantile(oddness, 0.98)]
    return 1 / precision.diagonal()


class Search:
    """A few complete rows of the columns that are plain magnitudes."""

    def __init__(self, drafts: Sequence[Draft]) -> None:
        columns = {draft.name: magnitudes(draft) for draft in drafts}
        complete = np.ones(len(drafts[0].numbers) if drafts else 0, bool)
        self.names: list[str] = []
        for name in sorted(columns, key=lambda name: np.isnan(columns[name]).sum()):
            narrowed = complete & ~np.isnan(columns[name])
            if narrowed.sum() >= min(100, len(complete) / 4):
                complete = narrowed
                self.names.append(name)
        rows = np.flatnonzero(complete)
        rows = rows[:: max(len(rows) // max(SEARCHED_ROWS, 4 * len(drafts)), 1)]
        self.columns = {name: columns[name][rows] for name in self.names}
        self.rows = len(rows)
        self.positive = [name for name in self.names if (self.columns[name] > 0).mean() > 0.5]

    def _explained(self, names: list[str], values: Floats) -> set[str]:
        if len(names) < 2 or values.shape[1] < FEWEST_ROWS:
            return set(names)
        return set(np.array(names, object)[unexplained(values) < MOST_UNEXPLAINED])

    @functools.cached_property
    def in_sums(self) -> set[str]:
        return self._explained(self.names, np.array([self.columns[name] for name in self.names]))

    @functools.cached_property
    def in_ratios(self) -> set[str]:
        if len(self.positive) < 3:
            return set()
        values = np.array([self.columns[name] for name in self.positive])
        return self._explained(self.positive, np.log(values[:, (values > 0).all(axis=0)]))

    def sum_for(
        self, total: str, candidates: Sequence[str], *, signed: bool = False
    ) -> Link | None:
        """Greedy least squares, which ignores the few rows that fit worst.

        Only a `signed` sum may have a constant, or parts that it subtracts.
        """
        names = [name for name in candidates if name in self.columns and name != total]
        if total not in self.columns or not names or self.rows < FEWEST_ROWS:
            return None
        x = np.array([np.ones(self.rows), *(self.columns[name] for name in names)]).T
        y, chosen = self.columns[total], [0]
        kept = np.ones(self.rows, bool)
        factors: NDArray[np.floating] = np.zeros(1)
        for _ in range(min(len(names), self.rows // 4)):
            basis = np.linalg.qr(x[kept][:, chosen])[0]
            rest, left = (v - basis @ (basis.T @ v) for v in (x[kept], y[kept]))
            norms = np.linalg.norm(rest, axis=0)
            gains = np.abs(left @ rest) / np.where(norms > 1e-9 * np.abs(x).max(0), norms, np.inf)
            if left @ left <= 1e-20 * (y @ y) or gains.max() ** 2 * self.rows < 4 * (left @ left):
                break
            chosen.append(int(gains.argmax()))
            for _ in range(2):
                factors = np.linalg.lstsq(x[kept][:, chosen], y[kept], rcond=None)[0]
                errors = np.abs(y - x[:, chosen] @ factors)
                kept = errors <= max(float(np.quantile(errors, 0.97)), 1e-9 * np.abs(y).max())
        spreads = np.abs(factors) * x[:, chosen].std(axis=0)
        noise = np.sqrt(((y - x[:, chosen] @ factors)[kept] ** 2).mean()) + 1e-9 * np.abs(y).max()
        # The part that varies most finely goes first, since that is the best one to solve for.
        order = [i for i in range(1, len(chosen)) if spreads[i] > noise]
        order.sort(key=lambda i: (len(np.unique(x[:, chosen[i]])) <= FEW, -spreads[i]))
        units = [_unit(abs(factors[i]), UNIT_FACTORS, 0.05) for i in order]
        if not order or None in units or (factors[order].min() < 0 and not signed):
            return None
        scales = np.sign(factors[order]) * np.array(units)
        rest = y - x[:, [chosen[i] for i in order]] @ scales
        constant = float(f"{np.median(rest).round(9):.6g}") if signed else 0
        parts = tuple(names[chosen[i] - 1] for i in order)
        return Link(total, "sum", parts, signed, factors=tuple(scales.tolist()), constant=constant)

    def ratios_for(self, ratio: str, candidates: Sequence[str]) -> Iterator[Link]:
        names = list(dict.fromkeys(n for n in [ratio, *candidates] if n in self.positive))
        if len(names) < 3 or names[0] != ratio:
            return
        own, *others = (np.log(np.maximum(self.columns[name][:101], 1e-300)) for name in names)
        for below, denominator in zip(names[1:], others, strict=True):
            constants = own + denominator - np.array(others)
            middle = np.median(constants, axis=1)
            scatter = np.median(np.abs(constants - middle[:, None]), axis=1)
            for i in np.flatnonzero((scatter < 0.03) & (np.abs(middle) < 50)):
                factor = _unit(float(np.exp(middle[i])), UNIT_FACTORS, 0.02)
                if factor and names[1 + i] != below:
                    yield Link(ratio, "ratio", (names[1 + i], below), factors=(factor, 1.0))
