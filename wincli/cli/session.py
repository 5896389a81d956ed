"""What the array commands do alike: set up the job, open the input, and send the result somewhere."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from functools import partial
from typing import NamedTuple

from wincli import interrupts, notices
from wincli.cli.failures import explained
from wincli.cli.flags import InputOptions, OutputOptions, ScaleOptions
from wincli.cli.rendering import terminal
from wincli.cli.rendering.progress import ProgressBar
from wincli.cli.rendering.report import run_facts, run_text
from wincli.cli.rendering.tables import Facts
from wincli.engine.batches import Run, batch_runs, folders_for, is_batch, run_each
from wincli.engine.file_job import FileJob
from wincli.engine.heap import keep_freed_memory
from wincli.engine.inputs import Inputs, Work
from wincli.engine.outputs import dataset_for
from wincli.errors import UsageError
from wincli.formats.address import STREAM
from wincli.formats.destination import Destination, find_destination
from wincli.formats.sink import Output
from wincli.geometry.naming import Dims
from wincli.metadata.dataset import Dataset
from wincli.notices import Notices
from wincli.operations.datasets import Result
from wincli.specs.limits import parse_limits
from wincli.specs.output import ORDINARY_OUTPUT, OutputSpec, parse_output
from wincli.specs.reduction import ReductionSpec

# Draws a command's own table and settings.
Summary = Callable[[Facts, Dims], str]


class _Outcome(NamedTuple):
    facts: Facts
    dims: Dims
    # Where the result went, in words.
    place: str
    preview: str


class Session:
    def __init__(
        self,
        invocation: terminal.Invocation,
        selecting: InputOptions,
        options: OutputOptions,
        scale: ScaleOptions,
        reducing: ReductionSpec | None = None,
        ids_output: str | None = None,
        kind: OutputSpec = ORDINARY_OUTPUT,
    ) -> None:
        self.invocation, self.options, self.reducing = invocation, options, reducing
        self.limits, self.selecting = (
            parse_limits(scale.jobs, scale.memory, scale.scheduler),
            selecting.spec(),
        )
        self.output, self.ids_output = options.output, ids_output
        if self.output is None and (options.format or not (options.dry_run or sys.stdout.isatty())):
            self.output = STREAM
        is_table = options.table or self.selecting.names[1:] or (reducing and reducing.has_several_results)
        self.spec = parse_output(
            kind,
            format=options.format or ("csv" if self.output == STREAM and is_table else None),
            force=options.force,
            safe_copy=not scale.no_safe_copy,
            table=options.table,
            chunks=scale.chunks,
            compression=scale.compression,
        )

    def run(self, inputs: list[str], work: Work, summary: Summary | None = None) -> None:
        keep_freed_memory()
        if not (self.output and is_batch(self.output)):
            self._report(self._run_one(Run(inputs), work), self.invocation.said, summary)
            return
        runs = batch_runs(inputs, self.output, self.selecting)
        self._destinations(runs[0])  # a wrong flag is said once
        run_each(runs, partial(self._attempt, work, set()))

    def _attempt(self, work: Work, noted: set[str], run: Run) -> str | None:
        """One run of a batch, reported at once. `noted` has the notes of those before it."""
        with notices.collect() as said:
            try:
                outcome = self._run_one(run, work)
            except Exception as error:
                interrupts.checkpoint()
                message, name = explained(error)[0], run.inputs[0].path
                line = terminal.labelled("error", message if name in message else f"{name}: {message}")
                terminal.tell(terminal.remarks(said, quiet=True) + line)
                return ""
        if not self.options.json:
            said.notes = [text for text in said.notes if text not in noted]
            said.tallies = Counter({f"{run.inputs[0]}: {text}": n for text, n in said.tallies.items()})
            noted.update(said.notes)
        self._report(outcome, said)
        return None

    def _destinations(self, run: Run) -> tuple[Destination | None, Destination | None]:
        """Those of the result and of the ids."""
        options, main, ids = self.options, None, None
        if self.output is not None:
            main = find_destination(run.filled_in(self.output), self.spec)
        if options.json and not options.dry_run and (main is None or main.is_stdout):
            raise UsageError(
                "--json takes standard output, so the result needs -o FILE. "
                "For the values as JSON, use --format json."
            )
        if self.ids_output is not None:
            spec = OutputSpec(force=self.spec.force, safe_copy=self.spec.safe_copy)
            ids = find_destination(run.filled_in(self.ids_output), spec)
        if ids and ids.is_stdout and (options.json or (main and main.is_stdout)):
            raise UsageError("Standard output is already taken. Give --ids-output a file.")
        return main, ids

    def _run_one(self, run: Run, work: Work) -> _Outcome:
        (main, ids), options, stdout = self._destinations(run), self.options, sys.stdout
        bar, destinations = ProgressBar(), list(filter(None, (main, ids)))
        progress = bar if sys.stderr.isatty() and not options.quiet else None
        with (
            folders_for(destinations if run.fields else ()),
            closing(bar),
            redirect_stdout(sys.stderr),  # a reducer's print must not land in the result
            FileJob(destinations, self.limits, progress, is_dry=options.dry_run) as job,
        ):
            result, outputs, shown = (
                work(Inputs(job, run, self.selecting, main, is_previewed=not main)),
                [],
                "",
            )
            if main:
                outputs.append(self._output(main, result))
            elif options.dry_run:
                job.pretend([variable.array for variable in result.variables])
            else:
                from wincli.cli.preview import preview

                shown = preview(job, result, options.table, stdout)
            if ids and result.labels:
                outputs.append(self._output(ids, Result.unchanged(Dataset((result.labels,)))))
            job.deliver(outputs)
            facts = run_facts(result, job.sinks[main.path].address if main else None)
            place = "standard output" if main and main.is_stdout else facts["output"] or "not saved"
            return _Outcome(facts | {"plan": job.plan_facts()}, result.subject.dims, place, shown)

    def _output(self, destination: Destination, result: Result) -> Output:
        command = terminal.printable(shlex.join(["wincli", *self.invocation.arguments]))
        return destination, dataset_for(destination, result, command, self.reducing)

    def _report(self, outcome: _Outcome, said: Notices, summary: Summary | None = None) -> None:
        (facts, dims, place, preview), options, text = outcome, self.options, ""
        if not (is_silent := options.quiet or options.json):
            text = (summary(facts, dims) if summary else "") + run_text(facts, place, options.dry_run)
        terminal.tell(text + terminal.remarks(said, is_silent))
        if options.json:
            terminal.answer(terminal.as_json({**facts, "notes": said.notes, "warnings": said.warnings}))
        if preview:
            formats = (
                "out.csv (or .json, .h5, .nc)" if facts["results"][1:] else "out.npy (or .h5, .nc, .csv)"
            )
            terminal.answer("\n" * (not options.quiet) + preview)
            terminal.answer(f"Nothing was saved. Add -o {formats} to keep the result.\n")
