"""The tutorial runs as it stands, and what it says of its results is true."""

import re
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_tutorial_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    model, filled = names["model"], names["filled"]
    assert "parking" in model.skips
    assert "arrival" in model.links
    assert names["counts"]["income"] > 0
    assert filled["income"].notna().all()
    assert filled["parking"].notna().equals(filled["mode"] == "car driver")
    assert names["peak"]["departure"].between(420, 539).all()
    assert (model.sample(20_000, seed=0)["mode"] == "transit").mean() == pytest.approx(
        0.2, abs=0.015
    )
