"""How probabilities and shares move with the inputs, with intervals by the delta method."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, listing, nearest, warn
from .._core import choice as core
from .._frames.changes import arc, factor_of
from .._frames.frame import Frame, NativeFrame, table_of
from .blocks import Blocks
from .design import Slot
from .fitted import UNIDENTIFIED, FittedChoice, normal_quantile
from .inputs import Rows
from .reading import Reading

# A point elasticity moves the features along their exact slopes by this much to either side. A
# mean amount has a kink for each draw, which a longer step smooths.
STEP, STEP_OF_AMOUNTS = 1e-5, 1e-2
PARAMETER_STEP = 1e-4  # in standard errors

# The features of a block of choices, before and after a change.
type Sides = Callable[[slice], tuple[Floats, Floats]]
type Answer = Callable[[core.Engine, Floats], Floats]  # from an engine and parameters


def sides_of(before: Reading, after: Reading) -> Sides:
    return lambda block: (before.features(block), after.features(block))


class Shares(NamedTuple):
    values: Floats  # with a budget, the mean amounts
    gradients: Floats  # alternatives x parameters


class Effects(NamedTuple):
    fitted: FittedChoice
    threads: int

    def shares(self, sides: Sides, weights: Floats) -> list[Shares]:
        """Before and after."""

        def of_block(block: slice) -> Floats:
            return np.stack([self._totals(features, weights[block]) for features in sides(block)])

        totals = self._blocks(len(weights)).sum(of_block, self._width) / weights.sum()
        return [Shares(side[:, 0], side[:, 1:]) for side in totals]

    def _totals(self, features: Floats, weights: Floats) -> Floats:
        engine, parameters = self.fitted.engine, self.fitted.parameters
        if not self.fitted.design.declared.is_logit:
            return self._with_gradient(lambda own, at: weights @ own.demands(at, features))
        # Gradients scaled by the root of weight times probability need that root once more.
        masses = weights[:, None] * engine.probabilities(parameters, features)
        roots = engine.log_gradients(parameters, features, weights)
        roots = roots.reshape(*masses.shape, len(parameters)).transpose(1, 0, 2)
        masses = np.ascontiguousarray(masses.T)
        return np.hstack([masses.sum(axis=1)[:, None], (np.sqrt(masses)[:, None] @ roots)[:, 0]])

    def _with_gradient(self, answer: Answer) -> Floats:
        """An answer, and after it on a last axis its derivatives, by differences on few draws."""
        parameters, rough = self.fitted.parameters, self.fitted.rough_engine
        base = answer(rough, parameters)
        found = np.zeros((*base.shape, 1 + len(parameters)))
        found[..., 0] = answer(self.fitted.engine, parameters)
        steps = PARAMETER_STEP * np.sqrt(np.diag(self.fitted.covariance).clip(0))
        for i in np.flatnonzero(steps):
            moved = parameters.copy()
            moved[i] += steps[i]
            found[..., 1 + i] = (answer(rough, moved) - base) / steps[i]
        return found

    def surplus(self, sides: Sides, weights: Floats, cost: str, level: float) -> Floats:
        """The weighted sum of the logsums' changes over the utility of money, and its margin."""
        design = self.fitted.design
        place = design.coefficients.index(cost)
        money = list(design.tastes).index(cost) if cost in design.tastes else -1

        def of_block(block: slice) -> Floats:
            def gain(engine: core.Engine, at: Floats) -> Floats:
                change = engine.logsums(at, after, money) - engine.logsums(at, before, money)
                return weights[block] @ change / -at[place]

            before, after = sides(block)
            return self._with_gradient(gain)

        (found,) = self._blocks(len(weights)).sum(of_block, self._width)
        return np.append(found[0], self.margins(found[1:], level))

    def margins(self, gradients: Floats, level: float) -> Floats:
        """Half the width of the interval for each quantity with such a gradient."""
        flat = gradients.reshape(-1, gradients.shape[-1])
        variances = np.sum((flat @ self.fitted.covariance) * flat, axis=1)
        return normal_quantile(level) * np.sqrt(variances.clip(0)).reshape(gradients.shape[:-1])

    def elasticities(
        self, frame: Frame, columns: list[str], change: float | None, weights: Floats, level: float
    ) -> NativeFrame:
        design, count = self.fitted.design, len(self.fitted.alternatives)
        slots = [slot for column in columns for slot in self._slots(column)]
        reading, weights = self.fitted.read_weighted(frame, weights)
        kinds, numbers = [], []
        for slot in slots:
            sides, step = self._sides(reading, slot, change)
            before, after = self.shares(sides, weights)
            with np.errstate(divide="ignore", invalid="ignore"):
                slopes = [side.gradients / side.values[:, None] for side in (before, after)]
            value = arc(before.values, after.values, step)
            margin = self.margins((slopes[1] - slopes[0]) / step, level)
            base = (before.values + after.values) / 2 if change is None else before.values
            numbers.append([base, value, value - margin, value + margin])
            own = {feature.alternative for feature in design.readers_of(*slot)}
            kinds += ["direct" if own & {k, None} else "cross" for k in range(count)]
        table: dict[str, Any] = {
            "column": np.repeat(list(map(design.name_of, slots)), count),
            "alternative": design.outcome.decode(
                np.tile(np.arange(count, dtype=np.uint16), len(slots))
            ),
            "kind": kinds,
        }
        names = "amount" if design.declared.budget else "share", "elasticity", "low", "high"
        table.update(zip(names, np.hstack(numbers), strict=True))
        return table_of(table, frame.kind)

    def row_elasticities(
        self, frame: Frame, column: str, change: float | None, level: float | None
    ) -> NativeFrame:
        slots = self._slots(column)
        reading = self.fitted.read(self.fitted.design.cases(Rows(frame)))
        found = self._row_elasticities(reading, slots[0], change, level)
        # For a whole column of a long table, each row answers to its own cell.
        for slot in slots[1:]:
            k = slot.alternative
            found[..., k] = self._row_elasticities(reading, slot, change, level)[..., k]
        names, ends = self.fitted.alternatives, [] if level is None else ["low", "high"]
        matrices = dict(zip(["elasticity", *ends], found.transpose(1, 0, 2), strict=True))
        return reading.cases.beside_rows(
            matrices, [*names, *(f"{n}_{end}" for end in ends for n in names)]
        )

    def _row_elasticities(
        self, reading: Reading, slot: Slot, change: float | None, level: float | None
    ) -> Floats:
        """As choices x (the value, and any ends) x alternatives."""
        sides, step = self._sides(reading, slot, change)

        def of_block(block: slice) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                before, after = (
                    self._logs(features, level is not None) for features in sides(block)
                )
                values = (after[0] - before[0]) / step
                if level is None:
                    return values[:, None]
                margins = self.margins((after[1] - before[1]) / step, level)
                return np.stack([values, values - margins, values + margins], axis=1)

        return self._blocks(reading.cases.count).stack(of_block, self._width)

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

    def _slots(self, name: str) -> list[Slot]:
        """A long table's `fare` is each of `fare[bus]`, `fare[rail]` and so on."""
        design = self.fitted.design
        slots = [slot for slot in design.slots if name in (slot.column, design.name_of(slot))]
        self.check_changeable([column := slots[0].column if slots else name])
        if design.inputs[column] is not None:
            raise InputError(f"{column!r} holds labels, and has no elasticity. Use scenario().")
        return slots

    def _sides(self, base: Reading, slot: Slot, change: float | None) -> tuple[Sides, float]:
        """Also returns the change in the slot's logarithm."""
        place = base.design.place(*slot)
        if change is not None:
            factor = factor_of(change)
            return sides_of(base, base.scaled(place, factor)), float(np.log(factor))
        length = STEP_OF_AMOUNTS if base.design.declared.budget else STEP

        def either_side(block: slice) -> tuple[Floats, Floats]:
            features, step = base.features(block), length * base.slopes(block, place)
            return features - step, features + step

        return either_side, 2 * length

    def _logs(self, features: Floats, with_gradients: bool) -> tuple[Floats, Floats]:
        """Of the probabilities, or of the mean amounts."""
        engine, parameters = self.fitted.engine, self.fitted.parameters

        def answer(own: core.Engine, at: Floats) -> Floats:
            return np.log(own.demands(at, features))

        if self.fitted.design.declared.is_logit:
            logs = engine.log_probabilities(parameters, features)
            if not with_gradients:
                return logs, np.empty(0)
            return logs, engine.log_gradients(parameters, features, None).reshape(
                *logs.shape, len(parameters)
            )
        found = (
            self._with_gradient(answer) if with_gradients else answer(engine, parameters)[..., None]
        )
        return found[..., 0], found[..., 1:]

    def _blocks(self, rows: int) -> Blocks:
        return Blocks(rows, self.threads)

    @property
    def _width(self) -> int:
        return len(self.fitted.alternatives) * len(self.fitted.parameters) + self.fitted.work
