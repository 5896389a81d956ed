"""--mask and --weights, as arrays of each variable's shape."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, Array, DType
from wincli.errors import UsageError
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.decoding import Decoding
from wincli.metadata.geography import horizontal_coordinates
from wincli.operations.alignment import Placement, aligned, check_names_agree, is_complete, place_by_name
from wincli.reducers.table import REDUCERS, row_for
from wincli.sources import MemoryArray, Source
from wincli.specs.reduction import ReductionSpec
from wincli.views.cells import Overlay
from wincli.views.mapped import Mapped
from wincli.views.shaped import Broadcast
from wincli.views.spooled import Spooled
from wincli.wording import listed, named_few


class Overlays(NamedTuple):
    """As they were given: each a dataset of one variable, or for weights one of WEIGHT_NAMES."""

    mask: Dataset | None = None
    weights: Dataset | str | None = None

    def check(self, spec: ReductionSpec) -> None:
        if self.weights:
            check_takes_weights(spec, "--weights", "leave cells out with --mask")

    def over(self, dataset: Dataset, variable: Variable, spec: ReductionSpec, axes: Sequence[int]) -> Overlay:
        """`axes` are those that are reduced."""
        present = weights = None
        if self.mask and _is_meant_for(self.mask, dataset, variable, "--mask"):
            present = _laid(self.mask, dataset, variable, axes, "--mask", _are_clear, np.dtype(bool))
        if self.weights and _is_meant_for(self.weights, dataset, variable, "--weights"):
            given = (
                self.weights
                if isinstance(self.weights, Dataset)
                else _derived(self.weights, dataset, variable, spec)
            )
            weights = _laid(given, dataset, variable, axes, "--weights", _checked_weights, FLOAT64)
        elif any(one.reducer == "mean" for one in spec.statistics):
            latitude = horizontal_coordinates(dataset, variable).get("latitude")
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


def _is_meant_for(other: Dataset | str, dataset: Dataset, variable: Variable, flag: str) -> bool:
    """Not if it has none of the named dimensions that another variable has, as a series beside fields."""

    def lies_along(one: Variable) -> bool:
        if isinstance(other, Dataset):
            return any(axis is not None for axis in place_by_name(other, dataset, one))
        return (
            other != "area" or "cell_measures" in one.attributes or bool(horizontal_coordinates(dataset, one))
        )

    if lies_along(variable) or not any(map(lies_along, dataset.variables)):
        return True
    notices.note(f"{flag} has no effect on {variable.name}, which has none of its dimensions.")
    return False


def _derived(name: str, dataset: Dataset, variable: Variable, spec: ReductionSpec) -> Dataset:
    # Imported on demand, since start-up is most of the time of most runs.
    from wincli.operations.areas import cell_areas
    from wincli.operations.timeline import step_lengths, time_axis

    if name == "area":
        is_summed = any(one.reducer == "sum" for one in spec.statistics)
        return Dataset((cell_areas(dataset, variable, is_summed),))
    time = time_axis(dataset, [variable], "--weights time")
    lengths = step_lengths(dataset, time)
    return Dataset((Variable(MemoryArray(lengths), "", time.dims, label=f"the bounds of {time.name}"),))


def _laid(
    other: Dataset,
    dataset: Dataset,
    variable: Variable,
    axes: Sequence[int],
    flag: str,
    function: Callable[[Decoding, str, Array], Array],
    dtype: DType,
) -> Source:
    [given], shape = other.variables, variable.array.shape
    if not given.holds_numbers or given.array.dtype.kind == "c":
        raise UsageError(f"{flag}: {given.label} holds {given.array.dtype}. Give real numbers.")
    placement = named = place_by_name(other, dataset, variable)
    if not is_complete(named, given.array.shape):
        placement = _by_position(given, variable, axes, flag)
        check_names_agree(other, named, placement, variable, flag)
    with notices.muted():
        decoding = given.decoding()
    source = aligned(other, placement, dataset, variable, flag)
    values: Source = Mapped(partial(function, decoding, given.label), dtype, source)
    # Every tile would otherwise decode the same values, or inflate the same chunks.
    if source.shape != shape or source.sources or source.layout.chunks:
        values = Spooled(values)
    return Broadcast(values, sorted(axis for axis in placement if axis is not None), shape)


def _by_position(given: Variable, variable: Variable, reduced: Sequence[int], flag: str) -> Placement:
    """As NumPy broadcasts or, failing that, on the axes that are reduced."""
    own, shape = given.array.shape, variable.array.shape
    fitting = [
        [axis if axis >= 0 and size == shape[axis] else None for axis, size in zip(axes, own, strict=True)]
        for axes in (range(len(shape) - len(own), len(shape)), reduced)
        if len(axes) == len(own)
        and all(
            size == 1 or (axis >= 0 and size == shape[axis]) for axis, size in zip(axes, own, strict=True)
        )
    ]
    if fitting[1:] and fitting[0] != fitting[1]:
        notices.warn(
            f"{flag}: {given.label} lies on the last axes, as in NumPy, though it would also fit the axes "
            f"{listed(reduced)}. To be sure, give it the data's rank, with length 1 along the others."
        )
    if fitting:
        return fitting[0]
    raise UsageError(
        f"{flag}: {given.label} has the shape ({listed(own)}), which doesn't broadcast to the "
        f"({listed(shape)}) of {variable.label}. Put it on the data's grid, or pick others with --vars."
    )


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
