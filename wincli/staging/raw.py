"""Uncompressed values at an offset in a file: a .npy, a stored .npz member, contiguous HDF5, or a spool."""

import ctypes
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, product
from math import prod
from operator import mul
from typing import BinaryIO

import numpy as np

from wincli.arrays import Array, DType, cut
from wincli.errors import WincliError, cut_short
from wincli.geometry.boxes import Box, Layout, Shape, box_shape, ceil_div, replaced, split, whole
from wincli.sources import Spool, Writer
from wincli.staging.stamp import Stamp

# Mapped pages count as resident, so a box with gaps is mapped this much at a time, and copied.
_MOST_MAPPED = 2**23
# Runs this far apart are faster to read one by one.
_FAR_APART = 2**15
_HUGE_PAGE = 2**21


class RawArray(Spool):
    def __init__(
        self,
        path: str,
        offset: int,
        shape: Shape,
        dtype: DType,
        fortran: bool = False,
        row_bytes: int | None = None,
    ) -> None:
        """`row_bytes` is the distance from one row to the next, if other data lies between them."""
        self.path = os.path.abspath(path)
        self.files = (self.path,)
        # A spool has none: it is ours, and is written after this.
        self.stamp: Stamp | None = None
        self.offset = offset
        self.dtype = dtype
        self.layout = Layout(shape, dtype.itemsize, fortran=fortran and sum(size > 1 for size in shape) > 1)
        # From here on, boxes and strides are in storage order, the slowest axis first.
        self.stored_shape = shape[::-1] if self.layout.fortran else shape
        self.strides = tuple(accumulate(self.stored_shape[::-1], mul, initial=dtype.itemsize))[-2::-1]
        self.has_gaps = row_bytes is not None and row_bytes != self.strides[0]
        if row_bytes is not None:
            self.strides = replaced(self.strides, 0, row_bytes)

    @property
    def end(self) -> int:
        """The position in the file just past the last value."""
        return self.offset + (self._span(whole(self.stored_shape)) if self.layout.nbytes else 0)

    def as_input(self, label: str, end: int | None = None) -> "RawArray":
        """In a file of the user's, which must hold all the values before `end` or its own."""
        found = (os.path.getsize(self.path) if end is None else end) - self.offset
        if self.layout.nbytes and found < self.layout.nbytes:
            raise cut_short(label, max(found, 0), self.layout.nbytes)
        self.stamp, self.is_temporary = Stamp(self.path), False
        return self

    def writer(self) -> Writer:
        """For a file that ends with the values."""
        with open(self.path, "ab") as file:
            file.truncate(self.offset + self.layout.nbytes)
        self.reserve()
        return Writer(self.write)

    def reserve(self) -> None:
        """Writes are faster into blocks that are set aside."""
        if sys.platform == "linux":
            # This fails harmlessly where a file system can't; os.posix_fallocate would write every block.
            with open(self.path, "ab") as file:
                place = ctypes.c_int64(self.offset), ctypes.c_int64(self.layout.nbytes)
                ctypes.CDLL(None).fallocate(file.fileno(), 0, *place)

    def read(self, box: Box) -> Array:
        if not all(box) or not self.dtype.itemsize:
            return np.zeros(box_shape(box), self.dtype)
        stored = box[::-1] if self.layout.fortran else box
        if 4 * self._span(stored) > 5 * prod(box_shape(box)) * self.dtype.itemsize:
            values = np.empty(box_shape(box), self.dtype, self.layout.order)
            self.read_into(box, values)
            return values
        with self._opened() as file:
            values = self._mapped(file.fileno(), stored)
        return values.T if self.layout.fortran else values

    def read_into(self, box: Box, values: Array) -> None:
        """`values` is contiguous, in this array's order."""
        box, values = (box[::-1], values.T) if self.layout.fortran else (box, values)
        with self._opened() as file:
            self._gather(file.fileno(), box, values)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        with open(self.path, "rb", buffering=0) as file:
            if self.stamp:
                self.stamp.check(file.fileno())
            yield file

    def write(self, box: Box, values: Array) -> None:
        """Positioned writes, not a mapping: a full disk is then an error instead of SIGBUS."""
        if not values.nbytes:
            return
        box, values = (box[::-1], values.T) if self.layout.fortran else (box, values)
        descriptor = os.open(self.path, os.O_WRONLY)
        try:
            for position, run in self._runs(box, np.ascontiguousarray(values, self.dtype)):
                while run:
                    written = os.pwrite(descriptor, run, position)
                    position, run = position + written, run[written:]
        finally:
            os.close(descriptor)

    def _start(self, box: Box) -> int:
        return self.offset + sum(
            cells.start * stride for cells, stride in zip(box, self.strides, strict=True)
        )

    def _span(self, box: Box) -> int:
        return self.dtype.itemsize + sum(
            (len(c) - 1) * stride for c, stride in zip(box, self.strides, strict=True)
        )

    def _last_partial_axis(self, box: Box) -> int:
        partial = (axis for axis, cells in enumerate(box) if len(cells) < self.stored_shape[axis])
        return max(int(self.has_gaps), max(partial, default=0))

    def _runs(self, box: Box, values: Array) -> Iterator[tuple[int, memoryview]]:
        """The contiguous stretches of a box: where each lies in the file, and its bytes in `values`."""
        outer = box[: self._last_partial_axis(box)]
        buffer = values.reshape(-1).view(np.uint8).data
        length, start = len(buffer) // prod(box_shape(outer)), self._start(box)
        steps = (
            range(0, len(cells) * stride, stride) for cells, stride in zip(outer, self.strides, strict=False)
        )
        for number, offsets in enumerate(product(*steps)):
            yield start + sum(offsets), buffer[number * length : (number + 1) * length]

    def _mapped(self, descriptor: int, box: Box) -> Array:
        """A view that unmaps itself when it is dropped."""
        start, span = self._start(box), self._span(box)
        is_large = sys.platform == "linux" and span >= 2 * _HUGE_PAGE
        # A huge page is mapped in one step, but only if all of it is asked for.
        page = _HUGE_PAGE if is_large else mmap.ALLOCATIONGRANULARITY
        # The spool of a stream ends where the stream has got to.
        lead, end = start % page, min(ceil_div(start + span, page) * page, os.fstat(descriptor).st_size)
        if end < start + span:
            raise self._cut_short()
        pages = mmap.mmap(descriptor, end - start + lead, access=mmap.ACCESS_READ, offset=start - lead)
        if is_large:
            with suppress(OSError):
                pages.madvise(mmap.MADV_HUGEPAGE)  # what isn't cached yet then comes in large reads
        return np.ndarray(box_shape(box), self.dtype, pages, lead, self.strides)

    def _cut_short(self) -> WincliError:
        return WincliError(f"{self.path} was cut short while it was being read. Run again.")

    def _gather(self, descriptor: int, box: Box, values: Array) -> None:
        is_one_run = values.flags.c_contiguous and self._span(box) == values.nbytes
        if is_one_run or self.strides[self._last_partial_axis(box) - 1] >= _FAR_APART:
            for position, run in self._runs(box, values):
                while run:
                    if not (read := os.preadv(descriptor, [run], position)):
                        raise self._cut_short()
                    position, run = position + read, run[read:]
        elif self._span(box) <= _MOST_MAPPED:
            values[...] = self._mapped(descriptor, box)
        else:
            axis = next(axis for axis, cells in enumerate(box) if len(cells) > 1)
            for cells in split(box[axis], max(1, _MOST_MAPPED // self.strides[axis])):
                part = replaced(box, axis, cells)
                self._gather(descriptor, part, cut(values, part, box))
