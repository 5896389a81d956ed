"""Running a stage while its input is still arriving, so that only the rows in use are kept.

Only a private output is opened meanwhile: whoever writes the input may be waiting to read any other, or to
take its lock, and neither would ever finish.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from wincli.arrays import Inflow, Writer
from wincli.engine.executors import TILES_AHEAD
from wincli.engine.runner import Runner
from wincli.metadata.variable import Variable
from wincli.operations.plan import Computed, Plan, Stage, Sweep
from wincli.storage.output import Output


def _inflow(inputs: list[Variable], sweep: Sweep | None) -> Inflow | None:
    return next((one.inflow for one in inputs if sweep and one.array is sweep.source), None)


def result_should_wait(inputs: list[Variable], result: Computed, output: Output) -> bool:
    """Whether to spool the result until a stream has ended, rather than the stream."""
    if output.is_private or not (result.sweep and _inflow(inputs, result.sweep)):
        return False
    return 2 * result.layout.nbytes <= result.sweep.source.layout.nbytes


class Sweeping(NamedTuple):
    stage: Stage
    sweep: Sweep
    inflow: Inflow

    @classmethod
    def of(cls, plan: Plan, inputs: list[Variable], output: Output) -> "Sweeping | None":
        first, *later = plan.stages
        if first.sweep and (later or output.is_private) and (inflow := _inflow(inputs, first.sweep)):
            return cls(first, first.sweep, inflow)
        return None

    def disk_needed(self, runner: Runner) -> int:
        tiles_in_use = TILES_AHEAD * runner.jobs_for(self.stage) + 1
        return self.inflow.disk_needed(tiles_in_use * self.sweep.usual_rows)

    def finish(self, runner: Runner, output: Writer | None) -> None:
        in_use: deque[range] = deque()

        def arrived() -> Iterator[Any]:
            for tile in self.stage.tiles:
                in_use.append(self.sweep.rows(tile))
                self.inflow.fetch(range(in_use[0].start, in_use[-1].stop))
                yield tile

        with closing(runner.run(self.stage._replace(tiles=arrived()), output)) as results:
            for _ in results:
                in_use.popleft()
        # Rows that no tile needs are read too: their writer must get to finish, and they may be cut short.
        layout = self.sweep.source.layout
        end = layout.shape[layout.slowest_axis]
        self.inflow.fetch(range(end, end))
