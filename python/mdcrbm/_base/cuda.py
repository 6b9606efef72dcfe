"""Finds the CUDA back end, and says why if it cannot be used."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

from .. import _core

# Names another build of the module, such as the one that emulates a GPU for the tests.
OVERRIDE = "MDCRBM_CUDA_MODULE"
FOLDER = Path(_core.__file__).parent


class Unavailable(Exception):
    """Its text is a reason, as a clause."""


class Faulty(Unavailable):
    """There is a GPU, but the back end fails on it."""


class Gpu(NamedTuple):
    backend: _core.Backend
    name: str


def build_record() -> str:
    record = FOLDER / "cuda_build.txt"
    return record.read_text().strip() if record.is_file() else "the build left no record"


@functools.cache
def open_gpu(cpu: _core.Backend) -> Gpu:
    path = Path(os.environ.get(OVERRIDE) or FOLDER / "libmdcrbm_cuda.so")
    if path.parent == FOLDER and not path.is_file():
        raise Unavailable(f"this install has no CUDA back end ({build_record()})")
    try:
        gpu = Gpu(*_core.load_cuda(str(path.absolute())))
    except RuntimeError as error:
        raise Unavailable(str(error)) from None
    from .gpu_check import disagreements  # here, since it needs NumPy

    try:
        wrong = disagreements(gpu.backend, cpu)
    except RuntimeError as error:
        raise Faulty(f"the self-check failed on the {gpu.name} ({error})") from None
    if wrong:
        raise Faulty(f"the {gpu.name} disagrees with the CPU on {', '.join(wrong)}")
    return gpu
