"""Reads each column of a user's table, and settles its type."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.errors import InputError, require_columns
from .._base.threads import map_columns
from .._columns.classic_units import classic_type
from .._columns.labels import Labels
from .._columns.schema import Schema
from .._columns.types import Categorical, Ignore, Ordinal, Real
from .._frames.arrow import Storage, plain
from .._frames.frame import Frame
from .codes import find_codes
from .draft import Draft, Study
from .inspection import Inspection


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
        if isinstance(kind, Real) and (codes := _new_codes(result, kind)):
            kind = dataclasses.replace(kind, not_applicable=(*kind.not_applicable, *codes))
            result = result.but(kind=kind)
            reason += f"; {', '.join(map(str, codes))} taken as a code"
        if classic and isinstance(kind, Real):
            result = result.but(kind=classic_type(kind, result.numbers))
        _ = result.encoded  # here, where it runs in parallel
        return result, reason

    results = dict(zip(names, map_columns(draft, names, frame.rows, threads), strict=True))
    drafts = {name: result for name, (result, _) in results.items() if result is not None}
    _share_labels(drafts)
    return Drafted(drafts, {name: reason for name, (_, reason) in results.items()})


def _new_codes(draft: Draft, kind: Real) -> list[int]:
    if kind.written is not None or draft.storage.measure in ("dates", "durations"):
        return []
    return find_codes(draft.numbers[~np.isin(draft.numbers, kind.not_applicable)])


def _share_labels(drafts: dict[str, Draft]) -> None:
    """Give a family of columns all of its labels, so that a query may use any in each."""
    kinds = {
        name: draft.kind
        for name, draft in drafts.items()
        if isinstance(draft.kind, Categorical) and not isinstance(draft.kind, Ordinal)
    }
    families = {name: {name} for name in kinds}
    for name, kind in kinds.items():
        if (partner := kind.same_labels_as) is not None:
            require_columns([partner], kinds, f"same_labels_as of {name!r}")
            if drafts[name].storage.type != drafts[partner].storage.type:
                raise InputError(
                    f"{name!r} and {partner!r} hold different types, and cannot share."
                )
            joined = families[name] | families[partner]
            families |= dict.fromkeys(joined, joined)
    own = {name: _labels_of(drafts[name]) for name in kinds if len(families[name]) > 1}
    for name in own:
        others = [label for other in own if other in families[name] for label in own[other]]
        drafts[name] = drafts[name].but(other_labels=others)


def _labels_of(draft: Draft) -> list[str]:
    assert isinstance(draft.variable, Labels)
    return draft.variable.labels
