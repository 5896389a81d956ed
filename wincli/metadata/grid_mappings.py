"""Where a grid lies on the Earth: CF's grid mappings, GDAL's GeoTransform in them, and GeoTIFF's keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.metadata.axis_names import axis_letter
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.grid_attributes import is_north_up, regridded, with_rows_reversed
from wincli.metadata.keys import only_keys
from wincli.metadata.spacing import SAME_GRID, Regridding, even_spacing, spatial_axes

_TRANSFORM, _TEXT_KEYS = "GeoTransform", ("crs_wkt", "spatial_ref")
# The attribute that keeps a GeoTIFF's keys, and those of them that hold an EPSG code.
GEO_KEYS, CODE_KEYS, _USER_DEFINED = "GeoKeyDirectory", {"GEOG": 2048, "PROJ": 3072}, 32767
# For each axis of the variables that change, by their names.
GridChanges = Mapping[str, Sequence[Regridding]]


def with_grids_updated(before: Dataset, after: Dataset, subject: Variable, changes: GridChanges) -> Dataset:
    """Global attributes follow the grid of `subject`, and each mapping that of the variables that name it."""
    pairs = sorted(_mappings(before), key=lambda pair: (len(pair[0].dims), pair[0].name in changes))
    owners = {mapping.name: owner for owner, mapping in pairs}

    def updated(mapping: Variable, owner: Variable) -> Variable:
        regrid = partial(regridded, grid=owner, changes=changes.get(owner.name, ()))
        attributes, given = regrid(mapping.attributes), mapping.attributes.get(_TRANSFORM, "")
        if _TRANSFORM not in attributes or not is_north_up(given) or len(owner.dims) < 2:
            return mapping._replace(attributes=attributes)
        dim = _plane(owner)[0]
        sizes = [
            one.sizes[dim] for one in (owner, *after.variables) if one.name == owner.name and dim in one.sizes
        ]
        has_changed = len(set(sizes)) > 1 or not np.array_equal(given, attributes[_TRANSFORM])
        rows = even_spacing(before.axis_coordinate(owner, dim)) if has_changed and sizes[1:] else None
        if rows and rows.step > 0:
            # GDAL stores rows bottom-up, but its transform counts them from the top.
            moved = regrid({_TRANSFORM: with_rows_reversed(given, sizes[0])})[_TRANSFORM]
            attributes[_TRANSFORM] = moved if is_north_up(moved) else with_rows_reversed(moved, sizes[1])
        return mapping._replace(attributes=attributes)

    coordinates = (updated(one, owners[one.name]) if one.name in owners else one for one in after.coordinates)
    attributes = regridded(after.attributes, subject, changes[subject.name])
    return after._replace(coordinates=tuple(coordinates), attributes=attributes)


def is_map(dataset: Dataset, variable: Variable) -> bool:
    """Whether its last axes are y and then x, by their names or as CF declares them."""

    def is_along(dim: str | None, letter: str) -> bool:
        said = coordinate.attributes if (coordinate := dataset.axis_coordinate(variable, dim)) else {}
        is_named = said.get("standard_name") == f"projection_{letter}_coordinate"
        return is_named or letter in (axis_letter(dim), str(said.get("axis")).lower())

    return len(variable.dims) > 1 and all(map(is_along, variable.dims[-2:], "yx"))


def with_well_known_text(dataset: Dataset, variable: Variable) -> dict[str, Any]:
    """Its attributes, and the coordinate system of its grid mapping."""
    mappings = dataset.named_by(variable, ["grid_mapping"])
    return {**variable.attributes, **(only_keys(mappings[0].attributes, *_TEXT_KEYS) if mappings else {})}


def epsg_code(attributes: Mapping[str, Any], kind: Literal["PROJ", "GEOG"]) -> int | None:
    """Of a projected or of a geographic system, from well-known text or from a GeoTIFF's keys."""
    text = str(next((attributes[key] for key in _TEXT_KEYS if key in attributes), ""))
    if named := re.fullmatch(
        rf'\s*{kind}.*(?:AUTHORITY|ID)\["EPSG",\s*"?(\d{{4,5}})"?\]\s*\]\s*', text, re.S
    ):
        return int(named[1])
    code = geo_keys(attributes).get(CODE_KEYS[kind])
    return None if code == _USER_DEFINED else code


def geo_keys(attributes: Mapping[str, Any]) -> dict[int, int]:
    """Those of a GeoTIFF whose values are plain numbers."""
    entries = np.ravel(attributes.get(GEO_KEYS, ()))[4:].tolist()
    return {
        key: value
        for key, place, value in zip(entries[::4], entries[1::4], entries[3::4], strict=False)
        if not place
    }


def is_georeferenced(attributes: Mapping[str, Any]) -> bool:
    return GEO_KEYS in attributes or "grid_mapping" in attributes


def warn_of_other_projection(*grids: tuple[Dataset, Variable]) -> None:
    """Equal coordinates then need not be equal places."""
    codes = {epsg_code(with_well_known_text(*grid), "PROJ"): grid[1].label for grid in grids[::-1]}
    if len(known := [f"{label} is in EPSG:{code}" for code, label in codes.items() if code]) > 1:
        notices.warn(f"{known[1]}, but {known[0]}. They are laid cell on cell; gdalwarp would reproject one.")


def warn_if_gdal_flips(dataset: Dataset) -> None:
    """Without even coordinates GDAL falls back on the transform, and takes a NetCDF's rows as bottom-up."""
    for owner, mapping in {(one.dims, its.name): (one, its) for one, its in _mappings(dataset)}.values():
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
