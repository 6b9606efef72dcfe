"""The queries that score whole rows: `log_likelihood` and `free_energy`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError, listing
from .._columns.numbers import Numbers
from .._columns.variable import Cells, States, require_finite
from .._frames.frame import Frame, NativeFrame, Values
from .._model.fitted import Fitted
from .given import encode
from .prediction import PROBABILITIES_AT_ONCE

METHODS = ("auto", "exact", "estimated", "pseudo")
# Latent units up to which their states are enumerated: once for the model, and for each row that
# has unknown cells. The first limit holds even on request.
MOST_ENUMERATED = 26
ENUMERATED_ONCE = 20
ENUMERATED_BY_ROW = 11
RUNS = 32  # of 16 chains each, for the partition function
RUN_STEPS = 4000
ROW_STEPS = 1000
TYPICAL_ROWS = 20_000


class Scoring(NamedTuple):
    fitted: Fitted
    seed: int
    lenient: bool
    threads: int

    def log_likelihood(self, frame: Frame, method: str) -> NativeFrame:
        if method not in METHODS:
            raise InputError(f"method must be one of {listing(METHODS)}, not {method!r}.")
        cells = self._encode(frame)
        errors = np.zeros(frame.rows)
        if method == "pseudo":
            require_finite(self.fitted.free, "A pseudo-likelihood")
            scores, kinds = self._pseudo(cells), np.full(frame.rows, METHODS.index(method))
        else:
            self._check(method)
            by_row, once = (
                self._enumerates(method, n) for n in (ENUMERATED_BY_ROW, ENUMERATED_ONCE)
            )
            scores, errors = self._log_masses(cells.states, cells.leans, 0 if by_row else ROW_STEPS)
            log_partition, error = self._log_partition(once)
            scores, errors = scores - log_partition, np.hypot(errors, error)
            exact = once & (by_row | (cells.states != _core.UNKNOWN).all(axis=0))
            kinds = np.where(exact, METHODS.index("exact"), METHODS.index("estimated"))
        columns = {
            "log_likelihood": pa.array(scores + self._within_states(cells)),
            "standard_error": pa.array(errors),
            "kind": pa.array(METHODS).take(kinds),
        }
        return frame.beside({name: Values(array) for name, array in columns.items()})

    def free_energy(self, frame: Frame) -> NativeFrame:
        cells = self._encode(frame)
        steps = 0 if self._enumerates("auto", ENUMERATED_BY_ROW) else ROW_STEPS
        masses = self._log_masses(cells.states, cells.leans, steps)[0]
        return frame.beside({"free_energy": Values(pa.array(-masses))})

    def _encode(self, frame: Frame) -> Cells:
        """The free columns, with all their numbers. Only real-valued units keep their leans."""
        fitted, free = self.fitted, len(self.fitted.free)
        given: dict[int, Floats] = {}
        cells = encode(fitted, frame, lenient=self.lenient, threads=self.threads, numbers=given)
        states, deduced = fitted.queries.deduce(cells)
        numbers = np.full((free, frame.rows), np.nan)
        leans = np.zeros(numbers.shape, np.float32)
        for i, variable in enumerate(fitted.free):
            if i in fitted.tracked:
                numbers[i] = deduced[fitted.tracked[i]]
            elif i in given:
                numbers[i] = given[i]
            if isinstance(variable, Numbers) and variable.column.units:
                leans[i] = variable.codec.encode(numbers[i])[1]
        return Cells(states[:free], leans, numbers)

    def _check(self, method: str) -> None:
        for variable in self.fitted.free:
            if (units := variable.column.units) and units.family == _core.Family.softplus:
                raise InputError(
                    f"Column {variable.name!r} is a softplus unit, which has no exact energy, and "
                    "so no likelihood. Fit it with unit='gaussian', or use free_energy."
                )
        if method == "exact" and (hidden := len(self.fitted.model.hidden_bias)) > MOST_ENUMERATED:
            raise InputError(
                f"An exact likelihood needs at most {MOST_ENUMERATED} latent units, and this model "
                f"has {hidden}. Leave out method, for an estimate."
            )

    def _enumerates(self, method: str, most: int) -> bool:
        return method == "exact" or (
            method == "auto" and len(self.fitted.model.hidden_bias) <= most
        )

    def _log_masses(
        self, states: States, leans: np.ndarray | None, steps: int, *, alike: bool = True
    ) -> tuple[Floats, Floats]:
        """Rows are `alike` in their random numbers, so that none depends on its position."""
        keys = np.zeros(states.shape[1], np.uint64) if alike else None
        typical = self._typical(steps > 0 and bool((states == _core.UNKNOWN).any()))
        masses, errors = _core.log_masses(
            self.fitted.backend,
            self.fitted.model,
            states,
            leans,
            steps,
            typical,
            self.seed,
            keys,
            self.threads,
        ).T
        return masses, errors

    def _typical(self, needed: bool) -> Floats:
        """Its sample would cost far more than a query on a few rows, so the last one is kept."""
        seed, typical = self.fitted.typical.get(needed, (None, None))
        if typical is None or seed != self.seed:
            typical = self._draw_typical(TYPICAL_ROWS * needed)
            self.fitted.typical[needed] = self.seed, typical
        return typical

    def _draw_typical(self, rows: int) -> Floats:
        drawn = self.fitted.queries.sample(rows, self.seed, self.threads)[0]
        counts = (
            np.bincount(states, minlength=variable.states) + 0.5
            for variable, states in zip(self.fitted.free, drawn, strict=False)
        )
        pairs = zip(self.fitted.free, counts, strict=True)
        return np.concatenate([variable.typical(count / count.sum()) for variable, count in pairs])

    def _log_partition(self, exact: bool) -> tuple[float, float]:
        known = self.fitted.log_partitions
        if (key := None if exact else self.seed) not in known:
            nothing = np.full(
                (len(self.fitted.free), 1 if exact else RUNS), _core.UNKNOWN, np.uint16
            )
            runs = self._log_masses(nothing, None, 0 if exact else RUN_STEPS, alike=False)[0]
            weights = np.exp(runs - runs.max())
            error = weights.std() / weights.mean() / np.sqrt(RUNS - 1)
            known[key] = runs.max() + np.log(weights.mean()), error
        return known[key]

    def _pseudo(self, cells: Cells) -> Floats:
        scores = np.zeros(cells.states.shape[1])
        for i, variable in enumerate(self.fitted.free):
            known = np.flatnonzero(cells.states[i] != _core.UNKNOWN)
            for rows in np.array_split(
                known, 1 + len(known) * variable.states // PROBABILITIES_AT_ONCE
            ):
                states = cells.states[:, rows]
                probabilities = self.fitted.engine.probabilities(states, None, i, self.threads)
                own = probabilities[np.arange(len(rows)), states[i]]
                scores[rows] += np.log(np.maximum(own, np.finfo(own.dtype).tiny))
        return scores

    def _within_states(self, cells: Cells) -> Floats:
        """From the likelihood of states and standardised values to that of the user's numbers."""
        scores = np.zeros(cells.states.shape[1])
        for variable, states, numbers in zip(
            self.fitted.free, cells.states, cells.numbers, strict=True
        ):
            if not isinstance(variable, Numbers):
                continue
            known = states < variable.magnitudes
            if units := variable.column.units:
                scores[known] -= np.log(units.spread).sum()
            else:
                scores[known] += np.log(variable.codec.likelihood(numbers[known]))
        return scores
