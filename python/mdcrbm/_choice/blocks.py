"""Work on rows in blocks of a fixed size, so that threads change no sum."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._base.threads import map_lazily

MOST_ROWS = 2**13
NUMBERS_AT_ONCE = 2**20


class Blocks(NamedTuple):
    rows: int
    threads: int

    def map[Result](self, work: Callable[[slice], Result], width: int = 1) -> Iterator[Result]:
        """`width` is how many numbers the work holds for a row. No rows still make one block."""
        size = int(np.clip(NUMBERS_AT_ONCE // max(width, 1), 1, MOST_ROWS))
        firsts = range(0, max(self.rows, 1), size)
        blocks = [slice(first, min(first + size, self.rows)) for first in firsts]
        return map_lazily(work, blocks, self.threads if len(blocks) > 2 else 1)

    def sum(self, work: Callable[[slice], np.ndarray], width: int = 1) -> np.ndarray:
        results = self.map(work, width)
        return sum(results, next(results))

    def stack(self, work: Callable[[slice], np.ndarray], width: int = 1) -> np.ndarray:
        results = self.map(work, width)
        first = next(results)
        stacked = np.empty((self.rows, *first.shape[1:]), first.dtype)
        stacked[: (end := len(first))] = first
        for result in results:
            stacked[end : (end := end + len(result))] = result
        return stacked
