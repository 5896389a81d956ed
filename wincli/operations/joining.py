"""--concat and --stack: several datasets as one."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.boxes import without
from wincli.geometry.naming import find_axes
from wincli.model.axis import STACK_NAME, Axis, Role
from wincli.model.channels import Channel
from wincli.model.comparison import coordinate_difference, in_frame_of
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.encoding import Encoding
from wincli.model.regridding import Regridder
from wincli.model.variable import Variable
from wincli.operations.joined_axes import in_order, joined_axis, unrepeated
from wincli.operations.joined_values import joined_coordinate, joined_values
from wincli.operations.reverse import reversed_along
from wincli.sources import MemoryArray
from wincli.specs.axes import Axes
from wincli.specs.inputs import InputSpec
from wincli.specs.reduction import MissingSpec
from wincli.views.joined import joined
from wincli.views.shaped import Broadcast, WithLeadingAxis
from wincli.wording import listed, named_few

_HINT = "Join them with --concat AXIS or --stack, or run each on its own with -o 'out/{stem}.h5'."

_FILE_NAME = Coordinate(
    array=MemoryArray(np.array([""])), dims=(), encoding=Encoding(as_characters=True), is_dispensable=True
)


def join(parts: Sequence[Dataset], spec: InputSpec, missing: MissingSpec, stems: Sequence[str]) -> Dataset:
    """Return the parts as one. `stems` are the names of their files, which label a new axis."""
    parts = [_named_like(part, parts[0]) for part in parts]
    if spec.stack:
        parts = [_stacked(part, stem) for part, stem in zip(parts, stems or [""] * len(parts), strict=True)]
        axes = {one.name: 0 for one in parts[0].variables}
    else:
        asked = parts[0].resolved(spec.concat)
        if scalar := _scalar_to_join_by(parts[0], asked):
            parts, asked = [_along_scalar(part, scalar) for part in parts], Axes((scalar,), flag="--concat")
        axes = _axes(parts[0], asked)
    parts = [parts[0], *(_on_same_grid(part, parts[0], axes) for part in parts[1:])]
    subject = next(number for number, one in enumerate(parts[0].variables) if one.name in axes)
    if spec.overlap and not spec.stack:
        parts = _without_repeats(parts, subject, axes, spec.overlap)
    if parts[0].is_table and spec.concat:
        notices.note("The rows are joined as the files are given, even those that have the same time.")
    elif not spec.stack:
        order = in_order([part.variables[subject] for part in parts], axes[parts[0].variables[subject].name])
        parts = [parts[number] for number in order]
    if any(one.holds_labels for part in parts for one in part.attached):
        notices.warn("The labels of the images are left out of their join.")
    return _Join(parts, axes, missing).dataset()


def _without_repeats(parts: list[Dataset], subject: int, axes: Mapping[str, int], kept: str) -> list[Dataset]:
    """Return the parts with each step that several hold only in the `kept` one, the first or the last."""
    pieces, trimmed = [part.variables[subject] for part in parts], []
    for part, cut in zip(parts, unrepeated(pieces, axes[pieces[0].name], kept), strict=True):
        regridder = Regridder()
        variables = [
            one.taken(
                tuple(cut if axis == axes.get(one.name) else None for axis in range(len(one.dims))), regridder
            )
            for one in (part.variables if cut and cut.size else ())
        ]
        trimmed += [part] if not cut else [part.changed(variables, regridder)] if variables else []
    return trimmed


def _label(part: Dataset) -> str:
    return part.variables[0].label


def _member_names(part: Dataset) -> tuple[list[str], list[str]]:
    coordinates = (each for one in part.coordinates for each in one.with_bounds())
    return [one.name for one in part.variables], [one.name for one in coordinates]


def _named_like(part: Dataset, first: Dataset) -> Dataset:
    """Return a part with the variables of the first, in their order."""
    if _member_names(part) == _member_names(first):
        return part
    if not (part.has_several or first.has_several):  # they may differ, as data_000001 and data_000002 do
        own, name = part.variables[0], first.variables[0].name
        if re.sub(r"\d+", "", own.name) != re.sub(r"\d+", "", name) and own.name and name:
            notices.warn(f"Arrays of different names are joined, such as {name} and {own.name}.")
        part = part.replace(variables=(own.replace(name=name),))
    names, expected = (
        {one.name for one in dataset.variables}
        | {
            each.name
            for one in dataset.coordinates
            if not (one.is_dispensable or _is_regular(one, dataset))
            for each in one.with_bounds()
        }
        for dataset in (part, first)
    )
    positioned = {axis.positions.name for one in part.variables for axis in one.grid.axes if axis.positions}
    if lacking := sorted(expected - names - positioned) or sorted(
        {one.name for one in part.variables} - expected
    ):
        has, lacks = (first, part) if lacking[0] in expected else (part, first)
        raise UsageError(
            f"{_label(lacks)} comes without {named_few(lacking)}, unlike {_label(has)}. Leave it out, or "
            "pick the variables that all have with --vars."
        )
    if differing := sorted({one.name for one in part.variables} ^ {one.name for one in first.variables}):
        raise UsageError(
            f"{differing[0]} holds numbers in one of {_label(first)} and {_label(part)}, and labels the "
            "cells "
            "in the other. Leave one out."
        )
    if extra := sorted(names - expected - {one.name for one in first.coordinates}):
        notices.note(f"Left out, since {_label(first)} comes without them: {named_few(extra)}.")
    by_name = {one.name: one for one in part.variables}
    return part.replace(variables=tuple(by_name[one.name] for one in first.variables))


def _is_regular(coordinate: Coordinate, dataset: Dataset) -> bool:
    return any(axis.spacing and axis.coordinate is coordinate for axis in dataset.variables[0].grid.axes)


def _stacked(part: Dataset, stem: str) -> Dataset:
    name = STACK_NAME
    while name in part.dims:
        name += "_"
    label = _FILE_NAME.replace(array=MemoryArray(np.array([stem])), name=name, dims=(name,))
    axis = Axis(name, 1, coordinate=label if stem else None)
    return part.replace(variables=tuple(_with_first_axis(one, axis) for one in part.variables))


def _with_first_axis(variable: Variable, axis: Axis) -> Variable:
    others = (one for one in variable.grid.coordinates if one.name != axis.name)
    grid = variable.grid.replace(axes=(axis, *variable.grid.axes), coordinates=tuple(others))
    chunks = variable.encoding.chunks and (1, *variable.encoding.chunks)
    return variable.viewed(
        WithLeadingAxis, grid=grid, encoding=variable.encoding._replace(chunks=chunks, shards=None)
    )


def _scalar_to_join_by(first: Dataset, given: Axes | None) -> str | None:
    """A file of one step may have its time as a scalar coordinate."""
    scalars = [one for one in first.coordinates if not one.dims and one.name == one.base_name]
    times = [one.name for one in scalars if one.times]
    if given and not (given.entries[0] == "time" and "time" not in first.dims):
        return next((one.name for one in scalars if one.name == given.entries[0]), None)
    has_axis = any(axis.is_unlimited for one in first.variables for axis in one.grid.axes) or any(
        one.times and set(first.dims) & set(one.dims) for one in first.coordinates
    )
    if (given or not has_axis) and "time" in {one.name for one in scalars if given or one.times}:
        return "time"
    return times[0] if len(times) == 1 and (given or not has_axis) else None


def _along_scalar(part: Dataset, name: str) -> Dataset:
    [scalar] = (one for one in part.coordinates if one.name == name)
    line = scalar.mapped(
        lambda one: one.replace(
            array=WithLeadingAxis(one.array), dims=(name, *one.dims), encoding=one.encoding.unchunked()
        )
    )
    axis = Axis.named(name, 1, coordinate=line)
    axis = axis.replace(role=Role.TIME) if scalar.times else axis
    loose = tuple(one for one in part.loose if one is not scalar)
    return part.replace(variables=tuple(_with_first_axis(one, axis) for one in part.variables), loose=loose)


def _axes(first: Dataset, given: Axes | None) -> dict[str, int]:
    """Return, by the name of each variable that has it, the axis along which it is joined."""
    subject = max(first.variables, key=lambda one: len(one.dims))
    if given:
        among = first.dims if given.are_named else subject.dims
        axis = find_axes(given, among)[0] or 0
        if not (dim := among[axis]):
            return {one.name: axis for one in first.variables if len(one.dims) == len(subject.dims)}
    else:
        unlimited = {axis.name for one in first.variables for axis in one.grid.axes if axis.is_unlimited}
        dated = {one.dims[0] for one in first.coordinates if len(one.dims) == 1 and one.times}
        found = [dim for dim in first.dims if dim and dim in (unlimited if len(unlimited) == 1 else dated)]
        if len(found) != 1:
            raise UsageError(f"There are several inputs, with no one time axis to join them along. {_HINT}")
        dim = found[0]
    for one in first.variables:
        if dim in one.indexes or (one.indexes and dim in one.dims):
            raise UsageError(
                f"{one.name} says how the cells along {listed(one.indexes)} are laid out, and would be wrong "
                f"once files are joined along {dim}. Pick the variables with --vars, and leave it out."
            )
    return {one.name: one.dims.index(dim) for one in first.variables if dim in one.dims}


def _on_same_grid(part: Dataset, first: Dataset, axes: Mapping[str, int]) -> Dataset:
    """Return a part in the frame and the directions of the first, or refuse one that lies on another grid."""
    pairs = zip(part.variables, first.variables, strict=True)
    if all(_shares_grid(one, wanted, axes.get(one.name)) for one, wanted in pairs):
        return part
    regridder, variables, is_reversed = Regridder(), [], False
    # The columns of a table, or the variables of a model, mostly share their grid.
    compared: dict[object, tuple[int, ...]] = {}
    for one, wanted in zip(part.variables, first.variables, strict=True):
        free = [axes[one.name]] if one.name in axes else []
        _check_form(one, wanted, free, part)
        others = without(range(len(one.dims)), free)
        key = (
            *((axis.coordinate, axis.spacing) for each in (one, wanted) for axis in each.grid.axes),
            others,
            one.grid.system,
            one.grid.coordinates,
        )
        if key not in compared:
            difference, compared[key] = wanted.grid.compare(one.grid, {axis: axis for axis in others})
            if difference:
                raise UsageError(
                    f"{_label(part)} is on another grid than {_label(first)}: {difference}. Leave it out, "
                    "or put it on the same grid."
                )
        for axis in compared[key]:
            notices.note(
                f"{_label(part)} runs the other way along {one.dims[axis] or axis}, and is reversed to match."
            )
            is_reversed = True
        one = one.replace(grid=in_frame_of(wanted.grid, one.grid) or one.grid)
        variables.append(reversed_along(one, compared[key], regridder))
    return part.changed(variables, regridder) if is_reversed else part.replace(variables=tuple(variables))


def _shares_grid(one: Variable, first: Variable, free: int | None) -> bool:
    """Return whether two variables are described by the very same objects, except along the free axis."""
    forms = (
        (
            each.dims,
            each.array.dtype,
            without(each.grid.axes, [] if free is None else [free]),
            each.grid.coordinates,
            each.grid.system,
            each.grid.rotation,
        )
        for each in (one, first)
    )
    return next(forms) == next(forms)


def _check_form(one: Variable, first: Variable, free: list[int], part: Dataset) -> None:
    shapes = {without(each.array.shape, free) for each in (one, first)}
    is_renamed = any(a and b and a != b for a, b in zip(one.dims, first.dims, strict=False))
    kinds = {"f" if each.array.dtype.kind in "biufc" else each.array.dtype.kind for each in (one, first)}
    if len(one.dims) != len(first.dims) or len(shapes) > 1 or is_renamed or len(kinds) > 1:
        raise UsageError(
            f"{one.label if one.label != one.name else _label(part)} is {_form(one)}, which doesn't "
            f"join the {_form(first)} of {first.label}. Leave it out."
        )


def _form(one: Variable) -> str:
    axes = (axis for axis in one.grid.axes if not (str(axis.name).startswith(STACK_NAME) and axis.size == 1))
    sizes = (f"{axis.name}={axis.size}" if axis.name else axis.size for axis in axes)
    return f"({listed(sizes)}) {one.array.dtype.name}"


class _Join:
    """Joins parts that are in order and on one grid. A coordinate that variables share is joined once."""

    def __init__(self, parts: Sequence[Dataset], axes: Mapping[str, int], missing: MissingSpec) -> None:
        self.parts, self.axes, self.missing = parts, axes, missing
        self.labels = list(map(_label, parts))
        self.dims = {one.dims[axes[one.name]] for one in parts[0].variables if one.name in axes} - {None}
        self.by_name = [{one.name: one for one in part.coordinates} for part in parts]
        self.coordinates: dict[str, Coordinate | None] = {}
        self.joined_axes: dict[object, Axis] = {}

    def dataset(self) -> Dataset:
        first = self.parts[0]
        variables = tuple(map(self._variable, zip(*(part.variables for part in self.parts), strict=True)))
        return first.replace(
            variables=variables, loose=tuple(filter(None, map(self._coordinate, first.loose))), attached=()
        )

    def _coordinate(self, first: Coordinate) -> Coordinate | None:
        if first.name not in self.coordinates:
            pieces = [own[first.name] for own in self.by_name if first.name in own]
            axis = next((axis for axis, dim in enumerate(first.dims) if dim in self.dims), None)
            if axis is None:
                if not first.is_dispensable:
                    self._check_equal(pieces)
                self.coordinates[first.name] = first
            else:
                is_complete = len(pieces) == len(self.parts)
                self.coordinates[first.name] = (
                    joined_coordinate(pieces, self.labels, axis) if is_complete else None
                )
        return self.coordinates[first.name]

    def _check_equal(self, pieces: Sequence[Coordinate]) -> None:
        first = pieces[0]
        for one, label in zip(pieces[1:], self.labels[1:], strict=False):
            if difference := coordinate_difference(one, first):
                remedy = "put it on the same grid" if first.dims else f"join them with --concat {first.name}"
                raise UsageError(
                    f"{label} has another {first.name} than {self.labels[0]}: {difference}. Leave it out, "
                    f"or {remedy}."
                )

    def _variable(self, pieces: Sequence[Variable]) -> Variable:
        first = pieces[0]
        coordinates = tuple(filter(None, map(self._coordinate, first.grid.coordinates)))
        if first.name not in self.axes:
            self._check_equal([one.as_coordinate() for one in pieces])
            return first.replace(grid=first.grid.replace(coordinates=coordinates))
        axis = self.axes[first.name]
        key = tuple(
            (one.coordinate, one.spacing, one.size, one.name)
            for one in (each.grid.axes[axis] for each in pieces)
        )
        if key not in self.joined_axes:
            self.joined_axes[key] = joined_axis(pieces, axis, self.labels, self._coordinate)
        if (
            len(
                {
                    tuple((one.scale, one.offset) for one in each.grid.channels if one.is_scaled)
                    for each in pieces
                }
            )
            > 1
            or axis == first.grid.channel_axis
        ):
            pieces = [one.with_channels_unpacked() for one in pieces]
        grid = first.grid.with_axes({axis: self.joined_axes[key]})
        grid = grid.replace(coordinates=coordinates, channels=self._channels(pieces, axis))
        masks = (one.mask or Broadcast(MemoryArray(np.array(True)), [], one.array.shape) for one in pieces)
        mask = joined(list(masks), axis) if any(one.mask for one in pieces) else None
        return joined_values(pieces, self.labels, axis, self.missing).replace(grid=grid, mask=mask)

    def _channels(self, pieces: Sequence[Variable], axis: int) -> tuple[Channel, ...]:
        first = pieces[0].grid
        if not any(one.grid.channels for one in pieces):
            return ()
        if axis == first.channel_axis:
            each = [one.grid.channels or (Channel(),) * one.grid.channel_count for one in pieces]
            return sum(each, ())
        channels = first.channels
        for one, label in zip(pieces, self.labels, strict=True):
            names, expected = (
                [channel.name for channel in own] for own in (one.grid.channels, first.channels)
            )
            if (
                len(names) > 1
                and all(names)
                and names != expected
                and sorted(map(str, names)) == sorted(map(str, expected))
            ):
                raise UsageError(
                    f"{label} has the channels {listed(names)}, where {self.labels[0]} has "
                    f"{listed(expected)}. Put them in the same order."
                )
            if any(names) and names != expected:
                channels = tuple(channel._replace(name=None) for channel in channels)
                if len(names) > 1:
                    notices.warn("The inputs name their channels differently, so the names are left out.")
            if [own.palette for own in one.grid.channels if own.palette] != [
                own.palette for own in first.channels if own.palette
            ]:
                notices.warn(f"{label} has another palette than {self.labels[0]}, whose colours are kept.")
        return channels
