"""Amounts within a budget."""

import numpy as np
import pandas as pd
import pytest

from choice_kinds import (
    DAY_TRUTH,
    GOODS,
    assert_coverage,
    assert_maximum_and_errors,
    diaries,
    log_densities,
    margin,
    mdcev,
)
from mdcrbm import MDCEV, DataWarning, InputError


@pytest.fixture(scope="module")
def days():
    return diaries(2500, 1)


@pytest.fixture(scope="module")
def fitted(days):
    return mdcev().fit(days)


@pytest.mark.parametrize("outside", ["home", None])
def test_the_maximum_and_its_errors_match_numpy(outside):
    days = diaries(400, 2, outside)
    model = mdcev(outside).fit(days)
    assert_maximum_and_errors(model, lambda values: log_densities(days, values, outside))
    assert model.log_loss(days) == pytest.approx(-model.summary().log_likelihood / 400)
    drawn = model.sample(given=days.drop(columns=GOODS), seed=1)
    np.testing.assert_allclose(drawn.filter([*GOODS, "home"]).sum(axis=1), days["hours"])


def test_the_truth_is_recovered_and_intervals_cover_it(days, fitted):
    found = fitted.summary().table.set_index("parameter")
    assert ((found["estimate"] - pd.Series(DAY_TRUTH)) / found["robust_error"]).abs().max() < 4
    true, people = mdcev(fixed=DAY_TRUTH).fit(days), days.drop(columns=GOODS)
    assert_coverage((mdcev().fit(true.sample(given=people, seed=s)) for s in range(25)), DAY_TRUTH)


def test_means_probabilities_and_draws_match_days_solved_by_root_finding(days):
    model = mdcev(fixed=DAY_TRUTH).fit(days)
    people = days.drop(columns=GOODS)
    means, chances = model.predict(people), model.predict_proba(people)
    np.testing.assert_allclose(means.sum(axis=1), days["hours"])
    assert (chances["home"] == 1).all()
    assert not chances["sport"][days["able"] == 0].any()
    for amounts in (days[GOODS], model.sample(given=people, seed=1)[GOODS]):
        for gaps in (amounts - means[GOODS], (amounts > 0) - chances[GOODS]):
            assert (gaps.mean().abs() < 4 * gaps.sem()).all()
    pd.testing.assert_frame_equal(model.predict(people.head(), "shop"), means[["shop"]].head())


def test_a_nearer_shop_takes_time_from_all_else_and_other_rows_keep_their_draws(days, fitted):
    people = days.drop(columns=GOODS)
    nearer = people["trip"] % 2 == 0
    changed = people.assign(to_shop=people["to_shop"].mask(nearer, 1)).sample(
        frac=1, random_state=0
    )
    before, after = (
        fitted.sample(given=t, key="trip", seed=1).sort_index() for t in (people, changed)
    )
    gains = (after - before)[["home", *GOODS]]
    assert not gains[~nearer].to_numpy().any()
    assert gains["shop"].min() >= 0 < gains["shop"].max()
    assert gains.drop(columns="shop").to_numpy().max() < 1e-12


def test_known_amounts_are_kept(days, fitted):
    known = days["trip"] % 2 == 0
    gaps = days.assign(**days[GOODS].where(known, axis=0))
    fresh = fitted.sample(given=days.drop(columns=GOODS), seed=1)[GOODS]
    pd.testing.assert_frame_equal(
        fitted.sample(given=gaps, seed=1)[GOODS], days[GOODS].where(known, fresh, axis=0)
    )
    with pytest.raises(InputError, match="Row 1 has some amounts, but not all"):
        fitted.sample(given=days.drop(columns="shop"))


def test_effects_are_of_mean_amounts(days, fitted):
    days = days.head(60)

    def arc(values):
        model = mdcev(fixed=values).fit(days)
        after = model.predict(days.assign(hours=days["hours"] * 1.1)).mean()
        return np.log(after / model.predict(days).mean()).to_numpy() / np.log(1.1)

    found = fitted.elasticities(days, "hours", change=0.1)
    np.testing.assert_allclose(found["elasticity"], arc(fitted.estimates), 1e-9)
    np.testing.assert_allclose(found["high"] - found["elasticity"], margin(fitted, arc), 0.15)
    point = fitted.elasticities(days, "hours")
    np.testing.assert_allclose(point["high"] - point["low"], found["high"] - found["low"], 0.25)
    assert point["amount"] @ point["elasticity"] == pytest.approx(days["hours"].mean(), 1e-4)
    scenario = fitted.scenario(days, {"hours": "hours + 1"})
    assert scenario.table["change"].sum() == pytest.approx(1)
    assert "in points" not in repr(scenario)


def test_minutes_give_what_hours_do(days, fitted):
    minutes = days.assign(**(60 * days[[*GOODS, "hours"]]))
    found = mdcev().fit(minutes.assign(home=minutes["hours"] - minutes[GOODS].sum(axis=1)))
    np.testing.assert_allclose(
        found.predict(minutes.head()), 60 * fitted.predict(days.head()), 1e-3
    )


def test_a_good_that_nobody_takes_is_named(days):
    with pytest.warns(DataWarning, match="do not identify .*'asc_visit'"):
        assert mdcev().fit(days.assign(visit=0)).predict(days.head())["visit"].max() < 1e-4


@pytest.mark.parametrize(
    ("outside", "cells", "message"),
    [
        ("home", {"shop": np.nan}, "'shop' is empty or negative on row 8"),
        ("home", {"shop": -1}, "'shop' is empty or negative on row 8"),
        ("home", {"shop": 30}, "Nothing is left for the outside good 'home' on row 8"),
        ("home", {"sport": 1, "able": 0}, "'sport' is not available, but is above 0 on row 8"),
        ("home", {"hours": -3}, "the budget is negative or infinite on row 8"),
        (None, {"shop": 0}, "do not add up to 'hours' .* give outside="),
    ],
)
def test_a_faulty_row_is_named(days, outside, cells, message):
    faulty = days.copy()
    faulty.loc[7, list(cells)] = list(cells.values())
    with pytest.raises(InputError, match=message):
        mdcev(outside).fit(faulty)


def test_what_belongs_to_a_single_choice_is_refused(days, fitted):
    scenario = fitted.scenario(days.head(), {"hours": 9})
    for ask in (
        scenario.switches,
        scenario.consumer_surplus,
        lambda: fitted.logsum(days),
        lambda: fitted.calibrate(days),
    ):
        with pytest.raises(InputError, match="MDCEV model"):
            ask()
    with pytest.raises(InputError, match="explains 'shop', so it is no input"):
        MDCEV({"shop": {"a": 1}, "visit": {}}, budget="shop + visit")
