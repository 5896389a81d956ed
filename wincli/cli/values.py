"""A table of an array's values."""

import sys

import numpy as np

from wincli.arrays import Array
from wincli.cli.terminal import table, width_of
from wincli.geometry.boxes import Shape

_MOST_ROWS = 20
_MOST_COLUMNS = 16


def visible_corner(shape: Shape) -> Shape:
    """The leading part of an array that a table shows: some columns, some rows, and planes while they fit."""
    if len(shape) < 2:
        return tuple(min(size, _MOST_ROWS) for size in shape)
    corner, room = [min(shape[-1], _MOST_COLUMNS)], _MOST_ROWS
    for size in reversed(shape[:-1]):
        corner.insert(0, min(size, room))
        room = max(room // max(size, 1), 1)
    return tuple(corner)


def value_text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, np.inexact) else str(value)


def value_table(corner: Array, shape: Shape) -> str:
    """`corner` is the leading part of an array of this shape."""
    if not corner.size:
        return "(no values)\n"
    if not shape:
        return value_text(corner[()]) + "\n"
    grid = corner[:, None] if len(shape) == 1 else corner
    rows = [
        [",".join(map(str, index)), *map(value_text, grid[index])] for index in np.ndindex(grid.shape[:-1])
    ]
    headers = ["", *(["value"] if len(shape) == 1 else map(str, range(grid.shape[-1])))]
    widths = np.cumsum(
        [max(len(row[column]) for row in (headers, *rows)) + 2 for column in range(len(headers))]
    )
    fitting = max(2, int((widths - 2 <= width_of(sys.stdout)).sum()))
    text = table(sys.stdout, headers[:fitting], (row[:fitting] for row in rows))
    shown = corner.shape if len(shape) == 1 else (*corner.shape[:-1], fitting - 1)
    if shown != shape:
        text += f"(only [{', '.join(f':{size}' for size in shown)}] is shown)\n"
    return text
