"""Laying ids, weights or a mask over the data: by the names of their dimensions, and by their coordinates."""

import math
from collections.abc import Sequence

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape
from wincli.metadata.axis_names import is_nameless
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.geography import geographic_kind
from wincli.metadata.grid_mappings import is_georeferenced, warn_of_other_projection
from wincli.metadata.spacing import even_spacing
from wincli.metadata.units import ratio
from wincli.operations.timeline import times_of
from wincli.sources import Source
from wincli.views.dates import as_counts
from wincli.views.numbers import as_floats
from wincli.views.shaped import Reversed, Squeezed, transposed
from wincli.wording import listed

# For each axis of an array, that of the data; None for one that the data lacks.
Placement = Sequence[int | None]


def place_by_name(other: Dataset, dataset: Dataset, variable: Variable) -> Placement:
    """Where the dimensions of the one variable of `other` are in `variable`."""
    [array] = other.variables
    twin = dataset.by_name.get(array.name) if array.name else None
    is_own = twin is not None and twin.label == array.label
    found: list[int | None] = []
    for dim, size in zip(array.dims, array.array.shape, strict=True):
        alike = [axis for axis, name in enumerate(variable.dims) if name == dim]
        if not alike and (kind := geographic_kind(other.axis_coordinate(array, dim))):
            coordinates = (dataset.axis_coordinate(variable, name) for name in variable.dims)
            alike = [axis for axis, one in enumerate(coordinates) if geographic_kind(one) == kind]
        is_named = dim and (is_own or not is_nameless(dim))
        # A mask is often saved with a time axis of one step.
        usable = (
            axis for axis in alike if axis not in found and (size != 1 or variable.array.shape[axis] == 1)
        )
        found.append(next(usable, None) if is_named else None)
    return found


def is_complete(placement: Placement, shape: Shape) -> bool:
    """Whether names alone place an array of this shape."""
    pairs = list(zip(placement, shape, strict=True))
    return all(axis is not None or size == 1 for axis, size in pairs) and any(
        axis is not None for axis, _ in pairs
    )


def check_names_agree(
    other: Dataset, named: Placement, placement: Placement, variable: Variable, flag: str
) -> None:
    """An array that has only some of the data's names may go by position, if those land on themselves."""
    [array] = other.variables
    if any(axis not in (None, place) for axis, place in zip(named, placement, strict=True)):
        raise UsageError(
            f"{flag}: {array.label} has the dimensions ({_dims(array)}), but {variable.label} has "
            f"({_dims(variable)}). Name them alike."
        )


def _dims(variable: Variable) -> str:
    return listed(dim or "?" for dim in variable.dims)


def aligned(other: Dataset, placement: Placement, dataset: Dataset, variable: Variable, flag: str) -> Source:
    """The array of `other` with the axes that are placed, in the data's order and direction."""
    [array] = other.variables
    named, backward = place_by_name(other, dataset, variable), []
    warn_of_other_projection((other, array), (dataset, variable))
    # There an origin of 0 is a place like any other.
    is_on_earth = is_georeferenced(array.attributes) and is_georeferenced(variable.attributes)
    for own, axis in enumerate(placement):
        if axis is None:
            continue
        name = variable.dims[axis] or f"axis {axis}"
        problem = f"{flag}: {array.label} is on another grid than {variable.label}: along {name}"
        if array.array.shape[own] != variable.array.shape[axis]:
            sizes = f"{array.array.shape[own]:,} cells, not {variable.array.shape[axis]:,}"
            raise UsageError(f"{problem} it has {sizes}. Regrid it first, as `cdo remapnn` does.")
        given = other.axis_coordinate(array, array.dims[own])
        wanted = dataset.axis_coordinate(variable, variable.dims[axis])
        if named[own] == axis and given and wanted and (difference := _difference(given, wanted)):
            if not is_on_earth and _lacks_only_origin(given, wanted):
                notices.note(
                    f"{array.label} has the data's spacing but not its origin, and is laid cell on cell."
                )
                continue
            if _difference(given, wanted, is_reversed=True):
                raise UsageError(f"{problem} it has {difference}. {_remedy(given, wanted)}")
            notices.note(f"{array.label} runs the other way along {name}, and is reversed to match.")
            backward.append(own)
    source = Reversed(array.array, tuple(backward)) if backward else array.array
    spare = tuple(own for own, axis in enumerate(placement) if axis is None)
    axes = [axis for axis in placement if axis is not None]
    return transposed(Squeezed(source, spare) if spare else source, [axes.index(one) for one in sorted(axes)])


def _remedy(given: Variable, wanted: Variable) -> str:
    if given.spacings:
        return "To lay it cell on cell, copy it to .npy first."
    renumber = " If its longitudes only start elsewhere, copy it with --select lon=0..360 or the like."
    return "Regrid it first, as `cdo remapnn` does." + renumber * (geographic_kind(wanted) == "longitude")


def _lacks_only_origin(given: Variable, wanted: Variable) -> bool:
    """Most programs save an image with its spacing alone, which reads as an origin of 0."""
    if geographic_kind(given) or all(spacing.origin for spacing in (*given.spacings, *wanted.spacings)):
        return False
    own, other = even_spacing(given), even_spacing(wanted)
    if not (own and other):
        return False
    step = own.step * (ratio(own.unit, str(other.unit)) or 1)
    # Over the whole axis, they drift apart by a small part of a cell.
    return math.isclose(step, other.step, rel_tol=max(1e-6, 0.01 / given.array.shape[0]))


def _difference(given: Variable, wanted: Variable, is_reversed: bool = False) -> str | None:
    """The first place at which two coordinates differ, in words."""
    given, wanted = as_counts(given), as_counts(wanted)
    are_numbers = given.holds_numbers and wanted.holds_numbers
    ours = as_floats(wanted) if are_numbers else wanted.array
    theirs = as_floats(given) if are_numbers else given.array
    units = times_of(given), times_of(wanted)
    for box, expected in ours.slabs():
        found = (Reversed(theirs, (0,)) if is_reversed else theirs).read(box)
        if units[0] and units[1]:
            if not units[0].shares_calendar(units[1]):
                return f"the calendar {units[0].calendar}, not {units[1].calendar}"
            found = units[0].converted(found, units[1])
        differs = ~are_close(found, expected) if are_numbers else as_text(found) != as_text(expected)
        if differs.any():
            return f"{found[differs][0]} where the data has {expected[differs][0]}"
    return None


def as_text(values: Array) -> Array:
    return np.char.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values.astype(str)


def are_close(found: Array, expected: Array) -> Array:
    """To the rounding of float32, but never so loosely that a cell could pass for its neighbour."""
    known = expected[np.isfinite(expected)]
    steps = abs(np.diff(known))
    tolerance = min(abs(known).max(initial=0) * 2.0**-22, steps[steps > 0].min(initial=np.inf) / 4)
    return np.isclose(found, expected, rtol=0, atol=tolerance, equal_nan=True)
