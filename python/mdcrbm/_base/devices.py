"""The back end in use, and the threads that a call gets."""

import os
from pathlib import Path
from typing import NamedTuple

from .. import _core
from . import cuda
from .errors import InputError

DEFAULT_DEVICE = "MDCRBM_DEVICE"
DEVICES = ("cpu", "cuda")


def _choose_instruction_set() -> str:
    try:
        return _core.chosen_instruction_set()
    except ValueError as error:
        raise InputError(str(error)) from None


def load_backend(instruction_set: str) -> _core.Backend:
    return _core.load_backend(str(Path(_core.__file__).parent), instruction_set)


instruction_set = _choose_instruction_set()
# Loaded on import, so that it can tell when it finds itself in a forked child.
cpu_backend = load_backend(instruction_set)
default_device = os.environ.get(DEFAULT_DEVICE) or "cpu"


def backend_for(device: str | None) -> _core.Backend:
    """None is the default device. One that cannot run is an error, and never another device."""
    name, device = (DEFAULT_DEVICE, default_device) if device is None else ("device", device)
    if device not in DEVICES:
        raise InputError(f"{name} must be 'cpu' or 'cuda', not {device!r}.")
    if device == "cpu":
        return cpu_backend
    try:
        return cuda.open_gpu(cpu_backend).backend
    except cuda.Unavailable as reason:
        raise InputError(f"{name} is 'cuda', but {reason}. Use 'cpu' instead.") from None


backend = backend_for(None)


class Compute(NamedTuple):
    """Where a fit runs."""

    backend: _core.Backend
    threads: int
