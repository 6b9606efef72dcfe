"""The threads that a call gets."""

import functools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from .checks import whole_number
from .devices import cpu_backend

MOST_THREADS = 1024
# Below this many rows, starting threads costs more than they save.
FEWEST_ROWS_FOR_THREADS = 20_000


@functools.cache
def _cpu_quota() -> float:
    """A container's share of cores. OpenMP threads beyond it spin against each other."""
    try:
        allowed, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(allowed) / int(period))
    except (OSError, ValueError):
        return math.inf


def thread_count(requested: int | None) -> int:
    if requested is None:
        return int(min(cpu_backend.threads(0), _cpu_quota()))
    return cpu_backend.threads(whole_number(requested, "threads", 1, MOST_THREADS))


@functools.cache
def _thread_pools(with_scipy: bool) -> Any:
    """They are found anew once SciPy has brought a BLAS of its own."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped, unused-ignore]

    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[object]:
    """Threads could change BLAS's rounding, and waking them for tiny solves can cost tenfold."""
    return _thread_pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")


def map_lazily[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """The result for each item, in order. Arrow and the core release the GIL."""
    if threads == 1:
        yield from map(work, items)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, items)


def map_columns[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], rows: int, threads: int
) -> list[Result]:
    """`map_lazily`, with threads only for as many rows as pay for them."""
    return list(map_lazily(work, items, threads if rows >= FEWEST_ROWS_FOR_THREADS else 1))
