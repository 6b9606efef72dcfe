"""The page's charts. Each function returns an image."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import FuncFormatter, MaxNLocator

from .._base.arrays import Floats
from .._base.plots import COLOURS
from .detection import Clue
from .drawing import (
    FAINT,
    LARGE,
    REAL,
    REAL_EDGE,
    SMALL,
    SYNTHETIC,
    as_image,
    figures_of,
    in_percent,
    label,
    new_axes,
    room_for,
)
from .fidelity import CrossTable, Distribution, Share
from .travel import Flows, Hour, ModeShare
from .units import DATE, HOUR_OF_DAY, HOUR_OF_WEEK, MINUTES, STEPS, WEEKDAYS, Column, NumberColumn

MOST_BARS = 30
MOST_CLUES = 10
ROW_HEIGHT = 0.145  # inches
MOST_DOTS = 400
NAMED_LINES = 5

type Lines = Mapping[str, Sequence[tuple[float, float]]]


def learning_curve(history: Mapping[str, list[Any]]) -> str:
    axes = new_axes(LARGE, left=0.65)
    for name, colour in zip(("training", "validation"), COLOURS, strict=False):
        if np.isfinite(costs := np.array(history[name], float)).any():
            marker = "o" if len(costs) < 10 else ""
            axes.plot(history["epoch"], costs, color=colour, marker=marker, label=f"{name} rows")
    axes.set(xlabel="epoch", ylabel="cost per row")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.grid(True)
    axes.legend()
    return as_image(axes)


def shown_labels(distribution: Distribution) -> list[Share]:
    return [share for share in distribution.shares if share.real != 0 or share.synthetic > 0]


def column(kind: Column, distribution: Distribution) -> str:
    if isinstance(kind, NumberColumn) and distribution.edges is not None:
        return _histogram(kind, distribution.shares, distribution.edges)
    shares = shown_labels(distribution)
    return _bars(shares) if len(shares) <= MOST_BARS else _scatter(shares)


def _bars(shares: list[Share]) -> str:
    names = [label(share.value) for share in shares]
    height = max(SMALL[1], 0.35 + ROW_HEIGHT * len(names))
    axes = new_axes((SMALL[0], height), left=room_for(names), bottom=0.25)
    real, synthetic, margin = figures_of(shares)
    places = np.arange(len(shares))
    axes.barh(places, np.nan_to_num(real), 0.7, color=REAL)
    axes.hlines(places, real - margin, real + margin, REAL_EDGE, linewidth=1)
    axes.plot(synthetic, places, "o", color=SYNTHETIC, markersize=4.5, clip_on=False)
    _name_rows(axes, names)
    axes.set_xlim(0, None)
    in_percent(axes.xaxis)
    return as_image(axes)


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(axis="y", length=0)
    slack = 0.5 + max(4 - len(names), 0) / 2
    axes.set_ylim(len(names) - 1 + slack, -slack)


def _scatter(shares: list[Share]) -> str:
    axes = new_axes(SMALL, left=0.65)
    real, synthetic, _ = figures_of(sorted(shares, key=lambda share: -share.synthetic)[:MOST_DOTS])
    _against_diagonal(axes, np.nanmax([*real, *synthetic]))
    axes.plot(real, synthetic, "o", color=SYNTHETIC, markersize=3, alpha=0.7, markeredgewidth=0)
    axes.set(xlabel="real", ylabel="synthetic")
    return as_image(axes)


def _histogram(kind: NumberColumn, shares: list[Share], edges: Floats) -> str:
    shares = shares[: len(edges) + 1]
    step = edges[1] - edges[0] if len(edges) > 1 else 1
    edges = np.concatenate([edges[:1] - step, edges, edges[-1:] + step])
    used = [i for i, share in enumerate(shares) if share.real != 0 or share.synthetic > 0] or [0]
    shares, edges = shares[used[0] : used[-1] + 1], edges[used[0] : used[-1] + 2]
    single = np.isclose(step, kind.grid) and kind.unit != HOUR_OF_DAY  # a band is one value
    axes = new_axes(SMALL, bottom=0.42 if kind.unit == MINUTES else 0.25)
    _steps(axes, shares, edges - single * step / 2)
    if kind.unit == HOUR_OF_DAY:
        _clock_axis(axes, edges[-1])
    elif kind.unit == HOUR_OF_WEEK:
        axes.set_xticks(range(12, 168, 24), WEEKDAYS)
    else:
        axes.xaxis.set_major_locator(
            MaxNLocator(
                2 if kind.unit == DATE else 6, integer=kind.grid >= 1, min_n_ticks=1, steps=STEPS
            )
        )
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: kind.spell(value)))
        axes.set_xlabel(MINUTES if kind.unit == MINUTES else "")
    return as_image(axes)


def trips_by_hour(hours: Sequence[Hour]) -> str:
    axes = new_axes((LARGE[0], 2.5), bottom=0.3)
    _steps(axes, hours, np.arange(25.0))
    _clock_axis(axes, 24)
    return as_image(axes)


def _steps(axes: Axes, gaps: Sequence[Share | Hour], edges: Floats) -> None:
    real, synthetic, margin = figures_of(gaps)
    axes.stairs(np.nan_to_num(real), edges, fill=True, color=REAL, linewidth=0)
    axes.vlines(
        (edges[1:] + edges[:-1]) / 2, real - margin, real + margin, REAL_EDGE, linewidth=0.7
    )
    axes.stairs(synthetic, edges, color=SYNTHETIC, linewidth=1.4)
    axes.set_ylim(0, None)
    in_percent(axes.yaxis)


def _clock_axis(axes: Axes, end: float) -> None:
    hours = range(0, max(int(end), 24) + 1, 6)
    axes.set_xticks(hours, [f"{hour:02}:00" for hour in hours])


def mode_by_distance(shares: Sequence[ModeShare], distance: str) -> str:
    bands = list(dict.fromkeys(share.distance for share in shares))
    modes = list(dict.fromkeys(share.mode for share in shares))
    names = [label(mode, 16) for mode in modes]
    axes = new_axes((LARGE[0], 3.5), bottom=0.8, top=0.5)
    lines = []
    for mode, colour in zip(modes, COLOURS, strict=False):
        real, synthetic, margin = figures_of([share for share in shares if share.mode == mode])
        lines += axes.plot(synthetic, color=colour)
        axes.errorbar(
            range(len(bands)), real, margin, fmt="o", color=colour, ms=4, lw=1, mfc="white"
        )
    axes.set_xticks(range(len(bands)), bands, rotation=30, ha="right", rotation_mode="anchor")
    axes.set(xlabel=label(distance, 40), ylim=(0, None))
    in_percent(axes.yaxis)
    axes.legend(lines, names, loc="lower left", bbox_to_anchor=(-0.1, 1), ncols=3, handlelength=1.2)
    return as_image(axes)


def flow_maps(flows: Flows) -> list[str]:
    """Real and synthetic, on one scale."""
    names = [label(zone, 14) for zone in flows.busiest]
    real, synthetic, _ = (x.reshape(len(names), -1) for x in figures_of(flows.flows))
    scale = PowerNorm(0.5, 0, np.nanmax([real, synthetic]))
    images, margin = [], room_for(names) + 0.2
    for matrix in (real, synthetic):
        axes = new_axes((3.8 + margin, 3.1 + margin), left=margin, bottom=margin, right=0.8)
        axes.set_facecolor("#e9e4dc")
        cells = axes.imshow(matrix, cmap="Blues", norm=scale, aspect="auto", interpolation="none")
        axes.set_xticks(range(len(names)), names, rotation=90)
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(length=0, labelsize=7.5)
        axes.spines[:].set_visible(False)
        axes.set(ylabel=label(flows.origin, 40), xlabel=label(flows.destination, 40))
        bar = axes.figure.colorbar(cells, cax=axes.inset_axes((1.03, 0.2, 0.04, 0.6)))
        in_percent(bar.ax.yaxis)
        bar.ax.grid(False)
        images.append(as_image(axes))
    return images


def tables_against_floors(tables: Sequence[CrossTable]) -> str:
    axes = new_axes(LARGE, left=0.65)
    _against_diagonal(axes, max(max(table.tv, table.tv_floor) for table in tables))
    by_order = itertools.groupby(tables, lambda table: len(table.columns))
    for (order, found), colour in zip(by_order, COLOURS, strict=False):
        floors, scores = np.array([(table.tv_floor, table.tv) for table in found]).T
        style = {"color": colour, "ms": 3.5, "alpha": 0.7, "mew": 0, "zorder": 9 - order}
        axes.plot(floors, scores, "o", label=f"{order}-way", **style)  # type: ignore[arg-type]
    axes.set(xlabel="floor", ylabel="total variation")
    axes.legend(loc="lower right")
    return as_image(axes)


def calibration(curves: Lines, stated: str, observed: str) -> str:
    axes = new_axes(LARGE, left=0.65)
    _against_diagonal(axes, 1 / 1.05)
    _lines(axes, curves, "upper left")
    axes.set(xlabel=stated, ylabel=observed)
    return as_image(axes)


def clues(ranked: Sequence[Clue]) -> str:
    shown = ranked[:MOST_CLUES]
    names = [label(clue.column) for clue in shown]
    axes = new_axes((LARGE[0], 0.6 + ROW_HEIGHT * max(len(shown), 4)), left=room_for(names))
    evidence, margins = np.array([clue[1:] for clue in shown]).T
    axes.barh(range(len(shown)), evidence, 0.7, color=REAL, xerr=margins, ecolor=REAL_EDGE)
    _name_rows(axes, names)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=STEPS))
    axes.set_xlabel("log-odds that the column adds")
    return as_image(axes)


def _lines(axes: Axes, curves: Lines, place: Any) -> None:
    """The first few are named, and the rest are grey."""
    lines = []
    for points, colour in itertools.zip_longest(
        curves.values(), COLOURS[:NAMED_LINES][: len(curves)]
    ):
        x, y = np.reshape(points, (-1, 2)).T
        lines += axes.plot(x, y, color=colour or FAINT, lw=1.4, zorder=3 if colour else 2)
    names = [label(name) for name in curves][:NAMED_LINES]
    axes.legend(lines[: len(names)], names, loc=place, handlelength=1.2, labelspacing=0.3)


def _against_diagonal(axes: Axes, largest: float) -> None:
    top = 1.05 * largest or 0.01
    axes.plot([0, top], [0, top], color=REAL_EDGE, linewidth=0.8, linestyle="--")
    axes.set(xlim=(0, top), ylim=(0, top))
    in_percent(axes.xaxis, axes.yaxis)
