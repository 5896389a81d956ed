"""What one tile does with spans, which are windows that each have a start and a stop, or with a scan."""

from collections.abc import Mapping
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from wincli.arrays import Array, DType, cut, on_axis
from wincli.geometry.axis import Reach
from wincli.geometry.boxes import Box, Layout, Shape, ceil_div, replaced, without
from wincli.geometry.tiling import Demand
from wincli.kernels import ordered
from wincli.kernels.choice import extension
from wincli.kernels.compiled_windows import CompiledInOrder, TileInput
from wincli.kernels.interface import MOST_AXES, Finalizing, Spans
from wincli.operations.reduction import Reduction
from wincli.records import NamedTuple
from wincli.reducers.base import Fold, Holistic, Reducer, State, from_records, to_records
from wincli.sources import Producing, Source
from wincli.views.cells import Cells, PassInput


class AxisSpans(NamedTuple):
    """The windows along one axis."""

    # Windows by 2: the start and the stop of each, of which neither ever falls.
    edges: Source
    reach: Reach

    def read(self, windows: range) -> Spans:
        return Spans(*np.ascontiguousarray(self.edges.read((windows, range(2))).T))


class Ending(NamedTuple):
    """What becomes of a reducer's states: results or, without a reduction, the input of another pass."""

    reducer: Reducer
    reduction: Reduction | None = None

    @property
    def dtype(self) -> DType:
        return self.reduction.dtype if self.reduction else self.reducer.record


class _OrderedPass(Producing):
    is_computed = True

    def __init__(self, cells: PassInput, shape: Shape, axes: tuple[int, ...], ending: Ending) -> None:
        super().__init__(
            cells, Layout(shape, ending.dtype.itemsize, fortran=cells.layout.fortran), ending.dtype
        )
        self.cells, self.axes, self.ending, self.kernel = cells, axes, ending, None
        reducer = ending.reducer
        if (
            isinstance(reducer, Fold)
            and cells.compiles(reducer)
            and len(shape) <= MOST_AXES
            and 0 not in cells.shape
        ):
            self.kernel = CompiledInOrder(reducer, cells.shape, axes, cells.layout.fortran)
        self.holds_lock, self.depends_on_tiles = not self.kernel, reducer.rounds

    def _demand(self, reaches: Mapping[int, Reach], **more: Any) -> Demand:
        state, cells = self.ending.reducer.record.itemsize, self.cells
        per_cell = cells.layout.itemsize + cells.overlay.cell_bytes + cells.working_bytes
        per_cell += state if self.kernel else 8 * state + 48
        # The edges or the restarts, and the states if Python ends them.
        per_output = self.dtype.itemsize + ceil_div(48, max(prod(without(self.shape, self.axes)), 1))
        per_output += 0 if self._finalizing() else 2 * state + 48
        every = tuple(reaches.get(axis) or Reach(size, size) for axis, size in enumerate(self.shape))
        return Demand(cells.layout, every, per_cell, per_output, work_per_output=state, **more)

    def _finalizing(self) -> Finalizing | None:
        return self.ending.reduction.finalizing(False) if self.kernel and self.ending.reduction else None

    def _ended(self, box: Box, state: State, lengths: Array | None) -> Array:
        if not (reduction := self.ending.reduction):
            return to_records(state, self.dtype)
        present = self._kept(box)
        offered = np.ones((), np.int64) if lengths is None else lengths
        return reduction.finalize(state, offered, missing=None if present is None else ~present)

    def _kept(self, box: Box) -> Array | None:
        """Return which cells are present, if the others are to stay missing."""
        reduction = self.ending.reduction
        keeps_missing = reduction and reduction.keeps_missing
        return self.cells.cells(box)[1] if keeps_missing and isinstance(self.cells, Cells) else None

    def _compile_into(self, given: TileInput, box: Box, lengths: Array | None, target: Array) -> None:
        assert self.kernel
        if (finalizing := self._finalizing()) and self.ending.reduction:
            counts = None if lengths is None else np.broadcast_to(lengths * 1.0, target.shape)
            finalizing = finalizing._replace(present=self._kept(box))
            if (gaps := self.kernel.reduce(given._replace(lengths=counts), box, finalizing, target)) >= 0:
                self.ending.reduction.checked(target, gaps)
                return
        target[...] = self._ended(box, self.kernel.state(given, box, False), lengths)


class SpanPass(_OrderedPass):
    def __init__(self, cells: PassInput, spans: Mapping[int, AxisSpans], ending: Ending) -> None:
        shape = tuple(
            spans[axis].reach.outputs if axis in spans else size for axis, size in enumerate(cells.shape)
        )
        super().__init__(cells, shape, tuple(spans), ending)
        self.spans = spans
        self.sources += tuple(one.edges for one in spans.values())

    def demand(self) -> Demand:
        reaches = {axis: one.reach for axis, one in self.spans.items()}
        if isinstance(self.ending.reducer, Holistic):
            return self._demand(reaches, scratches=(self._gathering,))
        return self._demand(reaches)

    def _gathering(self, tile: Shape) -> int:
        """Return what the cells of the windows take while they are gathered and sorted."""
        taps = prod(one.reach.span(1) for one in self.spans.values())
        cells = min(taps * prod(tile), max(ordered.GATHERED_CELLS, taps * prod(without(tile, self.axes[:1]))))
        return cells * (64 + self.dtype.itemsize)

    def read_into(self, box: Box, target: Array) -> None:
        if not all(box):
            return
        whole = {axis: one.read(box[axis]) for axis, one in self.spans.items()}
        cells = tuple(whole[axis].hull if axis in whole else part for axis, part in enumerate(box))
        spans, reducer = {axis: one.from_zero() for axis, one in whole.items()}, self.ending.reducer
        lengths = reduce(np.multiply, (on_axis(one.lengths, axis, len(box)) for axis, one in spans.items()))
        if self.kernel and extension():
            self._compile_into(self.cells.tile_input(cells)._replace(spans=spans), box, lengths, target)
            return
        if isinstance(reducer, Holistic):
            assert isinstance(self.cells, Cells)
            state = ordered.reduce_spans(reducer, *self.cells.cells(cells), spans)
        else:
            assert isinstance(reducer, Fold)
            state = reducer.widened(self.cells.state(reducer, cells))
            for axis, own in spans.items():
                state = ordered.fold_spans(reducer, state, axis, own)
        target[...] = self._ended(box, state, lengths)


class ScanPass(_OrderedPass):
    """A tile scans from the start of the stretch that it begins in.

    `carries` has the state after each stretch.
    """

    def __init__(
        self,
        cells: PassInput,
        axis: int,
        restarts: Source,
        ending: Ending,
        stretch: int,
        carries: Source | None = None,
    ) -> None:
        super().__init__(cells, cells.shape, (axis,), ending)
        self.axis, self.restarts, self.stretch, self.carries = axis, restarts, max(stretch, 1), carries
        self.sources += (restarts, *filter(None, [carries]))

    def demand(self) -> Demand:
        size = self.shape[self.axis]
        return self._demand({self.axis: Reach(size, size, extent=self.stretch)})

    def read_into(self, box: Box, target: Array) -> None:
        if not all(box):
            return
        axis, fold, number = self.axis, self.ending.reducer, box[self.axis].start // self.stretch
        cells = replaced(box, axis, range(number * self.stretch, box[axis].stop))
        if cells != box:
            target[...] = cut(self.read(cells), box, cells)
            return
        restarts, carry = np.array(self.restarts.read((cells[axis],)), bool), None
        if number and self.carries:
            stored = from_records(self.carries.read(replaced(box, axis, range(number - 1, number))))
            carry = fold.new_state(stored[0].shape)
            for field, values in zip(carry, stored, strict=True):
                field[...] = values
        else:
            restarts[0] = True
        assert isinstance(fold, Fold)
        if self.kernel and extension():
            given = self.cells.tile_input(cells)._replace(restarts={axis: restarts}, carry=carry)
            self._compile_into(given, box, None, target)
        else:
            state = ordered.scan(fold, fold.widened(self.cells.state(fold, box)), axis, restarts, carry)
            target[...] = self._ended(box, state, None)
