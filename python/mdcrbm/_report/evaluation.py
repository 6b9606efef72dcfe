"""What `RBM.evaluate` returns."""

import functools
import html
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from .._frames.frame import Frame, NativeFrame, Values, build
from .._io.opening import Table, open_frame
from .._io.reading import is_file
from .._io.writing import FilePath, replacing
from .._model.fitted import Fitted
from . import absent, copying, detection, fidelity, geography, impossible, travel, verdict
from .asking import Model
from .prediction import Accuracy, Calibration
from .results import Results, run_checks
from .samples import gather
from .wording import crossed

MOST_SUMMARISED = 12


class Evaluation:
    """A model against real rows that it never saw.

    Print it for the verdict, `save` it as a page, or read its figures as frames. A frame has no
    rows where its check does not apply. In each, `real` is null where only a few respondents are
    behind it, and `margin` is the difference that chance stays within 95% of the time.
    """

    def __init__(
        self, results: Results, findings: list[verdict.Finding], history: pa.Table, kind: str
    ) -> None:
        self._results, self._findings, self._history, self._kind = results, findings, history, kind

    @property
    def verdict(self) -> str:
        """One sentence on what fits badly."""
        return verdict.headline(self._findings, self._results.setting.unchecked)

    @property
    def findings(self) -> NativeFrame:
        """Each fault, minor gap and note, the gravest first."""
        return self._frame(verdict.Finding, self._findings)

    @property
    def history(self) -> NativeFrame:
        """The learning curve."""
        return self._native(self._history)

    @property
    def scores(self) -> NativeFrame:
        """Mean total variation and SRMSE of one- to three-way tables, beside their floors."""
        return self._frame(fidelity.Score, self._results.scores)

    @property
    def tables(self) -> NativeFrame:
        """The same for each table, those furthest above their floor first."""
        tables = sorted(self._results.tables, key=lambda table: -table.excess)
        rows = [
            t._asdict() | {"table": crossed(t.columns), "order": len(t.columns)} for t in tables
        ]
        figures = dict.fromkeys(["tv", "tv_floor", "srmse", "srmse_floor"], float)
        return self._native(_table({"table": str, "order": int, **figures}, rows))

    @property
    def shares(self) -> NativeFrame:
        """Real against synthetic, for each label or band of every column."""
        distributions = self._results.distributions.values()
        rows = [s for shares, _ in distributions for s in shares if s.real != 0 or s.synthetic != 0]
        return self._frame(fidelity.Share, rows)

    @property
    def trips_by_hour(self) -> NativeFrame:
        return self._frame(travel.Hour, self._results.hours)

    @property
    def mode_by_distance(self) -> NativeFrame:
        """The shares of the commonest modes within each band of distance."""
        modes = self._results.modes
        return self._frame(travel.ModeShare, modes.shares if modes else [])

    @property
    def mean_distance(self) -> NativeFrame:
        """By mode."""
        modes = self._results.modes
        return self._frame(travel.MeanDistance, modes.means if modes else [])

    @property
    def origin_by_destination(self) -> NativeFrame:
        """The shares of all trips that run between the busiest zones."""
        flows = self._results.flows
        return self._frame(travel.Flow, flows.flows if flows else [])

    @property
    def trip_lengths(self) -> NativeFrame:
        """The mean distance between a trip's zones: of all trips, by mode and by purpose."""
        found = self._results.geography
        return self._frame(geography.TripLength, found.lengths if found else [])

    @property
    def prediction(self) -> NativeFrame:
        """Each column's error when predicted from the others, against that of a naive guess."""
        return self._frame(Accuracy, self._results.accuracy)

    @property
    def calibration(self) -> NativeFrame:
        """Stated probabilities, or levels of quantiles, against how often they came true."""
        return self._frame(Calibration, self._results.calibration)

    @property
    def copying(self) -> NativeFrame:
        """`recall`, and with training rows also `copies` and `closer`."""
        return self._frame(copying.Copying, self._results.copying)

    @property
    def detection(self) -> NativeFrame:
        """One row: the `auc` of trees that tell synthetic rows from real ones. Guessing has 0.5."""
        found = self._results.detection
        rows = [found._asdict()] if found else []
        return self._native(_table({"auc": float, "margin": float}, rows))

    @property
    def clues(self) -> NativeFrame:
        """How much each column helps those trees, the most first. Empty if they found nothing."""
        found = self._results.detection
        return self._frame(detection.Clue, found.clues if found else [])

    @property
    def impossible_pairs(self) -> NativeFrame:
        """The share of rows with a pair of values that other real rows never have."""
        return self._frame(impossible.ImpossiblePair, self._results.pairs)

    @property
    def empty_cells(self) -> NativeFrame:
        """The share of empty cells, and of answers where the survey skips the question."""
        return self._frame(impossible.EmptyCells, self._results.empty)

    @property
    def absent_columns(self) -> NativeFrame:
        """Probabilities of labels when many columns are unknown, against what came true."""
        return self._frame(absent.Answer, self._results.answers)

    @property
    def conditional_draws(self) -> NativeFrame:
        """How far draws that are given one column disagree with free draws."""
        return self._frame(absent.Agreement, self._results.agreement)

    def save(self, path: FilePath) -> None:
        """Write the page. An earlier file is replaced only once the new one is whole."""
        with replacing(path) as file:
            file.write(self._page.encode())

    def __repr__(self) -> str:
        lines = [f"{f.severity:7}{f.subject}: {f.text}" for f in self._findings[:MOST_SUMMARISED]]
        if (rest := len(self._findings) - len(lines)) > 0:
            lines.append(f"and {rest} more")
        indents: dict[str, Any] = {"initial_indent": "  ", "subsequent_indent": " " * 9}
        return "\n".join([self.verdict, *(textwrap.fill(line, 100, **indents) for line in lines)])

    def _repr_html_(self) -> str:
        return framed(self._page)

    @functools.cached_property
    def _page(self) -> str:
        from .page import render

        return render(self._results, self._findings, self._history.to_pydict())

    def _frame(self, kind: type[NamedTuple], rows: Sequence[NamedTuple]) -> NativeFrame:
        return self._native(_table(kind.__annotations__, (row._asdict() for row in rows)))

    def _native(self, table: pa.Table) -> NativeFrame:
        columns = {name: Values(table[name].combine_chunks()) for name in table.column_names}
        return build(columns, self._kind)


def _table(fields: Mapping[str, object], rows: Iterable[dict[str, Any]]) -> pa.Table:
    types: dict[object, pa.DataType] = {str: pa.string(), int: pa.int64()}
    schema = pa.schema({name: types.get(kind, pa.float64()) for name, kind in fields.items()})
    return pa.Table.from_pylist(list(rows), schema)


def evaluate(
    fitted: Fitted,
    test: Table,
    *,
    train: Table | None,
    weight: str | None,
    group: str | None,
    seed: int,
    threads: int,
    history: NativeFrame,
) -> Evaluation:
    """Frames come back in the kind of `test`, or if that is a file, in the kind of `history`."""
    used = {*fitted.index, weight or fitted.notes.roles["weight"]}.__contains__
    frame = open_frame(test, "test", used=used, threads=threads)
    training = None if train is None else open_frame(train, "train", used=used, threads=threads)
    roles = {"weight": weight, "group": group}
    samples = gather(Model(fitted, threads), frame, training, roles, seed)
    results, curve = run_checks(samples), Frame.of(history)
    kind = (curve if is_file(test) else frame).kind
    return Evaluation(results, verdict.judge(samples, results), curve.to_arrow(curve.names), kind)


def framed(page: str) -> str:
    """For a notebook."""
    # The frame keeps the two pages' styles apart. Without a base of its own, a link to a
    # section would load the notebook into it.
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        '<iframe sandbox title="Validation report" style="width:100%;height:48rem;border:0" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )
