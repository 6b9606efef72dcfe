"""How probabilities and shares move with the inputs, with intervals by the delta method."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, listing, nearest, warn
from .._frames.changes import arc, factor_of, scaled
from .._frames.frame import Frame, NativeFrame, table_of
from .blocks import Blocks
from .design import Reading
from .fitted import UNIDENTIFIED, FittedChoice, normal_quantile
from .inputs import Rows

# A point elasticity moves the features along their exact slopes by this much to either side.
STEP = 1e-5

# The features of a block of rows, before and after a change.
Sides = Callable[[slice], tuple[Floats, Floats]]


def sides_of(before: Reading, after: Reading) -> Sides:
    return lambda block: (before.features(block), after.features(block))


class Shares(NamedTuple):
    values: Floats
    gradients: Floats  # alternatives x parameters


class Effects(NamedTuple):
    fitted: FittedChoice
    threads: int

    def shares(self, sides: Sides, weights: Floats) -> list[Shares]:
        """Before and after."""

        def totals_of(features: Floats, weights: Floats) -> Floats:
            # Gradients scaled by the root of weight times probability need that root once more.
            masses = weights[:, None] * structure.probabilities(parameters, features)
            roots = structure.log_gradients(parameters, features, weights)
            roots = roots.reshape(*masses.shape, len(parameters)).transpose(1, 0, 2)
            masses = np.ascontiguousarray(masses.T)
            return np.hstack(
                [masses.sum(axis=1)[:, None], (np.sqrt(masses)[:, None] @ roots)[:, 0]]
            )

        def of_block(block: slice) -> Floats:
            return np.stack([totals_of(features, weights[block]) for features in sides(block)])

        structure, parameters = self.fitted.structure, self.fitted.parameters
        totals = self._blocks(len(weights)).sum(of_block, self._width) / weights.sum()
        return [Shares(side[:, 0], side[:, 1:]) for side in totals]

    def margins(self, gradients: Floats, level: float) -> Floats:
        """Half the width of the interval for each quantity with such a gradient."""
        flat = gradients.reshape(-1, gradients.shape[-1])
        variances = np.sum((flat @ self.fitted.covariance) * flat, axis=1)
        return normal_quantile(level) * np.sqrt(variances.clip(0)).reshape(gradients.shape[:-1])

    def elasticities(
        self, frame: Frame, columns: list[str], change: float | None, weights: Floats, level: float
    ) -> NativeFrame:
        rows, weights = Rows(frame).where(weights > 0), weights[weights > 0]
        outcome, count = self.fitted.design.outcome, len(self.fitted.alternatives)
        kinds, numbers = [], []
        for column in columns:
            sides, step = self._sides(rows, column, change)
            before, after = self.shares(sides, weights)
            with np.errstate(divide="ignore", invalid="ignore"):
                slopes = [side.gradients / side.values[:, None] for side in (before, after)]
            value = arc(before.values, after.values, step)
            margin = self.margins((slopes[1] - slopes[0]) / step, level)
            base = (before.values + after.values) / 2 if change is None else before.values
            numbers.append([base, value, value - margin, value + margin])
            own = {feature.alternative for feature in self.fitted.design.readers_of(column)}
            kinds += ["direct" if own & {k, None} else "cross" for k in range(count)]
        table: dict[str, Any] = {
            "column": np.repeat(columns, count),
            "alternative": outcome.decode(np.tile(np.arange(count, dtype=np.uint16), len(columns))),
            "kind": kinds,
        }
        table.update(zip(("share", "elasticity", "low", "high"), np.hstack(numbers), strict=True))
        return table_of(table, frame.kind)

    def row_elasticities(
        self, frame: Frame, column: str, change: float | None, level: float | None
    ) -> NativeFrame:
        sides, step = self._sides(Rows(frame), column, change)

        def of_block(block: slice) -> Floats:
            before, after = (self._log_probabilities(f, level is not None) for f in sides(block))
            with np.errstate(invalid="ignore"):
                values = (after[0] - before[0]) / step
                if level is None:
                    return values
                margins = self.margins((after[1] - before[1]) / step, level)
                return np.hstack([values, values - margins, values + margins])

        names = self.fitted.alternatives
        ends = (
            [] if level is None else [f"{name}_{end}" for end in ("low", "high") for name in names]
        )
        matrix = self._blocks(frame.rows).stack(of_block, self._width)
        return frame.beside_matrix(matrix, [*names, *ends])

    def check_changeable(self, columns: Iterable[str]) -> None:
        design = self.fitted.design
        for column in columns:
            if column not in design.inputs:
                hint = nearest(column, design.inputs)
                raise InputError(f"The model does not read a column {column!r}. {hint}")
            names = dict.fromkeys(str(feature.name) for feature in design.readers_of(column))
            if lost := [n for n in names if self.fitted.remarks.get(n) in UNIDENTIFIED]:
                warn(
                    f"{column!r} acts through {listing(lost)}, which the data do not identify. "
                    "Its effect and that effect's interval may be arbitrary."
                )

    def _sides(self, rows: Rows, column: str, change: float | None) -> tuple[Sides, float]:
        """Also returns the change in the column's logarithm."""
        self.check_changeable([column])
        if self.fitted.design.inputs[column] is not None:
            raise InputError(f"{column!r} holds labels, and has no elasticity. Use scenario().")
        base = self.fitted.read(rows)
        if change is not None:
            factor = factor_of(change)
            changed = scaled(rows.frame, column, base.columns[column], factor)
            after = self.fitted.read(Rows(changed, rows.positions))
            return sides_of(base, after), float(np.log(factor))

        def either_side(block: slice) -> tuple[Floats, Floats]:
            features, step = base.features(block), STEP * base.slopes(block, column)
            return features - step, features + step

        return either_side, 2 * STEP

    def _log_probabilities(self, features: Floats, with_gradients: bool) -> tuple[Floats, Floats]:
        structure, parameters = self.fitted.structure, self.fitted.parameters
        logs = structure.log_probabilities(parameters, features)
        if not with_gradients:
            return logs, np.empty(0)
        gradients = structure.log_gradients(parameters, features, None)
        return logs, gradients.reshape(*logs.shape, len(parameters))

    def _blocks(self, rows: int) -> Blocks:
        return Blocks(rows, self.threads)

    @property
    def _width(self) -> int:
        return len(self.fitted.alternatives) * len(self.fitted.parameters) + len(
            self.fitted.design.features
        )
