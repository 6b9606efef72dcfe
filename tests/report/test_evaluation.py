"""`evaluate`: its figures against known truth, and a verdict that is sound both ways.

A model's own sample is a test table that it fits perfectly. Faults are planted in such a table.
"""

import datetime
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mdcrbm
from mdcrbm._report.asking import Model
from mdcrbm._report.sampling_error import MARGIN, Design
from mdcrbm.datasets import simulated_city
from scoring import floors

COLUMNS = ["mode", "purpose", "day", "length", "departure"]


@pytest.fixture(scope="module", autouse=True)
def fewer_synthetic_rows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mdcrbm._report.samples.MOST_ROWS", 20_000)
        yield


@pytest.fixture(scope="module")
def small(city):
    return mdcrbm.RBM(32).fit(city[COLUMNS])


@pytest.fixture(scope="module")
def own(small):
    return small.sample(6000, seed=7)


@pytest.fixture(scope="module")
def report(model, city):
    return model.evaluate(simulated_city(6000, seed=3), train=city)


def subjects(evaluation, *severities):
    findings = evaluation.findings
    return set(findings["subject"][findings["severity"].isin(severities or ["fault", "minor"])])


def households(table, size, seed=0):
    """Each row becomes a household that makes that trip several times, with an uneven weight."""
    weights = np.random.default_rng(seed).lognormal(0, 1, len(table))
    return table.assign(hh=range(len(table)), w=weights).loc[table.index.repeat(size)]


def test_standard_errors_match_the_spread_of_repeated_surveys():
    rng, runs = np.random.default_rng(0), 600
    groups = np.repeat(np.arange(300), 3)
    tallies = []
    for _ in range(runs):
        design, cells = Design(rng.uniform(0.1, 3, 300)[groups], groups), rng.integers(0, 4, 300)
        tallies.append(design.tally(cells[groups], 4))
    shares, variances, _ = np.array(tallies).transpose(1, 0, 2)
    assert variances.mean(axis=0) == pytest.approx(shares.var(axis=0), rel=5 * np.sqrt(2 / runs))
    assert design.mean(cells[groups] == 0) == pytest.approx(
        (shares[-1, 0], variances[-1, 0] ** 0.5)
    )


def test_the_default_model_of_the_city_has_no_fault(report):
    assert report.verdict.startswith("Nothing fits badly")
    assert not subjects(report, "fault")


def test_floors_are_what_other_real_rows_score(report, city):
    real = floors(city, simulated_city(6000, seed=3))
    for order, _, _, tv, _, srmse in report.scores.itertuples(index=False):
        # A mean over 11 columns varies by 7% from survey to survey.
        assert tv == pytest.approx(real[f"tv{order}"], rel=0.35)
        assert srmse == pytest.approx(real[f"srmse{order}"], rel=0.35)


def test_a_perfect_model_gets_no_finding(small, own):
    evaluation = small.evaluate(own)
    assert evaluation.verdict == "Nothing fits badly, and no check found a gap that matters."
    shares = evaluation.shares.dropna()
    assert ((shares["real"] - shares["synthetic"]).abs() < shares["margin"]).mean() > 0.85
    curves = evaluation.calibration.query("column in ['length', 'departure']")
    np.testing.assert_allclose(curves["observed"], curves["stated"], atol=0.01 + 2.5 / 6000**0.5)


def test_households_and_weights_raise_the_floor_and_no_alarm(small, own):
    test = households(own[:800], 8)
    aware = small.evaluate(test, weight="w", group="hh")
    assert not subjects(aware)
    two_way = aware.scores.iloc[1]
    # The floor also has the noise of 20,000 training rows, which the model's own sample lacks.
    assert two_way["tv"] * (1 + len(test) / 20_000) ** 0.5 == pytest.approx(
        two_way["tv_floor"], rel=0.5
    )
    assert subjects(small.evaluate(test, weight="w"))


def test_weights_and_groups_default_to_those_of_fit(city):
    trips = households(city[["mode", "day"]][:2000], 2)
    trips["w"] = np.where(trips["mode"] == "bike", 9.0, 1)
    model = mdcrbm.RBM().fit(trips, weight="w", group="hh")
    bike = model.evaluate(trips).shares.set_index("value")["real"]["bike"]
    assert bike == pytest.approx(np.average(trips["mode"] == "bike", weights=trips["w"]))
    unweighted = model.evaluate(trips.drop(columns="w"))
    assert "mode" in subjects(unweighted, "fault")
    assert "no weight column" in subjects(unweighted, "note")


def test_a_model_that_learned_too_little_is_named_for_it(city, new_trips):
    evaluation = mdcrbm.RBM(1, epochs=1).fit(city[COLUMNS][:3000]).evaluate(new_trips)
    assert evaluation.verdict.startswith("The model fits badly on")
    assert "purpose \N{MULTIPLICATION SIGN} departure" in subjects(evaluation, "fault")


def test_a_classic_model_gets_every_check(city, new_trips):
    evaluation = mdcrbm.RBM.classic(5, epochs=3).fit(city[COLUMNS][:2000]).evaluate(new_trips)
    # One sine and cosine cannot give a day its two peaks.
    assert "departure" in subjects(evaluation, "fault")
    assert list(evaluation.prediction["column"]) == COLUMNS
    assert "mode" in set(evaluation.absent_columns["column"])


def test_a_shifted_column_is_blamed_and_not_every_table_that_holds_it(small, own, city):
    evaluation = small.evaluate(own.assign(length=1.5 * own["length"]), train=city)
    faults = evaluation.findings.query("severity == 'fault'").set_index("subject")["text"]
    assert "The training rows themselves" in faults["length"]
    assert {"calibration of length", "mean length by mode"} <= set(faults.index)
    assert not any("day" in subject or "copied" in subject for subject in subjects(evaluation))


def test_a_broken_relation_is_found_although_each_column_is_right(small, own):
    evaluation = small.evaluate(own.assign(mode=np.roll(own["mode"], 1)))
    faults = subjects(evaluation, "fault")
    assert {"mode \N{MULTIPLICATION SIGN} length", "predicting mode"} <= faults
    assert not faults & set(COLUMNS)


def test_a_rare_mode_at_the_wrong_share_is_found(small):
    test = small.sample(20_000, seed=8)
    test = test.drop(test.index[test["mode"] == "other"][::2])
    findings = small.evaluate(test).findings.set_index("subject")
    assert findings["text"]["mode"].startswith("other has")


def test_copied_rows_are_found(small, own):
    # With the same seed, the report draws these very rows.
    evaluation = small.evaluate(own, train=small.sample(20_000, seed=5), seed=5)
    assert evaluation.verdict.startswith("Samples are too close to the training rows.")
    checks = evaluation.copying.set_index("check")
    assert (checks["value"] - checks["floor"] > 0.1)[["copies", "closer"]].all()


def test_without_training_rows_only_recall_is_reported(small, own):
    assert list(small.evaluate(own[:100]).copying["check"]) == ["recall"]


def test_prediction_errors_match_their_definitions(small, own):
    rows = small.evaluate(own).prediction.set_index("column")
    stated = small.predict_proba(own, "mode")
    chosen = stated.to_numpy()[np.arange(len(own)), stated.columns.get_indexer(own["mode"])]
    assert rows["error"]["mode"] == pytest.approx(-np.log(chosen).mean(), rel=1e-4)
    shares = own["mode"].value_counts(normalize=True)
    assert rows["naive_error"]["mode"] == pytest.approx(-(shares * np.log(shares)).sum(), rel=0.01)
    # The CRPS of a distribution on its own draws is half their mean distance. The 19 levels leave
    # out the ends, where the loss is least, which adds a twentieth.
    lengths = own["length"].to_numpy()
    spread = np.abs(lengths[:, None] - lengths[:1500]).mean() / 2
    assert rows["naive_error"]["length"] == pytest.approx(1.05 * spread, rel=0.05)


def test_derived_columns_do_not_give_their_parts_away(report):
    rows = report.prediction.set_index("column")
    assert not {"speed", "arrival"} & set(rows.index)
    assert 0.3 < rows["skill"]["departure"] < 0.8


def test_travel_figures_match_pandas(report):
    test = simulated_city(6000, seed=3)
    hours = report.trips_by_hour.query("column == 'departure'").set_index("hour")["real"]
    assert hours[8] == pytest.approx((test["departure"] // 1 == 8).mean())
    flows = report.origin_by_destination.set_index(["origin", "destination"])["real"]
    assert flows["C3", "C4"] == pytest.approx(
        test.eval("origin == 'C3' & destination == 'C4'").mean()
    )
    walks = report.mode_by_distance.query("mode == 'walk'").iloc[0]
    shortest = test[test["length"] < float(walks["distance"].removeprefix("under "))]
    assert walks["real"] == pytest.approx((shortest["mode"] == "walk").mean())
    mean = report.mean_distance.set_index("mode").loc["walk"]
    lengths = test["length"][test["mode"] == "walk"]
    assert mean["real"] == pytest.approx(lengths.mean(), rel=1e-3)  # extremes are clipped
    assert mean["margin"] > MARGIN * lengths.sem()


def test_conditional_draws_that_ignore_their_condition_are_found(small, own, monkeypatch):
    def deaf(self, given, seed):
        free = self.sample(len(given), seed).drop_columns(given.column_names)
        return free.append_column(given.field(0), given[0])

    monkeypatch.setattr(Model, "sample_given", deaf)
    assert "draws given mode" in subjects(small.evaluate(own[:500]), "fault")


def test_a_model_that_is_the_truth_has_no_fault_on_twenty_seeds(small):
    for seed in range(20):
        test = households(small.sample(500, seed=100 + seed), 1 + seed % 3, seed)
        train = small.sample(1000, seed=200 + seed) if seed % 2 else None
        evaluation = small.evaluate(test, train=train, weight="w", group="hh", seed=seed)
        assert not subjects(evaluation, "fault"), evaluation


def test_the_trees_find_what_no_table_shows_and_name_its_columns():
    coins = pd.DataFrame(np.random.default_rng(0).random((6000, 6)) < 0.5, columns=list("abcdef"))
    # Any three of the first four stay independent.
    test = coins[3000:].assign(d=lambda t: t["a"] ^ t["b"] ^ t["c"])
    evaluation = mdcrbm.RBM(2, epochs=2).fit(coins[:3000]).evaluate(test)
    (subject,) = subjects(evaluation, "fault")
    assert subject.startswith("patterns in")
    assert set(evaluation.clues["column"][:4]) == set("abcd")
    # Half of the synthetic rows are sure to be caught, and the rest are a toss.
    auc, margin = evaluation.detection.iloc[0]
    assert auc == pytest.approx(0.75, abs=2.5 * margin)


def test_shuffled_destinations_are_found_among_zones_too_many_for_a_table():
    rng = np.random.default_rng(0)
    origin = rng.integers(0, 200, 6000)
    ends = {"c1": origin, "c2": (origin + rng.integers(1, 4, len(origin))) % 200}
    trips = pd.DataFrame({name: [f"{name} {zone}" for zone in end] for name, end in ends.items()})
    trips["c3"] = rng.normal(size=len(trips))
    shuffled = trips[:3000].assign(c2=rng.permutation(trips["c2"][:3000]))
    evaluation = mdcrbm.RBM(4, epochs=2).fit(shuffled).evaluate(trips[3000:], train=shuffled)
    found = evaluation.findings.query("severity == 'fault' and section == 'detection'")
    assert set(re.findall(r"c\d", found["subject"].item())) == {"c1", "c2"}


def test_the_trees_do_not_blame_a_model_for_which_households_it_saw(monkeypatch):
    rng = np.random.default_rng(0)
    homes = pd.DataFrame({name: rng.integers(0, 100, 1000).astype(str) for name in "ab"})
    train, test = (households(part, 6).drop(columns="w") for part in (homes[:300], homes[300:]))
    model = mdcrbm.RBM(2, epochs=1, schema=dict.fromkeys("ab", mdcrbm.Categorical()))
    redrawn = pa.table(train.sample(30_000, replace=True, random_state=0))
    monkeypatch.setattr(Model, "sample", lambda self, rows, seed: redrawn[:rows])
    assert "detection" not in set(model.fit(train, group="hh").evaluate(test).findings["section"])


@pytest.mark.parametrize("with_training_rows", [False, True])
def test_an_impossible_pair_is_found_and_counted(small, own, with_training_rows):
    is_impossible = own.eval("mode == 'walk' and day == 'weekend'")
    real = own[~is_impossible]
    train, test = (real[:3000], real[3000:]) if with_training_rows else (None, real)
    evaluation = small.evaluate(test, train=train)
    worst = evaluation.impossible_pairs.iloc[1]
    assert (worst["example"], worst["real"]) == ("mode = walk, day = weekend", 0)
    assert worst["synthetic"] == pytest.approx(is_impossible.mean(), abs=5 * is_impossible.sem())
    assert f"impossible pairs in {worst['table']}" in subjects(evaluation)


def test_a_skipped_question_that_is_filled_in_is_a_fault_of_that_alone(small, own):
    is_walk = own["mode"] == "walk"
    evaluation = small.evaluate(own.assign(length=own["length"].mask(is_walk)))
    assert "skipped cells of length" in subjects(evaluation, "fault")
    row = evaluation.empty_cells.iloc[0]
    assert (row["skipped_where"], row["real"], row["synthetic_empty"]) == ("mode is walk", 0, 0)
    assert row["real_empty"] == pytest.approx(is_walk.mean())
    assert row["synthetic"] == pytest.approx(is_walk.mean(), abs=5 * is_walk.sem())
    assert "tables" not in set(evaluation.findings["section"])


def test_a_model_that_skips_what_the_survey_skips_has_no_gap(small, own, monkeypatch):
    def skip(trips):
        return trips.assign(
            length=trips["length"].mask(trips["mode"] == "walk"),
            purpose=trips["purpose"].mask(trips["mode"] == "bike"),
        )

    def skipping(query):
        return lambda *arguments: pa.table(skip(query(*arguments).to_pandas()))

    for name in ("sample", "sample_given", "impute"):
        monkeypatch.setattr(Model, name, skipping(getattr(Model, name)))
    evaluation = small.evaluate(skip(own[:3000]), train=skip(own[3000:]))
    # Its predictions were left alone, and do not know that an empty cell tells the mode.
    assert subjects(evaluation) <= {"calibration of mode"}
    empty = evaluation.empty_cells.set_index("column")
    assert empty["skipped_where"].to_dict() == {"purpose": "mode is bike", "length": "mode is walk"}
    walks = evaluation.shares.set_index(["column", "value"]).loc["length", "(empty)"]
    assert walks["real"] == pytest.approx((own["mode"][:3000] == "walk").mean())
    assert walks["synthetic"] == pytest.approx(walks["real"], abs=2.5 * walks["margin"])


def test_answers_that_are_only_missing_are_no_skipped_question(small, own):
    rng, test = np.random.default_rng(0), own.copy()
    test.loc[rng.random(len(own)) < np.where(own["length"] < 2, 0.92, 0.75), "mode"] = None
    test.loc[rng.random(len(own)) < 0.1, ["day", "departure"]] = None
    evaluation = small.evaluate(test)
    assert evaluation.empty_cells["skipped_where"].tolist() == [""] * 3
    assert not subjects(evaluation, "fault")
    assert "filled cells" in subjects(evaluation, "note")


def test_answers_that_go_wrong_only_with_columns_absent_are_found(small, own, monkeypatch):
    probabilities = Model.probabilities

    def careless(self, table, target):
        stated = probabilities(self, table, target)
        return stated if table.num_columns == len(COLUMNS) else np.roll(stated, 1, axis=1)

    monkeypatch.setattr(Model, "probabilities", careless)
    evaluation = small.evaluate(own[:2000])
    assert "mode with columns absent" in subjects(evaluation, "fault")
    assert set(evaluation.findings["section"]) == {"absent"}


def test_the_verdict_does_not_clear_a_model_with_a_column_unchecked(small, own):
    assert small.evaluate(own[:500].drop(columns="day")).verdict == (
        "The test table cannot check day. The other columns show no gap that matters."
    )


def test_new_labels_absent_columns_and_broken_rules_are_noted(city, new_trips):
    trips = city[COLUMNS][:2000].query("mode != 'bike' | day != 'weekend'")
    model = mdcrbm.RBM(8, epochs=2, rules=[{"mode": "bike", "day": "weekend"}]).fit(trips)
    test = new_trips.replace({"shopping": "Jane Doe's party"}).assign(departure=None)
    test.loc[::3, "length"] = None
    evaluation = model.evaluate(test)
    assert {"new labels", "columns not checked", "broken rules"} <= subjects(evaluation, "note")
    assert "Jane" not in repr(evaluation) + repr(evaluation._results)


def test_a_share_that_few_households_are_behind_is_withheld(small, own):
    test = households(
        pd.concat([own[own["mode"] != "bike"][:200], own[own["mode"] == "bike"][:4]]), 5
    )
    shares = small.evaluate(test, group="hh").shares.query("column == 'mode'").set_index("value")
    assert np.isnan(shares["real"]["bike"])
    assert shares["real"]["car"] > 0


def test_roles_are_found_under_other_names_and_in_timestamps():
    def table(rows, seed):
        trips = simulated_city(rows, seed=seed)
        days = pd.to_timedelta(np.arange(rows) % 28, "D")
        start = datetime.datetime(2024, 3, 4) + days + pd.to_timedelta(trips["departure"], "h")
        return pd.DataFrame(
            {
                "how": trips["mode"],
                "PULocationID": trips["origin"],
                "DOLocationID": trips["destination"],
                "trpmiles": trips["length"].mask(trips["age"] > 60, -9),
                "began": start.dt.round("s"),
                "ended": (start + pd.to_timedelta(trips["duration"], "min")).dt.round("s"),
            }
        )

    test = table(2000, 1)
    schema = {"trpmiles": mdcrbm.Real(not_applicable=[-9])}
    evaluation = mdcrbm.RBM(16, epochs=5, schema=schema).fit(table(3000, 0)).evaluate(test)
    hours = evaluation.trips_by_hour.set_index(["column", "hour"])["real"]
    assert hours["ended", 17] == pytest.approx((test["ended"].dt.hour == 17).mean())
    shares = evaluation.shares.set_index(["column", "value"])["real"]
    assert shares["trpmiles", "code -9"] == pytest.approx((test["trpmiles"] == -9).mean())
    assert "began" not in subjects(
        evaluation, "fault"
    )  # samples lie in one week, and these in four
    assert len(evaluation.origin_by_destination) == 400
    assert evaluation.mean_distance["real"].min() > 0
    assert {"began", "ended"} <= set(evaluation.prediction["column"])


@pytest.mark.parametrize(
    ("convert", "kind"), [(pl.from_pandas, pl.DataFrame), (pa.table, pa.Table)]
)
def test_frames_come_back_in_kind_and_one_column_is_enough(convert, kind, city, new_trips):
    evaluation = mdcrbm.RBM().fit(city[["age"]][:500]).evaluate(convert(new_trips[["age"]]))
    for name in ("findings", "history", "scores", "tables", "shares", "detection", "empty_cells"):
        assert isinstance(getattr(evaluation, name), kind)
    assert len(evaluation.scores) == 1
    assert len(evaluation.prediction) == len(evaluation.origin_by_destination) == 0


def test_a_large_table_is_thinned_and_a_seed_repeats(small, own, monkeypatch):
    monkeypatch.setattr("mdcrbm._report.samples.MOST_ROWS", 1000)
    first, second, other = (small.evaluate(own, seed=seed) for seed in (1, 1, 2))
    assert first.prediction["rows"].max() == 1000
    assert first.tables.equals(second.tables)
    assert not first.tables.equals(other.tables)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[:0], {}, "has no rows"),
        (lambda t: t[:10], {}, "too few to judge"),
        (lambda t: t, {"group": "day"}, "groups of 'day'"),
        (lambda t: t.add_prefix("x"), {}, "none of the model's columns"),
        (lambda t: t, {"weight": "lenght"}, "Did you mean 'length'"),
        (lambda t: t.assign(w=-1), {"weight": "w"}, "negative or empty"),
        (lambda t: t.assign(length="far"), {}, "must hold numbers"),
        (lambda t: t, {"train": pd.DataFrame({"mode": ["car"]})}, "train: there is no column"),
    ],
)
def test_bad_input_is_explained(small, own, change, options, message):
    with pytest.raises(mdcrbm.InputError, match=message):
        small.evaluate(change(own), **options)
