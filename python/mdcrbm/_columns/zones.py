"""A map of zones: where they are, how large, and how far apart."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from .._base.arrays import Floats, Indices
from .._base.errors import InputError, listing, nearest, require_columns
from .._frames.arrow import as_text, is_empty
from .._frames.frame import Frame, arrow_frame
from .._frames.notation import Notation
from .._io.opening import Table, open_frame
from . import coordinates, names
from .skims import Skims
from .zone_ids import ZoneIds

ID = re.compile(r"^(id|code)$")
NEIGHBOURS = 3
KEYS = "table", "id", "lonlat", "xy", "size", "skims", "distance"


class Zones:
    """The zones of a study area, from a frame or a file with one row for each.

    `id` is the column that holds the zones as the trips do. The centroids are in `lonlat`, two
    columns of degrees with the longitude first, or in `xy`, two of metres. All three are found by
    their names if they are left out. `size` is a column that says how much a zone attracts, such
    as its jobs.

    `skims` are matrices of zones by zones: an OMX file, a table with a row for each origin and
    destination, or a dict of arrays in the order of the zones. `distance` names the skim by which
    an `RBM` measures how far zones are apart. The default is the only skim, if there is just one,
    and otherwise the straight line.
    """

    def __init__(
        self,
        table: Table,
        *,
        id: str | None = None,
        lonlat: tuple[str, str] | None = None,
        xy: tuple[str, str] | None = None,
        size: str | None = None,
        skims: Table | Mapping[str, ArrayLike] | None = None,
        distance: str | None = None,
    ) -> None:
        self.table: Frame = open_frame(table, "zones")
        self.id = _id_column(self.table) if id is None else id
        require_columns([self.id], self.table.names, "id")
        self.ids = _read_ids(self.table, self.id)
        self.points, self.degrees = _read_points(self.table, lonlat, xy, self.ids)
        self.size = None if size is None else _read_size(self.table, size, self.ids)
        self.skims = Skims(skims, self.ids)
        if self.points is None and not self.skims:
            raise InputError(
                "zones: say which columns hold the centroids, with lonlat or xy, or give skims. "
                f"The columns are {listing(self.table.names)}."
            )
        if distance is not None and distance not in self.skims:
            offer = nearest(distance, self.skims) if self.skims else "Give skims."
            raise InputError(f"distance: there is no skim {distance!r}. {offer}")
        only = next(iter(self.skims)) if len(self.skims) == 1 else None
        self.distance = only if distance is None else distance

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        held = [
            *(["centroids"] if self.points is not None else []),
            *(["sizes"] if self.size is not None else []),
            *([f"the skims {listing(self.skims, 4)}"] if self.skims else []),
        ]
        return f"<Zones: {len(self):,}, with {' and '.join(held)}>"

    @functools.cached_property
    def _index(self) -> ZoneIds:
        return ZoneIds(self.ids)

    def positions(self, zones: pa.Array | Iterable[object]) -> Indices:
        """Where each zone is in `ids`: -1 for an empty cell, and for a zone that the map lacks."""
        if not isinstance(zones, pa.Array):
            zones = pa.array(zones, from_pandas=True)
        return self._index.of_column(zones)

    def km(self, origins: ArrayLike, destinations: ArrayLike) -> Floats:
        """The straight line between positions, which broadcast against each other.

        Within a zone it is half the way to its three nearest neighbours. It is NaN where a
        position is -1, or a zone has no centroid.
        """
        origins, destinations = np.asarray(origins), np.asarray(destinations)
        x, y, within = self._plane
        apart = np.hypot(x[origins] - x[destinations], y[origins] - y[destinations])
        return np.where(apart == 0, within[origins], apart)

    @functools.cached_property
    def _plane(self) -> Floats:
        """With a last column of NaN, for the position -1."""
        if self.points is None:
            raise InputError("zones: distances need centroids. Give lonlat or xy.")
        columns = np.vstack([self.points.T, within_zones(self.points)])
        return np.column_stack([columns, np.full(3, np.nan)])

    def to_stored(self, skims: Collection[str] = ()) -> tuple[list[str], dict[str, np.ndarray]]:
        """The ids, and by name the arrays that a model file needs to keep these `skims`."""
        arrays = {"points": self.points, "size": self.size}
        arrays |= {f"skim/{name}": self.skims[name] for name in skims}  # type: ignore[misc]
        return self.ids, {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_stored(cls, ids: list[str], arrays: Mapping[str, Any]) -> Self:
        """The map that a model file holds. `load` calls this."""
        zones = cls.__new__(cls)
        zones.id, zones.ids, zones.size = "zone", ids, arrays.get("size")
        zones.table = arrow_frame(pa.table({"zone": ids}))
        zones.points = np.reshape(arrays["points"], (-1, 2)) if "points" in arrays else None
        zones.degrees = None
        stored = [name for name in arrays if name.startswith("skim/")]
        skims = {n.removeprefix("skim/"): np.reshape(arrays[n], (len(ids), -1)) for n in stored}
        zones.skims = Skims(skims, ids)
        zones.distance = next(iter(skims)) if len(skims) == 1 else None
        return zones


def read_zones(entry: Mapping[str, Any], folder: Path) -> Zones:
    """From the `[zones]` of a schema file, whose paths start at its own folder."""
    arguments = dict(entry)
    for key in arguments.keys() - set(KEYS):
        raise InputError(f"[zones] has no setting {key!r}. {nearest(key, KEYS)}")
    if "table" not in arguments:
        raise InputError('[zones] needs the path of its table, as in table = "zones.csv".')
    for key in arguments.keys() & {"table", "skims"}:
        arguments[key] = folder / str(arguments[key])
    return Zones(**arguments)


def within_zones(points: Floats) -> Floats:
    """The usual rule for the length of a trip that stays in its zone."""
    from scipy.spatial import KDTree

    placed = ~np.isnan(points[:, 0])
    distinct = np.unique(points[placed], axis=0)
    ranks = range(2, min(NEIGHBOURS + 1, len(distinct)) + 1)
    within = np.full(len(points), np.nan)
    within[placed] = KDTree(distinct).query(points[placed], ranks)[0].mean(axis=1) / 2
    return within


def _id_column(table: Frame) -> str:
    words = {name: names.words_of(str(name)) for name in table.names}
    named = [name for name in words if names.ZONE.search(words[name]) or ID.search(words[name])]
    if not (candidates := named or table.names):
        raise InputError("zones: the table has no columns.")
    return max(candidates, key=lambda name: len(table.column(name).unique()))


def _read_ids(table: Frame, name: str) -> list[str]:
    column = table.column(name)
    if table.rows < 2:
        raise InputError(f"zones: a map needs at least two zones, and this has {table.rows}.")
    if (empty := is_empty(column).to_numpy(zero_copy_only=False)).any():
        raise InputError(f"zones: row {empty.argmax() + 1} has no id in column {name!r}.")
    ids = [text.strip() for text in as_text(column).to_pylist()]
    if repeated := [each for each, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"zones: column {name!r} repeats {listing(repeated)}. Keep one row for each zone, or "
            "give id the column that tells them apart."
        )
    return ids


def _read_points(
    table: Frame, lonlat: tuple[str, str] | None, xy: tuple[str, str] | None, ids: list[str]
) -> tuple[Floats | None, Floats | None]:
    """On a plane, and as they came if that was in degrees."""
    if lonlat is not None and xy is not None:
        raise InputError("zones: give lonlat or xy, not both.")
    if lonlat is None and xy is None:
        lonlat = coordinates.named_pair(table.names, coordinates.LONGITUDE, coordinates.LATITUDE)
        xy = coordinates.named_pair(table.names, coordinates.EASTING, coordinates.NORTHING)
    argument, pair = ("xy", xy) if lonlat is None else ("lonlat", lonlat)
    if pair is None:
        return None, None
    if not isinstance(pair, list | tuple) or len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"{argument} must name two columns, not {pair!r}.")
    require_columns(pair, table.names, argument)
    points = np.column_stack([Notation(name).read(table.column(name)) for name in pair])
    points[np.isnan(points).any(axis=1)] = np.nan
    if len(np.unique(points[~np.isnan(points[:, 0])], axis=0)) < 2:
        raise InputError(f"{argument}: {listing(pair)} hold fewer than two different points.")
    project = coordinates.from_metres if lonlat is None else coordinates.from_degrees
    return project(points, (pair[0], pair[1]), ids), None if lonlat is None else points


def _read_size(table: Frame, name: str, ids: list[str]) -> Floats:
    require_columns([name], table.names, "size")
    size = Notation(name).read(table.column(name))
    if len(wrong := np.flatnonzero(~(size >= 0))):
        raise InputError(
            f"size: column {name!r} is empty or negative for {listing(ids[i] for i in wrong)}. "
            "Give 0 for a zone that has none."
        )
    if not size.any():
        raise InputError(f"size: column {name!r} is 0 for every zone.")
    return size
