"""Choosing a device, and the self-check that guards the GPU. None of this needs one."""

import os
import subprocess
import sys

import numpy as np
import pytest

from mdcrbm import InputError, _core
from mdcrbm._base import cuda, devices
from mdcrbm._base.gpu_check import disagreements
from mdcrbm._cli.describe import describe_build

CPU = devices.cpu_backend


def run(*arguments, **environment):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "MDCRBM_CUDA_MODULE": "", "MDCRBM_DEVICE": ""}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=os.environ | hidden | environment, capture_output=True, text=True, timeout=120
    )


@pytest.fixture
def unopened(monkeypatch):
    monkeypatch.setattr(cuda, "open_gpu", cuda.open_gpu.__wrapped__)
    monkeypatch.delenv(cuda.OVERRIDE, raising=False)


def test_only_known_devices_are_taken():
    assert devices.backend_for("cpu") is CPU
    assert devices.backend_for(None) is devices.backend
    with pytest.raises(InputError, match="device must be 'cpu' or 'cuda', not 'gpu'"):
        devices.backend_for("gpu")


def test_a_missing_gpu_is_an_error_with_the_reason_that_info_gives():
    info = dict(line.split("  ", 1) for line in run("-m", "mdcrbm", "info").stdout.splitlines())
    assert info["CUDA"].strip() == cuda.build_record()
    reason = info["GPU"].strip().removeprefix("none, because ")
    assert any(word in reason for word in ("driver", "find a GPU", "no CUDA back end"))
    failed = run("-c", "import mdcrbm; mdcrbm._base.devices.backend_for('cuda')")
    assert f"device is 'cuda', but {reason}." in failed.stderr
    failed = run("-c", "import mdcrbm", MDCRBM_DEVICE="cuda")
    assert f"MDCRBM_DEVICE is 'cuda', but {reason}." in failed.stderr


@pytest.mark.usefixtures("unopened")
def test_an_install_without_the_module_says_what_happened(monkeypatch, tmp_path):
    monkeypatch.setattr(cuda, "FOLDER", tmp_path)
    (tmp_path / "cuda_build.txt").write_text("not built: nvcc was not found\n")
    with pytest.raises(InputError, match=r"no CUDA back end \(not built: nvcc was not found\)"):
        devices.backend_for("cuda")
    (tmp_path / "libmdcrbm_cuda.so").write_text("damaged")
    with pytest.raises(InputError, match=r"libmdcrbm_cuda\.so: file too short"):
        devices.backend_for("cuda")


@pytest.mark.parametrize("name", _core.usable_instruction_sets())
def test_the_self_check_passes_a_right_back_end(name):
    assert disagreements(devices.load_backend(name), CPU) == []


WRONG = object()


def spoil(monkeypatch, kind, method, change):
    """Makes WRONG a back end that is the CPU's, but for a change to what one method returns."""
    right = getattr(_core, kind)
    spoiled = type(kind, (right,), {method: lambda *a: change(getattr(right, method)(*a))})
    for name in ("Engine", "Trainer", "log_masses"):
        usual = getattr(_core, name)

        def make(backend, *arguments, usual=usual, **options):
            chosen = spoiled if backend is WRONG and usual is right else usual
            return chosen(CPU, *arguments, **options)

        monkeypatch.setattr(_core, name, make)


@pytest.mark.parametrize(
    ("kind", "method", "change", "names"),
    [
        ("Engine", "probabilities", lambda p: p * 1.05, ["conditionals"]),
        ("Engine", "activations", lambda p: p * np.nan, ["activations"]),
        ("Engine", "sample", lambda x: x // 2 * 2, ["samples", "real-valued units"]),
        ("Engine", "complete", lambda x: np.tile(x[:, :1], x.shape[1]), ["completions"]),
        ("Trainer", "score", lambda s: s * 1.01, ["training"]),
        ("Trainer", "gradient", lambda g: (-g[0], *g[1:]), ["gradients", "contrastive gradients"]),
    ],
)
def test_the_self_check_names_what_is_wrong(monkeypatch, kind, method, change, names):
    spoil(monkeypatch, kind, method, change)
    assert disagreements(WRONG, CPU) == names


@pytest.mark.usefixtures("unopened")
def test_a_gpu_that_disagrees_is_refused(monkeypatch):
    spoil(monkeypatch, "Engine", "activations", lambda p: 1 - p)
    monkeypatch.setenv(cuda.OVERRIDE, "/elsewhere/module.so")
    monkeypatch.setattr(_core, "load_cuda", lambda path: (WRONG, "X1"))
    reason = "the X1 disagrees with the CPU on activations"
    with pytest.raises(InputError, match=reason):
        devices.backend_for("cuda")
    assert f"none, because {reason}" in describe_build(1)
