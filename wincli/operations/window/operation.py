"""reduce-window, from a dataset to a dataset."""

from functools import partial

from wincli import notices
from wincli.arrays import DType
from wincli.errors import UsageError
from wincli.geometry.axis import AxisWindow
from wincli.geometry.boxes import without
from wincli.geometry.windows import Geometry, resolve_windows
from wincli.metadata.dataset import Dataset, Encoding, Variable
from wincli.metadata.decoding import resolve_decoding
from wincli.operations.coordinates import followed
from wincli.operations.reduction import reduction_facts
from wincli.operations.result import Result
from wincli.operations.window.windowed import windowed
from wincli.reducers.numbers import beyond_float64
from wincli.specs.reduction import ReductionSpec, Statistic
from wincli.specs.window import WindowSpec
from wincli.wording import listed


def reduce_windows(spec: WindowSpec, reducing: ReductionSpec, dataset: Dataset) -> Result:
    [variable] = dataset.variables
    geometry = resolve_windows(spec, variable.array.shape, variable.dims)
    variables = tuple(_reduced(variable, geometry, spec, reducing, one) for one in reducing.statistics)
    facts = geometry.facts()
    facts["pad_modes"] = [geometry.modes.get(axis, "none") for axis in range(len(geometry.windows))]
    facts |= reduction_facts(reducing, facts["defaulted"])
    return Result(variables, partial(_with_coordinates, dataset, variables, geometry), facts)


def _moved(geometry: Geometry) -> list[int]:
    return [axis for axis, w in enumerate(geometry.windows) if w.stride > 1 or w.outputs != w.size]


def _reduced(
    variable: Variable, geometry: Geometry, spec: WindowSpec, reducing: ReductionSpec, statistic: Statistic
) -> Variable:
    if spec.keep_missing and geometry.output_shape != variable.array.shape:
        raise UsageError(
            f"--keep-missing needs a result of the input's shape {listed(variable.array.shape)}, not "
            f"{listed(geometry.output_shape)}. Use --padding same with strides of 1."
        )
    array, reduction = windowed(variable, geometry, reducing, statistic, spec.pad_value, spec.keep_missing)
    chunks, shards = (
        without(part, geometry.squeezed) if part else None
        for part in (variable.encoding.chunks, variable.encoding.shards)
    )
    return variable._replace(
        array=array,
        dims=without(variable.dims, geometry.squeezed),
        attributes=reduction.attributes(variable, same_grid=not _moved(geometry)),
        encoding=variable.encoding._replace(chunks=chunks, shards=shards, fill_value=None),
    )


def _with_coordinates(dataset: Dataset, variables: tuple[Variable, ...], geometry: Geometry) -> Dataset:
    dims = dataset.variables[0].dims
    by_name = dict(zip(dims, geometry.windows, strict=True))
    moved = {dims[axis] for axis in _moved(geometry)} - {None}
    gone = {dims[axis] for axis in geometry.squeezed} - {None}

    def averaged(coordinate: Variable) -> Variable | None:
        own = set(coordinate.dims)
        if gone & own or not own <= set(dims) or coordinate.array.dtype.kind not in "iuf":
            return None
        windows = tuple(
            by_name[dim] if dim in moved else AxisWindow.untouched(by_name[dim].size)
            for dim in coordinate.dims
        )
        with notices.collect():
            mean = ReductionSpec.of("mean", _exact_type(coordinate))
            array, reduction = windowed(coordinate, Geometry(windows), mean, mean.statistics[0])
        attributes = reduction.attributes(coordinate, same_grid=False)
        return coordinate._replace(array=array, attributes=attributes, encoding=Encoding())

    return followed(dataset, variables, moved | gone, averaged)


def _exact_type(coordinate: Variable) -> DType | None:
    """The coordinate's own type, if float64 would lose digits of it, as of times in nanoseconds."""
    array, decoding = coordinate.array, resolve_decoding(coordinate.array.dtype, coordinate.attributes)
    if decoding.dtype.kind not in "iu" or decoding.dtype.itemsize < 8:
        return None
    for _, stored in array.slabs():
        values, present = decoding.decode(stored)
        if beyond_float64(values if present is None else values[present]):
            return decoding.dtype
    return None
