"""Cuts a numeric column into states, and each state into the pieces that values are drawn from.

No value that only a few groups report is kept. Such a value is *loose*: it is merged into a
uniform piece whose ends lie between data values, and the most extreme ones are left out.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base.arrays import Flags, Floats, Indices, sum_by

SHARED_BY = 5  # groups that must report a value for it to be kept exactly
MOST_EXACT_VALUES = 4096
MOST_DECIMALS = 9
MOST_SCALED = 1e13  # beyond it, any number would seem to lie on a grid
SPIKE_SHARE = 0.001
SPIKE_HEIGHT = 4  # times the median of the neighbouring values
SURE_SPIKE_HEIGHT = 1.5
SURE = 5  # standard errors
NEIGHBOURS = 8
VOID_WIDTH = 20  # times the usual gap between the neighbouring values
PIECES_PER_BIN = 8
TAIL_EMPHASIS = 0.3


@dataclasses.dataclass(frozen=True)
class Summary:
    """A column's distinct values, and which groups report each."""

    values: Floats
    weights: Floats
    report_value: Indices  # one entry per distinct pair of value and group, by increasing value
    report_group: Indices

    @classmethod
    def of(cls, numbers: Floats, weights: Floats, groups: Indices) -> Self:
        values, position = np.unique(numbers, return_inverse=True)
        # With so few groups no value could be shared widely enough, so rows stand in for them.
        if np.count_nonzero(np.bincount(groups)) < 4 * SHARED_BY:
            groups = np.arange(len(numbers))
        span = int(groups.max()) + 1
        pairs = np.sort(position * span + groups)
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
        return cls(values, sum_by(position, weights), pairs // span, pairs % span)


def build_codec(
    summary: Summary,
    bins: int,
    period: float,
    origin: float,
    *,
    cuts: Sequence[float] = (),
    codes: ArrayLike = (),
) -> _core.NumberCodec:
    """No bin or piece will hold values on both sides of one of the `cuts`."""
    exact = _exact_values(summary)
    kept = exact | _inner_loose_values(summary, exact)
    lower, upper, void = _reach(summary.values, exact, kept)
    for cut in cuts:
        above = summary.values >= cut
        lower = np.where(above, np.maximum(lower, cut), lower)
        upper = np.where(above, upper, np.minimum(upper, math.nextafter(cut, -math.inf)))
        void |= np.diff(above)
    weights, exact = _fold_ends(summary.weights, exact, kept)[kept], exact[kept]
    void = np.diff(np.cumsum(np.append(0, void))[kept]) > 0

    spike = _spikes(weights, np.bincount(summary.report_value)[kept], exact, bins)
    state, part = _states(weights, exact, spike, void, bins)
    changes = exact[:-1] | exact[1:] | void | (np.diff(state) != 0) | (np.diff(part) != 0)
    first = np.flatnonzero(np.append(True, changes))
    last = np.append(first[1:], len(weights)) - 1
    scale, step = _grid(summary.values)
    return _core.NumberCodec(
        states=int(state.max()) + 1,
        ladder=int(state[~spike].max()) + 1,
        period=period,
        origin=origin,
        scale=scale,
        step=step,
        low=lower[kept][first],
        high=upper[kept][last],
        share=np.minimum(
            np.add.reduceat(weights, first) / np.bincount(state, weights)[state[first]], 1
        ),
        state=state[first],
        codes=np.asarray(codes, float),
    )


def exact_codec(values: Floats, codes: ArrayLike = ()) -> _core.NumberCodec:
    """A state for each of some increasing values."""
    scale, step = _grid(values)
    return _core.NumberCodec(
        states=len(values),
        ladder=len(values),
        period=0,
        origin=0,
        scale=scale,
        step=step,
        low=values,
        high=values,
        share=np.ones(len(values)),
        state=np.arange(len(values)),
        codes=np.asarray(codes, float),
    )


def _grid(values: Floats) -> tuple[float, float]:
    """Find `scale` and `step` such that all values are whole multiples of step / scale."""
    for decimals in range(MOST_DECIMALS + 1):
        scaled = values * 10.0**decimals
        if np.abs(scaled).max() >= (MOST_SCALED if decimals else 2**53):
            break
        whole = np.rint(scaled)
        if (np.abs(scaled - whole) <= 1e-15 * np.abs(scaled)).all():
            return 10.0**decimals, float(max(np.gcd.reduce(whole.astype(np.int64)), 1))
    return 0, 0


def _exact_values(summary: Summary) -> Flags:
    exact = (np.bincount(summary.report_value) >= SHARED_BY) | (len(summary.values) == 1)
    return _heaviest(exact, summary.weights, MOST_EXACT_VALUES)


def _heaviest(chosen: Flags, weights: Floats, most: int) -> Flags:
    candidates = np.flatnonzero(chosen)
    result = np.zeros_like(chosen)
    result[candidates[np.argsort(-weights[candidates], kind="stable")[:most]]] = True
    return result


def _inner_loose_values(summary: Summary, exact: Flags) -> Flags:
    """The loose values that have several groups at or beyond them on either side."""
    loose = ~exact[summary.report_value]
    value, group = summary.report_value[loose], summary.report_group[loose]
    from_bottom = np.sort(np.unique(group, return_index=True)[1])
    from_top = np.sort(np.unique(group[::-1], return_index=True)[1])
    if len(from_bottom) < 3:
        return np.full(len(exact), not exact.any())
    rank = int(np.clip(len(from_bottom) // 4, 2, SHARED_BY)) - 1
    index = np.arange(len(exact))
    inner: Flags = (value[from_bottom[rank]] <= index) & (index <= value[::-1][from_top[rank]])
    return inner & ~exact


def _fold_ends(weights: Floats, exact: Flags, kept: Flags) -> Floats:
    """Give the weight of the values left out to the outermost loose values that are kept."""
    inner = np.flatnonzero(kept & ~exact)
    if len(inner) == 0:
        return weights
    index = np.arange(len(weights))
    return sum_by(np.where(kept, index, index.clip(inner[0], inner[-1])), weights, len(index))


def _reach(values: Floats, exact: Flags, kept: Flags) -> tuple[Floats, Floats, Flags]:
    """How far down and up each value is spread, and which gaps are too wide to spread across."""
    gaps = np.diff(values)
    index = np.arange(len(gaps))
    start = np.maximum(index - NEIGHBOURS, 0)
    end = np.minimum(index + 1 + NEIGHBOURS, len(gaps))
    with np.errstate(invalid="ignore"):
        usual = np.fmin(
            (values[index] - values[start]) / (index - start),
            (values[end] - values[index + 1]) / (end - index - 1),
        )
    spread = values[3 * len(values) // 4] - values[len(values) // 4]
    void = (gaps > VOID_WIDTH * usual) & (gaps > spread / 4)

    # Loose neighbours meet half way. Beside an exact value, a loose one fills the whole gap.
    middle = values[:-1] + gaps / 2
    margin = gaps.min(initial=np.inf) / 2
    meeting = np.where(
        exact[:-1], values[:-1] + margin, np.where(exact[1:], values[1:] - margin, middle)
    )
    short = np.fmin(gaps, usual) / 2
    apart = void | ~kept[:-1] | ~kept[1:]
    upper = np.append(np.where(apart, np.minimum(values[:-1] + short, middle), meeting), values[-1])
    lower = np.append(values[0], np.where(apart, np.maximum(values[1:] - short, middle), meeting))
    return np.where(exact, values, lower), np.where(exact, values, upper), void


def _spikes(weights: Floats, reports: Indices, exact: Flags, bins: int) -> Flags:
    """Values such as a zero fare or 08:00, which may behave unlike those around them."""
    spike: Flags = exact & (weights >= SPIKE_SHARE * weights.sum())
    if len(weights) <= max(bins, NEIGHBOURS):
        return np.zeros_like(spike)

    def usual(amounts: NDArray[np.number]) -> Floats:
        windows = sliding_window_view(np.pad(amounts, NEIGHBOURS // 2, "reflect"), NEIGHBOURS + 1)
        return np.median(windows[spike], axis=1)

    height, expected = weights[spike] / usual(weights), usual(reports)
    # A low one must be beyond chance, as when one kind of device rounds to whole minutes.
    sure = reports[spike] - expected >= SURE * np.sqrt(expected)
    spike[spike] = height >= np.where(sure, SURE_SPIKE_HEIGHT, SPIKE_HEIGHT)
    return _heaviest(spike, weights, bins)


def _states(
    weights: Floats, exact: Flags, spike: Flags, void: Flags, bins: int
) -> tuple[Indices, Indices]:
    """Each value's state, and a finer position by which a bin is cut into pieces."""
    binned = np.where(spike, 0, weights)
    # Half of the resolution follows the spikes too, so that a value between them is placed well.
    rank = (_mid_rank(binned) + _mid_rank(weights)) / 2
    stretched = (1 - TAIL_EMPHASIS) * rank + TAIL_EMPHASIS * np.arcsin(np.sqrt(rank)) * 2 / np.pi
    position = stretched * bins * max(binned.sum() / weights.sum(), 0.4)
    parts = np.clip(len(weights) // (bins * SHARED_BY), 1, PIECES_PER_BIN)

    one_each = len(weights) <= bins and exact.mean() > 0.5
    bin_of = np.arange(len(weights)) if one_each else position.astype(np.int64)
    bin_of = bin_of + np.cumsum(np.append(0, void))
    state = np.empty(len(weights), np.int64)
    state[~spike] = np.unique(bin_of[~spike], return_inverse=True)[1]
    state[spike] = state[~spike].max() + 1 + np.arange(spike.sum())
    return state, (position * parts).astype(np.int64)


def _mid_rank(weights: Floats) -> Floats:
    rank: Floats = np.clip((np.cumsum(weights) - weights / 2) / weights.sum(), 0, 1)
    return rank


def default_bins(rows: int) -> int:
    return round(min(max(2 * rows ** (1 / 3), 8), 128))
