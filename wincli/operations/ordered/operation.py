"""scan, and reduce-window with spans, from a dataset to a dataset."""

from collections.abc import Callable, Mapping
from functools import partial
from math import prod

import numpy as np

from wincli import notices
from wincli.errors import UsageError
from wincli.formulas.terms import BOOL
from wincli.geometry.axis import Reach
from wincli.geometry.boxes import Layout, Shape, ceil_div, split
from wincli.geometry.tiling import Demand
from wincli.geometry.windows import resolve_windows
from wincli.model.dataset import Dataset
from wincli.model.grid import Grid
from wincli.model.regridding import Regridder
from wincli.model.variable import Variable
from wincli.operations.datasets import Result, require_some
from wincli.operations.extreme_coordinates import located, single_axis
from wincli.operations.lowering import Asked, Lowering, Pass, Spreading
from wincli.operations.ordered.line import Line, microseconds_in
from wincli.operations.ordered.order import Order, Restarts, RowEdges
from wincli.operations.ordered.passes import AxisSpans, Ending, SpanPass
from wincli.operations.ordered.scans import plan_scan
from wincli.operations.overlays import Overlays
from wincli.operations.program import Program
from wincli.operations.reduction import Reduction, check_reducers, reduction_facts
from wincli.operations.segment.keys import with_keys_shown
from wincli.records import NamedTuple
from wincli.sources import MemoryArray, Ramp, Source, View
from wincli.specs.periods import duration_text
from wincli.specs.reduction import ReductionSpec
from wincli.specs.window import WindowSpec
from wincli.stages import Stager
from wincli.views.cells import Decoded
from wincli.views.mapped import Mapped
from wincli.views.shaped import Broadcast


class _Reduced(View):
    """One reducer's results. They can be read only once they are staged, by `plan`."""

    def __init__(
        self,
        cells: Decoded,
        shape: Shape,
        reduction: Reduction,
        plan: Callable[[Stager, Decoded, Ending], Source],
    ) -> None:
        super().__init__(
            cells, Layout(shape, reduction.dtype.itemsize, fortran=cells.layout.fortran), reduction.dtype
        )
        self.cells, self.ending, self.plan = cells, Ending(reduction.reducer, reduction), plan

    def staged(self, stager: Stager) -> Source:
        return self.plan(stager, self.cells.suited(stager, Demand.copy(self.cells.layout)), self.ending)


def _over_spans(spans: Mapping[int, AxisSpans], stager: Stager, cells: Decoded, ending: Ending) -> Source:
    return SpanPass(
        cells, {axis: one._replace(edges=stager.readable(one.edges)) for axis, one in spans.items()}, ending
    )


def _scanned(axis: int, restarts: Source, stager: Stager, cells: Decoded, ending: Ending) -> Source:
    return plan_scan(stager, cells, axis, stager.readable(restarts), ending)


class Way(NamedTuple):
    """How the cells of one variable are gone through: over spans or, without any, in a scan."""

    axes: tuple[int, ...]
    grid: Grid
    order: Order
    spans: Mapping[int, AxisSpans] = {}
    keeps_missing: bool = False

    def result(self, one: Pass, asked: Asked) -> Variable:
        (statistic, spec), variable, (axis, *_), order = asked, one.variable, self.axes, self.order
        shape, overlay = (
            variable.array.shape,
            one.overlay.mapped(partial(self.order.arranged, axis=self.axes[0])),
        )
        if order.leaves_rows_out and order.groups:
            kept: Source = Broadcast(Mapped(partial(np.less_equal, 0), BOOL, order.groups), [axis], shape)
            overlay = overlay._replace(
                present=Mapped(np.logical_and, BOOL, overlay.present, kept) if overlay.present else kept
            )
        cells = prod(own.reach.span(1) for own in self.spans.values()) if self.spans else shape[axis]
        bound = partial(
            Reduction, spec, statistic, variable, cells, keeps_missing=self.keeps_missing, overlay=overlay
        )
        reduction = bound()
        if self.spans:
            plan = partial(_over_spans, self.spans)
        elif reduction.reducer.is_holistic:
            raise UsageError(
                f"{statistic.name} needs all its cells at once, and so can't be scanned. "
                f"Use `wincli reduce-window -w {shape[axis]} -p causal`."
            )
        else:
            reduction = bound(has_holes=True) if reduction.needs_count else reduction
            no_restarts = Broadcast(MemoryArray(np.array(False)), [], (order.size,))
            plan = partial(_scanned, axis, Restarts(order.groups) if order.groups else no_restarts)
        overlay = overlay if reduction.is_weighted else overlay._replace(weights=None)
        decoded = Decoded(order.arranged(variable.array, axis), reduction.decoding, overlay)
        array = order.restored(_Reduced(decoded, self.grid.shape, reduction, plan), axis)
        array = order.renumbered(array, axis, shape) if reduction.reducer.gives_index else array
        names = [variable.dims[one] for one in self.axes]
        result = reduction.result(variable, array, self.grid, names, variable.encoding)
        if not reduction.row.gives_coordinate:
            return result
        along = variable.grid.axes[single_axis(statistic.name, self.axes, "windowed")]
        return located(result, shape, axis, along.positions if along.name else None, spec)

    def spread(self, shape: Shape, result: Variable) -> Spreading:
        if self.grid.shape != shape:
            raise UsageError(
                "For each cell to see its own window, the windows of --output-size must not overlap. "
                "Give sizes that divide the input's."
            )
        return Spreading(result.array, holds_own_cell=True)


def reduced_by(
    reducing: ReductionSpec,
    given: Dataset,
    overlays: Overlays,
    way_of: Callable[[Variable], Way | None],
    regridder: Regridder,
) -> tuple[Dataset, Variable, Way]:
    """Return the results, and the variable and the way that the report is about."""
    overlays.check(reducing)
    program, spec = Program(reducing, given), reducing.for_variables(len(given.variables))
    lowerings, others, done = {}, [], []
    for variable in program.dataset.variables:
        way = way_of(variable)
        # A table's text and dates stay beside results that have its rows.
        is_kept = (
            way
            and given.has_several
            and not variable.holds_numbers
            and way.grid.shape == variable.array.shape
        )
        if not way or (is_kept and variable not in program.frames):
            others.append(variable)
        elif program.runs_on(variable):
            frame = variable if spec.missing.raw else variable.self_contained()
            lowering = Lowering(
                program.formulas_on(variable),
                spec,
                given,
                frame,
                overlays,
                way.axes,
                may_be_empty=way.order.leaves_rows_out,
            )
            while passes := lowering.passes():
                for one in passes:
                    for asked in one.asked:
                        lowering.take(
                            one, asked, [way.result(one, asked)], partial(way.spread, variable.array.shape)
                        )
            lowerings[variable.name] = lowering
            done.append((variable, way))
    require_some([variable for variable, _ in done])
    return program.dataset.changed(program.results(lowerings, others), regridder), *done[0]


def along_line(
    line: Line,
    order: Order,
    spans: AxisSpans | None,
    reducing: ReductionSpec,
    overlays: Overlays,
    keeps_missing: bool = False,
) -> Result:
    """Scan along a line or, with `spans`, reduce a window for each of its rows."""
    check_reducers(reducing, "reduce-window" if spans else "scan")
    if order.leaves_rows_out:
        reducing = reducing._replace(marks_empty="all")
        notices.warn("Some rows have no group or no time, and so no result.")

    def way_of(variable: Variable) -> Way | None:
        if (axis := line.axes.get(variable.name)) is None:
            return None
        return Way((axis,), variable.grid, order, {axis: spans} if spans else {}, keeps_missing)

    dataset, subject, way = reduced_by(reducing, line.dataset, overlays, way_of, Regridder())
    facts = {"axis": way.axes[0], "axes": list(way.axes), **reduction_facts(reducing, [])}
    facts |= {"longest_window": spans.reach.extent} if spans else {}
    return Result(with_keys_shown(dataset, line.keys), subject, facts)


def window_edges(spec: WindowSpec, line: Line, order: Order) -> Source:
    """Return the start and the stop of each row's window, which is one of a duration or of so many rows."""
    is_plain = {*spec.strides, *spec.base_dilations, *spec.window_dilations} == {1}
    if (
        not is_plain
        or spec.stencil
        or spec.pad_modes
        or spec.pad_value is not None
        or len(spec.window) != 1
        or not spec.window[0]
    ):
        raise UsageError(
            "Windows by duration or within groups have one size, and a result for each row. "
            "Drop the strides, dilations, taps and filled padding; `wincli segment` gives a result for "
            "each group."
        )
    if not spec.duration:
        with notices.muted():
            [window] = resolve_windows(spec._replace(axes=None), (order.size,)).windows
        if min(window.low, window.high) < 0 or window.low + window.high != window.window - 1:
            raise UsageError(
                "Windows within groups must keep the shape. Add --padding causal or --padding same."
            )
        return RowEdges(
            Ramp(order.size),
            order.groups,
            min(window.low, order.size) + 1,
            min(window.high, order.size) or None,
        )
    time = line.order
    if not (time and order.times and (time.times or microseconds_in(time))):
        raise UsageError(
            f"--window {duration_text(spec.duration)} needs a time axis, and the input has none"
            f"{' among --axes' if spec.axes else ''}. Name a column of dates with --on, or count cells, as "
            "in -w 7."
        )
    length = spec.duration * (1000 if time.times and time.times.is_in_nanoseconds else 1)
    if spec.padding not in ("valid", "causal", "same") or length >= 2**61:
        raise UsageError(
            "A window of a duration ends at its step or, with --padding same, is centred on it. Use one "
            "of these."
        )
    if spec.padding == "same":
        return RowEdges(order.times, order.groups, ceil_div(length, 2), length // 2)
    return RowEdges(order.times, order.groups, length, None)


def measured(edges: Source) -> AxisSpans:
    """Return the spans of some rows, each of which lies in its own window."""
    size, before, after = edges.shape[0], 0, 1
    for rows in split(range(size), 2**18):
        own = edges.read((rows, range(2))) - np.arange(rows.start, rows.stop)[:, None]
        before, after = max(before, -int(own[:, 0].min())), max(after, int(own[:, 1].max()))
    return AxisSpans(edges, Reach(size, size, extent=before + after, first=-before))
