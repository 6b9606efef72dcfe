"""Scores for a synthetic table from any generator. docs/benchmarks.md defines them.

Tables are pandas frames with no empty cell. A column that is not numeric holds labels.
"""

import itertools
from collections.abc import Sequence

import lightgbm
import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.metrics import roc_auc_score

from mdcrbm._report import metrics

ORDERS = (1, 2, 3)
PROBES = 4000
REDRAWS = 5
TAIL = 0.001
TREES = {"min_data_in_leaf": 50, "num_threads": 1, "verbose": -1}
MOST_TAUGHT, MOST_ASKED = 40_000, 20_000
ROWS_FOR_FLAWS = MOST_TAUGHT + MOST_ASKED
FEW_VALUES = 12
SPIKE = 0.05
EXPECTED_ROWS = 20


def score(
    train: pd.DataFrame, test: pd.DataFrame, synthetic: pd.DataFrame, group: str | None = None
) -> dict[str, float]:
    """`tv1` to `tv3`, `srmse1` to `srmse3`, `closer`, `copies`, `tails` and `impossible`."""
    train = train.drop(columns=group or [])
    return {
        **_distances(codes(train, test), codes(train, synthetic)),
        "closer": closer(train, test, synthetic),
        **_of_rows(train, synthetic),
    }


def floors(train: pd.DataFrame, test: pd.DataFrame, group: str | None = None) -> dict[str, float]:
    """What real rows score. For distances they are redrawn, since any sampler adds that noise."""
    train, rng = train.drop(columns=group or []), np.random.default_rng(0)
    real, seen = codes(train, test), codes(train, train)
    runs = [_distances(real, rng.choice(seen, len(train), axis=1)) for _ in range(REDRAWS)]
    return {**pd.DataFrame(runs).mean(), "closer": 0.5, **_of_rows(train, test)}


def log_loss(test: pd.DataFrame, target: str, probabilities: pd.DataFrame) -> float:
    """Of probabilities with a row for each test row and a column for each label of `target`."""
    stated = np.column_stack([probabilities, np.zeros(len(test))])
    chosen = probabilities.columns.astype(str).get_indexer(test[target].astype(str))
    return float(metrics.surprise(stated[np.arange(len(test)), chosen]).mean())


def detection(real: pd.DataFrame, made: pd.DataFrame, group: str | None = None) -> float:
    """The two-fold AUC of boosted trees that tell the tables apart. A group stays in one fold."""
    made = made.sample(min(len(real), len(made)), random_state=0)
    rows = features([real, made], real.columns.drop(group or []))
    is_real = np.arange(len(rows)) < len(real)
    first = np.concatenate([group_numbers(table, group) for table in (real, made)]) % 2 == 0
    return float(np.mean([_auc(rows, is_real, taught) for taught in (first, ~first)]))


def flaws(
    train: pd.DataFrame, test: pd.DataFrame, synthetic: pd.DataFrame, group: str | None = None
) -> float:
    """The AUC, on test rows, of trees that learnt to tell training rows from synthetic ones."""
    taught, asked = min(len(train), MOST_TAUGHT), min(len(test), MOST_ASKED)
    if len(synthetic) < taught + asked:
        raise ValueError(f"flaws needs {taught + asked:,} synthetic rows.")
    parts = [
        *(train.sample(taught, random_state=0), synthetic.head(taught)),
        *(test.sample(asked, random_state=0), synthetic.tail(asked)),
    ]
    part = np.repeat(range(4), list(map(len, parts)))
    return _auc(features(parts, train.columns.drop(group or [])), part % 2 == 0, part < 2)


def impossible(train: pd.DataFrame, table: pd.DataFrame) -> float:
    """The share of rows with a pair of values that training never has, but should by chance."""
    columns = [_spikes_and_deciles(train[name], table[name]) for name in train]
    broken = np.zeros(len(table), bool)
    for first, second in itertools.combinations(columns, 2):
        cells, size = metrics.cross([first, second])
        trained, asked = slice(len(train)), slice(len(train), None)
        rows_of_first, rows_of_second = (
            np.bincount(column[trained], minlength=column.max() + 1)[column[asked]]
            for column in (first, second)
        )
        is_new = np.bincount(cells[trained], minlength=size)[cells[asked]] == 0
        broken |= is_new & (rows_of_first * rows_of_second >= EXPECTED_ROWS * len(train))
    return float(broken.mean())


def closer(train: pd.DataFrame, test: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    rng, size = np.random.default_rng(0), min(len(train), len(test))
    first, second, probes = (
        codes(train, table, 100)[:, rng.permutation(len(table))[:rows]]
        for table, rows in [(train, size), (test, size), (synthetic, PROBES)]
    )
    return float(metrics.closer(probes, first, second).mean())


def copies(train: pd.DataFrame, table: pd.DataFrame) -> float:
    rows = features([train, table], train.columns)
    kinds = rows.groupby(list(rows), observed=True, dropna=False).ngroup().to_numpy()
    return float(np.isin(kinds[len(train) :], kinds[: len(train)]).mean())


def tails(train: pd.DataFrame, table: pd.DataFrame) -> float:
    numbers = train.select_dtypes("number")
    low, high = (numbers.quantile(level) for level in (TAIL, 1 - TAIL))
    values = table[numbers.columns]
    return float(max([0, *(values.lt(low) | values.gt(high)).mean()]))


def codes(train: pd.DataFrame, table: pd.DataFrame, bins: int = 10) -> np.ndarray:
    """Columns x rows. Numbers are cut at the training quantiles, and a new label is 0."""
    return np.array(
        [
            np.digitize(table[name], _quantiles(column, bins))
            if is_numeric_dtype(column)
            else 1 + pd.Index(column.astype(str).unique()).get_indexer(table[name].astype(str))
            for name, column in train.items()
        ]
    )


def features(tables: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    """The tables in one, with the types that LightGBM takes. The first says which are numbers."""
    stacked = pd.concat([table[list(names)] for table in tables], ignore_index=True)
    labels = [name for name in names if not is_numeric_dtype(tables[0][name])]
    types = dict.fromkeys(names, float) | dict.fromkeys(labels, str)
    return stacked.astype(types).astype(dict.fromkeys(labels, "category"))


def group_numbers(table: pd.DataFrame, group: str | None) -> np.ndarray:
    return pd.factorize(table[group])[0] if group in table else np.arange(len(table))


def _auc(rows: pd.DataFrame, is_real: np.ndarray, taught: np.ndarray) -> float:
    lesson = lightgbm.Dataset(rows[taught], is_real[taught])
    trees = lightgbm.train(TREES | {"objective": "binary"}, lesson, num_boost_round=150)
    return float(roc_auc_score(is_real[~taught], trees.predict(rows[~taught])))


def _of_rows(train: pd.DataFrame, table: pd.DataFrame) -> dict[str, float]:
    return {measure.__name__: measure(train, table) for measure in (copies, tails, impossible)}


def _quantiles(column: pd.Series, bins: int) -> np.ndarray:
    return np.unique(np.nanquantile(column, np.linspace(0, 1, bins + 1)[1:-1]))


def _spikes_and_deciles(trained: pd.Series, other: pd.Series) -> np.ndarray:
    """Codes for both columns in one. A label, or a number that is common, has its own."""
    both = pd.concat([trained, other])
    if not is_numeric_dtype(trained):
        return pd.factorize(both.astype(str))[0]
    values, shares = pd.factorize(both)[0], trained.value_counts(normalize=True)
    if len(shares) <= FEW_VALUES:
        return values
    deciles = np.digitize(both, _quantiles(trained, 10), right=True)
    return pd.factorize(np.where(both.isin(shares.index[shares > SPIKE]), -1 - values, deciles))[0]


def _distances(real: np.ndarray, made: np.ndarray) -> dict[str, float]:
    both, rows, scores = np.hstack([real, made]), real.shape[1], {}
    levels = [metrics.count_levels(column) for column in both]
    for order in ORDERS[: len(both)]:
        found = []
        for chosen in itertools.combinations(range(len(both)), order):
            cells, size = metrics.cross([both[i] for i in chosen])
            first, second = (metrics.shares(side, size) for side in np.split(cells, [rows]))
            error = metrics.srmse((first - second) ** 2, [levels[i] for i in chosen])
            found.append((metrics.total_variation(first, second), error))
        scores[f"tv{order}"], scores[f"srmse{order}"] = np.mean(found, axis=0).tolist()
    return scores
