"""FILE or FILE:NAME, where both parts may hold colons."""

import os
import re

from wincli.formats.registry import BY_SUFFIX, Format
from wincli.records import NamedTuple
from wincli.wording import without_secrets

STREAM = "-"
STANDARD_OUTPUT = (STREAM, "/dev/stdout")


class Address(NamedTuple):
    path: str
    name: str | None = None

    def __str__(self) -> str:
        path = without_secrets(self.path)
        return path if self.name is None else f"{path}:{self.name}"

    @property
    def format(self) -> Format | None:
        return BY_SUFFIX.get(os.path.splitext(self.path.rstrip("/"))[1].lower())


def is_address(given: object) -> bool:
    """Return whether an input is an address or a pattern, rather than one of Python's arrays."""
    return isinstance(given, str | os.PathLike | Address)


def rooted(name: str | None) -> str:
    """A name in a container as a path from its root, whichever slashes it was typed with."""
    return f"/{(name or '').strip('/')}"


def parse_address(text: str, for_output: bool = False) -> Address:
    if is_url(text):
        return _parse_url(text)
    text = os.path.expanduser(text)
    # A member of a Zarr store is a folder, and the shell completes it as one.
    member = re.fullmatch(r"(.*\.zarr)(/[^:.]*[^:./])/?", text)
    if member and os.path.isdir(member[1]):
        return Address(member[1], member[2])
    if os.path.lexists(text):
        return Address(text)
    splits = colon_splits(text)
    containers = [split for split in splits if split.format and split.format.holds_several]
    existing = [split for split in (containers if for_output else splits) if os.path.lexists(split.path)]
    if existing:
        return existing[-1]
    if containers:
        return containers[0]
    named = [split for split in splits if split.format]
    return named[0] if named and not Address(text).format else Address(text)


def _parse_url(text: str) -> Address:
    """The array's name may stand before a query or, after a colon, behind it. The path keeps the query."""
    url, _, query = text.partition("?")
    if named := re.fullmatch(r"(.*?):+([/A-Za-z_][^=&:]*)", query):
        url, query = f"{url}:{named[2]}", named[1]
    parts = re.fullmatch(r"(.*?://[^/]*/.*?\.zarr)[/:]+(.*)|(.*?://[^/]*/[^:]*):+(.*)", url)
    store, name = (parts[1] or parts[3], parts[2] or parts[4]) if parts else (url, "")
    return Address(store.rstrip("/") + (f"?{query}" if query else ""), rooted(name) if name else None)


def colon_splits(text: str) -> list[Address]:
    """Return each way to cut an address into a file and a name."""
    return [Address(text[: colon.start()], text[colon.end() :] or None) for colon in re.finditer("::?", text)]


def is_stream(path: str) -> bool:
    """Standard input or output, a pipe or a device: written to, never replaced."""
    if path in STANDARD_OUTPUT or path.startswith("/dev/fd/"):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def is_url(path: str) -> bool:
    return bool(re.match(r"[A-Za-z][A-Za-z\d+]+://", path)) and not os.path.lexists(path.partition(":")[0])


# The parts of a file's real path, followed by those of a name in it.
Place = tuple[str, ...]


def place_of(address: Address) -> Place:
    path = address.path if is_url(address.path) else os.path.realpath(address.path)
    return tuple(filter(None, f"{path}{rooted(address.name)}".split("/")))


def stem_of(address: Address) -> str:
    """Return the name of a file without its folder and its suffix."""
    name = os.path.basename(without_secrets(address.path).rstrip("/"))
    return os.path.splitext(name)[0].removesuffix(".ome")
