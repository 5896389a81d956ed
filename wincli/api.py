"""The Python functions. Keywords are the command's flags, with the same defaults and the same engine."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from wincli import notices
from wincli.engine.job import Job
from wincli.errors import UsageError, WincliWarning
from wincli.geometry.pool3d import resolve_pool3d
from wincli.geometry.windows import resolve_windows
from wincli.metadata.dataset import Dataset, Variable
from wincli.operations import reverse as reversing
from wincli.operations.datasets import Result
from wincli.operations.segment.operation import reduce_segments
from wincli.operations.window.operation import reduce_windows
from wincli.sources import MemoryArray
from wincli.specs import parsing
from wincli.specs.output import parse_limits
from wincli.specs.reduction import parse_reduction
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


def _variable(x: ArrayLike, label: str = "the array") -> Variable:
    if type(x) is not np.ndarray and np.ma.is_masked(x):
        raise UsageError(
            f"The mask of {label} would be ignored. Pass its .filled(VALUE), and nodata=VALUE to reduce."
        )
    values = np.asarray(x).view()
    values.flags.writeable = False
    return Variable.plain(MemoryArray(values), label=label)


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
    reducer: Reducer = "max",
    init: complex | None = None,
    dtype: DTypeLike | None = None,
    tf_types: bool = False,
    ddof: float = 0,
    quantile: float | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    min_count: int | None = None,
    fill: complex | None = None,
    marker: complex | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> Values:
    """Reduce each window of `x`, as XLA's ReduceWindow does. Give `window` or `block`."""
    with _warning():
        geometry = window, strides, base_dilations, window_dilations, block, axes, padding, ceil_mode, squeeze
        spec = parse_windows(*geometry, pad_mode, pad_value, keep_missing)
        reduction = parse_reduction(
            "max", reducer, init, dtype, tf_types, ddof, quantile, skip_nan, nodata, min_count, fill, marker
        )
        job = Job.in_memory(parse_limits(jobs, memory))
        return _values(
            job, reduce_windows(spec, reduction, Dataset((_variable(x),))), reduction.has_several_results
        )


def segment(
    x: ArrayLike,
    ids: ArrayLike,
    *,
    unsorted: bool = False,
    num_segments: int | None = None,
    axis: int = 0,
    compact: bool = False,
    reducer: Reducer = "sum",
    init: complex | None = None,
    dtype: DTypeLike | None = None,
    tf_types: bool = False,
    ddof: float = 0,
    quantile: float | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    min_count: int | None = None,
    fill: complex | None = None,
    marker: complex | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> Values:
    """Reduce the rows of `x` that share an id. With `compact`, the rows follow the ids present, ascending."""
    with _warning():
        spec = parse_segments(unsorted, num_segments, axis or None, compact)
        reduction = parse_reduction(
            "sum", reducer, init, dtype, tf_types, ddof, quantile, skip_nan, nodata, min_count, fill, marker
        )
        job = Job.in_memory(parse_limits(jobs, memory))
        return _values(
            job,
            reduce_segments(spec, reduction, Dataset((_variable(x),)), _variable(ids, "the ids"), job),
            reduction.has_several_results,
        )


def reverse(
    x: ArrayLike,
    axes: Sizes | None = None,
    *,
    dims: Sequence[bool] | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> NDArray[Any]:
    """A copy of `x`, reversed along `axes`, or where `dims` is true."""
    result = reversing.reverse(parse_reverse(axes, dims), Dataset((_variable(x),)))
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
