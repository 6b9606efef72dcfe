"""From a user's table to a dataset, in two passes: one fits the columns, and one encodes.

A small table is its own summary, and a single batch.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.errors import InputError, require_columns
from .._base.progress import progress_bar
from .._base.threads import thread_count
from .._columns.schema import Declarations
from .._columns.types import Categorical, Ignore
from .._discovery.draft import Study
from .._discovery.drafting import Sample
from .._discovery.table_codec import Coding
from .._frames.frame import arrow_frame
from .._frames.keys import group_keys, numbered
from .._frames.roles import relative, require_weight
from .._io.parts import Source
from .._io.workers import Workers
from . import rounds
from .dataset import Dataset
from .holdout import Holdout
from .settings import Settings
from .shards import Encoder, Gathering, Kept, tally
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
        small = source.rows <= STUDIED_ROWS
        shown = False if small else self.progress
        with progress_bar(
            shown, total=2 * source.rows, desc="reading twice", unit="row", unit_scale=True
        ) as bar:
            source = source if small else source.in_arrow(read + _roles(self.weight, self.group))
            return self._prepare(source, names, workers, bar.update)

    def _prepare(
        self, source: Source, names: list[str], workers: Workers, on_rows: Callable[[int], object]
    ) -> Prepared:
        threads, small = thread_count(self.threads), source.rows <= STUDIED_ROWS
        settings = self.settings or Settings(validation=0)
        read = [name for name in names if self.is_used(name)]
        labelled = [n for n, kind in self.declared.columns.items() if isinstance(kind, Categorical)]
        roles = _roles(self.weight, self.group)
        summariser = Summariser(read, roles, self.weight, labelled, self.threads)
        summary = summarise(source, summariser, workers, STUDIED_ROWS, on_rows)
        require_weight(self.weight, summary.size)
        table, positions, weights = summary.rows
        frame = arrow_frame(table, untyped=source.untyped)
        mean = float(summary.total_weight / summary.size)
        weights = relative(weights, mean)
        group = self.group
        # Where it can, a row of weight 0 leaves no trace, not even in the others' random numbers.
        keys = group_keys(frame, group, np.arange(frame.rows) if small else positions)
        holdout = Holdout.of(
            keys[summary.sampled], summary.size, settings.validation, settings.seed
        )

        # A sampled row stands for many, and a witness only for itself.
        studied = slice(None) if small else np.flatnonzero(summary.sampled | summary.extreme)
        standing = weights * np.where(summary.sampled, 1, summary.sampled.sum() / summary.size)
        study = Study(studied, standing[studied], numbered(keys[studied]))
        sample = Sample(frame, study, source.storage, summary.filled, summary.crowded)
        coding = Coding.fit(sample, names, self.declared, threads, settings.classic)

        gathering, course = Gathering(coding, on_rows), None
        if small:
            gathering.add(tally(coding, coding.encode(threads), positions, weights, keys))
        else:
            share = self._held_rows(len(coding.free)) / summary.size
            plan = None
            if share < 1 and self.settings is not None:
                plan = rounds.plan_rounds(settings, summary.size, len(coding.free), workers.lanes)
            encoder = Encoder(
                coding.without_rows(), self.weight, group, mean, share, holdout, plan, self.threads
            )
            jobs = source.jobs(encoder, coding.names + _roles(self.weight, group))
            shards = workers.deal(jobs, gathering.add, plan.stored if plan else 0, threads)
            course = plan and rounds.Course(plan, shards, np.concatenate(gathering.held))
        return Prepared(self._dataset(gathering, group, float(summary.total_weight)), course)

    @staticmethod
    def _held_rows(columns: int) -> int:
        return max(min(HELD_ROWS, HELD_CELLS // columns), STUDIED_ROWS)

    def _dataset(self, gathering: Gathering, group: str | None, total_weight: float) -> Dataset:
        gathering.check_rules()
        coding, kept = gathering.coding, Kept.joined(gathering.kept)
        return Dataset(
            schema=coding.schema,
            reasons=coding.reasons,
            variables=coding.free,
            derived=coding.derived,
            links=coding.links,
            links_json=coding.links_json,
            states=kept.states,
            leans=kept.leans,
            weights=kept.weights,
            groups=numbered(kept.groups),
            census=gathering.census,
            total_weight=total_weight,
            roles={"weight": self.weight, "group": group},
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


def _roles(weight: str | None, group: str | None) -> list[str]:
    return list(dict.fromkeys(name for name in (weight, group) if name is not None))
