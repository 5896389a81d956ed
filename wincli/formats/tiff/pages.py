"""Reading boxes of a series of TIFF pages. tifffile decodes each strip or tile."""

import os
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any

import numpy as np
import tifffile

from wincli.arrays import Array, cut, flat_indices
from wincli.errors import WincliError, cut_short
from wincli.geometry.boxes import Box, Layout, Shape, box_shape, ceil_div, parts_by_chunk
from wincli.records import NamedTuple
from wincli.sources import Stored
from wincli.staging.raw import RawArray
from wincli.staging.stamp import Stamp

# For smaller strips and tiles, most of the time goes to Python.
_LARGE_SEGMENT = 2**16


class Page(NamedTuple):
    path: str
    # That of the page whose tags say how this one is stored.
    keyframe: int
    # Of each strip or tile.
    offsets: Array
    sizes: Array
    # Whether they follow each other, and hold the values as they are.
    is_plain: bool

    @classmethod
    def of(cls, page: Any) -> "Page":
        offsets, sizes = (np.array(one, np.int64) for one in (page.dataoffsets, page.databytecounts))
        return cls(page.parent.filehandle.path, page.keyframe.offset, offsets, sizes, page.is_final)


class Pages(Stored):
    """The leading axes count pages, and the others are those of a page.

    tifffile gives every page five: separate samples, depth, length, width and interleaved samples.
    """

    def __init__(self, series: Any, shape: Shape, label: str, nodata: Any) -> None:
        key, self.label, self.nodata = series.keyframe, label, nodata
        self.pages, self.page_shape = list(map(Page.of, series.pages)), key.shaped
        self.dtype = series.dtype.newbyteorder(series.parent.byteorder if key.is_final else "=")
        self.files = tuple(dict.fromkeys(page.path for page in self.pages))
        self.stamps = {path: Stamp(path) for path in self.files}
        for page in self.pages:
            if (end := int((page.offsets + page.sizes).max(initial=0))) > self.stamps[page.path].size:
                raise cut_short(label, self.stamps[page.path].size, end)
        long_axes = [axis for axis, size in enumerate(shape) if size > 1]
        # For each axis of a page, that of the array, unless its length is 1.
        self.axes = [long_axes.pop() if size > 1 else None for size in key.shaped[::-1]][::-1]
        self.leading = long_axes
        strip = (1, key.rowsperstrip or key.imagelength, key.imagewidth)
        segment = (
            1,
            *((key.tiledepth, key.tilelength, key.tilewidth) if key.is_tiled else strip),
            key.shaped[4],
        )
        self.segment = tuple(map(min, segment, key.shaped))
        if 0 in self.segment:
            raise ValueError("its strips or tiles have no size")
        sizes = dict(zip(self.axes, self.segment, strict=True))
        chunks = (
            None
            if all(page.is_plain for page in self.pages)
            else tuple(sizes.get(axis, 1) for axis in range(len(shape)))
        )
        self.layout = Layout(shape, self.dtype.itemsize, chunks or None)
        self.holds_lock = bool(chunks) and self.layout.chunk_bytes < _LARGE_SEGMENT

    def read_cells(self, box: Box) -> Array:
        within = tuple(range(1) if axis is None else box[axis] for axis in self.axes)
        numbers = flat_indices(
            tuple(box[axis] for axis in self.leading), tuple(self.shape[axis] for axis in self.leading)
        )
        values = np.empty((numbers.size, *box_shape(within)), self.dtype)
        with ExitStack() as files:
            opened = lru_cache(1)(partial(self._keyframe, files))
            for number, target in zip(numbers.flat, values, strict=True):
                page = self.pages[number]
                self.stamps[page.path].check()
                if page.is_plain:
                    RawArray(page.path, int(page.offsets[0]), self.page_shape, self.dtype).read_into(
                        within, target
                    )
                else:
                    self._decode(opened(page.path, page.keyframe), page, within, target)
        return values.reshape(box_shape(box))

    @staticmethod
    def _keyframe(files: ExitStack, path: str, offset: int) -> Any:
        files.close()
        # The flags spare it a look through the whole file.
        file = files.enter_context(tifffile.TiffFile(path, is_lsm=False, is_ndpi=False, is_scanimage=False))
        if file.pages.first.offset == offset:
            return file.pages.first
        file.filehandle.seek(offset)
        return tifffile.TiffPage(file, 0)

    def _decode(self, key: Any, page: Page, box: Box, target: Array) -> None:
        counts = tuple(map(ceil_div, self.page_shape, self.segment))
        descriptor = key.parent.filehandle.fileno()
        jpeg = (
            {"jpegtables": key.jpegtables, "jpegheader": key.jpegheader}
            if key.jpegtables or key.jpegheader
            else {}
        )
        for segment, part in parts_by_chunk(box, self.segment):
            number = 0
            for cells, size, count in zip(segment, self.segment, counts, strict=True):
                number = number * count + cells.start // size
            try:
                offset, size = int(page.offsets[number]), int(page.sizes[number])
                # GDAL leaves out a tile that holds no data.
                values = (
                    _decoded(key, os.pread(descriptor, size, offset), number, jpeg)
                    if offset and size
                    else None
                )
                cut(target, part, box)[...] = (
                    self.nodata if values is None else cut(values[None], part, segment)
                )
            except Exception as error:  # each codec has errors of its own, and a damaged tag causes others
                raise WincliError(
                    f"{self.label} has a corrupt or unreadable strip or tile ({error}). "
                    "Restore it from a good copy."
                ) from error


def _decoded(key: Any, stored: bytes, number: int, options: dict[str, Any]) -> Array:
    """Depth by length by width by samples."""
    values: Array = key.decode(stored, number, **options)[0]
    if key.compression != tifffile.COMPRESSION.LERC or values.dtype.kind != "f":
        return values
    # LERC keeps NaN in a mask, which tifffile passes over.
    valid = tifffile.TIFF.DECOMPRESSORS[key.compression](stored, masks=True)[1]
    return values if valid is None else np.where(valid.reshape(*values.shape[:-1], 1), values, np.nan)


def is_paged(series: Any) -> bool:
    """Whether its shape ends with that of a page."""
    own, page = ([size for size in shape if size > 1] for shape in (series.shape, series.keyframe.shaped))
    return own[len(own) - len(page) :] == page
