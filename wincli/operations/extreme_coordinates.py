"""idxmin and idxmax: from the flat index of an extreme to its coordinate on one axis."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import INT64, Array
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape
from wincli.metadata.dataset import Variable
from wincli.metadata.decoding import Decoding
from wincli.metadata.keys import only_keys
from wincli.reducers.numbers import extremes, masked, scalar
from wincli.sources import Source
from wincli.specs.reduction import ReductionSpec
from wincli.views.mapped import Mapped

_MOST_READ = 2**20


class _Lookup(NamedTuple):
    """Of flat indices in which the axis has this stride and size. -1 stands for no cell."""

    stride: int
    size: int
    coordinate: Source | None
    decoding: Decoding | None
    stand_in: Any
    is_declared: bool

    def find(self, flat: Array) -> Array:
        found = flat >= 0
        values = places = flat[found] // self.stride % self.size
        result = np.full(flat.shape, self.stand_in)
        if self.coordinate and places.size:
            values = self.coordinate.taken(0, places, (), _MOST_READ)
            if self.decoding:
                values, present = self.decoding.decode(values)
                values = values if present is None else masked(values, present, self.stand_in)
        result[found] = values
        if self.is_declared:
            notices.warn(
                f"Real results that equal the missing-value marker {self.stand_in!s}: {{count}}. "
                "Give --marker a value that the coordinate lacks.",
                int(np.count_nonzero(values == self.stand_in)),
            )
        return result


def located(
    indices: Variable, shape: Shape, axis: int, coordinate: Variable | None, spec: ReductionSpec
) -> Variable:
    """`indices` are flat in an array of this shape. Without a coordinate, they become indices on the axis."""
    decoding, attributes, dtype = None, dict(indices.attributes), INT64
    if coordinate:
        with notices.muted():
            decoding = coordinate.decoding() if coordinate.holds_numbers else None
        dtype = decoding.dtype if decoding else coordinate.array.dtype
        attributes |= only_keys(coordinate.attributes, "units", "calendar")
    stand_in: Any = (
        np.zeros((), dtype)
        if dtype.kind not in "fcmM"
        else np.array("nan" if dtype.kind in "fc" else "NaT").astype(dtype)
    )
    # In a list, --marker is for the values.
    given, flag = (spec.fill, "--fill") if spec.statistics[1:] else spec.stand_in
    if given is not None and dtype.kind in "iuf":
        stand_in = scalar(given, dtype, flag)
    elif dtype.kind in "iu":
        stand_in = dtype.type(extremes(dtype)[dtype.kind == "u"] if coordinate else -1)
    if spec.fill is None and dtype.kind in "iuf" and (coordinate or given is not None):
        attributes["_FillValue"] = dtype.type(stand_in)
    lookup = _Lookup(
        prod(shape[axis + 1 :]),
        shape[axis],
        coordinate and coordinate.array,
        decoding,
        np.array(stand_in, dtype),
        given is not None and "_FillValue" in attributes and spec.fill is None,
    )
    return indices._replace(array=Mapped(lookup.find, dtype, indices.array), attributes=attributes)


def single_axis(name: str, axes: Sequence[int], what: str) -> int:
    if len(axes) != 1:
        raise UsageError(
            f"{name} gives a place on one axis, but {len(axes)} are {what}. "
            f"Use {name.replace('idx', 'arg')} for a flat index."
        )
    return axes[0]
