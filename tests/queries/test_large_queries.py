import subprocess
import sys
import time

import pandas as pd
import polars as pl
import pytest

import mdcrbm
from large import parquet, shrink, with_gaps
from mdcrbm import DataWarning, InputError
from mdcrbm._cli.main import main

same = pd.testing.assert_frame_equal


@pytest.fixture
def gappy(new_trips):
    return with_gaps(new_trips[:300], "mode", "purpose").assign(trip=lambda t: 5000 - t.index)


@pytest.mark.parametrize("options", [{"weight": "trips"}, {"given": {"mode": "bike"}}])
def test_batches_of_a_sample_are_the_rows_of_one_call(model, options):
    batches = list(model.batches(rows=70).sample(300, seed=1, **options))
    assert [len(batch) for batch in batches] == [70, 70, 70, 70, 20]
    same(pd.concat(batches), model.sample(300, seed=1, **options))


def test_a_result_without_a_seed_repeats_and_an_empty_one_has_columns(model):
    trips = model.batches(rows=8).sample(20)
    same(pd.concat(trips), pd.concat(trips))
    same(pd.concat(model.batches().sample(0)), model.sample(0))


@pytest.mark.parametrize("key", [None, "trip"])
def test_draws_by_row_do_not_depend_on_the_batches(model, gappy, key):
    batches, options = model.batches(rows=70), {"key": key, "seed": 2}
    filled = batches.impute(gappy, draws=2, **options)
    whole, counts = model.impute(gappy, draws=2, return_counts=True, **options)
    same(pd.concat(filled), whole)
    assert filled.counts == counts
    given = pl.from_pandas(gappy[["trip", "purpose", "length"]])
    assert pl.concat(batches.sample(given=given, **options)).equals(
        model.sample(given=given, **options)
    )


def test_predictions_do_not_depend_on_the_batches(model, gappy, tmp_path):
    batches, path = model.batches(rows=70), parquet(gappy, tmp_path / "a.parquet")
    same(pd.concat(batches.predict_proba(path, "mode")), model.predict_proba(path, "mode"))
    same(pd.concat(batches.transform(gappy)), model.transform(gappy))
    whole = pd.concat([gappy.trip, model.predict(gappy, "age", quantiles=0.5)], axis=1)
    same(pd.concat(batches.predict(gappy, "age", quantiles=0.5, keep="trip")), whole)


@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_a_type_that_a_late_batch_needs_holds_for_all(model, gappy, tmp_path, source):
    trips = gappy[["mode", "age", "length"]].astype({"age": float})
    trips["length"] = trips.length.round().astype("Int64")
    trips.loc[299] = "ferry", 30.5, None
    trips.loc[:80, "mode"] = None
    path = tmp_path / f"a.{source}"
    if source == "csv":
        path.write_text(trips.to_csv(index=False).replace(".0,", ","))
    else:
        parquet(trips, path)
    options = {"seed": 0, "unseen": "missing"}
    model.batches(rows=70).impute(path, **options).save(tmp_path / "b.parquet")
    same(pd.read_parquet(tmp_path / "b.parquet"), model.impute(path, **options))


def test_errors_and_warnings_speak_of_the_whole_table(model, gappy, tmp_path):
    batches, output = model.batches(rows=70), tmp_path / "out.csv"
    output.write_text("earlier")
    with pytest.raises(InputError, match="'trip' has the value 5000 on several rows"):
        batches.impute(gappy.replace({"trip": {4701: 5000}}), key="trip").save(output)
    broken = gappy.copy()
    broken.loc[250, "speed"] += 20
    with pytest.raises(InputError, match="Row 251 contradicts"):
        batches.predict(broken, "mode").save(output)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    gappy.loc[[100, 250], "age"] = 10_000
    with pytest.warns(DataWarning, match="Rows 71 to 140: Column 'age'") as told:
        list(batches.predict(gappy, "mode"))
    assert len(told) == 1


def test_a_folder_of_parts_is_new_and_reads_back(model, tmp_path):
    model.batches(rows=70).sample(200, seed=1).save(f"{tmp_path}/trips/")
    assert len(list((tmp_path / "trips").iterdir())) == 3
    same(model.impute(tmp_path / "trips"), model.sample(200, seed=1))
    with pytest.raises(InputError, match="not an empty folder"):
        model.batches().sample(5).save(tmp_path / "trips")


def test_the_command_streams_and_updates(model, gappy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.safetensors")
    gappy.to_csv("a.csv", index=False)
    command = "impute m.safetensors a.csv --seed 1 -o"
    assert main([*command.split(), "whole.csv"]) == 0
    shrink(monkeypatch, batch_cells=1000)
    assert main([*command.split(), "batched.csv"]) == 0
    assert (tmp_path / "batched.csv").read_text() == (tmp_path / "whole.csv").read_text()

    shrink(monkeypatch)
    assert (
        main(
            ["fit", "a.csv", "-o", "s.safetensors", "--columns", "mode,age", "--epochs", "1", "-q"]
        )
        == 0
    )
    assert (
        main(["update", "s.safetensors", "a.csv", "-o", "t.safetensors", "--checkpoint", "c", "-q"])
        == 0
    )
    assert mdcrbm.load("t.safetensors").total_weight == pytest.approx(600)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")
def test_a_full_disk_or_a_kill_leaves_earlier_files_intact(model, tmp_path):
    import resource

    model.save(path := tmp_path / "m.safetensors")
    model.batches().sample(10, seed=0).save(output := tmp_path / "out.parquet")
    before = {each: each.read_bytes() for each in (path, output)}
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, usual[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            model.save(path)
        with pytest.raises(OSError, match="too large"):
            model.batches(rows=500).sample(20_000).save(output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before

    command = [sys.executable, "-m", "mdcrbm", "sample", path, "-n", "1000000000", "-o", output]
    for stop in ("terminate", "kill"):
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while not list(tmp_path.glob(".*")) and process.poll() is None:
                time.sleep(0.01)
            getattr(process, stop)()
        assert {each: each.read_bytes() for each in before} == before
        assert len(list(tmp_path.glob(".*"))) == (stop == "kill")
