"""Cutting a tile into blocks small enough for a kernel to work in the cache."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

from wincli.geometry.axis import Windows
from wincli.geometry.boxes import Box, Shape, box_shape, ceil_div, overlap, split
from wincli.geometry.tiling import grow, working_cells

# In cells of arithmetic: the Python calls for one block, and starting one row of it.
_BLOCK_COST = 50_000
_ROW_COST = 64


class Blocking(NamedTuple):
    windows: Windows
    # The outputs whose windows touch no padding.
    interiors: Box
    fastest_first: range
    most_cells: int
    most_outputs: int

    def blocks(self, tile: Box) -> Iterator[Box]:
        worth_parting = working_cells(self.windows, box_shape(tile)) > _BLOCK_COST
        parts = [
            _parted(*pair) if worth_parting else [pair[1]] for pair in zip(self.interiors, tile, strict=True)
        ]
        for region in product(*parts):
            yield from product(*map(split, region, _block_shape(self, box_shape(region))))

    @property
    def repetition(self) -> float:
        """How many blocks a cell is in, on average, because of their halos."""
        block = _block_shape(self, tuple(window.outputs for window in self.windows))
        return prod(
            max(1, window.span(count) * window.outputs / count / window.size)
            for window, count in zip(self.windows, block, strict=True)
        )


def _parted(interior: range, outputs: range) -> list[range]:
    """Thin edges go apart from the interior, which then needs no padded copy and has one divisor."""
    inside = overlap(outputs, interior)
    if len(inside) * 8 < len(outputs) * 7:
        return [outputs]
    parts = range(outputs.start, inside.start), inside, range(inside.stop, outputs.stop)
    return [part for part in parts if part]


@lru_cache(256)
def _block_shape(blocking: Blocking, shape: Shape) -> Shape:
    windows, order = blocking.windows, blocking.fastest_first
    long_axis = next((axis for axis in order if shape[axis] > 8), order[0])

    def fits(block: Shape) -> bool:
        return working_cells(windows, block) <= blocking.most_cells and prod(block) <= blocking.most_outputs

    def cost(block: Shape) -> float:
        cells = working_cells(windows, block)
        rows = cells / max(windows[long_axis].span(block[long_axis]), 1)
        return (_BLOCK_COST + cells + rows * _ROW_COST) * prod(map(ceil_div, shape, block))

    # Colour channels are never parted, since each part would read all of the same memory.
    channels = order[: order.index(long_axis)]
    start = tuple(size if axis in channels else 1 for axis, size in enumerate(shape))
    start = start if fits(start) else (1,) * len(shape)
    grown = (grow(start, shape, order, cost, fits, lambda _: True, in_order) for in_order in (True, False))
    block = shape if fits(shape) else min(grown, key=cost)
    # Even lengths leave no sliver at the end.
    return tuple(ceil_div(size, ceil_div(size, length)) for size, length in zip(shape, block, strict=True))
