"""What the array commands do alike: set up the job, open the input, and send the result somewhere."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from math import prod

from wincli import interrupts, notices
from wincli.arrays import Array, cut
from wincli.cli.failures import explained
from wincli.cli.flags import InputOptions, OutputOptions, ScaleOptions
from wincli.cli.rendering import terminal
from wincli.cli.rendering.progress import ProgressBar
from wincli.cli.rendering.report import run_facts, run_text
from wincli.cli.rendering.tables import Facts
from wincli.engine.batches import Run, batch_runs, folders_for, is_batch
from wincli.engine.file_job import FileJob
from wincli.engine.heap import keep_freed_memory
from wincli.engine.inputs import Inputs
from wincli.engine.outputs import dataset_for, with_axes
from wincli.errors import UsageError, WincliError
from wincli.formats.address import STREAM
from wincli.formats.destination import Destination, find_destination
from wincli.geometry.boxes import Shape, whole
from wincli.geometry.naming import Dims
from wincli.metadata.dataset import Dataset
from wincli.notices import Notices
from wincli.operations.datasets import Result
from wincli.sources import Source
from wincli.specs.limits import parse_limits
from wincli.specs.output import OutputSpec, parse_output
from wincli.specs.reduction import ReductionSpec
from wincli.wording import counted

# An input this small is previewed from its whole result, so that every warning is complete.
_SMALL_INPUT = 2**20


Work = Callable[[Inputs], Result]
# Draws a command's own table and settings.
Summary = Callable[[Facts, Dims], str]


class Session:
    def __init__(
        self,
        invocation: terminal.Invocation,
        parts: InputOptions,
        options: OutputOptions,
        scale: ScaleOptions,
        reducing: ReductionSpec | None = None,
        ids_output: str | None = None,
    ) -> None:
        self.invocation = invocation
        self.options = options
        self.reducing = reducing
        self.ids_output = ids_output
        self.limits, self.parts = parse_limits(scale.jobs, scale.memory, scale.scheduler), parts.spec()
        spec = parse_output(
            options.format, options.force, not scale.no_safe_copy, scale.chunks, scale.compression
        )
        self.spec, self.output = spec._replace(table=options.table), options.output
        if self.output is None and (options.format or not (options.dry_run or sys.stdout.isatty())):
            self.output = STREAM
        is_table = options.table or self.parts.names[1:] or (reducing and reducing.has_several_results)
        if self.output == STREAM and is_table:
            self.spec = self.spec._replace(format=spec.format or "csv")
        self.preview = ""

    def run(self, inputs: list[str], work: Work, summary: Summary) -> None:
        keep_freed_memory()
        if self.output and is_batch(self.output):
            self._run_batch(batch_runs(inputs, self.output, self.parts), work)
            return
        self._run_one(Run(inputs), work)
        self._report(self.invocation.said, summary)

    def _run_batch(self, runs: list[Run], work: Work) -> None:
        self._find_destinations(runs[0])  # a wrong flag is said once
        failures, noted = 0, set[str]()
        for run in runs:
            with notices.collect() as said:
                try:
                    self._run_one(run, work)
                except Exception as error:
                    interrupts.checkpoint()
                    failures, message, name = failures + 1, explained(error)[0], run.inputs[0].path
                    error_line = terminal.labelled(
                        "error", message if name in message else f"{name}: {message}"
                    )
                    terminal.tell(terminal.remarks(said, quiet=True) + error_line)
                    continue
            if not self.options.json:
                said.notes = [text for text in said.notes if text not in noted]
                said.tallies = Counter(
                    {f"{run.inputs[0]}: {text}": count for text, count in said.tallies.items()}
                )
                noted.update(said.notes)
            self._report(said, lambda facts, dims: "")
        if failures:
            raise WincliError(f"{failures:,} of {counted(len(runs), 'input')} failed. Any others are done.")

    def _find_destinations(self, run: Run) -> None:
        options = self.options
        self.destination = (
            None if self.output is None else find_destination(run.filled_in(self.output), self.spec)
        )
        self.to_stdout = bool(self.destination and self.destination.is_stdout)
        if options.json and not options.dry_run and (self.destination is None or self.to_stdout):
            raise UsageError(
                "--json takes standard output, so the result needs -o FILE. "
                "For the values as JSON, use --format json."
            )
        ids_spec = OutputSpec(force=self.spec.force, safe_copy=self.spec.safe_copy)
        self.ids_destination = (
            None if self.ids_output is None else find_destination(run.filled_in(self.ids_output), ids_spec)
        )
        if self.ids_destination and self.ids_destination.is_stdout and (self.to_stdout or options.json):
            raise UsageError("Standard output is already taken. Give --ids-output a file.")

    def _run_one(self, run: Run, work: Work) -> None:
        self._find_destinations(run)
        bar, destinations = ProgressBar(), list(filter(None, (self.destination, self.ids_destination)))
        progress = bar if sys.stderr.isatty() and not self.options.quiet else None
        self.stdout = sys.stdout
        with (
            folders_for(destinations if run.fields else ()),
            closing(bar),
            redirect_stdout(sys.stderr),  # a reducer's print must not land in the result
            FileJob(destinations, self.limits, progress) as job,
        ):
            self._deliver(job, work(Inputs(job, run, self.parts, self.destination, not self.destination)))

    def _deliver(self, job: FileJob, result: Result) -> None:
        outputs = []
        if self.destination:
            outputs.append((self.destination, self._for_output(self.destination, result)))
        elif self.options.dry_run:
            job.pretend([variable.array for variable in result.variables])
        else:
            self.preview = self._preview(job, result)
        if self.ids_destination and result.labels:
            labels = Result.unchanged(Dataset((result.labels,)))
            outputs.append((self.ids_destination, self._for_output(self.ids_destination, labels)))
        job.deliver(outputs, self.options.dry_run)
        self.dims = result.subject.dims
        self.facts = run_facts(result, job.sinks[self.destination.path].address if self.destination else None)
        self.facts["plan"] = job.plan_facts()

    def _for_output(self, destination: Destination, result: Result) -> Dataset:
        command = terminal.printable(shlex.join(["wincli", *self.invocation.arguments]))
        return dataset_for(destination, result, command, self.reducing)

    def _preview(self, job: FileJob, result: Result) -> str:
        from wincli.cli.rendering import values

        def corner_of(source: Source, corner: Shape) -> Array:
            is_small = max(prod(result.subject.array.shape), prod(source.shape)) <= _SMALL_INPUT
            return cut(job.computed([source if is_small else source.corner(corner)])[0], whole(corner))

        if not (self.options.table or result.variables[1:]):
            array = result.variables[0].array
            corner = corner_of(array, values.visible_corner(array.shape))
            with redirect_stdout(self.stdout):
                return values.value_table(corner, array.shape)
        from wincli.formats.text.tables import tabulate

        columns, records = tabulate(with_axes(result))
        rows = corner_of(records, values.visible_rows(records.shape))
        with redirect_stdout(self.stdout):
            return values.row_table(columns, rows, prod(records.shape))

    def _report(self, said: Notices, summary: Summary) -> None:
        facts, options = self.facts, self.options
        place = "standard output" if self.to_stdout else facts["output"] or "not saved"
        is_silent = options.quiet or options.json
        text = "" if is_silent else summary(facts, self.dims) + run_text(facts, place, options.dry_run)
        terminal.tell(text + terminal.remarks(said, is_silent))
        if options.json:
            terminal.answer(terminal.as_json({**facts, "notes": said.notes, "warnings": said.warnings}))
        if self.preview:
            formats = (
                "out.csv (or .json, .h5, .nc)" if facts["results"][1:] else "out.npy (or .h5, .nc, .csv)"
            )
            terminal.answer("\n" * (not options.quiet) + self.preview)
            terminal.answer(f"Nothing was saved. Add -o {formats} to keep the result.\n")
