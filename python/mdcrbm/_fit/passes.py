"""From a user's table to a dataset, in two passes: one fits the columns, and one encodes.

A small table is its own summary, and a single batch.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, get_args

import numpy as np

from .. import _core
from .._base.errors import InputError, require_columns
from .._base.progress import progress_bar
from .._base.threads import thread_count
from .._columns.rules import Broken
from .._columns.schema import Declarations
from .._columns.types import Categorical, Ignore
from .._discovery.draft import Study
from .._discovery.drafting import Sample
from .._discovery.inspection import inspect, possible_groups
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
    broken: Broken = "error"

    def __post_init__(self) -> None:
        if self.broken not in get_args(Broken):
            raise InputError(f'broken must be "error" or "drop", not {self.broken!r}.')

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
            source = source if small else source.in_arrow(read + self._beside(source.names))
            return self._prepare(source, names, workers, bar.update)

    def _beside(self, available: list[str]) -> list[str]:
        """The columns that are read but not modelled."""
        unused = [name for name in available if not self.is_used(name)]
        groups = [self.group] if self.group else possible_groups(unused, self.declared.columns)
        return _distinct(self.weight, *groups)

    def _prepare(
        self, source: Source, names: list[str], workers: Workers, on_rows: Callable[[int], object]
    ) -> Prepared:
        threads, small = thread_count(self.threads), source.rows <= STUDIED_ROWS
        settings = self.settings or Settings(validation=0)
        read = [name for name in names if self.is_used(name)]
        labelled = [n for n, kind in self.declared.columns.items() if isinstance(kind, Categorical)]
        summariser = Summariser(
            read, self._beside(source.names), self.weight, labelled, self.threads
        )
        summary = summarise(source, summariser, workers, STUDIED_ROWS, on_rows)
        require_weight(self.weight, summary.size)
        table, positions, weights = summary.rows
        frame = arrow_frame(table, untyped=source.untyped)
        mean = float(summary.total_weight / summary.size)
        weights = relative(weights, mean)
        inspection = inspect(
            frame,
            read,
            self.declared.columns,
            weight=self.weight,
            group=self.group,
            threads=threads,
        )
        group = inspection.group
        # Where it can, a row of weight 0 leaves no trace, not even in the others' random numbers.
        keys = group_keys(frame, group, np.arange(frame.rows) if small else positions)
        holdout = Holdout.of(
            keys[summary.sampled], summary.size, settings.validation, settings.seed
        )

        # A sampled row stands for many, and a witness only for itself.
        studied = slice(None) if small else np.flatnonzero(summary.sampled | summary.extreme)
        standing = weights * np.where(summary.sampled, 1, summary.sampled.sum() / summary.size)
        study = Study(studied, standing[studied], numbered(keys[studied]))
        sample = Sample(frame, inspection, study, source.storage, summary.filled, summary.crowded)
        coding = Coding.fit(sample, names, self.declared, threads, settings.classic)
        if settings.method == "pseudo":
            coding = coding.with_masks(threads)

        gathering, course = Gathering(coding, on_rows), None
        if small:
            coded = coding.encode(np.arange(frame.rows), threads)
            gathering.add(tally(coding, coded, positions, weights, keys))
        else:
            share = self._held_rows(len(coding.free)) / summary.size
            plan = None
            if share < 1 and self.settings is not None:
                plan = rounds.plan_rounds(settings, summary.size, len(coding.free), workers.lanes)
            encoder = Encoder(
                coding.without_rows(), self.weight, group, mean, share, holdout, plan, self.threads
            )
            jobs = source.jobs(encoder, _distinct(*coding.names, self.weight, group))
            shards = workers.deal(jobs, gathering.add, plan.stored if plan else 0, threads)
            course = plan and rounds.Course(plan, shards, np.concatenate(gathering.held))
        data = self._dataset(
            gathering, group, holdout, float(summary.total_weight) - mean * gathering.dropped
        )
        return Prepared(data, course)

    @staticmethod
    def _held_rows(columns: int) -> int:
        return max(min(HELD_ROWS, HELD_CELLS // columns), STUDIED_ROWS)

    def _dataset(
        self, gathering: Gathering, group: str | None, holdout: Holdout, total_weight: float
    ) -> Dataset:
        gathering.check_rules(self.broken)
        coding, kept = gathering.coding, Kept.joined(gathering.kept)
        schema = dict(coding.schema)
        if group is not None and isinstance(schema.get(group), Ignore):
            schema[group] = Ignore(role="group")
        return Dataset(
            schema=schema,
            coding=coding.without_rows(),
            states=kept.states,
            leans=kept.leans,
            weights=kept.weights,
            groups=numbered(kept.groups),
            held=holdout.holds(kept.groups),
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
        if len(names) > _core.MAX_COLUMNS:
            raise InputError(
                f"The table has {len(names):,} columns, and the limit is {_core.MAX_COLUMNS:,}. "
                "Choose some with columns=."
            )
        return names


def _distinct(*names: str | None) -> list[str]:
    return list(dict.fromkeys(name for name in names if name is not None))
