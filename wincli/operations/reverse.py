"""reverse: stored values move untouched."""

from functools import partial

from wincli.errors import UsageError
from wincli.geometry.boxes import without
from wincli.geometry.naming import find_axes
from wincli.metadata.dataset import Dataset, Variable
from wincli.operations.coordinates import followed
from wincli.operations.result import Result
from wincli.specs.reverse import ReverseSpec
from wincli.views.shaped import Reversed


def reverse(spec: ReverseSpec, dataset: Dataset) -> Result:
    [variable] = dataset.variables
    if spec.rank not in (None, len(variable.dims)):
        raise UsageError(
            f"--dims has {spec.rank} entries, but the array has rank {len(variable.dims)}. "
            "Give true or false for every axis, or list the axes with --axes."
        )
    axes = tuple(axis for axis in find_axes(spec.axes, variable.dims) if axis is not None)
    variables = (_reversed(variable, axes),)
    flipped = {variable.dims[axis] for axis in axes} - {None}
    bounds = {coordinate.attributes.get("bounds") for coordinate in dataset.coordinates}

    def reversed_too(coordinate: Variable) -> Variable | None:
        if flipped & set(coordinate.dims) & set(without(variable.dims, axes)):
            return None  # it also labels an axis of the same name that stays as it is
        if coordinate.name in bounds and len(coordinate.dims) == 2:
            return _reversed(coordinate, (0, 1))  # CF orders two bounds in the direction of the coordinate
        return _reversed(
            coordinate, tuple(axis for axis, dim in enumerate(coordinate.dims) if dim in flipped)
        )

    return Result(
        variables, partial(followed, dataset, variables, flipped, reversed_too), {"axes": sorted(axes)}, True
    )


def _reversed(variable: Variable, axes: tuple[int, ...]) -> Variable:
    return variable._replace(array=Reversed(variable.array, axes)) if axes else variable
