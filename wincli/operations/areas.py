"""The areas of a grid's cells on the sphere."""

import re

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, Array, is_monotonic
from wincli.errors import UsageError
from wincli.geometry.boxes import Box, Layout, Shape, overlap, whole
from wincli.geometry.tiling import Demand
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.geography import geographic_kind, horizontal_coordinates
from wincli.operations.timeline import bounds_of
from wincli.sources import MemoryArray, Source, View
from wincli.views.mapped import Mapped
from wincli.views.numbers import as_floats
from wincli.views.shaped import Broadcast

# In metres, as CDO has it.
_RADIUS = 6_371_000.0


def cell_areas(dataset: Dataset, variable: Variable, is_summed: bool) -> Variable:
    """In square metres, unless a cell measure gives them. Only if they are summed does their scale show."""
    for measure in dataset.named_by(variable, ["cell_measures"]):
        if re.search(
            rf"area\s*:\s*\S*{re.escape(measure.base_name)}(\s|$)", str(variable.attributes["cell_measures"])
        ):
            notices.note(f"The weights are the cell measure {measure.name}.")
            return measure
    named = re.search(r"area\s*:\s*(\S+)", str(variable.attributes.get("cell_measures")))
    if named and named[1] not in str(dataset.attributes.get("external_variables")).split():
        notices.warn(
            f"The cell measure {named[1]} doesn't come with {variable.label}, so the weights are areas on "
            "the sphere. To use it, give it as --weights."
        )
    # A selection of one value leaves its coordinate as a scalar.
    scalars = (
        one for one in dataset.named_by(variable, ["coordinates"]) if not one.dims and one.holds_numbers
    )
    found = {str(geographic_kind(one)): one for one in scalars} | horizontal_coordinates(dataset, variable)
    latitude, longitude = found.get("latitude"), found.get("longitude")
    if not latitude or (latitude.dims[1:] and not (longitude and longitude.dims == latitude.dims)):
        raise UsageError(
            f"--weights area needs latitudes or a cell measure, and {variable.label} has neither. "
            "Give the areas as a file: --weights areas.nc"
        )
    if longitude and latitude.dims and longitude.dims == latitude.dims:
        areas = _irregular(dataset, latitude, longitude)
        return Variable(areas, "", latitude.dims, label="the areas")
    edges = np.clip(_intervals(dataset, latitude, is_summed), -90, 90)
    heights = abs(np.diff(np.sin(np.radians(edges)))).reshape(latitude.array.shape) * _RADIUS**2
    if not longitude or longitude.dims[1:]:
        notices.note(f"{variable.label} has no axis of longitudes, so each cell is taken for a whole circle.")
        return Variable(MemoryArray(np.asarray(heights * 2 * np.pi)), "", latitude.dims, label="the areas")
    widths = abs(np.diff(_intervals(dataset, longitude, is_summed))).reshape(longitude.array.shape)
    # A cell across the seam, such as from 359 to 1.
    widths = np.radians(np.where((widths > 270) & (widths < 360), 360 - widths, widths))
    shape = heights.shape + widths.shape
    sides = (
        Broadcast(MemoryArray(np.asarray(heights)), range(heights.ndim), shape),
        Broadcast(MemoryArray(np.asarray(widths)), range(heights.ndim, len(shape)), shape),
    )
    return Variable(
        Mapped(np.multiply, FLOAT64, *sides), "", latitude.dims + longitude.dims, label="the areas"
    )


def _intervals(dataset: Dataset, coordinate: Variable, is_summed: bool) -> Array:
    """The two edges of each cell of an axis, or of a scalar."""
    if bounds := bounds_of(dataset, coordinate):
        return as_floats(bounds).read_all()[..., [0, -1]]
    centres = as_floats(coordinate).read_all().ravel()
    is_latitude = geographic_kind(coordinate) == "latitude"
    if len(centres) < 2:
        low, high = (-90.0, 90.0) if is_latitude else (0.0, 360.0)
        notices.warn(
            f"{coordinate.name} has one value and no bounds, so the sum takes its cell to span {low:g} to "
            f"{high:g}. If it doesn't, give the whole grid's areas as a file, from `cdo gridarea`.",
            is_summed,
        )
        return np.array([[low, high]])[: len(centres)]
    order = np.arange(len(centres))
    if not is_latitude and not is_monotonic(centres := np.unwrap(centres, period=360)):
        # A region across the seam, stored by rising longitude, begins after its widest gap.
        order = np.argsort(centres % 360)
        order = np.roll(order, -1 - int(np.diff(centres[order] % 360).argmax()))
        centres = np.unwrap(centres[order], period=360)
    if not is_monotonic(centres):
        raise _shapeless(coordinate)
    notices.note(f"{coordinate.name} has no bounds, so the edges of its cells are taken to lie midway.")
    extended = np.pad(centres, 1, "reflect", reflect_type="odd")
    edges = (extended[:-1] + extended[1:]) / 2
    return np.stack((edges[:-1], edges[1:]), axis=1).take(np.argsort(order), axis=0)


def _shapeless(coordinate: Variable) -> UsageError:
    return UsageError(
        f"--weights area: {coordinate.name} has no bounds, and its points form no grid. "
        "Give the areas as a file: --weights areas.nc"
    )


def _irregular(dataset: Dataset, latitude: Variable, longitude: Variable) -> Source:
    latitudes, longitudes = bounds_of(dataset, latitude), bounds_of(dataset, longitude)
    if latitudes and longitudes and latitudes.array.shape[-1] == longitudes.array.shape[-1] > 2:
        return _Polygons(as_floats(latitudes), as_floats(longitudes))
    if len(latitude.dims) != 2 or min(latitude.array.shape) < 2:
        raise _shapeless(latitude)
    notices.note(f"{latitude.name} has no bounds, so the corners of its cells are taken to lie midway.")
    return _Quadrilaterals(as_floats(latitude), as_floats(longitude))


class _OnSphere(View):
    def __init__(self, latitudes: Source, longitudes: Source, shape: Shape, vertices: int) -> None:
        super().__init__(latitudes, Layout(shape, FLOAT64.itemsize))
        self.sources, self.vertices = (latitudes, longitudes), vertices

    def demand(self) -> Demand:
        return Demand.copy(self.layout)._replace(per_output=160 * self.vertices)

    def points(self, box: Box) -> Array:
        """Unit vectors, along a new last axis."""
        north, east = (np.radians(source.read(box)) for source in self.sources)
        return np.stack((np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)), axis=-1)


class _Polygons(_OnSphere):
    """From the vertices of each cell, joined by great circles."""

    def __init__(self, latitudes: Source, longitudes: Source) -> None:
        super().__init__(latitudes, longitudes, latitudes.shape[:-1], latitudes.shape[-1])

    def read(self, box: Box) -> Array:
        vertices = self.points((*box, range(self.vertices)))
        # A cell of fewer sides than others marks its last vertices missing.
        return _area(np.where(np.isnan(vertices).any(axis=-1, keepdims=True), vertices[..., :1, :], vertices))


class _Quadrilaterals(_OnSphere):
    """From the centres of a 2-D grid: each corner lies amid four of them."""

    def __init__(self, latitudes: Source, longitudes: Source) -> None:
        super().__init__(latitudes, longitudes, latitudes.shape, 4)

    def read(self, box: Box) -> Array:
        wanted = [range(cells.start - 1, cells.stop + 1) for cells in box]
        around = tuple(map(overlap, wanted, whole(self.shape)))
        beyond = [
            (held.start - all.start, all.stop - held.stop) for held, all in zip(around, wanted, strict=True)
        ]
        centres = np.pad(self.points(around), [*beyond, (0, 0)], "reflect", reflect_type="odd")
        corners = centres[:-1, :-1] + centres[:-1, 1:] + centres[1:, 1:] + centres[1:, :-1]
        corners /= np.linalg.norm(corners, axis=-1, keepdims=True)
        return _area(
            np.stack((corners[:-1, :-1], corners[:-1, 1:], corners[1:, 1:], corners[1:, :-1]), axis=-2)
        )


def _area(vertices: Array) -> Array:
    """Of a fan of triangles, each by Van Oosterom and Strackee's formula for a solid angle."""
    a, b, c = vertices[..., :1, :], vertices[..., 1:-1, :], vertices[..., 2:, :]
    volume = (a * np.cross(b - a, c - a)).sum(axis=-1)
    angles = 2 * np.arctan2(volume, 1 + (a * b + b * c + c * a).sum(axis=-1))
    return np.asarray(abs(angles.sum(axis=-1)) * _RADIUS**2)
