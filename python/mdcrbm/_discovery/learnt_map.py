"""Learns where zones lie from the lengths of the trips between them, if no map is given."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Flags, Floats, Indices, sum_by
from .._base.threads import serial_blas
from .._columns.geography import NOWHERE, Places
from .._columns.numbers import Numbers
from .._frames.keys import uniform
from .draft import Draft, Study

FEWEST_ZONES = 50
MOST_TRIPS = 20_000
HELD = 0.2  # of the groups
# Shares of held-out trips that join two zones which no other trip does: from which a map may help,
# and from which trips are far too long without one.
THIN, TOO_THIN = 0.05, 0.2
LEAST_GAIN = 0.03  # in nats for each held-out trip
# Kinds of place, such as home and school, lie on no map, though one can tell which go together.
LEAST_EXPLAINED = 0.3  # of the variance of held-out lengths, in ranks
AXES, ADDED_DEGREE = 4, 0.2
DECAY = 2  # the power of distance by which flows fall
BANDS = 16
SCORED_PAIRS = 2_000_000


class Stage(NamedTuple):
    steps: int
    flows: float  # their weight, beside the lengths'
    blur: float  # added to squared distances, since trips start anywhere in their zones
    outlier: float  # the error in a length's logarithm, beyond which it counts less and less


ROUGH, FINE = Stage(50, 0.02, 0.05, 0.35), Stage(250, 0.0015, 0.01, 0.1)


class Trips(NamedTuple):
    """Those between two different zones."""

    start: Indices
    end: Indices
    length: Floats  # NaN if it is not known
    groups: Indices

    @classmethod
    def of(cls, start: Places, end: Places, distance: Draft | None, study: Study) -> "Trips":
        length = np.full(len(start), np.nan)
        if distance is not None and isinstance(distance.variable, Numbers):
            length = np.where(distance.numbers > 0, distance.numbers, np.nan)
        trips = cls(start.astype(np.int64), end.astype(np.int64), length, study.groups)
        return trips.take((start != end) & (start != NOWHERE) & (end != NOWHERE))

    def take(self, rows: Flags | slice) -> "Trips":
        return Trips(self.start[rows], self.end[rows], self.length[rows], self.groups[rows])


class Learnt(NamedTuple):
    points: Floats | None = None
    unseen: float = 0  # the share of held-out trips between new pairs of zones


def learn(trips: Trips, zones: int) -> Learnt:
    """A point for each zone, if that makes the destinations of held-out trips likelier.

    Maps from durations or from flows alone do that too, but are so warped that trips grow longer.
    """
    held = uniform(trips.groups) < HELD
    taught, tested = trips.take(~held), trips.take(held)
    if zones < FEWEST_ZONES or min(len(taught.start), len(tested.start)) == 0:
        return Learnt()
    unseen = float(np.mean(_pair_counts(taught, tested, zones) == 0))
    measured = np.isfinite(taught.length)
    if unseen >= THIN and measured.sum() >= max(2 * zones, len(measured) / 4):
        with serial_blas():
            points = _locate(taught, zones)
            explained = _explained(points, tested)
            if explained >= LEAST_EXPLAINED and _gain(points, taught, tested) >= LEAST_GAIN:
                return Learnt(_locate(trips, zones, points), unseen)
    return Learnt(None, unseen)


def _explained(points: Floats, tested: Trips) -> float:
    spans = np.hypot(*(points[tested.start] - points[tested.end]).T)
    known = np.isfinite(spans + tested.length)
    ranks = [each[known].argsort().argsort() for each in (spans, tested.length)]
    return float(np.corrcoef(ranks)[0, 1].clip(0) ** 2) if known.sum() > 2 else 0


def _pair_counts(taught: Trips, tested: Trips, zones: int) -> Floats:
    """For each tested trip, the taught ones between its zones, in either direction."""
    known = np.sort(np.r_[taught.start * zones + taught.end, taught.end * zones + taught.start])
    asked = tested.start * zones + tested.end
    return np.searchsorted(known, asked, "right") - np.searchsorted(known, asked).astype(float)


def _locate(trips: Trips, zones: int, start: Floats | None = None) -> Floats:
    """NaN for a zone that no trip leaves or enters."""
    used = np.bincount(np.r_[trips.start, trips.end], minlength=zones) > 0
    trips = trips.take(slice(None, None, -(-len(trips.start) // MOST_TRIPS)))
    if not (fine := start is not None):
        # Further axes let the map unfold before it is pressed flat.
        roomy = _refine(_spectral(trips, zones), trips, ROUGH)
        roomy -= roomy[trips.start].mean(axis=0)
        start = roomy @ np.linalg.svd(roomy[trips.start], full_matrices=False)[2][:2].T
    points = _refine(np.nan_to_num(start), trips, ROUGH)
    return np.where(used[:, None], _refine(points, trips, FINE) if fine else points, np.nan)


def _spectral(trips: Trips, zones: int) -> Floats:
    """The slowest modes of a walk along the trips, but for the constant one."""
    from scipy import sparse
    from scipy.sparse.linalg import eigsh

    flows = sparse.csr_array((np.ones(len(trips.start)), (trips.start, trips.end)), (zones, zones))
    flows = (flows + flows.T).sqrt()
    degrees = flows.sum(axis=1)
    scaling = sparse.diags_array((degrees + ADDED_DEGREE * degrees.mean()) ** -0.5)
    start = uniform(np.arange(zones))
    vectors = eigsh(scaling @ flows @ scaling, AXES + 1, which="LA", v0=start, tol=1e-3)[1]
    return scaling @ vectors[:, :-1]


def _refine(points: Floats, trips: Trips, stage: Stage) -> Floats:
    """Trips should be as long as they were reported, and shorter than those of shuffled ends."""
    from scipy.optimize import minimize
    from scipy.special import expit

    (zones, axes), count = points.shape, len(trips.start)
    start = np.tile(trips.start, 2)
    end = np.r_[trips.end, trips.end[uniform(np.arange(count)).argsort()]]
    sign = np.where(np.arange(len(start)) < count, 1, -1)
    weight = stage.flows * (start != end)
    measured = np.flatnonzero(np.isfinite(trips.length))
    logs = np.log(trips.length[measured])
    # A busy zone takes smaller steps.
    damping = np.sqrt(np.bincount(np.r_[trips.start, trips.end], minlength=zones) + 1.0)

    def loss(flat: Floats) -> tuple[float, Floats]:
        offsets = [axis[start] - axis[end] for axis in flat.reshape(axes, zones) / damping]
        squares = np.asarray(sum(offset**2 for offset in offsets)) + stage.blur
        spans = np.log(squares) / 2
        doubt = expit(sign * DECAY * spans)
        errors = spans[measured] - logs
        errors -= errors.mean()  # the map's scale is free
        spread = 1 + (errors / stage.outlier) ** 2
        slopes = weight * DECAY * sign * doubt
        slopes[measured] += errors / spread - np.mean(errors / spread)
        forces = [slopes / squares * offset for offset in offsets]
        pulls = [sum_by(start, force, zones) - sum_by(end, force, zones) for force in forces]
        total = stage.outlier**2 / 2 * np.log(spread).sum() - weight @ np.log(1 - doubt + 1e-12)
        return total, (pulls / damping).ravel()

    unit = np.median(np.linalg.norm(points[trips.start] - points[trips.end], axis=1)) or 1.0
    first = (points.T / unit * damping).ravel()
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxfun": stage.steps}).x
    return (found.reshape(axes, zones) / damping).T


def _gain(points: Floats, taught: Trips, tested: Trips) -> float:
    """Of the tested destinations' mean log-likelihood, when a gravity model joins the pairs' own
    counts and the zones' shares."""
    zones = len(points)
    share = np.bincount(np.r_[taught.start, taught.end], minlength=zones) + 0.5
    share /= share.sum()
    # Half of the tested trips give the decay, since the taught ones flatter the map.
    tested = tested.take(slice(None, None, -(-len(tested.start) * zones // SCORED_PAIRS)))
    spans = np.hypot(*(points[tested.start, None] - points).transpose(2, 0, 1))
    rows, half = np.arange(len(spans)), uniform(tested.groups, 1) < 0.5
    own = spans[rows, tested.end]
    if np.isnan(own).all():
        return 0
    band = np.digitize(spans, np.nanquantile(own, np.arange(1, BANDS) / BANDS))
    band[np.isnan(spans)] = BANDS
    gravity = np.zeros(len(rows))
    for part in (half, ~half):
        offered = sum_by(band[~part].ravel(), np.tile(share, (~part).sum()), BANDS + 1)
        taken = np.bincount(band[rows, tested.end][~part], minlength=BANDS + 1)
        pull = share * ((taken + 1) / (offered + 1))[band[part]]
        gravity[part] = pull[np.arange(len(pull)), tested.end[part]] / pull.sum(axis=1)
    counts = _pair_counts(taught, tested, zones)
    totals = np.bincount(np.r_[taught.start, taught.end], minlength=zones)[tested.start]

    def score(prior: np.ndarray) -> float:
        strengths = 2.0 ** np.arange(16)[:, None]
        return np.log((counts + strengths * prior) / (totals + strengths)).mean(axis=1).max()

    return score(gravity) - score(share[tested.end])
