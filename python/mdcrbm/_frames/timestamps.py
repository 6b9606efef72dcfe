"""Dates and instants, as Arrow values or as text, and the local clock that they are read on.

An offset is how far a clock is ahead of UTC, in seconds.
"""

import contextlib
import dataclasses
import zoneinfo
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Floats, Indices
from .arrow import DAY, GLANCE, Storage, all_match, is_text, number_text, plain
from .dates import LAYOUT, ZONE, Dates
from .frame import Frame, Values

ISO = rf"^\d{{4}}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)? ?({ZONE})?)?$"
PARTS = rf"^(?P<time>.{{16}}(?::\d\d(?:\.\d{{1,6}})?)?)\d* ?(?P<zone>{ZONE})?$"
UTC_NAMES = {"UTC", "utc", "Etc/UTC", "GMT", "+00:00"}
# Many zones share their rules. These stand for the others.
FAMILIAR_ZONES = (
    *("Europe/London", "Europe/Paris", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
)
MICROSECONDS = pa.timestamp("us")


class Times(NamedTuple):
    clock: pa.Array  # without a zone
    offsets: Floats  # NaN where a cell has no zone

    @property
    def instants(self) -> Floats:
        return _seconds(self.clock) - self.offsets


def read_times(array: pa.Array, zone: str | None = None, order: str | None = None) -> Times:
    """Instants go on the clock of `zone`, or else stay on their own. Raises `ArrowInvalid`.

    Text must be ISO, unless the `order` of its days and months is known.
    """
    if pa.types.is_dictionary(array.type):
        array = plain(array)
    if is_text(array.type):
        times = _parse(_as_iso(number_text(array), order))
    elif getattr(array.type, "tz", None):
        clock = pc.local_timestamp(array)
        times = Times(clock, np.rint(_seconds(clock) - _seconds(array)))
    else:
        times = Times(array, np.full(len(array), np.nan))
    if zone is None or zone == getattr(array.type, "tz", None) or np.isnan(times.offsets).all():
        return times
    return _moved(times, _offsets_in(zone, times.instants))


def _as_iso(text: pa.Array, order: str | None) -> pa.Array:
    if order is None:
        return text
    encoded = text.dictionary_encode()
    if (dates := Dates.split(encoded.dictionary)) is None:
        return text
    if cell := dates.impossible(order):
        raise pa.ArrowInvalid(f"{cell!r} is no date in the fitted order {order!r}")
    return dates.iso(order, timed=dates.timed() is not None).take(encoded.indices)


def _parse(text: pa.Array) -> Times:
    with contextlib.suppress(pa.ArrowInvalid):
        text[:1].cast(MICROSECONDS)  # a cast that fails is slow on every cell
        return Times(text.cast(MICROSECONDS), np.full(len(text), np.nan))
    clock, zones = pc.extract_regex(text, PARTS).flatten()
    zones = zones.fill_null("").dictionary_encode()
    offsets = np.array([_offset(each) for each in zones.dictionary.to_pylist()], float)
    return Times(pc.coalesce(clock, text).cast(MICROSECONDS), offsets[zones.indices.to_numpy()])


def _offset(zone: str) -> float:
    if not zone.startswith(("+", "-")):
        return 0 if zone else np.nan
    hours, minutes = divmod(int(zone[1:].replace(":", "").ljust(4, "0")), 100)
    return (3600 * hours + 60 * minutes) * (-1 if zone[0] == "-" else 1)


def _seconds(array: pa.Array) -> Floats:
    ticks = array.cast(MICROSECONDS, safe=False).cast(pa.int64())
    return ticks.to_numpy(zero_copy_only=False) / 1e6


def _timestamps(seconds: Floats, zone: str | None = None) -> pa.Array:
    ticks = pa.array(np.rint(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False)
    return ticks.cast(pa.timestamp("us", zone))


def _offsets_in(zone: str, instants: Floats) -> Floats:
    return read_times(_timestamps(instants, zone)).offsets


def _moved(times: Times, offsets: Floats) -> Times:
    """The same instants, on other clocks."""
    shift = np.nan_to_num(offsets - times.offsets).astype("timedelta64[s]")
    return Times(pc.add(times.clock, pa.array(shift)), offsets) if shift.any() else times


def in_zone(clock: pa.Array, zone: str) -> pa.Array:
    return pc.assume_timezone(clock, zone, ambiguous="earliest", nonexistent="latest")


def type_of_text(text: pa.Array) -> pa.DataType | None:
    """The type that holds it, if all of the text is ISO dates or timestamps."""
    text = number_text(text)
    if not all_match(text, ISO):
        return None
    try:
        clock = _parse(text).clock
    except pa.ArrowInvalid:
        return None
    if pc.max(pc.binary_length(text)).as_py() == len("2024-01-02"):
        return pa.date32()
    return MICROSECONDS if (_seconds(clock) % 1 > 0).any() else pa.timestamp("s")


def _spelled_dates(array: pa.Array) -> tuple[pa.Array, str | None]:
    """The different cells, as ISO if they are dates in another layout, with its order."""
    some = number_text(plain(array.drop_null()[:GLANCE])).drop_null()
    if len(some) and not all_match(some, LAYOUT):
        return some, None
    text = number_text(plain(array.unique())).drop_null()
    if all_match(text, ISO) or (dates := Dates.parse(text)) is None:
        return text, None
    orders = dates.likeliest_orders()
    if (len(orders) > 1 and dates.doubtful()) or dates.impossible(min(orders)):
        return text, None
    return _as_iso(text, min(orders)), min(orders)


def find_times(frame: Frame, names: Iterable[str]) -> dict[str, Storage]:
    """The columns that hold instants, or dates as text, all on one clock.

    That is the first zone other than UTC, or else one that has the offsets of the text. If no zone
    has them, as in a survey of several zones, each row stays on its own clock.
    """
    storages: dict[str, Storage] = {}
    written: dict[str, Times] = {}
    for name in names:
        array = frame.column(name)
        if getattr(array.type, "tz", None):
            storages[name] = frame.storage(name, array)
        elif frame.untyped or is_text(array.type):
            text, order = _spelled_dates(array)
            if (kind := type_of_text(text)) is None:
                continue
            storages[name] = Storage(str(kind), date_order=order)
            times = read_times(text)
            if np.nan_to_num(times.offsets).any():
                written[name] = times
            elif not np.isnan(times.offsets).all():
                storages[name] = dataclasses.replace(storages[name], zone="UTC")
    zones = [each.zone for each in storages.values() if each.zone and each.zone not in UTC_NAMES]
    local = zones[0] if zones else _zone_with(list(written.values())) if written else None
    for name, storage in storages.items():
        zone = local if name in written else storage.zone
        other = local if zone and zone != local else None
        storages[name] = dataclasses.replace(storage, zone=zone, local=other)
    return storages


def _zone_with(columns: list[Times]) -> str | None:
    instants = np.concatenate([times.instants for times in columns])
    order = np.argsort(instants)[: np.count_nonzero(~np.isnan(instants))]
    instants, offsets = instants[order], np.concatenate([t.offsets for t in columns])[order]
    if not len(changes := np.flatnonzero(np.diff(offsets))):
        hours, minutes = divmod(abs(int(offsets[0])) // 60, 60)
        return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"
    first_change = slice(changes[0], changes[0] + 2)
    places = sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)
    for zone in (*FAMILIAR_ZONES, *places):
        with contextlib.suppress(pa.ArrowInvalid):  # Arrow has its own list of zones
            if all(
                np.array_equal(_offsets_in(zone, instants[rows]), offsets[rows])
                for rows in (first_change, slice(None))
            ):
                return zone
    return None


def _shared(offsets: Floats, seconds: Floats, ranks: Floats) -> Floats:
    """Times of a row that lie within a day take one offset: that of the lowest rank.

    So a trip across a change of clocks ends on the clock that it started on, and keeps its length.
    All three are columns x rows.
    """
    shared = offsets.copy()
    rows = np.flatnonzero(np.fmin.reduce(offsets) < np.fmax.reduce(offsets))
    offsets, seconds, ranks = offsets[:, rows], seconds[:, rows], ranks[:, rows]
    for column, own in enumerate(seconds):
        leader = np.where(abs(seconds - own) < DAY, ranks, np.inf).argmin(axis=0)
        shared[column, rows] = np.where(np.isnan(own), np.nan, offsets[leader, range(len(rows))])
    return shared


def _read_together(frame: Frame, storages: Mapping[str, Storage]) -> dict[str, Times]:
    columns = {}
    for name, storage in storages.items():
        if storage.measure == "dates" and storage.clock is None and name in frame:
            array = frame.column(name)
            if getattr(array.type, "tz", None) or is_text(plain(array[:0]).type):
                with contextlib.suppress(pa.ArrowInvalid):  # the column names the cell later
                    columns[name] = read_times(array, storage.clock_zone, storage.date_order)
    if len(columns) < 2:
        return columns
    instants = np.array([times.instants for times in columns.values()])
    offsets = _shared(np.array([times.offsets for times in columns.values()]), instants, instants)
    return {name: _moved(columns[name], own) for name, own in zip(columns, offsets, strict=True)}


def local_times(frame: Frame, storages: Mapping[str, Storage]) -> dict[str, pa.Array]:
    """The frame's instants and text in the columns that store dates, without a zone."""
    return {name: times.clock for name, times in _read_together(frame, storages).items()}


def zoned_times(
    drawn: Mapping[str, Floats],
    storages: Mapping[str, Storage],
    given: tuple[Frame, Indices] | None = None,
) -> dict[str, Values]:
    """The inverse of `local_times`, for the drawn seconds of columns with a zone.

    `given` has the frame and its rows that were drawn for, whose clocks the drawn cells are on.
    """
    zones = {name: zone for name in drawn if (zone := storages[name].clock_zone)}
    if not zones:
        return {}
    seconds = [drawn[name] for name in zones]
    offsets = [drawn[n] - _seconds(in_zone(_timestamps(drawn[n]), z)) for n, z in zones.items()]
    ranks = list(seconds)
    if given is not None:
        frame, rows = given
        for times in _read_together(frame, storages).values():
            offsets.append(times.offsets[rows])
            seconds.append((times.instants + times.offsets)[rows])
            ranks.append(np.full(len(rows), -np.inf))
    shared = _shared(np.rint(offsets), np.array(seconds), np.array(ranks))
    return {
        name: Values(_stored(drawn[name] - own, storages[name].type), storages[name])
        for name, own in zip(zones, shared, strict=False)
    }


def _stored(instants: Floats, kind: pa.DataType) -> pa.Array:
    digits = {"s": 0, "ms": 3}.get(kind.unit, 6)
    return _timestamps(np.round(instants, digits), kind.tz).cast(kind, safe=False)


def as_instants(array: pa.Array, storage: Storage) -> Values | None:
    """In the stored zone, if there is one and every cell has its own."""
    with contextlib.suppress(pa.ArrowInvalid):
        if storage.zone and array.null_count < len(array):
            times = read_times(array, order=storage.date_order)
            if np.isnan(times.offsets).sum() == times.clock.null_count:
                return Values(_timestamps(times.instants, storage.zone).cast(storage.type), storage)
    return None


def written_like(drawn: pa.Array, given: pa.Array, storage: Storage) -> pa.Array:
    """Drawn dates, ready to go among given ones that have another zone, none, or are text."""
    example = Dates.split(number_text(given).drop_null()[:1]) if is_text(given.type) else None
    given_zone = example.zone() if example else getattr(given.type, "tz", None)
    if storage.zone and not given_zone:
        drawn = read_times(drawn, storage.clock_zone).clock
    elif not storage.zone and given_zone and not example:
        drawn = in_zone(drawn.cast(MICROSECONDS), given_zone)
    if example is None:
        return drawn
    layout, zone = example.layout(storage.date_order or "dmy"), getattr(drawn.type, "tz", None)
    if zone and given_zone in ("Z", "UTC", "GMT"):
        layout, zone = layout + given_zone, None
    seconds = drawn.cast(pa.timestamp("s", zone), safe=False)
    text = pc.strftime(seconds, layout + ("%z" if zone else ""))
    return pc.replace_substring_regex(text, r"(\d\d)$", r":\1") if zone else text
