"""A dataset as a table: a column for each axis and each result, and a row for each cell, in C order."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array, DType, on_axis
from wincli.decoding import Decoding
from wincli.geometry.boxes import Box, Shape
from wincli.mappings import only_keys
from wincli.model.dataset import Dataset, headings
from wincli.model.grid import Grid
from wincli.model.times import TimeUnits, counts_since_a_date
from wincli.model.values import Values
from wincli.model.variable import Variable
from wincli.records import NamedTuple
from wincli.sources import MemoryArray, Source
from wincli.views.mapped import Mapped
from wincli.views.shaped import Broadcast
from wincli.views.spooled import Spooled
from wincli.wording import named_few

# The attributes that Parquet keeps with a column.
COLUMN_ATTRIBUTES = ("units", "long_name", "utc_offsets")


class Column(NamedTuple):
    heading: str
    # Its field in the records; None for an axis that is only counted.
    field: str | None
    # That along which it varies, if only one.
    axis: int | None = None
    decoding: Decoding | None = None
    times: TimeUnits | None = None
    with_time: bool = True
    attributes: Mapping[str, Any] = {}

    def decoded(self, stored: Array) -> tuple[Array, Array | None]:
        """Return the values, and which of them are present, if not all."""
        values, present = self.decoding.decode(stored) if self.decoding else (stored, None)
        if self.times:
            present = np.isfinite(values) if present is None else present & np.isfinite(values)
        elif values.dtype.kind in "mM":
            present = ~np.isnat(values)
        return values, None if present is None or present.all() else present

    def stored(self, box: Box, records: Array) -> Array:
        """Return the column's values in a box: for each cell, or for each place along its one axis."""
        if self.axis is None:
            return records[self.field].reshape(-1)
        if self.field is None:
            return np.arange(box[self.axis].start, box[self.axis].stop)
        return records[self.field][tuple(slice(None) if axis == self.axis else 0 for axis in range(len(box)))]

    def places(self, shape: Shape) -> Array | None:
        """Return which of the stored values each row of a box has, or None if each has its own."""
        if self.axis is None or len(shape) == 1:
            return None
        return np.broadcast_to(on_axis(np.arange(shape[self.axis]), self.axis, len(shape)), shape).reshape(-1)


class Table(NamedTuple):
    columns: tuple[Column, ...]
    # Of the results' shape, with a field for each column that has values.
    records: Source


def tabulate(dataset: Dataset) -> Table:
    variables = [one.self_contained() for one in dataset.variables]
    frame = max(variables, key=lambda one: (one.statistic is not None, len(one.dims)))
    fitting = [(one, axes) for one in variables if (axes := _axes_in(frame, one)) is not None]
    if others := [one.name for one in variables if _axes_in(frame, one) is None]:
        notices.warn(
            f"Left out of the table, whose rows are the cells of {frame.name}: "
            f"{named_few(list(dict.fromkeys(others)))}. "
            "Pick them with --vars."
        )
    shape, columns = frame.array.shape, []
    sources: list[Source] = []

    def add(
        heading: str, values: Values, source: Source, axis: int | None = None, is_result: bool = False
    ) -> None:
        decoding = values.decoding() if values.holds_numbers else None
        is_dated = counts_since_a_date(values.attributes)
        # A result's floats are NaN where they are missing, or as --marker has asked.
        if is_result and values.array.dtype.kind == "f" and not is_dated:
            decoding = None
        times = values.times if decoding else None
        if decoding and is_dated and not times:
            notices.warn(
                f"Times in {values.attributes['units']!r} name no dates in their calendar, and stay numbers."
            )
        # Where every time on an axis is a midnight, only its date is shown.
        counts = (slab for _, slab in values.floats().slabs()) if times and axis is not None else None
        with_time = not (times and counts and all(times.are_midnights(one[one == one]) for one in counts))
        columns.append(
            Column(
                heading,
                str(len(sources)),
                axis,
                decoding,
                times,
                with_time,
                only_keys(values.attributes, *COLUMN_ATTRIBUTES),
            )
        )
        sources.append(source)

    for heading, (variable, axes) in zip(headings([one for one, _ in fitting]), fitting, strict=True):
        array = Spooled(variable.array) if len(fitting) > 1 else variable.array
        is_aligned = axes == list(range(len(shape)))
        add(
            heading,
            variable,
            array if is_aligned else Broadcast(array, axes, shape),
            is_result=bool(variable.statistic),
        )
    for axis, dim in enumerate(frame.dims):
        labels = _labels(frame.grid, axis)
        keys: list[Values] = [
            one
            for one in dataset.coordinates
            if one.is_key and dim and one.dims == (dim,) and one is not labels
        ]
        heading = "id" if axis == frame.id_axis else (labels and labels.base_name) or dim or f"axis_{axis}"
        if labels and labels.array.dtype.kind not in "cV":
            add(heading, labels, Broadcast(Spooled(labels.array), [axis], shape), axis)
        elif not any(one.is_key for one in frame.grid.coordinates):
            columns.append(Column(heading, None, axis))
        for key in keys:
            add(key.base_name, key, Broadcast(Spooled(key.array), [axis], shape), axis)
    ordered, taken = [], set()
    for column in (*columns[len(fitting) :], *columns[: len(fitting)]):
        while column.heading in taken:
            column = column._replace(heading=f"{column.heading}_")
        taken.add(column.heading)
        ordered.append(column)
    dtype = np.dtype([(str(number), source.dtype) for number, source in enumerate(sources)])
    return Table(tuple(ordered), Mapped(partial(_as_records, dtype), dtype, *sources))


def _labels(grid: Grid, axis: int) -> Values | None:
    """Return what the column of an axis shows: the names of channels, or else the positions."""
    names = [channel.name for channel in grid.channels] if axis == grid.channel_axis else []
    if any(names):
        return Values(array=MemoryArray(np.array([name or str(number) for number, name in enumerate(names)])))
    is_turned = grid.rotation and axis in (grid.plane or ())
    positions = None if is_turned or not grid.axes[axis].name else grid.axes[axis].positions
    # Months since a date have to become days, and local times need their offsets.
    return (
        positions.as_counts()
        if positions and (positions.holds_numbers or "utc_offsets" in positions.attributes)
        else positions
    )


def _axes_in(frame: Variable, variable: Variable) -> list[int] | None:
    """Return the frame's axis for each of the variable's, or None if the frame lacks one."""
    if (variable.dims, variable.array.shape) == (frame.dims, frame.array.shape):
        return list(range(len(frame.dims)))
    fits = len(variable.sizes) == len(variable.dims) and variable.sizes.items() <= frame.sizes.items()
    return [frame.dims.index(dim) for dim in variable.dims] if fits else None


def _as_records(dtype: DType, *fields: Array) -> Array:
    records = np.empty(fields[0].shape, dtype)
    for number, values in enumerate(fields):
        records[str(number)] = values
    return records
