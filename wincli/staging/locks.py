"""Taking turns at a container, through a file beside it: HDF5 locks the container itself."""

import errno
import fcntl
import os
from contextlib import suppress

from wincli import notices
from wincli.staging.workspace import TEMPORARY_PREFIX

# The file system has no locks, or the lock file is another user's and closed to us.
_UNAVAILABLE = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL, errno.EACCES, errno.EBADF)


def lock_path(container: str) -> str:
    folder, name = os.path.split(container)
    return os.path.join(folder, f"{TEMPORARY_PREFIX}{name[:56]}.lock")


class Lock:
    def __init__(self, path: str) -> None:
        self.path = path
        self.descriptor: int | None = None

    def acquire(self) -> None:
        try:
            # The run before removes the file as it leaves, and a lock on a removed file excludes nobody.
            while not self._lock(0):
                pass
        except OSError as error:
            if error.errno not in _UNAVAILABLE:
                raise
            notices.note(f"No lock can be taken in {os.path.dirname(self.path)}, so runs there don't queue.")

    def release(self) -> None:
        """May be called again, and after an interrupt at any point."""
        with suppress(OSError):
            try:
                is_ours = os.path.exists(self.path) and self._lock(fcntl.LOCK_NB)
            except OSError as error:
                is_ours = error.errno in _UNAVAILABLE  # else the run that has it removes it
            if is_ours:
                os.unlink(self.path)
        self._close()

    def _lock(self, flags: int) -> bool:
        self._close()
        try:
            self.descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:
            self.descriptor = os.open(self.path, os.O_RDONLY)
        with suppress(OSError):
            os.fchmod(self.descriptor, 0o666)  # for the other users of a shared folder
        fcntl.flock(self.descriptor, fcntl.LOCK_EX | flags)
        return os.fstat(self.descriptor).st_nlink > 0

    def _close(self) -> None:
        descriptor, self.descriptor = self.descriptor, None
        if descriptor is not None:
            os.close(descriptor)
