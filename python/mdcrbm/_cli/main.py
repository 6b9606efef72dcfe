"""The `mdcrbm` command. Each subcommand mirrors a method of the models."""

import contextlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .._base.checks import whole_number
from .._base.errors import DataWarning, InputError
from .._choice.model import ChoiceModel
from .._columns.schema import read_declarations, to_toml
from .._fit.passes import Preparation
from .._io.opening import open_table, workers_for
from .._io.reading import File
from .._io.writing import (
    check_destination,
    check_folder,
    check_table_suffix,
    names_folder,
    replacing,
)
from .._rbm import RBM
from . import demo
from .describe import describe_build, describe_dataset, describe_model
from .options import make_parser
from .queries import Arguments, impute, load_model, load_rbm, predict, sample, table_of, tell

if TYPE_CHECKING:
    from .._report.evaluation import Evaluation


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), _stopping_cleanly():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            _check_output(arguments)
            COMMANDS[arguments.command](arguments)
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        tell(f"error: {error}")
        return 1
    except MemoryError:
        tell("error: there is not enough memory for this many rows.")
        return 1
    except KeyboardInterrupt:
        tell("interrupted")
        return 130
    return 0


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


def _check_output(arguments: Arguments) -> None:
    """Refuse a bad output before the work, not after it."""
    if (output := getattr(arguments, "output", None)) is None:
        return
    if arguments.command in ("sample", "predict", "impute") and names_folder(output):
        check_folder(output)
        return
    check_destination(output)
    if arguments.command in ("report", "demo"):
        if not output.lower().endswith((".html", ".htm")):
            raise InputError(f"Cannot write {output}: its name must end in .html.")
    elif arguments.command not in ("fit", "update", "schema"):
        check_table_suffix(output)
    sources = [getattr(arguments, name, None) for name in ("model", "schema")]
    if (checkpoint := getattr(arguments, "checkpoint", None)) and Path(
        checkpoint
    ).resolve() == Path(output).resolve():
        raise InputError("The checkpoint and the output need different names.")
    for table in filter(None, (getattr(arguments, name, None) for name in ("table", "train"))):
        sources += File(table).paths()
    for source in filter(None, sources):
        if Path(output).exists() and Path(source).exists() and Path(output).samefile(source):
            raise InputError(f"{output} is also an input. Choose another name for the output.")


def _unfitted(arguments: Arguments) -> RBM:
    """An option that is left out keeps the default of the Python argument."""
    names = (
        *("hidden", "schema", "method", "gibbs_steps", "epochs", "batch_size", "learning_rate"),
        *("penalty", "momentum", "validation", "seed", "threads", "device"),
    )
    settings = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    settings["progress"] = False if arguments.quiet else None
    if not arguments.classic:
        if "momentum" in settings:
            raise InputError("--momentum goes with --classic.")
        return RBM(links=not arguments.no_links, **settings)
    if "hidden" not in settings:
        raise InputError("--classic needs --hidden, the number of latent units.")
    if "penalty" in settings:
        raise InputError("--classic has no penalty. Leave out --penalty.")
    return RBM.classic(**settings)


def _fit(arguments: Arguments) -> None:
    model = _unfitted(arguments)
    model.fit(
        table_of(arguments),
        weight=arguments.weight,
        group=arguments.group,
        columns=arguments.columns,
        target=arguments.target,
        checkpoint=arguments.checkpoint,
        client=arguments.scheduler,
    )
    _save(model, arguments)


def _update(arguments: Arguments) -> None:
    model = load_rbm(arguments)
    model.progress = False if arguments.quiet else None
    model.partial_fit(
        table_of(arguments),
        share=arguments.share,
        weight=arguments.weight,
        group=arguments.group,
        target=arguments.target,
        checkpoint=arguments.checkpoint,
        client=arguments.scheduler,
    )
    _save(model, arguments)


def _save(model: RBM, arguments: Arguments) -> None:
    model.save(arguments.output)
    if not arguments.quiet:
        print(f"{describe_model(model._fitted)}\n\nSaved {arguments.output}")


def _schema(arguments: Arguments) -> None:
    declared = read_declarations(arguments.schema, not arguments.no_links, [])
    roles = arguments.weight, arguments.group
    preparation = Preparation(declared, arguments.columns, *roles, arguments.threads)
    with workers_for(None, arguments.scheduler) as workers:
        source = open_table(table_of(arguments), preparation.is_used, workers)
        data = preparation.run(source, workers).data
    print(describe_dataset(data))
    stem = table_of(arguments).paths()[0].name.partition(".")[0]
    output = arguments.output or f"{stem}.schema.toml"
    if arguments.output is None and Path(output).exists():
        print(f"\n{output} exists, and may hold your edits. To write a schema, name it with -o.")
        return
    with replacing(output) as file:
        file.write(to_toml(data.schema, data.reasons, data.links, declared.rules).encode())
    print(f"\nWrote {output}. Edit it, and pass it to `mdcrbm fit` with --schema.")


def _report(arguments: Arguments) -> None:
    evaluation = load_rbm(arguments).evaluate(
        table_of(arguments),
        train=table_of(arguments, arguments.train) if arguments.train else None,
        weight=arguments.weight,
        group=arguments.group,
        seed=arguments.seed,
    )
    _write_report(evaluation, arguments.output, f"{Path(arguments.model).stem}.report.html")


def _write_report(evaluation: "Evaluation", output: str | None, default: str) -> None:
    print(evaluation, end="\n\n")
    if output is None and os.path.lexists(default):
        print(f"{default} exists, and was left alone. To write the report, name it with -o.")
        return
    evaluation.save(output or default)
    print(f"Wrote {output or default}. Open it in a browser.")


def _info(arguments: Arguments) -> None:
    if arguments.model is None:
        print(describe_build(arguments.threads))
    elif isinstance(model := load_model(arguments), ChoiceModel):
        print(model.summary())
    else:
        print(describe_model(model._fitted))


def _run_demo(arguments: Arguments) -> None:
    rows = whole_number(arguments.n, "-n", 1000)
    evaluation = demo.run(rows, threads=arguments.threads, device=arguments.device, progress=None)
    _write_report(evaluation, arguments.output, "demo-report.html")
    print("With your own table:  mdcrbm fit trips.csv -o model.safetensors")


COMMANDS = {
    "demo": _run_demo,
    "schema": _schema,
    "fit": _fit,
    "update": _update,
    "sample": sample,
    "predict": predict,
    "impute": impute,
    "report": _report,
    "info": _info,
}
