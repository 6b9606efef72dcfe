"""Where a table starts and ends, among the titles and notes that people put around it."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from .._frames.arrow import ABSENT_NUMBERS

type Row = list[str]  # trimmed cells

MARGIN_ROWS = 200  # how many rows are examined at each end
FIGURE = re.compile(r"[-+\u2212]?[.,]?\d")  # how a number, a date or a time starts
LETTER = re.compile(r"[^\W\d_]")
TOTAL = re.compile(r"(grand )?(totals?|totaux|sum|summe|gesamt)( g\w+l)? ?:?", re.IGNORECASE)
REMARK = re.compile(r"[#*] |©|```|---|\D+:( |$)")


@dataclasses.dataclass
class Sheet:
    """The table of one text file or workbook, as it was typed."""

    names: list[str]
    columns: list[pa.DictionaryArray]
    skipped: list[Row]
    comma_separated: bool = False
    numeric: frozenset[int] = frozenset()  # the columns where a workbook stored fractions

    @property
    def rows(self) -> int:
        return len(self.columns[0])


def find_header(rows: Sequence[Row]) -> tuple[int, int]:
    """The positions of the header and of the first row of data. Some row must be filled."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    width = Counter(len(rows[position]) for position in reversed(filled)).most_common(1)[0][0]
    in_use = sum(any(_column(rows, index)) for index in range(width))

    # pandas and R leave the first column without a name.
    whole = [
        at for at in filled if _count(rows[at][1:]) >= in_use - 1 and not any(rows[at][width:])
    ]
    broad = [at for at in filled if 2 * _count(rows[at]) > in_use]
    header = min(whole + broad, default=filled[0])
    if whole and _holds_names(rows[whole[0]], rows[whole[0] + 1 :]):
        header = whole[0]
    elif header > filled[0] and header - 1 in filled and _holds_only_figures(rows[header]):
        header -= 1
    below = rows[header + 1 :]
    has_units = bool(below) and _holds_units(below[0], below[1:])
    return header, header + 1 + has_units


def find_footer(rows: Sequence[Row], names: Row) -> int:
    """Where the closing notes and empty rows start, among the last rows below the header."""
    if _count(names) < 2:
        return len(rows)
    first = next(index for index, name in enumerate(names) if name)
    footer, set_apart = len(rows), False
    above: set[str] = set()
    for position, row in enumerate(rows):
        if not any(row) or _is_note(row, first, names, above, set_apart):
            footer, set_apart = min(footer, position), True
        else:
            footer, set_apart = len(rows), False
            above.update(filter(None, row[first : first + 1]))
    return footer


def _is_note(row: Row, first: int, names: Row, above: set[str], set_apart: bool) -> bool:
    """A row of data may be nearly empty too, so a note must also be unlike the cells above it."""
    opening = next(filter(None, row[: first + 1]), "")
    if not opening or opening in above or opening in ABSENT_NUMBERS:
        return False
    if TOTAL.fullmatch(opening):
        return True
    short = len(row) < len(names)
    if not short and 2 * _count(row) > _count(names):
        return False
    if REMARK.match(opening):
        return not any(map(REMARK.match, above))
    if not LETTER.search(opening) or (FIGURE.match(opening) and len(row) > 1):
        return False
    out_of_place = set_apart or (bool(above) and not any(map(LETTER.search, above)))
    if " " in opening:
        return out_of_place or len(row) == 1
    return out_of_place and len(row) == 1


def _holds_names(row: Row, below: Sequence[Row]) -> bool:
    cells = [(index, cell) for index, cell in enumerate(row) if cell]
    return bool(below) and not any(
        FIGURE.match(cell) or cell in _column(below, index) for index, cell in cells
    )


def _holds_only_figures(row: Row) -> bool:
    return all(FIGURE.match(cell) for cell in row if cell)


def _holds_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row has no figure, and words above at least two columns of figures."""
    columns = [
        [cell for cell in _column(below, index) if cell not in ("", *ABSENT_NUMBERS)]
        for index, word in enumerate(row)
        if word not in ("", *ABSENT_NUMBERS)
    ]
    of_figures = sum(len(cells) > 1 and _holds_only_figures(cells) for cells in columns)
    return of_figures > 1 and _holds_names(row, below)


def _column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row)]


def _count(row: Row) -> int:
    return sum(map(bool, row))
