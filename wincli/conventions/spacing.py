"""The attributes in which programs give a spacing or an origin, where others would write coordinates."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.geometry.boxes import MOST_CHANNELS
from wincli.mappings import only_keys, without_keys
from wincli.model.axis import Axis, Lineage, Role, Spacing
from wincli.model.earth import Affine
from wincli.model.grid import Grid
from wincli.model.units import ratio, unit_name
from wincli.model.variable import Variable
from wincli.records import NamedTuple

KEY = "spacing"
# wincli's own, which hold any regular grid: the name, the step, the first centre and the unit of each axis.
_EXACT = ("axes", "scale", "translation", "axis_units")
_UNNAMED = "."
# Other programs': in the order of the axes, in the reverse of it, and in an order that writers disagree on.
_FIJI, _N5 = "element_size_um", "pixelResolution"
_FASTEST_FIRST = (_N5, "res")
_ANY_ORDER = ("resolution", "spacing", "voxel_size", "pixel_size", "coordinateTransformations")
# For the rows or for the columns.
_ON_ONE_AXIS = {"geospatial_lat_resolution": 0, "geospatial_lon_resolution": 1, "DY": 0, "DX": 1}
# Where each keeps the six numbers of an Affine.
AFFINE_ORDERS = {"transform": [0, 1, 2, 3, 4, 5], "GeoTransform": [1, 2, 0, 4, 5, 3]}
GRID_ATTRIBUTES = {_FIJI, *_FASTEST_FIRST, *_ANY_ORDER, *_ON_ONE_AXIS, *AFFINE_ORDERS}
UNREADABLE = (ValueError, TypeError, KeyError, IndexError)


class Declared(NamedTuple):
    """Other programs' attributes as the file had them, and the grid that they described."""

    attributes: Mapping[str, Any]
    grid: Grid
    # Whether the grid's spacing came from them, and so goes back into attributes.
    gave_spacing: bool = False


def has_exact(attributes: Mapping[str, Any]) -> bool:
    return all(key in attributes for key in _EXACT)


def decode(variable: Variable) -> Variable:
    attributes, before = variable.attributes, variable.grid
    exact = _with_exact(before, attributes)
    foreign = only_keys(attributes, *GRID_ATTRIBUTES)
    grid = _with_foreign(exact or before, foreign)
    gave_spacing = bool(foreign) and any(
        new.spacing and not old.spacing for old, new in zip(before.axes, grid.axes, strict=True)
    )
    return variable.replace(
        grid=grid,
        attributes=without_keys(attributes, *foreign, *(_EXACT if exact else ())),
        kept={**variable.kept, KEY: Declared(foreign, grid, gave_spacing)},
    )


def is_as_opened(variable: Variable, axes: Iterable[int] | None = None) -> bool:
    """Return whether these axes, or else all, have the very cells that they had in the file."""
    declared: Declared | None = variable.kept.get(KEY)
    if not declared or (axes is None and len(variable.dims) != len(declared.grid.axes)):
        return False
    own = variable.grid.axes if axes is None else [variable.grid.axes[axis] for axis in axes]
    return all(
        one.lineage and one.lineage.is_in_place and one.size == declared.grid.shape[one.lineage.axis]
        for one in own
    )


def declared_grid(grid: Grid, attributes: Mapping[str, Any]) -> Grid:
    """Return the grid with the spacing that these attributes give it."""
    return _with_foreign(_with_exact(grid, attributes) or grid, attributes)


def _with_exact(grid: Grid, attributes: Mapping[str, Any]) -> Grid | None:
    if not has_exact(attributes):
        return None
    names, *others = (attributes[key] for key in _EXACT)
    axes = []
    try:
        for axis, name, step, origin, unit in zip(
            grid.axes, str(names).split(":"), *map(np.ravel, others), strict=True
        ):
            if axis.is_nameless and name != _UNNAMED:
                axis = Axis.named(name, axis.size, coordinate=axis.coordinate, lineage=axis.lineage)
            is_regular = math.isfinite(float(step)) and not axis.coordinate
            axes.append(
                axis.replace(spacing=Spacing(float(step), float(origin), str(unit) or None))
                if is_regular
                else axis
            )
    except UNREADABLE:
        return None
    return grid.replace(axes=tuple(axes))


def _with_foreign(grid: Grid, attributes: Mapping[str, Any]) -> Grid:
    """Give a spacing to the axes that have no positions yet."""
    for name in (name for name in (*AFFINE_ORDERS, _FIJI, _N5) if name in attributes):
        with suppress(*UNREADABLE):
            if name in AFFINE_ORDERS:
                rows, columns = spatial_axes(grid, 2)
                transform = affine_of(name, attributes[name])
                if (
                    transform.b
                    or transform.d
                    or not (grid.axes[rows].positions or grid.axes[columns].positions)
                ):
                    grid = grid.placed(transform, rows, columns, (None, None))
                continue
            value = _parsed(attributes[name])
            sizes = _numbers(value) if name == _FIJI else _numbers(value["dimensions"])[::-1]
            unit = "micrometer" if name == _FIJI else unit_name(value["unit"])
            if (sizes > 0).all() and np.isfinite(sizes).all():
                found = zip(spatial_axes(grid, len(sizes))[::-1], sizes[::-1].tolist(), "xyz", strict=False)
                grid = grid.with_axes(
                    {
                        axis: _spaced(grid.axes[axis], Spacing(size, 0, unit), letter)
                        for axis, size, letter in found
                    }
                )
    return grid


def _spaced(axis: Axis, spacing: Spacing, letter: str) -> Axis:
    return (
        axis
        if axis.positions
        else axis.replace(spacing=spacing, role=Role.SPACE, direction=axis.direction or letter)
    )


def spatial_axes(grid: Grid, count: int) -> list[int]:
    """Return at most so many axes, the slowest first: those known as z, y and x, else the last
    but channels.
    """
    directions = [axis.direction for axis in grid.axes]
    found = [directions.index(letter) for letter in "zyx"[-count:] if letter in directions]
    if len(found) == min(count, len(directions)):
        return found
    axes = [number for number, axis in enumerate(grid.axes) if axis.may_be_spatial]
    last = grid.axes[-1]
    has_channels = len(axes) > count and last.role == Role.UNKNOWN and last.size <= MOST_CHANNELS
    return (axes[:-1] if has_channels else axes)[-count:]


def affine_of(name: str, value: Any) -> Affine:
    """Return the transform in one of AFFINE_ORDERS' attributes, or raise ValueError."""
    numbers = _numbers(value)
    if len(numbers) not in (6, 9) or not np.isfinite(numbers).all():
        raise ValueError(value)
    transform = Affine.of(numbers[AFFINE_ORDERS[name]])
    if not np.linalg.det(transform.matrix):
        raise ValueError(value)
    return transform


def foreign_attributes(declared: Declared | None, grid: Grid) -> dict[str, Any]:
    """Return other programs' attributes, brought up to date for what has become of their grid."""
    if not (declared and declared.attributes):
        return {}
    by_axis = {axis.lineage.axis: axis.lineage for axis in grid.axes if axis.lineage}
    lineages = [by_axis.get(axis) for axis in range(len(declared.grid.axes))]
    if all(lineage and lineage.is_in_place for lineage in lineages):
        return dict(declared.attributes)
    updated = {}
    for name, value in sorted(declared.attributes.items()):
        try:
            lineage = (
                lineages[spatial_axes(declared.grid, 2)[_ON_ONE_AXIS[name]]] if name in _ON_ONE_AXIS else None
            )
            is_unaffected = lineage is not None and abs(lineage.step) == 1
            updated[name] = (
                value if is_unaffected else rewritten(value, partial(_updated, name, declared.grid, lineages))
            )
        except UNREADABLE:
            notices.note(f"The attribute {name} is left out, since it can't be brought up to date.")
    return updated


def _updated(name: str, grid: Grid, lineages: Sequence[Lineage | None], numbers: Array) -> Array:
    is_scalar, is_planar = len(numbers) == 1, name in (*AFFINE_ORDERS, *_ON_ONE_AXIS)
    spatial = [
        lineages[axis] for axis in spatial_axes(grid, 2 if is_planar else 3 if is_scalar else len(numbers))
    ]
    steps = [abs(lineage.step) if lineage else math.nan for lineage in spatial]
    if name in _ON_ONE_AXIS:
        return np.asarray(numbers * steps[_ON_ONE_AXIS[name]])
    if name in AFFINE_ORDERS:
        rows, columns = spatial
        if len(numbers) not in (6, 9) or not (rows and columns):
            raise ValueError(name)
        left, top = (one.first + 0.5 - one.step / 2 for one in (columns, rows))
        move = Affine(columns.step, 0, left, 0, rows.step, top)
        numbers[AFFINE_ORDERS[name]] = Affine.of(Affine.of(numbers[AFFINE_ORDERS[name]]).matrix @ move.matrix)
        return numbers
    if (is_scalar or name in _ANY_ORDER) and len({abs(one.step) if one else 1 for one in spatial}) != 1:
        raise ValueError(name)
    # A plane may carry the spacing of the stack that it was taken from.
    order = slice(None, None, -1 if name in _FASTEST_FIRST else 1)
    steps = steps[-1:] if is_scalar else [1] * (len(numbers) - len(steps)) + steps
    stays = (
        [True] if is_scalar else [True] * (len(numbers) - len(spatial)) + [one is not None for one in spatial]
    )
    return np.asarray((numbers[order] * steps)[stays][order])


def exact_attributes(grid: Grid, others: Mapping[str, Any], is_level: bool = False) -> dict[str, Any]:
    """Return what must be added to these attributes for a reader to find the spacing of each axis."""
    regular = grid.replace(
        axes=tuple(axis.replace(spacing=None) if axis.coordinate else axis for axis in grid.axes)
    )
    added: dict[str, Any] = {}
    if grid.rotation and grid.transform and grid.plane:
        added["transform"] = np.array(grid.transform)
        regular = regular.with_axes({axis: regular.axes[axis].replace(spacing=None) for axis in grid.plane})
    spacings = [axis.spacing for axis in regular.axes]
    read_back = _with_foreign(Grid.plain(grid.shape, grid.dims), without_keys(others, *added))
    if not any(spacings) or (
        not is_level and all(map(_are_alike, spacings, (one.spacing for one in read_back.axes)))
    ):
        return added
    values = (
        ":".join(axis.name or axis.direction or _UNNAMED for axis in grid.axes),
        np.array([one.step if one else math.nan for one in spacings], float),
        np.array([one.origin if one else math.nan for one in spacings], float),
        [one.unit or "" if one else "" for one in spacings],
    )
    spatial = [axis.spacing for axis in regular.axes if axis.may_be_spatial]
    sizes = [
        abs(one.step) * (ratio(one.unit, "micrometer") or math.nan) if one else math.nan for one in spatial
    ]
    if sizes and np.isfinite(sizes).all() and _FIJI not in others:  # as Fiji and ilastik read it
        added[_FIJI] = np.array(sizes)
    return added | dict(zip(_EXACT, values, strict=True))


def _are_alike(first: Spacing | None, second: Spacing | None) -> bool:
    if not (first and second):
        return first is second
    return first.unit == second.unit and bool(
        np.allclose(first[:2], second[:2], 1e-6, 1e-6 * abs(first.step))
    )


def _parsed(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value


def _numbers(value: Any) -> Array:
    value = _parsed(value)
    values = np.ravel(value.split() if isinstance(value, str) else value)
    # A float32 stands for the short decimal that it was rounded from.
    return (values.astype(str) if values.dtype == np.float32 else values).astype(np.float64)


def rewritten(value: Any, update: Callable[[Array], Array]) -> Any:
    """Return the numbers that an attribute holds, updated and in the same form."""
    if isinstance(value, dict):  # as N5 has it
        return {**value, "dimensions": rewritten(value["dimensions"], update)}
    if (parsed := _parsed(value)) is not value:
        return json.dumps(rewritten(parsed, update))
    numbers = update(_numbers(value))
    if not np.isfinite(numbers).all():
        raise ValueError(value)
    if isinstance(value, str):
        return " ".join(map(repr, numbers.tolist()))
    is_whole = np.asarray(value).dtype.kind in "iu" and not (numbers % 1).any()
    numbers = numbers.astype(np.int64 if is_whole else np.result_type(np.asarray(value).dtype, np.float32))
    numbers = numbers if np.ndim(value) else numbers[0]
    return numbers if isinstance(value, np.ndarray | np.generic) else numbers.tolist()
