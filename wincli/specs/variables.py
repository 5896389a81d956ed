"""Which variables of a file a command takes."""

import re
from typing import Literal, NamedTuple

from wincli.errors import UsageError


class VariablesSpec(NamedTuple):
    # From --vars.
    names: tuple[str, ...] = ()
    # Whether the output can hold several.
    may_be_several: bool = False
    # How much to take of a file that declares one array to be its main one: that, its group, or all.
    extent: Literal["main", "group", "all"] = "main"
    # From --by: an array that is taken along as a coordinate.
    key: str | None = None
    # Whether NeXus's bin edges stay as they are, rather than become centres and bounds.
    keeps_edges: bool = False


ONE_VARIABLE = VariablesSpec()


def parse_variable_names(text: str | None) -> tuple[str, ...]:
    """A name may hold spaces, so only commas and lines part them."""
    if text is None:
        return ()
    names = [name.strip("\ufeff \t\r'\"") for name in re.split(r"[,\n]", text.strip("[]() "))]
    if not any(names):
        raise UsageError("--vars names no variable. Write it like tas,pr.")
    return tuple(dict.fromkeys(filter(None, names)))
