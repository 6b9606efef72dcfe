"""Turns the checks into findings. A gap counts only if it is both beyond chance and large."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from .._model.notes import MOST_RECALL
from .absent import Answer
from .detection import LEAST_AUC
from .fidelity import CrossTable, Share, training_gap
from .geography import TripLength
from .impossible import EmptyCells, ImpossiblePair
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
DETECTED = (LEAST_AUC, 0.62)
IMPOSSIBLE = (0.005, 0.02)  # shares of all trips
WORSE_THAN_LOOKUP = (0.03, 0.1)  # nats
NAMED_CLUES = 4
LEAST_CLUE = 0.25  # of the strongest
MUCH_FILLED = 0.2
LEAST_SHARE_GAP = 0.005
FEW_GROUPS = 300
SPARSE = 0.3  # a floor under which much can hide
COPYING = "copied rows"

type Figures = Gap | Share | MeanDistance | TripLength | Answer | ImpossiblePair | EmptyCells


class Finding(NamedTuple):
    severity: str
    section: str
    subject: str
    text: str


def judge(samples: Samples, results: Results) -> list[Finding]:
    """The gravest first."""
    findings = [
        *(finding for check in (_detection, _empty_cells, _pairs) for finding in check(results)),
        *_tables(samples, results),
        *(
            f
            for check in (_copying, _labels, _travel, _geography, _prediction, _absent)
            for f in check(results)
        ),
        *_notes(results),
    ]
    first: dict[str, Finding] = {}
    for finding in sorted(filter(None, findings), key=lambda f: SEVERITIES.index(f.severity)):
        first.setdefault(finding.subject, finding)
    return list(first.values())


def headline(findings: list[Finding], unchecked: list[str]) -> str:
    faults, minor = ([f.subject for f in findings if f.severity == s] for s in (FAULT, MINOR))
    misfits = [subject for subject in faults if subject != COPYING]
    sentences = ["Samples are too close to the training rows."] * (COPYING in faults)
    if misfits:
        sentences.append(f"The model fits badly on {series(misfits, 4)}.")
    gaps = count_of(len(minor), "small gap")
    if unchecked:
        sentences.append(f"The test table cannot check {series(unchecked, 4)}.")
        if not faults:
            sentences.append(f"The other columns show {gaps if minor else 'no gap that matters'}.")
    elif not faults:
        rest = f"but the checks found {gaps}" if minor else "and no check found a gap that matters"
        sentences.append(f"Nothing fits badly, {rest}.")
    return " ".join(sentences)


def _finding(
    size: float, limits: tuple[float, float], section: str, subject: str, text: str
) -> Finding | None:
    severity = FAULT if size >= limits[1] else MINOR
    return Finding(severity, section, subject, text) if size >= limits[0] else None


def _log_ratio(gap: Figures) -> float:
    """How far apart the two figures are, or 0 if chance can explain it."""
    if gap.real is None or not _is_sure(gap.real - gap.synthetic, gap.margin):
        return 0
    low, high = sorted([gap.real, gap.synthetic])
    return math.log(high / low) if low > 0 else math.inf


def _surplus(gap: Figures) -> float:
    """How far the synthetic share is above the real one, or 0 if chance can explain it."""
    difference = gap.synthetic - (gap.real or 0)
    return difference if _is_sure(difference, gap.margin) else 0


def _is_sure(difference: float, margin: float) -> bool:
    return abs(difference) > margin * BEYOND_CHANCE / MARGIN


def _against(gap: Figures) -> str:
    real = "few" if gap.real is None else f"{percent(gap.real)} of"
    return f"{percent(gap.synthetic)} of synthetic trips and {real} real ones"


def _detection(results: Results) -> Iterator[Finding | None]:
    if (found := results.detection) and found.clues:
        clues = found.clues[:NAMED_CLUES]
        least = LEAST_CLUE * clues[0].evidence
        names = [clue.column for clue in clues if clue.evidence >= max(least, clue.margin)]
        text = (
            f"Mostly by these, boosted trees tell a synthetic trip from a real one {found.auc:.0%} "
            "of the time. Guessing gives 50%."
        )
        subject = f"patterns in {crossed(names or [clues[0].column])}"
        yield _finding(found.auc, DETECTED, "detection", subject, text)


def _empty_cells(results: Results) -> Iterator[Finding | None]:
    for row in results.empty:
        text = f"The survey skips it where {row.skipped_where}, yet it is filled there on "
        subject = f"skipped cells of {row.column}"
        yield _finding(_surplus(row), IMPOSSIBLE, "impossible", subject, f"{text}{_against(row)}.")


def _pairs(results: Results) -> Iterator[Finding | None]:
    if len(results.pairs) > 1:
        overall, worst, *others = results.pairs
        text = (
            f"A pair of values that other real trips never have is on {_against(overall)}. "
            f"One is ({worst.example})."
        )
        if more := [pair.table for pair in others if _surplus(pair) >= IMPOSSIBLE[0]]:
            text += f" Others are in {series(more, 4)}."
        size, subject = max(map(_surplus, (overall, worst))), f"impossible pairs in {worst.table}"
        yield _finding(size, IMPOSSIBLE, "impossible", subject, text)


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
            text += f" The worst cell ({table.cell}) has {_against(table.gap)}."
        shift = training_gap(samples, table.columns)
        if shift is not None and shift - table.tv_floor > 0.7 * table.excess:
            text += f" The training rows themselves are {percent(shift)} away from the test rows."
        section = "columns" if len(table.columns) == 1 else "tables"
        yield _finding(table.excess, MISPLACED, section, crossed(table.columns), text)


def _labels(results: Results) -> Iterator[Finding | None]:
    """A rare mode at twice its share moves few trips, but matters."""
    for name, (shares, _) in results.distributions.items():
        if isinstance(results.setting.columns[name], LabelColumn):
            gaps = [s for s in shares[:-2] if abs((s.real or 0) - s.synthetic) >= LEAST_SHARE_GAP]
            if worst := max(gaps, key=_log_ratio, default=None):
                text = f"{worst.value} has {_against(worst)}."
                yield _finding(_log_ratio(worst), RELATIVE, "columns", name, text)


def _travel(results: Results) -> Iterator[Finding | None]:
    if (flows := results.flows) and abs((flows.within.real or 0) - flows.within.synthetic) >= 0.01:
        text = f"{flows.origin} and {flows.destination} are the same on {_against(flows.within)}."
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


def _geography(results: Results) -> Iterator[Finding | None]:
    if doubt := results.setting.notes.unmapped:
        yield Finding(FAULT, "flows", "where the zones lie", doubt)
    lengths = results.geography.lengths if results.geography else []
    if off := [length for length in lengths if _log_ratio(length) >= RELATIVE[0]]:
        cases = [
            f"{length.value} ({amount(length.synthetic)} synthetic, {amount(length.real)} real)"
            for length in sorted(off, key=_log_ratio, reverse=True)
        ]
        subject, text = "the distance between zones", f"Its mean is off for {series(cases, 4)}."
        yield _finding(max(map(_log_ratio, off)), RELATIVE, "lengths", subject, text)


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


def _absent(results: Results) -> Iterator[Finding | None]:
    for answer in results.answers:
        subject = f"{answer.column} with columns absent"
        if _is_sure(loss := answer.error - answer.lookup_error, answer.error_margin):
            text = (
                f"Predicted {answer.question}, its log-loss is {amount(answer.error)}. A plain "
                f"table by {answer.lookup} has {amount(answer.lookup_error)}."
            )
            yield _finding(loss, WORSE_THAN_LOOKUP, "absent", subject, text)
        real = "few" if answer.real is None else percent(answer.real)
        text = (
            f"Predicted {answer.question}, {answer.label} gets {percent(answer.synthetic)} of "
            f"trips, and really has {real}."
        )
        yield _finding(abs(_surplus(answer)), MISPLACED, "absent", subject, text)
    for row in results.agreement:
        if (excess := row.tv - row.tv_floor) > row.tv_chance:
            text = (
                f"They disagree with free draws: in {crossed([row.given, row.column])}, "
                f"{percent(row.tv)} are misplaced, where chance would give {percent(row.tv_floor)}."
            )
            yield _finding(excess, MISPLACED, "absent", f"draws given {row.given}", text)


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
    if setting.left_out:
        text = f"The model leaves out {series(setting.left_out)}, so no check covers that."
        yield Finding(NOTE, "columns", "columns not modelled", text)
    if filled := [f"{n} ({percent(s)})" for n, s in setting.filled.items() if s >= MUCH_FILLED]:
        text = f"The model fills the empty test cells of {series(filled)}, which flatters it."
        yield Finding(NOTE, "columns", "filled cells", text)
    new = [
        f"{name} ({percent(share.real)})"
        for name, (shares, _) in results.distributions.items()
        for share in shares[-2:-1]
        if share.value == NEW_LABELS and share.real and share.real >= 0.01
    ]
    if new:
        text = f"The model never saw, and cannot draw, some test labels of {series(new)}."
        yield Finding(NOTE, "columns", "new labels", text)
    if setting.rule_breakers:
        text = f"The model's rules forbid {count_of(setting.rule_breakers, 'test row')}."
        yield Finding(NOTE, "prediction", "broken rules", text)
