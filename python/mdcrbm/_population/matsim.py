"""MATSim's population file, version 6."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .._columns.zones import Zones
from .._frames.arrow import blank, is_empty, is_number, plain
from .._io.writing import FilePath, packing
from .fitted import FittedPopulation
from .itineraries import Ground, Itineraries, labels_of, renamed_modes
from .markup import (
    DECLARATION,
    as_bytes,
    as_content,
    clock,
    escaped,
    gathered,
    join,
    labelled,
    metres,
)
from .survey import HOUSEHOLDS, PERSONS, TRIPS, Survey

DOCTYPE = '<!DOCTYPE population SYSTEM "http://www.matsim.org/files/dtd/population_v6.dtd">\n'


class Matsim:
    def __init__(
        self,
        fitted: FittedPopulation,
        zones: Zones | None,
        *,
        crs: str | None = None,
        modes: Mapping[Any, str] | None = None,
    ) -> None:
        self.fitted, self.ground = fitted, Ground.of(fitted, zones, crs)
        self.modes = renamed_modes(fitted, modes)

    def render(self, survey: Survey) -> bytes:
        days = Itineraries.of(self.fitted, survey, self.ground)
        mode, departure = labelled(self.modes, days.modes), clock(days.departures)
        leaving = join(
            *('" end_time="', departure, '"/>\n      <leg mode="', mode),
            *('" dep_time="', departure, '" trav_time="', clock(days.durations)),
        )
        leg = np.full(len(days.purposes), -1)
        leg[days.starts] = np.arange(len(days.starts))
        purposes = labels_of(self.fitted, TRIPS, "purpose").labels
        steps = join(
            *('      <activity type="', labelled(purposes, days.purposes)),
            *('" x="', metres(days.points[:, 0]), '" y="', metres(days.points[:, 1])),
            *(leaving.take(pa.array(leg, mask=leg < 0)).fill_null(""), '"/>\n'),
        )
        persons = join(
            *('  <person id="', as_content(days.ids), '">\n    <attributes>\n'),
            *_attributes(survey),
            '    </attributes>\n    <plan selected="yes">\n',
            *(gathered(steps, days.legs_of + 1), "    </plan>\n  </person>\n"),
        )
        return as_bytes(persons)

    @contextlib.contextmanager
    def writer(self, path: FilePath) -> Iterator[Callable[[bytes], object]]:
        head = f"{DECLARATION}{DOCTYPE}<population>\n"
        if self.ground.crs is not None:
            start = _start_of("coordinateReferenceSystem", "String")
            head += f"  <attributes>\n{start}{escaped(str(self.ground.crs))}</attribute>\n"
            head += "  </attributes>\n"
        with packing(path) as file:
            file.write(head.encode())
            yield file.write
            file.write(b"</population>\n")


def _start_of(name: str, kind: str) -> str:
    return f'      <attribute name="{escaped(name)}" class="java.lang.{kind}">'


def _attributes(survey: Survey) -> Iterator[pa.Array]:
    """The persons' columns, and then their households'. An empty cell has no attribute."""
    own, homes = survey.frames[PERSONS], survey.owners(PERSONS)
    for name in own.names:
        if name != survey.names.person:
            yield _attribute(name, survey.column(PERSONS, name))
    for name in survey.frames[HOUSEHOLDS].names:
        if name != survey.names.household:
            shown = f"household_{name}" if name in own else name
            yield _attribute(shown, survey.column(HOUSEHOLDS, name)).take(homes)


def _attribute(name: str, column: pa.Array) -> pa.Array:
    column = plain(column)
    kind = "Double" if is_number(column.type) else "String"
    if pa.types.is_boolean(column.type):
        kind = "Boolean"
    elif pa.types.is_integer(column.type):
        # MATSim's own code casts an age to an Integer.
        kind = "Integer" if (abs(column.fill_null(0).to_numpy()) < 2**31).all() else "Long"
    content = as_content(blank(column, is_empty(column)))
    return join(_start_of(name, kind), content, "</attribute>\n").fill_null("")
