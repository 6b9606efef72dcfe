"""CPU time of calls and of the processes that they start, for `scaling.py`."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable

type Call = Callable[[], object]


def seconds(call: Call, repeats: int = 1, calls: int = 1) -> float:
    """The least CPU time of a call, with that of its child processes."""

    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def once() -> float:
        start = clock()
        for _ in range(calls):
            call()
        return (clock() - start) / calls

    return min(once() for _ in range(repeats))


def process(*arguments: object) -> Call:
    def run() -> None:
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)

    return run


def python(*arguments: object) -> Call:
    return process(sys.executable, *arguments)


def command(*arguments: object) -> Call:
    return python("-m", "mdcrbm", *arguments, "--threads", 1)
