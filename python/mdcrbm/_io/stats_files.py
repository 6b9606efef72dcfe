"""SPSS, Stata and SAS files, with their value labels. Their codes for missing are empty cells."""

import contextlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._base.errors import InputError
from .._frames.arrow import blank, is_empty, is_text
from .._frames.frame import Frame
from .parts import Source, concatenate, require_same_columns
from .reading import File, blaming

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def open_stats_files(paths: list[Path], file: File) -> Source:
    tables, labels, ordered = [], dict[str, Any](), set()
    for path in paths:
        with blaming(path):
            table, about = _read(path, file.encoding)
        tables.append(table)
        labels |= about.variable_value_labels
        ordered |= {name for name, kind in about.variable_measure.items() if kind == "ordinal"}
    require_same_columns([table.column_names for table in tables], paths)
    frame = Frame(concatenate(tables))
    columns = [_labelled(_plain(frame.column(n)), labels.get(n), n in ordered) for n in frame.names]
    return Source.of(Frame(pa.table(columns, frame.names)), None)


def _read(path: Path, encoding: str | None) -> tuple[pa.Table, Any]:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            "SPSS, Stata and SAS files need pyreadstat. Run pip install '.[stats]'."
        ) from None
    suffix = path.suffix.lower()
    try:
        content, about = getattr(pyreadstat, READERS[suffix])(str(path), encoding=encoding)
        catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
        if suffix in (".sas7bdat", ".xpt") and (catalog := next(filter(Path.exists, catalogs), 0)):
            formats = pyreadstat.read_sas7bcat(str(catalog), encoding=encoding)[1].value_labels
            about.variable_value_labels = {
                name: formats.get(own) for name, own in about.variable_to_label.items()
            }
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"{error}. If its text is at fault, give File(path, encoding=...) or --encoding."
        ) from None
    frame = Frame(content)
    return frame.to_arrow(frame.names), about


def _plain(array: pa.Array) -> pa.Array:
    """These formats have no empty text, and most keep every number as a float."""
    if is_text(array.type):
        return blank(array, is_empty(array)).cast(pa.string())
    if pa.types.is_floating(array.type):
        with contextlib.suppress(pa.ArrowInvalid):
            return array.cast(pa.int64())
    return array


def _labelled(array: pa.Array, labels: Mapping[Any, str] | None, ordered: bool) -> pa.Array:
    """Where few values have a label, as 99 has among ages, the column holds numbers."""
    if not labels:
        return array
    values = pc.unique(array).drop_null().sort()
    codes = values.to_pylist()
    if 2 * sum(code in labels for code in codes) <= len(codes):
        return array
    uses = Counter([*labels.values(), *(str(code) for code in codes if code not in labels)])
    names = [labels.get(code) or str(code) for code in codes]
    names = [f"{n} ({code})" if uses[n] > 1 else n for n, code in zip(names, codes, strict=True)]
    return pa.DictionaryArray.from_arrays(pc.index_in(array, values), names, ordered=ordered)
