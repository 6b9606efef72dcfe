"""The `mdcrbm` command. Each subcommand mirrors a method of the models."""

import contextlib
import errno
import functools
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._base.checks import whole_number
from .._base.errors import DataWarning, InputError
from .._io.reading import File
from .._io.writing import check_destination, check_folder, check_table_suffix, names_folder
from .._loading import load
from .._rbm import RBM
from . import demo, fitting, matrices, population, queries
from .describe import describe_build, describe_model
from .options import make_parser
from .queries import tell
from .rows import Arguments


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would use its code page in a pipe
    arguments = make_parser().parse_args(argv)
    tell_once = functools.cache(tell)  # a table may be read several times
    try:
        with warnings.catch_warnings(), _stopping_cleanly():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: tell_once(f"warning: {message}")
            _check_outputs(arguments)
            COMMANDS[arguments.command](arguments)
    except (InputError, OSError) as error:
        if not _pipe_closed(error):
            tell(f"error: {error}".replace('unseen="missing"', "--unseen missing"))
            return 1
        # The reader has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError:
        tell("error: there is not enough memory for this many rows.")
        return 1
    except KeyboardInterrupt:
        tell("interrupted")
        return 130
    return 0


def _pipe_closed(error: Exception) -> bool:
    """Windows reports it as an invalid argument."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    piped_on_windows = os.name == "nt" and not sys.stdout.isatty()
    return isinstance(error, BrokenPipeError) or (invalid and piped_on_windows)


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """A job scheduler's SIGTERM acts like Ctrl-C, which removes any unfinished output."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def _check_outputs(arguments: Arguments) -> None:
    """Refuse a bad output before the work, not after it."""
    given = {name: value for name, value in vars(arguments).items() if value}
    outputs = {name: given[name] for name in ("checkpoint", "output", "report") if name in given}
    if len({Path(path).resolve() for path in outputs.values()}) < len(outputs):
        raise InputError(f"The {' and the '.join(outputs)} need different names.")
    tables = [given[name] for name in ("table", "train", "zones", "skims") if name in given]
    tables += given.get("totals", [])
    inputs = [Path(given[name]) for name in ("model", "schema") if name in given]
    for role, output in outputs.items():
        is_table = arguments.command in ("sample", "predict", "impute")
        if is_table and names_folder(output):
            check_folder(output)
            continue
        check_destination(output)
        is_page = role == "report" or arguments.command in ("report", "demo")
        if is_page and not output.lower().endswith((".html", ".htm")):
            raise InputError(f"Cannot write {output}: its name must end in .html.")
        if is_table:
            check_table_suffix(output)
        for source in [*inputs, *(path for table in tables for path in File(table).paths())]:
            if Path(output).exists() and source.exists() and source.samefile(output):
                raise InputError(f"{output} is also an input. Choose another name for the output.")


def _info(arguments: Arguments) -> None:
    if arguments.model is None:
        print(describe_build(arguments.threads))
    else:
        model = load(arguments.model, threads=arguments.threads, device=arguments.device)
        print(describe_model(model._fitted) if isinstance(model, RBM) else model.summary())


def _run_demo(arguments: Arguments) -> None:
    rows = whole_number(arguments.n, "-n", 1000)
    evaluation = demo.run(rows, threads=arguments.threads, device=arguments.device, progress=None)
    fitting.write_report(evaluation, arguments.output, "demo-report.html")
    print("With your own table:  mdcrbm fit trips.csv -o model.safetensors")


COMMANDS = {
    "demo": _run_demo,
    "schema": fitting.schema,
    "fit": fitting.fit,
    "update": fitting.update,
    "calibrate": fitting.calibrate,
    "od": matrices.od,
    "report": fitting.report,
    "sample": queries.sample,
    "predict": queries.predict,
    "impute": queries.impute,
    "population": population.run,
    "info": _info,
}
