import sys
from typing import Annotated, NamedTuple

from wincli.cli.chains import ArrayCommand
from wincli.cli.flags import (
    FormulaOptions,
    Input,
    InputOptions,
    MissingOptions,
    OutputOptions,
    ReduceOptions,
    ScaleOptions,
    comma_joined,
    option,
    overlay_spec,
    reduction_spec,
    switch,
)
from wincli.cli.rendering.tables import Facts, axis_label, settings_line
from wincli.cli.rendering.terminal import table
from wincli.engine.steps import SegmentStep
from wincli.errors import UsageError
from wincli.geometry.naming import Dims
from wincli.specs.segment import parse_segments

EXAMPLES = (
    "wincli segment samples/table.npy --ids samples/ids.npy -r mean",
    "wincli segment samples/in.npy --ids 1,0,1,0 --unsorted -r max",
    "wincli segment samples/image.npy --ids samples/labels.npy --unsorted --compact",
    "wincli segment samples/model.nc --resample month -r mean -o monthly.nc",
)
COMMON = ("ids", "labels", "unsorted", "by", "resample", "reducer", "output")


class SegmentOptions(NamedTuple):
    ids: Annotated[str | None, option("Segments", "--ids", "IDS", "An array, or a list such as 0,0,1,2.")] = (
        None
    )
    labels: Annotated[
        str | None, option("Segments", "--labels", "ADDRESS", "Or a label image, whose 0 is background.")
    ] = None
    by: Annotated[
        list[str] | None,
        option(
            "Segments",
            "--by",
            "NAME",
            "Or a variable, a formula or time.month.",
        ),
    ] = None
    resample: Annotated[
        str | None, option("Segments", "--resample", "PERIOD", "Or year, season, month, day or hour.")
    ] = None
    bins: Annotated[
        str | None, option("Segments", "--bins", "EDGES", "Group values between edges: 0,10,50 or 0:500:2.")
    ] = None
    unsorted: Annotated[
        bool,
        switch("Segments", "--unsorted", "Ids in any order, or a label image."),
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
    source: Input,
    segments: SegmentOptions,
    reducing: ReduceOptions,
    formulas: FormulaOptions,
    outputs: OutputOptions,
    selecting: InputOptions,
    missing: MissingOptions,
    scale: ScaleOptions,
) -> ArrayCommand:
    """Reduce the rows or cells that share an id, a value or a period.

    The default reducer is sum. Ids must never decrease, unless --unsorted.
    """
    ids, labels, by, resample, bins, unsorted, compact, ignored, _, count, axes = segments
    if by and len(by) > 1:
        raise UsageError(
            "--by is given twice, and rows are grouped by one key. For months of each year, use --resample."
        )
    spec = parse_segments(
        ids is not None,
        comma_joined(by),
        resample,
        bins,
        unsorted,
        compact,
        comma_joined(ignored),
        count,
        comma_joined(axes),
        labels is not None,
    )
    reduction = reduction_spec("sum", reducing, formulas, missing)

    def summary(facts: Facts, dims: Dims) -> str:
        rows = [[axis_label(axis, dims), size, "-", size] for axis, size in enumerate(facts["input_shape"])]
        for axis in facts["axes"]:
            rows[axis][2] = spec.period or spec.by or ("sorted" if facts["sorted"] else "unsorted")
            if reduction.is_reduced:
                rows[axis][3] = facts["num_segments"] if axis == facts["axis"] else "merged"
        return table(sys.stderr, ["axis", "input", "ids", "output"], rows) + settings_line(facts)

    step = SegmentStep(
        selecting.spec(),
        spec,
        reduction,
        overlay_spec(formulas, missing, reducing),
        labels if ids is None else ids,
        segments.ids_output,
    )
    return ArrayCommand(source, step, outputs, scale, summary)
