"""The axes of a pyramid: their names, order, factors, spacing and chunks."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape
from wincli.geometry.naming import Dims, find_axes, per_axis
from wincli.metadata import ome
from wincli.metadata.axis_names import AXIS_NAMES, is_nameless, is_spatial
from wincli.metadata.channels import may_be_colour
from wincli.metadata.dataset import Spacing, Variable
from wincli.metadata.units import LENGTHS, ratio, unit_name
from wincli.operations.joining import STACKED
from wincli.specs import parsing
from wincli.specs.pyramid import PyramidSpec
from wincli.views.shaped import transposed
from wincli.wording import listed

# By the number of spatial axes, the side of a chunk that a viewer fetches at ease.
_CHUNK_SIDES = {1: 2**18, 2: 512, 3: 64}


def named_axes(spec: PyramidSpec, given: Variable) -> Dims:
    dims = given.dims
    if spec.names:
        if len(spec.names) != len(dims):
            raise UsageError(
                f"--names has {len(spec.names)} entries, but the array has {len(dims)} axes. Name each."
            )
        if spec.names != dims and set(spec.names) == set(dims):
            notices.warn(
                f"--names only renames the axes {listed(dims)}. To reorder them, use --transpose instead."
            )
        return spec.names
    if not (spec.axes or spec.block[1:]) and may_be_colour(given):
        guess = listed([*"tzyx"[1 - len(dims) :], "c"])
        notices.warn(f"The last axis is taken for x. If it is colour, add --names {guess} --transpose.")
    free = [name for name in AXIS_NAMES if name not in dims]
    is_unnamed = [is_nameless(dim) or dim == STACKED for dim in dims]
    names = [
        (free.pop() if free else f"axis_{axis}") if is_unnamed[axis] else dims[axis]
        for axis in reversed(range(len(dims)))
    ]
    return tuple(names[::-1])


def in_ome_order(base: Variable, factors: Shape) -> tuple[Variable, Shape]:
    order = ome.axis_order(base.dims)

    def moved(entries: Sequence[Any] | None) -> Any:
        return entries and tuple(entries[axis] for axis in order)

    encoding = base.encoding._replace(chunks=moved(base.encoding.chunks), shards=moved(base.encoding.shards))
    array = transposed(base.array, order)
    base = base._replace(array=array, dims=moved(base.dims), encoding=encoding, spacings=moved(base.spacings))
    return base, moved(factors)


def level_factors(spec: PyramidSpec, dims: Dims) -> Shape:
    spatial = [axis for axis, dim in enumerate(dims) if is_spatial(dim)]
    if not spec.axes and len(spec.block) == len(dims):
        return spec.block
    axes = find_axes(spec.axes, dims) if spec.axes else list(spatial)
    if not axes:
        raise UsageError("The array has no spatial axis to make smaller. Pick some with --axes.")
    by_axis = dict(zip(axes, per_axis(spec.block, len(axes), "--block"), strict=True))
    return tuple(by_axis.get(axis, 1) for axis in range(len(dims)))


def usual_chunks(dims: Dims) -> list[int]:
    spatial = [axis for axis, dim in enumerate(dims) if is_spatial(dim)][-3:]
    return [
        _CHUNK_SIDES[len(spatial)] if axis in spatial else 1 + 3 * (dim == "s")
        for axis, dim in enumerate(dims)
    ]


def voxel_spacings(spec: PyramidSpec, dims: Dims, found: tuple[Spacing | None, ...]) -> tuple[Spacing, ...]:
    spacings, unit = [one or Spacing() for one in found], unit_name(spec.unit)
    if spec.unit and unit not in LENGTHS:
        parsing.choice(spec.unit, "--unit", list(LENGTHS))
    spatial = [axis for axis, dim in enumerate(dims) if is_spatial(dim)]
    axes = list(range(len(dims))) if len(spec.voxel_size) == len(dims) else spatial
    if len(spec.voxel_size) not in (0, 1, len(axes)):
        raise UsageError(
            f"--voxel-size has {len(spec.voxel_size)} entries. "
            f"Give one for each of {listed(dims[axis] for axis in spatial)}, "
            "or one for all."
        )
    for axis in spatial if unit else ():
        scale = (not spec.voxel_size and ratio(spacings[axis].unit, str(unit))) or 1
        spacings[axis] = Spacing(spacings[axis].step * scale, spacings[axis].origin * scale, unit)
    for axis, size in zip(axes, cycle(spec.voxel_size)):
        step, origin, own = spacings[axis]
        spacings[axis] = Spacing(size, origin / abs(step) * size, own)
    return tuple(spacings)
