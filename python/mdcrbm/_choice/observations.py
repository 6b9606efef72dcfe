"""The choices that a model is estimated on, and their likelihood."""

import dataclasses
import json
from typing import Any, Self

import numpy as np

from .._base.arrays import Floats, Indices
from .._base.devices import cpu_backend
from .._core import choice as core
from .blocks import Blocks
from .cases import Choices


def engine_of(structure: core.Structure, points: Floats) -> core.Engine:
    return core.Engine(structure, points, cpu_backend)


@dataclasses.dataclass(frozen=True)
class Observed:
    """A likelihood that is a weighted sum over independent units: choices, or else groups."""

    engine: core.Engine
    weights: Floats  # of the units, with a mean of 1 for each choice
    threads: int

    @property
    def blocks(self) -> Blocks:
        return Blocks(len(self.weights), self.threads)

    @property
    def work(self) -> int:
        """Roughly how many numbers a unit takes, if that is many."""
        return 1

    def likelihood(self, parameters: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""
        total = self.blocks.sum(
            lambda block: np.append(*self._score(parameters, block, False)), self.work
        )
        return float(total[0]), total[1:]

    def score_products(self, parameters: Floats, weight_power: float) -> Floats:
        """The sum of each unit's gradient times itself, times a power of its weight."""
        scaled = dataclasses.replace(self, weights=self.weights ** (weight_power / 2))

        def of_block(block: slice) -> Floats:
            _, scores = scaled._score(parameters, block, True)
            return scores.T @ scores

        return self.blocks.sum(of_block, max(len(parameters), self.work))

    def group_scores(self, parameters: Floats, groups: Indices) -> Floats:
        def of_block(block: slice) -> tuple[Indices, Floats]:
            order = np.argsort(groups[block], kind="stable")
            present, firsts = np.unique(groups[block][order], return_index=True)
            return present, np.add.reduceat(self._score(parameters, block, True)[1][order], firsts)

        totals = np.zeros((groups.max() + 1, len(parameters)))
        for present, scores in self.blocks.map(of_block, max(len(parameters), self.work)):
            totals[present] += scores
        return totals

    def plain(self) -> "Observed":
        """The same choices under the logit that has only the coefficients."""
        return self

    def information(self, parameters: Floats) -> Floats:
        """Fisher's, from the choices alone. For a logit it is minus the Hessian."""
        raise NotImplementedError

    def thinned(self, step: int) -> Self:
        """With about a `step`-th of the work."""
        raise NotImplementedError

    def _score(self, parameters: Floats, block: slice, each: bool) -> tuple[float, Floats]:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Observations(Observed):
    features: Floats
    chosen: Choices
    answers: Floats  # for each choice its indicators, or its amounts

    def thinned(self, step: int) -> Self:
        kept: dict[str, Any] = {
            name: np.ascontiguousarray(getattr(self, name)[::step])
            for name in ("weights", "features", "chosen", "answers")
        }
        return dataclasses.replace(self, **kept)

    def plain(self) -> "Observations":
        entry = json.loads(self.engine.structure.to_json())
        # As a trait without units, a budget keeps its place among the features.
        entry["traits"] += [entry.pop("budget")] if "budget" in entry else []
        entry |= {"units": 0, "indicators": [], "nests": [], "random": []}
        entry.pop("outside", None)
        engine = engine_of(core.Structure(json.dumps(entry)), np.empty(0))
        return dataclasses.replace(self, engine=engine, answers=self.answers[:, :0])

    def choice_likelihood(self, parameters: Floats) -> float:
        def of_block(block: slice) -> Floats:
            logs = self.engine.log_probabilities(parameters, self.features[block])
            own = logs[np.arange(len(logs)), self.chosen[block]]
            return np.sum(self.weights[block] * own, keepdims=True)

        return float(self.blocks.sum(of_block)[0])

    def repetition(self, parameters: Floats, groups: Indices, traits: list[int]) -> float:
        """How many rows of a group tell as much about the traits' effects as one on its own.

        It compares the clustered and the robust variance of each trait times the residuals.
        """
        residuals = -self.blocks.stack(
            lambda block: self.engine.probabilities(parameters, self.features[block])
        )
        residuals[np.arange(len(residuals)), self.chosen] += 1
        ratios = []
        for trait in (self.features[:, place] for place in traits):
            scores = residuals * (self.weights * (trait - trait.mean()))[:, None]
            scores -= scores.mean(axis=0)
            if apart := np.sum(scores**2):
                ratios.append(
                    sum(np.sum(np.bincount(groups, own) ** 2) for own in scores.T) / apart
                )
        return max(float(np.mean(ratios or 1)), 1)

    def information(self, parameters: Floats) -> Floats:
        alternatives = self.engine.structure.alternatives

        def of_block(block: slice) -> Floats:
            roots = self.engine.log_gradients(parameters, self.features[block], self.weights[block])
            roots = roots.reshape(len(roots) * alternatives, len(parameters))
            return roots.T @ roots

        return self.blocks.sum(of_block, alternatives * len(parameters))

    def _score(self, parameters: Floats, block: slice, each: bool) -> tuple[float, Floats]:
        observed = self.features[block], self.chosen[block], self.answers[block]
        return self.engine.likelihood(parameters, *observed, self.weights[block], each)


@dataclasses.dataclass(frozen=True)
class Panels(Observed):
    """Of a model with nests or random coefficients. A unit is a run of choices with one taste."""

    choices: Observations
    starts: Indices  # of each unit among the choices, and the end of the last
    normals: Floats  # sets x tastes x draws

    @property
    def work(self) -> int:
        per_draw = self.engine.structure.alternatives * self.starts[-1] / len(self.weights)
        return int(self.normals.shape[2] * per_draw)

    def plain(self) -> Observations:
        return self.choices.plain()

    def thinned(self, step: int) -> Self:
        draws = self.normals.shape[2] // step
        return dataclasses.replace(self, normals=np.ascontiguousarray(self.normals[:, :, :draws]))

    def _score(self, parameters: Floats, block: slice, each: bool) -> tuple[float, Floats]:
        starts = self.starts[block.start : block.stop + 1]
        rows = slice(starts[0], starts[-1])
        observed = self.choices.features[rows], self.choices.chosen[rows], starts - starts[0]
        return self.engine.group_likelihood(
            parameters, *observed, self.normals, block.start, self.weights[block], each
        )


@dataclasses.dataclass(frozen=True)
class Trips(Observed):
    """Choices among zones, whose features would not fit in memory."""

    columns: list[Floats]
    tables: list[Floats]
    chosen: Choices

    def thinned(self, step: int) -> Self:
        columns = [np.ascontiguousarray(column[::step]) for column in self.columns]
        return dataclasses.replace(
            self, weights=self.weights[::step], columns=columns, chosen=self.chosen[::step]
        )

    def information(self, parameters: Floats) -> Floats:
        def of_block(block: slice) -> Floats:
            self._score(parameters, block, False, total := np.zeros((len(parameters),) * 2))
            return total

        return self.blocks.sum(of_block)

    def _score(
        self, parameters: Floats, block: slice, each: bool, information: Floats | None = None
    ) -> tuple[float, Floats]:
        inputs = [*(column[block] for column in self.columns), *self.tables]
        observed = inputs, self.chosen[block], self.weights[block]
        return self.engine.zone_likelihood(parameters, *observed, each, information)
