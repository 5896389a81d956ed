"""What the three array commands do alike: set up the job, send the result somewhere, and report."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from math import prod
from typing import Any

from wincli.arrays import cut
from wincli.cli import terminal
from wincli.cli.flags import OutputOptions, ScaleOptions
from wincli.cli.progress import ProgressBar
from wincli.cli.tables import Facts, shape_text, type_text
from wincli.engine.job import Job
from wincli.engine.runner import Limits
from wincli.errors import UsageError
from wincli.geometry.boxes import whole
from wincli.operations.plan import Operation
from wincli.parsing import shorten, size_text
from wincli.storage.address import STREAM
from wincli.storage.locate import choose_output
from wincli.storage.output import Output, OutputFlags
from wincli.storage.single import SingleOutput

# An input this small is previewed from its whole result, so that every warning is complete.
_SMALL_INPUT = 2**20


class Session:
    def __init__(self, invocation: terminal.Invocation, options: OutputOptions, scale: ScaleOptions) -> None:
        self.invocation = invocation
        self.options = options
        self.scale = scale
        self.limits = Limits.parse(scale.jobs, scale.memory)
        self.flags = OutputFlags(
            options.format, options.force, scale.chunks, scale.compression, not scale.no_safe_copy
        )
        address = options.output
        if address is None and (options.format or not (options.dry_run or sys.stdout.isatty())):
            address = STREAM
        self.output = None if address is None else choose_output(address, self.flags)
        self.to_stdout = isinstance(self.output, SingleOutput) and self.output.is_stdout
        if options.json and not options.dry_run and (self.output is None or self.to_stdout):
            raise UsageError(
                "--json takes standard output, so the result needs -o FILE. "
                "For the values as JSON, use --format json."
            )
        if self.output:
            self.output.check_place()
        self.facts: dict[str, Any] = {}

    @contextmanager
    def running(self, second_output: Output | None = None) -> Iterator[Job]:
        bar = ProgressBar()
        progress = bar if sys.stderr.isatty() and not self.options.quiet else None
        # A reducer's print must not land in the result.
        with (
            closing(bar),
            redirect_stdout(sys.stderr),
            Job(self.output, second_output, self.limits, progress, self.scale.scheduler) as job,
        ):
            yield job

    def second_output(self, address: str) -> Output:
        output = choose_output(address, OutputFlags(force=self.options.force, safe_copy=self.flags.safe_copy))
        output.check_place()
        if isinstance(output, SingleOutput) and output.is_stdout and (self.to_stdout or self.options.json):
            raise UsageError("Standard output is already taken. Give --ids-output a file.")
        return output

    def deliver(self, job: Job, operation: Operation, second: tuple[Operation, Output] | None = None) -> None:
        source = operation.source
        self.corner = None
        command = terminal.printable(shlex.join(["wincli", *self.invocation.arguments]))
        command = command if len(command) < 2000 else f"{command[:2000]} ..."
        if not self.output and self.options.dry_run:
            job.plan_without_output(operation)
        elif not self.output:
            from wincli.cli.values import visible_corner

            corner = visible_corner(operation.shape)
            is_small = max(prod(source.array.shape), prod(operation.shape)) <= _SMALL_INPUT
            self.corner = cut(job.preview(operation, operation.shape if is_small else corner), whole(corner))
        results = [(operation, self.output)] if self.output else []
        job.deliver([*results, second] if second else results, command, self.options.dry_run)
        self.facts = {
            "input": source.label,
            "input_shape": list(source.array.shape),
            "input_dtype": type_text(source.array.dtype),
            "output": str(self.output.address) if self.output else None,
            "output_shape": list(operation.shape),
            "output_dtype": type_text(operation.dtype),
            "output_bytes": prod(operation.shape) * operation.dtype.itemsize,
            **operation.facts(),
            "plan": job.plan_facts(),
        }

    def report(self, summary: Callable[[Facts], str]) -> None:
        """`summary` draws the command's own table and settings."""
        facts, said, options = self.facts, self.invocation.said, self.options
        text = "" if options.quiet or options.json else summary(facts) + self._ends(facts)
        terminal.tell(text + terminal.remarks(said, options.quiet or options.json))
        if options.json:
            terminal.answer(terminal.as_json({**facts, "notes": said.notes, "warnings": said.warnings}))
        if self.corner is not None:
            from wincli.cli.values import value_table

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
                f"plan {stage['stage']}: {_counted(stage['tiles'], 'tile')}, "
                f"{_counted(stage['jobs'], 'job')}, up to {size_text(stage['memory'])}"
                for stage in facts["plan"]
            ]
            lines.append("Dry run: nothing was written.")
        return terminal.printable_lines(lines)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
