"""pyramid: the input, and its blocks at ever larger sizes."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle
from math import lcm, prod
from operator import floordiv
from typing import Any

import numpy as np

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.axis import AxisWindow, Windows
from wincli.geometry.boxes import Layout, Shape
from wincli.geometry.naming import Dims, find_axes, per_axis
from wincli.geometry.windows import Geometry
from wincli.metadata import ome
from wincli.metadata.attributes import reduced_attributes
from wincli.metadata.channels import may_be_colour
from wincli.metadata.dataset import Dataset, Spacing, Variable, relinked
from wincli.metadata.references import REFERENCES
from wincli.metadata.spacing import GRID_ATTRIBUTES, Regridding, spacings_of
from wincli.metadata.units import LENGTHS, ratio, unit_name
from wincli.operations.datasets import Result
from wincli.operations.joining import STACKED
from wincli.operations.reduction import Reduction, check_numeric, reduction_facts
from wincli.operations.window.endings import Finalizer, KeepStates
from wincli.operations.window.passes import FoldPass, HolisticPass
from wincli.operations.window.stages import plan_fold
from wincli.operations.window.windowed import windowed
from wincli.reducers.base import Fold, Holistic
from wincli.sources import Source, View
from wincli.specs import parsing
from wincli.specs.pyramid import PyramidSpec
from wincli.specs.reduction import ReductionSpec
from wincli.stages import Stager
from wincli.views.cells import Decoded, Partials
from wincli.views.mapped import Mapped
from wincli.views.shaped import transposed
from wincli.views.shared import Shared
from wincli.views.spooled import Spooled
from wincli.wording import listed

_LONGEST_SIDE = 256
_MOST_LEVELS = 64
_USUAL_NAMES = "tczyx"
# By the number of spatial axes, the side of a chunk that a viewer fetches at ease.
_CHUNK_SIDES = {1: 2**18, 2: 512, 3: 64}
# A tile of level 0 holds whole blocks of so many cells, or of this side whatever its chunks are.
_MOST_BLOCK_CELLS, _SHORT_SIDE = 2**18, 8


def pyramid(spec: PyramidSpec, reducing: ReductionSpec, chunks: object, dataset: Dataset) -> Result:
    """`chunks` are those that the output is asked to have."""
    if dataset.variables[1:]:
        raise UsageError("A pyramid is of one array. Give --vars one name.")
    [given] = dataset.variables
    check_numeric(given)
    base = given._replace(dims=_names(spec, given))
    factors, shape = _factors(spec, base.dims), base.array.shape
    own = per_axis(chunks, len(shape), "--chunks") if isinstance(chunks, tuple) else given.encoding.chunks
    encoding = given.encoding._replace(chunks=tuple(own or _usual_chunks(base.dims)))
    encoding = encoding._replace(compression=encoding.compression if given.encoding.chunks else "other")
    base = base._replace(encoding=encoding, spacings=_spacings(spec, base.dims, spacings_of(dataset, given)))
    if spec.transposes:
        base, factors = _in_ome_order(base, factors)
    base = base._replace(array=Shared(base.array))
    levels, statistic = [_as_stored(base)], reducing.statistics[0]
    reducing = reducing._replace(dtype=levels[0].array.dtype.newbyteorder("="))
    for number in range(1, _level_count(spec, base.array.shape, factors)):
        block = tuple(factor**number for factor in factors)
        # A mode of modes is another result than a mode of all cells, but needs no more than a block.
        source = (
            levels[-1]._replace(array=Spooled(levels[-1].array))
            if statistic.reducer == "mode" and number > 1
            else base
        )
        array, reduction = _binned(source, block if source is base else factors, reducing)
        if source is base:
            array = _Level(base.array, reduction, block, _tiled_block(factors, number, base), array.layout)
        levels.append(_described(base, array, reduction, block, levels[0]))
    levels = [one._replace(name=str(number), statistic=statistic.name) for number, one in enumerate(levels)]
    facts = {
        "axes": [axis for axis, factor in enumerate(factors) if factor > 1],
        "names": list(base.dims),
        "block": list(factors),
        "units": [spacing.unit for spacing in base.spacings],
        "levels": [
            {
                "shape": list(one.array.shape),
                "scale": [spacing.step for spacing in one.spacings],
                "translation": [spacing.origin for spacing in one.spacings],
            }
            for one in levels
        ],
    }
    described = dataset._replace(
        variables=tuple(levels), coordinates=(), group="", groups={}, unlimited=frozenset()
    )
    described = described._replace(
        attributes={key: value for key, value in dataset.attributes.items() if key not in GRID_ATTRIBUTES}
    )
    return Result(
        tuple(levels),
        partial(relinked, described),
        base._replace(name="0"),
        facts | reduction_facts(reducing, []),
    )


def _names(spec: PyramidSpec, given: Variable) -> Dims:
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
    free = [name for name in _USUAL_NAMES if name not in dims]
    is_unnamed = [not dim or dim == STACKED or bool(re.fullmatch(r"(phony_)?dim_\d+", dim)) for dim in dims]
    names = [
        (free.pop() if free else f"axis_{axis}") if is_unnamed[axis] else dims[axis]
        for axis in reversed(range(len(dims)))
    ]
    return tuple(names[::-1])


def _in_ome_order(base: Variable, factors: Shape) -> tuple[Variable, Shape]:
    order = ome.axis_order(base.dims)

    def moved(entries: Sequence[Any] | None) -> Any:
        return entries and tuple(entries[axis] for axis in order)

    encoding = base.encoding._replace(chunks=moved(base.encoding.chunks), shards=moved(base.encoding.shards))
    array = transposed(base.array, order)
    base = base._replace(array=array, dims=moved(base.dims), encoding=encoding, spacings=moved(base.spacings))
    return base, moved(factors)


def _factors(spec: PyramidSpec, dims: Dims) -> Shape:
    spatial = [axis for axis, dim in enumerate(dims) if ome.is_spatial(dim)]
    if not spec.axes and len(spec.block) == len(dims):
        return spec.block
    axes = find_axes(spec.axes, dims) if spec.axes else list(spatial)
    if not axes:
        raise UsageError("The array has no spatial axis to make smaller. Pick some with --axes.")
    by_axis = dict(zip(axes, per_axis(spec.block, len(axes), "--block"), strict=True))
    return tuple(by_axis.get(axis, 1) for axis in range(len(dims)))


def _level_count(spec: PyramidSpec, shape: Shape, factors: Shape) -> int:
    def levels_until(side: int) -> int:
        pairs = [(size, factor) for size, factor in zip(shape, factors, strict=True) if factor > 1]
        return next(
            n + 1 for n in range(_MOST_LEVELS) if all(size <= side * factor**n for size, factor in pairs)
        )

    if 0 in shape:
        raise UsageError(f"The array, of shape ({listed(shape)}), has no cells to make a pyramid of.")
    if spec.levels and spec.levels > levels_until(1):
        notices.note(f"From level {levels_until(1) - 1} on, each reduced axis has one cell.")
    if spec.levels and spec.levels > _MOST_LEVELS:
        raise UsageError(f"--levels {spec.levels} is too many. Use up to {levels_until(1)}.")
    return spec.levels or levels_until(_LONGEST_SIDE)


def _usual_chunks(dims: Dims) -> list[int]:
    spatial = [axis for axis, dim in enumerate(dims) if ome.is_spatial(dim)][-3:]
    return [
        _CHUNK_SIDES[len(spatial)] if axis in spatial else 1 + 3 * (dim == "s")
        for axis, dim in enumerate(dims)
    ]


def _spacings(spec: PyramidSpec, dims: Dims, found: tuple[Spacing | None, ...]) -> tuple[Spacing, ...]:
    spacings, unit = [one or Spacing() for one in found], unit_name(spec.unit)
    if spec.unit and unit not in LENGTHS:
        parsing.choice(spec.unit, "--unit", list(LENGTHS))
    spatial = [axis for axis, dim in enumerate(dims) if ome.is_spatial(dim)]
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


def _as_stored(base: Variable) -> Variable:
    """Packed values are unpacked, since a viewer would show each level's numbers as they are."""
    decoding, attributes = base.decoding(), _of_values(base.attributes)
    if decoding.dtype == base.array.dtype.newbyteorder("="):
        return base._replace(attributes=attributes)
    attributes = reduced_attributes(attributes, "cell")
    if decoding.dtype.kind == "f":
        values: Source = Mapped(decoding.as_floats, decoding.dtype, base.array)
        attributes |= {"_FillValue": decoding.dtype.type(np.nan)} if decoding.has_gaps else {}
    else:
        values = Mapped(np.asarray, decoding.dtype, base.array)
        attributes |= {"_FillValue": decoding.markers[0]} if decoding.markers else {}
    return base._replace(
        array=values,
        attributes=attributes,
        encoding=base.encoding._replace(fill_value=None, default_fill=None),
    )


def _of_values(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Where the cells lie is told by each level's spacing alone."""
    return {
        key: value for key, value in attributes.items() if key not in (*GRID_ATTRIBUTES, *REFERENCES, "axes")
    }


def _windows(shape: Shape, block: Shape) -> Windows:
    pairs = zip(shape, block, strict=True)
    return tuple(
        AxisWindow(size, size, min(side, size), min(side, size)).with_outputs(ceil_mode=True)
        for size, side in pairs
    )


def _binned(variable: Variable, block: Shape, reducing: ReductionSpec) -> tuple[Source, Reduction]:
    return windowed(
        variable, Geometry(_windows(variable.array.shape, block)), reducing, reducing.statistics[0]
    )


def _tiled_block(factors: Shape, level: int, base: Variable) -> Shape:
    """The largest, up to this level's, of which a tile can hold a whole number without growing much."""

    def suits(block: Shape) -> bool:
        axes = zip(block, base.encoding.chunks or (), base.array.shape, strict=True)
        is_aligned = all(
            side <= _SHORT_SIDE or chunk >= size or lcm(side, chunk) == max(side, chunk)
            for side, chunk, size in axes
        )
        return is_aligned and prod(map(min, block, base.array.shape)) <= _MOST_BLOCK_CELLS

    blocks = (tuple(factor**number for factor in factors) for number in range(level, 0, -1))
    return next(filter(suits, blocks), factors)


def _described(
    base: Variable, array: Source, reduction: Reduction, block: Shape, first: Variable
) -> Variable:
    spacings = (
        Regridding(side, (side - 1) / 2).of(one) for side, one in zip(block, base.spacings, strict=True)
    )
    attributes = reduced_attributes(first.attributes, reduction.yields) | reduction.marker_attributes
    encoding = base.encoding._replace(fill_value=None, default_fill=None)
    return base._replace(array=array, attributes=attributes, encoding=encoding, spacings=tuple(spacings))


class _Level(View):
    """Blocks of level 0, taken from its tiles as they are copied. Large ones are made of smaller."""

    def __init__(
        self, base: Source, reduction: Reduction, block: Shape, tiled: Shape, layout: Layout
    ) -> None:
        super().__init__(base, layout, reduction.dtype)
        self.reduction, self.block, self.tiled = reduction, block, tiled

    def staged(self, stager: Stager) -> Source:
        base, reducer = stager.staged(self.source), self.reduction.reducer
        cells, windows = Decoded(base, self.reduction.decoding), _windows(base.shape, self.block)
        ending = Finalizer(self.reduction, windows)
        if isinstance(reducer, Holistic):
            return stager.alongside(base, HolisticPass(cells, windows, ending, reducer, None), self.block)
        assert isinstance(reducer, Fold)
        if self.tiled == self.block:
            return stager.alongside(base, FoldPass(cells, windows, ending, reducer), self.block)
        first = FoldPass(cells, _windows(base.shape, self.tiled), KeepStates(reducer.record), reducer)
        rest = _windows(first.shape, tuple(map(floordiv, self.block, self.tiled)))
        return plan_fold(stager, Partials(stager.alongside(base, first, self.tiled)), rest, ending, reducer)
