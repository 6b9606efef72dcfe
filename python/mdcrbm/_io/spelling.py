"""Numbers and dates as a country writes them, into the one spelling that the rest reads."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .._base.errors import InputError
from .._frames.arrow import GLANCE, all_match
from .._frames.dates import ISO, LAYOUT, ORDERS, PARTS, Dates
from .text_columns import compose_accents, is_present, matching, respell
from .titles import Sheet

SPACING = r" '\x{2019}\x{a0}\x{2009}\x{202f}"  # between thousands, in any country
MINUS = "\u2212"
PLAIN_DATES = (f"{ISO}$", rf"{ISO} \d\d:\d\d:\d\d$")
ANSWERS = r"^\d\d?$|^[1-9]\d?,[1-9]\d?$"  # one or two, to a question that allows several
FIGURES = rf"^[-+{MINUS}]?[.,]?\d[-+\d.,eE{SPACING}]*$"  # any other cell is a word
BOUND = r"^([<>≤≥]=? ?\d+),(\d+)$"
OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{OTHER_MARK[mark]}{SPACING}]\d{{3}})+"
    return rf"^[-+{MINUS}]?((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"


class Spelling(NamedTuple):
    """How one column of one file is written."""

    order: str | None = None  # of its dates
    timed: bool = False
    mark: str | None = None  # of its decimals

    def apply(self, column: pa.DictionaryArray) -> pa.DictionaryArray:
        if len(text := _present(column)) == 0:
            return column
        if self.order is not None:
            if (dates := Dates.split(text)) is None:
                raise InputError("It changed while it was being read.")
            spelled = dates.iso(self.order, timed=self.timed)
        else:
            spelled = compose_accents(_plain_numbers(text, self.mark) if self.mark else text)
        if spelled is text:
            return column
        spellings = pc.replace_with_mask(column.dictionary, is_present(column.dictionary), spelled)
        return respell(column, spellings)


def telling_cells(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """A few cells that a `Speller` judges as it would judge the column, alone or with others."""
    text = _present(column)
    figures, words = _sorted(text)
    found = [text[:GLANCE], column.dictionary[:1], figures[:GLANCE], words[:GLANCE]]
    numbers = (ANSWERS, *map(_number_pattern, OTHER_MARK))
    for cells, patterns in [(text, (*PLAIN_DATES, LAYOUT)), (figures, numbers)]:
        found += [_sorted(cells, p)[1][:1] for p in patterns if all_match(cells[:GLANCE], p)]
    found.append(matching(figures, "[.,]")[:1])
    if (dates := Dates.split(text)) is not None:
        cells = [dates.doubtful(), dates.timed(), *map(dates.impossible, ORDERS)]
        found.append(pa.array(filter(None, cells), text.type))
    elif all_match(text[:GLANCE], LAYOUT):
        found.append(text.filter(pc.extract_regex(text, PARTS).is_null())[:1])
    return pc.unique(pa.concat_arrays(found)).dictionary_encode()


class Speller:
    """What a column leaves open is settled by its own file, or else by the files read with it."""

    def __init__(self, sheets: Sequence[Sheet], decimal: str | None, dates: str | None) -> None:
        self._sheets, self._decimal, self._dates = sheets, decimal, dates
        self._shown = functools.cache(lambda find, part: set(find(sheets[part])))

    def judge(self, part: int, position: int) -> Spelling:
        sheet = self._sheets[part]
        text = _present(sheet.columns[position])
        if any(all_match(text, pattern) for pattern in PLAIN_DATES):
            return Spelling()
        if (dates := Dates.parse(text)) is not None:
            order = self._date_order(dates, part, sheet.names[position])
            return Spelling(order, dates.timed() is not None)
        return Spelling(mark=self._decimal_mark(_figures(text), part, position))

    def _evidence(self, find: Callable[[Sheet], Iterator[str]], part: int) -> set[str]:
        parts = range(len(self._sheets))
        return self._shown(find, part) or set().union(*(self._shown(find, at) for at in parts))

    def _date_order(self, dates: Dates, part: int, name: str) -> str:
        orders = {self._dates} if self._dates else dates.likeliest_orders()
        doubtful = dates.doubtful() if len(orders) > 1 else None
        if doubtful is not None and dates.impossible(min(orders)) is None:
            orders = self._evidence(_date_orders, part)
            if len(orders) != 1:
                raise InputError(
                    f"Column {name!r} holds {doubtful!r}, which may have the day or the month "
                    "first. Say which with File(path, dates='dmy') or dates='mdy', or with --dates."
                )
        order = min(orders)
        if (impossible := dates.impossible(order)) is not None:
            raise InputError(
                f"Column {name!r} holds {impossible!r}, which is not a date when read with "
                f"dates={order!r}. Correct that cell, or the setting."
            )
        return order

    def _decimal_mark(self, text: pa.Array, part: int, position: int) -> str | None:
        """None if the column is to stay as it is."""
        sheet = self._sheets[part]
        marks = _possible_marks(text)
        if given := "." if position in sheet.numeric else self._decimal:
            return given if given in marks else None
        if marks == {","} and sheet.comma_separated and "." in self._shown(_decimal_marks, part):
            return None  # lists of codes, such as 1,4
        if marks == {","} and sheet.comma_separated and all_match(text, ANSWERS):
            raise InputError(
                f"Column {sheet.names[position]!r} holds {matching(text, ',')[0].as_py()!r}, which "
                "may be a number or two answers. For a number, give File(path, decimal=',') or "
                "--decimal. For a label, give decimal='.'."
            )
        if len(marks) < 2 or not len(marked := matching(text, "[.,]")):
            return max(marks, default=None)
        doubtful = marked[0].as_py()
        if sheet.comma_separated and "." in doubtful:
            shown = self._shown(_decimal_marks, part)
            marks = {"."} if "." in shown else {".", *shown}
        else:
            marks = self._evidence(_decimal_marks, part)
        if len(marks) != 1:
            readings = [_plain_numbers(marked[:1], mark)[0].as_py() for mark in ".,"]
            raise InputError(
                f"Column {sheet.names[position]!r} holds {doubtful!r}, which may mean "
                f"{readings[0]} or {readings[1]}. Give the decimal mark with "
                "File(path, decimal='.') or decimal=',', or with --decimal."
            )
        return min(marks)


def _present(column: pa.DictionaryArray) -> pa.Array:
    return column.dictionary.filter(is_present(column.dictionary))


def _sorted(text: pa.Array, pattern: str = FIGURES) -> tuple[pa.Array, pa.Array]:
    """The cells that match, and the others."""
    matches = pc.match_substring_regex(text, pattern)
    return text.filter(matches), text.filter(pc.invert(matches))


def _figures(text: pa.Array) -> pa.Array:
    """None, unless the words among them are few, as "refused" is among distances."""
    figures, words = _sorted(text)
    return figures if len(words) < min(len(figures), GLANCE) else figures[:0]


def _possible_marks(text: pa.Array) -> set[str]:
    return {mark for mark in OTHER_MARK if all_match(text, _number_pattern(mark))}


def _decimal_marks(sheet: Sheet) -> Iterator[str]:
    for position, column in enumerate(sheet.columns):
        if (
            position not in sheet.numeric
            and len(marks := _possible_marks(_figures(_present(column)))) == 1
        ):
            yield from marks


def _date_orders(sheet: Sheet) -> Iterator[str]:
    for column in sheet.columns:
        dates = Dates.parse(_present(column))
        if dates is not None and len(orders := dates.likeliest_orders()) == 1:
            yield from orders


def _plain_numbers(text: pa.Array, mark: str) -> pa.Array:
    if not len(matching(text, r"[^-+.\deE]" if mark == "." else r"[^-+\deE]")):
        return text
    plain = pc.replace_substring_regex(text, f"[{OTHER_MARK[mark]}{SPACING}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, mark, "."), MINUS, "-")
    words = pc.replace_substring_regex(text, BOUND, r"\1.\2") if mark == "," else text
    return pc.if_else(pc.match_substring_regex(text, FIGURES), plain, words)
