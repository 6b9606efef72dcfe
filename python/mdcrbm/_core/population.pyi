from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import Backend, Column

MAX_MEMBERS: int
MAX_TRIPS: int
MAX_ZONES: int
MAX_TABLE_COLUMNS: int
BANDS: int
STAYS: list[int]
DAWN: int

type _Cells = NDArray[np.float64]
type _Counts = NDArray[np.int64]
type _States = NDArray[np.uint16]
type _Tables = tuple[_Cells, _Counts | None, _Cells, _Counts | None, _Cells]

class Slot:
    name: str
    states: int
    ordered: int
    column: int

class Step:
    name: str
    states: int
    ordered: int
    column: int

class Machine:
    def __init__(
        self,
        inputs: Sequence[int],
        weights: ArrayLike,
        bias: ArrayLike,
        hidden_bias: ArrayLike,
        guards: Sequence[int],
        ruled_out: ArrayLike,
        crossed: Sequence[int],
        codes: ArrayLike,
        lifts: ArrayLike,
        /,
    ) -> None: ...

class Model:
    columns: list[Column]
    notes: str
    plan: str
    points: NDArray[np.float32]
    slots: list[Slot]
    steps: list[Step]
    def __init__(
        self,
        columns: Sequence[Column],
        plan: str,
        points: ArrayLike,
        attractions: ArrayLike,
        departures: ArrayLike,
        arrivals: ArrayLike,
        starts: ArrayLike,
        stays: ArrayLike,
        machines: Sequence[Machine],
        notes: str,
        /,
    ) -> None: ...
    def record(
        self, tables: _Tables, most_rows: int, /
    ) -> list[tuple[_States, _States, NDArray[np.float32], _Counts]]: ...
    def serialise(self) -> bytes: ...

class Simulator:
    def __init__(self, backend: Backend, model: Model, /) -> None: ...
    def draw(
        self, tables: _Tables, keys: NDArray[np.uint64], seed: int, days: bool, /
    ) -> tuple[_Cells, _Counts, _Cells, _Counts, _Cells]: ...
