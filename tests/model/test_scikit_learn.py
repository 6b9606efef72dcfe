"""`get_params`, `set_params` and `score`, alone and under scikit-learn."""

import numpy as np
import pytest

import mdcrbm


@pytest.fixture
def trips(new_trips):
    return new_trips[["mode", "purpose", "length"]][:900]


def test_arguments_come_back_as_given():
    schema = {"age": "count"}
    arguments = mdcrbm.RBM(7, schema=schema, seed=None).get_params()
    assert (arguments["hidden"], arguments["seed"], arguments["links"]) == (7, None, True)
    assert arguments["schema"] is schema
    classic = mdcrbm.RBM.classic(5, momentum=0.5)
    assert mdcrbm.RBM(**classic.get_params())._settings == classic._settings


def test_set_params_checks_all_before_it_changes_any(trips):
    model = mdcrbm.RBM(4, epochs=1).fit(trips)
    with pytest.raises(mdcrbm.InputError, match="Did you mean 'hidden'"):
        model.set_params(hiden=6)
    with pytest.raises(mdcrbm.InputError, match="epochs must be"):
        model.set_params(hidden=6, epochs=0)
    assert model.get_params()["hidden"] == 4
    assert model.set_params(hidden=6).transform(trips).shape[1] == 4
    assert model.fit(trips).transform(trips).shape[1] == 6


def test_score_is_the_weighted_mean_and_passes_over_new_labels(trips):
    trips = trips.assign(w=1 + trips.index % 3)
    model = mdcrbm.RBM(4, epochs=1).fit(trips, weight="w")
    trips = trips.assign(mode=np.where(trips.index == 0, "ferry", trips["mode"]))
    scores = model.log_likelihood(trips, method="pseudo", unseen="missing")["log_likelihood"]
    assert model.score(trips) == pytest.approx(np.average(scores, weights=trips["w"]))
    assert model.score(trips, trips["mode"]) == model.score(trips)
    with pytest.raises(mdcrbm.InputError, match="no separate y"):
        model.fit(trips.drop(columns="mode"), trips["mode"])


def test_scikit_learn_clones_and_chooses(trips):
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.base import clone

    model = mdcrbm.RBM(8, schema={"length": mdcrbm.Real(bins=8)}, epochs=10)
    assert clone(model).get_params() == model.get_params()
    scores = selection.cross_val_score(model, trips, cv=2, error_score="raise")
    assert scores[0] == clone(model).fit(trips[450:]).score(trips[:450])
    search = selection.GridSearchCV(model, {"learning_rate": [1e-6, 0.05]}, cv=2).fit(trips)
    assert search.best_params_ == {"learning_rate": 0.05}
