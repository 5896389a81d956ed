"""The two protocols through which all values move: read a box, write a box."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from wincli.geometry.boxes import Box, Grid, Layout, Shape, leading_tile, slices

Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]


class Readable:
    """An array, stored or computed on demand. Instances pickle, so any process can read from them."""

    dtype: DType
    layout: Layout
    # The file or folder that holds it, if any.
    path = ""
    # Every file and folder of the user's that its values come from.
    files: tuple[str, ...] = ()
    # The peak bytes of reading a box within one chunk, if the reader knows better than the planner.
    one_chunk_memory = 0
    # Whether reading spends its time outside the GIL and any other lock.
    suits_threads = False

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    def read(self, box: Box) -> Array:
        """The values in `box`. The caller must not change them."""
        raise NotImplementedError

    def holding(self, box: Box) -> "Readable":
        """The same array, for many reads within `box`: that is read once, now."""
        return _Held(self, box)

    def slabs(self, most_cells: int | None = None) -> Iterator[tuple[Box, Array]]:
        """Every value in C order, a few MiB at a time."""
        tile = leading_tile(self.shape, most_cells or 2**22 // max(self.layout.itemsize, 1))
        return ((box, self.read(box)) for box in Grid(self.shape, tile))


class _Held(Readable):
    def __init__(self, inner: Readable, box: Box) -> None:
        self.inner, self.dtype, self.layout = inner, inner.dtype, inner.layout
        self.box, self.values = box, inner.read(box).view()
        self.values.flags.writeable = False

    def read(self, box: Box) -> Array:
        if all(
            held.start <= cells.start and cells.stop <= held.stop
            for held, cells in zip(self.box, box, strict=True)
        ):
            return cut(self.values, box, self.box)
        return self.inner.read(box)


class Spool(Readable):
    """An array that one stage writes and a later one reads."""

    def allocate(self) -> None:
        raise NotImplementedError

    def write(self, box: Box, values: Array) -> None:
        raise NotImplementedError


class Inflow(Protocol):
    """Brings in the values of a stream. Its rows are the places along its slowest axis."""

    def fetch(self, rows: range | None = None) -> None:
        """Make these rows readable, by default all, and give up the earlier ones."""

    def disk_needed(self, rows: int | None = None) -> int:
        """The further bytes that it takes to keep so many rows at a time, by default all."""


class Writer(NamedTuple):
    """Where tiles go. `pack` runs in the worker; what it returns reaches `store` in the parent, in order."""

    pack: Callable[[Box, Array], Any]
    store: Callable[[Any], object] | None = None
    # Whether workers on other machines may call `pack` when there is no `store`.
    shared: bool = False
    # Whether `pack` spends its time outside the GIL.
    suits_threads: bool = False


class MemoryArray(Spool):
    suits_threads = True

    def __init__(self, values: Array) -> None:
        self.values = values
        self.dtype = values.dtype
        fortran = values.flags.f_contiguous and not values.flags.c_contiguous
        self.layout = Layout(values.shape, values.itemsize, fortran=fortran)

    def allocate(self) -> None:
        pass

    def read(self, box: Box) -> Array:
        return cut(self.values, box)

    def write(self, box: Box, values: Array) -> None:
        cut(self.values, box)[...] = values


class Corner(Readable):
    """The leading part of an array."""

    def __init__(self, inner: Readable, shape: Shape) -> None:
        self.inner, self.dtype, self.layout = inner, inner.dtype, inner.layout._replace(shape=shape)
        self.files = inner.files

    def read(self, box: Box) -> Array:
        return self.inner.read(box)


class WithLeadingAxis(Readable):
    """A first axis of length 1, so that a scalar needs no code of its own."""

    def __init__(self, inner: Readable) -> None:
        self.inner = inner
        self.dtype = inner.dtype
        chunks = inner.layout.chunks
        self.layout = inner.layout._replace(shape=(1, *inner.shape), chunks=(1, *chunks) if chunks else None)

    def read(self, box: Box) -> Array:
        return self.inner.read(box[1:])[None][: len(box[0])]


def cut(values: Array, box: Box, origin: Box | None = None) -> Array:
    """The view of `box` in an array that holds the box `origin`. Rank 0 stays an array."""
    index: Any = (*slices(box, origin), ...)
    return values[index]  # type: ignore[no-any-return]


def along(values: Array, axis: int, part: slice | int) -> Array:
    return values[(slice(None),) * axis + (part, ...)]


def on_axis(line: Array, axis: int, rank: int) -> Array:
    """A 1-D array, shaped to broadcast along one axis."""
    return line.reshape([-1 if other == axis else 1 for other in range(rank)])


def flat_indices(box: Box, shape: Shape) -> Array:
    """The C-order index in `shape` of every cell of `box`."""
    index = np.zeros((1,) * len(shape), np.int64)
    for axis, (cells, size) in enumerate(zip(box, shape, strict=True)):
        index = index * size + on_axis(np.arange(cells.start, cells.stop), axis, len(shape))
    return index
