"""Reading an xlsx workbook as the text that a clean CSV would hold."""

import contextlib
import datetime
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._base.errors import InputError, listing, nearest
from .text_columns import columns_of
from .titles import MARGIN_ROWS, Row, Sheet, find_footer, find_header

ZERO_PADDED = re.compile("00+")
SHOWS_DATE = re.compile("[dy]", re.IGNORECASE)
HALF_SECOND = datetime.timedelta(seconds=0.5)


def read_workbook(path: Path, sheet: str | None) -> Sheet:
    try:
        import openpyxl
    except ImportError:
        raise InputError(
            "Workbooks need openpyxl. Run pip install '.[xlsx]', or save the sheet as CSV."
        ) from None
    numeric: set[int] = set()
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with contextlib.closing(book):
                rows = list(_rows(_choose(book.worksheets, sheet), numeric))
        except (zipfile.BadZipFile, KeyError, SyntaxError):
            raise InputError("It is not an xlsx workbook, or it is damaged.") from None
    if not any(map(any, rows[:MARGIN_ROWS])):
        raise InputError("It is empty.")
    while not any(rows[-1]):
        rows.pop()

    width = max(map(len, rows))
    for row in rows:
        row.extend([""] * (width - len(row)))
    header, start = find_header(rows[:MARGIN_ROWS])
    tail = max(start, len(rows) - MARGIN_ROWS)
    end = tail + find_footer(rows[tail:], rows[header])
    skipped = rows[:header] + rows[header + 1 : start] + rows[end:]
    columns = columns_of(rows[start:end], width)
    return Sheet(rows[header], columns, skipped, numeric=frozenset(numeric))


def _choose(worksheets: list[Any], title: str | None) -> Any:
    by_title = {worksheet.title: worksheet for worksheet in worksheets}
    if title is not None:
        if title not in by_title:
            raise InputError(f"It has no sheet {title!r}. {nearest(title, by_title)}")
        return by_title[title]
    visible = [worksheet for worksheet in worksheets if worksheet.sheet_state == "visible"]
    sizes = {worksheet.title: _breadth(worksheet) for worksheet in visible}
    broadest = max(sizes.values(), default=0)
    tables = [name for name, size in sizes.items() if size == broadest]
    if broadest and len(tables) > 1:
        raise InputError(
            f"It has tables on the sheets {listing(tables)}. "
            f"Choose one with File(path, sheet={tables[0]!r}) or --sheet."
        )
    return by_title[tables[0]]


def _breadth(worksheet: Any) -> int:
    """0 for an empty sheet, 1 for one column as of notes, and 2 for any wider."""
    head = itertools.islice(_rows(worksheet, set()), MARGIN_ROWS)
    return min(2, max((sum(map(bool, row)) for row in head), default=0))


def _rows(worksheet: Any, numeric: set[int]) -> Iterator[Row]:
    """Adds to `numeric` the position of each column that stores a fraction."""
    worksheet.reset_dimensions()  # some programs declare too few rows
    for cells in worksheet.iter_rows():
        numeric.update(at for at, cell in enumerate(cells) if isinstance(cell.value, float))
        row = [_text(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        yield row


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if float(value).is_integer():
            digits = str(int(value))
            padded = ZERO_PADDED.fullmatch(cell.number_format)
            return digits.zfill(len(cell.number_format)) if padded else digits
        case datetime.datetime():
            # A clock time such as 24:10 is stored as a moment on the calendar's first day.
            if value.year < 1905 and not SHOWS_DATE.search(cell.number_format):
                from openpyxl.utils.datetime import to_excel

                return _clock(datetime.timedelta(to_excel(value, cell.parent.parent.epoch)))
            if value.time() == datetime.time():
                return str(value.date())
            return str((value + HALF_SECOND).replace(microsecond=0))
        case datetime.time():
            midnight = datetime.datetime.min
            return _clock(datetime.datetime.combine(midnight, value) - midnight)
        case datetime.timedelta():
            return _clock(value)
    return str(value).strip()


def _clock(span: datetime.timedelta) -> str:
    total = round(span.total_seconds())
    minutes, seconds = divmod(abs(total), 60)
    clock = f"{'-' * (total < 0)}{minutes // 60:02}:{minutes % 60:02}"
    return f"{clock}:{seconds:02}" if seconds else clock
