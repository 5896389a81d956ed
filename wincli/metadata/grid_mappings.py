"""CF's grid mappings, and the GeoTransform that GDAL keeps in them."""

from collections.abc import Iterator

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.grid_attributes import Regrid, is_north_up, with_rows_reversed
from wincli.metadata.spacing import SAME_GRID, even_spacing, spatial_axes

_TRANSFORM = "GeoTransform"


def with_mappings_regridded(before: Dataset, after: Dataset, regrid: Regrid) -> Dataset:
    owners = {mapping.name: owner for owner, mapping in _mappings(before)}

    def updated(mapping: Variable, owner: Variable) -> Variable:
        attributes, given = regrid(mapping.attributes), mapping.attributes.get(_TRANSFORM, "")
        if _TRANSFORM not in attributes or not is_north_up(given) or len(owner.dims) < 2:
            return mapping._replace(attributes=attributes)
        dim = _plane(owner)[0]
        sizes = [one.sizes[dim] for one in (owner, *after.variables) if dim in one.sizes]
        has_changed = len(set(sizes)) > 1 or not np.array_equal(given, attributes[_TRANSFORM])
        rows = even_spacing(before.axis_coordinate(owner, dim)) if has_changed and sizes[1:] else None
        if rows and rows.step > 0:
            # GDAL stores rows bottom-up, but its transform counts them from the top.
            moved = regrid({_TRANSFORM: with_rows_reversed(given, sizes[0])})[_TRANSFORM]
            attributes[_TRANSFORM] = moved if is_north_up(moved) else with_rows_reversed(moved, sizes[1])
        return mapping._replace(attributes=attributes)

    coordinates = (updated(one, owners[one.name]) if one.name in owners else one for one in after.coordinates)
    return after._replace(coordinates=tuple(coordinates))


def warn_if_gdal_flips(dataset: Dataset) -> None:
    """Without even coordinates GDAL falls back on the transform, and takes a NetCDF's rows as bottom-up."""
    for owner, mapping in {one.dims: (one, its) for one, its in _mappings(dataset)}.values():
        if _TRANSFORM not in mapping.attributes or len(owner.dims) < 2:
            continue
        y, x = (dataset.axis_coordinate(owner, dim) for dim in _plane(owner))
        if y and x and y.holds_numbers and x.holds_numbers and y.array.shape[0] > 1:
            rows, columns = (one.array.read_all().astype(np.float64) for one in (y, x))
            is_top_down = bool(rows[0] > rows[1]) == is_north_up(mapping.attributes[_TRANSFORM])
            notices.warn(
                "GDAL would read this NetCDF upside down, since its grid is uneven or one cell wide. "
                "For GDAL, write .tif.",
                is_top_down and not (_is_even(rows) and _is_even(columns)),
            )


def _is_even(places: Array) -> bool:
    """To the rounding of float32."""
    return len(places) > 1 and bool(np.ptp(np.diff(places)) <= abs(places).max() * 2.0**-21)


def _mappings(dataset: Dataset) -> Iterator[tuple[Variable, Variable]]:
    """Each with the variable that names it."""
    return (
        (one, mapping) for one in dataset.variables for mapping in dataset.named_by(one, ["grid_mapping"])
    )


def _plane(variable: Variable) -> list[str | None]:
    """The dimensions of its rows and columns."""
    return [variable.dims[axis] for axis in spatial_axes(variable, [SAME_GRID] * len(variable.dims), 2)]
