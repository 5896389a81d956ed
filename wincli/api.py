"""The Python functions. Keywords are the command's flags, with the same defaults and the same engine."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from numpy.typing import ArrayLike, DTypeLike, NDArray

from wincli import notices
from wincli.engine.job import Job
from wincli.errors import UsageError, WincliWarning
from wincli.formats.objects import as_dataset
from wincli.geometry.pool3d import resolve_pool3d
from wincli.geometry.windows import resolve_windows
from wincli.metadata.dataset import Dataset
from wincli.operations import reverse as reversing
from wincli.operations.datasets import Result
from wincli.operations.overlays import Overlays
from wincli.operations.segment.operation import reduce_segments
from wincli.operations.window.operation import reduce_windows
from wincli.specs import parsing
from wincli.specs.output import parse_limits
from wincli.specs.reduction import WEIGHT_NAMES, parse_reduction
from wincli.specs.reverse import parse_reverse
from wincli.specs.segment import parse_segments
from wincli.specs.window import parse_pool3d, parse_windows

Sizes = int | str | Sequence[int | str]
Padding = int | str | Sequence[int | Sequence[int]]
Reducer = str | Callable[[Any, Any], Any] | Sequence[str | Callable[[Any, Any], Any]]
# An array or, for several results, a dictionary of them by name.
Values = Any


@contextmanager
def _warning() -> Iterator[None]:
    with notices.collect() as said:
        yield
    for text in said.warnings:
        warnings.warn(text, WincliWarning, stacklevel=4)


def _overlays(mask: ArrayLike | None, weights: ArrayLike | str | None) -> Overlays:
    given: Dataset | str | None = None
    if isinstance(weights, str):
        given = parsing.choice(weights, "--weights", WEIGHT_NAMES, ", or give an array")
    elif weights is not None:
        given = as_dataset(weights, "the weights")
    return Overlays(None if mask is None else as_dataset(mask, "the mask"), given)


def _values(job: Job, result: Result, are_several: bool) -> Values:
    arrays = job.computed([variable.array for variable in result.variables])
    return (
        dict(zip((one.statistic for one in result.variables), arrays, strict=True))
        if are_several
        else arrays[0]
    )


def reduce_window(
    x: ArrayLike,
    window: Sizes | None = None,
    *,
    strides: Sizes | None = None,
    base_dilations: Sizes = 1,
    window_dilations: Sizes = 1,
    block: Sizes | None = None,
    axes: Sizes | None = None,
    padding: Padding = "valid",
    ceil_mode: bool = False,
    squeeze: bool = False,
    pad_mode: str | Sequence[str] | None = None,
    pad_value: complex | None = None,
    keep_missing: bool = False,
    footprint: ArrayLike | str | None = None,
    kernel: ArrayLike | str | None = None,
    reducer: Reducer | None = None,
    init: complex | None = None,
    dtype: DTypeLike | None = None,
    tf_types: bool = False,
    ddof: float = 0,
    quantile: float | None = None,
    weights: ArrayLike | str | None = None,
    subtract: bool = False,
    mask: ArrayLike | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    min_count: int | None = None,
    fill: complex | None = None,
    marker: complex | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> Values:
    """Reduce each window of `x`, as XLA's ReduceWindow does. Give `window`, `block`, `footprint` or `kernel`.

    The reducer is max or, with a kernel, mean.
    """
    with _warning():
        geometry = window, strides, base_dilations, window_dilations, block, axes, padding, ceil_mode, squeeze
        spec = parse_windows(*geometry, pad_mode, pad_value, keep_missing, footprint, kernel)
        reduction = parse_reduction(
            "max" if kernel is None else "mean",
            reducer,
            init,
            dtype,
            tf_types,
            ddof,
            quantile,
            skip_nan,
            nodata,
            min_count,
            fill,
            marker,
            subtract=subtract,
            is_masked=mask is not None,
        )
        job = Job.in_memory(parse_limits(jobs, memory))
        result = reduce_windows(spec, reduction, as_dataset(x), _overlays(mask, weights))
        return _values(job, result, reduction.has_several_results)


def segment(
    x: ArrayLike,
    ids: ArrayLike | None = None,
    *,
    by: str | None = None,
    resample: str | None = None,
    bins: str | Sequence[float] | NDArray[Any] | None = None,
    ignore_id: float | Sequence[float] | None = None,
    unsorted: bool = False,
    num_segments: int | None = None,
    axis: Sizes | None = None,
    axes: Sizes | None = None,
    compact: bool = False,
    reducer: Reducer = "sum",
    init: complex | None = None,
    dtype: DTypeLike | None = None,
    tf_types: bool = False,
    ddof: float = 0,
    quantile: float | None = None,
    weights: ArrayLike | str | None = None,
    subtract: bool = False,
    mask: ArrayLike | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    min_count: int | None = None,
    fill: complex | None = None,
    marker: complex | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> Values:
    """Reduce the rows of `x` that share an id. With `compact`, the rows follow the ids present, ascending."""
    if axis is not None and axes is not None:
        raise UsageError("axis and axes are one keyword. Keep one.")
    axis = axes if axis is None else axis
    with _warning():
        spec = parse_segments(
            ids is not None, by, resample, bins, unsorted, compact, ignore_id, num_segments, axis
        )
        reduction = parse_reduction(
            "sum",
            reducer,
            init,
            dtype,
            tf_types,
            ddof,
            quantile,
            skip_nan,
            nodata,
            min_count,
            fill,
            marker,
            subtract=subtract,
            is_masked=mask is not None,
        )
        job = Job.in_memory(parse_limits(jobs, memory))
        given = None if ids is None else as_dataset(ids, "the ids")
        result = reduce_segments(spec, reduction, as_dataset(x), given, _overlays(mask, weights), job)
        return _values(job, result, reduction.has_several_results)


def reverse(
    x: ArrayLike,
    axes: Sizes | None = None,
    *,
    dims: Sequence[bool] | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> NDArray[Any]:
    """A copy of `x`, reversed along `axes`, or where `dims` is true."""
    result = reversing.reverse(parse_reverse(axes, dims), as_dataset(x))
    return Job.in_memory(parse_limits(jobs, memory)).computed([result.variables[0].array])[0]


def padding(
    shape: Sizes,
    window: Sizes | None = None,
    *,
    strides: Sizes | None = None,
    base_dilations: Sizes | None = None,
    window_dilations: Sizes | None = None,
    block: Sizes | None = None,
    axes: Sizes | None = None,
    padding: Padding | None = None,
    ceil_mode: bool = False,
    squeeze: bool = False,
) -> dict[str, Any]:
    """What `wincli padding --json` prints. The padding defaults to same."""
    with _warning():
        spec = parse_windows(
            window,
            strides,
            base_dilations,
            window_dilations,
            block,
            axes,
            padding,
            ceil_mode,
            squeeze,
            default_padding="same",
        )
        return resolve_windows(spec, parsing.integers(shape, "--shape", 0)).facts()


def pool3d_shape(
    shape: Sizes, window: Sizes, *, strides: Sizes = 1, padding: str = "valid", data_format: str = "NDHWC"
) -> dict[str, Any]:
    """What `wincli pool3d-shape --json` prints: `forward_output_shape` and TensorFlow's Pool3dParameters."""
    with _warning():
        spec = parse_pool3d(window, strides, padding, data_format)
        return resolve_pool3d(spec, parsing.integers(shape, "--shape", 0)).facts()
