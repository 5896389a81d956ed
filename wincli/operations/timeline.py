"""Finding the time axis of a dataset."""

from collections.abc import Sequence
from functools import partial

from wincli import notices
from wincli.arrays import FLOAT64
from wincli.errors import UsageError
from wincli.geometry.naming import find_axes
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.keys import counts_since_a_date, spells_dates
from wincli.metadata.references import BOUNDS
from wincli.metadata.times import TimeUnits
from wincli.specs.axes import Axes
from wincli.views.dates import as_counts
from wincli.views.mapped import Mapped
from wincli.views.numbers import as_floats
from wincli.wording import named_few


def times_of(variable: Variable) -> TimeUnits | None:
    with notices.muted():
        return TimeUnits.of(as_counts(variable).attributes)


def time_axis(
    dataset: Dataset, variables: Sequence[Variable], flag: str, axes: Axes | None = None
) -> Variable:
    """The coordinate, as counts. Of several, `axes` picks one."""
    dims = [
        (one, one.dims[axis])
        for one in variables
        for axis in (find_axes(axes, one.dims, bool(variables[1:])) if axes else range(len(one.dims)))
        if axis is not None
    ]
    own = [found for one, dim in dims if (found := dataset.axis_coordinate(one, dim)) and times_of(found)]
    along = {(dim,) for _, dim in dims if dim}
    others = [one for one in dataset.members if one.dims in along and times_of(one)]
    declared = [one for one in others if one.attributes.get("standard_name") == "time"]
    times = {one.name: one for one in own or declared or others}
    if len(times) > 1:
        raise UsageError(
            f"{flag}: the input has several time coordinates: {named_few(list(times))}. Pick one with --axis."
        )
    if not times:
        if spelled := [
            one for one in dataset.coordinates if one.dims in along and spells_dates(one.attributes)
        ]:
            raise UsageError(
                f"{flag}: {spelled[0].name} holds dates as digits. Make counts of them with `cdo -r copy`."
            )
        odd = [
            one for one in dataset.coordinates if one.dims in along and counts_since_a_date(one.attributes)
        ]
        if odd:
            raise UsageError(
                f"{flag}: {odd[0].name} is in {odd[0].attributes['units']!r}, which names no dates in its "
                "calendar. Convert it to days, as `cdo settunits,days` does."
            )
        raise UsageError(
            f"{flag} needs a time axis, and {variables[0].label} has none{' among --axis' * bool(axes)}. "
            "Give it a coordinate with units such as 'days since 2000-01-01' or, in text, a column of dates."
        )
    return as_counts(*times.values())


def bounds_of(dataset: Dataset, coordinate: Variable) -> Variable | None:
    """Those that fit it, with a last axis for the vertices."""
    named = dataset.named_by(coordinate, BOUNDS)
    return next((one for one in named if one.array.shape[:-1] == coordinate.array.shape), None)


def time_bounds(dataset: Dataset, time: Variable) -> Variable | None:
    """As counts of the same units as `time`."""
    if not (found := bounds_of(dataset, time)):
        return None
    bounds, units = as_counts(found), times_of(time)
    own = times_of(bounds._replace(attributes={"calendar": units and units.calendar, **bounds.attributes}))
    if not (own and units) or own == units:
        return bounds
    counts = Mapped(partial(own.converted, other=units), FLOAT64, as_floats(bounds))
    return bounds._replace(array=counts, attributes={})
