"""The queries that the checks put to a model, with Arrow tables in and out."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats
from .._base.errors import DataWarning
from .._columns.labels import Labels
from .._frames.frame import Frame, build
from .._model.fitted import Fitted
from .._queries.drawing import Simulation
from .._queries.prediction import Prediction


class Model(NamedTuple):
    """A label that it never saw counts as unknown."""

    fitted: Fitted
    threads: int

    def sample(self, rows: int, seed: int) -> pa.Table:
        return build(self._simulation(seed).sample(rows, {}), "pyarrow")

    def sample_given(self, table: pa.Table, seed: int) -> pa.Table:
        with _quietly():
            return self._simulation(seed).sample_by_row(Frame.of(table), None).native

    def impute(self, table: pa.Table, seed: int) -> pa.Table:
        with _quietly():
            return self._simulation(seed).impute(Frame.of(table), None, 1, None)[0].native

    def probabilities(self, table: pa.Table, target: Labels) -> Floats:
        """Rows x labels, given that the question was not skipped."""
        with _quietly():
            answer = self._prediction().probabilities(Frame.of(table), target.name)
        stated = np.column_stack(answer.columns[: len(target.labels)]).astype(float)
        return stated / np.maximum(stated.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    def mean_and_quantiles(self, table: pa.Table, target: str, levels: Sequence[float]) -> pa.Table:
        with _quietly():
            return self._prediction().predict(Frame.of(table), [target], levels)

    def _simulation(self, seed: int) -> Simulation:
        return Simulation(self.fitted, seed, True, self.threads)

    def _prediction(self) -> Prediction:
        return Prediction(self.fitted, True, self.threads)


def _quietly() -> AbstractContextManager[object]:
    """The test table's warnings are given once, when it is first read."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)
