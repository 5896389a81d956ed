"""Running a stage while its input is still arriving, so that only the rows in use are kept."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from wincli.arrays import Inflow, Writer
from wincli.engine.executors import TILES_AHEAD
from wincli.engine.runner import Runner
from wincli.operations.plan import Stage


def disk_needed(runner: Runner, stage: Stage, inflow: Inflow) -> int:
    assert stage.sweep
    return inflow.disk_needed(stage.sweep.usual_rows * (TILES_AHEAD * runner.jobs_for(stage) + 1))


def finish(runner: Runner, stage: Stage, inflow: Inflow, output: Writer | None = None) -> None:
    sweep = stage.sweep
    assert sweep
    in_use: deque[range] = deque()

    def arrived() -> Iterator[Any]:
        for tile in stage.tiles:
            in_use.append(sweep.rows(tile))
            inflow.fetch(range(in_use[0].start, in_use[-1].stop))
            yield tile

    with closing(runner.run(stage._replace(tiles=arrived()), output)) as results:
        for _ in results:
            in_use.popleft()
    # Rows that no tile needs are read too: the writer must get to finish, and the stream may be cut short.
    end = sweep.source.shape[sweep.source.layout.slowest_axis]
    inflow.fetch(range(end, end))
