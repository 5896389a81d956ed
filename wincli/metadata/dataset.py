"""Named variables, with the coordinates and attributes that they share. One array is a dataset of one."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from wincli.geometry.boxes import Shape
from wincli.geometry.naming import Dims
from wincli.metadata.attributes import linked_names, with_links_to
from wincli.sources import Source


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


class Variable(NamedTuple):
    array: Source
    # Its path within the dataset; empty if it has no name.
    name: str
    dims: Dims
    attributes: Mapping[str, Any] = {}
    encoding: Encoding = Encoding()
    # The address, as users write it.
    label: str = "the array"

    @classmethod
    def plain(cls, array: Source, name: str = "", label: str = "the array") -> "Variable":
        return cls(array, name, (None,) * len(array.shape), label=label)

    @property
    def base_name(self) -> str:
        return posixpath.basename(self.name)

    @property
    def sizes(self) -> dict[str, int]:
        return {dim: size for dim, size in zip(self.dims, self.array.shape, strict=True) if dim}


class Dataset(NamedTuple):
    variables: tuple[Variable, ...]
    # Also their bounds and the grid mapping. Each has a name, and names for its dimensions.
    coordinates: tuple[Variable, ...] = ()
    # The group of its file in which its names start.
    group: str = ""

    @property
    def members(self) -> tuple[Variable, ...]:
        return self.variables + self.coordinates

    def mapped(self, change: Callable[[Variable], Variable]) -> "Dataset":
        return self._replace(
            variables=tuple(map(change, self.variables)), coordinates=tuple(map(change, self.coordinates))
        )

    def axis_coordinate(self, owner: Variable, dim: str | None) -> Variable | None:
        """The coordinate of a dimension itself, rather than an auxiliary one along it."""
        auxiliary = {
            posixpath.basename(name) for one in self.members for name in linked_names(one.attributes)
        }
        found = {
            coordinate.name: coordinate
            for coordinate in self.coordinates
            if dim
            and coordinate.dims == (dim,)
            and (coordinate.base_name == dim or coordinate.base_name not in auxiliary)
        }
        names = [str(dim), *(coordinate.base_name for coordinate in found.values())]
        return next(
            (found[path] for name in names for path in places(owner.name, name) if path in found), None
        )


def places(owner: str, name: str) -> Iterator[str]:
    """Where a variable that `owner` names may be: in its group, then in those above it."""
    group = owner
    while True:
        group = posixpath.dirname(group)
        yield posixpath.normpath(posixpath.join(group, name))
        if not group.strip("/"):
            return


def relinked(dataset: Dataset) -> Dataset:
    """Without mention of variables that it lacks."""
    names = {one.base_name for one in dataset.coordinates}
    return dataset.mapped(lambda one: one._replace(attributes=with_links_to(one.attributes, names)))
