"""The public choice model. Each method checks its arguments and hands over."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from .._base.arrays import Floats
from .._base.checks import Names, names_of, number_between, seed_of
from .._base.errors import InputError
from .._frames.frame import Frame, NativeFrame
from .._frames.roles import query_weights
from .._io.opening import Table, open_frame
from .._io.reading import is_file
from .._model.shell import Shell
from .declaration import Bounds, Declaration, Expression
from .effects import Effects
from .fitted import FittedChoice
from .queries import Queries
from .scenario import Scenario, apply_changes, columns_read
from .summary import Interval, Summary, describe, summarise, value_of_time


class ChoiceModel(Shell[FittedChoice]):
    """A multinomial logit; with `hidden`, a conditional RBM; with `attitudes`, an ICLV model.

    A formula is a column's name, a number, or arithmetic such as "cost * (has_pass == 0)".

    Args:
        choice: The column that holds the chosen alternative.
        utilities: For each alternative, its coefficients' names and the formulas they multiply.
            A name in several utilities is one shared coefficient, and a formula of 1 a constant.
        available: For some alternatives, a formula that is 0 where they cannot be chosen.
        traits: Formulas for the traveller and the trip, which drive the latent units. They must
            not hold any alternative's time or cost.
        hidden: The number of latent units that no indicator measures.
        attitudes: For each further latent unit, the columns that measure it, and their types.
        fixed: Values for parameters that are not to be estimated.
        bounds: Lower and upper limits for some parameters. None is no limit.
        penalty: How strongly the weights of the hidden units are pulled towards 0.
        starts: From how many random points a model with latent units is estimated.
        seed: Of those points. None takes a random one.
        threads: By default all cores, or what `OMP_NUM_THREADS` or threadpoolctl allows.
    """

    _state = FittedChoice

    def __init__(
        self,
        choice: str,
        utilities: Mapping[Any, Mapping[str, Expression]],
        *,
        available: Mapping[Any, Expression] | None = None,
        traits: Iterable[str] = (),
        hidden: int = 0,
        attitudes: Mapping[str, Mapping[str, object]] | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Mapping[str, Bounds] | None = None,
        penalty: float | None = None,
        starts: int | None = None,
        seed: int | None = 0,
        threads: int | None = None,
    ) -> None:
        super().__init__(locals())
        self._declared = Declaration(
            choice, utilities, available or {}, self._arguments["traits"], hidden, attitudes or {},
            fixed or {}, bounds or {}, penalty, starts, seed_of(seed),
        )  # fmt: skip

    @classmethod
    def _of(cls, fitted: FittedChoice, threads: int | None) -> Self:
        return cls(**fitted.design.declared.arguments(), threads=threads)._with(fitted)

    def _plain_arguments(self) -> dict[str, Any]:
        return self._declared.arguments()

    def fit(
        self, trips: Table, y: None = None, *, weight: str | None = None, group: str | None = None
    ) -> Self:
        """Estimate by maximum likelihood. If this fails, the model stays as it was.

        Args:
            trips: A pandas, polars or Arrow frame, or the path of a file, with a row per choice.
            y: Always None, as scikit-learn passes it. The choice is a column of `trips`.
            weight: A column of survey weights. Their scale does not matter.
            group: A column such as the household, by which errors are clustered.
        """
        from .estimation import estimate  # queries need not wait for SciPy

        if y is not None:
            raise InputError("fit takes one table, with the choice as a column. Leave out y.")
        frame = open_frame(trips, used={*self._declared.columns, weight}.__contains__)
        kind = "pandas" if is_file(trips) else frame.kind
        self._model = estimate(self._declared, frame, kind, weight, group, self._threads())
        return self

    def summary(
        self, time: Names | None = None, cost: str = "cost", *, scale: float = 1
    ) -> Summary:
        """Estimates, errors, measures of fit and values of time.

        The arguments are as for `value_of_time`. `time` may list several coefficients, and by
        default takes those named like `time` or `time_car`.
        """
        times = None if time is None else names_of(time)
        return summarise(self._fitted, times, cost, number_between(scale, "scale", 0), self._kind)

    def value_of_time(
        self, time: str = "time", cost: str = "cost", *, scale: float = 1, level: float = 0.95
    ) -> Interval:
        """`scale` times the ratio of two coefficients, with its confidence interval.

        It is in the units of their formulas: `scale=60` turns money a minute into money an hour.
        """
        return value_of_time(self._fitted, time, cost, number_between(scale, "scale", 0), level)

    def predict_proba(self, trips: Table, target: str | None = None) -> NativeFrame:
        """The probability of each alternative, a column each. `target` can only be the choice."""
        return self._queries(target).probabilities(self._frame(trips))

    def predict(self, trips: Table, target: Names | None = None) -> NativeFrame:
        """The likeliest alternative. This overstates common ones: to count trips, use `sample`."""
        return self._queries(target).predict(self._frame(trips))

    def sample(
        self, *, given: Table, key: str | None = None, seed: int | None = None
    ) -> NativeFrame:
        """The table `given`, with the choice drawn wherever it is absent or empty.

        Args:
            given: A table with the model's inputs.
            key: A column that identifies its rows. A row's noise then depends on its key and not
                on its position.
            seed: Repeats the noise, so that runs differ only by their inputs. None takes a random
                one.
        """
        return self._queries().sample(self._frame(given), key, seed_of(seed)).native

    def transform(self, trips: Table) -> NativeFrame:
        """The probability that each attitude and hidden unit is on, given the inputs alone."""
        return self._queries().transform(self._frame(trips))

    def log_loss(self, trips: Table, *, weight: str | None = None) -> float:
        """The mean of -log P(the chosen alternative). `weight` is as for `elasticities`."""
        frame = self._frame(trips, weight)
        return self._queries().log_loss(frame, self._weights(frame, weight))

    def score(self, trips: Table, y: None = None) -> float:
        """Minus `log_loss`, for scikit-learn's searches."""
        return -self.log_loss(trips)

    def elasticities(
        self,
        trips: Table,
        columns: Names,
        *,
        change: float | None = None,
        weight: str | None = None,
        by_row: bool = False,
        level: float | None = 0.95,
    ) -> NativeFrame:
        """The elasticity of each alternative's share with respect to each of `columns`.

        Args:
            trips: The population.
            columns: Numeric inputs as they stand in the table, each varied on its own.
            change: None gives point elasticities, and 0.1 arc elasticities for a rise of 10%.
            weight: By default the column that `fit` had, if it is there.
            by_row: Give those of each row's probabilities instead, for one column.
            level: Of the confidence intervals. With `by_row`, None leaves them out.
        """
        frame, names = self._frame(trips, weight), names_of(columns)
        if not names or (by_row and len(names) > 1):
            raise InputError(f"Name {'one column' if by_row else 'a column'}, not {columns!r}.")
        if by_row:
            return self._effects.row_elasticities(frame, names[0], change, level)
        level = number_between(level, "level", 0, 1)
        return self._effects.elasticities(frame, names, change, self._weights(frame, weight), level)

    def scenario(
        self,
        trips: Table,
        changes: Mapping[str, object] | Table,
        *,
        weight: str | None = None,
        level: float = 0.95,
    ) -> Scenario:
        """Compare the shares under changed inputs with those of `trips`.

        Args:
            trips: The population.
            changes: For some inputs, a formula such as "fare * 1.1", a number or a label; or else
                the whole table as it would be.
            weight, level: As for `elasticities`.
        """
        frame = self._frame(trips, weight, *columns_read(self._fitted, changes))
        if isinstance(changes, Mapping):
            changed = apply_changes(self._effects, frame, changes)
        else:
            changed = self._frame(changes)
        return Scenario(self._effects, frame, changed, self._weights(frame, weight), level)

    @property
    def estimates(self) -> dict[str, float]:
        """The value of each named parameter."""
        return dict(self._fitted.estimates)

    def __repr__(self) -> str:
        state = "not fitted" if self._model is None else describe(self._model)
        return f"<mdcrbm.ChoiceModel: {state}>"

    @property
    def _effects(self) -> Effects:
        return Effects(self._fitted, self._threads())

    def _weights(self, frame: Frame, weight: str | None) -> Floats:
        return query_weights(frame, weight, self._fitted.notes.roles["weight"])

    def _queries(self, target: Names | None = None) -> Queries:
        if names_of(target) not in ([], [choice := self._fitted.design.declared.choice]):
            raise InputError(f"This model predicts only {choice!r}, not {target!r}.")
        return Queries(self._fitted, self._threads())
