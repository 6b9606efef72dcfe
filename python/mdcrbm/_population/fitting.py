"""The stages of `PopulationModel.fit`, in order."""

import dataclasses
import json
from typing import Any

import numpy as np

from .. import _core
from .._base.arrays import Indices
from .._base.errors import collecting, require_columns, warn
from .._base.progress import progress_bar
from .._base.records import to_stored
from .._base.threads import map_lazily, serial_blas
from .._columns.schema import Schema
from .._columns.zones import Zones
from .._discovery.draft import Draft
from .._fit.settings import Settings
from .._frames.roles import read_weights, relative
from . import steps, tallies
from .diaries import DURATION, Diaries
from .features import Shape
from .fields import Entry
from .fitted import FittedPopulation, Notes
from .geography import HOME, Geography
from .rehearsal import rehearse
from .sheets import Sheet, hashes, read_sheets
from .summary import faults
from .survey import HOUSEHOLDS, PERSONS, TRIPS, Survey, places_within

MOST_KINDS = 32
ROLES = "purpose origin_purpose origin destination distance mode departure duration"


def fit(
    survey: Survey,
    *,
    weight: str | None,
    schema: Schema,
    zones: Zones | None,
    settings: Settings,
    frame_kind: str,
    threads: int,
    progress: bool | None,
) -> FittedPopulation:
    weights = np.ones(len(survey.members))
    if weight is not None:
        require_columns([weight], survey.frames[HOUSEHOLDS].names, "weight")
        weights = read_weights(survey.frames[HOUSEHOLDS], weight)
        survey, weights = survey.only(weights > 0), weights[weights > 0]
    total_weight, weights = float(weights.sum()), relative(weights, weights.mean())
    rng = np.random.default_rng(settings.seed)
    with serial_blas():
        outline = _Outline(read_sheets(survey, weights, schema, weight), zones, rng)
    outline.report()
    notes = Notes(
        entries=list(map(to_stored, outline.entries())),
        dials={role: to_stored(dial) for role, (dial, _) in outline.clocks.items()},
        names={table: frame.names for table, frame in survey.frames.items()},
        roles={**survey.names._asdict(), "weight": weight},
        numbered_anew=_is_numbered_anew(survey),
        faults=outline.faults,
        frame_kind=frame_kind,
        settings={
            name: getattr(settings, name) for name in ("hidden", "epochs", "penalty", "seed")
        },
        total_weight=total_weight,
    )
    untrained = FittedPopulation(outline.model([], notes))
    with collecting():  # the most extreme numbers lie outside their own column's range
        cells = untrained.read(survey, lenient=False)
    if outline.geography.home == HOME:
        cells.households[:, untrained.plan["home"]] = outline.sheets[HOUSEHOLDS].cells(HOME)

    # A step that has too many rows keeps the first, which are then a fair sample.
    order = rng.permutation(len(weights))
    examples = dict(enumerate(untrained.model.record(cells.take(order), steps.MOST_ROWS)))
    shapes = outline.shapes()
    slots = [Shape.of(slot, shapes) for slot in untrained.model.slots]
    jobs = list(zip(untrained.model.steps, rng.spawn(len(examples)), strict=True))

    def train(i: int) -> steps.Trained:
        own, target = steps.Examples(*examples.pop(i)), Shape.of(jobs[i][0], shapes)
        of_members = i < untrained.plan["first_trip"]
        return steps.train(own, target, slots, weights[order], settings, jobs[i][1], of_members)

    trained = []
    with (
        progress_bar(progress, total=len(jobs), desc="training", unit="step") as bar,
        serial_blas(),
    ):
        for each in map_lazily(train, range(len(jobs)), threads):
            trained.append(each)
            bar.update()
    notes = dataclasses.replace(notes, n_parameters=int(sum(each.parameters for each in trained)))

    def build() -> FittedPopulation:
        return FittedPopulation(outline.model([each.machine() for each in trained], notes))

    if outline.diaries:
        rehearse(build, trained, cells, weights, rng, threads)
    return build()


class _Outline:
    """All of a model but its weights."""

    def __init__(
        self, sheets: dict[str, Sheet], zones: Zones | None, rng: np.random.Generator
    ) -> None:
        self.sheets, households, persons = sheets, sheets[HOUSEHOLDS], sheets[PERSONS]
        self.diaries = diaries = Diaries(sheets[TRIPS]) if TRIPS in sheets else None
        self.geography = geography = Geography(sheets, diaries, zones)
        self.clocks = diaries.clocks if diaries else {}
        self.faults = diaries.faults() if diaries else {}
        places = {name for _, name in geography.columns}
        self.tallies = tallies.find_tallies(households, persons, places)
        orders = {
            HOUSEHOLDS: tallies.drawing_order(list(households.drafts), self.tallies),
            PERSONS: _person_order(persons, geography.anchors),
            TRIPS: list(sheets[TRIPS].drafts) if diaries else [],
        }
        self.drafts: list[Draft] = []
        self.index: dict[str, dict[str, int]] = {}
        for table, names in orders.items():
            self.index[table] = {name: len(self.drafts) + i for i, name in enumerate(names)}
            self.drafts += [sheets[table].drafts[name] for name in names]
        self.purposes = len(diaries.trips.labels(diaries.roles["purpose"])) if diaries else 0
        self.points, self.edges, self.attractions = geography.survey_map(self.purposes, rng)

    def report(self) -> None:
        reasons = [
            f"{name!r} of the {table} {reason}"
            for table, sheet in self.sheets.items()
            for name, reason in sheet.left_out.items()
        ]
        if reasons:
            warn(
                f"Left out of the model: {'; '.join(reasons)}. A type in the schema overrides this."
            )
        if sum(self.faults.values()) > self.faults.get("days", 0):
            warn(f"{faults(self.faults)}. Their sound parts are used.")

    def entries(self) -> list[Entry]:
        def entry(sheet: Sheet, draft: Draft, column: int, skips: bool) -> Entry:
            storage, none = dataclasses.asdict(draft.variable.storage), sheet.nones.get(draft.name)
            kind = draft.variable.kind.to_dict()
            return Entry(sheet.table, draft.name, column, kind, storage, skips, none)

        entries: dict[tuple[str, str], Entry] = {}
        for table, sheet in self.sheets.items():
            for name, column in self.index[table].items():
                is_anchor = table == PERSONS and name in self.geography.anchors
                skips = is_anchor or sheet.skips(name, self.sheets)
                if name not in (HOME, DURATION):
                    entries[table, name] = entry(sheet, sheet.drafts[name], column, skips)
            for name, owner in sheet.repeats.items():
                entries[table, name] = dataclasses.replace(entries[owner, name], table=table)
        plan = self._plan()
        for role, (_, draft) in self.clocks.items():
            column = plan["duration" if role == "duration" else "departure"]
            entries[TRIPS, draft.name] = entry(self.sheets[TRIPS], draft, column, skips=False)
        return list(entries.values())

    def _plan(self) -> dict[str, Any]:
        households, persons, trips = self.index.values()
        geography, diaries = self.geography, self.diaries
        roles, follows = (diaries.roles, diaries.follows) if diaries else ({}, {})
        usual = [geography.usual.get(purpose) for purpose in range(self.purposes)]
        return {
            "first_person": len(households),
            "first_trip": len(households) + len(persons),
            "tallies": [
                tallies.to_core(*pair, households, persons) for pair in self.tallies.items()
            ],
            "home": households[geography.home] if geography.home else -1,
            "anchors": [persons[name] for name in geography.anchors],
            **{role: trips[roles[role]] if role in roles else -1 for role in ROLES.split()},
            "follows": [trips[follows[name]] if name in follows else -1 for name in trips],
            "home_purpose": diaries.home_purpose if diaries else 0,
            "usual": [self.index[place[0]][place[1]] if place else -1 for place in usual],
            "strays": [geography.strays(purpose) for purpose in range(self.purposes)],
            "dimensions": self.points.shape[1],
            "band_edges": self.edges.tolist(),
        }

    def model(
        self, machines: list[_core.population.Machine], notes: Notes
    ) -> _core.population.Model:
        timetables = self.diaries.timetables() if self.diaries else [np.zeros(0)] * 4
        departures, arrivals, starts, stays = timetables
        tables = self.points, self.attractions, departures, arrivals, starts, stays
        columns, plan = [draft.variable.column for draft in self.drafts], json.dumps(self._plan())
        return _core.population.Model(columns, plan, *tables, machines, notes.to_json())

    def shapes(self) -> list[Shape]:
        places = {self.index[sheet.table][name] for sheet, name in self.geography.columns}
        shared = Shape.of_zones(self.points) if places else None
        return [
            shared if shared and column in places else Shape.of_column(draft.variable)
            for column, draft in enumerate(self.drafts)
        ]


def _person_order(persons: Sheet, anchors: list[str]) -> list[str]:
    """First the column that best tells a household's first member from the rest. Zones go last."""
    first = places_within(persons.survey.members) == 0

    def telling(name: str) -> float:
        if (size := persons.drafts[name].variable.states) > MOST_KINDS:
            return 0
        states: Indices = np.minimum(persons.drafts[name].encoded.states, size).astype(np.int64)
        return float(abs(np.bincount(states, first - first.mean())).sum())

    names = [name for name in persons.drafts if name not in anchors]
    leader = max(names, key=telling, default=None)
    return [*sorted(names, key=lambda name: name != leader), *anchors]


def _is_numbered_anew(survey: Survey) -> bool:
    if survey.names.person is None:
        return False
    keys = hashes(survey.column(PERSONS, survey.names.person))
    return len(np.unique(keys)) < len(keys)
