"""The Python functions. Keywords are the command's flags, with the same defaults and the same engine."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from wincli import notices, parsing
from wincli.arrays import MemoryArray
from wincli.engine.executors import in_threads
from wincli.engine.memory import compute, new_array
from wincli.engine.runner import Limits, Runner
from wincli.errors import UsageError, WincliWarning
from wincli.geometry.pool3d import resolve_pool3d
from wincli.geometry.windows import WindowFlags, resolve
from wincli.metadata.variable import Variable
from wincli.operations.plan import Plan
from wincli.operations.reduction import ReduceFlags
from wincli.operations.reverse import ReverseOperation
from wincli.operations.segment import SegmentFlags, SegmentOperation
from wincli.operations.window import EdgeFlags, WindowOperation

Sizes = int | str | Sequence[int | str]
Padding = int | str | Sequence[int | Sequence[int]]
Reducer = str | Callable[[Any, Any], Any]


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
    return Variable(MemoryArray(values), label=label)


def _engine(jobs: int | None, memory: int | str) -> tuple[Plan, Runner]:
    limits = Limits.parse(jobs, memory)
    return Plan(limits.memory, new_array, spare_disk=0), Runner(limits, in_threads)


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
    nodata: complex | None = None,
    min_count: int | None = None,
    fill: complex | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> NDArray[Any]:
    """Reduce each window of `x`, as XLA's ReduceWindow does. Give `window` or `block`."""
    with _warning():
        source = _variable(x)
        flags = WindowFlags(
            window, strides, base_dilations, window_dilations, block, axes, padding, ceil_mode, squeeze
        )
        reducing = ReduceFlags(
            reducer, init, dtype, tf_types, ddof, quantile, skip_nan, nodata, min_count, fill
        )
        edges = EdgeFlags(pad_mode, pad_value, keep_missing)
        return compute(
            WindowOperation(source, resolve(flags, source.array.shape), reducing, edges),
            *_engine(jobs, memory),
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
    nodata: complex | None = None,
    min_count: int | None = None,
    fill: complex | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> NDArray[Any]:
    """Reduce the rows of `x` that share an id. With `compact`, the rows follow the ids present, ascending."""
    with _warning():
        plan, runner = _engine(jobs, memory)
        flags = SegmentFlags(unsorted, num_segments, axis or None, compact)
        reducing = ReduceFlags(
            reducer, init, dtype, tf_types, ddof, quantile, skip_nan, nodata, min_count, fill
        )
        operation = SegmentOperation(_variable(x), _variable(ids, "the ids"), flags, reducing)
        operation.bind(plan, runner.run)
        return compute(operation, plan, runner)


def reverse(
    x: ArrayLike,
    axes: Sizes | None = None,
    *,
    dims: Sequence[bool] | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
) -> NDArray[Any]:
    """A copy of `x`, reversed along `axes`, or where `dims` is true."""
    return compute(ReverseOperation(_variable(x), axes, dims), *_engine(jobs, memory))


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
        flags = WindowFlags(
            window, strides, base_dilations, window_dilations, block, axes, padding, ceil_mode, squeeze
        )
        return resolve(flags, parsing.integers(shape, "--shape", 0), default_padding="same").facts()


def pool3d_shape(
    shape: Sizes, window: Sizes, *, strides: Sizes = 1, padding: str = "valid", data_format: str = "NDHWC"
) -> dict[str, Any]:
    """What `wincli pool3d-shape --json` prints: `forward_output_shape` and TensorFlow's Pool3dParameters."""
    with _warning():
        return resolve_pool3d(
            parsing.integers(shape, "--shape", 0), window, strides, padding, data_format
        ).facts()
