"""The real and the synthetic rows that the checks compare."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import Floats, Indices
from .._base.errors import InputError, listing, require_columns
from .._columns.roles import Roles, roles_of
from .._frames.arrow import is_supported
from .._frames.frame import Frame
from .._frames.roles import read_groups, read_weights
from .._queries.given import encode
from .asking import Model
from .metrics import shares
from .sampling_error import FEWEST_GROUPS, MARGIN, Design
from .units import Bands, Column, column_of

FEWEST_TEST_GROUPS = 20
MOST_ROWS = 100_000
# Every pair of columns is compared, so a wide table gets fewer rows.
ROWS_TIMES_PAIRS = 50_000_000
LEAST_ROW_LIMIT = 10_000
PARTS = 3  # of the test groups, one of which is kept from what a check learns


class Rows(NamedTuple):
    values: dict[str, Floats]
    design: Design

    @property
    def size(self) -> int:
        return len(self.design.weights)

    def take(self, rows: Indices) -> "Rows":
        return Rows(
            {name: each[rows] for name, each in self.values.items()}, self.design.take(rows)
        )


class Gap(NamedTuple):
    """One figure in both tables. The real one is withheld if too few groups are behind it."""

    real: float | None
    synthetic: float
    margin: float  # that their difference stays within 95% of the time, by chance


@dataclasses.dataclass(frozen=True)
class Samples:
    model: Model
    columns: dict[str, Column]
    weight: str | None
    group: str | None
    test_rows: int  # before a large table was thinned
    table: pa.Table  # the test rows as they came
    test: Rows
    answerable: np.ndarray  # the test rows that break none of the model's rules
    kept: Indices  # the test rows that are complete, or that the model can complete
    real: Rows  # those, with the empty cells that the model fills drawn by it
    drawn: pa.Table
    synthetic: dict[str, Floats]
    train: Rows | None
    seed: int

    @property
    def training_share(self) -> float:
        """The variance that the model has from its training rows, over that of the test rows."""
        return self.real.size / self.model.fitted.notes.rows

    @functools.cached_property
    def bands(self) -> dict[str, Bands]:
        return {name: self.columns[name].bands(values) for name, values in self.real.values.items()}

    @functools.cached_property
    def real_codes(self) -> dict[str, Indices]:
        return {name: bands.of(self.real.values[name]) for name, bands in self.bands.items()}

    @functools.cached_property
    def synthetic_codes(self) -> dict[str, Indices]:
        return {name: bands.of(self.synthetic[name]) for name, bands in self.bands.items()}

    @functools.cached_property
    def observed(self) -> dict[str, Floats]:
        """The real rows, with no cell filled."""
        return self.test.take(self.kept).values

    @functools.cached_property
    def roles(self) -> Roles:
        return roles_of(column.variable for column in self.columns.values())

    @functools.cached_property
    def teaching(self) -> Indices:
        """The real rows that a check may learn from, shuffled."""
        return self.rng().permutation(np.flatnonzero(self.real.design.groups % PARTS != 0))

    @functools.cached_property
    def examining(self) -> Indices:
        """Those of the other groups, on which it then measures."""
        return self.rng().permutation(np.flatnonzero(self.real.design.groups % PARTS == 0))

    def spell_cell(self, bands: Mapping[str, int]) -> str:
        return ", ".join(f"{name} = {self.bands[name].names[b]}" for name, b in bands.items())

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def compare(self, real: Indices, synthetic: Indices, size: int) -> list[Gap]:
        """The share of each cell, among the rows whose cell is not negative."""
        design, synthetic = self.real.design.take(real >= 0), synthetic[synthetic >= 0]
        made = shares(synthetic, size) if len(synthetic) else np.zeros(size)
        if design.group_count < FEWEST_GROUPS:
            return [Gap(None, share, math.nan) for share in made.tolist()]
        tally = design.tally(real[real >= 0], size)
        # A cell that the test rows happen to underfill, or to miss, shows too little variance.
        spread = made * (1 - made)
        shortfall = np.maximum(spread / (tally.shares * (1 - tally.shares) + 1e-12), 1)
        # Nor does it show how its rows come in groups, which the table as a whole does.
        per_row = tally.variances.sum() / max(tally.shares @ (1 - tally.shares), 1e-12)
        least = spread * max(per_row, 1 / design.effective_rows)
        variances = np.maximum(tally.variances * shortfall, least)
        variances = variances * (1 + self.training_share) + spread / max(len(synthetic), 1)
        shown = np.where((tally.groups > 0) & (tally.groups < FEWEST_GROUPS), None, tally.shares)  # type: ignore[call-overload]
        return list(map(Gap, shown.tolist(), made.tolist(), (MARGIN * variances**0.5).tolist()))


def gather(
    model: Model, test: Frame, train: Frame | None, roles: dict[str, str | None], seed: int
) -> Samples:
    fitted, rng = model.fitted, np.random.default_rng(seed)
    names = [name for name in fitted.index if name in test.names]
    if not names:
        raise InputError(
            f"The test table has none of the model's columns: {listing(fitted.index)}."
        )
    limit = int(np.clip(2 * ROWS_TIMES_PAIRS / len(names) ** 2, LEAST_ROW_LIMIT, MOST_ROWS))
    roles = fitted.roles_in(test.names, **roles)
    rows, design = _design(test, "test", **roles)
    test_rows = len(rows)
    if test_rows > limit:
        kept = np.sort(rng.choice(test_rows, limit, replace=False))
        rows, design = rows[kept], Design(design.weights[kept], _renumbered(design.groups[kept]))
    test = test.take(rows)
    # This also checks the names and types, and gives once the warnings that each query would.
    cells = encode(fitted, test, lenient=True, threads=1)
    answerable = fitted.queries.test_rules(cells) < 0

    columns = {name: column_of(fitted[name]) for name in names}
    values = {name: column.read(test.column(name)) for name, column in columns.items()}
    values = {
        name: column
        for name, column in values.items()
        if design.take(~np.isnan(column)).group_count >= FEWEST_TEST_GROUPS
    }
    if not values:
        unit = f"groups of {roles['group']!r}" if roles["group"] else "rows"
        raise InputError(
            f"No column of the test table has values on {FEWEST_TEST_GROUPS} {unit} or more, which "
            "is too few to judge a model by. Hold out more."
        )
    columns = {name: columns[name] for name in values}
    table = pa.table({name: test.column(name) for name in columns})
    drawn = model.sample(limit + len(rows), seed)
    observed = Rows(values, design)
    kept, real = _completed(model, columns, table, observed, answerable, seed)
    return Samples(
        model=model,
        columns=columns,
        weight=roles["weight"],
        group=roles["group"],
        test_rows=test_rows,
        table=table,
        test=observed,
        answerable=answerable,
        kept=kept,
        real=real,
        drawn=drawn,
        synthetic=read_columns(columns, Frame.of(drawn)),
        train=None if train is None else _training_rows(train, columns, roles),
        seed=seed,
    )


def read_columns(columns: dict[str, Column], frame: Frame) -> dict[str, Floats]:
    return {name: column.read(frame.column(name)) for name, column in columns.items()}


def _design(
    frame: Frame, role: str, weight: str | None, group: str | None
) -> tuple[Indices, Design]:
    """Of the rows whose weight is not zero."""
    require_columns([name for name in (weight, group) if name is not None], frame.names, role)
    if frame.rows == 0:
        raise InputError(f"The {role} table has no rows.")
    weights = np.ones(frame.rows) if weight is None else read_weights(frame, weight)
    groups = np.arange(frame.rows) if group is None else read_groups(frame, group)
    rows = np.flatnonzero(weights)
    return rows, Design(weights[rows] / weights[rows].mean(), _renumbered(groups[rows]))


def _renumbered(groups: Indices) -> Indices:
    return pa.array(groups).dictionary_encode().indices.to_numpy().astype(np.int64)


def _training_rows(frame: Frame, columns: dict[str, Column], roles: dict[str, str | None]) -> Rows:
    require_columns(columns, frame.names, "train")
    for name in columns:
        if not is_supported(kind := frame.column(name).type):
            raise InputError(f"train: column {name!r} holds values of type {kind}.")
    present = {role: name if name in frame.names else None for role, name in roles.items()}
    rows, design = _design(frame, "train", **present)
    return Rows(read_columns(columns, frame.take(rows)), design)


def _completed(
    model: Model,
    columns: dict[str, Column],
    table: pa.Table,
    test: Rows,
    answerable: np.ndarray,
    seed: int,
) -> tuple[Indices, Rows]:
    """Known cells alone would mislead wherever some kinds of trip are left empty more often."""
    complete = ~np.any([np.isnan(values) for values in test.values.values()], axis=0)
    rows, kept = ~complete & answerable, np.flatnonzero(complete | answerable)
    values = {name: column.copy() for name, column in test.values.items()}
    if rows.any():
        filled = model.impute(table.filter(rows), seed + 1)
        for name, drawn in read_columns(columns, Frame.of(filled)).items():
            values[name][rows] = drawn
    return kept, Rows(values, test.design).take(kept)
