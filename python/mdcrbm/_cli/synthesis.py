"""`mdcrbm population synthesize`: from a survey and control totals to a simulator's input."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from .._base.checks import seed_of
from .._base.errors import InputError, nearest
from .._columns.schema import read_toml
from .._frames.frame import build
from .._io.opening import workers_for
from .._io.writing import new_folder, table_writer, write_table
from .._population.candidates import Crew
from .._population.controls import Controls, Demand
from .._population.matsim import Matsim
from .._population.model import PopulationModel
from .._population.sumo import Sumo
from .._population.survey import TABLES, Survey
from .._population.synthesis import Synthesis, Tables
from .rows import Arguments, file_of

type Simulator = Matsim | Sumo

SIMULATORS: dict[str, tuple[type[Simulator], str]] = {
    "matsim": (Matsim, "plans.xml.gz"),
    "sumo": (Sumo, "persons.rou.xml.gz"),
}


class Order(NamedTuple):
    """What a file of controls asks for."""

    demand: Demand
    simulators: dict[str, dict[str, Any]]  # their options, by section


def read_order(arguments: Arguments) -> Order:
    path = Path(arguments.controls)
    document = read_toml(path)
    for key in document.keys() - {"controls", *SIMULATORS}:
        choices = nearest(key, ["controls", *SIMULATORS])
        raise InputError(f"{path}: there is no section {key!r}. {choices}")
    if not isinstance(entries := document.pop("controls", None), list):
        raise InputError(f"{path} needs a section [[controls]] for each table of counts.")
    levels = []
    for entry in entries:
        options = _options(entry, Controls, path, "[[controls]]")
        if "table" not in options:
            raise InputError(f"{path}: each [[controls]] needs table, the file of its counts.")
        levels.append(Controls(file_of(arguments, options.pop("table")), **options))
    simulators = {
        name: _options(entry, SIMULATORS[name][0], path, f"[{name}]")
        for name, entry in document.items()
    }
    if simulators and arguments.zones is None:
        raise InputError(f"{path}: [{next(iter(simulators))}] needs coordinates. Give --zones.")
    return Order(Demand.of(levels), simulators)


def _options(entry: object, taker: Callable[..., object], path: Path, role: str) -> dict[str, Any]:
    """Files are named from the folder of the TOML file."""
    if not isinstance(entry, dict):
        raise InputError(f"{path}: write {role} as a heading, with its keys below it.")
    known = [
        name for name in inspect.signature(taker).parameters if name not in ("fitted", "zones")
    ]
    for key in entry.keys() - set(known):
        raise InputError(f"{path}: {role} has no key {key!r}. {nearest(key, known)}")
    files = entry.keys() & {"table", "network"}
    return entry | {key: str(path.parent / str(entry[key])) for key in files}


def synthesize(arguments: Arguments, order: Order, model: PopulationModel) -> None:
    from .._population.misses_page import render

    fitted, suffix = model._fitted, arguments.format
    simulators = {
        SIMULATORS[name][1]: SIMULATORS[name][0](fitted, model.zones, **options)
        for name, options in order.simulators.items()
    }
    with contextlib.ExitStack() as held:
        workers = held.enter_context(workers_for(None, arguments.scheduler))
        crew = Crew(workers, model._threads(), False if arguments.quiet else None)
        folder = held.enter_context(new_folder(arguments.out))
        synthesis = Synthesis.of(fitted, order.demand, seed_of(arguments.seed), crew)
        write_table(synthesis.residuals, folder / f"residuals.{suffix}")
        page = render(synthesis.residuals, synthesis.conflicts)
        (folder / "controls.html").write_text(page, "utf-8")
        model.save(folder / "model.safetensors")
        writers: dict[str, Any] = {
            name: held.enter_context(table_writer(folder / f"{name}.{suffix}"))
            for name in fitted.fields
        }
        for name, simulator in simulators.items():
            writers[name] = held.enter_context(simulator.writer(folder / name))
        for block in synthesis.blocks(crew, functools.partial(_contents, simulators)):
            for name, content in block.items():
                writers[name](content)
    if not arguments.quiet:
        misses = abs(synthesis.residuals["miss"].to_numpy()).sum()
        print(
            f"Wrote {len(synthesis.keys):,} households with {synthesis.members.sum():,} persons to "
            f"{arguments.out}. The misses add up to {misses:,.0f}: see controls.html."
        )


def _contents(simulators: Mapping[str, Simulator], block: Tables) -> dict[str, object]:
    """What each file gets of a block."""
    tables: dict[str, pa.Table] = {name: build(own, "pyarrow") for name, own in block.items()}
    if not simulators:
        return tables
    households, persons, trips = (tables[name] for name in TABLES)
    names = next(iter(simulators.values())).fitted.key_names
    survey = Survey.read(households, persons, trips, names)
    return tables | {name: each.render(survey) for name, each in simulators.items()}
