"""The fitted columns, links and rules of a table, which turn any of its rows into cells."""

import dataclasses
import graphlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices, sum_by
from .._base.errors import InputError, require_columns
from .._base.threads import map_columns, serial_blas
from .._columns import geography as maps
from .._columns.joint import Joint, with_neutral
from .._columns.labels import Labels
from .._columns.links import Findings, Link, to_json
from .._columns.rules import Rule, condition
from .._columns.schema import Declarations, Schema
from .._columns.types import Ignore
from .._columns.variable import Cells, States, Variable, require_finite
from .._frames.frame import Frame
from .._frames.keys import uniform
from .._frames.timestamps import local_times
from .._io.text_columns import without_unused
from .blocks import Blocks
from .draft import Draft
from .drafting import Sample, draft_columns
from .links import Linking
from .places import Atlas, add_map_zones, find_atlas
from .types import take_type

MOST_MASKS = 4096  # of one column, that training draws within
DEDUCED_AT_ONCE = 2**16


class Coded(NamedTuple):
    states: States  # free columns x rows; one past a column's last counts on through its masks
    leans: NDArray[np.float32] | None  # likewise, for real-valued units alone
    breaches: list[Indices]  # for each rule, the rows that break it


@dataclasses.dataclass(frozen=True)
class Coding:
    free: list[Variable]
    derived: Sequence[Variable] = ()  # each after those that it follows from
    schema: Schema = field(default_factory=dict)  # with the columns that were left out
    reasons: dict[str, str] = field(default_factory=dict)
    drafts: dict[str, Draft] = field(default_factory=dict)  # of the table's own columns
    links: Sequence[Link] = ()
    links_json: str = "{}"
    rules: Sequence[Rule] = ()
    findings: Findings = field(default_factory=lambda: Findings([], [], {}))
    # What each column's cells are worth in independent ones.
    known: dict[str, float] = field(default_factory=dict)
    # For each inner column with a neutral state, the share of each of its others.
    fillers: dict[str, Floats] = field(default_factory=dict)
    # For each free column, what its partly known cells may say. Other such cells are drawn once.
    masks: Sequence[dict[bytes, int]] = ()
    geography: _core.Geography = field(default_factory=_core.Geography)
    unmapped: str = ""  # why sampled trips may be too long

    @classmethod
    def fit(
        cls, sample: Sample, names: list[str], declared: Declarations, threads: int, classic: bool
    ) -> Self:
        drafts, reasons = draft_columns(sample, names, declared.columns, threads, classic=classic)
        if not drafts:
            why = left_out(dict.fromkeys(names, Ignore()), reasons)
            raise InputError(f"No column is left to model{': ' if why else ''}{why}.")
        if declared.zones is not None:
            add_map_zones(drafts, declared.zones)
        _check_size(drafts)
        rules = [_place_rule(rule, drafts) for rule in declared.rules]
        linking = Linking(drafts, declared.links)
        with serial_blas():
            if declared.find_links:
                linking.find()
            ruled = {name for rule in declared.rules for name in rule}
            blocks = Blocks(
                linking, skips=not classic, ties=declared.find_links and not classic, ruled=ruled
            )
        variables, links = blocks.variables, blocks.links
        atlas = _atlas(linking, blocks, declared)
        variables = variables | {variable.name: variable for variable in atlas.separations}
        inputs = {name: link.inputs for name, link in links.items()}
        derived = [n for n in graphlib.TopologicalSorter(inputs).static_order() if n in links]
        free = [name for name in variables if name not in links]
        joints = [(v.name, v.rows.tolist()) for v in variables.values() if isinstance(v, Joint)]
        return cls(
            [variables[name] for name in free],
            [variables[name] for name in derived],
            {name: drafts[name].variable.kind if name in drafts else Ignore() for name in names},
            reasons,
            {name: drafts[name] for name in linking.own},
            list(links.values()),
            to_json(
                list(links.values()),
                free + derived,
                rules,
                linking.orders,
                joints,
                linking.ceilings,
            ),
            declared.rules,
            Findings(
                list(linking.links.values()),
                [*blocks.ties, *_bounds(linking)],
                {skip.column: str(skip) for skip in blocks.skips},
            ),
            {name: draft.worth for name, draft in drafts.items()},
            {
                link.inner: _open_shares(drafts[link.column], link)
                for link in links.values()
                if link.inner and link.neutral
            },
            geography=atlas.among(free),
            unmapped=atlas.unmapped,
        )

    @property
    def names(self) -> list[str]:
        """The table's columns that it reads."""
        return list(self.drafts)

    @property
    def columns(self) -> list[_core.Column]:
        """As a model has them."""
        return [
            with_neutral(variable.column) if variable.name in self.fillers else variable.column
            for variable in [*self.free, *self.derived]
        ]

    def with_masks(self, threads: int) -> Self:
        """The commonest among the rows in hand."""
        if not any(isinstance(variable, Joint) for variable in self.free):
            return self
        found = [Counter[bytes]() for _ in self.free]
        for _, _, mask_of, masks in self._deduced(threads):
            for i, own in enumerate(mask_of):
                starts, counts = np.unique(own[own >= 0], return_counts=True)
                for start, count in zip(starts, counts.tolist(), strict=True):
                    found[i][masks[start : start + self.free[i].states].tobytes()] += count
        most = min(MOST_MASKS, _core.MAX_MASK_FLOATS // sum(v.states for v in self.free))
        listed = [{mask: i for i, (mask, _) in enumerate(own.most_common(most))} for own in found]
        return dataclasses.replace(self, masks=listed)

    def without_rows(self) -> Self:
        drafts = {name: d.on(pa.array([], d.array.type)) for name, d in self.drafts.items()}
        return dataclasses.replace(self, drafts=drafts)

    def on(self, frame: Frame) -> Self:
        """For another batch of the same table."""
        times = local_times(frame, {name: draft.storage for name, draft in self.drafts.items()})
        drafts = {}
        for name, draft in self.drafts.items():
            array = times[name] if name in times else frame.column(name)
            if frame.untyped and name not in times:
                array = take_type(name, without_unused(array), draft.array.type)
            drafts[name] = draft.on(array)
        return dataclasses.replace(self, drafts=drafts)

    def encode(self, keys: NDArray[np.integer], threads: int) -> Coded:
        """`keys` give each row its own random numbers."""
        states = np.empty((len(self.free), len(keys)), np.uint16)
        breaches = []
        if self.rules:
            logic = _core.Logic(self.columns, self.links_json)
            broken = logic.test_rules(self._cells(logic, slice(None)))
            breaches = [np.flatnonzero(broken == i) for i in range(len(self.rules))]
        for rows, deduced, mask_of, masks in self._deduced(threads):
            states[:, rows] = deduced[: len(self.free)]
            maps.deduce(self.geography, states[:, rows])
            for i, variable in enumerate(self.free):
                if variable.name in self.fillers:
                    unused = np.flatnonzero(states[i, rows] == variable.states) + rows.start
                    states[i, unused] = _draw(self.fillers[variable.name], uniform(keys[unused], i))
                elif isinstance(variable, Joint) and len(mask_of):
                    self._place_masked(i, states[i, rows], mask_of[i], masks, keys[rows])
        return Coded(states, self._leans(len(keys)), breaches)

    def _leans(self, rows: int) -> NDArray[np.float32] | None:
        real = [i for i, variable in enumerate(self.free) if variable.column.units]
        leans = np.zeros((len(self.free), rows), np.float32) if real else None
        for i in real:
            leans[i] = self.drafts[self.free[i].name].encoded.leans  # type: ignore[index]
        return leans

    def _place_masked(
        self,
        column: int,
        states: States,
        mask_of: Indices,
        masks: Floats,
        keys: NDArray[np.integer],
    ) -> None:
        joint = self.free[column]
        assert isinstance(joint, Joint)
        order = np.argsort(mask_of, kind="stable")
        starts, firsts = np.unique(mask_of[order], return_index=True)
        for start, rows in zip(starts, np.split(order, firsts[1:]), strict=True):
            mask = masks[start : start + joint.states]
            if start < 0:
                continue
            if self.masks and (place := self.masks[column].get(mask.tobytes())) is not None:
                states[rows] = joint.states + place
            else:
                states[rows] = _draw(
                    np.exp(mask, dtype=float) * joint.rows, uniform(keys[rows], column)
                )

    def _deduced(self, threads: int) -> Iterator[tuple[slice, States, Indices, Floats]]:
        """Part by part: the rows, their states, and their masks. Links may settle free cells."""
        drafts = list(self.drafts.values())
        count = len(drafts[0].array)
        map_columns(lambda draft: draft.encoded, drafts, count, threads)
        # Rows that break a rule are counted elsewhere, and guesses are not to be learnt from.
        exact = [dataclasses.replace(link, typical=None) for link in self.links]
        columns = self.columns
        logic = _core.Logic(columns, to_json(exact, [column.name for column in columns]))
        own = [self.drafts.get(variable.name) for variable in self.free]
        for first in range(0, count, DEDUCED_AT_ONCE):
            rows = slice(first, first + DEDUCED_AT_ONCE)
            given = [draft.encoded.states[rows] for draft in own if draft is not None]
            if len(given) == len(own) and all(cells.max() < _core.UNKNOWN for cells in given):
                yield rows, np.array(given), np.zeros((0, 0), np.int64), np.zeros(0)
                continue
            states, _, mask_of, masks = logic.deduce(self._cells(logic, rows), True)
            yield rows, states, mask_of, masks

    def _cells(self, logic: _core.Logic, rows: slice) -> Cells:
        variables = [*self.free, *self.derived]
        count = len(range(len(next(iter(self.drafts.values())).array))[rows])
        states = np.full((len(variables), count), _core.UNKNOWN, np.uint16)
        numbers = np.full((len(logic.tracked), count), np.nan)
        slots = {column: slot for slot, column in enumerate(logic.tracked)}
        for i, variable in enumerate(variables):
            if (draft := self.drafts.get(variable.name)) is None:
                continue
            states[i] = draft.encoded.states[rows]
            if i in slots and draft.encoded.numbers is not None:
                numbers[slots[i]] = draft.encoded.numbers[rows]
            if variable.name in self.findings.skips:
                states[i] = np.minimum(states[i], variable.states)
        return Cells(states, np.zeros(states.shape, np.float32), numbers)


def _bounds(linking: Linking) -> Iterator[str]:
    yield from (f"{lower} is never above {upper}" for lower, upper in linking.orders)
    for column, by, label, top in linking.ceilings:
        variable = linking.drafts[by].variable
        assert isinstance(variable, Labels)
        yield f"{column} is never above {top:g} where {by} is {variable.labels[label]}"


def _atlas(linking: Linking, blocks: Blocks, declared: Declarations) -> Atlas:
    if declared.zones is not None:
        require_finite(blocks.variables.values(), "A map of zones")
    elif not declared.find_links or any(v.column.units for v in blocks.variables.values()):
        return Atlas()
    drafts = {name: linking.drafts[name] for name in linking.own}
    holders = {name: name for name in drafts if name not in blocks.links}
    holders |= {n: link.inner for n, link in blocks.links.items() if link.inner and link.neutral}
    return find_atlas(drafts, holders, declared.zones)


def _draw(shares: Floats, uniforms: Floats) -> Indices:
    cumulative = shares.cumsum()
    return np.searchsorted(cumulative, uniforms * cumulative[-1], side="right")


def _open_shares(draft: Draft, link: Link) -> Floats:
    """Of the states that a lookup leaves to its inner column."""
    size = draft.variable.states
    shares = sum_by(draft.states + 1, draft.study.weights, size + 1)[1:] + 1e-9
    return np.where(np.isin(np.arange(size), link.labels), 0, shares)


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
