"""The controls of PopulationSim's Oregon example, over the files in `calm/`."""

from pathlib import Path

import mdcrbm

BY_ZONE = {
    **{f"hh_size_{n}": f"size == {n}" for n in (1, 2, 3)},
    "hh_size_4_plus": "size >= 4",
    "hh_age_15_24": "age_of_head <= 24",
    "hh_age_25_54": "24 < age_of_head <= 54",
    "hh_age_55_64": "54 < age_of_head <= 64",
    "hh_age_65_plus": "age_of_head > 64",
    "hh_inc_15": "income <= 21297",
    "hh_inc_15_30": "21297 < income <= 42593",
    "hh_inc_30_60": "42593 < income <= 85185",
    "hh_inc_60_plus": "income > 85185",
}
STUDENTS = {
    "students_by_family_housing_type": "student_housing == 1",
    "students_by_nonfamily_housing_type": "student_housing == 2",
}
BY_TRACT = {
    **{f"hh_wrks_{n}": f"workers == {n}" for n in (0, 1, 2)},
    "hh_wrks_3_plus": "workers >= 3",
    **{f"hh_by_type_{t}": f"dwelling == {n}" for n, t in enumerate(["sf", "mf", "mh", "dup"], 1)},
}
OCCUPATIONS = {f"persons_occ_{n}": f"occupation == {n}" for n in range(1, 9)}


def fit(folder: Path) -> mdcrbm.PopulationModel:
    tables = folder / "households.parquet", folder / "persons.parquet"
    return mdcrbm.PopulationModel(threads=1).fit(*tables, person="member", weight="weight")


def controls(folder: Path) -> list[mdcrbm.Controls]:
    return [
        mdcrbm.Controls(
            folder / "zones.csv", by="zone", total="num_hh", households=BY_ZONE, persons=STUDENTS
        ),
        mdcrbm.Controls(folder / "tracts.csv", by="tract", households=BY_TRACT),
        mdcrbm.Controls(folder / "region.csv", persons=OCCUPATIONS),
    ]
