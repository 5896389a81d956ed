"""segment, from a dataset to a dataset.

The shape of its result depends on the ids, so it comes in three parts, between which the engine reads those:
`find_keys` says what the rows are grouped by, `SegmentReduction` says what must be surveyed, and it then
advances with the census.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from wincli import notices
from wincli.model.axis import Axis
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.grid import Grid
from wincli.model.regridding import Regridder
from wincli.model.values import Values
from wincli.model.variable import Variable
from wincli.operations.alignment import SideInput
from wincli.operations.datasets import Result, require_some
from wincli.operations.lowering import Asked, Lowering, Pass
from wincli.operations.operands import Operands, frame_of
from wincli.operations.overlays import Overlays
from wincli.operations.program import Program
from wincli.operations.reduction import Reduction, reduction_facts
from wincli.operations.segment.census import Census
from wincli.operations.segment.combining import EmptyReport, SegmentStatistic
from wincli.operations.segment.groups import Grouping, by_bins, by_ids, by_values, find_key
from wincli.operations.segment.periods import by_periods, time_order
from wincli.operations.segment.placement import place_ids
from wincli.operations.segment.rows import Rows
from wincli.operations.segment.segmentation import Segmentation
from wincli.operations.segment.spread import spread_over_cells
from wincli.operations.segment.stages import segmented
from wincli.operations.timeline import period_of, placing_times, time_axis
from wincli.sources import Source
from wincli.specs.axes import Axes
from wincli.specs.formulas import DATA, parse_cell_formula
from wincli.specs.reduction import AS_DECLARED, MissingSpec, ReductionSpec
from wincli.specs.segment import SegmentSpec
from wincli.views.cells import NO_OVERLAY, Overlay


class Keys(NamedTuple):
    """What the rows are grouped by."""

    # The ids, or the values that decide each row's group, with their axes in the data's order.
    values: Values
    # By the name of each variable that has them, the axes that are grouped.
    axes: dict[str, tuple[int, ...]]
    # The coordinate that --by or --resample names, and the field of its dates.
    coordinate: Coordinate | None = None
    field: str | None = None


def find_keys(spec: SegmentSpec, dataset: Dataset, ids: SideInput | None, overlays: Overlays) -> Keys:
    spec = spec._replace(axes=dataset.resolved(spec.axes))
    if ids:
        array, axes = place_ids(spec, dataset, ids)
        return Keys(ids.variable.replace(array=array), axes)
    if spec.period:
        key, field = time_axis(dataset, dataset.variables, "--resample", spec.axes), None
    elif _is_formula(str(spec.by), dataset, overlays):
        formula = parse_cell_formula(str(spec.by), "--by")
        frame, field = frame_of(formula, dataset), None
        key, own_axes = Operands(dataset, frame, overlays.operands, AS_DECLARED).key(formula)
        spec = spec if all(key.dims) else spec._replace(axes=Axes(own_axes))
    else:
        key, field = find_key(str(spec.by), dataset)
    placing = key = key.as_counts()
    if period := spec.period or field:
        placing = placing_times(dataset, key, partial(period_of, period))
    array, axes = place_ids(spec, dataset, SideInput.of(placing, "--by"))
    return Keys(placing.replace(array=array), axes, key, field)


def _is_formula(text: str, dataset: Dataset, overlays: Overlays) -> bool:
    """A name in the input wins, since a column may well be called `depth (m)`."""
    if dataset.key_named(text) or dataset.key_named(text.rpartition(".")[0]):
        return False
    return text in (DATA, *overlays.operands) or bool(re.search(r"[^\w\s.]|^axis_\d+$", text))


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


class _Request(NamedTuple):
    """One reducer of one array, with the statistics that it takes, and where its results go."""

    segmentation: Segmentation
    spec: ReductionSpec
    statistics: list[SegmentStatistic]
    take: Callable[[list[Variable], Rows], object]


class _Reading(NamedTuple):
    """One pass over the rows of an array, for statistics that are all folds or all holistic."""

    segmentation: Segmentation
    statistics: list[SegmentStatistic]
    # How often the array is read in all.
    passes: int


class SegmentReduction:
    """The formulas of each variable, a depth of reducers at a time.

    Each pass over an array has one of `batchings`. `advance` takes their census, until none are left.
    """

    def __init__(
        self,
        spec: SegmentSpec,
        reducing: ReductionSpec,
        given: Dataset,
        keys: Keys,
        overlays: Overlays,
        budget: int,
    ) -> None:
        overlays.check(reducing)
        reducing.check_one_shape()
        self.spec, self.reducing = spec, reducing.for_variables(len(given.variables))
        self.program, self.axes, self.budget = Program(reducing, given), keys.axes, budget
        self.dataset, self.groups = self.program.dataset, _grouping(spec, reducing, keys, budget)
        grouped = [
            one for one in self.dataset.variables if one.name in keys.axes and self.program.runs_on(one)
        ]
        require_some(grouped)
        self.subject = grouped[0]
        self.lowerings = {one.name: self._lowering(one, given, overlays) for one in grouped}
        self.first = self._segmentation(self.lowerings[self.subject.name].frame)
        self.regridder, self.totals = Regridder(self._summed), dict[Coordinate, Variable]()
        self.row_axes: dict[object, Axis] = {}
        self.row_coordinates: dict[tuple[str, str], Coordinate] = {}
        requests = self._requests()
        requests[0].statistics[0] = requests[0].statistics[0]._replace(report=self._empty_report())
        # The grids of the results take the sums of the measures, which therefore come first.
        self._plan([*self._measures(), *requests])

    def _lowering(self, variable: Variable, given: Dataset, overlays: Overlays) -> Lowering:
        frame = variable if self.reducing.missing.raw else variable.self_contained()
        formulas, axes = self.program.formulas_on(variable), self.axes[variable.name]
        return Lowering(formulas, self.reducing, given, frame, overlays, axes, may_be_empty=True)

    def _segmentation(
        self, variable: Variable, missing: MissingSpec = AS_DECLARED, overlay: Overlay = NO_OVERLAY
    ) -> Segmentation:
        return Segmentation(variable, self.axes[variable.name], self.groups, missing, overlay)

    def _requests(self) -> list[_Request]:
        def take(lowering: Lowering, one: Pass, asked: Asked, results: list[Variable], rows: Rows) -> None:
            frame = lowering.frame
            lowering.take(
                one,
                asked,
                results,
                partial(spread_over_cells, rows, self.axes[frame.name], frame.array.layout),
            )

        requests = []
        for lowering in self.lowerings.values():
            for one in lowering.passes():
                segmentation = self._segmentation(one.variable, one.missing, one.overlay)
                for statistic, spec in one.asked:
                    statistics = list(segmentation.statistics(statistic, spec))
                    requests.append(
                        _Request(
                            segmentation, spec, statistics, partial(take, lowering, one, (statistic, spec))
                        )
                    )
        return requests

    def _measures(self) -> Iterator[_Request]:
        """Ask for the sums of the cell measures that lie on the grouped axes."""

        def take(measure: Coordinate, results: list[Variable], rows: Rows) -> None:
            self.totals[measure] = results[0]

        dims, total = [self.subject.dims[axis] for axis in self.first.axes], ReductionSpec.of("sum")
        for one in self.dataset.coordinates if self.reducing.is_reduced and dims and all(dims) else ():
            if one.measure and one.holds_numbers and set(dims) <= set(one.dims):
                variable, axes = SideInput.of(one, "").variable, tuple(map(one.dims.index, dims))
                segmentation = Segmentation(variable, axes, self.groups, AS_DECLARED)
                statistics = list(segmentation.statistics(total.statistics[0], total))
                yield _Request(segmentation, total, statistics, partial(take, one))

    def _summed(self, measure: Coordinate, changes: object) -> Coordinate | None:
        if not (total := self.totals.get(measure)):
            return None
        return measure.replace(
            array=total.array,
            dims=total.dims,
            attributes=total.attributes,
            packing=total.packing,
            encoding=total.encoding,
        )

    def _plan(self, requests: list[_Request]) -> None:
        families: dict[tuple[Segmentation, bool], list[SegmentStatistic]] = defaultdict(list)
        for request in requests:
            for one in request.statistics:
                families[request.segmentation, one.reduction.reducer.is_holistic].append(one)
        self.requests = requests
        self.readings = [
            _Reading(segmentation, statistics, 1 + ((segmentation, not is_holistic) in families))
            for (segmentation, is_holistic), statistics in families.items()
        ]
        self.batchings = [one.segmentation.batching(one.statistics, self.budget) for one in self.readings]

    def advance(self, census: Census) -> None:
        """Hand out the results of the present passes, and plan those of the next depth."""
        computed: dict[Reduction, tuple[Source, Rows]] = {}
        for (segmentation, statistics, passes), batching in zip(self.readings, self.batchings, strict=True):
            rows = census.rows(batching)
            shape = segmentation.regrouped(segmentation.variable.array.shape, census.labels.shape[0])
            arrays = segmented(rows, batching, passes, statistics, shape)
            computed |= {one.reduction: (array, rows) for one, array in zip(statistics, arrays, strict=True)}
        for segmentation, spec, statistics, take in self.requests:
            grid = self._grid(segmentation, census.labels)
            results = [
                segmentation.result(one.reduction, spec, computed[one.reduction][0], grid)
                for one in statistics
            ]
            take(results, computed[statistics[0].reduction][1])
        self._plan(self._requests())

    def _grid(self, one: Segmentation, labels: Source) -> Grid:
        [count], variable = labels.shape, one.variable
        if not self.reducing.is_reduced:
            return variable.grid  # the results are only ever seen spread over the cells
        if variable.name not in self.lowerings:
            return one.grid(Axis(self.first.dim, count), Regridder())
        old = variable.grid.axes[one.axis].coordinate if one.axes else None
        group = posixpath.dirname((old or variable).name)
        coordinate = self._row_coordinate(labels, one.dim, group) if one.dim else None
        rows = self.row_axes.setdefault((one.dim, coordinate), one.rows_axis(coordinate, count))
        return one.grid(rows, self.regridder)

    def _empty_report(self) -> EmptyReport | None:
        groups = self.groups
        if self.reducing.fill is not None or not self.reducing.is_reduced:
            return None
        if self.spec.edges:
            return EmptyReport("Empty bins: {count}. Set their value with --fill VALUE.")
        ignored = () if groups.compact else (int(one) for one in groups.ignored if one % 1 == 0)
        text = "Empty segments: {count}. Set their value with --fill VALUE, or drop them with --compact."
        return EmptyReport(text, frozenset(ignored))

    def result(self, census: Census) -> Result:
        labels, variables = census.labels, self.program.results(self.lowerings, self._untouched())
        return Result(
            self.dataset.changed(variables, self.regridder),
            self.subject,
            self._facts(labels.shape[0]),
            Variable.plain(self.groups.coordinate.array if self.groups.coordinate else labels, name="ids"),
            has_keys=bool(self.groups.coordinate or self.groups.compact) and self.reducing.is_reduced,
        )

    def _row_coordinate(self, labels: Source, dim: str, group: str) -> Coordinate:
        """Return the coordinate of the rows, for the variables of one group of the file."""
        if (dim, group) not in self.row_coordinates:
            numbering = Coordinate(
                array=labels, name=dim, dims=(dim,), attributes={"long_name": "segment id"}
            )
            self.row_coordinates[dim, group] = (self.groups.coordinate or numbering).mapped(
                lambda one: one.replace(name=posixpath.join(group, one.name))
            )
        return self.row_coordinates[dim, group]

    def _untouched(self) -> Iterator[Variable]:
        """Yield the variables that have none of the grouped axes."""
        grouped = {
            one.dims[axis] for one in self.dataset.variables for axis in self.axes.get(one.name, ())
        } - {None}
        for variable in (one for one in self.dataset.variables if one.name not in self.axes):
            if grouped & set(variable.dims):
                notices.note(f"{variable.name} is left out: it has only some of the grouped axes.")
            else:
                yield variable

    def _facts(self, count: int) -> dict[str, object]:
        return {
            "axis": self.first.axis,
            "axes": list(self.first.axes),
            "ids_shape": list(self.groups.ids.shape),
            "sorted": not self.spec.unsorted,
            "num_segments": count,
            **reduction_facts(self.reducing, []),
        }
