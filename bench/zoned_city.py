"""A city of any number of zones, whose trips follow a known gravity model."""

import numpy as np
import pandas as pd

DECAY = {"walk": 1.5, "car": 0.2}  # of a destination's pull, per km
WALKING = 0.35
ZONE_KM = 1.2
ROWS_AT_ONCE = 500


def city(zones: int, trips: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of zones, which no seed changes, and the trips."""
    rng = np.random.default_rng(zones)
    points = rng.uniform(0, ZONE_KM * np.sqrt(zones), (zones, 2))
    jobs = np.rint(rng.lognormal(6, 0.5, zones))
    table = pd.DataFrame({"zone": np.arange(zones) + 1, "jobs": jobs})
    table[["x", "y"]] = 1000 * points

    rng = np.random.default_rng(seed)
    mode = np.where(rng.random(trips) < WALKING, "walk", "car")
    origin, destination = rng.choice(zones, trips, p=jobs / jobs.sum()), np.zeros(trips, int)
    for rows in np.array_split(np.arange(trips), 1 + trips // ROWS_AT_ONCE):
        apart = np.hypot(*(points[origin[rows], None] - points).transpose(2, 0, 1))
        pull = (jobs * np.exp(-np.vectorize(DECAY.get)(mode[rows])[:, None] * apart)).cumsum(axis=1)
        destination[rows] = (pull < rng.random((len(rows), 1)) * pull[:, -1:]).sum(axis=1)
    offset = points[origin] - points[destination] + rng.normal(0, ZONE_KM / 5, (trips, 2))
    km = np.round(np.hypot(*offset.T) + 0.05, 2)
    columns = {"mode": mode, "origin": origin + 1, "destination": destination + 1, "km": km}
    return table, pd.DataFrame(columns)
