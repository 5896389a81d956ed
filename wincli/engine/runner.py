"""Running one stage: choosing where and in how many jobs, and carrying results and remarks back."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from wincli import interrupts, notices
from wincli.arrays import Array
from wincli.engine.executors import TILES_AHEAD, Executor, in_this_process, in_threads, usable_cores
from wincli.geometry.boxes import Box
from wincli.notices import Notices
from wincli.records import NamedTuple
from wincli.sources import Scope, Source, Sweep, Writer, walk_all
from wincli.specs.limits import Limits
from wincli.stages import Piece, Stage
from wincli.views.shared import sharing_reads

if TYPE_CHECKING:
    from wincli.engine.cluster import Cluster

# The work, in bytes copied, that pays for starting one more job.
_WORK_PER_JOB = 2**26

# The stage's label, and its bytes: done and in all.
Progress = Callable[[str, int, int], None]


class _TileJob(NamedTuple):
    """All that happens to a tile in a worker."""

    task: Callable[[Any], Any]
    # Without their `store`, which stays in the parent.
    writers: Sequence[Writer]

    def run(self, tile: Any) -> tuple[Any, Notices]:
        # NaN, inf and wrapping are all specified results, not events to warn of.
        with notices.collect() as said, np.errstate(all="ignore"):
            result = self.task(tile)
            if self.writers:
                with sharing_reads() if len(self.writers) > 1 else nullcontext():
                    result = list(map(_packed, self.writers, result))
        return result, said


def _packed(writer: Writer, piece: Piece) -> Any:
    """Write a piece, or return it in the form that the writer stores."""
    if piece is None:
        return None
    box, values = piece
    if not isinstance(values, Source):
        return writer.pack(box, values)
    room = writer.room(box) if writer.room else None
    if room is None or room.dtype != values.dtype:
        return writer.pack(box, values.read(box))
    values.read_into(box, room)
    return None


class Runner(NamedTuple):
    limits: Limits
    # For tiles that hold a lock.
    parallel: Executor
    progress: Progress | None = None
    cluster: "Cluster | None" = None

    def jobs_for(self, stage: Stage) -> int:
        wanted = self.limits.jobs or min(usable_cores(), int(stage.cost // _WORK_PER_JOB))
        return max(1, min(wanted, stage.tile_count, self.limits.memory // max(stage.memory, 1)))

    def stream_bytes(self, stage: Stage) -> int:
        """The disk that the rows in use of a swept stream take."""
        tiles_in_use = TILES_AHEAD * self.jobs_for(stage) + 1
        return stage.sweep.buffer.disk_needed(tiles_in_use * stage.usual_rows) if stage.sweep else 0

    def run(self, stage: Stage, check: Callable[[], object] | None = None) -> None:
        """`check` runs once every tile is computed, and may still refuse them."""
        executor, jobs, writers = self._placed(stage, [writer() for writer in stage.writers])
        job = _TileJob(stage.task, [writer._replace(store=None) for writer in writers])
        in_use = deque[range]()
        tiles = _as_they_arrive(stage.tiles, stage.sweep, in_use) if stage.sweep else stage.tiles
        with closing(executor(job.run, tiles, jobs)) as outcomes:
            for done, (result, said) in enumerate(outcomes, 1):
                interrupts.checkpoint()
                # Before the last of a stream is written, so that its reader sees that it failed.
                if check and done == stage.tile_count:
                    check()
                notices.repeat(said)
                for writer, payload in zip(writers, result if writers else (), strict=True):
                    if writer.store and payload is not None:
                        writer.store(payload)
                if stage.collect:
                    stage.collect(result)
                if stage.sweep:
                    in_use.popleft()
                if self.progress:
                    self.progress(stage.label, stage.bytes_read * done // stage.tile_count, stage.bytes_read)
        if stage.sweep:
            # Rows that no tile needs are read too: their writer must finish, and they may be cut short.
            layout = stage.sweep.buffer.layout
            stage.sweep.buffer.fetch(range(end := layout.shape[layout.slowest_axis], end))

    def _placed(self, stage: Stage, writers: list[Writer]) -> tuple[Executor, int, list[Writer]]:
        sources, jobs = list(walk_all(stage.sources)), self.jobs_for(stage)
        spools = [source.files[0] for source in sources if source.is_temporary and source.files]
        if self.cluster and not any(map(self.cluster.blind_workers, spools[:1])):
            writers = [_usable_from(Scope.CLUSTER, writer) for writer in writers]
            returned = stage.memory * any(writer.store for writer in writers)
            return self.cluster.run, max(2, self.limits.memory // max(returned, 1)), writers
        if jobs == 1:
            return in_this_process, jobs, writers
        if not (
            stage.holds_lock
            or any(one.holds_lock for one in sources)
            or any(one.holds_lock for one in writers)
        ):
            return in_threads, jobs, writers
        return self.parallel, jobs, [_usable_from(Scope.MACHINE, writer) for writer in writers]


def _as_they_arrive(tiles: Iterable[Any], sweep: Sweep, in_use: deque[range]) -> Iterator[Any]:
    """Each tile once its rows are there. Those before the rows in use are given up."""
    for tile in tiles:
        in_use.append(sweep.rows(tile))
        sweep.buffer.fetch(range(in_use[0].start, in_use[-1].stop))
        yield tile


def _usable_from(scope: Scope, writer: Writer) -> Writer:
    """If need be, the values are sent back to be written."""
    if writer.store or writer.scope >= scope:
        return writer
    return Writer(_as_piece, lambda piece: writer.pack(*piece))


def _as_piece(box: Box, values: Array) -> tuple[Box, Array]:
    return box, values
