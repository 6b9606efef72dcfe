"""The fitted columns, links and rules of a table, which turn any of its rows into cells."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Indices
from .._base.errors import InputError, require_columns
from .._base.threads import map_columns
from .._columns.links import Link, to_json
from .._columns.rules import Rule, condition
from .._columns.schema import Declarations, Schema
from .._columns.types import Ignore
from .._columns.variable import Cells, States, Variable
from .._frames.frame import Frame
from .._frames.timestamps import local_times
from .._io.text_columns import without_unused
from .draft import Draft
from .drafting import Sample, draft_columns
from .links import Linking, hidden_duration
from .types import take_type


class Coded(NamedTuple):
    states: States  # free columns x rows
    leans: NDArray[np.float32] | None  # likewise, for real-valued units alone
    breaches: list[Indices]  # for each rule, the rows that break it


@dataclasses.dataclass(frozen=True)
class Coding:
    schema: Schema  # with the columns that were left out
    reasons: dict[str, str]
    drafts: list[Draft]  # the free ones first
    links: list[Link]
    links_json: str
    rules: list[Rule]

    @classmethod
    def fit(
        cls, sample: Sample, names: list[str], declared: Declarations, threads: int, classic: bool
    ) -> Self:
        drafts, reasons = draft_columns(sample, names, declared.columns, threads, classic=classic)
        if not drafts:
            why = left_out(dict.fromkeys(names, Ignore()), reasons)
            raise InputError(f"No column is left to model{': ' if why else ''}{why}.")
        _check_size(drafts)
        linking = Linking(drafts, declared.links)
        if declared.find_links:
            linking.find()
        rules = [_place_rule(rule, drafts) for rule in declared.rules]
        order = sorted(drafts.values(), key=lambda draft: draft.name in linking.derived)
        return cls(
            {name: drafts[name].variable.kind if name in drafts else Ignore() for name in names},
            reasons,
            order,
            linking.links,
            to_json(linking.links, rules, [draft.name for draft in order]),
            declared.rules,
        )

    @property
    def free(self) -> list[Variable]:
        return [draft.variable for draft in self.drafts[: len(self.drafts) - len(self.links)]]

    @property
    def derived(self) -> list[Variable]:
        return [draft.variable for draft in self.drafts[len(self.drafts) - len(self.links) :]]

    @property
    def names(self) -> list[str]:
        """The table's columns that it reads."""
        return [draft.name for draft in self.drafts if draft.name in self.schema]

    def without_rows(self) -> Self:
        return dataclasses.replace(
            self, drafts=[d.on(pa.array([], d.array.type)) for d in self.drafts]
        )

    def on(self, frame: Frame) -> Self:
        """For another batch of the same table."""
        drafts = {draft.name: draft for draft in self.drafts}
        times = local_times(frame, {name: drafts[name].storage for name in self.names})
        for name in self.names:
            array = times[name] if name in times else frame.column(name)
            if frame.untyped and name not in times:
                array = take_type(name, without_unused(array), drafts[name].array.type)
            drafts[name] = drafts[name].on(array)
        for name in [name for name in drafts if name not in self.schema]:
            link = next(link for link in self.links if name in link.parts)
            array = hidden_duration(drafts[link.column], drafts[link.parts[0]])
            drafts[name] = drafts[name].on(array)
        return dataclasses.replace(self, drafts=list(drafts.values()))

    def encode(self, threads: int) -> Coded:
        drafts, rows = self.drafts, len(self.drafts[0].array)
        free = len(drafts) - len(self.links)
        logic = _core.Logic([draft.variable.column for draft in drafts], self.links_json)
        map_columns(lambda draft: draft.encoded, drafts, rows, threads)
        breaches = []
        if self.rules:
            broken = logic.test_rules(_cells(logic, drafts, slice(None)))
            breaches = [np.flatnonzero(broken == i) for i in range(len(self.rules))]
        return Coded(_free_states(logic, drafts, free), _leans(drafts[:free], rows), breaches)


def left_out(schema: Schema, reasons: dict[str, str]) -> str:
    """The columns that were left out unasked, and why."""
    unasked = [name for name, kind in schema.items() if isinstance(kind, Ignore) and reasons[name]]
    return "; ".join(f"{name!r} {reasons[name]}" for name in unasked)


def _check_size(drafts: dict[str, Draft]) -> None:
    if (states := sum(draft.variable.states for draft in drafts.values())) > _core.MAX_STATES:
        raise InputError(
            f"The columns have {states:,} labels and bins in all, and the limit is "
            f"{_core.MAX_STATES:,}. Model fewer columns."
        )


def _place_rule(rule: Rule, drafts: dict[str, Draft]) -> dict[str, Any]:
    """Also cuts the bins of a numeric column at the rule's bounds."""
    require_columns(rule, drafts, "rules")
    conditions = [condition(drafts[name].variable, test) for name, test in rule.items()]
    for side in conditions:
        draft = drafts[side["column"]]
        if draft.variable.column.numbers is not None:
            drafts[draft.name] = draft.but(cuts=[*draft.cuts, side["low"], side["high"]])
    return dict(zip(("first", "second"), conditions, strict=True))


def _cells(logic: _core.Logic, drafts: Sequence[Draft], rows: slice | Indices) -> Cells:
    states = np.stack([draft.encoded.states[rows] for draft in drafts])
    columns = (drafts[i].encoded.numbers for i in logic.tracked)
    numbers = np.array([column[rows] for column in columns if column is not None])
    return Cells(states, np.zeros(states.shape, np.float32), numbers)


def _leans(drafts: list[Draft], rows: int) -> NDArray[np.float32] | None:
    real = [i for i, draft in enumerate(drafts) if draft.variable.column.units]
    if not real:
        return None
    leans = np.zeros((len(drafts), rows), np.float32)
    for i in real:
        leans[i] = drafts[i].encoded.leans
    return leans


def _free_states(logic: _core.Logic, drafts: list[Draft], free: int) -> States:
    """With the empty cells that a formula settles filled in."""
    states = np.stack([draft.encoded.states for draft in drafts[:free]])
    parts = [i for i in logic.tracked if i < free]
    if free < len(drafts) and len(rows := np.flatnonzero((states[parts] == _core.UNKNOWN).any(0))):
        states[:, rows] = logic.deduce(_cells(logic, drafts, rows))[0][:free]
    return states
