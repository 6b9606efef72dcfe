import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm import Controls, DataWarning, InputError
from mdcrbm._population import candidates
from mdcrbm._population.controls import Demand

SIZES = {"one": "size == 1", "two": "size == 2", "more": "size >= 3"}


@pytest.fixture(scope="module")
def real(others):
    """Households of a few zones, with the car owners thinned out."""
    households, persons, _ = others
    kept = households[households.zone.isin(sorted(set(households.zone))[:6])]
    kept = kept[(kept.cars == 0) | (kept.household % 2 == 0)].astype({"zone": str})
    kept = kept.assign(side=np.where(kept.zone < sorted(set(kept.zone))[3], "west", "east"))
    return kept, persons.merge(kept, on="household")


def count(table, by, formulas):
    marks = pd.DataFrame({name: table.eval(text) for name, text in formulas.items()})
    return marks.groupby(table[by].astype(str)).sum().reset_index()


@pytest.fixture(scope="module")
def by_zone(real):
    counts = count(real[0], "zone", {"all": "size > 0", **SIZES})
    return counts.merge(real[0][["zone", "side"]].drop_duplicates())


def zone_controls(table, **more):
    return Controls(table, by="zone", total="all", **{"households": SIZES} | more)


def test_nested_and_crossed_controls_of_households_and_persons_are_met(model, real, by_zone):
    sides = {"carless": "cars == 0", "poor_pair": "size == 2 and income == 'low'"}
    people = {"children": "age < 18", "carless_workers": "worker == 'yes' and cars == 0"}
    by_side = count(real[0], "side", sides)
    region = pd.DataFrame({name: [real[1].eval(text).sum()] for name, text in people.items()})
    levels = [Controls(by_side, by="side", households=sides), Controls(region, persons=people)]
    population = model.synthesize([zone_controls(by_zone), *levels], seed=1)

    households = population.households
    persons = population.persons.merge(households, on="household")
    drawn = count(households, "zone", {"all": "size > 0", **SIZES})
    pd.testing.assert_frame_equal(drawn, by_zone.drop(columns="side"))
    pd.testing.assert_frame_equal(count(households, "side", sides), by_side)
    assert [persons.eval(text).sum() for text in people.values()] == region.iloc[0].tolist()
    assert (persons.groupby("household").size().to_numpy() == households["size"]).all()
    assert len(population.residuals) == 6 * 4 + 2 * 2 + 2
    assert not population.residuals.miss.any()
    assert population.conflicts == ()
    home = population.trips.query("purpose == 'home'").merge(households, on="household")
    assert len(home) > 100
    assert (home.destination.astype(str) == home.zone.astype(str)).all()


def test_rows_depend_on_the_seed_and_not_on_the_blocks(model, by_zone, monkeypatch):
    controls = zone_controls(by_zone[:2])
    whole, other = (model.synthesize(controls, seed=seed) for seed in (1, 2))
    monkeypatch.setattr(candidates, "BLOCK", 70)
    cut = model.synthesize(controls, seed=1)
    assert len(whole.households) > 70
    for name in ("households", "persons", "trips"):
        pd.testing.assert_frame_equal(getattr(whole, name), getattr(cut, name))
    assert not whole.persons.equals(other.persons)


@pytest.fixture(scope="module")
def plain(small):
    """Without zones or days."""
    households, persons, _ = small
    tables = households.drop(columns="zone"), persons[["household", "relation", "age", "worker"]]
    return mdcrbm.PopulationModel().fit(*tables)


def counts(**columns):
    return pd.DataFrame({"zone": ["007", "<b>", "c"]} | columns)


def test_empty_zones_fractions_and_rounding_are_met_as_nearly_as_they_can_be(plain):
    table = counts(all=[20.4, 0, 9.7], one=[5, 0, 3], two=[10, 0, 3], more=[6, 0, 3])
    population = plain.synthesize(zone_controls(table), seed=1)
    assert population.households.zone.value_counts().to_dict() == {"007": 20, "c": 10}
    misses = population.residuals.query("control != 'all'").groupby("area").miss
    assert misses.agg(lambda each: each.abs().sum()).to_dict() == {"007": 1, "<b>": 0, "c": 1}
    assert population.trips is None


def test_a_total_alone_and_a_sum_of_large_amounts(plain):
    table = counts(all=[50, 1, 0], years=[4_000_000, 30_000, 0])
    assert len(plain.synthesize(zone_controls(table, households=None)).households) == 51
    population = plain.synthesize(
        zone_controls(table, households=None, persons={"years": "1000 * age"}), seed=1
    )
    first = population.households.query("zone == '007'").household
    assert population.persons[population.persons.household.isin(first)].age.sum() == pytest.approx(
        4000, rel=0.01
    )


def test_an_empty_cell_is_left_free(plain):
    table = counts(all=[200, 10, 0], one=[None, 4, 0])
    with pytest.warns(DataWarning, match="'one' have empty cells"):
        population = plain.synthesize(zone_controls(table, households={"one": "size == 1"}), seed=1)
    alone = population.households.query("size == 1").zone.value_counts()
    assert alone["<b>"] == 4
    assert 20 < alone["007"] < 120
    assert len(population.residuals) == 5


@pytest.mark.parametrize(
    ("columns", "formulas", "named"),
    [
        ({"x": [1, 0, 0]}, {"x": "size == 40"}, "No household can meet 'x'"),
        ({"x": [5, 5, 4]}, {"x": "size == 1"}, "4 from 0 households in zone c"),
        (
            {"one": [10, 10, 0], "two": [10, 30, 0], "more": [10, 10, 0]},
            SIZES,
            "one + two + more must equal all, but is 50 against 30 in zone <b>.",
        ),
        (
            {"one": [10, 10, 0], "x": [20, 2, 0]},
            {"one": "size == 1", "x": "size == 1 and cars == 0"},
            "x cannot exceed one, but is 20 against 10 in zone 007.",
        ),
        (
            {"one": [25, 25, 0], "two": [25, 25, 0]},
            {"one": "size == 1", "two": "size == 2"},
            "could not be met together",
        ),
    ],
)
def test_conflicts_are_named(plain, tmp_path, columns, formulas, named):
    controls = zone_controls(counts(all=[30, 30, 0], **columns), households=formulas)
    with pytest.warns(DataWarning, match=re.escape(named)):
        population = plain.synthesize(controls, seed=1)
    assert len(population.households) == 60
    assert len(population.conflicts) == 1
    population.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<b>" not in page
    assert page.count("<tr><td>") == 1 + len(formulas) + np.count_nonzero(population.residuals.miss)


def test_a_wide_total_that_cannot_be_met_yields_to_important_zones(plain):
    table = counts(all=[30, 30, 0], one=[10, 10, 0])
    zones = zone_controls(table, households={"one": "size == 1"}, importance={"one": 5})
    region = Controls(pd.DataFrame({"alone": [50]}), households={"alone": "size == 1"})
    with pytest.warns(
        DataWarning, match="alone must equal one, but is 50 against 20 in the region"
    ):
        misses = plain.synthesize([zones, region], seed=1).residuals.miss
    assert misses.tolist() == [0] * 6 + [-30]


def test_areas_that_are_a_column_of_the_survey_get_households_like_their_own(plain, small):
    table = pd.DataFrame({"income": ["high", "low"], "all": [400, 300]})
    households = plain.synthesize(Controls(table, by="income", total="all"), seed=1).households
    assert households.income.astype(str).tolist() == ["high"] * 400 + ["low"] * 300
    workers = households.groupby(households.income.astype(str)).workers.mean()
    assert workers["high"] > workers["low"] + 0.3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"households": {"onee": "size == 1"}}, "Did you mean 'one'"),
        ({"households": {"one": "sise == 1"}}, "Did you mean 'size'"),
        ({"households": {"one": "age > 1"}}, "'age' is a column of persons"),
        ({"households": {"one": "income == 'lo'"}}, "Did you mean 'low'"),
        ({"households": {"minus": "size == 1"}}, "is -1 for zone c"),
        ({"households": ["one"]}, "must be a dict"),
        ({"importance": {"one": 2}}, "no control 'one'"),
        ({"importance": {"all": 0}}, "must be a number"),
        ({"by": None}, "has 3 rows"),
        ({"by": "one"}, "repeat '1'"),
        ({"total": None, "households": {"one": "size == 1"}}, "need total"),
        ({"total": "gap"}, "empty for zone <b>"),
    ],
)
def test_bad_controls_are_refused(plain, arguments, message):
    table = counts(all=[3, 3, 3], one=[1, 1, 1], minus=[1, 1, -1], gap=[1, None, 1])
    with pytest.raises(InputError, match=message):
        plain.synthesize(Controls(table, **{"by": "zone", "total": "all"} | arguments))


def test_areas_that_cannot_be_placed_are_refused(model, by_zone):
    with pytest.raises(InputError, match="Add a column 'zone'"):
        model.synthesize(Controls(by_zone.rename(columns={"zone": "taz"}), by="taz", total="all"))
    with pytest.raises(InputError, match="no 'zone' such as 'Atlantis'"):
        model.synthesize(zone_controls(by_zone.replace(by_zone.zone[0], "Atlantis")))
    west = Controls(pd.DataFrame({"side": ["west"], "all": [5]}), by="side", total="all")
    with pytest.raises(InputError, match="no row for 'east'"):
        model.synthesize([zone_controls(by_zone), west])
    with pytest.raises(InputError, match="no column 'side'"):
        model.synthesize([zone_controls(by_zone.drop(columns="side")), west])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mdcrbm.DataWarning")
def test_the_oregon_example_is_met_more_nearly_than_by_populationsim():
    folder = Path(os.environ.get("MDCRBM_DATA", "")) / "calm"
    if not folder.is_dir():
        pytest.skip("needs MDCRBM_DATA")
    import calm

    population = calm.fit(folder).synthesize(calm.controls(folder), seed=1)
    zones = pd.read_csv(folder / "zones.csv").set_index("zone")
    homes = population.households.astype({"zone": int})
    assert (homes.zone.value_counts().reindex(zones.index, fill_value=0) == zones.num_hh).all()
    assert population.residuals.miss.abs().sum() <= 900


@pytest.mark.parametrize(("typed", "read"), [("7", 7), ("7.0", 7), ("07", "07")])
def test_areas_of_a_text_file_are_integers_unless_that_loses_a_zero(tmp_path, typed, read):
    (path := tmp_path / "counts.csv").write_text(f"block,all\n{typed},3\n")
    demand = Demand.of(mdcrbm.Controls(path, by="block", total="all"))
    assert demand.places["block"].to_pylist() == [read]
