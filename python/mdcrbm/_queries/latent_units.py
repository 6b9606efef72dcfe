"""What the latent units stand for: their sizes, their profiles, and how stable they are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats
from .._columns.bands import bands_of
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.variable import Encoded, Variable
from .._frames.frame import Frame, NativeFrame, table_of
from .._model.fitted import Fitted
from .._model.notes import SKIPPED
from .drawing import Simulation
from .given import encode

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS = 50_000
BANDS = 5
FEW_VALUES = 8
FEWEST_ROWS = 25  # of a trait that is listed
NAMED_TRAITS = 3
LEAST_CORRELATION = 0.05


class Trait(NamedTuple):
    column: str
    value: str

    def __str__(self) -> str:
        return f"{self.column} {self.value}"


class LatentUnits:
    """The latent units of a model, described on synthetic trips.

    Attributes:
        table: A row per unit: its `size`, the share of trips in which it is on; its strongest
            `traits`; and, if other models were given, its `stability`.
        profiles: A row per unit and trait: the trait's `share` where the unit is on, its share
            `overall`, and their `correlation`.
    """

    def __init__(self, fitted: Fitted, others: Sequence[Fitted], kind: str, threads: int) -> None:
        trips = Simulation(fitted, 0, False, threads).sample(ROWS, {})
        frame = Frame.of(pa.table({name: values.array for name, values in trips.items()}))

        def activations(model: Fitted) -> Floats:
            cells = encode(model, frame, lenient=True, threads=threads)
            return model.queries.activations(cells, True, threads).astype(float)

        active = activations(fitted)
        self._sizes = active.mean(axis=0)
        self._traits, overall, joint = _tabulate(fitted, frame, active)
        spread = np.sqrt(np.outer(self._sizes * (1 - self._sizes), overall * (1 - overall)))
        self._correlations = (joint - np.outer(self._sizes, overall)) / np.maximum(spread, 1e-9)

        names = np.array([f"h{j}" for j in range(len(self._sizes))])
        table = {
            "unit": names,
            "size": self._sizes,
            "traits": list(map(self._describe, self._correlations)),
        }
        if others:
            table["stability"] = np.mean([_matches(active, activations(m)) for m in others], axis=0)
        unit, trait = np.divmod(np.arange(joint.size), len(overall))
        profiles = {
            "unit": pa.array(names).take(unit),
            "column": pa.array([t.column for t in self._traits], pa.string()).take(trait),
            "value": pa.array([t.value for t in self._traits], pa.string()).take(trait),
            "share": (joint / np.maximum(self._sizes[:, None], 1e-12)).ravel(),
            "overall": overall[trait],
            "correlation": self._correlations.ravel(),
        }
        self.table: NativeFrame = table_of(table, kind)
        self.profiles: NativeFrame = table_of(profiles, kind)

    def _describe(self, correlations: Floats) -> str:
        strongest = np.argsort(-correlations, kind="stable")[:NAMED_TRAITS]
        return "; ".join(
            str(self._traits[i]) for i in strongest if correlations[i] > LEAST_CORRELATION
        )

    def plot(self, units: int = 24) -> "Figure":
        """The units that mark a trait most clearly, against those traits, beside their sizes."""
        from .._base.plots import COLOURS, literal, new_figure

        shown = np.argsort(-np.abs(self._correlations).max(axis=1, initial=0), kind="stable")[
            :units
        ]
        traits = np.unique(np.argsort(-self._correlations[shown], axis=1)[:, :2])
        shown = (
            shown[np.argsort(self._correlations[shown].argmax(axis=1), kind="stable")]
            if len(traits)
            else shown
        )
        figure = new_figure(4 + 0.24 * len(traits), 3 + 0.22 * len(shown))
        grid, bars = figure.subplots(1, 2, sharey=True, width_ratios=[max(len(traits), 4), 5])
        if len(traits):
            image = grid.imshow(
                self._correlations[np.ix_(shown, traits)], "RdBu_r", vmin=-1, vmax=1, aspect="auto"
            )
            figure.colorbar(
                image, ax=grid, label="correlation of unit and trait", location="top", shrink=0.6
            )
        grid.set_xticks(range(len(traits)), [literal(self._traits[i]) for i in traits], rotation=90)
        grid.set_yticks(range(len(shown)), [f"h{j}" for j in shown])
        bars.barh(range(len(shown)), 100 * self._sizes[shown], color=COLOURS[0])
        bars.set_xlabel("% of trips")
        return figure

    def __repr__(self) -> str:
        return repr(self.table)


def _tabulate(fitted: Fitted, frame: Frame, active: Floats) -> tuple[list[Trait], Floats, Floats]:
    """The traits, their shares, and for each unit the share of trips that have both."""
    from scipy import sparse

    traits, overall, joint = [], [], []
    for name in fitted.index:
        values, group = _groups(fitted[name], fitted[name].encode(frame.column(name)))
        # By columns, so that the product reads the activations in order.
        members = sparse.csc_array(
            (np.full(ROWS, 1 / ROWS), group, np.arange(ROWS + 1)), (len(values), ROWS)
        )
        shares = members.sum(axis=1)
        listed = np.flatnonzero(np.minimum(shares, 1 - shares) * ROWS >= FEWEST_ROWS)
        traits += [Trait(name, values[i]) for i in listed]
        overall.append(shares[listed])
        joint.append((members @ active)[listed])
    return traits, np.concatenate(overall), np.vstack(joint).T


def _groups(variable: Variable, drawn: Encoded) -> tuple[list[str], np.ndarray]:
    """The text of each of a column's traits, and the trait of each trip."""
    if isinstance(variable, Labels):
        return [*variable.labels, SKIPPED], drawn.states.clip(max=variable.states)
    assert isinstance(variable, Numbers)
    assert drawn.numbers is not None
    values = np.unique(drawn.numbers[~np.isnan(drawn.numbers)])
    alone = values if len(values) <= FEW_VALUES else variable.codec.codes
    bands = bands_of(drawn.numbers, BANDS, alone)
    members = [drawn.numbers[bands == band] for band in range(bands.max() + 1)]
    return [_span(variable, each) for each in members], bands


def _span(variable: Numbers, numbers: Floats) -> str:
    if np.isnan(numbers[0]):
        return SKIPPED
    return " to ".join(dict.fromkeys(variable.spell(np.array([numbers.min(), numbers.max()]))))


def _matches(ours: Floats, theirs: Floats) -> Floats:
    """Each unit's correlation with its partner, where units are paired to agree the most. A unit
    and its opposite mean the same."""
    from scipy.optimize import linear_sum_assignment

    a, b = ((x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-9) for x in (ours, theirs))
    agreement = np.abs(a.T @ b) / len(a)
    units, partners = linear_sum_assignment(agreement, maximize=True)
    matches = np.zeros(len(agreement))
    matches[units] = agreement[units, partners]
    return matches
