"""Named variables, with the coordinates and attributes that they share. One array is a dataset of one."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from wincli import notices
from wincli.geometry.boxes import Shape
from wincli.geometry.naming import Dims
from wincli.metadata.decoding import Decoding, resolve_decoding
from wincli.metadata.references import REFERENCES, referenced, search_paths, with_references
from wincli.sources import Ramp, Source
from wincli.specs.reduction import MissingSpec
from wincli.wording import named_few


class Encoding(NamedTuple):
    """How an array is stored, as far as an output can take that over."""

    chunks: Shape | None = None
    # gzip, zstd or lzf; "other" for any other codec.
    compression: str | None = None
    level: int | None = None
    shuffle: bool = False
    shards: Shape | None = None
    zarr_format: int | None = None
    # Zarr's: how the files of chunks are named, and what an unwritten chunk holds.
    chunk_keys: Mapping[str, Any] | None = None
    fill_value: Any = None
    # Whether it was stored with dimension names, which a result may lose or gain.
    has_dims: bool = False
    # NetCDF's value for what was never written, if that marks a missing cell here.
    default_fill: Any = None

    def without_fill(self) -> "Encoding":
        """For values that are no longer the stored ones."""
        return self._replace(fill_value=None, default_fill=None)

    def unchunked(self) -> "Encoding":
        return self._replace(chunks=None, shards=None)


class Spacing(NamedTuple):
    """A regular axis: the centre of its first cell, and the distance to the next."""

    step: float = 1.0
    origin: float = 0.0
    unit: str | None = None

    def rising(self, size: int) -> "Spacing":
        """Over the same extent, for a format that has no negative steps."""
        return Spacing(abs(self.step), self.origin + min(0, self.step * (size - 1)), self.unit)


class Variable(NamedTuple):
    array: Source
    # Its path within the dataset; empty if it has no name.
    name: str
    dims: Dims
    attributes: Mapping[str, Any] = {}
    encoding: Encoding = Encoding()
    # The address, as users write it.
    label: str = "the array"
    # Set if it is a result: what tells it from the other results of its variable.
    statistic: str | None = None
    # The axis of a result whose rows are segments.
    id_axis: int | None = None
    # Whether a coordinate is left out, rather than refused, if it can't lie beside what the output holds.
    is_incidental: bool = False
    # For each axis, if it is a regular coordinate or a level of a pyramid.
    spacings: tuple[Spacing, ...] = ()

    @classmethod
    def plain(cls, array: Source, name: str = "", label: str = "the array") -> "Variable":
        return cls(array, name, (None,) * len(array.shape), label=label)

    @classmethod
    def regular(cls, dim: str, size: int, spacing: Spacing) -> "Variable":
        """The coordinate of a dimension."""
        ramp = Ramp(size, float(spacing.origin), spacing.step)
        units = {"units": spacing.unit} if spacing.unit else {}
        return cls(ramp, dim, (dim,), units, label=dim, is_incidental=True, spacings=(spacing,))

    @property
    def base_name(self) -> str:
        return posixpath.basename(self.name)

    @property
    def holds_numbers(self) -> bool:
        return self.array.dtype.kind in "biufc" and self.attributes.get("MATLAB_class") != "char"

    def decoding(self, spec: MissingSpec | None = None) -> Decoding:
        return resolve_decoding(
            self.array.dtype, self.attributes, spec or MissingSpec(), self.encoding.default_fill
        )

    @property
    def sizes(self) -> dict[str, int]:
        return {dim: size for dim, size in zip(self.dims, self.array.shape, strict=True) if dim}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Its look-ups are indexed, since a table may have thousands of columns."""

    variables: tuple[Variable, ...]
    # Also their bounds, grid mappings and cell measures. Each has a name, and names for its dimensions.
    coordinates: tuple[Variable, ...] = ()
    # The group of its file in which its names start.
    group: str = ""
    # Those of its file, and by path those of the groups that it takes whole.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    groups: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    unlimited: frozenset[str] = frozenset()
    # Whether the user chose its variables one by one.
    is_picked: bool = False
    # The line that the command adds to the output's history.
    history: str = ""

    def _replace(self, **changes: Any) -> "Dataset":
        return replace(self, **changes)

    @cached_property
    def by_name(self) -> dict[str, Variable]:
        return {one.name: one for one in reversed(self.members)}

    @cached_property
    def ranks(self) -> set[int]:
        return {len(one.dims) for one in self.variables}

    @cached_property
    def _referenced(self) -> set[str]:
        return {name for one in self.members for name in referenced(one.attributes)}

    @cached_property
    def _lines(self) -> dict[str | None, dict[str, Variable]]:
        """The 1-D coordinates along each dimension, by name."""
        lines: dict[str | None, dict[str, Variable]] = {}
        for one in self.coordinates:
            if len(one.dims) == 1 and one.dims[0]:
                lines.setdefault(one.dims[0], {})[one.name] = one
        return lines

    @cached_property
    def members(self) -> tuple[Variable, ...]:
        return self.variables + self.coordinates

    @cached_property
    def dims(self) -> Dims:
        """Those of its variables, each once."""
        return tuple(dict.fromkeys(dim for one in self.variables for dim in one.dims))

    def mapped(self, change: Callable[[Variable], Variable]) -> "Dataset":
        return self._replace(
            variables=tuple(map(change, self.variables)), coordinates=tuple(map(change, self.coordinates))
        )

    @property
    def main_variables(self) -> list[Variable]:
        """Those that no other names, as it does its errors or quality flags."""
        named = {one.name for owner in self.members for one in self.named_by(owner) if one is not owner}
        return [one for one in self.variables if one.name not in named] or list(self.variables)

    @property
    def measure_names(self) -> set[str]:
        return {one.name for owner in self.variables for one in self.named_by(owner, ["cell_measures"])}

    def named_by(self, owner: Variable, keys: Iterable[str] = REFERENCES) -> list[Variable]:
        """The members that `owner` means by the names in these attributes."""
        names = referenced(owner.attributes, keys)
        members = self.by_name
        found = (
            [members[path] for path in search_paths(owner.name, name) if path in members] for name in names
        )
        return [nearest[0] for nearest in found if nearest]

    def axis_coordinate(self, owner: Variable, dim: str | None) -> Variable | None:
        """The coordinate of a dimension itself, rather than an auxiliary one along it."""
        along = self._lines.get(dim, {})
        for name in chain([str(dim)], (one.base_name for one in along.values())):
            found = next((along[path] for path in search_paths(owner.name, name) if path in along), None)
            if found and (name == dim or name not in self._referenced):
                return found
        return None

    def axis_name(self, owner: Variable, axis: int, is_kept: bool) -> str | None:
        """What `cell_methods` calls it. CF knows an axis that is gone by its standard name."""
        coordinate = None if is_kept else self.axis_coordinate(owner, owner.dims[axis])
        return (coordinate and coordinate.attributes.get("standard_name")) or owner.dims[axis]


def relinked(dataset: Dataset) -> Dataset:
    """Without references to variables that it lacks, unless CF's `external_variables` lists them."""
    external, lost = str(dataset.attributes.get("external_variables", "")).split(), []
    # Writers are careless of groups, so a name that any member has is kept.
    paths, names = {one.name for one in dataset.members}, {one.base_name for one in dataset.members}

    def relink(owner: Variable) -> Variable:
        def kept(name: str) -> str | None:
            if name in external or name in names or not paths.isdisjoint(search_paths(owner.name, name)):
                return name
            lost.append(name)
            return None

        return owner._replace(attributes=with_references(owner.attributes, kept))

    result = dataset.mapped(relink)
    if lost:
        notices.note(f"References to what the result lacks are dropped: {named_few(sorted(set(lost)))}.")
    return result._replace(
        attributes=with_references(dataset.attributes, lambda name: name if name in names else None)
    )


def has_several_statistics(variables: Iterable[Variable]) -> bool:
    """If so, the name of each result says which it is."""
    return len({variable.statistic for variable in variables} - {None}) > 1
