"""--pad-mode and --pad-value: the input seen as a larger array whose padding is data."""

from math import prod
from typing import Any

import numpy as np

from wincli import notices, parsing
from wincli.arrays import Array, Readable, along, on_axis
from wincli.errors import UsageError
from wincli.geometry.axis import AxisWindow, Windows
from wincli.geometry.boxes import Box, Shape, box_shape, overlap, shifted
from wincli.geometry.windows import PAD_MODES, Geometry
from wincli.kernels.interface import Margins
from wincli.reducers.numbers import masked

_CONSTANT = "constant"
# Filled padding is computed like data. The array may grow to so many cells, or so many times its size.
_MOST_FILLED, _MOST_GROWTH = 2**32, 10_000
_BYTES_PER_POSITION = 48


def resolve_modes(geometry: Geometry, pad_mode: object, pad_value: object) -> dict[int, str]:
    """How each filled axis is filled."""
    windows = geometry.windows
    padded = [axis for axis in geometry.axes if windows[axis].low > 0 or windows[axis].high > 0]
    dilated = [axis for axis in geometry.axes if windows[axis].base_dilation > 1]
    if pad_mode is None and pad_value is None:
        return {}
    if pad_mode is not None and pad_value is not None:
        raise UsageError("--pad-mode and --pad-value both say how to fill the padding. Keep one.")
    if geometry.padding == "valid":
        flag = "--pad-value" if pad_mode is None else "--pad-mode"
        notices.warn(f"{flag} has no effect, since --padding valid adds no padding. Try --padding same.")
    if pad_mode is None:
        # Padding surrounds the dilated array, holes and all.
        return dict.fromkeys(padded + dilated if padded else (), _CONSTANT)
    names = [
        parsing.choice(entry, "--pad-mode", PAD_MODES, ", or give a number with --pad-value")
        for entry in parsing.entries(pad_mode, "--pad-mode")
    ]
    if dilated and set(names) != {"none"}:
        raise UsageError("--pad-mode can't continue an array that --base-dilations puts holes in. Drop one.")
    modes = dict(zip(geometry.axes, parsing.per_axis(names, len(geometry.axes), "--pad-mode"), strict=True))
    filled = {axis: modes[axis] for axis in padded if modes[axis] != "none"}
    for axis, mode in filled.items():
        if not windows[axis].size:
            raise UsageError(
                f"--pad-mode {mode} has nothing to repeat on the empty axis {axis}. Use --pad-value."
            )
    return filled


def check_amount(windows: Windows, modes: dict[int, str]) -> None:
    filled = prod(
        min(window.padded, window.outputs * window.window) if axis in modes else window.size
        for axis, window in enumerate(windows)
    )
    if filled > max(_MOST_FILLED, _MOST_GROWTH * prod(window.size for window in windows)):
        raise UsageError(
            f"Filling this padding makes {filled:,} cells, past the limit of 2^32 or {_MOST_GROWTH:,} times "
            "the input. Use a smaller window or padding, or leave the padding unfilled."
        )


class Filled(Readable):
    """Stored values at padded positions. Where a constant or a hole belongs, `overlay` corrects them."""

    def __init__(self, source: Readable, windows: Windows, modes: dict[int, str], value: Any) -> None:
        self.source = source
        self.original = windows
        self.modes = modes
        self.value = value
        self.dtype = source.dtype
        self.suits_threads = source.suits_threads
        self.windows = tuple(
            window._replace(size=max(window.padded, 0), base_dilation=1, low=0, high=0)
            if axis in modes
            else window
            for axis, window in enumerate(windows)
        )
        self.layout = source.layout._replace(shape=tuple(window.size for window in self.windows))

    def margin_bytes(self, tile: Shape) -> int:
        """What it takes to work out the cell at each padded position that these outputs reach."""
        pairs = ((self.windows[axis].span(tile[axis]), self.original[axis]) for axis in self.modes)
        return _BYTES_PER_POSITION * sum(min(span, max(w.low, 0) + max(w.high, 0)) for span, w in pairs)

    def holding(self, box: Box) -> Readable:
        """Holds the source, so that only the blocks at an edge are copied."""
        cells = tuple(
            self.original[axis].between(part.start, part.stop) if axis in self.modes else part
            for axis, part in enumerate(box)
        )
        return Filled(self.source.holding(cells), self.original, self.modes, self.value)

    def read(self, box: Box) -> Array:
        if not all(box) or 0 in self.source.shape:
            return np.zeros(box_shape(box), self.dtype)
        values, margins = self.read_unpadded(box)
        for axis, (before, middle, after) in margins.items():
            inside = along(values, axis, slice(middle.start, middle.stop))
            values = np.concatenate(
                (values.take(before, axis), inside, values.take(after, axis)), axis, dtype=self.dtype
            )
        return values

    def read_unpadded(self, box: Box) -> tuple[Array, dict[int, Margins]]:
        """The cells that the box needs, and where along each padded axis they go."""
        stretches, margins = [[cells] for cells in box], {}
        for axis in self.modes:
            window = self.original[axis]
            inside = self._inside(axis, box[axis])
            middle = shifted(inside, -window.low)
            stretches[axis] = [middle]
            if inside == box[axis]:
                continue
            ends = (range(box[axis].start, inside.start), range(inside.stop, box[axis].stop))
            before, after = (self._source_cells(axis, np.arange(end.start, end.stop)) for end in ends)
            needed = np.concatenate((before, after, [*middle[:1], *middle[-1:]])).astype(np.intp)
            cells = range(needed.min(), needed.max() + 1)
            if len(cells) > len(box[axis]):
                # Wrapping takes from both ends of the axis; read the two sides of the seam apart.
                first = (box[axis].start - window.low) % window.size
                stretches[axis] = [range(first, window.size), range(first + len(box[axis]) - window.size)]
            else:
                middle = shifted(middle, -cells.start) if inside else range(0)
                stretches[axis], margins[axis] = (
                    [cells],
                    Margins(before - cells.start, middle, after - cells.start),
                )
        return self._joined((), stretches), margins

    def _joined(self, box: Box, stretches: list[list[range]]) -> Array:
        """The source's cells, with the stretches of each axis that `box` lacks end to end."""
        if len(box) == len(stretches):
            return self.source.read(box)
        parts = [self._joined((*box, cells), stretches) for cells in stretches[len(box)]]
        return np.concatenate(parts, len(box), dtype=self.dtype) if parts[1:] else parts[0]

    def _inside(self, axis: int, positions: range) -> range:
        """The positions that are a plain slice of the source."""
        window = self.original[axis]
        inside = overlap(positions, range(window.low, window.low + window.size))
        return inside if inside and window.base_dilation == 1 else positions[:0]

    def _source_cells(self, axis: int, positions: Array) -> Any:
        window, mode = self.original[axis], self.modes[axis]
        cells, size = (positions - window.low) // window.base_dilation, window.size
        if mode == "wrap":
            return cells % size
        if mode == "symmetric":
            return np.minimum(cells % (2 * size), (-1 - cells) % (2 * size))
        if mode == "reflect" and size > 1:
            return np.minimum(cells % (2 * size - 2), -cells % (2 * size - 2))
        return np.clip(cells, 0, size - 1)

    def overlay(self, values: Array, present: Array | None, box: Box) -> tuple[Array, Array | None]:
        """Decoded values, with the constant put in the padding and the holes marked absent."""
        if self.value is None:
            return values, present
        real = unholed = np.ones((1,) * len(box), bool)
        for axis in self.modes:
            window = self.original[axis]
            if self._inside(axis, box[axis]) != box[axis] or window.base_dilation > 1:
                positions = on_axis(np.arange(box[axis].start, box[axis].stop), axis, len(box))
                real = real & _is_data(window, positions)
                unholed = unholed & ((positions - window.low) % window.base_dilation == 0)
        if has_holes(self.original, self.modes):
            present = np.broadcast_to(unholed, values.shape) if present is None else present & unholed
        if real.all():
            return values, present
        return masked(values, real, self.value), None if present is None else present | ~real

    def source_index(self, index: Array) -> Array:
        """Flat indices of this array as indices of the source; -1 stays, and marks the constant too."""
        flat, real = np.zeros_like(index), index >= 0
        if not real.any():
            return index
        for axis, cells in enumerate(np.unravel_index(np.maximum(index, 0).ravel(), self.shape)):
            cells = cells.reshape(index.shape)
            if axis in self.modes:
                if self.value is not None:
                    real &= _is_data(self.original[axis], cells)
                cells = self._source_cells(axis, cells)
            flat = flat * self.source.shape[axis] + cells
        return np.where(real, flat, -1)


def has_holes(windows: Windows, modes: dict[int, str]) -> bool:
    return any(windows[axis].base_dilation > 1 for axis in modes)


def _is_data(window: AxisWindow, positions: Array) -> Array:
    return (positions >= window.low) & (positions < window.low + window.dilated)
