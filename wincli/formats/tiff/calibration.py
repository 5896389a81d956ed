"""The spacing of a TIFF's axes and what its values mean, as ImageJ, OME-TIFF and the baseline tags say."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from wincli import notices
from wincli.metadata import channels
from wincli.metadata.dataset import Spacing
from wincli.metadata.units import DURATIONS, LENGTHS, ratio, symbol, unit_name

# By the value of the ResolutionUnit tag.
_BASELINE_UNITS = {2: "inch", 3: "centimeter", 4: "millimeter", 5: "micrometer"}
# Programs write these when they know no better.
_MEANINGLESS = (0, 1, 72, 96)
_WHITE_IS_ZERO, _TOP_LEFT = 0, 1
Spacings = dict[str, Spacing]


def read(series: Any, number: int) -> Spacings:
    """By the names of the axes."""
    file, page = series.parent, series.keyframe
    try:
        if series.kind == "ome":
            found = _of_ome(file.ome_metadata, number)
        elif file.is_imagej:
            found = _of_imagej(file.imagej_metadata, _resolution(page))
        else:
            unit = _BASELINE_UNITS.get(page.resolutionunit)
            found = {
                name: Spacing(1 / per, 0, unit)
                for name, per in _resolution(page).items()
                if unit and per not in _MEANINGLESS
            }
    except (ValueError, TypeError, IndexError, ElementTree.ParseError):
        notices.warn(f"The spacing in {file.filename} can't be read, and is left out.")
        return {}
    return {
        name: one._replace(step=float(f"{one.step:.9g}"))
        for name, one in found.items()
        if 0 < one.step < math.inf
    }


def read_attributes(series: Any, number: int) -> dict[str, Any]:
    file, attributes = series.parent, dict[str, Any]()
    if series.keyframe.photometric == _WHITE_IS_ZERO and series.dtype.kind != "b":
        attributes["photometric"] = "miniswhite"
    if file.is_imagej and "cf" in file.imagej_metadata:
        notices.warn(
            f"{file.filename} has an ImageJ intensity calibration, which is neither applied nor kept."
        )
    if series.keyframe.tags.valueof("Orientation", _TOP_LEFT) > _TOP_LEFT:
        notices.warn(f"{file.filename} has an orientation tag, which is neither applied nor kept.")
    if series.kind == "ome":
        with suppress(IndexError, ElementTree.ParseError):
            names = [one.get("Name") for one in _pixels(file.ome_metadata, number).findall("{*}Channel")]
            attributes |= {channels.NAMES: names} if names and all(names) else {}
    return attributes


def _pixels(xml: str, number: int) -> ElementTree.Element:
    return ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[number]


def _resolution(page: Any) -> dict[str, float]:
    fractions = {name: page.tags.valueof(f"{name.upper()}Resolution", (0, 0)) for name in "xy"}
    return {name: value[0] / value[1] for name, value in fractions.items() if value[0] and value[1]}


def _of_imagej(metadata: Mapping[str, Any], resolution: dict[str, float]) -> Spacings:
    steps = {name: 1 / per for name, per in resolution.items()}
    steps["z"] = abs(float(metadata.get("spacing", 1)))  # ImageJ leaves out a spacing of 1
    found = {}
    for name, step in steps.items():
        unit = unit_name(metadata.get(f"{name}unit", metadata.get("unit")))
        if unit or step != 1:
            found[name] = Spacing(step, 0 - float(metadata.get(f"{name}origin", 0)) * step, unit)
    return found | {
        "t": Spacing(float(metadata.get("finterval", 0)), 0, unit_name(metadata.get("tunit", "sec")))
    }


def _of_ome(xml: str, number: int) -> Spacings:
    pixels = _pixels(xml, number).attrib
    keys = {name: (f"PhysicalSize{name.upper()}", "um") for name in "xyz"} | {"t": ("TimeIncrement", "s")}
    return {
        name: Spacing(float(pixels[key]), 0, unit_name(pixels.get(f"{key}Unit", usual)))
        for name, (key, usual) in keys.items()
        if key in pixels
    }


def as_resolution(spacings: Spacings) -> tuple[float, float] | None:
    """Cells per unit."""
    steps = [spacings[name].step if name in spacings else 1 for name in "xy"]
    return (1 / steps[0], 1 / steps[1]) if all(2**-31 < step < 2**31 for step in steps) else None


def as_imagej(spacings: Spacings) -> dict[str, Any]:
    """What its description says besides the shape."""
    metadata: dict[str, Any] = {}
    for name, (step, origin, unit) in ((name, spacings[name]) for name in "xyz" if name in spacings):
        word = {"micrometer": "micron", "angstrom": "\\u00C5", "inch": "inch"}.get(unit or "")
        word = word or (symbol(unit) if unit in LENGTHS else re.sub(r"[^ -<>-~]", "_", unit or "pixel"))
        if metadata.setdefault("unit", word) != word:
            metadata[f"{name}unit"] = word
        metadata |= {"spacing": step} if name == "z" else {}
        metadata |= {f"{name}origin": -origin / step} if origin else {}
    if "t" in spacings and (seconds := ratio(spacings["t"].unit, "second")):
        metadata["finterval"] = spacings["t"].step * seconds
    return metadata


def as_ome(spacings: Spacings) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    for name, (step, _, unit) in spacings.items():
        key = "TimeIncrement" if name == "t" else f"PhysicalSize{name.upper()}"
        if name in "txyz" and unit in (DURATIONS if name == "t" else LENGTHS):
            metadata |= {key: step, f"{key}Unit": symbol(unit)}
    if any(one.origin for one in spacings.values()):
        notices.note("The spacing is kept, but not the origin. A plain .tif or .ome.zarr keeps both.")
    return metadata
