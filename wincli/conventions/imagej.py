"""ImageJ's TIFF: the spacing, the calibration of the values, and how channels are shown."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from wincli import notices
from wincli.conventions import spacing
from wincli.conventions.stored import Header
from wincli.geometry.boxes import without
from wincli.mappings import only_keys
from wincli.model.axis import Spacing
from wincli.model.channels import Channel
from wincli.model.grid import Grid
from wincli.model.units import LENGTHS, ratio, symbol, unit_name
from wincli.model.variable import Variable
from wincli.records import NamedTuple

KEY = "imagej"
_STRAIGHT_LINE = 0
# What holds for any part of the image, and what holds only for its very cells.
_GENERAL, _POSITIONED = ("Info", "Properties", "mode", "loop", "fps"), ("ROI", "Overlays")
_CURVE = ("cf", "c0", "c1", "c2", "c3", "c4", "vunit")

# By the names of the axes.
Spacings = dict[str, Spacing]


class _Described(NamedTuple):
    """What the model has no word for."""

    entries: Mapping[str, Any]
    # The label of each plane, in the shape of the axes before y and x.
    labels: Any

    @property
    def contents(self) -> list[str]:
        named = [name for name in ("Info", "ROI", "Overlays") if name in self.entries]
        lost = [f"ImageJ's {name}" for name in named] + ["ImageJ's calibration curve"] * (
            "cf" in self.entries
        )
        return lost + ["ImageJ's slice labels"] * (self.labels is not None)


def with_spacings(grid: Grid, spacings: Spacings) -> Grid:
    """Return the grid with the usable ones among the spacings of a TIFF's axes."""
    usable = {
        name: one._replace(step=float(f"{one.step:.9g}"))
        for name, one in spacings.items()
        if 0 < one.step < math.inf
    }
    return grid.replace(axes=tuple(axis.replace(spacing=usable.get(str(axis.name))) for axis in grid.axes))


def decode(
    metadata: Mapping[str, Any], cells_per_unit: Mapping[str, float], tagged: Spacings, grid: Grid, label: str
) -> tuple[Header, dict[str, Any]]:
    """Return the header and the attributes. `tagged` has the spacings that the baseline tags give alone."""
    steps = {name: 1 / count for name, count in cells_per_unit.items()}
    steps["z"] = abs(float(metadata.get("spacing", 1)))  # ImageJ leaves out a spacing of 1
    interval, time_unit = float(metadata.get("finterval", 0)), unit_name(metadata.get("tunit", "sec"))
    spacings = {"t": Spacing(interval, 0 - float(metadata.get("torigin", 0)) * interval, time_unit)}
    for name, step in steps.items():
        unit = unit_name(metadata.get(f"{name}unit", metadata.get("unit")))
        if unit or step != 1:
            spacings[name] = Spacing(step, 0 - float(metadata.get(f"{name}origin", 0)) * step, unit)
    if "unit" not in metadata:  # as Bio-Formats writes it
        spacings |= tagged

    attributes, entries = dict[str, Any](), only_keys(metadata, *_GENERAL, *_POSITIONED)
    if metadata.get("cf") == _STRAIGHT_LINE:
        attributes = {
            "scale_factor": np.float64(metadata.get("c1", 1)),
            "add_offset": np.float64(metadata.get("c0", 0)),
        }
        attributes |= (
            {"units": str(metadata["vunit"])} if metadata.get("vunit", "Gray Value") != "Gray Value" else {}
        )
    elif "cf" in metadata:
        entries |= only_keys(metadata, *_CURVE)
        notices.warn(f"{label} has a curved intensity calibration. Its values are taken as they are stored.")
    planes = [axis.size for axis in grid.axes if axis.name not in ("y", "x", "s")]
    labels = np.array(metadata.get("Labels", ()), object, ndmin=1)
    kept = _Described(entries, labels.reshape(planes) if labels.size == math.prod(planes) else None)
    grid = with_spacings(grid, spacings)
    return Header(
        grid.replace(channels=grid.channels or _channels(metadata, grid.channel_count)), {KEY: kept}
    ), attributes


def shown_with(table: Any) -> Channel:
    """Return a channel that is shown through a lookup table of red, green and blue by intensity."""
    return Channel(colour=bytes(table[:, -1].tolist()).hex().upper(), kept={KEY: table.tolist()})


def _channels(metadata: Mapping[str, Any], count: int) -> tuple[Channel, ...]:
    tables = np.array(metadata.get("LUTs", ()), np.uint8).reshape(-1, 3, 256)
    ranges = np.ravel(metadata.get("Ranges", [metadata[key] for key in ("min", "max") if key in metadata]))
    channels = [Channel()] * count
    if len(ranges) == 2 * count:
        channels = [Channel(limits=(low, high)) for low, high in ranges.reshape(-1, 2).tolist()]
    if len(tables) == count:
        channels = [
            shown_with(table)._replace(limits=channel.limits)
            for channel, table in zip(channels, tables, strict=True)
        ]
    return tuple(channels) if len(tables) == count or len(ranges) == 2 * count else ()


def encode(variable: Variable, spacings: Spacings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return what the description says besides the shape, and what goes into ImageJ's own tag."""
    description = _spacing_entries(spacings)
    kept: _Described = variable.kept.get(KEY, _Described({}, None))
    is_copy = spacing.is_as_opened(variable) and not variable.statistic
    entries = only_keys(
        kept.entries, *_GENERAL, *(_POSITIONED if is_copy else ()), *(() if variable.statistic else _CURVE)
    )
    if variable.packing.is_scaled and variable.array.dtype.kind in "iu":
        decoding = variable.decoding()
        line = {
            "c0": float(decoding.offset or 0),
            "c1": float(1 if decoding.scale is None else decoding.scale),
        }
        entries |= {
            "cf": _STRAIGHT_LINE,
            **line,
            "vunit": _plain(str(variable.attributes.get("units", "Gray Value"))),
        }
    channels = variable.grid.channels
    if channels and all(channel.colour for channel in channels):
        entries = {"mode": "composite"} | entries if len(channels) > 1 else entries
        entries["LUTs"] = [
            np.array(channel.kept.get(KEY, _ramp(str(channel.colour))), np.uint8) for channel in channels
        ]
    if channels and all(channel.limits for channel in channels):
        entries["Ranges"] = [float(end) for channel in channels for end in channel.limits or ()]
        entries |= dict(zip(("min", "max"), entries["Ranges"], strict=False))
    if (labels := _labels(kept, variable.grid)) is not None:
        entries["Labels"] = labels
    in_tag = {key: value for key, value in entries.items() if key[0].isupper()}
    return description | {key: value for key, value in entries.items() if key not in in_tag}, in_tag


def _labels(kept: _Described, grid: Grid) -> list[str] | None:
    """Return the labels of the planes that remain, if each is still one of the file's."""
    in_plane = [number for number, axis in enumerate(grid.axes) if axis.name in ("y", "x", "s")]
    axes, cells = without(grid.axes, in_plane), []
    for number, axis in enumerate(axes):
        lineage = axis.lineage
        if not (lineage and lineage.is_sample and lineage.axis == number and math.isfinite(lineage.step)):
            return None
        cells.append((lineage.first + lineage.step * np.arange(axis.size)).astype(np.intp))
    if kept.labels is None or kept.labels.ndim != len(axes):
        return None
    return list(map(str, np.ravel(kept.labels[np.ix_(*cells)])))


def _ramp(colour: str) -> Any:
    """Return the lookup table that goes from black to a colour."""
    return np.outer(list(bytes.fromhex(colour)), np.arange(256) / 255).round().astype(np.uint8)


def _plain(text: str) -> str:
    return re.sub(r"[^ -<>-~]", "_", text)


def _spacing_entries(spacings: Spacings) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, (step, origin, unit) in ((name, spacings[name]) for name in "xyz" if name in spacings):
        word = {"micrometer": "micron", "angstrom": "\\u00C5", "inch": "inch"}.get(unit or "")
        word = word or (symbol(unit) if unit in LENGTHS else _plain(unit or "pixel"))
        if entries.setdefault("unit", word) != word:
            entries[f"{name}unit"] = word
        entries |= {"spacing": step} if name == "z" else {}
        entries |= {f"{name}origin": -origin / step} if origin else {}
    if "t" in spacings and (seconds := ratio(spacings["t"].unit, "second")):
        entries["finterval"] = spacings["t"].step * seconds
        # ImageJ keeps no start of its own for the frames, and passes over this one.
        entries |= {"torigin": -spacings["t"].origin / spacings["t"].step} if spacings["t"].origin else {}
    return entries
