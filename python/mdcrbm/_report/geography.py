"""Whether sampled trips join zones as near as real ones do, and where the flows run."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Indices
from .._columns.geography import NOWHERE, Places, distances
from .._columns.zone_ids import ZoneIds
from .samples import Samples
from .sampling_error import FEWEST_GROUPS
from .travel import compare_means
from .units import LabelColumn

ALL_TRIPS = "(all trips)"
MOST_LABELS = 8
AREAS = 40  # into which zones are gathered for the map, so that a line has enough trips behind it
MOST_LINES = 150


class TripLength(NamedTuple):
    column: str
    value: str
    real: float
    synthetic: float
    margin: float


class Line(NamedTuple):
    """The share of all trips between two areas, in both directions, or within one."""

    start: int
    end: int
    real: float
    synthetic: float


class FlowMap(NamedTuple):
    zones: Floats
    areas: Floats
    lines: list[Line]


class Geography(NamedTuple):
    unit: str  # empty where the map was learnt
    lengths: list[TripLength]
    flows: FlowMap | None


def compare_geography(samples: Samples) -> Geography | None:
    geography, roles = samples.model.fitted.model.geography, samples.roles
    ends = [samples.columns.get(name or "") for name in (roles.origin, roles.destination)]
    if not (len(geography.points) or len(geography.skim)) or None in ends:
        return None
    real, made = [], []
    for end in ends:
        assert isinstance(end, LabelColumn)
        # The last two are for new labels and empty cells.
        places = ZoneIds(geography.ids).of_texts([*end.labels, None, None]).astype(np.int32)
        real.append(places[samples.real_codes[end.name]])
        made.append(places[samples.synthetic_codes[end.name]])
    lengths = distances(geography, *real), distances(geography, *made)
    found = [
        TripLength("", ALL_TRIPS, *gap) for gap in filter(None, [compare_means(samples, *lengths)])
    ]
    for name in (roles.mode, roles.purpose):
        if not isinstance(column := samples.columns.get(name or ""), LabelColumn):
            continue
        codes = samples.real_codes[column.name], samples.synthetic_codes[column.name]
        counts = np.bincount(codes[1], minlength=len(column.labels))[: len(column.labels)]
        for k in np.argsort(-counts, kind="stable")[:MOST_LABELS]:
            own = (
                np.where(code == k, each, np.nan) for code, each in zip(codes, lengths, strict=True)
            )
            if gap := compare_means(samples, *own):
                found.append(TripLength(column.name, column.labels[k], *gap))
    has_points = geography.measure and len(geography.points)
    points = geography.points.reshape(-1, 2).astype(float)
    flows = _flow_map(samples, points, real, made) if has_points else None
    return Geography(geography.measure, found, flows)


def _flow_map(samples: Samples, points: Floats, real: list[Places], made: list[Places]) -> FlowMap:
    placed = ~np.isnan(points[:, 0])
    area, centres = np.full(len(points) + 1, NOWHERE), _areas(points, np.concatenate(made))
    area[:-1][placed] = np.linalg.norm(points[placed, None] - centres, axis=2).argmin(axis=1)

    def pairs(ends: list[Places]) -> Indices:
        low, high = np.sort([area[end] for end in ends], axis=0)
        return np.where(low == NOWHERE, -1, low * len(centres) + high)

    gaps = samples.compare(pairs(real), pairs(made), len(centres) ** 2)
    lines = [
        Line(*divmod(pair, len(centres)), gap.real, gap.synthetic)
        for pair, gap in enumerate(gaps)
        if gap.real is not None and gap.real + gap.synthetic > 0
    ]
    lines.sort(key=lambda line: -line.real - line.synthetic)
    return FlowMap(points[placed], centres, lines[:MOST_LINES])


def _areas(points: Floats, visits: Places) -> Floats:
    """Their centres, which follow the synthetic trips."""
    from scipy.cluster.vq import kmeans

    visited = points[visits[visits != NOWHERE][: 1000 * FEWEST_GROUPS]]
    visited = visited[~np.isnan(visited[:, 0])]
    distinct = visited[np.sort(np.unique(visited, axis=0, return_index=True)[1])]
    return distinct if len(distinct) <= AREAS else kmeans(visited, distinct[:AREAS])[0]
