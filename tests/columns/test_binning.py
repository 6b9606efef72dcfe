"""Numbers into states and back."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mdcrbm
from mdcrbm._columns.binning import Summary, build_codec
from reference import assert_share


def codec_of(values, bins=32, period=0):
    values = np.asarray(values, float)
    summary = Summary.of(values, np.ones(len(values)), np.arange(len(values)))
    return build_codec(summary, bins, period, 0)


def redrawn(codec, values, times=1):
    states = np.tile(codec.encode(values)[0], times)
    return states, codec.decode(states, 0, None, 0)


repeated_numbers = st.lists(
    st.tuples(st.integers(-(10**7), 10**7) | st.integers(0, 30), st.integers(1, 12)),
    min_size=1,
    max_size=120,
).map(lambda pairs: np.repeat(*np.array(pairs).T))


@given(repeated_numbers, st.integers(0, 4), st.integers(2, 40))
def test_draws_stay_in_range_and_on_the_grid(whole, decimals, bins):
    values = whole / 10**decimals
    codec = codec_of(values, bins)
    states, drawn = redrawn(codec, values, 5)
    assert set(states) == set(range(len(codec.centres)))
    assert values.min() <= drawn.min()
    assert drawn.max() <= values.max()
    np.testing.assert_array_equal(drawn, drawn.round(decimals))


@given(st.lists(st.floats(-1e12, 1e12, allow_subnormal=False), min_size=1, max_size=200))
def test_any_finite_numbers_can_be_binned(values):
    _, drawn = redrawn(codec_of(values), values)
    assert min(values) <= drawn.min()
    assert drawn.max() <= max(values)


def test_a_continuous_column_keeps_its_distribution_and_none_of_its_values():
    values = np.random.default_rng(0).lognormal(0, 1.5, 20_000)
    codec = codec_of(values, 64)
    states, drawn = redrawn(codec, values)
    np.testing.assert_array_equal(codec.encode(drawn)[0], states)
    assert stats.ks_2samp(values, drawn).statistic < 0.005
    assert not np.isin(values, [codec.low, codec.high]).any()


def test_nothing_is_drawn_between_distant_clusters():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 1, 500), rng.normal(1000, 1, 300), [9999] * 20])
    _, drawn = redrawn(codec_of(values), values, 20)
    assert ((abs(drawn) < 10) | (abs(drawn - 1000) < 10) | (drawn == 9999)).all()


def test_round_times_are_spikes_and_others_lean_smoothly():
    rng = np.random.default_rng(0)
    minutes = rng.integers(0, 1440, 20_000)
    codec = codec_of(
        np.where(rng.random(len(minutes)) < 0.6, minutes // 60 * 60, minutes), 48, 1440
    )
    np.testing.assert_array_equal(codec.centres[codec.ladder :], np.arange(0, 1440, 60))
    states, leans = codec.encode(np.arange(0.25, 1441, 0.5))
    steps = np.diff(states + leans.astype(float)) % codec.ladder
    assert ((steps > 0) & (steps < 0.05)).all()


def test_a_source_that_rounds_is_told_by_its_low_spikes():
    rng = np.random.default_rng(0)
    minutes, diary = rng.gamma(5, 2, 40_000), rng.random(40_000) < 0.12
    codec = codec_of(minutes.round(1))
    assert codec.ladder == len(codec.centres)
    table = pd.DataFrame({"diary": diary, "minutes": np.where(diary, minutes.round(), minutes)})
    drawn = mdcrbm.RBM().fit(table.round(1)).sample(40_000, seed=0)
    whole = (drawn["minutes"] % 1 == 0).groupby(drawn["diary"]).mean()
    assert whole[True] > 0.7
    assert whole[False] < 0.15


def test_a_spike_at_zero_survives():
    rng = np.random.default_rng(0)
    fare = np.where(rng.random(3000) < 0.8, 0, rng.gamma(2, 2, 3000).round(2) + 0.5)
    drawn = mdcrbm.RBM().fit(pd.DataFrame({"fare": fare})).sample(20_000, seed=0)["fare"]
    assert_share(drawn == 0, (fare == 0).mean())
    assert drawn.min() == 0


def test_a_spike_and_a_long_tail_both_survive():
    rng = np.random.default_rng(0)
    km = np.where(rng.random(4000) < 0.95, 0.1, rng.uniform(1, 900, 4000).round(1))
    drawn = mdcrbm.RBM().fit(pd.DataFrame({"km": km})).sample(50_000, seed=0)["km"]
    assert_share(drawn == 0.1, (km == 0.1).mean())
    assert_share(drawn > 450, (km > 450).mean())
    assert drawn.max() > 800


def test_one_households_long_trip_is_in_no_sample_and_not_in_the_file(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"hh": np.arange(2400) // 8, "miles": rng.lognormal(1, 1, 2400).round()})
    table.loc[:7, "miles"] = 4859
    model = mdcrbm.RBM().fit(table, group="hh")
    assert model.sample(100_000, seed=0)["miles"].max() <= table["miles"][8:].max()
    model.save(tmp_path / "model.safetensors")
    content = (tmp_path / "model.safetensors").read_bytes()
    assert np.float64(4859).tobytes() not in content
    assert model._fitted.variables[0].codec.high.max() < 500


@pytest.mark.parametrize(
    ("values", "schema"),
    [([23.9, 0.1], None), ([1434, 6], None), ([23.9, 0.1], {"departure": mdcrbm.Cyclic(24)})],
)
def test_times_around_midnight_stay_there(values, schema):
    model = mdcrbm.RBM(schema=schema).fit(pd.DataFrame({"departure": values * 200}))
    assert set(model.sample(1000, seed=0)["departure"]) == set(values)
    predicted = model.predict(pd.DataFrame(index=[0]), "departure", quantiles=[0.1, 0.9]).iloc[0]
    period = sum(values)
    assert min(predicted["departure"], period - predicted["departure"]) < period / 2000
    assert predicted.tolist()[1:] == values


def test_clock_text_around_midnight_stays_there():
    model = mdcrbm.RBM().fit(pd.DataFrame({"t": ["23:54", "00:06"] * 200}))
    assert set(model.sample(1000, seed=0)["t"]) == {"23:54", "00:06"}
    assert model.predict(pd.DataFrame(index=[0]), "t")["t"][0] == "00:00"
