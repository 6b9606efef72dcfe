"""The C interface, and the example programs in C and C++, give just what Python gives."""

import ctypes
import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm import _core

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"
PACKAGE = Path(_core.__file__).parent
LABELS, NUMBERS, SECONDS = range(3)


class Column(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("kind", ctypes.c_int), ("labels", ctypes.c_int32))


class Agents:
    """The rows of a frame, as one query of the C interface."""

    def __init__(self, path, frame):
        self.library = ctypes.CDLL(str(next(PACKAGE.glob("libmdcrbm.*"))))
        self.library.mdcrbm_error.restype = ctypes.c_char_p
        self.library.mdcrbm_key_of_text.restype = ctypes.c_uint64
        self.model = self.get(ctypes.c_void_p, "load", bytes(path))
        self.rows = [ctypes.c_int64(row) for row in range(len(frame))]
        self.query = self.get(
            ctypes.c_void_p, "query_new", self.model, ctypes.c_int64(len(frame)), 2
        )
        count = self.library.mdcrbm_columns(self.model)
        self.columns = [self.get(Column, "describe_column", self.model, i) for i in range(count)]
        self.names = [column.name.decode() for column in self.columns]
        for row, (_, cells) in zip(self.rows, frame.astype(object).iterrows(), strict=True):
            key = self.library.mdcrbm_key_of_text(str(cells["id"]).encode())
            self.call("set_key", self.query, row, ctypes.c_uint64(key))
            for name, cell in cells.drop("id").dropna().items():
                self.set(row, self.names.index(name), cell)

    def call(self, name, *arguments):
        assert getattr(self.library, f"mdcrbm_{name}")(*arguments) == 0, self.library.mdcrbm_error()

    def get(self, kind, name, *arguments):
        self.call(name, *arguments, ctypes.byref(found := kind()))
        return found

    def spell(self, column, cell):
        """A cell of a frame, as the interface has it."""
        if self.columns[column].kind == SECONDS:
            return pd.Timedelta(cell + ":00").total_seconds()
        if self.columns[column].kind == NUMBERS:
            return float(cell)
        return str(cell).lower() if isinstance(cell, bool) else str(cell)

    def set(self, row, column, cell):
        if isinstance(cell := self.spell(column, cell), str):
            label = self.get(ctypes.c_int32, "find_label", self.model, column, cell.encode())
            self.call("set_label", self.query, row, column, label)
        else:
            self.call("set_number", self.query, row, column, ctypes.c_double(cell))

    def read(self, row, column):
        if self.columns[column].kind != LABELS:
            return self.get(ctypes.c_double, "get_number", self.query, row, column).value
        label = self.get(ctypes.c_int32, "get_label", self.query, row, column)
        return self.get(ctypes.c_char_p, "label_text", self.model, column, label).value.decode()

    def assert_draws(self, seed, expected):
        self.call("sample", self.query, ctypes.c_uint64(seed))
        for i, name in enumerate(self.names):
            found = [self.read(row, i) for row in self.rows]
            assert found == [self.spell(i, cell) for cell in expected[name].tolist()], name

    def assert_answers(self, expected, name, *arguments):
        found = np.empty(expected.shape)
        self.call(
            name,
            self.query,
            *arguments,
            ctypes.c_void_p(found.ctypes.data),
            ctypes.c_size_t(found.size),
        )
        np.testing.assert_array_equal(found, expected)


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
    for command in (
        ["-S", ROOT / "examples/embed", "-B", build, f"-Dmdcrbm_DIR={found}"],
        ["--build", build],
    ):
        subprocess.run(["cmake", *command], check=True)
    model.save(build / "city.safetensors")

    def run(program, *arguments):
        command = [build / program, build / "city.safetensors", *map(str, arguments)]
        return io.StringIO(subprocess.check_output(command, text=True))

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
