"""The images in a TIFF file: its series, as tifffile finds them."""

import errno
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from math import prod
from threading import RLock
from typing import Any

import numpy as np
import tifffile

from wincli import notices
from wincli.errors import WincliError, missing_extra
from wincli.formats.container import Companion, Container, Entry
from wincli.formats.tiff import calibration, geo
from wincli.formats.tiff.pages import Pages, is_paged
from wincli.sources import Source
from wincli.staging.raw import RawArray

# tifffile's letters for an axis that it knows nothing of.
_UNNAMED = "QI"
_BUILT_IN_CODECS = (1, 8, 32946, 32773)
# tifffile has one log for all threads.
_listening = RLock()


@contextmanager
def _complaints() -> Iterator[list[logging.LogRecord]]:
    """tifffile logs what is wrong with a file, and goes on with fewer pages or with zeros.

    So its log is heard even where the calling program has turned it off.
    """
    logger, heard = tifffile.logger(), BufferingHandler(sys.maxsize)
    before = logger.level, logger.disabled, logger.propagate, logging.root.manager.disable
    logger.disabled = logger.propagate = False
    logger.setLevel(logging.WARNING)
    logging.disable(logging.NOTSET)
    logger.addHandler(heard)
    try:
        yield heard.buffer
    finally:
        logger.removeHandler(heard)
        level, logger.disabled, logger.propagate, disabled_up_to = before
        logger.setLevel(level)
        logging.disable(disabled_up_to)


class TiffImages(Container):
    _file: Any = None

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        if self._file is not None:
            yield
            return
        try:
            with _listening, _complaints() as complaints, tifffile.TiffFile(self.path) as self._file:
                has_images = bool(self._file.series)
                for record in complaints:
                    text = re.sub(r"^<.*?> ", "", record.getMessage())
                    # GDAL crops or adds pages, and leaves tifffile's description of the shape as it was.
                    if "shaped series" in text and any(map(_may_be_gdals, self._file.pages)):
                        continue
                    if record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
                        raise ValueError(text)
                    notices.warn(f"{self.label}: {text}")
                if not has_images:
                    raise ValueError("it has no image")
                yield
        except Exception as error:  # a damaged tag can trip tifffile in any way
            if isinstance(error, WincliError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            raise WincliError(
                f"{self.label} is a damaged or cut-short TIFF ({error}). Copy it again."
            ) from error
        finally:
            self._file = None

    @cached_property
    def _entries(self) -> list[Entry]:
        with self.kept_open():
            found = self._file.series
            pages = {f"/{number}": one.keyframe for number, one in enumerate(found)}
            full_size = {name: page.is_mask for name, page in pages.items() if not page.is_reduced}
            self.images = [name for name, is_mask in full_size.items() if not is_mask]
            self.masks = [name for name, is_mask in full_size.items() if is_mask]
            return [_describe(one, number, bool(found[1:])) for number, one in enumerate(found)]

    def entries(self, group: str = "/") -> list[Entry]:
        return self._entries

    def main_name(self, group: str) -> str | None:
        """A thumbnail or a mask is no rival."""
        return self.images[0] if self._entries[1:] and len(self.images) == 1 else None

    def find(self, name: str) -> Entry | None:
        return next((one for number, one in enumerate(self._entries) if name.strip("/") == str(number)), None)

    def companions(self, entry: Entry) -> list[Companion]:
        return []

    def array(self, entry: Entry) -> Source:
        assert entry.dtype
        if self._entries and self.masks and entry.name in self.images:
            notices.warn(
                f"{self.label} has a mask of its valid cells, which counts only where it is given, as "
                f"by --weights {self.address(self.masks[0])} for a sum or a mean."
            )
        with self.kept_open():
            series, label = self._file.series[int(entry.base_name or 0)], self.address(entry.name)
            if series.dataoffset is not None and not series.is_multifile:
                dtype = entry.dtype.newbyteorder(self._file.byteorder)
                return RawArray(self.path, series.dataoffset, entry.shape, dtype).as_input(label)
            if any(page is None for page in series.pages) or len(series.pages) * series.keyframe.size != prod(
                entry.shape
            ):
                raise WincliError(
                    f"{label} lacks some of the planes that it declares. "
                    "Put all files of the image beside it."
                )
            if series.keyframe.compression not in _BUILT_IN_CODECS and not find_spec("imagecodecs"):
                raise missing_extra(f"Reading {label}", "tiff")
            if series.is_multifile:
                notices.note("Any file of an OME-TIFF set means the whole image, so one is enough.")
            return Pages(series, entry.shape, label)


def _may_be_gdals(page: Any) -> bool:
    return bool(page.keyframe.is_geotiff or page.keyframe.is_reduced or page.keyframe.is_mask)


def _describe(series: Any, number: int, is_one_of_several: bool) -> Entry:
    name, page = f"/{number}" if is_one_of_several else None, series.keyframe
    if page.dtype is None:
        return Entry(name, series.shape, problem=f"of a {page.bitspersample}-bit type that tifffile lacks")
    shape, axes = series.shape, series.axes
    if series.dataoffset is None and not is_paged(series):
        shape, axes = (len(series.pages), *page.shape), f"Q{page.axes}"
    dims = tuple(None if axis in _UNNAMED or axes.count(axis) > 1 else axis.lower() for axis in axes)
    attributes, by_name = geo.read(page)
    attributes |= calibration.read_attributes(series, number)
    spacings = tuple(map((by_name or calibration.read(series, number)).get, map(str, dims)))
    filters = (
        () if page.compression == 1 else (getattr(page.compression, "name", str(page.compression)).lower(),)
    )
    return Entry(name, shape, np.dtype(series.dtype), dims, attributes, filters=filters, spacings=spacings)
