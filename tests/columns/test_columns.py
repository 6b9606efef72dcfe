"""One contract for every column type, and the types' own settings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mdcrbm
from mdcrbm import Binary, Categorical, Count, Cyclic, Ignore, Ordinal, Real
from mdcrbm._columns.types import TYPES
from reference import assert_share

ROWS = 6000
LEVELS = ["low", "middle", "high", "top"]


class Case(NamedTuple):
    kind: object
    draw: object  # from a generator and each row's side, 0 or 1
    decimals: int | None = None


CASES = {
    "binary": Case(Binary(), lambda rng, side: rng.random(ROWS) < 0.2 + 0.6 * side),
    "categorical": Case(
        Categorical(), lambda rng, side: np.array(list("abcde"))[rng.binomial(4, 0.2 + 0.5 * side)]
    ),
    "ordinal": Case(
        Ordinal(LEVELS), lambda rng, side: np.array(LEVELS)[rng.binomial(3, 0.2 + 0.6 * side)]
    ),
    "count": Case(Count(), lambda rng, side: rng.poisson(1 + 3 * side), 0),
    "real": Case(Real(), lambda rng, side: rng.lognormal(2 * side, 0.6).round(2), 2),
    "cyclic": Case(
        Cyclic(24), lambda rng, side: (rng.normal(9 * side, 1.5).round(1) % 24).round(1), 1
    ),
}


def test_the_contract_covers_every_type():
    assert set(CASES) == set(TYPES) - {"ignore"}


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    case, rng = CASES[request.param], np.random.default_rng(0)
    side = rng.integers(0, 2, ROWS)
    table = pd.DataFrame({"side": np.array(["a", "b"])[side], "x": case.draw(rng, side)})
    return case, table, mdcrbm.RBM(schema={"x": case.kind}).fit(table)


def test_samples_have_the_type_range_and_precision_of_the_data(fitted):
    case, table, model = fitted
    drawn = model.sample(20_000, seed=0)["x"]
    assert model.schema["x"] == case.kind
    assert drawn.dtype == table["x"].dtype
    if case.decimals is None:
        assert set(drawn) == set(table["x"])
    else:
        assert drawn.between(table["x"].min(), table["x"].max()).all()
        assert (drawn == drawn.round(case.decimals)).all()


@pytest.mark.parametrize("side", ["a", "b"])
def test_samples_follow_the_data_given_another_column(fitted, side):
    _, table, model = fitted
    drawn = model.sample(5000, given={"side": side}, seed=0)["x"]
    real = table.loc[table["side"] == side, "x"]
    codes = pd.factorize(pd.concat([drawn, real]), sort=True)[0]
    assert stats.ks_2samp(codes[: len(drawn)], codes[len(drawn) :]).pvalue > 1e-4


def test_predictions_summarise_the_samples(fitted):
    case, _, model = fitted
    query = pd.DataFrame({"side": ["b"]})
    drawn = model.sample(50_000, given={"side": "b"}, seed=0)["x"]
    predicted = model.predict(query, "x")["x"][0]
    if case.decimals is None:
        assert predicted == drawn.mode()[0]
        for label, probability in model.predict_proba(query, "x").iloc[0].items():
            assert_share(drawn == label, probability)
        return
    cyclic = isinstance(case.kind, Cyclic)
    mean = stats.circmean(drawn, 24) if cyclic else drawn.mean()
    assert abs(predicted - mean) < 5 * drawn.std() / np.sqrt(len(drawn))
    quantile = model.predict(query, "x", quantiles=0.8)["x_q0.8"][0]
    assert (drawn < quantile).mean() - 0.01 < 0.8 < (drawn <= quantile).mean() + 0.01


def test_the_column_informs_others_and_may_be_empty(fitted):
    _, table, model = fitted
    assert (model.predict(table, "side")["side"] == table["side"]).mean() > 0.75
    holed = table.assign(x=table["x"].mask(table.index % 3 == 0))
    filled = model.impute(holed, seed=0)["x"]
    assert filled.notna().all()
    assert (filled == table["x"])[table.index % 3 != 0].all()


def test_the_column_survives_a_file(fitted, tmp_path):
    _, _, model = fitted
    model.save(tmp_path / "model.safetensors")
    loaded = mdcrbm.load(tmp_path / "model.safetensors")
    assert loaded.schema == model.schema
    pd.testing.assert_frame_equal(loaded.sample(500, seed=3), model.sample(500, seed=3))


def test_an_ignored_column_is_left_out_in_silence_and_passes_through(new_trips):
    model = mdcrbm.RBM(schema={"age": Ignore()}, epochs=1).fit(new_trips)
    assert "age" not in model.sample(3)
    assert model.sample(given=new_trips[["age"]])["age"].equals(new_trips["age"])


def test_an_ordinal_keeps_its_order_and_has_quantiles():
    table = pd.DataFrame({"x": np.repeat(LEVELS, [10, 20, 30, 40])})
    model = mdcrbm.RBM(schema={"x": Ordinal(LEVELS)}).fit(table)
    assert list(model.predict_proba(table, "x")) == LEVELS
    assert model.predict(table[:1], "x", quantiles=[0.2, 0.5]).iloc[0].tolist() == [
        "top", "middle", "high"
    ]  # fmt: skip


def test_a_count_with_few_values_has_probabilities():
    table = pd.DataFrame({"cars": np.repeat([0, 1, 2], [200, 500, 300])})
    probabilities = mdcrbm.RBM().fit(table).predict_proba(table[:1], "cars")
    assert probabilities.iloc[0].to_dict() == pytest.approx({0: 0.2, 1: 0.5, 2: 0.3}, abs=0.005)


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (Binary(), ["a", "b", "c"], "'x' is Binary, but holds 'a', 'b', 'c'"),
        (Count(), [1, -20, 3], "'x' is a Count, but holds -20"),
        (Count(), [1, 2.5, 3], "'x' is a Count, but holds 2.5"),
        (Real(), ["1", "two", "3"], "'x' must hold numbers, but holds 'two'"),
        (Real(), [1, np.inf, 3], "'x' holds an infinite value"),
        (Ordinal(), ["a", "b", "c"], r"Ordinal\(order="),
        (Ordinal(["a", "b"]), ["a", "b", "c"], "'x' holds 'c'. Add that to its order"),
        (Cyclic(7), ["07:00", "08:00", "09:00"], "period must be 24"),
    ],
)
def test_values_that_do_not_fit_the_type_are_named(kind, values, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        mdcrbm.RBM(schema={"x": kind}).fit(pd.DataFrame({"x": values}))


def test_a_schema_reads_from_toml(tmp_path):
    path = tmp_path / "schema.toml"
    path.write_text(
        '[columns]\nzone = "categorical"\nt = {type = "cyclic", period = 1440}\n'
        'band = {type = "ordinal", order = ["low", "high"]}\n'
    )
    assert mdcrbm.RBM(schema=path).schema == {
        "zone": Categorical(),
        "t": Cyclic(period=1440),
        "band": Ordinal(["low", "high"]),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[columns]\nx = "categorial"', "Did you mean 'categorical'"),
        ('[columns]\nx = {type = "cyclic", perod = 24}', "Did you mean 'period'"),
        ('[columns]\nx = {type = "cyclic", period = -1}', "'x': period must be a number above 0"),
        ('x = "real"', r"under the heading \[columns\]"),
        ("[columns", "not valid TOML"),
    ],
)
def test_mistakes_in_a_schema_are_named(tmp_path, text, message):
    (tmp_path / "schema.toml").write_text(text)
    with pytest.raises(mdcrbm.InputError, match=message):
        mdcrbm.RBM(schema=tmp_path / "schema.toml")


def test_a_range_is_stated_at_the_precision_of_its_column(model):
    with pytest.warns(mdcrbm.DataWarning, match=r"fitted range \d+(\.\d)? to \d+(\.\d)?, and"):
        model.predict(pd.DataFrame({"duration": [1e6]}), "mode")
