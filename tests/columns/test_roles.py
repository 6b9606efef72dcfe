import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm._columns.roles import Roles, roles_of


def roles(table, **settings):
    model = mdcrbm.RBM(hidden=2, epochs=1, seed=0, **settings).fit(table)
    return roles_of(model._fitted.variables)


@pytest.fixture(scope="module")
def trips():
    rng, n = np.random.default_rng(0), 300
    zones = {
        name: [f"z{i}" for i in rng.integers(0, 12, n)]
        for name in ["dest_zone", "orig_zone", "home_zone", "work_zone", "school_zone"]
    }
    return pd.DataFrame(
        zones
        | {
            "how": rng.choice(["walk", "bus", "car"], n),
            "origin_purpose": rng.choice(["home", "work", "shop"], n),
            "purpose": rng.choice(["home", "work", "shop"], n),
            "speed_km_h": rng.gamma(9, 3, n),
            "trip_km": rng.gamma(2, 3, n),
            "duration": rng.gamma(2, 9, n),
            "arrival": rng.uniform(0, 24, n),
            "departure": rng.uniform(0, 24, n),
        }
    )


def test_roles_are_guessed(trips):
    assert roles(trips) == Roles(
        *["orig_zone", "dest_zone", "home_zone", "work_zone", "school_zone", "how", "purpose"],
        *["trip_km", "duration", "departure", "arrival"],
        zones=("dest_zone", "orig_zone", "home_zone", "work_zone", "school_zone"),
    )


def test_declared_roles_win_and_are_kept_in_the_file(trips, tmp_path):
    (tmp_path / "schema.toml").write_text(
        "[columns]\n"
        'dest_zone = { type = "categorical", role = "origin" }\n'
        'speed_km_h = { type = "real", role = "distance", empty = "skipped" }\n'
    )
    model = mdcrbm.RBM(schema=tmp_path / "schema.toml", hidden=2, epochs=1, seed=0).fit(trips)
    model.save(tmp_path / "model.mdcrbm")
    loaded = mdcrbm.load(tmp_path / "model.mdcrbm")
    found = roles_of(loaded._fitted.variables)
    assert (found.origin, found.destination) == ("dest_zone", "orig_zone")
    assert found.distance == "speed_km_h"
    assert loaded.schema["speed_km_h"] == mdcrbm.Real(role="distance", empty="skipped")


def test_wrong_roles_are_refused(trips):
    with pytest.raises(mdcrbm.InputError, match=r"Real: role must be one of 'distance'.*'origin'"):
        mdcrbm.Real(role="origin")
    with pytest.raises(mdcrbm.InputError, match="empty must be one of 'skipped', 'unknown'"):
        mdcrbm.Binary(empty="skip")
    twice = dict.fromkeys(["how", "purpose"], mdcrbm.Categorical(role="mode"))
    with pytest.raises(mdcrbm.InputError, match="'how' and 'purpose' both have the role 'mode'"):
        roles(trips, schema=twice)
