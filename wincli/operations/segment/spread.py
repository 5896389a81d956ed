"""The result of each group, at each of the group's own cells."""

from math import prod

import numpy as np

from wincli.arrays import Array
from wincli.decoding import Decoding
from wincli.geometry.boxes import Box, Layout, box_shape, without
from wincli.geometry.tiling import Demand
from wincli.operations.segment.ids import places_of
from wincli.operations.segment.rows import Rows
from wincli.sources import Source
from wincli.views.cells import Cells
from wincli.views.spooled import Spooled


class Spread(Cells):
    """`axes` are those of `layout` that the ids describe. The results have rows in place of the first."""

    def __init__(
        self, results: Source, decoding: Decoding, rows: Rows, axes: tuple[int, ...], layout: Layout
    ) -> None:
        super().__init__(Spooled(results), layout._replace(itemsize=results.dtype.itemsize, chunks=None))
        self.sources += (rows.ids.array,)
        self.decoding, self.ids, self.axes = decoding, rows.ids, axes
        self.labels = rows.survey.labels if rows.compact else None

    def demand(self) -> Demand:
        rows_share = prod(without(self.shape, self.axes))
        return Demand.copy(self.layout)._replace(
            per_output=3 * self.dtype.itemsize + 64 // max(rows_share, 1)
        )

    def cells(self, box: Box) -> tuple[Array, Array | None]:
        id_box, columns = tuple(box[axis] for axis in self.axes), without(box, self.axes)
        ids, kept = self.ids.read_box(id_box or (range(1),))
        rows = places_of(ids, self.labels) if self.labels is not None and len(ids) else ids.astype(np.intp)
        stretch = max(len(rows), 2**16 // max(prod(box_shape(columns)), 1))
        values, present = self.decoding.decode(
            self.source.taken(min(self.axes, default=0), rows, columns, stretch)
        )
        if kept is not None:
            found, values = values, np.zeros((len(kept), *values.shape[1:]), values.dtype)
            has_result, present = present, np.zeros(values.shape, bool)
            values[kept], present[kept] = found, True if has_result is None else has_result

        def in_place(by_row: Array) -> Array:
            return np.moveaxis(by_row.reshape(box_shape(id_box + columns)), range(len(id_box)), self.axes)

        return in_place(values), None if present is None else in_place(present)
