import sys

import typer

from wincli.cli.flags import AsJson, Quiet, ShapeFile, WindowOptions
from wincli.cli.shapes import ShapeOption, find_shape, give_answer
from wincli.cli.tables import settings_line, window_table
from wincli.geometry.windows import resolve

EXAMPLES = (
    "wincli padding --shape 5,5 --window 2,2",
    "wincli padding samples/image.npy -w 3 -s 2 --json",
)


def command(
    context: typer.Context,
    file: ShapeFile = None,
    shape: ShapeOption = None,
    *,
    windows: WindowOptions,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Work out the padding and the output shape of a window.

    Takes the geometry flags of reduce-window, but here the padding defaults to same.
    """
    sizes, dims = find_shape(file, shape)
    facts = resolve(windows.flags(), sizes, dims, default_padding="same").facts()
    give_answer(
        context.obj,
        facts,
        lambda: window_table(sys.stdout, facts, dims) + settings_line(facts),
        as_json,
        quiet,
    )
