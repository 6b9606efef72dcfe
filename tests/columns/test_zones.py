import pickle

import numpy as np
import pandas as pd
import pytest

from mdcrbm import InputError, datasets
from mdcrbm._columns.zones import Zones

CITIES = pd.DataFrame(
    {
        "zone": ["paris", "lyon", "lille", "nantes", "nowhere"],
        "lon": [2.3522, 4.8357, 3.0573, -1.5536, None],
        "lat": [48.8566, 45.7640, 50.6292, 47.2184, None],
    }
)
THREE = pd.DataFrame({"taz": [3, 1, 2], "x": [0, 3000, 0], "y": [0, 0, 4000]})


def town(**changes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"zone": range(30), "a": rng.normal(-73.6, 0.05, 30), "b": rng.normal(45.5, 0.05, 30)}
    )
    for name, value in changes.items():
        table.loc[7, name] = value
    return table


def test_degrees_give_the_great_circle():
    lon, lat = np.radians(CITIES[["lon", "lat"]].to_numpy()[:4]).T
    cosine = np.outer(np.sin(lat), np.sin(lat))
    cosine += np.outer(np.cos(lat), np.cos(lat)) * np.cos(lon[:, None] - lon)
    pairs = np.triu_indices(4, 1)
    assert Zones(CITIES).km(*pairs) == pytest.approx(6371 * np.arccos(cosine[pairs]), rel=1e-3)


def test_a_map_may_cross_the_date_line():
    zones = Zones(pd.DataFrame({"zone": [1, 2], "lon": [179.95, -179.95], "lat": [0, 0]}))
    assert zones.km(0, 1) == pytest.approx(11.12, abs=0.01)


def test_distance_within_a_zone_and_off_the_map():
    assert Zones(THREE).km([0, 1, -1], [0, 2, 0]) == pytest.approx([1.75, 5, np.nan], nan_ok=True)
    assert np.isnan(Zones(CITIES).km(4, [0, 4])).all()


def test_ids_match_however_they_are_spelled(tmp_path):
    (tmp_path / "zones.csv").write_text("zone;x;y\n001;0;0\n002;1000,5;0\n02116;0;900\n2116;9;9\n")
    zones = Zones(tmp_path / "zones.csv")
    assert zones.positions([2, 1, 9, None]).tolist() == [1, 0, -1, -1]
    assert zones.positions(pd.Series([2.0, np.nan])).tolist() == [1, -1]
    assert zones.positions(["2116", "02116"]).tolist() == [3, 2]
    assert zones.km(0, 1) == pytest.approx(1.0005)


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (CITIES, {"lonlat": ("lat", "lon")}, "longitude first"),
        (town().eval("a = a - 50"), {"lonlat": ("b", "a")}, "swapped"),
        (town(a=45.5, b=-73.6), {"lonlat": ("a", "b")}, "'7'.*swapped"),
        (town(a=73.6), {"lonlat": ("a", "b")}, "'7'.*sign"),
        (town(a=0, b=0), {"lonlat": ("a", "b")}, "'7'.*0 and 0"),
        (town(), {"xy": ("a", "b")}, "degrees as lonlat"),
        (THREE, {"lonlat": ("x", "y")}, "give them as xy"),
        (town(zone=3), {"lonlat": ("a", "b")}, "repeats '3'"),
        (town(), {}, "which columns"),
        (THREE, {"xy": "x"}, "two columns"),
        (THREE, {"id": "tax"}, "Did you mean 'taz'"),
        (THREE.assign(jobs=[1, None, 2]), {"size": "jobs"}, "empty or negative for '1'"),
        (THREE, {"skims": {"time": np.ones((2, 3))}}, "2 by 3, but there are 3"),
        (THREE, {"skims": {"time": np.ones((3, 3))}, "distance": "tim"}, "Did you mean 'time'"),
        (THREE, {"skims": pd.DataFrame({"o": [1, 1], "d": [2, 2], "t": 1})}, "2 rows from"),
        (THREE, {"skims": pd.DataFrame({"o": [1], "d": [2.5], "t": 1})}, "should hold zones"),
    ],
)
def test_bad_maps_are_refused(table, arguments, message):
    with pytest.raises(InputError, match=message):
        Zones(table, **arguments)


def test_a_far_zone_is_kept():
    assert Zones(town(a=-79.4, b=43.7), lonlat=("a", "b")).km(7, 0) > 400


def test_a_long_table_is_matched_by_id():
    rows = pd.DataFrame({"time": [7, 8, 9], "destination": [2, 1, 1], "origin": [1, 3, 99]})
    zones = Zones(THREE[["taz"]], skims=rows)
    assert zones.distance == "time"
    assert np.argwhere(np.isfinite(zones.skims["time"])).tolist() == [[0, 1], [1, 2]]
    assert zones.skims["time"][1, 2] == 7


@pytest.mark.parametrize("lookup", [None, [1, 2, 3], [2, 9, 3, 1]])
def test_omx_is_matched_by_id(tmp_path, lookup):
    openmatrix = pytest.importorskip("openmatrix")
    ids = np.array(lookup or [1, 2, 3])
    with openmatrix.open_file(tmp_path / "skims.omx", "w") as file:
        file["time"] = 10.0 * ids[:, None] + ids
        if lookup:
            file.create_mapping("taz", ids)
    zones = pickle.loads(pickle.dumps(Zones(THREE, skims=tmp_path / "skims.omx")))
    assert zones.skims["time"][0].tolist() == [33, 31, 32]
    more = pd.concat([THREE, THREE[:1].assign(taz=4)])
    with pytest.raises(InputError, match="lacks 1 of" if lookup else "3 by 3, but there are 4"):
        Zones(more, skims=tmp_path / "skims.omx")


def test_the_stored_form_keeps_the_map():
    zones = Zones(datasets.simulated_zones(), size="jobs", skims={"time": np.eye(35)})
    ids, arrays = zones.to_stored(["time"])
    back = Zones.from_stored(ids, {name: array.ravel() for name, array in arrays.items()})
    assert back.km(*back.positions(["A1", "A3"])) == 5
    assert (back.size == zones.size).all()
    assert (back.skims["time"] == np.eye(35)).all()
