"""What went in and what came out, as facts and as text."""

from collections.abc import Sequence
from math import prod
from typing import Any

from wincli.cli.rendering import terminal
from wincli.cli.rendering.tables import Facts, shape_text, type_text
from wincli.formats.address import Address
from wincli.mappings import only_keys, without_keys
from wincli.operations.datasets import Result
from wincli.wording import counted, shorten, size_text

_MOST_RESULTS = 12


def run_facts(results: Sequence[Result], address: Address | None) -> dict[str, Any]:
    """Return the facts of the last step. Those of a chain are about its input, and list each step too."""
    facts = step_facts(results[-1]) | {"output": address and str(address)}
    if len(results) == 1:
        return facts
    steps = list(map(step_facts, results))
    return (
        facts
        | only_keys(steps[0], "input", "input_shape", "input_dtype")
        | {"steps": [without_keys(one, "output") for one in steps]}
    )


def step_facts(result: Result) -> dict[str, Any]:
    given, variables = result.subject, result.variables
    main = next((one for one in variables if one.name == given.name), variables[0]).array
    return {
        "input": given.label,
        "input_shape": list(given.array.shape),
        "input_dtype": type_text(given.array.dtype),
        "output": None,
        "output_shape": list(main.shape),
        "output_dtype": type_text(main.dtype),
        "output_bytes": sum(prod(one.array.shape) * one.array.dtype.itemsize for one in variables),
        "results": [
            {
                "variable": one.name,
                "reducer": one.statistic,
                "shape": list(one.array.shape),
                "dtype": type_text(one.array.dtype),
            }
            for one in variables
        ],
        **result.facts,
    }


def run_text(facts: Facts, place: str, is_dry: bool) -> str:
    results = facts["results"]
    held = (
        f"{len(results):,} arrays"
        if len(results) > 1
        else _array_text(facts["output_shape"], facts["output_dtype"])
    )
    lines = [
        f"in   {facts['input']}: {_array_text(facts['input_shape'], facts['input_dtype'])}",
        f"out  {place}: {held}, {size_text(facts['output_bytes'])}",
    ]
    results = [] if "levels" in facts else results  # which have a table of their own
    for one in results[:_MOST_RESULTS] if len(results) > 1 or "formulas" in facts else ():
        name = " ".join(filter(None, (one["variable"], None if "formulas" in facts else one["reducer"])))
        lines.append(f"     {name}: {_array_text(one['shape'], one['dtype'])}")
    lines += [f"     and {len(results) - _MOST_RESULTS:,} more"] * (len(results) > _MOST_RESULTS)
    if is_dry:
        lines += [
            f"plan {stage['stage']}: {counted(stage['tiles'], 'tile')}, "
            f"{counted(stage['jobs'], 'job')}, up to {size_text(stage['memory'])}"
            for stage in facts["plan"]
        ]
        lines.append("Dry run: nothing was written.")
    return terminal.printable_lines(lines)


def _array_text(shape: Sequence[int], dtype: str) -> str:
    return f"{shape_text(shape)} {shorten(dtype)}"
