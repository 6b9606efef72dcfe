"""What a fit does for zones of a map that few trips had, or none."""

import dataclasses

import numpy as np

from .. import _core
from .._base.arrays import Floats, Indices, sum_by
from .._base.devices import Compute
from .._columns.geography import NOWHERE, SAME_ZONE, changed, places_of
from .._columns.variable import States
from .dataset import Dataset
from .objective import Parameters
from .pool import engine_of
from .settings import Recipe, Settings

STEPS = 30
LEAST_BORROWED = 1e-4
PROBES = 1000
FEW_TRIPS = 5
MANY_LABELS, ENOUGH_ROWS = 2000, 20  # in all zone columns; for each of those labels


def for_thin_zones(recipe: Recipe, settings: Settings, data: Dataset) -> Recipe:
    """Units and epochs cost in proportion to the zones, and thin ones can use few of either."""
    labels = sum(len(zones.places) for zones in data.geography.columns)
    affordable = max(MANY_LABELS, data.census.rows / ENOUGH_ROWS)
    if labels <= affordable or not data.geography.measure:
        return recipe
    part = (affordable / labels) ** 0.5
    return dataclasses.replace(
        recipe,
        hidden=settings.hidden or 16 * max(round(part * recipe.hidden / 16), 3),
        epochs=settings.epochs or max(round(part * recipe.epochs), 4),
    )


def smoothed(data: Dataset, totals: list[Floats]) -> list[Floats]:
    """Each column's totals, with a share of those on a given map dealt out by the zones' sizes."""
    totals, geography = list(totals), data.geography
    for zones in geography.columns if geography.measure else []:
        size = geography.size if len(geography.size) else np.ones(len(geography.ids))
        prior = np.where(zones.places == NOWHERE, 0, size[zones.places].astype(float))
        if prior.any():
            prior /= prior.sum()
            own = totals[zones.column] * (zones.places != NOWHERE)
            states = data.states[zones.column]
            rows = np.flatnonzero(places_of(zones, states) != NOWHERE)
            borrowed = _borrowed(states[rows], data.groups[rows], data.weights[rows], prior)
            borrowed *= data.rows / data.census.rows
            totals[zones.column] = totals[zones.column] + borrowed * (own.sum() * prior - own)
    return totals


def _borrowed(states: States, groups: Indices, weights: Floats, prior: Floats) -> float:
    """The prior's part in the mixture that best predicts each group's zones from the others'."""
    cell = np.unique(groups * len(prior) + states, return_inverse=True)[1]
    others = (sum_by(states, weights)[states] - sum_by(cell, weights)[cell]).clip(0)
    others /= np.maximum(weights.sum() - sum_by(groups, weights)[groups], 1e-12)
    part, offered = 0.5, prior[states]
    for _ in range(STEPS if len(states) else 0):
        borrowed = part * offered
        part = np.average(borrowed / (borrowed + (1 - part) * others + 1e-300), weights=weights)
    return max(float(part), LEAST_BORROWED)


def lifted(
    data: Dataset, completed: States, parameters: Parameters, totals: list[Floats], compute: Compute
) -> Parameters:
    """Training sinks the bias of a zone without trips further than calibration could raise it."""
    if not data.geography.measure:
        return parameters
    engine, bias = engine_of(compute.backend, data, parameters), parameters.visible_bias.copy()
    first = np.cumsum([0, *map(len, totals)])
    probes = completed[:, :: -(-data.rows // PROBES)]
    for i in (zones.column for zones in data.geography.columns):
        now = engine.probabilities(probes, None, i, compute.threads).mean(axis=0, dtype=float)
        thin = np.flatnonzero((data.census.counts[i] < FEW_TRIPS) & (totals[i] > 0))
        bias[first[i] + thin] += np.log(totals[i][thin] / totals[i].sum() / (now[thin] + 1e-35))
    return parameters._replace(visible_bias=bias)


def with_pulls(data: Dataset, totals: list[Floats]) -> _core.Geography:
    """The map as a model has it. A zone's share of the trips that leave their zone makes up for
    what the roots take from the energy's chances."""
    geography, columns = data.geography, []
    for zones in geography.columns:
        states, places, shares = data.states[zones.column], zones.places, totals[zones.column]
        if geography.separations:
            known = states < len(places)
            leaves = data.states[geography.separations[0].column, known] != SAME_ZONE
            leaving = sum_by(states[known], leaves, len(places)) + 1
            shares = shares * leaving / (np.bincount(states[known], minlength=len(places)) + 2)
        pull = (shares / shares.mean() + 1e-9) ** (1 - 0.5**geography.roots)
        if data.variables[zones.column].name in data.coding.fillers:
            places, pull = np.append(places, np.int32(NOWHERE)), np.append(pull, 1.0)
        columns.append(_core.ZoneColumn(zones.column, places, pull))
    return changed(geography, columns=columns)
