import typer

from wincli.cli.flags import Input, InputOptions, OutputOptions, ScaleOptions

EXAMPLES = (
    "wincli copy samples/climate.nc -o climate.zarr",
    "wincli copy samples/volume.h5 --chunks 8,16,16 --compression gzip -o rechunked.h5",
)


def command(
    context: typer.Context,
    source: Input,
    selecting: InputOptions,
    outputs: OutputOptions,
    scale: ScaleOptions,
) -> None:
    """Convert, rechunk or join files, or take a part of one.

    Changes no value. Of a file with several variables it takes all, if the output can hold them.
    """
    from wincli.cli.session import Session
    from wincli.operations.datasets import Result

    session = Session(context.obj, selecting, outputs, scale)
    session.run(source, lambda inputs: Result.unchanged(inputs.data(takes_all=True)))
