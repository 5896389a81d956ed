"""One variable of a segment reduction: what is computed of it, and how its results are described."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

import numpy as np

from wincli.arrays import INT64
from wincli.decoding import Decoding
from wincli.errors import UsageError
from wincli.geometry.boxes import inserted, without
from wincli.model.axis import Axis, Role
from wincli.model.changes import Grouped
from wincli.model.coordinate import Coordinate
from wincli.model.grid import Grid
from wincli.model.regridding import Regridder
from wincli.model.values import Values
from wincli.model.variable import Variable
from wincli.operations.extreme_coordinates import located, single_axis
from wincli.operations.reduction import Reduction, method_name
from wincli.operations.segment.batching import Batching, batched
from wincli.operations.segment.combining import SegmentStatistic
from wincli.operations.segment.groups import Grouping
from wincli.operations.segment.rows import Indices
from wincli.operations.segment.several_keys import COMBINATIONS
from wincli.records import NamedTuple
from wincli.reducers.table import row_for
from wincli.sources import MemoryArray, Source
from wincli.specs.reduction import MissingSpec, ReductionSpec, Statistic
from wincli.views.cells import NO_OVERLAY, Decoded, Overlay
from wincli.views.shaped import WithLeadingAxis, transposed


class Segmentation(NamedTuple):
    variable: Variable
    # The axes that those of the ids lie on, in their order. The rows of a result take the place of the first.
    axes: tuple[int, ...]
    groups: Grouping
    missing: MissingSpec
    overlay: Overlay = NO_OVERLAY

    @property
    def axis(self) -> int:
        return min(self.axes, default=0)

    def regrouped(self, values: tuple[Any, ...], grouped: Any) -> tuple[Any, ...]:
        """Turn one value per axis of the data into one per axis of the result."""
        return inserted(without(values, self.axes), [self.axis], grouped)

    @property
    def dim(self) -> str | None:
        """The name of the result's axis of rows."""
        if self.groups.factors:
            return COMBINATIONS
        if self.groups.coordinate:
            return self.groups.coordinate.dims[0]
        own = self.variable.dims[self.axis] if len(self.axes) == 1 else None
        return own or ("segment" if any(self.variable.dims) or self.groups.compact else None)

    def batching(self, family: list[SegmentStatistic], budget: int) -> Batching:
        is_weighted = any(one.reduction.is_weighted for one in family)
        overlay = self.overlay if is_weighted else self.overlay._replace(weights=None)
        data = Decoded(
            self._side_by_side(self.variable.array), self._decoding, overlay.mapped(self._side_by_side)
        )
        axes = range(self.axis, self.axis + max(len(self.axes), 1))
        return batched(data, axes, [one.reduction.reducer for one in family], self.groups.compact, budget)

    def _side_by_side(self, array: Source) -> Source:
        """Return the array with the grouped axes next to each other, in the order of the ids."""
        others = without(range(len(array.shape)), self.axes)
        order = *others[: self.axis], *self.axes, *others[self.axis :]
        return transposed(array, order) if self.axes else WithLeadingAxis(array)

    @property
    def _decoding(self) -> Decoding:
        return self.variable.decoding(self.missing)

    def statistics(self, statistic: Statistic, spec: ReductionSpec) -> Iterator[SegmentStatistic]:
        """Yield what is computed for one reducer: one statistic or, of a centroid or a box, some for each
        axis.
        """
        cells, axis = prod(self.groups.ids.shape), self.axis
        if not (of_indices := row_for(statistic).of_indices):
            reduction = Reduction(spec, statistic, self.variable, cells, overlay=self.overlay)
            # Groups that TensorFlow lacks get what the reducer makes of no cells.
            empty = None if self.groups.ignored else reduction.empty_values[self.groups.unsorted]
            yield SegmentStatistic(reduction, axis, empty)
            return
        if not self.axes:
            raise UsageError(f"{statistic.name} needs ids with at least one axis.")
        has_gaps = self._decoding.has_gaps or bool(self.overlay.present)
        for (name, reducer, first), (place, grouped) in product(of_indices, enumerate(self.axes)):
            indices = Indices(place, first, np.min_scalar_type(self.variable.array.shape[grouped]), reducer)
            pseudo = Values(array=MemoryArray(np.zeros(0, indices.dtype)))
            # An empty box is 0:0, and has no centre.
            own = ReductionSpec.of(reducer, None if reducer == "mean" else INT64)
            own = own._replace(min_count=spec.min_count or 1, fill=spec.fill if reducer == "mean" else 0)
            named = Statistic(f"{name}_{self.variable.dims[grouped] or grouped}", reducer)
            reduction = Reduction(own, named, pseudo, cells, has_holes=has_gaps, yields="number")
            yield SegmentStatistic(reduction, axis, None, indices)

    def rows_axis(self, coordinate: Coordinate | None, size: int) -> Axis:
        """Return the axis that takes the place of the grouped ones.

        Its `coordinate` may be an auxiliary one.
        """
        old = self.variable.grid.axes[self.axis] if self.axes else None
        if self.dim and self.dim in without(self.variable.dims, self.axes) and self.groups.coordinate:
            raise UsageError(
                f"The groups would lie along {self.dim}, which {self.variable.label} has already. Rename it."
            )
        role = Role.TIME if coordinate and coordinate.times else Axis.named(self.dim, size).role
        is_unlimited = bool(old and old.is_unlimited and old.name == self.dim)
        return Axis(self.dim, size, role, coordinate=coordinate, is_unlimited=is_unlimited)

    def grid(self, rows: Axis, regridder: Regridder) -> Grid:
        grid = self.variable.grid
        if not self.axes:
            return grid.replace(axes=(rows, *grid.axes))
        changes = (
            Grouped(rows if axis == self.axis else None) if axis in self.axes else None
            for axis in range(len(grid.axes))
        )
        return grid.changed(tuple(changes), regridder)

    def result(self, reduction: Reduction, spec: ReductionSpec, array: Source, grid: Grid) -> Variable:
        variable, axes, groups, _, _ = self
        chunks = variable.encoding.chunks
        chunks = chunks and self.regrouped(chunks, prod(chunks[axis] for axis in axes))
        names = [
            method_name(variable.grid.axes[axis], is_kept=variable.dims[axis] == self.dim) for axis in axes
        ]
        result = reduction.result(
            variable, array, grid, names, variable.encoding._replace(chunks=chunks, shards=None)
        )
        result = result.replace(id_axis=None if groups.coordinate or groups.factors else self.axis)
        if not reduction.row.gives_coordinate:
            return result
        along = variable.grid.axes[single_axis(reduction.name, axes, "grouped")]
        return located(result, groups.ids.shape, 0, along.positions if along.name else None, spec)
