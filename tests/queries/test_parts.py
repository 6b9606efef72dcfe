"""A long query on a linked model is cut into parts, which threads take whole."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm

ROWS = 30_000


@pytest.fixture(scope="module")
def trips():
    rng = np.random.default_rng(0)
    zone = rng.integers(0, 40, ROWS)
    wait, ride = rng.gamma(3, [[3], [9]], (2, ROWS)).astype(int)
    return pd.DataFrame(
        {
            "mode": np.where(rng.random(ROWS) < zone / 40, "bus", "rail"),
            "zone": [f"z{i}" for i in zone],
            "district": [f"d{i // 8}" for i in zone],
            "wait": wait,
            "ride": ride,
            "total": wait + ride,
        }
    )


@pytest.fixture(scope="module")
def model(trips):
    return mdcrbm.RBM(8, epochs=2).fit(trips[:3000])


def test_answers_do_not_depend_on_the_parts(model, trips):
    answers = []
    for model.threads in (1, 3):
        answers.append(
            [
                model.sample(ROWS, seed=1),
                model.sample(given=trips[["district", "wait"]], seed=1),
                model.predict_proba(trips[["district", "ride"]], "mode"),
            ]
        )
    for one, other in zip(*answers, strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)
    assert answers[0][0].eval("total == wait + ride").all()


@pytest.mark.parametrize("threads", [1, 3])
def test_the_first_contradiction_is_named(model, trips, threads):
    given = trips.drop(columns="mode")
    given.loc[[14_999, *range(15_010, ROWS, 100)], "total"] += 9
    model.threads = threads
    with pytest.raises(mdcrbm.InputError, match="Row 15,000 contradicts"):
        model.predict_proba(given, "mode")
