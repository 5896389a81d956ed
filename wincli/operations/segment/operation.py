"""segment, from a dataset to a dataset."""

import posixpath
from collections import defaultdict
from functools import partial
from operator import attrgetter

from wincli import notices
from wincli.arrays import Array
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.times import Clock
from wincli.operations.datasets import Result, in_place, is_reducible, require_some, with_coordinates
from wincli.operations.overlays import Overlays
from wincli.operations.reduction import reduction_facts
from wincli.operations.segment.census import take_census
from wincli.operations.segment.combining import EmptyReport
from wincli.operations.segment.groups import Grouping, by_bins, by_ids, by_values, find_key
from wincli.operations.segment.periods import by_periods, time_order
from wincli.operations.segment.placement import place_ids
from wincli.operations.segment.segmentation import Segmentation
from wincli.operations.segment.stages import RowReading, segmented
from wincli.operations.timeline import placing_times, time_axis, times_of
from wincli.sources import Source
from wincli.specs.reduction import ReductionSpec
from wincli.specs.segment import SegmentSpec
from wincli.stages import Prepass
from wincli.views.dates import as_counts


def reduce_segments(
    spec: SegmentSpec,
    reducing: ReductionSpec,
    dataset: Dataset,
    ids: Dataset | None,
    overlays: Overlays,
    prepass: Prepass,
) -> Result:
    """The ids are read now, since they decide the result's shape."""
    overlays.check(reducing)
    groups, axes = _grouping(spec, reducing, dataset, ids, prepass)
    reducing = reducing.for_variables(len(dataset.variables))
    grouped = {one.dims[axis] for one in dataset.variables for axis in axes.get(one.name, ())} - {None}
    reduced = [
        Segmentation(
            dataset,
            one,
            axes[one.name],
            groups,
            reducing,
            overlays.over(dataset, one, reducing, axes[one.name]),
        )
        for one in dataset.variables
        if one.name in axes and is_reducible(one, dataset)
    ]
    require_some([one.variable for one in reduced])
    measures = [] if reducing.subtracts else _measures(reduced[0])
    results, labels = _computed(reduced + measures, _empty_report(spec, reducing, groups), prepass)
    by_name = defaultdict(list)
    for result in results:
        by_name[result.name].append(result)
    variables: list[Variable] = []
    for variable in dataset.variables:
        if variable.name in axes:
            variables += by_name[variable.name]
        elif grouped & set(variable.dims):
            notices.note(f"{variable.name} is left out: it has only some of the grouped axes.")
        else:
            variables.append(variable)
    summed = {one.name: one._replace(statistic=None) for one in results if one.name not in axes}

    def described() -> Dataset:
        if reducing.subtracts:
            return in_place(dataset, tuple(variables))
        return with_coordinates(
            dataset,
            tuple(variables),
            lambda one: summed.get(one.name) if grouped & set(one.dims) else one,
            reduced[0].variable,
            {one.variable.name: one.changes for one in reduced},
            _row_coordinates(reduced, labels),
        )

    facts = {
        "axis": reduced[0].axis,
        "axes": list(reduced[0].axes),
        "ids_shape": list(groups.ids.shape),
        "sorted": not spec.unsorted,
        "num_segments": labels.shape[0],
    }
    keys = Variable.plain(groups.coordinates[0].array if groups.coordinates else labels, "ids")
    has_keys = bool(groups.coordinates or groups.compact) and not reducing.subtracts
    facts |= reduction_facts(reducing, [])
    return Result(tuple(variables), described, reduced[0].variable, facts, keys, has_keys)


def _grouping(
    spec: SegmentSpec, reducing: ReductionSpec, dataset: Dataset, ids: Dataset | None, prepass: Prepass
) -> tuple[Grouping, dict[str, tuple[int, ...]]]:
    """The groups, and by the name of each variable that has them, the axes that are grouped."""
    field = None
    if spec.period:
        key = time_axis(dataset, dataset.variables, "--resample", spec.axes)
    elif ids:
        key = ids.variables[0]
    else:
        key, field = find_key(str(spec.by), dataset)
        key = as_counts(key)
    is_dated = bool(spec.period or field)
    placing = placing_times(dataset, key, partial(_period_of, spec.period or str(field))) if is_dated else key
    array, axes = place_ids(spec, dataset, ids or Dataset((placing,)))
    placed = placing._replace(array=array)
    if spec.period:
        groups = by_periods(spec.period, key, placed, dataset, prepass)
    elif spec.edges:
        groups = by_bins(spec, placed, field)
    else:
        groups = (
            by_values(spec, placed, field, prepass) if spec.by else by_ids(spec, placed, reducing.missing)
        )
    has_ends = any(one.reducer in ("first", "last") for one in reducing.statistics)
    if has_ends and not ids and times_of(placed):
        groups = groups._replace(time_order=time_order(placed, prepass))
    return groups, axes


def _period_of(name: str, clock: Clock, hours: Array) -> Array:
    return clock.periods(hours, "day" if name == "dayofyear" else name)


def _measures(first: Segmentation) -> list[Segmentation]:
    """The sums of the cell measures that lie on the grouped axes."""
    dataset, dims = first.dataset, [first.variable.dims[axis] for axis in first.axes]
    named, total = dataset.measure_names, ReductionSpec.of("sum")
    return [
        Segmentation(dataset, one, tuple(map(one.dims.index, dims)), first.groups, total)
        for one in dataset.coordinates
        if one.name in named and one.holds_numbers and dims and all(dims) and set(dims) <= set(one.dims)
    ]


def _empty_report(spec: SegmentSpec, reducing: ReductionSpec, groups: Grouping) -> EmptyReport | None:
    if reducing.fill is not None or reducing.subtracts:
        return None
    if spec.edges:
        return EmptyReport("Empty bins: {count}. Set their value with --fill VALUE.")
    ignored = () if groups.compact else (int(one) for one in groups.ignored if one % 1 == 0)
    text = "Empty segments: {count}. Set their value with --fill VALUE, or drop them with --compact."
    return EmptyReport(text, frozenset(ignored))


def _computed(
    reduced: list[Segmentation], report: EmptyReport | None, prepass: Prepass
) -> tuple[list[Variable], Source]:
    """Each statistic of each variable, and the id of each of their rows."""
    wanted = [one.statistics() for one in reduced]
    wanted[0][0] = wanted[0][0]._replace(report=report)
    passes = [
        (one, family, len(family) < len(statistics))
        for one, statistics in zip(reduced, wanted, strict=True)
        for is_holistic in (False, True)
        if (family := [each for each in statistics if each.reduction.reducer.is_holistic == is_holistic])
    ]
    batchings = [one.batching(family, prepass.budget) for one, family, _ in passes]
    census, results = take_census(reduced[0].groups, batchings, prepass), {}
    for (one, family, has_other), batching, rows in zip(passes, batchings, census.rows, strict=True):
        shape = one.regrouped(one.variable.array.shape, census.labels.shape[0])
        for each, array in zip(
            family, segmented(RowReading(rows, batching, 1 + has_other), family, shape), strict=True
        ):
            results[each.reduction] = one.described(each.reduction, array, rows)
    return [results[each.reduction] for statistics in wanted for each in statistics], census.labels


def _row_coordinates(reduced: list[Segmentation], labels: Source) -> tuple[Variable, ...]:
    """One set for each group of the file that has no other in sight."""
    added = {}
    for one in filter(attrgetter("dim"), reduced):
        old = one.dataset.axis_coordinate(one.variable, one.dim)
        numbering = Variable(labels, str(one.dim), (one.dim,), {"long_name": "segment id"})
        for coordinate in one.groups.coordinates or [numbering]:
            name = posixpath.join(posixpath.dirname((old or one.variable).name), coordinate.name)
            added[name] = coordinate._replace(name=name)
    return tuple(added.values())
