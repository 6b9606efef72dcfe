"""The subcommands that put a table to a model: `sample`, `impute` and `predict`."""

import re
import sys

from .._base.errors import InputError, require_columns
from .._choice.model import ChoiceModel
from .._frames.frame import Frame
from .._io.opening import open_frame
from .._io.writing import names_folder, write_table
from .._loading import load
from .._population.model import PopulationModel
from .._queries.asking import beside_kept
from .._queries.batched import BatchQueries
from .._rbm import RBM
from .rows import Arguments, file_of

BOUNDS = {"<": "below", "<=": "at_most", ">": "above", ">=": "at_least"}
RBM_ONLY: dict[str, object] = {
    "n": None,
    "given": [],
    "weight": None,
    "quantiles": None,
    "unseen": "error",
    "scheduler": None,
}


def tell(message: str) -> None:
    print(f"mdcrbm: {message}", file=sys.stderr)


def load_model(arguments: Arguments) -> RBM | ChoiceModel:
    model = load(arguments.model, threads=arguments.threads, device=arguments.device)
    if isinstance(model, PopulationModel):
        raise InputError(f"{arguments.model} is a population model. Use `mdcrbm population`.")
    if isinstance(model, ChoiceModel):
        if getattr(arguments, "output", None) and names_folder(arguments.output):
            raise InputError(f"{arguments.model} is a choice model, which writes one file.")
        for name, default in RBM_ONLY.items():
            if getattr(arguments, name, default) != default:
                raise InputError(f"{arguments.model} is a choice model, which takes no {name}.")
    return model


def load_rbm(arguments: Arguments) -> RBM:
    if isinstance(model := load_model(arguments), ChoiceModel):
        raise InputError(f"{arguments.model} is a choice model. Use sample, predict or info.")
    return model


def _condition(tests: list[str]) -> dict[str, object]:
    """`mode=bus mode=rail` is a set, and `age>=18 age<65` a range."""
    values: dict[str, list[str]] = {}
    ranges: dict[str, dict[str, str]] = {}
    for test in tests:
        if not (found := re.fullmatch(r"([^=]*?)([<>]?=)(.*)|(.*)([<>])(.*)", test, re.DOTALL)):
            raise InputError(f"--given takes COLUMN=VALUE, or a bound like 'age<18', not {test!r}.")
        name, sign, value = (part for part in found.groups() if part is not None)
        if sign == "=":
            values.setdefault(name, []).append(value)
        else:
            ranges.setdefault(name, {})[BOUNDS[sign]] = value
    if both := sorted(values.keys() & ranges.keys()):
        raise InputError(f"--given has both a value and a bound for {both[0]!r}.")
    return {**{name: own if len(own) > 1 else own[0] for name, own in values.items()}, **ranges}


def sample(arguments: Arguments) -> None:
    if (arguments.n is None) == (arguments.table is None):
        raise InputError("Give either -n for a number of trips, or a table to complete.")
    if arguments.table and arguments.given:
        raise InputError("--given goes with -n. With a table, put the condition in its columns.")
    condition = _condition(arguments.given)
    if isinstance(model := load_model(arguments), ChoiceModel):
        frame = _in_arrow(model, arguments)
        chosen = model.sample(given=frame, key=arguments.key, seed=arguments.seed)
        write_table(chosen, arguments.output)
        return
    trips = _batches(model, arguments).sample(
        arguments.n,
        given=file_of(arguments) if arguments.table else condition or None,
        key=arguments.key,
        weight=arguments.weight,
        seed=arguments.seed,
        unseen=arguments.unseen,
    )
    trips.save(arguments.output)


def _in_arrow(model: ChoiceModel, arguments: Arguments) -> Frame:
    """Then so is the answer, whatever kind of frame was fitted."""
    used = model._fitted.columns.__contains__
    return open_frame(file_of(arguments), used=used, threads=arguments.threads).as_kind("pyarrow")


def _batches(model: RBM, arguments: Arguments) -> BatchQueries:
    return model.batches(client=arguments.scheduler)


def impute(arguments: Arguments) -> None:
    trips = _batches(load_rbm(arguments), arguments).impute(
        file_of(arguments),
        columns=arguments.columns,
        draws=arguments.draws,
        key=arguments.key,
        seed=arguments.seed,
        unseen=arguments.unseen,
    )
    trips.save(arguments.output)
    filled, left = (
        ", ".join(f"{count:,} in {name}" for name, count in counts.items() if count)
        for counts in (trips.counts, trips.counts.skipped)
    )
    tell(f"cells filled: {filled or 'none'}" + (f"; left as skipped: {left}" if left else ""))


def predict(arguments: Arguments) -> None:
    if arguments.proba and (len(arguments.target) > 1 or arguments.quantiles):
        raise InputError("--proba takes one target, and no quantiles.")
    target = arguments.target[0] if arguments.proba else arguments.target
    if isinstance(model := load_model(arguments), ChoiceModel):
        frame = _in_arrow(model, arguments)
        require_columns(arguments.keep, frame.names, "keep")
        result = (model.predict_proba if arguments.proba else model.predict)(frame, target)
        write_table(beside_kept(result, frame, arguments.keep), arguments.output)
        return
    queries, table = _batches(model, arguments), file_of(arguments)
    options = {"keep": arguments.keep, "unseen": arguments.unseen}
    if arguments.proba:
        answers = queries.predict_proba(table, target, **options)
    else:
        answers = queries.predict(table, target, quantiles=arguments.quantiles, **options)
    answers.save(arguments.output)
