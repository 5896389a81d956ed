"""What windows make of coordinates: their means, the outer edges of bounds, and sums of cell measures."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, INT64, Array, DType, is_monotonic
from wincli.geometry.axis import AxisWindow, Windows
from wincli.geometry.windows import Geometry
from wincli.metadata.attributes import reduced_attributes
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.decoding import MARKER_ATTRIBUTES
from wincli.metadata.geography import TURN, geographic_kind
from wincli.metadata.keys import spells_dates
from wincli.metadata.references import BOUNDS
from wincli.metadata.spacing import IRREGULAR, SAME_GRID, Regridding, respaced
from wincli.operations.window.bounds import OuterBounds, Unrolled, far_sides, unwrapped_bounds
from wincli.operations.window.windowed import windowed
from wincli.reducers.numbers import beyond_float64
from wincli.sources import MemoryArray, Source
from wincli.specs.reduction import MissingSpec, ReductionSpec
from wincli.views.mapped import Mapped
from wincli.views.numbers import as_floats, coordinate_decoding

# A longer 1-D longitude is taken for a track or a mesh, and not held in memory.
_MOST_UNWRAPPED = 2**22
# Means of dates need a unit that can hold half of a coarser one.
_COARSE_UNITS = ("Y", "M", "W", "D", "h", "m")


class _AxisChange(NamedTuple):
    window: AxisWindow
    wraps: bool = False
    is_dropped: bool = False


def regridding(window: AxisWindow) -> Regridding:
    if not window.moves_cells or max(window.stride, window.extent, abs(window.low)) > 2**63:
        return IRREGULAR if window.moves_cells else SAME_GRID
    centre = (window.extent - 1) / 2 - window.low
    return Regridding(window.stride / window.base_dilation, centre / window.base_dilation)


class CoordinateWindows:
    def __init__(self, dataset: Dataset, reduced: Sequence[tuple[Variable, Geometry]]) -> None:
        self.dataset = dataset
        # Groups may have dimensions of one name, and an array may have a name twice.
        self.changes: dict[tuple[str | None, int], set[_AxisChange]] = defaultdict(set)
        for variable, geometry in reduced:
            for axis, (dim, window) in enumerate(zip(variable.dims, geometry.windows, strict=True)):
                change = _AxisChange(window, geometry.modes.get(axis) == "wrap", axis in geometry.squeezed)
                self.changes[dim, window.size].add(change)
        self.owners = {
            one.name: owner for owner in dataset.members for one in dataset.named_by(owner, BOUNDS)
        }
        self.measures = dataset.measure_names

    def transformed(self, coordinate: Variable) -> Variable | None:
        options = [
            self.changes.get((dim, size), {_AxisChange(AxisWindow.untouched(size))})
            for dim, size in zip(coordinate.dims, coordinate.array.shape, strict=True)
        ]
        changes = [min(option) for option in options]
        is_moved = any(change.window.moves_cells for option in options for change in option)
        if any(change.is_dropped for option in options for change in option):
            return None
        is_extent = coordinate.name in self.owners or coordinate.name in self.measures
        if not is_moved and (not is_extent or all(change.window.is_untouched for change in changes)):
            return coordinate
        if coordinate.spacings and not options[0] - {changes[0]}:
            return respaced(coordinate, regridding(changes[0].window), changes[0].window.outputs)
        result = None
        if not any(option - {change} for option, change in zip(options, changes, strict=True)):
            with notices.muted():
                result = self._windowed(coordinate, changes)
        if result is None:
            remedy = " `cdo -r copy` makes counts of its dates." * spells_dates(coordinate.attributes)
            notices.warn(
                f"The coordinate {coordinate.name} is left out: these windows give it no meaning.{remedy}"
            )
        return result and result._replace(
            encoding=result.encoding._replace(chunks=None, shards=None, default_fill=None),
            spacings=(),
        )

    def _windowed(self, coordinate: Variable, changes: list[_AxisChange]) -> Variable | None:
        if owner := self.owners.get(coordinate.name):
            return self._outer_bounds(coordinate, owner, changes)
        if coordinate.name in self.measures:
            modes = {axis: "wrap" for axis, change in enumerate(changes) if change.wraps}
            geometry = Geometry(tuple(one.window for one in changes), modes=modes)
            total = ReductionSpec.of("sum")
            array, reduction = windowed(coordinate, geometry, total, total.statistics[0])
            attributes = reduced_attributes(coordinate.attributes, "value") | reduction.marker_attributes
            return coordinate._replace(array=array, attributes=attributes)
        kept = [
            one if one.window.moves_cells else _AxisChange(AxisWindow.untouched(one.window.size))
            for one in changes
        ]
        if coordinate.array.dtype.kind in "mM":
            return _mean_dates(coordinate, kept)
        has_mean = coordinate.array.dtype.kind in "iuf" and not spells_dates(coordinate.attributes)
        return _mean(coordinate, kept) if has_mean else None

    def _outer_bounds(self, bounds: Variable, owner: Variable, changes: list[_AxisChange]) -> Variable | None:
        axes = [
            axis for axis, size in enumerate(bounds.array.shape[:-1]) if size > 1 or axis == len(changes) - 2
        ]
        windowed_axes = [axis for axis, change in enumerate(changes) if not change.window.is_untouched]
        vertices = bounds.array.shape[-1]
        cell_axes = axes[-2:] if vertices == 4 else windowed_axes[:1]
        if vertices != 2 ** len(cell_axes) or not set(windowed_axes) <= set(cell_axes) & set(axes):
            return None
        if any(change.window.may_be_empty for change in changes) or 0 in bounds.array.shape:
            return None
        if spells_dates(owner.attributes) and any(change.wraps for change in changes):
            return None
        alike = [
            one for one in self.dataset.coordinates if one.name in self.owners and one.dims == bounds.dims
        ]
        samples = [
            (one, _is_longitude(self.owners[one.name])) for one in (alike if vertices == 4 else [bounds])
        ]
        sides = far_sides([(as_floats(one), is_longitude) for one, is_longitude in samples], cell_axes)
        has_seam = vertices == 2 and _seam_range(owner) is not None
        if not (
            has_seam
            or (any(change.wraps for change in changes) and bounds.holds_numbers and owner.holds_numbers)
        ):
            windows = tuple(change.window for change in changes)
            return bounds._replace(array=OuterBounds(bounds.array, windows, cell_axes, sides))
        values = as_floats(bounds)
        values = MemoryArray(unwrapped_bounds(values.read_all())) if has_seam else values
        outer: Source = OuterBounds(*_unrolled(values, changes, _period(owner)), cell_axes, sides)
        if has_seam:  # they go round with their centre
            edges = outer.read_all()
            centres = edges.mean(axis=1, keepdims=True)
            outer = MemoryArray(
                edges + TURN * np.round((_into_range(centres, _seam_range(owner)) - centres) / TURN)
            )
        return bounds._replace(array=outer, attributes=reduced_attributes(bounds.attributes, "value"))


def _is_longitude_axis(coordinate: Variable) -> bool:
    is_axis = coordinate.dims == (coordinate.base_name,) and coordinate.array.shape[0] <= _MOST_UNWRAPPED
    return is_axis and _is_longitude(coordinate)


def _seam_range(coordinate: Variable) -> float | None:
    """The lowest longitude of an axis that jumps round the circle. One that never turns back has no seam."""
    if not _is_longitude_axis(coordinate):
        return None
    given = as_floats(coordinate).read_all()
    steps = np.diff(given)
    never_turns = len(steps) > 1 and is_monotonic(given)
    has_seam = (abs(steps) > TURN / 2).any() and np.isfinite(given).all() and not never_turns
    return float(given.min()) if has_seam else None


def _is_longitude(coordinate: Variable) -> bool:
    """Without units, it is not taken to go round."""
    return geographic_kind(coordinate) == "longitude" and bool(coordinate.attributes.get("units"))


def _period(coordinate: Variable) -> float:
    """How far a 1-D coordinate would go on if its axis began again."""
    if len(coordinate.dims) != 1:
        return 0
    values, [size] = as_floats(coordinate), coordinate.array.shape
    first, second, last = (values.read((range(at, at + 1),)).item() for at in (0, min(1, size - 1), size - 1))
    if _is_longitude(coordinate):
        return math.copysign(TURN, (second - first + TURN / 2) % TURN - TURN / 2)
    return float((last - first) * size / max(size - 1, 1))


def _unrolled(values: Source, changes: list[_AxisChange], period: float) -> tuple[Source, Windows]:
    """With wrapped padding as cells, at the places where they lie beyond the ends."""
    windows = [change.window for change in changes]
    for axis, (window, wraps, _) in enumerate(changes):
        if wraps:
            values = Unrolled(values, axis, window.low, window.padded, period)
            windows[axis] = window._replace(size=window.padded, low=0, high=0)
    return values, tuple(windows)


def _over_windows(reducer: str, values: Source, windows: Windows, dtype: DType | None = None) -> Source:
    spec = ReductionSpec.of(reducer, dtype)._replace(missing=MissingSpec(skip_nan=True))
    return windowed(Variable.plain(values), Geometry(windows), spec, spec.statistics[0])[0]


def _mean(coordinate: Variable, changes: list[_AxisChange]) -> Variable:
    dtype, attributes = _distinct_type(coordinate), reduced_attributes(coordinate.attributes, "value")
    if dtype.kind != "f":
        spec, geometry = ReductionSpec.of("mean", dtype), Geometry(tuple(change.window for change in changes))
        array, reduction = windowed(coordinate, geometry, spec, spec.statistics[0])
        return coordinate._replace(array=array, attributes=attributes | reduction.marker_attributes)
    values = as_floats(coordinate)
    is_longitude = _is_longitude(coordinate) and not _is_longitude_axis(coordinate)
    finalize: Callable[..., Array] = np.asarray
    if (lowest := _seam_range(coordinate)) is not None:
        values = MemoryArray(np.unwrap(values.read_all(), period=TURN))
        finalize = partial(_into_range, lowest=lowest)
    wraps = any(change.wraps for change in changes)
    values, windows = _unrolled(values, changes, _period(coordinate) if wraps else 0)
    parts = [_over_windows("mean", values, windows)]
    if is_longitude:
        # A window that crosses the seam of one numbering lies in one piece in the other.
        other, finalize = Mapped(_across_the_seam, FLOAT64, values), _circular_mean
        wanted = ("var", values), ("min", values), ("mean", other), ("var", other)
        parts += [_over_windows(name, source, windows) for name, source in wanted]
    if set(MARKER_ATTRIBUTES) & set(coordinate.attributes):
        attributes["_FillValue"] = dtype.type(np.nan)
    return coordinate._replace(array=Mapped(finalize, dtype, *parts), attributes=attributes)


def _across_the_seam(longitudes: Array) -> Array:
    """From -180..180 to 0..360, or back."""
    return np.where(longitudes < 0, longitudes + TURN, longitudes - TURN * (longitudes > TURN / 2))


def _circular_mean(
    mean: Array, variance: Array, lowest: Array, other_mean: Array, other_variance: Array
) -> Array:
    return np.where(other_variance < variance / 2, _into_range(other_mean, lowest), mean)


def _into_range(longitudes: Array, lowest: Any) -> Array:
    """Above -180 and up to 180 where the `lowest` of those given is negative, else from 0 and below 360."""
    return np.where(lowest < 0, TURN / 2 - (TURN / 2 - longitudes) % TURN, longitudes % TURN)


def _distinct_type(coordinate: Variable) -> DType:
    """The usual type of a mean, or one in which neighbouring means stay apart."""
    decoding = coordinate_decoding(coordinate)
    own, is_long = decoding.dtype, decoding.dtype.kind in "iu" and decoding.dtype.itemsize == 8
    is_narrow = own.kind == "f" and own.itemsize < 8
    for _, stored in coordinate.array.slabs() if is_long or (is_narrow and len(coordinate.dims) == 1) else ():
        values, present = decoding.decode(stored)
        values = values if present is None else values[present]
        if is_long and beyond_float64(values):
            return own
        if is_narrow and (abs(np.diff(values)) < 4 * abs(np.spacing(values[1:]))).any():
            return FLOAT64
    return own if is_narrow else FLOAT64


def _mean_dates(coordinate: Variable, changes: list[_AxisChange]) -> Variable:
    dtype, int64 = coordinate.array.dtype, INT64
    if np.datetime_data(dtype)[0] in _COARSE_UNITS:
        dtype = np.dtype(f"{dtype.kind}8[s]")
    counts = Mapped(np.asarray, int64, Mapped(np.asarray, dtype, coordinate.array))
    spec = ReductionSpec.of("mean", int64)._replace(missing=MissingSpec(nodata=(np.iinfo(int64).min,)))
    geometry = Geometry(tuple(change.window for change in changes))
    mean = windowed(
        Variable.plain(counts), geometry, spec._replace(fill=np.iinfo(int64).min), spec.statistics[0]
    )[0]
    return coordinate._replace(array=Mapped(np.asarray, dtype, mean))
