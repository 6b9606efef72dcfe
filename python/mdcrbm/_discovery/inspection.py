"""Looks at a table's columns together, and settles the type of each and which is the group."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.threads import map_columns
from .._columns import names as patterns
from .._columns.schema import Schema
from .._columns.types import Categorical, Count, Cyclic, Ignore, Ordinal, Real
from .._frames.arrow import Storage, is_supported, plain
from .._frames.frame import Frame
from .._frames.timestamps import find_times, local_times
from .._io.text_columns import without_unused
from .free_text import free_answers
from .guessing import guess_whole, is_open, labels, plain_guess
from .profile import Guess, Profile
from .remarks import warn_of_doubts
from .respondents import Respondents, is_named_as_id
from .times import UNITS, follows_clock
from .types import give_type
from .weights import spare_weights
from .zones import disguised_zones, shared_labels

DECLARED = "is declared"
OTHER = "(other)"


class Inspection(NamedTuple):
    arrays: dict[str, pa.Array]  # with text files' cells as numbers and dates, and no free answer
    dated: dict[str, Storage]  # of the columns whose arrays were put on the local clock
    guesses: dict[str, Guess]
    group: str | None


def possible_groups(names: Iterable[str], declared: Schema) -> list[str]:
    """Of columns that are not to be modelled, those that may still tell respondents apart."""
    return [
        name
        for name in names
        if _is_group(name, declared) or patterns.RESPONDENT.search(patterns.words_of(name))
    ]


def _is_group(name: str, declared: Schema) -> bool:
    return getattr(declared.get(name), "role", None) == "group"


def inspect(
    frame: Frame,
    names: list[str],
    declared: Schema,
    *,
    weight: str | None,
    group: str | None,
    threads: int,
) -> Inspection:
    """`frame` has the named columns, the weight, and the group or the possible groups."""
    dated = find_times(frame, [n for n in names if isinstance(declared.get(n, Real()), Real)])
    times = local_times(frame, dated)
    group = group or next((name for name in frame.names if _is_group(name, declared)), None)

    def read(name: str) -> tuple[pa.Array, Profile | None]:
        array = times[name] if name in times else frame.column(name)
        if frame.untyped and name not in times:
            array = give_type(without_unused(array))
        return array, Profile(name, array) if is_supported(array.type) else None

    found = dict(zip(frame.names, map_columns(read, frame.names, frame.rows, threads), strict=True))
    arrays = {name: found[name][0] for name in names}
    profiles = {name: profile for name, (_, profile) in found.items() if profile}
    inspector = _Inspector(profiles, names, declared, threads)
    inspector.run(profiles.get(weight or ""), profiles.get(group or ""))
    guesses = {}
    for name, array in arrays.items():
        if name not in profiles:
            guesses[name] = Guess(Ignore(), f"holds values of type {array.type}")
            continue
        kind, _ = guesses[name] = inspector.guesses[profiles[name]]
        if isinstance(kind, Categorical) and kind.other is not None and profiles[name].is_text:
            arrays[name] = inspector.without_answers(profiles[name], array, kind.other)
    warn_of_doubts({column: inspector.guesses[column].kind for column in inspector.free})
    return Inspection(arrays, dated, guesses, group or inspector.group)


class _Inspector:
    """Each step takes some of the columns that are still open."""

    def __init__(
        self, profiles: dict[str, Profile], names: list[str], declared: Schema, threads: int
    ) -> None:
        self.all = [column for column in profiles.values() if column.size]
        self.chosen = [profiles[name] for name in names if name in profiles]
        self.free = [c for c in self.chosen if c.name not in declared or c.size == 0]
        self.guesses = {
            c: Guess(declared[c.name], DECLARED) for c in self.chosen if c not in self.free
        }
        self.threads = threads
        self.group: str | None = None

    @property
    def open(self) -> list[Profile]:
        return [column for column in self.free if column not in self.guesses]

    def run(self, weight: Profile | None, group: Profile | None) -> None:
        self._settle_plain()
        numbers = [c for c in self.free if c.size and self._may_weigh(c)]
        self._leave_out(spare_weights(numbers, weight))
        self._settle_respondents(weight, group)
        self._settle_labels()
        self._settle_whole_numbers()
        self._share_labels()

    def _may_weigh(self, column: Profile) -> bool:
        guess = self.guesses.get(column)
        return is_open(column) if guess is None else type(guess.kind) is Real and not column.is_text

    def _leave_out(self, reasons: dict[Profile, str]) -> None:
        self.guesses |= {column: Guess(Ignore(), reason) for column, reason in reasons.items()}

    def _settle_plain(self) -> None:
        columns = [c for c in self.open if not (c.size and is_named_as_id(c) and c.is_plain)]
        rows = len(columns[0].cells) if columns else 0
        guesses = map_columns(plain_guess, columns, rows, self.threads)
        self.guesses |= {c: guess for c, guess in zip(columns, guesses, strict=True) if guess}

    def _settle_respondents(self, weight: Profile | None, group: Profile | None) -> None:
        columns = [column for column in self.all if column is not weight]
        beside = [c for c in columns if c not in self.chosen and c is not group]
        self.respondents = respondents = Respondents(columns, self.open + beside, group)
        objections = {c: reason for c in self.open if (reason := respondents.objection(c))}
        self._leave_out(objections)
        counters = respondents.counters([*objections, *filter(None, [group])], self.open)
        self._leave_out(dict.fromkeys(counters, "counts within an id, and is a part of it"))
        if group is None and (found := respondents.group):
            self.group = found.name
            if found in objections:
                self._leave_out({found: f"{objections[found]}, and is used as the group"})

    def _settle_labels(self) -> None:
        for column in self.open:
            if is_open(column):
                continue
            self.guesses[column] = labels(column, "holds labels")
            if not column.is_text or not (answers := self._answers(column)).any():
                continue
            listed = column.size - np.count_nonzero(answers)
            if listed <= 1 or 2 * column.counts[answers].sum() > column.filled:
                self._leave_out({column: "holds free text"})
            else:
                reason = f"holds labels, and {answers.sum():,} free answer(s) taken as {OTHER!r}"
                self.guesses[column] = Guess(Categorical(other=OTHER), reason)

    def _answers(self, column: Profile) -> np.ndarray:
        return free_answers(column, self.respondents.holders(column))

    def without_answers(self, column: Profile, array: pa.Array, other: str) -> pa.Array:
        text = plain(array)
        written = np.append(self._answers(column), False)[column.cells]
        merged = pc.if_else(written, pa.scalar(other, text.type), text)
        return merged.dictionary_encode().cast(array.type) if text is not array else merged

    def _settle_whole_numbers(self) -> None:
        numbered = self.open
        for column in numbered:
            self.guesses[column] = guess_whole(column, self.respondents.holders(column))
        unnamed = [
            column
            for column in self.free
            if self.guesses[column].kind in (Real(), Count())
            and not column.is_named(patterns.MAGNITUDE)
        ]
        zones = disguised_zones([c for c in unnamed if c in numbered], self._labelled, self.all)
        self.guesses |= {column: labels(column, reason) for column, reason in zones.items()}
        for other, (kind, _) in list(self.guesses.items()):
            if isinstance(kind, Cyclic) and kind.period in UNITS and not kind.written:
                for column in unnamed:
                    if column not in zones and follows_clock(column, other, kind.period):
                        reason = f"stays near the clock time {other.name!r}"
                        self.guesses[column] = Guess(Cyclic(kind.period), reason)

    @property
    def _labelled(self) -> list[Profile]:
        kinds = {column: self.guesses[column].kind for column in self.chosen}
        return [
            c for c, k in kinds.items() if isinstance(k, Categorical) and not isinstance(k, Ordinal)
        ]

    def _share_labels(self) -> None:
        roots = shared_labels(self._labelled, self.free.__contains__)
        for column in self.free:
            kind, reason = self.guesses[column]
            if column.name in roots and isinstance(kind, Categorical):
                kind = dataclasses.replace(kind, same_labels_as=roots[column.name])
                self.guesses[column] = Guess(kind, reason)
