"""The pass that turns every row into a record of compact codes, and deals those into shards."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Flags, Floats, Indices
from .._base.errors import InputError, warn
from .._base.threads import thread_count
from .._columns.geography import as_taught
from .._columns.rules import Broken, describe
from .._columns.variable import States
from .._discovery.table_codec import Coded, Coding
from .._frames.frame import Frame
from .._frames.keys import Hashes, group_keys, scramble, uniform
from .._frames.roles import relative, weighted_rows
from .._io.workers import Dealt, Records
from .dataset import Census, totals
from .holdout import Holdout
from .settings import Recipe

WEIGHT_STEP = 2.0**-20  # sums of its multiples are exact, and so the same in any order


def records_of(coded: Coded, weights: Floats, held: Flags, rows: Indices) -> Records:
    columns = (len(coded.states),)
    fields = [("weight", "f4", ()), ("states", "u2", columns), ("held", "?", ())]
    records = np.zeros(len(rows), fields + [("leans", "f4", columns)] * (coded.leans is not None))
    records["weight"], records["held"] = weights[rows], held[rows]
    records["states"] = coded.states.take(rows, axis=1).T
    if coded.leans is not None:
        records["leans"] = coded.leans.take(rows, axis=1).T
    return records


def cells_of(records: Records) -> tuple[States, NDArray[np.float32] | None, Floats]:
    """States, leans and weights."""
    has_leans = "leans" in (records.dtype.names or ())
    leans = np.ascontiguousarray(records["leans"].T) if has_leans else None
    return np.ascontiguousarray(records["states"].T), leans, records["weight"].astype(float)


class Kept(NamedTuple):
    """The rows that stay in memory."""

    states: States
    leans: NDArray[np.float32] | None
    weights: Floats
    groups: Hashes

    def take(self, rows: Indices) -> "Kept":
        leans = None if self.leans is None else self.leans.take(rows, axis=1)
        return Kept(self.states.take(rows, axis=1), leans, self.weights[rows], self.groups[rows])

    @classmethod
    def joined(cls, parts: list["Kept"]) -> "Kept":
        if len(parts) == 1:
            return parts[0]
        states, leans, weights, groups = zip(*parts, strict=True)
        leaning = None if leans[0] is None else np.hstack(leans)
        return cls(np.hstack(states), leaning, np.hstack(weights), np.hstack(groups))


class Tally(NamedTuple):
    """What a batch adds to the knowledge of the whole table."""

    census: Census
    breaches: list[tuple[int, int]]  # for each rule, the number of rows and the first
    kept: Kept
    dropped: float  # the weight of the rows that break a rule
    held: Records | None = None


def without_broken(coded: Coded, *columns: Any) -> tuple[Any, ...]:
    """The cells and other columns of the rows that break no rule. The breaches stay listed."""
    if not any(map(len, coded.breaches)):
        return coded, *columns
    rows = np.delete(np.arange(coded.states.shape[1]), np.concatenate(coded.breaches))
    leans = None if coded.leans is None else coded.leans[:, rows]
    return coded._replace(states=coded.states[:, rows], leans=leans), *(c[rows] for c in columns)


def tally(
    coding: Coding, coded: Coded, positions: Indices, weights: Floats, groups: Hashes
) -> Tally:
    breaches = [(len(rows), int(positions[rows[0]]) if len(rows) else 0) for rows in coded.breaches]
    dropped = float(sum(weights[rows].sum() for rows in coded.breaches))
    coded, positions, weights, groups = without_broken(coded, positions, weights, groups)
    contents = weights.view(np.uint64) + scramble(groups) + scramble(positions, 1)
    for states in coded.states:
        contents = contents * np.uint64(0x100000001B3) + states
    census = Census(
        len(weights),
        totals(coding.free, coded.states, np.ones(len(weights))),
        totals(coding.free, coded.states, np.rint(weights / WEIGHT_STEP) * WEIGHT_STEP),
        int(scramble(contents).sum()),
    )
    return Tally(census, breaches, Kept(coded.states, coded.leans, weights, groups), dropped)


class Plan(NamedTuple):
    recipe: Recipe
    seed: int
    validation: float
    lanes: int
    shards: int  # of the whole table, as a multiple of the lanes
    stored: int  # the first of them, which are all that the rounds can reach
    rounds: int  # in an epoch


@dataclasses.dataclass(frozen=True)
class Encoder:
    coding: Coding
    weight: str | None
    group: str | None
    mean_weight: float
    share: float  # of the rows, for the sample
    holdout: Holdout
    plan: Plan | None
    threads: int | None

    def __call__(self, frame: Frame) -> tuple[Tally, Dealt]:
        frame, positions, weights = weighted_rows(frame, self.weight)
        weights = relative(weights, self.mean_weight)
        groups = group_keys(frame, self.group, positions)
        coded = self.coding.on(frame).encode(positions, thread_count(self.threads))
        result = tally(self.coding, coded, positions, weights, groups)
        coded, positions, weights, groups = without_broken(coded, positions, weights, groups)
        coded = coded._replace(states=as_taught(self.coding.geography, coded.states, positions))
        shards, stored = (self.plan.shards, self.plan.stored) if self.plan else (1, 0)
        held = self.holdout.holds(groups)
        draws = uniform(scramble(positions, 1), self.holdout.seed)
        shard = (draws * shards).astype(np.int64)
        dealt = np.flatnonzero(shard < stored)
        scored = np.flatnonzero(held & (draws < self.holdout.scored))
        result = result._replace(
            kept=result.kept.take(np.flatnonzero(uniform(positions) < self.share)),
            held=records_of(coded, weights, held, scored),
        )
        return result, Dealt.of(records_of(coded, weights, held, dealt), shard[dealt], stored)


class Gathering:
    """Adds up the tallies of all batches, in order."""

    def __init__(self, coding: Coding, on_rows: Callable[[int], object] = int) -> None:
        self.coding, self.on_rows = coding, on_rows
        nothing = [np.zeros(variable.states) for variable in coding.free]
        self.census = Census(0, nothing, nothing, 0)
        self.breaches = [(0, 0)] * len(coding.rules)
        self.dropped = 0.0
        self.kept: list[Kept] = []
        self.held: list[Records] = []

    def add(self, batch: Tally) -> None:
        old, new = self.census, batch.census
        self.on_rows(new.rows)
        self.census = Census(
            old.rows + new.rows,
            list(map(np.add, old.counts, new.counts)),
            list(map(np.add, old.totals, new.totals)),
            (old.checksum + new.checksum) % 2**64,
        )
        self.breaches = [
            (count + more, first if count else later)
            for (count, first), (more, later) in zip(self.breaches, batch.breaches, strict=True)
        ]
        self.dropped += batch.dropped
        self.kept.append(batch.kept)
        if batch.held is not None:
            self.held.append(batch.held)

    def check_rules(self, broken: Broken) -> None:
        for rule, (count, first) in zip(self.coding.rules, self.breaches, strict=True):
            found = (
                f'{count:,} training row(s) break the rule "{describe(rule)}", the first being '
                f"row {first + 1:,}."
            )
            if count and (broken == "error" or self.census.rows == 0):
                raise InputError(f'{found} Correct them or the rule, or pass broken="drop".')
            if count:
                warn(f"{found} They were dropped.")
