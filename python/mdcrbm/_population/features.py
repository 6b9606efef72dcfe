"""The slots of the board and the choices of the steps, as columns that an RBM can be trained on."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._columns.basis import Basis
from .._columns.joint import Hidden
from .._columns.numbers import FEW_STATES, Numbers
from .._columns.variable import Variable

MOST_CODES = 24
LARGEST_AREA = 8  # zones, of those that are cut no further


class Shape(NamedTuple):
    basis: Basis
    magnitudes: Floats  # of the first states, if those are in an order

    @property
    def states(self) -> int:
        return self.basis.states

    @classmethod
    def of_column(cls, variable: Variable) -> Self:
        centres = variable.codec.centres if isinstance(variable, Numbers) else np.zeros(0)
        basis = variable.basis(smooth=True)
        if FEW_STATES < len(centres) <= MOST_CODES:  # which may be codes that passed for numbers
            basis = Basis.summed([basis, Basis.separate(variable.states)])
        return cls(basis, centres)

    @classmethod
    def of_labels(cls, count: int) -> Self:
        return cls(Basis.separate(count), np.zeros(0))

    @classmethod
    def of_zones(cls, points: Floats) -> Self:
        """Zones share weights with their neighbours, in areas that are quartered time and again."""
        size = len(points)
        bases, areas = [Basis.separate(size)], [np.arange(size)]
        while points.size and len(areas[0]) > LARGEST_AREA:
            for _ in range(2):
                along = (
                    a[np.argsort(points[a, np.ptp(points[a], axis=0).argmax()])] for a in areas
                )
                areas = [half for area in along for half in np.array_split(area, 2)]
            area_of = np.repeat(np.arange(len(areas)), list(map(len, areas)))
            area_of = area_of[np.argsort(np.concatenate(areas))]
            bases.append(Basis(size, np.arange(size), area_of, np.ones(size), np.ones(len(areas))))
        return cls(Basis.summed(bases), np.zeros(0))

    @classmethod
    def of(
        cls, part: _core.population.Slot | _core.population.Step, columns: Sequence["Shape"]
    ) -> Self:
        if part.column >= 0:
            first, magnitudes = columns[part.column]
        else:
            first = Basis.smooth(
                [np.arange(part.ordered)], np.ones(part.ordered, bool), cyclic=False
            )
            magnitudes = np.arange(part.ordered, dtype=float)
        return cls(Basis.stacked([first, Basis.separate(part.states - first.states)]), magnitudes)


class Feature(Hidden):
    def __init__(self, name: str, shape: Shape, bias: Floats | None = None) -> None:
        super().__init__(name, shape.states)
        self._basis, self._bias = shape.basis, bias

    def basis(self, *, smooth: bool) -> Basis:
        return self._basis

    def independent_bias(self, shares: Floats) -> Floats:
        return np.log(shares) if self._bias is None else self._bias
