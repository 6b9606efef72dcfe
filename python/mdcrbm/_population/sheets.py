"""The columns of one table of a survey, while their types and parts are being settled."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats, sum_by
from .._base.errors import InputError, require_columns
from .._columns.labels import Labels
from .._columns.schema import Schema
from .._columns.types import Categorical, ColumnType, Ignore, Modelled, Real
from .._discovery.draft import Draft, Study
from .._discovery.drafting import Sample, draft_columns
from .._discovery.inspection import inspect
from .._frames.arrow import Storage, as_text, by_distinct, is_empty, plain
from .._frames.keys import Hashes, hash_text
from .survey import HOUSEHOLDS, TABLES, Survey

BINS = 32
MOST_EXACT = 128  # values, such as ages, that each get a state
REPEATED = 0.95
FORETOLD = 0.4


def split_schema(schema: Schema, survey: Survey) -> dict[str, Schema]:
    """A name counts for every table that has it, unless it is written as `persons.income`."""
    names = {table: frame.names for table, frame in survey.frames.items()}
    options = [option for t in names for name in names[t] for option in (name, f"{t}.{name}")]
    require_columns(schema, options, "schema")
    return {
        table: {n: kind for n in own if (kind := schema.get(f"{table}.{n}", schema.get(n)))}
        for table, own in names.items()
    }


def hashes(array: pa.Array) -> Hashes:
    """Equal where cells are spelled alike, and 0 where they are empty."""
    empty = is_empty(array).to_numpy(zero_copy_only=False)
    return np.where(empty, np.uint64(0), by_distinct(array, hash_text, 0))


class Sheet:
    def __init__(
        self,
        table: str,
        survey: Survey,
        weights: Floats,
        declared: Schema,
        unused: Sequence[str | None],
        above: Sequence["Sheet"],
    ) -> None:
        self.table, self.survey, self.declared = table, survey, declared
        frame, groups = survey.frames[table].take(survey.rows[table]), survey.owners(table)
        if untitled := [name for name in frame.names if not isinstance(name, str)]:
            raise InputError(f"Column names must be text, and {untitled[0]!r} is not. Rename it.")
        self.study = Study(slice(None), weights[groups], groups)
        names = [n for n in frame.names if n not in unused and not _is_ignored(declared, n)]
        if len(names) > (most := _core.population.MAX_TABLE_COLUMNS):
            raise InputError(
                f"The {table} have {len(names):,} columns, and the limit is {most}. Leave some out."
            )
        # For a column that only repeats one of a table above, that table.
        self.repeats = {n: s.table for s in above for n in names if self._repeats(n, s)}
        names = [name for name in names if name not in self.repeats]
        group, weight = (n if n in frame else None for n in (unused[0], unused[-1]))
        inspection = inspect(frame, names, declared, weight=weight, group=group, threads=1)
        sample = Sample(frame, inspection, self.study, frame.storage)
        drafted = draft_columns(sample, names, declared, 1, classic=False)
        self.drafts = {name: _coarser(draft) for name, draft in drafted.drafts.items()}
        self.left_out = {n: drafted.reasons[n] for n in names if n not in self.drafts}
        self.nones: dict[str, str] = {}
        self.needed: set[str] = set()  # columns in which no cell is meant to be empty
        self._hashes: dict[str, Hashes] = {}

    def _repeats(self, name: str, above: "Sheet") -> bool:
        if name not in above.drafts:
            return False
        theirs = hashes(self.survey.column(above.table, name))
        own = hashes(self.survey.column(self.table, name))
        return bool((own == theirs[self.survey.owners(self.table, above.table)]).mean() > REPEATED)

    def hashes(self, name: str) -> Hashes:
        if name not in self._hashes:
            self._hashes[name] = hashes(self.drafts[name].array)
        return self._hashes[name]

    def labels(self, name: str) -> list[str]:
        """None for a column of numbers."""
        variable = self.drafts[name].variable
        return variable.labels if isinstance(variable, Labels) else []

    def may_be_labels(self, name: str) -> bool:
        whole = pa.types.is_integer(self.drafts[name].storage.type) and name not in self.declared
        return whole or bool(self.labels(name))

    def retype(self, name: str, kind: ColumnType) -> None:
        self.drafts[name] = _coarser(self.drafts[name].but(kind=kind))

    def as_labels(self, name: str) -> list[str]:
        if not self.labels(name):
            self.retype(name, Categorical())
        return self.labels(name)

    def relabel(self, name: str, labels: list[str]) -> None:
        """Give a column these labels, in this order, so that its cells compare with another's."""
        draft = self.drafts[name]
        assert isinstance(draft.kind, Modelled)
        none = [self.nones[name]] if name in self.nones else []
        missing, other = [*draft.kind.missing, *none], getattr(draft.kind, "other", None)
        kind = Categorical(missing=missing, role=draft.kind.role, other=other)
        storage = draft.storage
        if storage.categories is not None:
            categories = dict.fromkeys([*storage.categories, *labels])
            storage = dataclasses.replace(storage, categories=list(categories))
            storage = Storage.of(plain(draft.array[:0])) if none else storage
        self.drafts[name] = draft = draft.but(kind=kind, storage=storage)
        vars(draft)["variable"] = Labels(_core.Column(name, labels=labels), kind, storage)

    def add(self, name: str, kind: ColumnType, array: pa.Array) -> None:
        """A column that was worked out from others. It replaces one of that name."""
        filled = len(array) - array.null_count
        self.drafts[name] = Draft(name, kind, array, Storage.of(array), self.study, filled)
        self.needed.add(name)

    def cells(self, name: str) -> Floats:
        """NaN where they are empty."""
        encoded = self.drafts[name].encoded
        if encoded.numbers is not None:
            return encoded.numbers
        return np.where(encoded.states == _core.UNKNOWN, np.nan, encoded.states)

    def texts(self, name: str) -> pa.Array:
        return as_text(self.drafts[name].array)

    def skips(self, name: str, sheets: Mapping[str, "Sheet"]) -> bool:
        """Whether a column's empty cells are questions that did not apply: another tells which."""
        draft = self.drafts[name]
        assert isinstance(draft.kind, Modelled)
        if name in self.needed or draft.kind.empty:
            return name not in self.needed and draft.kind.empty == "skipped"
        empty = is_empty(draft.array).to_numpy(zero_copy_only=False)
        if not empty.any():
            return False
        for table in TABLES[: TABLES.index(self.table) + 1]:
            rows = self.survey.owners(self.table, table)
            for other in sheets[table].drafts.values():
                if other is draft:
                    continue
                states = np.minimum(other.encoded.states, other.variable.states)[rows]
                # Each cell is left out of the share that foretells it.
                shares = (sum_by(states, empty) - 1) / np.maximum(np.bincount(states) - 1, 1)
                if shares[states[empty]].mean() - empty.mean() > FORETOLD * (1 - empty.mean()):
                    return True
        return False


def read_sheets(
    survey: Survey, weights: Floats, schema: Schema, weight: str | None
) -> dict[str, Sheet]:
    declared = split_schema(schema, survey)
    sheets: dict[str, Sheet] = {}
    for table in survey.frames:
        unused = [*survey.names[: TABLES.index(table) + 1], weight]
        if len(survey.rows[table]) == 0:
            remedy = "" if table == HOUSEHOLDS else " of a household with a weight" * bool(weight)
            raise InputError(f"The {table} have no rows{remedy}.")
        sheets[table] = Sheet(table, survey, weights, declared[table], unused, [*sheets.values()])
    return sheets


def _is_ignored(declared: Schema, name: str) -> bool:
    return isinstance(declared.get(name), Ignore)


def _coarser(draft: Draft) -> Draft:
    """Every state costs time in each draw, and a step has few rows for each."""
    if not isinstance(draft.kind, Real) or draft.kind.bins:
        return draft
    few = len(draft.array.unique()) <= MOST_EXACT
    kind = dataclasses.replace(draft.kind, bins=MOST_EXACT if few else BINS, unit=None)
    return draft.but(kind=kind)
