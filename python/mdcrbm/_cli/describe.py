"""What `mdcrbm info` prints."""

from collections.abc import Iterable, Sequence

from .. import __version__, _core
from .._base import cuda, devices
from .._base.errors import listing
from .._base.threads import thread_count
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import ColumnType
from .._columns.variable import Variable
from .._fit.dataset import Dataset
from .._model.fitted import Fitted
from .._model.notes import LENGTH, spelt

MOST_TOTALS = 40


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def describe_build(threads: int | None) -> str:
    usable = ", ".join(_core.usable_instruction_sets())
    return table(
        [
            ("version", __version__),
            ("instruction set", f"{devices.instruction_set} (this machine runs {usable})"),
            ("OpenMP", "yes" if devices.cpu_backend.has_openmp else "no"),
            ("threads", str(thread_count(threads))),
            ("CUDA", cuda.build_record()),
            ("GPU", _describe_gpu()),
            ("default device", devices.default_device),
            ("model format", str(_core.FORMAT_VERSION)),
        ]
    )


def _describe_gpu() -> str:
    try:
        return f"{cuda.open_gpu(devices.cpu_backend).name}, which agrees with the CPU"
    except cuda.Unavailable as reason:
        return f"none, because {reason}"


def describe_model(fitted: Fitted) -> str:
    notes = fitted.notes
    summary = [
        ("rows", f"{notes.rows:,}"),
        ("total weight", f"{notes.total_weight:,.10g}"),
        ("latent units", str(notes.recipe["hidden"])),
        ("parameters", f"{notes.n_parameters:,}"),
        ("method", notes.recipe["method"] + ", classic" * (notes.recipe["momentum"] is not None)),
        ("epochs", f"{len(notes.history[0][1])} of {notes.recipe['epochs']} planned"),
    ]
    if len((geography := fitted.model.geography).points) or len(geography.skim):
        source = f"by {geography.measure}" if geography.measure else "learnt from the trips"
        summary.append(("map", f"{len(geography.ids):,} zones, {source}"))
    variables = {variable.name: variable for variable in fitted.variables}
    columns = [
        (name, type_name(kind), _contents(variables.get(name)))
        for name, kind in fitted.schema.items()
    ]
    parts = [table(summary), table([("column", "type", "values"), *columns])]
    return _paragraphs(
        parts,
        links=notes.links.values(),
        ties=notes.ties,
        skips=notes.skips.values(),
        rules=notes.rules,
    )


def describe_totals(fitted: Fitted) -> str:
    controls = fitted.notes.controls
    rows = [
        (
            spelt(columns),
            spelt(labels),
            *(format(x, ".4g" if columns == LENGTH else ".2%") for x in shares),
        )
        for columns, labels, *shares in controls[:MOST_TOTALS]
    ]
    text = table([("column", "label", "target", "before", "after"), *rows])
    if len(rows) < len(controls):
        gap = max(abs(after - goal) for name, _, goal, _, after in controls if name != LENGTH)
        others = len(controls) - len(rows)
        text += f"\nand {others:,} more. None is off by over {100 * gap:.2f} points."
    return f"{text}\n\ntotal weight  {fitted.notes.total_weight:,.10g}"


def describe_dataset(data: Dataset) -> str:
    columns = [(name, type_name(kind), data.reasons[name]) for name, kind in data.schema.items()]
    links, ties, skips = data.coding.findings
    listed = table([("column", "type", "why"), *columns])
    return _paragraphs([listed], links=map(str, links), ties=ties, skips=skips.values())


def _paragraphs(parts: list[str], **lists: Iterable[str]) -> str:
    listed = {heading: "".join(f"\n  {line}" for line in lines) for heading, lines in lists.items()}
    return "\n\n".join([*parts, *(f"{heading}:{text}" for heading, text in listed.items() if text)])


def type_name(kind: ColumnType) -> str:
    period = getattr(kind, "period", None)
    return type(kind).__name__ + (f"({period:g})" if period else "")


def _contents(variable: Variable | None) -> str:
    if isinstance(variable, Labels):
        return listing(variable.labels, most=6)
    if isinstance(variable, Numbers):
        form = (
            f"as a {variable.kind.unit} unit"
            if variable.kind.unit
            else f"in {variable.states} states"
        )
        return f"{variable.describe_range()}, {form}"
    return ""
