"""What the commands that only need a shape share."""

from collections.abc import Callable
from typing import Annotated

from wincli import parsing
from wincli.cli import terminal
from wincli.cli.flags import option
from wincli.cli.tables import Facts
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape

ShapeOption = Annotated[
    str | None, option("Window", "--shape", "SIZES", "The input's shape, instead of FILE.")
]


def find_shape(file: str | None, shape: str | None) -> tuple[Shape, tuple[str | None, ...]]:
    """The shape and its dimension names. NumPy is loaded only for a file."""
    if (file is None) == (shape is None):
        raise UsageError("Give the input's shape in one way: as --shape 224,224, or as a FILE.")
    if file is None:
        return parsing.integers(shape, "--shape", 0), ()
    from wincli.storage.files import Workspace
    from wincli.storage.locate import open_input

    with Workspace() as workspace:
        variable = open_input(file, workspace)
    return variable.array.shape, variable.meta.dims


def give_answer(
    invocation: terminal.Invocation, facts: Facts, draw: Callable[[], str], as_json: bool, quiet: bool
) -> None:
    terminal.answer(terminal.as_json(facts) if as_json else draw())
    terminal.tell(terminal.remarks(invocation.said, quiet))
