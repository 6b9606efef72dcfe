"""Models with a map, held to a city whose distance decay is known."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm import RBM, DataWarning, InputError, Zones
from mdcrbm._cli.main import main
from zoned_city import city

QUICK = {"hidden": 32, "epochs": 25, "threads": 1}
ENDS = ["origin", "destination"]
TABLE, TRIPS = city(80, 6000)
UNVISITED = 80


def lengths(trips):
    points = TABLE.set_index("zone")[["x", "y"]] / 1000
    return np.hypot(*(points.loc[trips.origin].values - points.loc[trips.destination].values).T)


def by_mode(trips, weights=None):
    weights = pd.Series(1.0 if weights is None else weights.values, range(len(trips)))
    modes = trips["mode"].values
    return (weights * lengths(trips)).groupby(modes).sum() / weights.groupby(modes).sum()


def assert_lengths(trips, tolerance, weights=None):
    real = by_mode(TRIPS[(TRIPS[ENDS] != UNVISITED).all(axis=1)])
    assert by_mode(trips, weights).to_dict() == pytest.approx(real.to_dict(), rel=tolerance)


def visited(trips):
    return trips[(trips[ENDS] != UNVISITED).all(axis=1)]


@pytest.fixture(scope="module")
def model():
    trips = visited(TRIPS)[["mode", *ENDS, "km"]]
    return RBM(zones=Zones(TABLE, size="jobs"), **QUICK).fit(trips)


@pytest.fixture(scope="module")
def drawn(model):
    return model.sample(40_000, seed=1)


def test_samples_have_the_surveys_lengths_and_reported_distances(drawn):
    assert_lengths(drawn, 0.08)  # walks come out about 5% long, and the sample adds 1% of noise
    assert np.corrcoef(lengths(drawn), drawn.km)[0, 1] > 0.9


@pytest.mark.parametrize("end", ENDS)
def test_either_end_is_drawn_and_predicted_from_the_other(model, end):
    given = visited(TRIPS)[["mode", *ENDS]].drop(columns=end)
    assert_lengths(model.sample(given=pd.concat([given] * 4), seed=1), 0.1)
    row = given[:1]
    chances = model.predict_proba(row, end).iloc[0]
    counts = model.sample(8000, given=row.iloc[0].to_dict(), seed=2)[end].value_counts()
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    assert (chances - counts.reindex(chances.index, fill_value=0) / 8000).abs().sum() / 2 < 0.1


def test_the_distance_between_given_zones_tells_the_mode(model):
    pairs = pd.MultiIndex.from_product([TABLE.zone[:30]] * 2, names=ENDS).to_frame(index=False)
    walk, apart = model.predict_proba(pairs, "mode")["walk"], lengths(pairs)
    assert walk[apart < 1].mean() > 0.6
    assert walk[apart > 6].mean() < 0.03


def test_a_zone_without_trips_is_drawn_and_can_be_given(model, drawn):
    by_size = TABLE.jobs.iloc[-1] / TABLE.jobs.sum()
    assert 0 < (drawn.destination == UNVISITED).mean() < 2 * by_size
    with pytest.warns(DataWarning):
        walks = model.sample(500, given={"origin": UNVISITED, "mode": "walk"}, seed=1)
    assert lengths(walks).mean() < 2 * by_mode(TRIPS)["walk"]


def test_draws_survive_a_file_a_pickle_and_threads(model, drawn, tmp_path):
    model.save(tmp_path / "model")
    for other in (mdcrbm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        other.threads = 2
        pd.testing.assert_frame_equal(other.sample(3000, seed=1), drawn[:3000])


def test_likelihoods_of_destinations_are_their_predicted_chances(model):
    rows = visited(TRIPS)[["mode", *ENDS, "km"]].iloc[[0] * len(TABLE)]
    # In the middle of a bin, since a likelihood does not blend two.
    rows = rows.assign(destination=TABLE.zone.values, km=model._fitted["km"].codec.centres[10])
    likelihood = np.exp(model.log_likelihood(rows).log_likelihood.values)
    chances = model.predict_proba(rows[:1], "destination").iloc[0].values
    assert likelihood / likelihood.sum() == pytest.approx(chances, abs=2e-3)


def test_matrices_are_the_expectation_of_samples(model, drawn):
    matrix = model.od_matrix("mode")
    assert matrix.trips.sum() == pytest.approx(model.total_weight, rel=1e-3)
    assert by_mode(matrix, matrix.trips).values == pytest.approx(by_mode(drawn).values, rel=0.04)
    banded = model.od_matrix({"km": [(None, 2), (2, None)]})
    short = banded[banded.km == "below 2"]
    assert short.trips.sum() / model.total_weight == pytest.approx((drawn.km < 2).mean(), abs=0.01)
    assert np.average(lengths(short), weights=short.trips) < 2
    with pytest.raises(InputError, match="give its bands"):
        model.od_matrix("km")
    with pytest.warns(DataWarning, match="no trip has 'km' at least 500"):
        assert model.od_matrix({"km": [(500, 1000)]}).empty


def test_matrices_by_a_tied_number_and_by_skipped_questions():
    rng, trips = np.random.default_rng(0), city(12, 2000)[1][["mode", *ENDS]]
    rides = trips["mode"] != "walk"
    trips["fare"] = rng.gamma(4, 1, len(trips)).round(2) * rides
    trips["ticket"] = pd.Series(rng.choice(["single", "pass"], len(trips))).where(rides)
    trips["changes"] = pd.Series(rng.poisson(0.7, len(trips))).where(rides)
    model = RBM(hidden=8, epochs=5, threads=1).fit(trips)
    assert "fare" in model.ties[0]
    drawn = model.sample(40_000, seed=0)
    drawn["fare"] = np.where(drawn.fare < 3, "below 3", "at least 3")
    for by in ({"mode": None, "fare": [(None, 3), (3, None)]}, ["ticket"], ["changes"]):
        shares = model.od_matrix(by).groupby([*by], dropna=False).trips.sum() / len(trips)
        gaps = shares.sub(drawn.groupby([*by], dropna=False).size() / len(drawn), fill_value=0)
        assert gaps.abs().max() < 0.012
        assert shares.sum() == pytest.approx(1, abs=1e-3)


def test_the_command_writes_an_omx_file_that_validates(model, tmp_path, capsys):
    validator = pytest.importorskip("openmatrix.validator")
    model.save(saved := tmp_path / "model")
    assert main(["od", str(saved), "--by", "mode=walk", "-o", str(tmp_path / "od.omx")]) == 0
    validator.run_checks(tmp_path / "od.omx")
    assert capsys.readouterr().out.split()[-3:] == ["Overall", ":", "Pass"]
    walks = model.od_matrix({"mode": ["walk"]})
    back = Zones(TABLE, skims=tmp_path / "od.omx").skims["walk"]
    assert back[walks.origin - 1, walks.destination - 1] == pytest.approx(walks.trips.values)


def test_calibration_meets_trip_ends_and_a_trip_length(model, drawn):
    ends = drawn.destination.value_counts(normalize=True)
    ends[ends.index <= 20] *= 1.3
    ends, length = ends / ends.sum(), 1.15 * lengths(drawn).mean()
    after = model.calibrate({"destination": ends.to_dict()}, trip_length=length)
    trips = after.sample(200_000, seed=3)
    assert lengths(trips).mean() == pytest.approx(length, rel=0.015)
    assert (trips.destination <= 20).mean() == pytest.approx(ends[ends.index <= 20].sum(), rel=0.03)
    with pytest.raises(InputError, match="Check the unit"):
        model.calibrate(trip_length=1000 * length)


def test_the_report_compares_lengths_and_draws_the_map(model, tmp_path):
    evaluation = model.evaluate(visited(city(80, 1500, seed=1)[1]))
    table = evaluation.trip_lengths.set_index("value")
    assert ((table.real - table.synthetic).abs() < 2 * table.margin).all()
    assert {"(all trips)", "walk", "car"} == set(table.index)
    evaluation.save(tmp_path / "page.html")
    assert "gather zones into areas" in (tmp_path / "page.html").read_text("utf-8")


def test_a_skim_from_the_schema_file_acts_and_stray_zones_are_named(tmp_path):
    pairs = pd.MultiIndex.from_product([TABLE.zone] * 2, names=ENDS).to_frame(index=False)
    pairs.assign(minutes=2 + 3 * lengths(pairs)).to_csv(tmp_path / "skims.csv", index=False)
    TABLE[["zone"]][1:].to_csv(tmp_path / "zones.csv", index=False)
    (tmp_path / "schema.toml").write_text('[zones]\ntable = "zones.csv"\nskims = "skims.csv"\n')
    with pytest.warns(DataWarning, match=r"no place for 1 zone.*'1'"):
        model = RBM(schema=tmp_path / "schema.toml", **QUICK).fit(TRIPS[["mode", *ENDS]])
    drawn = model.sample(20_000, seed=1)
    assert (drawn.destination == 1).any()
    assert_lengths(drawn[(drawn[ENDS] != 1).all(axis=1)], 0.1)


def test_a_set_of_zones_is_drawn_as_in_free_samples(model):
    free = model.sample(400_000, seed=2)
    origin = free.origin.mode()[0]
    counts = free[free.origin == origin].destination.value_counts()
    ends = [origin, int(counts.drop(origin).index[len(counts) // 2])]
    drawn = model.sample(3000, given={"origin": origin, "destination": ends}, seed=1)
    expected = counts[origin] / counts[ends].sum()
    assert (drawn.destination == origin).mean() == pytest.approx(expected, abs=0.03)


def test_trips_home_end_in_the_home_zone_and_skipped_workplaces_stay_empty():
    rng, trips = np.random.default_rng(0), TRIPS[["mode", *ENDS]].copy()
    trips["purpose"] = rng.choice(["home", "work", "shop"], len(trips))
    goes_home = trips.purpose == "home"
    trips["home_zone"] = trips.destination.where(goes_home, trips.origin)
    workplace = trips.destination.where(trips.purpose == "work", trips.origin)
    trips["work_zone"] = workplace.astype("Int64").where(trips.purpose != "shop")
    model = RBM(zones=Zones(TABLE), **QUICK).fit(trips)
    given = trips[["purpose", "home_zone"]]
    # A given home zone may have no neighbour in a drawn band, which lengthens short trips a little.
    for drawn, tolerance in [
        (model.sample(10_000, seed=1), 0.1),
        (model.sample(given=given, seed=1), 0.2),
    ]:
        home, work = (drawn[drawn.purpose == purpose] for purpose in ("home", "work"))
        assert (home.destination == home.home_zone).mean() > 0.98
        assert (work.destination == work.work_zone).mean() > 0.9
        assert (drawn.work_zone.isna() == (drawn.purpose == "shop")).all()
        assert_lengths(drawn, tolerance)


def test_a_map_is_learnt_from_distances_or_else_asked_for():
    table, trips = city(200, 4000)
    points = table.set_index("zone")[["x", "y"]]

    def mean(each):
        return np.hypot(*(points.loc[each.origin].values - points.loc[each.destination].values).T)

    drawn = RBM(**QUICK).fit(trips[["mode", *ENDS, "km"]]).sample(20_000, seed=1)
    assert mean(drawn).mean() == pytest.approx(mean(trips).mean(), rel=0.15)
    with pytest.warns(DataWarning, match="zones="):
        blind = RBM(**QUICK).fit(trips[["mode", *ENDS]])
    findings = blind.evaluate(trips[:600]).findings.set_index("subject")
    assert findings.severity["where the zones lie"] == "fault"


def test_a_stored_model_keeps_its_map():
    model = mdcrbm.load(Path(__file__).parents[1] / "stored" / "version_2_zones.safetensors")
    chances = model.predict_proba(pd.DataFrame({"mode": ["walk"], "origin": [1]}), "destination")
    likeliest = chances.iloc[0].nlargest(3).to_dict()
    assert likeliest == pytest.approx({1: 0.263, 15: 0.173, 30: 0.101}, abs=0.02)


def test_a_map_that_fits_no_column_is_refused():
    with pytest.raises(InputError, match="ids such as 'z1'"):
        RBM(zones=Zones(TABLE.assign(zone="z" + TABLE.zone.astype(str)))).fit(TRIPS)
    with pytest.raises(InputError, match="no column of the table seems"):
        RBM(zones=Zones(TABLE)).fit(TRIPS[["mode", "km"]])
