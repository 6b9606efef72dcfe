"""The queries that draw: `sample` and `impute`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats, Indices
from .._base.errors import InputError, require_columns, warn
from .._base.threads import map_columns
from .._columns.filling import Form, given_values, in_fitted_form, merge
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.variable import Cells, Draws, States
from .._frames.frame import Frame, Values
from .._frames.keys import Hashes, Keys, read_keys
from .._frames.timestamps import zoned_times
from .._model.fitted import Fitted
from .._model.notes import ENOUGH_SUPPORT
from .given import encode, frame_of_condition, naming_contradictions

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
            frame = frame_of_condition(fitted, condition)
            cells = self._encode(frame)
            self._warn_of_thin_support(cells.states)
            first_row = np.zeros(rows, np.int64)
            given = frame, first_row
            for name in condition:
                if cells.states[fitted.index[name], 0] != _core.UNKNOWN:
                    array, storage = in_fitted_form(fitted[name], frame.column(name))
                    fixed[name] = Values(array.take(first_row), storage)
            drawn = self._complete(cells.rows(first_row), keys, first_row)
        else:
            with naming_contradictions(fitted, first):
                drawn = fitted.queries.sample(rows, self.seed, self.threads, keys)
        columns = fixed | self._decode([n for n in names if n not in fixed], *drawn, keys, given)
        return {name: columns[name] for name in names}

    def sample_by_row(self, frame: Frame, key: str | None) -> Frame:
        cells = self._encode(frame)
        self._warn_of_thin_support(cells.states)
        empty = self._empty(frame, cells, self.fitted.index)
        return self._fill(frame, cells, empty, _keys(frame, key), _rows(frame))

    def impute(
        self,
        frame: Frame,
        columns: list[str] | None,
        copies: int,
        key: str | None,
        only: int | None = None,
    ) -> tuple[Frame, dict[str, int]]:
        """Also returns how many cells of each column one draw filled.

        `only` picks one of the `copies`.
        """
        columns = self.columns_to_fill(frame.names, columns, copies)
        cells, keys = self._encode(frame), _keys(frame, key)
        empty = self._empty(frame, cells, columns)
        counts = dict.fromkeys(columns, 0) | {n: int(np.count_nonzero(e)) for n, e in empty.items()}
        if copies == 1:
            return self._fill(frame, cells, empty, keys, _rows(frame)), counts

        draws = np.arange(copies) if only is None else np.array([only])
        draw, source = draws.repeat(frame.rows), np.tile(np.arange(frame.rows), len(draws))
        # The first draw keeps each row's own key, and so repeats what a single draw gives.
        keys = keys[source] + (draw.astype(np.uint64) << np.uint64(40))
        rows = frame.first + source
        empty = {name: marks[source] for name, marks in empty.items()}
        filled = self._fill(frame.take(source), cells.rows(source), empty, keys, rows)
        return filled.with_columns({DRAW_COLUMN: Values(pa.array(draw))}), counts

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

    def _complete(self, cells: Cells, keys: Keys, positions: np.ndarray) -> tuple[States, Floats]:
        with naming_contradictions(self.fitted, positions):
            return self.fitted.queries.complete(cells, self.lenient, self.seed, keys, self.threads)

    def _decode(
        self,
        names: list[str],
        states: States,
        numbers: Floats,
        keys: Keys,
        given: tuple[Frame, Indices] | None,
    ) -> dict[str, Values]:
        index, tracked, dated = self.fitted.index, self.fitted.tracked, self.fitted.dated
        linked = {name: numbers[tracked[index[name]]] for name in dated if index[name] in tracked}
        instants = zoned_times(linked, dated, given)

        def decode_column(name: str) -> Values:
            if name in instants:
                return instants[name]
            i, variable = self.fitted.index[name], self.fitted[name]
            if isinstance(variable, Numbers) and i in self.fitted.tracked:
                return variable.values(numbers[self.fitted.tracked[i]])
            return variable.decode(states[i], Draws(self.seed, keys, 1 + i))

        decoded = map_columns(decode_column, names, states.shape[1], self.threads)
        return dict(zip(names, decoded, strict=True))

    def _empty(self, frame: Frame, cells: Cells, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Marks the cells to draw, in those of the named columns that are absent or have some."""
        unknown = cells.states == _core.UNKNOWN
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
    ) -> Frame:
        """Draw the `empty` cells, and keep every other."""
        wanted = np.zeros(frame.rows, bool)
        for marks in empty.values():
            wanted |= marks
        rows = wanted.nonzero()[0]
        if len(rows) < frame.rows:
            cells, keys = cells.rows(rows), keys[rows]
        completed = self._complete(cells, keys, positions[rows])
        columns = self._decode(list(empty), *completed, keys, (frame, rows))
        for name in self.fitted.index if frame.untyped or self.forms else empty:
            drawn, form = columns.get(name), self.forms.get(name)
            if name not in frame or (
                drawn and np.count_nonzero(empty[name]) == frame.rows and not (form and form.type)
            ):
                continue
            if drawn or frame.untyped or form:
                given = given_values(self.fitted[name], frame, form)
                columns[name] = given if drawn is None else merge(given, empty[name], drawn, rows)
        return frame.with_columns(columns)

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
