"""What the array commands do alike: set up the job, open the input, and send the result somewhere."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from math import prod

from wincli.arrays import Array, cut
from wincli.cli.flags import OutputOptions, ScaleOptions, joined
from wincli.cli.rendering import terminal
from wincli.cli.rendering.progress import ProgressBar
from wincli.cli.rendering.report import run_facts, run_text
from wincli.cli.rendering.tables import Facts
from wincli.engine.file_job import FileJob
from wincli.engine.outputs import dataset_for, with_axes
from wincli.errors import UsageError
from wincli.formats.address import STREAM
from wincli.formats.destination import Destination, find_destination
from wincli.geometry.boxes import Shape, whole
from wincli.geometry.naming import Dims
from wincli.metadata.dataset import Dataset
from wincli.operations.datasets import Result
from wincli.operations.overlays import Overlays
from wincli.reducers.numbers import masked
from wincli.sources import Source
from wincli.specs import parsing
from wincli.specs.axes import Axes
from wincli.specs.output import OutputSpec, parse_limits, parse_output
from wincli.specs.reduction import WEIGHT_NAMES, ReductionSpec
from wincli.specs.stencil import MOST_TAPS, StencilSpec
from wincli.specs.variables import VariablesSpec, parse_variable_names

# An input this small is previewed from its whole result, so that every warning is complete.
_SMALL_INPUT = 2**20


class Session:
    def __init__(
        self,
        invocation: terminal.Invocation,
        options: OutputOptions,
        scale: ScaleOptions,
        reducing: ReductionSpec | None = None,
        ids_output: str | None = None,
    ) -> None:
        self.invocation, self.options, self.reducing = invocation, options, reducing
        self.limits = parse_limits(scale.jobs, scale.memory, scale.scheduler)
        self.names = parse_variable_names(joined(options.variables))
        spec = parse_output(
            options.format, options.force, not scale.no_safe_copy, scale.chunks, scale.compression
        )
        spec, address = spec._replace(table=options.table), options.output
        if address is None and (options.format or not (options.dry_run or sys.stdout.isatty())):
            address = STREAM
        if address == STREAM and (
            options.table or self.names[1:] or (reducing and reducing.has_several_results)
        ):
            spec = spec._replace(format=spec.format or "csv")
        self.destination = None if address is None else find_destination(address, spec)
        self.is_text = not self.destination or self.destination.format.is_text
        self.to_stdout = bool(self.destination and self.destination.is_stdout)
        if options.table and not self.is_text:
            raise UsageError("--table is for text. Write .csv or .json, or use --format csv.")
        if options.json and not options.dry_run and (self.destination is None or self.to_stdout):
            raise UsageError(
                "--json takes standard output, so the result needs -o FILE. "
                "For the values as JSON, use --format json."
            )
        ids_spec = OutputSpec(force=spec.force, safe_copy=spec.safe_copy)
        self.ids_destination = None if ids_output is None else find_destination(ids_output, ids_spec)
        if self.ids_destination and self.ids_destination.is_stdout and (self.to_stdout or options.json):
            raise UsageError("Standard output is already taken. Give --ids-output a file.")
        self.preview = ""

    @contextmanager
    def running(self) -> Iterator[FileJob]:
        bar, destinations = ProgressBar(), list(filter(None, (self.destination, self.ids_destination)))
        progress = bar if sys.stderr.isatty() and not self.options.quiet else None
        self.stdout = sys.stdout
        # A reducer's print must not land in the result.
        with closing(bar), redirect_stdout(sys.stderr), FileJob(destinations, self.limits, progress) as job:
            yield job

    def open(
        self, job: FileJob, address: str, axes: Axes | None, takes_all: bool = False, key: str | None = None
    ) -> Dataset:
        where = self.destination
        is_container = bool(
            where and where.format.holds_several and (where.address.name or "/").endswith("/")
        )
        wanted = VariablesSpec(self.names, is_container or self.is_text, key=key)
        if is_container and (takes_all or (axes and axes.are_named)):
            wanted = wanted._replace(extent="all" if takes_all else "group")
        return job.open(address, wanted)

    def open_overlays(self, job: FileJob, mask: str | None, weights: str | None) -> Overlays:
        name = parsing.canonical(weights)
        given = None if weights is None else name if name in WEIGHT_NAMES else job.open(weights)
        return Overlays(None if mask is None else job.open(mask), given)

    def read_taps(self, job: FileJob, stencil: StencilSpec) -> Array:
        """A missing one is 0."""
        [given] = job.open(stencil.taps).variables
        if given.array.dtype.kind not in "biuf" or prod(given.array.shape) > MOST_TAPS:
            raise UsageError(
                f"{stencil.flag} takes up to {MOST_TAPS:,} real numbers, and {given.label} is no such array."
            )
        taps, present = given.decoding().decode(job.computed([given.array])[0])
        return taps if present is None else masked(taps, present, 0)

    def deliver(self, job: FileJob, result: Result) -> None:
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
        from wincli.formats.tables import tabulate

        columns, records = tabulate(with_axes(result))
        rows = corner_of(records, values.visible_rows(records.shape))
        with redirect_stdout(self.stdout):
            return values.row_table(columns, rows, prod(records.shape))

    def report(self, summary: Callable[[Facts, Dims], str]) -> None:
        """`summary` draws the command's own table and settings."""
        facts, said, options = self.facts, self.invocation.said, self.options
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
