import datetime
import sys

import numpy as np
import pandas as pd
import pytest

from mdcrbm import RBM, InputError, Ordinal
from mdcrbm._io.opening import open_frame

pyreadstat = pytest.importorskip("pyreadstat")

CODED = pd.DataFrame(
    {
        "mode": [1, 2, 7, 2],
        "zone": [10, 11, 12, 10],
        "age": [30, 41, 99, 18],
        "km": [1.5, 2, np.nan, 4],
        "line": ["A", "", "Łódź", "A"],
        "day": [datetime.date(2024, 1, day) for day in (2, 3, 4, 5)],
    }
)
LABELS = {
    "mode": {1: "Vélo", 2: "bus", 3: "ferry"},
    "zone": {10: "Centre", 11: "Centre", 12: "Port"},
    "age": {99: "99 or more"},
}
READ = {
    "mode": ["Vélo", "bus", "7", "bus"],
    "zone": ["Centre (10)", "Centre (11)", "Port", "Centre (10)"],
    "age": [30, 41, 99, 18],
    "km": [1.5, 2, None, 4],
    "line": ["A", None, "Łódź", "A"],
    "day": CODED["day"].tolist(),
}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_replace_their_codes(tmp_path, suffix):
    path = tmp_path / f"trips.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(CODED, str(path), variable_value_labels=LABELS)
    table = open_frame(path).native
    assert table.to_pydict() == READ
    assert table["age"].type == "int64"


def test_codes_for_missing_are_empty_cells(tmp_path):
    spss, stata = tmp_path / "trips.sav", tmp_path / "trips.dta"
    ranges = {"km": [{"lo": 97, "hi": 99}]}
    pyreadstat.write_sav(pd.DataFrame({"km": [1.5, 98]}), str(spss), missing_ranges=ranges)
    tagged = pd.DataFrame({"km": [1.5, "a"]})
    pyreadstat.write_dta(tagged, str(stata), missing_user_values={"km": ["a"]})
    assert open_frame(tmp_path / "trips.*").native.to_pydict() == {"km": [1.5, None] * 2}


def test_a_sas_transport_file_gives_the_model_of_its_table(tmp_path):
    rng = np.random.default_rng(0)
    trips = pd.DataFrame(
        {"mode": rng.choice(["bus", "car"], 300), "age": rng.integers(18, 90, 300)}
    )
    pyreadstat.write_xport(trips, str(tmp_path / "trips.xpt"))
    by_file, by_frame = (
        RBM(hidden=4, epochs=2, seed=0, threads=1).fit(table).sample(50, seed=1)
        for table in (tmp_path / "trips.xpt", trips)
    )
    pd.testing.assert_frame_equal(by_file, by_frame)


def test_an_ordinal_measure_keeps_the_order_of_its_codes(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"comfort": [3, 1, 2] * 40}),
        str(tmp_path / "trips.sav"),
        variable_value_labels={"comfort": {1: "poor", 2: "fair", 3: "good"}},
        variable_measure={"comfort": "ordinal"},
    )
    model = RBM(hidden=4, epochs=2, threads=1).fit(tmp_path / "trips.sav")
    assert isinstance(model.schema["comfort"], Ordinal)
    assert list(model.sample(5)["comfort"].cat.categories) == ["poor", "fair", "good"]


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat"])
def test_a_damaged_file_and_an_absent_extra_are_named(tmp_path, monkeypatch, suffix):
    (path := tmp_path / f"trips.{suffix}").write_text("mode,km\n" * 50)
    with pytest.raises(InputError, match=f"Cannot read .*trips.{suffix}"):
        open_frame(path)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"pip install '\.\[stats\]'"):
        open_frame(path)
