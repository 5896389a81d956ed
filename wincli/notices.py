"""Remarks that any layer, in any process, can make to the user without knowing how they are shown."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar


class Notices:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.tallies: Counter[str] = Counter()

    @property
    def warnings(self) -> list[str]:
        return [text.replace("{count}", f"{count:,}") for text, count in self.tallies.items()]


_current: ContextVar[Notices] = ContextVar("notices")


@contextmanager
def collect() -> Iterator[Notices]:
    token = _current.set(Notices())
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def muted() -> AbstractContextManager[object]:
    """For work whose remarks have been made already, or are of no concern."""
    return collect()


def note(text: str) -> None:
    """State a fact about the run; --quiet hides it."""
    notes = _current.get(Notices()).notes
    if text not in notes:
        notes.append(text)


def warn(text: str, count: int = 1) -> None:
    """Warn once however many tiles say it; `{count}` in the text becomes the total of their counts."""
    if count:
        _current.get(Notices()).tallies[text] += count


def repeat(said: Notices) -> None:
    for text in said.notes:
        note(text)
    for text, count in said.tallies.items():
        warn(text, count)


def silence_libraries() -> None:
    """Python's warnings are for programmers. A filter won't do, since libraries put their own before it."""
    if not sys.flags.dev_mode:
        warnings.showwarning = lambda *_, **__: None
        sys.unraisablehook = lambda _: None
