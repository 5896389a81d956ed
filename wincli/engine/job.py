"""Running plans, and keeping a record of them."""

from collections.abc import Sequence
from typing import Any

from wincli.arrays import Array
from wincli.engine.plan import Plan, Resources, Step
from wincli.engine.planner import into_spools, make_plan
from wincli.engine.runner import Runner
from wincli.sources import MemoryArray, Source, input_files
from wincli.stages import Stage


class Job:
    """It is also the `Prepass` of its operation."""

    def __init__(self, runner: Runner, resources: Resources, is_dry: bool) -> None:
        self.is_dry = is_dry
        self.runner = runner
        self.resources = resources
        self.stages: list[Stage] = []
        # How much of its sources a plan reads. A preview takes only a corner.
        self.share_read = 1.0

    @property
    def budget(self) -> int:
        return self.resources.budget

    def unpacked(self, source: Source, pretends: bool = False) -> Source:
        [spool], delivery = into_spools([source], self.resources, "unpack")
        self.run(make_plan([delivery], self.resources), pretends)
        return spool

    def scan(self, stage: Stage, pretends: bool) -> None:
        self.run(Plan((Step((stage,)),)), pretends)

    def computed(self, sources: Sequence[Source]) -> list[Array]:
        arrays, delivery = into_spools(sources, self.resources._replace(new_spool=MemoryArray.empty))
        self.run(make_plan([delivery], self.resources))
        return [array.read_all() for array in arrays]

    def run(self, plan: Plan, pretends: bool = False) -> None:
        self.stages += plan.stages
        if not pretends:
            self._begin(plan)
            self._run_steps(plan, self.runner)

    def _begin(self, plan: Plan) -> None:
        for source in plan.sources:
            source.verify(self.share_read)
        for stream in plan.whole_streams:
            stream.fetch()

    def _run_steps(self, plan: Plan, runner: Runner) -> None:
        readers = [stage for stage in plan.stages if input_files(stage.sources)]
        closed_pipe = None
        for step in plan.steps:
            try:
                with step.open():
                    for stage in step.stages:
                        runner.run(stage, self._check_inputs if readers and stage is readers[-1] else None)
            except BrokenPipeError as error:
                closed_pipe = error  # the other outputs are still wanted
        if closed_pipe:
            raise closed_pipe

    def _check_inputs(self) -> None:
        """Runs at the end of the last stage that reads an input."""

    def plan_facts(self) -> list[dict[str, Any]]:
        pairs = zip(self.stages, map(self.runner.jobs_for, self.stages), strict=True)
        return [
            {"stage": stage.label, "tiles": stage.tile_count, "jobs": jobs, "memory": stage.memory * jobs}
            for stage, jobs in pairs
        ]
