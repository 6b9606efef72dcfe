"""The C interface, and the example programs in C and C++, give just what Python gives."""

import io
import os
import shutil
import subprocess
import sys
from ctypes import c_double, c_int32, c_size_t
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from c_agents import PACKAGE, Agents

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"


@pytest.mark.parametrize("name", ["version_1", "version_1_classic", "version_1_linked"])
def test_an_rbm_gives_identical_draws_and_probabilities(name):
    model = mdcrbm.load(path := STORED / f"{name}.safetensors")
    trips = model.sample(120, seed=0).astype(object)
    rng = np.random.default_rng(0)
    given = trips.mask(rng.random(trips.shape) < np.linspace(0, 1.2, len(trips))[:, None])
    given["id"] = 1000 + 7 * np.arange(len(given))
    drawn = model.sample(given=given, key="id", seed=5)
    for rows in (slice(None), slice(70, 71), slice(119, 120)):
        agents = Agents(path, given[rows])
        agents.assert_draws(5, drawn[rows])
        agents.assert_answers(model.predict_proba(given[rows], "mode"), "probabilities", 0)
        agents.assert_answers(model.transform(given[rows]), "activations")


def test_sets_and_ranges_give_identical_draws():
    model = mdcrbm.load(path := STORED / "version_2_tied.safetensors")
    agents = Agents(path, pd.DataFrame({"id": range(50)}))
    for row in agents.rows:
        agents.call("set_key", agents.query, row, row)
    mode, km = agents.names.index("mode"), agents.names.index("km")
    found = [agents.get(c_int32, "find_label", agents.model, mode, m) for m in (b"car", b"bus")]
    agents.call("limit_labels", agents.query, mode, (c_int32 * 2)(*found), c_size_t(2))
    agents.call("limit_range", agents.query, km, c_double(2), c_double(3.5))
    given = {"mode": ["car", "bus"], "km": {"at_least": 2, "below": 3.5}}
    drawn = model.sample(50, given=given, seed=5)
    assert drawn["parking"].isna().equals(drawn["mode"] == "bus")
    agents.assert_draws(5, drawn)
    with pytest.raises(AssertionError, match="only to samples"):
        agents.assert_answers(np.zeros((50, 3)), "probabilities", mode)
    agents.call("clear", agents.query)
    agents.assert_draws(5, model.sample(50, seed=5))


def test_a_choice_model_gives_identical_draws_and_probabilities():
    model = mdcrbm.load(path := STORED / "choice_version_1.safetensors")
    trips = pd.read_json(STORED / "choice_version_1.json").rename(columns={"trip": "id"})
    given = trips.drop(columns=["mode", "bus", "car", "walk"])
    agents = Agents(path, given)
    agents.assert_draws(5, model.sample(given=given, key="id", seed=5))
    agents.assert_answers(model.predict_proba(given), "probabilities", agents.names.index("mode"))
    agents.assert_answers(model.transform(given), "activations")


def test_a_row_that_knows_nothing_is_a_free_sample(model):
    given = pd.DataFrame({"mode": [None, "car", None]})
    drawn, free = model.sample(given=given, seed=3), model.sample(3, seed=3)
    pd.testing.assert_frame_equal(drawn[::2], free[::2], check_dtype=False)


@pytest.fixture(scope="module")
def example(tmp_path_factory, model):
    if not (shutil.which("cmake") and (PACKAGE / "cmake").is_dir()):
        pytest.skip("this needs CMake, and an installed package")
    build = tmp_path_factory.mktemp("embed")
    found = subprocess.check_output(
        [sys.executable, "-m", "mdcrbm", "--cmake-dir"], text=True
    ).strip()
    beside = f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$<1:{build}>"  # Visual Studio would add Debug/
    for command in (
        ["-S", ROOT / "examples/embed", "-B", build, f"-Dmdcrbm_DIR={found}", beside],
        ["--build", build],
    ):
        subprocess.run(["cmake", *command], check=True)
    model.save(build / "city.safetensors")

    def run(program, *arguments):
        command = [build / program, build / "city.safetensors", *map(str, arguments)]
        env = os.environ | {"PATH": f"{PACKAGE}{os.pathsep}{os.environ['PATH']}"}  # for Windows
        return io.StringIO(subprocess.check_output(command, text=True, env=env))

    return run


def test_the_c_example_prints_pythons_sample(example, model):
    expected = model.sample(500, seed=9)
    found = pd.read_csv(example("draw", 500, 9), sep="\t", names=expected.columns)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-14)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_cpp_example_counts_pythons_trips(example, model, threads):
    agents = pd.DataFrame({"id": range(3000), "purpose": "work"})
    agents["origin"] = np.resize(mdcrbm.datasets.DISTRICTS, len(agents))
    trips = model.sample(given=agents, key="id", seed=1)
    metres = (1000 * trips["length"]).astype(int).groupby(trips["mode"])
    found = pd.read_csv(example("simulate", 3000, threads), sep=r"\s+", header=None, index_col=0)
    assert found[1].to_dict() == metres.size().to_dict()
    assert found[3].to_dict() == (metres.sum() // 1000).to_dict()
