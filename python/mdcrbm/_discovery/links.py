"""Decides which columns are derived from others: those that the user declares, then any found."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError, require_columns
from .._columns.links import Ceiling, Declared, Link, to_json
from .._columns.names import RATE, words_of
from .._columns.numbers import FIRST_MONDAY, WEEK, Numbers
from .._columns.types import Cyclic, Real
from .._frames.arrow import DAY
from . import closeness, formulas, lookups
from .ceilings import find_ceilings
from .draft import Draft
from .formulas import FEWEST_ROWS, Search, day_of, is_dated, magnitudes
from .types import FEW

MOST_EXCEPTIONS = 0.01
MOST_DECLARED_EXCEPTIONS = 0.5
MOST_REMAINDER = 0.1  # of the spread of a sum
ROUNDER = 2
MOST_BANDS = 100
# A band of a derived number is costly to condition on, so one that is merely separable is left.
FEWEST_CUTS_OF_DERIVED = 3


class Linking:
    """Changes `drafts` where a link needs a column fitted differently, and adds hidden ones."""

    def __init__(self, drafts: dict[str, Draft], declared: Mapping[str, Declared | None]) -> None:
        self.drafts = drafts
        self.links: dict[str, Link] = {}  # by derived column
        self.orders: list[tuple[str, str]] = []
        self.ceilings: list[Ceiling] = []
        self.own = list(drafts)
        self.unlinked = {name for name, link in declared.items() if link is None}
        for name, link in declared.items():
            if link is not None and name in drafts:
                self._declare(name, link)

    def find(self) -> None:
        self._find_durations()
        self._find_formulas()
        self._find_weekdays()
        self._find_followers()
        self._find_lookups()
        self._find_bands()
        self._find_orders()
        self._find_ceilings()

    def _find_ceilings(self) -> None:
        """A number of few values may be tied, and could then not be drawn again by itself."""
        numbers = [d for d in self._numbers() if _is_plain(d) and len(_codec(d).centres) > FEW]
        numbers = [d for d in numbers if d.name not in self.unlinked]
        self.ceilings = find_ceilings(numbers, self._labels())

    def _find_orders(self) -> None:
        numbers = [d for d in self._numbers() if not isinstance(d.kind, Cyclic)]
        numbers = [d for d in numbers if d.name not in self.unlinked and d.exact is None]
        for lower, upper in list(closeness.bounded(numbers)):
            if self._in_one_sum(lower, upper):
                continue
            self.orders.append((lower, upper))
            # As a share of the other it keeps its place, and no row need be drawn again.
            own, other = magnitudes(self.drafts[lower]), magnitudes(self.drafts[upper])
            is_share = not ((own < 0) | (other <= 0)).any() and _is_plain(self.drafts[lower])
            is_free = self._can_link(lower, upper) and not self.is_input(lower)
            if is_share and is_free and closeness.is_smooth(self.drafts[lower]):
                self._link_through(
                    Link(lower, "product", (upper,), factors=(1.0,)), "ratio", own / other
                )
                self.links[lower] = dataclasses.replace(self.links[lower], typical=None)

    def _in_one_sum(self, first: str, second: str) -> bool:
        """Their order then follows from the range of the other parts."""
        sums = (link for link in self.links.values() if link.kind == "sum")
        return any({first, second} <= {link.column, *link.parts} for link in sums)

    def is_input(self, name: str) -> bool:
        return any(name in link.inputs for link in self.links.values())

    def _numbers(self) -> list[Draft]:
        return [self.drafts[name] for name in self.own if _is_linkable(self.drafts[name])]

    def _labels(self) -> list[Draft]:
        return [self.drafts[n] for n in self.own if not isinstance(self.drafts[n].kind, Real)]

    def _find_durations(self) -> None:
        numeric = self._numbers()
        plain = [d for d in numeric if _is_plain(d)]
        for end, start in formulas.clock_pairs(numeric):
            for duration in plain:
                if self._can_link(end.name, start.name, duration.name):
                    self._try(formulas.clock_sum(end, start, duration))
        for end, start in formulas.clock_pairs(numeric):
            untouched = start.name not in self.links and not self.is_input(end.name)
            if untouched and self._can_link(end.name) and formulas.follows_closely(end, start):
                self._link_by_hidden_duration(end, start)

    def _find_formulas(self) -> None:
        plain = [draft.name for draft in self._numbers() if _is_plain(draft)]
        search = Search([self.drafts[name] for name in plain])
        order = sorted(plain, key=lambda name: bool(RATE.search(words_of(name))))[::-1]

        def free(among: set[str]) -> list[str]:
            return [name for name in plain if name in among and name not in self.links]

        for name in order:
            may_be_sum = name in search.in_sums and self._can_link(name)
            if may_be_sum and self._try(search.sum_for(name, free(set(plain)))):
                self._keep_heaps_of(self.links[name])
            if name in search.in_ratios and self._can_link(name) and not self.is_input(name):
                for link in search.ratios_for(name, free(search.in_ratios)):
                    self._try(link)
        for name in [name for name in order if name in search.in_sums]:
            # A total that the user has freed would come back as a difference from it.
            usable = [o for o in plain if self._can_link(name, o) and o not in self.unlinked]
            if not self._try(near := search.sum_for(name, usable, signed=True)) and near:
                self._link_by_remainder(near)

    def _keep_heaps_of(self, link: Link) -> None:
        """A total that is rounder than some part is modelled, and that part is what is left."""
        total = magnitudes(self.drafts[link.column])
        for part, factor in zip(link.parts, link.factors, strict=True):
            own = magnitudes(self.drafts[part])
            keeps_zeros = ((own == 0) & (total != 0)).mean() <= MOST_EXCEPTIONS
            if keeps_zeros and _heaping(total) > ROUNDER * _heaping(own) and len(link.parts) > 1:
                others = {
                    n: -f / factor
                    for n, f in zip(link.parts, link.factors, strict=True)
                    if n != part
                }
                del self.links[link.column]
                if self._try(
                    Link(
                        part, "sum", (link.column, *others), factors=(1 / factor, *others.values())
                    )
                ):
                    return
                self.links[link.column] = link

    def _link_by_remainder(self, link: Link) -> None:
        column, *parts = (self.drafts[name] for name in (link.column, *link.parts))
        if len(parts) < 2 or set(link.factors) != {1} or not closeness.is_smooth(column):
            return
        total = magnitudes(column)
        rest = np.round(total - np.sum([magnitudes(part) for part in parts], axis=0), 9)
        if closeness.spread_of(rest) <= MOST_REMAINDER * closeness.spread_of(total):
            self._link_through(dataclasses.replace(link, constant=0), "remainder", rest)

    def _find_followers(self) -> None:
        numbers = [d for d in self._numbers() if not isinstance(d.kind, Cyclic)]
        bases: set[str] = set()
        for name, base, kind, _ in list(
            closeness.followers(numbers, [d.name for d in numbers if self.is_input(d.name)])
        ):
            dated = is_dated(self.drafts[name])
            if (
                self._can_link(name, base)
                and name not in bases
                and (dated or base not in self.links)
            ):
                own, other = magnitudes(self.drafts[name]), magnitudes(self.drafts[base])
                link = Link(name, kind, (base,), factors=(1.0,), dated=dated)
                if kind == "sum":
                    self._link_through(link, "difference", np.round(own - other, 9))
                else:
                    self._link_through(link, "ratio", own / np.where(other > 0, other, np.nan))
                bases.add(base)

    def _link_through(self, link: Link, word: str, numbers: Floats) -> None:
        """Complete a formula by a last, hidden part with these values."""
        hidden = self.drafts[link.column].beside(f"({word} of {link.column})", numbers)
        drafts = [_without_codes(self.drafts[name]) for name in (link.column, *link.parts)]
        self.drafts.update({draft.name: draft for draft in [*drafts, hidden]})
        self.links[link.column] = dataclasses.replace(
            link,
            parts=(*link.parts, hidden.name),
            factors=(*link.factors, 1.0),
            slack=(0.0,) * (len(link.parts) + 1),
            soft=True,
            typical=float(np.nanmedian(numbers)),
            rows=int(np.isfinite(numbers).sum()),
        )

    def _find_weekdays(self) -> None:
        """A date then enters as its week and its weekday, and the latter fixes the other column."""
        for date in self._numbers():
            is_daily = is_dated(date) and _codec(date).grid == DAY and not _codec(date).period
            if not is_daily or not self._can_link(date.name):
                continue
            weeks, days = np.divmod((magnitudes(date) - FIRST_MONDAY) / DAY, 7)
            week = date.beside(f"(week of {date.name})", weeks)
            day = date.beside(f"(weekday of {date.name})", days)
            day = day.but(exact=np.unique(days[~np.isnan(days)]))
            if len(np.unique(weeks[~np.isnan(weeks)])) > 1 and self._link_fixed_by(
                day, self._coarse(7)
            ):
                self.drafts |= {week.name: week, day.name: day}
                self.links[date.name] = Link(
                    date.name,
                    "sum",
                    (week.name, day.name),
                    soft=True,
                    rows=int(np.isfinite(days).sum()),
                    factors=(WEEK, DAY),
                    slack=(0, 0),
                    constant=FIRST_MONDAY,
                    dated=True,
                )

    def _coarse(self, most: int) -> list[Draft]:
        """The columns that may be looked up in one of `most` states."""
        drafts = [self.drafts[name] for name in self.own if self._can_link(name)]
        found = (
            d if not isinstance(d.kind, Real) else lookups.with_own_values(d, most) for d in drafts
        )
        return [d for d in found if d is not None and 2 <= d.variable.states <= most]

    def _find_lookups(self) -> None:
        sources = sorted(self._labels(), key=lambda draft: -draft.variable.states)
        if sources and (coarse := self._coarse(sources[0].variable.states)):
            cells = lookups.screened(coarse)
            for source in sources:
                if source.name not in self.links:
                    self._link_fixed_by(
                        source, [coarse[i] for i in lookups.may_be_fixed(source, cells)]
                    )

    def _find_bands(self) -> None:
        if not (coarse := self._coarse(MOST_BANDS)):
            return
        cells = lookups.screened(coarse)
        for name in self.own:
            number = self.drafts[name]
            if not isinstance(number.kind, Real) or number.exact is not None or number.kind.unit:
                continue
            for band, cuts in lookups.steps_of(number, coarse, cells):
                cut = self.drafts[name].but(cuts=[*self.drafts[name].cuts, *cuts])
                is_worthwhile = name not in self.links or len(cuts) >= FEWEST_CUTS_OF_DERIVED
                if is_worthwhile and self._link_fixed_by(cut, [band]):
                    self.drafts[name] = cut

    def _link_fixed_by(self, source: Draft, candidates: list[Draft]) -> bool:
        found = False
        for derived in candidates:
            finer = derived.variable.states > source.variable.states
            is_source = any(each.parts == (derived.name,) for each in self.links.values())
            if finer or is_source or not self._can_link(derived.name, source.name):
                continue
            link = lookups.lookup(derived, source)
            if not (_holds(link) and lookups.is_convincing(link, derived, source)):
                continue
            if derived.exact is not None:
                self.drafts[derived.name] = lookups.with_used_values(link, derived)
                labels = lookups.lookup(self.drafts[derived.name], source).labels
                link = dataclasses.replace(link, labels=labels)
            soft = isinstance(derived.kind, Real) or isinstance(source.kind, Real)
            self.links[link.column], found = dataclasses.replace(link, soft=soft), True
        return found

    def _can_link(self, column: str, *parts: str) -> bool:
        def rests_on_it(name: str) -> bool:
            inputs = self.links[name].inputs if name in self.links else []
            return name == column or any(map(rests_on_it, inputs))

        taken = column in self.links or column in self.unlinked
        return not taken and not any(map(rests_on_it, parts))

    def _try(self, link: Link | None, most: float = MOST_EXCEPTIONS, *, wary: bool = True) -> bool:
        """Keep the formula if it holds, exactly or else up to the rounding of its parts."""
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
        self.links[link.column] = link
        return True

    def _link_by_hidden_duration(self, end: Draft, start: Draft) -> None:
        gaps = formulas.elapsed(end, start, magnitudes(end), magnitudes(start))
        name = f"(time until {end.name})"
        self.drafts[name] = end.beside(name, np.where(gaps >= 0, gaps, np.nan))
        factors = ((day_of(end) or 1) / (day_of(start) or 1), 1.0)
        link = Link(end.name, "sum", (start.name, name), factors=factors, dated=is_dated(end))
        if not self._try(link, wary=False):
            del self.drafts[name]
            return
        self.links[end.name] = dataclasses.replace(
            self.links[end.name],
            rows=int((~np.isnan(gaps)).sum()),
            exceptions=int((gaps < 0).sum()),
        )

    def _declare(self, name: str, declared: Declared) -> None:
        role = f"links: {name!r}"
        require_columns(declared.parts, self.drafts, role)
        if not self._can_link(name, *declared.parts):
            raise InputError(f"{role} would follow from itself, through another link.")
        column, *parts = (self.drafts[each] for each in (name, *declared.parts))
        numeric = declared.kind != "fixed_by"
        for draft in (column, *parts):
            if isinstance(draft.kind, Real) != numeric:
                wanted = "numbers" if numeric else "labels"
                raise InputError(f"{role}: for this link, {draft.name!r} must hold {wanted}.")
        if not numeric:
            link = lookups.lookup(column, parts[0])
            if _holds(link, MOST_DECLARED_EXCEPTIONS, 1):
                self.links[name] = link
                return
        elif any(
            self._try(link, MOST_DECLARED_EXCEPTIONS, wary=False)
            for link in _readings(declared, column, parts)
        ):
            return
        raise InputError(
            f"{role} fails on most rows, in every unit that is known. Remove the link."
        )


def _heaping(numbers: Floats) -> float:
    """The chance that two of them are equal, other than by both being 0."""
    counts = np.unique(numbers[np.abs(numbers) > 0], return_counts=True)[1]
    return float((counts**2).sum() / max(float(counts.sum()), 1) ** 2)


def _is_plain(draft: Draft) -> bool:
    return not isinstance(draft.kind, Cyclic) and not is_dated(draft)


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
    yield Link(column.name, declared.kind, declared.parts, factors=(1.0,) * len(parts))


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
        [draft.variable.column for draft in drafts], to_json([link], [d.name for d in drafts])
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
