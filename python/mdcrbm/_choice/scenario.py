"""Shares under changed inputs, beside those of the base."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats
from .._base.checks import number_between, seed_of
from .._base.errors import InputError
from .._columns.zones import Zones
from .._frames.changes import set_to
from .._frames.frame import Frame, NativeFrame, Values, table_of
from .._frames.keys import numbered
from .cases import case_ids
from .effects import Effects, sides_of
from .fitted import FittedChoice
from .formulas import Formula
from .inputs import Rows, evaluate
from .queries import Noise, Queries
from .summary import Interval, money_obstacle, require_coefficients
from .zone_tables import Tables, changed_table, read_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _formulas(fitted: FittedChoice, changes: Mapping[str, object]) -> dict[str, Formula]:
    numeric = [name for name, labels in fitted.design.inputs.items() if labels is None]
    return {n: Formula(changes[n], f"the change of {n!r}") for n in changes if n in numeric}


def columns_read(fitted: FittedChoice, changes: object) -> list[str]:
    formulas = _formulas(fitted, changes) if isinstance(changes, Mapping) else {}
    return [name for formula in formulas.values() for name in formula.columns]


class Changed(NamedTuple):
    frame: Frame
    tables: Tables | None = None


def apply_changes(effects: Effects, frame: Frame, changes: Mapping[str, object]) -> Changed:
    """Every formula sees the base's values."""
    effects.check_changeable(changes)
    fitted, design = effects.fitted, effects.fitted.design
    formulas, tables, columns = _formulas(fitted, changes), dict(fitted.tables), {}
    for name, change in changes.items():
        if name in tables and name in formulas:
            zoning = fitted.tables, design.inputs, design.outcome, str(design.declared.origin)
            tables[name] = changed_table(formulas[name], design.scopes[name], *zoning)
        elif name in tables:
            raise InputError(f"{name!r} holds labels of the zones. Give changed Zones instead.")
        elif name in formulas:
            columns[name] = Values(pa.array(evaluate(formulas[name], frame), from_pandas=True))
        else:
            columns[name] = set_to(change, frame.rows)
    return Changed(frame.with_columns(columns), tables)


def apply_zones(fitted: FittedChoice, frame: Frame, zones: Zones) -> Changed:
    design = fitted.design
    if not design.declared.origin:
        raise InputError("This model is no choice among zones, so new Zones change nothing.")
    return Changed(frame, read_tables(zones, design.scopes, design.inputs, design.outcome))


def _same_choices(case: str | None, base: Frame, changed: Frame, weights: Floats) -> Rows:
    """The changed rows of the choices that count. In a long table, a case may gain or lose rows."""
    if case is None:
        if changed.rows != base.rows:
            raise InputError(
                f"The changed table has {changed.rows:,} rows, and the base {base.rows:,}. "
                "It must hold the same trips, in the same order."
            )
        return Rows(changed).where(weights > 0)
    before, after = (case_ids(Rows(frame), case) for frame in (base, changed))
    if not np.array_equal(np.unique(before), np.unique(after)):
        raise InputError("The changed table must hold the same cases as the base.")
    numbers = numbered(np.append(before[weights > 0], after))
    count, numbers = numbers[: -len(after)].max() + 1, numbers[-len(after) :]
    order = np.argsort(numbers, kind="stable")
    return Rows(changed).take(order[numbers[order] < count])


class Scenario:
    """`table` compares the expected shares or mean amounts, and `trips` is the changed table."""

    def __init__(
        self, effects: Effects, base: Frame, changed: Changed, weights: Floats, level: float
    ) -> None:
        fitted, design = effects.fitted, effects.fitted.design
        self._effects, self._base, self._level, self._row_weights = effects, base, level, weights
        rows = _same_choices(design.declared.case, base, changed.frame, weights)
        reading, self._weights = fitted.read_weighted(base, weights)
        self._readings = reading, fitted.read(design.cases(rows), changed.tables)
        sides = sides_of(*self._readings)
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
        self.trips: NativeFrame = changed.frame.native
        self.table: NativeFrame = self._by_alternative("alternative", self._numbers)

    def consumer_surplus(
        self, cost: str = "cost", *, scale: float = 1, total: bool = False
    ) -> Interval:
        """The change in the logsum in terms of money, with its confidence interval.

        Args:
            cost: The coefficient of money. The result is in the units of its formulas.
            scale: Multiplies the result: 100 if those formulas divide the cost by 100.
            total: Give the sum over the table's weights, and not the mean for one choice.
        """
        fitted = self._discrete("consumer surplus")
        require_coefficients(fitted, "Consumer surplus", cost)
        positive = f"{cost!r} is positive" if fitted.estimates[cost] > 0 else None
        if obstacle := money_obstacle(fitted, cost) or positive:
            raise InputError(f"There is no consumer surplus, since {obstacle}.")
        weights = (
            number_between(scale, "scale", 0)
            * self._weights
            / (1 if total else self._weights.sum())
        )
        value, margin = self._effects.surplus(
            sides_of(*self._readings), weights, cost, self._level
        ).tolist()
        return Interval(value, value - margin, value + margin)

    def switches(
        self, *, key: str | None = None, group: str | None = None, seed: int | None = None
    ) -> NativeFrame:
        """Simulate both with the same noise, and sum the weight that goes from each to each.

        The arguments are as for `ChoiceModel.sample`.
        """
        fitted = self._discrete("switches")
        count, queries = len(fitted.alternatives), Queries(fitted, self._effects.threads)
        cases = fitted.design.cases(Rows(self._base))
        noise = Noise.of(cases, seed_of(seed), key, fitted.taste_group(self._base, group))
        noise = noise.where(cases.of_cases(self._row_weights, "The weight") > 0)
        before, after = (
            queries.draw(side, noise)[:, 0].astype(np.int64) for side in self._readings
        )
        flows = np.bincount(after * count + before, self._weights, count**2).reshape(count, count)
        return self._by_alternative("from", dict(zip(fitted.alternatives, flows, strict=True)))

    def plot(self) -> "Figure":
        """A Matplotlib figure of the shares and their changes. Write it with `savefig`."""
        from .._base.plots import COLOURS, literal, new_figure

        of_amounts = self._effects.fitted.design.declared.budget
        unit = 1 if of_amounts else 100
        labels = [literal(label) for label in self._effects.fitted.design.outcome.labels]
        base, scenario, change, low, _ = (unit * values for values in self._numbers.values())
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
        left.set_xlabel("Mean amount" if of_amounts else "Share (%)")
        right.axvline(0, color="0.7", linewidth=1)
        right.errorbar(change, places, xerr=change - low, fmt="o", color=COLOURS[0], capsize=3)
        right.set_xlabel(
            f"Change{'' if of_amounts else ' in points'}, with {100 * self._level:g}% interval"
        )
        for axes in (left, right):
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside upper left", ncols=2, frameon=False)
        return figure

    def __repr__(self) -> str:
        labels = self._effects.fitted.design.outcome.labels
        width = max(map(len, labels))
        of_amounts = self._effects.fitted.design.declared.budget
        unit, level, step = (1, ".4g", "+.3g") if of_amounts else (100, ".2%", "+.2f")
        change = "change" if of_amounts else "change in points"
        title = f"{'':{width}}     base  scenario  {change} ({100 * self._level:g}%)"
        rows = zip(labels, *self._numbers.values(), strict=True)
        lines = [
            f"{label:{width}} {base:8{level}} {after:9{level}}  "
            f"{format(unit * gain, step):>6} ({unit * low:{step}} to {unit * high:{step}})"
            for label, base, after, gain, low, high in rows
        ]
        return "\n".join([title, *lines])

    def _discrete(self, wanted: str) -> FittedChoice:
        if self._effects.fitted.design.declared.budget:
            raise InputError(f"An MDCEV model gives no {wanted}.")
        return self._effects.fitted

    def _by_alternative(self, name: str, columns: Mapping[Any, Floats]) -> NativeFrame:
        outcome = self._effects.fitted.design.outcome
        labels = outcome.decode(np.arange(outcome.states, dtype=np.uint16))
        return table_of({name: labels, **columns}, self._base.kind)
