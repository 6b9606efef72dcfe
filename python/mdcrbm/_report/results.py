"""Runs every check. What is kept describes many rows at a time, and never one."""

from typing import NamedTuple

import numpy as np

from .._model.notes import Notes
from . import absent, copying, detection, fidelity, geography, impossible, prediction, travel
from .samples import Samples
from .units import Column


class Setting(NamedTuple):
    notes: Notes
    columns: dict[str, Column]
    unchecked: list[str]  # the model's columns that the test table lacks, or has too little of
    left_out: list[str]  # the columns that fitting saw and did not model
    weight: str | None
    group: str | None
    test_rows: int
    used_rows: int
    groups: int
    synthetic_rows: int
    rule_breakers: int
    filled: dict[str, float]  # the share of each column's test cells that the model drew
    has_train: bool


class Results(NamedTuple):
    setting: Setting
    distributions: dict[str, fidelity.Distribution]
    tables: list[fidelity.CrossTable]
    scores: list[fidelity.Score]
    hours: list[travel.Hour]
    modes: travel.ModeByDistance | None
    flows: travel.Flows | None
    geography: geography.Geography | None
    accuracy: list[prediction.Accuracy]
    calibration: list[prediction.Calibration]
    copying: list[copying.Copying]
    detection: detection.Detection | None
    pairs: list[impossible.ImpossiblePair]
    empty: list[impossible.EmptyCells]
    answers: list[absent.Answer]
    agreement: list[absent.Agreement]


def run_checks(samples: Samples) -> Results:
    fitted, test, real = samples.model.fitted, samples.test, samples.real
    setting = Setting(
        notes=fitted.notes,
        columns=samples.columns,
        unchecked=[name for name in fitted.index if name not in samples.columns],
        left_out=[
            n for n in fitted.schema if n not in (*fitted.index, *fitted.notes.roles.values())
        ],
        weight=samples.weight,
        group=samples.group,
        test_rows=samples.test_rows,
        used_rows=test.size,
        groups=test.design.group_count,
        synthetic_rows=len(samples.drawn),
        rule_breakers=int((~samples.answerable).sum()),
        filled={
            name: real.design.mean(np.isnan(cells) & ~np.isnan(real.values[name]))[0]
            for name, cells in samples.observed.items()
        },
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
        geography.compare_geography(samples),
        *prediction.predict_columns(samples),
        copying.check_copying(samples),
        detection.detect(samples),
        impossible.find_pairs(samples),
        impossible.check_empty_cells(samples),
        absent.ask_questions(samples),
        absent.compare_conditionals(samples),
    )
