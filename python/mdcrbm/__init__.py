"""Learn a table of trips with one restricted Boltzmann machine, then simulate or predict it."""

import importlib
from typing import TYPE_CHECKING

from ._base import devices as _devices  # noqa: F401 (it must be loaded before any fork)
from ._model import migrations as _migrations  # noqa: F401 (and this before any old pickle)

if TYPE_CHECKING:
    from . import datasets
    from ._base.errors import DataWarning, InputError, ModelFileError, NotFittedError, TrainingError
    from ._choice.model import ChoiceModel
    from ._columns.types import Binary, Categorical, Count, Cyclic, Ignore, Ordinal, Real
    from ._io.reading import File
    from ._loading import load
    from ._rbm import RBM

__version__ = "0.2.0"

__all__ = [
    "RBM",
    "Binary",
    "Categorical",
    "ChoiceModel",
    "Count",
    "Cyclic",
    "DataWarning",
    "File",
    "Ignore",
    "InputError",
    "ModelFileError",
    "NotFittedError",
    "Ordinal",
    "Real",
    "TrainingError",
    "datasets",
    "load",
]

# The modules that define those names. NumPy and Arrow wait until they are needed.
_HOMES = {
    "_base.errors": (
        "DataWarning",
        "InputError",
        "ModelFileError",
        "NotFittedError",
        "TrainingError",
    ),
    "_columns.types": ("Binary", "Categorical", "Count", "Cyclic", "Ignore", "Ordinal", "Real"),
    "_io.reading": ("File",),
    "_rbm": ("RBM",),
    "_choice.model": ("ChoiceModel",),
    "_loading": ("load",),
}

if not TYPE_CHECKING:  # a checker would otherwise accept any name

    def __getattr__(name: str) -> object:
        if name == "datasets":
            return importlib.import_module(".datasets", __name__)
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*(name for name in globals() if name.startswith("_")), *__all__})
