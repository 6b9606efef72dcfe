"""Drawn households and days against the rules of the simulated survey."""

import numpy as np
import pandas as pd
import pytest

from mdcrbm.datasets import simulated_zones


@pytest.fixture(scope="module")
def drawn(model):
    return model.sample(4000, seed=1)


def timed(trips):
    """In minutes from 04:00."""
    start = (trips.departure - 240) % 1440
    start = start.where((trips.trip > 1) | (start < 1200), start - 1440)
    return trips.assign(start=start, end=start + (trips.arrival - trips.departure) % 1440)


def together(trips):
    return trips.duplicated(["household", "departure", "arrival", "destination"], keep=False)


def assert_alike(real, synthetic, clustering=4):
    """Four standard errors, with rows that come in clusters of about this size."""
    error = np.sqrt(clustering * (real.var() / len(real) + synthetic.var() / len(synthetic)))
    assert abs(real.mean() - synthetic.mean()) <= 4 * error


def test_tables_have_the_surveys_columns_and_types(survey, drawn):
    for real, made in zip(survey, (drawn.households, drawn.persons, drawn.trips), strict=True):
        pd.testing.assert_series_equal(made.dtypes, real.dtypes)
    assert drawn.persons.person.is_unique
    assert (drawn.trips.trip == drawn.trips.groupby("person").cumcount() + 1).all()


def test_counts_are_what_the_members_add_up_to(drawn):
    members, households = (
        drawn.persons.groupby("household"),
        drawn.households.set_index("household"),
    )
    assert (households["size"] == members.size()).all()
    assert (households.workers == members.worker.agg(lambda own: (own == "yes").sum())).all()
    licences = members.licence.agg(lambda own: (own == "yes").sum())
    assert (households.cars > licences).mean() < 0.005


def test_members_fit_each_other(drawn, others):
    persons = drawn.persons
    gap = persons.groupby("household").age.transform("first") - persons.age
    assert gap[persons.relation == "partner"].abs().median() <= 4  # 2 by the rules, 19 by chance
    assert gap[persons.relation == "child"].between(18, 42).mean() > 0.95
    assert (persons.licence.isna() == (persons.age < 18)).mean() > 0.995
    assert (persons.work_zone.notna() == (persons.worker == "yes")).all()
    assert_alike(others[0]["size"], drawn.households["size"])


def test_each_trip_starts_where_and_after_the_last_ended(days, drawn):
    for trips in map(timed, (days, drawn.trips)):
        later, before = trips[trips.trip > 1], trips.shift()[trips.trip > 1]
        assert (later.start >= before.end).all()
        assert (later.origin == before.destination).all()
        assert (later.origin_purpose == before.purpose).all()


def test_trips_go_to_the_persons_own_zones(days, others):
    trips = days.merge(others[1]).merge(others[0])
    for purpose, zone in [("home", "zone"), ("work", "work_zone"), ("school", "school_zone")]:
        own = trips[trips.purpose == purpose]
        assert len(own) > 500
        assert (own.destination == own[zone]).all()


def test_nobody_drives_who_could_not_and_a_car_stays_with_its_tour(days, others):
    trips = days.merge(others[1]).merge(others[0])
    driven = trips[trips["mode"] == "car driver"]
    assert (driven.licence == "yes").all()
    assert (driven.cars > 0).all()
    drives = (trips["mode"] == "car driver").groupby((trips.origin_purpose == "home").cumsum())
    assert (drives.min() != drives.max()).mean() < 0.005


def test_days_are_like_other_peoples(days, others):
    def figures(trips):
        last, persons = trips.groupby("person").last(), others[1].person
        yield trips.groupby("person").size().reindex(persons, fill_value=0)
        yield last.arrival < 240
        yield together(trips)
        yield trips.departure % 15 == 0
        yield trips.departure[trips.origin_purpose == "work"]
        yield trips.distance_km[trips.purpose == "shopping"]

    for real, synthetic in zip(figures(others[2]), figures(days), strict=True):
        assert_alike(real.astype(float), synthetic.astype(float))
    assert (days.groupby("person").purpose.last() == "home").mean() > 0.995
    assert (days.departure % 5 == 0).all()
    assert (days.departure[days.origin_purpose == "school"] == 900).mean() > 0.95


def test_a_return_is_as_long_as_the_way_out(days):
    simple = days[days.groupby("person").trip.transform("max") == 2]
    out, back = (simple[simple.trip == trip].set_index("person") for trip in (1, 2))
    assert (out.distance_km == back.distance_km).mean() > 0.99
    assert ((out.arrival - out.departure - back.arrival + back.departure) % 1440 == 0).mean() > 0.98


def test_workplaces_are_as_far_as_they_really_are(drawn, others):
    points = simulated_zones().set_index("zone")[["x", "y"]]

    def ways(households, persons):
        both = persons.merge(households).dropna(subset="work_zone")
        gaps = points.loc[both.zone].to_numpy() - points.loc[both.work_zone].to_numpy()
        return np.hypot(*gaps.T)

    assert_alike(ways(*others[:2]), ways(drawn.households, drawn.persons), clustering=2)


def test_imputed_modes_beat_a_copy_from_the_persons_other_trips(model, others):
    households, persons, trips = (table[table.household <= 1000] for table in others)
    hidden = np.random.default_rng(0).random(len(trips)) < 0.3
    holed = trips.assign(mode=trips["mode"].mask(hidden)).sample(frac=1, random_state=0)
    filled = model.impute(households, persons, holed, seed=1)
    pd.testing.assert_frame_equal(filled.mask(holed.isna()), holed)
    copied = holed.sort_index().groupby("person")["mode"].transform(lambda m: m.ffill().bfill())
    right = (filled["mode"].sort_index() == trips["mode"])[hidden].mean()
    assert right > max((copied == trips["mode"])[hidden].mean(), 0.93)


def test_imputed_purposes_agree_with_the_next_trip(model, others):
    households, persons, trips = (table[table.household <= 300] for table in others)
    holed = trips.assign(purpose=trips.purpose.mask(trips.trip == 1))
    pd.testing.assert_frame_equal(model.impute(households, persons, holed, seed=1), trips)
    holed["origin_purpose"] = trips.origin_purpose.mask(trips.trip == 2)
    filled = model.impute(households, persons, holed, seed=1)
    assert (filled.origin_purpose == filled.purpose.shift())[trips.trip > 1].all()
    assert (filled.purpose == trips.purpose)[trips.trip == 1].mean() > 0.95


def test_evaluate_names_what_differs_and_writes_a_page(model, others, tmp_path):
    households, persons, trips = others
    evaluation = model.evaluate(*others)
    summary = evaluation.summary.set_index("value").real
    assert summary["trips per person"] == pytest.approx(len(trips) / len(persons))
    assert summary["share of trips shared with a member"] == pytest.approx(
        trips.duplicated(["household", "departure", "arrival"], keep=False).mean()
    )
    chains = trips.groupby("person").purpose.agg(" > ".join).value_counts() / len(persons)
    assert evaluation.chains.set_index("value").real["work > home"] == pytest.approx(
        chains["work > home"]
    )
    hours = evaluation.activities_by_hour.set_index(["topic", "value"]).real
    assert hours["school", "10:30"] == pytest.approx(
        (trips.purpose == "school").sum() / len(persons)
    )
    assert len(evaluation.findings) <= 2

    changed = model.evaluate(households, persons, trips[trips.household % 2 == 0])
    assert "trips per person" in set(changed.findings.value)
    changed.save(tmp_path / "days.html")
    page = (tmp_path / "days.html").read_text("utf-8")
    assert "Timelines" in page
    assert "work &gt; home" in page
