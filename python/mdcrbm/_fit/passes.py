"""From a user's table to a dataset, in two passes: one fits the columns, and one encodes.

A small table is its own summary, and a single batch.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.errors import InputError, require_columns
from .._base.progress import progress_bar
from .._base.threads import thread_count
from .._columns.schema import Declarations
from .._columns.types import Categorical, Ignore
from .._columns.variable import States
from .._discovery.draft import Study
from .._discovery.drafting import Sample
from .._discovery.table_codec import Coding
from .._frames.frame import arrow_frame
from .._frames.keys import group_keys
from .._frames.roles import read_groups, relative, require_weight, weighted_rows
from .._io.parts import Source, concatenate
from .._io.workers import Workers
from . import rounds
from .dataset import Dataset
from .settings import Settings
from .shards import Dealing, Encoder, Gathering, cells_of, tally
from .summary import Summariser, summarise

STUDIED_ROWS = 200_000
HELD_ROWS = 1_000_000  # a larger table, or one of more cells, is trained in rounds
HELD_CELLS = 2**25


class Prepared(NamedTuple):
    data: Dataset
    course: rounds.Course | None  # if the dataset is only a sample


@dataclasses.dataclass(frozen=True)
class Preparation:
    declared: Declarations
    columns: list[str] | None
    weight: str | None
    group: str | None
    threads: int | None
    settings: Settings | None = None  # without them, nothing is kept to train on
    progress: bool | None = None

    def is_used(self, name: str) -> bool:
        chosen = self.columns is None or name in self.columns
        ignored = isinstance(self.declared.columns.get(name), Ignore)
        return name == self.weight or (chosen and not ignored)

    def run(self, source: Source, workers: Workers) -> Prepared:
        names = self._candidate_names(source.names)
        if source.rows == 0:
            raise InputError("The table has no rows.")
        if not (read := [name for name in names if self.is_used(name)]):
            raise InputError("No column is left to model.")
        if source.rows <= STUDIED_ROWS:
            return Prepared(self._whole(source, names, workers), None)
        with progress_bar(
            self.progress, total=2 * source.rows, desc="reading twice", unit="row", unit_scale=True
        ) as bar:
            return self._in_batches(source.in_arrow(read + self._roles), names, workers, bar.update)

    @property
    def _roles(self) -> list[str]:
        return list(dict.fromkeys(name for name in (self.weight, self.group) if name is not None))

    def _fit(self, sample: Sample, names: list[str]) -> Coding:
        classic = self.settings is not None and self.settings.classic
        return Coding.fit(sample, names, self.declared, thread_count(self.threads), classic)

    def _whole(self, source: Source, names: list[str], workers: Workers) -> Dataset:
        if (frame := source.frame) is None:
            read = [name for name in names if self.is_used(name)] + self._roles
            jobs = source.jobs(operator.methodcaller("to_arrow", read), read)
            frame = arrow_frame(concatenate(list(workers.run(jobs))), untyped=source.untyped)
        frame, positions, weights = weighted_rows(frame, self.weight)
        require_weight(self.weight, frame.rows)
        total_weight, weights = float(weights.sum()), relative(weights, weights.mean())
        groups = np.arange(frame.rows) if self.group is None else read_groups(frame, self.group)
        coding = self._fit(
            Sample(frame, Study(slice(None), weights, groups), source.storage), names
        )
        coded = coding.encode(thread_count(self.threads))
        gathering = Gathering(coding)
        gathering.add(tally(coding, coded, positions, weights, groups))
        return self._dataset(gathering, coded.states, coded.leans, weights, groups, total_weight)

    def _in_batches(
        self, source: Source, names: list[str], workers: Workers, on_rows: Callable[[int], object]
    ) -> Prepared:
        read = [name for name in names if self.is_used(name)]
        labelled = [n for n, kind in self.declared.columns.items() if isinstance(kind, Categorical)]
        summariser = Summariser(read, self._roles, self.weight, labelled, 1, self.threads)
        summary = summarise(source, summariser, workers, STUDIED_ROWS, on_rows)
        require_weight(self.weight, summary.size)
        table, positions, weights = summary.rows
        frame = arrow_frame(table, untyped=source.untyped)
        mean = float(summary.total_weight / summary.size)
        keys = group_keys(None if self.group is None else frame.column(self.group), positions)

        # A sampled row stands for many, and a witness only for itself.
        studied = np.flatnonzero(summary.sampled | summary.extreme)
        weights = relative(weights, mean)
        weights *= np.where(summary.sampled, 1, summary.sampled.sum() / summary.size)
        study = Study(studied, weights[studied], _numbered(keys[studied]))
        sample = Sample(frame, study, source.storage, summary.filled, summary.crowded)
        coding = self._fit(sample, names).without_rows()

        held = max(min(HELD_ROWS, HELD_CELLS // len(coding.free)), STUDIED_ROWS)
        plan = None
        if summary.size > held and self.settings is not None:
            plan = rounds.plan_rounds(self.settings, summary.size, len(coding.free), workers.lanes)
        encoder = Encoder(
            coding,
            self.weight,
            self.group,
            mean,
            held / summary.size,
            plan and Dealing.of(plan, keys[summary.sampled], summary.size),
            self.threads,
        )
        gathering = Gathering(coding, on_rows)
        jobs = source.jobs(encoder, coding.names + self._roles)
        shards = workers.deal(
            jobs, gathering.add, plan.stored if plan else 0, thread_count(self.threads)
        )
        states, leans, weights = cells_of(np.concatenate(gathering.sample))
        groups = _numbered(np.concatenate(gathering.groups))
        data = self._dataset(gathering, states, leans, weights, groups, float(summary.total_weight))
        return Prepared(data, plan and rounds.Course(plan, shards, np.concatenate(gathering.held)))

    def _dataset(
        self,
        gathering: Gathering,
        states: States,
        leans: NDArray[np.float32] | None,
        weights: Floats,
        groups: Indices,
        total_weight: float,
    ) -> Dataset:
        gathering.check_rules()
        coding = gathering.coding
        return Dataset(
            schema=coding.schema,
            reasons=coding.reasons,
            variables=coding.free,
            derived=coding.derived,
            links=coding.links,
            links_json=coding.links_json,
            states=states,
            leans=leans,
            weights=weights,
            groups=groups,
            census=gathering.census,
            total_weight=total_weight,
            roles={"weight": self.weight, "group": self.group},
        )

    def _candidate_names(self, available: list[str]) -> list[str]:
        declared, columns, weight, group = self.declared, self.columns, self.weight, self.group
        require_columns(declared.columns, available, "schema")
        require_columns(declared.links, available, "links")
        require_columns(columns or [], available, "columns")
        for role, name in [("weight", weight), ("group", group)]:
            require_columns([] if name is None else [name], available, role)
        chosen = available if columns is None else columns
        names = [name for name in chosen if name not in (weight, group)]
        if untitled := [name for name in names if not isinstance(name, str)]:
            raise InputError(f"Column names must be text, and {untitled[0]!r} is not. Rename it.")
        if len(names) > _core.MAX_COLUMNS:
            raise InputError(
                f"The table has {len(names):,} columns, and the limit is {_core.MAX_COLUMNS:,}. "
                "Choose some with columns=."
            )
        return names


def _numbered(keys: NDArray[np.uint64]) -> Indices:
    return np.unique(keys, return_inverse=True)[1]
