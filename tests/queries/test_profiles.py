"""Reading the latent units."""

import io

import numpy as np
import pandas as pd
import pytest

import mdcrbm


@pytest.fixture(scope="module")
def trips():
    """One hidden class, of three trips in ten, behind every column."""
    rng = np.random.default_rng(0)
    rushed = rng.random(6000) < 0.3
    flags = {name: np.where(rushed ^ (rng.random(6000) < 0.03), "$x$", "no") for name in "abc"}
    return pd.DataFrame(flags).assign(km=rng.gamma(20, np.where(rushed, 1, 0.2)).round(1))


@pytest.fixture(scope="module")
def models(trips):
    return [mdcrbm.RBM(1, seed=seed).fit(trips) for seed in range(3)]


def test_a_unit_finds_the_hidden_class_whatever_the_seed(models):
    units = models[0].latent_units(models[1:])
    unit = units.table.iloc[0]
    assert min(unit["size"], 1 - unit["size"]) == pytest.approx(0.3, abs=0.03)
    assert unit["stability"] > 0.95
    assert ("a $x$" if unit["size"] < 0.5 else "a no") in unit["traits"]


def test_a_profile_is_the_share_of_a_trait_where_the_unit_is_on(model):
    units, trips = model.latent_units(), model.sample(100_000, seed=5)
    active = model.transform(trips)
    np.testing.assert_allclose(units.table["size"], active.mean(), atol=0.015)
    walks = units.profiles.query("column == 'mode' and value == 'walk'").set_index("unit")
    expected = active[trips["mode"] == "walk"].sum() / active.sum()
    common = active.mean() > 0.05
    np.testing.assert_allclose(walks["share"][common], expected[common], atol=0.04)
    np.testing.assert_allclose(units.profiles.groupby(["unit", "column"])["share"].sum(), 1, 1e-6)
    assert "stability" not in units.table


def test_unrelated_units_are_not_stable(models, trips):
    blind = mdcrbm.RBM(1).fit(trips.assign(km=1.0, a="no", b="no", c="no"))
    with pytest.warns(mdcrbm.DataWarning, match="far outside"):
        assert models[0].latent_units(blind).table["stability"][0] < 0.1
    with pytest.raises(mdcrbm.InputError, match="same columns"):
        models[0].latent_units([mdcrbm.RBM(1).fit(trips[["a", "b"]])])


def test_the_plot_shows_labels_as_text(models):
    figure = models[0].latent_units().plot()
    figure.savefig(io.BytesIO(), format="png")
    labels = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert len(labels) == 2
    assert "$x$" not in "".join(labels)
