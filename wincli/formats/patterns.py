"""Patterns such as day_*.nc, in a file's name or an array's."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from wincli.errors import WincliError
from wincli.formats.address import Address, colon_splits, is_stream, is_url, parse_address, rooted
from wincli.formats.opening import open_container
from wincli.staging.workspace import Workspace


def natural_key(text: str) -> list[int | str]:
    """So that frame2 comes before frame10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", text))]


def _expanded(text: str, workspace: Workspace, anonymous: bool) -> list[Address]:
    """The addresses that it stands for, in natural order. A name that exists is never a pattern."""
    address = parse_address(text)
    if is_url(address.path) or os.path.lexists(address.path) or not glob.has_magic(address.path):
        return _arrays(address, workspace, anonymous)
    for pattern, name in (address, *colon_splits(os.path.expanduser(text))):
        if paths := sorted(glob.glob(pattern, recursive=True), key=natural_key):
            return [one for path in paths for one in _arrays(Address(path, name), workspace, anonymous)]
    raise WincliError(f"No file matches {address.path}. Check the folder and the pattern.")


def _arrays(address: Address, workspace: Workspace, anonymous: bool) -> list[Address]:
    if not (address.name and glob.has_magic(address.name)) or is_stream(address.path):
        return [address]
    container, pattern = open_container(address.path, workspace, anonymous), rooted(address.name)
    if container.find(address.name):
        return [address]
    fixed = posixpath.dirname(re.split(r"[*?\[]", pattern)[0])
    names = [
        entry.path
        for entry in container.entries_around(f"{fixed}/_")
        if fnmatchcase(entry.path, pattern) and entry.path.count("/") == pattern.count("/")
    ]
    if not names:
        raise WincliError(f"No array matches {address}. `wincli info` lists those of the file.")
    return [address._replace(name=name) for name in sorted(names, key=natural_key)]


def all_addresses(given: Iterable[Any], workspace: Workspace, anonymous: bool) -> list[Address]:
    return [
        address
        for one in given
        for address in (
            [one] if isinstance(one, Address) else _expanded(os.fspath(one), workspace, anonymous)
        )
    ]
