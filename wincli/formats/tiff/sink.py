"""Writing TIFF, in the flavour that keeps most: GeoTIFF, OME-TIFF, ImageJ's, or tifffile's own."""

from math import prod
from typing import Any

import numpy as np
import tifffile

from wincli import notices
from wincli.errors import UsageError
from wincli.formats.image_sink import ImageSink, warn_of_lost_meaning
from wincli.formats.tiff import calibration, geo
from wincli.metadata.axis_names import IMAGE_DIM, axis_letter
from wincli.metadata.channels import channel_names
from wincli.metadata.dataset import Spacing, Variable
from wincli.metadata.decoding import RANGE_ATTRIBUTES
from wincli.metadata.keys import is_declared_unsigned
from wincli.sources import Source
from wincli.views.mapped import Mapped
from wincli.wording import listed, xml_text

_IMAGEJ_ORDER = "TZCYXS"
# With room for the tags of each page.
_MOST_CLASSIC, _PAGE_BYTES = 2**32 - 2**25, 512
_STRIP_BYTES = 2**18
_OME_TYPES = ("i1", "i2", "i4", "u1", "u2", "u4", "f4", "f8", "c8", "c16")
_FIJI_TYPES = ("u1", "i2", "u2", "i4", "u4", "f4", "f8")


class TiffSink(ImageSink):
    def stored(self, variable: Variable) -> Source:
        array, dtype = variable.array, variable.array.dtype
        if len(array.shape) < 2 or 0 in array.shape or dtype.kind not in "biufc" or dtype.char in "gG":
            raise UsageError(
                f"TIFF holds numbers on 2 axes or more, and the result is ({listed(array.shape)}) "
                f"{dtype.name}. Write .h5."
            )
        is_unsigned = is_declared_unsigned(variable.attributes, dtype)
        if dtype.kind == "b" or is_unsigned:
            array = Mapped(np.asarray, np.dtype(f"u{dtype.itemsize}"), array)
        if array.dtype.str[1:] not in _FIJI_TYPES:
            notices.note(f"Fiji opens no TIFF of {dtype.name}. For that, add --dtype float32.")
        warn_of_lost_meaning(variable.attributes, RANGE_ATTRIBUTES, "TIFF")
        return array

    def begin(self, variable: Variable, spacings: tuple[Spacing | None, ...]) -> int:
        (shape, itemsize, *_), dtype = variable.array.layout, variable.array.dtype
        axes = _letters(variable)
        by_name = {axis.lower(): spacing for axis, spacing in zip(axes, spacings, strict=True) if spacing}
        samples = shape[-1] if axes[-1] == "S" else 1
        placing = geo.placing_tags(variable.attributes, by_name.get("x"), by_name.get("y"))
        by_name = {name: one.rising(shape[axes.index(name.upper())]) for name, one in by_name.items()}
        grey = "miniswhite" if str(variable.attributes.get("photometric")) == "miniswhite" else "minisblack"
        has_bands = bool(placing) and axes[-1] != "S" and len(shape) > 2 and 1 < shape[-3] < 2**16
        options: dict[str, Any] = {
            "photometric": "rgb" if samples in (3, 4) else grey,
            "planarconfig": "contig" if samples > 1 else "separate" if has_bands else None,
            "extratags": placing
            + geo.meaning_tags(variable.attributes, dtype, shape[-3] if has_bands else samples),
            "metadata": {"axes": axes} if any(variable.dims) else {},
        }
        is_ome = False
        if placing:
            options["rowsperstrip"] = max(1, _STRIP_BYTES // (shape[axes.index("X")] * samples * itemsize))
        elif (is_named := ".ome." in self.shown_path.lower()) or (by_name and not _suits_imagej(axes)):
            is_ome = set(axes) <= set(_IMAGEJ_ORDER) and dtype.str[1:] in _OME_TYPES
            lacking = (
                f"the axes {axes}" if dtype.str[1:] in _OME_TYPES else f"{dtype.name} (try --dtype float32)"
            )
            notices.warn(f"OME-TIFF has no place for {lacking}, so no spacing is kept.", not is_ome)
            options["metadata"] = {"axes": axes} | (calibration.as_ome(by_name) if is_ome or is_named else {})
            if is_ome and samples == 1 and (names := channel_names(variable)):
                options["metadata"]["Channel"] = {"Name": list(map(xml_text, names))}
        elif by_name or (any(variable.dims) and _suits_imagej(axes) and 1 not in shape):
            description = tifffile.imagej_description(
                shape, axes, rgb=samples > 1, **calibration.as_imagej(by_name)
            )
            resolution = calibration.as_resolution(by_name)
            options |= {
                "description": description,
                "metadata": None,
                "resolution": resolution,
                "resolutionunit": 1,
            }
        pages = prod(shape[: axes.index("Y")])
        is_big = variable.array.layout.nbytes + pages * _PAGE_BYTES > _MOST_CLASSIC
        with tifffile.TiffWriter(self.file.name, bigtiff=is_big, ome=is_ome) as file:
            offset, _ = file.write(shape=shape, dtype=dtype, returnoffset=True, **options)
        return int(offset)


def _suits_imagej(axes: str) -> bool:
    return axes == "".join(letter for letter in _IMAGEJ_ORDER if letter in axes)


def _letters(variable: Variable) -> str:
    """tifffile's, for each axis. Those with other names take the free ones, in ImageJ's order."""
    dims, shape = variable.dims, variable.array.shape
    is_colour = len(shape) > 2 and shape[-1] in (3, 4) and not any(dims) and variable.array.dtype == np.uint8
    plane = "YXS" if len(shape) > 2 and shape[-1] > 1 and (dims[-1] == "s" or is_colour) else "YX"
    letters = (axis_letter(dim) if dim != IMAGE_DIM else None for dim in dims[: -len(plane)])
    named = [letter.upper() if letter in ("t", "z", "c") else "" for letter in letters]
    named = [letter * (named.count(letter) == 1) for letter in named]
    free = [letter for letter in "ZTC" if letter not in named][: named.count("")]
    others = ["Q"] * (named.count("") - len(free)) + sorted(free, key=_IMAGEJ_ORDER.index)
    return "".join(letter or others.pop(0) for letter in named) + plane
