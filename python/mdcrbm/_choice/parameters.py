"""A model's parameters in the core's order: their names, bounds, scales, penalty and starts."""

from collections import Counter
from types import EllipsisType

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, nearest
from .design import Design
from .indicators import Indicator

DEFAULT_PENALTY = 4.0
# The precision of a hidden unit's mean field, which only has to keep it finite.
BIAS_PENALTY = 0.1
NARROWEST = 1e-3  # of a width or a spread, in its indicator's scale
ROWS_FOR_SCALES = 1000


def typical_size(values: Floats, columns: list[int] | EllipsisType = ...) -> float:
    """The median size of the values that are not 0, from a sample of rows if that has any."""
    for step in (1 + len(values) // ROWS_FOR_SCALES, 1):
        sizes = np.abs(values[::step, columns])
        if len(sizes := np.sort(sizes[sizes > 0])):
            return float(sizes[len(sizes) // 2])
    return 1.0


class Parameters:
    def __init__(self, design: Design, indicators: list[Indicator], features: Floats) -> None:
        declared = design.declared
        self._attitudes = list(declared.attitudes)
        self._indicators = {indicator.name: indicator for indicator in indicators}
        self._anchors = [next(iter(names)) for names in declared.attitudes.values()]

        # The hidden units' parameters have no meaning one by one, and so no names.
        self.names: list[str | None] = list(design.coefficients)
        self.coefficients = slice(0, len(self.names))
        traits = [design.features[i].name for i in design.traits]
        self._biases = self._add_units(["{}: constant"], declared.hidden)[0]
        self._trait_weights = self._add_units([f"{{}}: {name}" for name in traits], declared.hidden)
        shifts = [f"{{}} -> {label}" for label in design.outcome.labels]
        self._shifts = self._add_units(shifts, declared.hidden)
        self._measures = {}
        for item in indicators:
            own = [*(self._attitudes[j] for j in item.units), *item.names()]
            self._measures[item.name] = self._add([f"{item.name}: {name}" for name in own])
        # An attitude's effects on the alternatives are relative to the first.
        references = self._shifts[0, : len(self._attitudes)]
        for i in references:
            self.names[i] = None
        for name, count in Counter(filter(None, self.names)).items():
            if count > 1:
                raise InputError(f"Two parameters would be named {name!r}. Rename one.")

        count = len(self.names)
        self.lower, self.upper = np.full(count, -np.inf), np.full(count, np.inf)
        self.lower[references] = self.upper[references] = 0
        # The usual size of what each parameter multiplies.
        self.typical = np.ones(count)
        self._describe_terms(design, features)
        self._describe_indicators()
        # With less curvature than this, a parameter has no effect but through rounding.
        self.noise = 1e-24 * len(features) * self.typical**2
        self._apply_bounds(design)
        self.penalty = self._precision(declared.penalty or DEFAULT_PENALTY)

    def _add(self, names: list[str | None]) -> np.ndarray:
        self.names += names
        return np.arange(len(self.names) - len(names), len(self.names))

    def _add_units(self, patterns: list[str], hidden: int) -> np.ndarray:
        """Returns positions, as patterns x units."""
        names: list[str | None] = []
        for pattern in patterns:
            names += [pattern.replace("{}", name, 1) for name in self._attitudes] + [None] * hidden
        return self._add(names).reshape(len(patterns), len(self._attitudes) + hidden)

    def _describe_terms(self, design: Design, features: Floats) -> None:
        for i, name in enumerate(design.coefficients):
            places = [t for t in design.terms if design.features[t].name == name]
            self.typical[i] = typical_size(features, places)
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
            found = [
                i
                for i, own in enumerate(self.names)
                if own and name in (own, own.partition("[")[0])
            ]
            if not found:
                hint = nearest(name, list(filter(None, self.names)))
                role = "fixed" if name in fixed else "bounds"
                raise InputError(f"{role}: there is no parameter {name!r}. {hint}")
            if low is not None:
                self.lower[found] = np.maximum(self.lower[found], low)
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
        values = np.zeros(len(self.names))
        values[self.coefficients] = coefficients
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
