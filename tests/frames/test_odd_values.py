import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm import InputError, Real


def fit(table, **options):
    return mdcrbm.RBM(hidden=4, epochs=2, seed=0, threads=1, **options).fit(table)


@pytest.fixture
def trips():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"mode": rng.choice(["bus", "car"], 600), "km": rng.gamma(2, 3, 600)})


def test_columns_may_be_named_by_numbers(trips):
    table = trips.set_axis([0, 1], axis=1)
    model = fit(table)
    assert model.sample(20, seed=1).equals(
        fit(trips).sample(20, seed=1).set_axis(["0", "1"], axis=1)
    )
    filled = model.impute(table.mask(np.eye(600, 2, dtype=bool)), seed=1)
    assert list(filled) == [0, 1]
    assert filled.notna().all(axis=None)
    assert list(model.sample(given=table[[0]], seed=1)) == [0, "1"]


def test_infinity_may_be_a_code_for_missing(trips, tmp_path):
    endless = trips.assign(km=trips["km"].mask(trips.index < 50, np.inf))
    fit(endless, schema={"km": Real(missing=[np.inf])}).save(tmp_path / "model")
    model = mdcrbm.load(tmp_path / "model")
    assert model.sample(2000, seed=1)["km"].mean() == pytest.approx(trips["km"].mean(), rel=0.1)
    assert np.isfinite(model.impute(endless, seed=1)["km"]).all()
    with pytest.raises(InputError, match="'km' holds an infinite value"):
        model.impute(-endless[["km"]])


def test_huge_numbers_get_a_plain_message(trips):
    with pytest.raises(InputError, match=r"'km' holds .*e\+30., and the limit is 1e\+100"):
        fit(trips.assign(km=trips["km"] * 1e300))
    drawn = fit(trips.assign(km=trips["km"] * 1e98)).sample(2000, seed=1)["km"]
    assert drawn.median() == pytest.approx(trips["km"].median() * 1e98, rel=0.15)


def test_imputing_leaves_the_known_cells_of_a_mixed_column(trips):
    cars = pd.Series([0, 1, 2, "3+", None] * 120, dtype=object)
    table = trips.assign(cars=cars)
    filled = fit(table).impute(table, seed=1)["cars"]
    assert filled[cars.notna()].tolist() == cars.dropna().tolist()
    assert set(filled[cars.isna()]) == {0, 1, 2, "3+"}
