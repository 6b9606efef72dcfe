"""The pass that turns every row into a record of compact codes, and deals those into shards."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Indices
from .._base.errors import InputError
from .._base.threads import thread_count
from .._columns.rules import describe
from .._columns.variable import States
from .._discovery.table_codec import Coded, Coding
from .._frames.frame import Frame
from .._frames.keys import Hashes, group_keys, scramble, uniform
from .._frames.roles import relative, weighted_rows
from .._io.workers import Dealt, Records
from .dataset import Census, totals
from .settings import (
    FEWEST_VALIDATION_GROUPS,
    MOST_VALIDATION_ROWS,
    Recipe,
)

WEIGHT_STEP = 2.0**-20  # sums of its multiples are exact, and so the same in any order


def records_of(coded: Coded, weights: Floats, held: NDArray[np.bool_], rows: Indices) -> Records:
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


class Tally(NamedTuple):
    """What a batch adds to the knowledge of the whole table."""

    census: Census
    breaches: list[tuple[int, int]]  # for each rule, the number of rows and the first
    sample: Records | None = None
    groups: Hashes | None = None  # of the sample
    held: Records | None = None


def tally(
    coding: Coding, coded: Coded, positions: Indices, weights: Floats, groups: NDArray[np.integer]
) -> Tally:
    contents = weights.view(np.uint64) + scramble(groups) + scramble(positions, 1)
    for states in coded.states:
        contents = contents * np.uint64(0x100000001B3) + states
    census = Census(
        len(weights),
        totals(coding.free, coded.states, np.ones(len(weights))),
        totals(coding.free, coded.states, np.rint(weights / WEIGHT_STEP) * WEIGHT_STEP),
        int(scramble(contents).sum()),
    )
    return Tally(census, [(len(r), int(positions[r[0]]) if len(r) else 0) for r in coded.breaches])


class Plan(NamedTuple):
    recipe: Recipe
    seed: int
    validation: float
    lanes: int
    shards: int  # of the whole table, as a multiple of the lanes
    stored: int  # the first of them, which are all that the rounds can reach
    rounds: int  # in an epoch


class Dealing(NamedTuple):
    """Which shard a row goes to, and whether it is held out for validation."""

    seed: int
    shards: int
    stored: int
    held_below: float  # a group is held if its random number is
    scored: float  # the share of the held rows that are scored

    @classmethod
    def of(cls, plan: Plan, groups: Hashes, rows: int) -> Self:
        """`groups` has the key of each row in an even sample of all `rows`."""
        draws = np.sort(uniform(groups, plan.seed))
        if len(np.unique(draws)) * plan.validation < FEWEST_VALIDATION_GROUPS:
            return cls(plan.seed, plan.shards, plan.stored, 0, 0)
        share = min(plan.validation, MOST_VALIDATION_ROWS / rows)
        below = np.nextafter(draws[int(share * len(draws))], 1)
        scored = MOST_VALIDATION_ROWS / (rows * (draws < below).mean())
        return cls(plan.seed, plan.shards, plan.stored, float(below), float(scored))


@dataclasses.dataclass(frozen=True)
class Encoder:
    coding: Coding
    weight: str | None
    group: str | None
    mean_weight: float
    share: float  # of the rows, for the sample
    dealing: Dealing | None
    threads: int | None

    def __call__(self, frame: Frame) -> tuple[Tally, Dealt]:
        frame, positions, weights = weighted_rows(frame, self.weight)
        weights = relative(weights, self.mean_weight)
        groups = group_keys(None if self.group is None else frame.column(self.group), positions)
        coded = self.coding.on(frame).encode(thread_count(self.threads))
        dealing = self.dealing or Dealing(0, 1, 0, 0, 0)
        held, ranks = uniform(groups, dealing.seed) < dealing.held_below, uniform(positions)
        sampled = np.flatnonzero(ranks < self.share)
        draws = uniform(scramble(positions, 1), dealing.seed)
        shard = (draws * dealing.shards).astype(np.int64)
        stored = np.flatnonzero(shard < dealing.stored)
        scored = np.flatnonzero(held & (draws < dealing.scored))
        result = tally(self.coding, coded, positions, weights, groups)._replace(
            sample=records_of(coded, weights, held, sampled),
            groups=groups[sampled],
            held=records_of(coded, weights, held, scored),
        )
        records = records_of(coded, weights, held, stored)
        return result, Dealt.of(records, shard[stored], dealing.stored)


class Gathering:
    """Adds up the tallies of all batches, in order."""

    def __init__(self, coding: Coding, on_rows: Callable[[int], object] = int) -> None:
        self.coding, self.on_rows = coding, on_rows
        nothing = [np.zeros(variable.states) for variable in coding.free]
        self.census = Census(0, nothing, nothing, 0)
        self.breaches = [(0, 0)] * len(coding.rules)
        self.sample: list[Records] = []
        self.groups: list[Hashes] = []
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
        if batch.sample is not None and batch.groups is not None and batch.held is not None:
            self.sample.append(batch.sample)
            self.groups.append(batch.groups)
            self.held.append(batch.held)

    def check_rules(self) -> None:
        for rule, (count, first) in zip(self.coding.rules, self.breaches, strict=True):
            if count:
                raise InputError(
                    f'{count:,} training row(s) break the rule "{describe(rule)}", the first '
                    f"being row {first + 1:,}. Correct them, or the rule."
                )
