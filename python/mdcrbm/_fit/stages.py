"""The stages of `fit`, in order."""

import dataclasses
import pickle
import zlib

import numpy as np

from .. import _core
from .._base import devices
from .._base.arrays import Floats, sum_by
from .._base.devices import Compute
from .._base.errors import InputError, require_columns, warn
from .._base.progress import progress_bar
from .._base.records import to_stored
from .._columns.geography import as_taught
from .._columns.labels import Labels
from .._columns.links import INNER
from .._columns.rules import describe
from .._columns.variable import CODEC_FIELDS, require_finite
from .._io.parts import Source
from .._io.workers import Workers
from .._model.fitted import Fitted
from .._model.notes import ENOUGH_SUPPORT, Notes
from .._totals.trip_ends import balanced
from . import penalty
from .account import give_account
from .balancing import Calibration
from .checkpoint import Checkpoint
from .dataset import Dataset
from .objective import Parameters
from .passes import Preparation, Prepared
from .pool import grow
from .rounds import RoundTraining
from .settings import Settings, plan
from .thin_zones import for_thin_zones, lifted, smoothed, with_pulls
from .training import Training

NEVER = -400  # the bias of a label that a column shares with another, but does not hold
TARGET_WEIGHT = 8
MOST_EMPTINESS_WEIGHT = 8
BALANCING_ROWS = 1500  # for each zone
MOST_REPEATS = 8


def fit(
    source: Source,
    preparation: Preparation,
    workers: Workers,
    *,
    targets: list[str],
    compute: Compute,
    checkpoint: Checkpoint | None,
) -> Fitted:
    settings, declared = preparation.settings, preparation.declared
    assert settings is not None
    require_columns(targets, source.names, "target")
    prepared = preparation.run(source, workers)
    if reasons := prepared.data.left_out():
        warn(f"Left out of the model: {reasons}. A type in the schema overrides this.")
    data, course = prepared
    if data.coding.unmapped:
        warn(data.coding.unmapped)
    taught = dataclasses.replace(
        data, states=as_taught(data.geography, data.states, np.arange(data.rows))
    )
    zone_totals = smoothed(data, data.census.totals)
    column_weights = _column_weights(data, targets, settings.method)
    recipe = course.plan.recipe if course else plan(settings, data.rows, len(data.variables))
    recipe = for_thin_zones(recipe, settings, data)
    reached = course.plan.stored / course.plan.shards if course else 1  # the share of all rows
    rng = np.random.default_rng(settings.seed)

    with progress_bar(
        preparation.progress, total=recipe.epochs, desc="training", unit="epoch"
    ) as bar:

        def on_epoch(cost: float) -> None:
            bar.set_postfix(cost=cost, refresh=False)
            bar.update()

        shared = column_weights, rng, compute, checkpoint
        if course is None:
            training = Training(taught, recipe, *shared)
        else:
            strength = penalty.for_more_rows(recipe.penalty, data, reached * data.census.rows)
            lighter = dataclasses.replace(recipe, penalty=strength)
            training = RoundTraining(taught, lighter, *shared)
            training.follow(course, compute.backend, preparation.threads)
        origin = _origin(prepared, settings, targets, compute) if checkpoint else {}
        trained = training.run(origin, on_epoch)
        bar.total = bar.n
        bar.set_description("mixing")
        parameters = trained.parameters
        if settings.hidden is None:
            parameters = parameters.without_idle_units()
        recipe = dataclasses.replace(recipe, hidden=len(parameters.hidden_bias))
        parameters = lifted(data, trained.completed, parameters, zone_totals, compute)
        pool = grow(data, trained.completed, parameters, recipe.pool_size, rng, compute)
        member_weights = np.ones(len(pool.bits))
        if data.finite and not recipe.classic:
            completed = np.where(taught.states == data.states, trained.completed, data.states)
            calibration = Calibration(data, completed, parameters, pool, compute)
            parameters, pool, member_weights = calibration.run(int(rng.integers(2**63)))
        bar.set_description("fitted")

    coding = data.coding
    variables = [*coding.free, *coding.derived]
    biases = trained.coefficient_rows if recipe.classic else len(parameters.visible_bias)
    notes = Notes(
        schema=[(name, kind.to_dict()) for name, kind in data.schema.items()],
        storage=[to_stored(variable.storage) for variable in variables],
        support=[
            np.ceil(reached * n).clip(max=ENOUGH_SUPPORT).astype(int).tolist()
            for n in _counts(data)
        ],
        frame_kind=source.kind or "pandas",
        settings=to_stored(settings),
        declared=declared.arguments(),
        recipe=to_stored(recipe),
        history=list(trained.history.items()),
        roles=data.roles,
        rows=data.census.rows,
        total_weight=data.total_weight,
        n_parameters=(trained.coefficient_rows + 1) * recipe.hidden + biases,
        mixing={"recall": pool.recall, "heat": pool.heat},
        links={link.column: str(link) for link in coding.findings.links},
        ties=coding.findings.ties,
        skips=coding.findings.skips,
        known=[round(reached * coding.known.get(variable.name, 0), 1) for variable in variables],
        unmapped=coding.unmapped,
        controls=[],
        rules=list(map(describe, declared.rules)),
    )
    fitted = Fitted(
        _core.Model(
            coding.columns,
            *_visible_parameters(data, parameters, zone_totals),
            parameters.hidden_bias,
            pool.bits,
            member_weights,
            notes.to_json(),
            data.coding.links_json,
            with_pulls(data, zone_totals),
        )
    )
    fitted = balanced(fitted, BALANCING_ROWS, compute.threads)
    if checkpoint:
        checkpoint.remove()
    give_account(data, preparation.group, preparation.progress)
    return fitted


def _counts(data: Dataset) -> list[Floats]:
    """Rows in each state of the free columns, and of those that are looked up in them."""
    counts = dict(zip((v.name for v in data.variables), data.census.counts, strict=True))
    links = {link.column: link for link in data.coding.links}
    for variable in data.coding.derived:
        link, size = links[variable.name], variable.states
        if link.kind == "fixed_by" and link.soft and len(counts[link.parts[0]]):
            entries, rows = np.array(link.labels), counts[link.parts[0]]
            own = sum_by(entries[entries >= 0], np.maximum(rows, 1)[entries >= 0], size + 1)[:size]
            inner = counts.get(link.inner or "", np.zeros(0))
            counts[variable.name] = own + (
                inner * rows[entries == INNER].sum() / rows.sum() if len(inner) else 0
            )
        else:
            counts[variable.name] = np.zeros(0)
    return list(counts.values())


def _visible_parameters(
    data: Dataset, parameters: Parameters, totals: list[Floats]
) -> tuple[Floats, Floats]:
    """Weights and biases, with no chance left to states that cannot be, and with neutral ones."""
    ends = np.cumsum([len(variable.places()) for variable in data.variables])[:-1]
    weights, biases = np.split(parameters.weights, ends), np.split(parameters.visible_bias, ends)
    for i, variable in enumerate(data.variables):
        if isinstance(variable, Labels):
            biases[i] = np.where(data.census.counts[i] + totals[i] > 0, biases[i], NEVER)
        if (shares := data.coding.fillers.get(variable.name)) is not None:
            weights[i] = np.vstack([weights[i], np.average(weights[i], axis=0, weights=shares)])
            biases[i] = np.append(np.where(shares > 0, biases[i], NEVER), [NEVER])
    return np.vstack(weights), np.concatenate(biases)


def _origin(
    prepared: Prepared, settings: Settings, targets: list[str], compute: Compute
) -> dict[str, object]:
    """What a checkpoint must have in common with the fit that goes on from it."""
    from .. import __version__

    data, course = prepared
    columns = [
        (c.name, c.labels, c.numbers and [getattr(c.numbers, field) for field in CODEC_FIELDS])
        for c in data.columns
    ]
    on_cpu = compute.backend is devices.cpu_backend
    kinds = {name: repr(kind) for name, kind in data.schema.items()}
    return {
        "settings": [dataclasses.asdict(settings), targets, data.roles],
        "data, or another schema": [data.census.checksum, columns, kinds, data.coding.links_json],
        "zones": zlib.crc32(pickle.dumps(data.geography)),
        "workers": course and course.plan[1:],
        "software or processors": [__version__, devices.instruction_set if on_cpu else "cuda"],
    }


def _column_weights(data: Dataset, targets: list[str], method: str) -> Floats:
    names = [variable.name for variable in data.variables]
    if method != "pseudo":
        if targets:
            raise InputError(
                f"target needs the method 'pseudo', since {method!r} has no term per column."
            )
        return np.ones(len(names))
    require_finite(data.variables, "The method 'pseudo'", "Use the method 'cd' or 'pcd'. ")
    require_columns(targets, data.coding.names, "target")
    inputs = {link.column: link.inputs for link in data.coding.links}
    targets = list(targets)
    for name in targets:  # the list grows down to the free columns
        targets += [part for part in inputs.get(name, []) if part not in targets]
    emphasis = np.array([TARGET_WEIGHT if name in targets else 1 for name in names], float)
    emphasis = penalty.beside_targets(emphasis)
    # A column that is often empty has few cells to learn from, against many that the model drew
    # itself and that only confirm it.
    known = (data.states != _core.UNKNOWN).mean(axis=1).clip(1e-9)
    weights: Floats = emphasis * np.minimum(1 / known, MOST_EMPTINESS_WEIGHT)
    # In a panel, what is said of a person on every trip would otherwise be learnt by heart.
    return weights * np.minimum(MOST_REPEATS / data.design_effects, 1)
