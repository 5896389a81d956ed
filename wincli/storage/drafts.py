"""Replacing the outputs of a run in one step, and taking turns at a container."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from wincli.interrupts import uninterrupted
from wincli.storage.files import TEMPORARY_PREFIX, temporary_folder

# The paths that this process has locked.
_held: set[str] = set()


class Drafts(ExitStack):
    """None takes the place of its output until all are whole, so a result never lies beside older ids."""

    def __init__(self, containers: Iterable[str]) -> None:
        super().__init__()
        self.containers = sorted(containers)
        # The draft of each output that is one file.
        self.files: dict[str, str] = {}
        # What may still refuse at the last moment, and what puts a draft in place that is no file.
        self.checks: list[Callable[[], object]] = []
        self.moves: list[Callable[[], object]] = []
        self.are_published = False

    def take_turn(self) -> None:
        """At all the containers, and in one order, so that no two runs can wait for each other."""
        for path in self.containers:
            self.enter_context(locked(path))

    def beside(self, path: str) -> str:
        """A path on the same file system, which is removed on exit."""
        return os.path.join(self.enter_context(temporary_folder(os.path.dirname(path))), "draft")

    def of_file(self, path: str) -> str:
        self.files[path] = self.beside(path)
        return self.files[path]

    def publish(self) -> None:
        for path, draft in self.files.items():
            if os.path.exists(path):
                _prepare_to_replace(draft, path)
        for check in self.checks:
            check()
        with uninterrupted():
            for move in self.moves:
                move()
            for path, draft in self.files.items():
                os.replace(draft, path)
            self.are_published = True


def _prepare_to_replace(draft: str, path: str) -> None:
    # Only here is a sync worth its time: a power cut could otherwise lose both old and new.
    with open(draft, "rb") as file:
        os.fsync(file.fileno())
    old = os.stat(path)
    with suppress(PermissionError):
        os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    shutil.copymode(path, draft)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for other runs that write `path`. The lock is a file beside it, as HDF5 locks the file itself."""
    if path in _held:
        yield
        return
    folder, name = os.path.split(path)
    lock_path = os.path.join(folder, f"{TEMPORARY_PREFIX}{name[:56]}.lock")
    try:
        while True:
            with open(lock_path, "ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                # The run before removes the file as it leaves, and a lock on a removed file excludes nobody.
                if os.fstat(lock.fileno()).st_nlink:
                    _held.add(path)
                    yield
                    return
    finally:
        with uninterrupted(), suppress(BlockingIOError, FileNotFoundError):
            _held.discard(path)
            with open(lock_path, "r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # else the run that has it removes it
                if os.fstat(lock.fileno()).st_nlink:
                    os.unlink(lock_path)
