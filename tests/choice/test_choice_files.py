"""Each kind of model as a file, a pickle, a command and a library call."""

import ctypes
import json
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from c_agents import Agents
from choice_kinds import (
    GOODS,
    NESTS,
    destinations,
    diaries,
    journeys,
    lengthened,
    long_logit,
    mdcev,
    mixed,
    panel,
)
from mdcrbm import ModelFileError
from mdcrbm._cli.main import main

STORED = Path(__file__).parents[1] / "stored"
KINDS = ["mixed", "long", "zones", "mdcev"]


def fit(kind):
    """A model, its table, and the columns that it draws."""
    if kind == "mixed":
        return mixed().fit(trips := panel(100, 1), group="person"), trips, ["mode"]
    if kind == "long":
        return long_logit(nests=NESTS).fit(trips := lengthened(panel(100, 1))), trips, ["chosen"]
    if kind == "zones":
        return destinations().fit(trips := journeys(400, 1)).calibrate(trips), trips, ["to"]
    return mdcev().fit(trips := diaries(300, 1)), trips, GOODS


@pytest.fixture(scope="module", params=KINDS)
def saved(request, tmp_path_factory):
    model, trips, drawn = fit(request.param)
    model.save(path := tmp_path_factory.mktemp("model") / f"{request.param}.safetensors")
    return model, path, trips.drop(columns=drawn).head(60), drawn


def test_a_saved_or_pickled_model_is_the_same(saved):
    model, path, given, _ = saved
    for copy in (mdcrbm.load(path), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert str(copy.summary()) == str(model.summary())
        assert copy.predict_proba(given).equals(model.predict_proba(given))
        assert copy.sample(given=given, seed=1).equals(model.sample(given=given, seed=1))
        assert len(copy.sample(given=given.head(0))) == len(copy.predict(given.head(0))) == 0
    assert copy._declared.arguments() == type(model)(**model.get_params())._declared.arguments()


def test_the_command_gives_what_python_does(saved, tmp_path, capsys):
    model, path, given, drawn = saved
    given.to_csv(table := tmp_path / "given.csv", index=False)

    def run(command, *options):
        assert not main([command, str(path), str(table), "-o", str(tmp_path / "out.csv"), *options])
        return pd.read_csv(tmp_path / "out.csv")

    expected = model.sample(given=given, key="trip", seed=1)[drawn]
    pd.testing.assert_frame_equal(run("sample", "--key", "trip", "--seed", "1")[drawn], expected)
    expected = model.predict_proba(given, drawn[0])
    np.testing.assert_allclose(run("predict", "--target", drawn[0], "--proba"), expected)
    main(["info", str(path)])
    assert str(model.summary()) in capsys.readouterr().out


def test_the_c_interface_gives_what_python_does(saved):
    model, path, given, drawn = saved
    expected, chances = model.sample(given=given, key="trip", seed=5), model.predict_proba(given)
    if path.stem == "long":
        wide = given.assign(present=1).pivot(index="trip", columns="option")
        wide.columns = [f"{name.replace('present', 'option')}[{mode}]" for name, mode in wide]
        chances = given.join(chances).pivot(index="trip", columns="option", values="probability")
        given, expected, drawn = wide.reset_index(), expected.query("chosen == 1"), ["option"]
    names = Agents(path, pd.DataFrame({"id": []})).names
    agents = Agents(path, given.filter(names).assign(id=given["trip"]))
    for row, person in zip(agents.rows, given.get("person", ()), strict=False):
        key = agents.library.mdcrbm_key_of_text(str(person).encode())
        agents.call("set_group", agents.query, row, ctypes.c_uint64(key))
    agents.assert_draws(5, expected, drawn)
    if path.stem != "mdcev":
        agents.assert_answers(chances.fillna(0), "probabilities", len(names) - 1)


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_format_version_2_still_give_their_probabilities_and_draws(kind):
    model = mdcrbm.load(STORED / f"choice_version_2_{kind}.safetensors")
    stored = json.loads((STORED / "choice_version_2.json").read_text())[kind]
    given, drawn = pd.DataFrame(stored["given"]), pd.DataFrame(stored["drawn"])
    np.testing.assert_allclose(model.predict_proba(given), stored["probabilities"], atol=1e-9)
    pd.testing.assert_frame_equal(model.sample(given=given, key="trip", seed=1)[list(drawn)], drawn)


def rewritten(content, path, value):
    """With one entry of the metadata changed, and a checksum that matches."""
    (size,) = struct.unpack("<Q", content[:8])
    header = json.loads(content[8 : 8 + size])
    entry = metadata = json.loads(header["__metadata__"]["mdcrbm"])
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        entry = entry[key]
    entry[last] = value
    header["__metadata__"]["mdcrbm"] = json.dumps(metadata)
    text = json.dumps(header).encode()
    body = struct.pack("<Q", len(text)) + text + content[8 + size : -4]
    return body + struct.pack("<I", zlib.crc32(body))


@pytest.mark.parametrize(
    ("kind", "path", "value", "message"),
    [
        ("1", "format_version", 99, "newer format"),
        ("1", "structure.units", 3, "wrong size"),
        ("1", "structure.units", 0, "unit that does not exist"),
        ("1", "structure.coefficients", -1, "out of range"),
        ("1", "structure.alternatives.0.terms.0.coefficient", 4, "coefficient that does not exist"),
        ("1", "structure.alternatives.0.label", "car", "share a label"),
        ("1", "structure.alternatives.0.available", [], "one value"),
        ("1", "structure.traits.0", [{"input": 8}], "input that does not exist"),
        ("1", "structure.traits.0", [1, "+"], "lacks an operand"),
        ("1", "structure.traits.0", [1, "sin"], "unknown operation"),
        ("1", "structure.traits.0", [1] * 33 + ["+"] * 32, "nested too deeply"),
        ("1", "structure.traits.0", [1], "notes are damaged"),
        ("1", "structure.indicators.0.levels", 1, "levels"),
        ("1", "structure.inputs", 7, "damaged"),
        ("1", "notes.positions.0", 500, "notes are damaged"),
        ("1", "notes.design", {}, "notes are damaged"),
        (
            "2_mixed",
            "structure.nests.0.members.0",
            3,
            "nest has an alternative that does not exist",
        ),
        ("2_mixed", "structure.random.0.coefficient", 9, "random coefficient does not exist"),
        ("2_mixed", "structure.budget", [1], "do not go together"),
        ("2_zones", "structure.zones.origin", 1, "origin does not hold zones"),
        ("2_zones", "structure.inputs.2.per", "zone", "wrong size"),
        ("2_zones", "structure.inputs.0.per", "zone", "follows a table"),
        ("2_mdcev", "structure.outside", 4, "outside good does not exist"),
    ],
)
def test_an_inconsistent_file_is_refused(tmp_path, kind, path, value, message):
    content = (STORED / f"choice_version_{kind}.safetensors").read_bytes()
    (tmp_path / "model").write_bytes(rewritten(content, path, value))
    with pytest.raises(ModelFileError, match=message):
        mdcrbm.load(tmp_path / "model")
