"""The steps of a command line or a call. Each takes a dataset and returns one."""

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING, Any

from wincli.errors import UsageError
from wincli.specs.axes import Axes
from wincli.specs.inputs import InputSpec
from wincli.specs.output import ORDINARY_OUTPUT, OutputSpec
from wincli.specs.overlays import WITH, OverlaySpec
from wincli.specs.pyramid import PyramidSpec
from wincli.specs.reduction import AS_DECLARED, MissingSpec, ReductionSpec
from wincli.specs.reverse import ReverseSpec
from wincli.specs.segment import SegmentSpec
from wincli.specs.stencil import MOST_TAPS
from wincli.specs.variables import VariablesSpec
from wincli.specs.window import WindowSpec

# Each operation is imported as it is used, since start-up is most of the time of most runs.
if TYPE_CHECKING:
    from wincli.engine.job import Job
    from wincli.model.dataset import Dataset
    from wincli.operations.alignment import SideInput
    from wincli.operations.datasets import Result
    from wincli.operations.overlays import Overlays

# An address or a pattern, or one of Python's arrays.
Given = Any
# The further arrays of a step, opened, by their flag.
SideInputs = Mapping[str, "SideInput"]


class Step:
    """One command with its flags, less the inputs and the output."""

    name: str
    # The part of its input that it takes.
    selecting: InputSpec
    axes: Axes | None = None
    reducing: ReductionSpec | None = None
    # The further arrays that it reads, by their flag.
    side_inputs: Mapping[str, Given] = {}
    # What it asks of the output, if it is the last step.
    output_kind: OutputSpec = ORDINARY_OUTPUT
    # Where the id of each row is to be written.
    ids_output: str | None = None
    # Whether its formulas say which variables they are about, so that a whole file needs no picking.
    names_its_variables = False

    @property
    def wanted(self) -> VariablesSpec:
        """The variables that it takes of a file."""
        return VariablesSpec(self.selecting.names, "group" if self.axes and self.axes.are_named else "main")

    @property
    def missing(self) -> MissingSpec:
        return self.reducing.missing if self.reducing else AS_DECLARED

    def apply(self, dataset: "Dataset", sides: SideInputs, job: "Job") -> "Result":
        """Return the result, whose values are computed later. The job reads what decides its shape."""
        raise NotImplementedError


class CopyStep(Step):
    name = "copy"

    def __init__(self, selecting: InputSpec) -> None:
        self.selecting = selecting

    @property
    def wanted(self) -> VariablesSpec:
        return VariablesSpec(self.selecting.names, "all")

    def apply(self, dataset: "Dataset", sides: SideInputs, job: "Job") -> "Result":
        from wincli.operations.datasets import Result

        return Result.unchanged(dataset)


class ReverseStep(Step):
    name = "reverse"
    output_kind = OutputSpec(keeps_directions=True)

    def __init__(self, selecting: InputSpec, spec: ReverseSpec) -> None:
        self.selecting, self.spec, self.axes = selecting, spec, spec.axes

    def apply(self, dataset: "Dataset", sides: SideInputs, job: "Job") -> "Result":
        from wincli.operations.reverse import reverse

        return reverse(self.spec, dataset)


class _FormulaStep(Step):
    reducing: ReductionSpec

    def __init__(
        self,
        selecting: InputSpec,
        reducing: ReductionSpec,
        overlaid: OverlaySpec,
        arrays: Mapping[str, Given],
    ) -> None:
        missing = reducing.missing._replace(skip_nan=reducing.missing.skip_nan or overlaid.leaves_cells_out)
        self.selecting, self.reducing, self.overlaid = selecting, reducing._replace(missing=missing), overlaid
        self.side_inputs = {
            flag: given for flag, given in {**arrays, **overlaid.arrays}.items() if given is not None
        }
        self.names_its_variables = bool(reducing.formulas) and not any(
            one.uses_data for one in reducing.formulas
        )

    @property
    def wanted(self) -> VariablesSpec:
        names = (name for one in (*self.reducing.formulas, *self.overlaid.formulas) for name in one.names)
        return super().wanted._replace(
            operands=tuple(name for name in names if WITH + name not in self.side_inputs)
        )

    def overlays(self, sides: SideInputs) -> "Overlays":
        from wincli.operations.overlays import Overlays

        return Overlays.of(self.overlaid, sides)


class CalcStep(_FormulaStep):
    name = "calc"

    def __init__(self, selecting: InputSpec, spec: ReductionSpec, overlaid: OverlaySpec) -> None:
        super().__init__(selecting, spec, overlaid, {})
        # Nothing is reduced here, so a NaN stays a number unless --skip-nan says otherwise.
        self.reducing = spec

    def apply(self, dataset: "Dataset", sides: SideInputs, job: "Job") -> "Result":
        from wincli.operations.calc import calculate

        return calculate(self.reducing, dataset, self.overlays(sides))


class WindowStep(_FormulaStep):
    name = "reduce-window"

    def __init__(
        self, selecting: InputSpec, spec: WindowSpec, reducing: ReductionSpec, overlaid: OverlaySpec
    ) -> None:
        super().__init__(
            selecting, reducing, overlaid, {spec.stencil.flag: spec.stencil.taps} if spec.stencil else {}
        )
        self.spec, self.axes = spec, spec.axes

    def apply(self, dataset: "Dataset", sides: SideInputs, job: "Job") -> "Result":
        from wincli.operations.window.operation import reduce_windows

        spec = self.spec
        if spec.stencil and spec.stencil.flag in sides:
            spec = spec._replace(stencil=spec.stencil._replace(taps=_taps(sides[spec.stencil.flag], job)))
        return reduce_windows(spec, self.reducing, dataset, self.overlays(sides))


def _taps(side: "SideInput", job: "Job") -> Any:
    """Read the array of a footprint or a kernel. A missing tap is 0."""
    from wincli.reducers.numbers import masked

    given = side.variable
    if given.array.dtype.kind not in "biuf" or prod(given.array.shape) > MOST_TAPS:
        raise UsageError(
            f"{side.flag} takes up to {MOST_TAPS:,} real numbers, and {given.label} is no such array."
        )
    taps, present = given.decoding().decode(job.computed([given.array])[0])
    return taps if present is None else masked(taps, present, 0)


class SegmentStep(_FormulaStep):
    name = "segment"

    def __init__(
        self,
        selecting: InputSpec,
        spec: SegmentSpec,
        reducing: ReductionSpec,
        overlaid: OverlaySpec,
        ids: Given,
        ids_output: str | None = None,
    ) -> None:
        super().__init__(selecting, reducing, overlaid, {"--ids": ids})
        self.spec, self.axes, self.ids_output = spec, spec.axes, ids_output

    @property
    def wanted(self) -> VariablesSpec:
        return super().wanted._replace(keys=self.spec.key_names)

    def apply(self, dataset: "Dataset", sides: SideInputs, job: "Job") -> "Result":
        from wincli.operations.segment.census import Census, ids_to_read
        from wincli.operations.segment.operation import SegmentReduction, find_keys

        overlays = self.overlays(sides)
        keys = find_keys(self.spec, dataset, sides.get("--ids"), overlays)
        if keys.coordinate:  # whose values are read several times
            keys = keys._replace(values=keys.values.replace(array=job.stored(keys.values.array)))
        segments = SegmentReduction(self.spec, self.reducing, dataset, keys, overlays, job.budget)
        # Even a dry run must read the ids, unless the flags say how many segments there are.
        is_dry = job.is_dry and segments.groups.segments is not None
        ids, copy_pays = ids_to_read(segments.groups, segments.batchings)
        census = Census(segments.groups, job.stored(ids, is_dry) if copy_pays else ids, job.budget, is_dry)
        while segments.batchings:
            for stage in census.surveys_for(segments.batchings):
                job.run_stage(stage, is_dry)
            segments.advance(census)
        return segments.result(census)


class PyramidStep(Step):
    name = "pyramid"
    reducing: ReductionSpec

    def __init__(
        self, selecting: InputSpec, spec: PyramidSpec, reducing: ReductionSpec, output_kind: OutputSpec
    ) -> None:
        self.selecting, self.spec, self.reducing, self.output_kind = selecting, spec, reducing, output_kind

    def apply(self, dataset: "Dataset", sides: SideInputs, job: "Job") -> "Result":
        from wincli.operations.pyramid.operation import pyramid

        output = next((sink.destination for sink in job.sinks.values()), None)
        if output and output.format.name == "labels":
            dataset = dataset.mapped(lambda variable: variable.replace(holds_labels=True))
        return pyramid(self.spec, self.reducing, output and output.spec.chunks, dataset)
