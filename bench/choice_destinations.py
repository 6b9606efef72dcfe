"""Time destination choice among São Paulo's 374 zones, on all its trips and one core.

    python bench/choice_destinations.py

A zone's size is its weighted arrivals. Two zones have no centroid, and are put at the mean of the
other ends of their trips.
"""

import resource
import time
from collections.abc import Callable
from typing import Any

import pandas as pd

import mdcrbm
from tables import folder

TERMS = {
    "km": "km",
    "log_km": "log(km)",
    "log_km_walk": "log(km) * (mode == 'walk')",
    "log_km_school": "log(km) * (purpose == 'school')",
    "log_km_late": "log(km) * departure / 1440",
    "size": "log(1 + size)",
    "same_zone": "destination == origin",
}


def read() -> tuple[pd.DataFrame, mdcrbm.Zones]:
    diaries = folder() / "diaries"
    trips = pd.read_parquet(diaries / "saopaulo_1997_trips.parquet")
    zones = pd.read_parquet(diaries / "saopaulo_1997_zones.parquet").set_index("zone")
    zones = zones.reindex(pd.Index(sorted({*trips["origin"], *trips["destination"]}), name="zone"))
    other_ends = zones.reindex(trips["origin"]).groupby(trips["destination"].to_numpy()).mean()
    arrivals = trips.groupby("destination")["weight"].sum().reindex(zones.index, fill_value=0)
    zones = zones.fillna(other_ends).assign(arrivals=arrivals).reset_index()
    return trips, mdcrbm.Zones(zones, id="zone", lonlat=("longitude", "latitude"), size="arrivals")


def timed(name: str, work: Callable[[], Any]) -> Any:
    started = time.process_time()
    result = work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{name:18}{time.process_time() - started:6.1f} CPU seconds, {peak:5.0f} MB at most so far"
    )
    return result


def main() -> None:
    trips, zones = read()
    model = mdcrbm.ChoiceModel("destination", TERMS, zones=zones, origin="origin", threads=1)
    timed("fit", lambda: model.fit(trips, weight="weight", group="household"))
    drawn = timed("sample", lambda: model.sample(given=trips.drop(columns="destination"), seed=1))
    timed("scenario", lambda: model.scenario(trips, {"km": "km * 0.9"}))
    print(model.summary())
    for name, table in {"real": trips, "drawn": drawn}.items():
        km = pd.Series(
            zones.km(*(zones.positions(table[end]) for end in ("origin", "destination")))
        )
        walks = km[table["mode"] == "walk"]
        print(f"Mean km of {name} trips {km.mean():.2f}, and of their walks {walks.mean():.2f}")


if __name__ == "__main__":
    main()
