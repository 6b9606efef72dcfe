import numpy as np
import pandas as pd
import pytest

from choice_reference import AVAILABLE, UTILITIES, logit, simulate
from mdcrbm import Categorical, ChoiceModel, DataWarning, InputError, NotFittedError, Real
from mdcrbm._choice.formulas import Formula
from mdcrbm._choice.inputs import evaluate
from mdcrbm._frames.frame import Frame

NAN = np.nan
CELLS = pd.DataFrame(
    {"x": [1, 2, 4, NAN], "y": [2, 2, 0, 0], "day type": ["work", "rest", "rest", None]}
)


@pytest.fixture(scope="module")
def trips():
    return simulate(500, seed=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x ** 2 + 3 * (y - 1) / 2", [0.5, -2.5, -17.5, NAN]),
        ("exp(log(x)) + sqrt(y * 8)", [5, 6, 4, NAN]),
        ("x ** 0", [1, 1, 1, NAN]),
        ("min(x, y) + 10 * max(x, y)", [21, 22, 40, NAN]),
        ("1 < x <= 2", [0, 1, 0, NAN]),
        ("(x >= y) + 2 * (x > y) + 4 * (x != y)", [4, 1, 7, NAN]),
        ("y and x > 1", [0, 1, 0, 0]),
        ("not y or x == 1", [1, 0, 1, 1]),
        ("known(x) + known(`day type`) * (`day type` == 'work' and y)", [2, 1, 1, 0]),
        ("x not in (1, 4)", [0, 1, 0, NAN]),
        ("`day type` in ['rest']", [0, 1, 1, NAN]),
        (2.5, [2.5] * 4),
    ],
)
def test_formulas(text, expected):
    np.testing.assert_allclose(evaluate(Formula(text, "a test"), Frame.of(CELLS)), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bus time", "backticks"),
        ("print('hello')", "unknown function"),
        ("fare.real", "not allowed"),
        ("fare & age", "not allowed"),
        ("Log(fare)", "Did you mean 'log'"),
        ("max(fare)", "takes 2"),
        ("C(purpose) * C(age)", "only one"),
        ("faer", "no column 'faer'. Did you mean 'fare'"),
        ("purpose", r"'purpose' must hold numbers, but holds '\w+'.*write C\(purpose\)"),
        ("purpose == 'wrok'", "Did you mean 'work'"),
        ("C(purpose) * purpose", "holds 'school'"),
        ("mode == 'bus'", "no input"),
        ("log(female)", r"no finite value on row \d+, where female is 0"),
        ("1 + (" * 40 + "1" + ")" * 40, "nested too deeply"),
        (None, "a number or a formula"),
    ],
)
def test_a_faulty_formula_is_explained(trips, text, message):
    with pytest.raises(InputError, match=message):
        ChoiceModel("mode", UTILITIES | {"bus": {"b": text}}).fit(trips)


def test_labels_become_dummies_against_the_first(trips):
    def fit(terms):
        return ChoiceModel("mode", UTILITIES | {"bus": UTILITIES["bus"] | terms}).fit(trips)

    expanded = fit({"for": "C(purpose) * fare", "sex": "C(female)", "older": "female * age"})
    spelled = {f"for[{label}]": f"(purpose == '{label}') * fare" for label in ("shop", "work")}
    spelled |= {"sex[1]": "female", "older": "female * age"}
    assert expanded.estimates == pytest.approx(fit(spelled).estimates)
    with pytest.raises(InputError, match=r"'purpose' holds 'shops' on row 1,.*Did you mean 'shop'"):
        expanded.predict(trips.assign(purpose="shops"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"utilities": {"bus": {}}}, "from 2 to"),
        ({"utilities": {"bus": {}, "car": {}}}, "no terms"),
        ({"utilities": {"bus": "fare", "car": {}}}, "mapping from names to formulas"),
        ({"utilities": {"bus": {"a": 1}, 2: {}}}, "all texts or all integers"),
        ({"available": {"cars": 1}}, "Did you mean 'car'"),
        ({"available": {"car": "C(purpose)"}}, "belongs in utilities"),
        ({"traits": ["age"]}, "Add hidden="),
        ({"hidden": 2}, "need traits="),
        ({"penalty": 1}, "only to hidden"),
        ({"attitudes": {"keen": {"female": Real()}}}, "Make it Ordinal"),
        ({"hidden": -1}, "whole number"),
        ({"attitudes": {"keen": ["age"]}}, r"Ordinal\(\) or Real\(\)"),
        ({"attitudes": {"keen": {"age": Categorical()}}}, "must be Ordinal, Binary or Real"),
        ({"attitudes": {"keen": {"aeg": Real()}}}, "Did you mean 'age'"),
        ({"fixed": {"cots": 1}}, "Did you mean 'cost'"),
        ({"fixed": {"cost": NAN}}, "finite number"),
        ({"bounds": {"cost": (1, 0)}}, "lower bound above"),
        ({"bounds": {"cost": 0}}, "takes a pair"),
        ({"choice": "Mode"}, "Did you mean 'mode'"),
    ],
)
def test_a_faulty_declaration_is_explained(trips, settings, message):
    with pytest.raises(InputError, match=message):
        ChoiceModel(**{"choice": "mode", "utilities": UTILITIES} | settings).fit(trips)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"fare": NAN}, "'fare' is empty on row 8, and 'fare' in the utility of 'bus' needs it"),
        ({"fare": np.inf}, "'fare' is empty on row 8, .* An infinite number counts as empty"),
        ({"has_car": NAN}, "'has_car' is empty on row 8"),
        ({"mode": None}, "'mode' is empty on row 8"),
        (
            {"mode": "Car"},
            "'Car' on row 8, which is not one of the alternatives. Did you mean 'car'",
        ),
        ({"mode": "car", "has_car": 0}, "On row 8, 'mode' is 'car', which 'has_car' in the avail"),
        ({"weight": -1}, "'weight' is -1 on row 8"),
    ],
)
def test_a_faulty_row_is_named(trips, cells, message):
    faulty = trips.assign(weight=1.0).astype({"has_car": float})
    faulty.loc[7, list(cells)] = list(cells.values())
    with pytest.raises(InputError, match=message):
        logit().fit(faulty, weight="weight")


def test_cells_of_an_alternative_that_is_not_available_may_be_empty(trips):
    gaps = trips.assign(car_time=trips["car_time"].where(trips["has_car"] == 1))
    expected = logit().fit(trips).estimates
    assert logit().fit(gaps).estimates == expected
    by_gaps = ChoiceModel("mode", UTILITIES, available={"car": "known(car_time)"})
    assert by_gaps.fit(gaps).estimates == expected


def test_tables_and_groups_that_are_too_small(trips):
    with pytest.raises(NotFittedError):
        logit().summary()
    with pytest.raises(InputError, match="no rows"):
        logit().fit(trips.head(0))
    with pytest.warns(DataWarning, match="do not identify"):
        assert len(logit().fit(trips.head(1)).summary().unidentified) == 4
    with pytest.raises(InputError, match="same on every row"):
        logit().fit(trips.assign(city="Bern"), group="city")
    with pytest.warns(DataWarning, match="only 3 values"):
        logit().fit(trips, group="purpose")
    with pytest.raises(InputError, match="No alternative is available on row 1"):
        ChoiceModel("mode", UTILITIES, available=AVAILABLE | {"bus": 0, "walk": 0}).fit(
            trips.assign(has_car=0)
        )
