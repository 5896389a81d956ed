"""segment, from a dataset to a dataset.

The shape of its result depends on the ids, so it comes in three parts, between which the engine reads those:
`find_keys` says what the rows are grouped by, `SegmentReduction` says what must be surveyed, and its `result`
takes the census.
"""

import posixpath
from collections import defaultdict
from functools import cache, partial
from typing import NamedTuple

from wincli import notices
from wincli.arrays import Array
from wincli.model.axis import Axis
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.grid import Grid
from wincli.model.regridding import Regridder
from wincli.model.times import Clock
from wincli.model.values import Values
from wincli.model.variable import Variable
from wincli.operations.alignment import SideInput
from wincli.operations.datasets import Result, is_reducible, require_some
from wincli.operations.overlays import Overlays
from wincli.operations.reduction import Reduction, prepared, reduction_facts
from wincli.operations.segment.census import Census
from wincli.operations.segment.combining import EmptyReport
from wincli.operations.segment.groups import Grouping, by_bins, by_ids, by_values, find_key
from wincli.operations.segment.periods import by_periods, time_order
from wincli.operations.segment.placement import place_ids
from wincli.operations.segment.rows import Rows
from wincli.operations.segment.segmentation import Segmentation
from wincli.operations.segment.stages import segmented
from wincli.operations.timeline import placing_times, time_axis
from wincli.sources import Source
from wincli.specs.reduction import ReductionSpec
from wincli.specs.segment import SegmentSpec


class Keys(NamedTuple):
    """What the rows are grouped by."""

    # The ids, or the values that decide each row's group, with their axes in the data's order.
    values: Values
    # By the name of each variable that has them, the axes that are grouped.
    axes: dict[str, tuple[int, ...]]
    # The coordinate that --by or --resample names, and the field of its dates.
    coordinate: Coordinate | None = None
    field: str | None = None


def find_keys(spec: SegmentSpec, dataset: Dataset, ids: SideInput | None) -> Keys:
    spec = spec._replace(axes=dataset.resolved(spec.axes))
    if ids:
        array, axes = place_ids(spec, dataset, ids)
        return Keys(ids.variable.replace(array=array), axes)
    if spec.period:
        key, field = time_axis(dataset, dataset.variables, "--resample", spec.axes), None
    else:
        key, field = find_key(str(spec.by), dataset)
    placing = key = key.as_counts()
    if period := spec.period or field:
        placing = placing_times(dataset, key, partial(_period_of, period))
    array, axes = place_ids(spec, dataset, SideInput.of(placing, "--by"))
    return Keys(placing.replace(array=array), axes, key, field)


def _period_of(name: str, clock: Clock, hours: Array) -> Array:
    return clock.periods(hours, "day" if name == "dayofyear" else name)


def _grouping(spec: SegmentSpec, reducing: ReductionSpec, keys: Keys, budget: int) -> Grouping:
    if spec.period and keys.coordinate:
        groups = by_periods(spec.period, keys.coordinate, keys.values, budget)
    elif spec.edges:
        groups = by_bins(spec, keys.values, keys.field)
    elif spec.by:
        groups = by_values(spec, keys.values, keys.field, budget)
    else:
        return by_ids(spec, keys.values, reducing.missing)
    has_ends = any(one.reducer in ("first", "last") for one in reducing.statistics)
    if has_ends and keys.coordinate and keys.values.times:
        return groups._replace(time_order=time_order(keys.values, budget))
    return groups


class SegmentReduction:
    """The statistics of each variable, in passes over its rows. Each pass has one of `batchings`."""

    def __init__(
        self,
        spec: SegmentSpec,
        reducing: ReductionSpec,
        dataset: Dataset,
        keys: Keys,
        overlays: Overlays,
        budget: int,
    ) -> None:
        overlays.check(reducing)
        self.spec, self.reducing, self.dataset, self.axes = (
            spec,
            reducing.for_variables(len(dataset.variables)),
            dataset,
            keys.axes,
        )
        self.groups = _grouping(spec, reducing, keys, budget)
        grouped = [one for one in dataset.variables if one.name in keys.axes and is_reducible(one, dataset)]
        require_some(grouped)
        self.subject, self.reduced = grouped[0], [self._segmentation(one, overlays) for one in grouped]
        self.measures = {} if reducing.subtracts else self._measures()
        wanted = [(one, one.statistics()) for one in (*self.reduced, *self.measures.values())]
        wanted[0][1][0] = wanted[0][1][0]._replace(report=self._empty_report())
        self.order = {one.variable: [each.reduction for each in statistics] for one, statistics in wanted}
        self.passes = [
            (one, family, len(family) < len(statistics))
            for one, statistics in wanted
            for is_holistic in (False, True)
            if (family := [each for each in statistics if each.reduction.reducer.is_holistic == is_holistic])
        ]
        self.batchings = [one.batching(family, budget) for one, family, _ in self.passes]

    def _segmentation(self, variable: Variable, overlays: Overlays) -> Segmentation:
        axes = self.axes[variable.name]
        variable, spec = prepared(
            variable if self.reducing.missing.raw else variable.self_contained(), self.reducing
        )
        return Segmentation(
            variable, axes, self.groups, spec, overlays.over(self.dataset, variable, spec, axes)
        )

    def _measures(self) -> dict[Coordinate, Segmentation]:
        """Return the sums of the cell measures that lie on the grouped axes."""
        dims, total = [self.subject.dims[axis] for axis in self.reduced[0].axes], ReductionSpec.of("sum")
        return {
            one: Segmentation(
                SideInput.of(one, "").variable, tuple(map(one.dims.index, dims)), self.groups, total
            )
            for one in self.dataset.coordinates
            if one.measure and one.holds_numbers and dims and all(dims) and set(dims) <= set(one.dims)
        }

    def _empty_report(self) -> EmptyReport | None:
        groups = self.groups
        if self.reducing.fill is not None or self.reducing.subtracts:
            return None
        if self.spec.edges:
            return EmptyReport("Empty bins: {count}. Set their value with --fill VALUE.")
        ignored = () if groups.compact else (int(one) for one in groups.ignored if one % 1 == 0)
        text = "Empty segments: {count}. Set their value with --fill VALUE, or drop them with --compact."
        return EmptyReport(text, frozenset(ignored))

    def result(self, census: Census) -> Result:
        labels, computed = census.labels, dict[Reduction, tuple[Source, Rows]]()
        for (one, family, has_other), batching, rows in zip(
            self.passes, self.batchings, census.rows, strict=True
        ):
            shape = one.regrouped(one.variable.array.shape, labels.shape[0])
            arrays = segmented(rows, batching, 1 + has_other, family, shape)
            computed |= {each.reduction: (array, rows) for each, array in zip(family, arrays, strict=True)}

        def results_of(one: Segmentation, grid: Grid) -> list[Variable]:
            return [
                one.result(reduction, *computed[reduction], grid) for reduction in self.order[one.variable]
            ]

        def summed(measure: Coordinate, changes: object) -> Coordinate | None:
            if not (one := self.measures.get(measure)):
                return None
            [total] = results_of(one, one.grid(Axis(self.reduced[0].dim, labels.shape[0]), Regridder()))
            return measure.replace(
                array=total.array,
                dims=total.dims,
                attributes=total.attributes,
                packing=total.packing,
                encoding=total.encoding,
            )

        regridder, by_name = Regridder(summed), defaultdict[str, list[Variable]](list)
        row_coordinate, axes = cache(partial(self._row_coordinate, labels)), dict[object, Axis]()
        for one in self.reduced:
            old = one.variable.grid.axes[one.axis].coordinate if one.axes else None
            coordinate = (
                row_coordinate(one.dim, posixpath.dirname((old or one.variable).name)) if one.dim else None
            )
            grid = one.variable.grid
            if not self.reducing.subtracts:
                rows_axis = one.rows_axis(coordinate, labels.shape[0])
                grid = one.grid(axes.setdefault((one.dim, coordinate), rows_axis), regridder)
            by_name[one.variable.name] = results_of(one, grid)
        return Result(
            self.dataset.changed(self._with_others(by_name), regridder),
            self.subject,
            self._facts(labels.shape[0]),
            Variable.plain(self.groups.coordinate.array if self.groups.coordinate else labels, name="ids"),
            has_keys=bool(self.groups.coordinate or self.groups.compact) and not self.reducing.subtracts,
        )

    def _row_coordinate(self, labels: Source, dim: str, group: str) -> Coordinate:
        """Return the coordinate of the rows, for the variables of one group of the file."""
        numbering = Coordinate(array=labels, name=dim, dims=(dim,), attributes={"long_name": "segment id"})
        return (self.groups.coordinate or numbering).mapped(
            lambda one: one.replace(name=posixpath.join(group, one.name))
        )

    def _with_others(self, results: dict[str, list[Variable]]) -> list[Variable]:
        """Return the results, and in their places the variables that have none of the grouped axes."""
        grouped = {
            one.dims[axis] for one in self.dataset.variables for axis in self.axes.get(one.name, ())
        } - {None}
        variables: list[Variable] = []
        for variable in self.dataset.variables:
            if variable.name in self.axes:
                variables += results[variable.name]
            elif grouped & set(variable.dims):
                notices.note(f"{variable.name} is left out: it has only some of the grouped axes.")
            else:
                variables.append(variable)
        return variables

    def _facts(self, count: int) -> dict[str, object]:
        return {
            "axis": self.reduced[0].axis,
            "axes": list(self.reduced[0].axes),
            "ids_shape": list(self.groups.ids.shape),
            "sorted": not self.spec.unsorted,
            "num_segments": count,
            **reduction_facts(self.reducing, []),
        }
