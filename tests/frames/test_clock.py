"""Clock times come back in the spelling that they came in."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mdcrbm
from mdcrbm._frames import clock

SPELLINGS = {
    "07:30": lambda h, m: f"{h:02}:{m:02}",
    "7:30:00": lambda h, m: f"{h}:{m:02}:00",
    "7:30 PM": lambda h, m: f"{h % 12 or 12}:{m:02} {'AP'[h // 12]}M",
    "07:30p.m.": lambda h, m: f"{h % 12 or 12:02}:{m:02}{'ap'[h // 12]}.m.",
    "25:30": lambda h, m: f"{h + 24 * (h < 3):02}:{m:02}",
    "0730": lambda h, m: f"{h:02}{m:02}",
    "730": lambda h, m: 100 * h + m,
    "minutes": lambda h, m: 60 * h + m,
    "minutes from 03:00": lambda h, m: 60 * (h + 24 * (h < 3)) + m,
    "hours": lambda h, m: h + m / 60,
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_each_spelling_is_a_cycle_and_comes_back(spell, tmp_path):
    rng = np.random.default_rng(0)
    night = rng.random(3000) < 0.5
    quarters = np.where(night, rng.integers(-8, 9, 3000), rng.integers(12, 88, 3000)) % 96
    times = [spell(int(quarter) // 4, int(quarter) % 4 * 15) for quarter in quarters]
    table = pd.DataFrame({"night": np.where(night, "yes", "no"), "departure": times})
    table.to_csv(tmp_path / "trips.csv", index=False)
    model = mdcrbm.RBM(links=False).fit(tmp_path / "trips.csv")
    assert set(model.sample(20_000, seed=0)["departure"]) == set(times)
    middle = model.predict(pd.DataFrame({"night": ["yes"]}), "departure", quantiles=0.5).iloc[0, 1]
    assert middle in {spell(23, 45), spell(0, 0), spell(0, 15)}
    assert model.predict(pd.DataFrame({"departure": ["11:30 pm"]}), "night")["night"][0] == "yes"


@given(
    st.lists(st.integers(0, 1439), min_size=1),
    st.sampled_from(["HH:MM", "H:MM", "HH:MM:SS", "H:MM PM", "HH:MM:SSpm"]),
)
def test_writing_then_parsing_changes_nothing(minutes, layout):
    seconds = 60.0 * np.array(minutes)
    text = clock.write(seconds, layout, pa.string())
    np.testing.assert_array_equal(clock.parse(text), seconds)
    assert clock.write(seconds, clock.layout_of(text), pa.string()) == text


def test_an_impossible_time_is_named():
    with pytest.raises(mdcrbm.InputError, match=r"'t' must hold times such as 730.*'775'"):
        mdcrbm.RBM(schema={"t": mdcrbm.Cyclic(2400)}).fit(pd.DataFrame({"t": [730, 775]}))
