"""A stage, and what a source may ask of the planner. Planning reads no values, so --dry-run sees it all."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from wincli.arrays import Array, DType
from wincli.geometry.boxes import Box, Layout, Shape
from wincli.geometry.tiling import Demand, Tiling
from wincli.records import NamedTuple
from wincli.sources import Source, Spool, Sweep, Writer

# What a tile gives one of its stage's writers: the values of a box, or the source to read them from.
Piece = tuple[Box, Array | Source] | None


class Stage(NamedTuple):
    """Tiles that may be computed at once, in any process."""

    label: str
    # With writers, it returns one Piece for each.
    task: Callable[[Any], Any]
    tiles: Iterable[Any]
    tile_count: int
    # Bytes held by one tile in flight.
    memory: int
    # In bytes copied, as `geometry.tiling` counts.
    cost: float
    bytes_read: int
    sources: tuple[Source, ...]
    # Each is called as the stage starts.
    writers: tuple[Callable[[], Writer], ...] = ()
    sweep: Sweep | None = None
    # How many rows of the stream a tile reads, for the disk check.
    usual_rows: int = 0
    # Whether the task itself keeps the GIL.
    holds_lock: bool = False
    # Takes each tile's result in the parent, in order.
    collect: Callable[[Any], object] | None = None


class Target(NamedTuple):
    """An array that is to be written."""

    source: Source
    # How its tiles must arrive.
    layout: Layout
    writer: Callable[[], Writer]


class Delivery(NamedTuple):
    """The arrays of one output, whose writers work while it is open."""

    targets: tuple[Target, ...]
    open: Callable[[], AbstractContextManager[object]] = nullcontext
    # Whether no other process can notice that it is open: it takes no lock, and has no reader.
    is_private: bool = True
    # Whether the inputs must be done with before it is opened.
    opens_late: bool = False
    label: str = "compute"
    # The arrays that opening it reads, such as coordinates.
    needs: tuple[Source, ...] = ()


class Stager(Protocol):
    budget: int

    def staged(self, source: Source) -> Source:
        """`source.staged(self)`, worked out once for all that ask."""

    def readable(self, source: Source) -> Source:
        """Return the staged source or, if its values are computed, a spool of them."""

    def suited(self, source: Source, demand: Demand, passes: int = 1) -> Source:
        """Return the readable source, or an unpacked copy if so many passes inflate its chunks too often."""

    def stored(self, label: str, source: Source) -> Source:
        """Return a spool into which a stage copies a staged source."""

    def new_spool(self, shape: Shape, dtype: DType, fortran: bool = False) -> Spool: ...

    def add(self, stage: Stage, spools: Sequence[Spool], remedy: str = "", growth: int = 0) -> None:
        """A stage that writes these spools. Its tiles might take `growth` more under a larger budget."""

    def tiling(self, demand: Demand, sink: Layout) -> Tiling: ...

    def cost(self, demand: Demand, sink: Layout) -> float:
        """Return the cost of the best tiling, which is infinite if none fits the budget."""
