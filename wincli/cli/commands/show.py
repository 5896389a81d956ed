from typing import Annotated

import typer

from wincli.cli.flags import Input, Quiet, option, switch
from wincli.cli.rendering import terminal
from wincli.specs.index import parse_index

EXAMPLES = (
    "wincli show samples/image.npy",
    "wincli show samples/volume.h5 --index 3,:,:",
    "wincli show samples/climate.nc:sst --index :,9,-1",
)


def command(
    context: typer.Context,
    source: Input,
    index: Annotated[
        str | None,
        option("View", "--index", "INDEX", "Integers and slices, as in 3,:,::2. Default a middle plane."),
    ] = None,
    raw: Annotated[bool, switch("View", "--raw", "Ignore _FillValue, missing_value and packing.")] = False,
    quiet: Quiet = False,
) -> None:
    """Look at an array: its values, a heat map or a sparkline.

    A large array is sampled, so this is quick at any size. Missing cells are blank.
    """
    from wincli.cli.rendering.view import view
    from wincli.formats.opening import open_dataset
    from wincli.geometry.selection import select
    from wincli.staging.workspace import Workspace

    with Workspace() as workspace:
        [data] = open_dataset(source, workspace).variables
        terminal.answer(view(data, select(parse_index(index), data.array.shape), raw))
    terminal.tell(terminal.remarks(context.obj.said, quiet))
