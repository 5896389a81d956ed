"""Strings of any length, read as fixed-width text so that they can be spooled and written like any type."""

import numpy as np

from wincli.arrays import Array, Readable
from wincli.geometry.boxes import Box


class FixedWidth(Readable):
    def __init__(self, strings: Readable) -> None:
        self.strings = strings
        self.path = strings.path
        # Python strings take far more than their pointers, so look at few at a time.
        strings.layout = strings.layout._replace(itemsize=256)
        width = max((_as_text(values).itemsize // 4 for _, values in strings.slabs()), default=1)
        self.dtype = np.dtype(f"U{max(width, 1)}")
        self.layout = strings.layout._replace(itemsize=self.dtype.itemsize)

    def read(self, box: Box) -> Array:
        return _as_text(self.strings.read(box)).astype(self.dtype)


def _as_text(values: Array) -> Array:
    words = [
        word.decode(errors="surrogateescape") if isinstance(word, bytes) else word for word in values.flat
    ]
    return np.array(words, str).reshape(values.shape)
