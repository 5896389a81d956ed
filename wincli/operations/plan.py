"""A short list of stages. Making one reads no values, so --dry-run and the disk check see it all."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple, Protocol, TypeVar

from wincli.arrays import Array, DType, Readable, Spool
from wincli.errors import WincliError
from wincli.geometry.boxes import Box, Layout, Shape, ceil_div
from wincli.geometry.tiling import Demand, Tiling, choose_tiling
from wincli.metadata.variable import Metadata, Variable
from wincli.parsing import listed, size_text

T = TypeVar("T")
# What a tile gives one of its stage's targets.
Piece = tuple[Box, Array] | None


class Sweep(NamedTuple):
    """A promise to pass once along the slowest axis of `source`, which no later stage reads."""

    source: Readable
    # Where on that axis a tile reads. Neither end ever moves back.
    rows: Callable[[Any], range]
    # How many a tile reads, for the disk check.
    usual_rows: int = 0


class Stage(NamedTuple):
    label: str
    # Runs in any process. With targets, it returns one Piece for each.
    task: Callable[[Any], Any]
    tiles: Iterable[Any]
    tile_count: int
    # Bytes held by one tile in flight.
    memory: int
    # In bytes copied, as `geometry.tiling` counts.
    cost: float
    bytes_read: int
    targets: tuple[Spool, ...] = ()
    sweep: Sweep | None = None
    suits_threads: bool = False
    # Runs in the parent once every tile is computed, and may still refuse them.
    check: Callable[[], object] | None = None


class Computed(Readable):
    """An array that is computed box by box as it is read."""

    demand: Demand
    # Axes of length 1 that the delivered array lacks.
    squeezed: tuple[int, ...] = ()
    # What reading its boxes would promise, if they came in order.
    sweep: Sweep | None = None
    # Whether the last bits of a value depend on the box that it is read in.
    depends_on_tiles = False

    def _set_layout(self, dtype: DType, demand: Demand) -> None:
        self.dtype = dtype
        self.demand = demand
        self.layout = Layout(demand.shape, dtype.itemsize, fortran=demand.source.fortran)


class Operation(Protocol):
    source: Variable
    shape: Shape
    dtype: DType
    # Whether the result is in unpacked units, with missing cells dealt with.
    decodes: bool

    def result(self, plan: "Plan", corner: Shape) -> Computed:
        """The leading `corner` of the result, after adding to the plan any stages that must come first."""

    def metadata(self, plan: "Plan") -> Metadata: ...

    def facts(self) -> dict[str, Any]:
        """What the report and --json say."""


class _ReadTile(NamedTuple):
    array: Readable
    squeezed: tuple[int, ...]

    def run(self, box: Box) -> tuple[Piece]:
        return ((without(box, self.squeezed), self.array.read(box).squeeze(self.squeezed)),)


class _Unpacked(Readable):
    """An unpacked copy that is planned for as if it had the chunks of its source."""

    def __init__(self, copy: Readable, layout: Layout) -> None:
        self.copy, self.dtype, self.layout = copy, copy.dtype, layout
        self.suits_threads = copy.suits_threads

    def read(self, box: Box) -> Array:
        return self.copy.read(box)


class Plan:
    def __init__(
        self, budget: int, new_spool: Callable[[Shape, DType, bool], Spool], spare_disk: int
    ) -> None:
        self.budget = budget
        self.new_spool = new_spool
        self.spare_disk = spare_disk
        self.stages: list[Stage] = []
        # As they were planned, with those that run at once because their findings decide the rest.
        self.all_stages: list[Stage] = []
        self.tiling = cache(partial(choose_tiling, budget=budget))

    def add(self, stage: Stage, remedy: str = "", growth: int = 0) -> None:
        """`growth` is how much more a tile might take under a larger budget."""
        if stage.memory > self.budget:
            raise WincliError(
                f"This needs --memory {ceil_div(stage.memory + growth, 2**20)}MiB, "
                f"and has {size_text(self.budget)}: "
                f"{remedy or 'the smallest possible tile takes that much'}."
            )
        self.stages.append(stage)
        self.all_stages.append(stage)

    def cost(self, demand: Demand, sink: Layout) -> float:
        return self._if_affordable(self.tiling(demand, sink))

    def _if_affordable(self, tiling: Tiling) -> float:
        return tiling.cost if tiling.memory <= self.budget else float("inf")

    def store(self, label: str, array: Computed) -> Spool:
        """Add a stage that computes the array into a spool."""
        spool = self.new_spool(without(array.shape, array.squeezed), array.dtype, array.layout.fortran)
        self._add_copy(
            label, array, array.demand, self.tiling(array.demand, array.layout), array.squeezed, spool
        )
        return spool

    def unpack(self, source: Readable) -> Spool:
        """Add a stage that copies a stored array into a spool, inflating each chunk once."""
        spool = self.new_spool(source.shape, source.dtype, source.layout.fortran)
        self._add_copy("unpack", source, Demand.copy(source.layout), self._unpacking(source), (), spool)
        return spool

    def _unpacking(self, source: Readable) -> Tiling:
        layout = source.layout
        tiling = self.tiling(Demand.copy(layout), layout._replace(chunks=None), whole_chunks=True)
        if source.one_chunk_memory and prod(tiling.grid.tile) * layout.itemsize <= layout.chunk_bytes:
            return tiling._replace(memory=source.one_chunk_memory)
        return tiling

    def suited(self, source: Readable, demand: Demand, sink: Layout, rounds: bool = False) -> Readable:
        """The source or, if these tiles would inflate its chunks over and over, an unpacked copy.

        Arithmetic that `rounds` is cut up alike either way, so that no bit depends on the free disk space.
        """
        if not source.layout.chunks:
            return source
        plain = source.layout._replace(chunks=None)
        direct = self.cost(demand, sink)
        unpacked = self._if_affordable(self._unpacking(source))
        unpacked += self.cost(demand._replace(source=plain), sink)
        if direct == float("inf"):
            return self.unpack(source)
        if unpacked >= 0.9 * direct or plain.nbytes >= self.spare_disk // 2:
            return source
        return _Unpacked(self.unpack(source), source.layout) if rounds else self.unpack(source)

    def deliver(self, label: str, result: Computed, sink: Layout) -> None:
        """Add the last stage, whose one target is the output."""
        padded_sink = sink._replace(
            shape=result.shape, chunks=with_ones(sink.chunks, result.squeezed) if sink.chunks else None
        )
        tiling = self.tiling(result.demand, padded_sink)
        if sink.chunks or sink.sequential:
            # The order or the chunks that the output insists on may suit the input badly.
            plain = result.layout
            indirect = self.cost(result.demand, plain) + self.cost(Demand.copy(plain), padded_sink)
            may_choose = plain.nbytes < self.spare_disk and not result.depends_on_tiles
            if tiling.memory > self.budget or (may_choose and indirect < 0.7 * tiling.cost):
                self.deliver_stored("write", self.store(label, result), sink)
                return
        self._add_copy(label, result, result.demand, tiling, result.squeezed)

    def deliver_stored(self, label: str, stored: Readable, sink: Layout) -> None:
        demand = Demand.copy(stored.layout)
        tiling = self.tiling(demand, sink)
        stage = Stage(
            label, _ReadTile(stored, ()).run, tiling.grid, len(tiling.grid), *tiling[1:], stored.layout.nbytes
        )
        self.add(
            stage._replace(suits_threads=stored.suits_threads),
            f"an output chunk of {listed(sink.chunks)} is written whole; or use smaller --chunks"
            if sink.chunks
            else "",
        )

    def _add_copy(
        self,
        label: str,
        array: Readable,
        demand: Demand,
        tiling: Tiling,
        squeezed: tuple[int, ...],
        *targets: Spool,
    ) -> None:
        task = _ReadTile(array, squeezed).run
        stage = Stage(label, task, tiling.grid, len(tiling.grid), *tiling[1:], demand.source.nbytes, targets)
        stage = stage._replace(suits_threads=array.suits_threads)
        grid, sweep = tiling.grid, array.sweep if isinstance(array, Computed) else None
        if sweep and len(grid) and grid.never_goes_back(sweep.source.layout.slowest_axis):
            stage = stage._replace(sweep=sweep._replace(usual_rows=len(sweep.rows(grid[len(grid) // 2]))))
        if demand.source.chunks:
            size = size_text(demand.source.chunk_bytes)
            self.add(stage, f"each chunk of the input, of {size}, is inflated whole")
        else:
            self.add(
                stage, "a tile can be no smaller; a median, mode or your own reducer needs a whole window"
            )


def without(values: Sequence[T], axes: Sequence[int]) -> tuple[T, ...]:
    return tuple(value for axis, value in enumerate(values) if axis not in axes)


def with_ones(shape: Shape, axes: Sequence[int]) -> Shape:
    sizes = iter(shape)
    return tuple(1 if axis in axes else next(sizes) for axis in range(len(shape) + len(axes)))
