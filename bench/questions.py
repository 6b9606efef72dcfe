"""Questions with columns absent, put to one model and to a LightGBM that is trained for each."""

from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import mutual_info_score

import mdcrbm
import scoring

MOST_TARGETS = 6
MOST_LABELS = 25
MOST_COMMON = 0.9
TEST_ROWS = 2000
OWN_ROWS = 10_000
RIVAL = scoring.TREES | {
    "objective": "multiclass",
    "num_leaves": 15,
    "lambda_l2": 5,
    "min_sum_hessian_in_leaf": 1,
    "early_stopping_round": 10,
}


class Question(NamedTuple):
    kind: str
    target: str
    known: list[str]


def choose(train: pd.DataFrame, seed: int = 0) -> list[Question]:
    """Three for each of some columns of labels. `train` has only the modelled columns."""
    rng = np.random.default_rng(seed)
    binned = pd.DataFrame(scoring.codes(train, train).T, columns=train.columns)
    labels = train.select_dtypes(exclude=["number", "bool"])
    sizes, commonest = labels.nunique(), labels.apply(lambda c: c.value_counts(True).max())
    first, *rest = sizes.index[(sizes <= MOST_LABELS) & (commonest < MOST_COMMON)]
    questions = []
    for target in [first, *rng.permutation(rest).tolist()][:MOST_TARGETS]:
        others, richest = train.columns.drop(target), sizes.drop(target).idxmax()
        telling = pd.Series(
            {name: mutual_info_score(binned[target], binned[name]) for name in others}
        )
        by_telling = telling.sort_values(ascending=False, kind="stable").index
        known = {
            "few": [richest, *rng.choice(others.drop(richest), 2, replace=False)],
            "half": rng.choice(others, len(others) // 2, replace=False),
            "untied": by_telling[max(2, len(others) // 7) :],
        }
        questions += [Question(kind, target, list(names)) for kind, names in known.items()]
    return questions


def asked_rows(test: pd.DataFrame) -> pd.DataFrame:
    return test.sample(min(TEST_ROWS, len(test)), random_state=0)


def rival_loss(
    train: pd.DataFrame, test: pd.DataFrame, group: str | None, question: Question
) -> float:
    """An eighth of the training groups tell the trees when to stop."""
    rows = scoring.features([train, test], question.known)
    seen, asked = rows.head(len(train)), rows.tail(len(test))
    outcomes, labels = train[question.target].astype(str).factorize()
    watched = scoring.group_numbers(train, group) % 8 == 0
    trees = lightgbm.train(
        RIVAL | {"num_class": len(labels)},
        lightgbm.Dataset(seen[~watched], outcomes[~watched]),
        num_boost_round=300,
        valid_sets=[lightgbm.Dataset(seen[watched], outcomes[watched])],
    )
    stated = pd.DataFrame(trees.predict(asked), columns=labels)
    return scoring.log_loss(test, question.target, stated)


def answer(
    model: mdcrbm.RBM, test: pd.DataFrame, own: pd.DataFrame, question: Question
) -> dict[str, float]:
    """The log-loss on test rows. And on the model's `own` free rows, the largest gap between a
    label's share and its mean probability (`proba`), or its share in new draws (`draws`)."""
    _, target, known = question
    stated = model.predict_proba(test[known], target, unseen="missing")
    shares = {
        "proba": model.predict_proba(own[known], target).mean(),
        "draws": model.sample(given=own[known], seed=1_000_003)[target].value_counts(True),
    }
    free = own[target].value_counts(True).rename(str)
    gaps = {name: s.rename(str).sub(free, fill_value=0).abs().max() for name, s in shares.items()}
    return {"log-loss": scoring.log_loss(test, target, stated), **gaps}
