"""`od_matrix`: the expected trips between zones, in classes by other columns.

Each origin's destinations are predicted, and the matrix is then scaled to the model's own trip
ends and trip lengths, which it knows more precisely.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base.arrays import Floats
from .._base.checks import Names, names_of
from .._base.errors import InputError, require_columns
from .._columns.labels import Labels
from .._columns.roles import roles_of
from .._columns.variable import require_finite
from .._io.omx import write_omx
from .._io.writing import FilePath
from .._model.fitted import Fitted
from .od_classes import FEWEST_TRIPS, Classes, Given, Matrix

type By = Names | Mapping[str, Iterable[Any] | None] | None

TRIPS = "trips"
MOST_MATRICES = 1000
ORIGINS_AT_ONCE = 256
SWEEPS = 12


class Matrices:
    def __init__(self, fitted: Fitted, by: By, threads: int) -> None:
        require_finite(fitted.free, "od_matrix")
        roles = roles_of(fitted[name] for name in fitted.index)
        if roles.origin is None or roles.destination is None:
            raise InputError(
                "od_matrix needs an origin and a destination, and the model has no such pair of "
                'columns. Give them their roles in the schema, as in Categorical(role="origin").'
            )
        self.fitted, self.threads = fitted, threads
        origin, destination = fitted[roles.origin], fitted[roles.destination]
        assert isinstance(origin, Labels)
        assert isinstance(destination, Labels)
        self.ends = origin, destination
        classes = by if isinstance(by, Mapping) else dict.fromkeys(names_of(by))
        require_columns(classes, fitted.index, "by")
        if clash := {origin.name, destination.name, TRIPS}.intersection(classes):
            raise InputError(f"by: {clash.pop()!r} is already a column of the result.")
        self.axes = [Classes(fitted, name, labels) for name, labels in classes.items()]
        if (count := math.prod(len(axis.labels) for axis in self.axes)) > MOST_MATRICES:
            raise InputError(
                f"by: that makes {count:,} matrices, and the limit is {MOST_MATRICES:,}."
            )

    def __iter__(self) -> Iterator[tuple[tuple[int, ...], Matrix]]:
        """Each class on every axis, and its origins x destinations."""
        nothing = np.zeros([end.states for end in self.ends], np.float32)
        for classes in itertools.product(*(range(len(axis.labels)) for axis in self.axes)):
            givens = [Given(self.fitted, {}, 1)]
            pairs = zip(self.axes, classes, strict=True)
            for axis, place in sorted(pairs, key=lambda pair: not pair[0].bands):
                givens = axis.narrowed(givens, place, self.threads)
            yield classes, sum(map(self._matrix, givens), nothing)

    def _matrix(self, given: Given) -> Matrix:
        origin, destination = self.ends
        matrix = np.zeros((origin.states, destination.states), np.float32)
        columns = [self.fitted.index[end.name] for end in self.ends]
        starts, ends = (
            given.probabilities(column, self.threads)[0, : end.states]
            for column, end in zip(columns, self.ends, strict=True)
        )
        used = np.flatnonzero(starts > FEWEST_TRIPS)
        for rows in np.array_split(used, 1 + len(used) // ORIGINS_AT_ONCE):
            chances = given.probabilities(
                columns[1], self.threads, len(rows), **{origin.name: rows}
            )
            matrix[rows] = starts[rows, None] * chances[:, : destination.states]
        bands, lengths = self._bands(given, columns)
        for _ in range(SWEEPS):
            if bands is not None:
                held = np.sum(
                    [
                        np.bincount(own, trips, len(lengths) + 1)
                        for own, trips in zip(bands, matrix, strict=True)
                    ],
                    axis=0,
                )
                matrix *= np.append(_ratio(lengths * held[:-1].sum(), held[:-1]), np.float32(1))[
                    bands
                ]
            matrix *= _ratio(ends, matrix.sum(axis=0, dtype=float))
            matrix *= _ratio(starts, matrix.sum(axis=1, dtype=float))[:, None]
        return matrix * np.float32(given.share * self.fitted.notes.total_weight)

    def _bands(self, given: Given, columns: list[int]) -> tuple[NDArray[np.uint8] | None, Floats]:
        """The band of each cell, or one past the last, and the share of trips in each band."""
        geography = self.fitted.model.geography
        for separation in geography.separations:
            start, end = (geography.columns[i] for i in (separation.start, separation.end))
            if [start.column, end.column] == columns:
                lengths = given.probabilities(separation.column, self.threads)[0].astype(float)
                rows = (
                    geography.states_of(separation, np.full_like(end.places, place), end.places)
                    for place in start.places
                )
                return np.array([row.clip(max=len(lengths)) for row in rows], np.uint8), lengths
        return None, np.zeros(0)

    def table(self) -> pa.Table:
        """A row for each class and pair of zones that has trips."""
        origin, destination = self.ends
        parts = []
        for classes, matrix in self:
            starts, ends = np.nonzero(matrix > FEWEST_TRIPS * 1e-3 * self.fitted.notes.total_weight)
            columns = {origin.name: origin.values.take(starts)}
            columns[destination.name] = destination.values.take(ends)
            for axis, place in zip(self.axes, classes, strict=True):
                columns[axis.name] = axis.values.take(np.full(len(starts), place))
            parts.append(pa.table(columns | {TRIPS: matrix[starts, ends].astype(float)}))
        return pa.concat_tables(parts)

    def write_omx(self, path: FilePath) -> None:
        """Rows and columns are the same zones. A label for "does not apply" is no zone."""
        ids = list(dict.fromkeys(label for end in self.ends for label in end.labels[: end.ranked]))
        if all(each.isdecimal() for each in ids):
            ids.sort(key=int)
        place = {each: i for i, each in enumerate(ids)}
        origin, destination = self.ends
        cells = np.ix_(*([place[label] for label in end.labels[: end.ranked]] for end in self.ends))

        def squares() -> Iterator[tuple[str, Matrix]]:
            for classes, matrix in self:
                square = np.zeros((len(ids), len(ids)), np.float32)
                square[cells] = matrix[: origin.ranked, : destination.ranked]
                labels = [axis.labels[i] for axis, i in zip(self.axes, classes, strict=True)]
                yield "_".join(labels) or TRIPS, square

        write_omx(path, ids, squares())


def _ratio(wanted: np.ndarray, held: np.ndarray) -> Matrix:
    ratio = wanted / np.maximum(held, 1e-30)
    return np.where(held > 0, ratio, 1).astype(np.float32)
