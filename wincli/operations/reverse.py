"""reverse: stored values move untouched."""

from operator import itemgetter
from typing import Any

import numpy as np

from wincli import parsing
from wincli.arrays import Array, Readable
from wincli.errors import UsageError
from wincli.geometry.axis import AxisWindow
from wincli.geometry.boxes import Box, Shape
from wincli.geometry.tiling import Demand
from wincli.kernels.compiled import copy
from wincli.metadata.variable import Metadata, Variable
from wincli.operations.coordinates import follow
from wincli.operations.plan import Computed, Plan, Sweep, without


class _Reversed(Computed):
    def __init__(self, source: Readable, axes: tuple[int, ...], corner: Shape) -> None:
        self.source = source
        self.axes = axes
        self.suits_threads = source.suits_threads
        # A reversed tile starts as far from a chunk's edge as the end of the axis lies.
        windows = tuple(
            AxisWindow(size, count, low=size if axis in axes else 0)
            for axis, (size, count) in enumerate(zip(source.shape, corner, strict=True))
        )
        self._set_layout(
            source.dtype, Demand(source.layout, windows, source.dtype.itemsize, source.dtype.itemsize)
        )
        if corner and source.layout.slowest_axis not in axes:
            self.sweep = Sweep(source, itemgetter(source.layout.slowest_axis))

    def read(self, box: Box) -> Array:
        mirrored = tuple(
            range(size - cells.stop, size - cells.start) if axis in self.axes else cells
            for axis, (cells, size) in enumerate(zip(box, self.source.shape, strict=True))
        )
        values = self.source.read(mirrored)
        if not self.axes:
            return values
        result = np.empty_like(values)
        copy(result, np.flip(values, self.axes))
        return result


def copy_of(source: Variable) -> "ReverseOperation":
    return ReverseOperation(source, axes=(), dims=None)


class ReverseOperation:
    decodes = False

    def __init__(self, source: Variable, axes: object, dims: object) -> None:
        self.source = source
        self.shape = source.array.shape
        self.dtype = source.array.dtype
        if (axes is None) == (dims is None):
            raise UsageError("Say what to reverse with exactly one of --axes 0,-1 and --dims true,false.")
        if dims is None:
            self.axes = parsing.axes(axes, len(self.shape), source.meta.dims)
            return
        chosen = parsing.booleans(dims, "--dims")
        if chosen and len(chosen) != len(self.shape):
            raise UsageError(
                f"--dims has {len(chosen)} entries, but the array has rank {len(self.shape)}. "
                "Give true or false for every axis, or list the axes with --axes."
            )
        self.axes = tuple(axis for axis, flipped in enumerate(chosen) if flipped)

    def result(self, plan: Plan, corner: Shape) -> Computed:
        direct = _Reversed(self.source.array, self.axes, corner)
        return _Reversed(plan.suited(self.source.array, direct.demand, direct.layout), self.axes, corner)

    def metadata(self, plan: Plan) -> Metadata:
        meta = self.source.meta
        flipped = {meta.dims[axis] for axis in self.axes if meta.dims}
        bounds = {coordinate.meta.attributes.get("bounds") for coordinate in meta.coordinates}

        def reversed_too(coordinate: Variable) -> Variable | None:
            if (flipped & set(coordinate.meta.dims)) & set(without(meta.dims, self.axes)):
                return None  # it also labels an axis of the same name that stays as it is
            axes = tuple(axis for axis, dim in enumerate(coordinate.meta.dims) if dim in flipped)
            if coordinate.meta.name in bounds and len(coordinate.array.shape) == 2:
                axes = (0, 1)  # CF orders a cell's two bounds in the direction of the coordinate
            values = _Reversed(coordinate.array, axes, coordinate.array.shape)
            return Variable(plan.store(f"coordinate {coordinate.meta.name}", values), coordinate.meta)

        return follow(plan, meta, flipped, reversed_too)

    def facts(self) -> dict[str, Any]:
        return {"axes": sorted(self.axes)}
