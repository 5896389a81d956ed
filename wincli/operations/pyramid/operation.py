"""pyramid: the input, and its blocks at ever larger sizes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape
from wincli.geometry.naming import per_axis
from wincli.geometry.windows import Geometry
from wincli.metadata.attributes import reduced_attributes
from wincli.metadata.dataset import Dataset, Variable, relinked
from wincli.metadata.grid_attributes import GRID_ATTRIBUTES
from wincli.metadata.keys import without_keys
from wincli.metadata.references import REFERENCES
from wincli.metadata.spacing import Regridding, spacings_of
from wincli.operations.datasets import Result
from wincli.operations.pyramid.axes import (
    in_ome_order,
    level_factors,
    named_axes,
    usual_chunks,
    voxel_spacings,
)
from wincli.operations.pyramid.level import Level, block_windows, tiled_block
from wincli.operations.reduction import Reduction, check_numeric, reduction_facts
from wincli.operations.window.windowed import windowed
from wincli.sources import Source
from wincli.specs.pyramid import PyramidSpec
from wincli.specs.reduction import ReductionSpec
from wincli.views.mapped import Mapped
from wincli.views.shared import Shared
from wincli.views.spooled import Spooled
from wincli.wording import listed

_LONGEST_SIDE = 256
_MOST_LEVELS = 64


def pyramid(spec: PyramidSpec, reducing: ReductionSpec, chunks: object, dataset: Dataset) -> Result:
    """`chunks` are those that the output is asked to have."""
    if dataset.variables[1:]:
        raise UsageError("A pyramid is of one array. Give --vars one name.")
    [given] = dataset.variables
    check_numeric(given)
    base = given._replace(dims=named_axes(spec, given))
    factors, shape = level_factors(spec, base.dims), base.array.shape
    own = per_axis(chunks, len(shape), "--chunks") if isinstance(chunks, tuple) else given.encoding.chunks
    encoding = given.encoding._replace(chunks=tuple(own or usual_chunks(base.dims)))
    encoding = encoding._replace(compression=encoding.compression if given.encoding.chunks else "other")
    base = base._replace(
        encoding=encoding, spacings=voxel_spacings(spec, base.dims, spacings_of(dataset, given))
    )
    if spec.transposes:
        base, factors = in_ome_order(base, factors)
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
            array = Level(base.array, reduction, block, tiled_block(factors, number, base), array.layout)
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
    described = described._replace(attributes=without_keys(dataset.attributes, *GRID_ATTRIBUTES))
    return Result(
        tuple(levels),
        partial(relinked, described),
        base._replace(name="0"),
        facts | reduction_facts(reducing, []),
    )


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
    count = spec.levels or levels_until(_LONGEST_SIDE)
    if max(factors) ** (count - 1) >= 2**63 and (count > levels_until(1) or max(factors) >= 2**63):
        raise UsageError(
            f"The last of {count} levels would have blocks of 2^63 cells a side or more. "
            f"Use a smaller --block, or up to {levels_until(1)} --levels."
        )
    return count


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
        encoding=base.encoding.without_fill(),
    )


def _of_values(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Where the cells lie is told by each level's spacing alone."""
    return without_keys(attributes, *GRID_ATTRIBUTES, *REFERENCES, "axes")


def _binned(variable: Variable, block: Shape, reducing: ReductionSpec) -> tuple[Source, Reduction]:
    return windowed(
        variable, Geometry(block_windows(variable.array.shape, block)), reducing, reducing.statistics[0]
    )


def _described(
    base: Variable, array: Source, reduction: Reduction, block: Shape, first: Variable
) -> Variable:
    spacings = (
        Regridding(side, (side - 1) / 2).of(one) for side, one in zip(block, base.spacings, strict=True)
    )
    attributes = reduced_attributes(first.attributes, reduction.yields) | reduction.marker_attributes
    encoding = base.encoding.without_fill()
    return base._replace(array=array, attributes=attributes, encoding=encoding, spacings=tuple(spacings))
