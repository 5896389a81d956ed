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
from wincli.errors import UsageError
from wincli.formats.address import parse_address
from wincli.geometry.naming import Dims
from wincli.specs.segment import is_id_list, parse_id_list, parse_segments

if TYPE_CHECKING:
    from wincli.engine.file_job import FileJob
    from wincli.metadata.dataset import Variable

EXAMPLES = (
    "wincli segment samples/table.npy --ids samples/ids.npy -r mean",
    "wincli segment samples/in.npy --ids 1,0,1,0 --unsorted -r max",
    "wincli segment samples/image.npy --ids samples/labels.npy --unsorted --compact",
)


class SegmentOptions(NamedTuple):
    unsorted: Annotated[
        bool,
        switch("Segments", "--unsorted", "Ids in any order, or a label image; a negative id drops its row."),
    ] = False
    compact: Annotated[bool, switch("Segments", "--compact", "One row per id present, ascending.")] = False
    ids_output: Annotated[
        str | None, option("Segments", "--ids-output", "ADDRESS", "Write the id of each row here.")
    ] = None
    num_segments: Annotated[
        str | None,
        option("Segments", "--num-segments", "N", "Rows in the result. Default the largest id + 1."),
    ] = None
    axis: Annotated[
        list[str] | None, option("Segments", "--axis --axes", "AXIS", "The axis to group. Default 0.")
    ] = None


def command(
    context: typer.Context,
    source: Input,
    ids: Annotated[str, option("Segments", "--ids", "IDS", "An array's address, or a list such as 0,0,1,2.")],
    segments: SegmentOptions,
    reducing: ReduceOptions,
    outputs: OutputOptions,
    missing: MissingOptions,
    scale: ScaleOptions,
) -> None:
    """Reduce the rows or cells that share an id.

    The default reducer is sum. Ids must never decrease, unless you add --unsorted.
    """
    from wincli.cli.session import Session
    from wincli.operations.segment.operation import reduce_segments

    if source == ids == "-":
        raise UsageError(
            "The data and the ids can't both come from standard input. Give one as a file or <(...)."
        )
    spec = parse_segments(segments.unsorted, segments.num_segments, joined(segments.axis), segments.compact)
    reduction = reduction_spec("sum", reducing, missing)
    session = Session(context.obj, outputs, scale, reduction, segments.ids_output)
    with session.running() as job:
        data = session.open(job, source, spec.axis)
        session.deliver(
            job, reduce_segments(spec, reduction, data, _open_ids(job, ids), job, outputs.dry_run)
        )

    def summary(facts: Facts, dims: Dims) -> str:
        first, rank = facts["axis"], len(facts["ids_shape"])
        rows = [[axis_label(axis, dims), size, "-", size] for axis, size in enumerate(facts["input_shape"])]
        for axis in range(first, first + rank):
            rows[axis][2:] = (
                "sorted" if facts["sorted"] else "unsorted",
                facts["num_segments"] if axis == first else "merged",
            )
        return table(sys.stderr, ["axis", "input", "ids", "output"], rows) + settings_line(facts)

    session.report(summary)


def _open_ids(job: "FileJob", text: str) -> "Variable":
    from wincli.metadata.dataset import Variable
    from wincli.sources import MemoryArray

    if is_id_list(text) and not (text and os.path.isfile(parse_address(text).path)):
        return Variable.plain(MemoryArray(parse_id_list(text)), label="the ids")
    return job.open(text).variables[0]
