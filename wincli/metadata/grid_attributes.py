"""Attributes that give a grid's spacing or place, kept true when the grid changes."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.metadata.axis_names import axis_letter
from wincli.metadata.channels import channel_axis, without_channels, without_default_planes
from wincli.metadata.dataset import Variable
from wincli.metadata.spacing import SAME_GRID, Regridding, spatial_axes

# In the order of the axes, and in the reverse of it.
_SLOWEST_FIRST = ("element_size_um",)
_FASTEST_FIRST = ("pixelResolution", "res")
# Writers disagree on the order of these.
_ANY_ORDER = ("resolution", "spacing", "voxel_size", "pixel_size", "coordinateTransformations")
# For one of the last two axes.
_ON_ONE_AXIS = {"geospatial_lat_resolution": -2, "geospatial_lon_resolution": -1}
# Where each keeps the six numbers of x = a*column + b*row + c and y = d*column + e*row + f.
_AFFINE = {"transform": (0, 1, 2, 3, 4, 5), "GeoTransform": (1, 2, 0, 4, 5, 3)}
GRID_ATTRIBUTES = {*_SLOWEST_FIRST, *_FASTEST_FIRST, *_ANY_ORDER, *_ON_ONE_AXIS, *_AFFINE}
_UNREADABLE = (ValueError, TypeError, KeyError, IndexError)


def regridded(attributes: Mapping[str, Any], grid: Variable, changes: Sequence[Regridding]) -> dict[str, Any]:
    """`attributes` describe the grid of this variable, and `changes` has one entry for each of its axes."""
    kept = dict(attributes)
    if all(change == SAME_GRID for change in changes):
        return kept
    if (channel := channel_axis(grid)) is not None and changes[channel] != SAME_GRID:
        kept = without_channels(kept)
    moved = [axis_letter(dim) for dim, change in zip(grid.dims, changes, strict=True) if change != SAME_GRID]
    kept = without_default_planes(kept, moved)
    for name in sorted(GRID_ATTRIBUTES & set(kept)):
        try:
            if name in _ON_ONE_AXIS:
                step = abs(changes[spatial_axes(grid, changes, 2)[_ON_ONE_AXIS[name]]].step)
                kept[name] = kept[name] if step == 1 else _rewritten(kept[name], partial(np.multiply, step))
                continue
            kept[name] = _rewritten(kept[name], partial(_updated, name, grid, changes))
        except _UNREADABLE:
            del kept[name]
            notices.note(f"The attribute {name} is left out, since it can't be brought up to date.")
    return kept


def with_rows_reversed(geotransform: Any, rows: int) -> Any:
    return _rewritten(geotransform, partial(_moved, "GeoTransform", Regridding(-1, rows - 1), SAME_GRID))


def is_north_up(geotransform: Any) -> bool:
    with suppress(*_UNREADABLE):
        numbers = _numbers(geotransform)
        return len(numbers) == 6 and bool(np.isfinite(numbers).all() and numbers[5] < 0)
    return False


def _numbers(value: Any) -> Array:
    if isinstance(value, str):
        value = json.loads(value) if value.lstrip().startswith("[") else value.split()
    return np.ravel(value).astype(np.float64)


def _rewritten(value: Any, update: Callable[[Array], Array]) -> Any:
    """The numbers that an attribute holds, updated and in the same form."""
    if isinstance(value, dict):  # as N5 has it
        return {**value, "dimensions": _rewritten(value["dimensions"], update)}
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return json.dumps(_rewritten(json.loads(value), update))
    numbers = update(_numbers(value))
    if not np.isfinite(numbers).all():
        raise ValueError(value)
    if isinstance(value, str):
        return " ".join(map(repr, numbers.tolist()))
    is_whole = np.asarray(value).dtype.kind in "iu" and not (numbers % 1).any()
    numbers = numbers.astype(np.int64 if is_whole else np.result_type(np.asarray(value).dtype, np.float32))
    numbers = numbers if np.ndim(value) else numbers[0]
    return numbers if isinstance(value, np.ndarray | np.generic) else numbers.tolist()


def _updated(name: str, grid: Variable, changes: Sequence[Regridding], numbers: Array) -> Array:
    if name in _AFFINE:
        rows, columns = (changes[axis] for axis in spatial_axes(grid, changes, 2))
        return _moved(name, rows, columns, numbers)
    is_scalar, order = len(numbers) == 1, slice(None, None, -1 if name in _FASTEST_FIRST else 1)
    spatial = [changes[axis] for axis in spatial_axes(grid, changes, 3 if is_scalar else len(numbers))]
    if (is_scalar or name in _ANY_ORDER) and len({abs(change.step) for change in spatial}) != 1:
        raise ValueError(name)
    # A plane may carry the spacing of the stack that it was taken from.
    spatial = spatial[:1] if is_scalar else [SAME_GRID] * (len(numbers) - len(spatial)) + spatial
    pairs = zip(numbers[order], spatial, strict=True)
    return np.array([size * abs(change.step) for size, change in pairs if not change.is_dropped])[order]


def _moved(name: str, rows: Regridding, columns: Regridding, numbers: Array) -> Array:
    if len(numbers) not in (6, 9) or rows.is_dropped or columns.is_dropped:
        raise ValueError(name)
    move = [[columns.step, 0, columns.edge], [0, rows.step, rows.edge], [0, 0, 1]]
    places = list(_AFFINE[name])
    numbers[places] = (numbers[places].reshape(2, 3)[:, :, None] * move).sum(axis=1).ravel()
    return numbers
