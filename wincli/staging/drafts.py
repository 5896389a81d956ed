"""Putting the outputs of a run in place together, or not at all."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress

from wincli import interrupts
from wincli.staging.locks import Lock, lock_path
from wincli.staging.workspace import temporary_folder


class Drafts(ExitStack):
    """None takes the place of its output until all are whole, so a result never lies beside older ids."""

    def __init__(self, containers: Iterable[str]) -> None:
        super().__init__()
        self.containers = list(containers)
        self.locks: set[str] = set()
        # The draft of each file that is written anew.
        self.files: dict[str, str] = {}
        # What may still refuse at the last moment.
        self.checks: list[Callable[[], object]] = []
        # From where to where, for folders: the old step aside, and the new take their place.
        self.renames: list[tuple[str, str]] = []

    def take_turn(self, *also: str) -> None:
        """Wait for other runs, at every container at once and in one order, so that none wait in a circle."""
        for path in sorted({*map(lock_path, (*self.containers, *also))} - self.locks):
            self.locks.add(path)
            lock = Lock(path)
            interrupts.on_stop(self.callback(lock.release))
            lock.acquire()

    def beside(self, path: str) -> str:
        """A path on the same file system, which is removed on exit."""
        # Not inside a Zarr array, which may be about to be replaced.
        path = next((store for store in self.containers if path.startswith(f"{store}/")), path)
        return os.path.join(self.enter_context(temporary_folder(os.path.dirname(path))), "draft")

    def of_file(self, path: str) -> str:
        self.files[path] = self.beside(path)
        return self.files[path]

    def publish(self) -> None:
        """Only renames are left for the end, and if one fails those before it are taken back."""
        for path, draft in self.files.items():
            if os.path.exists(path):
                _prepare_to_replace(draft, path)
        for check in self.checks:
            check()
        with interrupts.deferred(), ExitStack() as undo:
            for source, target in self.renames:
                os.rename(source, target)
                undo.callback(os.rename, target, source)
            for path, draft in self.files.items():
                is_new = not os.path.exists(path)
                os.replace(draft, path)
                if is_new:
                    undo.callback(os.unlink, path)
                elif os.path.exists(f"{draft}.old"):
                    undo.callback(os.replace, f"{draft}.old", path)
            undo.pop_all()


def _prepare_to_replace(draft: str, path: str) -> None:
    # Only here is a sync worth its time: a power cut could otherwise lose both old and new.
    with open(draft, "rb") as file:
        os.fsync(file.fileno())
    old = os.stat(path)
    with suppress(PermissionError):
        os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    shutil.copymode(path, draft)
    with suppress(OSError):  # not every file system has hard links
        os.link(path, f"{draft}.old")
