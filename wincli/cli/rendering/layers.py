"""What `padding --layer` prints."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TextIO

from wincli.cli.rendering.tables import Facts, shape_text
from wincli.cli.rendering.terminal import table
from wincli.wording import listed


def _alike_or_each(values: Sequence[object], axes: Sequence[int]) -> str:
    own = [str(values[axis]) for axis in axes]
    return own[0] if len(set(own)) == 1 else listed(own)


def _padding_text(layer: Facts, axes: Sequence[int]) -> str:
    return _alike_or_each([f"{low}:{high}" for low, high in layer["padding"]], axes)


def layer_table(stream: TextIO, facts: Facts) -> str:
    axes = sorted(facts["axes"])
    rows = [["in", *"----", shape_text(facts["input_shape"]), "1", "1", "0"]]
    for number, layer in enumerate(facts["layers"], 1):
        window, strides, dilations, *field = (
            _alike_or_each(layer[key], axes)
            for key in ("window", "strides", "window_dilations", "receptive_field", "jump", "start")
        )
        rows.append(
            [
                str(number) + (" up" if layer["transposed"] else " ceil" if layer["ceil_mode"] else ""),
                window,
                strides,
                _padding_text(layer, axes),
                dilations,
                shape_text(layer["output_shape"]),
                *field,
            ]
        )
    return table(
        stream, ["layer", "window", "stride", "padding", "dilation", "output", "field", "jump", "start"], rows
    )


def parting_text(stream: TextIO, facts: Facts) -> str:
    axes, parting = sorted(facts["axes"]), facts["first_difference"]

    def cells(layer: Facts | None) -> list[str]:
        if not layer:
            return ["-"] * 3
        return [
            _padding_text(layer, axes),
            shape_text(layer["output_shape"]),
            _alike_or_each(layer["start"], axes),
        ]

    pairs = list(zip_longest(facts["tensorflow"], facts["pytorch"]))
    rows = [
        [f"{number}{' *' * (number == parting)}", *cells(a), *cells(b)]
        for number, (a, b) in enumerate(pairs, 1)
    ]
    text = table(stream, ["layer", "TensorFlow", "output", "start", "PyTorch", "output", "start"], rows)
    for number, (same, own) in enumerate(pairs, 1):
        text += _transposed_text(number, same, own, axes) if own and own["transposed"] else ""
    if not parting:
        return text + "TensorFlow's SAME and PyTorch's padding place every window alike.\n"
    same, symmetric = pairs[parting - 1]
    how = (
        "the same shape but other values"
        if same["output_shape"] == symmetric["output_shape"]
        else "another shape"
    )
    if same["transposed"]:
        return text + f"* They part ways at layer {parting}, which gives {how}.\n"
    sides = [side for axis in reversed(axes) for side in same["padding"][axis]]
    return text + (
        f"* They part ways at layer {parting}: TensorFlow's SAME pads {_padding_text(same, axes)} and "
        f"PyTorch {_padding_text(symmetric, axes)}, which gives {how}.\n  To match TensorFlow there, use "
        f"F.pad(x, {tuple(sides)}) and padding=0; before max pooling, with value=-inf.\n"
    )


def _transposed_text(number: int, same: Facts | None, own: Facts, axes: Sequence[int]) -> str:
    """Return PyTorch's arguments for a transposed layer."""
    lows = [low for low, _ in own["padding"]]
    padding, more = (_alike_or_each(values, axes) for values in (lows, own["output_padding"]))
    text = f"Layer {number} in PyTorch: padding={padding}, output_padding={more}.\n"
    if same and same["output_shape"] == own["output_shape"] and [low for low, _ in same["padding"]] != lows:
        exact = _alike_or_each([low for low, _ in same["padding"]], axes)
        text += f"  That has TensorFlow's shape. For its values, use padding={exact} and crop the end.\n"
    return text
