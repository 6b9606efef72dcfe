"""The look that the page's charts share, and how one becomes part of the page."""

import base64
import contextlib
import io
import itertools
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from .._base.arrays import Floats
from .._base.plots import COLOURS, literal

REAL, REAL_EDGE, SYNTHETIC, FAINT = "#c3cad3", "#5d6875", COLOURS[0], "#d5dae0"
SMALL, LARGE = (3.3, 2.1), (4.6, 2.9)  # inches
CHARACTER_WIDTH, DIGIT_WIDTH, TICK_GAP = 0.064, 0.075, 0.06  # inches
STYLE = {
    "font.size": 8.5,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a939e",
    "axes.axisbelow": True,
    "axes.labelcolor": "#46505c",
    "xtick.color": "#46505c",
    "ytick.color": "#46505c",
    "grid.color": "#e9ecef",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "mdcrbm",
}


@contextlib.contextmanager
def page_style() -> Iterator[None]:
    """Whatever the user's own settings are."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(
    size: tuple[float, float],
    *,
    left: float = 0.5,
    bottom: float = 0.42,
    right: float = 0.2,
    top: float = 0.1,
) -> Axes:
    """Margins are in inches. They are fixed, since fitting them would double the time to draw."""
    width, height = size
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    return Figure(size).add_axes(box)


def as_image(axes: Axes) -> str:
    """The address of an SVG image. In an `img` element it can neither run nor fetch anything."""
    _thin_ticks(axes)
    content = io.BytesIO()
    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    figure.savefig(
        content, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
    )
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def _thin_ticks(axes: Axes) -> None:
    """Keep every n-th label under the axis, so that none touches another or leaves the image."""
    ticks = axes.get_xticklabels()
    if not ticks or ticks[0].get_rotation():
        return
    values, texts = axes.get_xticks(), np.array([tick.get_text() for tick in ticks])
    figure, box = axes.get_figure(), axes.get_position()
    assert isinstance(figure, Figure)
    width, (low, high) = figure.get_figwidth(), axes.get_xlim()
    centres = width * np.interp(values, [low, high], [box.x0, box.x1], np.nan, np.nan)
    halves = DIGIT_WIDTH * np.char.str_len(texts) / 2
    starts, ends = centres - halves, centres + halves
    inside = np.flatnonzero((starts >= 0) & (ends <= width + DIGIT_WIDTH / 2))
    choices = (inside[::step] for step in itertools.count(1))
    kept = next(k for k in choices if (starts[k[1:]] - ends[k[:-1]] >= TICK_GAP).all())
    axes.set_xticks(values[kept], texts[kept].tolist())


def label(text: str, most: int = 18) -> str:
    """A user's text, cut to fit. XML has no way to hold a control character."""
    text = "".join(" " if unicodedata.category(c) in ("Cc", "Cn") else c for c in text)
    if len(text) > most:
        tail = most // 4  # long labels often differ only at the end
        text = text[: most - tail - 1] + "\N{HORIZONTAL ELLIPSIS}" + text[-tail:]
    return literal(text)


def room_for(labels: Sequence[str]) -> float:
    """In inches."""
    return 0.25 + CHARACTER_WIDTH * max(map(len, labels))


def in_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
        axis.grid(True)


def figures_of(gaps: Sequence[Any]) -> tuple[Floats, Floats, Floats]:
    """Real, synthetic and margin, with NaN where the real figure is withheld."""
    rows = np.array([(gap.real, gap.synthetic, gap.margin) for gap in gaps], float).reshape(-1, 3)
    return rows[:, 0], rows[:, 1], rows[:, 2]
