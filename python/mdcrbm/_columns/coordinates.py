"""From the coordinates of a table of zones to points on a plane, in km."""

import re
from collections.abc import Sequence

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, listing
from .names import words_of

EARTH_KM = 6371.0088
LONGITUDE = re.compile(r"\b(lon|long|lng|longitude|longitud|longitudine|lengtegraad)\b")
LATITUDE = re.compile(r"\b(lat|latitude|latitud|latitudine|breite|breitengrad|breedtegraad)\b")
EASTING = re.compile(r"\b(x|xcoord|coordx|east|easting)\b")
NORTHING = re.compile(r"\b(y|ycoord|coordy|north|northing)\b")
# No map in metres is narrower than this, and none in degrees is wider.
DEGREES_SPAN = 360
# A stray zone lies this many times as far from the middle of the map as most zones do.
STRAY_RADII = 10


def named_pair(columns: Sequence[str], *patterns: re.Pattern[str]) -> tuple[str, str] | None:
    """The columns for two axes, if their names leave no doubt."""
    first, second = ([c for c in columns if each.search(words_of(str(c)))] for each in patterns)
    return (first[0], second[0]) if len(first) == len(second) == 1 and first != second else None


def from_degrees(points: Floats, columns: tuple[str, str], ids: list[str]) -> Floats:
    """The azimuthal equidistant projection about the middle of the zones."""
    if named_pair(columns, LONGITUDE, LATITUDE) == columns[::-1]:
        raise InputError(f"lonlat takes the longitude first. Give lonlat={columns[::-1]!r}.")
    largest = np.nanmax(np.abs(points), axis=0)
    if largest.max() > DEGREES_SPAN:
        wrong = np.flatnonzero((np.abs(points) > DEGREES_SPAN).any(axis=1))
        raise InputError(
            f"lonlat takes degrees, but {listing(columns)} reach {largest.max():,.0f}, as in zone "
            f"{ids[wrong[0]]!r}. If all zones are in metres, give them as xy."
        )
    _refuse_strays(points, ids)
    if largest[1] > 90:
        raise InputError(
            f"lonlat takes the longitude first, but the latitude {columns[1]!r} reaches "
            f"{largest[1]:g}. The two columns seem to be swapped."
        )
    longitude, latitude = np.radians(points).T
    east, north = np.cos(latitude) * np.sin(longitude), np.sin(latitude)
    on_globe = np.column_stack([np.cos(latitude) * np.cos(longitude), east, north])
    up = np.nanmean(on_globe, axis=0)
    up /= np.linalg.norm(up)
    meridian = np.arctan2(up[1], up[0])
    eastward = np.array([-np.sin(meridian), np.cos(meridian), 0])
    flat = on_globe @ np.column_stack([eastward, np.cross(up, eastward)])
    angle = np.arctan2(np.hypot(*flat.T), on_globe @ up)
    return EARTH_KM * flat / np.sinc(angle / np.pi)[:, None]


def from_metres(points: Floats, columns: tuple[str, str], ids: list[str]) -> Floats:
    """Swapping both axes only mirrors the map, and changes no distance."""
    if np.nanmax(np.nanmax(points, axis=0) - np.nanmin(points, axis=0)) <= DEGREES_SPAN:
        raise InputError(
            f"xy takes metres, but by {listing(columns)} all zones lie within {DEGREES_SPAN} m of "
            "each other. Give degrees as lonlat, and multiply kilometres by 1,000."
        )
    _refuse_strays(points, ids)
    return points / 1000


def _refuse_strays(points: Floats, ids: list[str]) -> None:
    """A far zone may be real, as an airport's is, unless a common slip explains it."""
    middle = np.nanmedian(points, axis=0)
    away = np.hypot(*(points - middle).T)
    radius = np.nanquantile(away, 0.6)
    far = away > STRAY_RADII * radius

    def near(mended: Floats) -> np.ndarray:
        return np.hypot(*(mended - middle).T) < np.minimum(STRAY_RADII * radius, away / STRAY_RADII)

    slips = {
        "are 0 and 0. Leave them empty if they are not known": (points == 0).all(axis=1),
        "are swapped": near(points[:, ::-1]),
        "have the wrong sign": near(points * [-1, 1]) | near(points * [1, -1]) | near(-points),
        "are in degrees, and the rest in metres": (np.abs(points) <= DEGREES_SPAN).all(axis=1)
        & (np.abs(middle).max() > 100 * DEGREES_SPAN),
    }
    for slip, explained in slips.items():
        if len(strays := np.flatnonzero(far & explained)):
            raise InputError(
                f"zones: {listing(ids[i] for i in strays)} would lie far from all the others. "
                f"It seems that their coordinates {slip}."
            )
