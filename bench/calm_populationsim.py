"""PopulationSim on the Oregon example, with the settings and importances of its own example."""

import json
import resource
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

import calm

LEVELS = [
    ("TAZ", "households", {"num_hh": "size > 0"} | calm.BY_ZONE),
    ("TAZ", "persons", calm.STUDENTS),
    ("TRACT", "households", calm.BY_TRACT),
    ("REGION", "persons", calm.OCCUPATIONS),
]
STEPS = """
input_pre_processor setup_data_structures initial_seed_balancing meta_control_factoring
final_seed_balancing integerize_final_seed_weights sub_balancing.geography=TRACT
sub_balancing.geography=TAZ expand_households write_tables
"""
SETTINGS = {
    "INTEGERIZE_WITH_BACKSTOPPED_CONTROLS": True,
    "SUB_BALANCE_WITH_FLOAT_SEED_WEIGHTS": False,
    "GROUP_BY_INCIDENCE_SIGNATURE": True,
    "USE_SIMUL_INTEGERIZER": True,
    "USE_CVXPY": False,
    "max_expansion_factor": 30,
    "geographies": ["REGION", "PUMA", "TRACT", "TAZ"],
    "seed_geography": "PUMA",
    "household_weight_col": "weight",
    "household_id_col": "hh_id",
    "total_hh_control": "num_hh",
    "output_tables": {"action": "include", "tables": ["expanded_household_ids"]},
    "models": STEPS.split(),
}


def importance(name: str, level: str) -> int:
    if level != "TAZ":
        return 1000
    return 10**9 if name == "num_hh" else 5000 if name.startswith("hh_size") else 500


def read(data: Path) -> dict[str, pd.DataFrame]:
    names = {"household": "hh_id", "zone": "TAZ", "tract": "TRACT"}
    tables = {
        name: pd.read_parquet(data / f"{name}.parquet").assign(PUMA=1)
        for name in ("households", "persons")
    }
    for level, name in (("TAZ", "zones"), ("TRACT", "tracts"), ("REGION", "region")):
        tables[f"{level}_control_data"] = pd.read_csv(data / f"{name}.csv").assign(REGION=1, PUMA=1)
    tables = {name: table.rename(columns=names) for name, table in tables.items()}
    return tables | {"geo_cross_walk": tables["TAZ_control_data"][SETTINGS["geographies"]]}


def run(program: str, data: Path) -> tuple[float, float]:
    """Its CPU seconds, and the sum of its misses."""
    tables = read(data)
    inputs = [{"tablename": name, "filename": f"{name}.csv"} for name in tables]
    inputs[0]["index_col"] = "hh_id"
    controls = pd.DataFrame(
        [
            (name, level, table, importance(name, level), name, f"{table}.eval({formula!r})")
            for level, table, formulas in LEVELS
            for name, formula in formulas.items()
        ],
        columns=["target", "geography", "seed_table", "importance", "control_field", "expression"],
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for table, frame in (tables | {"controls": controls}).items():
            frame.to_csv(folder / f"{table}.csv", index=False)
        (folder / "settings.yaml").write_text(json.dumps(SETTINGS | {"input_table_list": inputs}))
        (folder / "out").mkdir()
        subprocess.run([program, "-c", ".", "-d", ".", "-o", "out"], cwd=folder, check=True)
        chosen = pd.read_csv(next((folder / "out").glob("*expanded_household_ids.csv")))
    misses = 0.0
    for level, table, formulas in LEVELS:
        rows = chosen[["hh_id", "TAZ", "TRACT"]].assign(REGION=1).merge(tables[table], on="hh_id")
        targets = tables[f"{level}_control_data"].set_index(level)
        for name, formula in formulas.items():
            reached = rows.eval(formula).groupby(rows[level]).sum()
            misses += reached.sub(targets[name], fill_value=0).abs().sum()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime, misses
