"""NumPy is slow when its innermost loop is short, as over three colour channels. These keep it long."""

from itertools import product
from typing import Any

import numpy as np

from wincli.arrays import Array

_SHORT_LOOP = 8
_FEW_CELLS = 512


def short_axes(values: Array) -> list[int]:
    """The fastest axes in memory, while together they hold only a few cells."""
    axes, cells = [], 1
    for axis in sorted(range(values.ndim), key=lambda axis: abs(values.strides[axis])):
        cells *= values.shape[axis]
        if cells > _SHORT_LOOP:
            break
        if values.shape[axis] > 1:
            axes.append(axis)
    return axes if values.size > _FEW_CELLS else []


def planar(values: Array) -> Array:
    """The same values, copied if need be so that the short axes are the slowest in memory."""
    short = short_axes(values)
    if not short:
        return values
    order = sorted(range(values.ndim), key=lambda axis: (axis not in short, -abs(values.strides[axis])))
    return np.ascontiguousarray(values.transpose(order)).transpose(np.argsort(order))


def assign(target: Array, values: Array) -> None:
    short = short_axes(target)
    if not short or target.strides == values.strides:
        target[...] = values
        return
    index: Any
    for index in product(
        *(range(size) if axis in short else [slice(None)] for axis, size in enumerate(target.shape))
    ):
        target[index] = values[index]
