"""Synthetic trips to count totals on, and the free states by which each total can be moved."""

import functools
import json
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .._base.arrays import Flags
from .._columns.variable import Encoded, States
from .._model.fitted import Fitted
from .._queries.drawing import Simulation
from .margins import Axis, marks

ROWS = 250_000
RIDGE = 5.0  # in rows


class Trips(dict[str, Encoded]):
    """A sample, whose columns are drawn when they are asked for."""

    def __init__(self, fitted: Fitted, seed: int, threads: int, rows: int = ROWS) -> None:
        self.rows = rows
        self.fitted, self.simulation = fitted, Simulation(fitted, seed, False, threads)
        self.first = np.cumsum([0, *(variable.states for variable in fitted.free)])
        links = json.loads(fitted.model.links)
        self.links = {link["column"]: link for link in links["formulas"] + links["lookups"]}
        self.all_exact = True  # so far, of what `parts` gave

    def draw(self, names: list[str]) -> None:
        for name, values in self.simulation.sample(self.rows, {}, names=names).items():
            self[name] = self.fitted[name].encode(values.array)

    def __missing__(self, name: str) -> Encoded:
        self.draw([name])
        return self[name]

    @functools.cached_property
    def states(self) -> States:
        seed, threads = self.simulation.seed, self.simulation.threads
        return self.fitted.queries.sample(self.rows, seed, threads)[0]

    def marks(self, column: int) -> Flags:
        """Among all free states, those of one column."""
        return np.repeat(np.arange(len(self.fitted.free)), np.diff(self.first)) == column

    def best_source(self, axis: Axis) -> int:
        """The one free column that says most about the classes."""

        def explained(source: int) -> float:
            counts = np.bincount(self.first[source] + self.states[source], minlength=self.first[-1])
            return float((self.parts(axis, [source]).power(2) @ counts).sum())

        sources = self.sources(self.fitted.index[axis.variable.name])
        return sources[0] if len(sources) == 1 else max(sources, key=explained)

    def sources(self, column: int) -> list[int]:
        """The free columns that a column follows from."""
        if column < len(self.fitted.free):
            return [column]
        link = self.links[column]
        inputs = link.get("parts") or [link.get(key, -1) for key in ("source", "inner", "equal")]
        return sorted({source for each in inputs if each >= 0 for source in self.sources(each)})

    def parts(self, axis: Axis, sources: list[int]) -> sparse.csr_array:
        """Classes x all free states: what a state of the `sources` adds to a class's probability.

        It is exact where one free column settles the class, and else fitted by least squares.
        """
        column, variable = self.fitted.index[axis.variable.name], axis.variable
        link = self.links.get(column, {"source": column, "labels": range(variable.states)})
        own = np.array(link.get("labels", [-1]))
        if [link.get("source")] != sources or own.min() < 0 or own.max() >= variable.states:
            self.all_exact = False
            return self._regressed(axis, sources)
        free = marks(self.first[sources[0]] + np.arange(len(own)), self.first[-1])
        return sparse.csr_array(axis.parts_of_states() @ marks(own, variable.states).T @ free)

    def _regressed(self, axis: Axis, sources: list[int]) -> sparse.csr_array:
        free: Any = sum(marks(self.first[i] + self.states[i], self.first[-1]) for i in sources)
        classes = axis.members(self[axis.variable.name])
        mean = classes.mean(axis=0)
        normal = free.T @ free + RIDGE * sparse.eye_array(int(self.first[-1]))
        parts = splu(normal.tocsc()).solve(free.T @ classes - np.outer(free.sum(axis=0), mean))
        parts[self.first[sources[0]] : self.first[sources[0] + 1]] += mean
        return sparse.csr_array(parts.T)
