"""Labels stay what they were, and queries find them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mdcrbm
from reference import assert_share


def fit_csv(tmp_path, header, *lines):
    path = tmp_path / "trips.csv"
    path.write_text("\n".join([header, *lines * 50]))
    return mdcrbm.RBM().fit(path)


def test_lookalike_labels_stay_distinct(tmp_path):
    model = fit_csv(tmp_path, "zone,country,sex", "02116,NA,F", "2116,FR,F")
    drawn = model.sample(200, seed=0)
    assert [set(drawn[name]) for name in drawn] == [{"02116", "2116"}, {"NA", "FR"}, {"F"}]
    with pytest.raises(mdcrbm.InputError, match="2116 could be any of the labels '02116', '2116'"):
        model.predict(pd.DataFrame({"zone": [2116]}), "country")


@pytest.mark.parametrize("rows", [0, 1, 6, 200])
@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
)
def test_text_is_matched_in_any_slice_of_any_arrow_type(tmp_path, kind, rows):
    names = ["a", "vélo", "a label of some length 1", "a label of some length 2"]
    labels = fit_csv(tmp_path, "name,x", *(f"{name},1" for name in names))._fitted["name"]
    cells = [*names, None, " vélo ", "", "a label of some length 3", "A"] * 30
    found = labels.encode(pa.array(cells, kind)[3 : 3 + rows], allow_unseen=True).states
    expected = [(cell or "").strip() for cell in cells[3 : 3 + rows]]
    assert [dict(enumerate(labels.labels)).get(state) for state in found] == [
        cell if cell in names else None for cell in expected
    ]


@pytest.mark.parametrize("codes", [[2, 1], [2.0, 1.0], ["02", "01"], ["2", " 1 "]])
def test_codes_match_however_the_query_holds_them(tmp_path, codes):
    model = fit_csv(tmp_path, "code,mode", "01,car", "02,bus")
    assert model.predict(pd.DataFrame({"code": codes}), "mode")["mode"].tolist() == ["bus", "car"]


def test_categories_are_matched_by_label_and_not_by_position(model, new_trips):
    query = new_trips[new_trips["purpose"].isin(["work", "meal"])]
    shuffled = query.astype({"purpose": pd.CategoricalDtype(["work", "unheard of", "meal"])})
    pd.testing.assert_frame_equal(
        model.predict_proba(shuffled[query.columns[::-1]], "mode"),
        model.predict_proba(query, "mode"),
    )


def test_an_unseen_label_is_an_error_or_unknown(model, new_trips):
    query = new_trips[:3].assign(purpose="shoping")
    with pytest.raises(mdcrbm.InputError, match=r"'purpose'.*'shoping'. Did you mean 'shopping'"):
        model.predict_proba(query, "mode")
    pd.testing.assert_frame_equal(
        model.predict_proba(query, "mode", unseen="missing"),
        model.predict_proba(query.drop(columns="purpose"), "mode"),
    )
    assert (model.impute(query, unseen="missing")["purpose"] == "shoping").all()


@pytest.fixture(scope="module")
def ferry_model():
    rng = np.random.default_rng(0)
    mode = rng.permutation(np.repeat(["car", "walk", "taxi", "ferry"], [1200, 779, 20, 1]))
    km = rng.lognormal(np.where(mode == "walk", 0, 2), 0.5)
    return mdcrbm.RBM().fit(pd.DataFrame({"mode": mode, "km": km}))


def test_a_label_on_one_row_can_be_asked_for_with_a_warning(ferry_model):
    with pytest.warns(mdcrbm.DataWarning, match="Few rows support mode = 'ferry': only 1"):
        drawn = ferry_model.sample(100, given={"mode": "ferry"}, seed=0)
    assert drawn["mode"].tolist() == ["ferry"] * 100


def test_a_label_on_one_percent_of_rows_keeps_its_share(ferry_model):
    assert_share(ferry_model.sample(100_000, seed=0)["mode"] == "taxi", 0.01)


def test_too_many_labels_are_refused():
    table = pd.DataFrame({"stop": np.arange(20_001).repeat(2)})
    with pytest.raises(mdcrbm.InputError, match="'stop' has 20,001 labels, and the limit is"):
        mdcrbm.RBM().fit(table)


def test_origin_and_destination_share_their_labels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"o_zone": rng.integers(1, 11, 900), "d_zone": rng.integers(2, 12, 900)})
    model = mdcrbm.RBM().fit(table)
    assert model.schema["d_zone"].same_labels_as == "o_zone"
    probabilities = model.predict_proba(pd.DataFrame({"o_zone": [11]}), "d_zone").iloc[0]
    assert probabilities.index.tolist() == list(range(1, 12))
    assert probabilities[1] == 0
    drawn = model.sample(50_000, seed=0)
    assert [set(drawn[name]) for name in table] == [set(table[name]) for name in table]


def test_five_thousand_zones_fit():
    zones = np.arange(5000).repeat(3)
    table = pd.DataFrame({"zone": zones, "mode": np.where(zones % 2, "car", "bus")})
    drawn = mdcrbm.RBM(epochs=1).fit(table).sample(30_000, seed=0)
    assert drawn["zone"].nunique() > 4800
