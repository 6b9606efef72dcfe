"""The zones of a survey: which columns hold them, where they lie, and how much each attracts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from .. import _core
from .._base.arrays import Floats, Indices, sum_by
from .._base.errors import InputError, listing, warn
from .._columns.roles import declared_roles, roles_of
from .._columns.types import Categorical
from .._columns.zones import Zones
from .._frames.arrow import from_text
from .diaries import Diaries
from .sheets import Sheet
from .survey import HOUSEHOLDS, PERSONS, TRIPS

HOME = "(home)"
USUAL = 0.4  # of a purpose's trips end in the zone of a column that is its place
FEWEST_TRIPS = 10
NONE_SHARE = 0.1
DIMENSIONS = 12
ROUNDS = 30
BORROWED = 0.1  # of each row of attractions comes from all rows, and a tenth of that from the map


class Geography:
    """It gives all columns of zones the same labels."""

    def __init__(
        self, sheets: dict[str, Sheet], diaries: Diaries | None, zones: Zones | None
    ) -> None:
        self.households, self.persons = sheets[HOUSEHOLDS], sheets[PERSONS]
        self.survey, self.map = self.households.survey, zones
        self.diaries = diaries if diaries and "destination" in diaries.roles else None
        # For each purpose, the table and the column of its place.
        self.usual: dict[int, tuple[str, str]] = {}
        self.home = self._find_home()
        self.anchors = self._find_anchors() if self.home else []
        self.columns = [(self.households, self.home)] if self.home else []
        self.columns += [(self.persons, name) for name in self.anchors]
        if self.diaries:
            ends = (self.diaries.roles[role] for role in ("origin", "destination"))
            self.columns += [(self.diaries.trips, name) for name in ends]
        if zones is not None and not self.columns:
            raise InputError(
                "No column seems to hold the zones of the map. Say which one holds the "
                "households', with Categorical(role='home') in the schema."
            )
        self.labels = self._share_labels()

    def _agreement(self, sheet: Sheet, name: str) -> Floats:
        """For each purpose, the share of its trips that end in this column's zone."""
        assert self.diaries is not None
        trips, purposes = self.diaries.trips, self.diaries.cells("purpose")
        own = sheet.hashes(name)[self.survey.owners(TRIPS, sheet.table)]
        ends = trips.hashes(self.diaries.roles["destination"])
        known = np.isfinite(purposes) & (ends != 0)
        size = len(trips.labels(self.diaries.roles["purpose"]))
        purpose = purposes[known].astype(int)
        hits = sum_by(purpose, (own == ends)[known], size)
        return hits / np.maximum(np.bincount(purpose, minlength=size), FEWEST_TRIPS)

    def strays(self, purpose: int) -> float:
        """The share of a purpose's trips that do not end at its place."""
        if purpose not in self.usual:
            return 1
        table, name = self.usual[purpose]
        sheet = self.households if table == HOUSEHOLDS else self.persons
        return float(1 - self._agreement(sheet, name)[purpose])

    def _on_map(self, sheet: Sheet, name: str) -> bool:
        distinct = sheet.drafts[name].array.unique().drop_null()
        return self.map is None or bool((self.map.positions(distinct) >= 0).mean() > 0.5)

    def _find_home(self) -> str | None:
        sheet = self.households
        home = declared_roles(sheet.declared).get("home")
        if self.diaries is None:
            roles = roles_of(draft.variable for draft in sheet.drafts.values())
            named = [name for name in roles.zones if self._on_map(sheet, name)]
            return home or max(named, key=lambda name: len(sheet.labels(name)), default=None)
        purpose = self.diaries.home_purpose
        shares = {n: self._agreement(sheet, n)[purpose] for n in sheet.drafts}
        if home is None and max(shares.values(), default=0) >= USUAL:
            home = max(shares, key=shares.__getitem__)
        if home is None:  # it is then where the household's trips home end
            ends = self.diaries.trips.drafts[self.diaries.roles["destination"]].array
            trips = np.flatnonzero(self.diaries.cells("purpose") == purpose)
            row = np.full(len(self.survey.members), -1)
            row[self.survey.owners(TRIPS)[trips]] = trips
            sheet.add(home := HOME, Categorical(), ends.take(pa.array(row, mask=row < 0)))
        self.usual[purpose] = HOUSEHOLDS, home
        return home

    def _find_anchors(self) -> list[str]:
        sheet = self.persons
        assert self.home is not None
        homes = np.unique(self.households.hashes(self.home))
        anchors = [
            name
            for name in roles_of(draft.variable for draft in sheet.drafts.values()).zones
            if np.isin(np.unique(sheet.hashes(name)), homes).mean() > 0.5
            or getattr(sheet.declared.get(name), "role", None)
        ]
        if self.diaries is None:
            return anchors
        names = list(sheet.drafts)
        shares = np.array([self._agreement(sheet, name) for name in names])
        for purpose, own in enumerate(shares.T):
            beats = purpose not in self.usual or self.home == HOME
            if beats and own.max() >= USUAL:
                self.usual[purpose] = PERSONS, names[int(own.argmax())]
        usual = [name for table, name in self.usual.values() if table == PERSONS]
        return [name for name in names if name in usual] + [n for n in anchors if n not in usual]

    def _share_labels(self) -> list[str]:
        places = [(sheet, name) for sheet, name in self.columns if sheet is not self.persons]
        labels = dict.fromkeys(label for sheet, name in places for label in sheet.as_labels(name))
        for name in self.anchors:
            own = self.persons.as_labels(name)
            commonest = pc.mode(self.persons.cells(name))[0].as_py()
            if commonest["count"] > NONE_SHARE * len(self.survey.rows[PERSONS]):
                label = own[int(commonest["mode"])] if np.isfinite(commonest["mode"]) else None
                if label is not None and label not in labels:  # such as 0 for no workplace
                    self.persons.nones[name] = label
            labels |= dict.fromkeys(each for each in own if each != self.persons.nones.get(name))
        if self.map is not None:
            labels |= dict.fromkeys(self._unvisited(self.map, list(labels)))
        if len(labels) > (most := _core.population.MAX_ZONES):
            raise InputError(f"There are {len(labels):,} zones, and the limit is {most:,}.")
        for sheet, name in self.columns:
            sheet.relabel(name, list(labels))
        self.households.needed |= {self.home} if self.home else set()
        return list(labels)

    def _unvisited(self, zones: Zones, labels: list[str]) -> list[str]:
        """Those of the map that the survey lacks, as its columns would spell them."""
        found = zones.positions(labels)
        if (found >= 0).mean() <= 0.5:
            lost = (label for label, at in zip(labels, found, strict=True) if at < 0)
            raise InputError(
                f"The map lacks most of the survey's zones, such as {listing(lost, 4)}."
            )
        rest = [zones.ids[i] for i in np.setdiff1d(np.arange(len(zones)), found)]
        try:
            for sheet, name in self.columns:
                from_text(rest, sheet.drafts[name].storage.type)
        except pa.ArrowInvalid:
            return []
        return rest

    def _journeys(self) -> list[tuple[Indices, Indices, Floats]]:
        """For each anchor and then each purpose: from where, to where, and the weights."""
        homes = self.households.cells(self.home or "")
        journeys = [
            (
                homes[self.survey.owners(PERSONS)],
                self.persons.cells(name),
                self.persons.study.weights,
            )
            for name in self.anchors
        ]
        if diaries := self.diaries:
            starts, ends, purposes = map(diaries.cells, ("origin", "destination", "purpose"))
            for purpose in range(len(diaries.trips.labels(diaries.roles["purpose"]))):
                own = purposes == purpose
                journeys.append((starts[own], ends[own], diaries.trips.study.weights[own]))
        apart = [abs(start - end) > 0 for start, end, _ in journeys]
        return [
            (start[own].astype(np.int64), end[own].astype(np.int64), weights[own])
            for (start, end, weights), own in zip(journeys, apart, strict=True)
        ]

    def survey_map(self, purposes: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Points, the edges of the bands of distance between them, and the attractions."""
        size, rows = len(self.labels), len(self.anchors) + purposes
        journeys = self._journeys() if size else []
        if not any(len(start) for start, _, _ in journeys):
            return np.zeros((size, 0)), np.zeros(0), np.ones((rows, size))
        starts, ends, weights = map(np.concatenate, zip(*journeys, strict=True))
        flows = sparse.csr_array((weights, (starts, ends)), (size, size))
        points = self._points(flows + flows.T, rng).astype(np.float32).astype(float)
        levels = np.sin(np.linspace(0, np.pi / 2, _core.population.BANDS + 1)[1:-1])
        edges = np.unique(
            np.quantile(np.linalg.norm(points[starts] - points[ends], axis=1), levels)
        )

        counts = np.zeros((rows, size))
        for row, (_, own, weight) in enumerate(journeys):
            counts[row] = sum_by(own, weight, size)
        anywhere = np.ones(size)
        if self.map is not None and self.map.size is not None:
            anywhere = np.append(self.map.size, 0)[self.map.positions(self.labels)] + 1e-9
        overall = counts.sum(axis=0) / counts.sum() + BORROWED * anywhere / anywhere.sum()
        counts += (BORROWED * counts.sum(axis=1, keepdims=True) + 1) * overall
        return points, edges, counts / counts.sum(axis=1, keepdims=True)

    def _points(self, flows: sparse.csr_array, rng: np.random.Generator) -> Floats:
        if self.map is None:
            return _learnt(flows, rng)
        known = self.map.points
        if known is None:
            known = _scaled(self.map.skims[self.map.distance or next(iter(self.map.skims))], rng)
        points = np.vstack([known, np.nan * known[0]])[self.map.positions(self.labels)]
        if (lost := np.isnan(points[:, 0])).any():
            warn(
                f"The map does not place zone {listing(np.array(self.labels)[lost].tolist())}"
                ". Each is put amid the zones that it shares trips with."
            )
            ties = flows[lost][:, ~lost].toarray() + 1e-9
            points[lost] = ties @ points[~lost] / ties.sum(axis=1, keepdims=True)
        return points


def _leading(
    matrix: "sparse.csr_array | Floats", rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The eigenvectors of a symmetric matrix whose values are largest, and those values."""
    vectors = rng.normal(size=(matrix.shape[0], min(2 * DIMENSIONS, matrix.shape[0])))
    for _ in range(ROUNDS):
        vectors = np.linalg.qr(matrix @ vectors)[0]
    values, turn = np.linalg.eigh(vectors.T @ (matrix @ vectors))
    return (vectors @ turn)[:, ::-1][:, :DIMENSIONS], values[::-1][:DIMENSIONS].clip(min=0)


def _learnt(flows: sparse.csr_array, rng: np.random.Generator) -> Floats:
    """Zones that trade trips with the same zones lie together."""
    totals = flows.sum(axis=1)
    scale = sparse.diags_array(1 / np.sqrt(totals + totals.mean() / 4))
    vectors, values = _leading(scale @ flows @ scale, rng)
    points = vectors * values
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)


def _scaled(skim: np.ndarray, rng: np.random.Generator) -> Floats:
    """Classical scaling: points that are as far apart as the skim says."""
    skim = np.where(np.isfinite(skim), skim, np.nan)
    squares = np.nan_to_num(np.fmin(skim, skim.T), nan=np.nanmax(skim)).astype(float) ** 2
    np.fill_diagonal(squares, 0)
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    vectors, values = _leading(-squares / 2, rng)
    return vectors * np.sqrt(values)
