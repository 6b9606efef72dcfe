"""What a fitted choice model says about each choice in a table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats
from .._base.errors import InputError, warn
from .._columns.filling import in_fitted_form, merge
from .._frames.frame import Frame, NativeFrame, Values
from .._frames.keys import Hashes
from .blocks import Blocks
from .cases import Cases
from .fitted import FittedChoice
from .inputs import Rows, read_numbers
from .observations import Observations
from .outcomes import is_available, read_amounts, require_available
from .reading import Reading


class Noise(NamedTuple):
    """What decides each choice's draw."""

    seed: int
    keys: Hashes
    groups: Hashes

    @classmethod
    def of(cls, cases: Cases, seed: int, key: str | None, group: str | None) -> "Noise":
        keys = cases.keys(key)
        return cls(seed, keys, cases.groups(group, keys))

    def where(self, kept: np.ndarray) -> "Noise":
        return Noise(self.seed, self.keys[kept], self.groups[kept])


class Queries(NamedTuple):
    fitted: FittedChoice
    threads: int

    def probabilities(self, frame: Frame) -> NativeFrame:
        cases, matrix = self._each(self.fitted.engine.probabilities, frame)
        return cases.beside_rows({"probability": matrix}, self.fitted.alternatives)

    def predict(self, frame: Frame) -> NativeFrame:
        def likeliest(parameters: Floats, features: Floats) -> np.ndarray:
            return self.fitted.engine.probabilities(parameters, features).argmax(axis=1)

        cases, chosen = self._each(likeliest, frame)
        return frame.beside({self.fitted.design.declared.choice: cases.choice_column(chosen)})

    def logsum(self, frame: Frame) -> NativeFrame:
        cases, logsums = self._each(
            lambda at, rows: self.fitted.engine.logsums(at, rows, -1), frame
        )
        return cases.beside_cases(logsums, ["logsum"])

    def transform(self, frame: Frame) -> NativeFrame:
        declared = self.fitted.design.declared
        if not declared.units:
            raise InputError("This model has no latent units. Add hidden= or attitudes=.")
        cases, matrix = self._each(self.fitted.engine.activations, frame)
        names = [*declared.attitudes, *(f"h{j}" for j in range(declared.hidden))]
        return cases.beside_cases(matrix, names)

    def log_loss(self, frame: Frame, weights: Floats) -> float:
        reading, weights = self.fitted.read_weighted(frame, weights)
        design, blocks = reading.design, Blocks(len(weights), self.threads)
        chosen = reading.cases.chosen()

        def of_block(block: slice) -> Floats:
            features, own = reading.features(block), chosen[block]
            logs = self.fitted.engine.log_probabilities(self.fitted.parameters, features)
            return np.column_stack(
                [logs[np.arange(len(own)), own], is_available(design, features, own)]
            )

        logs, available = blocks.stack(of_block, self.fitted.work).T
        require_available(design, reading.cases, chosen, available > 0)
        return -float(np.average(logs, weights=weights))

    def sample(self, frame: Frame, seed: int, key: str | None, group: str | None) -> Frame:
        """Draws the choice where it is absent or empty, and keeps every other cell."""
        design, rows = self.fitted.design, Rows(frame)
        cases, labels = design.cases(rows), design.flags or design.outcome
        noise = Noise.of(cases, seed, key, group)
        if labels.name not in frame:
            return frame.with_columns({labels.name: self._choices(cases, noise)})
        array = frame.column(labels.name)
        empty = labels.empty_cells(array)
        _warn_of_none(empty, repr(labels.name))
        noise = noise.where(cases.of_cases(empty, f"Whether {labels.name!r} is empty"))
        drawn = self._choices(design.cases(rows.where(empty)), noise)
        given = Values(array, frame.storage(labels.name, array))
        if frame.untyped:
            given = in_fitted_form(labels, array)
        return frame.with_columns({labels.name: merge(given, empty, drawn, np.flatnonzero(empty))})

    def _choices(self, cases: Cases, noise: Noise) -> Values:
        return cases.choice_column(self.draw(self.fitted.read(cases), noise)[:, 0])

    def draw(self, reading: Reading, noise: Noise) -> Floats:
        """For each choice the position of an alternative, or with a budget the amounts."""

        def of_block(block: slice) -> Floats:
            own = noise.seed, noise.keys[block], noise.groups[block]
            return self.fitted.engine.draws(self.fitted.parameters, reading.features(block), *own)

        return Blocks(reading.cases.count, self.threads).stack(of_block, reading.width)

    def _each(
        self, answer: Callable[[Floats, Floats], np.ndarray], frame: Frame
    ) -> tuple[Cases, np.ndarray]:
        reading = self.fitted.read(self.fitted.design.cases(Rows(frame)))

        def of_block(block: slice) -> np.ndarray:
            return answer(self.fitted.parameters, reading.features(block))

        return reading.cases, Blocks(reading.cases.count, self.threads).stack(
            of_block, self.fitted.work
        )


class AmountQueries(Queries):
    """Of a model with a budget."""

    def predict(self, frame: Frame) -> NativeFrame:
        return frame.beside_matrix(
            self._each(self.fitted.engine.demands, frame)[1], self.fitted.alternatives
        )

    def log_loss(self, frame: Frame, weights: Floats) -> float:
        reading, weights = self.fitted.read_weighted(frame, weights)
        features = Blocks(len(weights), self.threads).stack(reading.features)
        amounts = read_amounts(reading.design, reading.cases, features)
        unused = np.zeros(len(weights), np.int32)
        observed = Observations(
            self.fitted.engine, weights, self.threads, features, unused, amounts
        )
        return -observed.likelihood(self.fitted.parameters)[0] / float(weights.sum())

    def sample(self, frame: Frame, seed: int, key: str | None, group: str | None) -> Frame:
        """Draws all the amounts of the rows that have none."""
        design, rows, goods = self.fitted.design, Rows(frame), self.fitted.alternatives
        absent = np.full(frame.rows, np.nan)
        amounts = np.column_stack([read_numbers(n, rows) if n in frame else absent for n in goods])
        unknown = np.isnan(amounts)
        empty = np.logical_and.reduce(unknown, axis=1)
        inside = [name != design.declared.outside for name in goods]
        if (partial := unknown[:, inside].any(axis=1) & ~empty).any():
            raise InputError(
                f"{rows.name(int(partial.argmax())).capitalize()} has some amounts, but not all. "
                "They are drawn together, so drop their columns, or give 0 for none."
            )
        _warn_of_none(empty, "amounts")
        noise = Noise.of(design.cases(rows), seed, key, None).where(empty)
        amounts[empty] = self.draw(self.fitted.read(design.cases(rows.where(empty))), noise)
        columns = (Values(pa.array(own, from_pandas=True)) for own in amounts.T)
        return frame.with_columns(dict(zip(goods, columns, strict=True)))


def _warn_of_none(empty: np.ndarray, outcome: str) -> None:
    if len(empty) and not empty.any():
        warn(f"Every row has its {outcome}, so none was drawn. Drop that from the table first.")
