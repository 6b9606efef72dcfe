"""The options of the `mdcrbm` command."""

import argparse
from collections.abc import Callable
from pathlib import Path

from .. import __version__, _core
from .._fit.settings import METHODS
from . import population

type Add = Callable[..., object]


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


NAMES = {"type": _names, "action": "extend", "metavar": "A,B"}


def _levels(text: str) -> list[float]:
    return [float(level) for level in text.split(",")]


def _add_table(add: Add, *, optional: bool = False) -> None:
    add(
        "table",
        nargs="?" if optional else None,
        help="a CSV, TSV, Parquet or xlsx file, or a quoted pattern",
    )
    _add_notation(add)


def _add_notation(add: Add) -> None:
    add(
        "--decimal", choices=[".", ","], metavar="MARK", help=". or , where the file leaves it open"
    )
    add("--dates", choices=["dmy", "mdy"], help="their order, where the file leaves it open")
    add("--sheet", help="of a workbook")
    add("--encoding", help="of the text, such as cp1250, where the file leaves it open")


def _add_rows(add: Add) -> None:
    _add_table(add)
    add("--where", metavar="FORMULA", help="use only these rows, such as \"day == 'weekday'\"")


def _add_scheduler(add: Add) -> None:
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster, whose workers then do the work")


def _add_fitting(add: Add) -> None:
    add("-o", "--output", required=True, help="the model file, such as model.safetensors")
    add("--target", help="favour the prediction of these", **NAMES)
    add("--broken", choices=["error", "drop"], default="error", help="for rows that break a rule")
    add("--checkpoint", metavar="FILE", help="keep the progress here, and go on from it")
    add("-q", "--quiet", action="store_true", help="show no progress and no summary")


class PrintCmakeDir(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(Path(_core.__file__).parent / "cmake")
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mdcrbm",
        description="Learn a table of trips, then simulate or predict any columns from any others.",
    )
    parser.add_argument("--version", action="version", version=f"mdcrbm {__version__}")
    parser.add_argument(
        "--cmake-dir",
        action=PrintCmakeDir,
        nargs=0,
        help="show where the C++ library's CMake files are, and exit",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Add:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=name)
        subparser.add_argument("--threads", type=int, help="default: all cores")
        if name != "schema":
            subparser.add_argument("--device", choices=["cpu", "cuda"], help="default: cpu")
        return subparser.add_argument

    def query(name: str, summary: str) -> Add:
        add = command(name, summary)
        add("model", help="a model file")
        _add_table(add, optional=name == "sample")
        add(
            "-o",
            "--output",
            help="a .csv or .parquet file, or NAME/ for a folder of parts; "
            "default: CSV on standard output",
        )
        _add_scheduler(add)
        add(
            "--unseen",
            choices=["error", "missing"],
            default="error",
            help="what a label that the model never saw is; default: error",
        )
        if name != "predict":
            add("--seed", type=int, help="repeats the draw; default: random")
            add("--key", help="an id column, so that a row's draw does not depend on its position")
        return add

    add = command("demo", "fit a simulated city and show some queries and a report")
    add("-n", type=int, default=60_000, help="its number of trips; default: 60000")
    add("-o", "--output", help="its report; default: demo-report.html, unless that exists")

    def study(name: str, summary: str) -> Add:
        add = command(name, summary)
        _add_rows(add)
        add("--weight", help="the column of survey weights")
        add("--group", help="the column, such as the household, whose rows belong together")
        add("--columns", help="model only these", **NAMES)
        add("--schema", help="a TOML file of column types, links and rules")
        add("--zones", metavar="FILE", help="a table of the zones' ids and centroids")
        add("--zone-size", metavar="COLUMN", help="of that table, such as its jobs")
        add("--skims", metavar="FILE", help="an OMX file, or a table with a row for each pair")
        add("--skim", metavar="NAME", help="the one by which zones are apart, if there are several")
        add("--no-links", action="store_true", help="look for no linked columns")
        _add_scheduler(add)
        return add

    add = study("schema", "show what would be inferred and why, and write it as a TOML file")
    add("-o", "--output", help="default: NAME.schema.toml, unless that exists")

    add = study("fit", "learn a table and save the model")
    _add_fitting(add)
    add(
        "--report",
        nargs="?",
        const="",
        metavar="PAGE",
        help="first fit without a fifth of the groups, and write a report on those; "
        "default: NAME.report.html beside the model, unless that exists",
    )
    add("--hidden", type=int, help="latent units; this and the next four follow from the table")
    add("--epochs", type=int)
    add("--batch-size", type=int)
    add("--learning-rate", type=float)
    add("--penalty", type=float)
    add("--classic", action="store_true", help="the published recipe; needs --hidden")
    add("--momentum", type=float, help="with --classic; default: 0.9")
    add("--method", choices=METHODS, help="of training; default: pseudo, or cd with --classic")
    add("--gibbs-steps", type=int, metavar="K", help="of cd and pcd; default: 1")
    add("--validation", type=float, default=0.1, help="share of groups held out; default: 0.1")
    add("--seed", type=int, default=0, help="default: 0")

    add = command("update", "add a new wave of trips to a model")
    add("model", help="a model file")
    _add_rows(add)
    _add_fitting(add)
    _add_scheduler(add)
    add("--share", type=float, help="the new wave's part in the model; default: by its weight")
    add("--weight", help="the column of survey weights; default: as in fitting")
    add("--group", help="the column whose rows belong together; default: as in fitting")

    add = command("calibrate", "make a model meet control totals, by one column or by two")
    add("model", help="a model file")
    add("--trip-length", type=float, help="the mean distance between a trip's zones")
    add("totals", nargs="*", help="tables with columns of the model, and one of shares or trips")
    _add_notation(add)
    add("-o", "--output", required=True, help="the new model file")
    add("-q", "--quiet", action="store_true", help="show no table of the totals")

    add = command("od", "write the expected trips between zones")
    add("model", help="a model file")
    add("-o", "--output", help="an .omx, .csv or .parquet file; default: CSV on standard output")
    add(
        "--by",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN[=A,B]",
        help="a matrix for each label of these, or for each that is listed, or each band like 7-9",
    )

    add = query("sample", "draw synthetic trips, or complete each row of a table")
    add("-n", type=int, help="the number of trips")
    add("--given", nargs="+", action="extend", default=[], metavar="COLUMN=VALUE")
    add("--weight", metavar="NAME", help="add this column of weights, to expand to the population")

    add = query("predict", "predict columns from the others")
    add("--target", required=True, help="the columns to predict", **NAMES)
    add("--proba", action="store_true", help="write the probability of each label")
    add("--quantiles", type=_levels, metavar="0.1,0.9", help="add these for ordered targets")
    add("--keep", default=[], help="copy these columns of the table, such as an id", **NAMES)

    add = query("impute", "fill the empty cells of a table with draws")
    add("--columns", help="fill only these", **NAMES)
    add("--draws", type=int, default=1, help="stack this many completed tables; default: 1")

    add = command("report", "check a model against rows that it never saw, and write a page")
    add("model", help="a model file")
    _add_rows(add)
    add("-o", "--output", help="an .html file; default: NAME.report.html, unless that exists")
    add("--train", help="the table that the model was fitted on, to check for copied rows")
    add("--weight", help="the column of survey weights; default: as in fitting")
    add("--group", help="the column whose rows belong together; default: as in fitting")
    add("--seed", type=int, default=0, help="of the synthetic rows; default: 0")

    population.add_commands(commands, _add_notation)

    add = command("info", "describe a model, or else this build")
    add("model", nargs="?", help="a model file")
    return parser
