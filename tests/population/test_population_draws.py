"""What a draw depends on, and what keeps a model."""

import ctypes
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mdcrbm
from mdcrbm import _core
from mdcrbm._cli.main import main

STORED = Path(__file__).parents[1] / "stored"


def in_order(trips):
    return trips.sort_values(["person", "trip"], ignore_index=True)


def test_days_depend_on_neither_order_batches_nor_threads(model, others, days):
    households, persons = (table.sample(frac=1, random_state=0) for table in others[:2])
    threaded = pickle.loads(pickle.dumps(model)).set_params(threads=2)
    assert_frame_equal(in_order(threaded.sample_days(households, persons, seed=1)), days)
    some = (table[table.household % 7 == 0] for table in (households, persons))
    assert_frame_equal(
        in_order(model.sample_days(*some, seed=1)), in_order(days[days.household % 7 == 0])
    )
    assert not model.sample_days(*others[:2], seed=2).equals(days)


def test_a_scenario_changes_only_those_whom_it_touches(model, others, days):
    households, persons, _ = others
    touched = households.household % 2 == 0
    changed = model.sample_days(households.assign(cars=households.cars * ~touched), persons, seed=1)
    assert_frame_equal(*(in_order(trips[trips.household % 2 == 1]) for trips in (changed, days)))
    assert "car driver" not in set(changed["mode"][changed.household % 2 == 0])


def test_a_larger_sample_adds_to_a_smaller_and_a_zone_can_be_given(model):
    few, more = model.sample(50, seed=1), model.sample(80, seed=1)
    assert_frame_equal(few.trips, more.trips[more.trips.household <= 50])
    assert len(model.sample(0).trips) == 0
    assert set(model.sample(50, given={"zone": "C4"}).households.zone) == {"C4"}
    with pytest.raises(mdcrbm.InputError, match="only the households' zone"):
        model.sample(5, given={"cars": 1})
    with pytest.raises(mdcrbm.InputError, match="one zone"):
        model.sample(5, given={"zone": ["C4", "C5"]})


def test_absent_cells_are_drawn_given_the_known_ones(model, others):
    households, persons = (table[table.household <= 400] for table in others[:2])
    trips = model.sample_days(households, persons.drop(columns="licence"), seed=1)
    driven = trips[trips["mode"] == "car driver"].merge(persons)
    assert len(driven) > 300
    assert (driven.age >= 18).all()
    odd = persons.assign(relation="lodger")
    with pytest.raises(mdcrbm.InputError, match=r"persons: .*'lodger'"):
        model.sample_days(households, odd)
    assert len(model.sample_days(households, odd, unseen="missing")) > 1000
    with pytest.raises(mdcrbm.InputError, match="Did you mean 'licence'"):
        model.sample_days(households, persons.rename(columns={"licence": "Licence"}))


def test_a_fit_repeats_on_any_threads_and_its_file_draws_the_same(quick, small, tmp_path):
    for threads in (1, 2):
        (model := quick(*small, threads=threads)).save(tmp_path / f"{threads}.safetensors")
    assert (tmp_path / "1.safetensors").read_bytes() == (tmp_path / "2.safetensors").read_bytes()
    loaded = mdcrbm.load(tmp_path / "1.safetensors")
    assert_frame_equal(loaded.sample(100, seed=1).trips, model.sample(100, seed=1).trips)
    (tmp_path / "cut").write_bytes((tmp_path / "1.safetensors").read_bytes()[:-9])
    with pytest.raises(mdcrbm.ModelFileError):
        mdcrbm.load(tmp_path / "cut")


def test_a_stored_file_draws_what_it_did():
    population = mdcrbm.load(STORED / "population_version_2.safetensors").sample(5, seed=1)
    expected = json.loads((STORED / "population_version_2.json").read_text())
    assert population.trips.to_dict("list") == expected


def test_the_command_does_what_the_methods_do(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, table in zip("hpt", small, strict=True):
        table.to_csv(f"{name}.csv", index=False)
    small[2].assign(mode=small[2]["mode"].mask(small[2].trip == 2)).to_csv("holed.csv", index=False)

    def run(line):
        return main(["population", *line.split()])

    assert run("fit h.csv p.csv t.csv --person person --order trip -o m.safetensors") == 0
    assert "'size' is the number of members" in capsys.readouterr().out
    assert main(["info", "m.safetensors"]) == 0
    assert "'size' is the number of members" in capsys.readouterr().out
    model = mdcrbm.load("m.safetensors")
    assert run("days m.safetensors h.csv p.csv --seed 1 -o days.csv") == 0
    assert_frame_equal(pd.read_csv("days.csv"), model.sample_days(*small[:2], seed=1))
    assert run("sample m.safetensors -n 20 --seed 1 -o out/") == 0
    assert_frame_equal(pd.read_csv("out/persons.csv"), model.sample(20, seed=1).persons)
    assert run("impute m.safetensors h.csv p.csv holed.csv -o filled.csv") == 0
    assert pd.read_csv("filled.csv")["mode"].notna().all()
    assert run("days m.safetensors h.csv p.csv -o p.csv") == 1
    assert "also an input" in capsys.readouterr().err


def test_the_c_interface_draws_the_same_days(model, others, days, tmp_path):
    library = ctypes.CDLL(str(next(Path(_core.__file__).parent.glob("*mdcrbm.*"))))
    library.mdcrbm_key_of_integer.restype = ctypes.c_uint64

    def get(kind, name, *arguments):
        found = kind()
        assert getattr(library, f"mdcrbm_{name}")(*arguments, ctypes.byref(found)) == 0
        return found if kind is ctypes.c_void_p else found.value

    def column(table, name):
        return get(ctypes.c_int32, "population_find_column", loaded, table, name.encode())

    def put(table, member, cells):
        for name, cell in cells.items():
            at = column(table, name)
            if isinstance(cell, str):
                cell = get(ctypes.c_int32, "population_find_label", loaded, at, cell.encode())
            cell = ctypes.c_double(-np.inf if pd.isna(cell) else cell)
            assert library.mdcrbm_household_set(household, member, at, cell) == 0

    model.save(path := tmp_path / "model.safetensors")
    loaded = get(ctypes.c_void_p, "population_load", bytes(path))
    household = get(ctypes.c_void_p, "household_new", loaded)
    drawn, mode = [], column(2, "mode")
    for number, cells in others[0].set_index("household")[:30].iterrows():
        members = others[1][others[1].household == number].drop(columns=["household", "person"])
        assert library.mdcrbm_household_reset(household, len(members)) == 0
        put(0, 0, cells)
        for member, (_, own) in enumerate(members.iterrows()):
            put(1, member, own)
        key = ctypes.c_uint64(library.mdcrbm_key_of_integer(ctypes.c_int64(number)))
        assert library.mdcrbm_household_draw(household, ctypes.c_uint64(1), key) == 0
        for member in range(len(members)):
            for trip in range(library.mdcrbm_household_trips(household, member)):
                label = int(get(ctypes.c_double, "household_get", household, member, trip, mode))
                text = get(ctypes.c_char_p, "population_label_text", loaded, mode, label)
                start = ctypes.byref(ctypes.c_int32())
                arrival = get(ctypes.c_int32, "household_times", household, member, trip, start)
                drawn.append([text.decode(), arrival % 1440])
    assert drawn == days[days.household <= 30][["mode", "arrival"]].to_numpy().tolist()
    assert library.mdcrbm_household_set(household, 0, column(0, "zone"), ctypes.c_double(99)) == 1
    assert library.mdcrbm_household_set(household, 70, column(1, "age"), ctypes.c_double(9)) == 1
    assert library.mdcrbm_load(bytes(path), ctypes.byref(ctypes.c_void_p())) == 2
    library.mdcrbm_population_free(loaded)
    library.mdcrbm_household_free(household)
