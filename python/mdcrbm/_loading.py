"""Opens a model file of any kind."""

from pathlib import Path

from . import _core
from ._base.errors import InputError
from ._choice.fitted import FittedChoice
from ._choice.mdcev import MDCEV
from ._choice.model import ChoiceModel
from ._io.writing import FilePath
from ._model.fitted import Fitted
from ._model.stored import deserialise
from ._population.fitted import FittedPopulation
from ._population.model import PopulationModel
from ._rbm import RBM


def load(
    path: FilePath, *, threads: int | None = None, device: str | None = None
) -> RBM | ChoiceModel | PopulationModel:
    """Read any model's file. This runs no code from the file.

    `threads` and `device` are as for `RBM`. A damaged or foreign file raises `ModelFileError`.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    model = deserialise(Path(path).read_bytes(), path)
    if isinstance(model, _core.Model):
        return RBM._of(Fitted.loaded(model, path), threads, device)
    if device not in (None, "cpu"):
        kind = "population" if isinstance(model, _core.population.Model) else "choice"
        raise InputError(f"{path} is a {kind} model, which runs only on the CPU.")
    if isinstance(model, _core.population.Model):
        return PopulationModel._of(FittedPopulation.loaded(model, path), threads)
    fitted = FittedChoice.loaded(model, path)
    return (MDCEV if fitted.design.declared.budget else ChoiceModel)._of(fitted, threads)
