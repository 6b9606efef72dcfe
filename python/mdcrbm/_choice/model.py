"""The public choice model. Each method checks its arguments and hands over."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from .._base.checks import Names, names_of, number_between, seed_of
from .._base.errors import InputError
from .._columns.zones import Zones
from .._frames.frame import NativeFrame
from .._io.opening import Table, open_frame
from .._io.reading import is_file
from .._model.shell import Shell
from .arguments import Bounds, Expression
from .comparing import LikelihoodRatio, likelihood_ratio
from .declaration import Declaration
from .effects import Effects
from .fitted import FittedChoice
from .queries import Queries
from .scenario import Changed, Scenario, apply_changes, apply_zones, columns_read
from .summary import Interval, Summary, describe, summarise, value_of_time


class ChoiceModel(Shell[FittedChoice]):
    """A multinomial, nested or mixed logit; with `hidden`, a conditional RBM; with `attitudes`, an
    ICLV model.

    A formula is a column's name, a number, or arithmetic such as "cost * (has_pass == 0)".

    Args:
        choice: The column that holds the chosen alternative.
        utilities: For each alternative, its coefficients' names and the formulas they multiply.
            A name in several utilities is one shared coefficient, and a formula of 1 a constant.
            With `case` or `zones`, one such mapping can serve all alternatives.
        available: For some alternatives, a formula that is 0 where they cannot be chosen. With
            `case` or `zones`, one formula can serve all.
        nests: Named lists of alternatives that are closer substitutes. Each has a scale.
        random: "normal" or "lognormal" for the coefficients that vary between people. They are the
            same within the `group` that `fit` gets.
        draws: How many quasi-random draws of those each group gets. The default is 1,024.
        case: For a table with a row per alternative, the column that tells the choices apart.
            `choice` then marks the chosen rows.
        alternative: The column that names such a row's alternative.
        zones: For a choice among zones. Formulas can then read their columns and skims, `size`,
            and `km`, the straight line.
        origin: The column of zones from which skims and `km` are measured.
        traits: Formulas for the traveller and the trip, which drive the latent units. They must
            not hold any alternative's time or cost.
        hidden: The number of latent units that no indicator measures.
        attitudes: For each further latent unit, the columns that measure it, and their types.
        fixed: Values for parameters that are not to be estimated.
        bounds: Lower and upper limits for some parameters. None is no limit.
        penalty: How strongly the weights of the hidden units are pulled towards 0.
        starts: From how many random points the search starts: 4 with latent units, and else 1.
        seed: Of those points, and of the draws. None takes a random one.
        threads: By default all cores, or what `OMP_NUM_THREADS` or threadpoolctl allows.
    """

    _state = FittedChoice
    _zones: Zones | None = None

    def __init__(
        self,
        choice: str,
        utilities: Mapping[Any, Mapping[str, Expression]] | Mapping[str, Expression],
        *,
        available: Mapping[Any, Expression] | Expression | None = None,
        nests: Mapping[str, Iterable[Any]] | None = None,
        random: Mapping[str, str] | None = None,
        draws: int | None = None,
        case: str | None = None,
        alternative: str | None = None,
        zones: Zones | None = None,
        origin: str | None = None,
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
        if zones is not None and not (isinstance(zones, Zones) and origin):
            raise InputError("zones= takes an mdcrbm.Zones, and needs origin=, a column of zones.")
        self._zones = zones
        declared: dict[str, Any] = self._arguments | {"seed": seed_of(seed)}
        del declared["zones"], declared["threads"]
        self._declared = Declaration(**declared)

    @classmethod
    def _of(cls, fitted: FittedChoice, threads: int | None) -> Self:
        return cls(**fitted.design.declared.arguments(), threads=threads)._with(fitted)

    def _plain_arguments(self) -> dict[str, Any]:
        return self._declared.arguments() | ({"zones": self._zones} if self._zones else {})

    def fit(
        self, trips: Table, y: object = None, *, weight: str | None = None, group: str | None = None
    ) -> Self:
        """Estimate by maximum likelihood. If this fails, the model stays as it was.

        Args:
            trips: A pandas, polars or Arrow frame, or the path of a file, with the choices.
            y: Not used, but scikit-learn passes it. The choice is a column of `trips`.
            weight: A column of survey weights. Their scale does not matter.
            group: A column such as the household, by which errors are clustered, and within which
                random coefficients are the same.
        """
        from .estimation import estimate  # queries need not wait for SciPy

        self._check_y(trips, y)
        if self._zones is None and self._declared.origin:
            raise InputError("origin= needs zones=. After load, give them with set_params.")
        used = {*self._declared.columns, weight}
        frame = open_frame(trips, used=used.__contains__, threads=self._threads())
        kind = "pandas" if is_file(trips) else frame.kind
        self._model = estimate(
            self._declared, frame, self._zones, kind, weight, group, self._threads()
        )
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

    def likelihood_ratio(self, other: "ChoiceModel") -> LikelihoodRatio:
        """Test whether the model with fewer parameters, a restriction of the other, fits as well.

        Both must be fitted on the same choices. The test allows for weights and groups.
        """
        if not isinstance(other, ChoiceModel):
            raise InputError(f"likelihood_ratio takes another fitted choice model, not {other!r}.")
        return likelihood_ratio(self._fitted, other._fitted)

    def calibrate(
        self, trips: Table, shares: Mapping[Any, float] | None = None, *, weight: str | None = None
    ) -> Self:
        """A copy of the model, whose constants are moved until it expects the observed shares.

        Args:
            trips: The population.
            shares: A share, percentage or count for each alternative. By default, those of the
                choices in `trips`.
            weight: As for `elasticities`.
        """
        from .calibrating import calibrate  # as in fit

        frame = self._frame(trips, weight)
        return self._with(
            calibrate(self._fitted, frame, shares, self._weights(frame, weight), self._threads())
        )

    def logsum(self, trips: Table) -> NativeFrame:
        """The expected highest utility of each choice, up to a constant: its accessibility."""
        return self._queries().logsum(self._frame(trips))

    def predict_proba(self, trips: Table, target: Names | None = None) -> NativeFrame:
        """The probability of each alternative, a column each, or with `case` of each row.

        `target` can only be the choice.
        """
        return self._queries(target).probabilities(self._frame(trips))

    def predict(self, trips: Table, target: Names | None = None) -> NativeFrame:
        """The likeliest alternative. This overstates common ones: to count trips, use `sample`."""
        return self._queries(target).predict(self._frame(trips))

    def sample(
        self,
        *,
        given: Table,
        key: str | None = None,
        group: str | None = None,
        seed: int | None = None,
    ) -> NativeFrame:
        """The table `given`, with the choice drawn wherever it is absent or empty.

        Args:
            given: A table with the model's inputs.
            key: A column that identifies its rows. A row's noise then depends on its key and not
                on its position.
            group: A column whose rows share their draw of the random coefficients. By default the
                one that `fit` had, if it is there.
            seed: Repeats the noise, so that runs differ only by their inputs. None takes a random
                one.
        """
        frame = self._frame(given)
        group = self._fitted.taste_group(frame, group)
        return self._queries().sample(frame, seed_of(seed), key, group).native

    def transform(self, trips: Table) -> NativeFrame:
        """The probability that each attitude and hidden unit is on, given the inputs alone."""
        return self._queries().transform(self._frame(trips))

    def log_loss(self, trips: Table, *, weight: str | None = None) -> float:
        """The mean of -log P(the chosen alternative). `weight` is as for `elasticities`."""
        frame = self._frame(trips, weight)
        return self._queries().log_loss(frame, self._weights(frame, weight))

    def score(self, trips: Table, y: object = None) -> float:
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
            columns: Numeric inputs as they stand in the table, each varied on its own. With
                `case`, "fare[bus]" is one alternative's, and "fare" each of those in turn.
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
        changes: Mapping[str, object] | Table | Zones,
        *,
        weight: str | None = None,
        level: float = 0.95,
    ) -> Scenario:
        """Compare the shares under changed inputs with those of `trips`.

        Args:
            trips: The population.
            changes: For some inputs, a formula such as "fare * 1.1", a number or a label; or else
                the whole table, or the `Zones`, as they would be.
            weight, level: As for `elasticities`.
        """
        frame = self._frame(trips, weight, *columns_read(self._fitted, changes))
        if isinstance(changes, Mapping):
            changed = apply_changes(self._effects, frame, changes)
        elif isinstance(changes, Zones):
            changed = apply_zones(self._fitted, frame, changes)
        else:
            changed = Changed(self._frame(changes))
        return Scenario(self._effects, frame, changed, self._weights(frame, weight), level)

    @property
    def estimates(self) -> dict[str, float]:
        """The value of each named parameter."""
        return dict(self._fitted.estimates)

    def __repr__(self) -> str:
        state = "not fitted" if self._model is None else describe(self._model)
        return f"<mdcrbm.{self._public_class().__name__}: {state}>"

    @property
    def _effects(self) -> Effects:
        return Effects(self._fitted, self._threads())

    def _queries(self, target: Names | None = None) -> Queries:
        if names_of(target) not in ([], [choice := self._fitted.design.declared.choice]):
            raise InputError(f"This model predicts only {choice!r}, not {target!r}.")
        return Queries(self._fitted, self._threads())
