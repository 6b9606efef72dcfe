"""Turns the checks into findings. A gap counts only if it is both beyond chance and large."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from .._model.notes import MOST_RECALL
from .fidelity import CrossTable, Share, training_gap
from .mixing import SWEEPS
from .results import Results
from .samples import Gap, Samples
from .sampling_error import BEYOND_CHANCE, MARGIN
from .travel import MeanDistance
from .units import NEW_LABELS, LabelColumn
from .wording import amount, count_of, crossed, percent, series

FAULT, MINOR, NOTE = SEVERITIES = ("fault", "minor", "note")
# The sizes from which a gap is minor, and from which it is a fault.
MISPLACED = (0.02, 0.05)  # shares of all trips
RELATIVE = (0.15, 0.4)  # of one share or one mean, on a logarithmic scale
MISCALIBRATED = (0.03, 0.08)
WORSE_THAN_NAIVE = (0.02, 0.1)
COPIED = (0.01, 0.03)
CLOSER = (0.05, 0.1)
DRIFT = 0.1  # only noted, since the draws that queries give are judged directly
LEAST_SHARE_GAP = 0.005
FEW_GROUPS = 300
SPARSE = 0.3  # a floor under which much can hide
COPYING = "copied rows"


class Finding(NamedTuple):
    severity: str
    section: str
    subject: str
    text: str


def judge(samples: Samples, results: Results) -> list[Finding]:
    """The gravest first."""
    checks = (_copying, _labels, _travel, _prediction, _mixing, _notes)
    findings = [*_tables(samples, results), *(f for check in checks for f in check(results))]
    first: dict[str, Finding] = {}
    for finding in sorted(filter(None, findings), key=lambda f: SEVERITIES.index(f.severity)):
        first.setdefault(finding.subject, finding)
    return list(first.values())


def headline(findings: list[Finding]) -> str:
    faults, minor = ([f.subject for f in findings if f.severity == s] for s in (FAULT, MINOR))
    if faults:
        misfits = [subject for subject in faults if subject != COPYING]
        sentences = ["Samples are too close to the training rows."] * (COPYING in faults)
        if misfits:
            sentences.append(f"The model fits badly on {series(misfits, 4)}.")
        return " ".join(sentences)
    if minor:
        return f"Nothing fits badly, but the checks found {count_of(len(minor), 'small gap')}."
    return "Nothing fits badly, and no check found a gap that matters."


def _finding(
    size: float, limits: tuple[float, float], section: str, subject: str, text: str
) -> Finding | None:
    severity = FAULT if size >= limits[1] else MINOR
    return Finding(severity, section, subject, text) if size >= limits[0] else None


def _log_ratio(gap: Gap | Share | MeanDistance) -> float:
    """How far apart the two figures are, or 0 if chance can explain it."""
    if gap.real is None or not _is_sure(gap.real - gap.synthetic, gap.margin):
        return 0
    low, high = sorted([gap.real, gap.synthetic])
    return math.log(high / low) if low > 0 else math.inf


def _is_sure(difference: float, margin: float) -> bool:
    return abs(difference) > margin * BEYOND_CHANCE / MARGIN


def _against(gap: Gap | Share) -> str:
    return f"{percent(gap.synthetic)} of synthetic trips and {percent(gap.real or 0)} of real ones"


def _tables(samples: Samples, results: Results) -> Iterator[Finding | None]:
    excess = {table.columns: table.excess for table in results.tables}

    def own(table: CrossTable) -> float:
        """A table is not blamed for what is already wrong in its margins."""
        margins = itertools.combinations(table.columns, len(table.columns) - 1)
        return table.excess - sum(max(excess.get(names, 0), 0) for names in margins)

    for table in sorted(results.tables, key=lambda table: (len(table.columns), -table.excess)):
        if own(table) < max(table.tv_chance, MISPLACED[0]):
            continue
        text = f"{percent(table.tv)} of trips are misplaced, where chance would give "
        text += f"{percent(table.tv_floor)}."
        if table.cell:
            cell = ", ".join(map(" = ".join, zip(table.columns, table.cell, strict=True)))
            text += f" The worst cell ({cell}) has {_against(table.gap)}."
        shift = training_gap(samples, table.columns)
        if shift is not None and shift - table.tv_floor > 0.7 * table.excess:
            text += f" The training rows themselves are {percent(shift)} away from the test rows."
        section = "columns" if len(table.columns) == 1 else "tables"
        yield _finding(table.excess, MISPLACED, section, crossed(table.columns), text)


def _labels(results: Results) -> Iterator[Finding | None]:
    """A rare mode at twice its share moves few trips, but matters."""
    for name, (shares, _) in results.distributions.items():
        if isinstance(results.setting.columns[name], LabelColumn):
            gaps = [s for s in shares[:-1] if abs((s.real or 0) - s.synthetic) >= LEAST_SHARE_GAP]
            if worst := max(gaps, key=_log_ratio, default=None):
                text = f"{worst.value} has {_against(worst)}."
                yield _finding(_log_ratio(worst), RELATIVE, "columns", name, text)


def _travel(results: Results) -> Iterator[Finding | None]:
    if (flows := results.flows) and abs((flows.within.real or 0) - flows.within.synthetic) >= 0.01:
        text = f"Origin and destination are the same on {_against(flows.within)}."
        yield _finding(_log_ratio(flows.within), RELATIVE, "flows", "trips within one zone", text)
    if modes := results.modes:
        off = [mean for mean in modes.means if _log_ratio(mean) >= RELATIVE[0]]
        cases = [
            f"{mean.mode} ({amount(mean.synthetic)} synthetic, {amount(mean.real)} real)"
            for mean in sorted(off, key=_log_ratio, reverse=True)
        ]
        if cases:
            subject, text = f"mean {modes.distance} by {modes.mode}", f"Off for {series(cases, 4)}."
            yield _finding(max(map(_log_ratio, off)), RELATIVE, "modes", subject, text)


def _prediction(results: Results) -> Iterator[Finding | None]:
    for row in results.accuracy:
        if row.skill is not None and _is_sure(row.error - row.naive_error, row.margin):
            text = (
                f"Its {row.measure} is {amount(row.error)}, and a guess that ignores the other "
                f"columns has {amount(row.naive_error)}."
            )
            subject = f"predicting {row.column}"
            yield _finding(-row.skill, WORSE_THAN_NAIVE, "prediction", subject, text)
        if row.calibration_error > row.calibration_chance:
            stated = "probabilities" if row.measure == "log-loss" else "quantiles"
            text = f"Its predicted {stated} are off for {percent(row.calibration_error)} of trips."
            if stated == "quantiles":
                below = {
                    c.stated: c.observed for c in results.calibration if c.column == row.column
                }
                text += f" Its middle 50% range holds {percent(below[0.75] - below[0.25])} of them."
            subject = f"calibration of {row.column}"
            yield _finding(row.calibration_error, MISCALIBRATED, "calibration", subject, text)


def _copying(results: Results) -> Iterator[Finding | None]:
    for check, value, floor, margin in results.copying:
        if margin is not None and not _is_sure(value - floor, margin):
            continue
        limits, text = {
            "copies": (
                COPIED,
                f"{percent(value)} of synthetic rows are identical to a training row, against "
                f"{percent(floor)} of other real rows.",
            ),
            "closer": (
                CLOSER,
                f"{percent(value)} of synthetic rows are nearer to a training row than to a test "
                f"row, against {percent(floor)} of other real rows.",
            ),
            "recall": (
                (2 * MOST_RECALL, 5 * MOST_RECALL),
                f"{percent(value)} of the chains behind samples can be traced to a training row.",
            ),
        }[check]
        yield _finding(value - floor, limits, "copying", COPYING, text)


def _mixing(results: Results) -> Iterator[Finding | None]:
    for row in results.agreement:
        if (excess := row.tv - row.tv_floor) > row.tv_chance:
            text = (
                f"They disagree with free draws: in {crossed([row.given, row.column])}, "
                f"{percent(row.tv)} are misplaced, where chance would give {percent(row.tv_floor)}."
            )
            yield _finding(excess, MISPLACED, "mixing", f"draws given {row.given}", text)
    ends = [r for r in results.mixing if r.sweeps == SWEEPS[-1] and r.drift > r.drift_chance]
    if (worst := max(ends, key=lambda row: row.drift, default=None)) and worst.drift >= DRIFT:
        text = (
            f"The shares of {worst.column} move by {percent(worst.drift)} if chains run for "
            f"{worst.sweeps} more sweeps, which is longer than queries run them."
        )
        yield Finding(NOTE, "mixing", "long chains drift", text)


def _notes(results: Results) -> Iterator[Finding]:
    setting, notes = results.setting, results.setting.notes
    if setting.groups < FEW_GROUPS:
        held = count_of(setting.groups, "group" if setting.group else "row")
        yield Finding(NOTE, "tables", "a small test table", f"{held} can reveal only large faults.")
    elif sparse := [t for t in results.tables if len(t.columns) < 3 and t.tv_floor > SPARSE]:
        names = series([crossed(t.columns) for t in sorted(sparse, key=lambda t: -t.tv_floor)], 3)
        text = f"The test rows are too few to reveal any but large faults in {names}."
        yield Finding(NOTE, "tables", "sparse tables", text)
    if setting.test_rows == notes.rows:
        text = "Both have as many rows. If they are the same table, this report flatters the model."
        yield Finding(NOTE, "learning", "test and training tables", text)
    for role, used in [("weight", setting.weight), ("group", setting.group)]:
        if used is None and (name := notes.roles[role]) is not None:
            text = (
                f"The model was fitted with {name}, which the test table lacks. Gaps may be false."
            )
            yield Finding(NOTE, "tables", f"no {role} column", text)
    if setting.unchecked:
        text = f"The test table has few or no values of {series(setting.unchecked)}."
        yield Finding(NOTE, "columns", "columns not checked", text)
    new = [
        f"{name} ({percent(share.real)})"
        for name, (shares, _) in results.distributions.items()
        if (share := shares[-1]).value == NEW_LABELS and share.real and share.real >= 0.01
    ]
    if new:
        text = f"The model never saw, and cannot draw, some test labels of {series(new)}."
        yield Finding(NOTE, "columns", "new labels", text)
    if setting.rule_breakers:
        text = f"The model's rules forbid {count_of(setting.rule_breakers, 'test row')}."
        yield Finding(NOTE, "prediction", "broken rules", text)
