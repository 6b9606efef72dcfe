"""Tables with a row for each alternative."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from choice_kinds import NESTS, RANDOM, lengthened, long_logit, panel, table
from choice_reference import MODES, TRAITS, logit
from mdcrbm import ChoiceModel, InputError

SHARED = {"time": "time", "cost": "cost"}


@pytest.fixture(scope="module")
def wide():
    return panel(150, 1).assign(weight=lambda trips: trips["person"] % 3)


@pytest.fixture(scope="module")
def long(wide):
    return lengthened(wide).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def models(wide, long):
    return logit().fit(wide, weight="weight"), long_logit().fit(long, weight="weight")


def by_trip(long, values):
    return long.assign(value=values).pivot(index="trip", columns="option", values="value")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"nests": NESTS, "random": RANDOM, "draws": 32},
        {"traits": TRAITS, "hidden": 1, "starts": 1},
    ],
)
def test_the_estimates_are_those_of_the_wide_table(wide, long, settings):
    expected = logit(**settings).fit(wide, weight="weight", group="person")
    found = long_logit(**settings).fit(long.sort_index(), weight="weight", group="person")
    pd.testing.assert_frame_equal(table(found), table(expected), rtol=1e-6)
    assert found.total_weight == expected.total_weight
    assert "600 weighted cases in 100 groups" in repr(found)


def test_one_utility_can_serve_all_and_read_the_alternative(long, models):
    for constants in (
        {"asc": "C(option)"},
        {"car": "option == 'car'", "walk": "option in ['walk']"},
    ):
        model = ChoiceModel("chosen", SHARED | constants, case="trip", alternative="option")
        found = model.fit(long, weight="weight").estimates
        np.testing.assert_allclose(list(found.values()), list(models[1].estimates.values()), 1e-4)


def test_alternatives_need_no_names(long):
    named = ChoiceModel("chosen", SHARED, case="trip", alternative="option").fit(long)
    numbered = ChoiceModel("chosen", SHARED, case="trip").fit(long.drop(columns="option"))
    pd.testing.assert_frame_equal(numbered.predict_proba(long), named.predict_proba(long))
    with pytest.raises(InputError, match="has more than 3 alternatives"):
        numbered.predict_proba(pd.concat([long, long]))


def test_answers_lie_beside_the_rows(wide, long, models):
    of_wide, of_long = models
    found = of_long.predict_proba(long)
    assert found.index.equals(long.index)
    expected = of_wide.predict_proba(wide)
    np.testing.assert_allclose(by_trip(long, found["probability"]).fillna(0), expected, atol=1e-5)
    likeliest = by_trip(long, of_long.predict(long)["chosen"]).idxmax(axis=1)
    assert list(likeliest) == list(of_wide.predict(wide)["mode"])
    logsums = of_long.logsum(long).sort_values("trip")
    np.testing.assert_allclose(logsums["logsum"], of_wide.logsum(wide)["logsum"], atol=1e-4)
    assert of_long.log_loss(long) == pytest.approx(of_wide.log_loss(wide))


def test_a_case_draws_what_its_wide_row_does_with_that_key(wide, long, models):
    expected = models[0].sample(given=wide.drop(columns="mode"), key="trip", seed=1)["mode"]
    drawn = models[1].sample(given=long.drop(columns="chosen"), seed=1)["chosen"]
    assert list(by_trip(long, drawn).idxmax(axis=1)) == list(expected)
    known = long["trip"] % 2 == 0
    filled = models[1].sample(given=long.assign(chosen=long["chosen"].where(known)), seed=1)
    assert list(filled["chosen"]) == list(long["chosen"].where(known, drawn))


def test_effects_are_those_of_the_wide_table(wide, long, models):
    of_wide, of_long = models
    numbers = ["share", "elasticity", "low", "high"]
    for change in (None, 0.1):
        found = of_long.elasticities(long, "cost", change=change)
        assert list(found["column"]) == ["cost[bus]"] * 3 + ["cost[car]"] * 3
        expected = of_wide.elasticities(wide, ["fare", "fuel"], change=change)
        np.testing.assert_allclose(found[numbers], expected[numbers], atol=1e-4)
        assert list(found["kind"]) == list(expected["kind"])
    own = by_trip(long, of_long.elasticities(long, "time", by_row=True)["low"])
    for mode in MODES:
        expected = of_wide.elasticities(wide, f"{mode}_time", by_row=True)[f"{mode}_low"]
        np.testing.assert_allclose(own[mode], expected, atol=1e-3)
    found = of_long.scenario(long, {"cost": "cost * (1 + (option == 'bus'))"})
    expected = of_wide.scenario(wide, {"fare": "2 * fare"})
    pd.testing.assert_frame_equal(found.table, expected.table, atol=1e-5)
    pd.testing.assert_frame_equal(found.switches(seed=1), expected.switches(key="trip", seed=1))


def test_a_scenario_can_take_an_alternative_away(wide, long, models):
    found = models[1].scenario(long, long[long["option"] != "car"].sort_index())
    expected = models[0].scenario(wide, {"has_car": 0})
    pd.testing.assert_frame_equal(found.table, expected.table, atol=1e-5)
    assert found.consumer_surplus() == pytest.approx(expected.consumer_surplus(), rel=1e-3)
    with pytest.raises(InputError, match="same cases"):
        models[1].scenario(long, long[long["trip"] > 1000])


@pytest.mark.parametrize("flags", [[False, True], ["no", "yes"], [0.0, 1.0]])
def test_the_choice_comes_back_as_it_was_marked(long, models, flags, tmp_path):
    marked = long.assign(chosen=np.take(flags, long["chosen"]))
    marked.to_csv(tmp_path / "long.csv", index=False)
    for source in (tmp_path / "long.csv", pl.from_pandas(marked), marked):
        model = long_logit().fit(source, weight="weight")
        assert model.estimates == pytest.approx(models[1].estimates)
    assert sorted(model.sample(given=long.drop(columns="chosen"))["chosen"].unique()) == flags


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"chosen": 0}, r"marks 0 rows of the case 1006 \(from row \d+\) as chosen"),
        ({"chosen": 1}, r"marks \d rows of the case 1006"),
        ({"chosen": 7}, "must be 1 on the chosen row"),
        ({"option": "bus"}, "repeats the alternative 'bus'"),
        ({"option": "Bus"}, "not one of the alternatives. Did you mean 'bus'"),
        ({"time": np.nan}, r"'time' is empty on row \d+"),
        ({"trip": np.nan}, r"The case 'trip' is empty on row"),
    ],
)
def test_a_faulty_case_is_named(long, cells, message):
    faulty = long.sort_index().astype({"trip": float})
    faulty.loc[faulty["trip"] == 1006, list(cells)] = list(cells.values())
    with pytest.raises(InputError, match=message):
        long_logit().fit(faulty)


@pytest.mark.parametrize("role", ["weight", "group"])
def test_a_weight_or_group_must_not_differ_within_a_case(long, role):
    with pytest.raises(InputError, match=f"The {role}.* differs between row .* of one case"):
        long_logit().fit(long, **{role: "chosen"})


@pytest.mark.parametrize(
    ("choice", "utilities"),
    [
        ("chosen", SHARED),
        ("chosen", {0: SHARED, 1: SHARED | {"asc": 1}}),
        ("chosen", {0: {}, 1: SHARED}),
        ("option", dict.fromkeys(MODES, SHARED)),
        ("option", {mode: {f"time_{mode}": "time"} for mode in MODES}),
    ],
)
def test_such_a_table_is_refused_until_it_is_declared(long, choice, utilities):
    with pytest.raises(InputError, match=r"row for each alternative.* case="):
        ChoiceModel(choice, utilities).fit(long.sort_index())


def test_a_wide_table_that_marks_each_person_s_first_trip_is_not_mistaken_for_one(wide):
    trips = wide.assign(first=wide.index % 6 == 0, gate=wide.index * 7 % 20)
    utilities = {gate: {f"asc_{gate}": 1} if gate else {} for gate in range(20)}
    assert ChoiceModel("gate", utilities).fit(trips).summary().rho_squared == pytest.approx(0)
