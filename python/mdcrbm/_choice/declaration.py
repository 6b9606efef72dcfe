"""What the user wrote to declare a choice model, checked before any table is seen."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from .._base.checks import number_between, whole_number
from .._base.errors import InputError
from .._core import choice as core
from . import arguments as read
from .arguments import Bounds, Terms
from .formulas import Formula

MOST_STARTS = 1000
DEFAULT_DRAWS = 1024
LONG_TABLE = "If the table has a row for each alternative, give case= and alternative=."

# For each key of a model file: its argument, and how many levels of mappings it holds as pairs,
# because JSON objects lose their order and the type of their keys.
STORED = {
    "choice": ("choice", 0),
    "utilities": ("utilities", 2),
    "available": ("available", 1),
    "traits": ("traits", 0),
    "hidden": ("hidden", 0),
    "attitudes": ("attitudes", 2),
    "nests": ("nests", 1),
    "random": ("random", 1),
    "draws": ("draws", 0),
    "case": ("case", 0),
    "alternative": ("alternative", 0),
    "origin": ("origin", 0),
    "budget": ("budget", 0),
    "outside": ("outside", 0),
    "fixed": ("fixed", 0),
    "bounds": ("bounds", 0),
    "penalty": ("penalty", 0),
    "starts": ("starts", 0),
    "seed": ("seed", 0),
}


class Declaration:
    """Either `utilities` has an entry for each alternative, or all of them have `shared`.

    With a `budget`, the alternatives are columns of amounts, and `choice` is no column.
    """

    def __init__(
        self,
        *,
        utilities: Mapping[Any, Any],
        seed: int,
        choice: str = "",
        available: object = None,
        traits: Iterable[str] = (),
        hidden: int = 0,
        attitudes: Mapping[str, Mapping[str, object]] | None = None,
        nests: object = None,
        random: object = None,
        draws: int | None = None,
        case: str | None = None,
        alternative: str | None = None,
        origin: str | None = None,
        budget: object = None,
        outside: str | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Mapping[str, Bounds] | None = None,
        penalty: float | None = None,
        starts: int | None = None,
    ) -> None:
        if not isinstance(choice, str):
            raise InputError("The first argument must be the name of the column that is chosen.")
        self.choice, self.seed = choice, seed
        self.case = read.column_name(case, "case")
        self.alternative = read.column_name(alternative, "alternative")
        self.origin = read.column_name(origin, "origin")
        self.budget = None if budget is None else Formula(budget, "the budget")
        self.outside = read.column_name(outside, "outside")
        self._read_utilities(utilities, {} if available is None else available)
        self.traits = [Formula(trait, "traits") for trait in read.listed(traits)]
        self.attitudes = {
            name: read.read_indicators(name, own)
            for name, own in read.named(attitudes or {}, "attitudes", "their indicators").items()
        }
        if len(self.attitudes) > core.MAX_ATTITUDES:
            raise InputError(f"A model has at most {core.MAX_ATTITUDES} attitudes.")
        self.hidden = whole_number(hidden, "hidden", 0, core.MAX_UNITS - len(self.attitudes))
        self.units = len(self.attitudes) + self.hidden
        self.nests = read.read_nests(nests or {}, list(self.utilities))
        self.random = read.read_random(random or {})
        self.draws = None if draws is None else whole_number(draws, "draws", 2, core.MAX_DRAWS)
        self.fixed = {
            name: read.finite(value, f"fixed: {name!r}")
            for name, value in read.named(fixed or {}, "fixed", "values").items()
        }
        self.bounds = {
            name: read.read_bounds(name, pair)
            for name, pair in read.named(bounds or {}, "bounds", "pairs").items()
        }
        self.penalty = None if penalty is None else number_between(penalty, "penalty", 0)
        self.starts = None if starts is None else whole_number(starts, "starts", 1, MOST_STARTS)
        self.indicators = read.collect_indicators(self.attitudes)
        self._check_combination()
        self._check_roles()

    def _read_utilities(self, utilities: Mapping[Any, Any], available: object) -> None:
        self.shared: Terms = {}
        self.utilities: dict[Any, Terms] = {}
        self.available: dict[Any, Formula] = {}
        self.shared_available = Formula(1, "the availability")
        if read.is_one_utility(utilities) and (self.case or self.origin):
            self.shared = read.read_terms(utilities, "the utility")
            if isinstance(available, Mapping) and available:
                raise InputError("With one utility for all alternatives, available is one formula.")
            self.shared_available = Formula(1 if available == {} else available, "the availability")
        elif self.origin:
            raise InputError("All zones share one utility, such as {'distance': 'log(km)'}.")
        elif read.is_one_utility(utilities) and not self.budget:
            raise InputError(
                f"utilities must be a mapping from alternatives to their terms. {LONG_TABLE} For "
                "a choice among zones, give zones= and origin=."
            )
        else:
            self.utilities = read.read_utilities(utilities)
            if self.case and not isinstance(available, Mapping):
                available = dict.fromkeys(self.utilities, available)
            self.available = read.read_availability(available, list(self.utilities))

    @property
    def formulas(self) -> list[Formula]:
        terms = [f for terms in (self.shared, *self.utilities.values()) for f in terms.values()]
        available = list(self.available.values()) or [self.shared_available]
        return [*terms, *available, *self.traits, *filter(None, [self.budget])]

    @property
    def outcomes(self) -> list[str]:
        """The columns that the model predicts."""
        return list(self.utilities) if self.budget else [self.choice]

    @property
    def columns(self) -> set[str]:
        inputs = [name for formula in self.formulas for name in formula.columns]
        layout = filter(None, [self.case, self.alternative, self.origin])
        return {*self.outcomes, *self.indicators, *inputs, *layout}

    @property
    def is_logit(self) -> bool:
        """Whether, with any latent units, the probabilities are a softmax of utilities."""
        return not (self.nests or self.random or self.budget)

    def _check_combination(self) -> None:
        latent, mixing = ["hidden", "attitudes"], ["nests", "random"]
        barred = [*product(mixing, latent), *product(["origin"], [*latent, *mixing, "case"])]
        for one, other in barred:
            if getattr(self, one) and getattr(self, other):
                one = "zones" if one == "origin" else one
                raise InputError(f"{one}= and {other}= cannot be combined. Leave out one.")
        if self.alternative and not self.case:
            raise InputError("alternative= needs case=, the column that tells the choices apart.")
        if self.case and not self.alternative and (self.utilities or self.nests):
            raise InputError("Give alternative=, the column that names each row's alternative.")
        if self.draws and not self.random:
            raise InputError("draws applies only to random coefficients. Add random=.")
        if self.traits and not self.units:
            raise InputError("traits act through latent units. Add hidden= or attitudes=.")
        if self.hidden and not self.traits:
            raise InputError(
                "Latent units need traits=, which describe the traveller and the trip."
            )
        if self.penalty and not self.hidden:
            raise InputError("penalty applies only to hidden units. Leave it out, or add hidden=.")

    def _check_roles(self) -> None:
        if not (self.units or self.shared or any(self.utilities.values())):
            raise InputError("The utilities have no terms. Give at least one a constant.")
        # Among zones, the choice's name stands for the zone whose utility it is.
        explained = [] if self.origin else [*self.outcomes, *self.indicators]
        for formula in self.formulas:
            for name in filter(explained.__contains__, formula.columns):
                raise InputError(
                    f"Cannot use {formula}. The model explains {name!r}, so it is no input."
                )
        varying = {
            frozenset((name, formula.text) for name, formula in terms.items() if formula.columns)
            for terms in self.utilities.values()
        }
        if len(varying) == 1 and any(varying) and not self.case:
            raise InputError(
                "Every utility reads the same columns with the same coefficients, so those cannot "
                f"explain the choice. {LONG_TABLE}"
            )

    def arguments(self) -> dict[str, Any]:
        """Those of the public class, with none of the package's classes among them."""
        utilities = {label: _texts(terms) for label, terms in self.utilities.items()}
        common: dict[str, Any] = {
            "utilities": utilities or _texts(self.shared),
            "available": _texts(self.available) or self.shared_available.text,
            "fixed": self.fixed,
            "bounds": self.bounds,
            "seed": self.seed,
        }
        if self.budget:
            return common | {"budget": self.budget.text, "outside": self.outside}
        return common | {
            "choice": self.choice,
            "traits": [formula.text for formula in self.traits],
            "hidden": self.hidden,
            "attitudes": {
                attitude: {name: kind.to_dict() for name, kind in indicators.items()}
                for attitude, indicators in self.attitudes.items()
            },
            "nests": self.nests,
            "random": self.random,
            "draws": self.draws,
            "case": self.case,
            "alternative": self.alternative,
            "origin": self.origin,
            "penalty": self.penalty,
            "starts": self.starts,
        }

    def to_json(self) -> dict[str, Any]:
        given = self.arguments()
        return {
            k: _paired(given[name], depth) for k, (name, depth) in STORED.items() if name in given
        }

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Declaration":
        return cls(**{STORED[key][0]: _unpaired(entry[key], STORED[key][1]) for key in entry})


def _texts(formulas: Mapping[Any, Formula]) -> dict[Any, str]:
    return {key: formula.text for key, formula in formulas.items()}


def _paired(value: Any, depth: int) -> Any:
    if depth and isinstance(value, Mapping):
        return [(key, _paired(item, depth - 1)) for key, item in value.items()]
    return value


def _unpaired(value: Any, depth: int) -> Any:
    if depth and isinstance(value, list):
        return {key: _unpaired(item, depth - 1) for key, item in value}
    return value
