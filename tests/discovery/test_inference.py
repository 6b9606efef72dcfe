"""What a column is taken for, when the schema does not say."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mdcrbm
from inspecting import kinds
from mdcrbm import Binary, Categorical, Count, Cyclic, Ignore, Ordinal, Real

ROWS = 1000
rng = np.random.default_rng(0)
DISTINCT = rng.permutation(40_000)[:ROWS]


def whole(low, high):
    return rng.integers(low, high + 1, ROWS)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("trip_id", DISTINCT, Ignore()),
        ("tripID", DISTINCT.astype(str), Ignore()),
        ("reference", DISTINCT.astype(str), Ignore()),
        ("serial", rng.permutation(ROWS) + 5000, Ignore()),
        ("Unnamed: 0", np.arange(ROWS), Ignore()),
        ("person_id", whole(1, 4), Ignore()),
        ("houseid", whole(9_000_000, 9_000_300), Ignore()),
        ("vehcaseid", whole(1, 300), Ignore()),
        ("household", whole(1, 300), Ignore()),
        ("person_weight", rng.uniform(1, 90, ROWS), Ignore()),
        ("wttrdfin", rng.uniform(1, 90, ROWS), Ignore()),
        ("stops", [[1, 2]] * ROWS, Ignore()),
        ("car", rng.gamma(3, 9, ROWS).round(), Real()),
        ("vehicle", rng.uniform(0, 100, ROWS).round(1), Real()),
        ("metres", DISTINCT, Real()),
        ("distance", np.sort(DISTINCT), Real()),
        ("x", DISTINCT, Real()),
        ("fare_paid", whole(0, 500), Real()),
        ("gross_weight_kg", whole(900, 3500), Real()),
        ("distance_to_station", whole(0, 5000), Real()),
        ("trips_per_day", whole(0, 9), Count()),
        ("age", whole(5, 90), Real()),
        ("travel_time", whole(1, 900), Real()),
        ("arrival_delay", whole(0, 20), Count()),
        ("origin_zone", whole(1, 374), Categorical()),
        ("zone_id", whole(1, 374), Categorical()),
        ("PULocationID", whole(1, 260), Categorical()),
        ("vendor_id", whole(1, 3), Categorical()),
        ("mode", whole(0, 5), Categorical()),
        ("answer", whole(1, 5), Categorical()),
        ("household_size", whole(1, 6), Count()),
        ("cars", whole(0, 3), Count()),
        ("licence", whole(0, 1), Binary()),
        ("licence", whole(0, 1) == 1, Binary()),
        ("band", pd.Categorical(whole(1, 3), ordered=True), Ordinal()),
        ("departure", rng.uniform(0, 24, ROWS), Cyclic(24)),
        ("start_time", whole(180, 1619), Cyclic(1440)),
        ("hour", whole(0, 23), Cyclic(24)),
        ("t", ["07:30", "25:10"] * 500, Cyclic(24)),
        ("duration", ["00:30", "01:10"] * 500, Real()),
    ],
)
def test_inferred_type(name, values, expected):
    assert kinds({name: pa.array(values)})[name] == expected


def test_ids_and_spare_weights_are_named_and_reach_no_file(tmp_path):
    table = pd.DataFrame(
        {
            "trip_id": [f"trip-{i}" for i in range(ROWS)],
            "person_id": [f"person-{i // 3}" for i in range(ROWS)],
            "hh": [f"home-{i // 6}" for i in range(ROWS)],
            "trip_weight": rng.uniform(1, 9, ROWS),
            "person_weight": rng.uniform(1, 9, ROWS),
            "mode": rng.choice(["car", "bus", "walk"], ROWS),
        }
    )
    with pytest.warns(mdcrbm.DataWarning, match="'trip_id'.*'person_id'.*'person_weight'"):
        model = mdcrbm.RBM().fit(table, weight="trip_weight", group="hh")
    assert list(model.sample(5)) == ["mode"]
    model.save(tmp_path / "model.safetensors")
    content = (tmp_path / "model.safetensors").read_bytes()
    assert not any(prefix in content for prefix in (b"trip-", b"person-", b"home-"))


def test_a_declared_type_overrides_the_guess():
    table = pd.DataFrame({"person_id": whole(1, 3), "origin_zone": whole(1, 50)})
    schema = {"person_id": Categorical(), "origin_zone": Real()}
    assert mdcrbm.RBM(schema=schema, epochs=1).fit(table).schema == schema


def test_a_constant_stays_and_an_empty_column_is_named():
    table = pd.DataFrame({"city": "X", "year": 2017, "vat": 0.2, "note": None, "x": whole(0, 99)})
    with pytest.warns(mdcrbm.DataWarning, match="'note' is empty"):
        drawn = mdcrbm.RBM().fit(table).sample(500)
    assert drawn.drop(columns="x").drop_duplicates().to_numpy().tolist() == [["X", 2017, 0.2]]
