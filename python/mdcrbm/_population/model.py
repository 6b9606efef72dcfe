"""The public model of households, persons and days."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from .._base.checks import Names, names_of, seed_of, whole_number
from .._base.errors import InputError, require_columns
from .._columns.schema import SchemaSource, read_declarations
from .._columns.zones import Zones
from .._fit.settings import Settings
from .._frames.frame import Frame, NativeFrame, build
from .._io.opening import Table
from .._io.reading import is_file
from .._io.workers import Workers
from .._model.shell import Shell
from .._queries.given import Unseen, is_lenient, is_range_or_set
from . import diary_queries, fitting
from .candidates import Crew
from .controls import MOST_HOUSEHOLDS, Controls, Demand
from .fitted import FittedPopulation
from .population import Population
from .summary import summary
from .survey import HOUSEHOLDS, PERSONS, TRIPS, KeyNames, Survey
from .synthesis import Synthesis, Tables, joined

if TYPE_CHECKING:
    from .evaluation import PopulationEvaluation


class PopulationModel(Shell[FittedPopulation]):
    """Households, their members and each member's day, as a chain of conditional RBMs.

    Args:
        zones: A map of the zones. Without one, the model learns from the trips which are near.
        schema: Types and roles for the columns that should not be inferred, as for `RBM`. A name
            counts in every table that has it, and one such as `persons.income` in that table alone.
        hidden, epochs, penalty: As for `RBM`, for each RBM of the chain.
        seed, threads, progress: As for `RBM`.
    """

    _state = FittedPopulation

    def __init__(
        self,
        *,
        zones: Zones | None = None,
        schema: SchemaSource = None,
        hidden: int | None = None,
        epochs: int | None = None,
        penalty: float | None = None,
        seed: int | None = 0,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        super().__init__(locals())
        if zones is not None and not isinstance(zones, Zones):
            raise InputError(f"zones must be a mdcrbm.Zones, not {type(zones).__name__}.")
        declared = read_declarations(schema, False, ())
        if declared.links or declared.rules:
            raise InputError("A population model takes no links or rules. It finds its own.")
        self.zones, self.progress, self._schema = zones, progress, declared.columns
        self._settings = Settings(hidden, epochs, penalty=penalty, seed=seed_of(seed))

    @classmethod
    def _of(cls, fitted: FittedPopulation, threads: int | None) -> Self:
        return cls(threads=threads, **fitted.notes.settings)._with(fitted)

    def _plain_arguments(self) -> dict[str, Any]:
        schema = {name: kind.to_dict() for name, kind in self._schema.items()}
        return self.get_params() | {"schema": schema}

    def fit(
        self,
        households: Table,
        persons: Table,
        trips: Table | None = None,
        *,
        household: str = "household",
        person: str | None = None,
        order: str | None = None,
        weight: str | None = None,
    ) -> Self:
        """Learn a survey. If this fails, the model stays as it was.

        Args:
            households, persons, trips: Frames or paths. A person with no trips stayed at home.
            household: The column that names the household, in the households and the persons.
            person: The column that names the person, within the household or overall.
            order: The column that numbers a person's trips. By default they are in order.
            weight: The households' weights. They count for their members and trips too.
        """
        survey = Survey.read(
            households, persons, trips, KeyNames(household, person, order), self.threads
        )
        self._model = fitting.fit(
            survey,
            weight=weight,
            schema=self._schema,
            zones=self.zones,
            settings=self._settings,
            frame_kind="pandas" if is_file(households) else survey.frames[HOUSEHOLDS].kind,
            threads=self._threads(),
            progress=self.progress,
        )
        return self

    def sample(
        self, n: int, *, given: Mapping[str, object] | None = None, seed: int | None = None
    ) -> Population:
        """Draw `n` households, with their members and days.

        Args:
            given: The zone that they all live in, as `{column: zone}`.
            seed: The same seed gives the same households, and a larger `n` only adds to them.
        """
        fitted, n = self._fitted, whole_number(n, "n", 0, MOST_HOUSEHOLDS)
        known = fitted.unknown(HOUSEHOLDS, 1)
        if given:
            require_columns(given, fitted.fields[HOUSEHOLDS], "given")
            if other := [name for name in given if name != fitted.name_of("home")]:
                raise InputError(f"given takes only the households' zone, and not {other[0]!r}.")
            if any(map(is_range_or_set, given.values())):
                raise InputError("given takes one zone. For several, use synthesize.")
            row = pa.table({name: [value] for name, value in given.items()})
            known = fitted.read_table(HOUSEHOLDS, Frame(row), lenient=False)
        keys = np.arange(n, dtype=np.uint64)
        blank = fitted.blank(known.repeat(n, axis=0))
        cells = fitted.draw(blank, keys, seed_of(seed), fitted.has_days, self._threads())
        return self._population(fitted.write_all(cells))

    def synthesize(
        self, controls: Controls | Iterable[Controls], *, seed: int | None = None
    ) -> Population:
        """Draw whole households that meet control totals, with their members and days.

        Args:
            controls: The first are for the finest zones, and have their `total`. That table's
                columns say where each zone lies among the areas of the others.
        """
        demand, crew = Demand.of(controls), Crew(Workers(), self._threads(), self.progress)
        synthesis = Synthesis.of(self._fitted, demand, seed_of(seed), crew)
        return self._population(
            joined(list(synthesis.blocks(crew, dict))),
            residuals=Frame(synthesis.residuals).as_kind(self._kind).native,
            conflicts=tuple(synthesis.conflicts),
        )

    def _population(self, tables: Tables, **more: Any) -> Population:
        frames = (build(table, self._kind) for table in tables.values())
        return Population(*frames, _fitted=self._fitted, _zones=self.zones, **more)

    def sample_days(
        self,
        households: Table,
        persons: Table,
        *,
        seed: int | None = None,
        unseen: Unseen = "error",
    ) -> NativeFrame:
        """Draw the trips of these people, in the survey's columns.

        A household's trips depend only on the seed, its key, and its own and its members' cells.
        Cells and columns that are absent are drawn first, and not returned.

        Args:
            unseen: "missing" treats a label that the model never saw as unknown.
        """
        fitted = self._with_days()
        survey = Survey.read(households, persons, None, fitted.key_names, self.threads)
        asked = seed_of(seed), is_lenient(unseen), self._threads()
        kind = self._kind if is_file(persons) else survey.frames[PERSONS].kind
        return build(diary_queries.sample_days(fitted, survey, *asked), kind)

    def impute(
        self,
        households: Table,
        persons: Table,
        trips: Table,
        *,
        columns: Names | None = None,
        seed: int | None = None,
        unseen: Unseen = "error",
    ) -> NativeFrame:
        """The trips, with their empty modes and purposes drawn given the rest of each day.

        Args:
            columns: Fill these instead. Times are never filled.
            seed, unseen: As for `sample_days`.
        """
        fitted = self._with_days()
        survey = Survey.read(households, persons, trips, fitted.key_names, self.threads)
        asked = seed_of(seed), is_lenient(unseen), self._threads()
        names = None if columns is None else names_of(columns)
        filled, frame = diary_queries.impute(fitted, survey, names, *asked), survey.frames[TRIPS]
        return (frame.as_kind(self._kind) if is_file(trips) else frame).with_columns(filled).native

    def evaluate(
        self,
        households: Table,
        persons: Table,
        trips: Table | None = None,
        *,
        weight: str | None = None,
        seed: int | None = 0,
    ) -> "PopulationEvaluation":
        """Compare the model with households that it never saw, and with their days.

        Args:
            weight: By default the column that `fit` had, if the households have it.
        """
        from .evaluation import evaluate

        fitted = self._fitted if trips is None else self._with_days()
        survey = Survey.read(households, persons, trips, fitted.key_names, self.threads)
        return evaluate(fitted, survey, weight, seed_of(seed), self._threads(), self._kind)

    def summary(self) -> str:
        """What `fit` made of the survey: roles, sums, and days that did not hold together."""
        return summary(self._fitted)

    def __repr__(self) -> str:
        if self._model is None:
            return "<mdcrbm.PopulationModel, not fitted>"
        tables = ", ".join(self._model.fields)
        return f"<mdcrbm.PopulationModel of {tables}, with {self.n_parameters:,} parameters>"

    def _with_days(self) -> FittedPopulation:
        if not self._fitted.has_days:
            raise InputError("This model was fitted without trips, and so knows no days.")
        return self._fitted
