"""What to reverse."""

from typing import NamedTuple

from wincli.errors import UsageError
from wincli.specs import parsing
from wincli.specs.axes import Axes, parse_axes


class ReverseSpec(NamedTuple):
    axes: Axes
    # The rank that --dims describes.
    rank: int | None = None


def parse_reverse(axes: object, dims: object) -> ReverseSpec:
    if (axes is None) == (dims is None):
        raise UsageError("Say what to reverse with exactly one of --axes 0,-1 and --dims true,false.")
    if given := parse_axes(axes):
        return ReverseSpec(given)
    chosen = parsing.booleans(dims, "--dims")
    numbers = tuple(axis for axis, is_reversed in enumerate(chosen) if is_reversed)
    return ReverseSpec(Axes(numbers, flag="--dims"), len(chosen) or None)
