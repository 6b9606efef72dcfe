"""Synthesize a simulated city, and write it in the columns of ActivitySim's prototype_mtc model.

ActivitySim draws days itself, so it takes only the households and the persons. The names on the
right of each assignment are this survey's: put your own there.
"""

import numpy as np
import pandas as pd

import mdcrbm
from mdcrbm.datasets import simulated_survey, simulated_zones

DOLLARS = {"low": 20_000, "middle": 55_000, "high": 120_000}


def convert(
    population: mdcrbm.Population, zones: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    homes, people = population.households, population.persons
    households = pd.DataFrame(
        {
            "household_id": homes["household"],
            "home_zone_id": pd.Index(zones["zone"]).get_indexer(homes["zone"]) + 1,
            "income": homes["income"].astype(str).map(DOLLARS),
            "hhsize": homes["size"],
            "HHT": np.where(homes["size"] > 1, 1, 4),  # a couple's family, or a man alone
            "auto_ownership": homes["cars"],
            "num_workers": homes["workers"],
        }
    )
    age, works, pupil = people["age"], people["worker"] == "yes", people["school_zone"].notna()
    persons = pd.DataFrame(
        {
            "person_id": np.arange(len(people)) + 1,
            "household_id": people["household"],
            "PNUM": people.groupby("household").cumcount() + 1,
            "age": age,
            "sex": 1,  # which this survey does not ask
            # Full time, under 16, or not employed.
            "pemploy": np.select([works, age < 16], [1, 4], 3),
            # At school, or no student.
            "pstudent": np.where(pupil, 1, 3),
            # Full-time worker, preschool, pupil, pupil of driving age, retired, or other adult.
            "ptype": np.select([works, age < 6, age < 16, pupil, age >= 65], [1, 8, 7, 6, 5], 4),
        }
    )
    return households.set_index("household_id"), persons.set_index("person_id")


if __name__ == "__main__":
    zones = simulated_zones()
    model = mdcrbm.PopulationModel().fit(*simulated_survey(3000)[:2], person="person")
    counts = zones.assign(households=400, carless=100)
    controls = mdcrbm.Controls(
        counts, by="zone", total="households", households={"carless": "cars == 0"}
    )
    households, persons = convert(model.synthesize(controls, seed=1), zones)
    households.to_csv("households.csv")
    persons.to_csv("persons.csv")
    print(f"Wrote {len(households):,} households and {len(persons):,} persons.")
