"""The commands that take more than their data, for the command line and Python alike."""

from wincli.engine.inputs import Given, Inputs
from wincli.operations.datasets import Result
from wincli.specs.pyramid import PyramidSpec
from wincli.specs.reduction import ReductionSpec
from wincli.specs.segment import SegmentSpec
from wincli.specs.window import WindowSpec


def windows(spec: WindowSpec, reducing: ReductionSpec, mask: Given, weights: Given, inputs: Inputs) -> Result:
    from wincli.operations.window.operation import reduce_windows

    data = inputs.data(spec.axes, reducing.missing)
    return reduce_windows(inputs.with_taps(spec), reducing, data, inputs.overlays(mask, weights, spec.axes))


def segments(
    spec: SegmentSpec,
    reducing: ReductionSpec,
    ids: Given,
    mask: Given,
    weights: Given,
    inputs: Inputs,
) -> Result:
    from wincli.operations.segment.operation import reduce_segments

    data, groups = inputs.data(spec.axes, reducing.missing, spec.by), inputs.ids(ids, spec.axes)
    return reduce_segments(
        spec, reducing, data, groups, inputs.overlays(mask, weights, spec.axes), inputs.job
    )


def levels(spec: PyramidSpec, reducing: ReductionSpec, inputs: Inputs) -> Result:
    from wincli.operations.pyramid.operation import pyramid

    chunks = inputs.destination.spec.chunks if inputs.destination else None
    return pyramid(spec, reducing, chunks, inputs.data(missing=reducing.missing))
