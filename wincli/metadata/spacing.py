"""A regular grid's spacing and origin, and how a change of the grid moves them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wincli import notices
from wincli.geometry.boxes import MOST_CHANNELS
from wincli.metadata.axis_names import axis_letter
from wincli.metadata.dataset import Dataset, Spacing, Variable
from wincli.metadata.keys import spells_dates
from wincli.metadata.units import unit_name

_LONGEST_AXIS = 2**22


class Regridding(NamedTuple):
    """Along one axis: the new cell i is centred on the old index `first + i*step`."""

    step: float = 1
    first: float = 0
    is_dropped: bool = False

    @property
    def edge(self) -> float:
        """Where the first new cell begins, in old cells from where the first old one did."""
        return self.first + 0.5 - self.step / 2

    def of(self, spacing: Spacing) -> Spacing:
        return spacing._replace(
            step=spacing.step * self.step, origin=spacing.origin + spacing.step * self.first
        )


SAME_GRID = Regridding()
# For an axis whose cells are no longer evenly spaced.
IRREGULAR = Regridding(float("nan"))


def respaced(coordinate: Variable, change: Regridding, size: int) -> Variable:
    """A regular coordinate stays so, even where a last window is partial."""
    regular = Variable.regular(str(coordinate.dims[0]), size, change.of(coordinate.spacings[0]))
    return coordinate._replace(array=regular.array, spacings=regular.spacings)


def spacings_of(dataset: Dataset, variable: Variable) -> tuple[Spacing | None, ...]:
    """For each axis, as far as its coordinate or the attributes tell. This reads the coordinates."""
    if variable.spacings:
        return variable.spacings
    found = [even_spacing(dataset.axis_coordinate(variable, dim)) for dim in variable.dims]
    sizes = np.ravel(variable.attributes.get("element_size_um", ()))
    if sizes.size and sizes.dtype.kind in "iuf" and (sizes > 0).all():
        axes = spatial_axes(variable, [SAME_GRID] * len(found), len(sizes))
        for axis, size in zip(axes[::-1], sizes[::-1], strict=False):
            found[axis] = found[axis] or Spacing(float(str(size)), unit="micrometer")
    return tuple(found)


def even_spacing(coordinate: Variable | None) -> Spacing | None:
    if not coordinate or coordinate.spacings:
        return coordinate.spacings[0] if coordinate else None
    if coordinate.array.dtype.kind not in "iuf" or not 1 < coordinate.array.shape[0] <= _LONGEST_AXIS:
        return None
    if spells_dates(coordinate.attributes):
        return None
    with notices.muted():
        places = coordinate.decoding().as_floats(coordinate.array.read_all())
    # A partial window at either end leaves its mean off the grid.
    for first, stop in ((0, len(places)), (0, len(places) - 1), (1, len(places) - 1)):
        if len(inner := places[first:stop]) > 1 + (stop < len(places)):
            step = float(inner[-1] - inner[0]) / (len(inner) - 1)
            strays = abs(places - inner[0] - step * (np.arange(len(places)) - first))
            if strays[first:stop].max() < abs(step) / 100 and strays.max() < abs(step) / 2:
                unit = unit_name(str(coordinate.attributes.get("units", "")).partition(" since ")[0])
                return Spacing(step, float(inner[0]) - first * step, unit)
    return None


def spatial_axes(grid: Variable, changes: Sequence[Regridding], count: int) -> list[int]:
    """At most so many, the slowest first: by their usual names, else the last but for channels."""
    names = list(map(axis_letter, grid.dims))
    found = [names.index(letter) for letter in "zyx"[-count:] if letter in names]
    if len(found) == min(count, len(names)):
        return found
    axes = list(range(len(names)))
    has_channels = len(axes) > count and grid.array.shape[-1] <= MOST_CHANNELS and changes[-1] == SAME_GRID
    return (axes[:-1] if has_channels else axes)[-count:]
