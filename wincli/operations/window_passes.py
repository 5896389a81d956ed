"""What one tile of a windowed reduction does."""

from collections.abc import Iterator
from math import prod

import numpy as np

from wincli.arrays import Array, Readable, cut
from wincli.geometry.axis import AxisWindow, Windows, hull
from wincli.geometry.blocks import Blocking
from wincli.geometry.boxes import Box, Shape, box_shape, ceil_div, replaced, split
from wincli.geometry.tiling import Demand, working_cells
from wincli.kernels.choice import extension
from wincli.kernels.compiled import working_dtype
from wincli.kernels.compiled_windows import CompiledWindows, suits
from wincli.kernels.fold import fold_whole_axis, fold_windows
from wincli.kernels.listing import list_windows
from wincli.operations.filled import Filled
from wincli.operations.plan import Computed
from wincli.operations.window_ends import Cells, Ending, Feed
from wincli.reducers.base import Fold, Listing, Reducer, State, from_records

# 2 MiB, and room for a halo.
_BLOCK_BYTES = 9 * 2**18
# How many arrays of a block's size a fold holds at its peak.
_FOLD_COPIES = 8
# What NumPy takes for each result that it finishes, beyond the state.
_FINISHING_BYTES = 48


class _Pass(Computed):
    """Reads the hull of a tile once. A compiled kernel takes it whole, and NumPy in blocks."""

    # Whether a compiled kernel can be given a tile's windows as they are.
    takes_whole_tiles = True

    def __init__(
        self, feed: Feed, ending: Ending, compiled: CompiledWindows | None, blocking: Blocking, work: int
    ) -> None:
        self.feed = feed
        self.ending = ending
        self.compiled = compiled
        self.blocking = blocking
        self.windows = blocking.windows
        self.is_fused = compiled is not None and ending.compiles and self.takes_whole_tiles
        self.suits_threads = compiled is not None and feed.array.suits_threads
        source, self.as_read, copies = feed.array.layout, self.windows, 1
        if isinstance(filled := feed.array, Filled):
            if self.is_fused and self.windows == filled.windows:
                source, self.as_read, copies = (
                    filled.source.layout,
                    filled.original,
                    1 + ("wrap" in filled.modes.values()),
                )
            else:
                copies = 3
        per_output = ending.dtype.itemsize * (2 - self.is_fused)
        demand = Demand(source, self.as_read, source.itemsize * copies, per_output, self._scratch, work)
        self._set_layout(ending.dtype, demand)

    def _scratch(self, tile: Shape) -> int:
        filled = self.feed.array
        margins = filled.margin_bytes(tile) if isinstance(filled, Filled) else 0
        return margins + (self._compiled_scratch(tile) if self.compiled else self._numpy_scratch(tile))

    def _compiled_scratch(self, tile: Shape) -> int:
        assert self.compiled
        filled = self.feed.array
        pads_by_axis = isinstance(self, FoldPass) and isinstance(filled, Filled) and filled.value is None
        windows = self.as_read if pads_by_axis else self.windows
        spans = tuple(max(window.span(count), count) for window, count in zip(windows, tile, strict=True))
        states = 0 if self.is_fused else min(prod(tile), self.blocking.most_outputs)
        return self.compiled.scratch(spans) + states * (2 * self.compiled.cell_bytes + _FINISHING_BYTES)

    def _numpy_scratch(self, tile: Shape) -> int:
        raise NotImplementedError

    def _reduce_with_numpy(self, feed: Feed, block: Box, cells: Box) -> State:
        raise NotImplementedError

    def _kernel(self, cells: Box) -> CompiledWindows | None:
        # A worker on a cluster may lack the extension that the plan was made for.
        return self.compiled if all(cells) and extension() else None

    def _reduce(self, feed: Feed, block: Box, cells: Box) -> State:
        if kernel := self._kernel(cells):
            return kernel.state(feed.held(cells), block, self.is_fused)
        return self._reduce_with_numpy(feed, block, cells)

    def _states(self, tile: Box) -> Iterator[tuple[Box, State]]:
        feed = self.feed._replace(array=self.feed.array.holding(hull(self.windows, tile)))
        for block in self.blocking.blocks(tile):
            yield block, self._reduce(feed, block, hull(self.windows, block))

    def read(self, box: Box) -> Array:
        result = np.empty(box_shape(box), self.dtype, "F" if self.layout.fortran else "C")
        cells = hull(self.windows, box)
        kernel = self._kernel(cells) if self.is_fused else None
        if result.size and not (kernel and self.ending.write(kernel, self.feed.held(cells), box, result)):
            finish = self.ending.for_tile(box)
            for block, state in self._states(box):
                cut(result, block, box)[...] = finish(state, block)
        return result


def _compiled(feed: Feed, windows: Windows, reducer: Reducer) -> CompiledWindows | None:
    if not (feed.compiles(reducer) and suits(windows, reducer)):
        return None
    decoding = feed.decoding if isinstance(feed, Cells) else None
    itemsize = working_dtype(decoding.dtype).itemsize if decoding else 0
    return CompiledWindows(
        reducer, itemsize, windows, feed.array.layout.fortran, bool(decoding and decoding.has_gaps)
    )


class FoldPass(_Pass):
    def __init__(
        self, feed: Feed, windows: Windows, ending: Ending, fold: Fold, as_planned: Windows | None = None
    ) -> None:
        self.fold = fold
        # A wide state has no more than one or two fields' temporaries at a time.
        state_bytes = max(fold.record.itemsize, 4)
        self.scratch_per_cell = min(_FOLD_COPIES * state_bytes, 4 * state_bytes + 64)
        one_window = working_cells(as_planned or windows, (1,) * len(windows))
        most_cells = max(_BLOCK_BYTES // min(fold.record.itemsize, 16), 8 * one_window)
        blocking = Blocking(as_planned or windows, most_cells, most_cells)
        super().__init__(feed, ending, _compiled(feed, windows, fold), blocking, fold.record.itemsize)
        self.windows = windows

    def _numpy_scratch(self, tile: Shape) -> int:
        return min(working_cells(self.windows, tile), self.blocking.most_cells) * self.scratch_per_cell

    def _reduce_with_numpy(self, feed: Feed, block: Box, cells: Box) -> State:
        return fold_windows(self.fold, feed.state(self.fold, cells), self.windows, block, cells)


class LongFoldPass(FoldPass):
    """Windows along one axis that are too long to read at once.

    The cells that neighbouring windows share come from `totals`, the stored states of blocks of `block`
    cells. The rest is read piece by piece.
    """

    takes_whole_tiles = False

    def __init__(
        self,
        feed: Feed,
        windows: Windows,
        ending: Ending,
        fold: Fold,
        axis: int,
        block: int,
        totals: Readable | None,
    ) -> None:
        window = windows[axis]
        self.axis = axis
        self.block = block
        self.totals = totals
        self.depends_on_tiles = fold.rounds
        # The planner sees windows one block long, since a piece is as long as their hull.
        stride = min(ceil_div(window.stride, window.base_dilation), block)
        self.as_planned = AxisWindow(window.size, window.outputs, block, stride)
        super().__init__(feed, windows, ending, fold, replaced(windows, axis, self.as_planned))

    def _scratch(self, tile: Shape) -> int:
        return 2 * working_cells(self.blocking.windows, tile) * self.scratch_per_cell

    def _states(self, tile: Box) -> Iterator[tuple[Box, State]]:
        window = self.windows[self.axis]
        length = max(1, self.as_planned.span(len(tile[self.axis])))
        for outputs in split(tile[self.axis], max(1, length * window.base_dilation // window.stride)):
            group = replaced(tile, self.axis, outputs)
            shape = box_shape(group)
            state = self.fold.combine_all(self._pieces(group, length)) or self.fold.new_state(shape)
            yield group, tuple(np.broadcast_to(values, shape) for values in state)

    def _pieces(self, group: Box, length: int) -> Iterator[State]:
        window, outputs = self.windows[self.axis], group[self.axis]
        rest = [window.hull(outputs)]
        core = window.core(outputs)
        blocks = range(ceil_div(core.start, self.block), core.stop // self.block)
        if self.totals is not None and blocks:
            for part in split(blocks, length):
                state = from_records(self.totals.read(replaced(group, self.axis, part)))
                shared = fold_whole_axis(self.fold, state, self.axis)
                yield tuple(np.broadcast_to(values, box_shape(group)) for values in shared)
            rest = [
                range(rest[0].start, blocks.start * self.block),
                range(blocks.stop * self.block, rest[0].stop),
            ]
        for stretch in rest:
            for part in window.tapped(outputs, stretch, length):
                yield self._reduce(self.feed, group, replaced(group, self.axis, part))


class ListingPass(_Pass):
    def __init__(self, feed: Cells, windows: Windows, ending: Ending, reducer: Listing) -> None:
        self.reducer = reducer
        # Where every window covers the whole axis, one of them serves for all.
        self.alike = [
            axis
            for axis, window in enumerate(windows)
            if window.window_dilation == 1
            and window.outputs > 1
            and window.core(range(window.outputs)) == window.cells
        ]
        self.takes_whole_tiles = not self.alike
        self.distinct = tuple(
            w._replace(outputs=1) if axis in self.alike else w for axis, w in enumerate(windows)
        )
        # Gathering takes an index per tap of each axis, and a few copies of each cell.
        taps = [max(window.most_cells, 1) for window in windows]
        itemsize = max(feed.decoding.dtype.itemsize, 4)
        self.per_output = prod(taps) * (4 * itemsize + reducer.scratch) + 20 * sum(taps)
        most_cells = max(_BLOCK_BYTES // itemsize, 2 * working_cells(windows, (1,) * len(windows)))
        blocking = Blocking(windows, most_cells, max(1, 8 * _BLOCK_BYTES // self.per_output))
        work = self.per_output
        if compiled := _compiled(feed, self.distinct, reducer):
            blocking, work = blocking._replace(most_outputs=most_cells), compiled.work
        work //= prod(windows[axis].outputs for axis in self.alike)
        super().__init__(feed, ending, compiled, blocking, work)

    def _states(self, tile: Box) -> Iterator[tuple[Box, State]]:
        firsts = tuple(range(1) if axis in self.alike else part for axis, part in enumerate(tile))
        for first, state in super()._states(firsts):
            block = tuple(tile[axis] if axis in self.alike else part for axis, part in enumerate(first))
            yield block, tuple(np.broadcast_to(values, box_shape(block)) for values in state)

    def _numpy_scratch(self, tile: Shape) -> int:
        return min(prod(tile), self.blocking.most_outputs) * self.per_output

    def _reduce_with_numpy(self, feed: Feed, block: Box, cells: Box) -> State:
        assert isinstance(feed, Cells)
        values, count = list_windows(self.reducer, *feed.decoded(cells), self.windows, block, cells)
        return (values,) if count is None else (values, count)
