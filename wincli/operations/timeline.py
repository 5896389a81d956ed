"""Finding the time axis of a dataset."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, Array
from wincli.errors import UsageError
from wincli.geometry.naming import find_axes
from wincli.metadata.attributes import last_cell_method, reduced_attributes
from wincli.metadata.dataset import Dataset, Encoding, Variable
from wincli.metadata.decoding import Decoding
from wincli.metadata.keys import counts_since_a_date, spells_dates
from wincli.metadata.references import BOUNDS
from wincli.metadata.times import Clock, TimeUnits
from wincli.specs.axes import Axes
from wincli.views.dates import as_counts
from wincli.views.mapped import Mapped
from wincli.views.numbers import as_floats, coordinate_decoding
from wincli.views.selected import selected
from wincli.wording import named_few

_STEPS_AT_A_TIME = 2**18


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


def placing_times(dataset: Dataset, time: Variable, period_of: Callable[[Clock, Array], Array]) -> Variable:
    """Return the instants that decide which period each step belongs to.

    They are the middles of its bounds, since models often stamp a month at its end. `period_of` numbers
    the periods of some hours. Where it gives the same for the stamps, these are returned as they are.
    """
    middles, units = step_middles(dataset, time), times_of(time)
    if not (middles and units):
        return time
    clock = Clock.of(units)

    def periods(times: Variable) -> Iterator[Array]:
        decoding = coordinate_decoding(times)
        for _, stored in times.array.slabs(_STEPS_AT_A_TIME):
            counts, present = decoding.decode(stored)
            known = np.isfinite(counts) if present is None else present & np.isfinite(counts)
            yield period_of(clock, clock.hours(np.where(known, counts, 0)))

    if all(map(np.array_equal, periods(time), periods(middles))):
        return time
    return middles if goes_by_bounds(dataset, time) else time


def step_middles(dataset: Dataset, time: Variable) -> Variable | None:
    """Return the middle of each step's bounds, in the units of `time`.

    The bounds of a climatology span many years, and those of a moving statistic overlap. Both go by stamps.
    """
    bounds = None if "climatology" in time.attributes else time_bounds(dataset, time)
    if not bounds or len(time.dims) != 1 or not bounds.holds_numbers or _do_overlap(bounds):
        return None
    ends = [
        selected(bounds.array, (range(time.array.shape[0]), end)) for end in (0, bounds.array.shape[1] - 1)
    ]
    middle = partial(_middles, coordinate_decoding(time), coordinate_decoding(bounds))
    return time._replace(
        array=Mapped(middle, FLOAT64, time.array, *ends),
        attributes=reduced_attributes(time.attributes, "value"),
        encoding=Encoding(),
    )


def _do_overlap(bounds: Variable) -> bool:
    """Return whether the first steps share more than a tenth of their length with the next."""
    edges = next((values for _, values in as_floats(bounds).slabs(2**12)), np.zeros((0, 2)))
    starts, stops = edges.min(axis=1), edges.max(axis=1)
    shared = np.minimum(stops[1:], stops[:-1]) - np.maximum(starts[1:], starts[:-1])
    is_repeated = (starts[1:] == starts[:-1]) & (stops[1:] == stops[:-1])
    return bool(((shared > (stops - starts)[1:] / 10) & ~is_repeated).any())


def _middles(own: Decoding, of_bounds: Decoding, stamps: Array, starts: Array, stops: Array) -> Array:
    middles = (of_bounds.as_floats(starts) + of_bounds.as_floats(stops)) / 2
    return np.where(np.isnan(middles), own.as_floats(stamps), middles)


def goes_by_bounds(dataset: Dataset, time: Variable) -> bool:
    """Return whether the variables along a time axis describe its steps, rather than their instants."""
    along = [one for one in dataset.variables if time.dims[0] in one.dims]
    names = {time.dims[0], time.base_name, time.attributes.get("standard_name")}
    instants = [one.name for one in along if last_cell_method(one.attributes, names) == "point"]
    if 0 < len(instants) < len(along):
        raise UsageError(
            f"The stamps of {time.name} lie in other periods than their bounds. Instants "
            f"({named_few(instants)}) go by the stamps and the other variables by the bounds, so take each "
            "kind apart with --vars."
        )
    return not instants


def step_lengths(dataset: Dataset, time: Variable) -> Array:
    """Return the length of each step, in the unit of the time axis."""
    bounds, units = time_bounds(dataset, time), times_of(time)
    assert units
    edges = as_floats(bounds).read_all() if bounds else None
    if edges is not None and "climatology" not in time.attributes:
        return np.asarray(np.ptp(edges, axis=1))
    clock = Clock.of(units)
    if edges is not None and np.isfinite(edges).all():
        return clock.lengths_within_a_cycle(edges.min(axis=1), edges.max(axis=1))
    stamps = as_floats(time).read_all()
    months = clock.periods(clock.hours(stamps), "month") if np.isfinite(stamps).all() else np.zeros(0)
    days = abs(np.diff(clock.hours(stamps))) / 24 if len(months) else np.zeros(0)
    if not (len(days) and len(set(months.tolist())) == len(months) and 28 <= np.median(days) <= 31):
        raise UsageError(
            f"--weights time takes the length of each step from its bounds, and {time.name} has none. "
            "Add them, as `cdo settbounds,STEP` does, or give the lengths as a file."
        )
    notices.note(f"{time.name} has no bounds, so each step is taken for its whole month.")
    return clock.counts(clock.period_starts(months + 1, "month")) - clock.counts(
        clock.period_starts(months, "month")
    )
