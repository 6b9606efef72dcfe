"""The workers of a Dask cluster.

Every task is a pure function of its arguments, and nothing is scattered. So when a worker dies,
Dask computes again exactly what it held.
"""

import collections
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._base.errors import InputError
from .parts import InMemory, Job, is_lazy
from .workers import Dealt, Records, Shards, Workers

PATIENCE = 60  # seconds to wait for a first worker
SHARDS_PER_BUNDLE = 32

type Bundle = dict[int, Records]  # shards that travel together, which keeps the tasks few


def connect(client: Any) -> Workers:
    """To a client, to the address of a scheduler, or for None to the current client if any."""
    try:
        import distributed
    except ImportError:
        if client is None:
            return Workers()
        raise InputError("A cluster needs Dask. Install it with the extra mdcrbm[dask].") from None
    if client is None:
        try:
            return Cluster(distributed.get_client())
        except ValueError:
            return Workers()
    if isinstance(client, distributed.Client):
        return Cluster(client)
    if not isinstance(client, str):
        raise InputError(
            f"client must be a Dask client or a scheduler's address, not {type(client).__name__}."
        )
    try:
        cluster = Cluster(distributed.Client(client, set_as_default=False))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {client}: {error}") from None
    cluster.held.callback(cluster.client.close)
    return cluster


class Cluster(Workers):
    remote = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client

    @functools.cached_property
    def slots(self) -> list[str]:
        """A worker's address, once for each of its threads."""
        try:
            self.client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise InputError("The Dask scheduler has no workers. Start some.") from None
        return [
            at for at, threads in sorted(self.client.nthreads().items()) for _ in range(threads)
        ]

    @property
    def lanes(self) -> int:
        return len(self.slots)

    def submit(self, function: Callable[..., object], *futures: Any, **options: Any) -> Any:
        return self.client.submit(_Task(function), *futures, pure=False, **options)

    def in_order(self, futures: Iterable[Any]) -> Iterator[Any]:
        """Submits only as far ahead as keeps the workers busy, which bounds their memory."""
        ahead, waiting = 3 * self.lanes, collections.deque[Any]()
        try:
            for future in futures:
                waiting.append(future)
                if len(waiting) > ahead:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            if waiting and self.client.status == "running":
                self.client.cancel(list(waiting))

    def persist(self, lazy: list[Any]) -> list[Any]:
        return self.client.persist(lazy)

    def call[Result](self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        return self.in_order(map(self.submit, calls))

    def finish[Result](
        self, jobs: Iterable[tuple[Job, Callable[[Job], Result]]]
    ) -> Iterator[Result]:
        return self.in_order(self._start(job, function) for job, function in jobs)

    def run(self, jobs: Iterable[Job]) -> Iterator[Any]:
        for results in self.finish((job, _run_whole) for job in jobs):
            yield from results

    def deal(
        self, jobs: Sequence[Job], receive: Callable[[Any], None], shards: int, threads: int = 1
    ) -> Shards:
        # As a multiple of the lanes, so that neighbouring shards lie on different workers.
        count = min(self.lanes * math.ceil(shards / self.lanes / SHARDS_PER_BUNDLE), shards)
        pieces: list[list[Any]] = [[] for _ in range(count)]

        def start(job: Job) -> Any:
            whole = self._start(job, functools.partial(_deal_whole, count))
            for number, bundle in enumerate(pieces):
                bundle.append(self.submit(operator.itemgetter(number), whole))
            return self.submit(operator.itemgetter(count), whole)

        for results in self.in_order(map(start, jobs)):
            for result in results:
                receive(result)
        homes = [{"workers": [at], "allow_other_workers": True} for at in self.slots]
        bundles = [
            self.submit(_join, *bundle, **homes[number % len(homes)])
            for number, bundle in enumerate(pieces)
        ]
        self.held.callback(bundles.clear)
        return Bundles(self, bundles)

    def _start(self, job: Job, function: Callable[[Job], object]) -> Any:
        if not is_lazy(job):
            return self.submit(functools.partial(function, job))
        bare = job._replace(part=None)  # type: ignore[arg-type]
        return self.submit(
            functools.partial(_on_part, function, bare), self.client.compute(job.part)
        )


class Bundles:
    remote = True

    def __init__(self, cluster: Cluster, futures: list[Any]) -> None:
        self.cluster, self.futures = cluster, futures

    def visit[Result](
        self, calls: Iterable[tuple[int, Callable[[Records], Result]]]
    ) -> Iterator[Result]:
        return self.cluster.in_order(
            self.cluster.submit(
                functools.partial(_on_shard, function, shard),
                self.futures[shard % len(self.futures)],
            )
            for shard, function in calls
        )


class _Task:
    """Keeps Dask from searching through a function's arguments, or naming the task after them."""

    __name__ = "mdcrbm"

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    def __call__(self, *arguments: object) -> object:
        return self.function(*arguments)


def _on_part(function: Callable[[Job], object], job: Job, part: InMemory) -> object:
    return function(job._replace(part=part))


def _on_shard(function: Callable[[Records], object], shard: int, bundle: Bundle) -> object:
    return function(bundle[shard])


def _run_whole(job: Job) -> list[object]:
    return list(job.run())


def _deal_whole(count: int, job: Job) -> list[object]:
    """The part's share of each of `count` bundles, and last the other results."""
    results, batches = zip(*job.run(), strict=True)
    shards = _join(*map(_by_shard, batches))
    bundles = [
        {at: shards[at] for at in range(first, len(shards), count)} for first in range(count)
    ]
    return [*bundles, results]


def _by_shard(dealt: Dealt) -> Bundle:
    return dict(enumerate(np.split(dealt.records, dealt.starts[1:])[:-1]))


def _join(*pieces: Bundle) -> Bundle:
    return {shard: np.concatenate([piece[shard] for piece in pieces]) for shard in pieces[0]}
