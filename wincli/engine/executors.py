"""Where tiles run. Every executor gives results in the order of the tiles, with few in flight."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any, Protocol

Task = Callable[[Any], Any]
Results = Generator[Any, None, None]
# For each job, how far tiles may be handed out beyond the one whose result is due.
TILES_AHEAD = 3


class Executor(Protocol):
    def __call__(self, task: Task, tiles: Iterable[Any], jobs: int) -> Results: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_this_process(task: Task, tiles: Iterable[Any], jobs: int) -> Results:
    yield from map(task, tiles)


def in_order(
    submit: Callable[[Any], Any], result: Callable[[Any], Any], tiles: Iterable[Any], ahead: int
) -> Results:
    """The results of futures, submitting each tile only as there is room for it."""
    pending: deque[Any] = deque()
    try:
        for tile in tiles:
            pending.append(submit(tile))
            if len(pending) >= ahead:
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


def in_threads(task: Task, tiles: Iterable[Any], jobs: int) -> Results:
    """For arrays in memory, which processes would have to copy."""
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(jobs) as pool:
        yield from in_order(lambda tile: pool.submit(task, tile), Future.result, tiles, 2 * jobs)
