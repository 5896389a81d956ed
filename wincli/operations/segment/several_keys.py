"""The results of several keys: a dimension for each key or, in a table, a column."""

import posixpath
from functools import partial

import numpy as np

from wincli.errors import UsageError
from wincli.model.axis import Axis, Role
from wincli.model.coordinate import Coordinate
from wincli.model.variable import Variable
from wincli.operations.segment.groups import Grouping
from wincli.sources import MemoryArray, Source
from wincli.views.gathered import Gathered, Unflattened

# The results have their rows along an axis of this name, until the keys take its place.
COMBINATIONS = "combination of keys"
ROW = "row"


class ByKeys:
    """Gives results the axes of their keys. `labels` has the id of each row, and `group` holds the keys."""

    def __init__(self, groups: Grouping, labels: Source, group: str) -> None:
        self.sizes = tuple(one.array.shape[0] for one in groups.factors)
        if not groups.compact:
            self.axes = tuple(_axis_of(key, group) for key in groups.factors)
            self.columns = tuple[Coordinate, ...]()
            return
        places = (
            np.unravel_index(labels.read_all(), self.sizes)
            if labels.shape[0]
            else [np.zeros(0, int)] * len(self.sizes)
        )
        self.axes = (Axis(ROW, labels.shape[0]),)
        self.columns = tuple(
            one.replace(array=Gathered(one.array, 0, MemoryArray(own)), dims=(ROW,), bounds=None, is_key=True)
            for one, own in zip(groups.factors, places, strict=True)
        )

    def result(self, variable: Variable) -> Variable:
        grid, place = variable.grid, variable.dims.index(COMBINATIONS)
        names = {*(axis.name for axis in self.axes), *(one.name for one in self.columns)}
        if taken := names & set(grid.dims):
            raise UsageError(
                f"The groups would lie along {taken.pop()}, which {variable.label} has already. Rename it."
            )
        grid = grid.replace(
            axes=(*grid.axes[:place], *self.axes, *grid.axes[place + 1 :]),
            coordinates=(*(one for one in grid.coordinates if one.name not in names), *self.columns),
        )
        if self.columns:
            return variable.replace(grid=grid)
        view = partial(Unflattened, axis=place, sizes=self.sizes)
        return variable.viewed(view, grid=grid, encoding=variable.encoding.unchunked())


def _axis_of(key: Coordinate, group: str) -> Axis:
    placed = key.mapped(lambda one: one.replace(name=posixpath.join(group, one.name)))
    axis = Axis.named(key.name, key.array.shape[0], coordinate=placed)
    if key.geographic:
        return axis.replace(role=Role.SPACE, direction="y" if key.geographic == "latitude" else "x")
    return axis.replace(role=Role.TIME) if key.times else axis
