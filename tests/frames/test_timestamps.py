import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mdcrbm
from large import shrink
from mdcrbm._frames.frame import Frame
from mdcrbm._frames.timestamps import find_times, type_of_text

PARIS = "Europe/Paris"
CHANGES = ["2023-03-26 01:00Z", "2023-10-29 01:00Z"]


def fit(table):
    return mdcrbm.RBM(hidden=8, epochs=15, seed=0, threads=1).fit(table)


def minutes(table):
    start, end = (pd.to_datetime(table[name], utc=True) for name in ("start", "end"))
    return ((end - start).dt.total_seconds() / 60).to_numpy()


def as_text(table):
    return table.assign(**{n: table[n].map(pd.Timestamp.isoformat) for n in ("start", "end")})


@pytest.fixture(scope="module")
def trips():
    """All year at 8 and 18 on the clock, and a tenth around the changes of clocks."""
    rng, rows = np.random.default_rng(0), 2700
    late = rng.random(rows) < 0.5
    clock = rng.integers(0, 365, rows) * 1440 + 480 + 600 * late + rng.integers(0, 50, rows)
    usual = (pd.Timestamp("2023-01-01") + pd.to_timedelta(clock, "min")).tz_localize(PARIS)
    nights = pd.to_datetime(CHANGES * 150) + pd.to_timedelta(rng.integers(-50, 50, 300), "min")
    start = usual.append(nights.tz_convert(PARIS)).as_unit("s")
    end = (start + pd.to_timedelta(rng.integers(20, 50, len(start)), "min")).as_unit("s")
    purpose = np.append(np.where(late, "home", "work"), ["party"] * 300)
    return pd.DataFrame({"start": start, "end": end, "purpose": purpose})


@pytest.fixture(scope="module")
def model(trips):
    return fit(trips)


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S%z", "%m/%d/%Y %H:%M", "%d.%m.%Y"]
)
def test_dates_as_text_in_a_frame_give_the_model_of_its_file(trips, tmp_path, layout):
    table = trips[:600].drop(columns="end").assign(start=trips["start"].dt.strftime(layout))
    table.to_csv(tmp_path / "trips.csv", index=False)
    by_file, by_frame = fit(tmp_path / "trips.csv"), fit(pd.read_csv(tmp_path / "trips.csv"))
    assert isinstance(by_frame.schema["start"], mdcrbm.Real)
    pd.testing.assert_frame_equal(by_frame.sample(50, seed=1), by_file.sample(50, seed=1))

    gappy = table.assign(start=table["start"].mask(table.index % 2 == 1))
    filled = by_frame.impute(gappy, seed=1)["start"]
    assert filled[::2].equals(table["start"][::2])
    assert set(pd.to_datetime(filled, format=layout, utc=True).dt.year) == {2023}


def test_dates_whose_order_is_open_stay_labels():
    assert find_times(Frame(pa.table({"day": ["01/02/2024", "03/04/2024"]})), ["day"]) == {}


def test_the_same_instants_get_the_same_answers_in_any_zone(trips, model):
    expected = model.predict_proba(trips, "purpose")
    for zone in ("UTC", "Asia/Tokyo"):
        moved = trips.assign(start=trips["start"].dt.tz_convert(zone))
        for asked in (moved, as_text(moved)):
            pd.testing.assert_frame_equal(model.predict_proba(asked, "purpose"), expected)


def test_an_end_in_utc_is_modelled_on_the_clock_of_the_start(trips, model):
    drawn = fit(trips.assign(end=trips["end"].dt.tz_convert("UTC"))).sample(500, seed=1)
    assert str(drawn["end"].dt.tz) == "UTC"
    assert (drawn["end"] == model.sample(500, seed=1)["end"]).all()
    assert set(minutes(drawn)) <= set(range(20, 50))


def test_offsets_in_a_file_give_local_hours(trips, model, tmp_path):
    as_text(trips).to_csv(tmp_path / "trips.csv", index=False)
    drawn = fit(tmp_path / "trips.csv").sample(500, seed=1)
    pd.testing.assert_frame_equal(drawn, model.sample(500, seed=1))
    assert drawn["start"][drawn["purpose"] == "work"].dt.hour.mode().tolist() == [8]


@pytest.mark.parametrize("empty", ["start", "end"])
@pytest.mark.parametrize("form", ["instants", "text", "file"])
def test_a_trip_across_a_change_of_clocks_keeps_its_length(trips, model, tmp_path, empty, form):
    nights = trips[-300:] if form == "instants" else as_text(trips[-300:])
    nights = asked = nights.assign(**{empty: nights[empty].mask(np.arange(300) > 20)})
    if form == "file":
        nights.to_csv(asked := tmp_path / "nights.csv", index=False)
    filled = model.impute(asked, seed=1)
    assert set(minutes(filled)) <= set(range(20, 50))
    known = "end" if empty == "start" else "start"
    assert (pd.to_datetime(filled[known], utc=True).array == trips[known][-300:].array).all()


def test_batches_read_times_as_a_whole_table_does(trips, tmp_path, monkeypatch):
    shrink(monkeypatch, 3000)
    as_text(trips).to_csv(tmp_path / "trips.csv", index=False)
    by_file = fit(tmp_path / "trips.csv")
    pd.testing.assert_frame_equal(
        by_file.sample(50, seed=1), fit(as_text(trips)).sample(50, seed=1)
    )
    assert set(minutes(by_file.sample(given=trips[["start"]], seed=1))) <= set(range(20, 50))


def test_a_survey_of_several_zones_keeps_each_row_s_hours(trips):
    zones = np.resize(["America/New_York", "America/Chicago"], 600)
    local = trips["start"][:600].dt.tz_localize(None)
    start = [at.tz_localize(zone).isoformat() for at, zone in zip(local, zones, strict=True)]
    drawn = fit(pd.DataFrame({"start": start})).sample(200, seed=1)["start"]
    assert drawn.dt.tz is None
    assert set(drawn.dt.hour.value_counts().index[:2]) == {8, 18}


@pytest.mark.parametrize(
    ("cells", "zone"),
    [
        (["2023-01-05 10:00+0530", "2023-07-05 10:00+05:30"], "+05:30"),
        (["2023-01-05T10:00:00Z", "NA"], "UTC"),
        (["2023-01-05 10:00+00:00", "2023-07-05 10:00+01"], "Europe/London"),
        (["2023-01-05 10:00-03:30", "2023-07-05 10:00-02:30"], "America/St_Johns"),
    ],
)
def test_a_zone_is_found_for_offsets(cells, zone):
    assert find_times(Frame(pa.table({"at": cells})), ["at"])["at"].zone == zone


@pytest.mark.parametrize("cell", ["2024-01-02-05", "2024-01-0212", "2024-13-45", "soon"])
def test_codes_are_no_dates(cell):
    assert type_of_text(pa.array(["2024-01-02"] * 30 + [cell])) is None
