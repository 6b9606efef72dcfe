"""A table's inputs, from which features are computed a block at a time."""

import copy
from typing import Self

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError
from .._core import choice as core
from .cases import Cases, LongCases
from .design import Design
from .inputs import read_inputs
from .zone_tables import PAIR, Tables


class Reading:
    def __init__(
        self, design: Design, structure: core.Structure, cases: Cases, tables: Tables
    ) -> None:
        self.design, self.cases, self.tables, self._structure = design, cases, tables, structure
        self.width = len(design.features)
        own = {name: labels for name, labels in design.inputs.items() if name not in tables}
        zoned = design.identified if design.declared.origin else []
        known_as = dict.fromkeys(zoned, "one of the zones")
        self.columns = dict(zip(own, read_inputs(own, cases.rows, known_as), strict=True))
        self._of_cases = {
            name: cases.of_cases(self.columns[name], f"The trait's column {name!r}")
            for name, alternative in design.slots
            if alternative is None and name in own
        }
        self._factors: dict[int, float] = {}

    def scaled(self, place: int, factor: float) -> Self:
        """With one slot multiplied."""
        other = copy.copy(self)
        other._factors = {place: factor}
        return other

    def features(self, block: slice) -> Floats:
        features, case, fault = self._structure.features(
            self.inputs(block), block.stop - block.start
        )
        if case >= 0:
            raise InputError(self._explain(block.start + case, fault))
        return features

    def slopes(self, block: slice, place: int) -> Floats:
        """The derivatives of the features with respect to the logarithm of a slot."""
        return self._structure.feature_slopes(self.inputs(block), block.stop - block.start, place)

    def inputs(self, block: slice) -> list[Floats]:
        """For each slot, its values for some choices, or its whole table."""
        grid = self.cases.grid(block) if isinstance(self.cases, LongCases) else np.empty(0, int)

        def read(name: str, k: int | None) -> Floats:
            if k is None:
                return self.tables[name] if name in self.tables else self._of_cases[name][block]
            values = 1.0 if name == self.design.outcome.name else self.columns[name][grid[k]]
            return np.where(grid[k] < 0, np.nan, values)

        inputs = [read(*slot) for slot in self.design.slots]
        for place, factor in self._factors.items():
            inputs[place] = inputs[place] * factor
        return inputs

    def _explain(self, case: int, fault: int) -> str:
        design, noun = self.design, self.cases.noun
        if fault == core.NOTHING_AVAILABLE:
            where = self.cases.name(case)
            return f"No alternative is available on {where}. Correct or drop that {noun}."
        formula, _, k, _ = design.features[fault]
        where, cells = self.cases.name(case, k), self._cells(case, k, formula.columns)
        remedy = f"fill it, or drop the {noun}"
        if fault in design.terms:
            remedy = f"fill it, drop the {noun}, or make that alternative unavailable there"
        guard = f"Correct that {noun}, or guard the formula, as in log(1 + x) or x / max(y, 1)."
        if k is not None and (tables := [name for name in cells if name in self.tables]):
            where += f" for the zone {design.outcome.labels[k]}"
            guard += f" available='{tables[0]} > 0' leaves such zones out."
        for name in (name for name, value in cells.items() if np.isnan(value)):
            if name in self.tables:
                remedy = f"fill it, or give available='known({name})'"
            return (
                f"Column {name!r} is empty on {where}, and {formula} needs it: {remedy}. "
                "An infinite number counts as empty."
            )
        values = " and ".join(f"{name} is {value:g}" for name, value in cells.items()) or "it is"
        if formula is design.declared.budget:
            return f"{formula} is negative or infinite on {where}, where {values}."
        return f"{formula} has no finite value on {where}, where {values}. {guard}"

    def _cells(self, case: int, k: int | None, names: list[str]) -> dict[str, float]:
        design, inputs = self.design, self.inputs(slice(case, case + 1))

        def cell(name: str) -> float:
            values = inputs[design.place(name, k)]
            if design.scopes.get(name) != PAIR:
                return float(values[k if name in self.tables else 0])
            origin = cell(str(design.declared.origin))
            return (
                origin
                if np.isnan(origin)
                else float(values[int(origin) * design.outcome.states + (k or 0)])
            )

        origin = [design.declared.origin] if PAIR in map(design.scopes.get, names) else []
        return {name: cell(name) for name in filter(None, [*origin, *names])}
