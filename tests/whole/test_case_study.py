"""The MTL Trajet example, on small files in the city's two layouts."""

import importlib
import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import mdcrbm

pytest.importorskip("ijson")
pytest.importorskip("shapely")

FOLDER = Path(__file__).parents[2] / "examples" / "mtl_trajet"
METRES_PER_DEGREE = 111_195  # of latitude
NORTHWARDS = [[-73.55, 45.45], [-73.55, 45.50], [-73.55, 45.55]]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    yield importlib.import_module
    for path in FOLDER.glob("*.py"):
        sys.modules.pop(path.stem, None)


def feature(coordinates, kind="LineString", **properties):
    geometry = coordinates and {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def write(path, features, encoding="utf-8"):
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, ensure_ascii=False), encoding)
    return path


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


@pytest.fixture
def boroughs(tmp_path):
    enclave = box(-73.56, 45.54, -73.54, 45.56)
    shapes = [
        feature([enclave], "Polygon", NOM="Mont-Royal"),
        feature([box(-73.6, 45.5, -73.5, 45.6), enclave], "Polygon", NOM="Côte-des-Neiges"),
        feature([[box(-73.6, 45.4, -73.5, 45.5)]], "MultiPolygon", NOM="Verdun"),
    ]
    return write(tmp_path / "boroughs.geojson", shapes)


def trip(coordinates=NORTHWARDS, kind="LineString", **changes):
    times = {"starttime": "2017-09-18 03:50:00UTC", "endtime": "2017-09-18 04:20:00UTC"}
    properties = {"id_trip": 1, "mode": "Vélo", "purpose": "Loisir", **times}
    return feature(coordinates, kind, **properties | changes)


def test_the_2017_layout(example, boroughs, tmp_path):
    path = write(
        tmp_path / "trips.geojson",
        [
            trip(),
            trip([NORTHWARDS[:2], [[-73.55, 45.5], [-73.55, 45.7]]], "MultiLineString"),
            trip(mode="À pied, Transport collectif"),
            trip(mode="Voiture / Moto, Transport collectif"),
            trip(mode="ND"),
            trip(purpose=None),
            trip(None),
            trip(endtime=None),
            trip(endtime="2017-09-18 03:00:00UTC"),
        ],
    )
    trips, left_out = example("geojson_trips").read_trips(path, boroughs, "NOM")
    assert left_out == {"no mode or purpose": 2, "no trace": 1, "no duration": 2}
    assert list(trips["mode"][1:]) == ["cycling", "public_transport", "public_transport, car"]
    assert list(trips["dest_district"][:2]) == ["Mont-Royal", "Outside"]
    assert list(trips["distance_m"][:2] / METRES_PER_DEGREE) == pytest.approx([0.1, 0.25], rel=1e-4)
    first = example("study").encode(trips).iloc[0]
    # Monday in UTC, but Sunday night in Montreal.
    assert (first["origin_district"], first["day"], first["n_links"]) == ("Verdun", "weekend", 2)
    assert list(first[["departure", "arrival", "duration", "speed"]]) == [23.833, 0.333, 30, 22.24]


@pytest.mark.parametrize("zone", ["", "-04"])
def test_the_2016_layout(example, boroughs, tmp_path, zone):
    times = {"starttime": f"2016-09-07 08:00:00{zone}", "endtime": f"2016-09-07 08:10:00{zone}"}
    extra = {"avg_speed": 3.1, "duration": 600, "n_coord": 2, "segments": [{"id": 4}]}
    eastwards = [[-73.58, 45.52, 30], [-73.52, 45.52, 31]]
    modes = ["À pied", "Automobile", "Transport Collectif", "Taxi"]
    trips = [trip(eastwards, mode=mode, **times, **extra) for mode in modes]
    path = write(tmp_path / "trip_final.json", trips, "utf-8-sig")
    trips, _ = example("geojson_trips").read_trips(path, boroughs, "NOM")
    assert list(trips["mode"]) == ["walking", "car", "public_transport", "other"]
    first = trips.iloc[0]
    assert (first["starttime"].hour, first["duration_s"]) == (8, 600)
    assert first["origin_district"] == "Côte-des-Neiges"
    assert first["distance_m"] == pytest.approx(0.06 * METRES_PER_DEGREE * 0.7007, rel=1e-3)


def test_bad_files_are_explained(example, boroughs, tmp_path):
    read, path = example("geojson_trips").read_trips, tmp_path / "trips.json"
    with pytest.raises(mdcrbm.InputError, match="one of NOM"):
        read(write(path, [trip()]), boroughs, "name")
    with pytest.raises(mdcrbm.InputError, match="no trip with"):
        read(write(path, [trip(mode=None)]), boroughs, "NOM")
    with pytest.raises(mdcrbm.InputError, match="projected"):
        read(write(path, [trip([[299_000, 5_040_000]] * 2)]), boroughs, "NOM")
    path.write_bytes(write(path, [trip()]).read_bytes()[:-20])
    with pytest.raises(mdcrbm.InputError, match="cut short"):
        read(path, boroughs, "NOM")


def test_the_study_runs_from_geojson_to_plots(example, boroughs, tmp_path, city, monkeypatch):
    modes = {"walk": "À pied", "bike": "Vélo", "car": "Automobile"}
    features = []
    for row in city[:600].itertuples():
        start = pd.Timestamp("2017-10-01") + pd.Timedelta(
            hours=24 * (row.Index % 7) + row.departure
        )
        times = [start, start + pd.Timedelta(minutes=row.duration)]
        starttime, endtime = (f"{time:%F %T}UTC" for time in times)
        line = [[-73.55, 45.45], [-73.55, 45.45 + 1000 * row.length / METRES_PER_DEGREE]]
        mode = modes.get(row.mode, "Transport collectif")
        line = line[:1] * (row.Index % 5) + line
        features.append(
            trip(line, mode=mode, purpose=row.purpose, starttime=starttime, endtime=endtime)
        )
    path, folder = write(tmp_path / "trips.geojson", features), tmp_path / "results"
    monkeypatch.setattr("mdcrbm._report.samples.MOST_ROWS", 2000)
    monkeypatch.setattr("mdcrbm._report.absent.ROWS", (50, 50))
    example("run").main(
        [str(path), "--boroughs", str(boroughs), "-o", str(folder), "--epochs", "3"]
    )

    summary = pd.read_csv(folder / "summary.csv", index_col=0)
    assert list(summary) == ["classic 5", "classic 25", "classic 100", "default"]
    assert float(summary.loc["median error of arrival, minutes", "default"]) < 10
    assert len(list(folder.glob("*.html"))) == 4
    assert (folder / "case-study.png").read_bytes().startswith(b"\x89PNG")
    assert len(example("study").encode(pd.read_csv(folder / "prepared.csv"))) == 600
