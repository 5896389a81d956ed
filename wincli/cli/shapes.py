"""What the commands that only need a shape share."""

from collections.abc import Callable
from typing import Annotated

from wincli.cli.flags import InputOptions, option
from wincli.cli.rendering import terminal
from wincli.cli.rendering.tables import Facts
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape
from wincli.specs import parsing

ShapeOption = Annotated[
    str | None, option("Window", "--shape", "SIZES", "The input's shape, instead of FILE.")
]


def find_shape(
    files: list[str] | None, shape: str | None, selecting: InputOptions
) -> tuple[Shape, tuple[str | None, ...]]:
    """The shape and its dimension names. NumPy is loaded only for a file."""
    if (not files) == (shape is None):
        raise UsageError("Give the input's shape in one way: as --shape 224,224, or as a FILE.")
    if not files:
        if any(selecting):
            raise UsageError(
                "--index, --select and the like are for a FILE. Give --shape the shape that you mean."
            )
        return parsing.integers(shape, "--shape", 0), ()
    from wincli.engine.inputs import looking_at

    with looking_at(files, selecting.spec()) as variable:
        return variable.array.shape, variable.dims


def give_answer(
    invocation: terminal.Invocation, facts: Facts, draw: Callable[[], str], as_json: bool, quiet: bool
) -> None:
    terminal.answer(terminal.as_json(facts) if as_json else draw())
    terminal.tell(terminal.remarks(invocation.said, quiet))
