"""Finds the columns that hold zones, puts them on a map, and chooses their separations."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats, sum_by
from .._base.errors import InputError, listing, warn
from .._columns import geography as maps
from .._columns.geography import NOWHERE, Places
from .._columns.labels import Labels
from .._columns.numbers import Numbers
from .._columns.roles import Roles, roles_of
from .._columns.zone_ids import ABSENT, ZoneIds
from .._columns.zones import Zones
from .._frames.arrow import as_text, from_text, is_text
from . import learnt_map
from .draft import Draft

LEAST_ON_MAP = 0.5  # of a column's zones
# Two columns are tied if they hold the same zone this often, and far more often than by chance.
LEAST_SAME, ABOVE_CHANCE, FEWEST_SAME = 0.05, 3, 20
# A band holds this share of the trips, unless that makes its ends too near or too far apart.
# Narrower rings would hold so few zones that their shares would differ from origin to origin.
BAND_SHARE, NARROWEST, WIDEST = 0.12, 1.6, 1.8
FEWEST_IN_LAST_BAND, MOST_EDGES = 15, 40
# With so many rows each, zones learn better by themselves which trips stay within them.
SELF_TAUGHT = 100
# With fewer rows for each zone, its own weights count for less within a ring.
THIN = 1000


class Atlas(NamedTuple):
    """A map whose columns are still numbered among `names`."""

    geography: _core.Geography = _core.Geography()
    names: Sequence[str] = ()  # of the zone columns, and then of the separations
    separations: Sequence[Numbers] = ()
    unmapped: str = ""  # why sampled trips may be too long

    def among(self, free: Sequence[str]) -> _core.Geography:
        at = [free.index(name) for name in self.names]
        old = self.geography
        return maps.changed(
            old,
            columns=[_core.ZoneColumn(at[c.column], c.places, c.pull) for c in old.columns],
            separations=[
                _core.Separation(at[s.column], s.start, s.end, s.edges) for s in old.separations
            ],
        )


def add_map_zones(drafts: dict[str, Draft], zones: Zones) -> None:
    """Give each column that is on the map a label for every zone of the map."""
    roles = roles_of(draft.variable for draft in drafts.values())
    on_map = _on_map([drafts[name] for name in roles.zones], roles, zones)
    spelled: dict[int, str] = {}  # as the trips have it, by position
    for draft in on_map:
        labels = _zone_labels(draft)
        spelled |= dict(zip(zones.positions(labels).tolist(), labels, strict=True))
    for draft in on_map:
        held = set(zones.positions(_zone_labels(draft)).tolist())
        lacking = [spelled.get(i, each) for i, each in enumerate(zones.ids) if i not in held]
        others = _fit_for(draft.storage.type, lacking)
        drafts[draft.name] = draft.but(other_labels=[*draft.other_labels, *others])


def _on_map(drafts: list[Draft], roles: Roles, zones: Zones) -> list[Draft]:
    """Districts may be numbered as zones are, so a column without a role must show that it fits."""
    if zones.points is None and zones.distance is None:
        raise InputError(
            f"zones: say by which skim zones are apart, with distance=. The choices are "
            f"{listing(zones.skims)}."
        )
    if not drafts:
        raise InputError(
            "zones: no column of the table seems to hold zones. Give each one its role in the "
            'schema, as in Categorical(role="origin").'
        )
    found = [d for d in drafts if np.mean(zones.positions(_zone_labels(d)) >= 0) >= LEAST_ON_MAP]
    if not found:
        raise InputError(
            f"zones: the map has ids such as {listing(zones.ids[:3])}, but column "
            f"{drafts[0].name!r} holds {listing(_zone_labels(drafts[0])[:3])}. Give id the column "
            "that has the zones as the table does."
        )
    most = max(draft.variable.states for draft in found)
    sure = {roles.origin, roles.destination, roles.home, roles.work, roles.school}
    return [
        draft
        for draft in found
        if draft.name in sure
        or getattr(draft.kind, "role", None)
        or draft.variable.states >= LEAST_ON_MAP * most
    ]


def _zone_labels(draft: Draft) -> list[str]:
    """All but the codes for not applicable."""
    assert isinstance(draft.variable, Labels)
    return draft.variable.labels[: draft.variable.ranked]


def _fit_for(kind: pa.DataType, ids: Iterable[str]) -> list[str]:
    """Those that a column of this type can hold, as it spells them."""
    if is_text(kind):
        return list(ids)
    spelled = []
    for each in ids:
        try:
            spelled += as_text(from_text([each], kind)).to_pylist()
        except pa.ArrowInvalid:
            continue
    return spelled


def find_atlas(drafts: dict[str, Draft], holders: Mapping[str, str], zones: Zones | None) -> Atlas:
    """`holders` names the free column that holds a draft's labels, if one does."""
    roles = roles_of(draft.variable for draft in drafts.values())
    order = dict.fromkeys([roles.home, roles.work, roles.school, *roles.zones])
    ends = roles.origin, roles.destination
    names = [name for name in [*(n for n in order if n not in ends), *ends] if name in holders]
    columns = [drafts[name] for name in names if name is not None]
    if zones is not None:
        on_map = _on_map([drafts[name] for name in roles.zones], roles, zones)
        columns = [draft for draft in columns if draft in on_map]
    survey = Survey(columns[-_core.MAX_ZONE_COLUMNS :], zones)
    unmapped = ""
    if zones is not None:
        survey.name_strays()
    elif roles.origin in survey.places and roles.destination in survey.places:
        unmapped = survey.learn_map(
            roles.origin, roles.destination, drafts.get(roles.distance or "")
        )
    atlas = survey.atlas(roles)
    return atlas._replace(
        names=[holders.get(name, name) for name in atlas.names], unmapped=unmapped
    )


class Survey:
    """Where the studied rows' zones are."""

    def __init__(self, columns: list[Draft], zones: Zones | None) -> None:
        self.columns = {draft.name: draft for draft in columns}
        labels = list(dict.fromkeys(label for d in columns for label in _zone_labels(d)))
        if zones is None:
            self.geography = _core.Geography(labels)
        else:
            strays = np.flatnonzero(zones.positions(labels) == ABSENT)
            self.geography = maps.geography_of(zones, [labels[i] for i in strays])
        index = ZoneIds(self.geography.ids)
        self.zone_columns: dict[str, _core.ZoneColumn] = {}
        self.places: dict[str, Places] = {}
        for draft in columns:
            places = np.full(draft.variable.states, NOWHERE)
            own = _zone_labels(draft)
            places[: len(own)] = index.of_texts(own)
            column = self.zone_columns[draft.name] = _core.ZoneColumn(0, places, [])
            self.places[draft.name] = maps.places_of(column, draft.encoded.states[draft.study.rows])

    def name_strays(self) -> None:
        if not self.places:
            return
        ids, everywhere = self.geography.ids, np.concatenate(list(self.places.values()))
        if len(self.geography.skim):
            lost = np.isnan(self.geography.skim.reshape(len(ids), -1)).all(axis=1)
        else:
            lost = np.isnan(self.geography.points[::2])
        counts = np.bincount(everywhere[everywhere != NOWHERE], minlength=len(ids)) * lost
        if counts.any():
            rows = np.any([np.append(lost, False)[each] for each in self.places.values()], axis=0)
            named = [ids[i] for i in np.argsort(-counts, kind="stable") if counts[i]]
            warn(
                f"The map has no place for {len(named):,} zone(s), on {rows.mean():.2%} of the "
                f"rows: {listing(named)}. They are modelled as plain labels, without distances."
            )

    def learn_map(self, origin: str, destination: str, distance: Draft | None) -> str:
        """Returns a warning, if a map is needed and none can be learnt."""
        ends, zones = (self.places[origin], self.places[destination]), len(self.geography.ids)
        trips = learnt_map.Trips.of(*ends, distance, self.columns[origin].study)
        points, unseen = learnt_map.learn(trips, zones)
        if points is not None:
            self.geography = maps.changed(self.geography, points=points)
        if points is not None or unseen < learnt_map.TOO_THIN:
            return ""
        return (
            f"The table does not tell where its {zones:,} zones lie, and {unseen:.0%} of the trips "
            f"between zones join two that no other does. So sampled trips from {origin!r} to "
            f"{destination!r} will often join zones that are too far apart. Give a map with zones=."
        )

    def atlas(self, roles: Roles) -> Atlas:
        names, mapped = list(self.columns), self._is_mapped()
        ends = roles.origin, roles.destination
        home = roles.home or next((name for name in names if name not in ends), None)
        apart = [ends, (home, roles.work), (home, roles.school)] if mapped else []
        pairs = [(a, b) for a, b in apart if a in names and b in names and a != b]
        pairs += [
            pair
            for pair in reversed(list(itertools.combinations(names, 2)))
            if pair not in pairs and self._often_same(*pair)
        ]
        if not mapped and pairs == [ends] and self._rows_per_zone(names[-1]) >= SELF_TAUGHT:
            pairs = []
        used = [n for n in names if self.geography.measure or any(n in pair for pair in pairs)]
        separations = []
        variables: list[Numbers] = []
        for start, end in pairs:
            assert start is not None
            assert end is not None
            lengths = maps.distances(self.geography, self.places[start], self.places[end])
            between = lengths[(self.places[start] != self.places[end]) & ~np.isnan(lengths)]
            edges, means = _bands(between) if (start, end) in apart else ([], np.ones(1))
            column = len(used) + len(variables)
            separations.append(_core.Separation(column, used.index(start), used.index(end), edges))
            variables.append(maps.separation_variable(f"({start} to {end})", np.append(0, means)))
        if not used:
            return Atlas()
        geography = maps.changed(
            self.geography,
            columns=[
                _core.ZoneColumn(i, places, np.ones(len(places)))
                for i, places in enumerate(self.zone_columns[name].places for name in used)
            ],
            separations=separations,
            roots=int(self._rows_per_zone(used[-1]) < THIN),
        )
        return Atlas(geography, used + [variable.name for variable in variables], variables)

    def _rows_per_zone(self, name: str) -> float:
        return self.columns[name].filled / len(self.geography.ids)

    def _is_mapped(self) -> bool:
        return len(self.geography.points) > 0 or len(self.geography.skim) > 0

    def _often_same(self, first: str, second: str) -> bool:
        one, other = self.places[first], self.places[second]
        known = (one != NOWHERE) & (other != NOWHERE)
        one, other, count = one[known], other[known], len(self.geography.ids)
        by_chance = float(np.bincount(one, minlength=count) @ np.bincount(other, minlength=count))
        least = max(LEAST_SAME * len(one), ABOVE_CHANCE * by_chance / max(len(one), 1), FEWEST_SAME)
        return bool(np.count_nonzero(one == other) >= least)


def _bands(lengths: Floats) -> tuple[list[float], Floats]:
    """The edges between bands, none of which is empty, and the mean length in each."""
    lengths = np.sort(lengths)
    step, first = max(int(BAND_SHARE * len(lengths)), 1), 0
    edges: list[float] = []
    while first + step < len(lengths) or (edges and first < len(lengths)):
        edge = lengths[min(first + step, len(lengths) - 1)]
        edge = np.clip(edge, NARROWEST * edges[-1], WIDEST * edges[-1]) if edges else edge
        first = int(np.searchsorted(lengths, max(edge, lengths[first]) * (1 + 1e-4), "right"))
        if len(lengths) - first < FEWEST_IN_LAST_BAND or len(edges) == MOST_EDGES:
            break
        edges.append(float(lengths[first - 1] + lengths[first]) / 2)
    band = np.searchsorted(edges, lengths, "right")
    means = sum_by(band, lengths, 1) / np.maximum(np.bincount(band, minlength=1), 1)
    return edges, means if edges else np.maximum(means, 1e-9)
