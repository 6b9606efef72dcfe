"""The rows that a model is estimated on or scored against, and their likelihood."""

import dataclasses
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats
from .._base.errors import InputError, require_columns
from .._core import choice as core
from .blocks import Blocks
from .design import Design
from .inputs import Rows, read_labels


def read_choices(design: Design, rows: Rows, features: Floats) -> NDArray[np.int32]:
    name = design.outcome.name
    require_columns([name], rows.frame.names, "choice")
    states = read_labels(design.outcome, rows, "one of the alternatives")
    if (empty := np.isnan(states)).any():
        raise InputError(
            f"The choice {name!r} is empty on {rows.name(int(empty.argmax()))}, and on "
            f"{empty.sum():,} row(s) in all. Drop those rows, or give them the weight 0."
        )
    chosen = states.astype(np.int32)
    places = np.take(design.availabilities, chosen)
    if (barred := features[np.arange(len(chosen)), places] == 0).any():
        row = int(barred.argmax())
        raise InputError(
            f"On {rows.name(row)}, {name!r} is {design.outcome.labels[chosen[row]]!r}, which "
            f"{design.features[places[row]].formula} rules out. {barred.sum():,} row(s) choose "
            "what is not available. Correct the formula, or drop them."
        )
    return chosen


@dataclasses.dataclass(frozen=True)
class Observations:
    structure: core.Structure
    features: Floats
    chosen: NDArray[np.int32]
    answers: Floats  # rows x indicators
    weights: Floats  # with mean 1
    blocks: Blocks

    def thinned(self, step: int) -> "Observations":
        arrays = self.features, self.chosen, self.answers, self.weights
        kept: list[Any] = [np.ascontiguousarray(array[::step]) for array in arrays]
        features, chosen, answers, weights = kept
        blocks = Blocks(len(chosen), self.blocks.threads)
        return Observations(self.structure, features, chosen, answers, weights, blocks)

    def without_units(self) -> "Observations":
        plain = json.loads(self.structure.to_json()) | {"units": 0, "indicators": []}
        structure = core.Structure(json.dumps(plain))
        return dataclasses.replace(self, structure=structure, answers=self.answers[:, :0])

    def likelihood(self, parameters: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""
        total = self.blocks.sum(lambda block: np.append(*self._score(parameters, block, False)))
        return float(total[0]), total[1:]

    def choice_likelihood(self, parameters: Floats) -> float:
        def of_block(block: slice) -> Floats:
            logs = self.structure.log_probabilities(parameters, self.features[block])
            own = logs[np.arange(len(logs)), self.chosen[block]]
            return np.sum(self.weights[block] * own, keepdims=True)

        return float(self.blocks.sum(of_block)[0])

    def information(self, parameters: Floats) -> Floats:
        """Fisher's, from the choices alone. For a logit it is minus the Hessian."""
        alternatives = self.structure.alternatives

        def of_block(block: slice) -> Floats:
            roots = self.structure.log_gradients(
                parameters, self.features[block], self.weights[block]
            )
            roots = roots.reshape(len(roots) * alternatives, len(parameters))
            return roots.T @ roots

        return self.blocks.sum(of_block, alternatives * len(parameters))

    def score_products(self, parameters: Floats, weight_power: float) -> Floats:
        """The sum of each row's gradient times itself, times a power of its weight."""
        scaled = dataclasses.replace(self, weights=self.weights ** (weight_power / 2))

        def of_block(block: slice) -> Floats:
            _, scores = scaled._score(parameters, block, True)
            return scores.T @ scores

        return self.blocks.sum(of_block, len(parameters))

    def group_scores(self, parameters: Floats, groups: NDArray[np.int64]) -> Floats:
        def of_block(block: slice) -> tuple[NDArray[np.int64], Floats]:
            order = np.argsort(groups[block], kind="stable")
            present, firsts = np.unique(groups[block][order], return_index=True)
            return present, np.add.reduceat(self._score(parameters, block, True)[1][order], firsts)

        totals = np.zeros((groups.max() + 1, len(parameters)))
        for present, scores in self.blocks.map(of_block, len(parameters)):
            totals[present] += scores
        return totals

    def _score(self, parameters: Floats, block: slice, each_row: bool) -> tuple[float, Floats]:
        observed = self.features[block], self.chosen[block], self.answers[block]
        return self.structure.likelihood(parameters, *observed, self.weights[block], each_row)
