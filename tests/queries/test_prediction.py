"""`predict`, `predict_proba` and `transform`."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from reference import assert_share


def hours_apart(a, b):
    return (a - b + 12) % 24 - 12


def test_length_purpose_mode_and_departure_give_arrival(model, new_trips):
    trips = new_trips[:500]
    known = trips[["length", "purpose", "mode", "departure"]]
    predicted = model.predict(known, ["arrival"], quantiles=[0.05, 0.95])
    assert list(predicted) == ["arrival", "arrival_q0.05", "arrival_q0.95"]
    error = hours_apart(predicted["arrival"], trips["arrival"]).abs()
    assert error.median() < 0.5 * (trips["duration"] / 60).median()
    after, before = (hours_apart(trips["arrival"], predicted[q]) for q in predicted.columns[1:])
    assert ((after >= 0) & (before <= 0)).mean() > 0.85


@pytest.mark.parametrize("absent", [[], ["speed"], ["speed", "duration", "age", "arrival"]])
def test_probabilities_are_calibrated(model, new_trips, absent):
    probabilities = model.predict_proba(new_trips.drop(columns=absent), "mode")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    for _, band in probabilities["car"].groupby(pd.qcut(probabilities["car"], 4)):
        if band.mean() * len(band) > 10:
            assert_share(new_trips["mode"][band.index] == "car", band.mean())


@pytest.mark.parametrize("known", [None, ["length", "purpose"]])
def test_one_row_alone_gets_what_it_gets_in_a_batch(model, new_trips, known):
    query = new_trips[:40] if known is None else new_trips[known][:40]
    batch = model.predict_proba(query, "mode")
    pd.testing.assert_frame_equal(model.predict_proba(query[17:18], "mode"), batch[17:18], rtol=0)


def test_a_target_in_the_query_is_ignored(model, new_trips):
    query = new_trips[:50]
    pd.testing.assert_frame_equal(
        model.predict(query.assign(mode="never seen", age=-5), ["mode", "age"]),
        model.predict(query.drop(columns=["mode", "age"]), ["mode", "age"]),
    )


def test_predictions_move_smoothly_with_a_number(model):
    lengths = np.geomspace(0.8, 4, 400)
    trip = {"purpose": "work", "origin": "C3", "destination": "C4", "day": "weekday", "age": 30}
    query = pd.DataFrame(
        {**trip, "departure": 8, "arrival": 8.2, "duration": 12, "length": lengths}
    )
    steps = np.diff(model.predict_proba(query, "mode")["walk"])
    assert (steps != 0).all()
    assert abs(steps).max() < 0.05 * abs(steps.sum())

    # With most columns unknown the answer comes from chains, which neighbouring rows share.
    steps = np.diff(model.predict_proba(query[["purpose", "length"]], "mode")["walk"])
    assert np.median(abs(steps)) < 0.005
    assert steps.sum() < -0.5


def test_a_number_far_outside_the_range_gets_an_answer_and_a_warning(model, new_trips):
    new_trips = new_trips.drop(columns="speed")
    with pytest.warns(mdcrbm.DataWarning, match="'length': 3 value.*far outside") as caught:
        far = model.predict_proba(new_trips[:3].assign(length=1e30), "mode")
    assert caught[0].filename == __file__
    edge = model.predict_proba(new_trips[:3].assign(length=new_trips["length"].max() * 1.3), "mode")
    pd.testing.assert_frame_equal(far, edge)


def test_a_query_needs_no_weight_or_group(new_trips):
    table = new_trips.assign(w=2.0, hh=new_trips.index // 4)
    model = mdcrbm.RBM(epochs=2).fit(table, weight="w", group="hh")
    pd.testing.assert_frame_equal(model.predict(new_trips, "mode"), model.predict(table, "mode"))


def test_latent_units_carry_the_trip(model, new_trips):
    latents = model.transform(new_trips).to_numpy()
    assert ((latents >= 0) & (latents <= 1)).all()
    walks = (new_trips["mode"] == "walk").to_numpy(float)
    without_mode = model.transform(new_trips.drop(columns="mode")).assign(constant=1).to_numpy()
    fitted = without_mode @ np.linalg.lstsq(without_mode, walks, rcond=None)[0]
    assert np.corrcoef(fitted, walks)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, t: m.predict(t, "arival"), "Did you mean 'arrival'"),
        (lambda m, t: m.predict(t, []), "at least one column"),
        (lambda m, t: m.predict(t, "age", quantiles=[50]), "between 0 and 1, not 50"),
        (lambda m, t: m.predict(t, "mode", quantiles=0.5), "these are labels"),
        (lambda m, t: m.predict_proba(t, "length"), "is numeric"),
        (lambda m, t: m.predict_proba(t, ["mode", "day"]), "one column"),
        (lambda m, t: m.predict(t.assign(age=pd.Timestamp(0)), "mode"), "must hold numbers"),
        (lambda m, t: mdcrbm.RBM().predict(t, "mode"), "Call fit first"),
    ],
)
def test_mistakes_are_named(model, new_trips, call, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        call(model, new_trips[:5])
