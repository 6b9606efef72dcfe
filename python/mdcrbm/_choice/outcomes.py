"""Checks what a table says was chosen, or spent, against what the model allows."""

import numpy as np

from .._base.arrays import Flags, Floats
from .._base.errors import InputError, require_columns
from .cases import Cases, Choices
from .design import Design
from .inputs import read_numbers

ROUNDING = 0.01  # by which the amounts may miss the budget


def is_available(design: Design, features: Floats, chosen: Choices) -> Flags:
    return features[np.arange(len(chosen)), np.take(design.availabilities, chosen)] != 0


def require_available(design: Design, cases: Cases, chosen: Choices, available: Flags) -> None:
    if available.all():
        return
    case = int(available.argmin())
    k = int(chosen[case])
    raise InputError(
        f"On {cases.name(case, k)}, {design.outcome.name!r} is {design.outcome.labels[k]!r}, which "
        f"{design.features[design.availabilities[k]].formula} rules out. {(~available).sum():,} "
        f"{cases.noun}(s) choose what is not available. Correct the formula, or drop them."
    )


def read_amounts(design: Design, cases: Cases, features: Floats) -> Floats:
    """As rows x goods. Without a column, the outside good has what the others leave."""
    goods, outside, rows = design.outcome.labels, design.declared.outside, cases.rows
    require_columns([name for name in goods if name != outside], rows.frame.names, "utilities")
    budget, zeros = features[:, -1], np.zeros(cases.count)
    amounts = np.column_stack([read_numbers(n, rows) if n in rows.frame else zeros for n in goods])

    def refuse(wrong: Flags, complaint: str, remedy: str = "Correct or drop them.") -> None:
        if wrong.any():
            raise InputError(
                f"{complaint} on {cases.name(int(wrong.argmax()))}, and on {wrong.sum():,} row(s) "
                f"in all. {remedy}"
            )

    for name, own, place in zip(goods, amounts.T, design.availabilities, strict=True):
        refuse(~(own >= 0), f"The amount {name!r} is empty or negative", "Give 0 for none.")
        refuse((own > 0) & (features[:, place] == 0), f"{name!r} is not available, but is above 0")
    if outside:
        rest = amounts[:, goods.index(outside)]
        if outside not in rows.frame:
            rest[:] = budget - amounts.sum(axis=1)
        refuse(rest <= 0, f"Nothing is left for the outside good {outside!r}")
    refuse(
        np.abs(amounts.sum(axis=1) - budget) > ROUNDING * budget,
        f"The amounts do not add up to {design.declared.budget}",
        "Are they in its units?" + " To model what is left, give outside=." * (not outside),
    )
    refuse(budget == 0, "The budget is 0", "Drop them, or give outside= and a whole budget.")
    return amounts
