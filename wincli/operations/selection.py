"""--index and --select: a part of a dataset, and the same part of what is laid over it."""

import numpy as np

from wincli.errors import UsageError
from wincli.geometry.boxes import Shape, replaced, whole, without
from wincli.geometry.naming import Dims, find_axes
from wincli.geometry.selection import cells_at, select
from wincli.metadata.attributes import reduced_attributes
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.geography import geographic_kind
from wincli.metadata.grid_attributes import regridded
from wincli.metadata.grid_mappings import with_grids_updated
from wincli.metadata.keys import without_keys
from wincli.metadata.references import BOUNDS, referenced, search_paths
from wincli.metadata.spacing import IRREGULAR, SAME_GRID, Regridding, respaced
from wincli.operations.alignment import aligned, is_complete, place_by_name
from wincli.operations.intervals import Pick, pick_by
from wincli.sources import MemoryArray
from wincli.specs import parsing
from wincli.specs.axes import Axes
from wincli.specs.inputs import Index, InputSpec, Interval
from wincli.views.joined import joined
from wincli.views.numbers import as_floats
from wincli.views.selected import selected

Picks = tuple[Pick | None, ...]


class Subset:
    def __init__(self, spec: InputSpec, dataset: Dataset) -> None:
        self.whole, self.subject = dataset, max(dataset.variables, key=lambda one: len(one.dims))
        dims = dataset.dims
        self.by_position = self._by_position(spec.positions)
        self.entries = {self._dim(name, dims): entry for name, entry in spec.named_index.items()}
        self.intervals: dict[str | None, Interval] = {}
        indexed = {dim for dim, pick in zip(self.subject.dims, self.by_position, strict=True) if pick}
        for interval in spec.intervals:
            interval, dim = self._placed(interval, dims)
            if dim in {*indexed, *self.entries, *self.intervals}:
                raise UsageError(f"{interval} cuts the axis {dim} a second time. Keep one of the two.")
            self.intervals[dim] = interval
        self._found: dict[str, Pick] = {}
        names = [interval.name for interval in self.intervals.values()]
        self._keys = {name: [one for one in dataset.members if one.base_name == name] for name in names}

    def _by_position(self, index: Index) -> Picks:
        subject, shape = self.subject, self.subject.array.shape
        rivals = {(one.dims, one.array.shape) for one in self.whole.variables if len(one.dims) == len(shape)}
        is_unnamed = None in subject.dims and any(
            0 < len(one.dims) < len(shape) for one in self.whole.variables
        )
        if index != (...,) and (len(rivals) > 1 or is_unnamed):
            raise UsageError(
                "--index can't go by position, since the variables have different axes. Name them, as in "
                "--index time=0:12, or pick one variable with --vars."
            )
        return tuple(map(_pick, select(index, shape), shape))

    @staticmethod
    def _dim(name: str, dims: Dims) -> str | None:
        return dims[find_axes(Axes((name,), flag="--index"), dims)[0] or 0]

    def _placed(self, interval: Interval, dims: Dims) -> tuple[Interval, str]:
        """With the name as the dataset spells it, and the dimension that it lies along."""
        members = {one.base_name: one for one in self.whole.members if one.name and one.dims}
        names = list(dict.fromkeys([*filter(None, dims), *members]))
        if not any(dims):
            raise UsageError(
                f"{interval} needs a coordinate, and {self.subject.label} has none. Use --index."
            )
        kinds = {kind: one.base_name for one in members.values() if (kind := geographic_kind(one))}
        meant = [name for kind, name in kinds.items() if interval.name in (kind, kind[:3])]
        interval = interval._replace(name=meant[0]) if meant and interval.name not in names else interval
        name = interval.name if interval.name in names else parsing.choice(interval.name, "--select", names)
        along = (name,) if name in dims else members[name].dims
        if len(along) != 1 or not along[0]:
            raise UsageError(
                f"{interval}: {name} lies along {len(along)} axes, so a range of it is no box. Use --index."
            )
        return interval._replace(name=name), along[0]

    def picks(self, member: Variable) -> Picks:
        subject = self.subject
        is_alike = (member.dims, member.array.shape) == (subject.dims, subject.array.shape)
        axes = zip(subject.dims, subject.array.shape, self.by_position, strict=True)
        named: dict[object, Pick | None] = {(dim, size): pick for dim, size, pick in axes if dim}
        return tuple(
            (self.by_position[axis] if is_alike else named.get((dim, size)))
            or self._by_name(member, dim, size)
            for axis, (dim, size) in enumerate(zip(member.dims, member.array.shape, strict=True))
        )

    def _by_name(self, member: Variable, dim: str | None, size: int) -> Pick | None:
        if dim in self.entries:
            return _pick(cells_at(self.entries[dim], size, dim), size)
        if not (interval := self.intervals.get(dim)):
            return None
        paths = list(search_paths(member.name, interval.name))
        named = [one for one in self._keys[interval.name] if one.sizes == {dim: size}]
        named.sort(key=lambda one: (*paths, one.name).index(one.name))
        if not (coordinate := named[0] if named else self.whole.axis_coordinate(member, dim)):
            raise UsageError(
                f"{interval}: {dim} has no coordinate. Count its cells: --index {dim}=START:STOP"
            )
        if coordinate.name not in self._found:
            self._found[coordinate.name] = pick_by(interval, coordinate, self.whole)
        return self._found[coordinate.name]

    def dataset(self) -> Dataset:
        whole = self.whole
        bounds = {one.name: owner for owner in whole.coordinates for one in whole.named_by(owner, BOUNDS)}
        coordinates = []
        for one in whole.coordinates:
            picks, owner = self.picks(one), bounds.get(one.name, one)
            if one.spacings and picks[0] and isinstance(picks[0].cells, int):
                continue
            if owner is not one and one.array.shape[1:] == (2,) and _changes(picks)[0].step < 0:
                picks = picks[0], Pick((range(1, -1, -1),))  # CF orders two bounds as the coordinate runs
            part = _taken(one, picks)
            if geographic_kind(owner) == "longitude" and picks and picks[0] and any(picks[0].turns):
                part = _turned(part, picks[0])
            coordinates.append(part)
        scalars = {one.name for one in coordinates if not one.dims}
        variables = tuple(self._variable(one, scalars) for one in whole.variables)
        changes = {one.name: _changes(self.picks(one)) for one in whole.variables}
        selection = whole._replace(variables=variables, coordinates=tuple(coordinates))
        return with_grids_updated(whole, selection, self.subject, changes)

    def _variable(self, variable: Variable, scalars: set[str]) -> Variable:
        picks = self.picks(variable)
        part, attributes = _taken(variable, picks), regridded(variable.attributes, variable, _changes(picks))
        # The coordinate of a dropped axis stays, as a scalar.
        dropped = (self.whole.axis_coordinate(variable, dim) for dim in variable.dims if dim not in part.dims)
        if names := [one.base_name for one in dropped if one and one.name in scalars]:
            attributes["coordinates"] = " ".join(
                dict.fromkeys([*referenced(attributes, ["coordinates"]), *names])
            )
        if any(picks):
            attributes.pop("actual_range", None)
        if part.dims != variable.dims and attributes.pop("axes", None) and part.dims and all(part.dims):
            attributes["axes"] = ":".join(map(str, part.dims))  # as NeXus lists them
        return part._replace(attributes=attributes)

    def alike(self, other: Dataset, flag: str, axes: Axes | None) -> Dataset:
        """Ids, weights or a mask that fit the whole input are cut as it is. Any other is left as it is."""
        [given], shape = other.variables, other.variables[0].array.shape
        for variable in sorted(self.whole.variables, key=lambda one: -len(one.dims)):
            named, picks = place_by_name(other, self.whole, variable), self.picks(variable)
            if not is_complete(named, shape):
                continue
            placed = sorted(axis for axis in named if axis is not None)
            fits = all(
                axis is None or size == variable.array.shape[axis]
                for axis, size in zip(named, shape, strict=True)
            )
            if not (fits and any(picks[axis] for axis in placed)):
                return other
            array = aligned(other, named, self.whole, variable, flag)
            dims = tuple(variable.dims[axis] for axis in placed)
            laid = given._replace(array=array, dims=dims, encoding=given.encoding.unchunked())
            return Dataset((_taken(laid, tuple(picks[axis] for axis in placed)),))
        found = self._unnamed_picks(shape, flag == "--ids", axes)
        return Dataset((_taken(given, found),)) if any(found) else other

    def _unnamed_picks(self, shape: Shape, is_leading: bool, axes: Axes | None) -> Picks:
        """An array lies on the axes that it would without the selection, or on those that remain."""
        whole, picks, rank = self.subject.array.shape, self.picks(self.subject), len(shape)
        remaining = [axis for axis, change in enumerate(_changes(picks)) if not change.is_dropped]
        dims = tuple(self.subject.dims[axis] for axis in remaining)
        given = (
            [remaining[axis] for axis in find_axes(axes, dims, may_lack=True) if axis is not None]
            if axes
            else []
        )
        ends = slice(rank) if is_leading else slice(-rank, None)
        usual = [remaining[ends], list(range(len(whole)))[ends]]
        for candidate in [given, *usual] if is_leading else [*usual, given]:
            pairs = list(zip(candidate, shape, strict=False))
            if len(candidate) == rank and all(
                size in (whole[axis], whole[axis] if is_leading else 1) for axis, size in pairs
            ):
                return tuple(
                    picks[axis] if size == whole[axis] else None if axis in remaining else Pick(0)
                    for axis, size in pairs
                )
        return ()


def _pick(cells: int | range, size: int) -> Pick | None:
    return None if cells == range(size) else Pick(cells if isinstance(cells, int) else (cells,))


def _changes(picks: Picks) -> list[Regridding]:
    def change(cells: int | tuple[range, ...]) -> Regridding:
        if isinstance(cells, int):
            return Regridding(1, cells, is_dropped=True)
        return IRREGULAR if cells[1:] else Regridding(cells[0].step, cells[0].start)

    return [change(pick.cells) if pick else SAME_GRID for pick in picks]


def _taken(member: Variable, picks: Picks) -> Variable:
    if not any(picks):
        return member
    array, changes = member.array, _changes(picks)
    for axis, pick in enumerate(picks):
        if pick and isinstance(pick.cells, tuple) and pick.cells[1:]:
            array = joined(
                [selected(array, replaced(whole(array.shape), axis, one)) for one in pick.cells], axis
            )
    plain = map(_still_to_take, picks, array.shape)
    array = selected(array, tuple(plain))
    dropped = [axis for axis, one in enumerate(changes) if one.is_dropped]
    if member.spacings and changes[0] is not IRREGULAR:
        return respaced(member, changes[0], array.shape[0])
    chunks, shards = (
        one and without(one, dropped) for one in (member.encoding.chunks, member.encoding.shards)
    )
    encoding = member.encoding._replace(chunks=chunks, shards=shards)
    attributes = without_keys(member.attributes, "actual_range")
    return member._replace(
        array=array, dims=without(member.dims, dropped), attributes=attributes, encoding=encoding, spacings=()
    )


def _still_to_take(pick: Pick | None, size: int) -> int | range:
    """Once the stretches of a pick that has several are joined."""
    if pick and isinstance(pick.cells, int):
        return pick.cells
    return pick.cells[0] if pick and isinstance(pick.cells, tuple) and not pick.cells[1:] else range(size)


def _turned(longitudes: Variable, pick: Pick) -> Variable:
    """Or their bounds, numbered as they were asked for."""
    values = as_floats(longitudes).read_all()
    turns = np.repeat(pick.turns, 1 if isinstance(pick.cells, int) else list(map(len, pick.cells)))
    moved = np.asarray(values + turns.reshape(values.shape[:1] * (turns.size > 1) + (1,) * (values.ndim - 1)))
    dtype = longitudes.array.dtype if longitudes.array.dtype.kind == "f" else moved.dtype
    attributes = reduced_attributes(longitudes.attributes, "value")
    return longitudes._replace(array=MemoryArray(moved.astype(dtype)), attributes=attributes, spacings=())
