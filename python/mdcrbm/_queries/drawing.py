"""The queries that draw: `sample` and `impute`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.errors import InputError, require_columns, warn
from .._base.threads import map_columns
from .._columns.filling import Form, given_values, in_fitted_form, labels_or_empty, merge
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.variable import Cells, Draws, States
from .._frames.frame import Frame, Values
from .._frames.keys import Hashes, Keys, read_keys
from .._frames.timestamps import zoned_times
from .._model.fitted import Fitted
from .._model.notes import ENOUGH_SUPPORT
from .given import encode, naming_contradictions, read_condition
from .uncertainty import draw_shift

DRAW_COLUMN = "draw"
MOST_DRAWS = 10_000


def check_sample(fitted: Fitted, given: object, key: str | None, weight: str | None) -> None:
    if weight is not None and (given is not None or weight in fitted.index):
        raise InputError("weight must be a new name, and expands only samples with no given.")
    if key is not None and (given is None or isinstance(given, Mapping)):
        raise InputError("key names a column of the table in given, and there is no table.")


def check_count(n: int | None, rows: int) -> None:
    if n is not None and n != rows:
        raise InputError("With a table as given, each row gets one draw. Leave out n.")


def expansion(fitted: Fitted, name: str | None, rows: int, all_rows: int) -> dict[str, Values]:
    """A column of equal weights, for `rows` out of `all_rows`."""
    weight = fitted.notes.total_weight / max(all_rows, 1)
    return {} if name is None else {name: Values(pa.array(np.full(rows, weight)))}


# Cells of each column that stayed empty, or that did not.
type Tallies = dict[tuple[str, bool], int]


class Counts(dict[str, int]):
    """The number of cells filled, by column.

    Attributes:
        skipped: For each column with skipped questions, the number of cells left empty.
    """

    def __init__(self, tallies: Mapping[tuple[str, bool], int] = {}) -> None:
        super().__init__({name: count for (name, left), count in tallies.items() if not left})
        self.skipped = {name: count for (name, left), count in tallies.items() if left}


class Drawn(NamedTuple):
    states: States
    numbers: Floats
    tracked: Mapping[int, int]  # the place in `numbers` of each column that has one


class Simulation(NamedTuple):
    fitted: Fitted
    seed: int
    lenient: bool
    threads: int
    forms: Mapping[str, Form] = {}  # where the frames are batches of one table

    def sample(
        self, rows: int, condition: dict[str, object], first: int = 0, names: Sequence[str] = ()
    ) -> dict[str, Values]:
        """The rows from number `first` on, with the named columns or else with all."""
        fitted = self.fitted
        names = names or list(fitted.index)
        keys = np.arange(first, first + rows, dtype=np.uint64) if first else None
        fixed: dict[str, Values] = {}
        given = None
        if condition:
            frame, limits = read_condition(fitted, condition)
            cells = self._encode(frame)
            self._warn_of_thin_support(cells.states)
            first_row = np.zeros(rows, np.int64)
            given = frame, first_row
            for name in condition:
                if name in frame and cells.states[fitted.index[name], 0] < fitted[name].states:
                    array, storage = in_fitted_form(fitted[name], frame.column(name))
                    fixed[name] = Values(array.take(first_row), storage)
            drawn = self._complete(cells.rows(first_row), keys, None, limits)
        else:
            with naming_contradictions(fitted, first):
                drawn = Drawn(
                    *fitted.queries.sample(rows, self.seed, self.threads, keys), fitted.tracked
                )
        columns = fixed | self._decode([n for n in names if n not in fixed], drawn, keys, given)
        return {name: columns[name] for name in names}

    def sample_by_row(self, frame: Frame, key: str | None) -> Frame:
        cells = self._encode(frame)
        self._warn_of_thin_support(cells.states)
        empty = self._empty(frame, cells, self.fitted.index)
        return self._fill(frame, cells, empty, _keys(frame, key), _rows(frame))[0]

    def impute(
        self,
        frame: Frame,
        columns: list[str] | None,
        copies: int,
        key: str | None,
        only: int | None = None,
    ) -> tuple[Frame, Tallies]:
        """Also returns what the first of its draws did with the empty cells.

        `only` picks one of the `copies`.
        """
        columns = self.columns_to_fill(frame.names, columns, copies)
        cells, keys = self._encode(frame), _keys(frame, key)
        empty = self._empty(frame, cells, columns)
        nothing = {(name, False): 0 for name in columns}
        nothing |= {(name, True): 0 for name in columns if self.fitted.skips(name)}
        if copies == 1:
            filled, tallies = self._fill(frame, cells, empty, keys, _rows(frame))
            return filled, nothing | tallies

        draws = np.arange(copies) if only is None else np.array([only])
        draw, source = draws.repeat(frame.rows), np.tile(np.arange(frame.rows), len(draws))
        # The first draw keeps each row's own key, and so repeats what a single draw gives.
        keys = keys[source] + (draw.astype(np.uint64) << np.uint64(40))
        rows = frame.first + source
        empty = {name: marks[source] for name, marks in empty.items()}
        filled, tallies = self._fill(
            frame.take(source), cells.rows(source), empty, keys, rows, draw
        )
        return filled.with_columns({DRAW_COLUMN: Values(pa.array(draw))}), nothing | tallies

    def forms_of(self, frame: Frame, filled: Sequence[str]) -> dict[str, Form]:
        empty = self._empty(frame, self._encode(frame), filled)
        none = np.zeros(frame.rows, bool)
        return {
            name: Form.of(
                self.fitted[name], frame, empty.get(name, none) if name in filled else None
            )
            for name in self.fitted.index
            if name in frame
        }

    def columns_to_fill(
        self, names: list[str], columns: list[str] | None, copies: int
    ) -> list[str]:
        if columns is None:
            columns = [name for name in self.fitted.index if name in names]
        require_columns(columns, self.fitted.index, "columns")
        if absent := [name for name in columns if name not in names]:
            raise InputError(
                f"columns: the table has no column {absent[0]!r}. To add it, use sample(given=...)."
            )
        if copies > 1 and DRAW_COLUMN in names:
            raise InputError(
                f"Several draws add a column {DRAW_COLUMN!r}. Rename the one there is."
            )
        return columns

    def _encode(self, frame: Frame) -> Cells:
        return encode(self.fitted, frame, lenient=self.lenient, threads=self.threads)

    def _complete(
        self,
        cells: Cells,
        keys: Keys,
        positions: np.ndarray | None,
        limits: Sequence[_core.Condition] = (),
        shift: Floats | None = None,
    ) -> Drawn:
        queries, tracked = self.fitted.queries, self.fitted.tracked
        if limits:
            tracked = {column: slot for slot, column in enumerate(queries.tracked_with(limits))}
            more = np.full((len(tracked) - len(cells.numbers), cells.states.shape[1]), np.nan)
            cells = cells._replace(numbers=np.vstack([cells.numbers, more]))
        with naming_contradictions(self.fitted, positions):
            drawn = queries.complete(
                cells, self.lenient, self.seed, keys, self.threads, limits, shift
            )
        return Drawn(*drawn, tracked)

    def _complete_draws(
        self, cells: Cells, keys: Hashes, positions: Indices, draws: Indices
    ) -> Drawn:
        """Each draw, which is a run of rows, comes from a model of its own."""
        numbers, firsts = np.unique(draws, return_index=True)
        parts = [
            self._complete(
                cells.rows(rows),
                keys[rows],
                positions[rows],
                (),
                draw_shift(self.fitted, self.seed, int(draw)),
            )
            for draw, rows in zip(numbers, map(slice, firsts, [*firsts[1:], None]), strict=True)
        ]
        states, values, tracked = zip(*parts, strict=True)
        return Drawn(np.hstack(states), np.hstack(values), tracked[0])

    def _decode(
        self, names: list[str], drawn: Drawn, keys: Keys, given: tuple[Frame, Indices] | None
    ) -> dict[str, Values]:
        (states, numbers, tracked), index, dated = drawn, self.fitted.index, self.fitted.dated
        linked = {name: numbers[tracked[index[name]]] for name in dated if index[name] in tracked}
        instants = zoned_times(linked, dated, given)

        def decode_column(name: str) -> Values:
            if name in instants:
                return instants[name]
            i, variable = self.fitted.index[name], self.fitted[name]
            if isinstance(variable, Numbers) and i in tracked:
                return variable.values(numbers[tracked[i]])
            if isinstance(variable, Labels) and self.fitted.skips(name):
                return labels_or_empty(variable, states[i])
            return variable.decode(states[i], Draws(self.seed, keys, 1 + i))

        decoded = map_columns(decode_column, names, states.shape[1], self.threads)
        return dict(zip(names, decoded, strict=True))

    def _empty(self, frame: Frame, cells: Cells, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Marks the cells to draw, in those of the named columns that are absent or have some."""
        unknown = cells.states == _core.UNKNOWN
        for name in self.fitted.notes.skips:
            unknown[self.fitted.index[name]] = (
                cells.states[self.fitted.index[name]] >= self.fitted[name].states
            )
        has_unknown, empty = np.logical_or.reduce(unknown, axis=1).tolist(), {}
        for name in names:
            i = self.fitted.index[name]
            if name not in frame or (has_unknown[i] and not self.lenient):
                empty[name] = unknown[i]
            # A label that was never seen is unknown to the model, but it is still the user's data.
            elif (
                has_unknown[i] and (own := self.fitted[name].empty_cells(frame.column(name))).any()
            ):
                empty[name] = own
        return empty

    def _fill(
        self,
        frame: Frame,
        cells: Cells,
        empty: dict[str, np.ndarray],
        keys: Hashes,
        positions: Indices,
        draws: Indices | None = None,
    ) -> tuple[Frame, Tallies]:
        """Draw the `empty` cells, and keep every other."""
        wanted = np.zeros(frame.rows, bool)
        for marks in empty.values():
            wanted |= marks
        rows = wanted.nonzero()[0]
        if len(rows) < frame.rows:
            cells, keys = cells.rows(rows), keys[rows]
        if draws is None or len(rows) == 0:
            completed, counted = self._complete(cells, keys, positions[rows]), len(rows)
        else:
            completed = self._complete_draws(cells, keys, positions[rows], draws[rows])
            counted = int(np.count_nonzero(draws[rows] == draws[0]))
        columns = self._decode(list(empty), completed, keys, (frame, rows))
        tallies: Tallies = {}
        for name, marks in empty.items():
            marks = marks[rows[:counted]]
            if self.fitted.skips(name):
                left = (
                    completed.states[self.fitted.index[name], :counted] == self.fitted[name].states
                )
                tallies[name, True] = int(np.count_nonzero(marks & left))
            tallies[name, False] = int(np.count_nonzero(marks)) - tallies.get((name, True), 0)
        for name in self.fitted.index if frame.untyped or self.forms else empty:
            drawn, form = columns.get(name), self.forms.get(name)
            if name not in frame or (
                drawn and np.count_nonzero(empty[name]) == frame.rows and not (form and form.type)
            ):
                continue
            if drawn or frame.untyped or form:
                given = given_values(self.fitted[name], frame, form)
                columns[name] = given if drawn is None else merge(given, empty[name], drawn, rows)
        return frame.with_columns(columns), tallies

    def _warn_of_thin_support(self, states: States) -> None:
        """Warn where most of the rows to draw rest on a label that training hardly saw."""
        for i in self.fitted.thinly_supported if states.size else ():
            variable, cells, support = (
                self.fitted.variables[i],
                states[i],
                self.fitted.notes.support[i],
            )
            assert isinstance(variable, Labels)
            counts = np.bincount(cells, minlength=variable.states)[: variable.states]
            state = int(counts.argmax())
            if 2 * counts[state] > len(cells) and support[state] < ENOUGH_SUPPORT:
                warn(
                    f"Few rows support {variable.name} = {variable.labels[state]!r}: only "
                    f"{support[state]} in the training data. The other columns are drawn mostly "
                    "from what the model knows of other trips."
                )


def _rows(frame: Frame) -> Indices:
    return np.arange(frame.first, frame.first + frame.rows)


def _keys(frame: Frame, key: str | None) -> Hashes:
    keys = read_keys(frame, key)
    return _rows(frame).view(np.uint64) if keys is None else keys
