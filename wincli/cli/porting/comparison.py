"""The facts that --compare adds, and the text drawn from them."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any, TextIO

from wincli.cli.porting import onnx, pytorch
from wincli.cli.porting.snippet import Snippet, obstacle
from wincli.cli.rendering.tables import Facts, shape_text
from wincli.cli.rendering.terminal import table
from wincli.geometry.conventions import are_alike, conventions, spatial_axes
from wincli.geometry.windows import Geometry

_LAYERS = {"max": "max pooling", "mean": "average pooling", "convolution": "convolution"}
_FRAMEWORKS = {"pytorch": "PyTorch, with torch.nn.functional as F", "onnx": "ONNX, opset 19 or later"}


def comparison_facts(geometry: Geometry) -> dict[str, Any]:
    rules = conventions(geometry)
    leaders = [next(other for other in rules if are_alike(rule.windows, other.windows)) for rule in rules]
    groups = dict(zip(dict.fromkeys(leaders), ascii_uppercase, strict=False))
    spatial = spatial_axes(geometry)
    windows = tuple(geometry.windows[index] for index in spatial)
    problem = obstacle(windows)
    refusals = dict.fromkeys(_LAYERS, Snippet(problem=problem))
    return {
        "conventions": [
            {
                "name": rule.name,
                "label": rule.label,
                "padding": [[axis.low, axis.high] for axis in rule.windows],
                "output_shape": [axis.outputs for axis in rule.windows],
                "group": groups[leader],
            }
            for rule, leader in zip(rules, leaders, strict=True)
        ],
        "spatial_axes": spatial,
        "to_channels_first": _to_channels_first(spatial, len(geometry.windows)),
        **{
            name: {
                layer: snippet._asdict()
                for layer, snippet in (refusals if problem else write(windows)).items()
            }
            for name, write in (("pytorch", pytorch.snippets), ("onnx", onnx.snippets))
        },
    }


def _to_channels_first(spatial: list[int], rank: int) -> str:
    """The PyTorch expression that makes the `x` of the snippets from a tensor of the input's shape."""
    others = [index for index in range(rank) if index not in spatial]
    order = (*others, *spatial)
    permute = f".permute{order}" * (order != tuple(range(rank)))
    regroup = {0: "[None, None]", 1: "[None]", 2: ""}.get(len(others), f".flatten(0, {len(others) - 2})")
    return f"input{permute}{regroup}"


def comparison_text(stream: TextIO, facts: Facts) -> str:
    rows = [
        [
            rule["label"],
            rule["group"],
            " ".join("{}:{}".format(*rule["padding"][axis]) for axis in facts["spatial_axes"]),
            shape_text(rule["output_shape"]),
        ]
        for rule in facts["conventions"]
    ]
    return (
        table(stream, ["convention", "windows", "padding", "output"], rows, left=3)
        + "Rows with the same letter place their windows alike.\n"
        + _hidden_shifts(facts["conventions"], facts["spatial_axes"])
        + _code(facts)
    )


def _hidden_shifts(rules: Sequence[Facts], spatial: list[int]) -> str:
    """The disagreements that no shape error would ever reveal."""
    chosen, lines = rules[0], {}
    for rule in rules:
        shifts = [rule["padding"][axis][0] - chosen["padding"][axis][0] for axis in spatial]
        if (
            rule["output_shape"] == chosen["output_shape"]
            and rule["group"] != chosen["group"]
            and any(shifts)
        ):
            where = [
                f"{_shift_text(shift)} on axis {axis}"
                for axis, shift in zip(spatial, shifts, strict=True)
                if shift
            ]
            how = _shift_text(shifts[0]) if len(set(shifts)) == 1 else " and ".join(where)
            lines[rule["group"]] = (
                f"{rule['group']} has the shape of A but other values: its windows start {how}.\n"
            )
    return "".join(lines.values())


def _shift_text(cells: int) -> str:
    return f"{abs(cells)} cell{'s' * (abs(cells) > 1)} {'earlier' if cells > 0 else 'later'}"


def _code(facts: Facts) -> str:
    if problem := facts["pytorch"]["max"]["problem"]:
        return f"\nNo PyTorch or ONNX layer reproduces A.\n{problem}\n"
    sizes = [facts["input_shape"][axis] for axis in facts["spatial_axes"]]
    lines = ["", f"To reproduce A, with x = {facts['to_channels_first']} as N x C x {shape_text(sizes)}:"]
    for framework, heading in _FRAMEWORKS.items():
        lines += ["", f"# {heading}"]
        for layer, snippet in facts[framework].items():
            lines += [f"# {_LAYERS[layer]}", *(snippet["lines"] or [f"# None: {snippet['problem']}"])]
    return "\n".join(lines) + "\n"
