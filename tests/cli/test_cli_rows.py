"""`--where` and `fit --report`, and standard output in a narrow encoding."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import mdcrbm
from mdcrbm._cli.main import main
from mdcrbm._io import parts

FIT = ["fit", "--epochs", "2", "--hidden", "8", "--weight", "w", "--group", "household"]


@pytest.fixture
def trips(new_trips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trips = new_trips[["mode", "purpose", "length", "age"]][:1500].sort_values("mode")
    trips = trips.assign(w=1 + trips.index % 3, household=trips.index // 5)
    trips.loc[trips.index % 50 == 0, "age"] = None
    trips.to_csv("trips.csv", index=False)
    trips.to_parquet("trips.parquet", index=False, row_group_size=400)
    return trips


@pytest.mark.parametrize(("suffix", "cells"), [("csv", 2**22), ("parquet", 1200)])
def test_where_gives_the_model_of_a_file_of_those_rows(trips, monkeypatch, suffix, cells):
    monkeypatch.setattr(parts, "BATCH_CELLS", cells)  # most batches then lack each label
    kept = trips[~trips["mode"].isin(["bike", "walk"]) & (trips["age"] >= 30)]
    getattr(kept, f"to_{suffix}")(f"kept.{suffix}", index=False)
    where = ["--where", "mode not in ['bike', 'walk'] and age >= 30"]
    assert main([*FIT, f"trips.{suffix}", "-o", "one", *where]) == 0
    assert main([*FIT, f"kept.{suffix}", "-o", "other"]) == 0
    assert Path("one").read_bytes() == Path("other").read_bytes()


def test_where_may_read_a_column_that_is_not_modelled(trips):
    options = ["--columns", "mode,purpose", "--where", "length < 5"]
    assert main([*FIT, "trips.csv", "-o", "model", *options]) == 0
    model = mdcrbm.load("model")
    assert list(model.schema) == ["mode", "purpose"]
    assert model.total_weight == trips.query("length < 5")["w"].sum()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Mode == 'car'", "Did you mean 'mode'"),
        ("mode == 'Car'", "Did you mean 'car'"),
        ("length < 0", "None of the table's 1,500 rows is kept by 'length < 0'"),
        ("mode = 'car'", "Cannot use"),
    ],
)
def test_a_wrong_where_is_named(trips, capsys, formula, message):
    assert main([*FIT, "trips.csv", "-o", "model", "--where", formula]) == 1
    assert message in capsys.readouterr().err
    assert not Path("model").exists()


def test_a_report_holds_out_whole_groups_and_the_model_has_all_rows(trips, monkeypatch):
    seen, evaluate = {}, mdcrbm.RBM.evaluate

    def watched(model, test, *, train, seed):
        frames = (model._frame(rows).native.to_pandas() for rows in (train, test))
        seen.update(zip(("train", "test"), frames, strict=True), weight=model.total_weight)
        return evaluate(model, test, train=train, seed=seed)

    monkeypatch.setattr(mdcrbm.RBM, "evaluate", watched)
    # With no --group, which it has to find.
    assert main([*FIT[:-2], "trips.csv", "-o", "model.safetensors", "--report"]) == 0
    assert len(seen["train"]) + len(seen["test"]) == len(trips)
    assert 0.1 < len(seen["test"]) / len(trips) < 0.3
    assert not set(seen["train"]["household"]) & set(seen["test"]["household"])
    assert seen["weight"] == pd.to_numeric(seen["train"]["w"].astype(str)).sum()
    assert "<html" in Path("model.report.html").read_text(encoding="utf-8")
    assert main([*FIT[:-2], "trips.csv", "-o", "plain"]) == 0
    assert Path("plain").read_bytes() == Path("model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("page", "message"), [("trips.csv", "must end in .html"), ("model.html", "different names")]
)
def test_a_wrong_page_is_refused_before_the_work(trips, capsys, page, message):
    assert main([*FIT, "trips.csv", "-o", "model.html", "--report", page]) == 1
    assert message in capsys.readouterr().err


def test_a_label_outside_the_encoding_of_standard_output(trips):
    trips.rename(columns={"mode": "交通手段"}).to_csv("trips.csv", index=False)
    shown = subprocess.check_output(
        [sys.executable, "-m", "mdcrbm", "schema", "trips.csv"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert "交通手段" in shown.decode()
    assert "交通手段" in Path("trips.schema.toml").read_text(encoding="utf-8")
