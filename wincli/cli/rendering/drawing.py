"""`padding --draw`. Positions count along the dilated input, from its first cell."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, TextIO

from wincli.cli.rendering.tables import axis_label
from wincli.cli.rendering.terminal import has_unicode, printable, width_of
from wincli.geometry.axis import AxisWindow
from wincli.geometry.conventions import last_window_end, overhang
from wincli.geometry.windows import Geometry

# In ASCII and in Unicode, in the order of the key.
_SYMBOLS = {
    "cell": ("#", "\N{BLACK SQUARE}"),
    "padding": ("o", "\N{WHITE SQUARE}"),
    "hole": ("_", "\N{MIDDLE DOT}"),
    "cropped": ("x", "\N{MULTIPLICATION SIGN}"),
    "overhang": ("~", "~"),
    "tap": ("^", "\N{BLACK UP-POINTING TRIANGLE}"),
    "not drawn": (":", "\N{HORIZONTAL ELLIPSIS}"),
    "span": ("-", "\N{BOX DRAWINGS LIGHT HORIZONTAL}"),
    "nothing": (" ", " "),
}
_MARGIN = len("  second  ")
_PAGE_WIDTH = 80


def drawing_facts(geometry: Geometry) -> dict[str, Any]:
    def ends(axis: AxisWindow, output: int) -> list[int] | None:
        return [_taps(axis, output)[end] for end in (0, -1)] if axis.outputs else None

    return {
        "first_window": [ends(axis, 0) for axis in geometry.windows],
        "last_window": [ends(axis, axis.outputs - 1) for axis in geometry.windows],
        "overhang": list(map(overhang, geometry.windows)),
    }


def drawing_text(stream: TextIO, geometry: Geometry, dims: Sequence[str | None]) -> str:
    symbols = {kind: pair[has_unicode(stream)] for kind, pair in _SYMBOLS.items()}
    room = ((width_of(stream) if stream.isatty() else _PAGE_WIDTH) - _MARGIN) // 2
    labels: dict[AxisWindow, list[str]] = {}
    for index in [
        index for index in geometry.axes if not geometry.windows[index].is_untouched
    ] or geometry.axes:
        labels.setdefault(geometry.windows[index], []).append(printable(axis_label(index, dims)))

    lines, drawn = [], set()
    for axis, names in labels.items():
        lines.append(f"{'axes' if names[1:] else 'axis'} {', '.join(names)}")
        for name, kinds in _rows(axis, _positions(axis, room)).items():
            lines.append(f"  {name}".ljust(_MARGIN) + _line(kinds, symbols, joined=name != "input"))
            drawn.update(kinds)
        lines.append("")
    key = [f"{symbols[kind]} {kind}" for kind in symbols if kind in drawn - {"span", "nothing"}]
    return "".join(f"{line.rstrip()}\n" for line in (*lines, "  ".join(key)))


def _taps(axis: AxisWindow, output: int) -> range:
    start = output * axis.stride - axis.low
    return range(start, start + axis.extent, axis.window_dilation)


def _shown_windows(axis: AxisWindow) -> dict[str, range]:
    """The second is there to show the stride."""
    names = {1: "second", axis.outputs - 1: "last", 0: "first"}
    return {names[output]: _taps(axis, output) for output in sorted(names) if 0 <= output < axis.outputs}


def _positions(axis: AxisWindow, room: int) -> list[int | None]:
    """As many as fit around each place where something starts or ends. None stands for those left out."""
    spans = [range(axis.dilated), range(-axis.low, axis.dilated + axis.high), *_shown_windows(axis).values()]
    landmarks = {span[end] for span in spans if span for end in (0, -1)}
    if not landmarks:
        return []
    first, last = min(landmarks), max(landmarks)
    near, fitting = landmarks, _with_gaps(landmarks)
    for _ in range(room):
        near = {
            position + step for position in near for step in (-1, 0, 1) if first <= position + step <= last
        }
        if len(wider := _with_gaps(near)) <= room:
            fitting = wider
    return fitting


def _with_gaps(positions: Iterable[int]) -> list[int | None]:
    ordered = sorted(positions)
    spaced: list[int | None] = [ordered[0]]
    for before, position in pairwise(ordered):
        if position - before > 1:
            spaced.append(before + 1 if position - before == 2 else None)
        spaced.append(position)
    return spaced


def _rows(axis: AxisWindow, positions: list[int | None]) -> dict[str, list[str]]:
    rows = {"input": ["not drawn" if position is None else _kind(axis, position) for position in positions]}
    for name, taps in _shown_windows(axis).items():
        row = rows[name] = ["nothing"] * len(positions)
        for column in range(positions.index(taps[0]), positions.index(taps[-1]) + 1):
            position = positions[column]
            row[column] = "not drawn" if position is None else "tap" if position in taps else "span"
    return rows


def _kind(axis: AxisWindow, position: int) -> str:
    is_kept = -axis.low <= position < axis.dilated + axis.high
    if 0 <= position < axis.dilated:
        return "hole" if position % axis.base_dilation else "cell" if is_kept else "cropped"
    if is_kept:
        return "padding"
    return (
        "overhang"
        if last_window_end(axis) - overhang(axis) <= position < last_window_end(axis)
        else "nothing"
    )


def _line(kinds: list[str], symbols: dict[str, str], joined: bool) -> str:
    return "".join(
        symbols[kind] + symbols["span" if joined and "nothing" not in (kind, following) else "nothing"]
        for kind, following in pairwise([*kinds, "nothing"])
    )
