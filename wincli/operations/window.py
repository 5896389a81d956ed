"""reduce-window."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array, DType, Readable, WithLeadingAxis, cut
from wincli.errors import UsageError
from wincli.geometry.axis import AxisWindow, Windows
from wincli.geometry.boxes import Box, Shape, overlap
from wincli.geometry.tiling import Demand
from wincli.geometry.windows import Geometry
from wincli.kernels.compiled_windows import CompiledWindows, Held
from wincli.kernels.taps import cell_counts
from wincli.metadata.decoding import resolve_decoding
from wincli.metadata.variable import Encoding, Metadata, Variable
from wincli.operations.coordinates import follow
from wincli.operations.filled import Filled, check_amount, has_holes, resolve_modes
from wincli.operations.plan import Computed, Plan, Sweep, with_ones, without
from wincli.operations.reduction import ReduceFlags, Reduction
from wincli.operations.window_ends import Cells
from wincli.operations.window_passes import ListingPass
from wincli.operations.window_stages import plan_fold
from wincli.parsing import listed
from wincli.reducers.base import Fold, Listing, State
from wincli.reducers.numbers import beyond_float64, scalar


class EdgeFlags(NamedTuple):
    pad_mode: object = None
    pad_value: object = None
    keep_missing: bool = False


class _Finish(NamedTuple):
    reduction: Reduction
    cells: Readable
    windows: Windows
    # The input, if its missing cells are to stay missing.
    mask_source: Readable | None

    @property
    def dtype(self) -> DType:
        return self.reduction.dtype

    @property
    def compiles(self) -> bool:
        is_renumbered = self.reduction.reducer.needs_index and isinstance(self.cells, Filled)
        return not is_renumbered and self.reduction.finishing() is not None

    def write(self, kernel: CompiledWindows, held: Held, tile: Box, result: Array) -> bool:
        finishing = self.reduction.finishing()
        assert finishing
        if self.mask_source is not None:
            finishing = finishing._replace(
                present=self.reduction.decoding.decode(self.mask_source.read(tile))[1]
            )
        gaps = kernel.reduce(held, tile, finishing, result)
        if gaps >= 0:
            self.reduction.checked(result, gaps)
        return gaps >= 0

    def for_tile(self, tile: Box) -> Callable[[State, Box], Array]:
        reduction = self.reduction
        stored = None if self.mask_source is None else self.mask_source.read(tile)

        def finish(state: State, block: Box) -> Array:
            count = reduction.count_in(state)
            if count is None:
                count = cell_counts(self.windows, block) if reduction.needs_count else np.ones((), np.int64)
            if reduction.reducer.needs_index and isinstance(self.cells, Filled):
                assert isinstance(reduction.reducer, Fold)
                state = (
                    state[0],
                    self.cells.source_index(reduction.reducer.finish(state, count)),
                    *state[2:],
                )
            present = None if stored is None else reduction.decoding.decode(cut(stored, block, tile))[1]
            return reduction.finish(state, count, missing=None if present is None else ~present)

        return finish


def _rows_read(axis: int, window: AxisWindow, tile: Box) -> range:
    """The tile's hull, the cells that padding may mirror, and its own, which --keep-missing looks at."""
    cells, mirrored = window.hull(tile[axis]), max(window.low, 0) + max(window.high, 0) + 1
    start, stop = cells.start - mirrored, cells.stop + mirrored
    if window.outputs == window.size:
        start, stop = min(start, tile[axis].start), max(stop, tile[axis].stop)
    return overlap(range(start, stop), range(window.size))


def _check_rank(windows: Windows, reduction: Reduction) -> None:
    """NumPy allows 64 axes. The taps of a window take one more or, if all are listed, one for each axis."""
    touched = sum(not window.is_untouched for window in windows)
    is_listing = isinstance(reduction.reducer, Listing)
    if len(windows) + (touched if is_listing else min(touched, 1)) > 64:
        raise UsageError(
            f"The array has {len(windows)} axes, and windows of {reduction.name} take at most "
            f"{32 if is_listing else 63}. Drop those of length 1."
        )


def _exact_type(coordinate: Variable) -> DType | None:
    """The coordinate's own type, if float64 would lose digits of it, as of times in nanoseconds."""
    array, decoding = coordinate.array, resolve_decoding(coordinate.array.dtype, coordinate.meta.attributes)
    if decoding.dtype.kind not in "iu" or decoding.dtype.itemsize < 8:
        return None
    for _, stored in array.slabs():
        values, present = decoding.decode(stored)
        if beyond_float64(values if present is None else values[present]):
            return decoding.dtype
    return None


class WindowOperation:
    decodes = True

    def __init__(self, source: Variable, geometry: Geometry, flags: ReduceFlags, edges: EdgeFlags) -> None:
        self.source = source
        self.geometry = geometry
        self.shape = geometry.output_shape
        self.edges = edges
        self.modes = resolve_modes(geometry, edges.pad_mode, edges.pad_value)
        cells = prod(
            window.window if axis in self.modes else window.most_cells
            for axis, window in enumerate(geometry.windows)
        )
        holes = has_holes(geometry.windows, self.modes)
        self.reduction = Reduction(flags, "max", source, cells, holes=holes)
        self.dtype = self.reduction.dtype
        if edges.keep_missing:
            self.reduction.keep_missing()
        self.pad_value = None
        if edges.pad_value is not None:
            self.pad_value = scalar(edges.pad_value, self.reduction.decoding.dtype, "--pad-value")
        if edges.keep_missing and self.shape != source.array.shape:
            raise UsageError(
                f"--keep-missing needs a result of the input's shape {listed(source.array.shape)}, not "
                f"{listed(self.shape)}. Use --padding same with strides of 1."
            )
        padded = [geometry.windows[axis].padded for axis in self.modes]
        if max(prod(self.shape), *self.shape, prod(padded)) >= 2**60:
            raise UsageError(
                f"The padding and dilations ask for an array of shape {listed(self.shape)}, which no disk "
                "holds. Use smaller ones."
            )
        check_amount(geometry.windows, self.modes)
        _check_rank(geometry.windows, self.reduction)

    def result(self, plan: Plan, corner: Shape) -> Computed:
        array, squeezed = self.source.array, self.geometry.squeezed
        outputs = with_ones(corner, squeezed)
        windows = tuple(
            w._replace(outputs=count) for w, count in zip(self.geometry.windows, outputs, strict=True)
        )
        if not windows:
            array, windows, squeezed = WithLeadingAxis(array), (AxisWindow.untouched(1),), (0,)
        if array.layout.chunks:
            array = self._suited(plan, array, windows)
        earlier_stages, slowest = len(plan.stages), array.layout.slowest_axis
        result = self._passes(plan, array, windows)
        if len(plan.stages) == earlier_stages and self.modes.get(slowest) != "wrap":
            result.sweep = Sweep(array, partial(_rows_read, slowest, windows[slowest]))
        result.squeezed = squeezed
        return result

    def _suited(self, plan: Plan, array: Readable, windows: Windows) -> Readable:
        # Long windows are read in pieces, so only the near part of a halo makes tiles inflate a chunk twice.
        if isinstance(self.reduction.reducer, Fold):
            windows = tuple(AxisWindow.untouched(w.size) if w.span(1) > 64 else w for w in windows)
        demand = Demand(array.layout, windows, array.dtype.itemsize, 2 * self.dtype.itemsize)
        sink = array.layout._replace(shape=demand.shape, chunks=None)
        return plan.suited(array, demand, sink, self.reduction.reducer.rounds)

    def _passes(self, plan: Plan, array: Readable, windows: Windows) -> Computed:
        reduction = self.reduction
        mask_source = array if self.edges.keep_missing and reduction.decoding.has_gaps else None
        if self.modes:
            array = Filled(array, windows, self.modes, self.pad_value)
            windows = array.windows
        feed, finish = Cells(array, reduction.decoding), _Finish(reduction, array, windows, mask_source)
        if isinstance(reduction.reducer, Listing):
            return ListingPass(feed, windows, finish, reduction.reducer)
        assert isinstance(reduction.reducer, Fold)
        return plan_fold(plan, feed, windows, finish, reduction.reducer)

    def metadata(self, plan: Plan) -> Metadata:
        meta, squeezed = self.source.meta, self.geometry.squeezed
        by_name = dict(zip(meta.dims, self.geometry.windows, strict=False))
        moved = [axis for axis, w in enumerate(self.geometry.windows) if w.stride > 1 or w.outputs != w.size]
        moved_dims = {meta.dims[axis] for axis in moved if meta.dims}
        gone = {meta.dims[axis] for axis in squeezed if meta.dims}

        def averaged(coordinate: Variable) -> Variable | None:
            dims = coordinate.meta.dims
            if (
                gone & set(dims)
                or not set(dims) <= set(meta.dims)
                or coordinate.array.dtype.kind not in "iuf"
            ):
                return None
            windows = tuple(
                by_name[d] if d in moved_dims else AxisWindow.untouched(by_name[d].size) for d in dims
            )
            geometry = self.geometry._replace(windows=windows, axes=(), squeezed=())
            with notices.collect():
                flags = ReduceFlags("mean", dtype=_exact_type(coordinate))
                mean = WindowOperation(coordinate, geometry, flags, EdgeFlags())
            values = plan.store(f"coordinate {coordinate.meta.name}", mean.result(plan, mean.shape))
            attributes = mean.reduction.attributes(coordinate, same_grid=False)
            return Variable(values, coordinate.meta._replace(attributes=attributes, encoding=Encoding()))

        chunks, shards = (
            without(part, squeezed) if part else None for part in (meta.encoding.chunks, meta.encoding.shards)
        )
        result = meta._replace(
            attributes=self.reduction.attributes(self.source, same_grid=not moved),
            dims=without(meta.dims, squeezed),
            encoding=meta.encoding._replace(chunks=chunks, shards=shards, fill_value=None),
        )
        return follow(plan, result, moved_dims | gone, averaged)

    def facts(self) -> dict[str, Any]:
        facts = self.geometry.facts()
        filling = {"pad_modes": [self.modes.get(axis, "none") for axis in range(len(self.geometry.windows))]}
        return {**facts, **filling, **self.reduction.facts(facts["defaulted"])}
