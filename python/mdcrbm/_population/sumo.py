"""SUMO's route file of persons."""

import contextlib
import dataclasses
import gzip
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Floats
from .._base.errors import InputError, listing
from .._columns.zones import Zones
from .._frames.arrow import as_text
from .._io.workers import Dealt, Spool, Workers
from .._io.writing import FilePath, packing
from .fitted import FittedPopulation
from .itineraries import Ground, Itineraries, labels_of, renamed_modes
from .markup import DECLARATION, as_bytes, as_content, gathered, join, labelled, metres
from .survey import TRIPS, Survey, places_within

MODES = "walk", "bicycle", "car", "taxi", "public"
MINUTES = 48 * 60  # in which a day may start
UNPROJECTED = "!"


class Sumo:
    def __init__(
        self,
        fitted: FittedPopulation,
        zones: Zones | None,
        *,
        network: FilePath | None = None,
        modes: Mapping[Any, str] | None = None,
    ) -> None:
        offset, crs = (np.zeros(2), None) if network is None else _location(Path(network))
        ground = Ground.of(fitted, zones, crs)
        if network is not None and ground.crs != crs:
            raise InputError(f"The zones are in degrees, but {network} has no projection.")
        self.fitted = fitted
        self.ground = dataclasses.replace(ground, centres=ground.centres + offset)
        self.modes = renamed_modes(fitted, modes)
        pairs = zip(labels_of(fitted, TRIPS, "mode").labels, self.modes, strict=True)
        if foreign := [label for label, mode in pairs if mode not in MODES]:
            raise InputError(
                f"modes must say what {listing(foreign, 30)} are in SUMO: {listing(MODES)}."
            )

    def render(self, survey: Survey) -> Dealt:
        """The text of those who travel, by the minute in which they first leave."""
        days = Itineraries.of(self.fitted, survey, self.ground)
        xy = join(metres(days.points[:, 0]), ",", metres(days.points[:, 1]))
        first, leaves = places_within(days.legs_of) == 0, as_text(pa.array(days.departures))
        purposes = labels_of(self.fitted, TRIPS, "purpose").labels
        purpose = labelled(purposes, days.purposes[days.starts])
        # A later trip starts where the last one ended, and names no origin.
        start = pc.if_else(
            first,
            join('    <personTrip fromXY="', xy.take(days.starts), '"'),
            join('    <stop until="', leaves, '" actType="', purpose, '"/>\n    <personTrip'),
        )
        means = ["" if mode == "walk" else f' modes="{mode}"' for mode in self.modes]
        means = pa.array(means, pa.large_string()).take(days.modes)
        legs = join(start, ' toXY="', xy.take(days.starts + 1), '"', means, "/>\n")
        travels = days.legs_of > 0
        persons = join(
            *('  <person id="', as_content(days.ids.filter(travels))),
            *('" depart="', leaves.filter(first), '">\n'),
            *(gathered(legs, days.legs_of[travels]), "  </person>\n"),
        )
        minutes = days.departures[first] // 60
        sizes = np.bincount(minutes, pc.binary_length(persons), MINUTES).astype(np.int64)
        content = as_bytes(persons.take(np.argsort(minutes, kind="stable")))
        return Dealt(np.frombuffer(content, np.uint8), np.append(0, sizes.cumsum()))

    @contextlib.contextmanager
    def writer(self, path: FilePath) -> Iterator[Callable[[Dealt], object]]:
        """SUMO wants persons in order of departure, so they wait in a temporary file."""
        with packing(path) as file, Workers() as workers:
            spool = Spool(workers.temporary_file())
            yield spool.add
            file.write(f"{DECLARATION}<routes>\n".encode())
            for text in spool.visit((minute, np.ndarray.tobytes) for minute in range(MINUTES)):
                file.write(text)
            file.write(b"</routes>\n")


def _location(network: Path) -> tuple[Floats, str | None]:
    """What a network adds to its coordinates, and its projection."""
    try:
        with (gzip.open if network.suffix == ".gz" else open)(network, "rb") as file:
            for _, element in ElementTree.iterparse(file, ["start"]):
                if element.tag == "location":
                    crs = element.get("projParameter", UNPROJECTED)
                    offset = np.array(element.get("netOffset", "0,0").split(",")[:2], float)
                    return offset, None if crs == UNPROJECTED else crs
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{network} is not a SUMO network: {error}") from None
    raise InputError(f"{network} is not a SUMO network: it has no location.")
