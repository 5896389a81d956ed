"""reduce-window, from a dataset to a dataset."""

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.boxes import without
from wincli.geometry.windows import Geometry, resolve_windows
from wincli.metadata.axis_names import IMAGE_DIM, axis_letter
from wincli.metadata.channels import may_be_colour
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.grid_attributes import regridded
from wincli.metadata.spacing import Regridding
from wincli.operations.datasets import (
    Result,
    in_place,
    is_reducible,
    require_some,
    shared_axes,
    with_coordinates,
)
from wincli.operations.difference import Subtraction
from wincli.operations.extreme_coordinates import located, single_axis
from wincli.operations.overlays import NO_OVERLAYS, Overlays
from wincli.operations.reduction import reduction_facts
from wincli.operations.window.coordinates import CoordinateWindows, regridding
from wincli.operations.window.stencils import check_rank, resolve_stencil, with_stencil_window
from wincli.operations.window.windowed import WindowSettings, windowed
from wincli.reducers.table import row_for
from wincli.specs.reduction import ReductionSpec, Statistic
from wincli.specs.window import WindowSpec
from wincli.views.cells import Decoded
from wincli.wording import listed


def reduce_windows(
    spec: WindowSpec, reducing: ReductionSpec, dataset: Dataset, overlays: Overlays = NO_OVERLAYS
) -> Result:
    for statistic in reducing.statistics:
        if row_for(statistic).of_indices:
            raise UsageError(
                f"{statistic.name} describes the cells of a segment. Use it with `wincli segment`."
            )
    overlays.check(reducing)
    spec = with_stencil_window(spec, reducing)
    axes, may_lack = shared_axes(spec.axes, dataset)
    spec, reducing = spec._replace(axes=axes), reducing.for_variables(len(dataset.variables))
    variables: list[Variable] = []
    reduced: list[tuple[Variable, Geometry]] = []
    for variable in dataset.variables:
        check_rank(spec, variable, may_lack)
        geometry = resolve_windows(spec, variable.array.shape, variable.dims, may_lack)
        if dataset.variables[1:] and not geometry.axes:
            variables.append(variable)
        elif is_reducible(variable, dataset):
            _check_same_shape(
                variable, geometry, "--subtract" * reducing.subtracts or "--keep-missing" * spec.keep_missing
            )
            _remark_on_channels(spec, variable, geometry)
            overlay = overlays.over(dataset, variable, reducing, _wide_axes(geometry))
            settings = WindowSettings(
                spec.pad_value,
                spec.keep_missing,
                overlay,
                resolve_stencil(spec, variable, geometry, may_lack),
            )
            variables += [
                _reduced(dataset, variable, geometry, reducing, one, settings) for one in reducing.statistics
            ]
            reduced.append((variable, geometry))
    require_some([variable for variable, _ in reduced])
    subject, geometry = max(reduced, key=lambda pair: len(pair[1].axes))
    facts = geometry.facts()
    facts["pad_modes"] = [geometry.modes.get(axis, "none") for axis in range(len(geometry.windows))]
    facts |= reduction_facts(reducing, facts["defaulted"])
    changes = {variable.name: _changes(own) for variable, own in reduced}

    def described() -> Dataset:
        if reducing.subtracts:
            return in_place(dataset, tuple(variables))
        return with_coordinates(
            dataset, tuple(variables), CoordinateWindows(dataset, reduced).transformed, subject, changes
        )

    return Result(tuple(variables), described, subject, facts)


def _check_same_shape(variable: Variable, geometry: Geometry, flag: str) -> None:
    if flag and geometry.output_shape != variable.array.shape:
        raise UsageError(
            f"{flag} needs a result of the input's shape {listed(variable.array.shape)}, not "
            f"{listed(geometry.output_shape)}. Use --padding same with strides of 1."
        )


def _remark_on_channels(spec: WindowSpec, variable: Variable, geometry: Geometry) -> None:
    """One size for all axes is seldom meant for these."""
    if spec.axes or (spec.window[1:] and not spec.stencil) or spec.window == (None,):
        return
    wide, names = _wide_axes(geometry), [dim or str(axis) for axis, dim in enumerate(variable.dims)]
    if mixed := [names[axis] for axis in wide if axis_letter(names[axis]) == "c" or names[axis] == IMAGE_DIM]:
        others = listed(
            name if all(variable.dims) else axis for axis, name in enumerate(names) if name not in mixed
        )
        notices.warn(
            f"The window spans {listed(mixed)}, and so mixes channels or images. "
            f"To keep them apart, add --axes {others}."
        )
    elif len(names) - 1 in wide and may_be_colour(variable):
        notices.note(
            f"The window spans the last axis. If it is colour, add --axes {listed(range(len(names) - 1))}."
        )


def _wide_axes(geometry: Geometry) -> list[int]:
    return [axis for axis, window in enumerate(geometry.windows) if window.window > 1]


def _changes(geometry: Geometry) -> list[Regridding]:
    return [
        regridding(one)._replace(is_dropped=axis in geometry.squeezed)
        for axis, one in enumerate(geometry.windows)
    ]


def _reduced(
    dataset: Dataset,
    variable: Variable,
    geometry: Geometry,
    reducing: ReductionSpec,
    statistic: Statistic,
    settings: WindowSettings,
) -> Variable:
    subtraction = (
        Subtraction(reducing, statistic, variable, settings.overlay, settings.stencil)
        if reducing.subtracts
        else None
    )
    own = subtraction.inner if subtraction else reducing
    array, reduction = windowed(variable, geometry, own, statistic, settings)
    if subtraction:
        return subtraction.result(Decoded(array, subtraction.inner_decoding))
    axes = _wide_axes(geometry)
    chunks, shards = (
        without(part, geometry.squeezed) if part else None
        for part in (variable.encoding.chunks, variable.encoding.shards)
    )
    names = [dataset.axis_name(variable, axis, is_kept=axis not in geometry.squeezed) for axis in axes]
    result = reduction.result(
        variable, array, without(variable.dims, geometry.squeezed), names, chunks, shards
    )
    result = result._replace(attributes=regridded(result.attributes, variable, _changes(geometry)))
    if not reduction.row.gives_coordinate:
        return result
    axis = single_axis(statistic.name, axes or geometry.axes, "windowed")
    return located(
        result, variable.array.shape, axis, dataset.axis_coordinate(variable, variable.dims[axis]), reducing
    )
