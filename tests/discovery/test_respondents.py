"""Nothing that identifies a respondent reaches a model, whatever its column is called."""

import logging

import numpy as np
import pandas as pd
import pytest

import mdcrbm
from inspecting import inspected, kinds, left_out
from large import shrink
from mdcrbm import Categorical, Real

ROWS, PEOPLE, HOMES = 3000, 600, 300
QUICK = {"hidden": 4, "epochs": 1}
SYLLABLES = ["ka", "lo", "mi", "ren", "sa", "tu", "vel", "no", "bri", "dor"]


def words(rng, count):
    return np.array(["".join(each).title() for each in rng.choice(SYLLABLES, (count, 3))], object)


def survey(seed=0, shuffled=False):
    """The trips, and beside them columns that identify. No name gives anything away."""
    rng = np.random.default_rng(seed)
    person = np.sort(np.append(np.arange(PEOPLE), rng.integers(0, PEOPLE, ROWS - PEOPLE)))
    home = np.sort(rng.integers(0, HOMES, PEOPLE))[person]
    first, last = words(rng, 40)[rng.integers(0, 40, PEOPLE)], words(rng, PEOPLE)
    streets = words(rng, 30)[rng.integers(0, 30, HOMES)]
    trips = pd.DataFrame(
        {
            "a": rng.choice(["car", "bus", "walk"], ROWS),
            "b": rng.gamma(2, 3, ROWS).round(1),
            "c": np.array([f"Z{z}" for z in rng.zipf(1.5, HOMES) % 200])[home],
            "d": rng.integers(18, 80, PEOPLE)[person],
            "e": rng.integers(0, 2, PEOPLE)[person],
            "f": rng.integers(0, 4, HOMES)[home],
            "g": rng.choice(["own", "rent"], HOMES)[home],
            "h": rng.lognormal(10, 0.6, HOMES).astype(int)[home],
        }
    )
    secrets = pd.DataFrame(
        {
            "p": (first + " " + last)[person],
            "q": np.array([f"({n // 10**4}) 555-{n % 10**4:04}" for n in phones(rng, 7)])[person],
            "r": np.array([f"{name.lower()}{i}@mail.example" for i, name in enumerate(last)])[
                person
            ],
            "s": np.array([f"{i + 1} {street} Road" for i, street in enumerate(streets)])[home],
            "t": phones(rng, 10)[person],
            "u": 1000 + home,
            "v": np.array([f"P{i:04}" for i in range(PEOPLE)])[person],
        }
    )
    order = rng.permutation(ROWS) if shuffled else np.arange(ROWS)
    return trips.take(order).reset_index(drop=True), secrets.take(order).reset_index(drop=True)


def phones(rng, digits):
    return rng.integers(2 * 10 ** (digits - 1), 10**digits, PEOPLE)


def everything_shown(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    content = (tmp_path / "model.safetensors").read_bytes().decode("latin-1")
    return content + model.sample(3000, seed=0).to_csv()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_each_identifier_is_left_out_alone_or_together(seed, shuffled):
    trips, secrets = survey(seed, shuffled)
    for name in secrets:
        assert left_out(trips.join(secrets[name])) == {name}
    assert left_out(trips.join(secrets)) == set(secrets)
    assert inspected(trips.join(secrets)).group == "u"
    for group in "uv":
        assert left_out(trips.join(secrets), group=group) == set(secrets) - {group}
    assert left_out(trips) == set()


@pytest.mark.parametrize("shuffled", [False, True])
def test_contacts_are_left_out_where_nothing_else_is_about_the_person(shuffled):
    trips, secrets = survey(shuffled=shuffled)
    for name in "pqrst":
        assert left_out(trips[["a", "b"]].join(secrets[name])) == {name}


def test_a_misleading_name_does_not_keep_them_in():
    trips, secrets = survey()
    names = {"p": "type", "q": "zone", "r": "mode", "s": "location"}
    assert left_out(trips.join(secrets.rename(columns=names))) >= set(names.values())


@pytest.mark.parametrize(("people", "trips_each"), [(10, 300), (50, 60), (2000, 1)])
def test_panels_and_single_trips(people, trips_each):
    rng = np.random.default_rng(0)
    person = np.arange(people).repeat(trips_each)
    table = {
        "person_id": person,
        "x": (words(rng, people) + " " + words(rng, people))[person],
        "y": rng.choice(["car", "bus"], len(person)),
    }
    assert left_out(table) == {"person_id", "x"}
    assert left_out(table, group="person_id") == {"x"}


@pytest.mark.parametrize("large", [False, True])
def test_planted_contacts_and_coordinates_reach_no_file_sample_or_page(
    large, tmp_path, monkeypatch
):
    shrink(monkeypatch)
    if not large:
        monkeypatch.setattr("mdcrbm._fit.passes.STUDIED_ROWS", ROWS)
    trips, secrets = survey()
    latitudes = np.random.default_rng(0).normal(45.5, 0.05, HOMES).round(6)
    table = trips.join(secrets).assign(w=latitudes[secrets["u"] - 1000])
    table.to_csv(tmp_path / "survey.csv", index=False)
    with pytest.warns(mdcrbm.DataWarning, match="'p'.*'q'.*'r'.*'s'.*'u' .* used as the group"):
        model = mdcrbm.RBM(**QUICK).fit(tmp_path / "survey.csv")
    shown = everything_shown(model, tmp_path)
    if not large:
        model.evaluate(table).save(tmp_path / "report.html")
        shown += (tmp_path / "report.html").read_text(encoding="utf-8")
    for name in "pqrstv":
        assert not [cell for cell in set(secrets[name].astype(str)) if cell in shown]
    content = (tmp_path / "model.safetensors").read_bytes()
    assert not [each for each in latitudes if each.tobytes() in content]
    assert model.sample(3000, seed=0)["w"].isin(latitudes).mean() < 0.01


def test_a_found_group_gives_the_model_that_a_given_one_does(tmp_path):
    trips, secrets = survey()
    table = trips.assign(Haushalt=secrets["u"])
    given = mdcrbm.RBM(**QUICK).fit(table, group="Haushalt")
    with pytest.warns(mdcrbm.DataWarning, match="'Haushalt' .* used as the group"):
        found = mdcrbm.RBM(**QUICK).fit(table)
    chosen = mdcrbm.RBM(**QUICK).fit(table, columns=list(trips))
    renamed = table.rename(columns={"Haushalt": "u"})
    declared = mdcrbm.RBM(schema={"u": found.schema["Haushalt"]}, **QUICK).fit(renamed)
    for model in (found, chosen, declared):
        assert model.sample(50, seed=0).equals(given.sample(50, seed=0))


def test_coordinates_stand_in_for_a_missing_id():
    trips, secrets = survey()
    table = trips.assign(w=np.random.default_rng(0).normal(45, 1, HOMES)[secrets["u"] - 1000])
    found = inspected(table.drop(columns="h"))
    assert (found.group, found.guesses["w"].kind) == ("w", Real())


@pytest.mark.parametrize("count", [3, 100])
@pytest.mark.parametrize("placeholder", ["-", None])
def test_comments_go_and_rare_labels_stay(count, placeholder):
    trips, secrets = survey()
    trips.loc[5, "a"] = "ferry"
    comments = np.full(ROWS, placeholder, object)
    names = words(np.random.default_rng(0), count)
    comments[:: ROWS // count] = [f"Ask {name} about the bus" for name in names]
    for table in (trips, trips.join(secrets["u"])):
        found = kinds(table.assign(k=comments))
        assert found["k"] == mdcrbm.Ignore()
        assert (found["a"], found["c"]) == (Categorical(), Categorical())


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_comment_on_each_of_a_persons_trips_goes_without_an_id(shuffled):
    trips, secrets = survey(shuffled=shuffled)
    comments = ("please ring " + secrets["p"] + " at home").where(secrets["v"] < "P0100", "-")
    assert left_out(trips[["a", "b"]].assign(k=comments)) == {"k"}


def test_answers_written_among_labels_become_one_label(tmp_path):
    trips = survey()[0][["a", "b"]].copy()
    answers = [f"lift from {name} next door" for name in set(words(np.random.default_rng(0), 60))]
    trips.loc[: len(answers), "a"] = ["ferry", *answers]
    model = mdcrbm.RBM(**QUICK).fit(trips)
    assert model.schema["a"] == Categorical(other="(other)")
    assert "lift from" not in everything_shown(model, tmp_path)
    labels = set(model.predict_proba(trips[:5], "a"))
    assert labels == {"car", "bus", "walk", "ferry", "(other)"}
    trips.to_csv(tmp_path / "trips.csv", index=False)
    assert model.impute(tmp_path / "trips.csv", seed=0)["a"].tolist() == trips["a"].tolist()
    again = mdcrbm.RBM(schema=model.schema, **QUICK).fit(tmp_path / "trips.csv")
    assert "lift from" not in everything_shown(again.partial_fit(trips), tmp_path)


@pytest.mark.parametrize("zones", [40, 400, 1200])
@pytest.mark.parametrize("spelling", ["number", "code", "name"])
def test_thin_zones_and_their_districts_stay(zones, spelling):
    rng = np.random.default_rng(0)
    trips, secrets = survey()
    numbers = 101 + np.sort(rng.choice(2 * zones, zones, replace=False))
    spelled = {
        "number": numbers,
        "code": np.array([f"E{number:06}" for number in numbers]),
        "name": words(rng, zones) + " " + words(rng, zones),
    }[spelling]
    sizes = rng.lognormal(0, 1, zones)
    origin, destination = rng.choice(zones, (2, ROWS), p=sizes / sizes.sum())
    destination = np.where(rng.random(ROWS) < 0.2, origin, destination)
    table = trips.assign(i=spelled[origin], j=spelled[destination], k=origin // 20, m=origin / 7)
    for each in (table, table.join(secrets["u"]), table.sort_values("i")):
        found = kinds(each)
        assert (found["i"], found["j"]) == (Categorical(), Categorical())
        assert found["j"].same_labels_as == "i"
        assert left_out(each) <= {"u"}


def test_people_numbered_within_a_household_are_ids():
    trips, secrets = survey()
    member = secrets.groupby("u")["v"].transform(lambda people: people.factorize()[0] + 1)
    assert left_out(trips.assign(u=secrets["u"], k=member)) == {"u", "k"}


def test_copies_of_the_weight_are_left_out():
    rng = np.random.default_rng(0)
    weight = rng.lognormal(4, 0.7, ROWS)
    table = survey()[0].assign(
        w=weight, x=weight, y=(365 * weight).round(), z=weight * rng.lognormal(0, 0.15, ROWS)
    )
    assert left_out(table, weight="w") == {"x", "y", "z"}
    assert left_out(table.rename(columns={"w": "Gewicht"})) == {"Gewicht", "x", "y", "z"}


def test_fit_ends_with_an_account_of_its_guesses(capsys, caplog):
    trips = survey()[0][["a", "b"]].assign(t=["07:30", "18:00"] * 1500)
    trips.loc[:9, "b"] = -9
    with caplog.at_level(logging.INFO, "mdcrbm"):
        mdcrbm.RBM(**QUICK).fit(trips)
    assert capsys.readouterr().err == ""
    lines = [" ".join(line.split()) for line in caplog.messages[0].splitlines()[1:]]
    assert lines == ["labels 'a'", "magnitudes 'b'", "clock times 't'", "codes -9 in 'b'"]
    mdcrbm.RBM(progress=True, **QUICK).fit(trips)
    assert caplog.messages[0] in capsys.readouterr().err
