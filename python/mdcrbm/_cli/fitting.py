"""The subcommands that make or check a model."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .._base.checks import names_of
from .._base.errors import InputError
from .._columns.rules import Broken
from .._columns.schema import Declarations, read_declarations, to_toml
from .._columns.zones import Zones
from .._fit.dataset import Dataset
from .._fit.passes import Preparation
from .._io.opening import open_table, workers_for
from .._io.writing import replacing
from .._rbm import RBM
from .describe import describe_dataset, describe_model, describe_totals
from .queries import load_rbm
from .rows import Arguments, file_of, rows_of, split

if TYPE_CHECKING:
    from .._report.evaluation import Evaluation

MOST_COMPARED_ROWS = 2_000_000  # of training, which the report reads whole


def fit(arguments: Arguments) -> None:
    model = _unfitted(arguments)
    if arguments.report is not None:
        _fit_for_report(model, arguments)
    _fit(model, rows_of(arguments), arguments.group, arguments.checkpoint, arguments)
    _save(model, arguments)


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
        return RBM(links=not arguments.no_links, zones=_zones(arguments), **settings)
    if "hidden" not in settings:
        raise InputError("--classic needs --hidden, the number of latent units.")
    if arguments.zones:
        raise InputError("--classic takes no map. Leave out --zones.")
    if "penalty" in settings:
        raise InputError("--classic has no penalty. Leave out --penalty.")
    return RBM.classic(**settings)


def _zones(arguments: Arguments) -> Zones | None:
    details = {"size": arguments.zone_size, "skims": arguments.skims, "distance": arguments.skim}
    if arguments.zones is None and any(details.values()):
        raise InputError("--zone-size, --skims and --skim go with --zones.")
    return None if arguments.zones is None else Zones(arguments.zones, **details)


def _fit(
    model: RBM, table: object, group: str | None, checkpoint: str | None, arguments: Arguments
) -> None:
    model.fit(
        table,
        weight=arguments.weight,
        group=group,
        columns=arguments.columns,
        target=arguments.target,
        broken=arguments.broken,
        checkpoint=checkpoint,
        client=arguments.scheduler,
    )


def _fit_for_report(model: RBM, arguments: Arguments) -> None:
    data = _study(model._declared, arguments)  # which also finds the group, if none is given
    group, rows = data.roles["group"], data.census.rows
    train, test = split(rows_of(arguments), group, rows, arguments.seed)
    try:
        _fit(model, train, group, None, arguments)
        compared = train if rows <= MOST_COMPARED_ROWS else None
        evaluation = model.evaluate(test, train=compared, seed=arguments.seed)
    except InputError as error:
        raise InputError(f"With some groups held out for --report: {error}") from None
    default = str(Path(arguments.output).with_suffix(".report.html"))
    write_report(evaluation, arguments.report or None, default, "--report", quiet=arguments.quiet)


def update(arguments: Arguments) -> None:
    model = load_rbm(arguments)
    model.progress = False if arguments.quiet else None
    model.partial_fit(
        rows_of(arguments),
        share=arguments.share,
        weight=arguments.weight,
        group=arguments.group,
        target=arguments.target,
        broken=arguments.broken,
        checkpoint=arguments.checkpoint,
        client=arguments.scheduler,
    )
    _save(model, arguments)


def calibrate(arguments: Arguments) -> None:
    totals = [file_of(arguments, path) for path in arguments.totals]
    model = load_rbm(arguments).calibrate(totals or None, trip_length=arguments.trip_length)
    model.save(arguments.output)
    if not arguments.quiet:
        print(f"{describe_totals(model._fitted)}\n\nSaved {arguments.output}")


def _save(model: RBM, arguments: Arguments) -> None:
    model.save(arguments.output)
    if not arguments.quiet:
        print(f"{describe_model(model._fitted)}\n\nSaved {arguments.output}")


def _study(declared: Declarations, arguments: Arguments) -> Dataset:
    targets = names_of(getattr(arguments, "target", None))
    columns = arguments.columns and names_of([*arguments.columns, *targets])
    roles = arguments.weight, arguments.group
    broken: Broken = getattr(arguments, "broken", "error")
    preparation = Preparation(declared, columns, *roles, arguments.threads, broken=broken)
    with workers_for(None, arguments.scheduler) as workers:
        source = open_table(rows_of(arguments), preparation.is_used, workers, arguments.threads)
        return preparation.run(source, workers).data


def schema(arguments: Arguments) -> None:
    declared = read_declarations(arguments.schema, not arguments.no_links, [], _zones(arguments))
    data = _study(declared, arguments)
    print(describe_dataset(data))
    stem = file_of(arguments).paths()[0].name.partition(".")[0]
    output = arguments.output or f"{stem}.schema.toml"
    if arguments.output is None and Path(output).exists():
        print(f"\n{output} exists, and may hold your edits. To write a schema, name it with -o.")
        return
    with replacing(output) as file:
        file.write(
            to_toml(data.schema, data.reasons, data.coding.findings, declared.rules).encode()
        )
    print(f"\nWrote {output}. Edit it, and pass it to `mdcrbm fit` with --schema.")


def report(arguments: Arguments) -> None:
    evaluation = load_rbm(arguments).evaluate(
        rows_of(arguments),
        train=rows_of(arguments, arguments.train) if arguments.train else None,
        weight=arguments.weight,
        group=arguments.group,
        seed=arguments.seed,
    )
    write_report(evaluation, arguments.output, f"{Path(arguments.model).stem}.report.html")


def write_report(
    evaluation: "Evaluation",
    output: str | None,
    default: str,
    option: str = "-o",
    *,
    quiet: bool = False,
) -> None:
    if not quiet:
        print(evaluation, end="\n\n")
    if output is None and os.path.lexists(default):
        print(f"{default} exists, and was left alone. To write the report, name it with {option}.")
        return
    evaluation.save(output or default)
    if not quiet:
        print(f"Wrote {output or default}. Open it in a browser.")
