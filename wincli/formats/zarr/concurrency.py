"""How many chunks Zarr has in flight within one read or write. Its only setting for that is global."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import zarr

_SETTING = "async.concurrency"
_lock = Lock()
# What each block that is running found. The first is the calling program's.
_found: list[int] = []


@contextmanager
def chunks_in_flight(count: int = 2) -> Iterator[None]:
    """Each is memory, and the workers already fill the cores."""
    with _lock:
        _found.append(zarr.config.get(_SETTING))
        zarr.config.set({_SETTING: count})
    try:
        yield
    finally:
        with _lock:
            zarr.config.set({_SETTING: _found.pop()})
