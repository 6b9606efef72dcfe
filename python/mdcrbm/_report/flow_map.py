"""Draws real and synthetic flows on the map."""

import numpy as np
from matplotlib.collections import LineCollection

from .drawing import FAINT, REAL_EDGE, SYNTHETIC, as_image, new_axes
from .geography import FlowMap

SIZE = 4.6, 4.0  # inches
WIDEST_LINE, LARGEST_CIRCLE = 7, 26  # points
MARGIN = 0.15  # of the areas' extent


def draw_flows(flows: FlowMap) -> list[str]:
    """Real and synthetic, on one scale. Trips within an area are a circle."""
    ends = np.array([line[:2] for line in flows.lines])
    shares = np.array([line[2:] for line in flows.lines])
    within = ends[:, 0] == ends[:, 1]
    widths = WIDEST_LINE * shares[~within] / shares[~within].max(initial=1e-12)
    circles = LARGEST_CIRCLE**2 * shares[within] / shares[within].max(initial=1e-12)
    low, high = flows.areas.min(axis=0), flows.areas.max(axis=0)
    spare = MARGIN * (high - low).max() + 1e-3
    images = []
    for side, colour in enumerate((REAL_EDGE, SYNTHETIC)):
        axes = new_axes(SIZE, left=0.65)
        x, y = flows.zones.T
        axes.scatter(x, y, s=4, color=FAINT, lw=0, rasterized=len(flows.zones) > 1000)
        lines = LineCollection(list(flows.areas[ends[~within]]), linewidths=widths[:, side])
        lines.set(color=colour, alpha=0.6, capstyle="round")
        axes.add_collection(lines)
        x, y = flows.areas[ends[within, 0]].T
        axes.scatter(x, y, s=circles[:, side], facecolor="none", edgecolor=colour, zorder=3)
        axes.set(xlim=(low[0] - spare, high[0] + spare), ylim=(low[1] - spare, high[1] + spare))
        axes.set(xlabel="km east", ylabel="km north", aspect="equal")
        images.append(as_image(axes))
    return images
