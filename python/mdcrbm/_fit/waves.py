"""`partial_fit`: a new wave of trips, fitted together with synthetic ones for the earlier waves.

A model keeps no rows, but it can draw as many as are needed. Fitting afresh on both lets labels,
bins and links grow with the data, and needs nothing that a model file lacks.
"""

import dataclasses
import functools
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _core
from .._base.errors import InputError, collecting, listing, require_columns, warn
from .._columns.binning import SHARED_BY
from .._columns.geography import zones_of
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.schema import Declarations
from .._columns.types import Binary, Categorical, Count, Ignore, Real
from .._columns.variable import Variable
from .._frames.arrow import (
    Storage,
    as_text,
    blank,
    from_text,
    is_empty,
    is_text,
    number_text,
    plain,
)
from .._frames.frame import Frame, arrow_frame
from .._frames.roles import require_weight, weighted_rows
from .._io.opening import open_table
from .._io.parts import Source
from .._io.workers import Workers
from .._model.fitted import Fitted
from .._model.notes import ENOUGH_SUPPORT
from .._queries.drawing import Simulation

REPLAY = 4  # synthetic rows for each earlier one, so that they add little noise of their own
FEWEST_REPLAYED, MOST_REPLAYED = 20_000, 1_000_000
WEIGHT, GROUP = "(weight)", "(group)"


def _common_form(variable: Variable, array: pa.Array) -> pa.Array:
    """One type for a column, however a wave holds it: the model's labels as text, or numbers."""
    if isinstance(variable, Numbers):
        numbers = variable.read(array)
        if variable.storage.measure == "numbers":
            return pa.array(numbers, from_pandas=True)
        return variable.values(numbers).array
    assert isinstance(variable, Labels)
    text = as_text(array)
    if not is_text(variable.storage.type):
        array = text = number_text(text)
    states = variable.encode(array, allow_unseen=True).states
    labels = pa.array(variable.labels, text.type).take(
        pa.array(states, mask=states == _core.UNKNOWN)
    )
    return blank(pc.coalesce(labels, text), pa.array(variable.empty_cells(array)))


@dataclasses.dataclass(frozen=True)
class Conforming:
    """Gives a batch of the new wave the model's columns, a weight and a group."""

    variables: list[Variable]
    present: list[str]
    weight: str | None
    group: str | None
    scale: float = 1

    def __call__(self, frame: Frame) -> Frame:
        nothing = pa.nulls(frame.rows, pa.string())
        columns = {
            v.name: _common_form(v, frame.column(v.name) if v.name in self.present else nothing)
            for v in self.variables
        }
        _, positions, weights = weighted_rows(frame, self.weight)
        columns[WEIGHT] = np.zeros(frame.rows)
        columns[WEIGHT][positions - frame.first] = self.scale * weights
        columns[GROUP] = as_text(nothing)
        if self.group is not None:
            groups = frame.column(self.group)
            columns[GROUP] = blank(as_text(groups), is_empty(groups))
        return arrow_frame(pa.table(columns))

    def survey(self, frame: Frame) -> "News":
        frame, _, weights = weighted_rows(self(frame), WEIGHT)
        labels, fractions = Counter[tuple[str, str]](), set()
        for variable in self.variables:
            array = frame.column(variable.name).drop_null()
            if isinstance(variable, Labels):
                for entry in pc.value_counts(array).to_pylist():
                    labels[variable.name, entry["values"]] = entry["counts"]
            elif array.type == pa.float64() and (array.to_numpy() % 1).any():
                fractions.add(variable.name)
        return News(frame.rows, float(weights.sum()), labels, fractions)


class News(NamedTuple):
    rows: int
    weight: float
    labels: Counter[tuple[str, str]]  # rows, by column and label
    fractions: set[str]  # the columns that hold some

    def add(self, other: "News") -> "News":
        return News(
            self.rows + other.rows,
            self.weight + other.weight,
            self.labels + other.labels,
            self.fractions | other.fractions,
        )


class Update:
    """The table to fit, and afterwards the notes that go with it."""

    def __init__(
        self,
        old: Fitted,
        trips: object,
        weight: str | None,
        group: str | None,
        workers: Workers,
        threads: int,
    ) -> None:
        used = {*old.index, weight or old.notes.roles["weight"]}
        wave = open_table(trips, used.__contains__, workers, threads)
        usual = {role: name for role, name in old.notes.roles.items() if name in wave.names}
        weight, group = weight or usual.get("weight"), group or usual.get("group")
        self.old, self.roles = old, {"weight": weight, "group": group}
        for role, name in self.roles.items():
            require_columns([] if name is None else [name], wave.names, role)
        present = [name for name in old.index if name in wave.names]
        if wave.rows == 0 or not present:
            raise InputError("The table has no rows, or none of the model's columns.")
        known = {*old.schema, weight, group}
        if extra := [name for name in wave.names if name not in known]:
            warn(f"The model has no column {listing(extra)}, and only fit can add one.")
        if absent := [name for name in old.index if name not in present]:
            warn(f"The new rows lack {listing(absent)}, where they count as empty.")
        self.read = list(dict.fromkeys([*present, *filter(None, (weight, group))]))
        self.wave = wave.in_arrow(self.read)
        self.conforming = Conforming([old[name] for name in old.index], present, weight, group)
        surveys = workers.run(self.wave.jobs(self.conforming.survey, self.read))
        self.news = functools.reduce(News.add, surveys)
        require_weight(weight, self.news.rows)
        self.new_labels = {
            v.name: sorted({label for at, label in self.news.labels if at == v.name} - {*v.labels})
            for v in self.conforming.variables
            if isinstance(v, Labels)
        }

    def declarations(self, earlier: Declarations) -> Declarations:
        """A third label makes a `Binary` column `Categorical`, and a fraction a `Count` `Real`."""
        schema = {name: self.old.schema[name] for name in self.old.index}
        for name, kind in schema.items():
            if isinstance(kind, Binary) and self.new_labels[name]:
                schema[name] = Categorical(**vars(kind))
            elif isinstance(kind, Count) and name in self.news.fractions:
                unit = "softplus" if kind.unit == "binomial" else kind.unit
                schema[name] = Real(**vars(dataclasses.replace(kind, unit=unit)))
        links = {name: link for name, link in earlier.links.items() if name in schema}
        zones = earlier.zones or zones_of(self.old.model.geography)
        return dataclasses.replace(earlier, columns=schema, links=links, zones=zones)

    def source(self, share: float | None, seed: int, threads: int) -> Source:
        """`share` is the new wave's part of all weight."""
        notes, news = self.old.notes, self.news
        if share is None and (self.roles["weight"] is None) != (notes.roles["weight"] is None):
            raise InputError(
                "Only one of the waves has weights, so they cannot be compared. "
                "Give the new wave's part in the model as share."
            )
        scale = 1 if share is None else share / (1 - share) * notes.total_weight / news.weight
        wave = self.wave.mapped(dataclasses.replace(self.conforming, scale=scale), self.read)
        replay = Source.of(self._replay(seed, threads), None)
        storages = {v.name: self._storage(v) for v in self.conforming.variables}
        return Source(replay.names, wave.parts + replay.parts, storages=storages)

    def finish(self, new: Fitted) -> Fitted:
        """Count real rows, and not synthetic ones."""
        old, support = self.old, list(new.notes.support)
        earlier = {
            (variable.name, label): rows
            for variable, counts in _label_supports(old)
            for label, rows in zip(variable.labels, counts, strict=True)
        }
        rows = self.news.labels + Counter(earlier)
        supported = {variable.name for variable, _ in _label_supports(old)}
        for variable, _ in _label_supports(new):
            if variable.name in supported:
                support[new.index[variable.name]] = [
                    min(rows[variable.name, at], ENOUGH_SUPPORT) for at in variable.labels
                ]
        kinds = {name: new.schema.get(name, Ignore()) for name in old.schema}
        if lost := old.notes.links.keys() - new.notes.links.keys():
            warn(f"With the new rows, {listing(sorted(lost))} no longer follows from a link.")
        if old.notes.controls:
            warn("The control totals hold for the earlier waves alone. Calibrate the model again.")
        notes = dataclasses.replace(
            new.notes,
            schema=[(name, kind.to_dict()) for name, kind in kinds.items()],
            support=support,
            frame_kind=old.notes.frame_kind,
            roles=old.notes.roles | {"group": self.roles["group"] or old.notes.roles["group"]},
            rows=old.notes.rows + self.news.rows,
            links=_counting_both(new.notes.links),
            skips=_counting_both(new.notes.skips),
        )
        return new.but(notes=notes)

    def _storage(self, variable: Variable) -> Storage:
        """The old one, unless it cannot hold the new values."""
        storage = variable.storage
        if variable.name in self.news.fractions and not pa.types.is_floating(storage.type):
            return Storage("double")
        try:
            from_text(self.new_labels.get(variable.name) or [], storage.type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return Storage("string") if isinstance(variable, Labels) else storage
        return storage

    def _replay(self, seed: int, threads: int) -> Frame:
        """Synthetic rows with the earlier waves' weight, and a few for each label they miss."""
        old, simulation = self.old, Simulation(self.old, seed, False, threads)
        rows = int(np.clip(REPLAY * old.notes.rows, FEWEST_REPLAYED, MOST_REPLAYED))
        drawn = {name: values.array for name, values in simulation.sample(rows, {}).items()}
        weight = old.notes.total_weight / rows
        tables = [self._conformed(arrow_frame(pa.table(drawn)), weight)]
        for variable, support in _label_supports(old):
            states = variable.encode(drawn[variable.name]).states
            missed = (
                np.bincount(states, minlength=variable.states)[: variable.states] == 0
            ) & np.greater(support, 0)
            if missed.any():
                labels = plain(variable.values).take(np.flatnonzero(missed).repeat(SHARED_BY))
                given = arrow_frame(pa.table({variable.name: labels}))
                with collecting():  # that few rows support them is no news
                    rare = simulation.sample_by_row(given, None)
                tables.append(self._conformed(rare, weight / (2 * SHARED_BY)))
        return arrow_frame(pa.concat_tables(tables))

    def _conformed(self, frame: Frame, weight: float) -> pa.Table:
        return Conforming(self.conforming.variables, frame.names, None, None, weight)(frame).native


def _label_supports(fitted: Fitted) -> list[tuple[Labels, list[int]]]:
    pairs = zip(fitted.variables, fitted.notes.support, strict=False)
    return [
        (v, rows) for v, rows in pairs if isinstance(v, Labels) and rows and v.name in fitted.index
    ]


def _counting_both(findings: dict[str, str]) -> dict[str, str]:
    """What a fit found ends with a count of rows, and those of earlier waves were synthetic."""
    return {
        name: re.sub(r" rows\)$", " real and synthetic rows)", text)
        for name, text in findings.items()
    }
