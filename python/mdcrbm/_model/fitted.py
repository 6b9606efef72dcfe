"""A fitted model, and how its Python side is kept in the model file."""

import functools
import json
from typing import Any

import numpy as np

from .. import _core
from .._base import devices
from .._base.arrays import Floats
from .._base.records import from_stored
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.types import Real, column_type
from .._columns.variable import Variable
from .._frames.arrow import Storage
from .notes import ENOUGH_SUPPORT, Notes
from .stored import Stored


class Fitted(Stored):
    model: _core.Model
    notes: Notes

    def __init__(self, model: _core.Model, backend: _core.Backend | None = None) -> None:
        super().__init__(model)
        self.backend = backend or devices.backend
        self.notes = from_stored(Notes, json.loads(model.notes))
        self.schema = {name: column_type(name, entry) for name, entry in self.notes.schema}
        # Hidden columns are in the model, but not in the schema.
        self.variables: list[Variable] = [
            (Labels if column.numbers is None else Numbers)(
                column, self.schema.get(column.name, Real()), from_stored(Storage, storage)
            )
            for column, storage in zip(model.columns, self.notes.storage, strict=True)
        ]
        self.free = self.variables[: model.free_columns]
        # With their standard errors, by seed, or None for the exact one.
        self.log_partitions: dict[int | None, tuple[float, float]] = {}
        # Where annealing starts, with its seed, by whether a sample was needed for it.
        self.typical: dict[bool, tuple[int, np.ndarray]] = {}
        positions = {variable.name: i for i, variable in enumerate(self.variables)}
        self.index = {name: positions[name] for name in self.schema if name in positions}
        self.columns = self.index.keys()

    def __getitem__(self, name: str) -> Variable:
        return self.variables[self.index[name]]

    @functools.cached_property
    def queries(self) -> _core.Queries:
        return _core.Queries(self.backend, self.model)

    @functools.cached_property
    def engine(self) -> _core.Engine:
        """The free columns alone, without links and rules."""
        return _core.Engine(self.backend, self.model)

    @functools.cached_property
    def zoned_engine(self) -> _core.Engine:
        """The same, with zones placed on the map."""
        return _core.Engine(self.backend, self.model, zoned=True)

    @functools.cached_property
    def tracked(self) -> dict[int, int]:
        """For the columns whose values the links need, their place in `Cells.numbers`."""
        return {column: slot for slot, column in enumerate(self.queries.tracked)}

    @functools.cached_property
    def dated(self) -> dict[str, Storage]:
        """The columns of dates and timestamps, other than labels."""
        numbers = (self[name] for name in self.index if isinstance(self[name], Numbers))
        return {each.name: each.storage for each in numbers if each.storage.measure == "dates"}

    @functools.cached_property
    def thinly_supported(self) -> list[int]:
        """The columns with a label that training hardly saw."""
        supports = dict(enumerate(self.notes.support))
        return [
            i
            for i in self.index.values()
            if isinstance(self.variables[i], Labels)
            and min(supports.get(i) or [ENOUGH_SUPPORT]) < ENOUGH_SUPPORT
        ]

    @functools.cached_property
    def links(self) -> dict[str, list[dict[str, Any]]]:
        """As the file has them."""
        return json.loads(self.model.links)

    @functools.cached_property
    def lookups(self) -> dict[int, tuple[int, np.ndarray]]:
        """For each column that is looked up in another: that one, and its entry for each state."""
        return {
            each["column"]: (each["source"], np.array(each["labels"]))
            for each in self.links["lookups"]
        }

    @functools.cached_property
    def shares(self) -> list[Floats]:
        """Of each state of each free column, as the pool has them."""
        totals = self.engine.shift_pool(np.zeros(len(self.model.visible_bias)), 1)[1]
        parts = np.split(totals, np.cumsum([variable.states for variable in self.free])[:-1])
        return [part / part.sum() for part in parts]

    def history(self) -> dict[str, list[float | None]]:
        """The figures of an inner column go by its owner's name, and those of separations go."""
        names = [variable.name for variable in self.variables]
        shown: dict[str, str | None] = {
            names[each["inner"]]: names[each["column"]]
            for each in self.links["lookups"]
            if each["neutral"]
        }
        shown |= {names[each.column]: None for each in self.model.geography.separations}
        figures = {}
        for key, values in self.notes.history:
            hidden = next((name for name in shown if key.endswith(f"_{name}")), None)
            if hidden is None:
                figures[key] = values
            elif owner := shown[hidden]:
                figures[key.removesuffix(hidden) + owner] = values
        return figures

    def skips(self, name: str) -> bool:
        """Whether the column has one more state than its own, for a skipped question."""
        return name in self.notes.skips

    def but(self, *, notes: Notes | None = None, **parts: Any) -> "Fitted":
        names = "weights", "visible_bias", "hidden_bias", "pool_bits", "pool_weights", "geography"
        kept = {name: getattr(self.model, name) for name in names} | parts
        text = (notes or self.notes).to_json()
        model = _core.Model(self.model.columns, notes=text, links=self.model.links, **kept)
        return Fitted(model, self.backend)

    def on(self, backend: _core.Backend) -> "Fitted":
        return self if backend is self.backend else Fitted(self.model, backend)
