"""A model's parameters where the core has them: their names, bounds, scales, penalty and starts."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice
from types import EllipsisType

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, nearest
from .design import Design, is_named
from .indicators import Indicator
from .observations import Observations, Observed

DEFAULT_PENALTY = 4.0
# The precision of a hidden unit's mean field, which only has to keep it finite.
BIAS_PENALTY = 0.1
NARROWEST = 1e-3  # of a width or a spread in its indicator's scale, and of a gamma in its good's
SMALLEST_SCALE = 0.01
ROWS_FOR_SCALES = 1000


def typical_size(values: Floats, columns: list[int] | EllipsisType = ...) -> float:
    """The median size of the values that are not 0, from a sample of rows if that has any."""
    for step in (1 + len(values) // ROWS_FOR_SCALES, 1):
        sizes = np.abs(values[::step, columns])
        if len(sizes := np.sort(sizes[sizes > 0])):
            return float(sizes[len(sizes) // 2])
    return 1.0


class Parameters:
    """`features` are those of enough choices to tell their usual sizes."""

    def __init__(
        self, design: Design, observed: Observed, indicators: list[Indicator], features: Floats
    ) -> None:
        declared, places = design.declared, observed.engine.structure.places
        self._attitudes = list(declared.attitudes)
        self._indicators = {indicator.name: indicator for indicator in indicators}
        self._anchors = [next(iter(names)) for names in declared.attitudes.values()]

        count = max(own.stop for own in places.values())
        self.names: list[str | None] = [None] * count
        self.lower, self.upper = np.full(count, -np.inf), np.full(count, np.inf)
        # The usual size of what each parameter multiplies.
        self.typical = np.ones(count)
        self._first = np.zeros(count)  # where the search starts, for what is not drawn

        self.coefficients = slice(0, len(places["coefficients"]))
        self._name(places["coefficients"], design.coefficients)
        self.traits = design.traits  # among the features
        self._name_units(design, places)
        self._describe_terms(design, features)
        self._describe_indicators()
        self._describe_mixture(design, places)
        if declared.budget and isinstance(observed, Observations):
            self._describe_goods(design, places, observed.answers)
        for name, uses in Counter(filter(None, self.names)).items():
            if uses > 1:
                raise InputError(f"Two parameters would be named {name!r}. Rename one.")
        # With less curvature than this, a parameter has no effect but through rounding.
        self.noise = 1e-24 * len(observed.weights) * self.typical**2
        self._apply_bounds(design)
        self.penalty = self._precision(declared.penalty or DEFAULT_PENALTY)

    def _name(self, places: Iterable[int], names: Iterable[str]) -> np.ndarray:
        """Names the first of the places, and returns them all."""
        for place, name in zip(positions := list(places), names, strict=False):
            self.names[place] = name
        return np.array(positions, int)

    def _name_units(self, design: Design, places: dict[str, range]) -> None:
        def name_rows(group: str, endings: list[str]) -> np.ndarray:
            """The hidden units' parameters have no meaning one by one, and so no names."""
            rows = np.array(places[group], int).reshape(len(endings), design.declared.units)
            for row, ending in zip(rows, endings, strict=True):
                self._name(row, [name + ending for name in self._attitudes])
            return rows

        self._biases = name_rows("biases", [": constant"])[0]
        traits = [f": {design.features[i].name}" for i in design.traits]
        self._trait_weights = name_rows("trait_weights", traits)
        self._shifts = name_rows("shifts", [f" -> {label}" for label in design.outcome.labels])
        # An attitude's effects on the alternatives are relative to the first.
        for i in self._shifts[0, : len(self._attitudes)]:
            self.names[i], self.lower[i], self.upper[i] = None, 0, 0
        self._measures, free = {}, iter(places["measurement"])
        for name, item in self._indicators.items():
            own = [
                f"{name}: {part}"
                for part in (*(self._attitudes[j] for j in item.units), *item.names())
            ]
            self._measures[name] = self._name(islice(free, len(own)), own)

    def _describe_mixture(self, design: Design, places: dict[str, range]) -> None:
        self.spreads = self._name(places["spreads"], (f"{name}: spread" for name in design.tastes))
        self._centres = np.array([design.coefficients.index(name) for name in design.tastes], int)
        self._normal = np.array([kind == "normal" for kind in design.tastes.values()], bool)
        self.typical[self.spreads] = np.where(self._normal, self.typical[self._centres], 1)
        self.lower[self.spreads] = 0
        names = ["scale"] if design.declared.budget else [f"{name}: scale" for name in design.nests]
        self.scales = self._name(places["scales"], names)
        self.lower[self.scales], self._first[self.scales] = SMALLEST_SCALE, 1

    def _describe_goods(self, design: Design, places: dict[str, range], amounts: Floats) -> None:
        gammas = self._name(places["gammas"], (f"{name}: gamma" for name in design.outcome.labels))
        self._first[gammas] = [typical_size(own) for own in amounts.T]
        self.typical[gammas], self.lower[gammas] = (
            1 / self._first[gammas],
            NARROWEST * self._first[gammas],
        )
        if outside := design.declared.outside:
            i = gammas[design.outcome.labels.index(outside)]
            self.names[i], self.lower[i], self.upper[i] = None, 1, 1

    def _describe_terms(self, design: Design, features: Floats) -> None:
        places = defaultdict(list)
        for term in design.terms:
            places[design.features[term].name].append(term)
        self.typical[self.coefficients] = [
            typical_size(features, places[n]) for n in design.coefficients
        ]
        for positions, trait in zip(self._trait_weights, design.traits, strict=True):
            self.typical[positions] = typical_size(features, [trait])
        traits = features[:, design.traits]
        self._trait_means, spreads = traits.mean(axis=0), traits.std(axis=0)
        # A rare dummy has a small spread, which would let its weight escape the penalty.
        for t, trait in enumerate(traits.T):
            if np.isin(trait, [trait.min(), trait.max()]).all():
                spreads[t] = np.ptp(trait) / 2 or 1.0
        self._trait_spreads = spreads

    def _describe_indicators(self) -> None:
        for name, positions in self._measures.items():
            item = self._indicators[name]
            self.typical[positions] = 1 / item.scale
            self.lower[positions[len(item.units) + 1 :]] = NARROWEST * item.scale
        # This settles which of an attitude's two states is called "on".
        for j, name in enumerate(self._anchors):
            self.lower[self._measures[name][self._indicators[name].units.index(j)]] = 0

    def _apply_bounds(self, design: Design) -> None:
        fixed = {name: (value, value) for name, value in design.declared.fixed.items()}
        for name, (low, high) in {**design.declared.bounds, **fixed}.items():
            found = [i for i, own in enumerate(self.names) if own and is_named(own, name)]
            if not found:
                hint = nearest(name, list(filter(None, self.names)))
                role = "fixed" if name in fixed else "bounds"
                raise InputError(f"{role}: there is no parameter {name!r}. {hint}")
            if low is not None:
                self.lower[found] = self.lower[found].clip(low)
            if high is not None:
                self.upper[found] = high
            if (self.lower > self.upper).any():
                raise InputError(f"{name!r} must be at least {self.lower[found[0]]:g}.")

    def _precision(self, strength: float) -> Floats:
        """Of a normal prior on the hidden units, for standardised traits."""
        precision = np.zeros((len(self.names),) * 2)
        for j in range(len(self._attitudes), len(self._biases)):
            weights, shifts = self._trait_weights[:, j], self._shifts[:, j]
            precision[weights, weights] = strength * self._trait_spreads**2
            precision[shifts, shifts] = strength
            field, means = np.append(weights, self._biases[j]), np.append(self._trait_means, 1)
            precision[np.ix_(field, field)] += BIAS_PENALTY * np.outer(means, means)
        return precision

    def start(self, coefficients: Floats, rng: np.random.Generator) -> Floats:
        values = self._first.copy()
        values[self.coefficients] = coefficients
        # A spread of 0 is a saddle, which the search would not leave.
        sizes = np.abs(coefficients[self._centres]) + 0.1 / self.typical[self.spreads]
        values[self.spreads] = np.where(self._normal, sizes, 1) * rng.uniform(0.4, 0.8, len(sizes))
        weights = rng.normal(size=self._trait_weights.shape) / self._trait_spreads[:, None]
        values[self._trait_weights] = weights / np.sqrt(max(len(weights), 1))
        values[self._biases] = rng.normal(0, 0.5, len(self._biases))
        values[self._biases] -= self._trait_means @ values[self._trait_weights]
        values[self._shifts] = rng.normal(0, 0.3, self._shifts.shape)
        for name, positions in self._measures.items():
            item = self._indicators[name]
            agrees = [item.agrees_with(self._indicators[self._anchors[j]]) for j in item.units]
            loadings = np.where(agrees, item.scale, -item.scale) * rng.uniform(0.5, 2, len(agrees))
            values[positions] = np.append(loadings, item.start(loadings.sum() / 2))
        return values.clip(self.lower, self.upper)
