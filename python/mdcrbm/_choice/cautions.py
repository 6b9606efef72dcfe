"""Warnings about a specification or a table that estimates without trouble, but misleads."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from .._base.arrays import Floats
from .._base.errors import listing, warn
from .._columns.names import LEVEL_OF_SERVICE, words_of
from .design import Design
from .fitted import COLLINEAR, UNBOUNDED, UNMEASURED
from .inputs import Rows
from .parameters import typical_size

EXTREME = 1000  # times a column's median size


def warn_of_extremes(
    design: Design,
    rows: Rows,
    columns: Mapping[str, Floats],
    magnitudes: Mapping[str, float],
    chosen: np.ndarray,
) -> None:
    """A code such as 99999 is harmless for an alternative that was not chosen."""
    for name, values in columns.items():
        if magnitudes[name] <= (limit := EXTREME * typical_size(values)):
            continue
        readers = {f.alternative for f in design.readers_of(name) if "log" not in f.program}
        matters = np.array([bool(readers & {k, None}) for k in range(design.outcome.states)])
        if (extreme := (np.abs(values) > limit) & matters[chosen]).any():
            row = int(extreme.argmax())
            warn(
                f"Column {name!r} is {values[row]:g} on {rows.name(row)}, over {EXTREME:,} times "
                f"its usual size. {extreme.sum():,} such row(s) may decide the estimates. If that "
                "is a code or a slip, correct or drop them."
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
