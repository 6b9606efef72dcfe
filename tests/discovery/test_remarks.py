"""Cells that may have been meant otherwise are named."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from inspecting import inspected

AMOUNTS = np.random.default_rng(0).integers(1, 60, 2000)


@pytest.mark.parametrize(("form", "unit"), [("{}.5 km", "km"), ("{}min", "min"), ("€{}", "€")])
def test_a_unit_in_the_cells_is_named(form, unit):
    with pytest.warns(mdcrbm.DataWarning, match=f"'{unit}' in 'c' makes labels"):
        inspected({"c": [form.format(amount) for amount in AMOUNTS]})


@pytest.mark.parametrize("form", ["Z{0}", "zone {0}", "{0}{1}"])
def test_numbered_labels_are_no_amounts(form, recwarn):
    inspected({"c": [form.format(amount, "AB"[amount % 2]) for amount in AMOUNTS]})
    assert not recwarn.list


def test_labels_that_differ_in_case_are_named_unless_declared():
    trips = pd.DataFrame({"purpose": ["home", "Home", "work"] * 100, "mode": ["a", "b"] * 150})
    with pytest.warns(mdcrbm.DataWarning, match="'Home'.*'home' in 'purpose' differ only in case"):
        mdcrbm.RBM(epochs=1).fit(trips)
    model = mdcrbm.RBM(epochs=1, schema={"purpose": "categorical"}).fit(trips)
    assert set(model.sample(200, seed=0)["purpose"]) == {"home", "Home", "work"}


def test_a_stray_word_among_few_numbers_is_named(recwarn):
    cars = [str(amount % 5) for amount in AMOUNTS]
    inspected({"c": cars + ["more"] * 200})
    assert not recwarn.list
    with pytest.warns(mdcrbm.DataWarning, match="'two' in 'c' makes labels"):
        inspected({"c": [*cars, "two"]})
