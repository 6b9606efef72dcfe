"""Codes for missing and for not applicable."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm import Categorical, Ordinal, Real
from mdcrbm._discovery.codes import find_codes
from reference import assert_share

ROWS = 3000


@pytest.fixture(scope="module")
def trips():
    rng = np.random.default_rng(0)
    drives = rng.random(ROWS) < 0.6
    parking = np.where(drives, rng.gamma(5, 1, ROWS).round(1), -1)
    return pd.DataFrame(
        {
            "mode": np.where(rng.random(ROWS) < 0.1, "-9", np.where(drives, "01", "02")),
            "parking": np.where(drives & (rng.random(ROWS) < 0.2), 9999, parking),
            "rating": np.where(drives, rng.integers(1, 4, ROWS), 0),
        }
    )


def test_undeclared_codes_are_states_and_stay_out_of_means(trips):
    model = mdcrbm.RBM().fit(trips)
    assert model.schema["parking"] == Real(not_applicable=[-1, 9999])
    drawn = model.sample(30_000, seed=0)["parking"]
    for code in (-1, 9999):
        assert_share(drawn == code, (trips["parking"] == code).mean())
    assert (drawn.between(0, 30) | drawn.isin([-1, 9999])).all()
    predicted = model.predict(pd.DataFrame({"mode": ["01"]}), "parking", quantiles=0.95).iloc[0]
    assert predicted.tolist() == pytest.approx([5, 9.15], rel=0.07)
    assert model.impute(trips).equals(trips)


def test_missing_codes_are_filled_and_counted(trips, tmp_path):
    schema = {
        "mode": Categorical(missing=-9),
        "parking": Real(missing=[9999], not_applicable=[-1]),
        "rating": Ordinal(not_applicable=[0]),
    }
    mdcrbm.RBM(schema=schema).fit(trips).save(tmp_path / "model.safetensors")
    model = mdcrbm.load(tmp_path / "model.safetensors")
    coded = trips.isin(["-9", 9999])
    trips.to_csv(tmp_path / "trips.csv", index=False)
    for source in (trips, tmp_path / "trips.csv"):
        filled, counts = model.impute(source, seed=0, return_counts=True)
        assert counts == coded.sum().to_dict()
        assert not filled.isin(["-9", 9999]).any().any()
        pd.testing.assert_frame_equal(filled.mask(coded), trips.mask(coded))
    assert ((filled["mode"] == "02") == (filled["parking"] == -1)).mean() > 0.99
    assert model.predict(pd.DataFrame(index=[0]), "rating", quantiles=0.1).iloc[0].tolist() == [
        0,
        1,
    ]


def test_a_text_code_among_numbers_can_be_declared():
    table = pd.DataFrame({"income": ["1200", "refused", "3400.5"] * 30})
    model = mdcrbm.RBM(schema={"income": Real(missing="refused")}).fit(table)
    assert set(model.sample(100, seed=0)["income"]) == {1200, 3400.5}


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-9, -8, 0, 5, 60], [-9, -8]),
        ([1, 2, 99], [99]),
        ([5, 60, 90, 99], []),
        ([-9, -4.5, 0, 3], []),
        ([-3, -2, -1, 0, 1, 2], []),
        ([-2, -1, *[0, 1, 2] * 20], [-2, -1]),
        ([-9, -2, -1, 0, 1, 2], [-9]),
        ([-999, -20, -9, 15], [-999]),
    ],
)
def test_which_values_are_taken_as_codes(values, codes):
    assert find_codes(np.array(values, float)) == codes
