import os
import re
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
    switch,
)
from wincli.cli.tables import Facts, axis_label, settings_line
from wincli.cli.terminal import table
from wincli.errors import UsageError

if TYPE_CHECKING:
    from wincli.engine.job import Job
    from wincli.metadata.variable import Variable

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
    from wincli.metadata.variable import Metadata, Variable
    from wincli.operations.reduction import ReduceFlags
    from wincli.operations.reverse import copy_of
    from wincli.operations.segment import SegmentFlags, SegmentOperation

    if source == ids == "-":
        raise UsageError(
            "The data and the ids can't both come from standard input. Give one as a file or <(...)."
        )
    session = Session(context.obj, outputs, scale)
    ids_output = None if segments.ids_output is None else session.second_output(segments.ids_output)
    with session.running(ids_output) as job:
        data, id_array = job.open(source), _open_ids(job, ids)
        flags = SegmentFlags(
            segments.unsorted, segments.num_segments, joined(segments.axis), segments.compact
        )
        operation = SegmentOperation(
            data, id_array, flags, ReduceFlags(**reducing._asdict(), **missing._asdict())
        )
        # Even a dry run must read the ids, unless the flags say how many segments there are.
        reads_ids = not outputs.dry_run or segments.num_segments is None
        if reads_ids:
            job.fetch(id_array)
        operation.bind(job.plan, job.run_early, reads_ids)
        labels = Variable(operation.labels(), Metadata("ids"))
        session.deliver(job, operation, (copy_of(labels), ids_output) if ids_output else None)

    def summary(facts: Facts) -> str:
        first, rank = facts["axis"], len(facts["ids_shape"])
        rows = [
            [axis_label(axis, data.meta.dims), size, "-", size]
            for axis, size in enumerate(facts["input_shape"])
        ]
        for axis in range(first, first + rank):
            rows[axis][2:] = (
                "sorted" if facts["sorted"] else "unsorted",
                facts["num_segments"] if axis == first else "merged",
            )
        return table(sys.stderr, ["axis", "input", "ids", "output"], rows) + settings_line(facts)

    session.report(summary)


def _open_ids(job: "Job", text: str) -> "Variable":
    from wincli.arrays import MemoryArray
    from wincli.metadata.variable import Variable
    from wincli.operations.segment_ids import inline_ids
    from wincli.storage.address import parse_address

    # A list starts like a number, and has no suffix or name as an address does.
    like_a_list = re.match(r"[\ufeff\s(\[]*(?:[-+\u2212]?\.?\d|[)\]]|$)", text) and not re.search(
        r"\.[A-Za-z]|[:/]", text
    )
    has_lines = "\n" in text.strip()
    if (like_a_list or has_lines) and not (text and os.path.isfile(parse_address(text).path)):
        return Variable(MemoryArray(inline_ids(text)), label="the ids")
    return job.open(text)
