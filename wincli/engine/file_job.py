"""One command from files to files: open, plan, check the disk, run and publish."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from wincli import notices
from wincli.engine.executors import Executor, in_processes, usable_cores
from wincli.engine.job import Job
from wincli.engine.plan import Plan, Resources
from wincli.engine.planner import into_spools, make_plan
from wincli.engine.runner import Progress, Runner
from wincli.errors import UsageError, WincliError
from wincli.formats.address import STREAM, Address, Place, place_of
from wincli.formats.destination import Destination
from wincli.formats.opening import open_dataset
from wincli.formats.sink import Output, Sink
from wincli.formats.streamed_sink import StreamedSink
from wincli.formats.table import format_of
from wincli.kernels.choice import lacks_extension
from wincli.metadata.dataset import Dataset
from wincli.notices import Notices
from wincli.sources import MemoryArray, Source, input_files
from wincli.specs.limits import Limits
from wincli.specs.variables import VariablesSpec
from wincli.staging.drafts import Drafts
from wincli.staging.stamp import Snapshot
from wincli.staging.workspace import Workspace

_LARGE_INPUT = 2**26
_FILES_PER_JOB = 8


class FileJob(Job, ExitStack):
    def __init__(
        self,
        destinations: Sequence[Destination],
        limits: Limits,
        progress: Progress | None = None,
        parallel: Executor = in_processes,
        spools_in_memory: bool = False,
        is_dry: bool = False,
    ) -> None:
        ExitStack.__init__(self)
        files = [one.path for one in destinations[:1] if not one.is_stream]
        self.workspace = self.enter_context(Workspace(os.path.dirname(files[0]) if files else None))
        self.drafts = self.enter_context(
            Drafts(one.path for one in destinations if one.format.holds_several and not one.is_stream)
        )
        self.sinks: dict[str, Sink] = {}
        for one in destinations:
            if one.path in self.sinks:
                continue
            kind = one.format.load(one.format.sink, f"Writing {one.address.path}")
            is_streamed = one.is_stream and one.format.seeks
            sink = StreamedSink(one, self.drafts, kind) if is_streamed else kind(one, self.drafts)
            self.sinks[one.path] = sink
            sink.check_place()
        self.snapshots: dict[tuple[str, ...], Snapshot] = {}
        self.has_read_stdin = False
        # The ids, masks and weights that are read, which no result may replace.
        self.protected: set[Place] = set()
        resources = Resources(limits.memory, MemoryArray.empty)
        if not spools_in_memory:
            resources = Resources(
                limits.memory, self.workspace.new_spool, self.workspace.free_bytes, not limits.scheduler
            )
        Job.__init__(self, Runner(limits, parallel, progress), resources, is_dry)

    def open(self, addresses: Sequence[Address], wanted: VariablesSpec, anonymous: bool) -> list[Dataset]:
        for address in addresses:
            self._claim(address.path)
        first, *others = addresses
        datasets = [open_dataset(first, self.workspace, wanted, anonymous)]
        jobs = min(self.runner.limits.jobs or usable_cores(), len(others) // _FILES_PER_JOB)
        # Headers take long to read in the formats that have metadata, and these need no spool to open.
        if jobs > 1 and self.runner.parallel is in_processes and all(map(_has_long_header, others)):
            for dataset, said in in_processes(partial(_opened_apart, wanted), others, jobs):
                datasets.append(dataset)
                notices.repeat(said)
        else:
            datasets += [open_dataset(one, self.workspace, wanted, anonymous) for one in others]
        is_large = sum(one.array.layout.nbytes for part in datasets for one in part.variables) >= _LARGE_INPUT
        if is_large and not self.runner.limits.scheduler and lacks_extension():
            notices.note(
                "wincli was installed without its compiled kernels, which are several times faster. "
                "Install a C++ compiler, and then wincli again."
            )
        return datasets

    def _claim(self, path: str) -> None:
        if self.runner.limits.scheduler and path == STREAM:
            raise UsageError(
                "Workers on a cluster can't read standard input. Save it to a file that they can see."
            )
        if path == STREAM and self.has_read_stdin:
            raise UsageError("Two inputs can't both come from standard input. Give one as a file or <(...).")
        self.has_read_stdin |= path == STREAM
        if (path := os.path.realpath(path)) in self.sinks and not self.sinks[path].destination.is_stream:
            # Another run may be about to replace this file, so take our turn before looking at it.
            self.drafts.take_turn(path)

    def pretend(self, sources: Sequence[Source]) -> None:
        """Plan for a result that goes nowhere."""
        _, delivery = into_spools(sources, self.resources)
        self.run(make_plan([delivery], self.resources), pretends=True)

    def spooled(self, outputs: Sequence[Output], workspace: Workspace) -> list[Output]:
        """Compute the outputs into spools of a workspace that outlives this job, for another to write."""
        for destination, dataset in outputs:
            self.sinks[destination.path].check_names(destination, dataset)
        arrays = list(dict.fromkeys(one.array for _, dataset in outputs for one in dataset.members))
        spools, delivery = into_spools(arrays, self.resources._replace(new_spool=workspace.new_spool))
        self.run(make_plan([delivery], self.resources))
        by_array = dict(zip(arrays, spools, strict=True))
        return [
            (destination, dataset.mapped(lambda one: one._replace(array=by_array[one.array])))
            for destination, dataset in outputs
        ]

    def deliver(self, outputs: Sequence[Output]) -> list[Address]:
        """Write the outputs, once whatever can be foreseen has been checked. Return where each went."""
        by_file, copies = defaultdict(list), []
        for destination, dataset in outputs:
            # Coordinates are copied first, because the output may be the file that they come from.
            stored = [one for one in dataset.coordinates if not (one.spacings or one.array.is_temporary)]
            spools, copy = into_spools((one.array for one in stored), self.resources, "coordinates")
            copied = dict(zip((one.name for one in stored), spools, strict=True))
            coordinates = tuple(
                one._replace(array=copied.get(one.name, one.array)) for one in dataset.coordinates
            )
            by_file[destination.path].append((destination, dataset._replace(coordinates=coordinates)))
            copies.append(copy)
        deliveries = [self.sinks[path].prepare(parts, self.budget) for path, parts in by_file.items()]
        for address in (one for sink in self.sinks.values() for one in sink.written_arrays()):
            if place_of(address) in self.protected:
                raise UsageError(f"{address} is also an input, and would be lost. Choose another name.")
        for_outputs = sum(sink.disk_needed() for sink in self.sinks.values())
        if not self.is_dry:
            self.workspace.check_room(for_outputs)  # also now, since planning an absurd result takes time
        copying, plan = make_plan(copies, self.resources), make_plan(deliveries, self.resources)
        self.workspace.check_room(for_outputs, self._stream_bytes(plan), only_warn=self.is_dry)
        if not self.is_dry:
            self._watch(copying)
            self._run_steps(copying, self.runner._replace(cluster=None))
        try:
            self.run(plan, self.is_dry)
        except BrokenPipeError:
            self.drafts.publish()  # the other outputs are still wanted
            raise
        self.drafts.publish()
        addresses = {path: iter(sink.addresses) for path, sink in self.sinks.items()}
        return [next(addresses[destination.path]) for destination, _ in outputs]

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


def _has_long_header(address: Address) -> bool:
    return os.path.isfile(address.path) and bool((found := format_of(address.path)) and found.keeps_metadata)


def _opened_apart(wanted: VariablesSpec, address: Address) -> tuple[Dataset, Notices]:
    with notices.collect() as said:
        return open_dataset(address, Workspace(), wanted), said
