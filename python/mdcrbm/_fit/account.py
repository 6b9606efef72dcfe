"""The few lines with which `fit` ends: what it took each column for."""

import logging
from collections import defaultdict

from .._base.errors import listing
from .._base.progress import progress_bar
from .._columns.types import Categorical, ColumnType, Cyclic, Ignore, Real
from .._discovery.inspection import DECLARED
from .dataset import Dataset


def give_account(data: Dataset, given_group: str | None, progress: bool | None) -> None:
    """Where a progress bar would show, and to the log."""
    if text := account(data, given_group):
        logging.getLogger("mdcrbm").info("%s", text)
        with progress_bar(progress, bar_format="{desc}", leave=False) as bar:
            if not bar.disable:
                bar.write(text, file=bar.fp)


def account(data: Dataset, given_group: str | None) -> str:
    columns: dict[str, list[str]] = defaultdict(list)
    if (group := data.roles["group"]) and group != given_group:
        columns["group"].append(group)
    measures = {v.name: v.storage.measure for v in [*data.variables, *data.coding.derived]}
    coded = []
    for name, kind in data.schema.items():
        if data.reasons[name] and not data.reasons[name].startswith(DECLARED):
            columns[_heading(kind, measures.get(name, ""))].append(name)
            if isinstance(kind, Real) and (codes := [*kind.not_applicable, *kind.missing]):
                coded.append(f"{listing(codes)} in {name!r}")
    lines = {heading: listing(names) for heading, names in columns.items()}
    if coded:
        lines["codes"] = "; ".join(coded)
    findings = data.coding.findings
    if findings.links:
        lines["computed"] = listing(link.column for link in findings.links)
    if findings.skips:
        lines["skipped"] = listing(findings.skips) + " stay empty where they were not asked"
    body = "".join(f"\n  {heading:<12} {text}" for heading, text in lines.items())
    return body and f"Guessed from the table (a schema overrides any of it):{body}"


def _heading(kind: ColumnType, measure: str) -> str:
    if isinstance(kind, Ignore):
        return "left out"
    if isinstance(kind, Categorical):
        return "labels"
    if measure == "dates":
        return "dates"
    return "clock times" if isinstance(kind, Cyclic) else "magnitudes"
