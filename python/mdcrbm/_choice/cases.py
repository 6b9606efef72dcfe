"""The choices in a table: one on each row, or one on the rows of each `case`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import Floats, Indices
from .._base.errors import InputError, listing, require_columns
from .._columns.labels import Labels
from .._columns.types import Categorical
from .._frames.arrow import as_text, is_empty
from .._frames.frame import Frame, NativeFrame, Values, build
from .._frames.keys import Hashes, group_keys, hash_text, numbered, read_keys
from .declaration import Declaration
from .inputs import Rows, find_labels, read_labels

type Choices = NDArray[np.int32]

FLAGS = (["0", "1"], ["false", "true"], ["no", "yes"])


class Cases:
    """A table with a row for each choice. `outcome` has the alternatives."""

    noun = "row"

    def __init__(self, rows: Rows, outcome: Labels) -> None:
        self.rows, self.outcome, self.count = rows, outcome, rows.frame.rows
        self.heads = rows  # a row for each choice

    def name(self, case: int, alternative: int | None = None) -> str:
        return self.rows.name(case)

    def of_cases(self, values: np.ndarray, what: str) -> np.ndarray:
        """From a value for each row, one for each choice."""
        return values

    def keys(self, key: str | None) -> Hashes:
        keys = read_keys(self.heads.frame, key)
        return np.arange(self.count, dtype=np.uint64) if keys is None else keys

    def groups(self, name: str | None, own: Hashes) -> Hashes:
        """A choice that is in no group keeps its `own` key."""
        require_columns(filter(None, [name]), self.rows.frame.names, "group")
        return group_keys(self.heads.frame, name, own)  # type: ignore[arg-type]

    def chosen(self) -> Choices:
        states = self._answers(self.outcome, "one of the alternatives")
        return states.astype(np.int32)

    def _answers(self, labels: Labels, known_as: str) -> Floats:
        require_columns([labels.name], self.rows.frame.names, "choice")
        states = read_labels(labels, self.rows, known_as)
        if (empty := np.isnan(states)).any():
            raise InputError(
                f"The choice {labels.name!r} is empty on {self.rows.name(int(empty.argmax()))}, "
                f"and on {empty.sum():,} row(s) in all. Drop those {self.noun}s, or give them the "
                "weight 0."
            )
        return states

    def chosen_rows(self, chosen: Choices) -> Indices | slice:
        return slice(None)

    def choice_column(self, chosen: np.ndarray) -> Values:
        return self.outcome.decode(chosen.astype(np.uint16))

    def beside_rows(self, matrices: Mapping[str, Floats], names: list[Any]) -> NativeFrame:
        """Each matrix is choices x alternatives, and `names` are for all their columns."""
        first, *others = matrices.values()
        return self.rows.frame.beside_matrix(
            np.hstack([first, *others]) if others else first, names
        )

    def beside_cases(self, matrix: Floats, names: list[Any]) -> NativeFrame:
        return self.rows.frame.beside_matrix(matrix, names)


class LongCases(Cases):
    """A table with a row for each alternative of each choice, in any order."""

    noun = "case"

    def __init__(self, rows: Rows, outcome: Labels, flags: Labels, declared: Declaration) -> None:
        super().__init__(rows, outcome)
        self.flags, self.column = flags, str(declared.case)
        self.ids = case_ids(rows, self.column)
        self.case = numbered(self.ids)
        self._order, self._starts = _by_case(self.case)
        self._firsts = self._order[self._starts[:-1]]
        self.count, self.heads = len(self._firsts), rows.take(self._firsts)
        self.slot = self._named_slots() if declared.alternative else self._numbered_slots()

    def _named_slots(self) -> Indices:
        name = self.outcome.name
        require_columns([name], self.rows.frame.names, "alternative")
        states = read_labels(self.outcome, self.rows, "one of the alternatives")
        if (empty := np.isnan(states)).any():
            raise InputError(
                f"The alternative {name!r} is empty on {self.rows.name(int(empty.argmax()))}."
            )
        slots = states.astype(np.int64)
        cells = self.case * self.outcome.states + slots
        order = np.argsort(cells, kind="stable")
        if len(twice := order[1:][np.diff(cells[order]) == 0]):
            raise InputError(
                f"{self.rows.name(twice[0]).capitalize()} repeats the alternative "
                f"{self.outcome.labels[slots[twice[0]]]!r} of its case. {self.column!r} must have "
                "a value of its own for each choice, also when one person makes several."
            )
        return slots

    def _numbered_slots(self) -> Indices:
        slots = np.empty_like(self._order)
        slots[self._order] = np.arange(len(slots)) - self._starts[self.case[self._order]]
        if (beyond := slots >= self.outcome.states).any():
            raise InputError(
                f"{self.name(self.case[beyond.argmax()]).capitalize()} has more than "
                f"{self.outcome.states:,} alternatives, which is the most that the model saw."
            )
        return slots

    def grid(self, block: slice) -> Indices:
        """The row of each alternative of some cases, as alternatives x cases, or else -1."""
        rows = self._order[self._starts[block.start] : self._starts[block.stop]]
        grid = np.full((self.outcome.states, block.stop - block.start), -1)
        grid[self.slot[rows], self.case[rows] - block.start] = rows
        return grid

    def name(self, case: int, alternative: int | None = None) -> str:
        if (
            alternative is not None
            and (row := self.grid(slice(case, case + 1))[alternative, 0]) >= 0
        ):
            return self.rows.name(row)
        label = as_text(self.heads.column(self.column).slice(case, 1))[0].as_py()
        return f"the case {label} (from {self.heads.name(case)})"

    def of_cases(self, values: np.ndarray, what: str) -> np.ndarray:
        return _of_cases(self.rows, self.case, self._firsts, values, what)

    def keys(self, key: str | None) -> Hashes:
        return self.ids[self._firsts] if key is None else super().keys(key)

    def groups(self, name: str | None, own: Hashes) -> Hashes:
        require_columns(filter(None, [name]), self.rows.frame.names, "group")
        keys = group_keys(self.rows.frame, name, own[self.case])  # type: ignore[arg-type]
        return self.of_cases(keys, f"The group {name!r}")

    def chosen(self) -> Choices:
        marked = self._answers(self.flags, " or ".join(self.flags.labels)) == 1
        counts = np.bincount(self.case[marked], minlength=self.count)
        if (wrong := counts != 1).any():
            case = int(wrong.argmax())
            raise InputError(
                f"{self.flags.name!r} marks {counts[case]} rows of {self.name(case)} as chosen. "
                f"Each case needs just one, and {wrong.sum():,} have more or none."
            )
        chosen = np.empty(self.count, np.int32)
        chosen[self.case[marked]] = self.slot[marked]
        return chosen

    def chosen_rows(self, chosen: Choices) -> Indices:
        rows = np.flatnonzero(self.slot == chosen[self.case])
        return rows[np.argsort(self.case[rows])]

    def choice_column(self, chosen: np.ndarray) -> Values:
        return self.flags.decode((self.slot == chosen[self.case]).astype(np.uint16))

    def beside_rows(self, matrices: Mapping[str, Floats], names: list[Any]) -> NativeFrame:
        own = np.column_stack([matrix[self.case, self.slot] for matrix in matrices.values()])
        return self.rows.frame.beside_matrix(own, list(matrices))

    def beside_cases(self, matrix: Floats, names: list[Any]) -> NativeFrame:
        frame, ids = self.heads.frame, self.heads.frame.column(self.column)
        columns = {n: Values(pa.array(column)) for n, column in zip(names, matrix.T, strict=True)}
        return build(
            {self.column: Values(ids, frame.storage(self.column, ids))} | columns, frame.kind
        )


def case_ids(rows: Rows, name: str) -> Hashes:
    require_columns([name], rows.frame.names, "case")
    array = rows.column(name)
    if (row := pc.index(is_empty(array), True).as_py()) >= 0:
        raise InputError(f"The case {name!r} is empty on {rows.name(row)}.")
    return hash_text(array)


def _by_case(case: Indices) -> tuple[Indices, Indices]:
    """The rows in order of their case, and where each case starts and the last ends."""
    return np.argsort(case, kind="stable"), np.append(0, np.bincount(case).cumsum())


def _of_cases(
    rows: Rows, case: Indices, firsts: Indices, values: np.ndarray, what: str
) -> np.ndarray:
    own = values[firsts]
    repeated = own[case]
    if (differs := (repeated != values) & ~(np.isnan(repeated) & np.isnan(values))).any():
        row = int(differs.argmax())
        raise InputError(
            f"{what} differs between {rows.name(firsts[case[row]])} and {rows.name(row)}, which "
            "are of one case. It must be the same on all its rows."
        )
    return own


def weighted_rows(declared: Declaration, frame: Frame, weights: Floats) -> tuple[Rows, Floats]:
    """The rows whose weight is not 0, and the weight of each of their choices."""
    rows, own = Rows(frame), weights
    if declared.case:
        case = numbered(case_ids(rows, declared.case))
        own = _of_cases(rows, case, np.unique(case, return_index=True)[1], weights, "The weight")
    return rows.where(weights > 0), own[own > 0]


def find_flags(name: str, rows: Rows) -> Labels:
    """The two values of a long table's choice, with that of the chosen row last."""
    flags = find_labels(name, Categorical(), rows.column(name))
    if [label.lower().removesuffix(".0") for label in flags.labels] not in FLAGS:
        raise InputError(
            f"With case=, the choice {name!r} must be 1 on the chosen row and 0 on the others, or "
            f"true and false, or yes and no. It holds {listing(flags.labels, 5)}."
        )
    return flags


def largest_case(rows: Rows, name: str) -> int:
    return int(np.bincount(numbered(case_ids(rows, name))).max())
