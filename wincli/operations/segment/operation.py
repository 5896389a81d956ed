"""segment, from a dataset to a dataset."""

import posixpath
from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape
from wincli.geometry.naming import find_axes
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.decoding import Decoding
from wincli.metadata.spacing import IRREGULAR, SAME_GRID, Regridding, regridded
from wincli.operations.datasets import Result, followed, is_reducible, require_some, shared_axes
from wincli.operations.places import located, single_axis
from wincli.operations.reduction import Reduction, check_numeric, reduction_facts
from wincli.operations.segment.batching import Batching, batched
from wincli.operations.segment.census import take_census
from wincli.operations.segment.groups import Grouping, by_ids
from wincli.operations.segment.passes import SegmentStatistic
from wincli.operations.segment.rows import Indices
from wincli.operations.segment.stages import Reading, segmented
from wincli.reducers.table import row_for
from wincli.sources import MemoryArray, Source
from wincli.specs.axes import Axes
from wincli.specs.reduction import ReductionSpec, Statistic
from wincli.specs.segment import SegmentSpec
from wincli.stages import Scout
from wincli.views.cells import Decoded
from wincli.views.shaped import WithLeadingAxis
from wincli.wording import listed

_FIRST_AXIS = Axes((0,), flag="--axis")


def reduce_segments(
    spec: SegmentSpec,
    reducing: ReductionSpec,
    dataset: Dataset,
    ids: Variable,
    scout: Scout,
    is_dry: bool = False,
) -> Result:
    """The ids are read now, since they decide the result's shape."""
    groups, reducing = by_ids(spec, ids, reducing.missing), reducing.for_variables(len(dataset.variables))
    axes = _grouped_axes(spec, dataset, groups.ids.shape)
    grouped = {one.dims[axis] for one in dataset.variables for axis in axes.get(one.name, ())} - {None}
    reduced = [
        _Segmentation(dataset, one, axes[one.name], groups, reducing)
        for one in dataset.variables
        if one.name in axes and is_reducible(one, dataset)
    ]
    require_some([one.variable for one in reduced])
    results, labels = _computed(reduced, groups, scout, is_dry)
    variables: list[Variable] = []
    for variable in dataset.variables:
        if variable.name in axes:
            variables += [one for one in results if one.name == variable.name]
        elif grouped & set(variable.dims):
            notices.note(f"{variable.name} is left out: it has only some of the grouped axes.")
        else:
            variables.append(variable)
    subject = reduced[0].variable
    # One for each group of the file that has no other in sight.
    places = dict.fromkeys(_label_place(dataset, one) for one in results if one.dims[one.id_axis or 0])
    added = tuple(
        Variable(labels, place, (posixpath.basename(place),), {"long_name": "segment id"}) for place in places
    )
    regrid = partial(regridded, grid=subject, changes=_changes(subject, axes[subject.name]))
    described = partial(
        followed,
        dataset,
        tuple(variables),
        lambda one: None if grouped & set(one.dims) else one,
        regrid,
        added,
    )
    facts = {
        "axis": axes[subject.name].start,
        "ids_shape": list(groups.ids.shape),
        "sorted": not spec.unsorted,
        "num_segments": labels.shape[0],
    }
    facts |= reduction_facts(reducing, [])
    return Result(tuple(variables), described, subject, facts, Variable.plain(labels, "ids"))


def _computed(
    reduced: list["_Segmentation"], groups: Grouping, scout: Scout, is_dry: bool
) -> tuple[list[Variable], Source]:
    """Each statistic of each variable, and the id of each of their rows."""
    wanted = [one.statistics() for one in reduced]
    wanted[0][0] = wanted[0][0]._replace(reports_empty=reduced[0].spec.fill is None)
    passes = [
        (one, family, len(family) < len(statistics))
        for one, statistics in zip(reduced, wanted, strict=True)
        for is_holistic in (False, True)
        if (family := [each for each in statistics if each.reduction.reducer.is_holistic == is_holistic])
    ]
    batchings = [one.batching(family, scout.budget) for one, family, _ in passes]
    census = take_census(groups, batchings, scout, is_dry)
    arrays: dict[Reduction, Source] = {}
    for (one, family, has_other), batching, rows in zip(passes, batchings, census.rows, strict=True):
        shape = one.regrouped(one.variable.array.shape, census.labels.shape[0])
        sources = segmented(Reading(rows, batching, 1 + has_other), family, shape)
        arrays.update(zip((each.reduction for each in family), sources, strict=True))
    return [
        one.described(each.reduction, arrays[each.reduction])
        for one, statistics in zip(reduced, wanted, strict=True)
        for each in statistics
    ], census.labels


def _label_place(dataset: Dataset, result: Variable) -> str:
    dim = str(result.dims[result.id_axis or 0])
    old = dataset.axis_coordinate(result, dim)
    return posixpath.join(posixpath.dirname((old or result).name), dim)


def _changes(variable: Variable, axes: range) -> list[Regridding]:
    return [IRREGULAR if axis in axes else SAME_GRID for axis in range(len(variable.dims))]


class _Segmentation(NamedTuple):
    dataset: Dataset
    variable: Variable
    axes: range
    groups: Grouping
    spec: ReductionSpec

    def regrouped(self, values: tuple[Any, ...], grouped: Any) -> tuple[Any, ...]:
        """One value per axis of the data, as one per axis of the result."""
        return (*values[: self.axes.start], grouped, *values[self.axes.stop :])

    def statistics(self) -> list[SegmentStatistic]:
        check_numeric(self.variable)
        return [one for statistic in self.spec.statistics for one in self._wanted(statistic)]

    def batching(self, family: list[SegmentStatistic], budget: int) -> Batching:
        array = self.variable.array if self.axes else WithLeadingAxis(self.variable.array)
        data, reducers = Decoded(array, self._decoding), [one.reduction.reducer for one in family]
        return batched(data, self.axes or range(1), reducers, self.groups.compact, budget)

    @property
    def _decoding(self) -> Decoding:
        return self.variable.decoding(self.spec.missing)

    def _wanted(self, statistic: Statistic) -> Iterator[SegmentStatistic]:
        spec, cells, axis = self.spec, prod(self.groups.ids.shape), self.axes.start
        if not (of_indices := row_for(statistic).of_indices):
            reduction = Reduction(spec, statistic, self.variable, cells)
            yield SegmentStatistic(reduction, axis, reduction.empty_values[self.groups.unsorted])
            return
        if not self.axes:
            raise UsageError(f"{statistic.name} needs ids with at least one axis.")
        for (name, reducer, first), grouped in product(of_indices, self.axes):
            indices = Indices(grouped - axis, first, np.min_scalar_type(self.variable.array.shape[grouped]))
            pseudo = Variable.plain(MemoryArray(np.zeros(0, indices.dtype)))
            # An empty box is 0:0, and has no centre.
            own = ReductionSpec.of(reducer, None if reducer == "mean" else np.dtype(np.int64))
            own = own._replace(min_count=spec.min_count or 1, fill=spec.fill if reducer == "mean" else 0)
            named = Statistic(f"{name}_{self.variable.dims[grouped] or grouped}", reducer)
            reduction = Reduction(
                own, named, pseudo, cells, has_holes=self._decoding.has_gaps, yields="number"
            )
            yield SegmentStatistic(reduction, axis, None, indices)

    def described(self, reduction: Reduction, array: Source) -> Variable:
        dataset, variable, axes, groups, spec = self
        grouped, chunks = variable.dims[axes.start : axes.stop], variable.encoding.chunks
        dim = (grouped[0] if len(grouped) == 1 else None) or "segment"
        dims = self.regrouped(variable.dims, dim if any(variable.dims) or groups.compact else None)
        chunks = chunks and self.regrouped(chunks, prod(chunks[axes.start : axes.stop]))
        names = [dataset.axis_name(variable, axis, is_kept=len(axes) == 1) for axis in axes]
        result = reduction.result(variable, array, dims, names, chunks, None)
        attributes = regridded(result.attributes, variable, _changes(variable, axes))
        result = result._replace(attributes=attributes, id_axis=axes.start)
        if not reduction.row.gives_coordinate:
            return result
        axis = single_axis(reduction.name, axes, "grouped")
        return located(
            result, groups.ids.shape, 0, dataset.axis_coordinate(variable, variable.dims[axis]), spec
        )


def _grouped_axes(spec: SegmentSpec, dataset: Dataset, id_shape: Shape) -> dict[str, range]:
    """By the name of each variable that has them, the axes that the ids describe."""
    named, may_lack = shared_axes(spec.axis, dataset, _FIRST_AXIS)
    if not named or (
        len(named.entries) != 1 and not any(named.text in one.dims for one in dataset.variables)
    ):
        raise UsageError("--axis must name one axis. To group several, give ids of their shape.")
    found = {}
    for variable in dataset.variables:
        [axis] = find_axes(named, variable.dims, may_lack) if spec.axis or may_lack else [0]
        # Of several variables, one may have the first grouped axis and lack the others.
        if axis is not None and not (
            may_lack and id_shape[1:] and variable.array.shape[axis:][: len(id_shape)] != id_shape
        ):
            _check_fit(variable.array.shape, axis, id_shape, spec.unsorted)
            found[variable.name] = range(axis, axis + len(id_shape))
    return found


def _check_fit(shape: Shape, axis: int, id_shape: Shape, unsorted: bool) -> None:
    if len(id_shape) != 1 and (axis or not unsorted):
        remedy = "Drop --axis" if unsorted else "Add --unsorted"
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
