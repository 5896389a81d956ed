"""What the scripts ask of wincli while a line is typed: the names in a file."""

import glob
import os
import re
from itertools import islice, pairwise

from wincli.formats.address import Address, parse_address
from wincli.formats.container import Entry, main_arrays
from wincli.formats.opening import catalogue
from wincli.formats.registry import format_of
from wincli.model.times import counts_since_a_date
from wincli.specs.segment import DATE_FIELDS
from wincli.staging.workspace import Workspace

_NAMING_ANOTHER_FILE = (
    "-o",
    "--output",
    "--ids",
    "--ids-output",
    "--mask",
    "--weights",
    "--kernel",
    "--footprint",
)
# Text is read whole to list its columns.
_MOST_TEXT_BYTES = 2**22


def _entries(address: Address) -> list[Entry]:
    # Opening a pipe would block, or eat its data.
    if not (os.path.isfile(address.path) or os.path.isdir(address.path)):
        return []
    if (
        (found := format_of(address.path))
        and found.holds_tables
        and os.path.getsize(address.path) > _MOST_TEXT_BYTES
    ):
        return []
    with Workspace() as workspace:
        return [entry for entry in catalogue(address.path, workspace)[1] if not entry.problem]


def addresses(typed: str) -> list[str]:
    """Return the addresses that complete FILE:NAME, with the file, colons and slash as they were typed."""
    address = parse_address(typed)
    names = [entry.name for entry in _entries(address) if entry.name and entry.name.isprintable()]
    begun = address.name or ""
    if begun:
        names = ["/" * begun.startswith("/") + name.lstrip("/") for name in names]
    file = typed.removesuffix(begun)
    return [file + name for name in names if name.startswith(begun) and file.endswith(":")]


def names_in(question: str) -> list[str]:
    """Return the names that need no quotes. The request has a kind of name, and the words typed so far."""
    kind, *words = question.split("\n")
    inputs = (
        word for before, word in pairwise(words) if word[:1] != "-" and before not in _NAMING_ANOTHER_FILE
    )
    paths = (path for word in inputs for path in islice(glob.iglob(parse_address(word).path), 1))
    entries = next(filter(None, (_entries(Address(path)) for path in paths)), [])
    dims = [dim for entry in main_arrays(entries) for dim in entry.dims if dim]
    dated = (
        one for one in entries if counts_since_a_date(one.attributes) or (one.dtype and one.dtype.kind == "M")
    )
    names = {
        "dimensions": dims,
        "selections": [f"{dim}=" for dim in dims],
        "variables": [entry.path[1:] for entry in main_arrays(entries)],
        "keys": [entry.base_name for entry in entries]
        + [f"{one.base_name}.{field}" for one in dated for field in DATE_FIELDS],
    }[kind]
    return [name for name in dict.fromkeys(names) if re.fullmatch(r"[\w./=-]+", name)]
