"""How many passes a fold over windows takes: one if its tiles can hold their halos, else one per axis."""

from wincli.geometry.axis import AxisWindow, Windows
from wincli.geometry.boxes import ceil_div, replaced
from wincli.geometry.tiling import Demand, tile_limit
from wincli.operations.plan import Plan
from wincli.operations.window_ends import Ending, Feed, KeepStates, Partials
from wincli.operations.window_passes import FoldPass, LongFoldPass
from wincli.reducers.base import Fold

# Tiles that cost this many times a plain copy spend too much on their halos.
_WASTEFUL = 3
# A window of this many blocks is faster from the blocks' totals, unless windows overlap much.
_MANY_BLOCKS = 16


def plan_fold(plan: Plan, feed: Feed, windows: Windows, ending: Ending, fold: Fold) -> FoldPass:
    """The last pass, after adding any earlier ones to the plan."""
    direct = FoldPass(feed, windows, ending, fold)
    touched = [axis for axis, window in enumerate(windows) if not window.is_untouched]
    if not touched or 0 in direct.shape or 0 in feed.array.shape:
        return direct
    copy = Demand.copy(feed.array.layout)
    # A block is as long as a tile that suits the source, yet long enough for totals to be much smaller.
    natural = plan.tiling(copy, feed.array.layout._replace(chunks=None)).grid.tile
    affordable = max(2, tile_limit(plan.budget) // (64 * fold.record.itemsize))
    blocks = [min(max(length, _MANY_BLOCKS), affordable) for length in natural]
    long = [
        axis
        for axis in touched
        if windows[axis].span(1) > _MANY_BLOCKS * blocks[axis]
        and windows[axis].window_dilation == 1
        and windows[axis].outputs * windows[axis].span(1) < 4 * windows[axis].size
    ]
    cost = plan.cost(direct.demand, direct.layout)
    halos_are_small = all(windows[axis].span(1) <= 2 * blocks[axis] for axis in touched)
    if not long and cost < float("inf") and (halos_are_small or cost <= _WASTEFUL * _ideal(plan, direct)):
        return direct

    axis = min(
        long or touched, key=lambda axis: (windows[axis].outputs / windows[axis].size, -windows[axis].extent)
    )
    # The cells that later passes will read; the other axes pass through unchanged.
    passing = tuple(window._replace(outputs=window.hull(range(window.outputs)).stop) for window in windows)
    passing = tuple(AxisWindow(window.size, window.outputs) for window in passing)
    keep = KeepStates(fold.record)
    if len(touched) > 1:
        first = plan_fold(plan, feed, replaced(passing, axis, windows[axis]), keep, fold)
        rest = replaced(windows, axis, AxisWindow.untouched(windows[axis].outputs))
        return plan_fold(plan, Partials(plan.store(f"axis {axis}", first)), rest, ending, fold)

    block, cells, totals = blocks[axis], passing[axis].outputs, None
    if windows[axis].window_dilation == 1 and windows[axis].span(1) > 2 * block:
        blockwise = replaced(passing, axis, AxisWindow(cells, ceil_div(cells, block), block, block))
        totals = plan.store("block totals", FoldPass(feed, blockwise, keep, fold))
    return LongFoldPass(feed, windows, ending, fold, axis, block, totals)


def _ideal(plan: Plan, direct: FoldPass) -> float:
    """The cost of only copying the input and the result."""
    layouts = direct.feed.array.layout, direct.layout
    return sum(plan.cost(Demand.copy(layout), layout._replace(chunks=None)) for layout in layouts)
