"""Putting the outputs of a run in place together, and taking turns at a container."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import BinaryIO

from wincli.interrupts import last_chores, uninterrupted
from wincli.storage.files import TEMPORARY_PREFIX, temporary_folder


class Drafts(ExitStack):
    """None takes the place of its output until all are whole, so a result never lies beside older ids."""

    def __init__(self, containers: Iterable[str]) -> None:
        super().__init__()
        self.containers = list(containers)
        self.locks: dict[str, BinaryIO] = {}
        # The draft of each output that is one file.
        self.files: dict[str, str] = {}
        # What may still refuse at the last moment, and what puts a draft in place that is no file.
        self.checks: list[Callable[[], object]] = []
        self.moves: list[Callable[[], object]] = []

    def take_turn(self, *also: str) -> None:
        """Wait for other runs, at every container at once and in one order, so that none wait in a circle."""
        for lock_path in sorted({*map(_lock_path, (*self.containers, *also))} - set(self.locks)):
            last_chores.append(self.callback(partial(self._unlock, lock_path)))
            while True:
                self.locks[lock_path] = lock = open(lock_path, "ab")  # noqa: SIM115
                fcntl.flock(lock, fcntl.LOCK_EX)
                # The run before removes the file as it leaves, and a lock on a removed file excludes nobody.
                if os.fstat(lock.fileno()).st_nlink:
                    break
                lock.close()

    def _unlock(self, lock_path: str) -> None:
        if lock_path in self.locks:
            self.locks[lock_path].close()
        with suppress(BlockingIOError, FileNotFoundError), open(lock_path, "r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # else the run that has it removes it
            if os.fstat(lock.fileno()).st_nlink:
                os.unlink(lock_path)

    def beside(self, path: str) -> str:
        """A path on the same file system, which is removed on exit."""
        # Not inside a Zarr array, which may be about to be replaced.
        path = next((store for store in self.containers if path.startswith(f"{store}/")), path)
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


def _prepare_to_replace(draft: str, path: str) -> None:
    # Only here is a sync worth its time: a power cut could otherwise lose both old and new.
    with open(draft, "rb") as file:
        os.fsync(file.fileno())
    old = os.stat(path)
    with suppress(PermissionError):
        os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    shutil.copymode(path, draft)


def _lock_path(path: str) -> str:
    """A file beside the container, as HDF5 locks the file itself."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f"{TEMPORARY_PREFIX}{name[:56]}.lock")
