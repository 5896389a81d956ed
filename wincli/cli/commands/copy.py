import typer

from wincli.cli.flags import Input, OutputOptions, ScaleOptions

EXAMPLES = (
    "wincli copy samples/climate.nc -o climate.zarr",
    "wincli copy samples/volume.h5 --chunks 8,16,16 --compression gzip -o rechunked.h5",
)


def command(context: typer.Context, source: Input, outputs: OutputOptions, scale: ScaleOptions) -> None:
    """Convert or rechunk a file, or take some of its variables.

    Changes no value. Of a file with several variables it takes all, if the output can hold them.
    """
    from wincli.cli.session import Session
    from wincli.operations.datasets import Result

    session = Session(context.obj, outputs, scale)
    with session.running() as job:
        session.deliver(job, Result.unchanged(session.open(job, source, None, takes_all=True)))
    session.report(lambda facts, dims: "")
