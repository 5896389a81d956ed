"""GeoTIFF's tags and GDAL's: where the cells lie, and what their values mean."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any
from xml.etree import ElementTree

import numpy as np

from wincli import notices
from wincli.arrays import DType
from wincli.metadata.attributes import declared_markers
from wincli.metadata.dataset import Spacing
from wincli.metadata.decoding import as_meant
from wincli.metadata.grid_mappings import CODE_KEYS, GEO_KEYS, epsg_code, geo_keys, is_georeferenced
from wincli.wording import listed, xml_text

_SCALE, _TIEPOINT, _MATRIX, _GDAL_METADATA, _GDAL_NODATA = 33550, 33922, 34264, 42112, 42113
# These name the coordinate system, and are kept as attributes: their codes, and their types.
_KEY_TAGS = {GEO_KEYS: (34735, "H"), "GeoDoubleParams": (34736, "d"), "GeoAsciiParams": (34737, "s")}
_MODEL, _RASTER, _LINEAR_UNIT = 1024, 1025, 3076
_PROJECTED, _GEOGRAPHIC, _IS_AREA, _IS_POINT, _METER, _WGS84 = 1, 2, 1, 2, 9001, 4326
_GDAL_ROLES = {"scale": "scale_factor", "offset": "add_offset", "unittype": "units"}
# As tifffile takes one: code, type, count, value, and whether only the first page has it.
Tag = tuple[int, str, int, Any, bool]


def read(page: Any) -> tuple[dict[str, Any], dict[str, Spacing]]:
    """Attributes, and the spacings of x and y unless the grid is turned."""
    tags, attributes = page.tags, _gdal_attributes(page)
    scale, tiepoint, matrix = (tags.valueof(code) for code in (_SCALE, _TIEPOINT, _MATRIX))
    if matrix is not None:
        (a, b, _, c), (d, e, _, f) = np.reshape(matrix, (4, 4))[:2].tolist()
    elif scale is not None and tiepoint is not None:
        column, row, _, x, y, _ = np.ravel(tiepoint)[:6].tolist()
        a, b, c, d, e, f = scale[0], 0, x - column * scale[0], 0, -scale[1], y + row * scale[1]
    else:
        if tiepoint is not None:
            notices.note("The ground control points of the GeoTIFF are not carried along.")
        return attributes, {}
    for name, (code, kind) in _KEY_TAGS.items():
        if (value := tags.valueof(code)) is not None:
            attributes[name] = (
                value if kind == "s" else np.array(value, "i4" if kind == "H" else "f8", ndmin=1)
            )
    keys = geo_keys(attributes)
    if keys.get(_RASTER) == _IS_POINT:
        c, f = c - (a + b) / 2, f - (d + e) / 2
    if b or d:
        return attributes | {"transform": np.array([a, b, c, d, e, f])}, {}
    linear = "meter" if keys.get(_LINEAR_UNIT) == _METER else None
    across, down = ("degrees_east", "degrees_north") if keys.get(_MODEL) == _GEOGRAPHIC else (linear, linear)
    return attributes, {"x": Spacing(a, c + a / 2, across), "y": Spacing(e, f + e / 2, down)}


def _gdal_attributes(page: Any) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    if nodata := page.tags.valueof(_GDAL_NODATA):
        with suppress(ValueError):
            marker = np.array(
                int(nodata) if re.fullmatch(r"-?\d{1,19}", nodata) else float(nodata.replace(",", "."))
            )[()]
            attributes["_FillValue"] = next(iter(as_meant(marker, page.dtype)), marker)
    with suppress(ElementTree.ParseError, ValueError):
        items = ElementTree.fromstring(page.tags.valueof(_GDAL_METADATA) or "<none/>")
        for role, name in _GDAL_ROLES.items():
            texts = [item.text or "" for item in items if item.get("role") == role]
            values: set[Any] = set(texts if name == "units" else map(np.float64, texts))
            if len(values) > 1 or 0 < len(texts) < page.samplesperpixel:
                notices.warn(f"The bands differ in their {role}, so it is not applied.", name != "units")
            elif values - {int(role == "scale")}:
                attributes[name] = values.pop()
    return attributes


def _directory(attributes: Mapping[str, Any], x: Spacing | None, y: Spacing | None) -> list[int] | None:
    """For latitudes and longitudes, or for metres in a grid mapping that has an EPSG code."""
    units = f"{x and x.unit} {y and y.unit}".lower()
    is_in_feet = re.search("f(oo|ee)t", f"{attributes.get('crs_wkt')} {attributes.get('spatial_ref')}", re.I)
    if re.fullmatch(r"degrees?_?e(ast)? degrees?_?n(orth)?", units):
        code = epsg_code(attributes, "GEOG") or _WGS84
        keys = {_MODEL: _GEOGRAPHIC, _RASTER: _IS_AREA, CODE_KEYS["GEOG"]: code}
    elif (projected := epsg_code(attributes, "PROJ")) and units == "meter meter" and not is_in_feet:
        keys = {_MODEL: _PROJECTED, _RASTER: _IS_AREA, CODE_KEYS["PROJ"]: projected, _LINEAR_UNIT: _METER}
    else:
        return None
    return [1, 1, 0, len(keys), *(number for key, value in keys.items() for number in (key, 0, 1, value))]


def placing_tags(attributes: Mapping[str, Any], x: Spacing | None, y: Spacing | None) -> list[Tag]:
    """None unless the grid is known to lie on the Earth."""
    usual = {GEO_KEYS: directory} if (directory := _directory(attributes, x, y)) else {}
    keys = {name: value for name, value in {**usual, **attributes}.items() if name in _KEY_TAGS}
    if x and y and keys:
        a, b, c, d, e, f = x.step, 0.0, x.origin - x.step / 2, 0.0, y.step, y.origin - y.step / 2
    elif "transform" in attributes and keys:
        a, b, c, d, e, f = np.ravel(attributes["transform"])[:6].tolist()
    else:
        notices.warn(
            "The TIFF is not georeferenced: that takes an even grid of y and then x, in degrees or in metres "
            "with an EPSG code. Write .nc to keep the coordinates.",
            is_georeferenced(attributes) or all(one and "degrees_" in str(one.unit) for one in (x, y)),
        )
        return []
    if geo_keys(keys).get(_RASTER) == _IS_POINT:
        c, f = c + (a + b) / 2, f + (d + e) / 2
    if b or d or a < 0 or e > 0:
        places = {_MATRIX: (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1)}
    else:
        places = {_SCALE: (a, -e, 0), _TIEPOINT: (0, 0, 0, c, f, 0)}  # type: ignore[dict-item]
    tags: list[Tag] = [(code, "d", len(values), values, False) for code, values in places.items()]
    for name, value in keys.items():
        code, kind = _KEY_TAGS[name]
        tags.append(
            (code, kind, 0, value, False)
            if kind == "s"
            else (code, kind, np.size(value), np.ravel(value).tolist(), False)
        )
    return tags


def meaning_tags(attributes: Mapping[str, Any], dtype: DType, bands: int) -> list[Tag]:
    # Any marker makes NaN missing too.
    declared = declared_markers(attributes, dtype)
    markers = [one for one in declared if one == one] or declared
    if markers[1:]:
        notices.warn(
            f"TIFF declares one marker, {markers[0]!s}, so cells equal to {listed(markers[1:])} become data. "
            "Write .h5 to keep their meaning."
        )
    tags: list[Tag] = [(_GDAL_NODATA, "s", 0, repr(marker.item()), False) for marker in markers[:1]]
    items = ElementTree.Element("GDALMetadata")
    for (role, name), band in product(_GDAL_ROLES.items(), range(bands)):
        if name in attributes:
            item = ElementTree.SubElement(items, "Item", name=role.upper(), sample=str(band), role=role)
            item.text = xml_text(str(np.ravel(attributes[name])[0].item()))
    return tags + [(_GDAL_METADATA, "s", 0, ElementTree.tostring(items).decode(), False)] * bool(len(items))
