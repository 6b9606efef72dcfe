"""The kind of frame and the types of its columns come back as they went in."""

import contextlib
import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mdcrbm

ROWS = 400


def typed_table():
    rng = np.random.default_rng(0)
    small = rng.integers(0, 3, ROWS)
    moments = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 60 * 1440, ROWS), "min")
    return pd.DataFrame(
        {
            "nullable": pd.array(rng.integers(0, 90, ROWS), "Int32"),
            "byte": small.astype(np.uint8),
            "single": rng.uniform(0, 9, ROWS).round(1).astype(np.float32),
            "masked": pd.array(rng.uniform(0, 9, ROWS), "Float64"),
            "flag": small == 0,
            "maybe": pd.array(small == 1, "boolean"),
            "category": pd.Categorical.from_codes(small, ["z", "y", "x", "unused"]),
            "ranked": pd.Categorical.from_codes(small, ["low", "mid", "high"], ordered=True),
            "numbered": pd.Categorical(small * 10),
            "text": pd.array(np.array(["a", "é", "=1+1"])[small], "string"),
            "objects": pd.Series(np.array(["p", "q", "r"])[small], dtype=object),
            "backed": pd.array(small * 100 + 7, "int64[pyarrow]"),
            "moment": moments.as_unit("ns"),
            "zoned": moments.tz_localize("UTC").tz_convert("America/Montreal"),
            "date": moments.date,
            "clock": moments.time,
            "span": pd.to_timedelta(rng.integers(1, 90, ROWS), "min"),
            "money": [Decimal(int(cents)) / 100 for cents in rng.integers(1, 999, ROWS)],
        }
    )


@pytest.fixture(scope="module")
def typed():
    table = typed_table()
    return table, mdcrbm.RBM(epochs=2).fit(table)


def test_pandas_types_come_back_from_a_saved_model(typed, tmp_path):
    table, model = typed
    model.save(tmp_path / "model.safetensors")
    drawn = mdcrbm.load(tmp_path / "model.safetensors").sample(300, seed=0)
    pd.testing.assert_series_equal(drawn.dtypes, table.dtypes)
    assert drawn.notna().all().all()
    assert list(map(type, drawn.iloc[0])) == list(map(type, table.iloc[0]))
    for name in ("single", "moment", "zoned", "date", "clock", "span", "money"):
        assert drawn[name].between(table[name].min(), table[name].max()).all()
    assert (drawn["moment"].dt.second == 0).all()
    assert set(drawn["single"]) <= set((np.arange(91) / 10).astype(np.float32).tolist())


def test_imputing_keeps_types_and_known_cells(typed):
    table, model = typed
    names = table.columns.drop(["byte", "flag"])
    holed = table.copy()
    holed.loc[::4, names] = None
    filled = model.impute(holed, seed=0)
    pd.testing.assert_series_equal(filled.dtypes, table.dtypes)
    assert filled.notna().all().all()
    pd.testing.assert_frame_equal(filled[table.index % 4 != 0], table[table.index % 4 != 0])
    assert holed.loc[0, names].isna().all()


def test_results_can_be_edited_in_place(typed):
    table, model = typed
    drawn = model.sample(3)
    drawn.loc[0] = table.loc[0]
    pd.testing.assert_frame_equal(drawn[:1], table[:1])


def test_editing_an_answer_changes_neither_the_query_nor_later_answers(typed):
    table, model = typed
    query = table[:3].drop(columns="single")
    kept = query.copy()
    answer = model.sample(given=query, seed=0)
    expected = answer.copy()
    answer.loc[0] = table.loc[9]
    answer.index.name = answer.columns.name = "changed"
    pd.testing.assert_frame_equal(query, kept)
    pd.testing.assert_frame_equal(model.sample(given=query, seed=0), expected)


def test_renaming_in_an_answer_leaves_the_query_as_it_was(model, new_trips):
    query = new_trips[:3].assign(age=np.nan)
    for answer in (model.predict_proba(query, "mode"), model.transform(query), model.impute(query)):
        answer.index.name = "changed"
        with contextlib.suppress(ValueError):  # pandas may refuse
            answer.columns.array[0] = "changed"
        assert query.index.name is None
        assert "changed" not in list(query)


def test_a_polars_query_is_left_as_it_was(model, new_trips):
    query = pl.from_pandas(new_trips[:3].drop(columns="mode").assign(age=np.nan))
    kept = query.clone()
    assert model.sample(given=query)["age"].null_count() == 0
    assert query.equals(kept)


def test_polars_types_come_back():
    table = pl.from_pandas(typed_table()).with_columns(
        pl.col("ranked").cast(pl.String).cast(pl.Enum(["low", "mid", "high"]))
    )
    model = mdcrbm.RBM(epochs=2).fit(table)
    assert model.sample(50).schema == table.schema
    holed = table.with_columns(pl.when(pl.int_range(ROWS) > 5).then(pl.all()).name.keep())
    filled = model.impute(holed)
    assert filled.schema == table.schema
    assert filled[6:].equals(table[6:])
    assert sum(filled.null_count().row(0)) == 0


def test_arrow_types_come_back():
    table = pa.Table.from_pandas(typed_table()).replace_schema_metadata()
    assert mdcrbm.RBM(epochs=2).fit(table).sample(50).schema == table.schema


@pytest.mark.parametrize(
    ("convert", "kind"), [(pl.from_pandas, pl.DataFrame), (pa.Table.from_pandas, pa.Table)]
)
def test_a_query_answers_in_the_kind_it_was_asked_in(model, new_trips, convert, kind):
    query = new_trips.drop(columns="mode")[:50]
    calls = [
        lambda frame: model.predict_proba(frame, "mode"),
        lambda frame: model.predict(frame, ["mode", "age"]),
        lambda frame: model.sample(given=frame, seed=0),
        lambda frame: model.impute(frame, draws=2, seed=0),
        model.transform,
    ]
    for call in calls:
        answer = call(convert(query))
        assert isinstance(answer, kind)
        pd.testing.assert_frame_equal(answer.to_pandas(), call(query).reset_index(drop=True))
        assert len(call(convert(query[:0]))) == len(call(query[:0])) == 0


def test_a_pandas_index_and_extra_columns_are_kept(model, new_trips):
    query = new_trips[:6].assign(age=np.nan, extra=[{"any": "thing"}] * 6)
    query.index = pd.Index(["f", "e", "e", "c", "b", "a"], name="trip")
    for answer in (model.impute(query), model.sample(given=query.drop(columns="mode"))):
        pd.testing.assert_frame_equal(answer[["length", "extra"]], query[["length", "extra"]])
        assert answer[["age", "mode"]].notna().all().all()
    for answer in (model.predict(query, "age"), model.predict_proba(query, "mode")):
        pd.testing.assert_index_equal(answer.index, query.index)


def test_timestamps_keep_their_time_of_day_and_fall_in_one_week():
    rng = np.random.default_rng(0)
    days = pd.bdate_range("2024-01-01", "2024-06-30").to_numpy()
    starts = rng.choice(days, 3000) + pd.to_timedelta(rng.integers(420, 540, 3000), "min")
    drawn = mdcrbm.RBM().fit(pd.DataFrame({"start": starts})).sample(3000, seed=0)["start"]
    assert drawn.dt.time.between(dt.time(6, 55), dt.time(9, 5)).all()
    assert set(drawn.dt.day_of_week) == {0, 1, 2, 3, 4}
    assert drawn.dt.isocalendar().week.nunique() == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.zeros((3, 2)), "must be a pandas, polars or Arrow frame"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "several columns named 'a'"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "several columns named '1'"),
        ("absent.csv", "no file absent.csv"),
    ],
)
def test_what_is_not_a_table_is_refused(table, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        mdcrbm.RBM().fit(table)


def test_times_and_intervals_can_be_labels():
    table = pd.DataFrame(
        {
            "slot": [dt.time(8), dt.time(9, 30)] * 30,
            "wait": pd.to_timedelta([5, 10, 15] * 20, "min"),
            "band": pd.cut(np.arange(60), [-1, 17, 64]),
        }
    )
    model = mdcrbm.RBM(schema={"slot": "categorical", "wait": "ordinal"}).fit(table)
    drawn = model.sample(500, seed=0)
    assert all(set(drawn[name]) == set(table[name]) for name in ("slot", "wait"))
    assert list(model.predict_proba(table, "band")) == ["(-1, 17]", "(17, 64]"]


class Survey(pd.DataFrame):
    _metadata = ["year"]  # noqa: RUF012

    @property
    def _constructor(self):
        return Survey


def test_a_filled_frame_keeps_its_class_and_what_it_carries(model, new_trips):
    query = Survey(new_trips[:4].assign(age=np.nan)).set_flags(allows_duplicate_labels=False)
    query.year, query.attrs = 2017, {"sources": ["diary"]}
    filled = model.impute(query)
    assert (type(filled), filled.year, filled.attrs) == (Survey, 2017, {"sources": ["diary"]})
    assert not filled.flags.allows_duplicate_labels
    assert filled["age"].notna().all()


def test_arrow_views_of_text_pass_through_several_draws(model):
    query = pa.table(
        {"mode": ["car", None], "note": ["a", "b"]},
        pa.schema({"mode": pa.string_view(), "note": pa.string_view()}),
    )
    filled = model.impute(query, draws=2)
    assert filled["note"].type == pa.string_view()
    assert filled["note"].to_pylist() == ["a", "b", "a", "b"]
    assert filled["mode"].null_count == 0


def test_a_null_among_arrow_categories_is_an_empty_cell():
    modes = pa.array(["car", None, "bus"] * 20).dictionary_encode(null_encoding="encode")
    drawn = mdcrbm.RBM(epochs=1).fit(pa.table({"mode": modes})).sample(200, seed=0)
    assert set(drawn["mode"].to_pylist()) == {"car", "bus"}


@pytest.mark.parametrize(
    "make", [pd.DataFrame, lambda cells: pl.DataFrame(cells, dict.fromkeys(cells, pl.Int128))]
)
def test_identifiers_may_be_longer_than_64_bits(make):
    table = make({"trip_id": [10**20 + row for row in range(60)], "cars": [0, 1, 2] * 20})
    with pytest.warns(mdcrbm.DataWarning, match="'trip_id' looks like an id"):
        model = mdcrbm.RBM(epochs=1).fit(table)
    assert isinstance(model.schema["cars"], mdcrbm.Count)
    drawn = model.sample(given=table[["trip_id"]], key="trip_id", seed=0)
    assert list(drawn["trip_id"]) == list(table["trip_id"])
