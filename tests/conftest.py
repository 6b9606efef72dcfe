import os
import zlib
from pathlib import Path

import pytest
from hypothesis import settings

import mdcrbm
from mdcrbm import _core
from mdcrbm._base import cuda, devices
from mdcrbm.datasets import simulated_city

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Real tables and Dask clusters take seconds, whatever is done with them.
SLOW_FIXTURES = {"data_folder", "client"}


def pytest_addoption(parser):
    parser.addoption("--one-in", type=int, default=1, help="run a fixed sample of the tests")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # By name, so that a new test does not change which others are in the sample.
    one_in = config.getoption("--one-in")
    items[:] = [item for item in items if zlib.crc32(item.name.encode()) % one_in == 0]
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def open_gpu():
    """A missing GPU skips the test, but a faulty one fails it."""
    try:
        return cuda.open_gpu(devices.cpu_backend)
    except cuda.Faulty:
        raise
    except cuda.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def gpu():
    return open_gpu().backend


@pytest.fixture(params=["baseline", "avx2", "avx512", "cuda"])
def backend(request):
    if request.param == "cuda":
        return open_gpu().backend
    if request.param not in _core.usable_instruction_sets():
        pytest.skip(f"this processor does not run {request.param}")
    return devices.load_backend(request.param)


@pytest.fixture
def afford(request):
    """Cuts a sample's size where a GPU's kernels are run slowly, by emulator or by sanitiser."""
    on_gpu = "gpu" in request.fixturenames or request.node.callspec.params["backend"] == "cuda"
    divisor = int(os.environ.get("MDCRBM_CUDA_TEST_DIVISOR", "1")) if on_gpu else 1
    return lambda size, least=1: max(size // divisor, least)


@pytest.fixture(scope="session")
def city():
    return simulated_city(20_000, seed=1)


@pytest.fixture(scope="session")
def new_trips():
    return simulated_city(2_000, seed=2)


@pytest.fixture(scope="session")
def model(city):
    return mdcrbm.RBM().fit(city)


@pytest.fixture(scope="session")
def data_folder():
    if "MDCRBM_DATA" not in os.environ:
        pytest.skip("MDCRBM_DATA does not name the folder of real travel data")
    return Path(os.environ["MDCRBM_DATA"])
