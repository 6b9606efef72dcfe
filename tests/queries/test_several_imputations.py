"""Rubin's rules hold for the tables that `impute(draws=)` gives."""

import numpy as np
import pandas as pd

import mdcrbm


def test_intervals_cover_the_true_share(monkeypatch):
    monkeypatch.setattr("mdcrbm._fit.settings.LEAST_POOL", 8192)
    monkeypatch.setattr("mdcrbm._fit.pool.PROBES", 256)
    rows, draws, scores = 1000, 20, []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        sex = rng.integers(2, size=rows)
        mode = pd.Series(np.where(rng.random(rows) < 0.3 + 0.2 * sex, "bus", "car"))
        table = pd.DataFrame({"sex": sex, "mode": mode.mask(rng.random(rows) < 0.7)})
        filled = mdcrbm.RBM(8, epochs=40).fit(table).impute(table, draws=draws, seed=seed)
        shares = (filled["mode"] == "bus").groupby(filled["draw"]).mean()
        variance = (shares * (1 - shares)).mean() / rows + (1 + 1 / draws) * shares.var()
        scores.append((shares.mean() - 0.4) / np.sqrt(variance))
    # Their spread has a standard error of 0.11. Without the model's own uncertainty it is 1.5.
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.3
    assert (np.abs(scores) < 2.05).mean() >= 0.9
