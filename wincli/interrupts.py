"""Ctrl-C and the signals like it, which reach the program as KeyboardInterrupt."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# What SIGBUS means here.
LOST_PAGE = "An input was cut short while it was being read, or its disk failed. Check it, and run again."
# Cleaning up that is done once more after an interrupt, which may have landed in the first attempt.
last_chores: list[Callable[[], object]] = []


def interrupt_behind(error: BaseException | None) -> KeyboardInterrupt | None:
    """An interrupt can land anywhere in a library, and come out as an error of another kind."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Signals wait until the block ends. A mask won't do: Zarr's threads would take them."""
    received: list[int] = []
    handlers = [signal.signal(name, lambda number, _: received.append(number)) for name in STOP_SIGNALS]
    try:
        yield
    finally:
        for name, handler in zip(STOP_SIGNALS, handlers, strict=True):
            signal.signal(name, handler)
        for number in received:
            signal.raise_signal(number)
