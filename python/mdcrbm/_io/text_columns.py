"""Columns of text held as dictionaries, so that each spelling is worked on once."""

import dataclasses
import itertools
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.threads import map_columns
from .._frames.arrow import ABSENT_NUMBERS, blank
from .titles import Row, Sheet
from .writing import unguard

TEXT = pa.dictionary(pa.int32(), pa.string())
BATCH_ROWS = 10_000
WIDE_FIGURES = r"^[\x{ff0b}-\x{ff1a}]+$"  # as East Asian keyboards type them


def columns_of(rows: Iterable[Row], width: int) -> list[pa.DictionaryArray]:
    """Rows are padded or cut to the width."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    padded = (row + [""] * (width - len(row)) for row in rows)
    while batch := list(itertools.islice(padded, BATCH_ROWS)):
        for column, cells in zip(chunks, zip(*batch, strict=False), strict=False):
            column.append(pa.array(cells, pa.string()).dictionary_encode())
    return [pa.chunked_array(column, TEXT).combine_chunks() for column in chunks]


def respell(column: pa.DictionaryArray, spellings: pa.Array) -> pa.DictionaryArray:
    """Give each dictionary entry a new spelling, or null. Entries that become equal merge."""
    if spellings.equals(column.dictionary):
        return column
    merged = spellings.dictionary_encode()
    return pa.DictionaryArray.from_arrays(merged.indices.take(column.indices), merged.dictionary)


def without_unused(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Some rows of a column keep its whole dictionary, with the spellings of the other rows."""
    used = np.bincount(column.indices.drop_null().to_numpy(), minlength=len(column.dictionary)) > 0
    if used.all():
        return column
    indices = pa.array(used.cumsum() - 1).take(column.indices).cast(column.indices.type)
    dictionary = column.dictionary.filter(used)
    return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=column.type.ordered)


def tidy(sheet: Sheet, threads: int) -> Sheet:
    names = compose_accents(unguard(pa.array(sheet.names, pa.string()))).to_pylist()
    columns = _without_empty_rows(map_columns(_trim, sheet.columns, sheet.rows, threads))
    return dataclasses.replace(sheet, names=names, columns=columns)


def _trim(column: pa.DictionaryArray) -> pa.DictionaryArray:
    # Fixed-width exports pad their cells with NUL.
    text = unguard(pc.utf8_trim_whitespace(pc.ascii_rtrim(column.dictionary, "\0")))
    if not _is_ascii(text):
        wide = pc.match_substring_regex(text, WIDE_FIGURES)
        text = pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text)
    return respell(column, blank(text, pc.equal(text, "")))


def _is_ascii(text: pa.Array) -> bool:
    return bool(pc.all(pc.string_is_ascii(text), min_count=0).as_py())


def compose_accents(text: pa.Array) -> pa.Array:
    """macOS may store an accent apart from its letter, which would make two labels of one."""
    if not _is_ascii(text):
        return pa.array([unicodedata.normalize("NFC", cell) for cell in text.to_pylist()])
    return text


def _without_empty_rows(columns: list[pa.DictionaryArray]) -> list[pa.DictionaryArray]:
    if not all(column.null_count for column in columns):
        return columns
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        filled |= column.is_valid().to_numpy(zero_copy_only=False)
    return columns if filled.all() else [column.filter(filled) for column in columns]


def is_present(text: pa.Array) -> pa.Array:
    return pc.invert(pc.is_in(text, pa.array(ABSENT_NUMBERS)))


def matching(text: pa.Array, pattern: str) -> pa.Array:
    return text.filter(pc.match_substring_regex(text, pattern))
