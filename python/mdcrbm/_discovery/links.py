"""Decides which columns are derived from others: those that the user declares, then any found."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError, require_columns
from .._columns.links import Declared, Link, to_json
from .._columns.names import RATE, words_of
from .._columns.numbers import Numbers
from .._columns.types import Cyclic, Real
from .._frames.arrow import Storage
from . import formulas, lookups
from .draft import Draft
from .formulas import FEWEST_ROWS, Search, day_of, magnitudes
from .types import FEW

MOST_EXCEPTIONS = 0.01
MOST_DECLARED_EXCEPTIONS = 0.5
MOST_SEARCHED_COLUMNS = 100


class Linking:
    """Changes `drafts` where a link needs a column fitted differently, and adds hidden ones."""

    def __init__(self, drafts: dict[str, Draft], declared: Mapping[str, Declared | None]) -> None:
        self.drafts = drafts
        self.links: list[Link] = []
        self.derived: set[str] = set()
        self.must_stay_free = {name for name, link in declared.items() if link is None}
        for name, link in declared.items():
            if link is not None and name in drafts:
                self._declare(name, link)

    def find(self) -> None:
        numeric = [d for d in self.drafts.values() if _is_linkable(d)][:MOST_SEARCHED_COLUMNS]
        plain = [d for d in numeric if not isinstance(d.kind, Cyclic) and not formulas.is_dated(d)]
        for end, start in formulas.clock_pairs(numeric):
            for duration in plain:
                if self._can_link(end.name):
                    self._try(formulas.clock_sum(end, start, duration))
        for end, start in formulas.clock_pairs(numeric):
            if self._can_link(end.name, start.name) and formulas.follows_closely(end, start):
                self._link_by_hidden_duration(end, start)

        search = Search(plain)
        last_first = [draft.name for draft in reversed(plain)]
        for name in sorted(last_first, key=lambda name: not RATE.search(words_of(name))):
            free = [draft.name for draft in plain if draft.name not in self.derived]
            for link in self._candidates(search, name, free):
                self._try(link)
        self._find_lookups()

    def _candidates(self, search: Search, name: str, free: list[str]) -> Iterator[Link | None]:
        if self._can_link(name):
            yield search.sum_for(name, free)
            yield from search.ratios_for(name, free)

    def _find_lookups(self) -> None:
        labels = [draft for draft in self.drafts.values() if not isinstance(draft.kind, Real)]
        finest_first = sorted(labels, key=lambda draft: -draft.variable.states)
        for source in finest_first[:MOST_SEARCHED_COLUMNS]:
            for derived in labels:
                if self._can_link(derived.name, source.name) and lookups.may_fix(source, derived):
                    link = lookups.lookup(derived, source)
                    if _holds(link) and lookups.is_convincing(link, derived, source):
                        self._add(link)

    def _can_link(self, column: str, *parts: str) -> bool:
        taken = column in self.derived or column in self.must_stay_free or column in parts
        return not taken and self.derived.isdisjoint(parts)

    def _add(self, link: Link) -> None:
        self.links.append(link)
        self.derived.add(link.column)
        self.must_stay_free.update(link.parts)

    def _in_free_columns(self, link: Link | None) -> Link | None:
        """A sum over a derived sum, such as a departure after an arrival, takes over its parts."""
        if link is None or link.kind != "sum":
            return link
        sums = {other.column: other for other in self.links if other.kind == "sum"}
        terms: dict[str, float] = {}
        for part, factor in zip(link.parts, link.factors, strict=True):
            inner = sums.get(part, Link(part, "sum", (part,), (1.0,)))
            for name, scale in zip(inner.parts, inner.factors, strict=True):
                terms[name] = terms.get(name, 0) + factor * scale
        return dataclasses.replace(link, parts=tuple(terms), factors=tuple(terms.values()))

    def _try(self, link: Link | None, most: float = MOST_EXCEPTIONS, *, wary: bool = True) -> bool:
        """Keep the formula if it holds, exactly or else up to the rounding of its parts."""
        link = self._in_free_columns(link)
        if link is None or not self._can_link(link.column, *link.parts):
            return False
        parts = [_without_codes(self.drafts[part]) for part in link.parts]
        grids = tuple(_codec(part).grid / 2 for part in parts)
        # Where values are few, an error of one step is no rounding but a different value.
        may_be_rounded = len(parts) > 1 and len(_codec(self.drafts[link.column]).low) > FEW
        slacks = [(0.0,) * len(parts), *([grids] if may_be_rounded else [])]
        checked = [
            (_check(dataclasses.replace(link, slack=slack), column, parts), column)
            for column in _spellings(_without_codes(self.drafts[link.column]), link)
            for slack in slacks
        ]
        link, column = min(checked, key=lambda pair: pair[0].exceptions)
        if not _holds(link, most, FEWEST_ROWS if wary else 1):
            return False
        # Columns that are nearly constant satisfy formulas by accident.
        if wary and _holds(_check(link, column, parts, shuffled=True), 0.5):
            return False
        self.drafts.update({draft.name: draft for draft in [column, *parts]})
        self._add(link)
        return True

    def _link_by_hidden_duration(self, end: Draft, start: Draft) -> None:
        array = hidden_duration(_without_codes(end), _without_codes(start))
        name = f"(time until {end.name})"
        filled = round((len(array) - array.null_count) * end.filled / _count_filled(end))
        self.drafts[name] = Draft(name, Real(), array, Storage("double"), end.study, filled)
        factors = ((day_of(end) or 1) / (day_of(start) or 1), 1.0)
        link = Link(end.name, "sum", (start.name, name), factors, dated=formulas.is_dated(end))
        if not self._try(link, wary=False):
            del self.drafts[name]
            return
        gaps = _gaps(self.drafts[end.name], self.drafts[start.name])
        self.links[-1] = dataclasses.replace(
            self.links[-1], rows=int((~np.isnan(gaps)).sum()), exceptions=int((gaps < 0).sum())
        )

    def _declare(self, name: str, declared: Declared) -> None:
        role = f"links: {name!r}"
        require_columns(declared.parts, self.drafts, role)
        if not self._can_link(name, *([] if declared.kind == "sum" else declared.parts)):
            raise InputError(f"{role}: a derived column cannot be a part of another link.")
        column, *parts = (self.drafts[each] for each in (name, *declared.parts))
        numeric = declared.kind != "fixed_by"
        for draft in (column, *parts):
            if isinstance(draft.kind, Real) != numeric:
                wanted = "numbers" if numeric else "labels"
                raise InputError(f"{role}: for this link, {draft.name!r} must hold {wanted}.")
        if not numeric:
            link = lookups.lookup(column, parts[0])
            if _holds(link, MOST_DECLARED_EXCEPTIONS, 1):
                return self._add(link)
        elif any(
            self._try(link, MOST_DECLARED_EXCEPTIONS, wary=False)
            for link in _readings(declared, column, parts)
        ):
            return None
        raise InputError(
            f"{role} fails on most rows, in every unit that is known. Remove the link."
        )


def hidden_duration(end: Draft, start: Draft) -> pa.Array:
    gaps = _gaps(end, start)
    return pa.array(gaps, mask=~(gaps >= 0))


def _gaps(end: Draft, start: Draft) -> Floats:
    ends, starts = end.encoded.numbers, start.encoded.numbers
    assert ends is not None
    assert starts is not None
    return formulas.elapsed(end, start, ends, starts)


def _count_filled(draft: Draft) -> int:
    return len(draft.array) - draft.array.null_count


def _readings(declared: Declared, column: Draft, parts: list[Draft]) -> Iterator[Link | None]:
    """The formulas that a declaration could mean."""
    names = list(declared.parts)
    search = Search([column, *parts])
    if declared.kind == "ratio":
        yield from (r for r in search.ratios_for(column.name, names) if r.parts == declared.parts)
    elif len(parts) == 2 and day_of(column):
        start, duration = sorted(parts, key=lambda part: not day_of(part))
        yield formulas.clock_sum(column, start, duration)
    elif (found := search.sum_for(column.name, names)) and len(found.parts) == len(parts):
        yield found
    yield Link(column.name, declared.kind, declared.parts, (1.0,) * len(parts))


def _holds(link: Link, most: float = MOST_EXCEPTIONS, fewest_rows: int = FEWEST_ROWS) -> bool:
    return link.rows >= fewest_rows and link.exceptions <= most * link.rows


def _codec(draft: Draft) -> _core.NumberCodec:
    assert isinstance(draft.variable, Numbers)
    return draft.variable.codec


def _is_linkable(draft: Draft) -> bool:
    """A code that is common is a state worth keeping, and has no place in a formula."""
    if not isinstance(draft.kind, Real) or len(_codec(draft).centres) < 2:
        return False
    coded = np.isnan(magnitudes(draft)).sum() - np.isnan(draft.numbers).sum()
    return bool(coded <= (0 if draft.keeps_codes else MOST_EXCEPTIONS * len(draft.numbers)))


def _without_codes(draft: Draft) -> Draft:
    kind = draft.kind
    assert isinstance(kind, Real)
    if not kind.not_applicable:
        return draft
    missing = (*kind.missing, *kind.not_applicable)
    return draft.but(kind=dataclasses.replace(kind, missing=missing, not_applicable=()))


def _spellings(column: Draft, link: Link) -> list[Draft]:
    """A clock time may wrap at midnight or run on past it. The likelier comes first."""
    if not isinstance(column.kind, Cyclic):
        return [column]
    running = column.but(wrap=False)
    if link.dated:
        return [running]
    passes_midnight = np.nanmax(column.numbers) >= (day_of(column) or column.kind.period)
    return [running, column] if passes_midnight else [column]


def _check(link: Link, column: Draft, parts: list[Draft], *, shuffled: bool = False) -> Link:
    drafts = [*parts, column]
    logic = _core.Logic(
        [draft.variable.column for draft in drafts], to_json([link], [], [d.name for d in drafts])
    )
    numbers = np.array([draft.numbers for draft in drafts])
    if shuffled:
        np.random.default_rng(0).shuffle(numbers[-1])
    states = np.where(np.isnan(numbers), _core.UNKNOWN, 0).astype(np.uint16)
    (verdicts,) = logic.test_formulas(
        (states, np.zeros(states.shape, np.float32), numbers[logic.tracked])
    )
    return dataclasses.replace(
        link, rows=int((verdicts >= 0).sum()), exceptions=int((verdicts == 0).sum())
    )
