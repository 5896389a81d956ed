"""What the array commands do alike: set up the job, open the input, and send the result somewhere."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

from wincli.cli.failures import explained
from wincli.cli.flags import InputOptions, OutputOptions, ScaleOptions
from wincli.cli.rendering import terminal
from wincli.cli.rendering.progress import ProgressBar
from wincli.cli.rendering.report import run_facts, run_text
from wincli.cli.rendering.tables import Facts
from wincli.engine.file_job import FileJob
from wincli.engine.heap import keep_freed_memory
from wincli.engine.inputs import Work
from wincli.engine.pipeline import Caller, Outcome, run_once
from wincli.engine.request import Request, Run
from wincli.errors import UsageError
from wincli.formats.address import STANDARD_OUTPUT, STREAM, Address
from wincli.formats.destination import Destination
from wincli.geometry.naming import Dims
from wincli.notices import Notices
from wincli.operations.datasets import Result
from wincli.specs.limits import parse_limits
from wincli.specs.output import ORDINARY_OUTPUT, OutputSpec, parse_output
from wincli.specs.reduction import ReductionSpec

if TYPE_CHECKING:
    from wincli.engine.batches import Attempt

# Draws a command's own table and settings.
Summary = Callable[[Facts, Dims], str]


class Session:
    """Runs a command's work on its inputs, and reports it in the terminal."""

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
        self.limits = parse_limits(scale.jobs, scale.memory, scale.scheduler)
        self.selecting = selecting.spec()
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
        self.stdout = sys.stdout

    def run(
        self,
        inputs: list[str],
        work: Work,
        summary: Summary | None = None,
        side_inputs: Sequence[str | None] = (),
    ) -> None:
        keep_freed_memory()
        request = Request(
            inputs,
            self.selecting,
            work,
            self.reducing,
            side_inputs,
            self.output,
            self.spec,
            self.limits,
            terminal.printable(shlex.join(["wincli", *self.invocation.arguments])),
            self.ids_output,
            self.options.dry_run,
        )
        self._check_standard_output(request)
        caller = Caller(self._new_job, self._preview, shows_tables=True)
        if request.is_batch:
            from wincli.engine.batches import run_batch

            run_batch(request, caller, partial(self._report_attempt, set()))
        else:
            self._report(run_once(request, caller, Run(inputs)), self.invocation.said, summary)

    def _check_standard_output(self, request: Request) -> None:
        main, ids = request.destinations(Run(request.inputs))
        if self.options.json and not request.is_dry and (main is None or main.is_stdout):
            raise UsageError(
                "--json takes standard output, so the result needs -o FILE. "
                "For the values as JSON, use --format json."
            )
        if ids and ids.is_stdout and (self.options.json or (main and main.is_stdout)):
            raise UsageError("Standard output is already taken. Give --ids-output a file.")

    @contextmanager
    def _new_job(self, destinations: Sequence[Destination]) -> Iterator[FileJob]:
        bar = ProgressBar()
        progress = bar if sys.stderr.isatty() and not self.options.quiet else None
        with (
            closing(bar),
            redirect_stdout(sys.stderr),  # a reducer's print must not land in the result
            FileJob(destinations, self.limits, progress, is_dry=self.options.dry_run) as job,
        ):
            yield job

    def _preview(self, job: FileJob, result: Result) -> str:
        from wincli.cli.preview import preview

        return preview(job, result, self.options.table, self.stdout)

    def _report_attempt(self, noted: set[str], attempt: "Attempt") -> str:
        """Report one run of a batch. `noted` has the notes of the runs before it."""
        said, address = attempt.said, attempt.run.inputs[0]
        if attempt.error:
            message = explained(attempt.error)[0]
            path = str(Address(address.path))
            message = message if path in message else f"{path}: {message}"
            terminal.tell(terminal.remarks(said, quiet=True) + terminal.labelled("error", message))
            return ""
        if not self.options.json:
            said.notes = [text for text in said.notes if text not in noted]
            said.tallies = Counter({f"{address}: {text}": count for text, count in said.tallies.items()})
            noted.update(said.notes)
        assert attempt.outcome
        self._report(attempt.outcome, said)
        return ""

    def _report(self, outcome: Outcome, said: Notices, summary: Summary | None = None) -> None:
        options, text = self.options, ""
        facts: Facts = {**run_facts(outcome.result, outcome.address), "plan": outcome.plan}
        is_stdout = outcome.address is not None and outcome.address.path in STANDARD_OUTPUT
        place = "standard output" if is_stdout else facts["output"] or "not saved"
        if not (is_silent := options.quiet or options.json):
            text = summary(facts, outcome.result.subject.dims) if summary else ""
            text += run_text(facts, place, options.dry_run)
        terminal.tell(text + terminal.remarks(said, is_silent))
        if options.json:
            terminal.answer(terminal.as_json({**facts, "notes": said.notes, "warnings": said.warnings}))
        if outcome.unsaved:
            formats = (
                "out.csv (or .json, .h5, .nc)" if facts["results"][1:] else "out.npy (or .h5, .nc, .csv)"
            )
            terminal.answer("\n" * (not options.quiet) + outcome.unsaved)
            terminal.answer(f"Nothing was saved. Add -o {formats} to keep the result.\n")
