"""One command from file to file: open, plan, check the disk, run."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, nullcontext
from typing import Any, NamedTuple

from wincli import notices
from wincli.arrays import Array
from wincli.engine.executors import Results, Task
from wincli.engine.heap import keep_freed_memory
from wincli.engine.memory import compute
from wincli.engine.runner import Limits, Progress, Runner
from wincli.engine.sweep import Sweeping, result_should_wait
from wincli.errors import UsageError, WincliError
from wincli.geometry.boxes import Shape
from wincli.kernels.choice import lacks_extension
from wincli.metadata.attributes import with_history
from wincli.metadata.decoding import MARKER_ATTRIBUTES, PACKING_ATTRIBUTES
from wincli.metadata.variable import Metadata, Variable
from wincli.operations.plan import Operation, Plan, Stage
from wincli.storage.address import parse_address
from wincli.storage.drafts import Drafts
from wincli.storage.files import Workspace
from wincli.storage.locate import open_input
from wincli.storage.output import Blueprint, ContainerOutput, Output
from wincli.storage.stamp import Snapshot

_LARGE_INPUT = 2**26


def _in_processes(task: Task, tiles: Any, jobs: int) -> Results:
    # Imported on demand: most runs are one tile, and start-up is most of their time.
    from wincli.engine.pool import in_processes

    return in_processes(task, tiles, jobs)


class _Delivery(NamedTuple):
    output: Output
    plan: Plan
    coordinates: Plan
    # The inputs that must be whole before the first stage.
    spooled: list[Variable]
    sweeping: Sweeping | None


class Job(ExitStack):
    def __init__(
        self,
        output: Output | None,
        second_output: Output | None,
        limits: Limits,
        progress: Progress | None,
        scheduler: str | None,
    ) -> None:
        super().__init__()
        keep_freed_memory()
        self.output = output
        self.limits = limits
        self.scheduler = scheduler
        self.workspace = self.enter_context(Workspace(output.folder if output else None))
        containers = [one.path for one in (output, second_output) if isinstance(one, ContainerOutput)]
        self.drafts = self.enter_context(Drafts(containers))
        self.runner = Runner(limits, _in_processes, progress)
        self.plan = self.new_plan()
        self.inputs: list[Variable] = []
        self.snapshots: dict[int, Snapshot] = {}

    def new_plan(self) -> Plan:
        return Plan(self.limits.memory, self.workspace.new_spool, self.workspace.free_bytes)

    def open(self, address: str) -> Variable:
        if self.scheduler and address == "-":
            raise UsageError(
                "Workers on a cluster can't read standard input. Save it to a file that they can see."
            )
        if (
            self.output
            and os.path.realpath(parse_address(address).path) == self.output.path
            and self.output.folder
        ):
            # Another run may be about to replace this file, so take our turn before looking at it.
            self.drafts.take_turn(self.output.path)
        self.inputs.append(open_input(address, self.workspace))
        if self.inputs[-1].array.layout.nbytes >= _LARGE_INPUT and not self.scheduler and lacks_extension():
            notices.note(
                "wincli was installed without its compiled kernels, which are several times faster. "
                "Install a C++ compiler, and then wincli again."
            )
        return self.inputs[-1]

    def fetch(self, *inputs: Variable) -> None:
        """Make these inputs readable by whoever runs the tiles."""
        self.workspace.check_room(for_inputs=_bytes_to_come(inputs))
        if self.scheduler and not self.runner.cluster:
            from wincli.engine.cluster import connect

            self.runner.cluster = self.enter_context(connect(self.scheduler))
        for variable in inputs:
            # A preview reads too little of a large store to look at all its files.
            if self.output and id(variable) not in self.snapshots:
                parts = (variable, *variable.meta.coordinates)
                self.snapshots[id(variable)] = Snapshot(file for one in parts for file in one.array.files)
            if variable.inflow:
                variable.inflow.fetch()
            if (
                self.runner.cluster
                and variable.array.path
                and (blind := self.runner.cluster.blind_workers(variable.array.path))
            ):
                raise WincliError(
                    f"The worker {blind[0]} can't see {variable.label} at {variable.array.path}. "
                    "Put it on a file system that every worker mounts at the same path."
                )

    def run_early(self, stage: Stage) -> Results:
        """For a stage whose findings decide the rest of the plan."""
        self.workspace.check_room()
        return self.runner.run(stage)

    def preview(self, operation: Operation, corner: Shape) -> Array:
        self.fetch(*self.inputs)
        return compute(operation, self.plan, self.runner, corner)

    def plan_without_output(self, operation: Operation) -> None:
        result = operation.result(self.plan, operation.shape)
        self.plan.deliver("compute", result, result.layout._replace(shape=operation.shape))

    def deliver(self, results: list[tuple[Operation, Output]], command: str, dry_run: bool) -> None:
        """Write each result, once all have been checked."""
        plans = [self.plan if output is self.output else self.new_plan() for _, output in results]
        deliveries = [
            self._prepare(one, plan, output, command, dry_run)
            for plan, (one, output) in zip(plans, results, strict=True)
        ]
        if len({output.place for _, output in results}) < len(results):
            raise UsageError(
                "The result and the ids would go to the same place. Give --ids-output another name."
            )
        closed_pipe = None
        for delivery in () if dry_run else deliveries:
            try:
                self._write(delivery)
            except BrokenPipeError as error:
                closed_pipe = error  # the other outputs are still wanted
        self.drafts.publish()
        if closed_pipe:
            raise closed_pipe

    def _prepare(
        self, operation: Operation, plan: Plan, output: Output, command: str, dry_run: bool
    ) -> _Delivery:
        """Plan the writing of a result, and refuse now whatever can be foreseen."""
        coordinates = self.new_plan()
        meta = _metadata(operation, output, coordinates, command)
        paths = tuple(os.path.realpath(variable.array.path) for variable in self.inputs)
        fortran = operation.source.array.layout.fortran
        sink = output.prepare(
            Blueprint(
                operation.shape,
                operation.dtype,
                meta,
                fortran,
                self.limits.memory,
                paths,
                operation.source.meta.dims,
                None if output is self.output else self.output,
            )
        )
        if not dry_run:
            # Also now, since planning an absurd result takes time.
            self.workspace.check_room(output.disk_needed())
        result = operation.result(plan, operation.shape)
        sweepable = [] if self.scheduler else self.inputs  # a cluster gets only whole inputs
        if output.opens_late or result_should_wait(sweepable, result, output):
            plan.deliver_stored("write", plan.store("compute", result), sink)
        else:
            plan.deliver("compute", result, sink)
        sweeping = Sweeping.of(plan, sweepable, output)
        spooled = [one for one in self.inputs if not sweeping or one.inflow is not sweeping.inflow]
        for_inputs = _bytes_to_come(spooled) + (sweeping.disk_needed(self.runner) if sweeping else 0)
        is_first = plan is self.plan  # by the time of a second output, the inputs have been read
        self.workspace.check_room(output.disk_needed(), for_inputs if is_first else 0, only_warn=dry_run)
        return _Delivery(output, plan, coordinates, spooled, sweeping)

    def _write(self, delivery: _Delivery) -> None:
        self.fetch(*delivery.spooled)
        for stage in delivery.coordinates.stages:
            self.runner.here().finish(stage)
        stages = list(delivery.plan.stages)
        if delivery.plan is self.plan:
            # An output that opens late may be the input itself, which its last stage no longer reads.
            last_reader = -2 if delivery.output.opens_late else -1
            stages[last_reader] = stages[last_reader]._replace(check=self._check_inputs)
        for stage in stages:
            with delivery.output.open(self.drafts) if stage is stages[-1] else nullcontext() as writer:
                if delivery.sweeping and stage is stages[0]:
                    delivery.sweeping._replace(stage=stage).finish(self.runner, writer)
                else:
                    self.runner.finish(stage, writer)

    def _check_inputs(self) -> None:
        for snapshot in self.snapshots.values():
            snapshot.check()

    def plan_facts(self) -> list[dict[str, Any]]:
        def facts(stage: Stage) -> dict[str, Any]:
            jobs = self.runner.jobs_for(stage)
            return {
                "stage": stage.label,
                "tiles": stage.tile_count,
                "jobs": jobs,
                "memory": stage.memory * jobs,
            }

        return list(map(facts, self.plan.all_stages))


def _bytes_to_come(inputs: Iterable[Variable]) -> int:
    return sum(variable.inflow.disk_needed() for variable in inputs if variable.inflow)


def _metadata(operation: Operation, output: Output, plan: Plan, command: str) -> Metadata:
    if output.keeps_metadata:
        meta = operation.metadata(plan)
        return meta._replace(attributes=with_history(meta.attributes, command))
    lost = [
        name for name in (*MARKER_ATTRIBUTES, *PACKING_ATTRIBUTES) if name in operation.source.meta.attributes
    ]
    if lost and not operation.decodes:
        notices.warn(
            f"The values are as stored, but this output can't carry their {', '.join(lost)}. "
            "Write .h5, .nc or .zarr to keep their meaning."
        )
    return Metadata(operation.source.meta.name)
