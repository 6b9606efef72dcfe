"""Reads each column of a user's table, and settles its type."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import pyarrow as pa

from .. import _core
from .._base.errors import InputError, require_columns
from .._base.threads import map_columns
from .._columns.classic_units import classic_type
from .._columns.labels import Labels
from .._columns.names import are_two_ends
from .._columns.schema import Schema
from .._columns.types import Categorical, Ignore, Ordinal, Real
from .._frames.arrow import Storage, plain
from .._frames.frame import Frame
from .draft import Draft, Study
from .inspection import Inspection
from .types import find_codes

LEAST_OVERLAP = 0.8


class Sample(NamedTuple):
    """The rows that columns are fitted on: a whole table, or its summary."""

    frame: Frame
    inspection: Inspection
    study: Study
    storage: Callable[[str, pa.Array], Storage]
    filled: Mapping[str, int] = {}  # cells by column, where the frame has only some
    crowded: Collection[str] = ()  # columns with more values than there may be labels


class Drafted(NamedTuple):
    drafts: dict[str, Draft]
    reasons: dict[str, str]  # for every column, also those left out


def draft_columns(
    sample: Sample, names: list[str], declared: Schema, threads: int, *, classic: bool
) -> Drafted:
    frame, study = sample.frame, sample.study
    arrays, dated, guesses, _ = sample.inspection

    def draft(name: str) -> tuple[Draft | None, str]:
        kind, reason = guesses.get(name, (Ignore(), ""))
        if isinstance(kind, Ignore):
            return None, reason
        array = arrays[name]
        if name in sample.crowded and not isinstance(kind, Real):
            raise InputError(
                f"Column {name!r} has too many labels, and the limit is {_core.MAX_LABELS:,}. "
                "Merge some, or leave the column out."
            )
        storage = Storage.of(plain(array[:0])) if frame.untyped else sample.storage(name, array)
        storage = dated.get(name, storage)
        keeps_codes = name in declared and bool(getattr(kind, "not_applicable", ()))
        filled = sample.filled.get(name, len(array) - array.null_count)
        result = Draft(name, kind, array, storage, study, filled, keeps_codes)
        if isinstance(kind, Real) and (codes := find_codes(result.numbers, kind, storage)):
            kind = dataclasses.replace(kind, not_applicable=(*kind.not_applicable, *codes))
            result = result.but(kind=kind)
            reason += f"; {', '.join(map(str, codes))} taken as a code"
        if classic and isinstance(kind, Real):
            result = result.but(kind=classic_type(kind, result.numbers))
        _ = result.encoded  # here, where it runs in parallel
        return result, reason

    results = dict(zip(names, map_columns(draft, names, frame.rows, threads), strict=True))
    drafts = {name: result for name, (result, _) in results.items() if result is not None}
    _share_labels(drafts, declared)
    return Drafted(drafts, {name: reason for name, (_, reason) in results.items()})


def _labels_of(draft: Draft) -> list[str]:
    assert isinstance(draft.variable, Labels)
    return draft.variable.labels


def _share_labels(drafts: dict[str, Draft], declared: Schema) -> None:
    """Give origin and destination the same labels, so that a query may use either's in both."""
    unordered = {
        name: draft.kind
        for name, draft in drafts.items()
        if isinstance(draft.kind, Categorical) and not isinstance(draft.kind, Ordinal)
    }
    partners = {
        name: kind.same_labels_as for name, kind in unordered.items() if kind.same_labels_as
    }
    for first, second in itertools.combinations(unordered, 2):
        if second not in declared and are_two_ends(first, second):
            a, b = (set(_labels_of(drafts[name])) for name in (first, second))
            if len(a | b) > 2 and len(a & b) >= LEAST_OVERLAP * min(len(a), len(b)):
                partners[second] = first

    for name, partner in partners.items():
        require_columns([partner], unordered, f"same_labels_as of {name!r}")
        own, other = drafts[name], drafts[partner]
        if own.storage.type != other.storage.type:
            if name not in declared:
                continue
            raise InputError(f"{name!r} and {partner!r} hold different types, and cannot share.")
        kind = dataclasses.replace(unordered[name], same_labels_as=partner)
        drafts[name] = own.but(kind=kind, other_labels=_labels_of(other))
        drafts[partner] = other.but(other_labels=[*other.other_labels, *_labels_of(own)])
