"""The queries of `RBM`, for tables that need not fit in memory."""

import itertools
import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from .._base.checks import Names, names_of, seed_of, whole_number
from .._base.errors import require_columns
from .._columns.filling import Form
from .._frames.keys import find_repeat, repeated_key
from .._io import parts
from .._io.opening import open_table
from .._io.parts import Job, Part, Source
from .._io.workers import Workers
from .answers import Batches
from .asking import Asking, Blank, Predicting, values_with_key
from .drawing import MOST_DRAWS, check_count, check_sample
from .given import Unseen, is_lenient
from .prediction import Prediction, quantile_levels

MOST_ROWS = 2**40 - 1  # further draws take the keys above
KEYS_IN_BUCKET = 2**22


class BatchQueries:
    """Each method takes what that of `RBM` does, or a Dask frame, and gives the same rows."""

    def __init__(self, asking: Asking, rows: int | None, client: Any) -> None:
        self._usual, self._fitted, self._client = asking, asking.fitted, client
        self._rows = None if rows is None else whole_number(rows, "rows", 1)

    def sample(
        self,
        n: int | None = None,
        *,
        given: object = None,
        key: str | None = None,
        weight: str | None = None,
        seed: int | None = None,
        unseen: Unseen = "error",
    ) -> Batches:
        """Draw `n` synthetic trips, or complete each row of the table `given`."""
        asking = self._asking(unseen, seed)
        check_sample(self._fitted, given, key, weight)

        def by_row(workers: Workers, for_file: bool) -> list[Job]:
            source, ready = self._open(given, asking, workers, for_file)
            check_count(n, source.rows)
            ready = self._agreed(source, ready, list(self._fitted.index), key, workers)
            return source.jobs(partial(ready.complete, key), *self._whole(source))

        if given is not None and not isinstance(given, Mapping):
            return Batches(by_row, given, self._client)
        rows, condition = whole_number(n, "n", 0, MOST_ROWS), dict(given or {})

        def free(workers: Workers, for_file: bool) -> list[Job]:
            batch = self._batch(len(self._fitted.index))
            count = math.ceil(rows / batch) or 1
            if workers.remote:  # equal parts, in a number that keeps every lane busy to the end
                count = min(workers.lanes * math.ceil(count / workers.lanes), rows or 1)
                batch = math.ceil(rows / count) or 1
            sizes = [min(batch, rows - start) for start in range(0, rows or 1, batch)]
            blanks: list[tuple[Part, int]] = [(Blank(size), size) for size in sizes]
            ready = asking._replace(kind="pyarrow") if for_file else asking
            work = partial(ready.sample, condition, weight, rows)
            return Source([], blanks).jobs(work, [], batch)

        return Batches(free, None, self._client)

    def impute(
        self,
        trips: object,
        *,
        columns: Names | None = None,
        draws: int = 1,
        key: str | None = None,
        seed: int | None = None,
        unseen: Unseen = "error",
    ) -> Batches:
        """Fill the empty cells with draws. Once that has run, the answer has `counts`."""
        asking, copies = self._asking(unseen, seed), whole_number(draws, "draws", 1, MOST_DRAWS)
        chosen = None if columns is None else names_of(columns)

        def plan(workers: Workers, for_file: bool) -> list[Job]:
            source, ready = self._open(trips, asking, workers, for_file)
            names = ready.simulation.columns_to_fill(source.names, chosen, copies)
            ready = self._agreed(source, ready, names, key, workers)
            works = [partial(ready.impute, names, copies, key, d) for d in range(copies)]
            return [job for work in works for job in source.jobs(work, *self._whole(source))]

        return Batches(plan, trips, self._client)

    def predict(
        self,
        trips: object,
        target: Names,
        *,
        quantiles: float | Iterable[float] | None = None,
        keep: Names | None = None,
        unseen: Unseen = "error",
    ) -> Batches:
        """Predict each target. `keep` copies columns, such as an id, in front of the answer."""
        query = partial(
            Prediction.predict, targets=names_of(target), levels=quantile_levels(quantiles)
        )
        return self._predict(trips, query, 0, keep, unseen)

    def predict_proba(
        self, trips: object, target: str, *, keep: Names | None = None, unseen: Unseen = "error"
    ) -> Batches:
        """The probability of each label of `target`. `keep` is as for `predict`."""
        known = isinstance(target, str) and target in self._fitted.index
        query = partial(Prediction.probabilities, target=target)
        return self._predict(
            trips, query, self._fitted[target].states if known else 0, keep, unseen
        )

    def transform(
        self, trips: object, *, keep: Names | None = None, unseen: Unseen = "error"
    ) -> Batches:
        """The probability that each latent unit is on. `keep` is as for `predict`."""
        width = self._fitted.notes.recipe["hidden"]
        return self._predict(trips, Prediction.transform, width, keep, unseen)

    def _predict(
        self, trips: object, query: Predicting, width: int, keep: Names | None, unseen: Unseen
    ) -> Batches:
        asking, kept = self._asking(unseen, 0), names_of(keep)

        def plan(workers: Workers, for_file: bool) -> list[Job]:
            source, ready = self._open(trips, asking, workers, for_file)
            require_columns(kept, source.names, "keep")
            work = partial(ready.predict, query, kept)
            return source.jobs(work, source.names, self._batch(len(source.names) + width))

        return Batches(plan, trips, self._client)

    def _asking(self, unseen: Unseen, seed: int | None) -> Asking:
        return self._usual._replace(lenient=is_lenient(unseen), seed=seed_of(seed))

    def _batch(self, columns: int) -> int:
        return self._rows or parts.batch_rows(columns)

    def _whole(self, source: Source) -> tuple[list[str], int]:
        """The columns to read, and the batch, for an answer that has all and the model's too."""
        return source.names, self._batch(len({*source.names, *self._fitted.index}))

    def _open(
        self, table: object, asking: Asking, workers: Workers, for_file: bool
    ) -> tuple[Source, Asking]:
        source = open_table(table, self._fitted.index.__contains__, workers, asking.threads)
        if for_file:
            return source.in_arrow(source.names), asking._replace(kind="pyarrow")
        return source, asking._replace(kind=source.kind or asking.kind)

    def _agreed(
        self,
        source: Source,
        asking: Asking,
        filled: list[str],
        key: str | None,
        workers: Workers,
    ) -> Asking:
        """A first pass settles the output's types, and checks cells and keys before any is made."""
        names, batch = self._whole(source)
        if len(source.parts) == 1 and source.rows <= batch:
            return asking
        require_columns([] if key is None else [key], names, "key")
        buckets = 0 if key is None else math.ceil(source.rows / KEYS_IN_BUCKET)
        forms: dict[str, Form] = {}

        def join(needed: dict[str, Form]) -> None:
            for name, form in needed.items():
                forms[name] = forms.get(name, form).join(form, self._fitted[name])

        jobs = source.jobs(partial(asking.survey, filled, key, buckets), names, batch)
        keys = workers.deal(jobs, join, buckets)
        for repeat in keys.visit((bucket, find_repeat) for bucket in range(buckets)):
            if repeat is not None and key is not None:
                search = source.jobs(partial(values_with_key, key, repeat), [key])
                raise repeated_key(key, next(itertools.chain.from_iterable(workers.run(search))))
        return asking._replace(forms=forms)
