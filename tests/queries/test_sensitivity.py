import numpy as np
import polars as pl
import pytest

from mdcrbm import InputError


@pytest.fixture(scope="module")
def trips(new_trips):
    return new_trips[["purpose", "age", "length", "departure"]].head(200).assign(w=np.arange(200))


def test_it_compares_two_predictions_of_labels(model, trips):
    found = model.sensitivity(trips, "mode", "length", change=0.5, weight="w").set_index("mode")
    before = model.predict_proba(trips, "mode")
    after = model.predict_proba(trips.assign(length=trips["length"] * 1.5), "mode")
    base, changed = (np.average(side, axis=0, weights=trips["w"]) for side in (before, after))
    expected = np.c_[base, changed, changed - base, np.log(changed / base) / np.log(1.5)]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert found.loc["walk", "association"] < 0 < found.loc["car", "association"]
    by_row = model.sensitivity(trips, "mode", "length", change=0.5, by_row=True)
    np.testing.assert_allclose(by_row, after - before, atol=1e-6)


def test_it_compares_means_and_sets_labels(model, trips):
    found = model.sensitivity(pl.from_pandas(trips), "age", "purpose", to="work")
    means = [model.predict(t, "age")["age"].mean() for t in (trips, trips.assign(purpose="work"))]
    assert found.columns == ["age", "base", "changed", "difference"]
    assert found.row(0)[1:3] == pytest.approx(means)


@pytest.mark.parametrize(
    ("target", "column", "options", "message"),
    [
        ("mode", "lenght", {}, "Did you mean 'length'"),
        ("mode", "duration", {}, "no column 'duration'"),
        ("mode", "mode", {}, "Vary another"),
        ("mode", "purpose", {}, "Give to="),
        ("mode", "departure", {}, "not a plain magnitude"),
        ("departure", "age", {}, "no plain mean"),
        ("mode", "age", {"change": 0.1, "to": 30}, "either"),
        ("mode", "age", {"to": [30, 40]}, "one value"),
    ],
)
def test_a_faulty_question_is_explained(model, trips, target, column, options, message):
    with pytest.raises(InputError, match=message):
        model.sensitivity(trips, target, column, **options)
