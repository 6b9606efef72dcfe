from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import choice, population

type _Singles = NDArray[np.float32]
type _Floats = NDArray[np.float64]
type _States = NDArray[np.uint16]
type _Keys = NDArray[np.uint64] | None
type _Cells = tuple[_States, _Singles, _Floats]
type _Variables = tuple[_Singles, _Singles, _Singles]

UNKNOWN: int
STRAY: int
FORMAT_VERSION: int
MAX_COLUMNS: int
MAX_LABELS: int
MAX_HIDDEN: int
MAX_MASK_FLOATS: int
MAX_STATES: int

class ModelFileError(ValueError): ...
class Contradiction(Exception): ...

class Backend:
    has_openmp: bool
    def threads(self, requested: int, /) -> int: ...

def usable_instruction_sets() -> list[str]: ...
def chosen_instruction_set() -> str: ...
def load_backend(folder: str, instruction_set: str, /) -> Backend: ...
def load_cuda(path: str, /) -> tuple[Backend, str]: ...
def deserialise(content: bytes, /) -> Model | choice.Model | population.Model: ...
def scramble(positions: ArrayLike, seed: int, /) -> NDArray[np.uint64]: ...
def keys_of(offsets: ArrayLike, text: ArrayLike, /) -> NDArray[np.uint64]: ...

class LabelCodec:
    def __init__(self, labels: Sequence[str], /) -> None: ...
    def encode(
        self, buffers: Sequence[Any], is_large: bool, first: int, rows: int, /
    ) -> tuple[_States, int]: ...
    def decode(self, states: _States, allocate: Callable[[int], Any], /) -> tuple[Any, Any]: ...

class NumberCodec:
    codes: _Floats
    grid: float
    ladder: int
    period: float
    origin: float
    scale: float
    step: float
    low: _Floats
    high: _Floats
    states: int
    share: _Floats
    state: NDArray[np.int32]
    centres: _Floats
    def __init__(
        self,
        *,
        states: int,
        ladder: int,
        period: float,
        origin: float,
        scale: float,
        step: float,
        low: ArrayLike,
        high: ArrayLike,
        share: ArrayLike,
        state: ArrayLike,
        codes: ArrayLike = ...,
    ) -> None: ...
    def encode(self, values: ArrayLike, /) -> tuple[_States, _Singles]: ...
    def decode(self, states: _States, seed: int, keys: _Keys, step: int, /) -> _Floats: ...
    def likelihood(self, values: _Floats, /) -> _Floats: ...
    def round(self, values: _Floats, /) -> _Floats: ...

class Family:
    gaussian: ClassVar[Family]
    softplus: ClassVar[Family]
    circle: ClassVar[Family]
    name: str

class RealUnits:
    family: Family
    mean: list[float]
    spread: list[float]
    def __init__(
        self, family: Family, mean: Sequence[float], spread: Sequence[float], /
    ) -> None: ...

class Column:
    units: RealUnits | None
    name: str
    labels: list[str]
    numbers: NumberCodec | None
    states: int
    def __init__(
        self,
        name: str,
        labels: Sequence[str] = ...,
        numbers: NumberCodec | None = None,
        units: RealUnits | None = None,
    ) -> None: ...

MAX_ZONE_COLUMNS: int

class ZoneColumn:
    column: int
    places: NDArray[np.int32]
    pull: _Singles
    def __init__(self, column: int, places: ArrayLike, pull: ArrayLike) -> None: ...

class Separation:
    column: int
    start: int
    end: int
    edges: list[float]
    def __init__(self, column: int, start: int, end: int, edges: Sequence[float]) -> None: ...

class Geography:
    ids: list[str]
    points: _Singles
    size: _Singles
    skim: _Singles
    measure: str
    columns: list[ZoneColumn]
    separations: list[Separation]
    roots: int
    def __init__(
        self,
        ids: Sequence[str] = (),
        points: ArrayLike = (),
        size: ArrayLike = (),
        skim: ArrayLike = (),
        measure: str = "",
        columns: Sequence[ZoneColumn] = (),
        separations: Sequence[Separation] = (),
        roots: int = 0,
    ) -> None: ...
    def states_of(self, separation: Separation, start: ArrayLike, end: ArrayLike, /) -> _States: ...

class Model:
    geography: Geography
    columns: list[Column]
    free_columns: int
    notes: str
    links: str
    weights: _Singles
    visible_bias: _Singles
    hidden_bias: _Singles
    pool_bits: NDArray[np.uint8]
    pool_weights: _Singles
    def __init__(
        self,
        columns: Sequence[Column],
        weights: ArrayLike,
        visible_bias: ArrayLike,
        hidden_bias: ArrayLike,
        pool_bits: ArrayLike,
        pool_weights: ArrayLike,
        notes: str = ...,
        links: str | None = None,
        geography: Geography = ...,
    ) -> None: ...
    def serialise(self) -> bytes: ...

class Sweep:
    BLOCK: ClassVar[Sweep]
    COLLAPSED: ClassVar[Sweep]

class Engine:
    def __init__(self, backend: Backend, model: Model, zoned: bool = False) -> None: ...
    def sample(self, rows: int, seed: int, threads: int, /) -> _States: ...
    def expect(
        self, statistics: Sequence[tuple[int, int | ArrayLike]], threads: int, /
    ) -> NDArray[np.float32]: ...
    def complete(
        self,
        states: _States,
        leans: _Singles | None,
        seed: int,
        keys: _Keys,
        step: int,
        threads: int,
        /,
    ) -> _States: ...
    def probabilities(
        self, states: _States, leans: _Singles | None, column: int, threads: int, /
    ) -> _Singles: ...
    def activations(self, states: _States, leans: _Singles | None, threads: int, /) -> _Singles: ...
    def sweep(
        self, states: _States, kind: Sweep, sweeps: int, seed: int, step: int, threads: int, /
    ) -> _States: ...
    def draw_latents(
        self, states: _States, kind: Sweep, sweeps: int, seed: int, step: int, threads: int, /
    ) -> NDArray[np.uint8]: ...
    def shift_pool(self, shift: ArrayLike, threads: int, /) -> tuple[_Floats, _Floats]: ...

def log_masses(
    backend: Backend,
    model: Model,
    states: _States,
    leans: _Singles | None,
    steps: int,
    typical: ArrayLike,
    seed: int,
    keys: _Keys,
    threads: int,
    /,
) -> _Floats: ...

class Condition:
    def __init__(self, column: int, labels: Sequence[int], low: float, high: float, /) -> None: ...

class Logic:
    tracked: list[int]
    def __init__(self, columns: Sequence[Column], links: str, /) -> None: ...
    def tracked_with(self, limits: Sequence[Condition], /) -> list[int]: ...
    def deduce(self, cells: _Cells, stand_ins: bool, /) -> tuple[_States, _Floats, Any, Any]: ...
    def test_formulas(self, cells: _Cells, /) -> NDArray[np.int8]: ...
    def test_rules(self, cells: _Cells, /) -> NDArray[np.int32]: ...

class Queries(Logic):
    follows_pool: bool
    def __init__(self, backend: Backend, model: Model, /) -> None: ...
    def sample(
        self, rows: int, seed: int, threads: int, keys: _Keys = None
    ) -> tuple[_States, _Floats]: ...
    def complete(
        self,
        cells: _Cells,
        lenient: bool,
        seed: int,
        keys: _Keys,
        threads: int,
        limits: Sequence[Condition] = (),
        shift: ArrayLike | None = None,
    ) -> tuple[_States, _Floats]: ...
    def masked_evidence(self, cells: _Cells, threads: int, /) -> _Floats: ...
    def probabilities(
        self, cells: _Cells, lenient: bool, column: int, threads: int, /
    ) -> _Singles: ...
    def summarise(
        self, cells: _Cells, lenient: bool, column: int, levels: Sequence[float], threads: int, /
    ) -> _Floats: ...
    def activations(self, cells: _Cells, lenient: bool, threads: int, /) -> _Singles: ...

class Method:
    pseudo: ClassVar[Method]
    cd: ClassVar[Method]
    pcd: ClassVar[Method]

class Trainer:
    def __init__(
        self,
        backend: Backend,
        columns: Sequence[Column],
        *,
        hidden: int,
        basis: tuple[ArrayLike, ...],
        states: _States,
        leans: _Singles | None,
        method: Method,
        gibbs_steps: int,
        contrasts: int,
        row_weights: ArrayLike,
        column_weights: ArrayLike,
        places: ArrayLike,
        momentum: float | None,
        state_shares: ArrayLike,
        penalty: ArrayLike,
        penalty_taper: float,
        start: tuple[ArrayLike, ArrayLike, ArrayLike],
        masks: Sequence[ArrayLike] = (),
    ) -> None: ...
    def train(
        self,
        rows: ArrayLike,
        batch: int,
        rates: ArrayLike,
        penalties: ArrayLike,
        seed: int,
        step: int,
        threads: int,
        /,
    ) -> _Floats: ...
    def score(self, rows: ArrayLike, seed: int, step: int, threads: int, /) -> _Floats: ...
    def gradient(self, rows: ArrayLike, seed: int, threads: int, /) -> _Variables: ...
    def read(self) -> tuple[_Variables, _Singles]: ...
    def write(self, variables: _Variables, /) -> None: ...
    def table(self) -> _States: ...
    def write_table(
        self,
        states: _States,
        leans: _Singles | None,
        row_weights: ArrayLike,
        drawn: _States | None,
        /,
    ) -> None: ...
    def write_offsets(self, offsets: _Singles, /) -> None: ...
    def read_memory(self) -> _Singles: ...
    def write_memory(self, memory: _Singles, /) -> None: ...

def select_households(
    starts: ArrayLike,
    controls: ArrayLike,
    amounts: ArrayLike,
    pools: ArrayLike,
    households: ArrayLike,
    pool: ArrayLike,
    goals: ArrayLike,
    targets: ArrayLike,
    importance: ArrayLike,
    local: int,
    seed: int,
    advance: Callable[[float], object],
    /,
) -> NDArray[np.int64]: ...
