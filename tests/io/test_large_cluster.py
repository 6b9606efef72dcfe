"""On real worker processes, bound to the loopback interface."""

import os
import threading
import time

import pandas as pd
import pytest

from large import SMALL, content, parquet, score, shrink, with_gaps
from mdcrbm import RBM, DataWarning, InputError
from mdcrbm._cli.main import main
from mdcrbm._fit import rounds
from mdcrbm._io.opening import open_table, workers_for

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
dd = pytest.importorskip("dask.dataframe")

FEW = ["mode", "purpose", "age", "length"]
same = pd.testing.assert_frame_equal


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            **loopback,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    shrink(monkeypatch, batch_cells=40_000)


def kill_a_worker(client):
    psutil.Process(min(client.run(os.getpid).values())).kill()


def test_workers_give_the_rows_of_one_process(client, model, new_trips, tmp_path):
    model.save(tmp_path / "m.safetensors")
    command = f"sample {tmp_path}/m.safetensors -n 9001 --seed 1 -o {tmp_path}/trips/"
    assert main([*command.split(), "--scheduler", client.scheduler.address]) == 0
    same(pd.read_parquet(tmp_path / "trips"), model.sample(9001, seed=1))

    gappy = with_gaps(new_trips[:400], "mode").assign(trip=lambda t: t.index)
    partitioned = dd.from_pandas(gappy, 3)
    for name, key in [("a", None), ("b", "trip")]:
        filled = model.batches().impute(partitioned, key=key, seed=2)
        filled.save(f"{tmp_path}/{name}/")
        same(
            pd.read_parquet(tmp_path / name),
            model.impute(gappy, key=key, seed=2),
            check_dtype=False,
        )
        assert filled.counts["mode"] == gappy["mode"].isna().sum()
    gappy.to_csv(tmp_path / "a.csv", index=False)
    chances = model.batches(client=client).predict_proba(tmp_path / "a.csv", "mode")
    same(pd.concat(chances), model.predict_proba(gappy, "mode"))


def test_workers_compute_the_inputs_of_a_merge_once(client, tmp_path):
    log = tmp_path / "log"

    def partition(number):
        with log.open("a") as file:
            print(number, file=file)
        return pd.DataFrame({"person": range(number, 120, 3)})

    trips = dd.from_map(partition, range(3), meta={"person": "int64"})
    people = dd.from_pandas(pd.DataFrame({"person": range(120), "age": range(120)}), 3)
    with workers_for(None, client) as workers:
        source = open_table(trips.merge(people, on="person", broadcast=False), bool, workers)
        assert workers.gather(source).rows == workers.gather(source).rows == 120
    assert sorted(map(int, log.read_text().split())) == [0, 1, 2]


def test_errors_and_warnings_come_home(client, model, new_trips):
    with pytest.warns(DataWarning, match="far outside"):
        list(model.batches(client=client).predict(new_trips[:9].assign(age=10_000), "mode"))
    with pytest.raises(InputError, match="never saw the label 'ferry'"):
        list(model.batches(client=client).predict(new_trips[:9].assign(mode="ferry"), "age"))
    with pytest.raises(InputError, match=r"Dask frame.*batches"):
        model.impute(dd.from_pandas(new_trips, 2))


def test_partitions_sorted_by_mode_fit_as_in_one_process(client, city, new_trips, monkeypatch):
    monkeypatch.setattr(rounds, "SHARD_ROWS", 4096)
    trips = city[FEW].sort_values("mode", ignore_index=True)
    settings = {"hidden": 32, "epochs": 8, "batch_size": 128}
    alone, shared = RBM(**settings).fit(trips), RBM(**settings).fit(dd.from_pandas(trips, 6))
    assert content(alone) != content(shared)
    assert score(shared, new_trips[FEW]) == pytest.approx(score(alone, new_trips[FEW]), rel=0.005)
    wave = dd.from_pandas(trips[:3000].assign(mode="ferry"), 2)
    assert RBM(**SMALL).fit(trips[-1000:]).partial_fit(wave).total_weight == pytest.approx(4000)


def test_a_killed_worker_loses_and_repeats_no_row(client, model, city, tmp_path, monkeypatch):
    path = parquet(city[:9000][FEW], tmp_path / "a.parquet")
    unbroken = RBM(**SMALL).fit(path, client=client)
    play = rounds.RoundTraining._round

    def sabotaged(training, *arguments):
        if training.progress.rounds == 2:
            kill_a_worker(client)
        return play(training, *arguments)

    monkeypatch.setattr(rounds.RoundTraining, "_round", sabotaged)
    assert content(RBM(**SMALL).fit(path, client=client)) == content(unbroken)

    client.wait_for_workers(2)
    trips = model.batches(rows=2500, client=client).sample(100_000, seed=3)
    saving = threading.Thread(target=trips.save, args=[f"{tmp_path}/trips/"])
    saving.start()
    while saving.is_alive() and not list(tmp_path.glob(".trips*/part-*")):
        time.sleep(0.005)
    kill_a_worker(client)
    saving.join()
    same(pd.read_parquet(tmp_path / "trips"), model.sample(100_000, seed=3))
