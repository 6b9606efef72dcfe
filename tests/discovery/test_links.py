"""Linked columns: found, kept by every query, and open to being given or asked for."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mdcrbm
from reference import assert_follows, assert_share

ROWS = 8000


def clock(minutes):
    return [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]


def minutes_of(times):
    return pd.to_timedelta(times + ":00").dt.total_seconds().astype(int) // 60


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    zone = rng.integers(1, 25, ROWS)
    walks = rng.random(ROWS) < np.where(zone <= 6, 0.7, 0.2)
    minutes = np.where(walks, rng.choice([5, 10, 15], ROWS), rng.choice([15, 30, 60], ROWS))
    start = np.where(rng.random(ROWS) < 0.5, rng.normal(480, 40, ROWS), rng.uniform(0, 1440, ROWS))
    start = (start // 5 * 5).astype(int)
    km = (minutes / 60 * np.where(walks, 5, 30) * rng.lognormal(0, 0.2, ROWS)).round(2)
    fare, toll = (rng.gamma(4, 1, ROWS).round(2), rng.choice([0, 2.5], ROWS))
    return pd.DataFrame(
        {
            "mode": np.where(walks, "walk", "car"),
            "region": np.where(zone <= 12, "north", "south"),
            "zone": zone,
            "district": np.array(list("ABCD"))[(zone - 1) // 6],
            "depart": clock(start),
            "arrive": clock((start + minutes) % 1440),
            "minutes": minutes,
            "speed": (60 * km / minutes).round(1),
            "km": km,
            "total": (fare + toll).round(2),
            "fare": fare,
            "toll": toll,
        }
    )


@pytest.fixture(scope="module")
def linked(survey):
    return mdcrbm.RBM().fit(survey)


def assert_identities(trips):
    assert trips.notna().all().all()
    elapsed = (minutes_of(trips["arrive"]) - minutes_of(trips["depart"])) % 1440
    assert (elapsed == trips["minutes"]).all()
    np.testing.assert_allclose(trips["speed"], 60 * trips["km"] / trips["minutes"], atol=0.0501)
    np.testing.assert_allclose(trips["total"], trips["fare"] + trips["toll"], atol=1e-9)
    assert (trips["district"] == np.array(list("ABCD"))[(trips["zone"] - 1) // 6]).all()
    assert ((trips["region"] == "north") == (trips["zone"] <= 12)).all()


def test_sums_ratios_and_lookups_are_found(linked):
    assert {name: text.split(" (")[0] for name, text in linked.links.items()} == {
        "arrive": "arrive = depart + 60 * minutes",
        "speed": "speed = 60 * km / minutes",
        "total": "total = fare + toll",
        "district": "district is fixed by zone",
        "region": "region is fixed by zone",
    }


def test_samples_keep_the_identities_and_the_ranges(linked, survey, tmp_path):
    linked.save(tmp_path / "model.safetensors")
    drawn = mdcrbm.load(tmp_path / "model.safetensors").sample(30_000, seed=0)
    pd.testing.assert_series_equal(drawn.dtypes, survey.dtypes)
    assert_identities(drawn)
    for name in ("speed", "total"):
        assert drawn[name].between(survey[name].min(), survey[name].max()).all()


def test_imputed_rows_keep_the_identities_whatever_is_empty(linked, survey):
    holed = survey[:1500].mask(np.random.default_rng(0).random((1500, survey.shape[1])) < 0.4)
    holed = holed.assign(trip=holed.index)
    filled = linked.impute(holed, key="trip", seed=0).astype({"zone": int})
    assert_identities(filled)
    pd.testing.assert_frame_equal(filled.mask(holed.isna()), holed)
    part = linked.impute(holed[::-7], key="trip", seed=0).astype({"zone": int})
    pd.testing.assert_frame_equal(part, filled[::-7])


@pytest.fixture(scope="module")
def free(linked):
    """Conditioning a large free sample by hand is the exact answer to any query."""
    return linked.sample(1_500_000, seed=1)


def assert_same_shares(drawn, expected):
    table = pd.concat([drawn.value_counts(), expected.value_counts()], axis=1).fillna(0)
    assert stats.chi2_contingency(table).pvalue > 1e-5


def test_arrives_at_0855_when_did_it_leave(linked, free):
    matching = free[free["arrive"] == "08:55"]
    drawn = linked.sample(2000, given={"arrive": "08:55"}, seed=0)
    assert_identities(drawn)
    assert_same_shares(drawn["depart"], matching["depart"])
    assert drawn["minutes"].mean() > free["minutes"].mean() + 3  # the peak lies before 08:55

    query = pd.DataFrame({"arrive": ["8:55 AM"]})
    predicted = linked.predict(query, "depart", quantiles=0.1).iloc[0]
    assert predicted["depart_q0.1"] == "07:55"
    mean = minutes_of(predicted[["depart"]]).item()
    assert mean == pytest.approx(minutes_of(matching["depart"]).mean(), abs=6)
    walks = linked.predict_proba(query, "mode")["walk"][0]
    assert_share(matching["mode"] == "walk", walks, 100)


def test_a_given_ratio_informs_the_other_columns(linked, free):
    matching = free[free["speed"] == 25]
    drawn = linked.sample(12_000, given={"speed": 25.0}, seed=0)
    assert_identities(drawn)
    # In an hour, 24.95 and 25.05 km lie on the edges of the rounding, and count half each.
    assert_same_shares(drawn["minutes"], matching["minutes"])


def test_a_given_district_limits_the_zone(linked, free):
    matching = free[free["district"] == "A"]
    drawn = linked.sample(5000, given={"district": "A", "region": "north"}, seed=0)
    assert_identities(drawn)
    assert_same_shares(drawn["mode"], matching["mode"])
    query = pd.DataFrame({"district": ["A"]})
    zones = linked.predict_proba(query, "zone").iloc[0]
    assert zones[zones.index > 6].sum() == 0
    assert_follows(drawn["zone"] - 1, zones.to_numpy(float))
    assert linked.predict_proba(query, "mode")["walk"][0] == pytest.approx(0.7, abs=0.05)


def test_derived_columns_can_be_asked_for(linked, free, survey):
    walks = free[free["mode"] == "walk"]
    query = pd.DataFrame({"mode": ["walk"], "depart": ["23:55"]})
    predicted = linked.predict(query, ["arrive", "speed"], quantiles=[0.1, 0.9]).iloc[0]
    assert predicted[["arrive_q0.1", "arrive", "arrive_q0.9"]].tolist() == [
        "00:00",
        "00:05",
        "00:10",
    ]
    assert predicted["speed_q0.9"] == pytest.approx(walks["speed"].quantile(0.9), rel=0.15)
    districts = linked.predict_proba(query[["mode"]], "district").iloc[0]
    assert districts.to_dict() == pytest.approx(
        walks["district"].value_counts(normalize=True).to_dict(), abs=0.02
    )
    for name in ("arrive", "depart", "minutes", "district", "total"):
        assert linked.predict(survey[:50], name)[name].tolist() == survey[name][:50].tolist()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"depart": "08:00", "minutes": 30, "arrive": "09:00"}, "contradicts the link arrive ="),
        ({"zone": 1, "district": "D"}, "contradicts the link district is fixed by zone"),
        ({"district": "A", "region": "south"}, "contradicts the link"),
        ({"total": 1.0, "toll": 2.5}, "contradicts the link total ="),
        ({"total": 0.0}, "no trip that the model knows"),
    ],
)
def test_a_contradiction_is_an_error(linked, given, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        linked.sample(3, given=given)


def test_a_contradiction_names_its_row_and_can_be_disregarded(linked, survey):
    query = survey[:5].assign(mode=["car", "car", None, None, None])
    query.loc[3, "total"] += 1
    with pytest.raises(mdcrbm.InputError, match="Row 4 contradicts"):
        linked.impute(query)
    assert linked.impute(query, unseen="missing")["total"].equals(query["total"])


def links_of(table, **settings):
    return mdcrbm.RBM(epochs=1, **settings).fit(table).links


def test_a_link_must_hold_on_99_percent_unless_declared(survey):
    table = survey[["total", "fare", "toll"]][:2000].copy()
    table.loc[:14, "total"] += 3
    assert links_of(table)["total"].endswith("(15 exceptions in 2,000 rows)")
    table.loc[100:199, "total"] += 3
    assert links_of(table)["total"].startswith("total = fare + toll + (remainder of total)")
    declared = links_of(table, links={"total": {"sum": ["fare", "toll"]}})
    assert declared["total"].endswith("(115 exceptions in 2,000 rows)")
    with pytest.raises(mdcrbm.InputError, match="'total' fails on most rows"):
        links_of(table, links={"total": {"ratio": ["fare", "toll"]}})


def test_links_can_be_turned_off(survey):
    assert links_of(survey[:500], links=False) == {}
    assert "district" not in links_of(survey[:500], links={"district": False})


def test_a_freed_total_does_not_come_back_as_a_difference(survey):
    table = survey[["fare"]].assign(toll=np.random.default_rng(0).choice([0, 1.5, 3], ROWS))
    table["total"] = (table["fare"] + table["toll"]).round(2)
    assert len(links_of(table)) == 1
    assert links_of(table, links={"total": False}) == {}


def test_a_nearly_constant_column_is_fixed_by_nothing(survey):
    rare = np.arange(ROWS) % 400 == 0
    table = survey[["zone", "fare"]].assign(ferry=rare, surcharge=np.where(rare, 1.5, 0))
    assert set(links_of(table)) == set()


@pytest.mark.parametrize("spell", [pd.to_datetime, lambda t: clock((t // 60e9 % 1440).astype(int))])
def test_a_start_and_an_end_need_no_duration_column(spell):
    rng = np.random.default_rng(0)
    start = (28_000_000 + rng.integers(0, 40 * 1440, 3000)) * 60 * 10**9
    minutes = rng.integers(2, 45, 3000)
    table = pd.DataFrame({"begin": spell(start), "finish": spell(start + minutes * 60 * 10**9)})
    drawn = mdcrbm.RBM().fit(table).sample(20_000, seed=0)
    pd.testing.assert_series_equal(drawn.dtypes, table.dtypes)
    if spell is pd.to_datetime:
        elapsed = (drawn["finish"] - drawn["begin"]).dt.total_seconds() / 60
    else:
        elapsed = (minutes_of(drawn["finish"]) - minutes_of(drawn["begin"])) % 1440
    assert set(elapsed) == set(minutes)


def test_an_arrival_that_runs_past_midnight_stays_so():
    rng = np.random.default_rng(0)
    start, hours = rng.integers(180, 1620, 3000), rng.choice([0.25, 0.5, 1.5], 3000)
    table = pd.DataFrame({"startime": start, "travel_h": hours, "arrtime": start + 60 * hours})
    drawn = mdcrbm.RBM().fit(table).sample(20_000, seed=0)
    assert (drawn["arrtime"] == drawn["startime"] + 60 * drawn["travel_h"]).all()
    assert drawn["startime"].between(180, 1619).all()
    assert drawn["arrtime"].max() > 1650


def test_a_departure_after_a_derived_arrival_keeps_both_identities():
    rng = np.random.default_rng(0)
    start, travel, stay = rng.integers([300, 5, 10], [900, 60, 400], (2000, 3)).T
    table = pd.DataFrame({"start_time": start, "travel_min": travel, "stay_min": stay})
    table["arrival"] = start + travel
    table["departure"] = table["arrival"] + stay
    drawn = mdcrbm.RBM(epochs=3).fit(table).sample(2000, seed=0)
    assert (drawn["arrival"] == drawn["start_time"] + drawn["travel_min"]).all()
    assert (drawn["departure"] == drawn["arrival"] + drawn["stay_min"]).all()


@pytest.mark.parametrize("known", [["end"], ["end", "duration"]])
def test_a_start_keeps_the_date_of_a_given_end(known):
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90 * 1440, 1500), "min")
    duration = pd.to_timedelta(rng.integers(20, 40, 1500), "min")
    model = mdcrbm.RBM().fit(
        pd.DataFrame({"start": start, "duration": duration, "end": start + duration})
    )
    query = pd.DataFrame({"end": [pd.Timestamp("2031-05-05 08:00")], "duration": duration[:1]})[
        known
    ]
    for answer in (model.predict(query, "start"), model.sample(given=query)):
        assert (
            pd.Timestamp("2031-05-05 07:20")
            < answer["start"][0]
            <= pd.Timestamp("2031-05-05 07:40")
        )
