"""The page of an evaluation. Its libraries are slow to import, so import this only to write one."""

import importlib.resources
import itertools

import jinja2
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from .. import __version__
from .._base.plots import COLOURS
from .._report import drawing
from .._report.drawing import REAL, REAL_EDGE, SMALL, SYNTHETIC, as_image, label, new_axes
from .comparing import Figure, Timelines

ROW_HEIGHT = 0.19  # inches
HOME, TRAVEL, OTHER = "#eef1f4", "#1b232c", "#9aa4b0"
HOURS = range(6, 28, 6)


def render(
    tables: dict[str, list[Figure]], gaps: list[Figure], timelines: Timelines | None, verdict: str
) -> str:
    def read(name: str) -> str:
        package = f"{__package__}" if name == "days_page.html" else drawing.__package__
        return (importlib.resources.files(str(package)) / name).read_text("utf-8")

    def charts(name: str) -> list[tuple[str, str]]:
        figures = sorted(tables.get(name, []), key=lambda f: f.topic if "hour" in name else "")
        draw = _by_hour if "hour" in name else _bars
        return [
            (topic, draw(list(own))) for topic, own in itertools.groupby(figures, lambda f: f[0])
        ]

    with drawing.page_style():
        names = "trips_per_person", "activities_by_hour", "trip_shares", "columns"
        drawn = {name: charts(name) for name in names}
        drawn["timelines"] = _timelines(timelines) if timelines and timelines.real.size else []
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, loader=jinja2.FunctionLoader(read)
    )
    return environment.get_template("days_page.html").render(
        tables=tables, gaps=gaps, charts=drawn, verdict=verdict, version=__version__
    )


def _bars(figures: list[Figure]) -> str:
    names, rows = [label(figure.value) for figure in figures], np.arange(len(figures))
    real, synthetic, margin = drawing.figures_of(figures)
    size = SMALL[0], max(1.2, 0.4 + ROW_HEIGHT * len(names))
    axes = new_axes(size, left=drawing.room_for(names), bottom=0.25)
    axes.barh(rows, np.nan_to_num(real), color=REAL)
    axes.hlines(rows, real - margin, real + margin, color=REAL_EDGE, linewidth=0.8)
    axes.vlines(synthetic, rows - 0.45, rows + 0.45, color=SYNTHETIC, linewidth=2.2)
    axes.set_yticks(rows, names)
    axes.set(xlim=(0, None), ylim=(len(names) - 0.4, -0.6))
    drawing.in_percent(axes.xaxis)
    return as_image(axes)


def _by_hour(figures: list[Figure]) -> str:
    real, synthetic = np.zeros((2, 24))
    for figure in figures:
        hour = (int(figure.value[:2]) - 4) % 24
        real[hour], synthetic[hour] = figure.real or 0, figure.synthetic
    axes = new_axes(SMALL, bottom=0.3)
    axes.stairs(real, range(4, 29), fill=True, color=REAL, linewidth=0)
    axes.stairs(synthetic, range(4, 29), color=SYNTHETIC, baseline=None, linewidth=1.6)
    axes.set_xticks(HOURS, [f"{hour % 24:02}:00" for hour in HOURS])
    drawing.in_percent(axes.yaxis)
    return as_image(axes)


def _timelines(timelines: Timelines) -> list[tuple[str, str]]:
    purposes, *sides = timelines
    cells = np.concatenate([side.ravel() for side in sides])
    counts = np.bincount(cells[cells >= 0].astype(int), minlength=len(purposes))
    named = [int(i) for i in np.argsort(-counts, kind="stable")[: len(COLOURS)] if counts[i]]
    colours = dict(zip(named, (HOME, *COLOURS[:-1]), strict=False))
    palette = [TRAVEL, *(colours.get(i, OTHER) for i in range(len(purposes)))]
    keys = [Patch(color=colour) for colour in (*colours.values(), TRAVEL)]
    names = [*(label(purposes[i], 16) for i in colours), "travelling"]
    charts = []
    for title, side in zip(("Real", "Synthetic"), sides, strict=True):
        axes = new_axes((4.6, 4.2), left=0.1, bottom=0.95)
        shades = ListedColormap(palette)
        box = 4.0, 28.0, max(len(side), 1.0), 0.0
        axes.imshow(side, shades, vmin=-1.5, vmax=len(purposes) - 0.5, extent=box, aspect="auto")
        axes.images[0].set_interpolation("nearest")
        axes.hlines(range(len(side)), 4, 28, color="white", linewidth=1)
        axes.set_xticks(HOURS, [f"{hour % 24:02}:00" for hour in HOURS])
        axes.set_yticks([])
        axes.legend(keys, names, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.08))
        charts.append((title, as_image(axes)))
    return charts
