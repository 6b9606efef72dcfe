"""Synthesis against control totals, on one thread and in CPU time but for `scale`.

python bench/synthesis.py calm [--peer PROGRAM]  the Oregon example, beside `populationsim`
python bench/synthesis.py saopaulo               columns that no control names
python bench/synthesis.py scale --persons 1e7    the whole command, its time and its memory
"""

import argparse
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import calm
import calm_populationsim
import mdcrbm

DATA = Path(os.environ["MDCRBM_DATA"])
SAO_PAULO = [
    DATA / "diaries" / f"saopaulo_1997_{name}.parquet"
    for name in ("households", "persons", "trips", "zones")
]
HOUSEHOLDS = {f"size_{n}": f"size == {n}" for n in range(1, 6)} | {"carless": "cars == 0"}
PERSONS = {"children": "age < 15", "old": "age >= 60", "men": "sex == 'male'"}


def oregon(arguments: argparse.Namespace) -> None:
    start = time.process_time()
    model = calm.fit(DATA / "calm")
    print(f"fit: {time.process_time() - start:.1f} s")
    for seed in (1, 2, 3):
        start = time.process_time()
        misses = model.synthesize(calm.controls(DATA / "calm"), seed=seed).residuals["miss"]
        print(f"synthesize: {time.process_time() - start:.1f} s, misses {misses.abs().sum():.0f}")
    if arguments.peer:
        seconds, total = calm_populationsim.run(arguments.peer, DATA / "calm")
        print(f"PopulationSim: {seconds:.1f} s, misses {total:.0f}")


def marks(households: pd.DataFrame, persons: pd.DataFrame) -> pd.DataFrame:
    """What each household adds to each control."""
    own = {name: households.eval(text).to_numpy() for name, text in HOUSEHOLDS.items()}
    members = pd.DataFrame({name: persons.eval(text) for name, text in PERSONS.items()})
    members = (
        members.groupby(persons["household"]).sum().reindex(households["household"], fill_value=0)
    )
    return members.assign(all=1, **own).astype(float).set_axis(households.index)


def reweighted(households: pd.DataFrame, persons: pd.DataFrame, targets: pd.DataFrame) -> pd.Series:
    """Each municipality's own households, raked to its controls, without rounding to whole ones."""
    amounts, weights = marks(households, persons), households["weight"].copy()
    for area, wanted in targets.iterrows():
        own = households["municipality"] == area
        counts, weight = amounts.loc[own, wanted.index].to_numpy(), weights[own].to_numpy().copy()
        weight *= wanted["all"] / max(weight.sum(), 1e-9)
        for _, column in itertools.product(range(300), range(len(wanted))):
            if (has := weight @ counts[:, column]) > 0:
                power = counts[:, column] / counts[:, column].max()
                weight *= (max(wanted.iloc[column], 1e-3) / has) ** power
        weights[own] = weight
    return weights


def two_way_distance(one: pd.DataFrame, other: pd.DataFrame, names: list[str]) -> np.ndarray:
    """The mean total variation over pairs of columns, within municipalities and overall."""
    distances = []
    for pair in itertools.combinations(names, 2):
        shares = (
            t.groupby(["municipality", *pair])["count"].sum() / t["count"].sum()
            for t in (one, other)
        )
        gap = next(shares).sub(next(shares), fill_value=0)
        distances.append([gap.abs().sum() / 2, gap.groupby(list(pair)).sum().abs().sum() / 2])
    return np.mean(distances, axis=0)


def sao_paulo(arguments: argparse.Namespace) -> None:
    """Half of the households, drawn by their weights, stand in for the census."""
    households, persons = map(pd.read_parquet, SAO_PAULO[:2])
    households = households.sample(frac=1, random_state=0)
    half = len(households) // 2
    survey, held = households[:half][: arguments.households], households[half:]
    members = persons[persons["household"].isin(survey["household"])]
    held = held[held["municipality"].isin(survey["municipality"])]
    scale = held["weight"] / held["weight"].mean() * 5
    targets = marks(held, persons).mul(scale, axis=0).groupby(held["municipality"]).sum().round()
    controls = mdcrbm.Controls(
        targets.reset_index(),
        by="municipality",
        total="all",
        households=HOUSEHOLDS,
        persons=PERSONS,
    )
    model = mdcrbm.PopulationModel(zones=mdcrbm.Zones(SAO_PAULO[3]), threads=1)
    population = model.fit(survey, members, person="person", weight="weight").synthesize(
        controls, seed=1
    )
    print(f"{len(survey):,} households; misses {population.residuals['miss'].abs().sum():.0f}")

    def banded(table: pd.DataFrame, real: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        edges = real["income"].quantile([0.2, 0.4, 0.6, 0.8]).unique()
        table = table.assign(income=np.searchsorted(edges, table["income"]))
        return table[["municipality", *names]].astype(str).fillna("").assign(count=table["count"])

    def tables(homes: pd.DataFrame, people: pd.DataFrame, count: object) -> list[pd.DataFrame]:
        homes = homes.assign(count=count)
        people = people.merge(homes[["household", "municipality", "count"]])
        return [
            banded(*each) for each in zip((homes, people), (households, persons), free, strict=True)
        ]

    free = [
        ["income", "income_reported", "tenure", "dwelling", "families_in_dwelling"],
        ["relation", "activity", "student", "education", "income"],
    ]
    truth = tables(held, persons, scale)
    rivals = {
        "mdcrbm": tables(population.households, population.persons, 1),
        "reweighted": tables(survey, members, reweighted(survey, members, targets)),
    }
    for name, own in rivals.items():
        for kind, *both in zip(("households", "persons"), own, truth, free, strict=True):
            within, overall = two_way_distance(*both)
            print(f"{name}, {kind}: {within:.4f} within municipalities, {overall:.4f} overall")


def scale(arguments: argparse.Namespace) -> None:
    """São Paulo's own weighted counts by zone, scaled to this many persons."""
    households, persons = map(pd.read_parquet, SAO_PAULO[:2])
    weights = households["weight"] * arguments.persons / (households["weight"] @ households["size"])
    counts = marks(households, persons).mul(weights, axis=0).groupby(households["zone"]).sum()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        counts.round().to_csv(folder / "counts.csv")
        lines = ["[[controls]]", 'table = "counts.csv"', 'by = "zone"', 'total = "all"']
        for table, formulas in (("households", HOUSEHOLDS), ("persons", PERSONS)):
            lines += [f'{table}.{key} = "{text}"' for key, text in formulas.items()]
        (folder / "controls.toml").write_text("\n".join(lines))
        options = "--person person --order trip --weight weight --controls controls.toml"
        options += f" --threads {arguments.threads} --format parquet -o out"
        command = [sys.executable, "-m", "mdcrbm", "population", "synthesize", *SAO_PAULO[:3]]
        start = time.perf_counter()
        subprocess.run(
            [*command, "--zones", SAO_PAULO[3], *options.split()], cwd=folder, check=True
        )
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{time.perf_counter() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, "
        f"{used.ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    tasks = {"calm": oregon, "saopaulo": sao_paulo, "scale": scale}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--peer")
    parser.add_argument("--households", type=int, help="of the survey, in saopaulo; default: half")
    parser.add_argument("--persons", type=float, default=1e6)
    parser.add_argument("--threads", type=int, default=2)
    parsed = parser.parse_args()
    tasks[parsed.task](parsed)
