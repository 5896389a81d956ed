"""A regular grid's spacing and origin, in coordinates or attributes, kept true when the grid changes."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.geometry.boxes import MOST_CHANNELS
from wincli.metadata.axis_names import axis_letter
from wincli.metadata.channels import channel_axis, without_channels
from wincli.metadata.dataset import Dataset, Spacing, Variable
from wincli.metadata.units import unit_name

# In the order of the axes, and in the reverse of it.
_SLOWEST_FIRST = ("element_size_um",)
_FASTEST_FIRST = ("pixelResolution", "res")
# Writers disagree on the order of these.
_ANY_ORDER = ("resolution", "spacing", "voxel_size", "pixel_size", "coordinateTransformations")
# For one of the last two axes.
_ON_ONE_AXIS = {"geospatial_lat_resolution": -2, "geospatial_lon_resolution": -1}
# Where each keeps the six numbers of x = a*column + b*row + c and y = d*column + e*row + f.
_AFFINE = {"transform": (0, 1, 2, 3, 4, 5), "GeoTransform": (1, 2, 0, 4, 5, 3)}
_LONGEST_AXIS = 2**22
GRID_ATTRIBUTES = {*_SLOWEST_FIRST, *_FASTEST_FIRST, *_ANY_ORDER, *_ON_ONE_AXIS, *_AFFINE}


class Regridding(NamedTuple):
    """Along one axis: the new cell i is centred on the old index `first + i*step`."""

    step: float = 1
    first: float = 0
    is_dropped: bool = False

    @property
    def edge(self) -> float:
        """Where the first new cell begins, in old cells from where the first old one did."""
        return self.first + 0.5 - self.step / 2

    def of(self, spacing: Spacing) -> Spacing:
        return spacing._replace(
            step=spacing.step * self.step, origin=spacing.origin + spacing.step * self.first
        )


SAME_GRID = Regridding()
# For an axis whose cells are no longer evenly spaced.
IRREGULAR = Regridding(float("nan"))


def respaced(coordinate: Variable, change: Regridding, size: int) -> Variable:
    """A regular coordinate stays so, even where a last window is partial."""
    regular = Variable.regular(str(coordinate.dims[0]), size, change.of(coordinate.spacings[0]))
    return coordinate._replace(array=regular.array, spacings=regular.spacings)


def spacings_of(dataset: Dataset, variable: Variable) -> tuple[Spacing | None, ...]:
    """For each axis, as far as its coordinate or the attributes tell. This reads the coordinates."""
    if variable.spacings:
        return variable.spacings
    found = [_even_spacing(dataset.axis_coordinate(variable, dim)) for dim in variable.dims]
    sizes = np.ravel(variable.attributes.get("element_size_um", ()))
    if sizes.size and sizes.dtype.kind in "iuf" and (sizes > 0).all():
        axes = _spatial_axes(variable, [SAME_GRID] * len(found), len(sizes))
        for axis, size in zip(axes[::-1], sizes[::-1], strict=False):
            found[axis] = found[axis] or Spacing(float(str(size)), unit="micrometer")
    return tuple(found)


def _even_spacing(coordinate: Variable | None) -> Spacing | None:
    if not coordinate or coordinate.spacings:
        return coordinate.spacings[0] if coordinate else None
    if coordinate.array.dtype.kind not in "iuf" or not 1 < coordinate.array.shape[0] <= _LONGEST_AXIS:
        return None
    with notices.muted():
        places = coordinate.decoding().as_floats(coordinate.array.read_all())
    # A partial window at either end leaves its mean off the grid.
    for first, stop in ((0, len(places)), (0, len(places) - 1), (1, len(places) - 1)):
        if len(inner := places[first:stop]) > 1 + (stop < len(places)):
            step = float(inner[-1] - inner[0]) / (len(inner) - 1)
            strays = abs(places - inner[0] - step * (np.arange(len(places)) - first))
            if strays[first:stop].max() < abs(step) / 100 and strays.max() < abs(step) / 2:
                unit = unit_name(str(coordinate.attributes.get("units", "")).partition(" since ")[0])
                return Spacing(step, float(inner[0]) - first * step, unit)
    return None


def regridded(attributes: Mapping[str, Any], grid: Variable, changes: Sequence[Regridding]) -> dict[str, Any]:
    """`attributes` describe the grid of this variable, and `changes` has one entry for each of its axes."""
    kept = dict(attributes)
    if all(change == SAME_GRID for change in changes):
        return kept
    if (channel := channel_axis(grid)) is not None and changes[channel] != SAME_GRID:
        kept = without_channels(kept)
    for name in sorted(GRID_ATTRIBUTES & set(kept)):
        try:
            if name in _ON_ONE_AXIS:
                step = abs(changes[_spatial_axes(grid, changes, 2)[_ON_ONE_AXIS[name]]].step)
                kept[name] = kept[name] if step == 1 else _rewritten(kept[name], partial(np.multiply, step))
                continue
            kept[name] = _rewritten(kept[name], partial(_updated, name, grid, changes))
        except (ValueError, TypeError, KeyError, IndexError):
            del kept[name]
            notices.note(f"The attribute {name} is left out, since it can't be brought up to date.")
    return kept


def _rewritten(value: Any, update: Callable[[Array], Array]) -> Any:
    """The numbers that an attribute holds, updated and in the same form."""
    if isinstance(value, dict):  # as N5 has it
        return {**value, "dimensions": _rewritten(value["dimensions"], update)}
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return json.dumps(_rewritten(json.loads(value), update))
    numbers = update(np.ravel(value.split() if isinstance(value, str) else value).astype(np.float64))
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
        rows, columns = (changes[axis] for axis in _spatial_axes(grid, changes, 2))
        if len(numbers) not in (6, 9) or rows.is_dropped or columns.is_dropped:
            raise ValueError(name)
        move = [[columns.step, 0, columns.edge], [0, rows.step, rows.edge], [0, 0, 1]]
        places = list(_AFFINE[name])
        numbers[places] = (numbers[places].reshape(2, 3)[:, :, None] * move).sum(axis=1).ravel()
        return numbers
    is_scalar, order = len(numbers) == 1, slice(None, None, -1 if name in _FASTEST_FIRST else 1)
    spatial = [changes[axis] for axis in _spatial_axes(grid, changes, 3 if is_scalar else len(numbers))]
    if (is_scalar or name in _ANY_ORDER) and len({abs(change.step) for change in spatial}) != 1:
        raise ValueError(name)
    # A plane may carry the spacing of the stack that it was taken from.
    spatial = spatial[:1] if is_scalar else [SAME_GRID] * (len(numbers) - len(spatial)) + spatial
    pairs = zip(numbers[order], spatial, strict=True)
    return np.array([size * abs(change.step) for size, change in pairs if not change.is_dropped])[order]


def _spatial_axes(grid: Variable, changes: Sequence[Regridding], count: int) -> list[int]:
    """At most so many, the slowest first: by their usual names, else the last but for channels."""
    names = list(map(axis_letter, grid.dims))
    found = [names.index(letter) for letter in "zyx"[-count:] if letter in names]
    if len(found) == min(count, len(names)):
        return found
    axes = list(range(len(names)))
    has_channels = len(axes) > count and grid.array.shape[-1] <= MOST_CHANNELS and changes[-1] == SAME_GRID
    return (axes[:-1] if has_channels else axes)[-count:]
