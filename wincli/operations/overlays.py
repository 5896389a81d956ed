"""--mask and --weights, as arrays of each variable's shape."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, Array, DType
from wincli.decoding import Decoding
from wincli.errors import UsageError
from wincli.geometry.naming import find_axes
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.variable import Variable
from wincli.operations.alignment import (
    Placement,
    SideInput,
    aligned,
    differently_named,
    is_complete,
    names_agree,
    place_by_name,
)
from wincli.reducers.table import REDUCERS, row_for
from wincli.sources import MemoryArray, Source
from wincli.specs.reduction import ReductionSpec
from wincli.views.cells import Overlay
from wincli.views.mapped import Mapped
from wincli.views.shaped import Broadcast
from wincli.views.spooled import Spooled
from wincli.wording import listed, named_few


class Overlays(NamedTuple):
    """The mask and the weights as they were given. Weights may be one of WEIGHT_NAMES."""

    mask: SideInput | None = None
    weights: SideInput | str | None = None

    def check(self, spec: ReductionSpec) -> None:
        if self.weights:
            check_takes_weights(spec, "--weights", "leave cells out with --mask")

    def over(self, dataset: Dataset, variable: Variable, spec: ReductionSpec, axes: Sequence[int]) -> Overlay:
        """Return what lies over a variable, its own mask included. `axes` are those that are reduced."""
        present, weights = None if spec.missing.raw else variable.mask, None
        if self.mask and _is_meant_for(self.mask, dataset, variable, "--mask"):
            clear = _broadcast(self.mask, dataset, variable, axes, _are_clear, np.dtype(bool))
            present = Mapped(np.logical_and, clear.dtype, present, clear) if present else clear
        if self.weights and _is_meant_for(self.weights, dataset, variable, "--weights"):
            given = (
                _derived(self.weights, dataset, variable, spec)
                if isinstance(self.weights, str)
                else self.weights
            )
            weights = _broadcast(given, dataset, variable, axes, _checked_weights, FLOAT64)
        elif any(one.reducer == "mean" for one in spec.statistics):
            latitude = dataset.horizontal_coordinates(variable).get("latitude")
            if latitude and set(latitude.dims) & {variable.dims[axis] for axis in axes}:
                notices.note("Across latitudes the mean weighs cells alike; see --weights area.")
        return Overlay(present, weights)


NO_OVERLAYS = Overlays()


def check_takes_weights(spec: ReductionSpec, flag: str, alternative: str) -> None:
    ignoring = [one.name for one in spec.statistics if not row_for(one).takes_weights]
    if len(ignoring) == len(spec.statistics):
        takers = ", ".join(name for name, row in REDUCERS.items() if row.takes_weights)
        raise UsageError(
            f"The reducer {ignoring[0]} takes no weights. Use --reducer with one of {takers}, "
            f"or {alternative}."
        )
    if spec.ddof and any(one.reducer in ("var", "std") for one in spec.statistics):
        raise UsageError(f"--ddof counts cells, which has no meaning with {flag}. Drop it.")
    if ignoring:
        notices.note(f"The weights of {flag} have no effect on {named_few(ignoring)}.")


def _is_meant_for(side: SideInput | str, dataset: Dataset, variable: Variable, flag: str) -> bool:
    """Return False for a variable that lacks the named axes which another has, as a series beside
    fields does.
    """

    def lies_along(one: Variable) -> bool:
        if isinstance(side, SideInput):
            return any(axis is not None for axis in place_by_name(side, one))
        has_measure = one.grid.absent_area or any(each.measure for each in one.grid.coordinates)
        return side != "area" or bool(has_measure or dataset.horizontal_coordinates(one))

    if lies_along(variable) or not any(map(lies_along, dataset.variables)):
        return True
    notices.note(f"{flag} has no effect on {variable.name}, which has none of its dimensions.")
    return False


def _derived(name: str, dataset: Dataset, variable: Variable, spec: ReductionSpec) -> SideInput:
    # Imported on demand, since start-up is most of the time of most runs.
    from wincli.operations.areas import cell_areas
    from wincli.operations.timeline import step_lengths, time_axis

    if name == "area":
        is_summed = any(one.reducer == "sum" for one in spec.statistics)
        return SideInput.of(cell_areas(dataset, variable, is_summed), "--weights")
    time = time_axis(dataset, [variable], "--weights time")
    lengths = Coordinate(
        array=MemoryArray(step_lengths(time)), dims=time.dims, label=f"the bounds of {time.name}"
    )
    return SideInput.of(lengths, "--weights")


def _broadcast(
    side: SideInput,
    dataset: Dataset,
    variable: Variable,
    axes: Sequence[int],
    function: Callable[[Decoding, str, Array], Array],
    dtype: DType,
) -> Source:
    """Return a function of the side input's values, in the variable's shape."""
    given, shape = side.variable, variable.array.shape
    if not given.holds_numbers or given.array.dtype.kind == "c":
        raise UsageError(f"{side.flag}: {given.label} holds {given.array.dtype}. Give real numbers.")
    placement = place_by_name(side, variable)
    if asked := dataset.resolved(side.axes):
        placement = _as_asked(side, variable, find_axes(asked, variable.dims))
    elif not is_complete(placement, side.shape):
        placement = _by_position(side, placement, variable, axes)
    source = aligned(side, placement, variable)
    values: Source = Mapped(partial(function, given.decoding(), given.label), dtype, source)
    # Every tile would otherwise decode the same values, or inflate the same chunks.
    if source.shape != shape or source.sources or source.layout.chunks:
        values = Spooled(values)
    return Broadcast(values, sorted(axis for axis in placement if axis is not None), shape)


def _as_asked(side: SideInput, variable: Variable, axes: Sequence[int | None]) -> Placement:
    if len(axes) != len(side.shape):
        raise UsageError(
            f"{side.flag}: {side.variable.label} has {len(side.shape)} axes, "
            f"and {len(axes)} are named after the @. Name one of the data's for each."
        )
    pairs = zip(axes, side.shape, strict=True)
    return [None if size == 1 != variable.array.shape[axis or 0] else axis for axis, size in pairs]


def _by_position(side: SideInput, named: Placement, variable: Variable, reduced: Sequence[int]) -> Placement:
    """Place an array on the last axes, as NumPy does, on the axes that are reduced, or on the first."""
    own, shape, label = side.shape, variable.array.shape, side.variable.label
    fitting = [
        [axis if axis >= 0 and size == shape[axis] else None for axis, size in zip(axes, own, strict=True)]
        for axes in (range(len(shape) - len(own), len(shape)), reduced, range(min(len(own), len(shape))))
        if len(axes) == len(own)
        and all(
            size == 1 or (axis >= 0 and size == shape[axis]) for axis, size in zip(axes, own, strict=True)
        )
    ]
    if not fitting:
        raise UsageError(
            f"{side.flag}: {label} has the shape ({listed(own)}), which doesn't broadcast to the "
            f"({listed(shape)}) of {variable.label}. Put it on the data's grid, or pick others with --vars."
        )
    if not (agreeing := [one for one in fitting if names_agree(named, one)]):
        raise differently_named(side, variable)
    ways = list(
        dict.fromkeys(
            tuple(axis for axis, size in zip(one, own, strict=True) if size != 1) for one in agreeing
        )
    )
    if len(ways) > 1:
        example = (
            listed(axis for axis in agreeing[-1] if axis is not None)
            if None not in agreeing[-1]
            else listed(range(len(own)))
        )
        raise UsageError(
            f"{side.flag}: {label} fits the axes {' and also '.join(map(listed, ways))} of {variable.label}. "
            f"Say which it lies on, as in {label}@{example}, or give it the data's rank, "
            "with length 1 along the others."
        )
    return agreeing[0]


def _are_clear(decoding: Decoding, label: str, stored: Array) -> Array:
    """A mask's 0 counts as such even if it is declared missing."""
    values, present = decoding.decode(stored)
    are_clear = np.asarray(values == 0)
    are_unknown = values != values if present is None else ~(present | are_clear)
    notices.warn(
        f"--mask: {label} has missing cells, which are not 0 and so are masked. To keep only the cells "
        "where it is 1, give it as --weights.",
        int(np.any(are_unknown)),
    )
    return are_clear


def _checked_weights(decoding: Decoding, label: str, stored: Array) -> Array:
    weights = decoding.as_floats(stored)
    if (is_wrong := (weights < 0) | np.isinf(weights)).any():
        raise UsageError(
            f"--weights: {label} holds {weights[is_wrong][0]:g}. A weight is finite and not negative; "
            "0 or NaN drops its cell."
        )
    return np.where(weights > 0, weights, 0)
