"""Runs every check. What is kept describes many rows at a time, and never one."""

from typing import NamedTuple

import numpy as np

from .._model.notes import Notes
from . import copying, fidelity, mixing, prediction, travel
from .samples import Samples
from .units import Column


class Setting(NamedTuple):
    notes: Notes
    columns: dict[str, Column]
    unchecked: list[str]  # the model's columns that the test table lacks, or has too little of
    weight: str | None
    group: str | None
    test_rows: int
    used_rows: int
    groups: int
    synthetic_rows: int
    rule_breakers: int
    empty: dict[str, float]  # the share of each column's test cells
    has_train: bool


class Results(NamedTuple):
    setting: Setting
    distributions: dict[str, fidelity.Distribution]
    tables: list[fidelity.CrossTable]
    scores: list[fidelity.Score]
    hours: list[travel.Hour]
    modes: travel.ModeByDistance | None
    flows: travel.Flows | None
    accuracy: list[prediction.Accuracy]
    calibration: list[prediction.Calibration]
    copying: list[copying.Copying]
    mixing: list[mixing.Mixing]
    agreement: list[mixing.Agreement]


def run_checks(samples: Samples) -> Results:
    fitted, test = samples.model.fitted, samples.test
    setting = Setting(
        notes=fitted.notes,
        columns=samples.columns,
        unchecked=[name for name in fitted.index if name not in samples.columns],
        weight=samples.roles["weight"],
        group=samples.roles["group"],
        test_rows=samples.test_rows,
        used_rows=test.size,
        groups=test.design.group_count,
        synthetic_rows=len(samples.drawn),
        rule_breakers=int((~samples.answerable).sum()),
        empty={name: test.design.mean(np.isnan(cells))[0] for name, cells in test.values.items()},
        has_train=samples.train is not None,
    )
    tables = fidelity.cross_tables(samples)
    return Results(
        setting,
        {name: fidelity.distribution(samples, name) for name in samples.columns},
        tables,
        fidelity.mean_scores(tables),
        travel.trips_by_hour(samples),
        travel.mode_by_distance(samples),
        travel.origin_by_destination(samples),
        *prediction.predict_columns(samples),
        copying.check_copying(samples),
        mixing.run_chains(samples),
        mixing.compare_conditionals(samples),
    )
