"""Compare one-thread Dask workers on this machine with one process, on the simulated city."""

import argparse
import os
import pickle
import signal
import threading
import time
from pathlib import Path

import pyarrow.parquet
from distributed import Client, LocalCluster

import mdcrbm
from large_inputs import city_file, workplace
from mdcrbm._fit import rounds


def start(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )


def fit(title: str, path: Path, client: Client | None) -> mdcrbm.RBM:
    begun = time.perf_counter()
    model = mdcrbm.RBM(threads=1, progress=False).fit(path, client=client)
    seconds = time.perf_counter() - begun
    test = mdcrbm.datasets.simulated_city(50_000, seed=0)
    score = model.log_likelihood(test, method="pseudo")["log_likelihood"].mean()
    print(f"fit, {title}: {seconds:.1f} s, held-out score {score:.4f}", flush=True)
    return model


def report_traffic() -> None:
    """Print the sizes of the first round's task and of its result, as they are pickled."""
    play = rounds.RoundTraining._round

    def measured(training: rounds.RoundTraining, *arguments: object) -> object:
        if training.progress.rounds == 0 and training.course.shards.remote:
            state, lane = (len(pickle.dumps(each)) for each in (training._state(), training.lane))
            print(f"a round sends a worker {state + lane:,} bytes, and gets back {state:,}")
        return play(training, *arguments)

    rounds.RoundTraining._round = measured


def sample(title: str, model: mdcrbm.RBM, rows: int, folder: Path, client: Client) -> float:
    before = client.run(time.process_time)
    begun = time.perf_counter()
    model.batches(client=client).sample(rows, seed=1).save(f"{folder}/")
    seconds = time.perf_counter() - begun
    busy = [f"{cpu - before.get(at, 0):.1f}" for at, cpu in client.run(time.process_time).items()]
    print(f"sample, {title}: {seconds:.1f} s; CPU s by worker: {', '.join(busy)}", flush=True)
    return seconds


def kill_when_busy(pid: int, outputs: Path) -> None:
    while not list(outputs.glob(".killed*/part-*")):
        time.sleep(0.01)
    os.kill(pid, signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--folder", type=Path, help="keep the inputs here, and use them again")
    arguments = parser.parse_args()
    rows, workers = arguments.rows, arguments.workers
    report_traffic()
    with workplace(arguments.folder) as (inputs, outputs):
        tables = {"": city_file(inputs, rows), ", by mode": city_file(inputs, rows, by_mode=True)}
        model = fit("one process", tables[""], None)
        with start(1) as cluster, Client(cluster) as client:
            list(model.batches(client=client).sample(1000))  # imports, which are not timed
            one = sample("1 worker", model, rows, outputs / "one", client)
        with start(workers) as cluster, Client(cluster) as client:
            list(model.batches(client=client).sample(1000))
            several = sample(f"{workers} workers", model, rows, outputs / "several", client)
            print(f"speed-up: {one / several:.2f}")
            for order, path in tables.items():
                fit(f"{workers} workers{order}", path, client)
            victim = min(client.run(os.getpid).values())
            threading.Thread(target=kill_when_busy, args=(victim, outputs), daemon=True).start()
            sample("with a worker killed", model, rows, outputs / "killed", client)
        model.batches().sample(rows, seed=1).save(outputs / "alone.parquet")
        alone = pyarrow.parquet.read_table(outputs / "alone.parquet")
        for name in ("one", "several", "killed"):
            same = pyarrow.parquet.read_table(outputs / name).equals(alone)
            print(f"{name}: {'the same rows as' if same else 'OTHER ROWS THAN'} one process")


if __name__ == "__main__":
    main()
