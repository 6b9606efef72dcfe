"""Limits so low that a few thousand rows take the paths of a very large table."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from mdcrbm._fit import passes, rounds
from mdcrbm._io import parts, text_blocks

SMALL = {"hidden": 16, "epochs": 2, "batch_size": 128}


def shrink(monkeypatch, batch_cells=20_000):
    monkeypatch.setattr(parts, "BATCH_CELLS", batch_cells)
    monkeypatch.setattr(passes, "STUDIED_ROWS", 2000)
    monkeypatch.setattr(passes, "HELD_ROWS", 4000)
    monkeypatch.setattr(rounds, "SHARD_ROWS", 1024)
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 30_000)
    monkeypatch.setattr(text_blocks, "KEPT_BYTES", 250_000)
    monkeypatch.setattr("mdcrbm._fit.settings.LEAST_POOL", 2048)
    monkeypatch.setattr("mdcrbm._fit.pool.PROBES", 256)


def parquet(frame, path, rows=1500):
    table = frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame, None, False)
    pyarrow.parquet.write_table(table, path, row_group_size=rows)
    return path


def with_gaps(frame, *names):
    rng = np.random.default_rng(0)
    return frame.assign(**{name: frame[name].mask(rng.random(len(frame)) < 0.2) for name in names})


def content(model):
    return model._fitted.model.serialise()


def score(model, trips):
    return model.log_likelihood(trips, method="pseudo")["log_likelihood"].mean()
