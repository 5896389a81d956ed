import os
import sys
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from wincli.cli.flags import (
    Input,
    MissingOptions,
    OutputOptions,
    ReduceOptions,
    ScaleOptions,
    joined,
    option,
    reduction_spec,
    switch,
)
from wincli.cli.rendering.tables import Facts, axis_label, settings_line
from wincli.cli.rendering.terminal import table
from wincli.formats.address import parse_address
from wincli.geometry.naming import Dims
from wincli.specs.segment import is_id_list, parse_id_list, parse_segments

if TYPE_CHECKING:
    from wincli.engine.file_job import FileJob
    from wincli.metadata.dataset import Dataset

EXAMPLES = (
    "wincli segment samples/table.npy --ids samples/ids.npy -r mean",
    "wincli segment samples/in.npy --ids 1,0,1,0 --unsorted -r max",
    "wincli segment samples/image.npy --ids samples/labels.npy --unsorted --compact",
    "wincli segment samples/model.nc --resample month -r mean -o monthly.nc",
)


class SegmentOptions(NamedTuple):
    ids: Annotated[
        str | None, option("Segments", "--ids", "IDS", "An array's address, or a list such as 0,0,1,2.")
    ] = None
    by: Annotated[
        str | None,
        option(
            "Segments",
            "--by",
            "NAME",
            "Or a variable or coordinate of the input, or time.month and the like.",
        ),
    ] = None
    resample: Annotated[
        str | None, option("Segments", "--resample", "PERIOD", "Or each year, season, month, day or hour.")
    ] = None
    bins: Annotated[
        str | None, option("Segments", "--bins", "EDGES", "Group values between edges: 0,10,50 or 0:500:2.")
    ] = None
    unsorted: Annotated[
        bool,
        switch("Segments", "--unsorted", "Ids in any order, or a label image; a negative id drops its row."),
    ] = False
    compact: Annotated[bool, switch("Segments", "--compact", "One row per id present, ascending.")] = False
    ignore_id: Annotated[
        list[str] | None, option("Segments", "--ignore-id", "VALUES", "Drop these ids, as a background.")
    ] = None
    ids_output: Annotated[
        str | None, option("Segments", "--ids-output", "ADDRESS", "Write the id of each row here.")
    ] = None
    num_segments: Annotated[
        str | None,
        option("Segments", "--num-segments", "N", "Rows in the result. Default the largest id + 1."),
    ] = None
    axis: Annotated[
        list[str] | None,
        option(
            "Segments",
            "--axis --axes",
            "AXES",
            "The axes that the ids cover. Default by name, else the first.",
        ),
    ] = None


def command(
    context: typer.Context,
    source: Input,
    segments: SegmentOptions,
    reducing: ReduceOptions,
    outputs: OutputOptions,
    missing: MissingOptions,
    scale: ScaleOptions,
) -> None:
    """Reduce the rows or cells that share an id, a value or a period.

    The default reducer is sum. Ids must never decrease, unless you add --unsorted.
    """
    from wincli.cli.session import Session
    from wincli.operations.segment.operation import reduce_segments

    ids, by, resample, bins, unsorted, compact, ignored, _, count, axes = segments
    spec = parse_segments(
        ids is not None, by, resample, bins, unsorted, compact, joined(ignored), count, joined(axes)
    )
    reduction = reduction_spec("sum", reducing, missing)
    session = Session(context.obj, outputs, scale, reduction, segments.ids_output)
    with session.running() as job:
        data, given = (
            session.open(job, source, spec.axes, key=spec.by),
            None if ids is None else _open_ids(job, ids),
        )
        overlays = session.open_overlays(job, missing.mask, reducing.weights)
        session.deliver(job, reduce_segments(spec, reduction, data, given, overlays, job, outputs.dry_run))

    def summary(facts: Facts, dims: Dims) -> str:
        rows = [[axis_label(axis, dims), size, "-", size] for axis, size in enumerate(facts["input_shape"])]
        for axis in facts["axes"]:
            rows[axis][2] = spec.period or spec.by or ("sorted" if facts["sorted"] else "unsorted")
            if not reduction.subtracts:
                rows[axis][3] = facts["num_segments"] if axis == facts["axis"] else "merged"
        return table(sys.stderr, ["axis", "input", "ids", "output"], rows) + settings_line(facts)

    session.report(summary)


def _open_ids(job: "FileJob", text: str) -> "Dataset":
    from wincli.metadata.dataset import Dataset, Variable
    from wincli.sources import MemoryArray

    if is_id_list(text) and not (text and os.path.isfile(parse_address(text).path)):
        return Dataset((Variable.plain(MemoryArray(parse_id_list(text)), label="the ids"),))
    return job.open(text)
