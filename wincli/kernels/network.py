"""Sorting networks for a group of neighbouring windows, which share the sorting of their common cells.

Rows of cells are sorted once and merged by Batcher's odd-even merge. Cells that can't have a wanted rank are
dropped on the way, and so are the comparisons that nothing reads. native/network.hpp runs the result.
"""

from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from wincli.geometry.boxes import Shape, replaced
from wincli.kernels.interface import Network


class _Sorted(NamedTuple):
    """Some of a window's cells in order, less those that are too low or too high to matter."""

    wires: tuple[int, ...] = ()
    cells: int = 0
    too_low: int = 0


class _Builder:
    """A wire is a tap, or one of the two results of a comparison."""

    def __init__(self, taps: int, cells: int, ranks: range) -> None:
        self.taps, self.cells, self.ranks = taps, cells, ranks
        # From two wires to the lower of them; the higher is the next.
        self.comparisons: dict[tuple[int, int], int] = {}

    def _compare(self, a: int, b: int) -> tuple[int, int]:
        low = self.comparisons.setdefault((a, b), self.taps + 2 * len(self.comparisons))
        return low, low + 1

    def _merge_wires(self, a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
        if not a or not b:
            return a or b
        if len(a) == len(b) == 1:
            return self._compare(a[0], b[0])
        evens, odds = self._merge_wires(a[::2], b[::2]), self._merge_wires(a[1::2], b[1::2])
        middle = (wire for pair in zip(odds, evens[1:], strict=False) for wire in self._compare(*pair))
        return evens[0], *middle, *evens[len(odds) + 1 :], *odds[len(evens) - 1 :]

    def merge(self, a: _Sorted, b: _Sorted) -> _Sorted:
        cells, too_low = a.cells + b.cells, a.too_low + b.too_low
        start = max(0, self.ranks.start - too_low - (self.cells - cells))
        wires = self._merge_wires(a.wires, b.wires)[start : self.ranks.stop - too_low]
        return _Sorted(wires, cells, too_low + start)

    def merge_all(self, parts: list[_Sorted]) -> _Sorted:
        if len(parts) < 2:
            return parts[0] if parts else _Sorted()
        half = 1 << (len(parts) - 1).bit_length() - 1
        return self.merge(self.merge_all(parts[:half]), self.merge_all(parts[half:]))

    def windows(self, lacking: list[set[int]], rows: dict[int, _Sorted], so_far: _Sorted) -> list[_Sorted]:
        """Each window's ranks, from the rows that it still lacks. What all of them lack is merged once."""
        common = set.intersection(*lacking)
        so_far = self.merge(so_far, self.merge_all([rows[place] for place in sorted(common)]))
        if len(lacking) == 1:
            return [so_far]
        rest, half = [places - common for places in lacking], len(lacking) // 2
        return self.windows(rest[:half], rows, so_far) + self.windows(rest[half:], rows, so_far)


@lru_cache(16)
def sorting_network(
    widths: Shape, dilations: Shape, axis: int, stride: int, group: int, ranks: range
) -> Network:
    """Gives `ranks` of each of `group` windows that lie `stride` apart along `axis`."""
    spread = [range(0, width * step, step) for width, step in zip(widths, dilations, strict=True)]
    windows = [{window * stride + offset for offset in spread[axis]} for window in range(group)]
    places, row = sorted(set.union(*windows)), list(product(*replaced(spread, axis, range(1))))
    offsets = [replaced(offset, axis, place) for place in places for offset in row]
    builder = _Builder(len(offsets), prod(widths), ranks)
    rows = {
        place: builder.merge_all([_Sorted((number * len(row) + tap,), 1) for tap in range(len(row))])
        for number, place in enumerate(places)
    }
    results = [window.wires for window in builder.windows(windows, rows, _Sorted())]
    return Network(axis, np.array(offsets, np.int64), *_allocated(builder, results))


def _allocated(builder: _Builder, results: list[tuple[int, ...]]) -> tuple[np.ndarray, np.ndarray, int, int]:
    """The steps that the results need, on as few slots as they can share, found from the last back."""
    kept = dict.fromkeys([*range(builder.taps), *(wire for ranks in results for wire in ranks)])
    slots = {wire: slot for slot, wire in enumerate(kept)}
    steps: list[tuple[int, ...]] = []
    free: list[int] = []
    count = len(slots)
    for sources, low in reversed(builder.comparisons.items()):
        targets = slots.get(low, -1), slots.get(low + 1, -1)
        if max(targets) < 0:
            continue
        free += [slot for slot in targets if slot >= len(kept)]
        for wire in sources:
            if wire not in slots:
                slots[wire], count = (free.pop(), count) if free else (count, count + 1)
        steps.append((*targets, *(slots[wire] for wire in sources)))
    table = np.array([[slots[wire] for wire in ranks] for ranks in results], np.int64)
    return np.array(steps[::-1], np.int64).reshape(-1, 4), table, len(kept), count
