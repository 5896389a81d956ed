"""Running one stage: choosing how many jobs, and carrying results and remarks back."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wincli import notices, parsing
from wincli.arrays import Array, Writer
from wincli.engine.executors import Executor, Results, in_this_process, in_threads, usable_cores
from wincli.geometry.boxes import Box
from wincli.operations.plan import Stage

if TYPE_CHECKING:
    from wincli.engine.cluster import Cluster

# The work, in bytes copied, that pays for starting one more job.
_WORK_PER_JOB = 2**26

# The stage's label, and its bytes: done and in all.
Progress = Callable[[str, int, int], None]


class Limits(NamedTuple):
    jobs: int | None
    memory: int

    @classmethod
    def parse(cls, jobs: object, memory: int | str) -> "Limits":
        return cls(
            None if jobs is None else parsing.integer(jobs, "--jobs", 1),
            parsing.byte_size(memory, "--memory"),
        )


class _TileJob(NamedTuple):
    """All that happens to a tile in a worker."""

    task: Callable[[Any], Any]
    packs: Sequence[Callable[[Box, Array], Any]]

    def run(self, tile: Any) -> tuple[Any, Counter[str]]:
        # NaN, inf and wrapping are all specified results, not events to warn of.
        with notices.collect() as said, np.errstate(all="ignore"):
            result = self.task(tile)
            if self.packs:
                result = [
                    None if piece is None else pack(*piece)
                    for pack, piece in zip(self.packs, result, strict=True)
                ]
        return result, said.tallies


class Runner:
    def __init__(
        self,
        limits: Limits,
        parallel: Executor,
        progress: Progress | None = None,
        cluster: "Cluster | None" = None,
    ) -> None:
        self.limits = limits
        self.parallel = parallel
        self.progress = progress
        self.cluster = cluster
        self.spooled: list[str] = []

    def jobs_for(self, stage: Stage) -> int:
        wanted = self.limits.jobs or min(usable_cores(), int(stage.cost // _WORK_PER_JOB))
        return max(1, min(wanted, stage.tile_count, self.limits.memory // max(stage.memory, 1)))

    def here(self) -> "Runner":
        """For work too small to send to a cluster."""
        return Runner(self.limits, self.parallel, self.progress)

    def finish(self, stage: Stage, output: Writer | None = None) -> None:
        for _ in self.run(stage, output):
            pass

    def run(self, stage: Stage, output: Writer | None = None) -> Results:
        """Each tile's result, in order, once it has been written to the stage's targets or the output."""
        for spool in stage.targets:
            spool.allocate()
        writers = (
            [output]
            if output
            else [Writer(spool.write, suits_threads=spool.suits_threads) for spool in stage.targets]
        )
        jobs = self.jobs_for(stage)
        suits_threads = stage.suits_threads and all(writer.suits_threads for writer in writers)
        executor = in_this_process if jobs == 1 else in_threads if suits_threads else self.parallel
        # A stage may read what an earlier one spooled; if the workers can't see that, it runs here.
        if self.cluster and not any(map(self.cluster.blind_workers, self.spooled[-1:])):
            # Writes from several machines to one file are unsafe on a network file system.
            writers = [writer if writer.store or writer.shared else in_parent(writer) for writer in writers]
            returns_values = any(writer.store for writer in writers)
            executor, jobs = (
                self.cluster.run,
                max(2, self.limits.memory // max(stage.memory * returns_values, 1)),
            )
        self.spooled += [spool.path for spool in stage.targets]

        job = _TileJob(stage.task, [writer.pack for writer in writers])
        with closing(executor(job.run, stage.tiles, jobs)) as outcomes:
            for done, (result, tallies) in enumerate(outcomes, 1):
                # Before the last of a stream is written, so that its reader sees that it failed.
                if stage.check and done == stage.tile_count:
                    stage.check()
                for text, count in tallies.items():
                    notices.warn(text, count)
                for writer, payload in zip(writers, result if writers else (), strict=True):
                    if writer.store and payload is not None:
                        writer.store(payload)
                if self.progress:
                    self.progress(stage.label, stage.bytes_read * done // stage.tile_count, stage.bytes_read)
                yield result


def in_parent(writer: Writer) -> Writer:
    """The same writer, with the values sent back instead of written by the workers."""
    return Writer(_as_piece, lambda piece: writer.pack(*piece), suits_threads=True)


def _as_piece(box: Box, values: Array) -> tuple[Box, Array]:
    return box, values
