import dataclasses
import gzip
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm import DataWarning, InputError
from mdcrbm._population import population as population_module
from mdcrbm.datasets import simulated_zones

SUMO_MODES = {"car driver": "car", "car passenger": "car", "transit": "public"}


@pytest.fixture(scope="module")
def people(model):
    return model.sample(150, seed=1)


@pytest.fixture(scope="module")
def plans(people, tmp_path_factory):
    path = tmp_path_factory.mktemp("matsim") / "plans.xml.gz"
    people.to_matsim(path, modes={"car driver": "car"})
    return path


def parse(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return ElementTree.parse(file).getroot()


def activities(path):
    rows = [
        {"person": int(p.get("id"))} | a.attrib
        for p in parse(path).iter("person")
        for a in p.iter("activity")
    ]
    return pd.DataFrame(rows).astype({"x": float, "y": float})


def test_plans_alternate_and_hold_every_trip(people, plans):
    persons = parse(plans).findall("person")
    assert [int(each.get("id")) for each in persons] == people.persons.person.tolist()
    for person in persons:
        tags = [step.tag for step in person.find("plan")]
        assert tags == ["activity", "leg"] * (len(tags) // 2) + ["activity"]
        ends = [each.get("end_time") for each in person.iter("activity")]
        assert ends == [*sorted(each.get("dep_time") for each in person.iter("leg")), None]
    legs, trips = pd.DataFrame(e.attrib for p in persons for e in p.iter("leg")), people.trips
    assert legs["mode"].tolist() == trips["mode"].astype(str).replace("car driver", "car").tolist()
    leaves, takes = (
        pd.to_timedelta(legs[n]).dt.total_seconds() / 60 for n in ("dep_time", "trav_time")
    )
    assert (leaves % 1440 == trips.departure).all()
    assert ((leaves + takes) % 1440 == trips.arrival).all()
    attributes = {each.get("name"): each for each in persons[0].iter("attribute")}
    assert attributes["age"].get("class") == "java.lang.Integer"
    assert attributes["age"].text == str(people.persons.age[0])
    assert attributes["income"].text == people.households.income[0]


def test_places_lie_in_their_zones_and_homes_and_workplaces_stay_put(people, plans):
    stops = activities(plans)
    reached = stops[stops.person.duplicated()]
    zones = simulated_zones()
    apart = np.hypot(*(reached[axis].to_numpy()[:, None] - zones[axis].to_numpy() for axis in "xy"))
    own = pd.Index(zones.zone.astype(str)).get_indexer(people.trips.destination.astype(str))
    assert (apart.argmin(axis=1) == own).mean() > 0.98
    stops = stops.merge(people.persons[["person", "household"]])
    homes = stops.query("type == 'home'").drop_duplicates(["household", "x", "y"])
    assert homes.household.is_unique
    assert len(homes.drop_duplicates(["x", "y"])) == 150
    work = reached.assign(zone=own).query("type == 'work'")
    assert work.groupby(["person", "zone"]).x.nunique().max() == 1


def test_blocks_and_the_order_of_rows_change_nothing(people, plans, tmp_path, monkeypatch):
    people.to_sumo(tmp_path / "whole.xml", modes=SUMO_MODES)
    monkeypatch.setattr(population_module, "BLOCK", 40)
    shuffled = dataclasses.replace(people, trips=people.trips.sample(frac=1, random_state=0))
    shuffled.to_matsim(tmp_path / "plans.xml.gz", modes={"car driver": "car"})
    shuffled.to_sumo(tmp_path / "cut.xml", modes=SUMO_MODES)
    assert (tmp_path / "plans.xml.gz").read_bytes() == plans.read_bytes()
    assert (tmp_path / "cut.xml").read_bytes() == (tmp_path / "whole.xml").read_bytes()
    departures = [int(each.get("depart")) for each in parse(tmp_path / "cut.xml")]
    assert departures == sorted(departures)
    assert len(departures) == people.trips.person.nunique()


def test_plans_validate_against_the_dtd(plans):
    etree = pytest.importorskip("lxml.etree")
    dtd = Path(os.environ.get("MDCRBM_DATA", "")) / "formats" / "population_v6.dtd"
    if not dtd.is_file():
        pytest.skip("needs MDCRBM_DATA")
    etree.DTD(str(dtd)).assertValid(etree.fromstring(gzip.decompress(plans.read_bytes())))


def test_plans_read_back_whole_through_matsim_tools(people, plans):
    tables = pytest.importorskip("matsim").plan_reader_dataframe(str(plans))
    assert tables.persons.age.astype(int).tolist() == people.persons.age.tolist()
    assert len(tables.legs) == len(people.trips)
    assert len(tables.activities) == len(people.trips) + len(people.persons)


@pytest.mark.slow
def test_every_person_arrives_in_sumo(model, tmp_path):
    programs = Path(pytest.importorskip("sumo").SUMO_HOME) / "bin"

    def run(program, options):
        command = [programs / program, "--xml-validation", "never", *options.split()]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    side = int(simulated_zones()[["x", "y"]].max().max()) // 1000 + 1
    run(
        "netgenerate",
        f"--grid --grid.number {side} --grid.length 1000 --sidewalks.guess -o grid.net.xml",
    )
    people = model.sample(25, seed=2)
    people.to_sumo(tmp_path / "persons.xml.gz", modes=SUMO_MODES, network=tmp_path / "grid.net.xml")
    options = "--mapmatch.distance 2000 --pedestrian.model nonInteracting --tripinfo-output out.xml"
    run("sumo", f"-n grid.net.xml -r persons.xml.gz {options}")
    finished = parse(tmp_path / "out.xml").findall("personinfo")
    assert {int(each.get("id")) for each in finished} == set(people.trips.person)
    assert all(float(stage.get("arrival")) > 0 for each in finished for stage in each)
    assert sum(len(each.findall("stop")) + 1 for each in finished) == len(people.trips)
    assert any(each.find("ride") is not None for each in finished)


def test_degrees_become_metres_in_utm_or_in_the_networks_projection(people, plans, tmp_path):
    pyproj = pytest.importorskip("pyproj")
    table, shift = simulated_zones(), np.array([330_000, 7_390_000])
    back = pyproj.Transformer.from_crs("EPSG:32723", "EPSG:4326", always_xy=True)
    longitude, latitude = back.transform(*(table[["x", "y"]] + shift).to_numpy().T)
    zones = mdcrbm.Zones(table[["zone"]].assign(longitude=longitude, latitude=latitude))
    people.to_matsim(tmp_path / "plans.xml", zones=zones)
    assert parse(tmp_path / "plans.xml").find("attributes/attribute").text == "EPSG:32723"
    moved = activities(tmp_path / "plans.xml")[["x", "y"]] - activities(plans)[["x", "y"]]
    assert (moved - shift).abs().max().max() <= 1

    location = '<location netOffset="-330000,-7390000" projParameter="+proj=utm +zone=23 +south"/>'
    (tmp_path / "a.net.xml").write_text(f"<net>{location}</net>")
    people.to_sumo(
        tmp_path / "a.xml", modes=SUMO_MODES, zones=zones, network=tmp_path / "a.net.xml"
    )
    people.to_sumo(tmp_path / "b.xml", modes=SUMO_MODES)
    a, b = (
        [e.get("toXY").split(",") for e in parse(tmp_path / n).iter("personTrip")]
        for n in ("a.xml", "b.xml")
    )
    assert abs(np.array(a, float) - np.array(b, float)).max() <= 1
    with pytest.raises(InputError, match="projection in metres"):
        people.to_matsim(tmp_path / "no.xml", zones=zones, crs="EPSG:4326")


def test_a_zone_without_a_centroid_is_put_at_its_neighbour(people, plans, tmp_path):
    table = simulated_zones()
    zones = mdcrbm.Zones(table[table.zone != people.households.zone[0]])
    with pytest.warns(DataWarning, match="no centroid"):
        people.to_matsim(tmp_path / "plans.xml", zones=zones)
    moved = activities(tmp_path / "plans.xml")[["x", "y"]] - activities(plans)[["x", "y"]]
    assert 0 < np.hypot(*moved.iloc[0]) < 2 * np.diff(np.unique(table.x)).max()


def test_text_stays_text_and_a_failure_leaves_the_old_file(people, tmp_path):
    odd, path = '=1+1 <a & "é">\n', tmp_path / "plans.xml"
    marked = dataclasses.replace(people, persons=people.persons.assign(**{odd: odd}))
    marked.to_matsim(path, modes={"walk": odd})
    root = parse(path)
    assert {each.text for each in root.iter("attribute") if each.get("name") == odd} == {odd}
    assert odd in {each.get("mode") for each in root.iter("leg")}
    before = path.read_bytes()
    with pytest.raises(InputError, match="control character"):
        dataclasses.replace(people, persons=people.persons.assign(note="\x07")).to_matsim(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]

    marked.to_tables(tmp_path / "tables")
    assert pd.read_csv(tmp_path / "tables" / "persons.csv").iloc[0, -1] == f"'{odd}"
    assert len(pd.read_csv(tmp_path / "tables" / "trips.csv")) == len(people.trips)
    with pytest.raises(InputError, match="not an empty folder"):
        marked.to_tables(tmp_path / "tables")


def test_what_a_simulator_lacks_is_named(people, quick, small, tmp_path):
    path = tmp_path / "out.xml"
    with pytest.raises(InputError, match=r"what 'car driver', .* are in SUMO"):
        people.to_sumo(path)
    with pytest.raises(InputError, match="needs coordinates"):
        dataclasses.replace(people, _zones=None).to_matsim(path)
    with pytest.raises(InputError, match="needs days"):
        quick(*small[:2], order=None).sample(3).to_matsim(path)
    assert not path.exists()


def test_people_who_all_stay_at_home(people, tmp_path):
    still = dataclasses.replace(people, trips=people.trips[:0])
    still.to_sumo(tmp_path / "persons.xml", modes=SUMO_MODES)
    still.to_matsim(tmp_path / "plans.xml")
    assert len(parse(tmp_path / "persons.xml")) == 0
    assert activities(tmp_path / "plans.xml").type.tolist() == ["home"] * len(people.persons)
