"""XML, a column at a time. The standard library escapes each distinct value, and Arrow joins."""

import re
from collections.abc import Sequence
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Floats, Indices
from .._base.errors import InputError
from .._frames.arrow import as_text

DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
TEXT = pa.large_string()
FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A parser would turn these spaces into plain ones.
ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


def escaped(text: str) -> str:
    """Fit for an element's content, and for an attribute in double quotes."""
    if FORBIDDEN.search(text):
        raise InputError(f"XML cannot hold the control character in {text!r}. Remove it.")
    return escape(text, ENTITIES)


def labelled(labels: Sequence[str], positions: Indices | pa.Array) -> pa.Array:
    return pa.array(map(escaped, labels), TEXT).take(positions)


def as_content(array: pa.Array) -> pa.Array:
    text = as_text(array)
    if not pc.any(pc.match_substring_regex(text, r"[^\w .:+-]")).as_py():
        return text
    coded = text.dictionary_encode()
    return labelled(coded.dictionary.to_pylist(), coded.indices)


def join(*parts: str | pa.Array) -> pa.Array:
    """Row by row. A row is null if one of its parts is."""
    texts = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def gathered(rows: pa.Array, counts: Indices) -> pa.Array:
    """Each `counts` rows as one."""
    lists = pa.LargeListArray.from_arrays(np.append(0, counts.cumsum()), rows)
    return pc.binary_join(lists, pa.scalar("", TEXT))


def metres(values: Floats) -> pa.Array:
    return as_text(pa.array(np.rint(values).astype(np.int64)))


def clock(seconds: Indices) -> pa.Array:
    """Hours go on past 24."""
    distinct, rows = np.unique(seconds, return_inverse=True)
    return labelled([f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in distinct], rows)


def as_bytes(rows: pa.Array) -> bytes:
    return gathered(rows, np.array([len(rows)]))[0].as_buffer().to_pybytes()
