"""Reading as much of a selection as takes about a second, however large the array is."""

from collections.abc import Callable, Iterator
from itertools import product
from math import prod

import numpy as np

from wincli.arrays import Array
from wincli.errors import WincliError
from wincli.geometry.boxes import Layout, Shape, box_shape, ceil_div, leading_tile
from wincli.geometry.selection import Selection, kept
from wincli.sources import Source
from wincli.wording import size_text

_MOST_CELLS = 2**22
_MOST_READS = 2**11
_MOST_INFLATED = 2**29
# More than any terminal has columns.
_SAMPLES_PER_AXIS = 512


def even_sample(selection: Selection, layout: Layout) -> Selection:
    """All of the selection if that is cheap, else cells spread evenly over it."""
    if prod(box_shape(kept(selection))) <= _MOST_CELLS and _is_cheap(selection, layout):
        return selection
    return _thinned(selection, layout, _spread)


def leading_sample(selection: Selection, layout: Layout) -> Selection:
    """As many of the first cells of a small selection as are cheap."""
    return _thinned(selection, layout, lambda cells, count: cells[:count])


def gather(array: Source, selection: Selection) -> Array:
    """Reads each chunk that holds a selected cell once, and no other."""
    ranges, chunk = _ranges(selection), _read_unit(array.layout)
    if (size := prod(chunk) * array.layout.itemsize) > _MOST_INFLATED:
        raise WincliError(
            f"One chunk of this array takes {size_text(size)}, too much for a quick look. Show a copy: "
            f"wincli reverse ADDRESS --axes '' --memory {ceil_div(4 * size, 2**30)}G -o copy.npy"
        )
    ascending = [cells if cells.step > 0 else cells[::-1] for cells in ranges]
    values = np.empty(box_shape(ranges), array.dtype)
    for place in product(*map(_parts_by_chunk, ascending, chunk)):
        wanted = [cells[part] for cells, part in zip(ascending, place, strict=True)]
        around = array.read(tuple(range(cells[0], cells[-1] + 1) for cells in wanted))
        values[place] = around[tuple(slice(None, None, cells.step) for cells in wanted)]
    backwards = tuple(axis for axis, cells in enumerate(ranges) if cells.step < 0)
    return (np.flip(values, backwards) if backwards else values).reshape(box_shape(kept(selection)))


def _thinned(selection: Selection, layout: Layout, take: Callable[[range, int], range]) -> Selection:
    """Takes fewer and fewer cells along the axis that touches most chunks."""
    counts = [min(len(cells), _SAMPLES_PER_AXIS) for cells in _ranges(selection)]
    while True:
        sample = tuple(
            take(cells, count) if isinstance(cells, range) else cells
            for cells, count in zip(selection, counts, strict=True)
        )
        if _is_cheap(sample, layout):
            return sample
        touched = _chunks_touched(sample, layout)
        axis = touched.index(max(touched))
        counts[axis] -= ceil_div(counts[axis], 16)


def _spread(cells: range, count: int) -> range:
    step = ceil_div(len(cells), count)
    return cells[(len(cells) - 1) % step // 2 :: step]


def _is_cheap(selection: Selection, layout: Layout) -> bool:
    reads = prod(_chunks_touched(selection, layout))
    inflated = reads * prod(_read_unit(layout)) * layout.itemsize
    return reads == 1 or (reads <= _MOST_READS and inflated <= _MOST_INFLATED)


def _ranges(selection: Selection) -> tuple[range, ...]:
    return tuple(cells if isinstance(cells, range) else range(cells, cells + 1) for cells in selection)


def _read_unit(layout: Layout) -> Shape:
    """What one read may cost: a chunk, or a stretch of the file."""
    cells = _MOST_INFLATED // _MOST_READS // max(layout.itemsize, 1)
    order = -1 if layout.fortran else 1
    return layout.chunks or leading_tile(layout.shape[::order], cells)[::order]


def _chunks_touched(selection: Selection, layout: Layout) -> list[int]:
    return [
        min(len(cells), abs(cells[-1] // size - cells[0] // size) + 1)
        for cells, size in zip(_ranges(selection), _read_unit(layout), strict=True)
    ]


def _parts_by_chunk(cells: range, size: int) -> Iterator[slice]:
    start = 0
    while start < len(cells):
        stop = start + ceil_div(size - cells[start] % size, cells.step)
        yield slice(start, stop)
        start = stop
