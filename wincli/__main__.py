"""The `wincli` process: everything that is about being a process rather than about a command."""

import ctypes
import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from types import FrameType

from wincli.interrupts import LOST_PAGE, STOP_SIGNALS, interrupt_behind, last_chores
from wincli.notices import silence_libraries

# Several threads may meet a lost page at once.
_leaving = threading.Lock()


def _ignore_signals() -> None:
    for name in STOP_SIGNALS:
        signal.signal(name, lambda *_: None)


def _stop(number: int, frame: FrameType | None) -> None:
    """Unwind, so that temporary files are removed; a second signal must not cut that short."""
    _ignore_signals()
    raise KeyboardInterrupt(number)


def _raise_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """An interrupt that lands in a finalizer or a weak reference's callback would be lost."""
    if isinstance(interrupt := unraisable.exc_value, KeyboardInterrupt):
        signal.signal(signal.SIGALRM, lambda _, frame: _stop(interrupt.args[0], frame))
        signal.setitimer(signal.ITIMER_REAL, 0.001)


def _do_last_chores() -> None:
    for chore in last_chores:
        with suppress(OSError):
            chore()


def _lost_page(number: int) -> None:
    """A mapped input no longer has the page being read. Python's own handlers would return to that read."""
    with _leaving:
        os.write(2, f"error: {LOST_PAGE}\n".encode())
        _do_last_chores()
        os._exit(1)


_ON_LOST_PAGE = ctypes.CFUNCTYPE(None, ctypes.c_int)(_lost_page)


def main() -> None:
    status = 130
    sys.unraisablehook = _raise_again
    try:
        for name in STOP_SIGNALS:
            if name == signal.SIGINT or signal.getsignal(name) != signal.SIG_IGN:  # as under nohup
                signal.signal(name, _stop)
        ctypes.CDLL(None).signal(signal.SIGBUS, _ON_LOST_PAGE)
        silence_libraries()
        # Nothing here calls BLAS, and starting its threads takes longer than a small run.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.set_threshold(1_000_000)  # imports make many objects and no garbage
        from wincli.cli.app import run

        status = run(sys.argv[1:])
        _ignore_signals()
    except BaseException as error:
        if not (interrupt := interrupt_behind(error)):
            raise
        status = 128 + (interrupt.args[0] if interrupt.args else signal.SIGINT)
        _do_last_chores()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    # Every output is closed by now. Tearing down NumPy takes time, and HDF5 can crash after a failed write.
    os._exit(status)


if __name__ == "__main__":
    main()
