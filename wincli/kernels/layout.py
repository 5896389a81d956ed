"""NumPy is slow when its innermost loop is short, as over three colour channels. These keep it long."""

from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from wincli.arrays import Array

_SHORT_LOOP = 8
_FEW_CELLS = 512
# As `StridedCosts` counts: a ufunc on one cell, a copy of one, and starting an inner loop.
_LONE_CELL, _LONE_COPY, _LOOP_START = 20, 8, 200


def _fastest_first(values: Array) -> list[int]:
    return sorted(range(values.ndim), key=lambda axis: abs(values.strides[axis]))


def short_axes(values: Array) -> list[int]:
    """The fastest axes in memory, while together they hold only a few cells."""
    axes, cells = [], 1
    for axis in _fastest_first(values):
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


class StridedCosts(NamedTuple):
    """For one place on an axis, in bytes of contiguous arithmetic, which alone has vector instructions."""

    size: int
    # What skipping to the next place adds to a ufunc, and what `compact` takes to pick one out.
    skipping: int
    picking: int


def strided_costs(values: Array, axis: int) -> StridedCosts:
    step = abs(values.strides[axis])
    cells = prod(size for size, other in zip(values.shape, values.strides, strict=True) if abs(other) < step)
    size = cells * values.itemsize
    if cells == 1:
        return StridedCosts(size, skipping=_LONE_CELL, picking=_LONE_COPY)
    copying = cells * _LONE_COPY if cells <= _SHORT_LOOP else _LOOP_START * 2 // 3
    return StridedCosts(size, skipping=_LOOP_START, picking=size + copying)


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
    for axis in _fastest_first(first):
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
