import json
import tempfile

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from large import SMALL, content, parquet, score, shrink, with_gaps
from mdcrbm import RBM, DataWarning, InputError
from mdcrbm._columns.schema import read_declarations
from mdcrbm._fit import checkpoint, passes, rounds
from mdcrbm._fit.settings import Settings
from mdcrbm._io import parts
from mdcrbm._io.opening import open_table
from mdcrbm._io.workers import Workers

FEW = ["mode", "purpose", "age", "length"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture
def trips(city):
    return city[:8000][FEW].copy()


def prepare(table, workers, weight=None, group=None):
    declared = read_declarations(None, True, [])
    preparation = passes.Preparation(declared, None, weight, group, 1, Settings(**SMALL))
    return preparation.run(open_table(table, preparation.is_used, workers), workers)


def test_the_model_does_not_depend_on_the_batches_or_the_container(city, tmp_path, monkeypatch):
    trips = with_gaps(city[:8000], "mode", "length").assign(
        w=np.arange(8000) % 7 / 3, hh=lambda t: t.index // 3
    )

    def fit(table):
        return RBM(**SMALL).fit(table, weight="w", group="hh")

    first = fit(parquet(trips, tmp_path / "a.parquet"))
    assert set(first.links) == {"arrival", "speed"}
    assert first.total_weight == pytest.approx(trips.w.sum())
    monkeypatch.setattr(parts, "BATCH_CELLS", 33_333)
    trips.to_csv(tmp_path / "a.csv", index=False)
    for table in (trips, tmp_path / "a.csv"):
        np.testing.assert_array_equal(fit(table)._fitted.model.weights, first._fitted.model.weights)


def test_a_sorted_table_is_learnt_as_well_in_rounds_as_in_memory(city, new_trips, monkeypatch):
    settings = {"hidden": 32, "epochs": 6}
    streamed = RBM(**settings).fit(city[FEW].sort_values("mode"))
    monkeypatch.setattr(passes, "HELD_ROWS", 10**6)
    held = RBM(**settings).fit(city[FEW].sort_values("mode"))
    assert score(streamed, new_trips[FEW]) == pytest.approx(score(held, new_trips[FEW]), rel=0.01)
    shares = streamed.sample(40_000, seed=0)["mode"].value_counts(normalize=True)
    assert (shares - city["mode"].value_counts(normalize=True)).abs().max() < 0.035


def test_weights_and_empty_cells_count_in_rounds():
    rows = np.arange(8000)
    trips = pd.DataFrame(
        {"mode": np.where(rows < 4000, "bus", "car"), "w": np.where(rows < 4000, 9, 1)}
    )
    trips["paid"] = pd.Series(np.where(rows < 4000, "yes", "no")).mask(rows % 2 == 0)
    drawn = RBM(16, epochs=10, links=False).fit(trips, weight="w").sample(10_000, seed=0)
    assert (drawn["mode"] == "bus").mean() == pytest.approx(0.9, abs=0.02)
    assert ((drawn["mode"] == "bus") == (drawn.paid == "yes")).mean() > 0.97


def test_nothing_that_first_appears_late_is_missed(trips, tmp_path):
    trips = trips.assign(day=np.where(trips.index % 2, "on", "off"), hh=trips.index // 2)
    trips["zone"] = (trips.index % 40).astype(str)
    trips["age"] = trips.age.astype(object)
    trips.loc[7999, ["mode", "day", "zone", "age"]] = "ferry", "holiday", "007", 30.5
    trips.loc[7970:7989, "length"] = 900 + np.arange(20)
    trips.loc[7990:7991, "length"] = 4859  # one household
    trips.to_csv(tmp_path / "a.csv", index=False)
    fitted = RBM(**SMALL).fit(tmp_path / "a.csv", group="hh")._fitted
    assert "ferry" in fitted["mode"].labels
    assert fitted["day"].labels == ["holiday", "off", "on"]
    assert {"7", "007"} <= set(fitted["zone"].labels)
    assert fitted["age"].storage.arrow == "double"
    assert 900 < fitted["length"].limits[1] < 920


def test_types_come_back_from_a_table_in_batches(tmp_path):
    rng, rows = np.random.default_rng(0), np.arange(4500)
    trips = pd.DataFrame(
        {
            "band": pd.cut(rng.random(4500), [0, 0.5, 0.9, 1], labels=["low", "mid", "high"]),
            "legs": pd.Series(rng.poisson(1, 4500), dtype="Int64").mask(rows < 4000),
            "paid": rows % 3 == 0,
            "note": pd.Series([None] * 4400 + ["a", 2] * 50, dtype=object),
            "start": pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(rows * 7, "min"),
            "km": rng.random(4500).astype("float32"),
        }
    )
    drawn = RBM(**SMALL).fit(trips).sample(50, seed=0)
    assert drawn.dtypes.to_dict() == trips.dtypes.to_dict()
    trips = trips.drop(columns="note").assign(route=[[1, 2]] * 4500)
    with pytest.warns(DataWarning, match="'route' holds values of type list"):
        drawn = RBM(**SMALL).fit(parquet(trips, tmp_path / "a.parquet")).sample(50, seed=0)
    assert drawn.band.dtype == trips.band.dtype


def test_rows_of_weight_zero_are_absent_even_if_they_fill_batches(trips, tmp_path):
    trips = trips.astype({"age": object}).assign(w=(trips.index >= 5500).astype(int))
    trips.loc[5499, ["mode", "age"]] = "ferry", "unknown"
    trips.to_csv(tmp_path / "a.csv", index=False)
    with Workers() as workers:
        data = prepare(tmp_path / "a.csv", workers, "w").data
    assert (data.rows, data.total_weight) == (2500, 2500)
    assert "ferry" not in data.variables[0].labels
    assert data.variables[2].storage.arrow == "int64"


def test_ids_are_left_out_and_too_many_labels_are_refused(city):
    trips = pd.concat([city[["mode"]]] * 2, ignore_index=True)
    trips["card"] = [f"c{row}" for row in trips.index]
    with Workers() as workers:
        assert "'card'" in prepare(trips, workers).data.left_out()
    with pytest.raises(InputError, match="'card' has too many labels"):
        RBM(schema={"card": "categorical"}).fit(trips)


def test_an_end_that_follows_its_start_is_linked_in_every_batch(city):
    trips = city[:8000][["mode", "departure", "arrival"]]
    with Workers() as workers:
        data = prepare(trips, workers).data
    assert data.variables[-1].name == "(time until arrival)"
    assert data.census.counts[-1].sum() == 8000


def test_every_row_is_in_one_shard_and_validation_keeps_groups_whole(trips):
    trips = trips.assign(hh=trips.index % 500, w=1 + trips.index % 500)
    with Workers() as workers:
        course = prepare(trips, workers, "w", "hh").course
        shards = list(course.shards.visit((at, np.copy) for at in range(course.plan.shards)))
    records = np.concatenate(shards)
    assert len(shards) > 4
    assert set(np.unique(records["weight"], return_counts=True)[1]) == {16}
    assert 0.05 < records["held"].mean() < 0.2
    assert set(records["weight"][records["held"]]) == set(course.held["weight"])
    assert set(records["weight"][~records["held"]]).isdisjoint(course.held["weight"])


def test_a_huge_table_is_not_stored_or_visited_whole():
    plan = rounds.plan_rounds(Settings(), 10**9, 10, 1)
    assert plan.stored < plan.shards / 100
    whole = rounds.plan_rounds(Settings(epochs=1), 10**9, 10, 8)
    assert whole.rounds * whole.lanes == whole.stored == whole.shards


def test_errors_name_the_row_of_the_whole_table(trips, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    trips["w"] = np.where(trips.index < 10, 0, 1)
    trips.loc[[6000, 7900], ["mode", "age"]] = "car", 12
    with pytest.raises(InputError, match=r"2 training row.*first being row 6,001"):
        RBM(rules=[{"mode": "car", "age": {"below": 16}}]).fit(trips, weight="w")
    trips.loc[7000, "w"] = -1
    with pytest.raises(InputError, match="is -1 on row 7,001"):
        RBM().fit(trips, weight="w")
    assert not list(tmp_path.iterdir())


def interrupt(monkeypatch, model, table, path, saves):
    """Stop a fit just after it has saved so many checkpoints. Returns whether it got that far."""
    save, left = checkpoint.Checkpoint.save, iter(range(1, saves))

    def saving(*arguments):
        save(*arguments)
        if next(left, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(checkpoint.Checkpoint, "save", saving)
        try:
            model.fit(table, checkpoint=path)
        except KeyboardInterrupt:
            return True
    return False


@pytest.mark.parametrize("rows", [1000, 4500], ids=["in memory", "in rounds"])
@pytest.mark.parametrize("classic", [False, True])
def test_a_fit_stopped_again_and_again_ends_as_an_unbroken_one(
    trips, tmp_path, monkeypatch, rows, classic
):
    trips, path = with_gaps(trips[:rows], "mode", "length"), tmp_path / "fit.checkpoint"
    settings = SMALL | {"epochs": 3 if rows > 4000 else 8}

    def make():
        return RBM.classic(**settings, method="pcd") if classic else RBM(**settings)

    model, stops = make(), 0
    while interrupt(monkeypatch, model, trips, path, saves=2 if rows < 4000 else 3):
        stops += 1
    assert stops > 2
    assert content(model) == content(make().fit(trips))
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_of_another_fit_is_refused_and_kept(trips, tmp_path, monkeypatch):
    path = tmp_path / "fit.checkpoint"
    assert interrupt(monkeypatch, RBM(**SMALL), trips, path, saves=1)
    saved = path.read_bytes()
    with np.load(path, allow_pickle=False) as arrays:
        assert json.loads(arrays["header"].tobytes())["progress"]["rounds"] == 1
    with pytest.raises(InputError, match="other settings"):
        RBM(**SMALL, seed=1).fit(trips, checkpoint=path)
    trips.loc[7998:, "purpose"] = "health", "health"
    with pytest.raises(InputError, match="other data"):
        RBM(**SMALL).fit(trips, checkpoint=path)
    assert path.read_bytes() == saved
    for foreign in (saved[:-40], b"mode,km\n"):
        path.write_bytes(foreign)
        with pytest.raises(InputError, match="not a whole checkpoint"):
            RBM(**SMALL).fit(trips, checkpoint=path)
        assert path.read_bytes() == foreign


def test_partial_fit_after_load_keeps_the_old_wave_and_adds_the_new(city, tmp_path):
    old = city[:3000][FEW].assign(legs=lambda t: t.index % 3, open=lambda t: t.index % 2 == 0)
    old.loc[0, "purpose"] = "ballooning"
    RBM(32, epochs=4).fit(old).save(tmp_path / "old.safetensors")
    new = old[1:1001].assign(mode="ferry", length=np.linspace(80, 90, 1000).round(2), legs=1.5)
    new.to_csv(tmp_path / "new.csv", index=False)
    model = mdcrbm.load(tmp_path / "old.safetensors").partial_fit(tmp_path / "new.csv")
    drawn = model.sample(20_000, seed=0)
    ferry = drawn["mode"] == "ferry"
    assert ferry.mean() == pytest.approx(0.25, abs=0.03)
    assert drawn.length[ferry].median() == pytest.approx(85, abs=2)
    assert drawn.length[drawn["mode"] == "walk"].median() < 0.6 * drawn.length[~ferry].median()
    assert "ballooning" in model._fitted["purpose"].labels
    assert drawn.dtypes.to_dict() == old.dtypes.to_dict() | {"legs": float}
    assert (model.total_weight, model._fitted.notes.rows) == (pytest.approx(4000), 4000)


def test_partial_fit_weighs_waves_and_names_what_does_not_fit(trips):
    model = RBM(**SMALL).partial_fit(trips[:1500].assign(w=100), weight="w")
    before, wave = content(model), trips[:500].assign(mode="ferry")
    with pytest.raises(InputError, match="Only one of the waves has weights"):
        model.partial_fit(wave)
    with pytest.raises(InputError, match="'age' must hold numbers"):
        model.partial_fit(wave.assign(age="old"), share=0.5)
    assert content(model) == before
    with pytest.warns(DataWarning) as told:
        model.partial_fit(wave.rename(columns={"age": "years"}), share=0.8)
    assert ["'years'" in str(told[0].message), "'age'" in str(told[1].message)] == [True, True]
    assert (model.sample(5000, seed=0)["mode"] == "ferry").mean() == pytest.approx(0.8, abs=0.04)
