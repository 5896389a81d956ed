"""Folding windows one axis at a time, at a cost per cell that grows with the log of the window.

Only a window's own cells are ever combined, in a tree whose shape doesn't depend on where the window lies.
"""

from functools import cache
from math import prod

import numpy as np

from wincli.arrays import Array, along
from wincli.geometry.axis import AxisWindow, Taps, Windows
from wincli.geometry.boxes import Box, box_shape, replaced
from wincli.kernels.layout import compact, strided_costs
from wincli.kernels.taps import tap_view
from wincli.reducers.base import Fold, State

# Up to this many taps, a pass per tap is faster than halving a view with a short last axis.
_FEW_TAPS = 16

# States whose combination is the result. The last step is left to the caller, who knows where it should go.
Terms = list[State]


def fold_windows(
    fold: Fold, state: State, windows: Windows, outputs: Box, cells: Box, out: Array | None = None
) -> State:
    """The state of each window in `outputs`, from the states of `cells`. Other cells count as absent.

    `out` is where the result is headed. If the last step can write there, a copy is saved.
    """
    if not all(cells):
        return fold.identity(box_shape(outputs))
    terms = [fold.for_windows(state)]
    for axis in axis_order(windows):
        state, terms = _combined(fold, terms), []  # the earlier terms are freed before the next pass
        terms = _fold_axis(fold, state, axis, windows[axis], outputs[axis], cells[axis])
    return _combined(fold, terms, out)


def axis_order(windows: Windows) -> list[int]:
    """Axes that shrink go first, so that later passes have less to do."""
    touched = [axis for axis, window in enumerate(windows) if not window.is_untouched]
    return sorted(touched, key=lambda axis: windows[axis].outputs * 3 > windows[axis].size * 2)


def fold_whole_axis(fold: Fold, state: State, axis: int) -> State:
    return _combined(fold, _fold_inside(fold, state, axis, Taps(0, 1, state[0].shape[axis], 1, 1)))


def _combined(fold: Fold, terms: Terms, out: Array | None = None) -> State:
    if len(terms) == 1:
        return terms[0]
    middle = (len(terms) + 1) // 2
    first, second = _combined(fold, terms[:middle]), _combined(fold, terms[middle:])
    ufunc = fold.fields[0].ufunc
    if out is not None and ufunc and len(first) == 1 and out.dtype == first[0].dtype:
        return (ufunc(first[0], second[0], out=out),)
    return fold.combine(first, second)


def _fold_axis(
    fold: Fold, state: State, axis: int, window: AxisWindow, outputs: range, cells: range
) -> Terms:
    phases = list(window.phases(outputs, cells))
    if len(phases) == 1:
        return _fold_taps(fold, state, axis, phases[0][1])
    result = fold.identity(replaced(state[0].shape, axis, len(outputs)))
    for place, taps in phases:
        for target, values in zip(result, _combined(fold, _fold_taps(fold, state, axis, taps)), strict=True):
            along(target, axis, place)[...] = values
    return [result]


def _fold_taps(fold: Fold, state: State, axis: int, taps: Taps) -> Terms:
    size = state[0].shape[axis]
    if taps.width and taps.first >= 0 and taps.first + taps.reach <= size:
        return _fold_inside(fold, state, axis, taps)
    shape = replaced(state[0].shape, axis, taps.windows)
    padding_allowed = 2 * (size + taps.windows) + 64
    if taps.reach > padding_allowed:
        taps = taps.trimmed(size)
    if not taps.width or taps.first >= size or taps.first + taps.reach <= 0:
        return [fold.identity(shape)]
    if taps.reach <= padding_allowed:
        return _fold_inside(fold, _padded(fold, state, axis, taps), axis, taps._replace(first=0))
    last_start = taps.first + (taps.windows - 1) * taps.stride
    if taps.dilation == 1 and last_start <= 0 and taps.first + taps.width >= size:
        return [tuple(np.broadcast_to(values, shape) for values in fold_whole_axis(fold, state, axis))]
    # Work follows the real cells: windows far out in the padding are split off until they trim to nothing.
    middle = taps.windows // 2
    parts = taps.part(0, middle), taps.part(middle, taps.windows)
    halves = [_combined(fold, _fold_taps(fold, state, axis, part)) for part in parts]
    return [tuple(np.concatenate(pair, axis) for pair in zip(*halves, strict=True))]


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


def _fold_inside(fold: Fold, state: State, axis: int, taps: Taps) -> Terms:
    """Windows whose taps all lie in the array."""
    if _prefers_every_position(fold, state[0], axis, taps):
        moving = _moving(fold, _take(state, axis, taps.first, taps.reach), axis, taps)
        if taps.stride == 1:
            return moving
        return [tuple(map(compact, _take(_combined(fold, moving), axis, 0, taps.windows, taps.stride)))]
    if taps.width <= _FEW_TAPS:
        starts = range(taps.first, taps.first + taps.width * taps.dilation, taps.dilation)
        return [_take(state, axis, start, taps.windows, taps.stride) for start in starts]
    return _halved(fold, tuple(tap_view(values, axis, taps) for values in state), axis + 1)


def _prefers_every_position(fold: Fold, cells: Array, axis: int, taps: Taps) -> bool:
    """Whether to compute even the windows that the stride skips, rather than visit each tap of the rest."""
    passes = (taps.width - 1).bit_length()
    if taps.stride == 1 or not fold.is_plain:
        return passes > 0 and taps.windows * taps.width > taps.reach * passes + taps.reach // 2
    place, skipping, picking = strided_costs(cells, axis)
    by_taps = (taps.width - 1) * place + (min(taps.width, _FEW_TAPS) + 1) // 2 * skipping
    return passes > 0 and taps.windows * (by_taps - picking) > taps.reach * passes * place


def _moving(fold: Fold, state: State, axis: int, taps: Taps) -> Terms:
    """The window at every position. A contiguous block is taken as one long line, for speed."""
    cells = state[0]
    count = taps.reach - (taps.width - 1) * taps.dilation
    if not axis or 2 * count < taps.reach or not all(values.flags.c_contiguous for values in state):
        return _doubled(fold, state, axis, taps.width, taps.dilation)
    steps = [prod(cells.shape[other + 1 :]) for other in range(cells.ndim)]
    lines = tuple(values.reshape(-1) for values in state)
    # These views skip the windows that ran from the end of one row into the next.
    shape = replaced(cells.shape, axis, count)
    return [
        tuple(
            np.ndarray(shape, line.dtype, line, 0, [step * line.itemsize for step in steps]) for line in term
        )
        for term in _doubled(fold, lines, 0, taps.width, steps[axis] * taps.dilation)
    ]


def _doubled(fold: Fold, state: State, axis: int, width: int, dilation: int) -> Terms:
    """The window at every position, built from the windows of half the width."""

    def narrower(taps: int) -> State:
        return state if taps == 1 else _combined(fold, _doubled(fold, state, axis, taps, dilation))

    if not fold.idempotent and (factor := _cheapest(width)[1]):
        return _doubled(fold, narrower(width // factor), axis, factor, dilation * (width // factor))
    if width % 2 == 0 or fold.idempotent:
        head = tail = narrower((width + 1) // 2)
        shift = width // 2
    else:
        head, tail, shift = narrower(width - 1), state, width - 1
    count = state[0].shape[axis] - (width - 1) * dilation
    return [_take(head, axis, 0, count), _take(tail, axis, shift * dilation, count)]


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


def _halved(fold: Fold, state: State, axis: int) -> Terms:
    """Fold an axis away by laying its second half on its first."""
    left_over = []
    while (width := state[0].shape[axis]) > _FEW_TAPS // 2:
        half = width // 2
        if width % 2:
            left_over.append(tuple(along(values, axis, -1).copy() for values in state))
        state = fold.combine(_take(state, axis, 0, half), _take(state, axis, half, half))
    taps = [tuple(along(values, axis, tap) for values in state) for tap in range(width)]
    return taps + left_over
