"""Choice among zones."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax

from choice_kinds import (
    ZONE_TERMS,
    ZONE_TRUTH,
    assert_coverage,
    assert_maximum_and_errors,
    destinations,
    journeys,
    margin,
    table,
    town,
    zone_utilities,
)
from mdcrbm import InputError, Zones, _core
from mdcrbm._base import devices
from mdcrbm._choice import maximising, observations


@pytest.fixture(scope="module")
def trips():
    return journeys(1500, 1)


@pytest.fixture(scope="module")
def fitted(trips):
    return destinations().fit(trips)


def remapped(table=None, minutes=None):
    table = town().table.native if table is None else table
    order = town().positions(table["zone"])
    skims = {
        "minutes": (town().skims["minutes"] if minutes is None else minutes)[np.ix_(order, order)]
    }
    return Zones(table, id="zone", xy=("x", "y"), size="jobs", skims=skims)


@pytest.mark.parametrize("instruction_set", _core.usable_instruction_sets())
def test_the_maximum_and_its_errors_match_numpy(trips, instruction_set, monkeypatch):
    monkeypatch.setattr(observations, "cpu_backend", devices.load_backend(instruction_set))
    trips = trips.head(300)
    cells = np.arange(len(trips)), town().positions(trips["to"])
    assert_maximum_and_errors(
        destinations().fit(trips),
        lambda values: log_softmax(zone_utilities(trips, values), axis=1)[cells],
    )


def test_intervals_cover_the_truth():
    assert_coverage((destinations().fit(journeys(1000, seed)) for seed in range(25)), ZONE_TRUTH)


def test_weights_groups_and_the_pilot_follow_their_rows(trips, monkeypatch):
    weighted = trips.assign(weight=1 + trips["trip"] % 2, household=trips["trip"] // 3)
    repeated = table(
        destinations().fit(weighted.loc[trips.index.repeat(weighted["weight"])], group="household")
    )
    monkeypatch.setattr(maximising, "MANY_ROWS", 1000)
    found = table(destinations().fit(weighted, weight="weight", group="household"))
    for column in ("estimate", "clustered_error"):
        np.testing.assert_allclose(found[column], repeated[column], 1e-3)


def test_probabilities_and_draws(fitted):
    people = journeys(8000, 2).drop(columns="to")
    expected = softmax(zone_utilities(people, fitted.estimates), axis=1)
    found = fitted.predict_proba(people)
    assert list(found) == list(map(int, town().ids))
    np.testing.assert_allclose(found, expected, atol=1e-13)
    drawn = fitted.sample(given=people, key="trip", seed=1)["to"]
    assert drawn.dtype == people["start"].dtype
    counts = np.bincount(town().positions(drawn), minlength=len(town()))
    assert (np.abs(counts - expected.sum(axis=0)) <= 4 * np.sqrt(expected.sum(axis=0))).all()


def test_a_skim_has_elasticities_and_scenarios(fitted, trips):
    def shares(values, faster):
        return softmax(zone_utilities(trips, values, faster), axis=1).mean(axis=0)

    def change(values):
        return shares(values, 0.5) - shares(values, 1)

    for changes in (
        {"minutes": "minutes / 2"},
        remapped(town().table.native[::-1], town().skims["minutes"] / 2),
    ):
        found = fitted.scenario(trips, changes).table
        np.testing.assert_allclose(found["change"], change(fitted.estimates), atol=1e-12)
    np.testing.assert_allclose(found["high"] - found["change"], margin(fitted, change), atol=1e-9)
    up, down = (np.delete(shares(fitted.estimates, np.exp(h)), 5) for h in (1e-4, -1e-4))
    found = fitted.elasticities(trips, "minutes")["elasticity"].drop(5)
    np.testing.assert_allclose(found, np.log(up / down) / 2e-4, atol=1e-6)


def test_more_jobs_or_a_faster_link_draw_people_only_there(fitted, trips):
    for change in (
        {"size": "size * (1 + (to == 109))"},
        {"minutes": "minutes - 20 * (start == 100 and to == 109)"},
    ):
        switches = fitted.scenario(trips, change).switches(key="trip", seed=1).set_index("from")
        moved = switches * (1 - np.eye(len(town())))
        assert moved[109].sum() == moved.to_numpy().sum() > 0


def test_formulas_read_the_zones_labels_and_other_columns_of_zones(trips):
    terms = ZONE_TERMS | {"belt": "C(belt)", "home": "home == to"}
    homes = trips["to"].where(trips["trip"] % 2 == 0, 100)
    found = table(destinations(terms).fit(trips.assign(home=homes)))
    assert abs(found.loc["belt[west]", "t"]) < 4 < found.loc["home", "t"]


def test_zones_may_be_named_and_tables_may_be_files(trips, fitted, tmp_path):
    zones = town().table.native.assign(zone=[f"Zone {i}" for i in town().ids])
    zones.to_csv(tmp_path / "zones.csv", index=False)
    named = trips.assign(
        start="Zone " + trips["start"].astype(str), to="Zone " + trips["to"].astype(str)
    )
    named.to_csv(tmp_path / "trips.csv", index=False)
    zones = Zones(
        tmp_path / "zones.csv", id="zone", xy=("x", "y"), size="jobs", skims=dict(town().skims)
    )
    model = destinations(zones=zones).fit(tmp_path / "trips.csv")
    assert model.estimates == pytest.approx(fitted.estimates)
    assert model.predict(named)["to"][0] == f"Zone {fitted.predict(trips)['to'][0]}"


def test_a_pair_without_a_path_is_named_and_can_be_left_out(trips):
    minutes = town().skims["minutes"].copy()
    minutes[0, 3] = np.inf
    with pytest.raises(
        InputError, match=r"'minutes' is empty on row \d+ for the zone 109.*known\(minutes\)"
    ):
        destinations(zones=remapped(minutes=minutes)).fit(trips)
    model = destinations(zones=remapped(minutes=minutes), available="size > 0 and known(minutes)")
    model.fit(trips.query("start != 100 or to != 109"))
    assert model.predict_proba(pd.DataFrame({"start": [100], "has_car": 1}))[109].item() == 0


@pytest.mark.parametrize(
    ("settings", "cells", "message"),
    [
        ({"available": None}, {}, r"for the zone 115, where size is 0.* available='size > 0'"),
        ({}, {"start": 7}, "'start' holds '7' on row 1, which is not one of the zones"),
        ({}, {"start": np.nan}, "'start' is empty on row 1"),
        ({}, {"to": 115}, "'to' is '115', which 'size > 0'"),
        ({}, {"size": 4}, "Both the trips and the zones have 'size'"),
        ({"terms": {"time": "minuts"}}, {}, "Did you mean 'minutes'"),
        ({"terms": {"asc": "C(to)"}}, {}, "calibrate gives each zone a constant"),
        ({"terms": {100: {"a": 1}, 103: {}}}, {}, "All zones share one utility"),
        ({"random": {"minutes": "normal"}}, {}, "zones= and random= cannot be combined"),
        ({"origin": None}, {}, "needs origin="),
        ({"zones": None}, {}, "origin= needs zones="),
    ],
)
def test_faults_are_named(trips, settings, cells, message):
    with pytest.raises(InputError, match=message):
        destinations(**settings).fit(trips.assign(**cells))
