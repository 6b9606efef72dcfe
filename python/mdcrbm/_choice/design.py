"""A declaration applied to a table: its alternatives and features, and the core's structure."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import pyarrow as pa

from .. import _core
from .._base.errors import InputError, nearest, require_columns
from .._base.records import from_stored, to_stored
from .._columns.labels import Labels
from .._columns.types import Categorical
from .._columns.zones import Zones
from .._core import choice as core
from .._frames.arrow import Storage, as_text, from_text
from .arguments import Terms
from .cases import Cases, LongCases, find_flags, largest_case
from .declaration import Declaration
from .formulas import Formula, Program
from .inputs import Inputs, Rows, find_inputs, find_labels
from .zone_tables import find_tables

# What stands for the alternatives' column where a long table has none.
NUMBERED = "alternative"


class Feature(NamedTuple):
    """A number that the core computes for a choice: an availability, term, trait or budget."""

    formula: Formula
    program: Program
    alternative: int | None  # None for a trait or the budget
    name: str | None  # of the coefficient or the trait; None for an availability


class Slot(NamedTuple):
    """An input of the core. A long table's column gives one for each alternative."""

    column: str
    alternative: int | None = None


@dataclasses.dataclass
class Design:
    declared: Declaration
    inputs: Inputs
    outcome: Labels  # the alternatives
    flags: Labels | None = None  # the choice of a long table
    scopes: Mapping[str, str] = dataclasses.field(default_factory=dict)  # of the zones' tables

    def __post_init__(self) -> None:
        self.identified = _identified(self.declared)
        self.slots = list(self._list_slots())
        self._places = {slot: i for i, slot in enumerate(self.slots)}
        self.features = list(self._list_features())
        self.terms = [i for i, f in enumerate(self.features) if None not in (f.alternative, f.name)]
        self.availabilities = [i for i, f in enumerate(self.features) if f.name is None]
        self.traits = [i for i, f in enumerate(self.features) if f.alternative is None]
        if self.declared.budget:
            self.traits.pop()
        self.coefficients = list(dict.fromkeys(str(self.features[i].name) for i in self.terms))
        self.tastes = self._find_tastes()  # the distribution of each random coefficient
        self.nests = {name: self._members(name) for name in self.declared.nests}

    @classmethod
    def of(cls, declared: Declaration, rows: Rows, zones: Zones | None) -> Self:
        outcome = _find_alternatives(declared, rows, zones)
        if not 2 <= outcome.states <= core.MAX_ALTERNATIVES:
            advice = " If their names do not matter, leave out alternative=." * bool(
                declared.alternative
            )
            raise InputError(
                f"A model has 2 to {core.MAX_ALTERNATIVES:,} alternatives, and this would have "
                f"{outcome.states:,}.{advice}"
            )
        if zones is None:
            named = {declared.alternative: outcome} if declared.alternative else {}
            flags = find_flags(declared.choice, rows) if declared.case else None
            return cls(declared, find_inputs(declared.formulas, rows, named), outcome, flags)
        require_columns([declared.origin], rows.frame.names, "origin")
        scopes, tables = find_tables(declared, zones, rows)
        places = {n: _labels(n, outcome.labels, outcome.storage) for n in _identified(declared)}
        found = {str(declared.origin): places[str(declared.origin)]}
        found |= find_inputs(declared.formulas, rows, {**places, **tables})  # type: ignore[arg-type]
        own = {name: labels for name, labels in found.items() if name not in scopes}
        return cls(declared, own | {name: found[name] for name in scopes}, outcome, None, scopes)

    def cases(self, rows: Rows) -> Cases:
        if self.flags is None:
            return Cases(rows, self.outcome)
        return LongCases(rows, self.outcome, self.flags, self.declared)

    def to_json(self) -> dict[str, Any]:
        """What the structure does not hold."""
        labelled = [c for c in (*self.inputs.values(), self.outcome, self.flags) if c]
        storage = {column.name: to_stored(column.storage) for column in labelled}
        entry: dict[str, Any] = {"declaration": self.declared.to_json(), "storage": storage}
        if self.flags:
            entry |= {"flags": self.flags.labels, "columns": [self._input(n) for n in self.inputs]}
        return entry

    @classmethod
    def from_json(cls, entry: dict[str, Any], structure: dict[str, Any]) -> Self:
        def labels_of(name: str, labels: list[str]) -> Labels:
            return _labels(name, labels, from_stored(Storage, entry["storage"][name]))

        declared, columns = (
            Declaration.from_json(entry["declaration"]),
            entry.get("columns", structure["inputs"]),
        )
        alternatives = structure["alternatives"]
        design = cls(
            declared,
            {
                c["name"]: labels_of(c["name"], c["labels"]) if c["labels"] else None
                for c in columns
            },
            labels_of(structure["choice"], [alternative["label"] for alternative in alternatives]),
            labels_of(declared.choice, entry["flags"]) if declared.case else None,
            {column["name"]: column["per"] for column in columns if "per" in column},
        )
        if design._describe(structure["indicators"], constants_of(structure)) != structure:
            raise ValueError("the declaration is not that of the structure")
        return design

    def _utilities(self) -> Iterator[tuple[Formula, Terms]]:
        """The availability and the terms of each alternative."""
        declared = self.declared
        if declared.shared:
            yield from [(declared.shared_available, declared.shared)] * self.outcome.states
        yield from zip(declared.available.values(), declared.utilities.values(), strict=True)

    def _list_slots(self) -> Iterator[Slot]:
        if self.flags is None:
            yield from map(Slot, self.inputs)
            return
        yield from dict.fromkeys(Slot(n) for trait in self.declared.traits for n in trait.columns)
        for k, (available, terms) in enumerate(self._utilities()):
            # The alternative's own slot says whether it has a row.
            read = [
                self.outcome.name,
                *(n for f in (available, *terms.values()) for n in f.columns),
            ]
            yield from (Slot(name, k) for name in dict.fromkeys(read))

    def place(self, column: str, alternative: int | None) -> int:
        """Among the slots."""
        return self._places[Slot(column, None if self.flags is None else alternative)]

    def name_of(self, slot: Slot) -> str:
        column, k = slot
        return column if k is None else f"{column}[{self.outcome.labels[k]}]"

    def _list_features(self) -> Iterator[Feature]:
        own: list[Feature] = []
        for k, (available, terms) in enumerate(self._utilities()):
            if k == 0 or not self.declared.origin:
                own = [Feature(available, self._availability(available, k), k, None)]
                own += [f for name, term in terms.items() for f in self._expand(term, k, name)]
            yield from (feature._replace(alternative=k) for feature in own)
        for trait in self.declared.traits:
            alone = trait.text == f"C({trait.expanded})"
            yield from self._expand(trait, None, str(trait.expanded) if alone else trait.text)
        if budget := self.declared.budget:
            yield Feature(budget, self._program(budget, None), None, "budget")

    def _program(self, formula: Formula, k: int | None, state: int | None = None) -> Program:
        steps: dict[str, Any] = {name: {"input": self.place(name, k)} for name in formula.columns}
        if self.flags and k is not None:
            steps[self.outcome.name] = k
        return formula.program(self.inputs, state, steps, self.identified)

    def _availability(self, formula: Formula, k: int) -> Program:
        program = self._program(formula, k)
        if self.flags is None:
            return program
        return [{"input": self.place(self.outcome.name, k)}, "known", *program, "and"]

    def _expand(self, formula: Formula, k: int | None, name: str) -> Iterator[Feature]:
        labels = self.inputs[formula.expanded] if formula.expanded else None
        if labels is None:
            yield Feature(formula, self._program(formula, k), k, name)
            return
        if labels.states > core.MAX_PARAMETERS or (
            self.declared.origin and labels.name == self.outcome.name
        ):
            advice = " calibrate gives each zone a constant." * bool(self.declared.origin)
            raise InputError(
                f"Cannot use {formula}. {labels.states:,} labels are too many.{advice}"
            )
        for state in range(1, labels.states):
            if labels.name != self.declared.alternative or k in (state, None):
                program = self._program(formula, k, state)
                yield Feature(formula, program, k, f"{name}[{labels.labels[state]}]")

    def _find_tastes(self) -> dict[str, str]:
        tastes: dict[str, str] = {}
        for name, distribution in self.declared.random.items():
            if not (found := [own for own in self.coefficients if is_named(own, name)]):
                hint = nearest(name, self.coefficients)
                raise InputError(f"random: there is no coefficient {name!r}. {hint}")
            tastes |= dict.fromkeys(found, distribution)
        return tastes

    def _members(self, nest: str) -> list[int]:
        members = [self.position(label, f"nests: {nest!r}") for label in self.declared.nests[nest]]
        if len(members) == self.outcome.states:
            raise InputError(
                f"nests: {nest!r} holds every alternative, so its scale cannot be estimated."
            )
        return members

    def position(self, label: object, role: str) -> int:
        """Of an alternative."""
        state = int(self.outcome.encode(pa.array([label]), allow_unseen=True).states[0])
        if state == _core.UNKNOWN:
            hint = nearest(label, self.outcome.labels)
            raise InputError(f"{role}: there is no alternative {label!r}. {hint}")
        return state

    def structure(
        self, indicators: list[dict[str, Any]], constants: Sequence[float] = ()
    ) -> core.Structure:
        try:
            return core.Structure(json.dumps(self._describe(indicators, constants)))
        except ValueError as error:
            raise InputError(f"Cannot build this model: {error}. Make it simpler.") from None

    def _input(self, column: str, alternative: int | None = None) -> dict[str, Any]:
        says_presence = alternative is not None and column == self.outcome.name
        labels = None if says_presence else self.inputs[column]
        entry = {
            "name": self.name_of(Slot(column, alternative)),
            "labels": labels.labels if labels else [],
        }
        return entry | ({"per": self.scopes[column]} if column in self.scopes else {})

    def _describe(
        self, indicators: list[dict[str, Any]], constants: Sequence[float]
    ) -> dict[str, Any]:
        declared, places = self.declared, {name: i for i, name in enumerate(self.coefficients)}
        utilities: list[dict[str, Any]] = []
        for _, program, k, name in self.features:
            if k is not None and name is None:
                utilities.append({"available": program, "terms": []})
            elif k is not None and name is not None:
                utilities[k]["terms"].append({"coefficient": places[name], "formula": program})
        alternatives = [
            {"label": label} | ({} if declared.origin else utility)
            for label, utility in zip(self.outcome.labels, utilities, strict=True)
        ]
        for alternative, constant in zip(alternatives, constants, strict=False):
            alternative |= {"constant": constant} if constant else {}
        optional = {
            "nests": [{"name": name, "members": members} for name, members in self.nests.items()],
            "random": [
                {"coefficient": places[name], "lognormal": distribution == "lognormal"}
                for name, distribution in self.tastes.items()
            ],
            "budget": declared.budget and self.features[-1].program,
            "outside": declared.outside and self.outcome.labels.index(declared.outside),
            "zones": declared.origin
            and utilities[0] | {"origin": self.place(declared.origin, None)},
        }
        return {
            "choice": self.outcome.name,
            "coefficients": len(self.coefficients),
            "units": declared.units,
            "inputs": [self._input(*slot) for slot in self.slots],
            "alternatives": alternatives,
            "traits": [self.features[i].program for i in self.traits],
            "indicators": indicators,
        } | {key: value for key, value in optional.items() if value not in (None, [])}

    def readers_of(self, column: str, alternative: int | None = None) -> list[Feature]:
        """The terms and traits that depend on a column, or on one alternative's cell of it."""
        readers = [f for f in self.features if f.name is not None and column in f.formula.columns]
        return [f for f in readers if alternative in (None, f.alternative)]


def is_named(parameter: str, name: str) -> bool:
    """`b` also names each `b[label]`."""
    return name == parameter or (parameter.startswith(f"{name}[") and parameter.endswith("]"))


def constants_of(structure: dict[str, Any]) -> list[float]:
    return [alternative.get("constant", 0.0) for alternative in structure["alternatives"]]


def _identified(declared: Declaration) -> list[str]:
    """The columns whose cells name an alternative."""
    if not declared.origin:
        return [declared.alternative] if declared.alternative else []
    ends = [declared.origin, declared.choice]
    return ends + [name for f in declared.formulas for end in ends for name in f.equated_with(end)]


def _find_alternatives(declared: Declaration, rows: Rows, zones: Zones | None) -> Labels:
    name, alternatives = declared.choice, pa.array(list(declared.utilities))
    if zones is not None:
        alternatives = zones.table.column(zones.id)
    elif declared.alternative:
        require_columns([name := declared.alternative], rows.frame.names, "alternative")
        if declared.shared:
            return find_labels(name, Categorical(), rows.column(name))
    elif declared.case:
        name, alternatives = NUMBERED, pa.array(range(1, largest_case(rows, declared.case) + 1))
        if name in declared.columns:
            raise InputError(f"Give alternative={name!r}, or rename that column.")
    labels = as_text(alternatives).to_pylist() if zones is None else zones.ids
    storage = Storage.of(alternatives)
    if not rows.frame.untyped and name in declared.columns:
        storage = _holding(rows.frame.storage(name, rows.column(name)), labels) or storage
    return _labels(name, labels, storage)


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
