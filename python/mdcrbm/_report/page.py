"""The HTML page. Its libraries are slow to import, so import this module only to write one."""

import importlib.resources
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jinja2

from .. import __version__
from . import charts, wording
from .drawing import page_style
from .fidelity import Share
from .flow_map import draw_flows
from .results import Results
from .sampling_error import FEWEST_GROUPS
from .verdict import SEVERITIES, Finding, headline

WORST_TABLES = 8


class Chart(NamedTuple):
    title: str
    image: str
    remarks: tuple[str, ...] = ()


def render(results: Results, findings: list[Finding], history: Mapping[str, list[Any]]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    for spell in (
        wording.percent,
        wording.amount,
        wording.count_of,
        wording.crossed,
        wording.series,
    ):
        environment.filters[spell.__name__] = spell
    folder = importlib.resources.files(__package__)
    environment.loader = jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8"))
    with page_style():
        drawn = _draw(results, history)
    return environment.get_template("page.html").render(
        **results._asdict(),
        charts=drawn,
        findings=findings,
        headline=headline(findings, results.setting.unchecked),
        gravest={finding.section: finding.severity for finding in reversed(findings)},
        severities=SEVERITIES,
        worst_tables=sorted(results.tables, key=lambda table: -table.excess)[:WORST_TABLES],
        fewest_groups=FEWEST_GROUPS,
        version=__version__,
    )


def _draw(results: Results, history: Mapping[str, list[Any]]) -> dict[str, list[Chart]]:
    """By section. One that does not apply has none."""
    modes, flows = results.modes, results.flows
    drawn = {
        "columns": [_column(results, name) for name in results.distributions],
        "hours": [
            Chart(name, charts.trips_by_hour(list(hours)))
            for name, hours in itertools.groupby(results.hours, lambda hour: hour.column)
        ],
        "modes": [],
        "flows": [],
        "lengths": [],
        "tables": [
            Chart("Each table against its floor", charts.tables_against_floors(results.tables))
        ],
        "calibration": _calibration(results),
        "detection": [],
        "learning": [Chart("Cost by epoch", charts.learning_curve(history))],
    }
    if (found := results.detection) and found.clues:
        drawn["detection"] = [Chart("What the trees go by", charts.clues(found.clues))]
    if modes:
        image = charts.mode_by_distance(modes.shares, modes.distance)
        drawn["modes"] = [Chart(f"Shares of {modes.mode}", image)]
    if flows and any(flow.real for flow in flows.flows):
        drawn["flows"] = list(map(Chart, ("Real", "Synthetic"), charts.flow_maps(flows)))
    if results.geography and (mapped := results.geography.flows) and mapped.lines:
        drawn["lengths"] = list(map(Chart, ("Real", "Synthetic"), draw_flows(mapped)))
    return drawn


def _column(results: Results, name: str) -> Chart:
    column, distribution = results.setting.columns[name], results.distributions[name]
    remarks = []
    if name in results.setting.notes.links:
        remarks.append("Computed from other columns.")
    if distribution.edges is None:
        if (count := len(shares := charts.shown_labels(distribution))) > charts.MOST_BARS:
            which = f"the {charts.MOST_DOTS} commonest of " * (count > charts.MOST_DOTS)
            worst = max(shares, key=lambda s: 0 if s.real is None else abs(s.real - s.synthetic))
            remarks.append(f"A dot for each of {which}{count:,} labels.")
            remarks.append(f"Furthest off is {worst.value}: {_both_shares(worst)}.")
    else:
        for share in distribution.shares[1 + len(distribution.edges) :]:
            if share.real != 0 or share.synthetic > 0:
                remarks.append(f"{share.value.strip('()').capitalize()}: {_both_shares(share)}.")
    if filled := results.setting.filled[name]:
        remarks.append(
            f"The model filled {wording.percent(filled)} of the real cells, which were empty."
        )
    return Chart(name, charts.column(column, distribution), tuple(remarks))


def _both_shares(share: Share) -> str:
    real = "few" if share.real is None else wording.percent(share.real)
    return f"{real} real, {wording.percent(share.synthetic)} synthetic"


def _calibration(results: Results) -> list[Chart]:
    ranked = sorted(results.accuracy, key=lambda row: -row.calibration_error)
    drawn = []
    for measure, title, axes in [
        ("log-loss", "Probabilities of labels", ("stated probability", "how often it was so")),
        ("CRPS", "Quantiles of numbers", ("level of the quantile", "real values below it")),
    ]:
        names = [row.column for row in ranked if row.measure == measure]
        if names:
            drawn.append(
                Chart(title, charts.calibration(_lines(names, results.calibration), *axes))
            )
    return drawn


def _lines(names: list[str], points: Iterable[tuple[str, float, float]]) -> charts.Lines:
    return {name: [(x, y) for column, x, y in points if column == name] for name in names}
