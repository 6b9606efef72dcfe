"""The settings of a query, and its work on one batch, which can be sent to another process."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.errors import InputError, collecting
from .._base.threads import thread_count
from .._columns.filling import Form
from .._frames.frame import Frame, NativeFrame, Values, arrow_frame, build
from .._frames.keys import hash_text, read_keys
from .._io.workers import Dealt
from .._model.fitted import Fitted
from .drawing import Simulation, Tallies, expansion
from .likelihood import Scoring
from .prediction import Prediction

type Reply = tuple[NativeFrame, Tallies]
type Predicting = Callable[[Prediction, Frame], NativeFrame]


@dataclasses.dataclass(frozen=True)
class Blank:
    """A part with rows and nothing in them, for a sample to fill."""

    size: int

    def read(self, names: Sequence[str], rows: int) -> Iterator[Frame]:
        for start in range(0, max(self.size, 1), rows):
            yield arrow_frame(pa.table({"": pa.nulls(min(rows, self.size - start))}))


class Asking(NamedTuple):
    fitted: Fitted
    lenient: bool
    threads: int | None  # None is counted where the work is done
    seed: int
    kind: str  # of the answers
    forms: Mapping[str, Form] = {}

    @property
    def simulation(self) -> Simulation:
        threads = thread_count(self.threads)
        return Simulation(self.fitted, self.seed, self.lenient, threads, self.forms)

    @property
    def prediction(self) -> Prediction:
        return Prediction(self.fitted, self.lenient, thread_count(self.threads))

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.fitted, self.seed, self.lenient, thread_count(self.threads))

    def draw(
        self, condition: dict[str, object], weight: str | None, all_rows: int, rows: range
    ) -> NativeFrame:
        columns = self.simulation.sample(len(rows), condition, rows.start)
        trips = build(columns | expansion(self.fitted, weight, len(rows), all_rows), self.kind)
        if rows.start and self.kind == "pandas":
            trips.index += rows.start
        return trips

    def sample(
        self, condition: dict[str, object], weight: str | None, all_rows: int, frame: Frame
    ) -> Reply:
        rows = range(frame.first, frame.first + frame.rows)
        return self.draw(condition, weight, all_rows, rows), {}

    def complete(self, key: str | None, frame: Frame) -> Reply:
        return self.simulation.sample_by_row(self._converted(frame), key).native, {}

    def impute(
        self, columns: list[str], copies: int, key: str | None, draw: int, frame: Frame
    ) -> Reply:
        filled, counts = self.simulation.impute(self._converted(frame), columns, copies, key, draw)
        return filled.native, counts if draw == 0 else {}

    def predict(self, query: Predicting, keep: list[str], frame: Frame) -> Reply:
        frame = self._converted(frame)
        return beside_kept(query(self.prediction, frame), frame, keep), {}

    def survey(
        self, filled: list[str], key: str | None, buckets: int, frame: Frame
    ) -> tuple[dict[str, Form], Dealt]:
        """The forms that this batch needs, and its keys."""
        frame = self._converted(frame)
        with collecting():  # the query itself will warn
            forms = self.simulation.forms_of(frame, filled)
        keys = read_keys(frame, key)
        keys = np.zeros(0, np.uint64) if keys is None else keys
        return forms, Dealt.of(keys, (keys % np.uint64(buckets or 1)).astype(np.int64), buckets)

    def _converted(self, frame: Frame) -> Frame:
        if frame.kind == "pyarrow":
            return frame.as_kind(self.kind)
        if frame.kind == self.kind:
            return frame
        converted = arrow_frame(frame.to_arrow(frame.names))
        converted.first = frame.first
        return converted


def beside_kept(answer: NativeFrame, frame: Frame, keep: list[str]) -> NativeFrame:
    """The answer, after the columns of the frame that are to be kept."""
    if not keep:
        return answer
    both = Frame.of(answer)
    if clash := set(keep) & set(both.names):
        raise InputError(f"keep: the prediction has a column {clash.pop()!r} of its own.")
    arrays = {name: frame.column(name) for name in keep}
    kept = {name: Values(array, frame.storage(name, array)) for name, array in arrays.items()}
    return both.with_columns(kept).select([*keep, *both.names]).native


def values_with_key(name: str, key: np.uint64, frame: Frame) -> list[object]:
    array = frame.column(name)
    return array.filter(hash_text(array) == key).to_pylist()
