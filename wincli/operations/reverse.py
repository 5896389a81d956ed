"""reverse: stored values move untouched."""

from collections.abc import Sequence
from functools import partial

from wincli.errors import UsageError
from wincli.geometry.boxes import without
from wincli.geometry.naming import find_axes
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.grid_attributes import regridded
from wincli.metadata.references import BOUNDS
from wincli.metadata.spacing import SAME_GRID, Regridding, respaced
from wincli.operations.datasets import Result, shared_axes, with_coordinates
from wincli.specs.reverse import ReverseSpec
from wincli.views.shaped import Reversed


def reverse(spec: ReverseSpec, dataset: Dataset) -> Result:
    named, may_lack = shared_axes(spec.axes, dataset)
    assert named
    variables, axes_of = [], {}
    for variable in dataset.variables:
        if not may_lack and spec.rank not in (None, len(variable.dims)):
            raise UsageError(
                f"--dims has {spec.rank} entries, but the array has rank {len(variable.dims)}. "
                "Give true or false for every axis, or list the axes with --axes."
            )
        axes = axes_of[variable.name] = [
            axis for axis in find_axes(named, variable.dims, may_lack) if axis is not None
        ]
        attributes = regridded(variable.attributes, variable, _changes(variable, axes))
        variables.append(_reversed(variable, axes)._replace(attributes=attributes))
    subject = max(dataset.variables, key=lambda variable: len(axes_of[variable.name]))
    flipped = {variable.dims[axis] for variable in dataset.variables for axis in axes_of[variable.name]}
    unflipped = {
        dim for variable in dataset.variables for dim in without(variable.dims, axes_of[variable.name])
    }
    bounds = {one.name for coordinate in dataset.coordinates for one in dataset.named_by(coordinate, BOUNDS)}

    def reversed_too(coordinate: Variable) -> Variable | None:
        if flipped & unflipped & set(coordinate.dims):
            return None  # it also labels an axis of the same name that stays as it is
        axes = [axis for axis, dim in enumerate(coordinate.dims) if dim in flipped]
        if axes and coordinate.spacings:
            return respaced(coordinate, _changes(coordinate, axes)[0], coordinate.array.shape[0])
        # CF orders two bounds in the direction of the coordinate, but a polygon's vertices anticlockwise.
        is_interval = coordinate.name in bounds and coordinate.array.shape[1:] == (2,)
        return _reversed(coordinate, [0, 1] if axes and is_interval else axes)

    changes = {one.name: _changes(one, axes_of[one.name]) for one in dataset.variables}
    described = partial(with_coordinates, dataset, tuple(variables), reversed_too, subject, changes)
    return Result(tuple(variables), described, subject, {"axes": sorted(axes_of[subject.name])})


def _reversed(variable: Variable, axes: Sequence[int]) -> Variable:
    return variable._replace(array=Reversed(variable.array, tuple(axes))) if axes else variable


def _changes(variable: Variable, axes: Sequence[int]) -> list[Regridding]:
    return [
        Regridding(-1, size - 1) if axis in axes else SAME_GRID
        for axis, size in enumerate(variable.array.shape)
    ]
