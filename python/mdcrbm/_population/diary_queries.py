"""The queries about given people: their days, and the cells that their diaries lack."""

import numpy as np
import pyarrow as pa

from .._base.arrays import Indices
from .._base.errors import InputError, require_columns
from .._columns.filling import given_values, merge
from .._frames.arrow import plain
from .._frames.frame import Frame, Values
from .fitted import Columns, FittedPopulation
from .survey import PERSONS, TRIPS, Survey, owners, places_within


def sample_days(
    fitted: FittedPopulation, survey: Survey, seed: int, lenient: bool, threads: int
) -> Columns:
    cells = fitted.draw(fitted.read(survey, lenient), survey.keys, seed, True, threads)
    assert cells.trips_of is not None
    household, person, order = fitted.key_names
    rows = survey.rows[PERSONS][owners(survey.members, cells.trips_of, TRIPS, PERSONS)]
    keys = {name: _taken(survey.frames[PERSONS], name, rows) for name in (household, str(person))}
    if order is not None:
        keys[order] = Values(pa.array(places_within(cells.trips_of) + 1))
    return fitted.write(TRIPS, cells, keys)


def impute(
    fitted: FittedPopulation,
    survey: Survey,
    columns: list[str] | None,
    seed: int,
    lenient: bool,
    threads: int,
) -> Columns:
    """The columns that have a cell to fill, in the order of the given rows."""
    frame, fields = survey.frames[TRIPS], fitted.fields[TRIPS]
    if columns is None:
        roles = map(fitted.name_of, ("origin_purpose", "purpose", "mode"))
        columns = [name for name in roles if name is not None and name in frame]
    require_columns(columns, fields, "columns")
    require_columns(columns, frame.names, "columns")
    if timed := [dial.name for dial in fitted.dials.values() if dial.name in columns]:
        raise InputError(f"impute fills no times, such as {timed[0]!r}.")
    cells = fitted.draw(fitted.read(survey, lenient), survey.keys, seed, True, threads)
    written, as_given = fitted.write(TRIPS, cells, {}), np.argsort(survey.rows[TRIPS])
    filled = {}
    for name in columns:
        field, array = fields[name], frame.column(name)
        empty = field.variable.empty_cells(array) & np.isnan(field.read(array, lenient))
        if empty.any():
            drawn = Values(written[name].array.take(as_given), written[name].storage)
            given = given_values(field.variable, frame, None)
            filled[name] = merge(given, empty, drawn, np.arange(frame.rows))
    return filled


def _taken(frame: Frame, name: str, rows: Indices) -> Values:
    array = frame.column(name)
    if frame.untyped:
        return Values(plain(array).take(rows))
    return Values(array.take(rows), frame.storage(name, array))
