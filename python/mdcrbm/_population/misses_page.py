"""The page that shows how a population meets its controls."""

import importlib.resources
from collections.abc import Sequence

import jinja2
import pyarrow as pa
import pyarrow.compute as pc

from .. import __version__

MOST_LISTED = 2000  # misses of one control, beyond which a browser would stall


def render(residuals: pa.Table, conflicts: Sequence[str]) -> str:
    residuals = residuals.append_column("size", pc.abs(residuals["miss"]))
    figures = [("target", "sum"), ("synthetic", "sum"), ("size", "sum"), ("size", "max")]
    grouped = residuals.group_by(["level", "control"], use_threads=False)
    controls = grouped.aggregate([*figures, ("size", "count")]).to_pylist()
    misses = residuals.filter(pc.field("size") > 0).sort_by([("size", "descending")])
    for control in controls:
        own = (pc.field("level") == control["level"]) & (pc.field("control") == control["control"])
        missed = misses.filter(own)
        control |= {"missed": len(missed), "misses": missed[:MOST_LISTED].to_pylist()}
    package = importlib.resources.files("mdcrbm")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["figure"] = lambda value: f"{value:,.1f}".removesuffix(".0")
    template = (package / "_population" / "misses_page.html").read_text("utf-8")
    return environment.from_string(template).render(
        style=(package / "_report" / "page.css").read_text("utf-8"),
        controls=controls,
        conflicts=conflicts,
        version=__version__,
    )
