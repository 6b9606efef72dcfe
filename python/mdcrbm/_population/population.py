"""A drawn population, and the files that it can be written as."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .._base.errors import InputError
from .._columns.zones import Zones
from .._frames.frame import Frame, NativeFrame
from .._io.writing import FilePath, new_folder, replacing, write_table
from .fitted import FittedPopulation
from .matsim import Matsim
from .sumo import Sumo
from .survey import TABLES, Survey

BLOCK = 8192  # households that are turned into text at a time
FORMATS = "csv", "csv.gz", "parquet"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Population:
    """Tables in the survey's columns.

    Attributes:
        trips: None if the model has no days.
        residuals: After `synthesize`, a row for each control and area, with its miss.
        conflicts: After `synthesize`, a sentence for each set of controls that cannot be met.
    """

    households: NativeFrame
    persons: NativeFrame
    trips: NativeFrame | None = None
    _: dataclasses.KW_ONLY
    _fitted: FittedPopulation
    _zones: Zones | None = None
    residuals: NativeFrame | None = None
    conflicts: tuple[str, ...] = ()

    def __repr__(self) -> str:
        counts = (f"{table.rows:,} {name}" for name, table in self._frames(*TABLES).items())
        return f"<Population: {', '.join(counts)}>"

    def to_tables(
        self, folder: FilePath, format: Literal["csv", "csv.gz", "parquet"] = "csv"
    ) -> None:
        """Write a new folder, with a file for each table. It appears only once it is whole."""
        if format not in FORMATS:
            raise InputError(f"format must be 'csv', 'csv.gz' or 'parquet', not {format!r}.")
        with new_folder(folder) as partial:
            for name, frame in self._frames(*TABLES, "residuals").items():
                write_table(frame.to_arrow(frame.names), partial / f"{name}.{format}")

    def to_html(self, path: FilePath) -> None:
        """Write a page with every miss of the controls."""
        from .misses_page import render

        if self.residuals is None:
            raise InputError("Only a population from synthesize has controls to report on.")
        frame = Frame(self.residuals)
        with replacing(path) as file:
            file.write(render(frame.to_arrow(frame.names), self.conflicts).encode())

    def to_matsim(
        self,
        path: FilePath,
        *,
        modes: Mapping[Any, str] | None = None,
        crs: str | None = None,
        zones: Zones | None = None,
    ) -> None:
        """Write MATSim's plans, packed if the name ends in .gz.

        Args:
            modes: MATSim's names for some of the survey's modes, such as `{"car driver": "car"}`.
            crs: The network's projection, such as "EPSG:31983". Zones in degrees are projected to
                it, by default to their UTM zone. Zones in metres are taken to be in it.
            zones: By default the model's. A model that was loaded from a file has none.
        """
        self._write(Matsim(self._fitted, self._map(zones), crs=crs, modes=modes), path)

    def to_sumo(
        self,
        path: FilePath,
        *,
        modes: Mapping[Any, str] | None = None,
        network: FilePath | None = None,
        zones: Zones | None = None,
    ) -> None:
        """Write those who travel as SUMO's persons, packed if the name ends in .gz.

        Args:
            modes: For each of the survey's modes, "walk", "bicycle", "car", "taxi" or "public".
            network: The .net.xml file, whose projection and offset the coordinates then take.
            zones: As for `to_matsim`.
        """
        self._write(Sumo(self._fitted, self._map(zones), network=network, modes=modes), path)

    def _map(self, zones: Zones | None) -> Zones | None:
        return self._zones if zones is None else zones

    def _frames(self, *names: str) -> dict[str, Frame]:
        return {n: Frame(table) for n in names if (table := getattr(self, n)) is not None}

    def _write(self, simulator: Matsim | Sumo, path: FilePath) -> None:
        frames = self._frames(*TABLES).values()
        households, persons, trips = (frame.to_arrow(frame.names) for frame in frames)
        whole = Survey.read(households, persons, trips, self._fitted.key_names)
        assert whole.trips_of is not None
        starts = [np.append(0, counts.cumsum()) for counts in (whole.members, whole.trips_of)]
        write: Any
        with simulator.writer(path) as write:
            for first in range(0, len(households), BLOCK):
                cuts = [np.array([first, min(first + BLOCK, len(households))])]
                for each in starts:
                    cuts.append(each[cuts[-1]])
                homes, people, days = (
                    table.take(whole.rows[name][slice(*cut)])
                    for name, table, cut in zip(
                        TABLES, (households, persons, trips), cuts, strict=True
                    )
                )
                write(simulator.render(Survey.read(homes, people, days, whole.names)))
