"""A stack of layers: the shape after each, and the cells of the input that its outputs see."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.axis import AxisWindow
from wincli.geometry.boxes import Shape
from wincli.geometry.conventions import are_alike
from wincli.geometry.naming import Dims, per_axis
from wincli.geometry.windows import Geometry, resolve_windows
from wincli.specs.window import WindowSpec


class ReceptiveField(NamedTuple):
    """Along one axis: output o sees the `size` cells of the input from `start + o*jump` on."""

    size: int = 1
    jump: int = 1
    start: int = 0

    def through(self, window: AxisWindow) -> "ReceptiveField":
        size = self.size + (window.extent - 1) * self.jump
        return ReceptiveField(size, self.jump * window.stride, self.start - window.low * self.jump)


class Layer(NamedTuple):
    geometry: Geometry
    fields: tuple[ReceptiveField, ...]

    def facts(self) -> dict[str, Any]:
        own = self.geometry.facts()
        keys = (
            "input_shape",
            "output_shape",
            "window",
            "strides",
            "window_dilations",
            "padding",
            "padding_rule",
        )
        sizes, jumps, starts = ([field[place] for field in self.fields] for place in range(3))
        return {key: own[key] for key in keys} | {"receptive_field": sizes, "jump": jumps, "start": starts}


def stacked(specs: Sequence[WindowSpec], shape: Shape, dims: Dims) -> list[Layer]:
    """Up to the first that leaves nothing."""
    layers, fields = [], (ReceptiveField(),) * len(shape)
    for number, spec in enumerate(specs, 1):
        try:
            with notices.muted():
                geometry = resolve_windows(spec, shape, dims)
        except UsageError as error:
            raise UsageError(f"In layer {number}, {error}") from error
        fields, shape = tuple(map(ReceptiveField.through, fields, geometry.windows)), geometry.output_shape
        layers.append(Layer(geometry, fields))
        if 0 in shape:
            break
    return layers


def stack_facts(specs: Sequence[WindowSpec], shape: Shape, dims: Dims = ()) -> dict[str, Any]:
    layers = stacked(specs, shape, dims)
    last = layers[-1].geometry
    if 0 in last.output_shape:
        axis = last.output_shape.index(0)
        raise UsageError(
            f"Layer {len(layers)} leaves nothing: on axis {(dims and dims[axis]) or axis} its window spans "
            f"{last.windows[axis].extent} and its padded input {max(last.windows[axis].padded, 0)}. Use a "
            "larger input, more padding, or fewer layers."
        )
    return {
        "input_shape": list(shape),
        "axes": list(last.axes),
        "ceil_mode": last.ceil_mode,
        "output_shape": list(last.output_shape),
        "layers": [layer.facts() for layer in layers],
    }


def compared(specs: Sequence[WindowSpec], shape: Shape, dims: Dims) -> dict[str, Any]:
    """The stack with TensorFlow's SAME and with PyTorch's padding, in each layer that pads at all."""

    def pads(spec: WindowSpec) -> bool:
        return "same" in spec.padding or any(map(any, spec.pairs))

    same = [
        spec._replace(padding="same", ceil_mode=False) if pads(spec) else spec._replace(ceil_mode=False)
        for spec in specs
    ]
    stacks = {
        "tensorflow": stacked(same, shape, dims),
        "pytorch": stacked([_for_pytorch(spec) for spec in specs], shape, dims),
    }
    pairs = enumerate(zip(*stacks.values(), strict=False), 1)
    parting = next(
        (number for number, (a, b) in pairs if not are_alike(a.geometry.windows, b.geometry.windows)), None
    )
    return {name: [layer.facts() for layer in layers] for name, layers in stacks.items()} | {
        "first_difference": parting
    }


def _for_pytorch(spec: WindowSpec) -> WindowSpec:
    """It pads both sides alike: as the layer does, if it does so, and else by half of the window."""
    if "same" not in spec.padding and all(low == high for low, high in spec.pairs):
        return spec
    count = max(len(spec.window), len(spec.window_dilations))
    sizes = zip(
        per_axis(spec.window, count, "--layer"),
        per_axis(spec.window_dilations, count, "--layer"),
        strict=True,
    )
    halves = [((window or 1) - 1) * dilation // 2 for window, dilation in sizes]
    return spec._replace(padding="explicit", pairs=tuple((half, half) for half in halves))
