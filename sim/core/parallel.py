"""Threads over kernels that release the GIL. Results keep their order, so totals never vary."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from sim.core.errors import check_range

Item = TypeVar("Item")
Output = TypeVar("Output")
Progress = Callable[[int, int], None]
"""Called with the work done and the work in all."""

MAX_THREADS = 1024


def no_progress(done: int, total: int) -> None:
    """The default `Progress`."""


def thread_count(threads: int | None) -> int:
    """`threads`, checked, or one for each usable core."""
    if threads is not None:
        return check_range("threads", threads, 1, MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Output], items: Iterable[Item], threads: int | None
) -> Iterator[Output]:
    """Like `map`. Only a few items run ahead, which bounds memory. Ctrl-C waits for none."""
    count = thread_count(threads)
    if count == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Output]] = deque()
    pool = ThreadPoolExecutor(count)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)


def spans(n: int, size: int) -> Iterator[tuple[int, int]]:
    """Cut `range(n)` into (start, length) pieces."""
    return ((start, min(size, n - start)) for start in range(0, n, size))
