from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from . import Backend

type _Choices = NDArray[np.int32]
type _Keys = NDArray[np.uint64]
type _Floats = NDArray[np.float64]

MAX_ALTERNATIVES: int
MAX_UNITS: int
MAX_ATTITUDES: int
MAX_LEVELS: int
MAX_PARAMETERS: int
MAX_DRAWS: int
NOTHING_AVAILABLE: int

def values(program: str, inputs: Sequence[_Floats], rows: int, /) -> _Floats: ...

class Structure:
    alternatives: int
    places: dict[str, range]
    def __init__(self, description: str, /) -> None: ...
    def to_json(self) -> str: ...
    def features(self, inputs: Sequence[_Floats], rows: int, /) -> tuple[_Floats, int, int]: ...
    def feature_slopes(self, inputs: Sequence[_Floats], rows: int, varied: int, /) -> _Floats: ...

class Engine:
    structure: Structure
    def __init__(self, structure: Structure, points: _Floats, backend: Backend, /) -> None: ...
    def probabilities(self, parameters: _Floats, features: _Floats, /) -> _Floats: ...
    def log_probabilities(self, parameters: _Floats, features: _Floats, /) -> _Floats: ...
    def demands(self, parameters: _Floats, features: _Floats, /) -> _Floats: ...
    def activations(self, parameters: _Floats, features: _Floats, /) -> _Floats: ...
    def logsums(self, parameters: _Floats, features: _Floats, money: int, /) -> _Floats: ...
    def draws(
        self, parameters: _Floats, features: _Floats, seed: int, keys: _Keys, groups: _Keys, /
    ) -> _Floats: ...
    def log_gradients(
        self, parameters: _Floats, features: _Floats, weights: _Floats | None, /
    ) -> _Floats: ...
    def likelihood(
        self,
        parameters: _Floats,
        features: _Floats,
        chosen: _Choices,
        answers: _Floats,
        weights: _Floats,
        each: bool,
        /,
    ) -> tuple[float, _Floats]: ...
    def group_likelihood(
        self,
        parameters: _Floats,
        features: _Floats,
        chosen: _Choices,
        starts: NDArray[np.int64],
        normals: _Floats,
        first: int,
        weights: _Floats,
        each: bool,
        /,
    ) -> tuple[float, _Floats]: ...
    def zone_likelihood(
        self,
        parameters: _Floats,
        inputs: Sequence[_Floats],
        chosen: _Choices,
        weights: _Floats,
        each: bool,
        information: _Floats | None,
        /,
    ) -> tuple[float, _Floats]: ...

class Model:
    structure: Structure
    parameters: _Floats
    covariance: _Floats
    notes: str
    points: _Floats
    tables: _Floats
    def __init__(
        self,
        structure: Structure,
        parameters: _Floats,
        covariance: _Floats,
        notes: str,
        points: _Floats,
        tables: _Floats,
        /,
    ) -> None: ...
    def serialise(self) -> bytes: ...
