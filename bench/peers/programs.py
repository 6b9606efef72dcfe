"""mdcrbm and the peers that run in its environment, as `tasks.perform` takes them."""

import lightgbm
import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import mdcrbm

ROWS_PER_LEAF = 20
LEVELS = [(i + 0.5) / 10 for i in range(10)]


class Ours:
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, train: pd.DataFrame, group: str | None) -> None:
        self.model = mdcrbm.RBM(seed=self.seed, progress=False).fit(train, group=group)

    def sample(self, rows: int) -> pd.DataFrame:
        return self.model.sample(rows, seed=self.seed)

    def predict_proba(self, test: pd.DataFrame) -> pd.DataFrame:
        return self.model.predict_proba(test, test.columns[0], unseen="missing")

    def distribution(self, test: pd.DataFrame, name: str) -> pd.DataFrame:
        """Probabilities of labels, or quantiles of a number at `LEVELS`."""
        if not pd.api.types.is_numeric_dtype(test[name]):
            return self.model.predict_proba(test, name, unseen="missing")
        found = self.model.predict(test, name, quantiles=LEVELS, unseen="missing")
        return found.drop(columns=name)

    def sample_given(self, given: pd.DataFrame) -> pd.DataFrame:
        return self.model.sample(given=given, seed=self.seed, unseen="missing")

    def impute(self, holed: pd.DataFrame) -> pd.DataFrame:
        return self.model.impute(holed, seed=self.seed, unseen="missing")


class Coded:
    """For the peers that take arrays, where a label is its place among the training labels."""

    def __init__(self, seed: int) -> None:
        self.seed, self.rng = seed, np.random.default_rng(seed)

    def learn_codes(self, train: pd.DataFrame, group: str | None) -> np.ndarray:
        self.trips = train.drop(columns=group or [])
        texts = self.trips.select_dtypes(exclude="number")
        self.labels = {name: pd.Index(sorted(set(column))) for name, column in texts.items()}
        return self.encode(self.trips)

    def encode(self, trips: pd.DataFrame) -> np.ndarray:
        codes = {
            name: labels.get_indexer(trips[name])
            for name, labels in self.labels.items()
            if name in trips
        }
        return trips.assign(**{n: np.where(c < 0, np.nan, c) for n, c in codes.items()}).to_numpy(
            np.float32
        )


class SequentialCart(Coded):
    """As in R's synthpop, each column copies a training row from the leaf that it reaches."""

    def fit(self, train: pd.DataFrame, group: str | None) -> None:
        self.codes, self.steps = self.learn_codes(train, group), []
        for i, name in list(enumerate(self.trips))[1:]:
            kind = DecisionTreeClassifier if name in self.labels else DecisionTreeRegressor
            tree = kind(min_samples_leaf=ROWS_PER_LEAF, random_state=self.seed)
            leaves = tree.fit(self.codes[:, :i], self.codes[:, i]).apply(self.codes[:, :i])
            sizes = np.bincount(leaves)
            self.steps.append((tree, leaves.argsort(), sizes.cumsum() - sizes, sizes))

    def sample(self, rows: int) -> pd.DataFrame:
        donors = self.rng.integers(len(self.codes), size=rows)
        return self._complete(self.codes[donors, :1], self.trips.iloc[donors, :1])

    def sample_given(self, given: pd.DataFrame) -> pd.DataFrame:
        return self._complete(self.encode(given), given)

    def _complete(self, first_codes: np.ndarray, first: pd.DataFrame) -> pd.DataFrame:
        codes = np.empty((len(first), self.codes.shape[1]), np.float32, order="F")
        codes[:, : first.shape[1]] = first_codes
        columns = {name: column.array for name, column in first.items()}
        for i in range(first.shape[1], codes.shape[1]):
            tree, by_leaf, starts, sizes = self.steps[i - 1]
            leaves = tree.apply(codes[:, :i], check_input=False)
            donors = by_leaf[starts[leaves] + self.rng.integers(sizes[leaves])]
            codes[:, i] = self.codes[donors, i]
            columns[self.trips.columns[i]] = self.trips.iloc[:, i].array.take(donors)
        return pd.DataFrame(columns)


class Boosted(Coded):
    """LightGBM, trained for one column alone, and stopped on a tenth of the groups."""

    def fit(self, train: pd.DataFrame, group: str | None) -> None:
        self.codes = self.learn_codes(train, group)
        self.held = (pd.factorize(train[group])[0] if group else np.arange(len(train))) % 10 == 0
        self.first = self._classifier(0)

    def predict_proba(self, test: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            self._predict(self.first, 0, test), columns=self.labels[test.columns[0]]
        )

    def distribution(self, test: pd.DataFrame, name: str) -> pd.DataFrame:
        column = self.trips.columns.get_loc(name)
        if name in self.labels:
            trees = self._classifier(column)
            return pd.DataFrame(self._predict(trees, column, test), columns=self.labels[name])
        settings = {"objective": "quantile", "learning_rate": 0.1}
        forests = {level: self._train(column, alpha=level, **settings) for level in LEVELS}
        return pd.DataFrame({k: self._predict(v, column, test) for k, v in forests.items()})

    def _classifier(self, column: int) -> lightgbm.Booster:
        classes = len(self.labels[self.trips.columns[column]])
        return self._train(column, objective="multiclass", num_class=classes, learning_rate=0.05)

    def _train(self, column: int, **settings: object) -> lightgbm.Booster:
        inputs, names = np.delete(self.codes, column, 1), self.trips.columns.delete(column)
        labelled = [i for i, name in enumerate(names) if name in self.labels]
        parts = [
            lightgbm.Dataset(inputs[rows], self.codes[rows, column], categorical_feature=labelled)
            for rows in (~self.held, self.held)
        ]
        settings |= {
            "min_data_in_leaf": 50,
            "feature_fraction": 0.8,
            "lambda_l2": 5,
            "early_stopping_round": 30,
            "seed": self.seed,
            "num_threads": 1,
            "verbose": -1,
        }
        return lightgbm.train(settings, parts[0], 2000, valid_sets=parts[1:])

    def _predict(self, trees: lightgbm.Booster, column: int, test: pd.DataFrame) -> np.ndarray:
        return trees.predict(np.delete(self.encode(test), column, 1), num_threads=1)


class Iterative(Coded):
    """With trees, and a column for each common label. The limits keep it to minutes."""

    MOST_LABELS = 30
    MOST_ROWS = 20_000

    def fit(self, train: pd.DataFrame, group: str | None) -> None:
        self.learn_codes(train, group)
        self.common = {
            n: self.trips[n].value_counts().index[: self.MOST_LABELS] for n in self.labels
        }
        trees = ExtraTreesRegressor(
            10, min_samples_leaf=5, max_features=0.3, random_state=self.seed
        )
        self.imputer = IterativeImputer(trees, max_iter=1, random_state=self.seed)
        rows = self.trips.sample(min(len(self.trips), self.MOST_ROWS), random_state=self.seed)
        self.imputer.fit(self._spread(rows).to_numpy())

    def _spread(self, trips: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, column in trips.items():
            if name not in self.common:
                columns[name, ""] = column
            for label in self.common.get(name, ()):
                columns[name, label] = (column == label).astype(float).where(column.notna())
        return pd.DataFrame(columns)

    def impute(self, holed: pd.DataFrame) -> pd.DataFrame:
        spread = self._spread(holed)
        spread[:] = self.imputer.transform(spread.to_numpy())
        guesses = {n: spread[n].idxmax(axis=1) if n in self.common else spread[n] for n in holed}
        return holed.fillna(pd.DataFrame(guesses))


PROGRAMS = {
    "mdcrbm": Ours,
    "CART": SequentialCart,
    "LightGBM": Boosted,
    "IterativeImputer": Iterative,
}
