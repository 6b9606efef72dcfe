"""Each person's day as a simulator wants it: activities at points in metres, and legs between."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats, Indices
from .._base.errors import InputError, listing, nearest, warn
from .._columns.labels import Labels
from .._columns.zones import Zones, within_zones
from .._frames.arrow import as_text
from .._frames.keys import Hashes, hash_text, scramble, uniform
from .fitted import FittedPopulation
from .markup import join
from .survey import HOUSEHOLDS, PERSONS, TRIPS, Survey, places_within


def labels_of(fitted: FittedPopulation, table: str, role: str) -> Labels:
    name = fitted.name_of(role) if fitted.has_days else None
    if name is None:
        needed = f"the {role} of the {table}" if fitted.has_days else "days"
        raise InputError(f"A simulator needs {needed}, which the model was fitted without.")
    variable = fitted.fields[table][name].variable
    assert isinstance(variable, Labels)
    return variable


def renamed_modes(fitted: FittedPopulation, modes: Mapping[Any, str] | None) -> list[str]:
    """The model's modes, under the names that `modes` gives to some."""
    labels = labels_of(fitted, TRIPS, "mode")
    if not isinstance(modes, Mapping | None):
        raise InputError(f"modes must be a dict by the survey's modes, not {modes!r}.")
    names = list(labels.labels)
    for label, name in (modes or {}).items():
        state = labels.encode(pa.array([str(label)]), allow_unseen=True).states[0]
        if state >= len(names):
            warn(f"modes: the model has no mode {label!r}. {nearest(label, labels.labels)}")
        else:
            names[state] = str(name)
    return names


@dataclasses.dataclass(frozen=True)
class Ground:
    """The model's zones as discs, in metres."""

    centres: Floats
    radii: Floats
    crs: str | None

    @classmethod
    def of(cls, fitted: FittedPopulation, zones: Zones | None, crs: str | None) -> Self:
        labels_of(fitted, TRIPS, "destination")
        ids = labels_of(fitted, HOUSEHOLDS, "home").labels
        if not isinstance(zones, Zones) or zones.points is None:
            raise InputError("A simulator needs coordinates. Give zones, a Zones with centroids.")
        points = 1000 * zones.points
        if zones.degrees is not None:
            points, crs = _project(zones.degrees, crs)
        discs = np.column_stack([points, within_zones(points)])
        discs = np.vstack([discs, np.full(3, np.nan)])[zones.positions(ids)]
        lacking = np.isnan(discs[:, 0])
        if lacking.mean() > 0.5:
            raise InputError(
                f"zones has no centroid for {listing(np.array(ids)[lacking].tolist())}."
            )
        if lacking.any():
            from scipy.spatial import KDTree

            learnt = fitted.model.points.reshape(len(ids), -1)
            discs[lacking] = discs[~lacking][KDTree(learnt[~lacking]).query(learnt[lacking])[1]]
            warn(
                f"The zones {listing(np.array(ids)[lacking].tolist())} have no centroid. Each is "
                "put at the zone that is nearest by the survey's trips."
            )
        return cls(discs[:, :2], discs[:, 2], crs)

    def scatter(self, zones: Indices, keys: Hashes) -> Floats:
        """The same zone and key give the same point."""
        keys = scramble(keys) ^ zones.astype(np.uint64)
        reach, angle = self.radii[zones] * np.sqrt(uniform(keys, 1)), 2 * np.pi * uniform(keys, 2)
        return self.centres[zones] + reach[:, None] * np.column_stack(
            [np.cos(angle), np.sin(angle)]
        )


def _project(degrees: Floats, crs: str | None) -> tuple[Floats, str]:
    """By default to the UTM zone of the map's middle."""
    try:
        import pyproj
    except ImportError:
        raise InputError(
            "Zones in degrees need pyproj to become metres. Install the extra mdcrbm[crs]."
        ) from None
    if crs is None:
        longitude, latitude = np.nanmedian(degrees, axis=0)
        crs = f"EPSG:{(32601 if latitude >= 0 else 32701) + int((longitude + 180) % 360 // 6)}"
    try:
        target = pyproj.CRS(crs)
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"crs: {error}") from None
    if not target.is_projected or target.axis_info[0].unit_conversion_factor != 1:
        raise InputError(f"crs must be a projection in metres, which {crs!r} is not.")
    transformer = pyproj.Transformer.from_crs("EPSG:4326", target, always_xy=True)
    points = np.column_stack(transformer.transform(*degrees.T))
    return np.where(np.isfinite(points), points, np.nan), crs


class Itineraries(NamedTuple):
    """A person has one more activity than legs. All are in order, person by person."""

    ids: pa.Array
    legs_of: Indices
    purposes: Indices  # of the activities, as are the points
    points: Floats
    starts: Indices  # the activity that each leg leaves
    modes: Indices
    departures: Indices  # in seconds, as are the durations
    durations: Indices

    @classmethod
    def of(cls, fitted: FittedPopulation, survey: Survey, ground: Ground) -> Self:
        cells, plan, legs_of = fitted.read(survey, lenient=False), fitted.plan, survey.trips_of
        assert legs_of is not None
        homes, first = survey.owners(PERSONS), places_within(legs_of + 1) == 0
        person, starts = np.arange(len(homes)).repeat(legs_of + 1), np.flatnonzero(~first) - 1

        def of_legs(role: str) -> Indices:
            return _filled(fitted.of_trips(cells.trips, role), role)

        def of_activities(start: str, end: str, otherwise: Indices | int) -> Indices:
            values = np.empty(len(person), np.int64)
            values[first] = otherwise
            if plan[start] >= 0:
                known = np.isfinite(own := fitted.of_trips(cells.trips, start))
                values[starts[known]] = own[known]
            values[starts + 1] = of_legs(end)
            return values

        home_zones = _filled(cells.households[:, plan["home"]], "home zone")[homes]
        zones = of_activities("origin", "destination", home_zones)
        purposes = of_activities("origin_purpose", "purpose", plan["home_purpose"])

        # A home is its household's, and a usual place its person's. Members who go anywhere else
        # together reach the same point, and a second stop in a row for the same purpose another.
        usual = np.array(plan["usual"])[purposes]
        ids = as_text(survey.column(PERSONS, str(survey.names.person)))
        households = as_text(survey.column(PERSONS, survey.names.household))
        ids = join(households, "-", ids) if fitted.notes.numbered_anew else ids
        is_new = first | (np.diff(zones, prepend=-1) != 0) | (np.diff(purposes, prepend=-1) != 0)
        stop = places_within(np.diff(np.flatnonzero(is_new), append=len(person)))
        at_home = purposes == plan["home_purpose"]
        is_own = (usual >= plan["first_person"]) & ~at_home
        place = np.where(is_own, -usual, np.where(at_home, 0, (purposes + 1) * 1000 + stop))
        owner = np.where(is_own, hash_text(ids)[person], hash_text(households)[person])
        points = ground.scatter(zones, owner ^ scramble(place.astype(np.uint64)))
        times = (60 * of_legs(role) for role in ("departure", "duration"))
        return cls(ids, legs_of, purposes, points, starts, of_legs("mode"), *times)


def _filled(cells: Floats, role: str) -> Indices:
    if empty := np.count_nonzero(~np.isfinite(cells)):
        raise InputError(f"A simulator needs every {role}, and {empty:,} rows have none.")
    return cells.astype(np.int64)
