"""Learn a table of trips with one restricted Boltzmann machine, then simulate or predict it."""

import importlib
from typing import TYPE_CHECKING

from ._base import devices as _devices  # noqa: F401 (it must be loaded before any fork)
from ._model import migrations as _migrations  # noqa: F401 (and this before any old pickle)

__version__ = "0.3.0"

if TYPE_CHECKING:
    from . import datasets as datasets
    from ._base.errors import DataWarning as DataWarning
    from ._base.errors import InputError as InputError
    from ._base.errors import ModelFileError as ModelFileError
    from ._base.errors import NotFittedError as NotFittedError
    from ._base.errors import TrainingError as TrainingError
    from ._choice.mdcev import MDCEV as MDCEV
    from ._choice.model import ChoiceModel as ChoiceModel
    from ._columns.types import Binary as Binary
    from ._columns.types import Categorical as Categorical
    from ._columns.types import Count as Count
    from ._columns.types import Cyclic as Cyclic
    from ._columns.types import Ignore as Ignore
    from ._columns.types import Ordinal as Ordinal
    from ._columns.types import Real as Real
    from ._columns.zones import Zones as Zones
    from ._io.reading import File as File
    from ._loading import load as load
    from ._population.controls import Controls as Controls
    from ._population.model import PopulationModel as PopulationModel
    from ._population.population import Population as Population
    from ._rbm import RBM as RBM
else:
    # The same names, for when they are first used: until then, NumPy and Arrow are not loaded.
    _MODULES = {
        "_base.errors": "DataWarning InputError ModelFileError NotFittedError TrainingError",
        "_choice.mdcev": "MDCEV",
        "_choice.model": "ChoiceModel",
        "_columns.types": "Binary Categorical Count Cyclic Ignore Ordinal Real",
        "_columns.zones": "Zones",
        "_io.reading": "File",
        "_loading": "load",
        "_population.controls": "Controls",
        "_population.model": "PopulationModel",
        "_population.population": "Population",
        "_rbm": "RBM",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    __all__ = [*_HOMES, "datasets"]

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f".{_HOMES.get(name, name)}", __name__)
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*(name for name in globals() if name.startswith("_")), *__all__})
