"""A fitted choice model, and how its Python side is kept in the model file."""

import dataclasses
import json
import statistics
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from .._base.arrays import Floats
from .._base.checks import number_between
from .._base.errors import InputError, warn
from .._base.records import Key, from_stored
from .._core import choice as core
from .._frames.frame import Frame
from .._model.stored import Stored
from .cases import Cases, weighted_rows
from .design import Design
from .observations import engine_of
from .reading import Reading
from .zone_tables import Tables, parted

# A query's number is far from the fitted ones at this many times their magnitude.
FAR = 10
ROUGH_DRAWS = 128  # enough for the width of an interval
SAME_MAXIMUM = 0.1  # in log-likelihood

# Why a parameter has no error. Files hold these words.
FIXED, AT_BOUND, CALIBRATED = "fixed", "at its bound", "calibrated"
COLLINEAR, UNBOUNDED = "not identified: collinear", "not identified: no finite estimate"
UNMEASURED = "not identified: an attitude is poorly measured"
UNIDENTIFIED = (COLLINEAR, UNBOUNDED, UNMEASURED)


@dataclasses.dataclass(frozen=True)
class Notes:
    """What the core stores for us without reading it."""

    design: Annotated[dict[str, Any], Key("design")]
    frame_kind: Annotated[str, Key("frame_kind")]
    roles: Annotated[dict[str, str | None], Key("roles")]  # the weight and group columns
    magnitudes: Annotated[dict[str, float], Key("magnitudes")]  # of the inputs
    rows: Annotated[int, Key("rows")]
    groups: Annotated[int | None, Key("groups")]
    total_weight: Annotated[float, Key("total_weight")]
    names: Annotated[list[str], Key("names")]  # of the parameters that have one
    positions: Annotated[list[int], Key("positions")]
    remarks: Annotated[list[str | None], Key("remarks")]
    # The last kind is that of the stored covariance.
    errors: Annotated[list[tuple[str, list[float]]], Key("errors")]
    n_parameters: Annotated[int, Key("n_parameters")]
    effective_parameters: Annotated[float, Key("effective_parameters")]
    log_likelihood: Annotated[float, Key("log_likelihood")]
    choice_log_likelihood: Annotated[float, Key("choice_log_likelihood")]
    null_log_likelihood: Annotated[float, Key("null_log_likelihood")]
    starts: Annotated[list[float], Key("starts")]  # the objective of each, the chosen one first
    shares: Annotated[Sequence[float], Key("shares")] = ()  # of the fitted choices
    calibrated: Annotated[bool, Key("calibrated")] = False


class FittedChoice(Stored):
    model: core.Model

    def __init__(self, model: core.Model, design: Design | None = None) -> None:
        """The `design` of a fit, if it is at hand, saves reading it from the notes."""
        super().__init__(model)
        self.structure = model.structure
        self.parameters = model.parameters
        self.covariance = model.covariance.reshape(len(self.parameters), len(self.parameters))
        self.notes = notes = from_stored(Notes, json.loads(model.notes))
        self.description = json.loads(self.structure.to_json())
        self.design = design = design or Design.from_json(notes.design, self.description)
        self.tables = parted(model.tables, design.scopes, design.outcome.states)
        dimensions = design.outcome.states if design.declared.budget else len(design.tastes)
        self.points = model.points.reshape(max(dimensions, 1), -1)
        self.engine = engine_of(self.structure, self.points)
        self.rough_engine = engine_of(self.structure, self.points[:, :ROUGH_DRAWS])
        self.work = len(design.features) + self.points.shape[1]  # the width of a choice, for blocks
        self.columns = self.design.declared.columns
        self.estimates = dict(
            zip(notes.names, self.parameters[notes.positions].tolist(), strict=True)
        )
        self.remarks = dict(zip(notes.names, notes.remarks, strict=True))
        self.alternatives: list[Any] = self.design.outcome.values.to_pylist()

    def taste_group(self, frame: Frame, group: str | None) -> str | None:
        """The column whose rows share their draw of the random coefficients."""
        if group is not None and not self.design.tastes:
            raise InputError("group applies only to random coefficients. Leave it out.")
        return self.roles_in(frame.names, group=group)["group"] if self.design.tastes else None

    def read_weighted(self, frame: Frame, weights: Floats) -> tuple[Reading, Floats]:
        """The choices whose weight is not 0, and their weights."""
        rows, weights = weighted_rows(self.design.declared, frame, weights)
        return self.read(self.design.cases(rows)), weights

    def read(self, cases: Cases, tables: Tables | None = None) -> Reading:
        """`tables` replace those of the zones that the model was fitted with."""
        reading = Reading(self.design, self.structure, cases, tables or self.tables)
        for name, values in reading.columns.items():
            largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
            if 0 < FAR * self.notes.magnitudes.get(name, 0) < largest:
                warn(
                    f"Column {name!r} reaches {largest:g}, far beyond the values that the model "
                    "was fitted on. Is it in the same units?"
                )
        return reading


def agreeing(values: list[float]) -> int:
    """How many starts ended where the first did."""
    return sum(abs(value - values[0]) < SAME_MAXIMUM for value in values)


def normal_quantile(level: float) -> float:
    return statistics.NormalDist().inv_cdf((1 + number_between(level, "level", 0, 1)) / 2)
