"""A declaration applied to a table: the core's structure, and the features of any rows."""

import dataclasses
import json
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError
from .._base.records import from_stored, to_stored
from .._columns.labels import Labels
from .._columns.types import Categorical
from .._core import choice as core
from .._frames.arrow import Storage, as_text, from_text
from .declaration import Declaration
from .formulas import Formula, Program
from .indicators import Indicator
from .inputs import Inputs, Rows, find_inputs, read_inputs


class Feature(NamedTuple):
    """One number that the core computes for a row: an availability, a term or a trait."""

    formula: Formula
    program: Program
    alternative: int | None  # None for a trait
    name: str | None  # of the coefficient or the trait; None for an availability


class Design:
    def __init__(self, declared: Declaration, inputs: Inputs, outcome: Labels) -> None:
        self.declared, self.inputs, self.outcome = declared, inputs, outcome
        self.features = list(self._list_features())
        self.terms = [i for i, f in enumerate(self.features) if None not in (f.alternative, f.name)]
        self.availabilities = [i for i, f in enumerate(self.features) if f.name is None]
        self.traits = [i for i, f in enumerate(self.features) if f.alternative is None]
        self.coefficients = list(dict.fromkeys(str(self.features[i].name) for i in self.terms))

    @classmethod
    def of(cls, declared: Declaration, rows: Rows) -> Self:
        alternatives = pa.array(list(declared.utilities))
        labels = as_text(alternatives).to_pylist()
        storage = Storage.of(alternatives)
        if not rows.frame.untyped:
            held = rows.frame.storage(declared.choice, rows.column(declared.choice))
            storage = _holding(held, labels) or storage
        return cls(
            declared,
            find_inputs(declared.formulas, rows),
            _labels(declared.choice, labels, storage),
        )

    def to_json(self) -> dict[str, Any]:
        """What the structure does not hold."""
        columns = {**self.inputs, self.outcome.name: self.outcome}
        storage = {name: to_stored(c.storage) for name, c in columns.items() if c}
        return {"declaration": self.declared.to_json(), "storage": storage}

    @classmethod
    def from_json(cls, entry: dict[str, Any], structure: dict[str, Any]) -> Self:
        def labels_of(name: str, labels: list[str]) -> Labels:
            return _labels(name, labels, from_stored(Storage, entry["storage"][name]))

        inputs = {
            column["name"]: labels_of(**column) if column["labels"] else None
            for column in structure["inputs"]
        }
        labels = [alternative["label"] for alternative in structure["alternatives"]]
        outcome = labels_of(structure["choice"], labels)
        design = cls(Declaration.from_json(entry["declaration"]), inputs, outcome)
        if design._describe(structure["indicators"]) != structure:
            raise ValueError("the declaration is not that of the structure")
        return design

    def _list_features(self) -> Iterator[Feature]:
        for k, (label, terms) in enumerate(self.declared.utilities.items()):
            available = self.declared.available[label]
            yield Feature(available, available.program(self.inputs), k, None)
            for name, formula in terms.items():
                yield from self._expand(formula, k, name)
        for trait in self.declared.traits:
            alone = trait.text == f"C({trait.expanded})"
            yield from self._expand(trait, None, str(trait.expanded) if alone else trait.text)

    def _expand(self, formula: Formula, alternative: int | None, name: str) -> Iterator[Feature]:
        labels = self.inputs[formula.expanded] if formula.expanded else None
        if labels is None:
            yield Feature(formula, formula.program(self.inputs), alternative, name)
            return
        if labels.states > core.MAX_PARAMETERS:
            raise InputError(f"Cannot use {formula}. {labels.states:,} labels are too many.")
        for state in range(1, labels.states):
            program = formula.program(self.inputs, state)
            yield Feature(formula, program, alternative, f"{name}[{labels.labels[state]}]")

    def structure(self, indicators: list[Indicator]) -> core.Structure:
        description = self._describe([indicator.to_json() for indicator in indicators])
        try:
            return core.Structure(json.dumps(description))
        except ValueError as error:
            raise InputError(f"Cannot build this model: {error}. Make it simpler.") from None

    def _describe(self, indicators: list[dict[str, Any]]) -> dict[str, Any]:
        alternatives: list[dict[str, Any]] = []
        for _, program, k, name in self.features:
            if k is not None and name is None:
                label = self.outcome.labels[k]
                alternatives.append({"label": label, "available": program, "terms": []})
            elif k is not None and name is not None:
                term = {"coefficient": self.coefficients.index(name), "formula": program}
                alternatives[k]["terms"].append(term)
        return {
            "choice": self.outcome.name,
            "coefficients": len(self.coefficients),
            "units": self.declared.units,
            "inputs": [
                {"name": name, "labels": labels.labels if labels else []}
                for name, labels in self.inputs.items()
            ],
            "alternatives": alternatives,
            "traits": [self.features[i].program for i in self.traits],
            "indicators": indicators,
        }

    def readers_of(self, column: str) -> list[Feature]:
        """The terms and traits that depend on a column."""
        return [f for f in self.features if f.name is not None and column in f.formula.columns]


class Reading:
    """A table's inputs, from which features are computed a block at a time."""

    def __init__(self, design: Design, structure: core.Structure, rows: Rows) -> None:
        self._design, self._structure, self._rows = design, structure, rows
        self.width = len(design.features)
        self.columns = dict(zip(design.inputs, read_inputs(design.inputs, rows), strict=True))

    def features(self, block: slice) -> Floats:
        features, row, fault = self._structure.features(*self._inputs(block))
        if row >= 0:
            raise InputError(self._explain(block.start + row, fault))
        return features

    def slopes(self, block: slice, column: str) -> Floats:
        """The derivatives of the features with respect to the logarithm of a column."""
        return self._structure.feature_slopes(
            *self._inputs(block), list(self.columns).index(column)
        )

    def _inputs(self, block: slice) -> tuple[list[Floats], int]:
        return [column[block] for column in self.columns.values()], block.stop - block.start

    def _explain(self, row: int, fault: int) -> str:
        where = self._rows.name(row)
        if fault == core.NOTHING_AVAILABLE:
            return f"No alternative is available on {where}. Correct or drop that row."
        formula = self._design.features[fault].formula
        remedy = "fill it, or drop the row"
        if fault in self._design.terms:
            remedy = "fill it, drop the row, or make that alternative unavailable there"
        for name in formula.columns:
            if np.isnan(self.columns[name][row]):
                return f"Column {name!r} is empty on {where}, and {formula} needs it: {remedy}."
        values = [f"{name} is {self.columns[name][row]:g}" for name in formula.columns]
        return (
            f"{formula} has no finite value on {where}, where {' and '.join(values) or 'it is'}. "
            "Correct that row, or guard the formula, as in log(1 + x) or x / max(y, 1)."
        )


def _labels(name: str, labels: list[str], storage: Storage) -> Labels:
    return Labels(_core.Column(name, labels=labels), Categorical(), storage)


def _holding(storage: Storage, labels: list[str]) -> Storage | None:
    """The choice column's own storage, if it can hold every alternative."""
    try:
        spelled = as_text(from_text(labels, storage.type)).to_pylist()
    except pa.ArrowException:
        return None
    if storage.categories is None:
        return storage
    categories = list(dict.fromkeys([*storage.categories, *spelled]))
    return dataclasses.replace(storage, categories=categories)
