"""The public model. Each method checks its arguments and hands over."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa

from . import _core
from ._base import devices
from ._base.checks import Names, names_of, number_between, seed_of, whole_number
from ._base.devices import Compute
from ._base.errors import InputError
from ._base.records import from_stored
from ._columns.rules import Broken, Rule
from ._columns.schema import Schema, SchemaSource, ZonesSource, read_declarations
from ._fit import stages, waves
from ._fit.checkpoint import Checkpoint
from ._fit.passes import Preparation
from ._fit.settings import Settings
from ._frames.frame import NativeFrame, Values, build, table_of
from ._io.opening import Table, open_table, workers_for
from ._io.parts import Source
from ._io.workers import Workers
from ._io.writing import FilePath
from ._model.fitted import Fitted
from ._model.notes import spelt
from ._model.shell import Shell
from ._queries.asking import Asking
from ._queries.batched import BatchQueries
from ._queries.drawing import MOST_DRAWS, Counts, check_count, check_sample
from ._queries.given import Unseen, is_lenient
from ._queries.latent_units import LatentUnits
from ._queries.prediction import quantile_levels
from ._queries.sensitivity import sensitivity

if TYPE_CHECKING:
    from ._report.evaluation import Evaluation
    from ._totals.od_matrix import By

type Method = Literal["pseudo", "cd", "pcd"]

MOST_ROWS = 2**31 - 1


class RBM(Shell[Fitted]):
    """One restricted Boltzmann machine over all columns of a table.

    Every setting left at None is chosen from the table.

    Args:
        hidden: The number of latent units.
        schema: Types for the columns that should not be inferred, as a mapping or a TOML file.
        links: Columns that follow from others, to add to those that are found. False finds none.
        rules: Combinations of two columns that cannot occur.
        zones: A map of the table's zones: `Zones`, or the path of a table for it.
        method: Pseudo-likelihood, contrastive divergence, or persistent contrastive divergence.
        gibbs_steps: The k of CD-k, for the last two.
        epochs: The most passes over the table.
        batch_size: Rows per optimiser step.
        learning_rate: Adam's peak rate.
        momentum: Trains by the published recipe, for which `RBM.classic` has the defaults.
        penalty: The strength of the sparsity penalty, in standard errors.
        validation: The share of groups held out to decide when to stop. 0 holds out none.
        seed: The same seed and table give the same model. None takes a random one.
        threads: By default all cores, or what `OMP_NUM_THREADS` or threadpoolctl allows.
        device: "cpu", or "cuda" for an NVIDIA GPU. By default `MDCRBM_DEVICE`, or else the CPU.
        progress: Whether `fit` shows a progress bar. By default it does in a terminal or notebook.
    """

    _state = Fitted

    def __init__(
        self,
        hidden: int | None = None,
        *,
        schema: SchemaSource = None,
        links: Mapping[str, object] | bool = True,
        rules: Iterable[Rule] = (),
        zones: ZonesSource = None,
        method: Method = "pseudo",
        gibbs_steps: int = 1,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        momentum: float | None = None,
        penalty: float | None = None,
        validation: float = 0.1,
        seed: int | None = 0,
        threads: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> None:
        super().__init__(locals())
        self._settings = Settings(
            hidden,
            epochs,
            batch_size,
            learning_rate,
            penalty,
            validation,
            seed_of(seed),
            method,
            gibbs_steps,
            momentum,
        )
        self._declared = read_declarations(schema, links, self._arguments["rules"], zones)
        self.device = device
        self._backend()
        self.progress = progress

    @classmethod
    def classic(
        cls,
        hidden: int,
        epochs: int = 100,
        batch_size: int = 128,
        learning_rate: float = 0.01,
        *,
        momentum: float = 0.9,
        method: Method = "cd",
        gibbs_steps: int = 1,
        schema: SchemaSource = None,
        links: Mapping[str, object] | bool = False,
        rules: Iterable[Rule] = (),
        validation: float = 0.1,
        seed: int | None = 0,
        threads: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> Self:
        """The recipe of Wong & Farooq (2018): their units, and gradient steps with momentum.

        It runs all its epochs at one rate, with no penalty and no calibration. Validation rows are
        only watched, and never trained on. The arguments are as for `RBM`.
        """
        if None in (hidden, epochs, batch_size, learning_rate, momentum):
            raise InputError(
                "The classic recipe chooses no setting by itself, so none may be None."
            )
        return cls(penalty=0, **{name: value for name, value in locals().items() if name != "cls"})

    @classmethod
    def _of(cls, fitted: Fitted, threads: int | None, device: str | None) -> Self:
        arguments = vars(from_stored(Settings, fitted.notes.settings)) | fitted.notes.declared
        return cls(schema=fitted.schema, threads=threads, device=device, **arguments)._with(fitted)

    def fit(
        self,
        trips: Table,
        y: object = None,
        *,
        weight: str | None = None,
        group: str | None = None,
        columns: Names | None = None,
        target: Names | None = None,
        broken: Broken = "error",
        checkpoint: FilePath | None = None,
        client: Any = None,
    ) -> Self:
        """Learn the joint distribution of a table. If this fails, the model stays as it was.

        Args:
            trips: A pandas, polars, Arrow or Dask frame, or the path of a file of any size. Cells
                may be empty.
            y: Only there for scikit-learn. What is to be predicted is a column of the table.
            weight: A column of survey weights.
            group: A column such as the household. Validation keeps each group whole, and a number
                is kept exactly only if several groups report it.
            columns: Model only these.
            target: Favour the prediction of these.
            broken: "drop" leaves out and counts the rows that break one of the `rules`.
            checkpoint: A file that keeps the progress, and is removed at the end. If the fit is
                stopped, the same call goes on from there and gives the same model.
            client: A Dask client, or the address of a scheduler, whose workers then do the work.
        """
        self._check_y(trips, y)
        chosen = None if columns is None else names_of([*names_of(columns), *names_of(target)])
        preparation = Preparation(
            self._declared,
            chosen,
            weight,
            group,
            self.threads,
            self._settings,
            self.progress,
            broken,
        )
        saved = None if checkpoint is None else Checkpoint(checkpoint)
        with workers_for(trips, client) as workers:
            source = open_table(trips, preparation.is_used, workers, self.threads)
            self._model = self._fit(source, preparation, workers, target, saved)
        return self

    def partial_fit(
        self,
        trips: Table,
        *,
        share: float | None = None,
        weight: str | None = None,
        group: str | None = None,
        target: Names | None = None,
        broken: Broken = "error",
        checkpoint: FilePath | None = None,
        client: Any = None,
    ) -> Self:
        """Update the model with a new wave of trips. It needs none of the earlier rows.

        New labels and ranges are added, and the earlier ones stay. Until a model is fitted, this
        is `fit`.

        Args:
            share: The new wave's part in the updated model. By default each wave counts by its
                total weight, or by its rows.
            weight, group: By default the columns that `fit` had, if they are there.
            trips, target, broken, checkpoint, client: As for `fit`.
        """
        share = None if share is None else number_between(share, "share", 0, 1)
        if (old := self._model) is None:
            rest: dict[str, Any] = {"target": target, "checkpoint": checkpoint, "client": client}
            return self.fit(trips, weight=weight, group=group, broken=broken, **rest)
        saved = None if checkpoint is None else Checkpoint(checkpoint)
        with workers_for(trips, client) as workers:
            update = waves.Update(old, trips, weight, group, workers, self._threads())
            source = update.source(share, self._settings.seed, self._threads())
            declared = update.declarations(self._declared)
            roles = waves.WEIGHT, waves.GROUP
            preparation = Preparation(
                declared, None, *roles, self.threads, self._settings, self.progress, broken
            )
            self._model = update.finish(self._fit(source, preparation, workers, target, saved))
        return self

    def _fit(
        self,
        source: Source,
        preparation: Preparation,
        workers: Workers,
        target: Names | None,
        checkpoint: Checkpoint | None,
    ) -> Fitted:
        compute = Compute(self._backend(remote=workers.remote), self._threads())
        return stages.fit(
            source,
            preparation,
            workers,
            targets=names_of(target),
            compute=compute,
            checkpoint=checkpoint,
        )

    def batches(self, rows: int | None = None, *, client: Any = None) -> BatchQueries:
        """The same queries in bounded memory, as in `model.batches().sample(n).save(path)`.

        Args:
            rows: The most in a batch. By default a batch has about four million cells.
            client: As for `fit`.
        """
        self._backend(remote=client is not None)
        return BatchQueries(self._asking("error"), rows, client)

    def sample(
        self,
        n: int | None = None,
        *,
        given: Mapping[str, object] | Table | None = None,
        key: str | None = None,
        weight: str | None = None,
        seed: int | None = None,
        unseen: Unseen = "error",
    ) -> NativeFrame:
        """Draw synthetic trips.

        Args:
            n: How many, unless `given` is a table.
            given: For some columns, a value, a list of labels, or bounds such as
                `{"at_least": "07:00", "below": "09:00"}`; or a table, whose every row then gets
                its absent columns and empty cells drawn.
            key: A column of `given` that identifies its rows. A row's draw then depends on its key
                and not on its position.
            weight: The name of a column to add, of equal weights that sum to `total_weight`.
            seed: Repeats the draw. None takes a random one.
            unseen: "missing" treats a label that the model never saw as unknown, and so too a
                derived value that contradicts its link.
        """
        asking = self._asking(unseen, seed)
        check_sample(self._fitted, given, key, weight)
        if given is not None and not isinstance(given, Mapping):
            frame = self._frame(given)
            check_count(n, frame.rows)
            return asking.simulation.sample_by_row(frame, key).native
        rows = whole_number(n, "n", 0, MOST_ROWS)
        return asking.draw(dict(given or {}), weight, rows, range(rows))

    def impute(
        self,
        trips: Table,
        *,
        columns: Names | None = None,
        draws: int = 1,
        key: str | None = None,
        seed: int | None = None,
        unseen: Unseen = "error",
        return_counts: bool = False,
    ) -> NativeFrame:
        """Fill the empty cells with draws. Unlike `predict`, this keeps shares and spreads right.

        A question that was skipped, such as the parking fee of a walk, stays empty.

        Args:
            trips: A table with any of the model's columns.
            columns: Fill only these.
            draws: More than one stacks that many completed tables, numbered in a column `draw`.
                They differ by the model's own uncertainty too, as Rubin's rules require.
            key, seed, unseen: As for `sample`.
            return_counts: Return a pair: the table, and the number of cells filled by column.
                Its attribute `skipped` counts the cells that were left empty.
        """
        filled, counts = self._asking(unseen, seed).simulation.impute(
            self._frame(trips),
            None if columns is None else names_of(columns),
            whole_number(draws, "draws", 1, MOST_DRAWS),
            key,
        )
        return (filled.native, Counts(counts)) if return_counts else filled.native

    def predict(
        self,
        trips: Table,
        target: Names,
        *,
        quantiles: float | Iterable[float] | None = None,
        unseen: Unseen = "error",
    ) -> NativeFrame:
        """The likeliest label, the mean or the circular mean of each target, given the rest.

        Likeliest labels overstate common labels. To label trips for counting, use `impute`.
        Each of `quantiles` adds a column such as `distance_q0.9` for every ordered target.
        """
        levels = quantile_levels(quantiles)
        return self._asking(unseen).prediction.predict(self._frame(trips), names_of(target), levels)

    def predict_proba(self, trips: Table, target: str, *, unseen: Unseen = "error") -> NativeFrame:
        """The probability of each label of `target` given the row's other cells, a column each."""
        return self._asking(unseen).prediction.probabilities(self._frame(trips), target)

    def transform(self, trips: Table, *, unseen: Unseen = "error") -> NativeFrame:
        """The probability that each latent unit is on, as columns `h0`, `h1` and so on."""
        return self._asking(unseen).prediction.transform(self._frame(trips))

    def log_likelihood(
        self,
        trips: Table,
        *,
        method: Literal["auto", "exact", "estimated", "pseudo"] = "auto",
        seed: int | None = 0,
        unseen: Unseen = "error",
    ) -> NativeFrame:
        """Each row's `log_likelihood`, its `standard_error`, and the `kind` of score that it is.

        By default it is exact where the latent states are few enough to enumerate, and otherwise
        estimated by annealed importance sampling. Unknown cells are summed out.
        """
        return self._asking(unseen, seed).scoring.log_likelihood(self._frame(trips), method)

    def score(self, trips: Table, y: object = None, *, weight: str | None = None) -> float:
        """The mean pseudo-log-likelihood of the rows, to choose settings by. Higher is better.

        Labels that the model never saw count as unknown. Real-valued units have no such score, so
        a model with any gives its mean log-likelihood.

        Args:
            trips: Rows that the model was not fitted on.
            y: As for `fit`.
            weight: By default the column that `fit` had, if it is there.
        """
        self._check_y(trips, y)
        frame = self._frame(trips, weight)
        weights = self._weights(frame, weight)
        method = "auto" if any(each.column.units for each in self._fitted.free) else "pseudo"
        scores = self._asking("missing").scoring.log_likelihood(frame, method)
        return float(np.average(scores["log_likelihood"], weights=weights))

    def free_energy(self, trips: Table, *, unseen: Unseen = "error") -> NativeFrame:
        """Each row's free energy. Among rows with the same cells known, the highest are oddest."""
        return self._asking(unseen).scoring.free_energy(self._frame(trips))

    def evaluate(
        self,
        test: Table,
        *,
        train: Table | None = None,
        weight: str | None = None,
        group: str | None = None,
        seed: int | None = 0,
    ) -> "Evaluation":
        """Compare the model with real rows that it never saw.

        Args:
            test: Those rows.
            train: The rows that it was fitted on, for the checks for copied rows and
                impossible pairs.
            weight, group: As for `fit`. By default the columns that `fit` had, if they are there.
            seed: Of the synthetic rows.
        """
        from ._report.evaluation import evaluate

        return evaluate(
            self._fitted,
            test,
            train=train,
            weight=weight,
            group=group,
            seed=seed_of(seed),
            threads=self._threads(),
            history=self.history,
        )

    def sensitivity(
        self,
        trips: Table,
        target: str,
        column: str,
        *,
        change: float | None = None,
        to: object = None,
        weight: str | None = None,
        by_row: bool = False,
        unseen: Unseen = "error",
    ) -> NativeFrame:
        """How the prediction of `target` differs between trips that differ only in `column`.

        This is an association in the data, and not the effect of a policy: where a higher fare
        reveals a rail route, it shows more transit at higher fares. For effects, use `ChoiceModel`.

        Args:
            trips: The rows to average over. They must hold `column`.
            target: A column of labels, whose probabilities are compared, or of magnitudes.
            column: The input to vary.
            change: Its relative change. The default, 0.1, is a rise of 10%.
            to: Instead, one value or label for every row.
            weight: By default the column that `fit` had, if it is there.
            by_row: Give each row's difference, and no averages.
            unseen: As for `predict`.
        """
        prediction, frame = self._asking(unseen).prediction, self._frame(trips, weight)
        weights = None if by_row else self._weights(frame, weight)
        return sensitivity(prediction, frame, target, column, change, to, weights)

    def od_matrix(self, by: "By" = None) -> NativeFrame:
        """The expected trips from each origin to each destination, which add up to `total_weight`.

        Args:
            by: Columns to split the trips by. A mapping also says which labels or bands each has,
                as in `{"mode": None, "departure": [(7, 9), (16, 18)]}`.
        """
        from ._totals.od_matrix import Matrices

        table = Matrices(self._fitted, by, self._threads()).table()
        columns = {name: Values(table[name].combine_chunks()) for name in table.column_names}
        return build(columns, self._kind)

    def save_omx(self, path: FilePath, by: "By" = None) -> None:
        """Write `od_matrix` as an OMX file, with a matrix for each class of `by`."""
        from ._totals.od_matrix import Matrices

        Matrices(self._fitted, by, self._threads()).write_omx(path)

    def calibrate(
        self,
        targets: Mapping[Any, Any] | Table | list[Table] | None = None,
        *,
        trip_length: float | None = None,
    ) -> Self:
        """A new model whose samples meet control totals, and keep the other associations.

        Args:
            targets: For each column, shares or numbers of trips by label, as in
                `{"mode": {"bus": 0.2}}`. A numeric column takes values, or bands such as `(0, 5)`.
                Two columns take pairs, as in `{("district", "mode"): {("north", "bus"): 900}}`.
                Or else tables or files, with a column of totals beside one or two of the model's.
                The totals of an earlier call still hold, unless these replace them.
            trip_length: The mean distance between a trip's zones, with 0 within one. It is in km,
                or in the unit of the map's skim.
        """
        from ._totals.calibrate import calibrate  # which loads SciPy

        if trip_length is not None:
            trip_length = number_between(trip_length, "trip_length", 0)
        return self._with(calibrate(self._fitted, targets, trip_length, self._threads()))

    def latent_units(self, compare: Iterable["RBM"] = ()) -> LatentUnits:
        """The size and profile of each latent unit.

        Args:
            compare: Models fitted on the same table with other seeds, to measure stability.
        """
        others = [other._fitted for other in ([compare] if isinstance(compare, RBM) else compare)]
        if any(other.index.keys() != self._fitted.index.keys() for other in others):
            raise InputError("compare takes models of the same columns, fitted with other seeds.")
        return LatentUnits(self._fitted, others, self._kind, self._threads())

    @property
    def schema(self) -> Schema:
        """The type of every column once fitted; until then, the declared ones."""
        return dict(self._declared.columns if self._model is None else self._model.schema)

    @property
    def links(self) -> dict[str, str]:
        """For each derived column, its formula and the training rows that were exceptions."""
        return dict(self._fitted.notes.links)

    @property
    def ties(self) -> list[str]:
        """The columns that fix each other in part, and the bounds that draws keep."""
        return list(self._fitted.notes.ties)

    @property
    def skips(self) -> dict[str, str]:
        """For each column with skipped questions, where it stays empty."""
        return dict(self._fitted.notes.skips)

    @property
    def history(self) -> NativeFrame:
        """Per epoch, the cost on training and validation rows, and each column's errors."""
        figures = self._fitted.history()
        costs = {name: figures.pop(name) for name in ("training", "validation")}
        columns = {name: pa.array(each, pa.float64()) for name, each in (costs | figures).items()}
        columns = {"epoch": pa.array(1 + np.arange(len(costs["training"])))} | columns
        return build({name: Values(array) for name, array in columns.items()}, self._kind)

    @property
    def residuals(self) -> NativeFrame:
        """For each control total, its share: the `target`, `before`, `after`, and the gap left."""
        if not (controls := self._fitted.notes.controls):
            raise InputError("Only a model that calibrate returned has residuals.")
        names = "column", "label", "target", "before", "after", "residual"
        rows = [(spelt(row[0]), spelt(row[1]), *row[2:], row[4] - row[2]) for row in controls]
        return table_of(dict(zip(names, zip(*rows, strict=True), strict=True)), self._kind)

    def __repr__(self) -> str:
        if self._model is None:
            return "<mdcrbm.RBM, not fitted>"
        notes = self._model.notes
        return (
            f"<mdcrbm.RBM of {len(self._model.index)} columns and {notes.recipe['hidden']} "
            f"latent units, fitted on {notes.rows:,} rows>"
        )

    def _plain_arguments(self) -> dict[str, Any]:
        schema = {name: kind.to_dict() for name, kind in self._declared.columns.items()}
        return (
            self.get_params()
            | self._declared.arguments()
            | {"schema": schema, "zones": self._declared.zones}
        )

    @property
    def _fitted(self) -> Fitted:
        self._model = super()._fitted.on(self._backend())
        return self._model

    def _asking(self, unseen: Unseen, seed: int | None = 0) -> Asking:
        return Asking(self._fitted, is_lenient(unseen), self.threads, seed_of(seed), self._kind)

    def _backend(self, *, remote: bool = False) -> _core.Backend:
        if remote and self.device == "cuda":
            raise InputError(
                "device='cuda' does not reach Dask workers. Leave it out, and set "
                "MDCRBM_DEVICE=cuda for them and for this process."
            )
        return devices.backend_for(self.device)
