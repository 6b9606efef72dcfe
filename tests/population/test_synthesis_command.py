import gzip
import runpy
from pathlib import Path

import pandas as pd
import pytest

import mdcrbm
from mdcrbm._cli.main import main
from mdcrbm._population import candidates
from mdcrbm.datasets import simulated_zones

ORDER = """
[[controls]]
table = "counts.csv"
by = "zone"
total = "all"
households = { alone = "size == 1" }

[matsim]
modes = { "car driver" = "car" }

[sumo.modes]
"car driver" = "car"
"car passenger" = "car"
transit = "public"
"""


@pytest.fixture
def run(small, tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "FEWEST", 300)
    monkeypatch.setattr(candidates, "BLOCK", 100)
    files = [tmp_path / f"{name}.csv" for name in ("households", "persons", "trips", "zones")]
    for table, path in zip((*small, simulated_zones()), files, strict=True):
        table.to_csv(path, index=False)
    counts = simulated_zones()[:3].assign(all=[150, 0, 90], alone=[30, 0, 45])
    counts.to_csv(tmp_path / "counts.csv", index=False)

    def run(output, *options, order=ORDER):
        (tmp_path / "controls.toml").write_text(order)
        keys = ["--person", "person", "--order", "trip", "--controls", tmp_path / "controls.toml"]
        paths = [*files[:3], "--zones", files[3], "-o", tmp_path / output]
        return main(list(map(str, ["population", "synthesize", *paths, *keys, *options])))

    return run


def test_the_command_writes_what_python_does(run, tmp_path, capsys):
    assert run("out", "--format", "parquet") == 0
    assert "Wrote 240 households" in capsys.readouterr().out
    out = tmp_path / "out"
    assert "6 of 6 totals are met exactly" in (out / "controls.html").read_text("utf-8")
    controls = mdcrbm.Controls(
        tmp_path / "counts.csv", by="zone", total="all", households={"alone": "size == 1"}
    )
    population = mdcrbm.load(out / "model.safetensors").synthesize(controls, seed=0)
    for name in ("households", "persons", "trips", "residuals"):
        written = pd.read_parquet(out / f"{name}.parquet")
        pd.testing.assert_frame_equal(written.astype(str), getattr(population, name).astype(str))
    zones = mdcrbm.Zones(tmp_path / "zones.csv")
    population.to_matsim(tmp_path / "plans.xml", zones=zones, modes={"car driver": "car"})
    plans = gzip.decompress((out / "plans.xml.gz").read_bytes())
    assert plans == (tmp_path / "plans.xml").read_bytes()
    routes = gzip.decompress((out / "persons.rou.xml.gz").read_bytes())
    assert routes.count(b"<personTrip") == len(population.trips)


@pytest.mark.slow
def test_two_workers_write_the_same_bytes(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(
        n_workers=2, processes=False, protocol="tcp", **options
    ) as cluster:
        assert run("there", "-q", "--scheduler", cluster.scheduler_address) == 0
        assert all(worker.state.executed_count for worker in cluster.workers.values())
    assert run("here", "-q") == 0
    here, there = (
        {p.name: p.read_bytes() for p in (tmp_path / n).iterdir()} for n in ("here", "there")
    )
    assert len(here) == 8
    assert here == there


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[controls]]", "[controls]", "needs a section [[controls]]"),
        ("[matsim]", "[matsin]", "Did you mean 'matsim'"),
        ("households =", "household =", "Did you mean 'households'"),
        ('table = "counts.csv"', "", "needs table"),
        ("by =", "by", "not valid TOML"),
        ("size == 1", "sise == 1", "Did you mean 'size'"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(run, tmp_path, capsys, old, new, message):
    assert run("out", order=ORDER.replace(old, new)) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("*out*"))


def test_the_example_gives_activitysim_its_columns(model):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "activitysim_inputs.py"))
    population = model.sample(200, seed=1)
    households, persons = example["convert"](population, simulated_zones())
    assert (persons.groupby("household_id").PNUM.max() == households.hhsize).all()
    workers = (persons.pemploy == 1).groupby(persons.household_id).sum()
    assert (workers == households.num_workers).all()
    assert persons.ptype.isin(range(1, 9)).all()
    assert households.home_zone_id.between(1, len(simulated_zones())).all()
