"""From a declaration and a table to a fitted choice model."""

import json

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, require_columns, warn
from .._base.records import to_stored
from .._base.threads import serial_blas
from .._core import choice as core
from .._frames.frame import Frame
from .._frames.roles import read_groups, read_weights
from . import cautions
from .blocks import Blocks
from .declaration import Declaration
from .design import Design, Reading
from .fitted import FittedChoice, Notes
from .indicators import read_indicators
from .inputs import Rows
from .maximising import find_optima
from .observations import Observations, read_choices
from .parameters import Parameters
from .uncertainty import assess

FEWEST_GROUPS = 30


def estimate(
    declared: Declaration,
    frame: Frame,
    kind: str,
    weight: str | None,
    group: str | None,
    threads: int,
) -> FittedChoice:
    roles = {"choice": declared.choice, "weight": weight, "group": group}
    for role, name in roles.items():
        require_columns([] if name is None else [name], frame.names, role)
    require_columns(declared.indicators, frame.names, "attitudes")
    if frame.rows == 0:
        raise InputError("The table has no rows.")
    weights = np.ones(frame.rows) if weight is None else read_weights(frame, weight)
    rows, weights = Rows(frame).where(weights > 0), weights[weights > 0]
    groups = None if group is None else _groups(rows.frame, group)

    design = Design.of(declared, rows)
    cautions.warn_of_attributes_among_traits(design)
    indicators = list(read_indicators(declared, rows))
    structure = design.structure(indicators)
    blocks, reading = Blocks(len(weights), threads), Reading(design, structure, rows)
    features = blocks.stack(reading.features)
    answers = np.empty((blocks.rows, len(indicators)))
    for i, indicator in enumerate(indicators):
        answers[:, i] = indicator.answers
    chosen = read_choices(design, rows, features)
    observed = Observations(structure, features, chosen, answers, weights / weights.mean(), blocks)

    magnitudes = {name: _magnitude(values) for name, values in reading.columns.items()}
    cautions.warn_of_extremes(design, rows, reading.columns, magnitudes, chosen)
    space = Parameters(design, indicators, features)
    with serial_blas():
        optima = find_optima(declared, observed, space)
        best = optima[0]
        uncertainty = assess(observed, space, best, groups)
    cautions.warn_of_unidentified(space.names, uncertainty.remarks)
    listed = [i for i, name in enumerate(space.names) if name is not None]
    options = np.count_nonzero(features[:, design.availabilities], axis=1)
    joint = best.value + float(best.parameters @ space.penalty @ best.parameters) / 2
    notes = Notes(
        design=design.to_json(),
        frame_kind=kind,
        roles={"weight": weight, "group": group},
        magnitudes=magnitudes,
        rows=blocks.rows,
        groups=None if groups is None else int(groups.max()) + 1,
        total_weight=float(weights.sum()),
        names=[str(space.names[i]) for i in listed],
        positions=listed,
        remarks=[uncertainty.remarks[i] for i in listed],
        errors=[
            (name, np.sqrt(np.diag(covariance)[listed].clip(0)).tolist())
            for name, covariance in uncertainty.covariances.items()
        ],
        n_parameters=int(np.sum(space.lower < space.upper)),
        effective_parameters=uncertainty.effective_parameters,
        log_likelihood=joint,
        choice_log_likelihood=observed.choice_likelihood(best.parameters) if indicators else joint,
        null_log_likelihood=-float(np.sum(observed.weights * np.log(options))),
        starts=[optimum.value for optimum in optima],
    )
    *_, covariance = uncertainty.covariances.values()
    content = json.dumps(to_stored(notes), allow_nan=False)
    return FittedChoice(core.Model(structure, best.parameters, covariance, content))


def _groups(frame: Frame, name: str) -> np.ndarray:
    _, groups = np.unique(read_groups(frame, name), return_inverse=True)
    if (count := groups.max() + 1) < 2:
        raise InputError(f"The group {name!r} is the same on every row. Leave out group=.")
    if count < FEWEST_GROUPS:
        warn(f"The group {name!r} has only {count} values, so clustered errors are unreliable.")
    return groups


def _magnitude(values: Floats) -> float:
    """A power of two above the values, which gives away none of them."""
    largest = np.fmax.reduce(np.abs(values), initial=0)
    return float(2 ** np.ceil(np.log2(largest))) if largest else 0.0
