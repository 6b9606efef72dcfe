"""From a declaration and a table to a fitted choice model."""

import dataclasses
import json
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Indices
from .._base.errors import InputError, require_columns, warn
from .._base.records import to_stored
from .._base.threads import serial_blas
from .._columns.zones import Zones
from .._core import choice as core
from .._frames.frame import Frame
from .._frames.roles import read_weights
from . import cautions, draws
from .cases import Cases, Choices, weighted_rows
from .declaration import Declaration
from .design import Design
from .fitted import FittedChoice, Notes
from .indicators import Indicator, read_indicators
from .maximising import find_optima
from .observations import Observations, Observed, Panels, Trips, engine_of
from .outcomes import is_available, read_amounts, require_available
from .parameters import ROWS_FOR_SCALES, Parameters
from .reading import Reading
from .uncertainty import assess
from .zone_tables import joined, read_tables

FEWEST_GROUPS = 30
MOST_CELLS_OF_A_GROUP = 2**18  # its choices times the alternatives
# A long table is padded to every alternative for every case.
MOST_PADDED, MOST_PADDING = 2**27, 10


class Sample(NamedTuple):
    observed: Observed
    groups: Indices | None  # of its units
    chosen: Choices  # in the table's order, as are the `options`
    options: np.ndarray  # how many alternatives each choice had
    features: Floats  # of all choices, or of enough to tell their usual sizes


def estimate(
    declared: Declaration,
    frame: Frame,
    zones: Zones | None,
    kind: str,
    weight: str | None,
    group: str | None,
    threads: int,
) -> FittedChoice:
    roles = {"choice": declared.choice, "weight": weight, "group": group}
    for role, name in roles.items():
        require_columns([name] if name else [], frame.names, role)
    require_columns(declared.indicators, frame.names, "attitudes")
    if frame.rows == 0:
        raise InputError("The table has no rows.")
    weights = np.ones(frame.rows) if weight is None else read_weights(frame, weight)
    rows, weights = weighted_rows(declared, frame, weights)

    design = Design.of(declared, rows, zones)
    cases = design.cases(rows)
    groups = None if group is None else _groups(cases, group)
    cautions.warn_of_attributes_among_traits(design)
    indicators = list(read_indicators(declared, cases))
    structure = design.structure([indicator.to_json() for indicator in indicators])
    tables = (
        {} if zones is None else read_tables(zones, design.scopes, design.inputs, design.outcome)
    )
    reading, points = Reading(design, structure, cases, tables), draws.for_queries(design)
    common = Observed(engine_of(structure, points), weights / weights.mean(), threads)
    sample = (
        _trips(common, reading, groups) if zones else _choices(common, reading, groups, indicators)
    )

    magnitudes = {name: _magnitude(values) for name, values in reading.columns.items()}
    if not declared.budget:
        cautions.warn_of_extremes(reading, magnitudes, sample.chosen)
    space = Parameters(design, sample.observed, indicators, sample.features)
    with serial_blas():
        optima = find_optima(declared, sample.observed, space, sample.groups)
        best = optima[0]
        uncertainty = assess(declared, sample.observed, space, best, sample.groups)
    cautions.warn_of_unidentified(space.names, uncertainty.remarks)
    cautions.warn_of_scales(design, best.parameters[space.scales])

    listed = [i for i, name in enumerate(space.names) if name is not None]
    joint = of_choices = best.value + float(best.parameters @ space.penalty @ best.parameters) / 2
    if indicators and isinstance(sample.observed, Observations):
        of_choices = sample.observed.choice_likelihood(best.parameters)
    notes = Notes(
        design=design.to_json(),
        frame_kind=kind,
        roles={"weight": weight, "group": group},
        magnitudes=magnitudes,
        rows=cases.count,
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
        choice_log_likelihood=of_choices,
        null_log_likelihood=-float(np.sum(common.weights * np.log(sample.options))),
        starts=[optimum.value for optimum in optima],
        shares=np.bincount(sample.chosen, weights / weights.sum(), design.outcome.states).tolist(),
    )
    *_, covariance = uncertainty.covariances.values()
    content = json.dumps(to_stored(notes), allow_nan=False)
    model = core.Model(
        structure, best.parameters, covariance, content, points, joined(tables.values())
    )
    return FittedChoice(model, design)


def _choices(
    common: Observed, reading: Reading, groups: Indices | None, indicators: list[Indicator]
) -> Sample:
    design, cases = reading.design, reading.cases
    _refuse_much_padding(reading)
    features = common.blocks.stack(reading.features, reading.width)
    if design.declared.budget:
        answers = read_amounts(design, cases, features)
        chosen = answers.argmax(axis=1).astype(np.int32)
    else:
        answers = np.column_stack([np.empty((cases.count, 0)), *(i.answers for i in indicators)])
        chosen = cases.chosen()
        cautions.refuse_a_long_table(design, cases, chosen)
        require_available(design, cases, chosen, is_available(design, features, chosen))
    observed: Observed
    observed = choices = Observations(
        **vars(common), features=features, chosen=chosen, answers=answers
    )
    if design.tastes and groups is not None:
        observed = _panels(design, choices, groups)
        groups = np.arange(len(observed.weights))
    elif design.tastes or design.nests:
        normals = draws.for_groups(design, cases.count)
        observed = Panels(
            **vars(common), choices=choices, starts=np.arange(cases.count + 1), normals=normals
        )
    options = np.count_nonzero(features[:, design.availabilities], axis=1)
    return Sample(observed, groups, chosen, options, features)


def _panels(design: Design, choices: Observations, groups: Indices) -> Panels:
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    if sizes.max() * design.outcome.states > MOST_CELLS_OF_A_GROUP:
        raise InputError(
            f"A group has {sizes.max():,} choices. With random=, group= must be the person or "
            "household whose tastes they share."
        )
    weights = np.bincount(groups, choices.weights) / sizes
    if not np.allclose(weights[groups], choices.weights, rtol=1e-4):
        warn("The weight differs within a group. A panel counts as a whole, with its mean weight.")
    ordered = dataclasses.replace(
        choices,
        weights=weights[groups[order]],
        features=choices.features[order],
        chosen=choices.chosen[order],
    )
    starts, normals = np.append(0, sizes.cumsum()), draws.for_groups(design, len(sizes))
    return Panels(choices.engine, weights, choices.threads, ordered, starts, normals)


def _trips(common: Observed, reading: Reading, groups: Indices | None) -> Sample:
    design, cases = reading.design, reading.cases
    chosen = cases.chosen()
    step = 1 + 4 * cases.count // ROWS_FOR_SCALES

    def survey(block: slice) -> tuple[np.ndarray, ...]:
        features = reading.features(block)
        options = np.count_nonzero(features[:, :: reading.width // design.outcome.states], axis=1)
        some = features[-block.start % step :: step].copy()
        return is_available(design, features, chosen[block]), options, some

    surveyed = zip(*common.blocks.map(survey, reading.width), strict=True)
    available, options, features = map(np.concatenate, surveyed)
    require_available(design, cases, chosen, available)
    # The core evaluates a formula again only when its inputs change, and the origin comes first.
    order = np.lexsort(list(reading.columns.values())[::-1])
    columns, tables = (
        [own[order] for own in reading.columns.values()],
        list(reading.tables.values()),
    )
    observed = Trips(
        common.engine, common.weights[order], common.threads, columns, tables, chosen[order]
    )
    return Sample(observed, None if groups is None else groups[order], chosen, options, features)


def _refuse_much_padding(reading: Reading) -> None:
    cases, count = reading.cases, reading.design.outcome.states
    sparse = cases.count * count > MOST_PADDING * cases.rows.frame.rows
    if reading.design.flags and sparse and cases.count * reading.width > MOST_PADDED:
        raise InputError(
            f"The {cases.count:,} cases each have few of the {count:,} alternatives, and would "
            "take too much memory. If their names do not matter, leave out alternative=."
        )


def _groups(cases: Cases, name: str) -> Indices:
    """Numbered by their keys, so that a group's draws do not depend on the order of the rows."""
    _, groups = np.unique(cases.groups(name, cases.keys(None)), return_inverse=True)
    if (count := groups.max() + 1) < 2:
        raise InputError(f"The group {name!r} is the same on every row. Leave out group=.")
    if count < FEWEST_GROUPS:
        warn(f"The group {name!r} has only {count} values, so clustered errors are unreliable.")
    return groups


def _magnitude(values: Floats) -> float:
    """A power of two above the values, which gives away none of them."""
    largest = np.fmax.reduce(np.abs(values), initial=0)
    return float(2 ** np.ceil(np.log2(largest))) if largest else 0.0
