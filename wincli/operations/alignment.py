"""Laying ids, weights or a mask over the data: by the names of their axes, and on the same grid."""

from collections.abc import Sequence

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape
from wincli.geometry.naming import find_axes
from wincli.model.axis import Axis, Role
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.grid import Grid
from wincli.model.values import Values
from wincli.model.variable import Variable
from wincli.records import NamedTuple
from wincli.sources import Source
from wincli.specs.axes import Axes
from wincli.views.shaped import Reversed, Squeezed, transposed
from wincli.wording import listed

# For each axis of an array, the axis of the data that it lies on; None for one that the data lacks.
Placement = Sequence[int | None]


class SideInput(NamedTuple):
    """An array that is laid over the data, and the flag that gave it."""

    variable: Variable
    flag: str
    # The axes of the data that it lies on, if the user says so, as in mask.npy@0,1.
    axes: Axes | None = None
    # Whether it comes from the data's own file, where even made-up names of axes mean something.
    is_own: bool = False

    @classmethod
    def of(cls, coordinate: Coordinate, flag: str) -> "SideInput":
        fields = {name: getattr(coordinate, name) for name in Values._fields}
        return cls(
            Variable(grid=Grid.plain(coordinate.array.shape, coordinate.dims), **fields), flag, is_own=True
        )

    @property
    def shape(self) -> Shape:
        return self.variable.array.shape


def place_by_name(side: SideInput, variable: Variable) -> Placement:
    """Match each axis by its name or, failing that, as a time, a latitude or a longitude, or by its
    direction.
    """
    found: list[int | None] = []
    for own in side.variable.grid.axes:
        is_named = own.name and (side.is_own or not own.is_nameless)
        alike = [
            number for number, axis in enumerate(variable.grid.axes) if is_named and axis.name == own.name
        ]
        alike = alike or [number for number, axis in enumerate(variable.grid.axes) if _run_alike(own, axis)]
        # A mask is often saved with a time axis of one step.
        usable = (
            axis for axis in alike if axis not in found and (own.size != 1 or variable.array.shape[axis] == 1)
        )
        found.append(next(usable, None))
    return found


def _run_alike(own: Axis, other: Axis) -> bool:
    if not (own.positions and other.positions):
        return False
    if own.positions.times and other.positions.times:
        return True
    if own.positions.geographic and other.positions.geographic:
        return own.positions.geographic == other.positions.geographic
    return own.direction is not None and own.direction == other.direction


def is_complete(placement: Placement, shape: Shape) -> bool:
    """Return whether names alone place an array of this shape."""
    pairs = list(zip(placement, shape, strict=True))
    is_any_placed = any(axis is not None for axis, _ in pairs)
    return is_any_placed and all(axis is not None or size == 1 for axis, size in pairs)


def names_agree(named: Placement, placement: Placement) -> bool:
    """An array that has only some of the data's names may go by position, if those land on themselves."""
    return all(axis in (None, place) for axis, place in zip(named, placement, strict=True))


def differently_named(side: SideInput, variable: Variable) -> UsageError:
    own, others = (listed(dim or "?" for dim in one.dims) for one in (side.variable, variable))
    return UsageError(
        f"{side.flag}: {side.variable.label} has the dimensions ({own}), "
        f"but {variable.label} has ({others}). Name them alike."
    )


def aligned(side: SideInput, placement: Placement, variable: Variable) -> Source:
    """Return the side input's array with the axes that are placed, in the data's order and direction."""
    given, named = side.variable, place_by_name(side, variable)
    pairs = {own: axis for own, axis in enumerate(placement) if axis is not None}
    # An axis that is named for something else, and goes by its place, has positions of another kind.
    unrelated = {
        own: Axis(None, given.array.shape[own])
        for own, axis in pairs.items()
        if named[own] != axis
        and not (given.grid.axes[own].is_nameless or variable.grid.axes[axis].is_nameless)
    }
    difference, backward = variable.grid.compare(given.grid.with_axes(unrelated), pairs)
    if difference:
        raise UsageError(
            f"{side.flag}: {given.label} is on another grid than {variable.label}: {difference}. "
            f"{_remedy(given, variable, pairs)}"
        )
    for own in backward:
        name = variable.dims[pairs[own]] or f"axis {pairs[own]}"
        notices.note(f"{given.label} runs the other way along {name}, and is reversed to match.")
    source = Reversed(given.array, backward) if backward else given.array
    spare = tuple(own for own, axis in enumerate(placement) if axis is None)
    axes = list(pairs.values())
    return transposed(Squeezed(source, spare) if spare else source, [axes.index(one) for one in sorted(axes)])


def _remedy(given: Variable, variable: Variable, pairs: dict[int, int]) -> str:
    has_same_sizes = all(given.array.shape[own] == variable.array.shape[axis] for own, axis in pairs.items())
    if has_same_sizes and any(axis.spacing for axis in given.grid.axes):
        return "Regrid it first or, to lay it cell on cell, copy it to .npy."
    if all(given.grid.axes[own].role == Role.TIME or given.dims[own] == "row" for own in pairs):
        return "Give it the same steps, as with `wincli copy --select` or `wincli segment --resample`."
    remedy = "Regrid it first, as `cdo remapnn` does."
    if has_same_sizes and any(
        axis.positions and axis.positions.geographic == "longitude" for axis in given.grid.axes
    ):
        return (
            f"{remedy} If its longitudes only start elsewhere, copy it with --select lon=0..360 or the like."
        )
    return remedy


def placement_of(side: SideInput, dataset: Dataset, variable: Variable, reduced: Sequence[int]) -> Placement:
    """Place an array on the axes that the user names, else by the names of its own, else by position."""
    if asked := dataset.resolved(side.axes):
        return _as_asked(side, variable, find_axes(asked, variable.dims))
    named = place_by_name(side, variable)
    return named if is_complete(named, side.shape) else _by_position(side, named, variable, reduced)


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
