"""What one tile of a windowed reduction does."""

from collections.abc import Iterator
from math import prod

import numpy as np

from wincli.arrays import Array, Readable, cut
from wincli.geometry.axis import AxisWindow, Windows, hull
from wincli.geometry.blocks import Blocking
from wincli.geometry.boxes import Box, Shape, box_shape, ceil_div, replaced, split
from wincli.geometry.tiling import Demand, working_cells
from wincli.kernels.fold import axis_order, fold_whole_axis, fold_windows
from wincli.kernels.layout import assign, planar, short_axes
from wincli.kernels.listing import list_windows, selection_axis
from wincli.operations.filled import Filled
from wincli.operations.plan import Computed
from wincli.operations.window_ends import Cells, Ending, Feed, KeepStates, Partials
from wincli.reducers.base import Fold, Listing, State, from_records

# 2 MiB, and room for a halo.
_BLOCK_BYTES = 9 * 2**18
# How many arrays of a block's size a fold holds at its peak.
_FOLD_COPIES = 8
# A moving quantile keeps an index per bit for every cell, and is fastest when those fit the cache.
_SELECTION_CELLS = 2**13
_SELECTION_BYTES = 400


class _Pass(Computed):
    """Reads the hull of a tile once, and works through it in blocks."""

    def __init__(
        self, feed: Feed, windows: Windows, ending: Ending, limits: tuple[int, int], work: int
    ) -> None:
        self.feed = feed
        self.windows = windows
        self.ending = ending
        source = feed.array.layout
        before_filling = feed.array.original if isinstance(feed.array, Filled) else windows
        interiors = tuple(window.interior for window in before_filling)
        self.blocking = Blocking(windows, interiors, source.fastest_first, *limits)
        per_cell = source.itemsize * feed.copies
        self._set_layout(
            ending.dtype, Demand(source, windows, per_cell, 2 * ending.dtype.itemsize, self._scratch, work)
        )

    def _scratch(self, tile: Shape) -> int:
        raise NotImplementedError

    def _reduce(self, stored: Array, block: Box, cells: Box, out: Array | None) -> State:
        raise NotImplementedError

    def _takes_interleaved(self, short: list[int]) -> bool:
        return False

    def _states(self, tile: Box, result: Array) -> Iterator[tuple[Box, State]]:
        held = self.feed.array.holding(hull(self.windows, tile))
        for block in self.blocking.blocks(tile):
            part = hull(self.windows, block)
            stored, out = held.read(part), cut(result, block, tile)
            if (short := short_axes(stored)) and not self._takes_interleaved(short):
                yield block, self._reduce(planar(stored, short), block, part, None)
            else:
                yield block, self._reduce(stored, block, part, out)

    def read(self, box: Box) -> Array:
        finish = self.ending.for_tile(box)
        result = np.empty(box_shape(box), self.dtype, "F" if self.layout.fortran else "C")
        for block, state in self._states(box, result):
            target, values = cut(result, block, box), finish(state, block)
            if values.base is not result:
                assign(target, values)
        return result


class FoldPass(_Pass):
    def __init__(self, feed: Feed, windows: Windows, ending: Ending, fold: Fold) -> None:
        self.fold = fold
        # A wide state has no more than one or two fields' temporaries at a time.
        state_bytes = max(fold.record.itemsize, 4)
        self.scratch_per_cell = min(_FOLD_COPIES * state_bytes, 4 * state_bytes + 64)
        one_window = working_cells(windows, (1,) * len(windows))
        # A stride halves every temporary, so such a block can be twice as large.
        block_bytes = _BLOCK_BYTES * (1 + any(window.stride > 1 for window in windows))
        most_cells = max(block_bytes // min(fold.record.itemsize, 16), 8 * one_window)
        super().__init__(feed, windows, ending, (most_cells, most_cells), work=fold.record.itemsize)

    def _scratch(self, tile: Shape) -> int:
        cells = min(working_cells(self.windows, tile), self.blocking.most_cells)
        return cells * self.scratch_per_cell

    def _takes_interleaved(self, short: list[int]) -> bool:
        return self.fold.is_plain and all(self.windows[axis].is_untouched for axis in short)

    def _reduce(self, stored: Array, block: Box, cells: Box, out: Array | None) -> State:
        return fold_windows(
            self.fold, self.feed.state(self.fold, stored, cells), self.windows, block, cells, out
        )


class ChainedFoldPass(FoldPass):
    """A pass over the whole tile for each axis, so that a block has a halo along one axis only."""

    def __init__(self, direct: FoldPass) -> None:
        feed, windows, fold = direct.feed, direct.windows, direct.fold
        self.direct = direct
        self.earlier: list[FoldPass] = []

        def only(axis: int) -> Windows:
            return replaced(tuple(map(AxisWindow.untouched, feed.array.shape)), axis, windows[axis])

        *first_axes, last_axis = axis_order(windows)
        for axis in first_axes:
            self.earlier.append(FoldPass(feed, only(axis), KeepStates(fold.record), fold))
            feed = Partials(self.earlier[-1])
        super().__init__(feed, only(last_axis), direct.ending, fold)
        self.demand = direct.demand._replace(scratch=self._scratch)

    def _scratch(self, tile: Shape) -> int:
        cells = working_cells(self.direct.windows, tile)
        block = min(cells, max(one.blocking.most_cells for one in (*self.earlier, self)))
        # Each pass has set its result aside by the time that the one before it runs.
        return len(self.earlier) * cells * self.fold.record.itemsize + block * self.scratch_per_cell


class LongFoldPass(FoldPass):
    """Windows along one axis that are too long to read at once.

    The cells that neighbouring windows share come from `totals`, the stored states of blocks of `block`
    cells. The rest is read piece by piece.
    """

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
        # The planner sees windows one block long, since a piece is as long as their hull.
        stride = min(ceil_div(window.stride, window.base_dilation), block)
        self.as_planned = AxisWindow(window.size, window.outputs, block, stride)
        super().__init__(feed, replaced(windows, axis, self.as_planned), ending, fold)
        self.windows = windows

    def _scratch(self, tile: Shape) -> int:
        return 2 * working_cells(self.blocking.windows, tile) * self.scratch_per_cell

    def _states(self, tile: Box, result: Array) -> Iterator[tuple[Box, State]]:
        window = self.windows[self.axis]
        length = max(1, self.as_planned.span(len(tile[self.axis])))
        for outputs in split(tile[self.axis], max(1, length * window.base_dilation // window.stride)):
            group = replaced(tile, self.axis, outputs)
            shape = box_shape(group)
            state = self.fold.combine_all(self._pieces(group, length)) or self.fold.identity(shape)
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
                cells = replaced(group, self.axis, part)
                yield self._reduce(self.feed.array.read(cells), group, cells, None)


class ListingPass(_Pass):
    feed: Cells

    def __init__(self, feed: Cells, windows: Windows, ending: Ending, reducer: Listing) -> None:
        self.reducer = reducer
        self.selects = selection_axis(reducer, windows) is not None
        one_window = working_cells(windows, (1,) * len(windows))
        if self.selects:
            most_cells = most_outputs = max(_SELECTION_CELLS, 4 * one_window)
            self.per_output = _SELECTION_BYTES
        else:
            # Gathering takes an index per tap of each axis, and a few copies of each cell.
            taps = [max(window.most_cells, 1) for window in windows]
            itemsize = max(feed.decoding.dtype.itemsize, 4)
            self.per_output = prod(taps) * (4 * itemsize + reducer.scratch) + 20 * sum(taps)
            most_outputs = max(1, 8 * _BLOCK_BYTES // self.per_output)
            most_cells = max(_BLOCK_BYTES // itemsize, 2 * one_window)
        # Where every window covers the whole axis, one of them serves for all.
        self.alike = [
            axis
            for axis, window in enumerate(windows)
            if window.window_dilation == 1
            and window.outputs > 1
            and window.core(range(window.outputs)) == window.cells
        ]
        work = self.per_output // prod(windows[axis].outputs for axis in self.alike)
        super().__init__(feed, windows, ending, (most_cells, most_outputs), work)

    def _states(self, tile: Box, result: Array) -> Iterator[tuple[Box, State]]:
        firsts = tuple(part[:1] if axis in self.alike else part for axis, part in enumerate(tile))
        for first, state in super()._states(firsts, result):
            block = tuple(tile[axis] if axis in self.alike else part for axis, part in enumerate(first))
            yield block, tuple(np.broadcast_to(values, box_shape(block)) for values in state)

    def _scratch(self, tile: Shape) -> int:
        units = working_cells(self.windows, tile) if self.selects else prod(tile)
        return min(units, self.blocking.most_outputs) * self.per_output

    def _reduce(self, stored: Array, block: Box, cells: Box, out: Array | None) -> State:
        values, count = list_windows(
            self.reducer, *self.feed.decode(stored, cells), self.windows, block, cells
        )
        return (values,) if count is None else (values, count)
