"""What a fitted choice model says about each row of a table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, warn
from .._columns.filling import in_fitted_form, merge
from .._frames.frame import Frame, NativeFrame, Values
from .._frames.keys import read_keys
from .blocks import Blocks
from .fitted import FittedChoice
from .inputs import Rows
from .observations import Observations, read_choices


class Queries(NamedTuple):
    fitted: FittedChoice
    threads: int

    def probabilities(self, frame: Frame) -> NativeFrame:
        matrix = self._each_row(self.fitted.structure.probabilities, frame)
        return frame.beside_matrix(matrix, self.fitted.alternatives)

    def predict(self, frame: Frame) -> NativeFrame:
        outcome = self.fitted.design.outcome
        likeliest = self._each_row(self.fitted.structure.probabilities, frame).argmax(axis=1)
        return frame.beside({outcome.name: outcome.decode(likeliest.astype(np.uint16))})

    def transform(self, frame: Frame) -> NativeFrame:
        declared = self.fitted.design.declared
        if not declared.units:
            raise InputError("This model has no latent units. Add hidden= or attitudes=.")
        names = [*declared.attitudes, *(f"h{j}" for j in range(declared.hidden))]
        return frame.beside_matrix(self._each_row(self.fitted.structure.activations, frame), names)

    def log_loss(self, frame: Frame, weights: Floats) -> float:
        rows, weights = Rows(frame).where(weights > 0), weights[weights > 0]
        blocks = Blocks(len(weights), self.threads)
        features = blocks.stack(self.fitted.read(rows).features)
        chosen = read_choices(self.fitted.design, rows, features)
        structure, no_answers = self.fitted.structure, np.empty(0)
        observed = Observations(structure, features, chosen, no_answers, weights, blocks)
        return -observed.choice_likelihood(self.fitted.parameters) / float(weights.sum())

    def sample(self, frame: Frame, key: str | None, seed: int) -> Frame:
        """Draws the choice where it is absent or empty, and keeps every other cell."""
        outcome = self.fitted.design.outcome
        keys = row_keys(frame, key)
        if outcome.name not in frame.names:
            drawn = outcome.decode(self.draw(Rows(frame), keys, seed))
            return frame.with_columns({outcome.name: drawn})
        array = frame.column(outcome.name)
        empty = outcome.empty_cells(array)
        if frame.rows and not empty.any():
            warn(f"Every row has its {outcome.name!r}, so none was drawn. Drop that column first.")
        drawn = outcome.decode(self.draw(Rows(frame).where(empty), keys[empty], seed))
        given = Values(array, frame.storage(outcome.name, array))
        if frame.untyped:
            given = in_fitted_form(outcome, array)
        return frame.with_columns({outcome.name: merge(given, empty, drawn, np.flatnonzero(empty))})

    def draw(self, rows: Rows, keys: np.ndarray, seed: int) -> np.ndarray:
        fitted, reading = self.fitted, self.fitted.read(rows)

        def of_block(block: slice) -> np.ndarray:
            features = reading.features(block)
            return fitted.structure.draws(fitted.parameters, features, seed, keys[block])

        return (
            Blocks(len(keys), self.threads).stack(of_block, reading.width)[:, 0].astype(np.uint16)
        )

    def _each_row(self, answer: Callable[[Floats, Floats], Floats], frame: Frame) -> Floats:
        reading, parameters = self.fitted.read(Rows(frame)), self.fitted.parameters
        blocks = Blocks(frame.rows, self.threads)
        return blocks.stack(
            lambda block: answer(parameters, reading.features(block)), reading.width
        )


def row_keys(frame: Frame, key: str | None) -> np.ndarray:
    keys = read_keys(frame, key)
    return np.arange(frame.rows, dtype=np.uint64) if keys is None else keys
