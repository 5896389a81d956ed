"""Strings of any length, read as fixed-width text so that they can be spooled and written like any type."""

import numpy as np

from wincli.arrays import Array, Readable
from wincli.geometry.boxes import Box

_AT_A_TIME = 2**12


class FixedWidth(Readable):
    def __init__(self, strings: Readable) -> None:
        self.strings = strings
        self.path, self.files = strings.path, strings.files
        # A length in bytes bounds the length in characters.
        width = max((len(word) for _, words in strings.slabs(_AT_A_TIME) for word in words.flat), default=1)
        self.dtype = np.dtype(f"U{max(width, 1)}")
        self.layout = strings.layout._replace(itemsize=self.dtype.itemsize)

    def read(self, box: Box) -> Array:
        stored = self.strings.read(box)
        words = [
            word.decode(errors="surrogateescape") if isinstance(word, bytes) else word for word in stored.flat
        ]
        return np.array(words, self.dtype).reshape(stored.shape)
