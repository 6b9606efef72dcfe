"""`mdcrbm population`, whose subcommands mirror the methods of `PopulationModel`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._base.errors import InputError
from .._columns.zones import Zones
from .._frames.frame import Frame, NativeFrame
from .._io.reading import File
from .._io.writing import (
    FilePath,
    check_destination,
    check_folder,
    check_table_suffix,
    write_table,
)
from .._loading import load
from .._population.model import PopulationModel
from .._population.population import FORMATS
from .._population.survey import TABLES
from . import synthesis
from .rows import Arguments, file_of


def add_commands(commands: Any, add_notation: Callable[[Any], None]) -> None:
    """`commands` are the subparsers of the whole program."""
    summary = "learn a household survey, and draw households, persons and days"
    parser = commands.add_parser("population", help=summary, description=summary)
    own = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, tables: int, output: str) -> Any:
        subparser: argparse.ArgumentParser = own.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command="population", action=name)
        add = subparser.add_argument
        if name not in ("fit", "synthesize"):
            add("model", help="a model file")
        for table in TABLES[:tables]:
            optional = table == "trips" and name != "impute"
            add(table, nargs="?" if optional else None, help=f"the file of {table}")
        if tables:
            add_notation(add)
        writes_table = name in ("days", "impute")
        add("-o", "--output", dest="out", metavar="OUTPUT", required=not writes_table, help=output)
        if writes_table:
            add("--unseen", choices=["error", "missing"], default="error", help="default: error")
        fixed = name in ("fit", "synthesize", "report")
        add("--seed", type=int, default=0 if fixed else None, help="default: 0" if fixed else None)
        add("--threads", type=int, help="default: all cores")
        return add

    def fitting(name: str, summary: str, output: str) -> Any:
        add = command(name, summary, 3, output)
        add("--household", default="household", help="the households' key; default: household")
        add("--person", help="the persons' key")
        add("--order", help="the column that numbers a person's trips")
        add("--weight", help="the column of the households' weights")
        add("--zones", help="a file of the zones, with their centroids")
        add("--schema", help="a TOML file of column types and roles")
        add("-q", "--quiet", action="store_true", help="show no progress and no summary")
        return add

    fitting("fit", "learn a survey and save the model", "the model file")

    add = fitting("synthesize", "learn a survey and write a region's population", "a new folder")
    add("--controls", required=True, help="a TOML file of control totals, and of simulators")
    add("--format", choices=FORMATS, default="csv", help="of the tables; default: csv")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster, whose workers then draw")

    add = command("sample", "draw households, persons and trips", 0, "a new folder")
    add("-n", type=int, required=True, help="the number of households")
    add("--format", choices=FORMATS, default="csv", help="default: csv")

    table = "a .csv or .parquet file; default: CSV on standard output"
    command("days", "draw the trips of given people", 2, table)
    command("impute", "fill the empty modes and purposes of real diaries", 3, table)
    command("report", "check a model against households that it never saw", 3, "an .html file")


def run(arguments: Arguments) -> None:
    given = vars(arguments)
    paths = [given[name] for name in TABLES if given.get(name)]
    tables = [file_of(arguments, path) for path in paths]
    _check_output(arguments, [*paths, *filter(None, map(given.get, ("model", "zones", "schema")))])
    if arguments.action == "fit":
        return _fit(arguments, tables).save(arguments.out)
    if arguments.action == "synthesize":
        order = synthesis.read_order(arguments)  # its mistakes must not wait for the fit
        return synthesis.synthesize(arguments, order, _fit(arguments, tables))
    model = load(arguments.model, threads=arguments.threads)
    if not isinstance(model, PopulationModel):
        raise InputError(f"{arguments.model} is not a population model.")
    if arguments.action == "report":
        evaluation = model.evaluate(*tables, seed=arguments.seed)
        evaluation.save(arguments.out)
        print(evaluation)
    elif arguments.action == "sample":
        model.sample(arguments.n, seed=arguments.seed).to_tables(arguments.out, arguments.format)
    else:
        query: Any = model.sample_days if arguments.action == "days" else model.impute
        _write(query(*tables, seed=arguments.seed, unseen=arguments.unseen), arguments.out)
    return None


def _write(table: NativeFrame, path: FilePath | None) -> None:
    frame = Frame(table)
    write_table(frame.to_arrow(frame.names), path)


def _check_output(arguments: Arguments, inputs: list[str]) -> None:
    """Before the work, and not after it."""
    if (output := arguments.out) is None:
        return
    (check_folder if arguments.action in ("sample", "synthesize") else check_destination)(output)
    if arguments.action in ("days", "impute"):
        check_table_suffix(output)
    if arguments.action == "report" and not output.lower().endswith((".html", ".htm")):
        raise InputError(f"Cannot write {output}: its name must end in .html.")
    sources = (path for each in inputs for path in File(each).paths())
    if Path(output).exists() and any(path.exists() and path.samefile(output) for path in sources):
        raise InputError(f"{output} is also an input. Choose another name for the output.")


def _fit(arguments: Arguments, tables: list[File]) -> PopulationModel:
    model = PopulationModel(
        zones=Zones(arguments.zones) if arguments.zones else None,
        schema=arguments.schema,
        seed=arguments.seed,
        threads=arguments.threads,
        progress=False if arguments.quiet else None,
    )
    keys = {name: getattr(arguments, name) for name in ("household", "person", "order", "weight")}
    model.fit(*tables, **keys)
    if not arguments.quiet:
        print(model.summary())
    return model
