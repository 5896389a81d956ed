"""The windows along one axis."""

from collections.abc import Iterator
from math import gcd

from wincli.geometry.boxes import Box, ceil_div
from wincli.records import NamedTuple


class Taps(NamedTuple):
    """Windows over an array without holes: window i taps `first + i*stride + k*dilation`, k < `width`."""

    first: int
    windows: int
    width: int
    stride: int
    dilation: int

    @property
    def reach(self) -> int:
        """The distance from the first tap of the first window to just past the last tap of the last."""
        return (self.windows - 1) * self.stride + (self.width - 1) * self.dilation + 1

    def part(self, start: int, stop: int) -> "Taps":
        return self._replace(first=self.first + start * self.stride, windows=stop - start)

    def trimmed(self, size: int) -> "Taps":
        """Without the taps that lie outside `size` cells in every window."""
        last_start = self.first + (self.windows - 1) * self.stride
        skipped = max(0, ceil_div(-last_start, self.dilation))
        kept = min(self.width, ceil_div(size - self.first, self.dilation)) - skipped
        return self._replace(first=self.first + skipped * self.dilation, width=max(kept, 0))


class Reach(NamedTuple):
    """What outputs read along an axis: output o, the `extent` positions from `first + o*step` on."""

    size: int
    outputs: int
    step: int = 1
    extent: int = 1
    first: int = 0
    # Cells lie so many positions apart.
    spacing: int = 1

    def span(self, outputs: int) -> int:
        """An upper bound on the cells that so many neighbouring outputs read."""
        return min(self.size, ceil_div((outputs - 1) * self.step + self.extent, self.spacing))


class AxisWindow(NamedTuple):
    """Tap k of output o is at `o*stride + k*window_dilation - low` in the base-dilated input."""

    size: int
    outputs: int
    window: int = 1
    stride: int = 1
    base_dilation: int = 1
    window_dilation: int = 1
    low: int = 0
    high: int = 0

    @classmethod
    def untouched(cls, size: int) -> "AxisWindow":
        return cls(size, size)

    @property
    def is_untouched(self) -> bool:
        plain = self.window == self.stride == self.base_dilation == 1
        return plain and self.low == self.high == 0

    @property
    def moves_cells(self) -> bool:
        """Whether the outputs lie elsewhere than the cells, and so have other coordinates."""
        return self.stride > 1 or self.outputs != self.size

    @property
    def may_be_empty(self) -> bool:
        """False only if every window holds a real cell."""
        is_gapless = self.base_dilation == 1 and (self.window_dilation == 1 or self.extent <= self.size)
        first, last = (self.hull(range(end, end + 1)) for end in (0, self.outputs - 1))
        return self.outputs > 0 and not (
            is_gapless and min(len(first), len(last)) >= min(self.window_dilation, self.extent)
        )

    @property
    def dilated(self) -> int:
        return (self.size - 1) * self.base_dilation + 1 if self.size else 0

    @property
    def extent(self) -> int:
        return (self.window - 1) * self.window_dilation + 1

    @property
    def reach(self) -> Reach:
        return Reach(self.size, self.outputs, self.stride, self.extent, -self.low, self.base_dilation)

    @property
    def padded(self) -> int:
        return self.dilated + self.low + self.high

    @property
    def cell_step(self) -> int:
        """The distance between neighbouring real cells of a window."""
        return self.window_dilation // gcd(self.window_dilation, self.base_dilation)

    @property
    def most_cells(self) -> int:
        """An upper bound on the real cells in one window."""
        return min(self.window, ceil_div(self.span(1), self.cell_step))

    @property
    def cells(self) -> range:
        """The input cells that negative padding at the high end leaves."""
        return range(max(0, ceil_div(self.dilated + min(self.high, 0), self.base_dilation)))

    @property
    def trailing_cells(self) -> int:
        """How many cells lie past the last window."""
        return self.cells.stop - self.hull(range(self.outputs)).stop if self.outputs else 0

    @property
    def reaching_taps(self) -> range:
        """The taps, from the first to the last, that lie among the cells in some window.

        A window of several keeps at least two, since a kernel's factor is known by the axis that it spans.
        """
        first = ceil_div(self.low - (self.outputs - 1) * self.stride, self.window_dilation)
        stop = ceil_div(self.low + self.dilated, self.window_dilation)
        first = max(min(first, self.window - 2), 0)
        return range(first, min(max(stop, first + 2), self.window))

    def with_taps(self, taps: range) -> "AxisWindow":
        """Return the same windows with only these of their taps."""
        before, after = (count * self.window_dilation for count in (taps.start, self.window - taps.stop))
        high = max(self.high - after, min(self.high, 0))  # negative padding would crop cells
        return self._replace(window=len(taps), low=self.low - before, high=high)

    def are_whole(self, outputs: range) -> bool:
        """Whether every tap of these windows is a real cell."""
        end = (outputs.stop - 1) * self.stride + self.extent - self.low
        return (
            self.base_dilation == 1
            and outputs.start * self.stride >= self.low
            and end <= self.size + min(self.high, 0)
        )

    def with_outputs(self, ceil_mode: bool = False) -> "AxisWindow":
        room = self.padded - self.extent
        outputs = (ceil_div(room, self.stride) if ceil_mode else room // self.stride) + 1
        if ceil_mode and (outputs - 1) * self.stride >= min(self.dilated + self.low, self.padded):
            outputs -= 1
        return self._replace(outputs=max(outputs, 0))

    def same_padding(self, lower: bool = False) -> tuple[int, int]:
        total = max((ceil_div(self.size, self.stride) - 1) * self.stride + self.extent - self.size, 0)
        half = total // 2
        return (total - half, half) if lower else (half, total - half)

    def span(self, outputs: int) -> int:
        """An upper bound on the length of the hull of so many neighbouring outputs."""
        return self.reach.span(outputs)

    def between(self, start: int, stop: int) -> range:
        """The cells at these positions of the padded, dilated axis."""
        first, last = (ceil_div(position - self.low, self.base_dilation) for position in (start, stop))
        limit = self.cells.stop
        first = min(max(first, 0), limit)
        return range(first, min(max(last, first), limit))

    def hull(self, outputs: range) -> range:
        """The cells from the first to the last that any of these windows holds."""
        return self.between(outputs.start * self.stride, (outputs.stop - 1) * self.stride + self.extent)

    def core(self, outputs: range) -> range:
        """The cells that lie between the ends of every one of these windows."""
        return self.between((outputs.stop - 1) * self.stride, outputs.start * self.stride + self.extent)

    def tapped(self, outputs: range, cells: range, length: int) -> Iterator[range]:
        """`cells` in pieces of at most `length`, less the stretches between far-apart taps."""
        first, last = outputs.start * self.stride, (outputs.stop - 1) * self.stride
        start = cells.start
        while start < cells.stop:
            tap = max(0, ceil_div(start * self.base_dilation + self.low - last, self.window_dilation))
            reached = self.between(first + tap * self.window_dilation, last + tap * self.window_dilation + 1)
            start = max(start, reached.start)
            far_apart = self.window_dilation > length * self.base_dilation
            stop = min(start + length, cells.stop, max(reached.stop, start + 1) if far_apart else cells.stop)
            if start < stop:
                yield range(start, stop)
            start = max(start, stop)

    def phases(self, outputs: range, cells: range) -> Iterator[tuple[slice, Taps]]:
        """Split outputs into interleaved sets that meet the holes alike, so that no hole is ever stored.

        Slices count from the first of `outputs`, and taps from the first of `cells`.
        """
        base = self.base_dilation
        if base == 1:
            first = outputs.start * self.stride - self.low - cells.start
            yield slice(None), Taps(first, len(outputs), self.window, self.stride, self.window_dilation)
            return
        period = base // gcd(self.stride, base)
        common = gcd(self.window_dilation, base)
        tap_period = base // common
        for phase in range(min(period, len(outputs))):
            start = outputs[phase] * self.stride - self.low
            skipped = -start // common * pow(self.cell_step, -1, tap_period) % tap_period
            width = 0 if start % common else max(0, ceil_div(self.window - skipped, tap_period))
            first = (start + skipped * self.window_dilation) // base - cells.start
            windows = len(outputs[phase::period])
            taps = Taps(first, windows, width, self.stride * period // base, self.cell_step)
            yield slice(phase, None, period), taps


Windows = tuple[AxisWindow, ...]


def hull(windows: Windows, box: Box) -> Box:
    return tuple(axis.hull(outputs) for axis, outputs in zip(windows, box, strict=True))
