"""Temporary space, replacing a file in one step, and taking turns at a container."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

from wincli import notices
from wincli.arrays import DType
from wincli.errors import WincliError
from wincli.geometry.boxes import Shape
from wincli.parsing import size_text
from wincli.storage.raw import RawArray

TEMPORARY_PREFIX = ".wincli-"
# The paths that this process has locked.
_held: set[str] = set()


@contextmanager
def _temporary_folder(parent: str) -> Iterator[str]:
    # Trouble in removing it must not hide the error that ended the run.
    folder = tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=parent, ignore_cleanup_errors=True)
    try:
        with folder as path:
            yield path
    finally:
        folder.cleanup()  # again, in case Ctrl-C came during the first; later signals are ignored


class Workspace(ExitStack):
    """Spools, in a folder that is made when first needed and removed on exit."""

    def __init__(self, parent: str | None = None) -> None:
        super().__init__()
        self.parent = parent or tempfile.gettempdir()
        self.spools: list[RawArray] = []

    @cached_property
    def _folder(self) -> str:
        return self.enter_context(_temporary_folder(self.parent))

    def new_folder(self) -> str:
        return tempfile.mkdtemp(dir=self._folder)

    def new_spool(self, shape: Shape, dtype: DType, fortran: bool) -> RawArray:
        self.spools.append(
            RawArray(os.path.join(self._folder, str(len(self.spools))), 0, shape, dtype, fortran)
        )
        return self.spools[-1]

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self.parent).free

    def check_room(self, for_output: int = 0, for_inputs: int = 0, only_warn: bool = False) -> None:
        """Refuse if these bytes don't fit the disk, along with the spools that are yet to be written."""
        spools = for_inputs + sum(one.layout.nbytes for one in self.spools if not os.path.exists(one.path))
        if for_output + spools <= (free := self.free_bytes):
            return
        parts = {"the output": for_output, "temporary files": spools}
        needs = " and ".join(f"{size_text(size)} for {what}" for what, size in parts.items() if size)
        message = (
            f"This needs {needs}, but the disk of {self.parent} has only {size_text(free)} free. "
            "Free some space, or put the output (or TMPDIR, for a pipe) on a larger disk."
        )
        if not only_warn:
            raise WincliError(message)
        notices.warn(message)


@contextmanager
def draft_of(path: str) -> Iterator[str]:
    """A path on the same file system, which is removed on exit."""
    with _temporary_folder(os.path.dirname(path)) as folder:
        yield os.path.join(folder, "draft")


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """A path to write, which takes the place of `path` in one step if all goes well."""
    with draft_of(path) as draft:
        yield draft
        if os.path.exists(path):
            # Only here is a sync worth its time: a power cut could otherwise lose both old and new.
            with open(draft, "rb") as file:
                os.fsync(file.fileno())
            old = os.stat(path)
            with suppress(PermissionError):
                os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            shutil.copymode(path, draft)
        os.replace(draft, path)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for other runs that write `path`. The lock is a file beside it, as HDF5 locks the file itself."""
    if path in _held:
        yield
        return
    folder, name = os.path.split(path)
    lock_path = os.path.join(folder, f"{TEMPORARY_PREFIX}{name[:56]}.lock")
    while True:
        with open(lock_path, "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # The run before removes the file as it leaves, and a lock on a removed file excludes nobody.
            if os.fstat(lock.fileno()).st_nlink:
                try:
                    _held.add(path)
                    yield
                finally:
                    _held.discard(path)
                    os.unlink(lock_path)
                return
