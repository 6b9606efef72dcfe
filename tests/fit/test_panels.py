"""Few people with many trips each, and tables too small to validate on."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm


def panel(people, trips, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "person": np.arange(people),
            "age": rng.integers(18, 80, people),
            "income": rng.lognormal(10, 0.5, people).round(-2),
            "height": rng.normal(170, 9, people).round(),
            "job": rng.choice(list("abcdefgh"), people),
            "district": rng.choice(list("ABCDEFGHIJKL"), people),
        }
    )
    table["has_car"] = rng.random(people) < np.where(table["income"] > 22_000, 0.8, 0.2)
    table = table.loc[np.arange(people).repeat(trips)]
    walks = rng.random(len(table)) < 0.3
    return table.assign(
        mode=np.where(walks, "walk", "car"), km=rng.lognormal(np.where(walks, 0, 2), 0.5).round(2)
    )


def walk_ratio(trips):
    km = trips.groupby("mode")["km"].median()
    return km["walk"] / km["car"]


def test_a_panel_learns_the_trips_and_not_the_people():
    table = panel(500, 60)
    drawn = mdcrbm.RBM().fit(table, group="person").sample(20_000, seed=0)
    assert walk_ratio(drawn) == pytest.approx(np.exp(-2), rel=0.1)
    owners = drawn["has_car"].groupby(drawn["income"] > 22_000).mean()
    assert owners[True] - owners[False] > 0.35

    def matches(trips):
        traits = ["age", "job", "district"]
        return len(trips.merge(table[traits].drop_duplicates())) / len(trips)

    # The traits are independent, so other people match these by chance alone.
    assert matches(drawn) < 1.5 * matches(panel(20_000, 1, seed=1))


@pytest.mark.parametrize("seed", range(3))
def test_fifty_rows_teach_what_they_can(seed):
    table = panel(50, 1, seed)[["mode", "km"]]
    fitted, unstopped = (
        mdcrbm.RBM(validation=share).fit(table).sample(5000, seed=0) for share in (0.1, 0)
    )
    assert walk_ratio(fitted) < 1.3 * walk_ratio(unstopped) < 0.6
