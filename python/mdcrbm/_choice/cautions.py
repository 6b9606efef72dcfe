"""Warnings about a specification or a table that estimates without trouble, but misleads."""

import itertools
from collections import Counter
from collections.abc import Mapping

import numpy as np

from .._base.arrays import Floats
from .._base.errors import InputError, listing, warn
from .._columns.names import LEVEL_OF_SERVICE, words_of
from .._frames.arrow import is_supported
from .._frames.keys import hash_text, numbered
from .cases import Cases, Choices
from .design import Design
from .fitted import COLLINEAR, UNBOUNDED, UNMEASURED
from .parameters import typical_size
from .reading import Reading

EXTREME = 1000  # times a column's median size
ROWS_FOR_LAYOUT, FEWEST_CASES = 1000, 30


def warn_of_extremes(reading: Reading, magnitudes: Mapping[str, float], chosen: Choices) -> None:
    """A code such as 99999 is harmless for an alternative that was not chosen."""
    design, cases = reading.design, reading.cases
    for name, values in reading.columns.items():
        if magnitudes[name] <= (limit := EXTREME * typical_size(values)):
            continue
        readers = {f.alternative for f in design.readers_of(name) if "log" not in f.program}
        matters = np.array([bool(readers & {k, None}) for k in range(design.outcome.states)])
        values = values[cases.chosen_rows(chosen)]
        if (extreme := (np.abs(values) > limit) & matters[chosen]).any():
            case = int(extreme.argmax())
            warn(
                f"Column {name!r} is {values[case]:g} on {cases.name(case, chosen[case])}, over "
                f"{EXTREME:,} times its usual size. {extreme.sum():,} such row(s) may decide the "
                "estimates. If that is a code or a slip, correct or drop them."
            )


def refuse_a_long_table(design: Design, cases: Cases, chosen: Choices) -> None:
    """In its first rows, one column runs through each case and another marks one row of each."""
    chosen = chosen[:ROWS_FOR_LAYOUT]
    takes_turns = np.count_nonzero(np.diff(chosen) == 0) < len(chosen) / 10
    if design.flags or not (takes_turns or design.outcome.states == 2):
        return
    head = cases.rows.frame.take(slice(0, len(chosen)))
    arrays = {name: array for name in head.names if is_supported((array := head.column(name)).type)}
    codes = {name: numbered(hash_text(array)) for name, array in arrays.items()}
    marks = (
        [name for name, own in codes.items() if own.max() == 1]
        if takes_turns
        else [design.outcome.name]
    )
    for case, own in codes.items():
        sizes = np.bincount(own)[:-1]  # the last may be cut short
        if (np.diff(own) < 0).any() or len(sizes) < FEWEST_CASES or np.median(sizes) < 2:
            continue
        # A column of alternatives has most of them in a case, and none twice.
        repeats = len(np.unique(own * design.outcome.states + chosen)) < len(chosen)
        if takes_turns and (repeats or design.outcome.states > 2 * sizes.max()):
            continue
        for mark, value in itertools.product(marks, (0, 1)):
            if (np.bincount(own, codes[mark] == value)[:-1] == 1).all():
                raise InputError(
                    f"{mark!r} marks just one row of each {case!r}, so this table seems to have a "
                    f"row for each alternative. Make {mark!r} the choice, and give case={case!r} "
                    "and alternative=."
                )


def warn_of_scales(design: Design, scales: Floats) -> None:
    for name, scale in zip(design.nests, scales, strict=False):
        if scale < 1:
            warn(
                f"The nest {name!r} has the scale {scale:.3g}. Below 1 that is not consistent with "
                "random utility: improving one of its alternatives can attract to another. Drop "
                f"the nest, or give bounds={{'{name}: scale': (1, None)}}."
            )


def warn_of_attributes_among_traits(design: Design) -> None:
    uses = Counter(design.features[i].name for i in design.terms)
    for column in dict.fromkeys(c for trait in design.declared.traits for c in trait.columns):
        terms = [term for term in design.readers_of(column) if term.alternative is not None]
        if len({term.alternative for term in terms}) == 1 and any(
            term.formula.columns == [column]
            and (uses[term.name] > 1 or LEVEL_OF_SERVICE.search(words_of(str(term.name))))
            for term in terms
        ):
            warn(
                f"{column!r} is among the traits, but seems to describe one alternative. The model "
                "could then answer a higher time or cost with more demand. Take it out of traits."
            )


def warn_of_unidentified(names: list[str | None], remarks: list[str | None]) -> None:
    causes = {
        COLLINEAR: "Their terms are collinear, or the same for every alternative. Drop or fix one.",
        UNBOUNDED: "They have no finite estimate, as when a term predicts some choices perfectly "
        "or an alternative is never chosen. Drop or bound them.",
        UNMEASURED: "Give each attitude several indicators that vary together, and traits that "
        "vary and are not collinear.",
    }
    for kind, cause in causes.items():
        if lost := [name for name, own in zip(names, remarks, strict=True) if name and own == kind]:
            warn(f"The data do not identify {listing(lost)}. {cause}")
