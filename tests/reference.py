"""The model in plain float64, summed over every latent state. The fast path is held to this."""

import itertools

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp, softmax

from mdcrbm import _core
from mdcrbm._columns.basis import Basis

UNKNOWN = _core.UNKNOWN


class Reference:
    def __init__(self, sizes, weights, visible_bias, hidden_bias):
        self.sizes = list(sizes)
        self.first = np.cumsum([0, *self.sizes])
        self.weights, self.visible_bias, self.hidden_bias = weights, visible_bias, hidden_bias
        self.columns = [
            _core.Column(f"c{i}", labels=[str(k) for k in range(size)])
            for i, size in enumerate(self.sizes)
        ]

    @classmethod
    def random(cls, sizes, hidden, spread=1.0, seed=0):
        rng = np.random.default_rng(seed)
        weights = rng.normal(0, spread, (sum(sizes), hidden)).clip(-29, 29)
        # Centred, so that every latent unit takes both values.
        visible_bias = rng.normal(0, 1, sum(sizes)) - weights.sum(axis=1) / 2
        arrays = weights, visible_bias, rng.normal(0, 0.5, hidden)
        return cls(sizes, *(array.astype(np.float32).astype(np.float64) for array in arrays))

    def span(self, column):
        return slice(self.first[column], self.first[column + 1])

    def conditional(self, rows, column):
        """P(column | all other cells) for rows x columns of states."""
        own = self.weights[self.first[:-1] + rows]
        field = self.hidden_bias + np.delete(own, column, axis=1).sum(axis=1)
        span = self.span(column)
        gains = np.logaddexp(0, field[:, None, :] + self.weights[span]).sum(axis=2)
        return softmax(self.visible_bias[span] + gains, axis=1)

    def activations(self, rows):
        return expit(self.hidden_bias + self.weights[self.first[:-1] + rows].sum(axis=1))

    def log_pseudo_likelihood(self, rows):
        """Rows x columns."""
        each = [self.conditional(rows, i)[np.arange(len(rows)), x] for i, x in enumerate(rows.T)]
        return np.log(each).T

    @property
    def latent_states(self):
        return np.array(list(itertools.product([0, 1], repeat=len(self.hidden_bias))))

    def logits(self, column):
        """Latent states x the column's states."""
        span = self.span(column)
        return self.visible_bias[span] + self.latent_states @ self.weights[span].T

    def latent_posterior(self, row):
        scores = self.latent_states @ self.hidden_bias
        for column, state in enumerate(row):
            logits = self.logits(column)
            scores = scores + (logsumexp(logits, axis=1) if state == UNKNOWN else logits[:, state])
        return softmax(scores)

    def pair(self, latent_probabilities, a, b):
        """The joint distribution of two columns, given one over the latent states."""
        first, second = (softmax(self.logits(column), axis=1) for column in (a, b))
        return np.einsum("h,hk,hl->kl", latent_probabilities, first, second)

    def marginal(self, row, column):
        return self.latent_posterior(row) @ softmax(self.logits(column), axis=1)

    def nothing_known(self):
        return [UNKNOWN] * len(self.sizes)

    def draw_latents(self, count, seed=0):
        """Positions in `latent_states`, drawn systematically so that a pool adds little noise."""
        cumulative = np.cumsum(self.latent_posterior(self.nothing_known()))
        chosen = np.searchsorted(cumulative, (np.arange(count) + 0.5) / count)
        return np.random.default_rng(seed).permutation(chosen)

    def draw_rows(self, count, seed=0):
        rng = np.random.default_rng(seed)
        latents = self.draw_latents(count, seed)
        columns = []
        for column in range(len(self.sizes)):
            logits = self.logits(column)[latents]
            columns.append((logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
        return np.array(columns).T

    def model(self, members=(), member_weights=None):
        latents = self.latent_states[members] if len(members) else np.empty((0, 1), int)
        bits = np.packbits(latents, axis=1, bitorder="little")
        weights = np.ones(len(bits)) if member_weights is None else member_weights
        arrays = self.weights, self.visible_bias, self.hidden_bias
        return _core.Model(self.columns, *arrays, bits, weights)

    def engine(self, backend, members=(), member_weights=None):
        return _core.Engine(backend, self.model(members, member_weights))


def cells(rows):
    return np.array(rows, np.uint16).T.copy()


def flat(variables):
    return np.concatenate([array.ravel() for array in variables])


def make_trainer(backend, columns, bases, start, *, states, **changes):
    basis = Basis.stacked(bases)
    settings = {
        "leans": None,
        "method": _core.Method.pseudo,
        "gibbs_steps": 1,
        "contrasts": 1000,
        "row_weights": np.ones(states.shape[1]),
        "column_weights": np.ones(len(columns)),
        "places": np.zeros((basis.states, 3)),
        "momentum": None,
        "state_shares": np.zeros(basis.states),
        "penalty": np.zeros(basis.coefficients),
        "penalty_taper": 100,
    }
    arrays = basis.arrays()
    return _core.Trainer(
        backend, columns, hidden=len(start[2]), basis=arrays, states=states, start=start,
        **settings | changes,
    )  # fmt: skip


def assert_follows(outcomes, probabilities):
    """A chi-square test at a level that a right sampler fails once in a million seeds."""
    expected = np.ravel(probabilities) * len(outcomes)
    observed = np.bincount(outcomes, minlength=len(expected))
    rare = expected < 10
    if rare.any():
        assert observed[rare].sum() <= stats.poisson.isf(1e-6, expected[rare].sum())
    statistic = ((observed - expected)[~rare] ** 2 / expected[~rare]).sum()
    assert stats.chi2.sf(statistic, max((~rare).sum() - (not rare.any()), 1)) > 1e-6


def assert_pair_follows(states, a, b, probabilities):
    assert_follows(states[a].astype(int) * probabilities.shape[1] + states[b], probabilities)


def assert_share(flags, expected, *other_sample_sizes):
    """Within five standard errors of this sample, and of those that the model rests on."""
    variance = expected * (1 - expected) * sum(1 / n for n in (len(flags), *other_sample_sizes))
    assert abs(np.mean(flags) - expected) <= 5 * np.sqrt(variance)
