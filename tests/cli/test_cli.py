"""The command, from files to files."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from mdcrbm._cli.main import main


@pytest.fixture
def run(capsysbinary, tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    model.save("city.safetensors")

    def run(command, status=0):
        assert main(command.split()) == status
        captured = capsysbinary.readouterr()
        return (captured.err if status else captured.out).decode()

    return run


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_fit_gives_the_model_that_python_does(run, new_trips, suffix):
    trips = new_trips.assign(w=1 + new_trips.index % 3, hh=new_trips.index // 4)
    getattr(trips, f"to_{suffix}")(f"trips.{suffix}", index=False)
    summary = run(f"fit trips.{suffix} -o m.safetensors --weight w --group hh --epochs 3")
    assert "Cyclic(24)" in summary
    assert run("info m.safetensors") in summary
    run(f"sample m.safetensors -n 300 --seed 1 -o out.{suffix}")
    expected = mdcrbm.RBM(epochs=3).fit(trips, weight="w", group="hh").sample(300, seed=1)
    pd.testing.assert_frame_equal(getattr(pd, f"read_{suffix}")(f"out.{suffix}"), expected)


@pytest.mark.parametrize(
    ("options", "unfitted"),
    [
        ("--classic --hidden 5 --momentum 0.5", mdcrbm.RBM.classic(5, epochs=2, momentum=0.5)),
        ("--method pcd --gibbs-steps 2", mdcrbm.RBM(epochs=2, method="pcd", gibbs_steps=2)),
    ],
)
def test_fit_takes_the_other_recipes(run, new_trips, options, unfitted):
    new_trips[:500].to_parquet("trips.parquet")
    run(f"fit trips.parquet -o m.safetensors --epochs 2 {options}")
    expected = unfitted.fit(new_trips[:500]).history
    pd.testing.assert_frame_equal(mdcrbm.load("m.safetensors").history, expected)


def test_sample_within_a_set_and_a_range(run, model):
    given = "mode=bike mode=walk length>=1.5 length<3"
    drawn = table(run(f"sample city.safetensors -n 20 --given {given} --seed 1"))
    condition = {"mode": ["bike", "walk"], "length": {"at_least": 1.5, "below": 3}}
    pd.testing.assert_frame_equal(drawn, model.sample(20, given=condition, seed=1))


def test_sample_under_a_condition(run, model):
    drawn = table(run("sample city.safetensors -n 20 --given mode=bike length=2.5 --seed 1"))
    expected = model.sample(20, given={"mode": "bike", "length": 2.5}, seed=1)
    pd.testing.assert_frame_equal(drawn, expected)


def test_queries_on_a_file_match_python(run, model, new_trips):
    trips = new_trips[:60].assign(trip=range(60)).drop(columns="speed")
    trips.loc[::3, ["mode", "length"]] = None
    trips.to_csv("trips.csv", index=False)
    files, draw = "city.safetensors trips.csv", "--key trip --seed 1"
    for command, expected in [
        (f"sample {files} {draw}", model.sample(given=trips, key="trip", seed=1)),
        (f"impute {files} {draw} --draws 2", model.impute(trips, key="trip", seed=1, draws=2)),
        (f"predict {files} --target mode --proba", model.predict_proba(trips, "mode")),
        (
            f"predict {files} --target mode,age --quantiles 0.5 --keep trip",
            trips[["trip"]].join(model.predict(trips, ["mode", "age"], quantiles=0.5)),
        ),
    ]:
        expected = expected.reset_index(drop=True)
        pd.testing.assert_frame_equal(table(run(command)), expected, check_dtype=False)


def test_extra_columns_pass_through_as_typed(run, tmp_path):
    (tmp_path / "trips.csv").write_text("code,price,mode\n007,1.10,\n1e3,NA,car\n")
    lines = run("impute city.safetensors trips.csv").replace('"', "").splitlines()
    assert [line.rsplit(",", 1)[0] for line in lines[1:]] == ["007,1.10", "1e3,NA"]


def test_formulas_stay_text_and_read_back(run):
    labels = ["=1+1", "@cmd", "-9", "<script>", "'=quoted"]
    mdcrbm.RBM().fit(pd.DataFrame({"=x": labels * 20})).save("m.safetensors")
    run("sample m.safetensors -n 500 --seed 1 -o out.csv")
    written = pd.read_csv("out.csv")["'=x"]
    assert set(written) == {"'=1+1", "'@cmd", "-9", "<script>", "''=quoted"}
    assert set(mdcrbm.RBM().fit("out.csv").sample(500, seed=0)["=x"]) == set(labels)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv -o m.safetensors", "no file absent.csv"),
        ("fit trips.csv -o trips.csv", "also an input"),
        ("fit trips.csv -o nowhere/m.safetensors", "no folder"),
        ("fit trips.csv -o m.safetensors --classic", "needs --hidden"),
        ("fit trips.csv -o m.safetensors --classic --hidden 5 --penalty 1", "no penalty"),
        ("fit trips.csv -o m.safetensors --momentum 0.5", "goes with --classic"),
        ("fit ragged.csv -o m.safetensors", "ragged.csv"),
        ("fit trips.csv -o m.safetensors --weight lenght", "Did you mean 'length'"),
        ("impute city.safetensors trips.csv -o ./trips.csv", "also an input"),
        ("sample city.safetensors trip*.csv -o trips.csv", "also an input"),
        ("report city.safetensors trips.csv -o trips.csv", "must end in .html"),
        ("report city.safetensors trips.csv", "too few to judge"),
        ("sample trips.csv -n 5", "not a safetensors file"),
        ("sample city.safetensors", "either -n"),
        ("sample city.safetensors -n 5 -o out.doc", "must end in"),
        ("sample city.safetensors -n 5 --given bike", "COLUMN=VALUE"),
        ("sample city.safetensors -n 5 --given mode=boat -o out.csv", "never saw the label"),
        ("predict city.safetensors trips.csv --target mode,day --proba", "one target"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(run, tmp_path, command, message):
    (tmp_path / "trips.csv").write_text("mode,length\ncar,2\nwalk,1\n")
    (tmp_path / "ragged.csv").write_text("mode,length\ncar,2\nwalk,1,9\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    complaint = run(command, status=1)
    assert message in complaint
    assert complaint.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_info_describes_the_build(run):
    assert f"instruction set  {mdcrbm._base.devices.instruction_set}" in run("info")


def test_the_demo_says_that_it_is_simulated_and_answers_both_queries(run, tmp_path):
    shown = run("demo -n 3000")
    assert "not survey data" in shown
    assert shown.count("->") == 2
    assert "Validation report" in (tmp_path / "demo-report.html").read_text("utf-8")


def test_report_gives_pythons_verdict_and_replaces_a_file_only_if_named(run, model, city, tmp_path):
    test, train = city[["mode", "length"]][:500], city[["mode", "length"]][500:1500]
    test = test.assign(w=1 + 9 * (test["mode"] == "bike"))
    test.to_csv("test.csv", index=False)
    train.to_parquet("train.parquet")
    page = tmp_path / "city.report.html"
    page.write_text("mine")
    command = "report city.safetensors test.csv --train train.parquet --weight w"
    shown = run(command)
    assert shown.startswith(f"{model.evaluate(test, train=train, weight='w')}\n")
    assert "fits badly on mode" in shown
    assert "left alone" in shown
    assert page.read_text() == "mine"
    run(f"{command} -o city.report.html")
    assert "identical to a training row" in page.read_text("utf-8")


def test_a_closed_pipe_is_no_error(run):
    command = [sys.executable, "-m", "mdcrbm", "sample", "city.safetensors", "-n", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"mode" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_a_written_schema_gives_the_same_model_and_can_be_edited(run, new_trips, tmp_path):
    new_trips.assign(person_id=new_trips.index // 3, weight=2).to_csv("trips.csv", index=False)
    shown = run("schema trips.csv")
    assert "looks like an id" in shown
    assert "--weight" in shown
    assert "speed = 60 * length / duration" in shown
    for name, option in [("plain", ""), ("declared", "--schema trips.schema.toml")]:
        run(f"fit trips.csv -o {name}.safetensors --epochs 2 {option}")
    assert run("sample plain.safetensors -n 99 --seed 1") == run(
        "sample declared.safetensors -n 99 --seed 1"
    )

    path = tmp_path / "trips.schema.toml"
    edited = path.read_text().replace('age = "real"', 'age = "ignore"')
    path.write_text(edited + '[[rules]]\nmode = "walk"\nlength = { above = 30 }\n')
    assert "may hold your edits" in run("schema trips.csv")
    summary = run("fit trips.csv -o m.safetensors --epochs 1 --schema trips.schema.toml")
    assert "never mode = 'walk' with length above 30" in summary
    assert "age" not in table(run("sample m.safetensors -n 3"))


def test_a_spreadsheets_csv_gives_the_same_model(run, new_trips, tmp_path):
    trips = new_trips.replace({"bike": "vélo"})
    trips.to_csv("clean.csv", index=False)
    body = trips.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    (tmp_path / "saved.csv").write_bytes(f"Enquête 2017\r\n\r\n{body}".encode("cp1252"))
    for name in ("clean", "saved"):
        run(f"fit {name}.csv -o {name}.safetensors --epochs 2")
    assert (tmp_path / "clean.safetensors").read_bytes() == (
        tmp_path / "saved.safetensors"
    ).read_bytes()


def test_expansion_weights_sum_to_the_total(run, model):
    drawn = table(run("sample city.safetensors -n 640 --weight trips"))
    assert drawn["trips"].sum() == pytest.approx(model.total_weight)


def test_impute_reports_what_it_filled(tmp_path, model, capsys):
    model.save(tmp_path / "m.safetensors")
    (tmp_path / "trips.csv").write_text("mode,age,day\n,30,\n,,weekday\ncar,41,weekend\n")
    main(["impute", *(str(tmp_path / name) for name in ("m.safetensors", "trips.csv"))])
    assert "cells filled: 2 in mode, 1 in day, 1 in age" in capsys.readouterr().err


def test_the_command_serves_a_choice_model(tmp_path, capfd):
    rng = np.random.default_rng(0)
    trips = pd.DataFrame({"id": range(400), "bus_time": rng.uniform(5, 60, 400).round()})
    trips["mode"] = np.where(rng.logistic(size=400) > (trips["bus_time"] - 30) / 10, "bus", "car")
    model = mdcrbm.ChoiceModel("mode", {"bus": {"time": "bus_time"}, "car": {}}).fit(trips)
    saved, table, out = (str(tmp_path / n) for n in ("m.safetensors", "trips.csv", "out.csv"))
    model.save(saved)
    trips.drop(columns="mode").to_csv(table, index=False)

    assert main(["predict", saved, table, "--target", "mode", "--proba", "-o", out]) == 0
    np.testing.assert_allclose(pd.read_csv(out), model.predict_proba(trips))
    assert main(["sample", saved, table, "--key", "id", "--seed", "1", "-o", out]) == 0
    drawn = model.sample(given=trips.drop(columns="mode"), key="id", seed=1)
    assert pd.read_csv(out)["mode"].tolist() == drawn["mode"].tolist()
    assert main(["info", saved]) == 0
    assert "time" in capfd.readouterr().out
    assert main(["sample", saved, "-n", "5"]) == main(["impute", saved, table]) == 1
    assert capfd.readouterr().err.count("is a choice model") == 2
