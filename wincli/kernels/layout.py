"""NumPy is slow when its innermost loop is short, as over three colour channels. These keep it long."""

from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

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


def planar(values: Array, short: list[int]) -> Array:
    """A copy in which the short axes are the slowest in memory."""
    order = sorted(range(values.ndim), key=lambda axis: (axis not in short, -abs(values.strides[axis])))
    return np.ascontiguousarray(values.transpose(order)).transpose(np.argsort(order))


def strided_costs(values: Array, axis: int) -> tuple[int, int, int]:
    """The bytes at each place on an axis, and what skipping to the next adds to a ufunc and to `compact`.

    Costs are in bytes of contiguous arithmetic, which has vector instructions where strided has none.
    """
    step = abs(values.strides[axis])
    cells = prod(size for size, other in zip(values.shape, values.strides, strict=True) if abs(other) < step)
    place = cells * values.itemsize
    return (
        (place, 20, 8) if cells == 1 else (place, 200, place + (10 * cells if cells <= _SHORT_LOOP else 130))
    )


def compact(values: Array) -> Array:
    """A contiguous copy of a view that skips cells."""
    result = np.empty_like(values)
    step, size = values.strides[-1], values.itemsize
    if step not in (2, 4, 8) or step <= size or step % size or values.shape[-1] < _FEW_CELLS // 8:
        assign(result, values)
        return result
    # A cell and the gap after it are one integer, and a narrowing cast has vector instructions.
    most = values[..., :-1]
    spaced = as_strided(most, (*most.shape, step // size), (*most.strides, size)).view(f"<u{step}")
    result[..., :-1].view(f"<u{size}")[...] = spaced[..., 0]
    result[..., -1] = values[..., -1]
    return result


def _shared_run(first: Array, second: Array) -> int:
    """The cells that are contiguous in both, which NumPy takes in one loop."""
    cells = 1
    for axis in sorted(range(first.ndim), key=lambda axis: abs(first.strides[axis])):
        if all(one.strides[axis] == cells * one.itemsize for one in (first, second)):
            cells *= first.shape[axis]
    return cells


def assign(target: Array, values: Array) -> None:
    short = short_axes(target)
    if not short or _shared_run(target, values) > _SHORT_LOOP:
        target[...] = values
        return
    index: Any
    for index in product(
        *(range(size) if axis in short else [slice(None)] for axis, size in enumerate(target.shape))
    ):
        target[index] = values[index]
