"""Names that NetCDF allows. HDF5 would store any other, and NetCDF could then not open the file."""

import posixpath
import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from wincli import notices
from wincli.conventions.references import with_references
from wincli.conventions.stored import StoredArray, StoredDataset

_MOST_BYTES = 255


def allowed(name: str, taken: Collection[str] = ()) -> str:
    """The name itself, or one like it that is not `taken`."""
    plain = re.sub(r"[/\x00-\x1f\x7f\ud800-\udfff]", "_", unicodedata.normalize("NFC", name).strip(" "))
    plain = re.sub(r"^(?![A-Za-z0-9_\x80-\U0010ffff])", "_", plain)
    candidate, number = _shortened(plain, _MOST_BYTES), 0
    while candidate in taken:
        number += 1
        candidate = f"{_shortened(plain, _MOST_BYTES - 8)}_{number}"
    if candidate != name:
        notices.note(f"NetCDF can't take the name {name!r} there, so it becomes {candidate!r}.")
    return candidate


def _shortened(name: str, most_bytes: int) -> str:
    return name.encode()[:most_bytes].decode(errors="ignore").rstrip(" ")


def with_allowed_paths(dataset: StoredDataset) -> StoredDataset:
    """Return the dataset with paths that NetCDF allows for its results and its groups."""

    def conform(path: str) -> str:
        return "/".join(part and allowed(part) for part in path.split("/"))

    def in_allowed_group(one: StoredArray) -> StoredArray:
        return one._replace(name=posixpath.join(conform(posixpath.dirname(one.name)), one.base_name))

    variables = tuple(one._replace(name=conform(one.name)) for one in dataset.variables)
    dataset = dataset.replace(groups={conform(path): one for path, one in dataset.groups.items()})
    return dataset.replace(variables=variables, coordinates=tuple(map(in_allowed_group, dataset.coordinates)))


def conforming(dataset: StoredDataset, neighbours: Collection[str]) -> StoredDataset:
    """Return the dataset with names that NetCDF allows for dimensions, coordinates and attributes.

    `neighbours` are the groups and variables beside it that are not the coordinate of a dimension.
    """
    dims = [dim for one in dataset.members for dim in one.dims if dim]
    names = dict.fromkeys([*dims, *(one.base_name for one in dataset.coordinates)])
    # A dimension is stored under its name, which only a variable that starts with that dimension can share.
    clashes = {one.base_name for one in dataset.members if one.base_name not in one.dims[:1]} | set(
        neighbours
    )
    renamed: dict[str, str] = {}
    for name in names:
        taken = {*names, *renamed.values()} - {name}
        renamed[name] = allowed(name, taken | clashes if name in dims else taken)

    # A coordinate that only has a dimension's name keeps it, and the dimension gives way.
    apart = {one.base_name for one in dataset.coordinates if one.base_name not in one.dims[:1]} & set(dims)
    of_coordinates = renamed | {name: allowed(name) for name in apart}

    def conform(one: StoredArray) -> StoredArray:
        attributes = allowed_attributes(
            with_references(one.attributes, lambda name: of_coordinates.get(name, name))
        )
        return one._replace(dims=tuple(dim and renamed[dim] for dim in one.dims), attributes=attributes)

    coordinates = (
        one._replace(name=posixpath.join(posixpath.dirname(one.name), of_coordinates[one.base_name]))
        for one in dataset.coordinates
    )
    unlimited = frozenset(renamed.get(dim, dim) for dim in dataset.unlimited)
    return dataset.replace(coordinates=tuple(coordinates), unlimited=unlimited).mapped(conform)


def allowed_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    conformed: dict[str, Any] = {}
    for key, value in attributes.items():
        conformed[allowed(key, {*attributes, *conformed} - {key})] = value
    return conformed
