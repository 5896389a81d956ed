"""Folding windows one axis at a time, at a cost per cell that grows with the log of the window.

Only a window's own cells are ever combined, in a tree whose shape doesn't depend on where the window lies.
"""

from functools import cache
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from wincli.arrays import along
from wincli.geometry.axis import AxisWindow, Taps, Windows
from wincli.geometry.boxes import Box, box_shape, replaced
from wincli.kernels.taps import tap_view
from wincli.reducers.base import Fold, State

# Up to this many taps, a pass per tap is faster than halving a view with a short last axis.
_FEW_TAPS = 16


def fold_windows(fold: Fold, state: State, windows: Windows, outputs: Box, cells: Box) -> State:
    """The state of each window in `outputs`, from the states of `cells`. Other cells count as absent."""
    if not all(cells):
        return fold.identity(box_shape(outputs))
    state = fold.for_windows(state)
    # Axes that shrink go first, so that later passes have less to do.
    order = sorted(range(len(windows)), key=lambda axis: windows[axis].outputs * 3 > windows[axis].size * 2)
    for axis in order:
        if not windows[axis].is_untouched:
            state = _fold_axis(fold, state, axis, windows[axis], outputs[axis], cells[axis])
    return state


def fold_whole_axis(fold: Fold, state: State, axis: int) -> State:
    return _fold_inside(fold, state, axis, Taps(0, 1, state[0].shape[axis], 1, 1))


def _fold_axis(
    fold: Fold, state: State, axis: int, window: AxisWindow, outputs: range, cells: range
) -> State:
    phases = list(window.phases(outputs, cells))
    if len(phases) == 1:
        return _fold_taps(fold, state, axis, phases[0][1])
    result = fold.identity(replaced(state[0].shape, axis, len(outputs)))
    for place, taps in phases:
        if taps.width:
            for target, values in zip(result, _fold_taps(fold, state, axis, taps), strict=True):
                along(target, axis, place)[...] = values
    return result


def _fold_taps(fold: Fold, state: State, axis: int, taps: Taps) -> State:
    size = state[0].shape[axis]
    shape = replaced(state[0].shape, axis, taps.windows)
    padding_allowed = 2 * (size + taps.windows) + 64
    if taps.reach > padding_allowed:
        taps = taps.trimmed(size)
    if not taps.width or taps.first >= size or taps.first + taps.reach <= 0:
        return fold.identity(shape)
    if taps.first >= 0 and taps.first + taps.reach <= size:
        return _fold_inside(fold, state, axis, taps)
    if taps.reach <= padding_allowed:
        return _fold_inside(fold, _padded(fold, state, axis, taps), axis, taps._replace(first=0))
    if (
        taps.dilation == 1
        and taps.first + (taps.windows - 1) * taps.stride <= 0 <= taps.first + taps.width - size
    ):
        return tuple(np.broadcast_to(values, shape) for values in fold_whole_axis(fold, state, axis))
    # Work follows the real cells: windows far out in the padding are split off until they trim to nothing.
    middle = taps.windows // 2
    halves = [
        _fold_taps(fold, state, axis, half)
        for half in (taps.part(0, middle), taps.part(middle, taps.windows))
    ]
    return tuple(np.concatenate(pair, axis) for pair in zip(*halves, strict=True))


def _padded(fold: Fold, state: State, axis: int, taps: Taps) -> State:
    """Exactly the cells that the taps reach, with the identity where there are none."""
    start, stop = max(taps.first, 0), min(taps.first + taps.reach, state[0].shape[axis])
    padded = []
    for field, values in zip(fold.fields, state, strict=True):
        wider = np.empty_like(values, shape=replaced(values.shape, axis, taps.reach))
        along(wider, axis, slice(0, start - taps.first))[...] = field.identity
        along(wider, axis, slice(start - taps.first, stop - taps.first))[...] = along(
            values, axis, slice(start, stop)
        )
        along(wider, axis, slice(stop - taps.first, None))[...] = field.identity
        padded.append(wider)
    return tuple(padded)


def _take(state: State, axis: int, start: int, count: int, step: int = 1) -> State:
    index = (slice(None),) * axis + (slice(start, start + (count - 1) * step + 1, step),)
    return tuple([values[index] for values in state])


def _fold_inside(fold: Fold, state: State, axis: int, taps: Taps) -> State:
    """Windows whose taps all lie in the array."""
    if taps.windows * taps.width > taps.reach * (taps.width - 1).bit_length() + taps.reach // 2:
        moving = _moving(fold, _take(state, axis, taps.first, taps.reach), axis, taps)
        return _take(moving, axis, 0, taps.windows, taps.stride)
    if taps.width <= _FEW_TAPS:
        starts = range(taps.first, taps.first + taps.width * taps.dilation, taps.dilation)
        return _combined(fold, [_take(state, axis, start, taps.windows, taps.stride) for start in starts])
    return _halved(fold, tuple(tap_view(values, axis, taps) for values in state), axis + 1)


def _combined(fold: Fold, states: list[State]) -> State:
    if len(states) == 1:
        return states[0]
    middle = (len(states) + 1) // 2
    return fold.combine(_combined(fold, states[:middle]), _combined(fold, states[middle:]))


def _moving(fold: Fold, state: State, axis: int, taps: Taps) -> State:
    """The window at every position. A contiguous block is taken as one long line, which NumPy is faster on."""
    cells = state[0]
    count = taps.reach - (taps.width - 1) * taps.dilation
    if not axis or 2 * count < taps.reach or not all(values.flags.c_contiguous for values in state):
        return _doubled(fold, state, axis, taps.width, taps.dilation)
    step = prod(cells.shape[axis + 1 :]) * taps.dilation
    lines = _doubled(fold, tuple(values.reshape(-1) for values in state), 0, taps.width, step)
    # This view skips the windows that ran from the end of one row into the next.
    cell_steps = [prod(cells.shape[other + 1 :]) for other in range(cells.ndim)]
    shape = replaced(cells.shape, axis, count)
    return tuple(as_strided(line, shape, [n * line.strides[0] for n in cell_steps]) for line in lines)


def _doubled(fold: Fold, state: State, axis: int, width: int, dilation: int) -> State:
    """The window at every position, built from the windows of half the width."""
    if width == 1:
        return state
    if not fold.idempotent and (factor := _cheapest(width)[1]):
        parts = _doubled(fold, state, axis, width // factor, dilation)
        return _doubled(fold, parts, axis, factor, dilation * (width // factor))
    count = state[0].shape[axis] - (width - 1) * dilation
    if width % 2 == 0 or fold.idempotent:
        head = tail = _doubled(fold, state, axis, (width + 1) // 2, dilation)
        shift = width // 2
    else:
        head, tail, shift = _doubled(fold, state, axis, width - 1, dilation), state, width - 1
    return fold.combine(_take(head, axis, 0, count), _take(tail, axis, shift * dilation, count))


@cache
def _cheapest(width: int) -> tuple[int, int | None]:
    """The passes that `_doubled` takes, and a factor that saves some: 15 taps are 5 windows of 3."""
    if width == 1:
        return 0, None
    if width % 2 == 0:
        return _cheapest(width // 2)[0] + 1, None
    factors = [factor for factor in (3, 5) if width > factor and width % factor == 0]
    ways = [(_cheapest(width // factor)[0] + _cheapest(factor)[0], factor) for factor in factors]
    return min([(_cheapest(width - 1)[0] + 1, None), *ways], key=lambda way: way[0])


def _halved(fold: Fold, state: State, axis: int) -> State:
    """Fold an axis away by laying its second half on its first."""
    left_over = []
    while (width := state[0].shape[axis]) > _FEW_TAPS // 2:
        half = width // 2
        if width % 2:
            left_over.append(tuple(along(values, axis, -1).copy() for values in state))
        state = fold.combine(_take(state, axis, 0, half), _take(state, axis, half, half))
    taps = [tuple(along(values, axis, tap) for values in state) for tap in range(width)]
    return _combined(fold, taps + left_over)
