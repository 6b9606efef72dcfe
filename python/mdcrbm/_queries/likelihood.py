"""The queries that score whole rows: `log_likelihood` and `free_energy`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError, listing
from .._columns import geography
from .._columns.numbers import Numbers
from .._columns.variable import Cells, States, require_finite
from .._frames.frame import Frame, NativeFrame, Values
from .._frames.timestamps import local_times
from .._model.fitted import Fitted
from .given import encode, naming_contradictions
from .zone_likelihood import chances_in_parts, log_chances, ring_correction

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
        given = encode(self.fitted, frame, lenient=self.lenient, threads=self.threads)
        cells, outside = self._free_cells(frame, given, stand_ins=method == "pseudo")
        errors = np.zeros(frame.rows)
        if method == "pseudo":
            require_finite(self.fitted.free, "A pseudo-likelihood")
            scores, kinds = self._pseudo(cells), np.full(frame.rows, METHODS.index(method))
        else:
            self._check(method)
            by_row, once = (
                self._enumerates(method, n) for n in (ENUMERATED_BY_ROW, ENUMERATED_ONCE)
            )
            filled, gains = self._fill_lone_cells(cells.states)
            scores, errors = self._log_masses(filled, cells.leans, 0 if by_row else ROW_STEPS)
            log_partition, error = self._log_partition(once)
            scores += gains + self.fitted.queries.masked_evidence(given, self.threads)[:, 0]
            scores += ring_correction(self.fitted, cells.states, self.threads)
            scores, errors = scores - log_partition, np.hypot(errors, error)
            exact = once & (by_row | (filled != _core.UNKNOWN).all(axis=0))
            kinds = np.where(exact, METHODS.index("exact"), METHODS.index("estimated"))
        columns = {
            "log_likelihood": pa.array(scores + outside),
            "standard_error": pa.array(errors),
            "kind": pa.array(METHODS).take(kinds),
        }
        return frame.beside({name: Values(array) for name, array in columns.items()})

    def free_energy(self, frame: Frame) -> NativeFrame:
        given = encode(self.fitted, frame, lenient=self.lenient, threads=self.threads)
        cells = self._free_cells(frame, given, stand_ins=False)[0]
        steps = 0 if self._enumerates("auto", ENUMERATED_BY_ROW) else ROW_STEPS
        filled, gains = self._fill_lone_cells(cells.states)
        masses = self._log_masses(filled, cells.leans, steps)[0] + gains
        masses = masses + self.fitted.queries.masked_evidence(given, self.threads)[:, 0]
        return frame.beside({"free_energy": Values(pa.array(-masses))})

    def _free_cells(self, frame: Frame, given: Cells, *, stand_ins: bool) -> tuple[Cells, Floats]:
        """The free columns, of which only real-valued units keep their leans.

        Also returns what turns the likelihood of their states into that of the user's numbers.
        """
        fitted, free = self.fitted, len(self.fitted.free)
        with naming_contradictions(fitted, frame.first):
            states, deduced, _, _ = fitted.queries.deduce(given, stand_ins)
        leans, scores = np.zeros((free, frame.rows), np.float32), np.zeros(frame.rows)
        for i, variable in enumerate(fitted.variables):
            lookup = fitted.lookups.get(i)
            if not isinstance(variable, Numbers) or (i >= free and lookup is None):
                continue
            known = states[i] < variable.magnitudes
            if lookup is not None:
                known &= np.isin(states[i], lookup[1])
            if not known.any():
                continue
            if i in fitted.tracked:
                numbers = deduced[fitted.tracked[i]]
            else:
                times = local_times(
                    frame, {n: s for n, s in fitted.dated.items() if n == variable.name}
                )
                numbers = variable.read(times.get(variable.name, frame.column(variable.name)))
            if units := variable.column.units:
                leans[i] = variable.codec.encode(numbers)[1]
                scores[known] -= np.log(units.spread).sum()
            else:
                scores[known] += np.log(variable.codec.likelihood(numbers[known]))
        geography.deduce(fitted.model.geography, states)
        return Cells(states[:free], leans, deduced), scores + self._stretch(deduced)

    def _stretch(self, numbers: Floats) -> Floats | float:
        """From the density of each hidden ratio to that of the number that it stands for."""
        fitted = self.fitted
        total: Floats | float = 0.0
        for formula in fitted.links["formulas"]:
            if formula["is_product"]:
                base, ratio = (numbers[fitted.tracked[part]] for part in formula["parts"])
                own, hidden = (
                    fitted.model.columns[i].numbers
                    for i in (formula["column"], formula["parts"][1])
                )
                assert own is not None
                assert hidden is not None
                usable = (base > 0) & ~np.isnan(ratio)
                steps = (own.grid or 1) / (hidden.grid or 1)
                total = total + np.log(np.divide(steps, base, np.ones(len(base)), where=usable))
        return total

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

    def _fill_lone_cells(self, states: States) -> tuple[States, Floats]:
        """A row's only unknown cell needs no annealing: its likeliest state's chance says, exactly,
        how much log mass the other states add."""
        free, filled, gains = self.fitted.free, states.copy(), np.zeros(states.shape[1])
        if len(free) == 1 or any(variable.column.units for variable in free):
            return filled, gains
        lone = states == _core.UNKNOWN
        lone &= lone.sum(axis=0) == 1
        for i in np.flatnonzero(lone.any(axis=1)).tolist():
            rows = np.flatnonzero(lone[i])
            for part, chances in chances_in_parts(
                self.fitted.engine, states, i, free[i].states, rows, self.threads
            ):
                filled[i, part], gains[part] = chances.argmax(axis=1), -np.log(chances.max(axis=1))
        return filled, gains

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
        separations = {each.column for each in self.fitted.model.geography.separations}
        engine = self.fitted.zoned_engine if separations else self.fitted.engine
        for i, variable in enumerate(self.fitted.free):
            if i in separations:
                continue
            neutral = any(
                each["neutral"] and each["inner"] == i for each in self.fitted.links["lookups"]
            )
            known = np.flatnonzero(cells.states[i] < variable.states - neutral)
            scores[known] += log_chances(
                engine, cells.states, i, variable.states, known, self.threads
            )
        return scores
