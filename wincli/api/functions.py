"""The Python functions. Keywords are the command's flags, with the same defaults and the same engine."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from numpy.typing import ArrayLike, DTypeLike, NDArray

from wincli.api.call import Call, Files, Sizes, Values, as_warnings
from wincli.engine.formula_steps import CalcStep, ScanStep, SegmentStep, WindowStep
from wincli.engine.steps import CopyStep, PyramidStep, ReverseStep
from wincli.geometry.layers import stack_facts
from wincli.geometry.pool3d import resolve_pool3d
from wincli.geometry.windows import resolve_windows
from wincli.specs import parsing
from wincli.specs.pool3d import parse_pool3d
from wincli.specs.pyramid import parse_pyramid, pyramid_output, pyramid_reducer
from wincli.specs.reduction import parse_calculation, parse_reduction, with_decay
from wincli.specs.reverse import parse_reverse
from wincli.specs.segment import parse_segments
from wincli.specs.window import parse_layers, parse_windows

Padding = int | str | Sequence[int | Sequence[int]]
Reducer = str | Callable[[Any, Any], Any] | Sequence[str | Callable[[Any, Any], Any]] | Mapping[str, str]


# An array, or addresses and patterns as the command takes them.
Data = Any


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
    over: Sizes | None = None,
    ceil_mode: bool = False,
    squeeze: bool = False,
    pad_mode: str | Sequence[str] | None = None,
    pad_value: complex | None = None,
    keep_missing: bool = False,
    output_size: Sizes | None = None,
    by: str | Sequence[str] | None = None,
    ids: Data | None = None,
    footprint: ArrayLike | str | None = None,
    kernel: ArrayLike | str | None = None,
    reducer: Reducer | None = None,
    init: complex | None = None,
    dtype: DTypeLike | None = None,
    tf_types: bool = False,
    ddof: float = 0,
    quantile: float | None = None,
    weights: Data | None = None,
    subtract: bool = False,
    base: str | Mapping[str, Any] | None = None,
    with_: Mapping[str, Data] | None = None,
    where: Data | None = None,
    units: str | None = None,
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

    The reducer is max or, with a kernel or `subtract`, mean.
    """
    call = Call(reduce_window, locals())
    with as_warnings():
        spec, groups = parse_windows(**call.taken_by(parse_windows)), parse_segments(ids, by=by)
        reducing = call.reduction(spec.default_reducer)
        return call.run(WindowStep(call.selecting, spec, groups, reducing, call.overlays))


def segment(
    x: Data,
    ids: Data | None = None,
    *,
    labels: Data | None = None,
    lengths: Data | None = None,
    by: str | Sequence[str] | None = None,
    resample: str | None = None,
    closed: str | None = None,
    offset: str | None = None,
    label: str | None = None,
    keep_empty: bool = False,
    bins: str | Sequence[Any] | NDArray[Any] | None = None,
    ignore_id: float | Sequence[float] | None = None,
    unsorted: bool = False,
    num_segments: int | None = None,
    axis: Sizes | None = None,
    axes: Sizes | None = None,
    compact: bool = False,
    reducer: Reducer | None = None,
    init: complex | None = None,
    dtype: DTypeLike | None = None,
    tf_types: bool = False,
    ddof: float = 0,
    quantile: float | None = None,
    weights: Data | None = None,
    subtract: bool = False,
    base: str | Mapping[str, Any] | None = None,
    with_: Mapping[str, Data] | None = None,
    where: Data | None = None,
    units: str | None = None,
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
    call = Call(segment, locals())
    with as_warnings():
        return call.run(SegmentStep(call.selecting, call.groups, call.reduction("sum"), call.overlays))


def scan(
    x: Data,
    reducer: Reducer | None = None,
    *,
    axis: int | str | None = None,
    axes: int | str | None = None,
    reverse: bool = False,
    decay: float | None = None,
    alpha: float | None = None,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
    by: str | Sequence[str] | None = None,
    ids: Data | None = None,
    lengths: Data | None = None,
    resample: str | None = None,
    closed: str | None = None,
    offset: str | None = None,
    with_: Mapping[str, Data] | None = None,
    where: Data | None = None,
    units: str | None = None,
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
    """Give each cell of `x` the reduction of all cells up to it, along the time axis or else the first."""
    call = Call(scan, locals())
    with as_warnings():
        reducing = with_decay(call.reduction("sum"), decay, alpha)
        return call.run(ScanStep(call.selecting, call.groups, reducing, call.overlays, reverse))


def calc(
    x: Data,
    expression: str | Sequence[str] | Mapping[str, str],
    *,
    with_: Mapping[str, Data] | None = None,
    where: Data | None = None,
    units: str | None = None,
    dtype: DTypeLike | None = None,
    mask: Data | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    fill: complex | None = None,
    marker: complex | None = None,
    raw: bool = False,
    jobs: int | None = None,
    memory: int | str = "1GiB",
    **files: Unpack[Files],
) -> Values:
    """Work out formulas cell by cell. In them `data` is `x`, and the arrays of `with_` go by their keys."""
    call = Call(calc, locals())
    with as_warnings():
        spec = parse_calculation(expression, **call.taken_by(parse_reduction))
        return call.run(CalcStep(call.selecting, spec, call.overlays))


def pyramid(
    x: Data,
    *,
    block: Sizes = 2,
    axes: Sizes | None = None,
    levels: int | None = None,
    reducer: str | None = None,
    transpose: bool = False,
    ome_version: str | None = None,
    skip_nan: bool = False,
    nodata: complex | Sequence[complex] | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
    **files: Unpack[Files],
) -> Values:
    """Write the levels of `x` to an OME-Zarr or HDF5 `output` or, without one, return a list of them."""
    call = Call(pyramid, locals())
    with as_warnings():
        spec = parse_pyramid(block, axes, levels, transpose)
        reducing = parse_reduction("mean", pyramid_reducer(reducer), skip_nan=skip_nan, nodata=nodata)
        return call.run(PyramidStep(call.selecting, spec, reducing, pyramid_output(ome_version)))


def reverse(
    x: Data,
    axes: Sizes | None = None,
    *,
    dims: Sequence[bool] | None = None,
    lengths: Data | None = None,
    jobs: int | None = None,
    memory: int | str = "1GiB",
    **files: Unpack[Files],
) -> Values:
    """Return a copy of `x`, reversed along `axes`, or where `dims` is true."""
    call = Call(reverse, locals())
    with as_warnings():
        spec = parse_reverse(axes, dims, lengths)
        return call.run(ReverseStep(call.selecting, spec))


def copy(x: Data, *, jobs: int | None = None, memory: int | str = "1GiB", **files: Unpack[Files]) -> Values:
    """Convert, rechunk or join files, or take a part of one. No value changes."""
    call = Call(copy, locals())
    with as_warnings():
        return call.run(CopyStep(call.selecting))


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
    over: Sizes | None = None,
    layers: Sequence[str | Sequence[Any]] = (),
) -> dict[str, Any]:
    """What `wincli padding --json` prints. The padding defaults to same, and that of a layer to valid."""
    single = {name: value for name, value in locals().items() if name not in ("shape", "layers")}
    with as_warnings():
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
            over=over,
        )
        return resolve_windows(spec, parsing.integers(shape, "--shape", 0)).facts()


def pool3d_shape(
    shape: Sizes, window: Sizes, *, strides: Sizes = 1, padding: str = "valid", data_format: str = "NDHWC"
) -> dict[str, Any]:
    """What `wincli pool3d-shape --json` prints: `forward_output_shape` and TensorFlow's Pool3dParameters."""
    with as_warnings():
        spec = parse_pool3d(window, strides, padding, data_format)
        return resolve_pool3d(spec, parsing.integers(shape, "--shape", 0)).facts()
