"""One command from files to files: open, plan, check the disk, run and publish."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

from wincli import notices
from wincli.engine.executors import in_processes
from wincli.engine.heap import keep_freed_memory
from wincli.engine.job import Job
from wincli.engine.planner import Plan, Room, into_spools, make_plan
from wincli.engine.runner import Progress, Runner
from wincli.errors import UsageError, WincliError
from wincli.formats.address import STREAM, parse_address
from wincli.formats.destination import Destination
from wincli.formats.opening import open_dataset
from wincli.formats.sink import Output, Sink
from wincli.formats.streamed import StreamedSink
from wincli.kernels.choice import lacks_extension
from wincli.metadata.dataset import Dataset
from wincli.sources import Source, input_files
from wincli.specs.output import Limits
from wincli.specs.variables import ONE_VARIABLE, VariablesSpec
from wincli.staging.drafts import Drafts
from wincli.staging.stamp import Snapshot
from wincli.staging.workspace import Workspace

_LARGE_INPUT = 2**26


class FileJob(Job, ExitStack):
    def __init__(
        self, destinations: Sequence[Destination], limits: Limits, progress: Progress | None
    ) -> None:
        ExitStack.__init__(self)
        keep_freed_memory()
        files = [one.path for one in destinations[:1] if not one.is_stream]
        self.workspace = self.enter_context(Workspace(os.path.dirname(files[0]) if files else None))
        self.drafts = self.enter_context(
            Drafts(one.path for one in destinations if one.format.holds_several and not one.is_stream)
        )
        self.sinks: dict[str, Sink] = {}
        for one in destinations:
            kind = one.format.load(one.format.sink, f"Writing {one.address.path}")
            is_streamed = one.is_stream and one.format.holds_several
            sink = StreamedSink(one, self.drafts, kind) if is_streamed else kind(one, self.drafts)
            self.sinks.setdefault(one.path, sink).check_place()
        self.snapshots: dict[tuple[str, ...], Snapshot] = {}
        self.has_read_stdin = False
        room = Room(limits.memory, self.workspace.new_spool, self.workspace.free_bytes, not limits.scheduler)
        Job.__init__(self, Runner(limits, in_processes, progress), room)

    def open(self, address: str, wanted: VariablesSpec = ONE_VARIABLE) -> Dataset:
        scheduler, path = self.runner.limits.scheduler, os.path.realpath(parse_address(address).path)
        if scheduler and address == STREAM:
            raise UsageError(
                "Workers on a cluster can't read standard input. Save it to a file that they can see."
            )
        if address == STREAM and self.has_read_stdin:
            raise UsageError("Two inputs can't both come from standard input. Give one as a file or <(...).")
        self.has_read_stdin |= address == STREAM
        if path in self.sinks and not self.sinks[path].destination.is_stream:
            # Another run may be about to replace this file, so take our turn before looking at it.
            self.drafts.take_turn(path)
        dataset = open_dataset(address, self.workspace, wanted)
        is_large = sum(one.array.layout.nbytes for one in dataset.variables) >= _LARGE_INPUT
        if is_large and not scheduler and lacks_extension():
            notices.note(
                "wincli was installed without its compiled kernels, which are several times faster. "
                "Install a C++ compiler, and then wincli again."
            )
        return dataset

    def pretend(self, sources: Sequence[Source]) -> None:
        """Plan for a result that goes nowhere."""
        _, delivery = into_spools(sources, self.room)
        self.run(make_plan([delivery], self.room), pretends=True)

    def deliver(self, outputs: Sequence[Output], is_dry: bool) -> None:
        """Write them, once whatever can be foreseen has been checked."""
        by_file, copies = defaultdict(list), []
        for destination, dataset in outputs:
            # Coordinates are copied first, because the output may be the file that they come from.
            spools, copy = into_spools((one.array for one in dataset.coordinates), self.room, "coordinates")
            pairs = zip(dataset.coordinates, spools, strict=True)
            coordinates = tuple(one._replace(array=spool) for one, spool in pairs)
            by_file[destination.path].append((destination, dataset._replace(coordinates=coordinates)))
            copies.append(copy)
        deliveries = [self.sinks[path].prepare(parts, self.budget) for path, parts in by_file.items()]
        for_outputs = sum(sink.disk_needed() for sink in self.sinks.values())
        if not is_dry:
            self.workspace.check_room(for_outputs)  # also now, since planning an absurd result takes time
        copying, plan = make_plan(copies, self.room), make_plan(deliveries, self.room)
        self.workspace.check_room(for_outputs, self._stream_bytes(plan), only_warn=is_dry)
        if not is_dry:
            self._watch(copying)
            self._run_steps(copying, self.runner._replace(cluster=None))
        try:
            self.run(plan, is_dry)
        except BrokenPipeError:
            self.drafts.publish()  # the other outputs are still wanted
            raise
        self.drafts.publish()

    def _stream_bytes(self, plan: Plan) -> int:
        whole_streams = sum(stream.disk_needed() for stream in plan.whole_streams)
        return whole_streams + sum(map(self.runner.stream_bytes, plan.stages))

    def _begin(self, plan: Plan) -> None:
        self.workspace.check_room(for_inputs=self._stream_bytes(plan))
        if (scheduler := self.runner.limits.scheduler) and not self.runner.cluster:
            from wincli.engine.cluster import connect

            self.runner = self.runner._replace(cluster=self.enter_context(connect(scheduler)))
        for files in input_files(plan.sources):
            if self.runner.cluster and (blind := self.runner.cluster.blind_workers(files[0])):
                raise WincliError(
                    f"The worker {blind[0]} can't see {os.path.basename(files[0])} at {files[0]}. "
                    "Put it on a file system that every worker mounts at the same path."
                )
        self._watch(plan)
        super()._begin(plan)

    def _watch(self, plan: Plan) -> None:
        # A preview reads too little of a large store to look at all its files.
        for files in input_files(plan.sources) if self.sinks else ():
            self.snapshots[files] = self.snapshots.get(files) or Snapshot(files)

    def _check_inputs(self) -> None:
        for snapshot in self.snapshots.values():
            snapshot.check()
