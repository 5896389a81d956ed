"""segment, from a dataset to a dataset."""

from functools import partial
from math import prod

from wincli.errors import UsageError
from wincli.geometry.boxes import Shape
from wincli.geometry.naming import find_axes
from wincli.metadata.dataset import Dataset, Variable
from wincli.operations.coordinates import followed
from wincli.operations.reduction import Reduction, reduction_facts
from wincli.operations.result import Result
from wincli.operations.segment.grouping import Grouping
from wincli.operations.segment.passes import SegmentStatistic
from wincli.operations.segment.stages import segmented
from wincli.sources import Source
from wincli.specs.reduction import ReductionSpec
from wincli.specs.segment import SegmentSpec
from wincli.stages import Scout
from wincli.wording import listed


def reduce_segments(
    spec: SegmentSpec,
    reducing: ReductionSpec,
    dataset: Dataset,
    ids: Variable,
    scout: Scout,
    is_dry: bool = False,
) -> tuple[Result, Source]:
    """The result, and the id of each of its rows. The ids are read now, since they decide its shape."""
    [variable] = dataset.variables
    grouping = Grouping(spec, ids, reducing.missing, scout, is_dry)
    axis = _grouped_axis(spec, variable, grouping.shape)
    reductions = [Reduction(reducing, one, variable, prod(grouping.shape)) for one in reducing.statistics]
    reading = grouping.reading(variable.array, axis, reductions)
    segments = grouping.count_segments(prod(variable.array.shape))
    statistics = [
        SegmentStatistic(one, axis, one.empty_values[spec.unsorted], not one.has_fill) for one in reductions
    ]
    arrays = segmented(reading, statistics, grouping.regrouped(variable.array.shape, axis, segments))

    grouped, chunks = variable.dims[axis : axis + len(grouping.shape)], variable.encoding.chunks
    dim = (grouped[0] if len(grouped) == 1 else None) or "segment"
    is_named = any(variable.dims) or spec.compact
    if chunks:
        chunks = grouping.regrouped(chunks, axis, prod(chunks[axis : axis + len(grouped)]))
    variables = tuple(
        variable._replace(
            array=array,
            dims=grouping.regrouped(variable.dims, axis, dim if is_named else None),
            attributes=reduction.attributes(variable, same_grid=False),
            encoding=variable.encoding._replace(chunks=chunks, shards=None, fill_value=None),
        )
        for array, reduction in zip(arrays, reductions, strict=True)
    )
    labels = Variable(grouping.labels(segments), dim, (dim,), {"long_name": "segment id"})
    described = partial(followed, dataset, variables, grouped, lambda _: None, (labels,) if is_named else ())
    facts = {
        "axis": axis,
        "ids_shape": list(grouping.shape),
        "sorted": not spec.unsorted,
        "num_segments": segments,
    }
    return Result(variables, described, facts | reduction_facts(reducing, [])), labels.array


def _grouped_axis(spec: SegmentSpec, variable: Variable, id_shape: Shape) -> int:
    """The first axis that the ids describe, once it is sure that they fit the data."""
    shape = variable.array.shape
    axis, *more = (find_axes(spec.axis, variable.dims) if spec.axis else [0]) or [None]
    if axis is None or more:
        raise UsageError("--axis must name one axis. To group several, give ids of their shape.")
    if len(id_shape) != 1 and (axis or not spec.unsorted):
        remedy = "Drop --axis" if spec.unsorted else "Add --unsorted"
        raise UsageError(
            f"The ids have shape ({listed(id_shape)}), but here they must be 1-D, one per row. "
            f"{remedy} to group by the leading axes, as with a label image."
        )
    if shape[axis : axis + len(id_shape)] != id_shape:
        if len(id_shape) == 1 and shape:
            raise UsageError(
                f"There are {id_shape[0]} ids, but axis {axis} of the data ({listed(shape)}) has "
                f"{shape[axis]} rows. Give one id per row, or pick another axis with --axis."
            )
        raise UsageError(
            f"The ids' shape ({listed(id_shape)}) must be the start of the data's, ({listed(shape)})."
        )
    return axis
