"""Which real cells each window holds, worked out from the geometry alone."""

import numpy as np

from wincli.arrays import Array, on_axis
from wincli.geometry.axis import AxisWindow, Windows
from wincli.geometry.boxes import Box


def real_cells(window: AxisWindow, outputs: range, cells: range) -> tuple[Array, Array]:
    """For each output, its first real cell (counted from the first of `cells`) and how many it has."""
    firsts, counts = np.zeros((2, len(outputs)), np.intp)
    for place, taps in window.phases(outputs, cells):
        fits_int64 = max(abs(taps.first), taps.reach, taps.stride, taps.dilation) < 2**61
        starts = taps.first + np.arange(taps.windows, dtype=np.int64 if fits_int64 else object) * taps.stride
        skipped = np.maximum(-(starts // taps.dilation), 0)
        count = np.maximum(np.minimum(-((starts - len(cells)) // taps.dilation), taps.width) - skipped, 0)
        firsts[place], counts[place] = (starts + skipped * taps.dilation) * (count > 0), count
    return firsts, counts


def cell_counts(windows: Windows, outputs: Box) -> Array:
    """The real cells in each window: a product of 1-D counts, of length 1 along an axis where all agree."""
    total = np.ones((1,) * len(windows), np.int64)
    for axis, (window, part) in enumerate(zip(windows, outputs, strict=True)):
        if window.is_untouched:
            continue
        if window.base_dilation == 1 and part.start in window.interior and part[-1] in window.interior:
            total = total * window.window
        else:
            total = total * on_axis(real_cells(window, part, window.cells)[1], axis, len(windows))
    return total
