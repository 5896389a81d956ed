"""One command from file to file: open, plan, check the disk, run."""

import os
import shutil
from contextlib import ExitStack, nullcontext
from typing import Any, NamedTuple

from wincli import notices
from wincli.arrays import Array, Inflow
from wincli.engine import sweep
from wincli.engine.executors import Results, Task
from wincli.engine.heap import keep_freed_memory
from wincli.engine.memory import compute
from wincli.engine.runner import Limits, Progress, Runner
from wincli.errors import UsageError, WincliError
from wincli.geometry.boxes import Shape
from wincli.metadata.attributes import with_history
from wincli.metadata.decoding import MARKER_ATTRIBUTES, PACKING_ATTRIBUTES
from wincli.metadata.variable import Metadata, Variable
from wincli.operations.plan import Computed, Operation, Plan, Stage
from wincli.parsing import size_text
from wincli.storage.address import parse_address
from wincli.storage.files import Workspace, locked
from wincli.storage.locate import open_input
from wincli.storage.output import Blueprint, Output


def _in_processes(task: Task, tiles: Any, jobs: int) -> Results:
    # Imported on demand: most runs are one tile, and start-up is most of their time.
    from wincli.engine.pool import in_processes

    return in_processes(task, tiles, jobs)


class _Delivery(NamedTuple):
    output: Output
    plan: Plan
    coordinates: Plan


class Job(ExitStack):
    def __init__(
        self, output: Output | None, limits: Limits, progress: Progress | None, scheduler: str | None
    ) -> None:
        super().__init__()
        keep_freed_memory()
        self.output = output
        self.limits = limits
        self.scheduler = scheduler
        self.workspace = self.enter_context(Workspace(output.folder if output else None))
        self.runner = Runner(limits, _in_processes, progress)
        self.plan = self.new_plan()
        self.inputs: list[Variable] = []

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
            self.enter_context(locked(self.output.path))
        self.inputs.append(open_input(address, self.workspace))
        return self.inputs[-1]

    def fetch(self, *inputs: Variable) -> None:
        """Make these inputs readable by whoever runs the tiles."""
        self._check_disk(0, sum(variable.inflow.disk_needed() for variable in inputs if variable.inflow))
        if self.scheduler and not self.runner.cluster:
            from wincli.engine.cluster import connect

            self.runner.cluster = self.enter_context(connect(self.scheduler))
        for variable in inputs:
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
        self._check_disk(0)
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
        if len({(output.path, output.address.name) for _, output in results}) < len(results):
            raise UsageError(
                "The result and the ids would go to the same place. Give --ids-output another name."
            )
        closed_pipe = None
        for delivery in () if dry_run else deliveries:
            try:
                self._write(delivery)
            except BrokenPipeError as error:
                closed_pipe = error  # the other outputs are still wanted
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
            )
        )
        if not dry_run:
            self._check_disk(output.disk_needed())  # also now, since planning an absurd result takes time
        result = operation.result(plan, operation.shape)
        if output.opens_late or self._spools_less(operation, result, output):
            plan.deliver_stored("write", plan.store("compute", result), sink)
        else:
            plan.deliver("compute", result, sink)
        delivery = _Delivery(output, plan, coordinates)
        swept = self._swept(delivery)
        for_inputs = sum(
            sweep.disk_needed(self.runner, plan.stages[0], swept) if inflow is swept else inflow.disk_needed()
            for variable in self.inputs
            if (inflow := variable.inflow) and plan is self.plan
        )
        self._check_disk(output.disk_needed(), for_inputs, only_warn=dry_run)
        return delivery

    def _spools_less(self, operation: Operation, result: Computed, output: Output) -> bool:
        """Whether to keep the result until a stream has ended, rather than the stream."""
        could_sweep = operation.source.inflow and result.sweep and not self.scheduler
        is_smaller = 2 * result.layout.nbytes <= operation.source.array.layout.nbytes
        return bool(could_sweep) and is_smaller and not output.is_private

    def _swept(self, delivery: _Delivery) -> Inflow | None:
        """The stream, if any, that the first stage takes as it arrives."""
        first, *later = delivery.plan.stages
        # Whoever writes the stream may be waiting for the output's lock, or be its reader.
        if not first.sweep or self.scheduler or not (later or delivery.output.is_private):
            return None
        return next((one.inflow for one in self.inputs if one.array is first.sweep.source), None)

    def _write(self, delivery: _Delivery) -> None:
        swept = self._swept(delivery)
        self.fetch(*(variable for variable in self.inputs if not swept or variable.inflow is not swept))
        for stage in delivery.coordinates.stages:
            self.runner.here().finish(stage)
        stages = delivery.plan.stages
        for stage in stages:
            with delivery.output.open() if stage is stages[-1] else nullcontext() as writer:
                if swept and stage is stages[0]:
                    sweep.finish(self.runner, stage, swept, writer)
                else:
                    self.runner.finish(stage, writer)

    def _check_disk(self, for_output: int, for_inputs: int = 0, only_warn: bool = False) -> None:
        spools, folder = self.workspace.bytes_to_come + for_inputs, self.workspace.parent
        free = shutil.disk_usage(folder).free
        if for_output + spools > free:
            parts = {"the output": for_output, "temporary files": spools}
            needs = " and ".join(f"{size_text(size)} for {what}" for what, size in parts.items() if size)
            message = (
                f"This needs {needs}, but the disk of {folder} has only {size_text(free)} free. "
                "Free some space, "
                "or put the output (or TMPDIR, for a pipe) on a larger disk."
            )
            if not only_warn:
                raise WincliError(message)
            notices.warn(message)

    def plan_facts(self) -> list[dict[str, Any]]:
        def facts(stage: Stage) -> dict[str, Any]:
            jobs = self.runner.jobs_for(stage)
            return {
                "stage": stage.label,
                "tiles": stage.tile_count,
                "jobs": jobs,
                "memory": stage.memory * jobs,
            }

        return list(map(facts, self.plan.stages))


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
