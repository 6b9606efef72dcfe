"""`device=` and `--device`."""

import pickle

import pandas as pd
import pytest

import mdcrbm
from mdcrbm._base import cuda
from mdcrbm._cli.main import main
from reference import assert_share


def test_a_gpu_that_is_not_there_is_an_error(monkeypatch, model, tmp_path, capsys):
    def missing(cpu):
        raise cuda.Unavailable("there is none")

    path = tmp_path / "model.safetensors"
    model.save(path)
    monkeypatch.setattr(cuda, "open_gpu", missing)
    for call in (
        lambda: mdcrbm.RBM(device="cuda"),
        lambda: mdcrbm.RBM.classic(5, device="cuda"),
        lambda: mdcrbm.load(path, device="cuda"),
    ):
        with pytest.raises(mdcrbm.InputError, match="device is 'cuda', but there is none"):
            call()
    for command in (["sample", str(path), "-n", "3"], ["demo"]):
        assert main([*command, "--device", "cuda"]) != 0
        assert "there is none" in capsys.readouterr().err


def test_a_model_fitted_with_cuda_answers_alike_on_the_cpu(gpu, city, tmp_path):
    trips, path = city[["mode", "purpose"]][:1000], tmp_path / "model.safetensors"
    model = mdcrbm.RBM(8, epochs=4, device="cuda").fit(trips)
    calibrated = model.calibrate({"mode": {"car": 0.3}})
    for same in (model, calibrated, pickle.loads(pickle.dumps(model))):
        assert same._fitted.backend is gpu
    assert_share(model.sample(5000, seed=1)["mode"] == "car", (trips["mode"] == "car").mean(), 1000)
    model.save(path)
    on_cpu = mdcrbm.load(path, device="cpu")
    assert on_cpu._fitted.backend is not gpu
    answers = (each.predict_proba(trips, "mode") for each in (model, on_cpu))
    pd.testing.assert_frame_equal(*answers, rtol=1e-4)
    with pytest.raises(mdcrbm.InputError, match="does not reach Dask workers"):
        model.batches(client=object())
