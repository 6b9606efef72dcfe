"""Turns tied columns and skipped questions into hidden joint columns, and lookups in those."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence

import numpy as np

from .._base.arrays import Indices
from .._columns.joint import Joint, inner_of
from .._columns.labels import Labels
from .._columns.links import EQUAL, INNER, Link
from .._columns.numbers import Numbers
from .._columns.types import Real
from .._columns.variable import Variable
from . import lookups
from .draft import Draft
from .links import Linking
from .skips import MOST_ANSWERS, find_series, find_skips
from .ties import (
    MOST_LABELS,
    MOST_STATES,
    UNKNOWN,
    Member,
    Tying,
    combined,
    fixed_by_two,
    member_of,
    reporting,
)


class Blocks:
    """Takes over from `linking`, and ends with all variables and links of a model."""

    def __init__(
        self, linking: Linking, *, skips: bool, ties: bool, ruled: Collection[str]
    ) -> None:
        self.drafts, self.links, self.orders = linking.drafts, dict(linking.links), linking.orders
        self.ruled = ruled
        usable = [name for name in linking.own if not self.drafts[name].variable.column.units]
        free = [name for name in usable if name not in self.links]
        self.skips = find_skips(self.drafts, usable, free) if skips else []
        self.ties: list[str] = []  # as they are described
        self.tying = self._tie([name for name in free if ties and name not in linking.unlinked])
        self.variables: dict[str, Variable] = {
            name: draft.variable for name, draft in self.drafts.items()
        }
        for block in self.tying.blocks:
            if len(block) > 1 or block[0].skipped is not None or block[0].equal is not None:
                self._add(block)
        self._give_stand_ins()

    def _tie(self, names: list[str]) -> Tying:
        drafts = self.drafts
        inputs = {name for link in self.links.values() for name in link.inputs}
        numbers = [drafts[name] for name in names if isinstance(drafts[name].variable, Numbers)]
        members = {name: member_of(drafts[name], numbers) for name in names}
        for name, member in list(members.items()):
            copied = member.equal is not None and members[member.equal.name].equal is not None
            if copied or name in inputs:
                members[name] = member = dataclasses.replace(member, equal=None)
            if self._is_source(name):
                members[name] = dataclasses.replace(member, is_source=True)
                if not member.listed.all():
                    del members[name]
        for name in [gate for skip in self.skips for gate in skip.gates if gate not in self.links]:
            members[name] = dataclasses.replace(member_of(drafts[name], []).whole(), is_source=True)
        for skip in self.skips:
            draft, own = drafts[skip.column], members.get(skip.column)
            is_gate = any(
                skip.column in other.gates and other.reason.startswith("where ")
                for other in self.skips
            )
            listed = np.full(draft.variable.states, is_gate and skip.column not in inputs)
            members[skip.column] = Member(
                draft, listed, skip.rows, own.equal if own and not is_gate else None
            )
        tying = Tying(members, next(iter(drafts.values())).study.groups)
        for skip in self.skips:
            joined = [skip.column, *(gate for gate in skip.gates if gate in members)]
            if not tying.join_if_compact(*(tying.members[name] for name in joined)):
                for name in joined[1:]:
                    tying.members[name] = self._coarse(tying.members[name])
                tying.join(joined)
        untouched = [
            n for n in names if n in members and members[n].skipped is None and not members[n].equal
        ]
        self._join_triples(tying, untouched, inputs)
        if names:
            tying.find()
        self._join_series(tying, untouched)
        return tying

    def _coarse(self, gate: Member) -> Member:
        """Of a gate's many states, those that skip the same questions most often stay unlisted."""
        states, size = gate.draft.states + 1, len(gate.listed)
        if size <= MOST_LABELS or gate.skipped is not None or self._is_source(gate.name):
            return gate
        rows = np.bincount(states, minlength=size + 1)[1:]
        closed = [
            np.bincount(states, ~skip.rows, size + 1)[1:] < MOST_ANSWERS * rows
            for skip in self.skips
            if gate.name in skip.gates
        ]
        kinds = np.unique(closed, axis=1, return_inverse=True)[1].ravel()
        return dataclasses.replace(gate, listed=kinds != np.bincount(kinds).argmax())

    def _join_series(self, tying: Tying, names: list[str]) -> None:
        """Later legs that are marked by a label such as "N/A", however few rows have them."""
        labels = [
            self.drafts[name] for name in names if isinstance(self.drafts[name].variable, Labels)
        ]
        for series in find_series(labels, _last_label):
            members = []
            for draft, none in series:
                member = tying.members[draft.name]
                is_alone = len(tying.block_of[draft.name]) == 1 and not member.is_source
                members.append(member.by_state(none) if is_alone else member)
            for pair in itertools.pairwise(m for m in members if m.draft.variable.states > 1):
                tying.join_if_compact(*pair)

    def _is_source(self, name: str) -> bool:
        return any(
            link.kind == "fixed_by" and link.parts == (name,) for link in self.links.values()
        )

    def _join_triples(self, tying: Tying, names: list[str], inputs: Collection[str]) -> None:
        def whole(draft: Draft) -> Draft | None:
            if not isinstance(draft.kind, Real):
                return draft if draft.variable.states <= MOST_STATES else None
            if tying.members[draft.name].listed.all():
                return draft
            return (
                None
                if draft.name in inputs
                else lookups.with_own_values(draft, min(MOST_STATES, len(draft.states) // 10))
            )

        drafts = [d for name in names if (d := whole(self.drafts[name])) and d.variable.states > 1]
        for triple in fixed_by_two(drafts):
            members = [
                Member(draft, np.ones(draft.variable.states, bool), is_source=True)
                for draft in triple
            ]
            is_new = any(not tying.members[draft.name].listed.all() for draft in triple)
            if (is_new or not _pairwise_tied(members)) and tying.join_if_compact(*members):
                self.drafts.update({draft.name: draft for draft in triple})

    def _add(self, block: Sequence[Member]) -> None:
        entries, rows, doubts = _list_combinations(block, self.tying.groups)
        name = "(" + " & ".join(member.name for member in block) + ")"
        members = [(member.draft.variable, own) for member, own in zip(block, entries, strict=True)]
        self.variables[name] = Joint(name, members, rows)
        for member, own, doubt in zip(block, entries, doubts, strict=True):
            link = Link(
                member.name, "fixed_by", (name,), soft=True, labels=tuple(own.tolist()), doubt=doubt
            )
            if (own == INNER).any() or member.name in self.links:
                link = dataclasses.replace(link, inner=self._add_inner(member))
            if member.equal is not None and (own == EQUAL).any():
                link = dataclasses.replace(link, equal=member.equal.name)
                equal = (member.entries == EQUAL).sum()
                self.ties.append(f"{member.name} equals {member.equal.name} on {equal:,} rows")
            if member.skipped is not None:
                link = dataclasses.replace(
                    link, unanswered=float((member.entries[~member.skipped] == UNKNOWN).mean())
                )
            self._look_up_through(link)
            self.links[member.name] = link
        if sum(member.skipped is None for member in block) > 1:
            self.ties.append(
                f"{', '.join(m.name for m in block)} are tied, in {len(rows):,} combinations"
            )

    def _add_inner(self, member: Member) -> str:
        name = f"(value of {member.name})"
        self.variables[name] = inner_of(member.draft.variable, name)
        if member.skipped is not None:
            # Other links hold among the answers, whether or not those are shown.
            links = (link.renamed(member.name, name) for link in self.links.values())
            self.links = {link.column: link for link in links}
        return name

    def _look_up_through(self, link: Link) -> None:
        """What a tied column fixes is looked up in the joint column too, so that it can mask it."""
        for other in list(self.links.values()):
            if other.kind == "fixed_by" and other.parts == (link.column,) and link.inner is None:
                labels = tuple(np.array(other.labels)[list(link.labels)].tolist())
                doubt = max(link.doubt, other.doubt)
                self.links[other.column] = dataclasses.replace(
                    other, parts=link.parts, labels=labels, soft=True, doubt=doubt
                )

    def _give_stand_ins(self) -> None:
        """Only a free column whose value nothing else reads can hold one."""
        readers: dict[str, list[Link]] = {}
        for link in self.links.values():
            for name in link.inputs:
                readers.setdefault(name, []).append(link)
        for name, link in self.links.items():
            if link.inner is not None:
                neutral = link.inner not in self.links and len(readers[link.inner]) == 1
                self.links[name] = dataclasses.replace(link, neutral=neutral)
            elif link.typical is not None:
                base = link.parts[0]
                alike = all(
                    other.typical is not None and other.parts[0] == base for other in readers[base]
                )
                if base in self.links or base in self.ruled or not alike:
                    self.links[name] = dataclasses.replace(link, typical=None)


def _last_label(draft: Draft, last: Draft) -> int:
    """The column's state for the commonest label of the last in its series."""
    assert isinstance(draft.variable, Labels)
    assert isinstance(last.variable, Labels)
    label = last.variable.labels[np.bincount(last.states[last.states >= 0]).argmax()]
    return draft.variable.labels.index(label) if label in draft.variable.labels else -2


def _pairwise_tied(members: Sequence[Member]) -> bool:
    """Whether some pairs of values never occur. The search for pairs then finds the tie itself."""
    *pair, third = members
    sizes = [member.classes.max() + 1 for member in members]
    return any(
        combined([member.classes, third.classes]).max() + 1 < size * sizes[-1]
        for member, size in zip(pair, sizes, strict=False)
    )


def _list_combinations(
    block: Sequence[Member], groups: Indices
) -> tuple[Indices, Indices, list[float]]:
    """Members x the combinations that several groups have, their rows, and each member's doubt.

    An entry that none of those has gets a combination of its own.
    """
    entries = np.array([member.entries for member in block])
    joint = combined(member.classes for member in block)
    known = np.flatnonzero(joint >= 0)
    _, first, rows = np.unique(joint[known], return_index=True, return_counts=True)
    seen, shared = entries[:, known[first]], reporting(joint, groups)[joint[known[first]]]
    listed, counts = seen[:, shared > 1], rows[shared > 1]
    for i, member in enumerate(block):
        for entry in np.setdiff1d(_all_entries(member), listed[i]):
            if entry not in listed[i]:
                listed = np.column_stack([listed, _example(entries, i, entry, listed, counts)])
                counts = np.append(counts, 1)
    # Without its own group, such a combination would not be listed.
    doubts = []
    for i in range(len(block)):
        rest = np.unique(
            np.delete(np.hstack([seen, listed]), i, axis=0).T, axis=0, return_inverse=True
        )[1].ravel()
        departs = (shared <= 2) & np.isin(rest[: len(rows)], rest[: len(rows)][shared > 2])
        doubts.append(float((rows[departs].sum() + 0.1) / (len(known) + 1)))
    order = np.lexsort(listed[::-1])
    return listed[:, order], counts[order], doubts


def _all_entries(member: Member) -> Indices:
    """With those that only the witnesses of a large table have."""
    states = np.unique(member.draft.encoded.states)
    states = states[states < len(member.listed)]
    return np.union1d(member.entries[member.entries != UNKNOWN], states[member.listed[states]])


def _example(
    entries: Indices, member: int, entry: int, listed: Indices, counts: Indices
) -> Indices:
    """The fullest row that has the entry, completed from the nearest listed combination."""
    rows = entries[:, entries[member] == entry]
    example = (
        rows[:, (rows == UNKNOWN).sum(axis=0).argmin()].copy()
        if rows.size
        else np.full(len(entries), UNKNOWN)
    )
    example[member] = entry
    if listed.size:
        nearest = listed[
            :, ((listed == example[:, None]).sum(axis=0) + counts / (counts.sum() + 1)).argmax()
        ]
    else:
        nearest = np.array([own[(own != UNKNOWN).argmax()] for own in entries])
    return np.where(example == UNKNOWN, nearest, example)
