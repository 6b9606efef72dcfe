"""A model's map, and its separations: hidden columns that say how far apart two zones are."""

import copyreg
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._frames.arrow import Storage
from .._frames.keys import uniform
from .numbers import Numbers
from .types import Real
from .variable import States, by_fields
from .zones import Zones

type Places = NDArray[np.int32]

NOWHERE = -1
SAME_ZONE = 0
KM = "km"
FIELDS = "ids", "points", "size", "skim", "measure", "columns", "separations", "roots"

copyreg.pickle(_core.ZoneColumn, by_fields(_core.ZoneColumn, "column", "places", "pull"))
copyreg.pickle(_core.Separation, by_fields(_core.Separation, "column", "start", "end", "edges"))
copyreg.pickle(_core.Geography, by_fields(_core.Geography, *FIELDS))


def changed(geography: _core.Geography, **changes: Any) -> _core.Geography:
    return _core.Geography(**{name: getattr(geography, name) for name in FIELDS} | changes)


def separation_variable(name: str, means: Floats) -> Numbers:
    """Each band stands for the mean distance in it, so that calibration keeps trip lengths."""
    count = len(means)
    codec = _core.NumberCodec(
        **dict.fromkeys(("period", "origin", "scale", "step"), 0),
        states=count,
        ladder=count,
        low=means,
        high=means,
        share=np.ones(count),
        state=np.arange(count),
        codes=[],
    )
    return Numbers(_core.Column(name, numbers=codec), Real(), Storage(str(pa.float64())))


def places_of(zones: _core.ZoneColumn, states: States) -> Places:
    """A cell that is unknown is nowhere."""
    return np.append(zones.places, np.int32(NOWHERE)).take(states, mode="clip")


def deduce(geography: _core.Geography, states: States) -> None:
    """Fill in the separations of free columns x rows."""
    places = [places_of(zones, states[zones.column]) for zones in geography.columns]
    for each in geography.separations:
        states[each.column] = geography.states_of(each, places[each.start], places[each.end])


def as_taught(geography: _core.Geography, states: States, keys: NDArray[np.integer]) -> States:
    """Of two cells of a row that hold one zone, training sees only one.

    Their separation says all that the other does. With both, each would predict the other so well
    that pseudo-likelihood would learn little else about either. But with no map, a trip's two ends
    are all that tells which zones are near, and both stay.
    """
    if not geography.separations:
        return states
    columns, kept = [zones.column for zones in geography.columns], states.copy()
    first, *others = geography.separations
    for each in others:
        kept[columns[each.end], states[each.column] == SAME_ZONE] = _core.UNKNOWN
    if first.edges:
        # Either end may be the one that a query gives, so neither is favoured.
        rows = np.flatnonzero(states[first.column] == SAME_ZONE)
        ends = np.where(uniform(keys[rows]) < 0.5, columns[first.start], columns[first.end])
        kept[ends, rows] = _core.UNKNOWN
    return kept


def distances(geography: _core.Geography, start: Places, end: Places) -> Floats:
    """0 within a zone, and NaN where the map has none."""
    count = len(geography.ids)
    if len(geography.skim):
        apart = geography.skim.reshape(count, count)[start, end].astype(float)
    elif len(geography.points):
        points = geography.points.reshape(count, 2).astype(float)
        apart = np.linalg.norm(points[start] - points[end], axis=-1)
    else:
        apart = np.full(np.broadcast(start, end).shape, np.nan)
    return np.where((start == NOWHERE) | (end == NOWHERE), np.nan, np.where(start == end, 0, apart))


def geography_of(zones: Zones, strays: Sequence[str]) -> _core.Geography:
    """The map without any columns. `strays` are further zones, whose place is not known."""
    more = 0, len(strays)
    points, size, skim = np.zeros(0), np.zeros(0), np.zeros(0)
    if zones.points is not None:
        points = np.pad(zones.points, [more, (0, 0)], constant_values=np.nan)
    if zones.size is not None:
        size = np.pad(zones.size, more)
    if zones.distance is not None:
        skim = np.pad(zones.skims[zones.distance], more, constant_values=np.nan)
        skim[~(np.isfinite(skim) & (skim >= 0))] = np.nan
    return _core.Geography([*zones.ids, *strays], points, size, skim, zones.distance or KM)


def zones_of(geography: _core.Geography) -> Zones | None:
    """The map that the user gave, as far as the model keeps it."""
    if not geography.measure:
        return None
    arrays = {"points": geography.points, "size": geography.size}
    arrays[f"skim/{geography.measure}"] = geography.skim
    held = {name: array for name, array in arrays.items() if len(array)}
    return Zones.from_stored(geography.ids, held)
