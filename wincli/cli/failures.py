"""From an error to a message and an exit status."""

import errno
import sys
from collections.abc import Sequence

import typer

from wincli.errors import WincliError
from wincli.wording import without_secrets

_REMEDIES = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EDQUOT: "Free some space, or write to another disk.",
    errno.EFBIG: "Write to a disk that takes larger files, or raise `ulimit -f`.",
    errno.EACCES: "Check the permissions.",
}


def explained(error: Exception, names: Sequence[str] = ()) -> tuple[str, int]:
    """`names` has the command, if it is known."""
    if isinstance(error, typer.TyperException):
        problem = f"{without_secrets(error.format_message()).rstrip('.')}.".replace("?.", "?")
        return f"{problem} See `{' '.join(['wincli', *names])} --help`.", error.exit_code
    if isinstance(error, WincliError):
        return str(error), error.exit_status
    if isinstance(error, OSError):
        place = f": {error.filename}" if isinstance(error.filename, str) else ""
        return f"{error.strerror or error}{place}. {_REMEDIES.get(error.errno or 0, '')}".strip(), 1
    if isinstance(error, MemoryError):
        return "The system ran out of memory. Lower --memory or --jobs.", 1
    if sys.flags.dev_mode:
        raise error
    return f"Unexpected {type(error).__name__}: {error}. This is a bug; PYTHONDEVMODE=1 shows where.", 1
