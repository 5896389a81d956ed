import sys
from functools import partial
from typing import Annotated, NamedTuple

import typer

from wincli.cli.flags import (
    AsJson,
    DryRun,
    Force,
    Input,
    InputOptions,
    Nodata,
    OutputOptions,
    Quiet,
    ScaleOptions,
    SkipNan,
    comma_joined,
    option,
    switch,
)
from wincli.cli.rendering.tables import Facts, settings_line, shape_text, spacing_text
from wincli.cli.rendering.terminal import table
from wincli.errors import UsageError
from wincli.geometry.naming import Dims
from wincli.specs.pyramid import parse_pyramid, pyramid_output, pyramid_reducer
from wincli.specs.reduction import parse_reduction
from wincli.wording import listed

EXAMPLES = (
    "wincli pyramid samples/volume.h5 --levels 3 --voxel-size 2,0.5,0.5 --unit um -o volume.ome.zarr",
    "wincli pyramid samples/labels.npy --levels 2 -r mode -o labels.h5",
)


class LevelOptions(NamedTuple):
    block: Annotated[
        str | None, option("Levels", "--block", "SIZES", "The factor from one level to the next. Default 2.")
    ] = None
    axes: Annotated[
        list[str] | None,
        option("Levels", "--axes --axis", "AXES", "Those that shrink. Default the spatial ones."),
    ] = None
    levels: Annotated[
        str | None,
        option("Levels", "--levels", "N", "How many, with the input. Default down to 256 cells a side."),
    ] = None
    reducer: Annotated[
        str | None,
        option("Levels", "-r --reducer", "NAME", "mean (the default), min, max, or mode for labels."),
    ] = None
    names: Annotated[
        str | None,
        option("Image", "--names", "NAMES", "Of the axes. Default the input's, else the last of t,c,z,y,x."),
    ] = None
    transpose: Annotated[
        bool, switch("Image", "--transpose", "Store the axes in OME's order, t,c,z,y,x.")
    ] = False
    voxel_size: Annotated[
        str | None,
        option("Image", "--voxel-size", "SIZES", "For each spatial axis. Default the input's, else 1."),
    ] = None
    unit: Annotated[
        str | None, option("Image", "--unit", "UNIT", "Of the voxel size, such as micrometer.")
    ] = None
    ome_version: Annotated[
        str | None, option("Image", "--ome-version", "VERSION", "0.5 (the default) or 0.4.")
    ] = None
    skip_nan: SkipNan = False
    nodata: Nodata = None


class PlaceOptions(NamedTuple):
    output: Annotated[
        str | None,
        option(
            "Output", "-o --output", "ADDRESS", "NAME.ome.zarr or .h5; out/{stem}.ome.zarr for each input."
        ),
    ] = None
    force: Force = False
    dry_run: DryRun = False
    json: AsJson = False
    quiet: Quiet = False


def command(
    context: typer.Context,
    source: Input,
    asked: LevelOptions,
    place: PlaceOptions,
    selecting: InputOptions,
    scale: ScaleOptions,
) -> None:
    """Make an OME-Zarr or HDF5 pyramid for a viewer.

    Each level is binned from the input itself, keeps its type, and has its own scale and translation.
    """
    from wincli.cli.session import Session
    from wincli.engine import commands

    if not (place.output or place.dry_run):
        raise UsageError("A pyramid needs a place. Add -o NAME.ome.zarr, or -o NAME.h5.")
    spec = parse_pyramid(
        asked.block,
        comma_joined(asked.axes),
        asked.levels,
        asked.names,
        asked.voxel_size,
        asked.unit,
        asked.transpose,
    )
    reducing = parse_reduction(
        "mean",
        asked.reducer and pyramid_reducer(asked.reducer),
        skip_nan=asked.skip_nan,
        nodata=comma_joined(asked.nodata),
    )
    outputs = OutputOptions(**place._asdict())._replace(output=place.output or "pyramid.ome.zarr")

    def summary(facts: Facts, dims: Dims) -> str:
        rows = [
            [number, shape_text(level["shape"]), spacing_text(level["scale"], facts["units"])]
            for number, level in enumerate(facts["levels"])
        ]
        return table(sys.stderr, ["level", listed(facts["names"]), "spacing"], rows, left=3) + settings_line(
            facts
        )

    session = Session(
        context.obj, selecting, outputs, scale, reducing, kind=pyramid_output(asked.ome_version)
    )
    session.run(source, partial(commands.levels, spec, reducing), summary)
