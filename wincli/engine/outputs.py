"""How much of a result an output takes, and what the user is told of the rest."""

import numpy as np

from wincli import notices
from wincli.formats.destination import Destination
from wincli.metadata.attributes import history_line
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.decoding import DECODING_ATTRIBUTES, MARKER_ATTRIBUTES, RANGE_ATTRIBUTES
from wincli.operations.datasets import Result
from wincli.specs.reduction import ReductionSpec
from wincli.views.unmarked import counting_default_fill

_MOST_HISTORY = 2000


def dataset_for(
    destination: Destination, result: Result, command: str, spec: ReductionSpec | None
) -> Dataset:
    if destination.format.keeps_metadata:
        shown = command if len(command) < _MOST_HISTORY else f"{command[:_MOST_HISTORY]} ..."
        dataset = result.described()._replace(history=history_line(shown))
        return dataset if destination.format.name == "nc" else dataset.mapped(counting_default_fill)
    if destination.format.is_text and (destination.spec.table or result.variables[1:]):
        return with_axes(result)
    remedy = "Use --format nc to keep" if destination.is_stream else "Write .h5, .nc or .zarr to keep"
    variables = without_attributes(result, f"{remedy} their meaning.")
    if destination.format.is_text and result.variables[0].statistic and any(result.variables[0].dims):
        notices.note("The values are written alone; --table adds a header and their coordinates.")
    marker = result.variables[0].attributes.get("_FillValue")
    is_piped = destination.is_stream and not (destination.format.is_text or destination.format.holds_several)
    if is_piped and marker is not None and spec and _has_declared_gaps(result.subject, spec):
        notices.warn(
            f"A .npy stream can't declare that {marker!s} marks a missing result, so the next command will "
            f"take it for data. {remedy} that, with the names and coordinates."
        )
    return Dataset(variables)


def without_attributes(result: Result, remedy: str) -> tuple[Variable, ...]:
    """For an output that has none, with a warning of what is lost. A marker of NaN speaks for itself."""
    for variable in result.variables:
        given = {name: variable.attributes.get(name) for name in DECODING_ATTRIBUTES}
        lost = [
            name
            for name, value in given.items()
            if value is not None and np.any(np.ravel(value) == np.ravel(value))
        ]
        if lost and not variable.statistic:
            notices.warn(
                f"The values are as stored, but this output can't carry their {', '.join(lost)}. {remedy}"
            )
    return tuple(map(counting_default_fill, result.variables))


def _has_declared_gaps(variable: Variable, spec: ReductionSpec) -> bool:
    """Whoever passes --skip-nan or --nodata knows to pass it again."""
    is_declared = not spec.missing.raw and {*MARKER_ATTRIBUTES, *RANGE_ATTRIBUTES} & set(variable.attributes)
    return bool(is_declared) or spec.marker is not None


def with_axes(result: Result) -> Dataset:
    """With the coordinates that a table shows. What becomes of the others is of no concern."""
    with notices.muted():
        dataset = result.described()
    found = (dataset.axis_coordinate(one, dim) for one in dataset.variables for dim in one.dims)
    axes = {coordinate.name for coordinate in found if coordinate}
    return dataset._replace(coordinates=tuple(one for one in dataset.coordinates if one.name in axes))
