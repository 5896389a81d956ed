"""The levels of a pyramid, as asked for."""

import math
import re
from typing import NamedTuple

from wincli.errors import UsageError
from wincli.specs import parsing
from wincli.specs.axes import Axes, parse_axes
from wincli.specs.output import OutputSpec
from wincli.wording import listed

OME_VERSIONS = ("0.5", "0.4")
PYRAMID_REDUCERS = ("mean", "min", "max", "mode")


class PyramidSpec(NamedTuple):
    block: tuple[int, ...] = (2,)
    axes: Axes | None = None
    levels: int | None = None
    names: tuple[str, ...] = ()
    voxel_size: tuple[float, ...] = ()
    unit: str | None = None
    transposes: bool = False


def parse_pyramid(
    block: object,
    axes: object,
    levels: object,
    names: object,
    voxel_size: object,
    unit: str | None,
    transpose: bool,
) -> PyramidSpec:
    factors = (2,) if block is None else parsing.integers(block, "--block", 1)
    if max(factors, default=1) == 1:
        raise UsageError(f"--block {listed(factors)} makes no level smaller. Use 2 or more on some axis.")
    sizes = [] if voxel_size is None else parsing.numbers(voxel_size, "--voxel-size")
    steps = tuple(float(size) for size in sizes if not isinstance(size, complex) and 0 < size < math.inf)
    if len(steps) < len(sizes):
        raise UsageError(f"--voxel-size {voxel_size} is not above 0. Write it like 2,0.5,0.5.")
    words = [] if names is None else [str(word) for word in parsing.entries(names, "--names")]
    if len(words) == 1 and re.fullmatch(r"(?i)[tczyxs]+", words[0]):
        words = list(words[0].lower())
    if len(set(words)) < len(words):
        raise UsageError(f"--names {listed(words)} has a name twice. Give each axis its own.")
    count = None if levels is None else parsing.integer(levels, "--levels", 1)
    return PyramidSpec(factors, parse_axes(axes), count, tuple(words), steps, unit, transpose)


def pyramid_reducer(reducer: object) -> str:
    return "mean" if reducer is None else parsing.choice(reducer, "--reducer", PYRAMID_REDUCERS)


def pyramid_output(ome_version: object) -> OutputSpec:
    version = None if ome_version is None else parsing.choice(ome_version, "--ome-version", OME_VERSIONS)
    return OutputSpec(is_pyramid=True, ome_version=version)
