"""Default settings on real surveys. `bench/fidelity.py` has the full measure."""

import numpy as np
import pandas as pd
import pytest

import mdcrbm


@pytest.mark.parametrize(
    ("name", "most_log_loss"),
    [("london", 0.305), ("montreal", 0.770)],
)
def test_a_real_table_is_predicted_and_simulated(data_folder, name, most_log_loss):
    train, test = (
        pd.read_parquet(data_folder / "tables" / f"{name}_{part}.parquet")
        for part in ("train", "test")
    )
    model = mdcrbm.RBM().fit(train, group="household" if "household" in train else None)
    target = train.columns[0]
    probabilities = model.predict_proba(test, target, unseen="missing")
    chosen = probabilities.columns.get_indexer(test[target])
    likelihoods = np.where(chosen < 0, 1e-9, probabilities.to_numpy()[test.index, chosen])
    assert -np.log(likelihoods).mean() <= most_log_loss

    drawn = model.sample(200_000, seed=0)
    real = train[drawn.columns]
    pd.testing.assert_series_equal(drawn.dtypes, real.dtypes)
    shares = drawn[target].value_counts(normalize=True) - real[target].value_counts(normalize=True)
    assert shares.abs().max() < 0.005
    numbers = real.select_dtypes("number").columns
    correlations = (table[numbers].corr("spearman") for table in (drawn, real))
    np.testing.assert_allclose(*correlations, atol=0.03)
