"""The two interfaces through which all values move: a Source reads a box, and a Writer writes one."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import reduce
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from wincli.arrays import Array, DType, cut
from wincli.errors import WincliError
from wincli.geometry.boxes import (
    Box,
    Grid,
    Layout,
    Shape,
    box_shape,
    cover,
    in_few_chunks,
    inserted,
    leading_tile,
    whole,
)
from wincli.geometry.tiling import Demand
from wincli.records import NamedTuple

if TYPE_CHECKING:
    from wincli.stages import Stager


class StreamBuffer(Protocol):
    """Brings in the values of a stream. Its rows are the places along its slowest axis."""

    layout: Layout

    def fetch(self, rows: range | None = None) -> None:
        """Make these rows readable, by default all, and give up the earlier ones."""

    def disk_needed(self, rows: int | None = None) -> int:
        """The further bytes that it takes to keep so many rows at a time, by default all."""


class Sweep(NamedTuple):
    """One pass over a stream."""

    buffer: StreamBuffer
    # The axis along which tiles must come in order, if any.
    axis: int | None
    # The rows that a tile reads. Neither end ever moves back.
    rows: Callable[[Any], range]

    def through(self, inner_tile: Callable[[Any], Any]) -> "Sweep":
        """Return the sweep of tiles that read `inner_tile(tile)`."""
        return self._replace(rows=lambda tile: self.rows(inner_tile(tile)))


def joint_sweep(sweeps: Sequence[Sweep | None]) -> Sweep | None:
    """Return the sweep of tiles that read what each of these sweeps does."""
    known = [sweep for sweep in sweeps if sweep]
    if len(known) < len(sweeps) or len({sweep[:2] for sweep in known}) != 1:
        return None
    return known[0]._replace(rows=lambda tile: reduce(cover, (sweep.rows(tile) for sweep in known)))


class Source:
    """An array, stored or computed on demand. Instances pickle, so any process can read from them."""

    dtype: DType
    layout: Layout
    # Those that it is made from.
    sources: tuple["Source", ...] = ()
    # Whether its own part of a read keeps the GIL or another lock, so that threads would gain nothing.
    holds_lock = False
    # Whether the last bits of a value depend on the box that it is read in.
    depends_on_tiles = False
    # Whether reading a box takes other cells or more memory than its own, as `demand` then tells.
    # A view that doesn't pass that demand on is given a spool in its place.
    is_computed = False
    # Of a stored array: the files and folders that hold it, its own first, and whether wincli made them.
    files: tuple[str, ...] = ()
    is_temporary = False
    buffer: StreamBuffer | None = None
    # The peak bytes of reading a box within one chunk, if the reader knows better than the planner.
    one_chunk_memory = 0

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def working_bytes(self) -> int:
        """What a read holds for each cell besides its result, through all the views beneath."""
        return max((source.working_bytes for source in self.sources), default=0)

    def read(self, box: Box) -> Array:
        """Return the values in `box`. The caller must not change them."""
        raise NotImplementedError

    def read_into(self, box: Box, target: Array) -> None:
        """Put the values of `box` into an array of their shape and type, with as few copies as can be."""
        target[...] = self.read(box)

    def read_all(self) -> Array:
        return self.read(whole(self.shape))

    def slabs(self, most_cells: int | None = None) -> Iterator[tuple[Box, Array]]:
        """Every value in C order, a few MiB at a time."""
        tile = leading_tile(self.shape, most_cells or 2**22 // max(self.layout.itemsize, 1))
        return ((box, self.read(box)) for box in Grid(self.shape, tile))

    def taken(self, axis: int, rows: Array, others: Box, stretch: int) -> Array:
        """These places along an axis, which comes first. Those far apart are read a stretch at a time."""

        def take(some: Array) -> Array:
            span = range(int(some.min()), int(some.max()) + 1)
            return np.moveaxis(self.read(inserted(others, [axis], span)), axis, 0).take(
                some - span.start, axis=0
            )

        if len(rows) and np.ptp(rows) < stretch:
            return take(rows)
        values, stretches = np.empty((len(rows), *box_shape(others)), self.dtype), rows // stretch
        order = np.argsort(stretches.astype(np.min_scalar_type(stretches.max(initial=0))), kind="stable")
        for some in np.split(order, np.flatnonzero(np.diff(stretches[order])) + 1) if len(rows) else ():
            values[some] = take(rows[some])
        return values

    def coded(self) -> "tuple[Source, Array] | None":
        """Return the place of each cell in a list of labels, and that list, if text is held that way."""
        return None

    def corner(self, shape: Shape) -> "Source":
        """Return the leading part of the array, computing as little as possible of the rest."""
        return _Corner(self, self.layout._replace(shape=shape))

    def staged(self, stager: "Stager") -> "Source":
        """The same array in a form that can be read, once the stages that it asks for here have run."""
        return self

    def demand(self) -> Demand:
        """Return what reading a tile takes."""
        return Demand.copy(self.layout)._replace(per_cell=self.layout.itemsize + self.working_bytes)

    def sweep(self) -> Sweep | None:
        axis = self.layout.slowest_axis
        return Sweep(self.buffer, axis, itemgetter(axis)) if self.buffer and self.shape else None

    def verify(self, share: float) -> None:
        """Check any checksum that covers all of a stored array, of which this share is about to be read."""
        for source in self.sources:
            source.verify(share)

    def walk(self) -> Iterator["Source"]:
        """Yield this source and then, depth first, all that it is made from."""
        waiting = [self]
        while waiting:
            yield (source := waiting.pop())
            waiting += reversed(source.sources)


class Stored(Source):
    """An array that a library reads. Libraries differ in what they make of an empty box."""

    def read(self, box: Box) -> Array:
        if not all(box):
            return np.zeros(box_shape(box), self.dtype)
        parts = in_few_chunks(box, self.layout.chunks)
        if len(parts) == 1:
            return self.read_cells(box)
        values = np.empty(box_shape(box), self.dtype)
        for part in parts:
            cut(values, part, box)[...] = self.read_cells(part)
        return values

    def read_cells(self, box: Box) -> Array:
        raise NotImplementedError


class View(Source):
    """A source that is made from others, of which the first is the main one. It need only define `read`."""

    def __init__(self, source: Source, layout: Layout | None = None, dtype: DType | None = None) -> None:
        self.sources = (source,)
        self.dtype = source.dtype if dtype is None else dtype
        self.layout = layout or source.layout

    @property
    def source(self) -> Source:
        return self.sources[0]

    def over(self, *sources: Source) -> Self:
        twin = copy.copy(self)
        twin.sources = sources
        return twin

    def staged(self, stager: "Stager") -> Source:
        return self.over(*map(stager.readable, self.sources))


class Producing(View):
    """A view whose values need new memory. It defines `read_into`, so that this can be the output itself."""

    def read(self, box: Box) -> Array:
        values = np.empty(box_shape(box), self.dtype, self.layout.order)
        self.read_into(box, values)
        return values

    def read_into(self, box: Box, target: Array) -> None:
        raise NotImplementedError


class Forwarding(View):
    """A view that reads one box of each source for each of its own, and passes their demand on."""

    def staged(self, stager: "Stager") -> Source:
        staged = self.over(*map(stager.staged, self.sources))
        staged.is_computed = any(source.is_computed for source in staged.sources)
        return staged


class _Corner(Forwarding):
    def read(self, box: Box) -> Array:
        return self.source.read(box)

    def demand(self) -> Demand:
        demand = self.source.demand()
        sizes = zip(demand.reaches, inserted(self.shape, demand.squeezed, 1), strict=True)
        return demand._replace(reaches=tuple(reach._replace(outputs=size) for reach, size in sizes))


class Unreadable(Source):
    """An array whose header is known, and whose values give an error if a command needs them."""

    def __init__(self, shape: Shape, dtype: DType, error: WincliError) -> None:
        self.dtype, self.layout, self.error = dtype, Layout(shape, dtype.itemsize), error

    def read(self, box: Box) -> Array:
        raise self.error

    def staged(self, stager: "Stager") -> Source:
        raise self.error


class Scope(IntEnum):
    """Where a writer may be called from."""

    PROCESS, MACHINE, CLUSTER = range(3)


class Writer(NamedTuple):
    """Where tiles go. `pack` runs in the worker; what it returns reaches `store` in the parent, in order."""

    pack: Callable[[Box, Array], Any]
    store: Callable[[Any], object] | None = None
    # Of `pack`, if there is no `store`. Writes from several machines to one file are unsafe.
    scope: Scope = Scope.MACHINE
    holds_lock: bool = False
    # Gives the output's own memory for a box, if it can. What is put there needs no `pack`.
    room: Callable[[Box], Array | None] | None = None


class Spool(Source):
    """An array that one stage writes and a later one reads."""

    is_temporary = True

    def writer(self) -> Writer:
        raise NotImplementedError


class MemoryArray(Spool):
    def __init__(self, values: Array) -> None:
        self.values = values
        self.dtype = values.dtype
        fortran = values.flags.f_contiguous and not values.flags.c_contiguous
        self.layout = Layout(values.shape, values.itemsize, fortran=fortran)

    @classmethod
    def empty(cls, shape: Shape, dtype: DType, fortran: bool = False) -> "MemoryArray":
        try:
            return cls(np.empty(shape, dtype, "F" if fortran else "C"))
        except (MemoryError, ValueError) as error:
            raise WincliError(
                f"An array of shape {shape} doesn't fit in memory. Use the command, with a file."
            ) from error

    def read(self, box: Box) -> Array:
        return cut(self.values, box)

    def writer(self) -> Writer:
        return Writer(self._write, scope=Scope.PROCESS, room=self.read)

    def _write(self, box: Box, values: Array) -> None:
        cut(self.values, box)[...] = values


def walk_all(sources: Iterable[Source]) -> Iterator[Source]:
    return chain.from_iterable(source.walk() for source in sources)


def input_files(sources: Iterable[Source]) -> list[tuple[str, ...]]:
    """Return the file paths of each input array."""
    return list(dict.fromkeys(one.files for one in walk_all(sources) if one.files and not one.is_temporary))


class Ramp(Source):
    """`origin + i*step`. By default it counts."""

    def __init__(self, size: int, origin: float = 0, step: float = 1) -> None:
        self.dtype = np.asarray([origin, step]).dtype
        self.layout, self.origin, self.step = Layout((size,), self.dtype.itemsize), origin, step

    def read(self, box: Box) -> Array:
        return np.arange(box[0].start, box[0].stop) * self.step + self.origin
