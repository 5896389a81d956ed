"""The Python functions. Keywords are the command's flags, with the same defaults and the same engine."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike, DTypeLike, NDArray

from wincli import notices
from wincli.engine import commands
from wincli.engine.batches import Run, batch_runs, folders_for, is_batch
from wincli.engine.executors import in_threads
from wincli.engine.file_job import FileJob
from wincli.engine.inputs import Inputs, is_address
from wincli.engine.job import Job
from wincli.engine.outputs import dataset_for, warn_of_stored_values
from wincli.errors import UsageError, WincliError, WincliWarning
from wincli.formats.destination import find_destination
from wincli.formats.objects import is_lazy
from wincli.geometry.layers import stack_facts
from wincli.geometry.pool3d import resolve_pool3d
from wincli.geometry.windows import resolve_windows
from wincli.operations import reverse as reversing
from wincli.operations.datasets import Result
from wincli.specs import parsing
from wincli.specs.inputs import parse_inputs
from wincli.specs.limits import parse_limits
from wincli.specs.output import parse_output
from wincli.specs.pool3d import parse_pool3d
from wincli.specs.pyramid import parse_ome_version, parse_pyramid, pyramid_reducer
from wincli.specs.reduction import ReductionSpec, parse_reduction
from wincli.specs.reverse import parse_reverse
from wincli.specs.segment import parse_segments
from wincli.specs.window import parse_layers, parse_windows
from wincli.wording import counted

Sizes = int | str | Sequence[int | str]
Padding = int | str | Sequence[int | Sequence[int]]
Reducer = str | Callable[[Any, Any], Any] | Sequence[str | Callable[[Any, Any], Any]]
# An array or, for several results, a dictionary of them by name.
Values = Any


# An array, or addresses and patterns as the command takes them.
Data = Any


class Files(TypedDict, total=False):
    """The keywords that every function of an array has, for the flags about inputs and outputs."""

    index: Any
    select: str | Mapping[str, Any] | None
    variables: str | Sequence[str] | None
    concat: int | str | None
    stack: bool
    anonymous: bool
    output: str | os.PathLike[str] | None
    force: bool
    table: bool
    chunks: Sizes | None
    compression: str | None


@contextmanager
def _warning() -> Iterator[None]:
    with notices.collect() as said:
        yield
    for text in said.warnings:
        warnings.warn(text, WincliWarning, stacklevel=4)


def _reduction(default: str, call: Mapping[str, Any]) -> ReductionSpec:
    keywords = call.keys() & inspect.signature(parse_reduction).parameters.keys()
    return parse_reduction(
        default, is_masked=call["mask"] is not None, **{name: call[name] for name in keywords}
    )


def _run(
    name: str,
    call: Mapping[str, Any],
    work: Callable[[Inputs], Result],
    reducing: ReductionSpec | None = None,
) -> Values:
    """`call` has the arguments of the function of that name."""
    x, files = list(call["x"]) if isinstance(call["x"], Iterator) else call["x"], call["files"]
    if unknown := sorted(files.keys() - Files.__annotations__.keys()):
        raise TypeError(f"{name}() got an unexpected keyword argument {unknown[0]!r}")
    parts = parse_inputs(
        **{key: files[key] for key in files.keys() & inspect.signature(parse_inputs).parameters.keys()}
    )
    spec = parse_output(None, files.get("force", False), True, files.get("chunks"), files.get("compression"))
    spec = spec._replace(is_pyramid=name == "pyramid", ome_version=parse_ome_version(call.get("ome_version")))
    spec, limits = spec._replace(table=files.get("table", False)), parse_limits(call["jobs"], call["memory"])
    is_list = isinstance(x, list | tuple) and len(x) > 0
    given = x if is_list and (parts.stack or parts.concat or all(map(is_address, x))) else [x]
    if not isinstance(files.get("output"), str | os.PathLike | None):
        raise UsageError(
            f"output is a {type(files['output']).__name__}. Give an address, such as 'out.h5:/binned'."
        )
    output = None if files.get("output") is None else os.fspath(files["output"])
    # Whatever is read in tiles gets its spools on the disk.
    in_memory = not (output or any(map(is_address, given)) or any(map(is_lazy, (*given, *call.values()))))

    def run_one(run: Run) -> Values:
        destination = find_destination(run.filled_in(output), spec) if output else None
        outputs = [destination] if destination else []
        with (
            folders_for(outputs if run.fields else ()),
            FileJob(outputs, limits, None, in_threads, in_memory) as job,
        ):
            result = work(Inputs(job, run, parts, destination))
            if not destination:
                return _values(job, result, bool(reducing and reducing.has_several_results))
            job.deliver(
                [(destination, dataset_for(destination, result, _as_text(name, call), reducing))], False
            )
        return None

    if not (output and is_batch(output)):
        return run_one(Run(given))
    if not all(map(is_address, given)):
        raise UsageError(f"output={output!r} is named after the input, so that must be an address.")
    runs, failures = batch_runs(given, output, parts), []
    for run in runs:
        try:
            run_one(run)
        except (WincliError, OSError) as error:
            failures.append(f"\n{run.inputs[0]}: {error}")
    if failures:
        raise WincliError(
            f"{len(failures):,} of {counted(len(runs), 'input')} failed. "
            f"Any others are done.{''.join(failures)}"
        )
    return None


def _as_text(name: str, call: Mapping[str, Any]) -> str:
    """For the output's history: the arguments that are not defaults, nor arrays."""
    defaults = {key: one.default for key, one in inspect.signature(globals()[name]).parameters.items()}
    given = {
        key: os.fspath(one) if isinstance(one, os.PathLike) else one
        for key, one in {**call, **call["files"]}.items()
    }
    plain = {
        key: repr(one) for key, one in given.items() if isinstance(one, str | int | float | tuple | slice)
    }
    arguments = (f"{key}={text}" for key, text in plain.items() if text != repr(defaults.get(key)))
    return f"wincli.{name}({', '.join(arguments)})"


def _values(job: Job, result: Result, are_several: bool) -> Values:
    warn_of_stored_values(result, "To decode them, use reduce_window with a window of 1.")
    variables = result.variables
    arrays = job.computed([variable.array for variable in variables])
    if len({one.name for one in variables}) > 1:
        names = [one.name + f"_{one.statistic}" * (are_several and bool(one.statistic)) for one in variables]
        return dict(zip(names, arrays, strict=True))
    return dict(zip((one.statistic for one in variables), arrays, strict=True)) if are_several else arrays[0]


def reduce_window(
    x: Data,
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
    mask: Data | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    min_count: int | None = None,
    fill: complex | None = None,
    marker: complex | None = None,
    raw: bool = False,
    jobs: int | None = None,
    memory: int | str = "1GiB",
    **files: Unpack[Files],
) -> Values:
    """Reduce each window of `x`, as XLA's ReduceWindow does. Give `window`, `block`, `footprint` or `kernel`.

    The reducer is max or, with a kernel, mean.
    """
    call = dict(locals())
    with _warning():
        geometry = window, strides, base_dilations, window_dilations, block, axes, padding, ceil_mode, squeeze
        spec = parse_windows(*geometry, pad_mode, pad_value, keep_missing, footprint, kernel)
        reducing = _reduction(spec.default_reducer, call)
        return _run("reduce_window", call, partial(commands.windows, spec, reducing, mask, weights), reducing)


def segment(
    x: Data,
    ids: Data | None = None,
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
    mask: Data | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    min_count: int | None = None,
    fill: complex | None = None,
    marker: complex | None = None,
    raw: bool = False,
    jobs: int | None = None,
    memory: int | str = "1GiB",
    **files: Unpack[Files],
) -> Values:
    """Reduce the rows of `x` that share an id. With `compact`, the rows follow the ids present, ascending."""
    call = dict(locals())
    if axis is not None and axes is not None:
        raise UsageError("axis and axes are one keyword. Keep one.")
    axis = axes if axis is None else axis
    with _warning():
        spec = parse_segments(
            ids is not None, by, resample, bins, unsorted, compact, ignore_id, num_segments, axis
        )
        reducing = _reduction("sum", call)
        return _run(
            "segment", call, partial(commands.segments, spec, reducing, ids, mask, weights, False), reducing
        )


def pyramid(
    x: Data,
    *,
    block: Sizes = 2,
    axes: Sizes | None = None,
    levels: int | None = None,
    reducer: str = "mean",
    names: str | Sequence[str] | None = None,
    transpose: bool = False,
    voxel_size: float | str | Sequence[float] | None = None,
    unit: str | None = None,
    ome_version: str | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
    **files: Unpack[Files],
) -> Values:
    """Write the levels of `x` to an OME-Zarr or HDF5 `output` or, without one, return a list of them."""
    call = dict(locals())
    with _warning():
        spec = parse_pyramid(block, axes, levels, names, voxel_size, unit, transpose)
        reducing = parse_reduction("mean", pyramid_reducer(reducer), skip_nan=skip_nan, nodata=nodata)
        chunks = parse_output(None, False, True, files.get("chunks"), None).chunks
        found = _run("pyramid", call, partial(commands.levels, spec, reducing, chunks), reducing)
        return list(found.values()) if isinstance(found, dict) else found if found is None else [found]


def reverse(
    x: Data,
    axes: Sizes | None = None,
    *,
    dims: Sequence[bool] | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
    **files: Unpack[Files],
) -> Values:
    """A copy of `x`, reversed along `axes`, or where `dims` is true."""
    call = dict(locals())
    with _warning():
        spec = parse_reverse(axes, dims)
        return _run("reverse", call, lambda inputs: reversing.reverse(spec, inputs.data(spec.axes)))


def copy(x: Data, *, jobs: int | None = None, memory: int | str = "1GiB", **files: Unpack[Files]) -> Values:
    """Convert, rechunk or join files, or take a part of one. No value changes."""
    call = dict(locals())
    with _warning():
        return _run("copy", call, lambda inputs: Result.unchanged(inputs.data(takes_all=True)))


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
    layers: Sequence[str | Sequence[Any]] = (),
) -> dict[str, Any]:
    """What `wincli padding --json` prints. The padding defaults to same, and that of a layer to valid."""
    single = {name: value for name, value in locals().items() if name not in ("shape", "layers")}
    with _warning():
        if layers:
            specs = parse_layers([layers] if isinstance(layers, str) else layers, single)
            return stack_facts(specs, parsing.integers(shape, "--shape", 0))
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
