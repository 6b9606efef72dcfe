"""Saving, loading and pickling, and the format as the docs specify it."""

import json
import os
import pickle
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy

import mdcrbm
from reference import Reference

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.safetensors"
    model.save(path)
    return path


@pytest.fixture
def load_bytes(tmp_path):
    def load(content):
        (tmp_path / "other.safetensors").write_bytes(content)
        return mdcrbm.load(tmp_path / "other.safetensors")

    return load


def assert_same(one, other, trips):
    assert (one.schema, one.n_parameters) == (other.schema, other.n_parameters)
    assert one.total_weight == other.total_weight
    pd.testing.assert_frame_equal(one.history, other.history)
    pd.testing.assert_frame_equal(one.sample(200, seed=1), other.sample(200, seed=1))
    pd.testing.assert_frame_equal(one.transform(trips), other.transform(trips), rtol=0)


def test_a_file_and_a_pickle_keep_the_whole_model(model, saved, new_trips, tmp_path):
    loaded = mdcrbm.load(saved)
    assert_same(loaded, model, new_trips)
    assert_same(pickle.loads(pickle.dumps(model)), model, new_trips)
    loaded.save(tmp_path / "again.safetensors")
    assert (tmp_path / "again.safetensors").read_bytes() == saved.read_bytes()


def test_an_unfitted_model_pickles_with_its_settings(new_trips):
    copy = pickle.loads(pickle.dumps(mdcrbm.RBM(5, schema={"age": "ignore"}, epochs=1)))
    assert copy.fit(new_trips).transform(new_trips).shape == (len(new_trips), 5)
    assert copy.schema["age"] == mdcrbm.Ignore()


def test_another_reader_can_compute_from_the_file(new_trips, tmp_path):
    names = ["mode", "purpose", "day"]
    model = mdcrbm.RBM(11).fit(new_trips[names])
    model.save(path := tmp_path / "model.safetensors")
    assert zlib.crc32(path.read_bytes()[:-4]).to_bytes(4, "little") == path.read_bytes()[-4:]

    tensors = safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "numpy") as file:
        labels = [column["labels"] for column in json.loads(file.metadata()["mdcrbm"])["columns"]]
    arrays = (tensors[name].astype(float) for name in ("weights", "visible_bias", "hidden_bias"))
    reference = Reference(map(len, labels), *arrays)
    rows = np.array([pd.Index(labels[i]).get_indexer(new_trips[n]) for i, n in enumerate(names)]).T
    expected = reference.conditional(rows, 0)
    np.testing.assert_allclose(model.predict_proba(new_trips, "mode"), expected, rtol=1e-4)
    assert tensors["pool.bits"].shape == (len(tensors["pool.weights"]), 2)


@pytest.mark.parametrize("name", ["version_1", "version_1_classic"])
def test_a_stored_file_still_gives_its_answers(name):
    model = mdcrbm.load(STORED / f"{name}.safetensors")
    expected = json.loads((STORED / f"{name}.json").read_text())
    assert {name: type(kind).__name__ for name, kind in model.schema.items()} == expected["types"]
    assert [model.n_parameters, model.total_weight, len(model.history)] == expected["sizes"]
    drawn = model.sample(20_000, seed=0)
    assert drawn.dtypes.astype(str).replace("object", "str").to_dict() == expected["dtypes"]
    assert (drawn["mode"] == "car").mean() == pytest.approx(expected["car_share"], abs=0.02)
    query = pd.DataFrame(expected["query"])
    np.testing.assert_allclose(model.predict_proba(query, "mode"), expected["mode"], atol=1e-5)
    np.testing.assert_allclose(
        model.free_energy(query)["free_energy"], expected["free_energy"], atol=1e-4
    )


def test_a_stored_file_keeps_its_ties_skips_and_near_links():
    model = mdcrbm.load(STORED / "version_2_tied.safetensors")
    expected = json.loads((STORED / "version_2_tied.json").read_text())
    assert [list(model.ties), dict(model.skips), dict(model.links)] == expected["found"]
    answer = model.predict_proba(pd.DataFrame(expected["query"]), "role")
    np.testing.assert_allclose(answer, expected["role"], atol=1e-4)
    drawn = model.sample(2000, seed=0)
    assert drawn["parking"].notna().equals(drawn["mode"] == "car")
    assert (drawn["fare"] > 0).equals(drawn["mode"] == "bus")
    assert (drawn["route_km"] >= drawn["km"]).all()


@pytest.mark.parametrize("kept", [0, 5, 200, -5000, -1])
def test_a_file_cut_short_says_so(saved, load_bytes, kept):
    with pytest.raises(mdcrbm.ModelFileError, match=r"other.safetensors: it is cut short"):
        load_bytes(saved.read_bytes()[:kept])


def test_a_newer_file_says_so(saved, load_bytes):
    content = saved.read_bytes().replace(b'format_version\\":2', b'format_version\\":9')
    with pytest.raises(mdcrbm.ModelFileError, match=r"newer format version 9.*upgrade"):
        load_bytes(content)


def test_foreign_files_say_so(load_bytes):
    with pytest.raises(mdcrbm.ModelFileError, match="not a safetensors file"):
        load_bytes(b"mode,purpose\ncar,work\n")
    with pytest.raises(mdcrbm.ModelFileError, match="not an mdcrbm model"):
        load_bytes(safetensors.numpy.save({"x": np.zeros(3)}))


def test_any_changed_byte_is_noticed(load_bytes):
    content = (STORED / "version_1.safetensors").read_bytes()
    rng = np.random.default_rng(0)
    for position in [*range(12), *rng.integers(0, 4000, 200), *rng.integers(0, len(content), 50)]:
        damaged = bytearray(content)
        damaged[position] ^= 1 << rng.integers(8)
        with pytest.raises(mdcrbm.ModelFileError):
            load_bytes(damaged)


def test_a_failed_save_leaves_the_earlier_file(model, tmp_path, monkeypatch):
    path = tmp_path / "model.safetensors"
    path.write_bytes(b"earlier")

    def disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == b"earlier"
    assert list(tmp_path.iterdir()) == [path]
