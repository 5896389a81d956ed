"""Ctrl-C and the signals like it. One is recorded, and raised as KeyboardInterrupt where that is safe.

The record decides how the run ends, since a library may swallow the exception or turn it into another.
"""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# What SIGBUS means here.
LOST_PAGE = "An input was cut short while it was being read, or its disk failed. Check it, and run again."

received: int | None = None
_deferrals = 0
_cleanups: list[Callable[[], object]] = []


def listen() -> None:
    for name in STOP_SIGNALS:
        if name == signal.SIGINT or signal.getsignal(name) != signal.SIG_IGN:  # as under nohup
            signal.signal(name, _receive)


def _receive(number: int, frame: FrameType | None) -> None:
    global received
    received = received or number
    # While another exception unwinds the stack, its cleaning up must not be cut short.
    if not _deferrals and sys.exception() is None:
        checkpoint()


def checkpoint() -> None:
    if received:
        raise KeyboardInterrupt


@contextmanager
def deferred() -> Iterator[None]:
    """An interrupt waits until the block ends."""
    global _deferrals
    checkpoint()
    _deferrals += 1
    try:
        yield
    finally:
        _deferrals -= 1
    checkpoint()


def on_stop(cleanup: Callable[[], object]) -> None:
    """Have this done if the run is stopped, which may be in the middle of a first attempt at it."""
    _cleanups.append(cleanup)


def clean_up() -> None:
    global _deferrals
    _deferrals += 1
    for cleanup in _cleanups:
        with suppress(OSError):
            cleanup()
