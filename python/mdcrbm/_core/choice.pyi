from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]

MAX_ALTERNATIVES: int
MAX_UNITS: int
MAX_ATTITUDES: int
MAX_LEVELS: int
MAX_PARAMETERS: int
NOTHING_AVAILABLE: int

def values(program: str, inputs: Sequence[_Floats], rows: int, /) -> _Floats: ...

class Structure:
    alternatives: int
    def __init__(self, description: str, /) -> None: ...
    def to_json(self) -> str: ...
    def features(self, inputs: Sequence[_Floats], rows: int, /) -> tuple[_Floats, int, int]: ...
    def feature_slopes(self, inputs: Sequence[_Floats], rows: int, varied: int, /) -> _Floats: ...
    def probabilities(self, parameters: _Floats, features: _Floats, /) -> _Floats: ...
    def log_probabilities(self, parameters: _Floats, features: _Floats, /) -> _Floats: ...
    def activations(self, parameters: _Floats, features: _Floats, /) -> _Floats: ...
    def draws(
        self, parameters: _Floats, features: _Floats, seed: int, keys: NDArray[np.uint64], /
    ) -> NDArray[np.int32]: ...
    def log_gradients(
        self, parameters: _Floats, features: _Floats, weights: _Floats | None, /
    ) -> _Floats: ...
    def likelihood(
        self,
        parameters: _Floats,
        features: _Floats,
        chosen: NDArray[np.int32],
        answers: _Floats,
        weights: _Floats,
        each_row: bool,
        /,
    ) -> tuple[float, _Floats]: ...

class Model:
    structure: Structure
    parameters: _Floats
    covariance: _Floats
    notes: str
    def __init__(
        self, structure: Structure, parameters: _Floats, covariance: _Floats, notes: str, /
    ) -> None: ...
    def serialise(self) -> bytes: ...
