"""Pickles of this release and of 0.2.0, and the keys that files hold."""

import dataclasses
import gzip
import io
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pandas as pd
import pytest

import mdcrbm
from mdcrbm._base.records import Key, from_stored, to_stored

STORED = Path(__file__).parents[1] / "stored"


class Named(mdcrbm.RBM):
    def __init__(self, name):
        super().__init__(3)
        self.name = name


@pytest.fixture(scope="module")
def old():
    return pickle.loads(gzip.decompress((STORED / "release_0_2.pickle.gz").read_bytes()))


def names_in(model):
    names = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps(model))).load()
    return names


@pytest.mark.parametrize("name", ["fitted", "unfitted", "classic", "choice", "unfitted_choice"])
def test_a_pickle_names_one_function(old, name):
    assert names_in(old[name]) == {"mdcrbm._model.shell.restore"}


def test_a_pickle_needs_no_schema_file(tmp_path):
    (path := tmp_path / "schema.toml").write_text('[columns]\nage = "count"')
    content = pickle.dumps(mdcrbm.RBM(schema=path, rules=iter([{"a": 1, "b": 2}])))
    path.unlink()
    model = pickle.loads(content)
    assert model.schema == {"age": mdcrbm.Count()}
    assert model.get_params()["rules"] == [{"a": 1, "b": 2}]


def test_a_pickle_keeps_a_subclass_and_its_attributes():
    model = Named("wave 1")
    model.threads = 1
    copy = pickle.loads(pickle.dumps(model))
    assert (type(copy), copy.name, copy.threads) == (Named, "wave 1", 1)
    assert copy.get_params()["hidden"] == 3


def test_fitted_models_of_0_2_answer_as_their_files_do(old):
    from_file = mdcrbm.load(STORED / "version_1.safetensors")
    pd.testing.assert_frame_equal(old["fitted"].sample(50, seed=1), from_file.sample(50, seed=1))
    assert old["fitted"].threads == 1
    assert old["choice"].estimates == mdcrbm.load(STORED / "choice_version_1.safetensors").estimates


def test_unfitted_models_of_0_2_keep_their_arguments(old):
    expected = mdcrbm.RBM(
        5,
        schema=old["types"],
        links={"end": {"sum": ("hour", "length")}, "fare": None},
        rules=[{"mode": "car", "age": {"below": 17}}],
        epochs=3,
        seed=7,
        progress=False,
    )
    assert old["unfitted"].get_params() == expected.get_params()
    assert old["classic"]._settings == mdcrbm.RBM.classic(4, epochs=2, momentum=0.5)._settings
    assert old["classic"].get_params()["links"] is False
    assert old["unfitted_choice"].get_params()["utilities"]["car"]["time"] == "car_time / 60"


def test_column_types_and_files_of_0_2_are_whole(old):
    assert old["types"] == {
        "age": mdcrbm.Count(bins=5, missing=[-9]),
        "mode": mdcrbm.Categorical(),
        "band": mdcrbm.Ordinal(["low", "high"]),
        "hour": mdcrbm.Cyclic(24),
        "fare": mdcrbm.Real(),
        "pass": mdcrbm.Binary(),
        "id": mdcrbm.Ignore(),
    }
    assert old["file"] == mdcrbm.File("trips.csv", decimal=",")


def test_joblib_opens_models_of_0_2_before_mdcrbm_is_imported():
    pytest.importorskip("joblib")
    code = "import joblib, sys; print(joblib.load(sys.argv[1]))"
    shown = subprocess.check_output([sys.executable, "-c", code, STORED / "release_0_2.joblib"])
    assert b"<mdcrbm.RBM, not fitted>" in shown
    assert repr(mdcrbm.load(STORED / "choice_version_1.safetensors")).encode() in shown


def test_a_field_is_stored_under_its_key_and_a_new_one_takes_its_default():
    @dataclasses.dataclass
    class Record:
        renamed: Annotated[int, Key("rows")]
        added: Annotated[str, Key("unit")] = "km"

    assert to_stored(from_stored(Record, {"rows": 3})) == {"rows": 3, "unit": "km"}
