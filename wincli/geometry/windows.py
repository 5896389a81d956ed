"""The geometry flags, resolved against a shape to integers."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from wincli import notices, parsing
from wincli.errors import UsageError
from wincli.geometry.axis import AxisWindow, Windows
from wincli.geometry.boxes import Shape

PADDINGS = ("valid", "same", "same-lower")
PAD_MODES = ("none", "edge", "reflect", "symmetric", "wrap")


class WindowFlags(NamedTuple):
    """As typed; None where the flag was not given."""

    window: object = None
    strides: object = None
    base_dilations: object = None
    window_dilations: object = None
    block: object = None
    axes: object = None
    padding: object = None
    ceil_mode: bool = False
    squeeze: bool = False


class Geometry(NamedTuple):
    windows: Windows
    # The axes that the flags describe, in the order given.
    axes: tuple[int, ...]
    padding: str
    ceil_mode: bool
    squeezed: tuple[int, ...]
    defaulted: tuple[str, ...]

    @property
    def output_shape(self) -> Shape:
        return tuple(axis.outputs for index, axis in enumerate(self.windows) if index not in self.squeezed)

    def facts(self) -> dict[str, Any]:
        return {
            "input_shape": [axis.size for axis in self.windows],
            "axes": list(self.axes),
            "window": [axis.window for axis in self.windows],
            "strides": [axis.stride for axis in self.windows],
            "base_dilations": [axis.base_dilation for axis in self.windows],
            "window_dilations": [axis.window_dilation for axis in self.windows],
            "padding": [[axis.low, axis.high] for axis in self.windows],
            "padding_rule": self.padding,
            "ceil_mode": self.ceil_mode,
            "squeezed": list(self.squeezed),
            "output_shape": list(self.output_shape),
            "defaulted": list(self.defaulted),
        }


def resolve(
    flags: WindowFlags, shape: Shape, dims: Sequence[str | None] = (), default_padding: str = "valid"
) -> Geometry:
    _check_window_given_once(flags)
    axes = tuple(range(len(shape))) if flags.axes is None else parsing.axes(flags.axes, len(shape), dims)

    def sizes(value: object, flag: str, may_span: bool = False) -> list[int | None]:
        """None stands for `all`."""
        given = [
            None if may_span and parsing.canonical(entry) == "all" else parsing.integer(entry, flag, 1)
            for entry in parsing.entries(1 if value is None else value, flag)
        ]
        return parsing.per_axis(given, len(axes), flag)

    if flags.block is None:
        widths, strides = sizes(flags.window, "--window", may_span=True), sizes(flags.strides, "--strides")
    else:
        widths = strides = sizes(flags.block, "--block", may_span=True)
    bases = sizes(flags.base_dilations, "--base-dilations")
    dilations = sizes(flags.window_dilations, "--window-dilations")
    padding, pairs = _padding(default_padding if flags.padding is None else flags.padding, len(axes))

    windows = [AxisWindow.untouched(size) for size in shape]
    for place, index in enumerate(axes):
        axis = windows[index]._replace(base_dilation=bases[place] or 1, window_dilation=dilations[place] or 1)
        spanning = max(axis.dilated - 1, 0) // axis.window_dilation + 1
        axis = axis._replace(window=widths[place] or spanning, stride=strides[place] or spanning)
        low, high = axis.same_padding(padding == "same-lower") if "same" in padding else pairs[place]
        windows[index] = axis._replace(low=low, high=high).with_outputs(flags.ceil_mode)

    # A window of 1 is how a full list leaves an axis alone, so --squeeze spares a batch of one.
    windowed = [
        index
        for index, width in zip(axes, widths, strict=True)
        if flags.axes is not None or width != 1 or not windows[index].is_untouched
    ]
    squeezed = tuple(sorted(index for index in windowed if flags.squeeze and windows[index].outputs == 1))
    defaulted = [
        name
        for name in ("strides", "base_dilations", "window_dilations", "padding")
        if getattr(flags, name) is None
    ]
    if flags.block is not None:
        defaulted.remove("strides")
    geometry = Geometry(tuple(windows), axes, padding, flags.ceil_mode, squeezed, tuple(defaulted))
    _remark(geometry, dims)
    return geometry


def _check_window_given_once(flags: WindowFlags) -> None:
    if flags.block is not None and (flags.window is not None or flags.strides is not None):
        raise UsageError("--block sets the window and the strides. Drop it, or drop --window and --strides.")
    if flags.block is None and flags.window is None:
        raise UsageError("No window is given. Add one, such as --window 2,2, or --block 2 for binning.")


def _padding(value: object, count: int) -> tuple[str, list[tuple[int, int]]]:
    if isinstance(value, str) and re.match(r"\s*[A-Za-z]", value):
        return parsing.choice(value, "--padding", PADDINGS, ", or LOW:HIGH per axis"), [(0, 0)] * count
    return "explicit", parsing.per_axis(parsing.pad_pairs(value), count, "--padding")


def _remark(geometry: Geometry, dims: Sequence[str | None]) -> None:
    for index, axis in enumerate(geometry.windows):
        name = f"axis {dims[index] if dims and dims[index] else index}"
        if index in geometry.axes and not axis.outputs:
            notices.warn(
                f"The result is empty: on {name} the window spans {axis.extent} and the padded input "
                f"{max(axis.padded, 0)}. Use a smaller window, more padding, or --axes to skip the axis."
            )
        elif (left := axis.trailing_cells) and not geometry.ceil_mode:
            cells = "cell falls" if left == 1 else f"{left} cells fall"
            notices.note(f"On {name} the last {cells} in no window; --ceil-mode keeps a partial one.")
