"""Scores for a synthetic table from any source, so that generators can be compared."""

import functools
import itertools
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Floats, Indices
from .._base.errors import InputError, require_columns
from .._discovery.types import give_type
from .._frames.arrow import as_text, is_number, measure_of, plain
from .._frames.frame import NativeFrame
from .._frames.notation import Notation
from .._frames.roles import read_weights
from .._io.opening import open_frame
from . import metrics

ORDERS = (1, 2, 3)
PROBES = 4000
REDRAWS = 5
TAIL = 0.001


def score(
    train: NativeFrame,
    test: NativeFrame,
    synthetic: NativeFrame,
    *,
    weight: str | None = None,
    group: str | None = None,
) -> dict[str, float]:
    """`tv1` to `tv3`, `srmse1` to `srmse3`, `closer`, `copies` and `tails`.

    Numbers are binned at the quantiles of `train`. `weight` and `group` are not scored.
    """
    original = _Table(train, "train", weight, group)
    real = _Table(test, "test", weight, group, like=original)
    made = _Table(synthetic, "synthetic", None, None, like=original)
    rng = np.random.default_rng(0)
    size = min(original.rows, real.rows)
    first, second, probes = (
        table.codes(metrics.FINE_BINS)[:, rng.permutation(table.rows)[:rows]]
        for table, rows in [(original, size), (real, size), (made, PROBES)]
    )
    return {
        **_distances(real, made.codes(10)),
        "closer": float(metrics.closer(probes, first, second).mean()),
        **made.copies_and_tails(),
    }


def floors(
    train: NativeFrame, test: NativeFrame, *, weight: str | None = None, group: str | None = None
) -> dict[str, float]:
    """What real rows score. For distances they are redrawn, since any sampler adds that noise."""
    original = _Table(train, "train", weight, group)
    real = _Table(test, "test", weight, group, like=original)
    rng, codes = np.random.default_rng(0), original.codes(10)
    chances = original.weights / original.weights.sum()
    runs = [
        _distances(real, codes[:, rng.choice(original.rows, original.rows, p=chances)])
        for _ in range(REDRAWS)
    ]
    means = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
    return {**means, "closer": 0.5, **real.copies_and_tails()}


def log_loss(test: NativeFrame, target: str, probabilities: NativeFrame) -> float:
    """Of probabilities with a row for each test row and a column for each label of `target`."""
    real, stated = open_frame(test, "test"), open_frame(probabilities, "probabilities")
    require_columns([target], real.names, "target")
    if stated.rows != real.rows:
        raise InputError(f"There are {stated.rows:,} rows of probabilities for {real.rows:,} rows.")
    matrix = np.column_stack([*map(stated.column, stated.names), np.zeros(real.rows)])
    labels = as_text(pa.array(stated.names))
    chosen = pc.index_in(as_text(real.column(target)), labels).fill_null(-1).to_numpy()
    return float(metrics.surprise(matrix[np.arange(real.rows), chosen]).mean())


class _Table:
    """Columns as floats. A label is its place among the labels of the training table."""

    def __init__(
        self,
        source: NativeFrame,
        role: str,
        weight: str | None,
        group: str | None,
        like: "_Table | None" = None,
    ) -> None:
        self.frame = open_frame(source, role)
        self.rows = self.frame.rows
        self.training: _Table = like or self
        self.names: list[str] = (
            like.names
            if like
            else [name for name in self.frame.names if name not in (weight, group)]
        )
        require_columns([*self.names, *filter(None, [weight, group])], self.frame.names, role)
        if self.rows == 0 or not self.names:
            raise InputError(f"{role} is empty.")
        self.weights = read_weights(self.frame, weight) if weight else np.ones(self.rows)

    @functools.cached_property
    def arrays(self) -> dict[str, pa.Array]:
        arrays = {name: self.frame.column(name) for name in self.names}
        return {name: give_type(a) if self.frame.untyped else a for name, a in arrays.items()}

    def is_numeric(self, name: str) -> bool:
        kind = self.training.arrays[name].type
        return is_number(kind) or bool(pa.types.is_temporal(kind))

    @functools.cached_property
    def values(self) -> dict[str, Floats]:
        values = {}
        for name, array in self.arrays.items():
            original = self.training.arrays[name]
            if self.is_numeric(name):
                values[name] = Notation(name, measure_of(original.type)).read(plain(array))
            else:
                places = pc.index_in(as_text(array), as_text(original).unique())
                values[name] = places.fill_null(-1).to_numpy() + 1.0
        return values

    def codes(self, bins: int) -> Indices:
        return np.array(
            [
                metrics.bin_numbers(
                    values, metrics.quantile_edges(self.training.values[name], bins)
                )
                if self.is_numeric(name)
                else values
                for name, values in self.values.items()
            ],
            np.int64,
        )

    def copies_and_tails(self) -> dict[str, float]:
        originals = self.training.values
        kinds, _ = metrics.identify([np.append(self.values[n], originals[n]) for n in self.names])
        copied = np.isin(kinds[: self.rows], kinds[self.rows :])
        tails = [0.0]
        for name in filter(self.is_numeric, self.names):
            if not np.isnan(originals[name]).all():
                low, high = np.nanquantile(originals[name], [TAIL, 1 - TAIL])
                outside = (self.values[name] < low) | (self.values[name] > high)
                tails.append(float(np.average(outside, weights=self.weights)))
        return {"copies": float(np.average(copied, weights=self.weights)), "tails": max(tails)}


def _distances(real: _Table, codes: Indices) -> dict[str, float]:
    both = np.concatenate([real.codes(10), codes], axis=1)
    levels = [metrics.count_levels(column) for column in both]
    scores = dict.fromkeys((f"{kind}{order}" for kind in ("tv", "srmse") for order in ORDERS), 0.0)
    for order in ORDERS:
        tables = math.comb(len(both), order)
        if tables == 0:
            del scores[f"tv{order}"], scores[f"srmse{order}"]
        for chosen in itertools.combinations(range(len(both)), order):
            cells, size = metrics.cross([both[i] for i in chosen])
            first = metrics.shares(cells[: real.rows], size, real.weights)
            second = metrics.shares(cells[real.rows :], size)
            error = metrics.srmse((first - second) ** 2, [levels[i] for i in chosen])
            scores[f"tv{order}"] += metrics.total_variation(first, second) / tables
            scores[f"srmse{order}"] += error / tables
    return scores
