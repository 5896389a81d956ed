"""What the array commands do alike: set up the job, send the result somewhere, and report."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from math import prod
from typing import Any

from wincli.arrays import Array, cut
from wincli.cli.flags import OutputOptions, ScaleOptions
from wincli.cli.rendering import terminal
from wincli.cli.rendering.progress import ProgressBar
from wincli.cli.rendering.tables import Facts, shape_text, type_text
from wincli.engine.file_job import FileJob
from wincli.errors import UsageError
from wincli.formats.address import STREAM
from wincli.formats.destination import Destination, find_destination
from wincli.geometry.boxes import whole
from wincli.metadata.attributes import with_history
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.decoding import warn_of_lost_meaning
from wincli.operations.result import Result
from wincli.sources import Source
from wincli.specs.output import OutputSpec, parse_limits, parse_output
from wincli.wording import counted, shorten, size_text

# An input this small is previewed from its whole result, so that every warning is complete.
_SMALL_INPUT = 2**20


class Session:
    def __init__(
        self,
        invocation: terminal.Invocation,
        options: OutputOptions,
        scale: ScaleOptions,
        ids_output: str | None = None,
    ) -> None:
        self.invocation, self.options = invocation, options
        self.limits = parse_limits(scale.jobs, scale.memory, scale.scheduler)
        spec = parse_output(
            options.format, options.force, not scale.no_safe_copy, scale.chunks, scale.compression
        )
        address = options.output
        if address is None and (options.format or not (options.dry_run or sys.stdout.isatty())):
            address = STREAM
        self.destination = None if address is None else find_destination(address, spec)
        self.to_stdout = bool(self.destination and self.destination.is_stdout)
        if options.json and not options.dry_run and (self.destination is None or self.to_stdout):
            raise UsageError(
                "--json takes standard output, so the result needs -o FILE. "
                "For the values as JSON, use --format json."
            )
        ids_spec = OutputSpec(force=spec.force, safe_copy=spec.safe_copy)
        self.ids_destination = None if ids_output is None else find_destination(ids_output, ids_spec)
        if self.ids_destination and self.ids_destination.is_stdout and (self.to_stdout or options.json):
            raise UsageError("Standard output is already taken. Give --ids-output a file.")
        self.facts: dict[str, Any] = {}
        self.corner: Array | None = None

    @contextmanager
    def running(self) -> Iterator[FileJob]:
        bar, destinations = ProgressBar(), list(filter(None, (self.destination, self.ids_destination)))
        progress = bar if sys.stderr.isatty() and not self.options.quiet else None
        # A reducer's print must not land in the result.
        with closing(bar), redirect_stdout(sys.stderr), FileJob(destinations, self.limits, progress) as job:
            yield job

    def deliver(self, job: FileJob, source: Dataset, result: Result, ids: Source | None = None) -> None:
        [given], [variable], outputs = source.variables, result.variables, []
        if self.destination:
            outputs.append((self.destination, self._for_output(self.destination, result)))
        elif self.options.dry_run:
            job.pretend([variable.array])
        else:
            self._preview(job, given.array, variable.array)
        if self.ids_destination and ids:
            labels = (Variable.plain(ids, "ids"),)
            outputs.append((self.ids_destination, self._for_output(self.ids_destination, Result.of(labels))))
        job.deliver(outputs, self.options.dry_run)
        self.facts = {
            "input": given.label,
            "input_shape": list(given.array.shape),
            "input_dtype": type_text(given.array.dtype),
            "output": str(job.sinks[self.destination.path].address) if self.destination else None,
            "output_shape": list(variable.array.shape),
            "output_dtype": type_text(variable.array.dtype),
            "output_bytes": prod(variable.array.shape) * variable.array.dtype.itemsize,
            **result.facts,
            "plan": job.plan_facts(),
        }

    def _for_output(self, destination: Destination, result: Result) -> Dataset:
        if not destination.format.keeps_metadata:
            for variable in result.variables if result.is_as_stored else ():
                warn_of_lost_meaning(variable.attributes)
            return Dataset(result.variables)
        command = terminal.printable(shlex.join(["wincli", *self.invocation.arguments]))
        command, dataset = command if len(command) < 2000 else f"{command[:2000]} ...", result.described()
        variables = (
            one._replace(attributes=with_history(one.attributes, command)) for one in dataset.variables
        )
        return dataset._replace(variables=tuple(variables))

    def _preview(self, job: FileJob, given: Source, result: Source) -> None:
        from wincli.cli.rendering.values import visible_corner

        corner = visible_corner(result.shape)
        is_small = max(prod(given.shape), prod(result.shape)) <= _SMALL_INPUT
        self.corner = cut(job.computed([result if is_small else result.corner(corner)])[0], whole(corner))

    def report(self, summary: Callable[[Facts], str]) -> None:
        """`summary` draws the command's own table and settings."""
        facts, said, options = self.facts, self.invocation.said, self.options
        text = "" if options.quiet or options.json else summary(facts) + self._ends(facts)
        terminal.tell(text + terminal.remarks(said, options.quiet or options.json))
        if options.json:
            terminal.answer(terminal.as_json({**facts, "notes": said.notes, "warnings": said.warnings}))
        if self.corner is not None:
            from wincli.cli.rendering.values import value_table

            terminal.answer(
                "\n" * (not options.quiet) + value_table(self.corner, tuple(facts["output_shape"]))
            )
            terminal.answer("Nothing was saved. Add -o out.npy (or .h5, .nc, .csv) to keep the result.\n")

    def _ends(self, facts: Facts) -> str:
        place = "standard output" if self.to_stdout else facts["output"] or "not saved"
        lines = [
            f"in   {facts['input']}: {shape_text(facts['input_shape'])} {shorten(facts['input_dtype'])}",
            f"out  {place}: {shape_text(facts['output_shape'])} {shorten(facts['output_dtype'])}, "
            f"{size_text(facts['output_bytes'])}",
        ]
        if self.options.dry_run:
            lines += [
                f"plan {stage['stage']}: {counted(stage['tiles'], 'tile')}, "
                f"{counted(stage['jobs'], 'job')}, up to {size_text(stage['memory'])}"
                for stage in facts["plan"]
            ]
            lines.append("Dry run: nothing was written.")
        return terminal.printable_lines(lines)
