"""`mdcrbm demo`: fit the simulated city, and show what the model can answer."""

import time
from typing import TYPE_CHECKING

from .._columns.zones import Zones
from .._frames.frame import NativeFrame
from .._rbm import RBM
from ..datasets import simulated_city, simulated_zones

if TYPE_CHECKING:
    from .._report.evaluation import Evaluation


def run(
    rows: int, *, threads: int | None, device: str | None, progress: bool | None
) -> "Evaluation":
    import pandas as pd

    trips = simulated_city(rows)
    print(f"A simulated city of {rows:,} trips (not survey data):\n")
    _show(trips.head(3))

    start = time.perf_counter()
    zones = Zones(simulated_zones(), size="jobs")
    model = RBM(zones=zones, threads=threads, device=device, progress=progress).fit(trips)
    fitted = time.perf_counter()
    synthetic = model.sample(rows, seed=1)
    print(
        f"Fitted {model.n_parameters:,} parameters in {fitted - start:.1f} s, and drew {rows:,} "
        f"synthetic trips in {time.perf_counter() - fitted:.2f} s.\n"
    )
    for link in model.links.values():
        print(f"Found that {link}.")
    print()
    for column in ("mode", "purpose"):
        tables = {"simulated city": trips, "synthetic": synthetic}
        shares = {name: t[column].value_counts(normalize=True) for name, t in tables.items()}
        _show((100 * pd.DataFrame(shares)).round(1).reset_index(names=f"{column}, %"))

    unseen = simulated_city(5, seed=1)
    print("{length, purpose, mode, departure} -> arrival, on five new trips:\n")
    known = unseen[["length", "purpose", "mode", "departure"]]
    predicted = model.predict(known, "arrival", quantiles=[0.1, 0.9]).round(2)
    _show(pd.concat([known, predicted, unseen["arrival"].rename("true arrival")], axis=1))

    print("{purpose, mode} -> {length, age, departure, arrival}, drawn for work trips by bike:\n")
    drawn = model.sample(5, given={"purpose": "work", "mode": "bike"}, seed=1)
    _show(drawn[["purpose", "mode", "length", "age", "departure", "arrival"]])

    test = simulated_city(rows // 3, seed=2)
    print(f"The model against {len(test):,} new trips:\n")
    return model.evaluate(test, train=trips)


def _show(table: NativeFrame) -> None:
    print(table.to_string(index=False), end="\n\n")
