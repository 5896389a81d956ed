"""A heat map of a plane or a sparkline of a line, with the range of its values."""

import sys
from collections.abc import Sequence
from math import prod

import numpy as np

from wincli.arrays import Array
from wincli.cli.rendering import palettes
from wincli.cli.rendering.tables import shape_text
from wincli.cli.rendering.terminal import width_of
from wincli.cli.rendering.values import value_text
from wincli.geometry.boxes import Shape, box_shape
from wincli.model.contrast import contrast

_MOST_LINES = 24
# A long, thin plane is stretched to at least this.
_FEWEST_LINES, _FEWEST_COLUMNS = 6, 24
_PIPE_COLUMNS = 80
_KEY_COLUMNS = 16


def picture(
    values: Array, present: Array | None, indices: Sequence[range], limits: tuple[float | None, float | None]
) -> str:
    """`values` are all the cells at `indices`, or an even sample of them."""
    subject = "magnitude" if values.dtype.kind == "c" else "range"
    if values.dtype.kind == "c":
        values = np.abs(values)
    present = np.ones(values.shape, bool) if present is None else present
    finite = values[present & np.isfinite(values)]
    extremes = (finite.min(), finite.max()) if finite.size else (0, 0)
    low, high = contrast(finite, limits) if len(indices) > 1 or limits != (None, None) else extremes
    levels = _levels(values, low, high)
    levels[~present] = np.nan
    lines = _sparkline(levels, *indices) if len(indices) == 1 else _heat_map(levels, *indices)

    if values.size < prod(box_shape(tuple(indices))):
        subject += f" of a sample of {shape_text(values.shape)} cells"
    if not finite.size:
        lines.append(f"{subject}: no finite values")
    elif extremes[0] == extremes[1]:
        lines.append(f"{subject}: constant {value_text(extremes[0])}")
    else:
        ramp = np.linspace(0, 1, _KEY_COLUMNS)
        key = "to" if len(indices) == 1 else palettes.painted(np.tile(ramp, (palettes.rows_per_line(), 1)))
        if (low, high) != extremes:
            lines.append(f"contrast: {value_text(low)} {key} {value_text(high)}")
            key = "to"
        lines.append(f"{subject}: {value_text(extremes[0])} {key} {value_text(extremes[1])}")
    odd = {
        "missing (blank)": ~present,
        "NaN (blank)": present & np.isnan(values),
        "infinite (drawn as the ends of the range)": present & np.isinf(values),
    }
    lines += [f"{cells.sum():,} of {values.size:,} {kind}" for kind, cells in odd.items() if cells.any()]
    return "".join(f"{line}\n" for line in lines)


def _levels(values: Array, low: float, high: float) -> Array:
    # Halved, since the span of a float type overflows it.
    levels: Array = values.astype(np.promote_types(values.dtype, np.float32)) / 2
    bottom, top = (levels.dtype.type(end) / 2 for end in (low, high))
    with np.errstate(all="ignore"):
        levels -= bottom
        if top > bottom:
            levels /= top - bottom
        else:
            levels += 0.5
    return levels.clip(0, 1, out=levels)


def _room() -> int:
    return width_of(sys.stdout) if sys.stdout.isatty() else _PIPE_COLUMNS


def _sparkline(levels: Array, cells: range) -> list[str]:
    width = min(len(cells), _room())
    return [palettes.bars(_resized(levels, (width,))), _ruler(cells, width)]


def _heat_map(levels: Array, rows: range, columns: range) -> list[str]:
    margin = len(str(max(rows[0], rows[-1]))) + 1
    room = max(_room() - margin, 1)
    # Half a character is about square.
    scale = min(room / len(columns), 2 * _MOST_LINES / len(rows))
    scale = scale if scale < 1 else int(scale)
    width = min(max(round(len(columns) * scale), _FEWEST_COLUMNS), room)
    height = max(round(len(rows) * scale / 2), _FEWEST_LINES)
    pixels = _resized(levels, (height * palettes.rows_per_line(), width))
    labels = [rows[0], *[""] * (height - 2), rows[-1]]
    lines = [
        f"{label:>{margin - 1}} {palettes.painted(line)}"
        for label, line in zip(labels, np.split(pixels, height), strict=True)
    ]
    return [*lines, " " * margin + _ruler(columns, width)]


def _ruler(cells: range, width: int) -> str:
    first = f"{cells[0]} "
    return first + str(cells[-1]).rjust(width - len(first))


def _resized(levels: Array, shape: Shape) -> Array:
    """Each pixel is the mean of its cells that are no gaps, or repeats a cell."""
    gaps = np.isnan(levels)
    sums, counts = np.where(gaps, 0, levels), (~gaps).astype(np.float32)
    for axis, pixels in enumerate(shape):
        starts = np.arange(pixels) * levels.shape[axis] // pixels
        sums, counts = (np.add.reduceat(part, starts, axis) for part in (sums, counts))
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
