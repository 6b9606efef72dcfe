import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def _examples_import_each_other(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_swissmetro_matches_biogeme(data_folder, capsys):
    swissmetro, path = example("swissmetro"), data_folder / "choice" / "swissmetro.dat"
    summary = swissmetro["declare"]().fit(swissmetro["read"](path)).summary()
    table = summary.table.set_index("parameter").loc[["asc_train", "asc_car", "time", "cost"]]
    published = {
        "estimate": [-0.7012, -0.1546, -1.2779, -1.0838],
        "classical_error": [0.0549, 0.0432, 0.0569, 0.0518],
        "robust_error": [0.0826, 0.0582, 0.1043, 0.0682],
    }
    np.testing.assert_allclose(table[list(published)], pd.DataFrame(published), atol=6e-5)
    assert summary.log_likelihood == pytest.approx(-5331.252, abs=5e-4)
    swissmetro["main"](path)
    assert "6,768 rows" in capsys.readouterr().out


def printed(name, path, capsys):
    """The first number after each title."""
    example(name)["main"](path)
    pairs = re.findall(r"^(\S.*?)(?:  +|: )(-?[\d.]+)", capsys.readouterr().out, re.MULTILINE)
    return pd.Series([float(value) for _, value in pairs], [title for title, _ in pairs])


def test_swissmetro_s_nested_and_mixed_logits_match_biogeme(data_folder, capsys):
    found = printed("swissmetro_nested_mixed", data_folder / "choice" / "swissmetro.dat", capsys)
    assert found["Log-likelihood"].iloc[0] == pytest.approx(-5236.900, abs=1e-3)
    assert found["Log-likelihood"].iloc[1] == pytest.approx(-5215.7, abs=2)
    published = [-0.899, -2.26, -0.857, -1.28, 2.05, 1.65]
    np.testing.assert_allclose(
        found[["time", "cost", "existing: scale", "time: spread"]], published, 0.01
    )


def test_electricity_matches_xlogit(data_folder, capsys):
    found = printed("electricity", data_folder / "choice" / "electricity.csv", capsys)
    # Other draws, such as another release of SciPy might give, move it by about 5.
    assert found["Log-likelihood"] == pytest.approx(-3888.4, abs=20)
    np.testing.assert_allclose(found[["pf", "tod", "cl: spread"]], [-1.0, -9.6, 0.41], 0.1)


def test_time_use_matches_biogeme(data_folder, capsys):
    found = printed("time_use", data_folder / "choice" / "time_use.csv", capsys)
    assert found["As Biogeme counts it"] == pytest.approx(-16989.224, abs=2e-3)
    np.testing.assert_allclose(
        found.filter(regex="^scale|gamma"), [3.83, 3.49, 11.1, 15.4, 1.56], 3e-3
    )


def test_attitudes_predict_optima_better_than_the_plain_logit(data_folder, capsys):
    example("optima")["main"](data_folder / "choice" / "optima.dat")
    losses = dict(re.findall(r"^  (logit|ICLV) +(0\.\d+)$", capsys.readouterr().out, re.MULTILINE))
    assert float(losses["ICLV"]) < float(losses["logit"]) - 0.01


def test_london_is_predicted_well_and_no_rise_in_time_or_cost_attracts(data_folder):
    lpmc, trips = example("lpmc"), pd.read_parquet(data_folder / "choice" / "lpmc.parquet")
    train, test = trips[trips["survey_year"] < 3], trips[trips["survey_year"] == 3]
    model = lpmc["declare"](lpmc["HIDDEN"], starts=1).fit(train)
    assert model.log_loss(test) <= 0.675
    for mode, _, column in lpmc["PRICES"]:
        own = model.elasticities(test, column, by_row=True, level=None)[mode]
        assert own.mean() < 0 >= own.max()
    fare_rise = model.scenario(test, {"cost_transit": "cost_transit * 1.1"}).table
    assert fare_rise.set_index("alternative").loc["pt", "high"] < 0
