"""A fitted choice model, and how its Python side is kept in the model file."""

import dataclasses
import json
from typing import Any

import numpy as np

from .._base.errors import warn
from .._core import choice as core
from .._model.stored import Stored
from .design import Design, Reading
from .inputs import Rows

# A query's number is far from the fitted ones at this many times their magnitude.
FAR = 10


@dataclasses.dataclass(frozen=True)
class Notes:
    """What the core stores for us without reading it."""

    design: dict[str, Any]
    frame_kind: str
    roles: dict[str, str | None]  # the names of the weight and group columns
    magnitudes: dict[str, float]  # of the inputs
    rows: int
    groups: int | None
    total_weight: float
    names: list[str]  # of the parameters that have one
    positions: list[int]
    remarks: list[str | None]  # why a parameter has no error
    errors: list[tuple[str, list[float]]]  # the last kind is that of the stored covariance
    n_parameters: int
    effective_parameters: float
    log_likelihood: float
    choice_log_likelihood: float
    null_log_likelihood: float
    starts: list[float]  # the objective that each reached, with the chosen one first


class FittedChoice(Stored):
    model: core.Model

    def __init__(self, model: core.Model) -> None:
        super().__init__(model)
        self.structure = model.structure
        self.parameters = model.parameters
        self.covariance = model.covariance.reshape(len(self.parameters), len(self.parameters))
        self.notes = notes = Notes(**json.loads(model.notes))
        self.design = Design.from_json(notes.design, json.loads(self.structure.to_json()))
        self.estimates = dict(
            zip(notes.names, self.parameters[notes.positions].tolist(), strict=True)
        )
        self.remarks = dict(zip(notes.names, notes.remarks, strict=True))
        self.alternatives: list[Any] = self.design.outcome.values.to_pylist()

    def read(self, rows: Rows) -> Reading:
        reading = Reading(self.design, self.structure, rows)
        for name, values in reading.columns.items():
            largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
            if 0 < FAR * self.notes.magnitudes.get(name, 0) < largest:
                warn(
                    f"Column {name!r} reaches {largest:g}, far beyond the values that the model "
                    "was fitted on. Is it in the same units?"
                )
        return reading
