"""Instruction sets, threads, forks and Ctrl-C, each in a process of its own."""

import os
import signal
import subprocess
import sys

import pytest
import threadpoolctl

import mdcrbm
from mdcrbm import _core
from mdcrbm._base import devices, threads

PRELUDE = "import mdcrbm; trips = mdcrbm.datasets.simulated_city(3000)\n"


def run(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + code],
        env=os.environ | {"MDCRBM_DEVICE": "cpu"} | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize("name", _core.usable_instruction_sets())
def test_each_instruction_set_can_be_chosen_and_learns(name):
    code = (
        "model = mdcrbm.RBM().fit(trips)\n"
        "right = (model.predict(trips, 'mode')['mode'] == trips['mode']).mean()\n"
        "print(mdcrbm._base.devices.instruction_set, right > 0.8)"
    )
    assert run(code, MDCRBM_ISA=name).stdout.split() == [name, "True"]


def test_an_unusable_instruction_set_is_refused():
    assert "MDCRBM_ISA is 'avx9', but this machine runs" in run("", MDCRBM_ISA="avx9").stderr


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, mdcrbm; print(*{'numpy', 'pyarrow', 'pandas'} & set(sys.modules))"
    environment = os.environ | {"MDCRBM_DEVICE": "cpu"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).split() == []


def test_every_public_name_is_there_and_no_other():
    assert all(getattr(mdcrbm, name).__name__.endswith(name) for name in mdcrbm.__all__)
    assert {name for name in dir(mdcrbm) if name[0] != "_"} == set(mdcrbm.__all__)
    assert not hasattr(mdcrbm, "Rbm")


def test_threadpoolctl_limits_the_default():
    with threadpoolctl.threadpool_limits(1):
        assert threads.thread_count(None) == 1
        assert threads.thread_count(3) == (3 if devices.cpu_backend.has_openmp else 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_pool_finishes():
    code = (
        "import multiprocessing\n"
        "model = mdcrbm.RBM(epochs=2, threads=2).fit(trips)\n"
        "expected = model.predict(trips, 'mode')\n"
        "with multiprocessing.get_context('fork').Pool(2) as pool:\n"
        "    answers = pool.starmap(model.predict, [(trips, 'mode')] * 2)\n"
        "print(all(answer.equals(expected) for answer in answers))"
    )
    assert run(code).stdout.strip() == "True"


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        "mdcrbm.RBM(2048, epochs=10**6, validation=0).fit(many)",
        "model.predict(many[['length', 'age']], 'mode')",
        "model.threads = 2; model.predict(many[['mode', 'age', 'departure']], 'length')",
    ],
)
def test_ctrl_c_ends_a_long_call_in_the_core(call):
    # Left alone, one call into the core would outlast the timeout.
    code = (
        "import threading, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "model = mdcrbm.RBM(1024, epochs=1, learning_rate=0.001).fit(trips[:200])\n"
        "many = mdcrbm.datasets.simulated_city(500_000)\n"
        "threading.Timer(2, signal.raise_signal, [signal.SIGINT]).start()\n"
    )
    ended = run(code + call)
    assert ended.returncode in (-signal.SIGINT, 0xC000013A)  # the second on Windows
    assert "KeyboardInterrupt" in ended.stderr
