"""How far the fitted shares could be off, which several imputations must show between them."""

import numpy as np

from .._base.arrays import Floats, sum_by
from .._model.fitted import Fitted


def draw_shift(fitted: Fitted, seed: int, draw: int) -> Floats | None:
    """A shift of the visible biases, as large as a new survey of the same size would make it.

    The first draw has none, and neither has a model with real-valued units.
    """
    if draw == 0 or any(variable.column.units for variable in fitted.free):
        return None
    rng = np.random.default_rng([seed, draw])
    known = fitted.notes.known or [fitted.notes.rows] * len(fitted.variables)

    def noise(shares: Floats, cells: float) -> Floats:
        return rng.normal(size=len(shares)) / np.sqrt(cells * shares + 1) * (cells > 0)

    shifts = list(map(noise, fitted.shares, known))
    for lookup in fitted.links["lookups"]:
        source, inner, cells = lookup["source"], lookup["inner"], known[lookup["column"]]
        if source < len(shifts) and not known[source]:
            classes = np.unique(lookup["labels"], return_inverse=True)[1]
            shifts[source] += noise(sum_by(classes, fitted.shares[source]), cells)[classes]
        if 0 <= inner < len(shifts):
            shifts[inner] += noise(fitted.shares[inner], cells)
    return np.concatenate(shifts)
