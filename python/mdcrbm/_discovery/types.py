"""Gives the cells of a text file the type that a frame would have."""

import contextlib

import pyarrow as pa
import pyarrow.compute as pc

from .._base.errors import InputError
from .._frames.arrow import NUMBER, all_match, number_text
from .._frames.timestamps import type_of_text

FEW = 30  # distinct values that are more likely codes than measurements


def give_type(text: pa.Array) -> pa.Array:
    """Turn a text file's column into numbers or dates, if nothing is lost by it."""
    text = text.dictionary_encode()
    distinct = number_text(text.dictionary)
    if all_match(distinct, r"^-?(0|[1-9]\d{0,17})$"):
        return distinct.cast(pa.int64()).take(text.indices)
    is_code = pc.any(pc.match_substring_regex(distinct, r"^([+-]?0\d|\d{19,}$)")).as_py()
    if all_match(distinct, NUMBER) and not is_code:
        return distinct.cast(pa.float64()).take(text.indices)
    if kind := type_of_text(distinct):
        with contextlib.suppress(pa.ArrowInvalid):  # as for text with an offset
            return distinct.cast(kind).take(text.indices)
    return text


def take_type(name: str, text: pa.DictionaryArray, kind: pa.DataType) -> pa.Array:
    """Give a batch the type that `give_type` gave the summary of the whole column."""
    if pa.types.is_dictionary(kind):
        return text
    try:
        return number_text(text.dictionary).cast(kind).take(text.indices)
    except pa.ArrowInvalid as error:
        raise InputError(f"Column {name!r}: {error}. Correct that cell.") from None
