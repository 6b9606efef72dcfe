"""The queries that compute: `predict`, `predict_proba` and `transform`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._base.checks import number_between
from .._base.errors import InputError, require_columns
from .._columns.filling import labels_or_empty
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import Ordinal
from .._columns.variable import Cells
from .._frames.frame import Frame, NativeFrame, Values
from .._model.fitted import Fitted
from .._model.notes import SKIPPED
from .given import encode, naming_contradictions

# Bounds the memory for probabilities that are only summarised.
PROBABILITIES_AT_ONCE = 2**23


def quantile_levels(quantiles: float | Iterable[float] | None) -> list[float]:
    listed = [] if quantiles is None else np.ravel(np.array(quantiles, object)).tolist()
    return sorted({number_between(level, "a quantile", 0, 1) for level in listed})


class Prediction(NamedTuple):
    fitted: Fitted
    lenient: bool
    threads: int

    def probabilities(self, frame: Frame, target: str) -> NativeFrame:
        if not isinstance(target, str):
            raise InputError(f"predict_proba takes the name of one column, not {target!r}.")
        cells = self._encode(frame, [target])
        if (outcomes := self.fitted[target].outcome_names) is None:
            raise InputError(
                f"Column {target!r} is numeric, and has no labels to give probabilities for. "
                "Use predict(..., quantiles=[...]), or make it Ordinal."
            )
        if self.fitted.skips(target):
            outcomes = [*outcomes, SKIPPED]
        with naming_contradictions(self.fitted, frame.first):
            return frame.beside_matrix(self._probabilities(cells, target), outcomes)

    def predict(self, frame: Frame, targets: list[str], levels: Sequence[float]) -> NativeFrame:
        if not targets:
            raise InputError("predict needs the name of at least one column.")
        cells = self._encode(frame, targets)
        columns: dict[str, Values] = {}
        for name in targets:
            variable = self.fitted[name]
            if isinstance(variable, Numbers):
                answers = self._numbers(variable, cells, levels, frame.first)
            else:
                assert isinstance(variable, Labels)
                answers = self._labels(variable, cells, levels, frame.first)
            names = [name, *(f"{name}_q{level:g}" for level in levels)]
            columns.update(zip(names, answers, strict=False))
        if levels and len(columns) == len(targets):
            raise InputError("quantiles need a numeric or Ordinal target, and these are labels.")
        return frame.beside(columns)

    def transform(self, frame: Frame) -> NativeFrame:
        cells = self._encode(frame, [])
        with naming_contradictions(self.fitted, frame.first):
            activations = self.fitted.queries.activations(cells, self.lenient, self.threads)
        return frame.beside_matrix(activations, [f"h{j}" for j in range(activations.shape[1])])

    def _encode(self, frame: Frame, targets: list[str]) -> Cells:
        require_columns(targets, self.fitted.index, "target")
        return encode(
            self.fitted, frame, lenient=self.lenient, threads=self.threads, ignore=targets
        )

    def _probabilities(self, cells: Cells, name: str) -> np.ndarray:
        column = self.fitted.index[name]
        return self.fitted.queries.probabilities(cells, self.lenient, column, self.threads)

    def _numbers(
        self, variable: Numbers, cells: Cells, levels: Sequence[float], offset: int
    ) -> Iterator[Values]:
        column = self.fitted.index[variable.name]
        with naming_contradictions(self.fitted, offset):
            summary = self.fitted.queries.summarise(
                cells, self.lenient, column, levels, self.threads
            )
        means, *quantiles = np.ascontiguousarray(summary.T)
        yield variable.means(means)
        yield from map(variable.values, quantiles)

    def _labels(
        self, variable: Labels, cells: Cells, levels: Sequence[float], offset: int
    ) -> Iterator[Values]:
        levels = levels if isinstance(variable.kind, Ordinal) else []
        rows, size = cells.states.shape[1], PROBABILITIES_AT_ONCE // variable.states
        states = np.empty((1 + len(levels), rows), np.uint16)
        for first in range(0, rows, size):
            chunk = slice(first, first + size)
            with naming_contradictions(self.fitted, offset + first):
                probabilities = self._probabilities(cells.rows(chunk), variable.name)
            answers = probabilities[:, : variable.states]
            states[0, chunk] = answers.argmax(axis=1)
            for i, level in enumerate(levels, 1):
                states[i, chunk] = variable.quantile(answers, level)
            if self.fitted.skips(variable.name):
                states[:, chunk][:, probabilities[:, -1] > 0.5] = variable.states
        for each in states:
            yield (
                labels_or_empty(variable, each)
                if self.fitted.skips(variable.name)
                else variable.decode(each)
            )
