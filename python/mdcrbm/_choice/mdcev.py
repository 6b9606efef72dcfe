"""The public MDCEV model: a choice model whose alternatives share a budget."""

from collections.abc import Mapping
from typing import NoReturn

from .._base.checks import Names, names_of, seed_of
from .._base.errors import InputError, require_columns
from .._frames.frame import Frame, NativeFrame
from .._io.opening import Table
from .._model.shell import Shell
from .arguments import Bounds, Expression
from .declaration import Declaration
from .fitted import FittedChoice
from .model import ChoiceModel
from .queries import AmountQueries


class MDCEV(ChoiceModel, Shell[FittedChoice]):
    """Bhat's multiple discrete-continuous extreme value model, with the gamma profile.

    Each row spends a budget, such as a day's hours, on any number of goods. `fit`, `summary`,
    `elasticities`, `scenario`, `log_loss` and `save` are those of `ChoiceModel`, with mean amounts
    in place of shares. `sample` draws the amounts of the rows that have none.

    Args:
        utilities: For each column of amounts, its coefficients' names and their formulas.
        budget: A formula for what the amounts add up to.
        outside: A good that every row has some of. It needs no utility, and without a column it
            has what the others leave.
        available, fixed, bounds, threads: As for `ChoiceModel`.
        seed: Of the quasi-random points over which means and probabilities are taken.
    """

    def __init__(
        self,
        utilities: Mapping[str, Mapping[str, Expression]],
        *,
        budget: Expression,
        outside: str | None = None,
        available: Mapping[str, Expression] | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Mapping[str, Bounds] | None = None,
        seed: int | None = 0,
        threads: int | None = None,
    ) -> None:
        Shell.__init__(self, locals())
        if not isinstance(utilities, Mapping) or not all(isinstance(n, str) for n in utilities):
            raise InputError("utilities must be a mapping from columns of amounts to their terms.")
        if budget is None:
            raise InputError(
                "budget must be a number, or a formula for what the amounts add up to."
            )
        self._declared = Declaration(
            utilities={outside: {}, **utilities} if isinstance(outside, str) else utilities,
            budget=budget, outside=outside, available=available, fixed=fixed, bounds=bounds,
            seed=seed_of(seed),
        )  # fmt: skip
        if outside and self._declared.available[outside].text != "1":
            raise InputError(f"available: the outside good {outside!r} is always available.")

    def predict_proba(self, trips: Table, target: Names | None = None) -> NativeFrame:
        """The probability of spending anything on each good, or on those in `target`."""
        return self._only(super().predict_proba(trips), target)

    def predict(self, trips: Table, target: Names | None = None) -> NativeFrame:
        """The mean amount of each good, or of those in `target`, with the zeros counted."""
        return self._only(super().predict(trips), target)

    def _only(self, answers: NativeFrame, target: Names | None) -> NativeFrame:
        require_columns(goods := names_of(target), self._fitted.alternatives, "target")
        return Frame(answers).select(goods).native if goods else answers

    def logsum(self, trips: Table) -> NoReturn:
        """Not for an MDCEV model."""
        raise InputError("An MDCEV model has no logsum.")

    def calibrate(self, *arguments: object, **options: object) -> NoReturn:
        """Not for an MDCEV model."""
        raise InputError(
            "calibrate meets the shares of a single choice, and so takes no MDCEV model."
        )

    def _queries(self, target: Names | None = None) -> AmountQueries:
        return AmountQueries(self._fitted, self._threads())
