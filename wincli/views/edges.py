"""An axis given by the n + 1 edges of its cells, as NeXus may give it."""

import numpy as np

from wincli.arrays import FLOAT64, Array
from wincli.geometry.boxes import Box, Layout
from wincli.sources import Source, View


class CellBounds(View):
    """The two bounds of each cell."""

    def __init__(self, edges: Source) -> None:
        super().__init__(edges, Layout((edges.shape[0] - 1, 2), edges.dtype.itemsize))

    def read(self, box: Box) -> Array:
        edges = self.source.read((range(box[0].start, box[0].stop + 1),))
        return np.stack((edges[:-1], edges[1:]), axis=1)[:, box[1].start : box[1].stop]


class Midpoints(View):
    def __init__(self, edges: Source) -> None:
        dtype = edges.dtype.newbyteorder("=") if edges.dtype.kind == "f" else FLOAT64
        super().__init__(CellBounds(edges), Layout((edges.shape[0] - 1,), dtype.itemsize), dtype)

    def read(self, box: Box) -> Array:
        return np.asarray(self.source.read((box[0], range(2))).mean(axis=1, dtype=np.float64), self.dtype)
