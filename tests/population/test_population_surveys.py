"""Surveys as agencies publish them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import mdcrbm
from mdcrbm import DataWarning, InputError


def repeat_row(table, row):
    return pd.concat([table, table.iloc[[row]]], ignore_index=True)


@pytest.mark.parametrize(
    ("table", "spoil", "message"),
    [
        (0, lambda h: repeat_row(h, 4), "Rows 5 and 251 of the households both have household 5"),
        (0, lambda h: h.iloc[1:], "Row 1 of the persons has household 1, which is not among"),
        (1, lambda p: repeat_row(p, 0), r"Rows 1 and \d+ of the persons both have"),
        (1, lambda p: p.assign(person=p.person.mask(p.index == 2)), "Row 3 .* has no 'person'"),
        (1, lambda p: p.assign(household=1), "Row 1 of the households has .* the limit is 64"),
        (2, lambda t: t.assign(person=t.person + 9000 * (t.index == 6)), "Row 7 of the trips has"),
        (2, lambda t: repeat_row(t, 0), r"Rows 1 and \d+ of the trips are both trip 1"),
        (2, lambda t: t.assign(household=1, person=1, trip=t.index), "trips, and the limit is 100"),
        (2, lambda t: t.drop(columns=["purpose", "origin_purpose"]), "their purpose"),
        (2, lambda t: t.drop(columns="arrival"), "their arrival or duration"),
        (2, lambda t: t.iloc[:0], "The trips have no rows"),
    ],
)
def test_a_fault_is_named(quick, small, table, spoil, message):
    tables = [spoil(each) if i == table else each for i, each in enumerate(small)]
    with pytest.raises(InputError, match=message):
        quick(*tables)


def test_shuffled_rows_and_a_weight_of_zero_change_nothing(quick, small):
    households, persons, trips = small
    plain = quick(*(t[t.household > 20] for t in small)).sample(50, seed=1)
    weighted = households.assign(weight=7.0 * (households.household > 20))
    shuffled = (table.sample(frac=1, random_state=0) for table in (persons, trips))
    model = quick(weighted, *shuffled, weight="weight")
    assert_frame_equal(model.sample(50, seed=1).trips, plain.trips)
    assert model.total_weight == 7 * 230


def test_weights_count(quick, small):
    households, persons, _ = small
    weights = np.where(households["size"] == 1, 9.0, 1.0)
    model = quick(households.assign(weight=weights), persons, weight="weight")
    population = model.sample(4000, seed=1)
    share = np.average(households["size"] == 1, weights=weights)
    assert (population.households["size"] == 1).mean() == pytest.approx(share, abs=0.04)
    assert population.trips is None
    with pytest.raises(InputError, match="without trips"):
        model.sample_days(households, persons)


def test_faulty_days_are_counted_and_the_drawn_ones_are_sound(quick, small):
    households, persons, trips = small
    trips = trips.astype({"arrival": "Int64"})
    second = trips.index[trips.trip == 2]
    trips.loc[second[:3], "arrival"] = None
    trips.loc[second[3:8], ["departure", "arrival"]] = 250, 260
    trips.loc[second[8:10], "origin_purpose"] = "home"
    with pytest.warns(DataWarning, match="3 lack a time, 5 overlap, 2 break between trips"):
        drawn = quick(households, persons, trips).sample(300, seed=1).trips
    assert drawn.notna().all(axis=None)
    assert (drawn.origin_purpose == drawn.purpose.shift())[drawn.trip > 1].all()


CLOCKS = {
    "text": lambda m: (m // 60).map("{:02}:".format) + (m % 60).map("{:02}".format),
    "digits": lambda m: m // 60 * 100 + m % 60,
    "hours": lambda m: (m / 60).round(3),
    "past midnight": lambda m: m + 1440 * (m < 240),
    "timestamps": lambda m: (
        pd.Timestamp("2024-03-05") + pd.to_timedelta(m + 1440 * (m < 240), "min")
    ),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_times_come_back_as_they_were_written(quick, small, clock):
    def rewritten(trips):
        return trips.assign(
            **{name: CLOCKS[clock](trips[name]) for name in ("departure", "arrival")}
        )

    households, persons, trips = (table[table.household <= 120] for table in small)
    expected = quick(households, persons, trips).sample(30, seed=1).trips
    drawn = quick(households, persons, rewritten(trips)).sample(30, seed=1).trips
    same_day = (expected[["departure", "arrival"]] >= 300).all(axis=1)
    assert_frame_equal(drawn[same_day], rewritten(expected)[same_day], check_dtype=False)


def test_roles_are_found_in_coded_columns_of_another_language(quick, small):
    households, persons, trips = small
    codes = {zone: 101 + i for i, zone in enumerate(sorted({*households.zone, *trips.origin}))}
    aims = {"home": 8, "work": 1, "school": 4, "shopping": 5, "leisure": 7}
    homes = pd.DataFrame({"hh": households.household, "gebied": households.zone.map(codes)})
    member = persons.groupby("household").cumcount() + 1
    people = pd.DataFrame({"hh": persons.household, "lid": member, "leeftijd": persons.age})
    people["baan"] = persons.work_zone.map(codes).fillna(0).astype(int)
    legs = pd.DataFrame({"hh": trips.household, "lid": member[trips.person - 1].to_numpy()})
    legs = legs.assign(
        vertrek=CLOCKS["text"](trips.departure),
        reistijd=(trips.arrival - trips.departure) % 1440,
        a=trips.origin_purpose.map(aims),
        b=trips.purpose.map(aims),
        c=trips.origin.map(codes),
        d=trips.destination.map(codes),
        leeftijd=persons.age[trips.person - 1].to_numpy(),
    )
    drawn = quick(homes, people, legs, household="hh", person="lid", order=None).sample(400, seed=1)
    assert drawn.persons.lid.max() <= 5
    assert drawn.persons.baan.notna().all()
    assert 0.3 < (drawn.persons.baan == 0).mean() < 0.8
    joined = drawn.trips.merge(drawn.persons).merge(drawn.households)  # on the age too
    assert len(joined) == len(drawn.trips)
    assert (joined.d == joined.gebied)[joined.b == 8].all()
    assert (joined.d == joined.baan)[joined.b == 1].mean() > 0.95
    assert (joined.c == joined.d.shift())[joined.duplicated(["hh", "lid"])].all()


def test_a_home_that_no_column_holds_is_kept_through_the_day(quick, small):
    households, persons, trips = small
    model = quick(households.drop(columns="zone"), persons, trips)
    drawn = model.sample_days(households.drop(columns="zone"), persons, seed=1)
    assert (drawn[drawn.purpose == "home"].groupby("household").destination.nunique() == 1).all()


def test_sums_of_every_kind_are_kept(quick, small):
    def with_sums(households, persons):
        members = persons.groupby("household")
        return households.assign(
            seniors=members.age.agg(lambda ages: (ages >= 60).sum()).to_numpy(),
            age_of_head=members.age.first().to_numpy(),
            earnings=members.pay.sum().to_numpy(),
            size=(members.size().to_numpy() + households.infants),
            workers=members.worker.agg(lambda own: min((own == "yes").sum(), 1)).to_numpy(),
        )

    households, persons, _ = small
    rng = np.random.default_rng(0)
    persons = persons.assign(
        pay=(persons.worker == "yes") * 100 * rng.integers(5, 60, len(persons))
    )
    households = with_sums(households.assign(infants=rng.poisson(0.4, len(households))), persons)
    drawn = quick(households, persons).sample(300, seed=1)
    assert_frame_equal(drawn.households, with_sums(drawn.households, drawn.persons))


def test_polars_comes_back_as_polars_and_a_tiny_survey_fits(quick, small):
    tables = [pl.from_pandas(table[table.household <= 3]) for table in small]
    population = quick(*tables).sample(20, seed=1)
    assert isinstance(population.trips, pl.DataFrame)
    assert len(population.households) == 20


def test_a_schema_can_name_one_tables_column(quick, small):
    households, persons, _ = small
    persons = persons.assign(income=persons.age * 3)
    drawn = quick(households, persons, schema={"persons.income": mdcrbm.Ignore()}).sample(5)
    assert "income" in drawn.households
    assert "income" not in drawn.persons
    with pytest.raises(InputError, match="Did you mean 'age'"):
        quick(households, persons, schema={"agee": "real"})
