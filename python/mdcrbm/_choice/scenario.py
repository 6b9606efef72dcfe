"""Shares under changed inputs, beside those of the base."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats
from .._base.checks import seed_of
from .._base.errors import InputError
from .._frames.changes import set_to
from .._frames.frame import Frame, NativeFrame, Values, table_of
from .effects import Effects, sides_of
from .fitted import FittedChoice
from .formulas import Formula
from .inputs import Rows, evaluate
from .queries import Queries, row_keys

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _formulas(fitted: FittedChoice, changes: Mapping[str, object]) -> dict[str, Formula]:
    numeric = [name for name, labels in fitted.design.inputs.items() if labels is None]
    return {n: Formula(changes[n], f"the change of {n!r}") for n in changes if n in numeric}


def columns_read(fitted: FittedChoice, changes: object) -> list[str]:
    formulas = _formulas(fitted, changes) if isinstance(changes, Mapping) else {}
    return [name for formula in formulas.values() for name in formula.columns]


def apply_changes(effects: Effects, frame: Frame, changes: Mapping[str, object]) -> Frame:
    """Every formula sees the base's values."""
    effects.check_changeable(changes)
    columns = {
        name: Values(pa.array(evaluate(formula, frame), from_pandas=True))
        for name, formula in _formulas(effects.fitted, changes).items()
    }
    columns |= {n: set_to(label, frame.rows) for n, label in changes.items() if n not in columns}
    return frame.with_columns(columns)


class Scenario:
    """`table` compares the expected shares, and `trips` is the table with its changes."""

    def __init__(
        self, effects: Effects, base: Frame, changed: Frame, weights: Floats, level: float
    ) -> None:
        if changed.rows != base.rows:
            raise InputError(
                f"The changed table has {changed.rows:,} rows, and the base {base.rows:,}. "
                "It must hold the same trips, in the same order."
            )
        self._effects, self._base, self._level = effects, base, level
        self._kept, self._weights = weights > 0, weights[weights > 0]
        self._sides = [Rows(frame).where(self._kept) for frame in (base, changed)]
        sides = sides_of(*map(effects.fitted.read, self._sides))
        before, after = effects.shares(sides, self._weights)
        change = after.values - before.values
        margin = effects.margins(after.gradients - before.gradients, level)
        self._numbers = {
            "base": before.values,
            "scenario": after.values,
            "change": change,
            "low": change - margin,
            "high": change + margin,
        }
        self.trips: NativeFrame = changed.native
        self.table: NativeFrame = self._by_alternative("alternative", self._numbers)

    def switches(self, *, key: str | None = None, seed: int | None = None) -> NativeFrame:
        """Simulate both with the same noise, and sum the weight that goes from each to each."""
        fitted, count = self._effects.fitted, len(self._effects.fitted.alternatives)
        queries, seed = Queries(fitted, self._effects.threads), seed_of(seed)
        keys = row_keys(self._base, key)[self._kept]
        before, after = (queries.draw(rows, keys, seed).astype(np.int64) for rows in self._sides)
        flows = np.bincount(after * count + before, self._weights, count**2).reshape(count, count)
        return self._by_alternative("from", dict(zip(fitted.alternatives, flows, strict=True)))

    def plot(self) -> "Figure":
        """A Matplotlib figure of the shares and their changes. Write it with `savefig`."""
        from .._base.plots import COLOURS, literal, new_figure

        labels = [literal(label) for label in self._effects.fitted.design.outcome.labels]
        base, scenario, change, low, _ = (100 * values for values in self._numbers.values())
        places = np.arange(len(labels))
        figure = new_figure(8, 1.4 + 0.5 * len(labels))
        left, right = figure.subplots(1, 2, sharey=True)
        for offset, shares, name, colour in [
            (-0.19, base, "Base", "0.7"),
            (0.19, scenario, "Scenario", COLOURS[0]),
        ]:
            bars = left.barh(places + offset, shares, 0.38, label=name, color=colour)
            left.bar_label(bars, fmt="%.1f", padding=3, fontsize="small")
        left.set_yticks(places, labels)
        left.invert_yaxis()
        left.margins(x=0.12)
        left.set_xlabel("Share (%)")
        right.axvline(0, color="0.7", linewidth=1)
        right.errorbar(change, places, xerr=change - low, fmt="o", color=COLOURS[0], capsize=3)
        right.set_xlabel(f"Change in points, with {100 * self._level:g}% interval")
        for axes in (left, right):
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper left", ncols=2, frameon=False)
        return figure

    def __repr__(self) -> str:
        labels = self._effects.fitted.design.outcome.labels
        width = max(map(len, labels))
        title = f"{'':{width}}     base  scenario  change in points ({100 * self._level:g}%)"
        rows = zip(labels, *self._numbers.values(), strict=True)
        lines = [
            f"{label:{width}} {base:8.2%} {after:9.2%}  "
            f"{100 * change:+6.2f} ({100 * low:+.2f} to {100 * high:+.2f})"
            for label, base, after, change, low, high in rows
        ]
        return "\n".join([title, *lines])

    def _by_alternative(self, name: str, columns: Mapping[Any, Floats]) -> NativeFrame:
        outcome = self._effects.fitted.design.outcome
        labels = outcome.decode(np.arange(outcome.states, dtype=np.uint16))
        return table_of({name: labels, **columns}, self._base.kind)
